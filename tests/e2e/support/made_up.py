"""Recordings with a sample at each chosen address of a file, which no real run would hit."""

import os
import re
import struct

from support.process import run

LOAD_BIAS = 0x7F0000000000
MMAP2, SAMPLE = 10, 9
IN_USER, HAS_BUILD_ID = 2, 1 << 14
IP_AND_TID, CALLCHAIN = 3, 1 << 5
USER_MARKER = -512
PID = 4242


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path, check=False).stdout)
    return found and found[1]


def code_sections(path):
    """The addresses of each executable section, by its name."""
    headers = run("readelf", "-SW", path).stdout
    rows = re.findall(r"\] (\S+) +PROGBITS +(\w+) \w+ (\w+) \w+ +AX", headers)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for name, at, size in rows}


def functions(path):
    """The addresses of each function that has a size, by its name."""
    rows = re.findall(r"^(\w+) (\w+) [tTwW] (.*)$", run("nm", "-S", path).stdout, re.M)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in rows}


def _record(kind, misc, body):
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def _mappings(path):
    identity = bytes.fromhex(build_id(path) or "")[:20]
    misc = IN_USER | (HAS_BUILD_ID if identity else 0)
    if identity:
        identity = struct.pack("=B3x20s", len(identity), identity)
    else:
        status = os.stat(path)
        device = os.major(status.st_dev), os.minor(status.st_dev)
        identity = struct.pack("=IIQQ", *device, status.st_ino, 0)
    headers = run("readelf", "-lW", path).stdout
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers):
        offset, address, size = (int(number, 16) for number in segment)
        place = struct.pack("=IIQQQ", PID, PID, LOAD_BIAS + address, size, offset)
        rights = struct.pack("=II", 5, 2)
        yield _record(MMAP2, misc, place + identity + rights + os.fsencode(path) + b"\0")


def _sample(ip, callchain):
    chain = struct.pack("=QqQ", 2, USER_MARKER, ip) if callchain else b""
    return _record(SAMPLE, IN_USER, struct.pack("=QII", ip, PID, PID) + chain)


def write_recording(output, path, addresses, callchains=False):
    """One sample for each ELF address of the file, in order. Gives `output`."""
    samples = (_sample(LOAD_BIAS + address, callchains) for address in addresses)
    data = b"".join([*_mappings(os.path.realpath(path)), *samples])
    fields = IP_AND_TID | (CALLCHAIN if callchains else 0)
    cpu_clock = struct.pack("=IIQQQ", 1, 128, 0, 1, fields).ljust(128 + 16, b"\0")
    header = struct.pack("=8sQQQQQQ", b"PERFILE2", 104, 144, 104, 144, 248, len(data))
    with open(output, "wb") as file:
        file.write(header.ljust(104, b"\0") + cpu_clock + data)
    return output


def names_at(tool, path, addresses, *flags, **options):
    """What `script` of cgperf or perf prints for each address: "parse+0x1c" or "[unknown]"."""
    recording = write_recording("made-up.data", path, addresses)
    text = tool("script", "-i", recording, "-F", "ip,sym,symoff", *flags, **options).stdout
    return [line.split(None, 1)[1] for line in text.splitlines()]


def name_at(tool, path, address, *flags, **options):
    (name,) = names_at(tool, path, [address], *flags, **options)
    return name.removesuffix("+0x0")
