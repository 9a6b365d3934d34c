"""Ruby's methods and blocks, in their places among the native frames."""

import re
from pathlib import Path

import pytest

from support import needs
from support.agent import running_agent, wait_for_windows
from support.guest import in_guest
from support.paths import PROGRAMS
from support.process import run, wait_until
from support.runtime_frames import assert_split, chain, frames_of, within
from support.stacks import whole_share, x86_64_only

pytestmark = [pytest.mark.root, x86_64_only]

DEBIAN = Path("/usr/bin/ruby")
SCRIPTS = PROGRAMS / "ruby"
SHOP = SCRIPTS / "shop.rb"
# conda-forge's 3.2 has no YJIT.
OTHERS = ["3.1", "3.2", "3.3", "3.3 --yjit", "3.4", "3.4 --yjit", "4.0", "4.0 --yjit", "4.0 --zjit"]
BUILDS = ["Debian", "Debian --yjit --yjit-exec-mem-size=8",
          *(pytest.param(build, marks=pytest.mark.full) for build in OTHERS)]
# From the root, each with the mark on the line of its call.
CALLS = [("Object#burn", "burn"), ("Shop::Cart.open", "open"), ("Shop::Cart#checkout", "checkout"),
         ("Shop::Cart#total", "total"), ("Shop::Taxed#with_tax", "with_tax"),
         ("block in Shop::Cart#total", "outer block"), ("Array#each", None),
         ("block (2 levels) in Shop::Cart#total", "inner block"), ("Shop::Cart#price", None),
         ("rescue in Shop::Cart#price", "rescue")]


@pytest.fixture(scope="module", params=BUILDS)
def ruby(request, module_path):
    """The words that start it. Each is stripped, as Debian's is."""
    version, *flags = request.param.split()
    if version == "Debian":
        return [DEBIAN, "--disable-gems", *flags]
    prefix, copy = needs.conda(f"ruby={version}"), module_path / version / "lib"
    copy.mkdir(parents=True, exist_ok=True)
    library = f"libruby.so.{version}"
    run("strip", "-o", copy / library, prefix / "lib" / library)
    return ["env", f"LD_PRELOAD={copy / library}", prefix / "bin/ruby", "--disable-gems", *flags]


def record(cgperf, *command):
    result = cgperf("record", "-o", "perf.data", "-F", 1999, "--", *command)
    assert "not shown" not in result.stderr
    return cgperf.samples("perf.data")


def line_of(mark):
    lines = SHOP.read_text().splitlines()
    return 1 + next(at for at, line in enumerate(lines) if line.endswith(f"# line: {mark}"))


def check_shop(samples, is_compiled=False):
    assert_split(samples, "ruby", "Shop::Cart#heavy", "Shop::Cart#light")
    counting = within(samples, "ruby", "Shop::Cart#count")
    assert whole_share(counting) > 0.97
    leaf_lines = {line_of("count"), line_of("count") + 1}  # it returns on the line of its `end`
    if is_compiled:
        leaf_lines.add(None)
    for sample in counting:
        _, *callers, weight, leaf = reversed(frames_of(sample, "ruby"))
        assert [frame["sym"] for frame in callers] == [name for name, _ in CALLS]
        marks = [mark for _, mark in CALLS] + [weight["sym"].split("#")[1]]
        for frame, mark in zip([*callers, weight], marks):
            if mark:
                assert (Path(frame["file"]).name, frame["line"]) == ("shop.rb", line_of(mark))
        assert leaf.get("line") in leaf_lines


def test_names_files_lines_and_a_known_split(cgperf, ruby):
    check_shop(record(cgperf, *ruby, SHOP, 0.4), is_compiled="jit" in str(ruby[-1]))
    hottest = cgperf("report", "-i", "perf.data").stdout
    assert re.search(r"[6-9]\d\.\d% +Shop::Cart#count ", hottest), hottest


