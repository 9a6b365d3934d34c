"""When space is short, old windows are packed and then thinned, and only then deleted."""

import base64
import contextlib
import json
import os
import re
import shutil
import signal
import zlib
from collections import Counter
from pathlib import Path

import pytest

from support.agent import finished_windows, metrics, running_agent, wait_for_windows
from support.paths import ROOT
from support.process import wait_until
from support.receiver import NO_PROXY, Receiver

DATA = ROOT / "tests/data"
BALLAST = "cgperf-09000000-20990101T000000.000Z-1000ms.data"
SCRIPT = "def tally():\n    return sum(n * n for n in range(1500000))\ntally()"
NAMED_WORKER = """
import pathlib, threading

def work():
    pathlib.Path("/proc/thread-self/comm").write_text("worker")
    pathlib.Path("named").touch()
    while True:
        pass

threading.Thread(target=work).start()
"""


def disk_space(directory):
    return sum(-(-window.path.stat().st_size // 4096) * 4096
               for window in finished_windows(directory))


@contextlib.contextmanager
def short_of_space(directory, form):
    """Gives a --max-size at which an agent brings all the windows into that form, and no further.

    A file that it cannot merge takes up the rest. That and the agent's own windows go afterwards.
    """
    ballast = 8 << 20 if form == "packed" else 196 << 10
    max_size = (ballast + disk_space(directory) - 3) * 4 // 3 if form == "packed" else 256 << 10
    with open(Path(directory, BALLAST), "w") as file:
        file.truncate(ballast)
    yield max_size
    for path in Path(directory).glob("cgperf-09*"):
        path.unlink()


def merge(cgperf, cgroup, source, form, count=1):
    """A copy of the directory, as an agent leaves it."""
    def is_done():
        return [each.form for each in finished_windows(copy) if each.number < 9e6] == [form] * count

    copy = Path(shutil.copytree(source, form))
    with short_of_space(copy, form) as max_size:
        with running_agent(cgperf, copy, cgroup, "--max-size", max_size, interval="1h"):
            wait_until(is_done, f"{form} windows")
    assert is_done() and len(list(copy.glob("*.data"))) == count
    return copy


def report(cgperf, recording, *options):
    return json.loads(cgperf("report", "-i", recording, "--format", "json", *options).stdout)


def totals(cgperf, recording, keys):
    return {(event["name"], *(row[key] for key in keys.split(","))): (row["samples"], row["period"])
            for event in cgperf.events(recording, "-s", keys) for row in event["rows"]}


def samples_but_for_addresses(cgperf, recording):
    samples = cgperf.samples(recording, "--inline")
    for sample in samples:
        for key in "id", "stream_id":
            sample.pop(key, None)
        sample["stack"] = [(frame["sym"], None if "perf-" in (frame["dso"] or "") else frame["dso"],
                            frame.get("srcline"), frame.get("line")) for frame in sample["stack"]]
    return sorted(json.dumps(sample) for sample in samples)


@pytest.fixture(scope="module")
def history(cgperf, programs, module_cgroup, module_path):
    """`web` has one hot stack and many rare ones, `slow` a quota, and `script` runs Python."""
    path = module_path / "history"
    web, slow, script = map(module_cgroup.child, ("web", "slow", "script"))
    slow.limit_cpu(3_000)
    commands = [(web, programs.build("hot_and_rare.c"), 0.8),
                (slow, programs.burner("parse"), 0.04), (script, "/usr/bin/python3", "-c", SCRIPT)]
    with running_agent(cgperf, path, module_cgroup, "-F", 2999, "--off-cpu"):
        for cgroup, *command in commands:
            cgroup.run(*command)
        wait_for_windows(path, 1)
    return path


@pytest.fixture(scope="module")
def thinned(cgperf, history, module_cgroup, module_path):
    with contextlib.chdir(module_path):
        return module_path / merge(cgperf, module_cgroup.child("none"), history, "thinned")


@pytest.fixture(scope="module")
def packed(cgperf, history, module_cgroup, module_path):
    with contextlib.chdir(module_path):
        return module_path / merge(cgperf, module_cgroup.child("none"), history, "packed")


def test_packing_keeps_every_sample(cgperf, history, packed):
    assert disk_space(packed) < disk_space(history) / 2
    assert samples_but_for_addresses(cgperf, packed) == samples_but_for_addresses(cgperf, history)
    before, after = report(cgperf, history), report(cgperf, packed)
    assert after["thinned"] is None and after["seconds"] == pytest.approx(before["seconds"], 0.01)
    assert totals(cgperf, packed, "pid,dso,sym") == totals(cgperf, history, "pid,dso,sym")


def test_a_process_keeps_the_name_of_a_main_thread_that_never_ran(cgperf, cgroup, spawn):
    def commands(recording):
        folded = cgperf("export", "-i", recording, "--format", "folded", "--by", "none",
                        "--merge-threads").stdout
        return {line.split(";")[0] for line in folded.splitlines()}

    busy = cgroup.child("busy")
    spawn(*busy.prefix, "/usr/bin/python3", "-c", NAMED_WORKER)
    wait_until(Path("named").exists, "the worker")
    with running_agent(cgperf, "windows", busy):
        wait_for_windows("windows", 2)
    thinned = merge(cgperf, cgroup.child("none"), "windows", "thinned")
    assert commands(thinned) == commands("windows") == {"python3"}


@pytest.mark.full
def test_perf_reads_of_a_packed_window_what_it_read_before(perf, history, packed):
    def perfs_view(directory):
        fields = "comm,pid,tid,cpu,time,period,event,ip,sym,dso"
        text = "".join(perf("script", "-i", window.path, "--no-inline", "--ns", "-F", fields).stdout
                       for window in finished_windows(directory))
        text = re.sub(r"(?m)^\t *[0-9a-f]+ ", "", text)
        # Frames of runtimes are unknown to perf, however many there are.
        text = re.sub(r"(?m)^.*\(\[unknown\]\)\n", "", text)
        return Counter(sample.split("\n")[0] if "python" in sample else sample
                       for sample in text.split("\n\n"))

    theirs = perfs_view(history)
    assert any("seldom" in sample for sample in theirs) and perfs_view(packed) == theirs


def test_thinning_keeps_totals_accounts_and_findings(cgperf, history, thinned):
    assert totals(cgperf, thinned, "cgroup,state") == totals(cgperf, history, "cgroup,state")
    before, after = report(cgperf, history), report(cgperf, thinned)
    for series in before["usage"] + after["usage"]:
        for worst in filter(None, map(series.get, ("busiest", "most_throttled", "most_pressure"))):
            del worst["time"]
    assert len(before["usage"]) == 4 and after["usage"] == before["usage"]
    throttled = [[finding["cgroup"] for finding in each["findings"]
                  if finding["cause"] == "cpu_quota"] for each in (before, after)]
    assert throttled[0] == throttled[1] != []
    states = [{row["cgroup"]: [row[state] for state in ("running", "throttled", "blocked")]
               for row in report(cgperf, each, "--states", "-s", "cgroup")["states"]}
              for each in (history, thinned)]
    assert states[0] == states[1] != {}


def test_thinning_keeps_hot_stacks_and_the_shares_of_functions(cgperf, history, thinned):
    def stacks(recording):
        folded = cgperf("export", "-i", recording, "--format", "folded", "--comms", "hot_and_rare")
        return {line.rpartition(" ")[0]: int(line.split()[-1])
                for line in folded.stdout.splitlines()}

    def share(counts, function):
        return sum(count for stack, count in counts.items()
                   if stack.endswith(function)) / sum(counts.values())

    before, after = stacks(history), stacks(thinned)
    assert set(after) < set(before) and len(after) < len(before) / 2
    assert share(after, ";hot") == pytest.approx(share(before, ";hot"), abs=0.08)
    assert share(after, ";often") == pytest.approx(share(before, ";often"), abs=0.2)
    assert any("tally" in (frame["sym"] or "") for sample in cgperf.samples(thinned)
               for frame in sample["stack"])


def test_perf_reads_a_thinned_window(cgperf, perf, thinned):
    (window,) = finished_windows(thinned)
    theirs = Counter()
    lines = perf("script", "-i", window.path, "-G", "-F", "comm,event,period").stdout.splitlines()
    for comm, period, event in (line.rsplit(maxsplit=2) for line in lines):
        theirs[event.removesuffix(":"), comm.strip()] += int(period)
    ours = totals(cgperf, thinned, "comm")
    for comm in "hot_and_rare", "parse":
        assert theirs["cpu-clock", comm] == ours["cpu-clock", comm][1]
    stacks = perf("script", "-i", window.path, "-F", "ip,sym").stdout
    assert re.search(r" often\n.* wander\n", stacks)


def test_readers_say_the_resolution_and_take_a_thinned_window_whole(cgperf, thinned):
    (window,) = finished_windows(thinned)
    middle = (window.start + window.end) / 2
    cut = "--since", f"@{middle}", "--until", f"@{middle + 0.01}"
    part, whole = report(cgperf, thinned, *cut), report(cgperf, thinned)
    assert part == whole
    assert whole["thinned"]["resolution"] == pytest.approx(window.end - window.start, abs=0.002)
    for command in ["report"], ["script"], ["export", "--format", "folded"], ["flame"]:
        assert "Resolution: " in cgperf(*command, "-i", thinned, *cut).stderr
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', Path("flame.html").read_text(), re.S)
    assert b"Resolution: " in zlib.decompress(base64.b64decode(json.loads(data[1])["facts"]))
    assert "no sample" in cgperf("report", "-i", window.path, "--since", f"@{window.end + 1}",
                                 check=False).stderr


@pytest.fixture
def partly_thinned(cgperf, cgroup, programs, thinned):
    """A directory in which whole windows follow the thinned one; and that one."""
    (window,) = finished_windows(thinned)
    path = shutil.copytree(thinned, "partly")
    with running_agent(cgperf, path, cgroup, "-F", 999):
        cgroup.run(programs.burner("later"), 0.1)
    return path, window


def test_script_gives_each_sample_s_count(cgperf, partly_thinned):
    path, _ = partly_thinned
    total = sum(event["samples"] for event in cgperf.events(path) if event["name"] == "cpu-clock")
    lines = cgperf("script", "-i", path, "-G", "-F", "event,weight").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines if "cpu-clock" in line) == total
    counts = [each.get("samples", 1) for each in cgperf.samples(path)
              if each["event"] == "cpu-clock"]
    assert sum(counts) == total > len(counts)


