"""A limit on each phase of a test, so that one hang does not stop the run."""

import contextlib
import signal

import pytest

DEFAULT_SECONDS = 180


@contextlib.contextmanager
def time_limit(item):
    marker = item.get_closest_marker("timeout")
    seconds = marker.args[0] if marker else DEFAULT_SECONDS
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"timed out after {seconds} s"))
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
