"""Stacks captured at every instruction of a program, and replayed through the unwinder.

The answers come from the calls that a debugger saw being made, and from libdw.
"""

from dataclasses import dataclass

import pytest

from support import needs
from support.paths import PROGRAMS
from support.process import run
from support.stacks import chain_program, go_chain_program, names, x86_64_only

pytestmark = x86_64_only


@dataclass
class Capture:
    sample: dict
    ours: list
    seen: list  # it lacks the frames that were there before stepping began
    libdw: list

    def __repr__(self):
        ours, seen, libdw = (" ".join(map(hex, it)) for it in (self.ours, self.seen, self.libdw))
        return f"{names(self.sample)}\nours {ours}\nseen {seen}\nlibdw {libdw}"


@pytest.fixture
def replay(cgperf, programs):
    def step_through(*command, since="trap", steps=30_000, env=None):
        stepper = programs.build("single_step.c", "-ldw")
        lines = run(stepper, since, steps, "steps.data", *command, env=env).stdout.splitlines()
        samples = cgperf.samples("steps.data", "--no-inline")
        assert len(samples) == len(lines) > 50
        return [
            Capture(sample, [int(frame["ip"], 16) for frame in sample["stack"]],
                    *([int(word, 16) for word in half.split()] for half in line.split("|")))
            for sample, line in zip(samples, lines)
        ]

    return step_through


def check(captures, whole=1.0, like_libdw=0.0):
    """No frame is wrong, and at least these shares are whole, and equal to libdw's."""
    for capture in captures:
        shared = min(len(capture.ours), len(capture.seen))
        assert capture.ours[:shared] == capture.seen[:shared], capture
        assert capture.sample["truncated"] or shared == len(capture.seen), capture
    short = [capture for capture in captures if capture.sample["truncated"]]
    assert len(short) <= (1 - whole) * len(captures), short[0]
    unlike = [capture for capture in captures if capture.ours != capture.libdw]
    assert len(unlike) <= (1 - like_libdw) * len(captures), unlike[0]


def functions(captures):
    return {name for capture in captures for name in names(capture.sample)}


@pytest.mark.parametrize("build", [
    "gcc -O0",
    "gcc -O2",
    "gcc -O2 -fno-omit-frame-pointer -fcf-protection -no-pie",
    "gcc -O2 -static",
    "gcc -O2 -fno-asynchronous-unwind-tables",  # .debug_frame alone
    "clang -O0",
    "clang -O2",
])
def test_c(replay, programs, build):
    captures = replay(chain_program(programs, *build.split()), "shapes", 1, "trap")
    check(captures, whole=0.99, like_libdw=0.9)
    assert {"realigns", "allocates", "compare", "leaf", "main", "_start"} <= functions(captures)


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_linkers_that_give_the_plt_no_rules(replay, programs, linker):
    needs.program(f"ld.{linker}")
    program = chain_program(programs, "gcc", f"-fuse-ld={linker}", "-Wl,-z,now")
    check(replay(program, "shapes", 1, "trap"))


def test_eh_frame_without_its_header(replay, programs):
    program = chain_program(programs, "gcc", "-Wl,--no-eh-frame-hdr")
    assert "GNU_EH_FRAME" not in run("readelf", "-l", program).stdout
    check(replay(program, "shapes", 1, "trap"), whole=0.99, like_libdw=0.9)


def test_the_vdso_and_lazy_binding_are_passed_through(replay, programs):
    captures = replay(chain_program(programs, "gcc", "-Wl,-z,lazy"), "shapes", 1, "trap")
    for place in ("[vdso]", "ld-linux"):
        there = [each for each in captures if place in each.sample["stack"][0]["dso"]]
        assert there
        check(there, whole=0.99)


@pytest.mark.parametrize("build", ["gcc", "gcc -static", "musl-gcc", "musl-gcc -static"])
def test_signal_handler(replay, programs, build):
    captures = replay(chain_program(programs, *build.split()), "signal", 1, "trap")
    handling = [capture for capture in captures if "handler" in names(capture.sample)]
    assert handling
    check(handling, like_libdw=0 if "musl" in build else 1)
    assert all(names(capture.sample).count("main") == 1 for capture in handling)


@pytest.mark.parametrize("build", ["musl-gcc", "musl-gcc -static"])
def test_musl_has_no_tables_and_needs_none(replay, programs, build):
    captures = replay(chain_program(programs, *build.split()), "shapes", 1, "trap")
    check([capture for capture in captures if "repeat" in names(capture.sample)], whole=0.99)
    check(captures, whole=0.9)


def test_a_program_without_any_tables(replay, programs):
    program = chain_program(programs, "clang", "-g0", "-fno-asynchronous-unwind-tables",
                            "-fno-unwind-tables")
    check(replay(program, "shapes", 1, "trap"), whole=0.99)


def test_busybox_has_functions_that_never_return(replay):
    script = 'BEGIN { printf "%5d %s", 3 * 4, toupper("a") > "out" }'
    check(replay(needs.program("busybox"), "awk", script, since="start", steps=40_000), whole=0.97)


def test_the_loader_from_the_first_instruction(replay, programs):
    captures = replay(chain_program(programs), "shapes", 1, since="start", steps=25_000)
    check(captures, whole=0.99)
    assert all(each.ours == each.seen for each in captures if not each.sample["truncated"])


@pytest.mark.parametrize("build", ["g++ -O0", "clang++ -O2"])
def test_cpp(replay, programs, build):
    compiler, level = build.split()
    program = programs.build("call_chain.cc", level, "-fomit-frame-pointer", "-Wl,-z,now",
                             compiler=needs.program(compiler))
    captures = replay(program, steps=8000, env={"LD_BIND_NOW": 1})
    check(captures, whole=0.99, like_libdw=0.95)
    assert any(name and name.startswith("Square::describe") for name in functions(captures))


def test_rust(replay):
    run(needs.program("rustc"), "-O", "-o", "chain", PROGRAMS / "call_chain.rs")
    captures = replay("./chain")
    check(captures, whole=0.99, like_libdw=0.95)
    assert any(name and "call_chain::describe" in name for name in functions(captures))


def test_go(replay, tmp_path):
    captures = replay(go_chain_program(tmp_path), "trap", steps=500,
                      env={"GODEBUG": "asyncpreemptoff=1"})
    stepped = [capture for capture in captures if "main.stepped" in names(capture.sample)]
    assert "main.leaf" in functions(stepped)
    check(stepped)
    # libdw knows no root in Go, and goes on past it.
    assert all(each.ours == each.libdw[:len(each.ours)] for each in stepped)
    assert {names(capture.sample)[-1] for capture in stepped} <= {"runtime.goexit",
                                                                  "runtime.goexit.abi0"}
