"""Limit and confine this process, with what Linux offers."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from padgrade.execution.sandbox import allowances, landlock, libc, seccomp
from padgrade.execution.sandbox.watch import MAX_FILE_SIZE, MAX_OPEN_FILES

ABOUT_ITSELF = ("maps", "stat", "statm", "status")  # in /proc/self, for psutil and the like
ON_LINUX = sys.platform == "linux"


def is_available() -> bool:
    """Return whether the system says that it has Landlock and seccomp."""
    return ON_LINUX and landlock.version() > 0 and seccomp.available()


def limit(memory: int) -> None:
    """Have the kernel limit what this process uses, and end it with its parent."""
    import resource

    with contextlib.suppress(OSError):  # if memory runs out, this process should go first
        Path("/proc/self/oom_score_adj").write_text("1000")
    for kind, wanted in {
        resource.RLIMIT_DATA: memory,
        resource.RLIMIT_FSIZE: MAX_FILE_SIZE,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }.items():
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
    for polite in (signal.SIGTERM, signal.SIGHUP):  # dying of one would look like its own crash
        signal.signal(polite, signal.SIG_IGN)
    libc.call("prctl", libc.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def confine(scratch: Path, readable: list[landlock.PathRule]) -> None:
    """Confine this process. If a step fails this raises, and no student's code runs."""
    libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
    own = [(str(scratch), landlock.CHANGE), (os.devnull, landlock.CHANGE)]
    own += [(f"/proc/self/{name}", landlock.READ) for name in ABOUT_ITSELF]
    landlock.restrict([*readable, *own])
    allowances.adapt_to_landlock(readable)
    seccomp.restrict()
    allowances.adapt_to_seccomp(scratch)