def test_diff_does_not_compare_a_thinned_window_with_itself(cgperf, partly_thinned):
    path, window = partly_thinned
    middle = f"@{(window.start + window.end) / 2}"
    result = cgperf("diff", "-i", path, "--base", f"since=@{window.start + 0.01}", "--base",
                    f"until={middle}", "--target", f"since={middle}", check=False)
    assert result.returncode == 1 and "cannot be cut" in result.stderr


def test_chance_in_thinning_is_no_change(cgperf, history, thinned):
    def rows(*sides):
        diff = json.loads(cgperf("diff", *sides, "--format", "json").stdout)
        return {row["sym"]: row for row in diff["rows"]}

    assert not any(row["significant"] for row in rows(history, thinned).values())
    sides = "--base", "comms=parse", "--target", "comms=hot_and_rare"
    whole, thin = (rows("-i", each, *sides)["parse"] for each in (history, thinned))
    assert thin["p_value"] > 1000 * whole["p_value"]


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_lines_jit_code_and_wakers_survive(cgperf, cgroup, version):
    Path("old").mkdir()
    shutil.copy(DATA / version / "record.data",
                "old/cgperf-00000001-20270101T000000.000Z-2000ms.data")
    os.truncate(next(Path("old").iterdir()), 64 << 10)  # so that packing alone makes enough room
    whole = merge(cgperf, cgroup, "old", "packed")
    assert samples_but_for_addresses(cgperf, whole) == samples_but_for_addresses(cgperf, "old")
    thin = merge(cgperf, cgroup, whole, "thinned")
    for options in ["--states"], ["-s", "sym,srcline", "--inline", "--children", "-g", "none"]:
        before, after = (cgperf("report", "-i", each, *options).stdout for each in ("old", thin))
        assert sorted(after.splitlines()) == sorted(before.splitlines())


