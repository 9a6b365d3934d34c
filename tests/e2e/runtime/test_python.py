"""CPython's functions, in their places among the native ones."""

import ast
import itertools
import re
from collections import Counter
from pathlib import Path

import pytest

from support import needs
from support.agent import running_agent, wait_for_windows
from support.guest import in_guest
from support.paths import PROGRAMS
from support.process import run, wait_until
from support.runtime_frames import assert_split, chain, frames_of, within
from support.stacks import whole_share, x86_64_only
from support.states import released_by

pytestmark = [pytest.mark.root, x86_64_only]

DEBIAN = Path("/usr/bin/python3")
SCRIPT = PROGRAMS / "known_calls.py"
SCENES = ("split", "names", "outer", "deep", "deep_in_c", "tasks", "threads", "forks", "churn")
VERSIONS = [pytest.param(f"3.{minor}", marks=pytest.mark.full) for minor in range(8, 15)]
EMBEDDER = """
    int Py_BytesMain(int count, char **arguments);
    int main(int count, char **arguments) { return Py_BytesMain(count, arguments); }
"""


def library(programs):
    return programs.build("call_back.c", "-shared", "-fPIC", name="libcall_back.so")


def command(programs, seconds, *scenes, python=DEBIAN):
    return [python, SCRIPT, library(programs), seconds, *scenes]


def interpreter(version, programs):
    if version == "Debian":
        return DEBIAN
    if version == "embedded":
        shared = next(Path("/usr/lib/x86_64-linux-gnu").glob("libpython3.*.so.1.0"))
        return programs.from_text(EMBEDDER, shared, name="embedder")
    return needs.conda(f"python={version}") / "bin/python3"


@pytest.fixture(scope="module",
                params=["Debian", pytest.param("embedded", marks=pytest.mark.full), *VERSIONS])
def samples(request, cgperf, programs, module_path):
    python = interpreter(request.param, programs)
    recording = module_path / f"{request.param}.data"
    result = cgperf("record", "-o", recording, "--",
                    *command(programs, 0.25, *SCENES, python=python), env={"PATH": "/usr/bin"})
    assert "not shown" not in result.stderr
    return cgperf.samples(recording)


def python_chain(sample):
    return chain(sample, "python", native=("through_c", "burn_in_c"))


def scene(samples, name):
    return [sample for sample in within(samples, "python", name)
            if python_chain(sample)[:2] == ["<module>", name]]


def test_a_known_split(samples):
    assert_split(samples, "python", "larger", "smaller")


def test_names_are_qualified(samples):
    callers = {tuple(python_chain(sample)[2:-1]) for sample in scene(samples, "names")
               if python_chain(sample)[-1] == "spin"}
    # Before 3.11 the name is the function's, and functools.wraps has taken the wrapper's away.
    callers = {tuple(name.removeprefix("traced.<locals>.") for name in each) for each in callers}
    assert callers == {("Cart.__init__",), ("Cart.total", "Cart.total.<locals>.größe"),
                       ("Cart.tax",), ("wrapper", "Cart.discount"), ("Cart.items",)}


def check_lines(samples):
    source = SCRIPT.read_text()
    extents = {node.name: range(node.lineno - len(node.decorator_list), node.end_lineno + 1)
               for node in ast.walk(ast.parse(source))
               if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}
    lines, checked = source.splitlines(), 0
    for sample in samples:
        frames = frames_of(sample, "python")
        for callee, caller in zip(frames, frames[1:]):
            names = [(frame["sym"] or "").split(".")[-1] for frame in (callee, caller)]
            if all((frame["file"] or "").endswith(SCRIPT.name) for frame in (callee, caller)) \
                    and set(names) <= set(extents):
                assert names[0] in lines[caller["line"] - 1], (caller, callee)
                assert (callee.get("line") or extents[names[0]][0]) in extents[names[0]], callee
                checked += 1
    assert checked > 100


def test_each_caller_is_at_the_line_of_its_call(samples):
    check_lines(samples)


def check_order(samples):
    whole = ("outer", "through_c", "middle", "inner", "through_c", "innermost", "tiny")
    ends = set()
    for sample in within(samples, "python", "outer"):
        names = python_chain(sample)
        end = names[names.index("outer"):]
        if sample["truncated"]:  # it may lack native frames, but has none out of place
            assert all(a != "through_c" or b in ("middle", "innermost", None)
                       for a, b in zip(end, end[1:])), end
        elif None not in end and not any(name.startswith(("rounds", "CDLL")) for name in end):
            ends.add(tuple(end))
    assert {end for end in ends if end != whole[:len(end)]} == set()
    assert whole in ends


