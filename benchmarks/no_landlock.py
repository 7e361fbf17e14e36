"""Run a command as if the kernel had no Landlock: python no_landlock.py COMMAND..."""

import errno
import os
import sys

from padgrade.execution.sandbox import landlock, libc, seccomp


def hide_landlock() -> None:
    """From here on, this process and its children see a kernel that has none."""
    absent = seccomp.step(seccomp.RETURN, seccomp.FAIL_WITH | errno.ENOSYS)
    load = seccomp.step(seccomp.LOAD, seccomp.NUMBER)
    libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
    seccomp.install(load + seccomp.when(landlock.CREATE_RULESET, absent) + seccomp.YES)


if __name__ == "__main__":
    hide_landlock()
    os.execvp(sys.argv[1], sys.argv[1:])