def test_a_directory_of_version_1_carries_on(cgperf, cgroup, programs):
    shutil.copytree(DATA / "version-1/agent", "history")
    with running_agent(cgperf, "history", cgroup, "--max-size", "40K", "-F", 999, interval="100ms"):
        cgroup.run(programs.burner("crunch"), 0.1)
        wait_until(lambda: finished_windows("history")[0].form == "thinned")
    counts = cgperf.counts("history", "container,sym")
    assert counts["web", "parse"] == 66 and counts[None, "crunch"] > 50
    assert "100% throttled" in cgperf("report", "-i", "history", "--container", "web").stdout


@pytest.mark.parametrize("max_size, interval", [
    pytest.param(32, "1h", marks=pytest.mark.full), (24, "100ms"), (16, "500ms")])
def test_a_small_directory_loses_no_time(cgperf, cgroup, programs, spawn, max_size, interval):
    spawn(*cgroup.prefix, "/usr/bin/python3", "-c", "import json\nwhile 1: json.dumps(dir(json))")
    with running_agent(cgperf, "history", cgroup, "--max-size", f"{max_size}K", "-F", 499,
                       interval=interval):
        wait_until(lambda: any(window.last > 6 for window in finished_windows("history")))
    counters = metrics("history")
    assert disk_space("history") <= max_size << 10 and counters["merges_total"] > 0
    assert counters["deleted_windows_total"] == 0
    assert sum(cgperf.counts("history", "sym").values()) == counters["samples_total"]


