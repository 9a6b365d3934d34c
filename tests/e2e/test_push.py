"""Uploads, to a stand-in on loopback. Most tests give an idle agent windows that they compose."""

import base64
import contextlib
import signal
import struct
import time
from pathlib import Path

import pytest

from support.agent import metrics
from support.composer import IN_USER, Composer
from support.made_up import functions, write_recording
from support.perf_data import FINISHED_INIT
from support.process import wait_until
from support.receiver import HANG, NO_PROXY, Answer, Receiver, make_certificate

WINDOWS = Path("windows")
CONTAINER_RECORD = 6
KINDS = {"pyroscope": "container", "otlp": "container.name"}
TOKEN = "t0ken-Zx81"


def add_container(composer, cgroup, name, image=b"shop:1.2", pod=b"shop-0"):
    texts = name, b"%064x" % cgroup, b"docker", image, pod, b"prod"
    payload = bytes([cgroup]) + b"".join(text + b"\0" for text in texts)
    padding = -len(payload) % 8
    head = struct.pack("=4sBBBx", b"cgpf", CONTAINER_RECORD, 1, padding)
    composer.cgroup(cgroup, f"/{cgroup}").record(FINISHED_INIT, head + payload + bytes(padding))


def save_window(composer, number=1, age=60):
    start = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() - age))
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
        yield lambda *answer, **options: stack.enter_context(Receiver(*answer, **options))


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
    _, counters = upload(agent, "pyroscope", store.url + "/pyroscope/")
    common = {"namespace": "prod", "pod": "shop-0", "image": "shop:1.2", "host": "host-a"}
    assert [request.samples[0][:2] for request in store.requests] == [
        ({"service_name": "db", "container": "db", **common}, 7),
        ({"service_name": "web", "container": "web", **common}, 5),
    ]
    assert {request.path for request in store.requests} == {"/pyroscope/ingest"}
    assert counters["uploads_total"] == 2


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
        assert labels["container"] == r"a b_x=y__z&from=1#\x0d\x0aX-Extra: 1"
        assert labels["image"] == r"r:5000/i@sha256:\xff"
    else:
        assert labels["container.name"] == "a b{x=y},z&from=1#\r\nX-Extra: 1"
        assert labels["thread.name"] == "gr\ufffd"


@pytest.mark.parametrize("count, name_size", [(17_000, 8), (200, 6000)], ids=["entries", "bytes"])
def test_large_profiles_are_split(agent, receiver, count, name_size):
    make_wide_window(count, name_size=name_size)
    store = receiver()
    upload(agent, "pyroscope", store.url)
    assert len(store.requests) > 1
    assert store.weights("container") == {"web": count}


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
    ("pyroscope", Answer(422, b'{"code":"invalid","message":"no good\x1b"}'), r"no good\x1b"),
    ("otlp", Answer(500, b"\x08\x0d\x12\x06broken"), "HTTP 500: broken"),
    ("otlp", Answer(200, b"\x0a\x09\x08\x01\x12\x05quota"), "1 of its profiles: quota"),
])
def test_refusals_are_reported_and_not_repeated(agent, receiver, kind, answer, told):
    refused = make_window({"web": 5})
    make_window({"web": 7}, number=2)
    store = receiver(in_turn(answer))
    log, counters = upload(agent, kind, store.url, last=2)
    (line,) = (line for line in log.splitlines() if "for good" in line)
    assert told in line and refused.name in line
    assert len(store.requests) == 2
    assert counters["uploads_refused_total"] == counters["uploads_total"] == 1


def test_a_restart_goes_on_within_a_window(agent, receiver):
    make_window({"a": 1, "b": 2})
    make_window({"a": 10, "b": 20}, number=2)
    store = receiver(in_turn(None, None, None, HANG))
    first = agent("--push", f"pyroscope={store.url}")
    wait_until(lambda: len(store.requests) == 4, "the request that hangs")
    first.process.send_signal(signal.SIGKILL)
    first.process.wait()
    upload(agent, "pyroscope", store.url, last=2)
    assert len(store.accepted) == 4 and store.weights("container") == {"a": 11, "b": 22}


def test_windows_that_cannot_be_sent_are_reported(agent, receiver):
    make_window({"old": 1}, number=1, age=7200)
    make_window({"web": 1}, number=3).write_bytes(b"no recording" * 100)
    make_window({"web": 5}, number=4)
    store = receiver()
    log, counters = upload(agent, "pyroscope", store.url, last=4)
    assert store.weights("container") == {"web": 5} and counters["uploads_dropped_total"] == 3
    assert "older than an hour" in log and "deleted before" in log and "was not sent" in log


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
    running.wait_until_past("pyroscope", 1)
    running.stop()
    assert "HTTP 401: Bearer expired:" + " [hidden]" * len(secrets) in running.log


def test_a_replaced_token_is_used(agent, receiver):
    def replace_token(request):
        Path("token").write_text("second")

    make_window({"web": 5})
    make_window({"web": 5}, number=2)
    Path("token").write_text("first")
    store = receiver(replace_token)
    upload(agent, "otlp", store.url, "--push-token-file=token", last=2)
    sent = [request.headers["Authorization"] for request in store.requests]
    assert sent == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize("options, contents, told", [
    ("--push http://u:s3cret@{}", b"", "pyroscope=URL or otlp=URL"),
    ("--push otlp http://u:s3cret@{}", b"", "'http://...' is not an option"),
    ("--push otlp=ftp://u:s3cret@{}", b"", "http or https"),
    ("--push otlp=http://{0} --push otlp=http://{0}", b"", "twice"),
    ("--push-token-file file", b"s3cret", "needs --push"),
    ("--push otlp=http://{} --push-ca-file absent", b"", "absent"),
    ("--push otlp=http://{} --push-token-file file", b"\n", "holds no token"),
    ("--push otlp=http://{} --push-token-file file", b"s3cret\ns3cret", "line 2"),
    ("--push otlp=http://{} --push-token-file file", "s3cret".encode("utf-16"), "UTF-16"),
    ("--push otlp=http://{} --push-header-file file", b"A: b\ns3cret", "line 2"),
])
def test_bad_options_change_nothing(cgperf, cgroup, receiver, options, contents, told):
    Path("file").write_bytes(contents)
    address = receiver(listening=False).url.removeprefix("http://")
    result = cgperf("agent", "--cgroup", cgroup.path, "--dir", WINDOWS,
                    *options.format(address).split(), check=False, timeout=30, env=NO_PROXY)
    assert result.returncode in (1, 2) and told in result.stderr and "s3cret" not in result.stderr
    assert not WINDOWS.exists()
