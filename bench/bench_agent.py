"""What the agent costs while 50 containers keep every CPU busy, and reading its windows."""

import contextlib
import json
import os
import subprocess
import time

from harness import workloads
from harness.agent import Agent, private_runc, running_agent, support
from harness.bench import Bench, say
from harness.measure import BenchError, measure
from harness.table import Target

JOB = "agent: 50 busy containers"
CONTAINERS = 50
SECONDS = 120
FOR_EVER = 100_000


def measure_agent(bench: Bench, agent: Agent, seconds: float) -> None:
    support("agent").wait_for_windows(agent.directory, 1)
    start, cpu_before = time.monotonic(), agent.cpu_seconds()
    time.sleep(seconds)
    cores = (agent.cpu_seconds() - cpu_before) / (time.monotonic() - start)
    bench.figure(JOB, "CPU, of the machine", 100 * cores / (os.cpu_count() or 1), "%",
                 Target(at_most=0.5))
    bench.figure(JOB, "CPU, first window", cpu_before, "s")
    bench.figure(JOB, "peak memory", agent.megabytes("VmHWM"), "MB", Target(at_most=64))
    windows = agent.windows()
    stored = sum(window.path.stat().st_blocks * 512 for window in windows)
    hours = sum(window.end - window.start for window in windows) / 3600
    bench.figure(JOB, "disk for each hour", stored / hours / 1e6, "MB")


def check_history(bench: Bench, agent: Agent, containers: int) -> None:
    command = [str(bench.cgperf), "report", "-i", str(agent.directory)]
    report = subprocess.run([*command, "-s", "container", "--format", "json"], check=True,
                            stdout=subprocess.PIPE)
    (event,) = json.loads(report.stdout)["events"]
    if len({row["container"] for row in event["rows"]} - {None}) != containers:
        raise BenchError("the history does not name every container")
    bench.figure(JOB, "samples lost", event["lost"], target=Target(at_most=0))
    truncated, samples = agent.counter("truncated_samples_total"), agent.counter("samples_total")
    bench.figure(JOB, "samples a second", samples / (time.time() - agent.windows()[0].start))
    bench.figure(JOB, "stacks cut short", 100 * truncated / samples, "%")
    cost = measure(list(command), bench.folder / "ours")
    bench.figure(JOB, "report, CPU for each window", 1000 * cost.cpu_seconds / len(agent.windows()),
                 "ms")


def run(bench: Bench) -> None:
    """Half have a program of their own, and a quota; half run Python, without frame pointers."""
    count = max(2, round(CONTAINERS * min(1.0, 4 * bench.scale)))
    tree = workloads.tree_program(bench)
    python, script, *_ = workloads.interpreter_command(FOR_EVER)
    with private_runc() as runc, contextlib.ExitStack() as running:
        say(f"starting {count} containers")
        containers = [
            runc.container("/app/tree", FOR_EVER, files={"/app/tree": tree}, quota_us=50_000)
            if number % 2 else
            runc.container(python, "/app.py", FOR_EVER, binds={"/usr": "/usr", "/app.py": script})
            for number in range(count)]
        for container in containers:
            running.enter_context(container.start())
        for container in containers:
            support("process").wait_until(container.pid, timeout=300)
        with running_agent(bench, runc) as agent:
            measure_agent(bench, agent, max(10.0, SECONDS * bench.scale))
            check_history(bench, agent, count)
