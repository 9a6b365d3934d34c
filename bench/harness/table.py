"""The table of results."""

from dataclasses import dataclass

HEADINGS = ("Job", "Measure", "cgperf", "Beside", "Ratio", "Target", "")


@dataclass(frozen=True)
class Target:
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        return ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)

    def verdict(self, value: float) -> str:
        too_low = self.at_least is not None and value < self.at_least
        too_high = self.at_most is not None and value > self.at_most
        if too_low or too_high:
            return "MISSED"
        return "met" if str(self) else ""


@dataclass(frozen=True)
class Row:
    job: str
    measure: str
    ours: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""


def format_table(rows: list[Row]) -> str:
    lines = [HEADINGS]
    for previous, row in zip([None, *rows], rows):
        job = "" if previous and previous.job == row.job else row.job
        lines.append((job, row.measure, row.ours, row.theirs, row.ratio, row.target, row.verdict))
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
