"""Uploads, to a stand-in on loopback. Most tests give an idle agent windows that they compose."""

import base64
import contextlib
import threading
import time
from pathlib import Path

import pytest

from support import exports, uploads
from support.agent import metrics
from support.composer import IN_USER, Composer
from support.made_up import functions, write_recording
from support.process import wait_until
from support.receiver import (FAILURES, HANG, HANG_UP, NO_PROXY, PUSH_PATH, Answer, Receiver,
                              make_certificate)

WINDOWS = Path("windows")
CONTAINER_RECORD = 6
KINDS = {"pyroscope": "container", "otlp": "container.name"}
TOKEN = "t0ken-Zx81"


def add_container(composer, cgroup, name, image=b"shop:1.2", pod=b"shop-0"):
    texts = name, b"%064x" % cgroup, b"docker", image, pod, b"prod"
    composer.cgroup(cgroup, f"/{cgroup}")
    composer.extension(CONTAINER_RECORD, cgroup, *(text + b"\0" for text in texts))


def save_window(composer, number=1, age=60):
    start = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() - age + number))
    WINDOWS.mkdir(exist_ok=True)
    return composer.write(WINDOWS / f"cgperf-{number:08}-{start}.000Z-1000ms.data")


def make_window(weights, number=1, age=60):
    """One sample for each container."""
    composer = Composer().comm(7, "server")
    for cgroup, (name, weight) in enumerate(weights.items(), start=1):
        add_container(composer, cgroup, name.encode())
        composer.sample(7, cgroup=cgroup, period=weight)
    return save_window(composer, number, age)


def make_wide_window(count, side=200, name_size=8):
    """`count` samples of weight 1, each with a stack of its own in two of `side` files."""
    composer = Composer().comm(7, "server")
    add_container(composer, 1, b"web")
    for file in range(side):
        composer.mmap(7, (file + 1) << 12, 1 << 12, f"/gone/{file:0{name_size}}")
    for index in range(count):
        chain = [((part + 1) << 12) + 8 for part in divmod(index, side)]
        composer.sample(7, ip=chain[0], chain=[IN_USER, *chain])
    return save_window(composer)


class Agent:
    def __init__(self, process):
        self.process = process

    @property
    def log(self):
        return Path("log").read_text(errors="replace")

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None, repr(text))
        assert text in self.log

    def wait_until_past(self, kind, window):
        def position():
            assert self.process.poll() is None, self.log
            path = WINDOWS / f"cgperf.push-{kind}"
            return path.exists() and int((path.read_text() or "0").split()[0])
        wait_until(lambda: position() > window, f"the upload of window {window}")

    def stop(self):
        """Gives the last values of its counters."""
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log
        return metrics(WINDOWS)


@pytest.fixture
def agent(cgperf, cgroup):
    """`agent(*options)` starts one on `cgroup`."""
    with contextlib.ExitStack() as stack:
        def start(*options, env=None, via=(), interval="1h"):
            with open("log", "w") as log:
                return Agent(stack.enter_context(cgperf.via(*via).start(
                    "agent", "--cgroup", cgroup.path, "--dir", WINDOWS, "-e", "cpu-clock",
                    "--interval", interval, *options, env={**NO_PROXY, **(env or {})}, stderr=log)))
        yield start


@pytest.fixture
def receiver():
    with contextlib.ExitStack() as stack:
        yield lambda *answer, flush=0, **options: stack.enter_context(
            Receiver(*answer, flush=flush, **options))


def in_turn(*answers):
    """These answers, and success after them."""
    rest = iter(answers)
    return lambda request: next(rest, None)


def upload(agent, kind, url, *options, last=1, **more):
    """Run an agent until it is done with window `last`. Gives its log and counters."""
    running = agent("--push", f"{kind}={url}", *options, **more)
    running.wait_until_past(kind, last)
    counters = running.stop()
    return running.log, counters


