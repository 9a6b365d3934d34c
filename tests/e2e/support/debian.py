"""Debian packages that are unpacked rather than installed, so that no service starts."""

import fcntl
import os
import re
import tempfile
from pathlib import Path

from support import needs
from support.paths import CACHE
from support.process import run


def _apt(tool, *arguments, **options):
    """Run an apt tool. Its lists may be absent or stale, so root tries again with fresh ones."""
    needs.program(tool)
    options["env"] = {"LC_ALL": "C"}
    result = run(tool, *arguments, check=os.geteuid() != 0, **options)
    if result.returncode != 0:
        run("apt-get", "update", check=False)
        result = run(tool, *arguments, **options)
    return result.stdout


def dependencies_of(package):
    return re.findall(r"Depends: (\S+)", _apt("apt-cache", "depends", package))


def unpack(*packages):
    """A folder with the files of these packages, downloaded on first use."""
    cache = CACHE / "debian"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / "+".join(packages)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as download:
                _apt("apt-get", "download", *packages, cwd=download)
                for archive in Path(download).glob("*.deb"):
                    run("dpkg-deb", "-x", archive, f"{download}/files")
                os.rename(f"{download}/files", folder)
    return folder
