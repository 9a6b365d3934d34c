"""Containers under runc."""

import contextlib
import json
import secrets
import shutil
import tempfile
from pathlib import Path

from support import needs
from support.process import run, start
from support.rootfs import make_rootfs
from support.runtime import Runtime

CPU_PERIOD_US = 100_000


class Container:
    """A bundle, ready to run any number of times. `argv` is the command that runs it."""

    def __init__(self, runc, name, bundle, cgroup_path):
        self._runc = runc
        self.name = name
        self.bundle = bundle
        self.rootfs = bundle / "rootfs"
        self.cgroup_path = cgroup_path
        self.argv = runc.argv("run", "--bundle", bundle, name)

    def run(self, **options):
        __tracebackhide__ = True
        return run(*self.argv, **options)

    @contextlib.contextmanager
    def start(self, **options):
        """Run it in the background for the length of a `with`, and give runc's Popen."""
        with start(*self.argv, **options) as process:
            try:
                yield process
            finally:
                self._runc("delete", "--force", self.name, check=False)

    def pid(self):
        """The host's pid of its first process, or None unless it is running."""
        result = self._runc("state", self.name, check=False)
        state = json.loads(result.stdout) if result.returncode == 0 else {}
        return state["pid"] if state.get("status") == "running" else None

    def delete(self):
        """Stop it, and delete its files."""
        self._runc("delete", "--force", self.name, check=False)
        shutil.rmtree(self.bundle)


class Runc(Runtime):
    def container(self, *command, name=None, files=None, parent=None, cgroup_path=None, binds=(),
                  quota_us=None, env=None, edit=None):
        """Prepare a container that runs `command`.

        files        as for make_rootfs
        parent       a Cgroup; the container's own is its child of the container's name
        cgroup_path  or any path, below a Cgroup that the test removes
        binds        host paths to mount read-only in the same place, or {inside: host path}
        quota_us     CPU time for each 100 ms
        edit         a function that changes the OCI configuration in place
        """
        name = name or f"test-{secrets.token_hex(4)}"
        cgroup_path = cgroup_path or f"{(parent or self.cgroup).path}/{name}"
        bundle = Path(tempfile.mkdtemp(dir=self._folder))
        make_rootfs(bundle / "rootfs", files)

        config = json.loads(self._default_config)
        config["root"]["readonly"] = False
        config["process"].update(terminal=False, args=[str(word) for word in command])
        config["process"]["env"] += [f"{key}={value}" for key, value in (env or {}).items()]
        config["mounts"] += _read_only_mounts(binds)
        linux = config["linux"]
        linux["cgroupsPath"] = cgroup_path
        if {"type": "cgroup"} not in linux["namespaces"]:
            linux["namespaces"].append({"type": "cgroup"})
        if quota_us:
            linux["resources"]["cpu"] = {"quota": quota_us, "period": CPU_PERIOD_US}
        if edit:
            edit(config)
        (bundle / "config.json").write_text(json.dumps(config))
        return Container(self, name, bundle, cgroup_path)

    def _start(self):
        self._command = [needs.program("runc")]
        super()._start()
        self("spec", "--bundle", self._folder)
        self._default_config = (self._folder / "config.json").read_text()


def _read_only_mounts(binds):
    sources = binds if isinstance(binds, dict) else {path: path for path in binds}
    return [
        {"destination": str(inside), "source": str(source), "options": ["bind", "ro"]}
        for inside, source in sources.items()
    ]