def test_real_containers_arrive_whole(agent, receiver, cgperf, cgroup, runc, programs):
    stores = {kind: receiver() for kind in KINDS}
    # runc's network namespace has no way to the receivers.
    mounts_only = [word.replace(" -n ", " ") for word in runc.prefix]
    running = agent(*(f"--push={kind}={store.url}" for kind, store in stores.items()),
                    via=mounts_only, interval="500ms")
    wait_until(lambda: list(WINDOWS.glob("*.data")), "the first window")
    for name, function in ("web", "parse"), ("db", "scan"):
        container = runc.container("/server", 0.3, name=name, parent=cgroup,
                                   files={"/server": programs.burner(function, "-static")})
        container.run()
        container.delete()
    newest = int(max(WINDOWS.glob("*.data")).name.split("-")[1])
    for kind in KINDS:
        running.wait_until_past(kind, newest)
    running.stop()

    recorded = {row["container"]: row["period"] for row in cgperf.rows(WINDOWS, "container")}
    for kind, label in KINDS.items():
        assert stores[kind].weights(label) == recorded
        leaves = {(labels.get(label), frames[0]) for request in stores[kind].accepted
                  for labels, _, frames in request.samples}
        assert {("web", "parse"), ("db", "scan")} <= leaves


def test_each_container_is_a_series_with_labels(agent, receiver):
    make_window({"web": 5, "db": 7})
    store = receiver()
    _, counters = upload(agent, "pyroscope", store.url + "/behind/ingest/")
    common = {"namespace": "prod", "pod": "shop-0", "image": "shop:1.2", "host": "host-a",
              "workload": "shop", "pyroscope_spy": "cgperf"}
    (request,) = store.requests
    assert [sample[:2] for sample in request.samples] == [
        ({"service_name": "db", "container": "db", **common}, 7),
        ({"service_name": "web", "container": "web", **common}, 5),
    ]
    assert request.path == "/behind" + PUSH_PATH and counters["uploads_total"] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_odd_names_stay_text(agent, receiver, kind):
    composer = Composer().comm(7, "grüße".encode()[:3])
    add_container(composer, 1, b"a b{x=y},z&from=1#\r\nX-Extra: 1",
                  image=b"r:5000/i@sha256:\xff", pod=b"\x01" * 1000)
    save_window(composer.sample(7))
    store = receiver()
    upload(agent, kind, store.url)
    (request,) = store.requests
    ((labels, _, _),) = request.samples
    assert "X-Extra" not in request.headers
    if kind == "pyroscope":
        assert labels["container"] == r"a b{x=y},z&from=1#\x0d\x0aX-Extra: 1"
        assert labels["image"] == r"r:5000/i@sha256:\xff"
    else:
        assert labels["container.name"] == "a b{x=y},z&from=1#\r\nX-Extra: 1"
        assert labels["thread.name"] == "gr\ufffd"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count, name_size", [(17_000, 8), (200, 6000)], ids=["entries", "bytes"])
def test_large_profiles_are_split(agent, receiver, kind, count, name_size):
    make_wide_window(count, name_size=name_size)
    store = receiver()
    upload(agent, kind, store.url)
    assert len(store.stored) > 1 and store.accepted == store.requests
    assert store.weights(KINDS[kind]) == {"web": count}


def test_otlp_counts_the_samples_of_a_clock_and_names_the_workload(agent, receiver):
    composer = Composer().comm(7, "server").comm(8, "helper")
    add_container(composer, 1, b"web")
    save_window(composer.sample(7, period=1000).sample(7, period=1000).sample(8, period=1000))
    store = receiver()
    upload(agent, "otlp", store.url)
    (request,) = store.requests
    assert {labels["thread.name"]: count for labels, count, _ in request.samples} == {
        "server": 2, "helper": 1}
    (profile,) = request.profiles
    assert (profile.name, profile.measure) == ("process_cpu", uploads.CPU_TIME)
    assert profile.weight == 3000 and profile.labels["k8s.workload.name"] == "shop"


def test_no_file_but_the_window_is_read(agent, receiver, cgperf, programs):
    program = programs.burner("parse")
    window = save_window(Composer())
    write_recording(window, program, [functions(program)["parse"].start])
    assert cgperf.counts(window, "sym") == {"parse": 1}
    store = receiver()
    upload(agent, "otlp", store.url)
    ((_, _, frames),) = store.requests[0].samples
    assert frames == ["[parse]"]


def test_a_deep_stack_keeps_its_leaf(agent, receiver):
    composer = Composer().mmap(7, 0x1000, 0x1000, "/gone/leaf")
    composer.mmap(7, 0x2000, 0x1000, "/gone/rest")
    save_window(composer.sample(7, ip=0x1008, chain=[IN_USER, 0x1008, *[0x2008] * 1500]))
    store = receiver()
    upload(agent, "pyroscope", store.url)
    ((_, _, frames),) = store.requests[0].samples
    assert frames == ["[leaf]", *["[rest]"] * 998, "[truncated]"]


