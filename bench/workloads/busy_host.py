"""Write the recording of a made-up host, in which one kind of thing can be multiplied.

usage: busy_host.py FILE SAMPLES PROCESSES MAPS CGROUPS

The processes run one after another, each in the next cgroup, over one set of 20,000 stacks. The
maps are made by their parent as time goes on. It is in the pipe format, with rounds.
"""

import random
import struct
import sys
from collections.abc import Iterator

STACKS, DEPTH, FUNCTIONS = 20_000, 16, 2000
ROUND = 1000
PARENT, CODE, LIBRARIES = 1, 0x400000, 0x7F0000000000
IN_USER, CONTEXT_USER = 2, 2**64 - 512
SAMPLE_TYPE = 0x200127  # IP, TID, TIME, CALLCHAIN, PERIOD and CGROUP
SAMPLE_ID_ALL = 1 << 18
COMM, EXIT, FORK, SAMPLE, MMAP2, CGROUP, ATTR, FINISHED_ROUND = 3, 4, 7, 9, 10, 19, 64, 68


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("=IHH", kind, IN_USER, 8 + len(body)) + body


def stamped(kind: int, body: bytes, time: int) -> bytes:
    return record(kind, body + bytes(-len(body) % 8) + struct.pack("=iiQ", PARENT, PARENT, time))


def mapping(start: int, size: int, path: str, time: int) -> bytes:
    place = struct.pack("=iiQQQ24xII", PARENT, PARENT, start, size, 0, 5, 2)
    return stamped(MMAP2, place + path.encode() + b"\0", time)


def task(kind: int, pid: int, time: int) -> bytes:
    return stamped(kind, struct.pack("=iiiiQ", pid, PARENT, pid, PARENT, time), time)


def records(samples: int, processes: int, maps: int, cgroups: int) -> Iterator[bytes]:
    pick = random.Random(1)
    functions = range(CODE, CODE + 64 * FUNCTIONS, 64)
    stacks = [struct.pack(f"={DEPTH}Q", *pick.choices(functions, k=DEPTH)) for _ in range(STACKS)]
    attr = struct.pack("=IIQQQQQ", 1, 128, 0, 1, SAMPLE_TYPE, 0, SAMPLE_ID_ALL)
    yield struct.pack("=8sQ", b"PERFILE2", 16) + record(ATTR, attr.ljust(128, b"\0") + bytes(8))
    yield stamped(COMM, struct.pack("=ii", PARENT, PARENT) + b"worker\0", 0)
    yield mapping(CODE, 64 * FUNCTIONS, "/made-up/worker", 0)

    pid, maps_made, cgroup = PARENT, 0, 0
    for number in range(samples):
        time = (number + 1) * 10**6
        if number * cgroups >= cgroup * samples:
            cgroup += 1
            yield stamped(CGROUP, struct.pack("=Q", cgroup) + b"/jobs/%d\0" % cgroup, time)
        if number * maps >= maps_made * samples:
            maps_made += 1
            library = f"/made-up/lib{maps_made % 50}.so"
            yield mapping(LIBRARIES - 8192 * maps_made, 4096, library, time)
        if number * processes >= (pid - PARENT) * samples:
            if pid != PARENT:
                yield task(EXIT, pid, time)
            pid += 1
            yield task(FORK, pid, time)
        stack = stacks[number % STACKS]
        fields = struct.pack("=iiQQQQ", pid, pid, time, 1, DEPTH + 1, CONTEXT_USER)
        yield record(SAMPLE, stack[:8] + fields + stack + struct.pack("=Q", cgroup))
        if number % ROUND == 0:
            yield record(FINISHED_ROUND, b"")


if __name__ == "__main__":
    with open(sys.argv[1], "wb") as output:
        output.writelines(records(*map(int, sys.argv[2:])))
