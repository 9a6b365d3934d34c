"""What runc, podman and Docker have in common here: a private view of the machine."""

import contextlib
import tempfile
from pathlib import Path

from support import needs
from support.cgroups import Cgroup
from support.process import run, start
from support.rootfs import make_rootfs

_MOUNT_SCRATCH_FOLDERS = """
mkdir var-lib
mount --bind var-lib /var/lib
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
for top in etc opt; do
    mkdir $top $top-work
    mount -t overlay overlay -o "lowerdir=/$top,upperdir=$PWD/$top,workdir=$PWD/$top-work" /$top
done
echo ready
exec sleep infinity
"""


class Runtime:
    """A container runtime in mount and network namespaces of its own; a context manager.

    There it keeps its files in the usual places (/run, /var/lib), and the machine's own are out
    of reach. `runtime(*arguments)` runs its command line. To let cgperf see the same files, run
    it as `cgperf.via(*runtime.prefix)`. Containers go below `cgroup` unless told otherwise.
    """

    def __enter__(self):
        needs.root()
        with contextlib.ExitStack() as self._cleanup:
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self.destroy()

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return run(*self.argv(*arguments), **options)

    def argv(self, *arguments):
        """The runtime's command line, for use from anywhere: as cgperf's COMMAND, say."""
        return [*self.prefix, *self._command, *arguments]

    def destroy(self):
        """Stop the runtime and its containers, and delete their files and cgroups."""
        self._cleanup.close()

    def _start(self):
        """Subclasses extend this, and set `_command`."""
        enter = self._cleanup.enter_context
        self._folder = Path(enter(tempfile.TemporaryDirectory(prefix="cgperf-runtime-")))
        self.cgroup = enter(Cgroup())
        holder = enter(start("unshare", "--mount", "--net", "sh", "-ec", _MOUNT_SCRATCH_FOLDERS,
                             cwd=self._folder))
        assert holder.stdout.readline() == "ready\n", holder.stderr.read()
        self._holder_pid = holder.pid
        # Entering a mount namespace moves to its root folder, so find the way back.
        self.prefix = ["sh", "-c", 'exec nsenter -t $0 -m -n env -C "$PWD" "$@"', str(holder.pid)]


class Engine(Runtime):
    """A runtime with images and Docker's command line."""

    _run_options = ()

    def import_image(self, name, files=None):
        """Make an image from busybox and `files`, which are as for make_rootfs. Gives `name`."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            run("tar", "-cf", f"{folder}/image.tar", "-C",
                make_rootfs(Path(folder, "rootfs"), files), ".")
            self("import", f"{folder}/image.tar", name)
        return name

    def run_argv(self, *arguments, parent=None):
        """The command line of `run ARGUMENTS`, with no network, below the Cgroup `parent`."""
        return self.argv("run", "--network=none", f"--cgroup-parent={(parent or self.cgroup).path}",
                         *self._run_options, *arguments)

    def run(self, *arguments, parent=None, **options):
        __tracebackhide__ = True
        return run(*self.run_argv(*arguments, parent=parent), **options)

    def remove_containers(self):
        if containers := self("ps", "--all", "--quiet").stdout.split():
            self("kill", *containers, check=False)
            self("rm", "--force", *containers, check=False)
