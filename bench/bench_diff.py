"""Whether diff finds a function made twice as slow, and nothing between two runs of one program."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness import workloads
from harness.bench import ROOT, Bench
from harness.measure import BenchError
from harness.table import Target


def rows_of_diff(bench: Bench, old: Path, new: Path) -> list[dict[str, Any]]:
    result = subprocess.run([bench.cgperf, "diff", "--format", "json", old, new],
                            capture_output=True, text=True)
    if result.returncode != 0:
        raise BenchError(result.stderr)
    return list(json.loads(result.stdout)["rows"])


def count_changes(bench: Bench, job: str, old: Path, new: Path) -> None:
    changes = sum(row["significant"] for row in rows_of_diff(bench, old, new))
    bench.figure(job, "significant changes, same program", changes, target=Target(at_most=0))


def record_steps(bench: Bench, name: str, parse_ms: int, mode: str, amount: float) -> Path:
    """Both builds have one file name, as two releases of a program do."""
    program = bench.folder / f"steps-{parse_ms}" / "server"
    program.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O1", f"-DPARSE_MS={parse_ms}", ROOT / "tests/programs/three_steps.c",
                    "-o", program], check=True)
    file = f"diff-{name}-{mode}-{bench.scale:g}.data"
    return bench.make(file, [bench.cgperf, "record", "-o", file, "--", program, mode, amount])


def run(bench: Bench) -> None:
    for mode, amount in ("work", 500 * bench.scale), ("time", 5 * bench.scale):
        job = f"diff: fixed {mode}"
        old, again, slow = (record_steps(bench, name, parse_ms, mode, amount)
                            for name, parse_ms in (("old", 2), ("again", 2), ("slow", 4)))
        names = [row["sym"] for row in rows_of_diff(bench, old, slow)]
        bench.figure(job, "rank of the slower function", names.index("parse") + 1,
                     target=Target(at_most=1))
        count_changes(bench, job, old, again)

    old = workloads.tree_recording(bench)
    again = bench.record_with_perf("tree-again", "-g", "-F", 25000, "--",
                                   workloads.tree_program(bench), 20 * bench.scale)
    count_changes(bench, "diff: tree", old, again)
    bench.compare("diff: tree", [bench.cgperf, "diff", old, again], ["perf", "diff", old, again],
                  check=None)
