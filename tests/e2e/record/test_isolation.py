"""Whatever one container makes the recorder spend, its neighbour is recorded as before."""

import contextlib
import ctypes
import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import names
from support.agent import metrics, running_agent, wait_for_windows
from support.neighbours import WAYS, Neighbours, let_it_hurry
from support.process import wait_until
from support.recording import leaves, recording

pytestmark = pytest.mark.root

QUICK_WAYS = ("symbols", "files", "slow server")


@pytest.fixture(scope="module")
def neighbours(programs, module_path):
    return Neighbours(programs, module_path)


@contextlib.contextmanager
def new_programs(programs, cgroup):
    """One after another, from files that the recorder has not seen."""
    done = threading.Event()
    paths = [Path(f"programs/{number}/good").resolve() for number in range(50)]
    for path in paths:
        path.parent.mkdir(parents=True)
        shutil.copy(programs.burner("work_good"), path)

    def run_them():
        for path in itertools.cycle(paths):
            is_last = done.is_set()
            cgroup.run(path, 0.15)
            if is_last:
                return

    thread = threading.Thread(target=run_them)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def peak_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def assert_recorded_as_ever(cgperf, path="perf.data"):
    print(cgperf("report", "-i", path).stdout)
    good = names.having(cgperf.samples(path), comm="good")
    names.assert_named(good, "work_good")
    working = [each for each in good if each["stack"][0]["sym"] == "work_good"]
    assert len(working) > 10 and not any(each["truncated"] for each in working)


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=[] if way in QUICK_WAYS else pytest.mark.full) for way in WAYS])
def test_the_agent(cgperf, cgroup, programs, neighbours, way):
    few_files = cgperf.via("prlimit", "--nofile=1024")
    with running_agent(few_files, "history", cgroup, interval="1s") as agent:
        let_it_hurry(agent)
        with new_programs(programs, cgroup.child("good")):
            neighbours.run(way, cgroup.child("bad"), 0.8)
        wait_for_windows("history", 1)
        assert peak_megabytes(agent) < 100
    assert metrics("history")["lost_samples_total"] == 0
    assert "/good has used" not in agent.log
    assert_recorded_as_ever(cgperf, "history")


