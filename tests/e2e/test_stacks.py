"""Stacks as `record` stores them."""

import re
from pathlib import Path

import pytest

from support import needs
from support.paths import ROOT
from support.process import shell_line, wait_until
from support.stacks import (below, chain_program, go_chain_program, names, whole_share,
                            x86_64_only)

pytestmark = [x86_64_only, pytest.mark.root]

SHAPES = ["leaf", "saves_registers", "allocates", "realigns", "shapes", "repeat"]
SECRET = b"pelican-harp"


@pytest.fixture
def record(cgperf):
    def record_and_read(*command, options=()):
        cgperf("record", "-o", "perf.data", "-F", 3000, *options, "--", *command)
        return cgperf.samples("perf.data", "--no-inline")

    return record_and_read


def leaves(samples, function):
    found = [sample for sample in samples if names(sample)[:1] == [function]]
    assert len(found) >= 5, f"{len(found)} of {len(samples)} samples are in {function}"
    return found


def perf_stacks(perf, recording):
    """The functions of each stack that perf prints, leaf first."""
    result = perf("script", "-i", recording, "-F", "ip,sym", "--no-inline")
    assert result.stderr == ""
    return [re.findall(r"^\s+[0-9a-f]+ (.*)$", block, re.MULTILINE)
            for block in result.stdout.split("\n\n")]


@pytest.mark.parametrize("scene", ["shapes", "thread"])
@pytest.mark.parametrize("build", ["gcc", "gcc -static", "musl-gcc", "musl-gcc -static"])
def test_stacks_are_whole_by_default(record, programs, build, scene):
    samples = record(chain_program(programs, *build.split()), scene, 0.15)
    for sample in below(leaves(samples, "leaf"), "saves_registers"):
        assert names(sample)[:6] == SHAPES
        assert ("main" in names(sample)) == (scene == "shapes")
    assert whole_share(leaves(samples, "leaf")) == 1


def test_a_coroutine_has_a_root_of_its_own(record, programs):
    samples = leaves(record(chain_program(programs), "coroutine", 0.1), "leaf")
    assert {names(sample)[-2] for sample in samples} == {"coroutine"}
    assert whole_share(samples) == 1


def test_a_signal_handler_leads_back_to_what_it_interrupted(record, programs):
    samples = leaves(record(chain_program(programs), "signal", 0.1), "leaf")
    for sample in samples:
        assert [name for name in names(sample) if name in ("handler", "signals", "main")] == [
            "handler", "signals", "main"]
    assert whole_share(samples) == 1


def test_a_handler_on_another_stack_stops_and_says_so(record, cgperf, programs):
    samples = leaves(record(chain_program(programs), "signal-stack", 0.1), "leaf")
    assert all(names(sample)[:3] == ["leaf", "saves_registers", "handler"] for sample in samples)
    assert whole_share(samples) == 0
    assert "another stack" in cgperf("report", "-i", "perf.data").stdout


def test_a_deep_stack_is_marked_until_more_is_copied(cgperf, record, programs):
    command = chain_program(programs), "deep", 0.1
    result = cgperf("record", "-o", "short.data", "--", *command)
    assert "--call-graph auto,64K" in result.stderr
    short = leaves(cgperf.samples("short.data", "--no-inline"), "leaf")
    assert whole_share(short) == 0
    assert all(set(names(sample)[1:]) == {"recurse"} for sample in short)

    whole = leaves(record(*command, options=["--call-graph", "auto,64K"]), "leaf")
    assert whole_share(whole) == 1
    assert all(names(sample).count("recurse") == 49 for sample in whole)


def test_frames_have_a_limit(record, programs):
    samples = leaves(record(chain_program(programs), "many", 0.05,
                            options=["--call-graph", "auto,64K", "-F", 500]), "leaf")
    assert {len(names(sample)) for sample in samples} == {2048}
    assert whole_share(samples) == 0


def test_falling_behind_costs_callers_and_is_counted(cgperf, programs):
    """Nobody reads the recorder's pipe until the command is done."""
    work = shell_line(chain_program(programs), "deep", 0.8) + "; touch done"
    with cgperf.start("record", "-o", "-", "-F", 3000, "--", "sh", "-c", work, text=False) as run:
        wait_until(Path("done").exists)
        recording, warnings = run.communicate()
    Path("perf.data").write_bytes(recording)
    count = int(re.search(rb"unwinding fell behind, so (\d+) of", warnings)[1])
    report = cgperf("report", "-i", "perf.data").stdout
    assert f"{count} truncated: the recorder fell behind" in report
    assert ["leaf"] in map(names, cgperf.samples("perf.data", "--no-inline"))


def test_no_stack_memory_reaches_the_file(record, programs):
    command = chain_program(programs), "secret", 0.1
    below(record(*command), "holds_secret")
    assert SECRET not in Path("perf.data").read_bytes()
    record(*command, options=["--call-graph", "dwarf"])
    assert SECRET in Path("perf.data").read_bytes()