def test_python_and_c_call_each_other_in_order(samples):
    check_order(samples)
    assert whole_share(scene(samples, "outer")) > 0.97


def test_a_deep_stack_has_every_frame(samples):
    depths = {python_chain(sample).count("descend") for sample in scene(samples, "deep")
              if "outer" in python_chain(sample)}
    assert depths == {601}


def test_frames_beyond_the_copied_stack_are_shown_and_marked(samples):
    found = within(scene(samples, "deep_in_c"), "python", "outer")
    assert {python_chain(sample).count("descend_through_c") for sample in found} == {101}
    assert whole_share(found) == 0
    shapes = ["".join("c" if name == "through_c" else "p" for name in names[:names.index("outer")])
              for names in map(python_chain, found)]
    assert all(re.fullmatch("p+(cp)*", shape) for shape in shapes)
    assert max(shape.count("c") for shape in shapes) > 5


def test_nearly_every_frame_has_a_name(samples):
    named = [all(frame["sym"] for frame in frames)
             for sample in samples if (frames := frames_of(sample, "python"))]
    assert sum(named) > 0.995 * len(named) > 0.8 * len(samples)


def test_samples_share_the_interpreters_frames(cgperf):
    script = ("class Layer:\n"
              "    def __call__(self, depth):\n"
              "        return self(depth - 1) if depth else sum(range(3 * 10 ** 7))\n"
              "Layer()(30)")
    cgperf("record", "-o", "perf.data", "--", DEBIAN, "-c", script)
    samples = cgperf.samples("perf.data")
    layered = [chain(sample, "python", native=["_PyEval_EvalFrameDefault"]) for sample in samples]
    expected = ["<module>", "_PyEval_EvalFrameDefault"] + [
        "Layer.__call__", "_PyEval_EvalFrameDefault"] * 31
    assert layered.count(expected) > 100
    assert Path("perf.data").stat().st_size < 100_000 + 500 * len(samples)


def test_coroutines_are_under_their_loop(samples):
    chains = [python_chain(sample) for sample in within(samples, "python", "fetch")]
    assert {tuple(names[:names.index("fetch")][-3:]) for names in chains} == {
        ("BaseEventLoop._run_once", "Handle._run", "serve")}


def test_a_thread_without_the_lock_has_its_own_frames(samples):
    chains = [names for names in map(python_chain, samples) if "burn_in_c" in names]
    assert len(chains) > 100
    assert {tuple(names) for names in chains} == {
        ("Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run", "without_lock", "burn_in_c")}


def test_a_fork_has_frames_from_its_first_sample(samples):
    (child,) = {sample["pid"] for sample in samples} - {samples[0]["pid"]}
    running = [sample for sample in samples if sample["pid"] == child
               and any(frame["sym"] == "_PyEval_EvalFrameDefault" for frame in sample["stack"])]
    assert len(running) > 100
    assert sum("forks" in python_chain(sample) for sample in running) > 0.99 * len(running)


BARE_FORK = """
import os, time
class Child:
    def run(self):
        while time.process_time() < 0.3:
            for _ in range(10000): pass
time.sleep(0.3)
if os.fork(): os.wait()
else: Child().run()
"""


@pytest.mark.parametrize("version", ["Debian", *VERSIONS])
def test_a_fork_that_has_touched_few_pages(cgperf, programs, version):
    cgperf("record", "-o", "perf.data", "--", interpreter(version, programs), "-c", BARE_FORK)
    within(cgperf.samples("perf.data"), "python", "Child.run")


def check_churn(samples):
    seen = set()
    for sample in within(samples, "python", "churn"):
        frames = frames_of(sample, "python")
        for anchor, made in zip(frames, frames[1:]):
            if number := re.fullmatch(r"anchor(\d)", anchor["sym"] or ""):
                seen.add((int(number[1]), made["sym"], made["file"], made["line"]))
    assert seen == {(number, f"made{number * (number < 3)}", f"file{number * (3 <= number < 6)}",
                     2 + number * (number >= 6)) for number in range(9)}


def test_freed_code_lends_nothing_to_what_takes_its_place(samples):
    check_churn(samples)


