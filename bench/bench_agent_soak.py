"""The agent's memory and descriptors while 2,000 short containers come and go in 20 minutes."""

import statistics
import time
from dataclasses import dataclass

from harness import workloads
from harness.agent import private_runc, running_agent
from harness.bench import Bench, say
from harness.table import Target

JOB = "agent: short containers"
CONTAINERS = 2000
SECONDS_APART = 0.6
SECONDS_OF_WORK = 0.1
PERIODS = 5


@dataclass(frozen=True)
class Reading:
    megabytes: float
    descriptors: float


def median_of(readings: list[Reading]) -> Reading:
    return Reading(statistics.median(reading.megabytes for reading in readings),
                   statistics.median(reading.descriptors for reading in readings))


def run(bench: Bench) -> None:
    """Each container has files of its own, which are deleted when it ends."""
    per_period = max(1, round(CONTAINERS * bench.scale / PERIODS))
    tree = workloads.tree_program(bench)
    periods = []
    with private_runc() as runc, running_agent(bench, runc) as agent:
        for period in range(1, PERIODS + 1):
            readings = []
            for _ in range(per_period):
                next_start = time.monotonic() + SECONDS_APART
                container = runc.container("/app/tree", SECONDS_OF_WORK, files={"/app/tree": tree})
                container.run()
                container.delete()
                readings.append(Reading(agent.megabytes(), agent.descriptors()))
                time.sleep(max(0.0, next_start - time.monotonic()))
            periods.append(median_of(readings))
            say(f"{period * per_period} containers: {periods[-1]}")
        peak, lost = agent.megabytes("VmHWM"), agent.counter("lost_samples_total")

    for period, reading in enumerate(periods, start=1):
        bench.figure(JOB, f"memory, up to {period * per_period}", reading.megabytes, "MB")
    for period, reading in enumerate(periods, start=1):
        bench.figure(JOB, f"descriptors, up to {period * per_period}", reading.descriptors)
    # In the first period, caches are still filling.
    settled, last = periods[1], periods[-1]
    bench.figure(JOB, "memory, growth", last.megabytes - settled.megabytes, "MB", Target(at_most=2))
    bench.figure(JOB, "descriptors, growth", last.descriptors - settled.descriptors,
                 target=Target(at_most=10))
    bench.figure(JOB, "peak memory", peak, "MB", Target(at_most=64))
    bench.figure(JOB, "samples lost", lost, target=Target(at_most=0))
