"""Find out whether the machine can give a student's process what it is allowed.

An error in that process proves nothing: the code may have raised it, or caught it. So the grader
tries to take the same things itself.
"""

import contextlib
import errno
import mmap
import re
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from padgrade import code
from padgrade.execution.protocol import EnvironmentFailure
from padgrade.execution.sandbox import watch
from padgrade.formats.cells import Cell
from padgrade.formats.notes import Code

BUSY = EnvironmentFailure(Code.MACHINE_BUSY, "")
KILLED = EnvironmentFailure(Code.PROCESS_KILLED, "")
DISK_FULL = EnvironmentFailure(Code.DISK_FULL, "")
MEMORY = EnvironmentFailure(Code.MACHINE_SHORT, "memory")
OPEN_FILES = EnvironmentFailure(Code.MACHINE_SHORT, "open files")
THREADS = EnvironmentFailure(Code.MACHINE_SHORT, "threads")
BY_ERRNO = {errno.ENOMEM: MEMORY, errno.EMFILE: OPEN_FILES, errno.ENFILE: OPEN_FILES}

# Errors that a refusal may have raised. They only say how much to ask for.
REFUSED = (b"OSError", b"start new thread")
REFUSED_MEMORY = (b"MemoryError", b"allocate memory", b"failed to map")
ROUTINE_SHARE = 16  # with no such error, the machine need only have this fraction of an allowance
TIMING = re.compile(r"perf_counter|monotonic|\btime\(|\bnow\(|timeit|time_?out|default_timer", re.I)


def timed_cells(cells: list[Cell], helpers: str) -> Iterator[str]:
    """Yield the id of each cell that reads a clock, or uses a name from code that does."""
    names = code.names_bound(helpers) if TIMING.search(helpers) else set()
    for cell in cells:
        if TIMING.search(cell.source) or names & set(re.findall(r"\w+", cell.source)):
            names |= code.names_bound(cell.source)
            yield cell.id


def fault_behind(replies: bytes, watchdog: watch.Watchdog) -> EnvironmentFailure | None:
    """Return the machine's fault, if it has one that may have caused an error in these replies."""
    if b"TimeoutError" in replies and watchdog.was_starved():
        return BUSY
    was_refused = _has_any(replies, REFUSED + REFUSED_MEMORY)
    return shortage(watchdog, replies) if was_refused else None


def shortage(watchdog: watch.Watchdog, errors: bytes) -> EnvironmentFailure | None:
    """Return what the machine is short of, if anything. `errors` were raised, or may be caught."""
    share = 1 if _has_any(errors, REFUSED) else ROUTINE_SHARE
    routine_memory = watch.MAX_MEMORY // ROUTINE_SHARE
    memory = watchdog.max_memory if _has_any(errors, REFUSED_MEMORY) else routine_memory
    try:
        size = min(watchdog.disk_needed(), watch.MAX_FILE_SIZE // share)
        _write_files(watchdog.scratch.parent, watch.MAX_OPEN_FILES // share, size)
        mmap.mmap(-1, memory, access=mmap.ACCESS_COPY).close()  # no page of it is touched
        _start_threads(watch.MAX_THREADS // share)
    except OSError as error:
        return BY_ERRNO.get(error.errno or 0, DISK_FULL)
    except MemoryError:
        return MEMORY
    except RuntimeError:
        return THREADS
    return None


def _has_any(text: bytes, phrases: tuple[bytes, ...]) -> bool:
    return any(phrase in text for phrase in phrases)


def _write_files(folder: Path, count: int, size: int) -> None:
    """Open `count` new files, and write `size` bytes to one. Nothing else shows a quota."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(count)]
        files[0].write(bytes(size))


def _start_threads(count: int) -> None:
    finished = threading.Event()
    try:
        for _ in range(count):
            threading.Thread(target=finished.wait, daemon=True).start()
    finally:
        finished.set()