def test_each_way_to_find_a_method_and_no_frame_that_is_half_pushed(cgperf, ruby):
    way = ["Object#shop", "Logged#pay", "Card#pay", "Account#pay", "Größe#maß", "Money.round",
           "Till.count", "single", "Ghost#method_missing", "Ghost#tidy", "Array#each",
           "block in Ghost#tidy"]
    expected = {*zip(way, way[1:]), ("Card#pay", "Account#fee"), ("Till.count", "unnamed"),
                ("unnamed", "Copy#copied"), ("Ghost#tidy", "ensure in Ghost#tidy")}
    # Whether these get a frame depends on the version and the compiler.
    possible = {("Copy#copied", "String#size"), ("Copy#copied", "Integer#succ"),
                ("Account#fee", "Kernel#hash"), ("ensure in Ghost#tidy", "Kernel#hash"),
                *((caller, callee) for caller in ("Account#pay", "unnamed", "single", "Class#new")
                  for callee in ("Class#new", "BasicObject#initialize"))}
    samples = within(record(cgperf, *ruby, SCRIPTS / "owners.rb", 1), "ruby", "Object#shop")
    named = [names for names in (chain(sample, "ruby")[1:] for sample in samples) if all(names)]
    assert len(named) >= len(samples) - 2
    assert {call for names in named for call in zip(names, names[1:])} - possible == expected


def test_lines_far_into_a_long_method(cgperf, ruby):
    calls = {line: f"at_{line}" for line in (3, 9, 40, 77, 150, 333, 600)}
    body = [calls.get(line, "x = x + 1") for line in range(2, 601)]
    helpers = [f"def {name} = 3000.times {{}}" for name in calls.values()]
    lines = ["def long(x)", *body, "end", *helpers, "400.times { long 0 }"]
    Path("long.rb").write_text("\n".join(lines))
    seen = set()
    for sample in record(cgperf, *ruby, "long.rb"):
        frames = frames_of(sample, "ruby")
        seen |= {(caller["line"], callee["sym"]) for callee, caller in zip(frames, frames[1:])
                 if caller["sym"] == "Object#long" and callee["sym"]}
    # Only the start of a very long table of lines is read.
    assert seen == {(line if line < 600 else None, f"Object#{name}")
                    for line, name in calls.items()}


def test_threads_fibers_and_forks_have_their_own_frames(cgperf, ruby):
    samples = record(cgperf, *ruby, SCRIPTS / "tasks.rb", 0.1)
    for name, callers in {"thread": [], "fiber": [], "child": ["<main>", "Kernel#fork"],
                          "enumerator": ["Enumerator#each", "Enumerator::Generator#each"]}.items():
        method = f"Object#in_{name}"
        found = within(samples, "ruby", method, at_least=100)
        starts = {tuple(names[:names.index(method)]) for names in
                  (chain(sample, "ruby") for sample in found)}
        assert starts == {(*callers, "block in <main>")}
        assert whole_share(found) > 0.97


def test_an_extension_is_in_its_place(cgperf, programs, ruby):
    extension = programs.build("ruby/relay.c", "-shared", "-fPIC", name="relay.so")
    samples = record(cgperf, *ruby, "-r", extension, "-r", SHOP, "-e",
                     "def work = relay(1..1) { burn 0.002 }; i = 0; work while (i += 1) < 80")
    chains = [chain(sample, "ruby", native=("relay_in_c", "call_each"))
              for sample in within(samples, "ruby", "Object#burn") if not sample["truncated"]]
    assert {tuple(names[:names.index("Object#burn")]) for names in chains} == {
        ("<main>", "Object#work", "Kernel#relay", "relay_in_c", "call_each", "Range#each",
         "block in Object#work")}


def check_churn(samples, at_least):
    """Unknown frames are allowed, though few: the collector moves code under the sample."""
    made = re.compile(r"(?:block in )?(?:<class:)?Made(\d+)(?:>|#run|#spin|#later|\.step_\1)")
    generations, frame_count, unknown = set(), 0, 0
    for sample in samples:
        frames = frames_of(sample, "ruby")[::-1]
        via = [at for at, frame in enumerate(frames) if "#via_" in (frame["sym"] or "")]
        inner = frames[via[0] + 1:] if via else []
        frame_count += len(inner)
        unknown += sum(not frame["sym"] for frame in inner)
        numbers = set()
        for frame in inner:
            name = frame["sym"] or ""
            if match := made.fullmatch(name):
                number = int(match[1])
                numbers.add(number)
                assert number % 7 == int(frames[via[0]]["sym"][-1]), frames
                is_shared = "#spin" in name
                assert Path(frame["file"]).stem == ("churn" if is_shared else f"made_{number}")
                assert frame.get("line") in (5 if is_shared else number + 1, None), frames
            else:
                assert re.fullmatch(r"|Integer#\S+|Proc#call|Kernel#\S+", name), frames
        assert len(numbers) <= 1, frames
        generations |= numbers
    assert len(generations) > at_least and unknown < 0.01 * frame_count


