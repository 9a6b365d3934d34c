"""The agent's directory: what is kept in it, and what happens when things go wrong."""

import os
import stat
import time
from pathlib import Path

import pytest

from support.agent import finished_windows, metrics, running_agent, wait_for_windows
from support.guest import in_guest
from support.process import run, start, wait_until

STRANGERS = ["notes.txt", "perf.data", "cgperf-1.data", "cgperf.data",
             "cgperf-00000001-20200101T000000.000Z-1000ms.data.saved"]


@pytest.mark.root
@pytest.mark.parametrize("work", [
    "for x in range(8_000_000): x * x",
    "import json; json.dumps([[{'a': 1.5}] * 1000] * 500)",  # its module is stripped
], ids=["bytecode", "extension"])
def test_an_interpreters_frames_count_for_their_callers(cgperf, cgroup, work):
    with running_agent(cgperf, "history", cgroup, "-F", 499):
        cgroup.run("/usr/bin/python3", "-Sc", work)
    counters = metrics("history")
    assert counters["samples_total"] > 30
    assert counters["unknown_samples_total"] == pytest.approx(
        cgperf.events("history")[0]["unknown"]["samples"], abs=5)


def test_keep_deletes_only_its_own_oldest_windows(cgperf, cgroup):
    Path("history").mkdir()
    for name in STRANGERS:
        Path("history", name).write_text("mine")
    with running_agent(cgperf, "history", cgroup, "--keep", "500ms", interval="100ms"):
        wait_until(lambda: metrics("history").get("deleted_windows_total", 0) >= 3)
    windows = finished_windows("history")
    assert windows[0].number > 3
    assert windows[-1].end - windows[0].start > 0.49
    assert sum(later.end - max(later.start, earlier.end)
               for earlier, later in zip(windows, windows[1:])) < 0.51
    assert all(Path("history", name).read_text() == "mine" for name in STRANGERS)


def test_a_second_agent_is_refused_and_the_history_is_private(cgperf, cgroup):
    with running_agent(cgperf, "deep/history/", cgroup, "--metrics", "agent.prom"):
        Path("deep/history/cgperf.lock").unlink()
        second = cgperf("agent", "--dir", "deep/history", "--cgroup", cgroup.path, check=False)
    assert second.returncode == 1 and "another agent" in second.stderr
    paths = ["deep/history", finished_windows("deep/history")[0].path, "agent.prom"]
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in paths] == [0o700, 0o600, 0o644]
    assert metrics(".", "agent.prom")["windows_total"] == len(finished_windows("deep/history"))


@pytest.mark.parametrize("options, complaint", [
    ([], "needs a directory"),
    (["--dir", "history", "--interval", "1ms"], "from 100ms to 1h"),
    (["--dir", "history", "--max-size", "0"], "at least 16K"),
])
def test_bad_options_are_refused(cgperf, cgroup, options, complaint):
    result = cgperf("agent", "--cgroup", cgroup.path, *options, check=False)
    assert result.returncode == 2 and complaint in result.stderr
    assert not Path("history").exists()


def test_a_killed_agent_leaves_its_samples_and_a_restart_carries_on(cgperf, perf, cgroup, programs):
    def sampled(function):
        return cgperf.counts("history", "sym").get(function, 0)

    before, after = programs.burner("before"), programs.burner("after")
    with running_agent(cgperf, "history", cgroup, "-F", 999, interval="1h") as agent:
        cgroup.run(before, 0.2)
        wait_until(lambda: sampled("before") > 100)
        assert cgperf("report", "-i", "history").stderr == ""
        agent.kill()
        agent.wait()
    kept = sampled("before")
    with running_agent(cgperf, "history", cgroup, "-F", 999, interval="1h") as agent:
        cgroup.run(after, 0.2)
    assert "did not finish" in agent.log
    killed, _ = windows = finished_windows("history")
    assert [window.number for window in windows] == [1, 2]
    assert sampled("before") == kept > 100 and sampled("after") > 100
    assert cgperf("report", "-i", "history").stderr == ""
    assert len(perf("script", "-i", killed.path, "-F", "tid").stdout.split()) >= kept


