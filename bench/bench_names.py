"""What stored names add to a recording."""

import struct
from pathlib import Path

from harness import workloads
from harness.bench import Bench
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


def measure_share(bench: Bench, job: str, recording: Path, target: Target) -> None:
    names = name_bytes(recording)
    bench.figure(job, "added by names", 100 * names / (recording.stat().st_size - names), "%",
                 target)


def run(bench: Bench) -> None:
    python = record(bench, "names-python", "--", *workloads.interpreter_command(60 * bench.scale))
    measure_share(bench, "names: a minute of Python", python, Target(at_most=10))

    inlined = record(bench, "names-inlined", "--", workloads.inlined_program(bench),
                     20 * bench.scale)
    # The worst case: a short recording, in which nearly every address brings new inlined frames.
    measure_share(bench, "names: 20 s of inlined C++", inlined, Target())
