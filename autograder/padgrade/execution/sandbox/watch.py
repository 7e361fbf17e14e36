"""Enforce limits from outside the student's process, on every system."""

import os
import sys
import time
from pathlib import Path

import psutil

from padlib.language import N_, _

MAX_MEMORY = 2 * 2**30
MAX_THREADS = 64
MAX_FILES, MAX_DISK = 2_000, 256 * 2**20  # that the code adds to its scratch folder
INTERVAL = 0.05  # seconds between checks

OUT_OF_MEMORY = N_("used too much memory, and was stopped.")


class Watchdog:
    """Checks a process now and then. Time spent waiting for a busy machine does not count."""

    def __init__(
        self, pid: int, scratch: Path, given: dict[str, bytes], memory: int = MAX_MEMORY
    ) -> None:
        self.pid, self.scratch, self.max_memory = pid, scratch, memory
        self.max_files = MAX_FILES + sum(name.count("/") + 1 for name in given)
        self.max_disk = MAX_DISK + sum(map(len, given.values()))
        self.due = time.monotonic() + INTERVAL
        self.restart_clock()

    def restart_clock(self) -> None:
        """Start timing a new request."""
        self.worked = self.slept = 0.0
        self.cpu: float | None = None

    def check(self, seconds: float) -> str:
        """Return why the process must be stopped, or "". It may work, or sleep, for `seconds`."""
        if time.monotonic() < self.due:
            return ""
        self.due = time.monotonic() + INTERVAL
        try:
            process = psutil.Process(self.pid)
            if sys.platform == "win32":  # a venv's python.exe only starts the real one
                process = next(iter(process.children()), process)
            with process.oneshot():
                cpu, status = sum(process.cpu_times()[:2]), process.status()
                memory, threads = process.memory_info().rss, process.num_threads()
        except psutil.NoSuchProcess:
            return ""  # its pipe has closed too, which says so
        asleep = status not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        self.slept += INTERVAL * (asleep if sys.platform == "linux" else cpu == self.cpu)
        self.worked += 0 if self.cpu is None else cpu - self.cpu
        self.cpu = cpu
        if max(self.worked, self.slept) > seconds:
            words = _("was still running after {seconds:g} seconds, and was stopped.")
            return words.format(seconds=seconds)
        if memory > self.max_memory:
            return _(OUT_OF_MEMORY)
        if threads > MAX_THREADS:
            return _("started too many threads, and was stopped.")
        return _("wrote too much to the disk, and was stopped.") if self._too_full() else ""

    def _too_full(self) -> bool:
        files, size, folders = 0, 0, [str(self.scratch)]
        try:
            while folders and files <= self.max_files:
                for entry in os.scandir(folders.pop()):
                    files, size = files + 1, size + entry.stat(follow_symlinks=False).st_size
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            pass  # it changed as we looked
        except OSError:
            return True  # what cannot be measured cannot be allowed
        return files > self.max_files or size > self.max_disk
