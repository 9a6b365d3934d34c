"""Writes tests/fuzz/seeds/perf_data. Run it as `PYTHONPATH=tests/e2e python3 THIS_FILE`."""

import gzip
from pathlib import Path

from support import perf_data
from support.perf_data import Maker, zstd


def assorted_records(maker):
    return b"".join(
        [
            maker.record(perf_data.ID_INDEX, maker.pack("5Q", 1, 7, 0, 0, 5)),
            maker.record(perf_data.THREAD_MAP, maker.pack("QQ16s", 1, 5, b"made")),
            maker.record(perf_data.CPU_MAP, maker.pack("3HI", 1, 1, 4, 5)),
            maker.record(perf_data.EVENT_UPDATE, maker.pack("QQ", 2, 7) + b"named\0"),
            maker.record(perf_data.FEATURE, maker.pack("QI", 11, 1) + maker.string(b"word")),
            maker.record(perf_data.FINISHED_INIT, b"cgpf\x20\x01\x06\0\0\x09"),
            maker.record(perf_data.AUXTRACE, maker.pack("Q32x", 8)) + b"hardware",
            maker.traced(perf_data.CGROUP, maker.pack("Q", 9), b"/web"),
            maker.traced(perf_data.NAMESPACES, maker.pack("II3Q", 5, 5, 1, 4, 99)),
            maker.task(),
            maker.samples(2),
            maker.record(perf_data.ROUND),
        ]
    )


def seeds():
    for name, maker in ("little", Maker("<")), ("big", Maker(">")):
        names = maker.pack("II", 1, 128) + maker.attr() + maker.pack("I", 0) + maker.string(b"one")
        groups = maker.pack("I", 1) + maker.string(b"both") + maker.pack("II", 0, 2)
        features = {perf_data.BUILD_IDS: maker.build_id(b"/made/up"), 12: names, 17: groups}
        yield f"{name}-file", maker.file(assorted_records(maker), features, [maker.attr()] * 2)
        yield f"{name}-pipe", maker.pipe(assorted_records(maker))
        every_field = maker.record(perf_data.SAMPLE, maker.pack("12QI132x", *[1] * 12, 4))
        yield f"{name}-fields", maker.file(every_field, attrs=[maker.attr(fields=(1 << 24) - 1)])
    maker = Maker()
    yield "compressed", maker.file(maker.compressed(maker.samples(4), piece=50))
    yield "compressed2", maker.pipe(maker.compressed(maker.samples(4), perf_data.COMPRESSED2))
    yield "gzip", gzip.compress(maker.file(maker.samples(1)), mtime=0)
    yield "zstd", zstd(maker.pipe(maker.samples(1)))
    yield "tracepoint", maker.tracepoint_file('"%d %s", REC->number, __get_str(text)', 1, b"hi")


if __name__ == "__main__":
    folder = Path(__file__).parent / "seeds/perf_data"
    folder.mkdir(parents=True, exist_ok=True)
    for seed_name, contents in seeds():
        (folder / seed_name).write_bytes(contents)
