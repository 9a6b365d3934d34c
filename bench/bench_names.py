"""What stored names add to a recording, and what inlined frames add to reading one."""

import struct
from pathlib import Path

from harness import workloads
from harness.bench import Bench
from harness.measure import BenchError
from harness.table import Target

EXTENSION_RECORD = 82
NAME_SUBTYPES = range(2, 6)
SUBTYPE_AT = 12


def name_bytes(recording: Path) -> int:
    data = recording.read_bytes()
    at, size = struct.unpack_from("QQ", data, 40)
    end, total = at + size, 0
    while at < end:
        kind, _, size = struct.unpack_from("IHH", data, at)
        if kind == EXTENSION_RECORD and size > 8 and data[at + SUBTYPE_AT] in NAME_SUBTYPES:
            total += size
        at += size
    return total


def record(bench: Bench, name: str, *arguments: str | Path | float) -> Path:
    file = f"{name}-{bench.scale:g}.data"
    return bench.make(file, [bench.cgperf, "record", "-o", file, *arguments])


def measure_share(bench: Bench, job: str, recording: Path) -> None:
    names = name_bytes(recording)
    bench.figure(job, "added by names", 100 * names / (recording.stat().st_size - names), "%",
                 Target(at_most=10))


def has_more_frames(inlined: Path, plain: Path) -> None:
    if (inlined / "stdout").stat().st_size <= (plain / "stdout").stat().st_size:
        raise BenchError("--inline added no frames")


def measure_inlining(bench: Bench, job: str, recording: Path) -> None:
    script: list[str | Path] = [bench.cgperf, "script", "-i", recording]
    bench.compare(job, [*script, "--inline"], [*script, "--no-inline"], check=has_more_frames,
                  peer="--no-inline", speedup=0.5)


def run(bench: Bench) -> None:
    python = record(bench, "names-python", "--", *workloads.interpreter_command(60 * bench.scale))
    measure_share(bench, "names: a minute of Python", python)

    program = bench.make("inlined", ["c++", "-O2", "-g", "-fno-omit-frame-pointer",
                                     workloads.WORKLOADS / "inlined.cc", "-o", "inlined"])
    inlined = record(bench, "names-inlined", "--", program, 20 * bench.scale)
    measure_share(bench, "names: 20 s of inlined C++", inlined)
    measure_inlining(bench, "names: --inline, stored", inlined)
    by_perf = bench.record_with_perf("names-inlined-perf", "-g", "-F", 4000, "--",
                                     program, 5 * bench.scale)
    measure_inlining(bench, "names: --inline, from DWARF", by_perf)
