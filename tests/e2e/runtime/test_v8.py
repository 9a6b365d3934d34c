"""JavaScript's functions in node, in their places among the native ones."""

import re
from itertools import dropwhile
from pathlib import Path

import pytest

from support import needs
from support.agent import running_agent, wait_for_windows
from support.guest import in_guest
from support.paths import PROGRAMS
from support.process import wait_until
from support.runtime_frames import assert_split, chain, frames_of, within
from support.stacks import whole_share, x86_64_only

pytestmark = [pytest.mark.root, x86_64_only]

SCRIPT = PROGRAMS / "node_shop.js"
SCENES = ("split", "kinds", "deep", "retired", "promises")
VERSIONS = [pytest.param(major, marks=pytest.mark.full) for major in (18, 20, 22, 24, 25, 26)]
TIERS = {"interpreter": ["--jitless"], "baseline": ["--no-opt", "--always-sparkplug"]}


@pytest.fixture(scope="module", params=["installed", *VERSIONS])
def node(request):
    if request.param == "installed":
        return needs.program("node").resolve()
    return needs.conda(f"nodejs={request.param}") / "bin/node"


def record(cgperf, path, *command):
    result = cgperf("record", "-o", path, "--", *command, env={"PATH": "/usr/bin"})
    assert "not shown" not in result.stderr
    return cgperf.samples(path)


@pytest.fixture(scope="module")
def samples(cgperf, node, module_path):
    return record(cgperf, module_path / "scenes.data", node, "--allow-natives-syntax", SCRIPT, 0.5,
                  *SCENES)


def line_of(comment):
    (number,) = [number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
                 if line.endswith(f"// {comment}")]
    return number


def calls_from(samples, function, native=()):
    """The chains that lead on from the function."""
    chains = (chain(sample, "v8", native) for sample in within(samples, "v8", function))
    return {tuple(names[names.index(function) + 1:]) for names in chains if None not in names}


def calls_to_spin(samples, function, native=()):
    return {names for names in calls_from(samples, function, native) if "spin" in names}


def is_unread(frame):
    return not frame["sym"] and (frame.get("runtime") or frame["dso"].startswith("/tmp/perf-"))


def named_share(samples):
    return sum(not any(map(is_unread, sample["stack"])) for sample in samples) / len(samples)


def check_split(samples, with_lines=0.9):
    assert_split(samples, "v8", "heavy", "light")
    chains = calls_from(samples, "checkout")
    assert chains - {(), ("heavy",), ("light",)} == {("heavy", "spin"), ("light", "spin")}
    lines = []
    for sample in within(samples, "v8", "checkout"):
        frames = frames_of(sample, "v8")
        if frames[0]["sym"] == "spin" and all(frame["sym"] for frame in frames):
            name = frames[1]["sym"]
            assert {Path(frame["file"]).name for frame in frames[:3]} == {SCRIPT.name}
            assert abs((frames[0].get("line") or line_of("spins")) - line_of("spins")) <= 2
            lines.append((frames[1].get("line"), frames[2].get("line")))
            assert lines[-1][0] in (line_of(name), None)
            assert lines[-1][1] in (line_of(f"calls {name}"), None)
    assert sum(None not in pair for pair in lines) >= with_lines * len(lines) and lines


def test_a_known_split_with_its_lines(samples, node):
    has_maglev = re.search("nodejs-2[4-6]", str(node))
    check_split(samples, with_lines=0 if has_maglev else 0.9)


@pytest.mark.parametrize("tier", TIERS)
def test_the_lower_tiers(cgperf, node, tier):
    maglev = [] if "nodejs-18" in str(node) else ["--no-maglev"]
    check_split(record(cgperf, "perf.data", node, *TIERS[tier], *maglev, SCRIPT, 0.4, "split"))


@pytest.mark.full
@pytest.mark.parametrize("major", [24, 25, 26])
@pytest.mark.parametrize("inlined", [30, 460])
def test_maglevs_inlined_functions(cgperf, major, inlined):
    node = needs.conda(f"nodejs={major}") / "bin/node"
    flags = "--no-turbofan", f"--max-maglev-inlined-bytecode-size={inlined}"
    check_split(record(cgperf, "perf.data", node, *flags, SCRIPT, 0.8, "split"), with_lines=0)


def test_stacks_are_whole_and_named(samples):
    found = within(samples, "v8", "repeat")
    assert whole_share(found) > 0.95 and named_share(found) > 0.97


def test_a_builtin_calls_an_anonymous_function(samples):
    comparer = f"(anonymous node_shop.js:{line_of('compares')})"
    assert ("sort", comparer, "spin") in calls_from(samples, "order")


