"""A stand-in for Pyroscope and for an OTLP collector, which enforces what they document.

It decodes with the npm package pprof-format, when a test asks what it was sent.
"""

import gzip
import re
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support import exports, needs
from support.process import run

PYROSCOPE_PATH, OTLP_PATH = "/ingest", "/v1development/profiles"
NO_PROXY = {name: "" for scheme in ("http", "https", "all")
            for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")}


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


HANG = Answer(status=0)


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float
    status: int = 0

    @cached_property
    def samples(self):
        """Labels, weight and function names, leaf first. It fails where the receiver would."""
        if self.path.endswith(OTLP_PATH):
            return self._otlp_samples()
        assert self.path.endswith(PYROSCOPE_PATH)
        return self._pyroscope_samples()

    def _series(self):
        syntax = r"([A-Za-z0-9_./-]+)\{([^{}]*)\}"
        service, pairs = re.fullmatch(syntax, self.query["name"]).groups()
        labels = dict(pair.split("=", 1) for pair in pairs.split(",") if pair)
        assert len(labels) < 25
        for key, value in labels.items():
            assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", key) and 0 < len(value.encode()) <= 2048
        return {"service_name": service, **labels}

    def _pyroscope_samples(self):
        assert self.query["format"] == "pprof"
        plain = gzip.decompress(self.body)
        profile = exports.decode("pprof", self.body)
        strings = profile["stringTable"]
        types = [(strings[each["type"]], strings[each["unit"]]) for each in profile["sampleType"]]
        assert len(plain) <= 2_000_000 and 0 < len(profile["sample"]) <= 16_000
        assert strings[0] == "" and not any("-" in name for name, _ in types)
        assert all(each["id"] for each in profile["location"] + profile["function"])
        start = profile["timeNanos"] / 1e9
        assert self.time - 3600 < start < self.time + 600
        assert int(self.query["from"]) <= start <= int(self.query["until"])
        series, cpu = self._series(), types.index(("cpu", "nanoseconds"))
        samples = list(exports.pprof_samples(profile))
        assert all(not labels and len(values) == len(types) and len(frames) <= 1000
                   for labels, values, frames in samples)
        return [(series, values[cpu], [name for name, _ in frames])
                for _, values, frames in samples]

    def _otlp_samples(self):
        assert self.headers["Content-Type"] == "application/x-protobuf"
        assert len(self.body) <= 64 << 20
        samples = exports.otlp_samples(exports.decode("otlp", self.body))
        return [(labels, weight, [name for name, _ in frames])
                for labels, (weight,), frames in samples]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        url = urlsplit(self.path)
        query = {key: value for key, (value,) in parse_qs(url.query, errors="strict").items()}
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(url.path, query, self.headers, body, time.time())
        answer = self.server.answer(request) or Answer()
        request.status = answer.status
        self.server.requests.append(request)
        if answer is HANG:
            self.server.closing.wait()
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """A context manager. `answer(request)` gives an Answer, HANG, or None to accept it.

    With `listening=False` its port refuses connections until `listen()`.
    """

    def __init__(self, answer=lambda request: None, certificate=None, listening=True):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.answer, self.requests, self.closing = answer, [], threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        if listening:
            self.listen()

    def listen(self):
        self.server_activate()
        self._thread.start()

    def __exit__(self, *exception):
        self.closing.set()
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    def weights(self, label):
        """What it has accepted, by the value of a label."""
        weights = Counter()
        for request in self.accepted:
            for labels, weight, _ in request.samples:
                weights[labels.get(label)] += weight
        return weights


def make_certificate(path, name="IP:127.0.0.1"):
    """A self-signed one, with its key beside it."""
    run(needs.program("openssl"), "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=test",
        "-pkeyopt", "ec_paramgen_curve:prime256v1", "-addext", f"subjectAltName={name}",
        "-keyout", path.with_suffix(".key"), "-out", path)
    return path