def test_a_request_that_is_too_large_is_split(agent, receiver):
    make_wide_window(400, side=20)
    store = receiver(lambda request: len(request.body) > 5000 and Answer(413))
    log, _ = upload(agent, "otlp", store.url)
    assert store.requests[0].status == 413 and "refused" not in log
    assert store.weights("container.name") == {"web": 400}


def test_a_spell_in_which_all_is_too_large_loses_nothing(agent, receiver):
    make_window({"web": 3, "db": 5})
    store = receiver(in_turn(*[Answer(413)] * 3))
    log, _ = upload(agent, "pyroscope", store.url)
    assert store.weights("container") == {"web": 3, "db": 5} and "refused" not in log


@pytest.mark.parametrize("kind, status", [("pyroscope", 429), ("otlp", 503)])
def test_retry_after_is_honoured(agent, receiver, kind, status):
    make_window({"web": 5})
    store = receiver(in_turn(Answer(status, headers={"Retry-After": 1})))
    log, counters = upload(agent, kind, store.url)
    first, second = store.requests
    assert second.time - first.time >= 0.99 and second.body == first.body
    assert log.count(f"HTTP {status}") == 1 and "answers again" in log
    assert counters["uploads_total"] == counters["upload_retries_total"] == 1
    assert counters["uploads_refused_total"] == 0


@pytest.mark.parametrize("kind, answer, told", [
    ("pyroscope", Answer(400, b'{"code":"invalid","message":"no good\x1b"}'), r"no good\x1b"),
    ("otlp", Answer(400, b"\x08\x03\x12\x06broken"), "HTTP 400: broken"),
    ("otlp", Answer(200, b"\x0a\x09\x08\x01\x12\x05quota"), "1 of its profiles: quota"),
])
def test_refusals_are_reported_and_not_repeated(agent, receiver, kind, answer, told):
    refused = make_window({"web": 5})
    make_window({"web": 7}, number=2)
    store = receiver(lambda request: request.profiles[0].weight == 5 and answer)
    log, counters = upload(agent, kind, store.url, last=2)
    (line,) = (line for line in log.splitlines() if "for good" in line)
    assert told in line and refused.name in line
    assert len(store.requests) == 2
    assert counters["uploads_refused_total"] == counters["uploads_total"] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_five_hundred_containers_take_few_flushes(agent, receiver, kind):
    weights = {f"web{number}": number for number in range(1, 501)}
    make_window(weights)
    store = receiver()
    upload(agent, kind, store.url)
    assert store.weights(KINDS[kind]) == weights and not store.copies
    if kind == "pyroscope":
        assert len(store.requests) == 1
    else:
        assert len(store.requests) == 64
        assert max(len(each.profiles) for each in store.requests) == 8


@pytest.mark.parametrize("kind", KINDS)
def test_requests_wait_for_a_flush_together(agent, receiver, kind):
    together = threading.Barrier(10, timeout=60)

    def when_all_have_come(request):
        together.wait()

    for number in range(1, 11):
        make_window({"web": 1}, number)
    store = receiver(when_all_have_come, flush=0.5)
    upload(agent, kind, store.url, last=10)
    assert store.weights(KINDS[kind]) == {"web": 10} and not together.broken


@pytest.mark.parametrize("way", FAILURES)
def test_no_failure_loses_a_window(agent, receiver, way):
    weights = {f"web{number}": number for number in range(1, 41)}
    for number in 1, 2:
        make_window(weights, number)
    stores = {kind: receiver() for kind in KINDS}
    with stores["pyroscope"].failing(way), stores["otlp"].failing(way):
        running = agent(*(f"--push={kind}={store.url}" for kind, store in stores.items()))
        wait_until(lambda: running.log.count("will keep trying") == 2, "both to fail")
    for kind, store in stores.items():
        running.wait_until_past(kind, 2)
        assert store.weights(KINDS[kind]) == {name: 2 * each for name, each in weights.items()}
    counters = running.stop()
    assert counters["uploads_refused_total"] == counters["uploads_dropped_total"] == 0
    assert counters["uploads_repeated_total"] >= len({
        (kind, copy.identity) for kind, store in stores.items() for copy in store.copies})


