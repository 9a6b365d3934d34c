"""BPF cannot read a page that is swapped out. A frame is then unknown, never wrong or left out."""

import re
from pathlib import Path

import pytest

from support import needs
from support.guest import in_guest
from support.paths import PROGRAMS
from support.runtime_frames import chain, within
from support.stacks import x86_64_only

pytestmark = [pytest.mark.root, x86_64_only]

ROUNDS = 3
SCRIPT = f"""
    mkswap /dev/nvme0n1
    swapon /dev/nvme0n1
    trap 'swapoff /dev/nvme0n1' EXIT
    record() {{ cgperf record -F 99 -o $1.data -p $! -- sleep 1; }}
    profile() {{
        runtime=$1 busy=$2 && shift 2
        "$@" &
        until record start && cgperf script -i start.data | grep -q $busy; do :; done
        record $runtime
        for round in $(seq {ROUNDS}); do
            page_out $! $round
            record $runtime$round
        done
        kill $!
    }}
    profile v8 checkout node --no-opt --interpreted-frames-native-stack /app/node_shop.js 600 split
    profile ruby price ruby --disable-gems /app/shop.rb 600
    profile php leaf php -n /app/generators.php
"""
# The generators lie on pages of their own, which nothing touches. Their names stay in use.
GENERATORS = """<?php
function idle() { yield 1; }
function apart($generator) {
    for ($i = 0; $i < 60; $i++) $GLOBALS["kept"][] = idle();
    return $generator;
}
function leaf() {
    for (;;) foreach (["first", "second", "third", "leaf"] as $name) {
        (string) new ReflectionFunction($name);
    }
    yield 1;
}
function third($inner) { yield from $inner; }
function second($inner) { yield from $inner; }
function first($inner) { yield from $inner; }
foreach (apart(first(apart(second(apart(third(apart(leaf()))))))) as $value);
"""


def guest_files(programs):
    return {"/bin/page_out": programs.build("page_out.c"),
            "/bin/node": needs.program("node").resolve(),
            "/bin/ruby": needs.program("ruby").resolve(),
            "/bin/php": Path("/usr/bin/php"),
            "/app/generators.php": GENERATORS,
            "/app/node_shop.js": PROGRAMS / "node_shop.js",
            "/app/shop.rb": PROGRAMS / "ruby/shop.rb"}


def outer_calls(samples, runtime, busy):
    """Pairs of caller and callee, as far in as the busy function. Lines may be lacking."""
    calls = set()
    for sample in samples:
        names = [name and re.sub(r":\d+\)$", ")", name) for name in chain(sample, runtime)]
        if busy in names:
            names = [None if sample["truncated"] else "root", *names[:names.index(busy) + 1]]
            calls.update(zip(names, names[1:]))
    return calls


@in_guest(SCRIPT, files=guest_files, full=("v2",))
@pytest.mark.parametrize("runtime, busy",
                         [("v8", "checkout"), ("ruby", "Shop::Cart#price"), ("php", "leaf")])
def test_a_frame_is_right_or_unknown(cgperf, guest, runtime, busy):
    calm = within(cgperf.samples(guest.folder / f"{runtime}.data"), runtime, busy)
    swapped = [sample for number in range(1, ROUNDS + 1)
               for sample in cgperf.samples(guest.folder / f"{runtime}{number}.data")]
    true_calls = outer_calls(calm, runtime, busy)
    assert any(sample["truncated"] or None in chain(sample, runtime) for sample in swapped)
    assert {call for call in outer_calls(swapped, runtime, busy) if all(call)} <= true_calls