def test_idle_tasks_cost_a_window_nothing(cgperf, cgroup, spawn):
    spawn(*cgroup.prefix, "sh", "-c", "for i in $(seq 100); do sleep 100 & done; wait")
    wait_until(lambda: len(cgroup.pids()) > 100)
    with running_agent(cgperf, "history", cgroup, interval="100ms"):
        wait_for_windows("history", 5)
    smallest = min((window.path for window in finished_windows("history")), key=os.path.getsize)
    kinds = cgperf("report", "-i", smallest, "--stats").stdout
    assert "TOTAL" in kinds and "COMM" not in kinds


@pytest.fixture
def small_disk(cgroup):
    """A 512 KB file system in a mount namespace of its own, by a path that works from here."""
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=512k none disk && echo mounted && exec sleep 300"
    with start("unshare", "--mount", "--propagation", "private", "sh", "-c", script) as holder:
        assert holder.stdout.readline() == "mounted\n"
        yield Path(f"/proc/{holder.pid}/cwd/disk")


def test_a_full_disk_costs_old_windows_then_samples_but_not_the_agent(
        cgperf, cgroup, programs, spawn, small_disk):
    def counter(name):
        return metrics(".", "agent.prom").get(name, 0)

    def hog_until_samples_are_dropped():
        run("sh", "-c", 'cat /dev/zero >> "$0"', small_disk / "hog", check=False)
        return counter("dropped_samples_total")

    history = small_disk / "history"
    spawn(*cgroup.prefix, programs.burner("parse"), 60)
    options = ("-F", 999, "--metrics", "agent.prom")
    with running_agent(cgperf, history, cgroup, *options, interval="100ms") as agent:
        wait_for_windows(history, 8)
        wait_until(hog_until_samples_are_dropped)
        assert counter("deleted_windows_total") > 0 and len(finished_windows(history)) >= 3
        full, dropped = time.time(), counter("dropped_samples_total")
        wait_until(lambda: hog_until_samples_are_dropped() > dropped + 1500)
        still_full = time.time()
        (small_disk / "hog").unlink()
        freed = time.time()
        wait_until(lambda: finished_windows(history)[-1].start > freed + 0.3)
    (event,) = cgperf.events(history, "-s", "sym")
    assert event["lost"] >= counter("dropped_samples_total") > 0
    assert f"{history}: {event['lost']} samples of" in cgperf("script", "-i", history).stderr
    assert cgperf.counts(history, "sym", "--since", f"@{freed}")["parse"] > 0
    outage = "--since", f"@{full}", "--until", f"@{still_full}"
    (during,) = cgperf.events(history, *outage)
    (after,) = cgperf.events(history, "--since", f"@{finished_windows(history)[-1].start}")
    assert during["lost"] > 500 and after["lost"] == 0
    assert "the agent could not write them" in cgperf("report", "-i", history, *outage).stderr
    windows = finished_windows(history)
    assert all(later.number == earlier.last + 1 for earlier, later in zip(windows, windows[1:]))
    assert agent.log.count("No space left") == agent.log.count("deleted early") == 1


CLOCK_STEPS = """
windows() { ls history | grep -c ms.data || true; }
await() { wanted=$(($(windows) + 2)); while [ $(windows) -lt $wanted ]; do sleep 0.2; done; }
mkdir history
began=$(date +%s)
cgperf agent --dir history --interval 500ms --keep 1h --call-graph fp & agent=$!
await; early 0.2; await
date -s @$((began + 400 * 86400)) > /dev/null
await; late 0.2; await
date -s @$((began + 300)) > /dev/null
await
kill $agent; wait $agent
echo $began
"""


@in_guest(CLOCK_STEPS, files=lambda programs: {
    "/bin/early": programs.burner("early"), "/bin/late": programs.burner("late")})
def test_the_whole_machine_through_steps_of_the_clock(cgperf, guest):
    history, next_year = guest.folder / "history", f"@{int(guest.stdout) + 365 * 86400}"
    numbers = [window.number for window in finished_windows(history)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert guest.stderr.count("the clock stepped") == 1
    before = cgperf.counts(history, "sym", "--until", next_year)
    after = cgperf.counts(history, "sym", "--since", next_year)
    assert "early" in before and "late" not in before
    assert "late" in after and "early" not in after
