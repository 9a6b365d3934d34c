"""Check that each folder of src/ includes only the folders it may. Takes the files to check."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Besides these, a folder may include itself and base.
MAY_INCLUDE = {
    "base": "",
    "format": "",
    "elf": "",
    "host": "",
    "container": "host",
    "profile": "",
    "module": "elf host",
    "unwind": "elf",
    "symbol": "elf module",
    "task": "format module",
    "engine": "format elf container module task unwind symbol profile",
    "record": "host format elf container module task unwind symbol profile engine",
    "view": "format profile",
    "agent": "host format engine record view profile",
}
MAY_INCLUDE["cli"] = " ".join(MAY_INCLUDE)

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def find_violations(path: Path) -> Iterator[str]:
    folder = path.parts[1]
    if folder not in MAY_INCLUDE:
        yield f"{path}: src/{folder} is not in the table of scripts/check_layers.py"
        return
    allowed = {folder, "base", *MAY_INCLUDE[folder].split()}
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if not (include := INCLUDE.match(line)):
            continue
        parts = include[1].split("/")
        if len(parts) < 2 or ".." in parts:
            yield f'{path}:{number}: write "folder/file.h", not "{include[1]}"'
        elif parts[0] not in allowed:
            yield f"{path}:{number}: {folder} may not include {parts[0]}"


def main() -> int:
    violations = [text for name in sys.argv[1:] for text in find_violations(Path(name))]
    for violation in violations:
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
