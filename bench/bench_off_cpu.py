"""What --off-cpu costs a program that does nothing but switch."""

from harness.bench import ROOT, Bench, say
from harness.measure import Command, measure, median_cost
from harness.table import Row

SWITCHES = 1_000_000
JOB = "off-cpu: a heavy switcher"


def run(bench: Bench) -> None:
    program = bench.make("switch_often", ["cc", "-O2", "-o", "switch_often",
                                          ROOT / "tests/programs/switch_often.c"])
    switches = max(int(SWITCHES * bench.scale), 20_000)
    work: Command = [program, switches]
    perf_events = "-g -e cpu-clock -e sched:sched_switch -e sched:sched_wakeup"
    recorders: dict[str, Command] = {
        "alone": [],
        "cgperf record": [bench.cgperf, *"record -o perf.data --".split()],
        "cgperf record --off-cpu": [bench.cgperf, *"record --off-cpu -o perf.data --".split()],
        # In a mount namespace, since perf would mount tracefs for good.
        "perf record of switches": f"unshare -m perf record {perf_events} -o perf.data --".split(),
    }
    folder = bench.folder / "ours"
    alone = None
    for name, recorder in recorders.items():
        say(f"switching: {name}")
        cost = median_cost([measure([*recorder, *work], folder) for _ in range(bench.runs)])
        alone = alone or cost
        added = (cost.cpu_seconds - alone.cpu_seconds) / switches * 1e6
        size = sum(file.stat().st_size for file in folder.glob("perf.data")) / 1e6
        bench.rows.append(Row(
            JOB, name, f"{cost.wall_seconds:.2f} s",
            f"+{added:.2f} us of CPU a switch, {size:.2f} MB" if recorder else "",
            f"{cost.wall_seconds / alone.wall_seconds:.2f}"))
