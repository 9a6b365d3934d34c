"""The reading jobs that are measured on more than one recording."""

from pathlib import Path

from harness import checks
from harness.bench import Bench, Check


def beside_perf(bench: Bench, job: str, recording: Path, arguments: str, check: Check,
                speedup: float, memory_share: float | None = None) -> None:
    """The same command line in both tools."""
    words = [*arguments.split(), "--no-inline", "-i", str(recording)]
    bench.compare(job, [bench.cgperf, *words], ["perf", *words], check=check, speedup=speedup,
                  memory_share=memory_share)


def folded_beside_samply(bench: Bench, job: str, recording: Path, speedup: float) -> None:
    """samply writes a different output, so only the number of samples is compared."""
    if samply := bench.conda_program("samply", "samply=0.13"):
        bench.compare(
            job,
            [bench.cgperf, "export", "--format", "folded", "--no-inline", "-i", recording],
            [samply, "import", recording, "--save-only", "-o", "profile.json"],
            check=checks.same_samples_as_samply, peer="samply", speedup=speedup,
        )


def two_threads_beside_one(bench: Bench, job: str, recording: Path, arguments: str) -> None:
    command = [str(bench.cgperf), *arguments.split(), "--no-inline", "-i", str(recording)]
    bench.compare(job, [*command, "-j2"], [*command, "-j1"], check=checks.same_bytes, peer="-j1")
