"""20,000 samples of heavily inlined C++, read with inlined frames and without."""

from pathlib import Path

from harness import workloads
from harness.bench import Bench
from harness.measure import BenchError

FREQUENCY = 4000
SECONDS = 5


def only_ours_has_inlined_frames(ours: Path, theirs: Path) -> None:
    with_inlines, without = ((folder / "stdout").read_bytes() for folder in (ours, theirs))
    if with_inlines.count(b"\n\n") != without.count(b"\n\n"):
        raise BenchError("the numbers of samples differ")
    if with_inlines.count(b"(inlined)") < without.count(b"\n\n") or b"(inlined)" in without:
        raise BenchError("--inline made too little difference")


def run(bench: Bench) -> None:
    program = workloads.inlined_program(bench)
    arguments = ["-g", "-F", str(FREQUENCY), "--", str(program), str(SECONDS * bench.scale)]
    name = f"inlined-ours-{bench.scale:g}.data"
    ours = bench.make(name, [bench.cgperf, "record", "-o", name, *arguments])
    perfs = bench.record_with_perf("inlined", *arguments)

    # Our recording holds the frames; for perf's they come from the program's DWARF.
    for job, recording in (("inlined: script", ours), ("inlined: script of perf's file", perfs)):
        script = [str(bench.cgperf), "script", "-i", str(recording)]
        bench.compare(job, [*script, "--inline"], [*script, "--no-inline"],
                      check=only_ours_has_inlined_frames, peer="--no-inline", speedup=0.5)
