"""Files on FUSE get their names, and a server that hangs does not stall the recorder."""

import shutil
from pathlib import Path

import pytest

from support import names, needs

pytestmark = [pytest.mark.root, pytest.mark.timeout(60)]

# The server stays stopped until the recorder has ended, as a child of the shell that runs both.
SERVE = """bindfs -f store root/tmp & server=$!
           trap 'kill -KILL $server' EXIT
           until mountpoint -q root/tmp; do kill -0 $server; sleep 0.01; done
           export server"""
HANG = """kill -STOP $server
          while grep -qv ') T ' /proc/$server/task/*/stat; do sleep 0.01; done"""


@pytest.fixture(autouse=True)
def files(programs):
    needs.program("bindfs")
    if not Path("/dev/fuse").exists():
        pytest.skip("there is no /dev/fuse")
    Path("root/tmp").mkdir(parents=True)
    Path("store").mkdir()
    shutil.copy(programs.build("toy_jit.c", "-static"), "root/toy")
    shutil.copy(programs.burner("work_served", "-static"), "store/app")


def record(cgperf, script, *options, before=":"):
    served = cgperf.via("unshare", "--mount", "sh", "-ec", f'{SERVE}\n{before}\n"$@"', "sh")
    served("record", *options, "--", "sh", "-ec", script)
    return cgperf.samples("perf.data")


def test_a_server_that_answers_is_used(cgperf):
    samples = record(cgperf, "root/tmp/app 0.2; chroot root /toy map make=served run=0.2")
    names.assert_named(names.having(samples, comm="app"), "work_served")
    assert names.functions(names.having(samples, comm="served"))["served"] > 50


def test_a_tmp_that_hangs(cgperf):
    samples = record(cgperf, "chroot root /toy make=unlisted run=0.2", before=HANG)
    names.assert_unknown(names.having(samples, comm="unlisted"))
    assert "did not answer" in cgperf("report").stdout


def test_a_program_whose_server_hung_before_the_recording(cgperf, cgroup):
    running = f"""sh -c 'echo $$ > {cgroup.directory}/cgroup.procs; exec root/tmp/app 50' >&- 2>&- &
                  until [ "$(cut -d' ' -f14 /proc/$!/stat)" -gt 2 ]; do sleep 0.01; done
                  {HANG}"""
    samples = record(cgperf, "sleep 2", "--cgroup", cgroup.path, before=running)
    names.assert_unknown(names.having(samples, comm="app"))
    assert "did not answer" in cgperf("report").stdout
