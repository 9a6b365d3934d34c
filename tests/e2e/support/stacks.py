"""Programs to unwind, and ways to look at their stacks."""

import platform

import pytest

from support import needs
from support.paths import CACHE, PROGRAMS
from support.process import run

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="unwinds only x86-64")


def chain_program(programs, compiler="gcc", *flags):
    """call_chain.c without frame pointers, unless the flags say otherwise."""
    needs.program(compiler)
    return programs.build("call_chain.c", "-O2", "-fomit-frame-pointer", *flags, compiler=compiler)


def go_chain_program(folder, *flags):
    go = needs.conda("go-nocgo=1.26") / "bin/go"
    run(go, "build", *flags, "-o", folder / "go_chain", PROGRAMS / "call_chain.go",
        env={"GOCACHE": CACHE / "go-build", "CGO_ENABLED": 0, "GOTOOLCHAIN": "local"})
    return folder / "go_chain"


def names(sample):
    """The functions of a sample's user stack, leaf first."""
    return [frame["sym"] for frame in sample["stack"] if int(frame["ip"], 16) < 1 << 63]


def below(samples, function):
    """The samples that have `function` on their stack; there must be some."""
    found = [sample for sample in samples if function in names(sample)]
    assert len(found) >= 5, f"{len(found)} of {len(samples)} samples have {function}"
    return found


def whole_share(samples):
    return sum(not sample["truncated"] for sample in samples) / len(samples)