@pytest.fixture
def one_cpu():
    """A virtual machine's host may pause the recorder's CPU and not the flood's."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("way", ["protect", pytest.param("threads", marks=pytest.mark.full)])
def test_a_flood_while_a_file_server_hangs(cgperf, cgroup, programs, neighbours, way):
    with running_agent(cgperf, "history", cgroup, interval="1s") as agent:
        let_it_hurry(agent)
        with new_programs(programs, cgroup.child("good")), ThreadPoolExecutor() as pool:
            flood = pool.submit(neighbours.run, way, cgroup.child("flood"), 1.5)
            neighbours.run("slow server", cgroup.child("server"), 0.5)
            flood.result()
    assert metrics("history")["lost_task_records_total"] == 0
    assert_recorded_as_ever(cgperf, "history")


def test_jobs_that_come_and_go_while_a_file_server_hangs(cgperf, cgroup, programs, neighbours):
    good, jobs = programs.burner("work_good"), cgroup.child("good")
    with running_agent(cgperf, "history", cgroup, "-F", 999) as agent, ThreadPoolExecutor() as pool:
        let_it_hurry(agent)
        server = pool.submit(neighbours.run, "slow server", cgroup.child("server"), 0.7)
        while not server.done():
            jobs.run(shutil.copy(good, Path("good").resolve()), 0.1)
            os.unlink("good")
        server.result()
    assert_recorded_as_ever(cgperf, "history")


@contextlib.contextmanager
def thread_stopped(process, name):
    seize, interrupt, detach, all_children = 0x4206, 0x4207, 17, 0x40000000
    (tid,) = (int(comm.parent.name) for comm in Path(f"/proc/{process.pid}/task").glob("*/comm")
              if comm.read_text().strip() == name)
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    wait_until(lambda: "poll" in Path(f"/proc/{tid}/wchan").read_text(), "it to rest")
    assert ptrace(seize, tid, 0, 0) == ptrace(interrupt, tid, 0, 0) == 0
    os.waitpid(tid, all_children)
    try:
        yield
    finally:
        ptrace(detach, tid, 0, 0)


@pytest.mark.usefixtures("one_cpu")
def test_a_flood_while_the_drain_gets_no_cpu(cgperf, cgroup, programs, neighbours):
    good = programs.burner("work_good", name="good")
    with running_agent(cgperf, "history", cgroup, interval="1s") as agent:
        wait_for_windows("history", 1)
        with thread_stopped(agent, "cgperf-drain"):
            neighbours.run("protect", cgroup.child("bad"), 0.3)
            cgroup.child("good").run(good, 0.3)
    assert metrics("history")["lost_task_records_total"] == 0
    assert "/bad has used its share" in agent.log
    assert_recorded_as_ever(cgperf, "history")


@pytest.mark.full
@pytest.mark.parametrize("way", WAYS)
def test_record(cgperf, cgroup, programs, neighbours, way):
    few_files = cgperf.via("prlimit", "--nofile=1024")
    with recording(few_files, "--cgroup", cgroup.path) as recorder:
        let_it_hurry(recorder)
        with new_programs(programs, cgroup.child("good")):
            neighbours.run(way, cgroup.child("bad"), 0.8)
    assert "/good has used" not in recorder.messages
    assert_recorded_as_ever(cgperf)


@pytest.mark.full
@pytest.mark.parametrize("way", QUICK_WAYS)
def test_top(cgperf, cgroup, programs, neighbours, way):
    few_files = cgperf.via("prlimit", "--nofile=1024")
    with few_files.start("top", "--cgroup", cgroup.path, "-d", 0.5) as top:
        let_it_hurry(top)
        assert top.stdout.readline()
        with new_programs(programs, cgroup.child("good")):
            neighbours.run(way, cgroup.child("bad"), 0.8)
            assert any("work_good" in line for line in top.stdout)
        assert peak_megabytes(top) < 100


def test_a_huge_table_gives_its_names_in_little_memory(cgperf, cgroup, neighbours):
    with recording(cgperf, "-F", 999, "--cgroup", cgroup.path) as recorder:
        neighbours.run("symbols", cgroup, 0.2)
        wait_until(lambda: b"in_huge" in Path("perf.data").read_bytes(), "a name")
        assert peak_megabytes(recorder) < 100
    found = leaves(cgperf.samples("perf.data"))
    assert found["in_huge"] > 0.7 * found.total() > 100


@pytest.mark.full
def test_a_window_says_why_it_lacks_names(cgperf, cgroup, neighbours):
    with running_agent(cgperf, "history", cgroup, "-F", 999) as agent:
        let_it_hurry(agent)
        os.set_blocking(agent.stderr.fileno(), False)
        while "share of time for reading symbols" not in agent.stderr.readline():
            neighbours.run("symbols", cgroup, 0.5, links=100)
        os.set_blocking(agent.stderr.fileno(), True)
    assert "still being read" in cgperf("report", "-i", "history").stdout


@pytest.mark.full
def test_a_perf_map_past_the_share_says_so(cgperf, cgroup, neighbours):
    with running_agent(cgperf, "history", cgroup, interval="1s"):
        neighbours.run("perf-map", cgroup, 1)
    assert "had used its share" in cgperf("report", "-i", "history").stdout


@pytest.mark.full
def test_task_records_wait_for_a_stalled_output_in_bounded_memory(cgperf, cgroup, programs,
                                                                  neighbours, spawn):
    os.mkfifo("pipe")
    spawn("sh", "-c", "exec <pipe; until [ -e read ]; do sleep 0.05; done; cat >perf.data; >done")
    with recording(cgperf, "-o", "pipe", "--cgroup", cgroup.path) as recorder:
        let_it_hurry(recorder)
        with new_programs(programs, cgroup.child("good")):
            neighbours.run("protect", cgroup.child("bad"), 4)
        assert peak_megabytes(recorder) < 100
        Path("read").touch()
    wait_until(Path("done").exists, "the reader")
    assert "/bad has used its share" in recorder.messages
    assert "had used its share" in cgperf("report").stdout
    assert_recorded_as_ever(cgperf)
