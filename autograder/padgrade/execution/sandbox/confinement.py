"""Confine this process as far as the system allows, and say what that leaves unenforced."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from padgrade.execution.sandbox import allowances, landlock, libc, seccomp

MAX_FILE_SIZE = 64 * 2**20
MAX_OPEN_FILES = 128
ABOUT_ITSELF = ("maps", "stat", "statm", "status")  # in /proc/self, for psutil and the like
ON_LINUX = sys.platform == "linux"


def gaps() -> list[str]:
    """What students' code can do here that it should not."""
    version = landlock.version() if ON_LINUX else 0
    filtered = ON_LINUX and seccomp.available()
    found = []
    if not version:
        found.append("read the course, the solutions, your home folder and your environment")
        found.append("change or delete any file that you can")
    elif version < 3:
        found.append("empty the files of installed Python packages" if filtered else "empty files")
    if not filtered:
        found.append("change the permissions and times of your files")
        found.append("open network connections")
        found.append("signal or stop the grader")
        found.append("start other processes, which escape the caps and may outlive it")
    return found


def confine(scratch: Path, readable: list[landlock.Rule], memory: int) -> None:
    """On Linux. If a step fails, so does this, and no student's code is run."""
    import resource

    with contextlib.suppress(OSError):  # if memory runs out, this process should go first
        Path("/proc/self/oom_score_adj").write_text("1000")
    for kind, most in {
        resource.RLIMIT_DATA: memory,
        resource.RLIMIT_FSIZE: MAX_FILE_SIZE,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }.items():
        hard = resource.getrlimit(kind)[1]
        least = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (least, least))
    libc.call("prctl", libc.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
    if landlock.version():
        own = [(str(scratch), landlock.CHANGE), (os.devnull, landlock.CHANGE)]
        own += [(f"/proc/self/{name}", landlock.READ) for name in ABOUT_ITSELF]
        landlock.restrict([*readable, *own])
        allowances.for_imports(readable)
    if seccomp.available():
        seccomp.restrict()
        allowances.for_the_filter(scratch)
