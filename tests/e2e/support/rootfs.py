"""Small root file systems, for containers and for the guest."""

import re
import shutil
from pathlib import Path

from support import needs
from support.process import run


def _is_elf(path):
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _libraries_of(program):
    listing = run("ldd", program, check=False).stdout
    return re.findall(r"(?:=> |^\t)(/\S+) \(0x", listing, re.MULTILINE)


def _make_room(root, name):
    path = root / str(name).lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Writing through one of busybox's links would replace every command.
    path.unlink(missing_ok=True)
    return path


def _add_file(root, name, source):
    path = _make_room(root, name)
    if isinstance(source, Path):
        shutil.copy(source, path)
        for library in _libraries_of(source) if _is_elf(source) else []:
            shutil.copy(library, _make_room(root, library))
    else:
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        path.chmod(0o755)


def make_rootfs(root, files=None):
    """Fill a new folder with busybox and `files`.

    `files` maps a path inside to a Path to copy (a program brings its libraries along), or to
    the content itself as str or bytes.
    """
    for folder in ("bin", "dev", "etc", "proc", "sys", "tmp", "usr/lib", "usr/lib64"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    # As on the host, so that binding its /usr is enough to run its programs.
    for folder in ("lib", "lib64"):
        (root / folder).symlink_to(f"usr/{folder}")

    busybox = needs.program("busybox")
    for applet in run(busybox, "--list").stdout.split():
        (root / "bin" / applet).symlink_to("busybox")
    for name, source in {"/bin/busybox": busybox, **(files or {})}.items():
        _add_file(root, name, source)
    return root
