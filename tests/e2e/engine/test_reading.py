"""What the reading commands share: selectors, several inputs, losses and the order of events."""

import pytest

from support import composer
from support.composer import Composer

WEB, DB = "ab" + "1" * 62, "ab" + "2" * 62


@pytest.fixture(scope="module")
def host(module_path):
    """One sample for each of the pids 1 to 4, at 1.016 s and each millisecond after it."""
    file = Composer().cgroup(1, "/shop").cgroup(2, f"/shop/docker-{WEB}.scope")
    file.cgroup(3, f"/shopping/docker-{DB}.scope")
    for pid, name in enumerate(["sh", "web", "db", "web"], 1):
        file.comm(pid, name).mmap(pid, 0x1000, 0x1000, f"/bin/{name}")
        file.namespaces(pid, 4 + pid // 4, 100 + pid % 2)
    for pid, cgroup in enumerate([1, 2, 3, 2], 1):
        file.sample(pid, cgroup=cgroup, cpu=pid % 2)
    return file.write(module_path / "host.data")


@pytest.mark.parametrize(
    "selectors, pids",
    [
        ("--cgroup /shop", [1, 2, 4]),
        ("--cgroup shop/", [1, 2, 4]),
        ("--cgroup /sys/fs/cgroup/shopping", [3]),
        ("--cgroup /shopping --cgroup /shop", [1, 2, 3, 4]),
        ("--cgroup /shop --comms web,db", [2, 4]),
        (f"--container {DB}", [3]),
        ("--container ab1", [2, 4]),
        ("--namespace net:100", [2, 4]),
        ("--namespace net:4/0x64", [2]),
        ("--pid 1,3 --tid 3,4", [3]),
        ("--cpu 1", [1, 3]),
        ("--dsos db,/bin/sh", [1, 3]),
        ("--time 1.017,1.018", [2, 3]),
        ("--time ,1.016", [1]),
    ],
)
def test_selectors(cgperf, host, selectors, pids):
    assert [sample["pid"] for sample in cgperf.samples(host, *selectors.split())] == pids
    assert sorted(cgperf.counts(host, "pid", *selectors.split())) == pids


@pytest.mark.parametrize("command", ["script", "report"])
@pytest.mark.parametrize(
    "selectors, message",
    [
        ("--cgroup /sho", "/shopping/docker-"),
        ("--container web", WEB[:12]),
        ("--container ab", "fits both"),
        ("--pod api", "No sample is in a pod"),
        ("--pid 9", "1, 2, 3, 4"),
        ("--namespace pid:7", "pid:5/0x64"),
        ("--dsos libc.so.6", "db, sh, web"),
        ("--time 5,6", "from 1.016000 to 1.019000"),
        ("--pid 1 --comms db", "all the selectors at once"),
    ],
)
def test_a_selector_that_fails_says_what_exists(cgperf, host, command, selectors, message):
    result = cgperf(command, "-i", host, *selectors.split(), check=False)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.parametrize("first, second", [("other", "named"), ("named", "other")])
def test_a_name_wins_over_an_id_of_another_recording(cgperf, first, second):
    Composer().cgroup(5, f"/docker-db{'1' * 62}.scope").sample(1, cgroup=5).write("other")
    Composer().cgroup(5, "/shop").container(5, "db").sample(2, cgroup=5).write("named")
    assert list(cgperf.counts(first, "pid", "-i", second, "--container", "db")) == [2]
    result = cgperf("diff", first, second, "--container", "db", check=False)
    assert result.returncode == 1 and "db" in result.stderr and not result.stdout


def test_one_value_that_matches_nothing_is_a_warning(cgperf, host):
    assert "no sample matches --pid 9\n" in cgperf("script", "-i", host, "--pid", "1,9").stderr


def test_hosts_that_use_the_same_numbers_stay_apart(cgperf):
    for name in "a", "b":
        file = Composer(host=name).cgroup(5, f"/{name}").comm(7, name).namespaces(7, 4, 100)
        file.sample(7, cgroup=5).write(name)
    assert cgperf.counts("a", "host,cgroup,comm", "-i", "b") == {
        ("a", "/a", "a"): 1,
        ("b", "/b", "b"): 1,
    }
    for key in "pid", "netns":
        assert [row["samples"] for row in cgperf.rows("a", key, "-i", "b")] == [1, 1]
    assert [(s["host"], s["cgroup"]) for s in cgperf.samples("a", "-i", "b")] == [
        ("a", "/a"),
        ("b", "/b"),
    ]


def test_a_sample_has_the_state_of_its_own_moment(cgperf):
    file = Composer().comm(1, "sh").mmap(1, 0x1000, 0x1000, "/bin/sh").namespaces(1, 4, 1)
    file.fork(2, 1).sample(2).namespaces(2, 4, 2).sample(2)
    file.comm(2, "ls", exec=True).mmap(2, 0x2000, 0x1000, "/bin/ls").sample(2, 0x2000).sample(2)
    file.fork(2, 1).sample(2).write("perf.data")
    samples = cgperf.samples("perf.data")
    assert [(s["comm"], s["namespaces"]["net"], s["stack"][0]["dso"]) for s in samples] == [
        ("sh", "4/0x1", "/bin/sh"),
        ("sh", "4/0x2", "/bin/sh"),
        ("ls", "4/0x2", "/bin/ls"),
        ("ls", "4/0x2", None),
        ("sh", "4/0x1", "/bin/sh"),
    ]


def test_a_ring_that_is_drained_late_is_put_in_order(cgperf):
    file = Composer()
    file.time += 10**7
    file.sample(1).end_round()
    file.time -= 10**7
    file.comm(1, "earlier").end_round().write("perf.data")
    assert cgperf.counts("perf.data", "comm") == {"earlier": 1}


def test_each_sample_weighs_its_own_period(cgperf):
    Composer().sample(1, period=30).sample(2, period=5).sample(2, period=5).write("perf.data")
    rows = cgperf.rows("perf.data", "pid")
    assert [(row["pid"], row["overhead"]) for row in rows] == [(1, 75), (2, 25)]


def test_an_event_that_was_recorded_twice_is_not_added_up(cgperf):
    file = Composer(["a", "a"]).sample(1).sample(1).sample(1, event=1).write("perf.data")
    assert [(e["name"], e["samples"]) for e in cgperf.events(file)] == [("a", 2), ("a#2", 1)]


def test_losses_are_counted_once(cgperf):
    file = Composer(["a", "b"]).sample(1).sample(1, event=1).lost(10)
    assert [event["lost"] for event in cgperf.events(file.write("killed"))] == [10, 0]
    file.final_lost_count(7).final_lost_count(3, event=1).write("ended")
    assert [event["lost"] for event in cgperf.events("ended")] == [7, 3]
    assert "7 samples of a were lost" in cgperf("script", "-i", "ended").stderr


@pytest.mark.parametrize("command", [
    "script -i perf.data", "report --format csv -i perf.data", "flame -i perf.data",
    "export --format folded -e a -i perf.data", "diff perf.data perf.data -e a"])
@pytest.mark.parametrize("selectors", ["", "--pid 9", "--pid 1 --cgroup /db", "--container none"])
def test_every_loss_is_told_once_whatever_is_selected(cgperf, command, selectors):
    file = Composer(["a", "b"]).cgroup(1, "/web").cgroup(2, "/db").sample(1).sample(2, cgroup=2)
    file.sample(1, event=1).lost(3, event=1).write("perf.data")
    messages = cgperf(*command.split(), *selectors.split(), check=False).stderr
    assert messages.count("3 samples of b were lost while recording, 75.0% of all") == 1


def test_throttling_is_matched_by_stream_id(cgperf):
    file = Composer().sample(1).throttle(50).throttle(51).sample(1).throttle(50, on=False)
    file.throttle(52, on=False).throttle(51, on=False).write("perf.data")
    assert cgperf.events("perf.data")[0]["throttled_time"] == (3 + 4) * 10**6


def test_deferred_user_stacks_join_their_samples(cgperf):
    def kernel_part(cookie):
        return [composer.IN_KERNEL, 0xFF00, composer.DEFERRED, cookie]

    file = Composer(flags=composer.DEFERS_CALLCHAINS)
    for pid, cookie in (1, 11), (1, 11), (2, 22):
        file.sample(pid, 0xFF00, kernel_part(cookie), mode=composer.KERNEL)
    file.user_part(1, 11, [0x1000, 0x2000]).write("perf.data")
    assert [[frame["ip"] for frame in s["stack"]] for s in cgperf.samples("perf.data")] == [
        ["0xff00", "0x1000", "0x2000"],
        ["0xff00", "0x1000", "0x2000"],
        ["0xff00"],
    ]


def test_a_guests_sample_never_takes_the_hosts_names(cgperf):
    file = Composer().mmap(1, 0x1000, 0x1000, "/bin/qemu").sample(1, mode=composer.GUEST_KERNEL)
    assert cgperf.counts(file.write("perf.data"), "dso") == {None: 1}
    assert "guest" in cgperf("report", "-i", "perf.data").stdout


def test_a_cgroup_without_a_path_keeps_its_id(cgperf):
    Composer().sample(1, cgroup=77).write("perf.data")
    assert cgperf.counts("perf.data", "cgroup") == {"[cgroup 77]": 1}


def test_a_directory_without_a_recording_is_called_so(cgperf, tmp_path):
    result = cgperf("report", "-i", tmp_path, check=False)
    assert result.returncode == 1
    assert f"{tmp_path} is a directory" in result.stderr and "agent's --dir" in result.stderr
