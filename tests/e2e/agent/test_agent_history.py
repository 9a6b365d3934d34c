"""Reading what an agent recorded of real containers."""

import json
import shutil
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support.agent import finished_windows, metrics, running_agent, wait_for_windows
from support.cgroups import hierarchy_of
from support.guest import in_guest
from support.process import run, wait_until


@dataclass(frozen=True)
class History:
    """`web` ran under a quota until `turn`, and `batch` after it. `idle` slept throughout."""

    path: Path
    turn: float
    log: str


@pytest.fixture(scope="module")
def history(cgperf, runc, programs, module_cgroup, module_path):
    def container(name, function, *arguments, **options):
        return runc.container("/app/server", *arguments, name=name, parent=module_cgroup,
                              files={"/app/server": programs.burner(function)}, **options)

    path = module_path / "history"
    idle = runc.container("sleep", 300, name="idle", parent=module_cgroup)
    web = container("web", "parse", 0.35, quota_us=10_000)
    batch = container("batch", "crunch", 0.2, "--threads", 2)
    with idle.start():
        wait_until(idle.pid)
        with running_agent(cgperf.via(*runc.prefix), path, module_cgroup, "-F", 499) as agent:
            wait_for_windows(path, 2)
            web.run()
            turn = time.time()
            batch.run()
            wait_for_windows(path, 1)
    return History(path, turn, agent.log)


def usage(cgperf, recording, *options):
    report = json.loads(cgperf("report", "-i", recording, "--format", "json", *options).stdout)
    return {series["container"] or series["cgroup"]: series for series in report["usage"]}


def test_each_window_stands_alone_and_no_sample_is_in_two(cgperf, perf, history):
    windows = finished_windows(history.path)
    assert len(windows) > 5
    assert all(later.start - earlier.end < 0.25 for earlier, later in zip(windows, windows[1:]))
    moments, names = [], Counter()
    for window in windows:
        alone = shutil.copy(window.path, "alone.data")
        samples = cgperf.samples(alone)
        theirs = perf("script", "-i", alone, "-G", "-F", "comm,tid").stdout.split("\n")[:-1]
        assert Counter(tuple(line.strip().rsplit(maxsplit=1)) for line in theirs) == Counter(
            (sample["comm"], str(sample["tid"] or -1)) for sample in samples)
        moments += [(sample["cpu"], sample["time"]) for sample in samples]
        names.update((sample["container"], sample["stack"][0]["sym"]) for sample in samples
                     if sample["stack"][0]["dso"] == "/app/server")
    assert len(set(moments)) == len(moments) == metrics(history.path)["samples_total"]
    assert names["web", "parse"] > 80 and names["batch", "crunch"] > 80
    assert not any(None in pair for pair in names.elements() if names[pair] > 5)


def test_the_directory_is_one_recording(cgperf, history):
    rows = cgperf.rows(history.path, "pid,sym")
    assert len([row for row in rows if row["sym"] == "parse"]) == 1
    assert sum(row["samples"] for row in rows) == metrics(history.path)["samples_total"]
    summary = cgperf("report", "-i", history.path)
    assert "recordings" not in summary.stdout and summary.stderr == ""
    assert "warning" not in history.log


@pytest.mark.parametrize("options", [
    "", "--format json", "--tree", "--container web", "-s tid,sym",
    "--container web --container nobody --symbols parse"])
def test_windows_that_are_read_at_once_give_what_they_do_in_turn(cgperf, history, options):
    one, many = (cgperf("report", "-i", history.path, "-j", threads, *options.split())
                 for threads in (1, 8))
    assert one.stdout and (one.stdout, one.stderr) == (many.stdout, many.stderr)


def test_a_first_window_that_fails_ends_the_reading(cgperf, history):
    first, *_ = finished_windows(shutil.copytree(history.path, "copy"))
    cgperf("stat", "record", "-o", "counts.data", "-e", "task-clock", "true")
    shutil.copy("counts.data", first.path)
    result = cgperf("report", "-i", "copy", "-j", 8, check=False)
    assert result.returncode == 1 and "has counts" in result.stderr


def test_throttling_shows_without_off_cpu(cgperf, history, module_cgroup):
    series = usage(cgperf, history.path)
    web = series["web"]
    assert web["quota"] == 0.1 and web["throttled"] > 20 and web["throttled_time"] > 0
    assert 0.1 < web["cpu_time"] < 0.6
    assert history.turn - 60 < web["most_throttled"]["time"] < history.turn
    assert series["idle"]["seconds"] > 1 and series["idle"]["cpu_time"] < 0.05
    assert series[module_cgroup.path]["parent"] and not web["parent"]
    lines = cgperf("report", "-i", history.path).stdout.splitlines()
    worst = lines[lines.index(next(line for line in lines if "Worst second" in line)) + 1]
    assert "% throttled" in worst and "  web  memory " in worst