@pytest.fixture
def watched(programs):
    """The environment for an agent whose calls are logged."""
    library = programs.build("watch_disk_calls.c", "-shared", "-fPIC")
    return {"LD_PRELOAD": str(library), "CALL_LOG": os.path.abspath("calls"),
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.parametrize("moment", [
    "fsync cgperf.merging", "unlink cgperf-00000001", "unlink cgperf-00000003"])
def test_a_crash_in_a_merge_loses_nothing_and_counts_nothing_twice(
        cgperf, cgroup, history, watched, moment):
    expected = totals(cgperf, history, "cgroup,sym")
    shutil.copytree(history, "crashed")
    with short_of_space("crashed", "packed") as max_size:
        agent = cgperf("agent", "--dir", "crashed", "--cgroup", cgroup.path, "--max-size", max_size,
                       env={**watched, "DIE_AT": moment}, check=False)
        assert agent.returncode == -signal.SIGKILL
    assert totals(cgperf, "crashed", "cgroup,sym") == expected
    with running_agent(cgperf, "crashed", cgroup, interval="1h"):
        assert not Path("crashed/cgperf.merging").exists()
    assert len(list(Path("crashed").glob("*.data"))) == len(finished_windows("crashed"))
    assert totals(cgperf, "crashed", "cgroup,sym") == expected


def test_windows_are_synced_before_those_they_replace_go(cgperf, cgroup, watched):
    with cgperf.start("agent", "--dir", "history", "--cgroup", cgroup.path, "--interval", "100ms",
                      "--max-size", "40K", env=watched) as agent:
        wait_until(lambda: metrics("history").get("merges_total"))
        agent.terminate()
        assert agent.wait() == 0
    calls = Path("calls").read_text()
    for name in re.findall(r"rename (\S+ms\.data)", calls):
        assert re.search(rf"fsync {name}\n(.*\n)*fsync history", calls) or f"unlink {name}" in calls
    assert f"fsync {finished_windows('history')[-1].path.name}" in calls
    merging = re.sub(r"rename \S+ms\.data\n", "", calls)
    assert re.search(r"fsync cgperf.merging\nrename \S+-00\d+\.data\nfsync history\nunlink",
                     merging)


def test_a_reader_keeps_the_windows_that_are_merged_under_it(cgperf, cgroup, history):
    expected = cgperf("script", "-i", history).stdout
    shutil.copytree(history, "busy")
    with cgperf.start("script", "-i", "busy", "-j", 1) as reader:
        first = reader.stdout.readline()
        with short_of_space("busy", "thinned") as max_size:
            with running_agent(cgperf, "busy", cgroup, "--max-size", max_size, interval="1h"):
                wait_until(lambda: not list(Path("busy").glob("cgperf-00*ms.data")))
        assert reader.poll() is None
        assert first + reader.stdout.read() == expected


def pushed_time(receiver):
    return sum(receiver.weights("cgroup").values())


@pytest.mark.full
def test_what_waits_for_upload_is_sent_first_or_else_thinned(cgperf, cgroup, programs, spawn):
    def forms():
        return {window.form for window in finished_windows("history")}

    spawn(*cgroup.prefix, programs.burner("parse"), 60)
    with Receiver(flush=0, listening=False) as receiver, running_agent(
            cgperf.via("env", *(f"{name}={value}" for name, value in NO_PROXY.items())), "history",
            cgroup, "--max-size", "96K", "-F", 499, "--push", f"pyroscope={receiver.url}",
            interval="100ms"):
        wait_until(lambda: "thinned" in forms())
        receiver.listen()
        wait_until(lambda: receiver.accepted)
        wait_for_windows("history", 15)
    counters = metrics("history")
    assert counters["deleted_windows_total"] == counters["uploads_dropped_total"] == 0
    assert pushed_time(receiver) == cgperf.events("history")[0]["period"]
