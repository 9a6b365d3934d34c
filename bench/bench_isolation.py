"""The agent beside hostile containers and container churn, with a receiver that keeps failing."""

import contextlib
import itertools
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.agent import Agent, private_runc, running_agent, support
from harness.bench import Bench, say
from harness.table import Target

JOB = "agent: hostile neighbours"
SECONDS = 300
STEADY = ("steady-1", "steady-2")
NEIGHBOURS_AT_ONCE = 3
CHURN_SECONDS = 0.6
FAILURE_SECONDS = 4
DELIVERY_PATIENCE = 180


@dataclass
class Readings:
    longest_silence: float = 0
    copied_megabytes: float = 0
    descriptors: int = 0


def sizes(paths: Iterator[Path]) -> list[int]:
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            found.append(path.stat().st_size)
    return found


def is_copy(descriptor: Path) -> bool:
    try:
        return os.readlink(descriptor).startswith("/memfd:")
    except FileNotFoundError:
        return False


def watch(agent: Agent, readings: Readings, done: threading.Event) -> None:
    seen, changed = None, time.monotonic()
    for turn in itertools.count():
        now = sorted(sizes(agent.directory.glob("*.data")))
        if now != seen and time.monotonic() - changed > 1:
            say(f"no write for {time.monotonic() - changed:.1f} s")
        changed, seen = changed if now == seen else time.monotonic(), now
        readings.longest_silence = max(readings.longest_silence, time.monotonic() - changed)
        if turn % 20 == 0:
            descriptors = list(Path(f"/proc/{agent.pid}/fd").iterdir())
            readings.descriptors = max(readings.descriptors, len(descriptors))
            copied = sum(sizes(filter(is_copy, descriptors))) / (1 << 20)
            readings.copied_megabytes = max(readings.copied_megabytes, copied)
        if done.wait(0.05):
            return


def churn(runc: Any, program: Path, done: threading.Event) -> None:
    for number in itertools.count():
        container = runc.container("/app/good", 0.1, name=f"brief-{number}",
                                   files={"/app/good": program})
        container.run()
        container.delete()
        if done.wait(CHURN_SECONDS):
            return


def misbehave(neighbours: Any, cgroup: Any, ways: list[str], done: threading.Event) -> None:
    """Each way at least once."""
    for turn, way in enumerate(itertools.cycle(ways)):
        if done.is_set() and turn >= len(ways):
            return
        say(f"{cgroup.path}: {way}")
        neighbours.run(way, cgroup, 1)


def fail(receiver: Any, done: threading.Event) -> None:
    for way in itertools.cycle(support("receiver").FAILURES):
        with receiver.failing(way):
            done.wait(FAILURE_SECONDS)
        receiver.limited = {STEADY[0]}
        done.wait(FAILURE_SECONDS / 2)
        receiver.limited = set()
        if done.wait(FAILURE_SECONDS / 2):
            return


def soak(bench: Bench, runc: Any, agent: Agent, receiver: Any, folder: Path) -> Readings:
    programs = support("programs").Programs(folder)
    good = programs.burner("work_good", "-static", name="good")
    neighbours = support("neighbours").Neighbours(programs, folder)
    ways = support("neighbours").WAYS
    readings, hostile_done, done = Readings(), threading.Event(), threading.Event()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(NEIGHBOURS_AT_ONCE + 3) as pool:
        start = pool.submit
        for name in STEADY:
            steady = runc.container("/app/good", 1e6, name=name, files={"/app/good": good},
                                    quota_us=20_000)
            stack.enter_context(steady.start())
            support("process").wait_until(steady.pid)
        others = [start(watch, agent, readings, done), start(churn, runc, good, done),
                  start(fail, receiver, done)]
        hostile = [start(misbehave, neighbours, runc.cgroup.child(f"hostile-{number}"),
                         ways[number::NEIGHBOURS_AT_ONCE], hostile_done)
                   for number in range(NEIGHBOURS_AT_ONCE)]
        try:
            time.sleep(SECONDS * bench.scale)
            hostile_done.set()
            for each in hostile:
                each.result()
        finally:
            hostile_done.set()
            done.set()
        for each in others:
            each.result()
    return readings


def undelivered(receiver: Any, recorded: dict[str, int]) -> int:
    """How many containers the receiver has other than exactly the CPU time of."""
    weights = receiver.weights("container")
    return sum(weights[name] != period for name, period in recorded.items())


def run(bench: Bench) -> None:
    cgperf = support("tools").Cgperf(bench.cgperf)
    with (tempfile.TemporaryDirectory(dir=bench.folder) as folder, private_runc() as runc,
          support("receiver").Receiver() as receiver,
          running_agent(bench, runc, "--interval", "2s", "--push",
                        f"pyroscope={receiver.url}") as agent):
        support("neighbours").let_it_hurry(agent)
        readings = soak(bench, runc, agent, receiver, Path(folder))
        support("agent").wait_for_windows(agent.directory, 2)
        recorded = {row["container"]: row["period"]
                    for row in cgperf.rows(agent.directory, "container")
                    if (row["container"] or "").startswith(("steady", "brief"))}
        deadline = time.monotonic() + DELIVERY_PATIENCE
        while undelivered(receiver, recorded) and time.monotonic() < deadline:
            time.sleep(1)
        good = support("names").having(cgperf.samples(agent.directory), comm="good")
        functions = support("names").functions(good)
        for sample in good:
            if support("names").functions([sample])[None]:
                say(f"without a name: {sample}")
        peak = agent.megabytes("VmHWM") + readings.copied_megabytes
        counters = support("agent").metrics(agent.directory)

    none = Target(at_most=0)
    bench.figure(JOB, "well-behaved containers", len(recorded), target=Target(at_least=3))
    bench.figure(JOB, "their samples", len(good))
    bench.figure(JOB, "their samples without a name", functions[None], target=none)
    bench.figure(JOB, "samples lost", counters["lost_samples_total"], target=none)
    bench.figure(JOB, "task records lost", counters["lost_task_records_total"])
    bench.figure(JOB, "longest time without a write", readings.longest_silence, "s",
                 Target(at_most=1))
    bench.figure(JOB, "peak memory, with copies of files", peak, "MB", Target(at_most=128))
    bench.figure(JOB, "most descriptors", readings.descriptors)
    bench.figure(JOB, "containers not delivered exactly", undelivered(receiver, recorded),
                 target=none)
    bench.figure(JOB, "windows dropped", counters["uploads_dropped_total"], target=none)
