"""Confine this process as far as the system allows, and say what that leaves unenforced."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from padgrade.execution.sandbox import allowances, landlock, libc, seccomp
from padgrade.execution.sandbox.watch import MAX_FILE_SIZE, MAX_OPEN_FILES

ABOUT_ITSELF = ("maps", "stat", "statm", "status")  # in /proc/self, for psutil and the like
ON_LINUX = sys.platform == "linux"


def gaps() -> list[str]:
    """List what students' code can do on this system that it should not."""
    version = landlock.version() if ON_LINUX else 0
    filtered = not allows_processes()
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


def allows_processes() -> bool:
    """Return whether students' code can start other processes on this system."""
    return not (ON_LINUX and seccomp.available())


def confine(scratch: Path, readable: list[landlock.PathRule], memory: int) -> None:
    """Confine this process, on Linux. If a step fails this raises, and no student's code runs."""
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
    libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
    if landlock.version():
        own = [(str(scratch), landlock.CHANGE), (os.devnull, landlock.CHANGE)]
        own += [(f"/proc/self/{name}", landlock.READ) for name in ABOUT_ITSELF]
        landlock.restrict([*readable, *own])
        allowances.adapt_to_landlock(readable)
    if seccomp.available():
        seccomp.restrict()
        allowances.adapt_to_seccomp(scratch)
