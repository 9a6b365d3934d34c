"""`cgperf record` on the whole machine, on Linux 6.1, under cgroup v1 and v2."""

import re

from support.guest import in_guest, kernel_files
from support.recording import cgroup_paths, leaves, perf_reads, steps


def files(programs):
    return {"/bin/take_steps": steps(programs, "-static"),
            "/bin/stranger": programs.burner("stranger", "-static"),
            "/bin/run_bpf_filter": programs.build("run_bpf_filter.c", "-static"),
            "/record/sha3.ko": next(kernel_files().glob("lib/**/sha3_generic.ko")).read_bytes()}


whole_machine = in_guest("""
mkdir $CGROUP_ROOT/old
mkfifo /tmp/record-gate
take_steps join=$CGROUP_ROOT/old wait burn=0.6 <>/tmp/record-gate >ready &
until [ -s ready ]; do sleep 0.05; done
cgperf record -a --all-cgroups --namespaces -o all.data -- sh -ec "
    echo >/tmp/record-gate
    take_steps mkdir=$CGROUP_ROOT/new join=$CGROUP_ROOT/new unshare burn=0.6
    rmdir $CGROUP_ROOT/new
    while [ -s /proc/$!/exe ]; do sleep 0.05; done"
cgperf record --cgroup old --call-graph fp -e cpu-clock:u -o one.data -- \
    take_steps burn=0.1 join=$CGROUP_ROOT/old burn=0.3
""", cgroups=["v1", "v2"], files=files)


@whole_machine
def test_the_whole_machine_by_cgroup(cgperf, perf, guest):
    path = guest.folder / "all.data"
    counts = cgperf.counts(path, "cgroup,sym")
    assert counts["/old", "burn_in_step"] > 25 and counts["/new", "burn_in_step"] > 25
    assert sorted(cgroup_paths(cgperf, path)) == ["/", "/new", "/old"]
    namespaces = {row["cgroup"]: row["cgroup_id"] for row in cgperf.rows(path, "cgroup,cgroup_id,sym")
                  if row["sym"] == "burn_in_step"}
    assert namespaces["/old"] != namespaces["/new"]
    assert len(perf("script", "-i", path, "-F", "tid").stdout.split()) == sum(counts.values())
    assert "warning" not in guest.stderr


@whole_machine
def test_one_cgroup(cgperf, perf, guest):
    path = guest.folder / "one.data"
    assert set(cgperf.counts(path, "cgroup,comm")) == {("/old", "take_steps")}
    assert leaves(cgperf.samples(path))["burn_in_step"] > 12
    assert perf_reads(perf, path)


changing_cpus = in_guest("""
online=/sys/devices/system/cpu/cpu1/online
light="--call-graph none -e cpu-clock:u"
taskset -c 0 cgperf record -C 1 $light -o cpu.data -- \
    sh -ec 'stranger 0.1; take_steps copy=0 pin=1 burn=0.2'

echo 0 >$online
cgperf record -a $light -o plugged.data -- sh -ec "
    echo 1 >$online
    until grep -q online plugged.log; do sleep 0.1; done
    take_steps pin=1 burn=0.3
    echo 0 >$online
    echo 1 >$online
    until [ \\$(grep -c online plugged.log) = 2 ]; do sleep 0.1; done
    taskset -c 1 stranger 0.3" 2>plugged.log

echo 0 >$online
cgperf record $light -F 99 -o command.data -- sh -ec "echo 1 >$online; take_steps pin=1 burn=0.3"
""", files=files)


@changing_cpus
def test_a_task_that_moves_onto_the_chosen_cpu(cgperf, guest):
    samples = cgperf.samples(guest.folder / "cpu.data")
    assert {each["cpu"] for each in samples} == {1}
    assert leaves(samples, comm="take_steps")["burn_in_step"] > 8
    assert b"stranger" not in (guest.folder / "cpu.data").read_bytes()


@changing_cpus
def test_a_cpu_that_comes_online_is_recorded_and_the_gap_is_told(cgperf, perf, guest):
    path = guest.folder / "plugged.data"
    counts = leaves(cgperf.samples(path), cpu=1)
    assert counts["burn_in_step"] > 12 and counts["stranger"] > 12
    assert (guest.folder / "plugged.log").read_text().count("CPU 1 came online") == 2
    assert len(perf_reads(perf, path)) == len(cgperf.samples(path))


@changing_cpus
def test_a_command_is_followed_onto_a_new_cpu(cgperf, guest):
    assert leaves(cgperf.samples(guest.folder / "command.data"), cpu=1)["burn_in_step"] > 12


ordinary_user = in_guest("""
mkdir -p /etc && echo 'visitor:x:1000:1000::/:/bin/sh' >>/etc/passwd
chmod 777 .
try() {
    sysctl -q -w kernel.perf_event_paranoid=$1
    su visitor -c "cgperf record -F 99 $3 -o $2.data -- take_steps burn=0.2" 2>$2.log || echo $2
}
try 3 own3
try 2 own2
try 1 all1 -a
try 0 all0 "-a -e cpu-clock:u"

umount $CGROUP_ROOT
cgperf record --all-cgroups -o unmounted.data true 2>unmounted.log || echo unmounted
mount -t cgroup2 cgroup2 $CGROUP_ROOT
""", files=files)


@ordinary_user
def test_paranoid_levels(cgperf, guest):
    assert guest.stdout.split()[:2] == ["own3", "all1"]
    for refused in ("own3", "all1"):
        assert "perf_event_paranoid" in (guest.folder / f"{refused}.log").read_text()
        assert not (guest.folder / f"{refused}.data").exists()
    for allowed in ("own2", "all0"):
        assert leaves(cgperf.samples(guest.folder / f"{allowed}.data"))["burn_in_step"] > 8


@ordinary_user
def test_all_cgroups_is_refused_where_paths_cannot_be_had(guest):
    assert "cannot track cgroups" in (guest.folder / "unmounted.log").read_text()
    assert not (guest.folder / "unmounted.data").exists()


@in_guest("""
insmod /record/sha3.ko || true
echo 1 >/proc/sys/net/core/bpf_jit_kallsyms
run_bpf_filter 600 >loaded &
until [ -s loaded ]; do sleep 0.05; done
cgperf record -p $! --call-graph none -F 200 --duration 0.5 -o kernel.data
grep -E 'work_filter|\\[sha3_generic\\]' /proc/kallsyms >kallsyms
""", files=files)
def test_perf_is_told_of_modules_and_bpf_programs(perf, guest):
    path, kallsyms = guest.folder / "kernel.data", (guest.folder / "kallsyms").read_text()
    text = perf("script", "-i", path, "--show-mmap-events", "-F", "ip,sym").stdout
    assert text.count(re.search(r"bpf_prog_\w+_work_filter", kallsyms).group()) > 5
    start, size = re.search(r"\[(\w+)\((\w+)\) @ 0\]: x \[sha3_generic\]", text).groups()
    function = int(re.search(r"(\w+) [tT] keccakf", kallsyms).group(1), 16)
    assert 0 <= function - int(start, 16) < int(size, 16)
