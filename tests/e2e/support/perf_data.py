"""perf.data byte by byte, for input that no recorder here would write."""

import re
import struct
from dataclasses import dataclass

from support.process import run

MMAP, COMM, SAMPLE, NAMESPACES, CGROUP = 1, 3, 9, 16, 19
ATTR, TRACING_DATA, ROUND, ID_INDEX, AUXTRACE, THREAD_MAP, CPU_MAP = 64, 66, 68, 69, 71, 73, 74
EVENT_UPDATE, FEATURE, COMPRESSED, FINISHED_INIT, COMPRESSED2 = 78, 80, 81, 82, 83
TRACING_FEATURE, BUILD_IDS, HOSTNAME = 1, 2, 3
SOFTWARE, TRACEPOINT = 1, 2
IP_TID_TIME_ID, CALLCHAIN, RAW = 0x47, 0x20, 0x400
IN_USER = 2
MAGIC = 0x32454C4946524550
PID, EVENT_ID, TRACEPOINT_ID = 4242, 7, 300


def zstd(data):
    return run("zstd", "-c", input=data, text=False).stdout


def sample_count(stats):
    """The number of SAMPLE records, from the output of `report --stats`."""
    found = re.search(r"^ *SAMPLE events: +(\d+)", stats, re.M)
    return int(found[1]) if found else 0


@dataclass
class Maker:
    """Parts of a recording. `order` is "<" or ">", as for struct."""

    order: str = "<"
    attr_size: int = 128

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, body=b"", misc=0, align=8):
        body += bytes(-len(body) % align)
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def attr(self, kind=SOFTWARE, config=0, fields=CALLCHAIN):
        sample_id_all = b"\0\0\x04" if self.order == "<" else b"\0\0\x20"
        start = self.pack("IIQQQQ", kind, self.attr_size, config, 1000, IP_TID_TIME_ID | fields, 0)
        return (start + sample_id_all).ljust(self.attr_size, b"\0")

    def string(self, text):
        return self.pack("I", 64) + text.ljust(64, b"\0")

    def traced(self, kind, body, text=None, misc=IN_USER):
        """A kernel record other than a sample, with its trailer."""
        if text is not None:
            body += text + bytes(8 - len(text) % 8)
        return self.record(kind, body + self.pack("IIQQ", PID, PID, 0, EVENT_ID), misc)

    def task(self):
        ids = self.pack("II", PID, PID)
        place = self.pack("QQQ", 0x1000, 0x1000, 0)
        return self.traced(COMM, ids, b"made") + self.traced(MMAP, ids + place, b"/made/up")

    def sample(self, time, raw=None):
        start = self.pack("QIIQQ", 0x1000 + time % 0x1000, PID, PID, time, EVENT_ID)
        if raw is None:
            return self.record(SAMPLE, start + self.pack("QqQQ", 3, -512, 0x1010, 0x1020), IN_USER)
        raw += bytes((4 - len(raw)) % 8)
        return self.record(SAMPLE, start + self.pack("I", len(raw)) + raw, IN_USER)

    def samples(self, count):
        return b"".join(self.sample(time) for time in range(1, count + 1))

    def build_id(self, path, size=20):
        body = self.pack("i20sB3x", -1, b"\x11" * 20, size) + path + b"\0"
        return self.record(0, body, IN_USER | 1 << 15)

    def compressed(self, data, kind=COMPRESSED, piece=60000):
        """One zstd stream, cut into records with no regard for what it holds."""
        packed = zstd(data)
        pieces = [packed[at : at + piece] for at in range(0, len(packed), piece)]
        if kind == COMPRESSED:
            return b"".join(self.record(kind, part, align=1) for part in pieces)
        return b"".join(self.record(kind, self.pack("Q", len(part)) + part) for part in pieces)

    def tracing_data(self, print_format):
        """Describes one tracepoint, made:up, with an int `number` and a string `text`."""
        fields = (
            ("unsigned short common_type", 0, 2),
            ("int number", 4, 4),
            ("__data_loc char[] text", 8, 4),
        )
        line = "\tfield:{};\toffset:{};\tsize:{};\tsigned:0;\n"
        common, *own = (line.format(*field) for field in fields)
        text = f"name: up\nID: {TRACEPOINT_ID}\nformat:\n{common}\n{''.join(own)}\n"
        text += f"print fmt: {print_format}\n"
        start = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        headers = b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        system = self.pack("II", 0, 1) + b"made\0" + self.pack("IQ", 1, len(text)) + text.encode()
        return start + headers + system + bytes(16)

    def tracepoint_file(self, print_format, number, text):
        payload = self.pack("HxxiI", TRACEPOINT_ID, number, len(text) + 1 << 16 | 12) + text + b"\0"
        return self.file(
            self.task() + self.sample(1, payload),
            {TRACING_FEATURE: self.tracing_data(print_format)},
            [self.attr(TRACEPOINT, TRACEPOINT_ID, RAW)],
        )

    def pipe(self, records):
        attr = self.record(ATTR, self.attr() + self.pack("Q", EVENT_ID))
        return self.pack("QQ", MAGIC, 16) + attr + records

    def file(self, records, features=None, attrs=None, ids_size=8):
        features = dict(sorted({HOSTNAME: self.string(b"made"), **(features or {})}.items()))
        entries = b"".join(attr + self.pack("QQ", 104, ids_size) for attr in attrs or [self.attr()])
        start = 112 + len(entries)
        table, at = b"", start + len(records) + 16 * len(features)
        for body in features.values():
            table += self.pack("QQ", at, len(body))
            at += len(body)
        bitmap = sum(1 << number for number in features)
        words = [bitmap >> shift & (1 << 64) - 1 for shift in range(0, 256, 64)]
        sections = (112, len(entries), start, len(records), 0, 0)
        header = self.pack("14Q", MAGIC, 104, self.attr_size + 16, *sections, *words, EVENT_ID)
        return header + entries + records + table + b"".join(features.values())
