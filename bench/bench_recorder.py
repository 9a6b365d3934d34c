"""The highest rate at which each recorder loses nothing, and its losses well above that."""

import json
import subprocess
from pathlib import Path

from harness import workloads
from harness.bench import Bench, say
from harness.measure import measure
from harness.table import Row

RATES = (1000, 4000, 10000, 25000, 50000, 100000)
HIGH_RATE = 25000
SECONDS = 2
MODES = (("cgperf", "fp"), ("perf", "fp"), ("cgperf", "auto"), ("perf", "dwarf"))


def record(bench: Bench, tool: str, mode: str, rate: int) -> tuple[int, int]:
    """The samples that were stored with their stacks, and those that were not."""
    folder = bench.folder / "ours"
    program = str(bench.cgperf) if tool == "cgperf" else tool
    measure([program, "record", "-o", "perf.data", "--call-graph", mode, "-F", rate, "--",
             workloads.tree_program(bench), max(SECONDS * bench.scale, 1)], folder)
    report = subprocess.run([bench.cgperf, "report", "-i", folder / "perf.data", "--format", "json",
                             "-s", "comm"], capture_output=True, check=True).stdout
    (event,) = json.loads(report)["events"]
    behind = sum(reason["samples"] for reason in (event["stacks"] or {}).get("truncated", [])
                 if "fell behind" in reason["why"])
    return event["samples"] - behind, event["lost"] + behind


def run(bench: Bench) -> None:
    ceiling = Path("/proc/sys/kernel/perf_event_max_sample_rate")
    for tool, mode in MODES:
        say(f"raising the rate of {tool} {mode}")
        held = "none"
        for rate in (rate for rate in RATES if rate <= int(ceiling.read_text())):
            # Other work on the machine only ever adds losses, so the best of a few runs counts.
            runs = (record(bench, tool, mode, rate) for _ in range(bench.runs))
            if not (stored := next((stored for stored, lost in runs if not lost), 0)):
                break
            held = f"{rate:,} Hz ({stored / max(SECONDS * bench.scale, 1):,.0f} samples a second)"
        bench.rows.append(Row("recorder: highest rate without loss", f"{tool} {mode}", held))
    if HIGH_RATE > int(ceiling.read_text()):
        return
    for tool, mode in MODES:
        counts = [record(bench, tool, mode, HIGH_RATE) for _ in range(bench.runs)]
        bench.figure(f"recorder: lost at {HIGH_RATE:,} Hz", f"{tool} {mode}",
                     min(100 * lost / (stored + lost) for stored, lost in counts), "%")
