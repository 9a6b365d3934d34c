"""JavaScript's frames: the TypeScript compiler, and Express under wrk, beside node --cpu-prof."""

import contextlib
import itertools
import json
import math
import os
import socket
import statistics
import subprocess
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.bench import Bench, say
from harness.measure import Command, Cost, measure
from harness.serving import (HOTTEST, RATE, ROUND_SECONDS, Function, Server, add_recorder_cost,
                             add_slowdowns, largest_gap, our_command, under_load, without_workload)
from harness.table import Target
from harness.workloads import WORKLOADS

PACKAGES = ("typescript@5.9.3", "express@4.21.2")
APPLICATION = WORKLOADS / "catalogue.js"
SECONDS = 20
DEPTH = 60


def function_of(file: str, name: str) -> Function:
    """V8's profiler gives an anonymous function no name, and puts no object's before a method's."""
    return Path(file).name, "" if name.startswith("(") else name.split(".")[-1]


def our_leaves(bench: Bench, recording: Path) -> tuple[Counter[Function], float, int]:
    """Samples by innermost function, the share of whole named stacks, and all samples."""
    leaves: Counter[Function] = Counter()
    samples = in_v8 = whole = 0
    with subprocess.Popen([bench.cgperf, "script", "-i", recording, "--format", "json"],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        for sample in map(json.loads, script.stdout or ()):
            samples += 1
            frames = [frame for frame in sample["stack"] if frame.get("runtime") == "v8"]
            unread = any((frame["dso"] or "").startswith("/tmp/perf-") for frame in sample["stack"])
            in_v8 += bool(frames) or unread
            if not frames or unread or sample["truncated"] or not all(f["sym"] for f in frames):
                continue
            whole += 1
            # V8's profiler has a row of its own for the collector.
            if not any("Heap::CollectGarbage" in (frame["sym"] or "") for frame in sample["stack"]):
                scripted = [frame for frame in frames if frame.get("file")]
                leaves.update(function_of(frame["file"], frame["sym"]) for frame in scripted[:1])
    return leaves, whole / in_v8, samples


def their_leaves(folder: Path, seconds: float) -> Counter[Function]:
    """Of the profile's last seconds."""
    (path,) = folder.glob("*.cpuprofile")
    profile = json.loads(path.read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    parents = {child: node["id"] for node in profile["nodes"] for child in node.get("children", ())}
    leaves: Counter[Function] = Counter()
    times = itertools.accumulate(profile["timeDeltas"], initial=profile["startTime"])
    recent = Counter(node for node, time in zip(profile["samples"], times)
                     if time > profile["endTime"] - 1e6 * seconds)
    for node, count in recent.items():
        while node in parents and not frames[node]["url"]:
            node = parents[node]
        if frames[node]["url"]:
            leaves[function_of(frames[node]["url"], frames[node]["functionName"])] += count
    return leaves


def add_figures(bench: Bench, job: str, recording: Path, cost: Cost) -> None:
    _, whole, samples = our_leaves(bench, recording)
    bench.figure(job, "whole named stacks", 100 * whole, "%", Target(at_least=97))
    add_recorder_cost(bench, job, cost, samples)
    bench.figure(job, "bytes a sample", recording.stat().st_size / samples, "", Target(at_most=500))


def add_gap(bench: Bench, job: str, folder: Path, seconds: float = math.inf) -> None:
    ours, _, _ = our_leaves(bench, folder / "perf.data")
    del ours["per_thread", "exit"]  # where the other profile is written
    bench.figure(job, f"largest gap to --cpu-prof in the {HOTTEST} hottest",
                 largest_gap(ours, their_leaves(folder, seconds)), "points", Target(at_most=3))


def run_compiler(bench: Bench, modules: Path) -> None:
    job = "v8: the TypeScript compiler"
    say(f"running {job}")
    folder, library = bench.folder / "tsc", modules / "typescript/lib"
    checking: Command = [library / "_tsc.js", "--noEmit", "--allowJs", "--checkJs", "--target",
                         "es2022", library / "typescript.d.ts", library / "_tsserver.js",
                         *sorted((modules / "express/lib").rglob("*.js"))]
    recording: Command = [bench.cgperf, "record", "-o", "perf.data", "-F", RATE, "--"]
    # The shell's `times` tells node's CPU time from the recorder's. It finds errors, of course.
    timed: Command = ["bash", "-c", '"$@"; times > times', "-", "node"]
    cost = measure([*recording, *timed, *checking], folder)
    add_figures(bench, job, folder / "perf.data", without_workload(cost, folder / "times"))
    measure([*recording, *timed, "--cpu-prof", *checking], folder)
    add_gap(bench, job, folder)


@contextlib.contextmanager
def serving(modules: Path, *flags: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener, subprocess.Popen(
            ["node", *flags, APPLICATION, str(listener.fileno())], pass_fds=[listener.fileno()],
            env={"PATH": os.environ["PATH"], "NODE_PATH": str(modules)}) as node:
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/shops/7/items?below=60"
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(url, timeout=60).close()
            yield Server(url, node.pid)
        finally:
            node.terminate()


def run_server(bench: Bench, modules: Path) -> None:
    job = "v8: Express"
    say(f"running {job}")
    folder = bench.folder / "express"
    seconds = max(round(SECONDS * bench.scale), 4)
    with serving(modules) as server:
        under_load(server, ROUND_SECONDS, ["true"], folder)
        _, cost = under_load(server, seconds, our_command(bench, server, seconds), folder)
        add_figures(bench, job, folder / "perf.data", cost)
        add_slowdowns(bench, job, server, {"cgperf": our_command(bench, server, ROUND_SECONDS)})
    with serving(modules, "--cpu-prof", f"--cpu-prof-dir={folder}") as server:
        under_load(server, seconds, our_command(bench, server, seconds), folder)
    add_gap(bench, job, folder, seconds)


def time_taken(bench: Bench) -> None:
    job, folder = f"v8: time that a sample takes, {DEPTH} calls deep", bench.folder / "deep"
    say("timing the interruptions of JavaScript")

    def microseconds_under(program: str | Path, *flags: str) -> float:
        measure([program, "record", *flags, "-o", "perf.data", "-F", RATE, "--", "node",
                 WORKLOADS / "lost_time.js", RATE, DEPTH], folder, keep_output=True)
        return int((folder / "stdout").read_text()) / 1000

    rounds = [(microseconds_under(bench.cgperf), microseconds_under("perf", "-g"))
              for _ in range(bench.runs)]
    for name, times in zip(("cgperf", "perf fp"), zip(*rounds)):
        bench.figure(job, name, statistics.median(times), "µs")


def run(bench: Bench) -> None:
    time_taken(bench)
    prefix = bench.folder / "npm"
    subprocess.run(["npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit",
                    "--no-fund", "--loglevel=error", *PACKAGES],
                   stdout=subprocess.DEVNULL, check=True)
    run_compiler(bench, prefix / "node_modules")
    run_server(bench, prefix / "node_modules")