def test_javascript_and_cpp_call_each_other_in_order(samples):
    parser = "v8::internal::Builtin_JsonParse"
    assert calls_to_spin(samples, "parse", [parser]) == {(parser, "revive", "spin")}


def test_a_regular_expression_is_shown_without_its_pattern(samples, module_path):
    assert any(names[-1:] == ("RegExp",) for names in calls_from(samples, "search"))
    assert b"(a|b)" not in (module_path / "scenes.data").read_bytes()


def test_a_name_beyond_latin_1(samples):
    assert ("spin",) in calls_from(samples, "größe𠮷")


def test_a_deep_stack_has_every_frame(samples):
    assert {names.count("descend") for names in calls_to_spin(samples, "descend")} == {200}


def test_code_that_was_given_up_keeps_its_inlined_calls(samples):
    found = within(samples, "v8", "retire")
    assert named_share(found) > 0.97
    assert calls_to_spin(found, "host") == {("guest", "retire", "spin")}


def test_an_async_function_after_its_wait(samples):
    assert ("spin",) in calls_from(samples, "later")


def test_builtins_count_for_their_callers_and_libraries_do_not(cgperf):
    record(cgperf, "perf.data", "node", "--jitless", SCRIPT, 0.5, "kinds")
    shown, native = (
        sum(map(float, re.findall(r"([\d.]+)% +Builtins_", cgperf("report", *flags).stdout)))
        for flags in (["-i", "perf.data"], ["-i", "perf.data", "--native"]))
    assert shown < native / 2
    cgperf("record", "-o", "perf.data", "--", "node", SCRIPT, 0.3, "zips")
    assert re.search("deflate|longest_match", cgperf("report", "-i", "perf.data").stdout)


def test_a_librarys_thread_gets_no_frame_of_javascript(cgperf, programs):
    library = programs.from_text("""
        #include <pthread.h>
        #include <unistd.h>
        static void spin(void) { for (volatile long i = 0; i < 100000000; i++); }
        static void work(void) { volatile long like_references[] = {0x100001, 1}; spin(); }
        static void *run(void *unused) { usleep(400000); work(); _exit(0); }
        __attribute__((constructor)) static void start(void) {
            pthread_t thread;
            pthread_create(&thread, 0, run, 0);
        }
    """, "-O0", "-shared", "-fPIC", name="libthread.so")
    samples = record(cgperf, "perf.data", "env", f"LD_PRELOAD={library}", "node", "-e",
                     "setTimeout(() => 0, 60000)")
    spinning = [sample for sample in samples if sample["stack"][0]["sym"] == "spin"]
    assert whole_share(spinning) > 0.9 and not any(frames_of(each, "v8") for each in spinning)


def check_churn(samples):
    """Gives the scripts that were seen."""
    seen = set()
    for sample in samples:
        frames = frames_of(sample, "v8")[::-1]
        made = [frame for frame in frames if (frame.get("file") or "").startswith("/made/")]
        if not made or made[0]["sym"].startswith("(top level") or not all(f["sym"] for f in frames):
            continue
        number = int(Path(made[0]["file"]).stem)
        first = number % 50 + 1
        expected = [(f"outer_{number}", [first + 4] if made[1:] else range(first, first + 7)),
                    (f"middle_{number}", [first + 2]), ("made", [first + 2]),
                    (f"inner_{number}", [first + 1])]
        assert frames[-len(made) - 1]["sym"] == "churn" and len(made) <= len(expected), frames
        for frame, (name, lines) in zip(made, expected):
            assert (frame["sym"], frame["file"]) == (name, f"/made/{number}.js"), made
            assert frame.get("line") in (None, *lines), made
        seen.add((sample["tid"], number))
    return seen


def test_freed_code_lends_nothing_in_either_thread(cgperf, node):
    samples = record(cgperf, "perf.data", node, "--expose-gc", "--compact-on-every-full-gc",
                     SCRIPT, 3, "workers")
    seen = check_churn(samples)
    assert len(seen) > 100
    assert len({(thread, number % 2) for thread, number in seen}) == 2
    assert len({thread for thread, _ in seen}) == 2
    assert named_share(within(samples, "v8", "churn")) > 0.97


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_each_function_is_there_once_beside_a_map(cgperf, runc, cgroup, flag):
    web = runc.container("/app/node", flag, "--interpreted-frames-native-stack",
                         "/app/node_shop.js", 0.4, "split", parent=cgroup,
                         files={"/app/node_shop.js": SCRIPT},
                         binds={"/app/node": needs.program("node").resolve(), "/usr": "/usr"})
    cgperf.via(*runc.prefix)("record", "-o", "perf.data", "-F", 999, "--cgroup", cgroup.path, "--",
                             *web.argv)
    samples = cgperf.samples("perf.data")
    check_split(samples)
    for sample in within(samples, "v8", "checkout"):
        # A function that has yet to make its frame is known only to the map.
        stack = dropwhile(lambda frame: not frame.get("runtime"), sample["stack"])
        assert not [frame for frame in stack
                    if not frame.get("runtime") and "node_shop" in (frame["sym"] or "")]


