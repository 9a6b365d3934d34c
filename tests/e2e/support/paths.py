"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CGPERF = Path(os.environ.get("CGPERF", ROOT / "build/cgperf")).resolve()
PROGRAMS = ROOT / "tests/programs"
DATA = ROOT / "tests/data"

# Other people's recordings, which the project does not ship.
CORPUS = Path(os.environ.get("CGPERF_CORPUS", ROOT.parent / "shared/corpus"))

# Downloads, kept from run to run.
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("CGPERF_CACHE", _USER_CACHE / "cgperf-dev"))
