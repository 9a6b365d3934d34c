"""Check that each folder of src/ includes only the folders it may, and that no files
include each other in a circle. Takes the files to check."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder may include itself, base, these, and all that these may include.
USES = {
    "base": "",
    "bpf": "",
    "demangle": "",
    "disassembly": "",
    "share": "",
    "foreign": "",
    "elf": "foreign share",
    "format": "",
    "format/ext": "format",
    "format/read": "format",
    "format/write": "format",
    "format/stat": "format/read",
    "host": "foreign",
    "host/perf": "host bpf",
    "profile": "demangle",
    "container": "host profile",
    "module": "elf host/perf",
    "unwind": "elf",
    "unwind/arm64": "unwind",
    "unwind/x86_64": "unwind",
    "symbol": "demangle module",
    "symbol/jit": "module",
    "code": "disassembly profile symbol",
    "task": "format module",
    "runtime": "format/ext task unwind",
    "runtime/go": "runtime",
    "runtime/jvm": "runtime",
    "runtime/php": "runtime",
    "runtime/python": "runtime",
    "runtime/ruby": "runtime",
    "runtime/v8": "runtime",
    "engine/session": "format/ext container task unwind symbol symbol/jit",
    "engine/frames": "engine/session code",
    "engine/select": "engine/session",
    "engine": "engine/frames engine/select format/read",
    "live": "container module format",
    "count": "live format/stat format/write",
    "record/source": "live engine/session",
    "record/track": "record/source",
    "record/offcpu": "record/track",
    "record/enrich": "engine/session runtime code",
    "record/output": "record/offcpu record/enrich format/write",
    "record": "record/output engine",
    "view": "profile",
    "view/annotate": "view code",
    "view/diff": "view",
    "view/export": "view",
    "view/flame": "view/annotate view/diff",
    "view/report": "view",
    "view/script": "view format/read format/ext",
    "view/stat": "view format/stat",
    "view/tui": "view/annotate view/report",
    "agent/merge": "record",
    "agent/upload": "record view/export",
    "agent": "agent/merge agent/upload",
    "cli/options": "agent view/stat",
    "cli": "cli/options count view/flame view/script view/tui",
}
MOST_C_FILES = 28

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def reach(folder: str) -> set[str]:
    return {folder, "base"}.union(*map(reach, USES[folder].split()))


def find_violations(path: Path) -> Iterator[str]:
    folder = str(path.parent.relative_to("src"))
    if folder not in USES:
        yield f"{path}: src/{folder} is not in the table of scripts/check_layers.py"
        return
    if len(list(path.parent.glob("*.c"))) > MOST_C_FILES:
        yield f"src/{folder} has over {MOST_C_FILES} C files: split it"
    allowed = reach(folder)
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if not (include := INCLUDE.match(line)):
            continue
        other = include[1].rpartition("/")[0]
        if other not in USES:
            yield f'{path}:{number}: write "folder/file.h", not "{include[1]}"'
        elif other not in allowed:
            yield f"{path}:{number}: {folder} may not include {other}"


def includes_by_unit() -> dict[str, set[str]]:
    """A C file and the header of its name are one unit."""
    units: dict[str, set[str]] = {}
    for path in sorted(Path("src").rglob("*.[ch]")):
        unit = str(path.relative_to("src").with_suffix(""))
        included = {name.removesuffix(".h") for name in INCLUDE.findall(path.read_text())}
        units.setdefault(unit, set()).update(included - {unit})
    return units


def find_circle(kind: str, uses: Mapping[str, Iterable[str]]) -> list[str]:
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return [f"these {kind} use each other in a circle: " + " ".join(reversed(error.args[1]))]
    return []


def main() -> int:
    violations = find_circle("folders", {folder: used.split() for folder, used in USES.items()})
    if not violations:
        paths = map(Path, sys.argv[1:])
        violations += dict.fromkeys(text for path in paths for text in find_violations(path))
    violations += find_circle("files", includes_by_unit())
    for violation in violations:
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