@pytest.mark.parametrize("kind", KINDS)
def test_a_limited_series_holds_up_no_other_and_is_not_given_up(agent, receiver, kind):
    others = {f"web{number}": 1 for number in range(40)}
    for number in range(1, 4):
        make_window({"noisy": 5, **others}, number)
    store = receiver()
    store.limited = {"noisy"}
    first = agent("--push", f"{kind}={store.url}")
    wait_until(lambda: store.weights(KINDS[kind]) == dict.fromkeys(others, 3), "the others")
    first.wait_for_log("the samples of noisy")
    wait_until(lambda: len((WINDOWS / f"cgperf.push-{kind}").read_text().split()) == 7,
               "a span left in each window")
    first.stop()

    store.requests.clear()
    second = agent("--push", f"{kind}={store.url}")
    second.wait_for_log("the samples of noisy")
    store.limited = set()
    second.wait_until_past(kind, 3)
    assert store.weights(KINDS[kind])["noisy"] == 15
    assert {each.service for request in store.requests for each in request.profiles} == {"noisy"}


def test_known_series_share_no_request_with_new_or_failing_ones(agent, receiver):
    def services():
        return [{each.service for each in request.profiles} for request in store.requests]

    # After a 401 there is one request at a time, which makes those of the first window known.
    store = receiver(in_turn(Answer(401), Answer(401)))
    store.limited = {"new"}
    make_window({"a": 1, "b": 1}, 1)
    make_window({"a": 1, "b": 1, "new": 1}, 2)
    agent("--push", f"pyroscope={store.url}")
    wait_until(lambda: {"new"} in services(), "the new series")
    wait_until(lambda: store.weights("container") == {"a": 2, "b": 2}, "the known ones")
    assert not store.copies


def test_a_profile_that_always_fails_holds_up_no_later_one(agent, receiver):
    make_window({"web": 13}, age=120)
    for number in range(2, 82):
        make_window({"web": 1}, number, age=120)
    store = receiver(lambda request: request.profiles[0].weight == 13 and Answer(500))
    agent("--push", f"pyroscope={store.url}")
    wait_until(lambda: store.weights("container") == {"web": 80}, "the later windows")


def test_a_series_that_hangs_holds_up_no_other(agent, receiver):
    def answer(request):
        if any(each.service == "stuck" for each in request.profiles):
            was_released.append(released.wait(40))

    released, was_released = threading.Event(), []
    make_window({"stuck": 1}, age=120)
    for number in range(2, 72):  # more than a round takes
        make_window({"web": 1}, number, age=120)
    make_window({"stuck": 1, "web": 1}, 72, age=120)
    store = receiver(answer)
    running = agent("--push", f"pyroscope={store.url}")
    wait_until(lambda: store.weights("container") == {"web": 71}, "the other series")
    released.set()
    running.wait_until_past("pyroscope", 72)
    assert store.weights("container") == {"web": 71, "stuck": 2} and not store.copies
    assert was_released == [True, True]


def test_an_invalid_series_costs_only_itself(agent, receiver):
    make_window({"bad": 1, "web": 5})
    store = receiver(lambda request: request.profiles[0].service == "bad" and Answer(400))
    log, counters = upload(agent, "pyroscope", store.url)
    assert store.weights("container") == {"web": 5}
    assert "refused 1 samples" in log and counters["uploads_refused_total"] == 1


def test_a_request_that_is_under_way_is_finished_at_the_stop(agent, receiver):
    arrived, may_answer = threading.Event(), threading.Event()

    def slowly(request):
        arrived.set()
        may_answer.wait(30)

    make_window({"web": 5})
    store = receiver(slowly)
    first = agent("--push", f"otlp={store.url}")
    assert arrived.wait(30)
    first.process.terminate()
    first.wait_for_log("waiting for its last answer")
    may_answer.set()
    assert first.process.wait(30) == 0
    make_window({"db": 7}, number=3)
    upload(agent, "otlp", store.url, last=3)
    assert store.weights("container.name") == {"web": 5, "db": 7}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("answer, repeats", [(HANG_UP, 1), (Answer(504), 1), (Answer(503), 0)])
def test_a_request_that_may_have_arrived_is_repeated_openly(agent, receiver, kind, answer, repeats):
    make_window({"web": 5})
    store = receiver(in_turn(answer))
    log, counters = upload(agent, kind, store.url)
    first, second = store.requests
    assert (first.query, first.body) == (second.query, second.body)
    assert log.count("were sent again") == counters["uploads_repeated_total"] == repeats