def test_names_outlive_a_brief_container_with_its_own_users(cgperf, perf, runc, cgroup):
    def map_users(config):
        ids = [{"containerID": 0, "hostID": 0, "size": 1},
               {"containerID": 1, "hostID": 70000, "size": 9}]
        config["linux"]["namespaces"].append({"type": "user"})
        config["linux"].update(uidMappings=ids, gidMappings=ids)

    web = runc.container("/app/node", "/app/node_shop.js", 0.4, "split", parent=cgroup,
                         edit=map_users,
                         binds={"/app/node": needs.program("node").resolve(), "/usr": "/usr"},
                         files={"/app/node_shop.js": SCRIPT})
    cgperf.via(*runc.prefix)("record", "-o", "perf.data", "-F", 999, "--cgroup", cgroup.path, "--",
                             *web.argv)
    web.delete()
    check_split(cgperf.samples("perf.data"))
    assert "cpu-clock" in perf("script", "-i", "perf.data").stdout


def test_a_large_module_has_its_path_and_lines(cgperf, node, tmp_path):
    module = tmp_path / "big one.mjs"
    module.write_text("// ☃\r\n" * 50000 +
                      "function burn() { for (let i = 0; i < 5e8; i++); }\nburn();")
    found = within(record(cgperf, "perf.data", node, module), "v8", "burn")
    places = {(frame["sym"], frame.get("line")) for sample in found
              for frame in frames_of(sample, "v8") if frame.get("file") == str(module)}
    assert places - {("burn", None)} == {("burn", 50001), ("(top level big one.mjs)", 50002)}


@pytest.mark.parametrize("scene", ["naps", "stuck"])
def test_a_running_process_and_its_waits(cgperf, node, spawn, tmp_path, scene):
    process = spawn(node, SCRIPT, 600, scene)
    wait_until((tmp_path / "napping").exists)
    wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
    cgperf("record", "-o", "perf.data", "--off-cpu", "-p", process.pid, "--", "sleep", 1)
    waits = [sample for sample in cgperf.samples("perf.data")
             if sample["state"] == "blocked" and sample["tid"] == process.pid]
    napping = sum(sample["period"] for sample in waits
                  if chain(sample, "v8")[-2:] == [scene, "nap"])
    assert napping > 0.5 * sum(sample["period"] for sample in waits) > 0


def test_each_window_of_an_agent_stands_alone(cgperf, cgroup, spawn, tmp_path):
    spawn(*cgroup.prefix, "node", SCRIPT, 600, "split")
    with running_agent(cgperf, tmp_path / "history", cgroup, "-F", 999):
        wait_for_windows(tmp_path / "history", 5)
    window = sorted((tmp_path / "history").glob("cgperf-*.data"))[3]
    within(cgperf.samples(window), "v8", "heavy", at_least=5)


@pytest.mark.parametrize("tagged_size, why", [(8, "V8 99.1"), (4, "pointer compression")])
def test_an_unknown_build_is_left_alone(cgperf, programs, tagged_size, why):
    future = programs.from_text(f"""
        int v8dbg_HeapObjectTag = 1, v8dbg_TaggedSize = {tagged_size};
        int _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        int main(void) {{ for (volatile long i = 0; i < 200000000; i++); }}
    """, "-rdynamic")
    stderr = cgperf("record", "-o", "perf.data", "--", future).stderr
    (line,) = [line for line in stderr.splitlines() if "JavaScript functions are not shown" in line]
    assert why in line and whole_share(cgperf.samples("perf.data")) > 0.9


@in_guest("cgperf record -a -F 199 -o perf.data -- "
          "node --expose-gc /app/node_shop.js 8 split churn",
          files=lambda programs: {"/bin/node": needs.program("node").resolve(),
                                  "/app/node_shop.js": SCRIPT},
          full=("v2",))
def test_results_on_debians_kernel(cgperf, guest):
    samples = cgperf.samples(guest.folder / "perf.data")
    check_split(samples)
    assert len(check_churn(samples)) > 3
