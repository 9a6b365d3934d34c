"""Running as a user without privileges."""

import os
import shutil
from pathlib import Path

from support.paths import CGPERF
from support.process import run
from support.tools import Cgperf

NOBODY = 65534


class UnprivilegedUser:
    """`nobody` when the tests run as root, and otherwise whoever runs them.

    Commands start in `home`, which this user may write to. It cannot enter pytest's tmp_path.
    """

    def __init__(self, home):
        self.home = Path(home)
        self.prefix = ["env", "-C", self.home, f"HOME={self.home}"]
        if os.geteuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            self.prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    @property
    def cgperf(self):
        """A copy of cgperf, since the checkout may be out of this user's reach."""
        program = self.home / "cgperf"
        if not program.exists():
            shutil.copy(CGPERF, program)
        return Cgperf(program).via(*self.prefix)

    def run(self, *argv, **options):
        return run(*self.prefix, *argv, **options)
