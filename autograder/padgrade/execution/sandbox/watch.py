"""Enforce limits from outside the student's process, on every system."""

import contextlib
import errno
import functools
import math
import os
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from padlib.language import N_, _

MAX_MEMORY = 2 * 2**30
MAX_THREADS, MAX_OPEN_FILES = 64, 128
MAX_FILES, MAX_DISK = 2_000, 256 * 2**20  # that the code adds to its scratch folder
MAX_FILE_SIZE = 64 * 2**20
MIN_FREE = 2**16  # bytes: a disk with less is full, whoever writes to it
INTERVAL = 0.05  # seconds between checks
# A thread in one of these states is working, or would be if the machine let it.
AWAKE = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP, psutil.STATUS_STOPPED)

OUT_OF_MEMORY = N_("used too much memory, and was stopped.")


class Overheads(NamedTuple):
    """What a sandbox adds to the cost of running code, which is not counted against the code."""

    slowdown: float = 1
    memory: int = 0  # bytes


class Watchdog:
    """Checks a process now and then. Time spent waiting for a busy machine does not count."""

    def __init__(
        self,
        pid: int,
        scratch: Path,
        memory: int = MAX_MEMORY,
        may_fork: bool = False,
        overheads: Overheads = Overheads(),  # noqa: B008
    ) -> None:
        self.overheads = overheads
        self.pid, self.scratch, self.max_memory, self.may_fork = pid, scratch, memory, may_fork
        os.utime(scratch, (0, 0))  # so that even a file that has come and gone leaves a trace
        self.given = _usage(scratch)
        self.due = time.monotonic() + INTERVAL
        self.restart_clock()

    def restart_clock(self) -> None:
        """Start timing a new request."""
        self.began, self.worked, self.slept = time.monotonic(), 0.0, 0.0
        self.cpu: float | None = None

    def was_starved(self) -> bool:
        """Return whether the machine has kept this request waiting for much of its time."""
        elapsed = time.monotonic() - self.began
        used = self.worked * self.overheads.slowdown + self.slept
        return elapsed - used > max(elapsed / 4, 4 * INTERVAL)

    def check(self, seconds: float) -> str:
        """Return why the process must be stopped, or "". It may work, or sleep, for `seconds`."""
        if time.monotonic() < self.due:
            return ""
        self.due = time.monotonic() + INTERVAL
        try:
            process = psutil.Process(self.pid)
            family = [process, *(process.children(recursive=True) if self.may_fork else [])]
            cpu = sum(sum(each.cpu_times()[:4]) for each in family) * _cpu_unit()
            memory = max(each.memory_info().rss for each in family)
            threads = max(each.num_threads() for each in family)
            if sys.platform == "linux":
                is_awake = any(map(_is_awake, family))
            else:  # nothing says whether it wants a processor, but it would have taken a free one
                is_awake = not _has_idle_core() or cpu != self.cpu
        except (psutil.NoSuchProcess, psutil.AccessDenied):  # the second is macOS's, as it exits
            return ""  # its pipe has closed too, which says so
        self.slept += 0 if is_awake else INTERVAL
        self.worked += 0 if self.cpu is None else (cpu - self.cpu) / self.overheads.slowdown
        self.cpu = cpu
        if max(self.worked, self.slept) > seconds:
            words = _("was still running after {seconds:g} seconds, and was stopped.")
            return words.format(seconds=seconds)
        if memory > self.max_memory + self.overheads.memory:
            return _(OUT_OF_MEMORY)
        if threads > MAX_THREADS:
            return _("started too many threads, and was stopped.")
        return _("wrote too much to the disk, and was stopped.") if self._room() < 0 else ""

    def disk_needed(self) -> int:
        """Return how many bytes must be free for the code to run as it would on an empty disk."""
        room = self._room()
        is_writing = room != MAX_DISK or self.scratch.stat().st_mtime != 0
        return int(max(room, 0)) if is_writing else MIN_FREE

    def is_disk_full(self) -> bool:
        """Return whether the disk has less room than the code needs and is allowed."""
        free = shutil.disk_usage(self.scratch.parent).free
        return free < MAX_DISK and free < self.disk_needed()

    def _room(self) -> float:
        """Return the bytes that are left of its allowance: below 0 if it is over either limit."""
        files, size = _usage(self.scratch, self.given[0] + MAX_FILES)
        return MAX_DISK - (size - self.given[1]) if files - self.given[0] <= MAX_FILES else -1


@functools.cache
def _cpu_unit() -> int:
    """Return psutil's unit of CPU time, in seconds. Under Rosetta it is 42: see its issue 2411."""
    return round(time.process_time() / sum(psutil.Process().cpu_times()[:2])) or 1


def _has_idle_core() -> bool:
    """Return whether half a core or more has been idle since this thread last asked."""
    return (100 - psutil.cpu_percent()) * (psutil.cpu_count() or 1) >= 50


def _is_awake(process: psutil.Process) -> bool:
    """Return whether any of its threads wants a processor. Linux shows each as a process."""
    for thread in process.threads():
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(thread.id).status() in AWAKE:
                return True
    return False


def _usage(folder: Path, most_files: float = math.inf) -> tuple[float, int]:
    """Return how many files a folder holds, counting little past `most_files`, and their bytes."""
    files, size, folders = 0, 0, [str(folder)]
    try:
        while folders and files <= most_files:
            for entry in os.scandir(folders.pop()):
                files, size = files + 1, size + entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    except (FileNotFoundError, NotADirectoryError):
        pass  # it changed as we looked
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # the machine's fault
        return math.inf, size  # what cannot be measured cannot be allowed
    return files, size