@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_perf_finds_the_same_stacks_in_our_files(record, perf, programs, mode):
    ours = leaves(record(chain_program(programs), "shapes", 0.15, options=["--call-graph", mode]),
                  "leaf")
    theirs = [stack[stack.index("leaf"):] for stack in perf_stacks(perf, "perf.data")
              if "leaf" in stack]
    assert len(theirs) == len(ours)
    assert sum(stack[:7] == [*SHAPES, "main"] for stack in theirs) == len(below(ours, "realigns"))


def test_raw_stacks_from_perf_are_unwound(cgperf, perf, programs):
    perf("record", "-o", "perf.data", "--call-graph", "dwarf", "-F", 4000, "--",
         chain_program(programs), "shapes", 0.2)
    ours = leaves(cgperf.samples("perf.data", "--no-inline"), "leaf")
    assert whole_share(ours) == 1
    theirs = [stack for stack in perf_stacks(perf, "perf.data") if "leaf" in stack]
    assert len(below(ours, "realigns")) == sum("realigns" in stack for stack in theirs)
    one, two = (cgperf("script", "-i", "perf.data", "-j", count).stdout for count in (1, 2))
    assert one == two


def test_frame_pointers_and_no_stacks_can_be_chosen(record, programs):
    command = chain_program(programs, "gcc", "-O0", "-fno-omit-frame-pointer"), "deep", 0.1
    by_pointer = leaves(record(*command, options=["--call-graph", "fp"]), "leaf")
    assert all(names(sample).count("recurse") >= 48 for sample in by_pointer)
    flat = record(*command, options=["--call-graph", "none"])
    assert {len(sample["stack"]) for sample in flat} == {1}


@pytest.mark.parametrize("choice", ["lbr", "fp,8192", "auto,", "auto,0", "dwarf,1M", "auto,many"])
def test_a_wrong_choice_is_refused(cgperf, choice):
    result = cgperf("record", "--call-graph", choice, "-o", "perf.data", "--", "true", check=False)
    assert result.returncode == 2
    assert not Path("perf.data").exists()


def odd_frames(record, programs, function):
    """The samples below the odd function, once the plain ones after it have proved whole."""
    program = programs.build("odd_frames.c", "-O2", "-fomit-frame-pointer", "-rdynamic")
    samples = leaves(record(program, function), "spin")
    plain = [sample for sample in samples if names(sample)[:2] == ["spin", "main"]]
    assert len(plain) >= 5 and whole_share(plain) == 1
    return [sample for sample in samples if sample not in plain]


@pytest.mark.parametrize("function", [
    "cfa_in_rbx", "cfa_by_expression", "no_cfi", "no_cfi_and_no_return", "generated",
])
def test_unusual_frames(record, programs, function):
    samples = below(odd_frames(record, programs, function), function)
    assert all(names(each)[names(each).index(function) + 1] == "main" for each in samples)
    assert whole_share(samples) == 1


@pytest.mark.parametrize("function", [
    "endless_expression", "divides_by_zero", "remembers_too_much", "stands_still",
    "returns_to_itself", "wrong_offset", "false_frame_pointer",
])
def test_broken_tables_end_that_walk_and_invent_nothing(record, programs, function):
    samples = odd_frames(record, programs, function)
    assert {tuple(names(sample)) for sample in samples} == {("spin", function)}
    assert whole_share(samples) == 0


def test_stripped_go_is_whole_past_the_copy_and_through_the_vdso(record, tmp_path):
    samples = record(go_chain_program(tmp_path, "-ldflags=-s -w"), 0.6)
    deep = below(leaves(samples, "main.leaf"), "main.recurse")
    assert whole_share(deep) > 0.9
    assert {names(each).count("main.recurse") for each in deep if not each["truncated"]} == {49}
    in_vdso = [sample for sample in samples if sample["stack"][0]["dso"] == "[vdso]"]
    assert whole_share(below(in_vdso, "main.worker")) == 1
    assert whole_share(samples) > 0.9


def test_an_ordinary_users_lock_limit_holds(cgperf, nobody, programs):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets only root record")
    tight = nobody.cgperf.via("prlimit", "--memlock=0:0")
    result = tight("record", "-o", "perf.data", "--", chain_program(programs), "shapes", 0.15)
    assert re.search(r"copying \d+ KB of each stack rather than 32 KB", result.stderr)
    samples = cgperf.samples(nobody.home / "perf.data", "--no-inline")
    assert whole_share(leaves(samples, "leaf")) == 1


def test_python_in_a_container_that_has_exited(cgperf, runc, cgroup):
    needs.program("/usr/bin/python3")
    script = ROOT / "bench/workloads/interpreter.py"
    container = runc.container("/usr/bin/python3", "/app.py", 1.5, parent=cgroup, binds=["/usr"],
                               files={"/app.py": script.read_text()})
    cgperf.via(*runc.prefix)("record", "-o", "perf.data", "-F", 999, "--cgroup", cgroup.path, "--",
                             *container.argv)
    container.delete()
    samples = [sample for sample in cgperf.samples("perf.data") if sample["comm"] == "python3"]
    assert whole_share(samples) > 0.95
    assert len(below(samples, "Py_BytesMain")) > 0.8 * len(samples)
