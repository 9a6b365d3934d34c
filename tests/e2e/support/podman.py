"""Containers under podman."""

from support import needs
from support.process import run, wait_until
from support.runtime import Engine

# podman's default limits may be above the hard limits of the tests themselves.
SETTINGS = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'


class Podman(Engine):
    _run_options = ("--cgroups=no-conmon", "--pull=never")

    def _start(self):
        # crun, the default runtime, refuses hybrid cgroup hosts.
        self._command = [
            "env", "-u", "CONTAINER_HOST", "-u", "CONTAINER_CONNECTION", needs.program("podman"),
            "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none",
            "--storage-driver=overlay",
        ]
        super()._start()
        run(*self.prefix, "tee", "/etc/containers/containers.conf", input=SETTINGS)
        self._cleanup.callback(wait_until, self._is_idle, "podman's last processes to end")
        self._cleanup.callback(self.remove_containers)
        self._cleanup.callback(self, "pod", "rm", "--all", "--force", "--time=0", check=False)

    def _is_idle(self):
        """When a container ends, its conmon runs podman, which makes its folders anew."""
        return not run("pgrep", "--ns", self._holder_pid, "--nslist", "mnt", "conmon|podman",
                       check=False).stdout
