"""Containers under podman."""

from support import needs
from support.runtime import Engine


class Podman(Engine):
    # podman's default limits may be above the hard limits of the tests themselves.
    _run_options = ("--cgroups=no-conmon", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024",
                    "--pull=never")

    def _start(self):
        # crun, the default runtime, refuses hybrid cgroup hosts.
        self._command = [
            "env", "-u", "CONTAINER_HOST", "-u", "CONTAINER_CONNECTION", needs.program("podman"),
            "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none",
            "--storage-driver=overlay",
        ]
        super()._start()
        self._cleanup.callback(self.remove_containers)