def test_the_next_agent_repeats_an_unanswered_request_exactly(agent, receiver):
    make_wide_window(400, side=20)
    store = receiver(in_turn(Answer(413), HANG))
    first = agent("--push", f"otlp={store.url}")
    wait_until(lambda: len(store.requests) >= 2, "the request that hangs")
    first.process.kill()
    first.process.wait()
    log, _ = upload(agent, "otlp", store.url)
    (unanswered,) = (request for request in store.requests if not request.status)
    assert unanswered.body in [request.body for request in store.accepted]
    assert store.weights("container.name") == {"web": 400} and "were sent again" in log
    ids = [str(resource["scopeProfiles"][0]["profiles"][0]["profileId"])
           for request in store.accepted
           for resource in exports.decode("otlp", request.body)["resourceProfiles"]]
    assert len(set(ids)) == len(store.stored) > 1


@pytest.mark.parametrize("kind, sent", [("pyroscope", {"b": 2}), ("otlp", {"a": 1, "b": 2})])
def test_a_position_of_the_first_release_is_read(agent, receiver, kind, sent):
    make_window({"a": 1, "b": 2})
    (WINDOWS / f"cgperf.push-{kind}").write_text(f"{1:20} {1:20} {1:20}\n")
    store = receiver()
    log, _ = upload(agent, kind, store.url)
    assert store.weights(KINDS[kind]) == sent and ("sent again" in log) == (kind == "otlp")


@pytest.mark.parametrize("text, sent, is_damaged", [
    ("1 1-2a\n3\n2 0-9w\n", {"b": 2}, False),
    ("\ufeff1 1-2w\r\n2", {"a": 10, "b": 22}, False),
    ("1 1-2w\n", {"a": 11, "b": 22}, True),
    ("1 1-2w 0-1w\n3\n", {"a": 11, "b": 22}, True),
])
def test_the_ledger_says_what_is_left(agent, receiver, text, sent, is_damaged):
    make_window({"a": 1, "b": 2})
    make_window({"a": 10, "b": 20}, number=2)
    (WINDOWS / "cgperf.push-pyroscope").write_text(text)
    store = receiver()
    running = agent("--push", f"pyroscope={store.url}")
    running.wait_for_log("recording into")
    running.wait_until_past("pyroscope", 2)
    assert store.weights("container") == sent and ("is damaged" in running.log) == is_damaged


def test_windows_that_cannot_be_sent_are_reported(agent, receiver):
    make_window({"old": 1}, number=1, age=7200)
    make_window({"web": 1}, number=3).write_bytes(b"no recording" * 100)
    make_window({"web": 5}, number=4)
    store = receiver()
    log, counters = upload(agent, "pyroscope", store.url, last=4)
    assert store.weights("container") == {"web": 5} and counters["uploads_dropped_total"] == 3
    assert "older than an hour" in log and "deleted before" in log and "was not sent" in log


@pytest.mark.full
def test_a_dead_receiver_holds_nothing_up(agent, receiver):
    make_window({"web": 5})
    hanging, late = receiver(lambda request: HANG), receiver(listening=False)
    running = agent(f"--push=pyroscope={hanging.url}", f"--push=otlp={late.url}", interval="100ms")
    running.wait_for_log("will keep trying")
    late.listen()
    running.wait_until_past("otlp", 5)
    running.stop()
    assert late.weights("container.name") == {"web": 5}
    assert len(hanging.requests) == 1 and "after the next start" in running.log


def test_tls_is_verified(agent, receiver, tmp_path):
    make_window({"web": 5})
    own = make_certificate(tmp_path / "own.pem")
    misnamed = make_certificate(tmp_path / "misnamed.pem", "DNS:other.invalid")
    store, impostor = receiver(certificate=own), receiver(certificate=misnamed)
    running = agent(f"--push=pyroscope={store.url}", f"--push=otlp={impostor.url}",
                    f"--push-ca-file=otlp={misnamed}")
    wait_until(lambda: running.log.count("certificate") >= 2, "both to be distrusted")
    running.stop()
    assert not store.requests and not impostor.requests
    upload(agent, "pyroscope", store.url, "--push-ca-file", own)
    assert store.weights("container") == {"web": 5}


