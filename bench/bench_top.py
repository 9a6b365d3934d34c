"""What top costs over 50 runc containers, and how soon it shows names."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from harness.agent import support
from harness.bench import Bench, say
from harness.measure import BenchError
from harness.table import Target

CONTAINERS = 50
WATCHED_SECONDS = 30
SETTLING_SECONDS = 2
FUNCTION = "serve_request"


def start_containers(stack: contextlib.ExitStack, bench: Bench, runc: Any, count: int) -> None:
    """Together they keep three quarters of the CPUs busy, and each is throttled."""
    folder = bench.folder / f"top-programs-{os.getpid()}"
    folder.mkdir()
    program = support("programs").Programs(folder).burner(FUNCTION)
    quota = max(75_000 * len(os.sched_getaffinity(0)) // count, 1000)
    containers = [runc.container("/app/server", 3600, name=f"service-{number}", quota_us=quota,
                                 files={"/app/server": program}) for number in range(count)]
    for container in containers:
        stack.enter_context(container.start())
    for container in containers:
        support("process").wait_until(container.pid, container.name)


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    fields = [(thread / "stat").read_text().rpartition(")")[2].split() for thread in threads]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def run(bench: Bench) -> None:
    count = max(round(CONTAINERS * bench.scale), 2)
    seconds = max(WATCHED_SECONDS * bench.scale, 4)
    job = f"top: {count} containers at 99 Hz"
    say(f"running {job}")
    with contextlib.ExitStack() as stack:
        runc = stack.enter_context(support("runc").Runc())
        start_containers(stack, bench, runc, count)
        screen = stack.enter_context(support("screens").Screen(120, count + 10))
        screen.type(support("process").shell_line(*runc.prefix, bench.cgperf, "top", "-F", 99,
                                                  "--cgroup", runc.cgroup.path))
        began = time.monotonic()
        screen.press("Enter")
        screen.wait_for("  service-", FUNCTION)
        first_names = time.monotonic() - began

        time.sleep(SETTLING_SECONDS)
        pid = screen.command_pid()
        before = cpu_seconds(pid)
        time.sleep(seconds)
        share = 100 * (cpu_seconds(pid) - before) / seconds
        text = screen.text()
        if sum(FUNCTION in line and "  service-" in line for line in text.splitlines()) != count:
            bench.fail(job, BenchError(f"not every container is on the screen:\n{text}"))
            return
        bench.figure(job, "first names", first_names, "s", Target(at_most=1))
        bench.figure(job, "CPU, of one core", share, "%", Target(at_most=2))
        bench.figure(job, "peak memory", peak_megabytes(pid), "MB", Target(at_most=100))
