"""The test support itself, checked with perf and plain output rather than with cgperf."""

import os
import resource

import pytest

from support.cgroups import Cgroup
from support.process import run, wait_until


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("mode", ["--threads", "--children"])
def test_each_worker_burns_the_given_time(programs, mode):
    burner = programs.burner("parse")
    before = children_cpu_seconds()
    run(burner, 0.05, mode, 3)
    assert children_cpu_seconds() - before >= 0.14


def test_perf_finds_the_burner_in_its_cgroup(perf, programs, cgroup):
    web = cgroup.child("web")
    perf("record", "-e", "cpu-clock", "--all-cgroups", "--no-bpf-event", "-o", "perf.data", "--",
         *web.prefix, programs.burner("parse"), 0.1)
    report = perf("report", "--stdio", "-q", "-s", "cgroup,sym").stdout
    assert report.split()[1:4] == [web.path, "[.]", "parse"]


@pytest.mark.root
def test_a_cgroup_is_removed_with_all_that_runs_in_it(spawn):
    with Cgroup() as parent:
        child = parent.child("a/b")
        child.limit_cpu(50_000)
        sleeper = spawn(*child.prefix, "sleep", 600)
        wait_until(lambda: sleeper.pid in child.pids())
    assert sleeper.wait() == -9
    assert not parent.directory.exists()


def test_nobody_has_a_home_and_can_run_our_programs(nobody, programs):
    nobody.run(programs.burner("parse"), 0)
    nobody.run("touch", "mine")
    assert os.stat(nobody.home / "mine").st_uid != 0