def test_a_running_process_and_its_waits(cgperf, programs, spawn):
    process = spawn(*command(programs, 600, "naps"))
    wait_until(lambda: "libcall_back" in Path(f"/proc/{process.pid}/maps").read_text())
    cgperf("record", "-o", "perf.data", "--off-cpu", "-p", process.pid, "--", "sleep", 1)
    waits = [sample for sample in cgperf.samples("perf.data") if sample["state"] == "blocked"]
    napping = sum(sample["period"] for sample in waits
                  if python_chain(sample) == ["<module>", "naps", "nap"])
    assert napping > 0.8 * sum(sample["period"] for sample in waits) > 0


@pytest.mark.parametrize("version", ["Debian", *VERSIONS])
def test_threads_that_sleep_throughout(cgperf, programs, spawn, version):
    process = spawn(*command(programs, 600, "stuck", python=interpreter(version, programs)))
    assert process.stdout.readline() == "stuck\n"
    threads = list(Path(f"/proc/{process.pid}/task").iterdir())
    wait_until(lambda: all("S (sleeping)" in (each / "status").read_text() for each in threads))
    cgperf("record", "-o", "perf.data", "--off-cpu", "-p", process.pid, "--", "sleep", 1)
    waited = Counter()
    for sample in cgperf.samples("perf.data"):
        waited[tuple(python_chain(sample)[-2:])] += sample["period"]
    for place in (("<module>", "stuck"), ("Thread.run", "hibernate")):
        assert waited[place] > 0.4 * waited.total(), waited


def test_names_outlive_a_brief_container_with_its_own_users(cgperf, perf, programs, runc, cgroup):
    def map_users(config):
        ids = [{"containerID": 0, "hostID": 0, "size": 1},
               {"containerID": 1, "hostID": 70000, "size": 9}]
        config["linux"]["namespaces"].append({"type": "user"})
        config["linux"].update(uidMappings=ids, gidMappings=ids)

    web = runc.container(DEBIAN, "/app/cart.py", "/app/lib.so", 0.4, "split", parent=cgroup,
                         binds=["/usr"], edit=map_users,
                         files={"/app/cart.py": SCRIPT, "/app/lib.so": library(programs)})
    cgperf.via(*runc.prefix)("record", "-o", "perf.data", "-F", 999, "--cgroup", cgroup.path, "--",
                             *web.argv)
    web.delete()
    found = within(cgperf.samples("perf.data"), "python", "split", at_least=250)
    assert {frames_of(sample, "python")[-1]["file"] for sample in found} == {"/app/cart.py"}
    assert any(frame["sym"] == "_PyEval_EvalFrameDefault" for frame in found[-1]["stack"])
    assert "_PyEval_EvalFrameDefault" in perf("script", "-i", "perf.data").stdout


def test_each_window_of_an_agent_stands_alone(cgperf, programs, cgroup, spawn, tmp_path):
    spawn(*cgroup.prefix, *command(programs, 600, "split"))
    with running_agent(cgperf, tmp_path / "history", cgroup, "-F", 999):
        wait_for_windows(tmp_path / "history", 5)
    window = sorted((tmp_path / "history").glob("cgperf-*.data"))[3]
    within(cgperf.samples(window), "python", "larger", at_least=5)


def test_top_shows_functions(cgperf, programs, cgroup, spawn):
    spawn(*cgroup.prefix, *command(programs, 600, "split"))
    with cgperf.start("top", "--stdio", "-d", 0.3, "-s", "sym", "--cgroup", cgroup.path) as top:
        assert any(re.search(r" spin\b", line) for line in itertools.islice(top.stdout, 1000))


def test_an_exec_takes_the_frames_away(cgperf, programs):
    burner = programs.burner("parse")
    cgperf("record", "-o", "perf.data", "--", DEBIAN, "-c",
           f"import os; sum(range(10 ** 7)); os.execv('{burner}', ['parse', '0.2'])")
    samples = cgperf.samples("perf.data")
    within(samples, "python", "<module>")
    burning = [sample for sample in samples if sample["stack"][0]["sym"] == "parse"]
    assert len(burning) > 100 and whole_share(burning) == 1
    assert not any(frames_of(sample, "python") for sample in burning)


