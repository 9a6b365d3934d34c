"""The cgroups' accounts in every recording, held against what the programs are known to do."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.agent import running_agent, wait_for_windows
from support.browser import Chromium
from support.cgroups import hierarchy_of
from support.guest import in_guest
from support.process import wait_until
from support.recording import freeze, recording
from support.slowness import MIB, causes, findings, limit_disk, limit_memory, uncache, usage

pytestmark = pytest.mark.root

TOUCHER = """
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    size_t size = (size_t)atoi(words[1]) << 20;
    usleep(400000);
    volatile char *memory = malloc(size);
    for (size_t at = 0; at < size; at += 4096)
        memory[at] = 1;
    return count - 2;
}"""


def record(cgperf, runc, cgroup, *command, **options):
    container = runc.container(*command, name="web", parent=cgroup, **options)
    cgperf.via(*runc.prefix)("record", "-q", "-o", "perf.data", "--cgroup", cgroup.path, "--",
                             *container.argv)
    return usage(cgperf, "perf.data")[container.cgroup_path]


def test_a_quota_leads_the_summary_and_the_page(cgperf, runc, programs, cgroup):
    row = record(cgperf, runc, cgroup, "/server", 0.15, quota_us=10_000,
                 files={"/server": programs.burner("parse")})
    assert row["quota"] == 0.1 and row["throttled"] > 70
    assert causes(cgperf, "perf.data") == {"web": ["cpu_quota"]}
    first = cgperf("report", "-i", "perf.data").stdout.splitlines()[0]
    assert first.startswith("web ran out of its quota of 0.1 cores") and " in parse < " in first
    cgperf("flame", "-i", "perf.data", "-o", "page.html")
    with Chromium() as browser:
        browser.open(Path("page.html").resolve())
        assert browser.texts("#findings li")[0] == first and not browser.complaints()


def test_top_names_a_quota(cgperf, programs, cgroup, spawn):
    cgroup.limit_cpu(10_000)
    spawn(*cgroup.prefix, programs.burner("parse"), 100)
    text = cgperf("top", "--cgroup", cgroup.path, "--stdio", "-d", 1.5, "--iterations", 2).stdout
    assert f"# {cgroup.path} ran out of its quota of 0.1 cores" in text


def test_a_pods_quota_is_no_finding_of_its_idle_container(cgperf, runc, programs, cgroup):
    cgroup.limit_cpu(10_000)
    with runc.container("sh", "-c", "echo; while usleep 1500000; do :; done", name="sidecar",
                        parent=cgroup).start() as sidecar:
        sidecar.stdout.readline()
        record(cgperf, runc, cgroup, "/server", 0.25, files={"/server": programs.burner("parse")})
    found = causes(cgperf, "perf.data")
    assert found["web"] == ["cpu_quota"] and "sidecar" not in found


def test_a_peak_just_before_the_end_is_not_missed(cgperf, runc, programs, cgroup):
    row = record(cgperf, runc, cgroup, "/touch", 40, edit=limit_memory(256 * MIB),
                 files={"/touch": programs.from_text(TOUCHER)})
    assert row["memory_limit"] == 256 * MIB and 40 * MIB < row["memory_peak"] < 60 * MIB
    assert row["oom_kills"] == 0 and not causes(cgperf, "perf.data")


def test_a_kill_for_want_of_memory(cgperf, runc, programs, cgroup):
    """The last reading races runc, which removes the cgroup. If it loses, the count is unknown."""
    for _ in range(6):
        row = record(cgperf, runc, cgroup, "sh", "-c", "/touch 200; true",
                     edit=limit_memory(32 * MIB), files={"/touch": programs.from_text(TOUCHER)})
        assert row["oom_kills"] != 0
        if row["oom_kills"] and row["memory_peak"] == 32 * MIB:
            break
    assert (row["oom_kills"], row["memory_peak"]) == (1, 32 * MIB)
    (finding,) = findings(cgperf, "perf.data")
    assert finding["cause"] == "memory_limit" and "memory limit of 32 MiB" in finding["text"]


def test_a_pod_with_its_only_containers_limit_is_hit_first(cgperf, runc, programs, cgroup):
    sandbox = runc.container("sh", "-c", "head -c 4m /dev/zero >/dev/shm/held; echo; sleep 600",
                             parent=cgroup)
    with sandbox.start() as process:
        process.stdout.readline()
        pod = hierarchy_of("memory") / cgroup.path.strip("/")
        on_v2 = (pod / "memory.max").exists()
        (pod / ("memory.max" if on_v2 else "memory.limit_in_bytes")).write_text(str(32 * MIB))
        record(cgperf, runc, cgroup, "sh", "-c", "/touch 200; sleep 1", edit=limit_memory(32 * MIB),
               files={"/touch": programs.from_text(TOUCHER)})
    assert causes(cgperf, "perf.data")["web"] == ["memory_limit"]


def test_bytes_read_and_written(cgperf, runc, cgroup, tmp_path):
    (tmp_path / "data").write_bytes(os.urandom(12 * MIB))
    uncache(tmp_path / "data")
    script = "sleep 0.3; cat /data >/dev/null; dd if=/dev/zero of=/out bs=1M count=5 conv=fsync"
    row = record(cgperf, runc, cgroup, "sh", "-c", script, binds={"/data": tmp_path / "data"},
                 edit=limit_disk(tmp_path, writes_a_second=100_000))
    assert row["io_read_bytes"] == approx(12 * MIB, rel=0.2)
    assert row["io_written_bytes"] == approx(5 * MIB, rel=0.2) and row["io_pressure"] > 0


def test_what_came_before_the_recording_is_left_out(cgperf, programs, cgroup):
    burner = programs.burner("parse")
    cgroup.run(burner, 0.3)
    cgperf("record", "-q", "-o", "perf.data", "--", *cgroup.prefix, burner, 0.3)
    assert usage(cgperf, "perf.data")[cgroup.path]["cpu_time"] == approx(0.3, abs=0.06)


def test_an_agent_keeps_memory_too(cgperf, runc, programs, cgroup):
    web = runc.container("sh", "-c", "/touch 200; sleep 600", name="web", parent=cgroup,
                         edit=limit_memory(32 * MIB), files={"/touch": programs.from_text(TOUCHER)})
    with running_agent(cgperf.via(*runc.prefix), "history", cgroup), web.start():
        wait_for_windows("history", 1)
        wait_until(lambda: causes(cgperf, "history"), "a finding")
    assert causes(cgperf, "history") == {"web": ["memory_limit"]}


@pytest.mark.full
@in_guest("""
    if [ -e $CGROUP_ROOT/cgroup.controllers ]; then
        echo +memory > $CGROUP_ROOT/cgroup.subtree_control
        places=$CGROUP_ROOT/web limit=$CGROUP_ROOT/web/memory.max
    else
        mkdir /tmp/memory; mount -t cgroup -o memory none /tmp/memory
        places="$CGROUP_ROOT/web $CGROUP_ROOT/../cpu,cpuacct/web /tmp/memory/web"
        limit=/tmp/memory/web/memory.limit_in_bytes
    fi
    mkdir -p $places; echo 33554432 > $limit
    cgperf record -q --cgroup /web -o perf.data -- \\
        sh -c "for place in $places; do echo 0 > \\$place/cgroup.procs; done; toucher 200; true"
    rmdir $places
    """, cgroups=["v1", "v2"], files=lambda programs: {"/bin/toucher": programs.from_text(TOUCHER)})
def test_memory_on_either_version_of_cgroups(cgperf, guest):
    row = usage(cgperf, guest.folder / "perf.data")["/web"]
    assert (row["oom_kills"], row["memory_limit"], row["memory_peak"]) == (1, 32 * MIB, 32 * MIB)
    assert causes(cgperf, guest.folder / "perf.data", by="cgroup") == {"/web": ["memory_limit"]}


def test_idle_cgroups_take_no_descriptors(cgperf, programs, cgroup):
    children = [cgroup.child(str(number)) for number in range(300)]
    limited = cgperf.via("prlimit", "--nofile=256")
    limited("record", "-q", "-o", "perf.data", "--cgroup", cgroup.path,
            "--", *children[-1].prefix, "sh", "-c",
            f"sleep 0.7; {programs.burner('parse')} 0.4")
    assert cgperf.counts("perf.data", "sym")["parse"] > 20
    assert len(usage(cgperf, "perf.data")) == 301


def test_a_deep_cgroup_counts_in_those_above(cgperf, programs, cgroup):
    deep = cgroup.child("/".join(100 * "d"))
    cgperf("record", "-q", "-o", "perf.data", "--cgroup", cgroup.path, "--", *deep.prefix,
           programs.burner("parse"), 0.3)
    rows = usage(cgperf, "perf.data")
    assert len(rows) > 20 and min(row["cpu_time"] for row in rows.values()) > 0.25


def test_an_end_that_was_not_seen_has_no_count_of_kills(cgperf, runc, programs, cgroup):
    web = runc.container("sh", "-c", "read go; /touch 200; true", name="web", parent=cgroup,
                         edit=limit_memory(32 * MIB), files={"/touch": programs.from_text(TOUCHER)})
    with web.start(stdin=subprocess.PIPE) as running:
        wait_until(web.pid, "the container")
        with recording(cgperf, "-o", "perf.data", "--cgroup", cgroup.path) as recorder:
            wait_until(lambda: "memory_limit" in cgperf(
                "report", "-i", "perf.data", "--format", "json", check=False).stdout, "a reading")
            freeze(recorder, "perf.data")
            running.communicate("\n")
            recorder.send_signal(signal.SIGCONT)
    assert usage(cgperf, "perf.data")[web.cgroup_path]["oom_kills"] is None
