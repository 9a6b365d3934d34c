"""Recording a command that does nothing."""

from harness.bench import Bench


def run(bench: Bench) -> None:
    words = "record -g --all-cgroups --namespaces -o perf.data -- true".split()
    bench.compare("startup: record true", [bench.cgperf, *words], ["perf", *words], check=None,
                  speedup=8)
