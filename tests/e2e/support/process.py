"""Running commands, and waiting for conditions. Arguments may be paths and numbers."""

import contextlib
import os
import shlex
import signal
import subprocess
import time


@contextlib.contextmanager
def start(*argv, env=None, text=True, **options):
    """Run a command in the background for the length of a `with`, and give its Popen.

    It gets a process group of its own, which is killed at the end unless the command has been
    waited for. `env` adds to the environment; the other options are Popen's.
    """
    options = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "errors": "backslashreplace" if text else None,
        **options,
    }
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    words = [word if isinstance(word, bytes) else str(word) for word in argv]
    with subprocess.Popen(words, env=environment, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def run(*argv, check=True, input=None, timeout=None, **options):
    """Run a command to its end and give a CompletedProcess. Takes the options of `start`.

    The output is text unless `text=False`. A status other than 0 fails the test unless
    `check=False`. The failure shows stderr; for a build tool, which complains on stdout, pass
    `stderr=STDOUT` to see both.
    """
    __tracebackhide__ = True
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with start(*argv, **options) as process:
        stdout, stderr = process.communicate(input, timeout)
    if check and process.returncode != 0:
        command = shlex.join(map(os.fsdecode, process.args))
        errors = stdout if options.get("stderr") == subprocess.STDOUT else stderr
        raise AssertionError(f"{command}\nended with status {process.returncode}:\n{errors}")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def shell_line(*argv):
    """Quote a command for use in a shell script."""
    return shlex.join(map(str, argv))


def wait_until(condition, what="the condition", timeout=60):
    """Call `condition` until it gives something true, and give that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return result
