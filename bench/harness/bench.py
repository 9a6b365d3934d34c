"""What a benchmark is handed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.measure import BenchError, Command, Cost, measure, median_cost
from harness.table import Row, Target

ROOT = Path(__file__).resolve().parents[2]
SECONDS_FOR_A_PAIR = 60
NO_MICROMAMBA = 3

# Takes the folders in which our command and theirs ran. Raises BenchError if the answers differ.
Check = Callable[[Path, Path], None]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Bench:
    """`folder` holds programs and recordings; `scale` multiplies the size of every workload."""

    folder: Path
    scale: float
    runs: int
    cgperf: Path = Path(os.environ.get("CGPERF", ROOT / "build/cgperf")).resolve()
    rows: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def make(self, name: str, command: Command) -> Path:
        """Give the file `name` that a command writes to its working directory, made only once."""
        path = self.folder / name
        if not path.exists():
            say(f"making {name}")
            measure(command, self.folder / "making")
            (self.folder / "making" / name).rename(path)
        return path

    def record_with_perf(self, name: str, *arguments: str | Path | float) -> Path:
        file = f"{name}-{self.scale:g}.data"
        return self.make(file, ["perf", "record", "-o", file, *arguments])

    def conda_program(self, name: str, package: str) -> Path | None:
        """A program from conda-forge, or None if there is no micromamba to fetch it."""
        result = subprocess.run([ROOT / "scripts/conda-prefix.sh", package],
                                stdout=subprocess.PIPE, text=True)
        if result.returncode == NO_MICROMAMBA:
            self.rows.append(Row(name, "skipped: no micromamba"))
            return None
        if result.returncode != 0:
            raise BenchError(f"could not install {package}")
        return Path(result.stdout.strip(), "bin", name)

    def measure_pair(self, ours: Command, theirs: Command,
                     check: Check | None = None) -> tuple[Cost, Cost]:
        """Median costs of two commands run in turn, after an untimed run to check the answers."""
        our_folder, their_folder = self.folder / "ours", self.folder / "theirs"
        deadline = time.monotonic() + SECONDS_FOR_A_PAIR
        measure(ours, our_folder, keep_output=True)
        measure(theirs, their_folder, keep_output=True)
        if check:
            check(our_folder, their_folder)
        our_costs, their_costs = [], []
        for _ in range(self.runs):
            our_costs.append(measure(ours, our_folder))
            their_costs.append(measure(theirs, their_folder))
            if time.monotonic() > deadline:
                break
        return median_cost(our_costs), median_cost(their_costs)

    def compare(self, job: str, ours: Command, theirs: Command, *, check: Check | None,
                peer: str = "perf", speedup: float | None = None,
                memory_share: float | None = None) -> tuple[Cost, Cost] | None:
        """Add a pair to the table. The targets are the least speed-up and the most memory."""
        say(f"running {job}")
        try:
            our, their = self.measure_pair(ours, theirs, check)
        except BenchError as error:
            self.fail(job, error)
            return None
        for name, unit, our_value, their_value, ratio, target in (
            ("wall time, speed-up", "s", our.wall_seconds, their.wall_seconds,
             their.wall_seconds / our.wall_seconds, Target(at_least=speedup)),
            ("CPU time, speed-up", "s", our.cpu_seconds, their.cpu_seconds,
             their.cpu_seconds / our.cpu_seconds, Target()),
            ("peak memory, share", "MB", our.peak_megabytes, their.peak_megabytes,
             our.peak_megabytes / their.peak_megabytes, Target(at_most=memory_share)),
        ):
            self.rows.append(Row(job, name, _quantity(our_value, unit),
                                 f"{peer}: {_quantity(their_value, unit)}", f"{ratio:.2f}",
                                 str(target), target.verdict(ratio)))
        return our, their

    def figure(self, job: str, name: str, value: float, unit: str = "",
               target: Target = Target()) -> None:
        """Add a figure that stands by itself to the table."""
        self.rows.append(Row(job, name, _quantity(value, unit), target=str(target),
                             verdict=target.verdict(value)))

    def fail(self, job: str, error: BenchError) -> None:
        say(f"{job}: {error}")
        self.failures.append(job)
        self.rows.append(Row(job, "", verdict="FAILED"))


def _quantity(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{number} {unit}".rstrip()