def test_a_full_ring_costs_no_name_and_counts_each_loss_once(cgperf, programs):
    script = ("import os, signal, time\n"
              "def burn(end):\n"
              "    while time.process_time() < end: sum(range(10000))\n"
              "def unseen(end): burn(end)\n"
              "burn(0.4)\n"
              "os.kill(os.getppid(), signal.SIGSTOP)\n"
              "burn(0.8); unseen(1.2)\n"
              "os.kill(os.getppid(), signal.SIGCONT)\n"
              "unseen(1.6)\n")
    cgperf("record", "-o", "perf.data", "-m", "128K", "--", "taskset", "-c", 0, DEBIAN, "-c",
           script)
    (event,) = cgperf.events("perf.data")
    assert event["lost"] > 450 and 1400 < event["lost"] + event["samples"] < 2000
    within(cgperf.samples("perf.data"), "python", "unseen", at_least=200)


def check_native_only(cgperf, stderr, why):
    (line,) = [line for line in stderr.splitlines() if "Python" in line]
    assert "Python functions are not shown" in line and why in line
    samples = cgperf.samples("perf.data")
    assert len(samples) > 50 and not any(frames_of(sample, "python") for sample in samples)
    assert whole_share(samples) > 0.9


def test_without_bpf_stacks_are_native_and_one_line_says_why(cgperf, programs):
    refused = cgperf.via("setpriv", "--bounding-set=-sys_admin,-bpf")
    result = refused("record", "-o", "perf.data", "--", *command(programs, 0.2, "split"))
    check_native_only(cgperf, result.stderr, "cannot load a BPF program")
    assert re.search(r"^no +runtimes .*Python", refused("doctor", check=False).stdout, re.MULTILINE)
    assert re.search(r"^yes +runtimes .*Python", cgperf("doctor").stdout, re.MULTILINE)


def test_an_unknown_version_is_left_alone(cgperf, programs):
    future = programs.from_text("""
        const unsigned long Py_Version = 0x036300f0;
        void Py_GetVersion(void) {}
        int main(void) { for (volatile long i = 0; i < 400000000; i++); }
    """, "-rdynamic")
    check_native_only(cgperf, cgperf("record", "-o", "perf.data", "--", future).stderr, "3.99")


def guest_files(programs):
    """Debian's Python, with the modules that the script imports."""
    listing = ("import sys; del sys.argv[0]; exec(open(sys.argv[0]).read()); "
               "print(*(getattr(each, '__file__', '') or '' for each in sys.modules.values()))")
    modules = run(DEBIAN, "-S", "-c", listing, *command(programs, 0, "forks")[1:]).stdout
    files = {path: Path(path) for path in modules.split()}
    return {**files, str(DEBIAN): DEBIAN, "/app/known_calls.py": SCRIPT,
            "/app/lib.so": library(programs)}


SHARED_LOCK = """
import _thread, time
def hold():
    with ledger:
        time.sleep(0.05)
def work():
    while True:
        hold()
        time.sleep(0.01)
ledger = _thread.allocate_lock()
for _ in range(3):
    _thread.start_new_thread(work, ())
print("started", flush=True)
time.sleep(600)
"""


@in_guest("python3 -S /app/shared_lock.py >started & "
          "until [ -s started ]; do sleep 1; done; "
          "cgperf record --off-cpu -o perf.data -p $! -- sleep 30",
          files=lambda programs: {**guest_files(programs), "/app/shared_lock.py": SHARED_LOCK},
          full=("v2",))
def test_wakers_on_debians_kernel(cgperf, guest):
    assert "hold < work" in released_by(cgperf, guest.folder / "perf.data")
    assert {sample["cgroup"] for sample in cgperf.samples(guest.folder / "perf.data")} == {"/"}


@in_guest("cgperf record -a -F 299 -o perf.data -- "
          "python3 -S /app/known_calls.py /app/lib.so 3 split outer churn forks; "
          "python3 -S /app/known_calls.py /app/lib.so 600 stuck > stuck & "
          "until [ -s stuck ]; do sleep 1; done; sleep 1; "
          "cgperf record --off-cpu -o waits.data -p $! -- sleep 2",
          files=guest_files, full=("v2",))
def test_results_on_debians_kernel(cgperf, guest):
    samples = cgperf.samples(guest.folder / "perf.data")
    assert_split(samples, "python", "larger", "smaller")
    within(samples, "python", "forks")
    check_lines(samples)
    check_order(samples)
    check_churn(samples)
    within(cgperf.samples(guest.folder / "waits.data"), "python", "hibernate", at_least=1)