def test_a_half_removed_cgroup_keeps_its_quota(cgperf, cgroup, programs):
    if hierarchy_of("cpu") == hierarchy_of("perf_event"):
        pytest.skip("with one hierarchy, a cgroup is removed in one step")
    burner = programs.burner("parse")
    cgroup.limit_cpu(10_000)
    with running_agent(cgperf, "history", cgroup):
        cgroup.run(burner, 0.25)
        (hierarchy_of("cpu") / cgroup.path.strip("/")).rmdir()
        wait_for_windows("history", 5)
    series = usage(cgperf, "history")[cgroup.path]
    assert series["quota"] == 0.1 and series["throttled"] > 20


def test_a_cgroup_keeps_the_usage_of_its_last_moments(cgperf, cgroup, programs):
    used = {}
    with running_agent(cgperf, "history", cgroup, "-F", 999):
        for name, seconds in ("brief", 0.05), ("short", 0.3), ("longer", 1.3):
            with cgroup.child(name) as pod:
                job = pod.child("job")
                job.run(programs.burner("parse"), seconds)
                used[pod.path] = used[job.path] = job.cpu_time()
    series = usage(cgperf, "history")
    assert {path: series[path]["cpu_time"] for path in used} == pytest.approx(used, rel=0.1,
                                                                              abs=0.02)
    assert series[cgroup.path]["cpu_time"] == pytest.approx(cgroup.cpu_time(), abs=0.01)


def test_usage_is_read_when_the_agent_ends(cgperf, cgroup, programs):
    with running_agent(cgperf, "history", cgroup):
        wait_for_windows("history", 1)
        cgroup.run(programs.burner("parse"), 0.1)
    assert usage(cgperf, "history")[cgroup.path]["cpu_time"] == pytest.approx(cgroup.cpu_time(),
                                                                              abs=0.002)


@pytest.mark.parametrize("place", [pytest.param("own", marks=pytest.mark.full), "parent"])
def test_a_change_of_quota_shows_at_once(cgperf, cgroup, programs, spawn, place):
    web = cgroup.child("web")
    web.limit_cpu(-1 if hierarchy_of("cpu") != hierarchy_of("perf_event") else "max")
    spawn(*web.prefix, programs.burner("parse"), 600)
    changes = []
    with running_agent(cgperf, "history", cgroup, interval="1s"):
        wait_for_windows("history", 3)
        for quota_us in 10_000, 20_000:
            (web if place == "own" else cgroup).limit_cpu(quota_us)
            wait_for_windows("history", 2)
            changes.append(time.time())
    series = [usage(cgperf, "history", "--until", f"@{end}")[web.path] for end in changes]
    assert [each["quota"] for each in series] == [0.1, 0.2]
    assert series[0]["throttled"] > 20


@in_guest("""
    mkdir $CGROUP_ROOT/web
    cgperf agent --dir history -G web 2> log &
    until grep -q 'recording into' log; do sleep 0.1; done
    sh -c 'echo 0 > $CGROUP_ROOT/web/cgroup.procs; exec parse 1'
    kill $!; wait
    """, cgroups=["v1"], files=lambda programs: {"/bin/parse": programs.burner("parse")})
def test_usage_of_a_cgroup_that_cpuacct_lacks(cgperf, guest):
    assert 0.7 < usage(cgperf, guest.folder / "history")["/web"]["cpu_time"] < 1.5


def test_usage_follows_the_selectors(cgperf, history):
    assert list(usage(cgperf, history.path, "--container", "web")) == ["web"]
    assert list(usage(cgperf, history.path, "--container", "idle")) == ["idle"]
    assert "idle" in cgperf("report", "-i", history.path, "--container", "idle").stdout
    whole, part = (usage(cgperf, history.path, *options)["idle"]["seconds"]
                   for options in ([], ["--since", f"@{history.turn - 2}"]))
    assert 0 < part < whole
    typo = cgperf("report", "-i", history.path, "--container", "wep", check=False)
    assert typo.returncode == 1 and "web" in typo.stderr


def spellings(moment):
    utc = datetime.fromtimestamp(moment, timezone.utc)
    india = utc.astimezone(timezone(timedelta(hours=5, minutes=30)))
    return [f"@{moment:.6f}", utc.isoformat(), f"{india:%F %T.%f}", f"{india:%T.%f}"]


