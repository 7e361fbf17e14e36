"""Limit and confine this process, with what Linux offers."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from padgrade.execution.sandbox import allowances, landlock, libc, seccomp
from padgrade.execution.sandbox.watch import MAX_FILE_SIZE, MAX_OPEN_FILES

ABOUT_ITSELF = ("maps", "stat", "statm", "status")  # in /proc/self, for psutil and the like
MAX_USES = 50  # of a ruleset, so that the rules for ended children do not pile up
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


class Confiner:
    """Confines the children of a fork server, which live one at a time.

    They share a ruleset, since its hundreds of rules take longer to add than most cells to run.
    Each child adds rules for its own files, which are gone before the next is forked.
    """

    def __init__(self) -> None:
        self.readable: list[landlock.PathRule] = []
        self.ruleset, self.uses = landlock.new_ruleset(), 0
        seccomp.common_rules()

    def prepare(self, readable: list[landlock.PathRule]) -> None:
        """In the server, make ready for a child that may read these paths."""
        if readable != self.readable or self.uses == MAX_USES:
            os.close(self.ruleset)
            self.readable, self.ruleset, self.uses = readable, landlock.new_ruleset(), 0
            landlock.add_rules(self.ruleset, readable)
        self.uses += 1

    def confine(self, scratch: Path) -> None:
        """In the child, confine it. If a step fails this raises, and no student's code runs."""
        libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
        own = [(str(scratch), landlock.CHANGE), (os.devnull, landlock.CHANGE)]
        own += [(f"/proc/self/{name}", landlock.READ) for name in ABOUT_ITSELF]
        landlock.add_rules(self.ruleset, own)
        landlock.restrict(self.ruleset)
        allowances.adapt_to_landlock(self.readable)
        seccomp.restrict()
        allowances.adapt_to_seccomp(scratch)