def test_freed_code_lends_nothing_to_what_takes_its_place(cgperf, ruby):
    check_churn(record(cgperf, *ruby, SCRIPTS / "churn.rb", 1.5), at_least=100)


@pytest.mark.full
def test_a_perf_map_adds_no_second_frame(cgperf):
    ruby = needs.conda("ruby=3.4") / "bin/ruby"
    samples = record(cgperf, ruby, "--yjit", "--yjit-perf", SHOP, 0.4)
    perf_map = Path(f"/tmp/perf-{samples[0]['pid']}.map")
    names = perf_map.read_text()
    perf_map.unlink()
    assert "[JIT] count@" in names
    check_shop(samples, is_compiled=True)
    assert not [frame for sample in within(samples, "ruby", "Shop::Cart#count")
                for frame in sample["stack"] if frame["dso"] == str(perf_map)]


def test_a_running_process_and_its_waits(cgperf, spawn):
    process = spawn(DEBIAN, "-e", "def nap = sleep(0.01); File.write('ready', ''); nap while true")
    wait_until(Path("ready").exists)
    cgperf("record", "-o", "perf.data", "--off-cpu", "-p", process.pid, "--", "sleep", 1)
    waits = [sample for sample in cgperf.samples("perf.data")
             if sample["state"] == "blocked" and sample["tid"] == process.pid]
    napping = sum(sample["period"] for sample in waits
                  if chain(sample, "ruby") == ["<main>", "Object#nap", "Kernel#sleep"])
    assert napping > 0.8 * sum(sample["period"] for sample in waits) > 0


def test_names_outlive_a_brief_container_with_its_own_users(cgperf, perf, runc, cgroup):
    def map_users(config):
        ids = [{"containerID": 0, "hostID": 0, "size": 1},
               {"containerID": 1, "hostID": 70000, "size": 9}]
        config["linux"]["namespaces"].append({"type": "user"})
        config["linux"].update(uidMappings=ids, gidMappings=ids)

    web = runc.container(DEBIAN, "/app/shop.rb", 0.4, parent=cgroup, binds=["/usr"],
                         edit=map_users, files={"/app/shop.rb": SHOP})
    cgperf.via(*runc.prefix)("record", "-o", "perf.data", "-F", 999, "--cgroup", cgroup.path, "--",
                             *web.argv)
    web.delete()
    check_shop(cgperf.samples("perf.data"))
    assert "rb_vm_exec" in perf("script", "-i", "perf.data").stdout


def test_each_window_of_an_agent_stands_alone(cgperf, cgroup, spawn, tmp_path):
    spawn(*cgroup.prefix, DEBIAN, SHOP, 600)
    with running_agent(cgperf, tmp_path / "history", cgroup, "-F", 999):
        wait_for_windows(tmp_path / "history", 5)
    window = sorted((tmp_path / "history").glob("cgperf-*.data"))[3]
    within(cgperf.samples(window), "ruby", "Shop::Cart#heavy", at_least=5)


@pytest.mark.parametrize("version, patch_level, why", [
    ("4, 1", 0, "this is Ruby 4.1"), ("3, 4", -1, "not a release"), ("3, 4", 0, "cannot find")])
def test_an_unknown_build_is_left_alone(cgperf, programs, version, patch_level, why):
    other = programs.from_text(f"""
        const int ruby_api_version[] = {{{version}, 0}}, ruby_patchlevel = {patch_level};
        void ruby_run_node(void) {{}}
        int main(void) {{ for (volatile long i = 0; i < 200000000; i++); }}
    """, "-rdynamic")
    stderr = cgperf("record", "-o", "perf.data", "--", other).stderr
    (line,) = [line for line in stderr.splitlines() if "Ruby" in line]
    assert "Ruby functions are not shown" in line and why in line
    assert whole_share(cgperf.samples("perf.data")) > 0.9


@in_guest("cgperf record -a -F 299 -o shop.data -- ruby --disable-gems /app/shop.rb 3\n"
          "cgperf record -a -F 299 -o churn.data -- ruby --disable-gems /app/churn.rb 8",
          files=lambda programs: {"/bin/ruby": DEBIAN.resolve(), "/app/shop.rb": SHOP,
                                  "/app/churn.rb": SCRIPTS / "churn.rb"}, full=("v2",))
def test_results_on_debians_kernel(cgperf, guest):
    check_shop(cgperf.samples(guest.folder / "shop.data"))
    check_churn(cgperf.samples(guest.folder / "churn.data"), at_least=20)