def test_since_and_until_cut_at_the_sample(cgperf, history):
    def counts(*options):
        return Counter(cgperf.counts(history.path, "sym", *options, env={"TZ": "IST-5:30"}))

    middle = finished_windows(history.path)[4]
    cuts = spellings(round((middle.start + middle.end) / 2, 3))
    before = counts("--until", cuts[0])
    assert before and all(before + counts("--since", cut) == counts() for cut in cuts)
    assert "crunch" not in counts("--since", "1h", "--until", f"@{history.turn}")
    assert "parse" not in counts("--since", f"@{history.turn}")


def test_only_the_windows_needed_are_opened(cgperf, history):
    first = finished_windows(shutil.copytree(history.path, "copy"))[0]
    first.path.write_text("not a recording")
    assert cgperf("report", "-i", "copy", "--since", f"@{history.turn}").stderr == ""
    assert "that window is left out" in cgperf("report", "-i", "copy").stderr
    first.path.unlink()
    first.path.symlink_to("deleted-after-it-was-listed")
    assert cgperf("report", "-i", "copy").stderr == ""


def test_an_empty_range_says_what_there_is(cgperf, history):
    windows = finished_windows(history.path)
    start = datetime.fromtimestamp(windows[0].start, timezone.utc)
    result = cgperf("report", "-i", history.path, "--until", "2001-01-01", env={"TZ": "UTC"},
                    check=False)
    assert result.returncode == 1 and f"It covers {start:%F %T} +0000 to" in result.stderr
    result = cgperf("report", "-i", windows[4].path, "--until", "2001-01-01", check=False)
    assert result.returncode == 1 and "no sample is within" in result.stderr


def test_every_reading_command_takes_the_directory(cgperf, history):
    turn = f"@{history.turn}"
    later = ("-i", history.path, "--since", turn)
    folded = cgperf("export", "--format", "folded", *later).stdout
    assert "crunch" in folded and ";parse " not in folded
    assert "crunch" in cgperf("script", *later).stdout
    cgperf("flame", "-o", "flame.html", *later)
    assert Path("flame.html").stat().st_size
    diff = cgperf("diff", "-i", history.path, "--base", f"until={turn}",
                  "--target", f"since={turn}").stdout
    assert "crunch" in diff and "parse" in diff


def test_a_plain_recording_needs_a_wall_clock(cgperf, perf, programs):
    command = ("--", programs.burner("parse"), 0.1)
    cgperf("record", "-o", "ours.data", *command)
    assert cgperf.counts("ours.data", "sym", "--since", "10 minutes ago")["parse"] > 0
    perf("record", "-B", "--no-bpf-event", "-o", "theirs.data", *command)
    result = cgperf("report", "-i", "theirs.data", "--since", "10m", check=False)
    assert result.returncode == 1 and "wall clock" in result.stderr


BURN_THEN_EXEC = """
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) void NAME(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}
int main(int argc, char **argv) { NAME(); return argc > 1 && execv(argv[1], argv + 1); }
"""


def test_names_follow_one_process_through_execs(cgperf, perf, cgroup, programs):
    """Both programs have their function at the same address."""
    first, second = (programs.from_text(BURN_THEN_EXEC, f"-DNAME={name}", "-no-pie",
                                        "-Wl,--build-id=uuid", name=name)
                     for name in ("first", "second"))
    with running_agent(cgperf, "history", cgroup, "-F", 999, interval="1h"):
        cgroup.run(*[first, second] * 3)
    counts = cgperf.counts("history", "comm,sym")
    assert counts["first", "first"] > 50 and counts["second", "second"] > 50
    assert all(comm == function for comm, function in counts if function in ("first", "second"))
    (window,) = finished_windows("history")
    theirs = perf("script", "-i", window.path, "-G", "--no-inline", "-F", "ip,sym").stdout.split()
    assert all(theirs.count(name) == counts[name, name] for name in ("first", "second"))


def test_the_cure_for_a_stripped_file_works_on_a_directory(cgperf, cgroup, programs):
    program = programs.burner("parse", "-Wl,--build-id")
    Path("debug").mkdir()
    run("objcopy", "--only-keep-debug", program, "debug/server.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=debug/server.debug", program, "server")
    with running_agent(cgperf, "history", cgroup, "-F", 999, interval="1h"):
        cgroup.run(Path("server").absolute(), 0.2)
    report = " ".join(cgperf("report", "-i", "history").stdout.split())
    assert "stripped" in report and "--debug-dir" in report and "DEBUGINFOD_URLS" not in report
    assert "parse" not in report
    assert "parse" in cgperf("report", "-i", "history", "--debug-dir", "debug").stdout