def test_secrets_reach_only_their_receiver(agent, receiver, cgperf):
    def quote_back(request):
        return Answer(400, f"{request.query} {request.headers}".encode()[-290:])

    make_window({"web": 5})
    make_window({"web": 5}, number=2)
    Path("token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    elsewhere = receiver()
    moved = iter([Answer(307, headers={"Location": elsewhere.url})])
    pyroscope = receiver(lambda request: next(moved, None) or quote_back(request))
    otlp = receiver(quote_back)
    with_password = otlp.url.replace("//", "//alice:pa%2Fssw0rd@") + "?key=qu3ry"
    running = agent("--push", f"pyroscope={pyroscope.url}", "--push", f"otlp={with_password}",
                    "--push-token-file", "pyroscope=token",
                    env={"CGPERF_PUSH_HEADERS": "# tenant\rX-Scope-OrgID: t3nant"})
    for kind in KINDS:
        running.wait_until_past(kind, 2)
    running.stop()

    basic = base64.b64encode(b"alice:pa/ssw0rd").decode()
    assert pyroscope.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert otlp.requests[0].headers["Authorization"] == f"Basic {basic}"
    assert otlp.requests[0].headers["X-Scope-OrgID"] == "t3nant"
    assert otlp.requests[0].query == {"key": "qu3ry"}
    assert not elsewhere.requests and "redirects are not followed" in running.log
    header = cgperf("report", "-i", max(WINDOWS.glob("*.data")), "--header-only").stdout
    stored = "".join(path.read_text(errors="replace") for path in WINDOWS.iterdir())
    assert "--push" in header and "[hidden]" in running.log
    for secret in TOKEN, basic, "ssw0rd", "t3nant", "key=qu3ry":
        assert secret not in running.log + header + stored


def test_a_secret_is_hidden_when_it_is_quoted_by_itself(agent, receiver):
    secrets = ["k3y/one", "k3y%2Fone", "t3nant", "c00kie", "qu0ted", "/p4th/t0ken"]
    make_window({"web": 5})
    store = receiver(lambda request: Answer(401, f"Bearer expired: {' '.join(secrets)}".encode()))
    url = f"{store.url}/p4th/t0ken?key=k3y%2Fone&org=t3nant"
    headers = 'Cookie: id=c00kie; theme=dark\nAuthorization: Bearer token="qu0ted", v=1'
    running = agent("--push", f"pyroscope={url}", env={"CGPERF_PUSH_HEADERS": headers})
    running.wait_for_log("will keep trying")
    running.stop()
    assert "HTTP 401: Bearer expired:" + " [hidden]" * len(secrets) in running.log


def test_a_replaced_token_is_used(agent, receiver):
    def replace_token(request):
        Path("token").write_text("second")
        return request.headers["Authorization"] != "Bearer second" and Answer(401)

    make_window({"web": 5})
    Path("token").write_text("first")
    store = receiver(replace_token)
    upload(agent, "otlp", store.url, "--push-token-file=token")
    assert store.weights("container.name") == {"web": 5}
    sent = [request.headers["Authorization"] for request in store.requests]
    assert sent == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize("options, contents, status, told", [
    ("--push http://u:s3cret@{}", b"", 2, "pyroscope=URL or otlp=URL"),
    ("--push otlp http://u:s3cret@{}", b"", 2, "'http://...' is not an option"),
    ("--push otlp=ftp://u:s3cret@{}", b"", 2, "http or https"),
    ("--push otlp=http://{0} --push otlp=http://{0}", b"", 2, "twice"),
    ("--push-token-file file", b"s3cret", 2, "needs --push"),
    ("--push otlp=http://{} --push-ca-file absent", b"", 1, "absent"),
    ("--push otlp=http://{} --push-token-file file", b"\n", 1, "holds no token"),
    ("--push otlp=http://{} --push-token-file file", b"s3cret\ns3cret", 1, "line 2"),
    ("--push otlp=http://{} --push-token-file file", "s3cret".encode("utf-16"), 1, "UTF-16"),
    ("--push otlp=http://{} --push-header-file file", b"A: b\ns3cret", 1, "line 2"),
])
def test_bad_options_change_nothing(cgperf, cgroup, receiver, options, contents, status, told):
    Path("file").write_bytes(contents)
    address = receiver(listening=False).url.removeprefix("http://")
    result = cgperf("agent", "--cgroup", cgroup.path, "--dir", WINDOWS,
                    *options.format(address).split(), check=False, timeout=30, env=NO_PROXY)
    assert result.returncode == status and told in result.stderr and "s3cret" not in result.stderr
    assert not WINDOWS.exists()
