"""Find out whether the machine can give a student's process what it is allowed.

An error in that process proves nothing: the code may have raised it, or caught it. So the grader
tries to take the same things itself.
"""

import contextlib
import errno
import mmap
import tempfile
import threading
from pathlib import Path

from padgrade.execution.protocol import EnvironmentFailure
from padgrade.execution.sandbox import watch
from padgrade.formats.notes import Code

DISK_FULL = EnvironmentFailure(Code.DISK_FULL, "")
MEMORY = EnvironmentFailure(Code.MACHINE_SHORT, "memory")
OPEN_FILES = EnvironmentFailure(Code.MACHINE_SHORT, "open files")
THREADS = EnvironmentFailure(Code.MACHINE_SHORT, "threads")
BY_ERRNO = {errno.ENOMEM: MEMORY, errno.EMFILE: OPEN_FILES, errno.ENFILE: OPEN_FILES}

# What Python and its libraries say when they are refused something, or code that catches it.
SYMPTOMS = {
    DISK_FULL: (b"OSError",),
    MEMORY: (b"MemoryError", b"allocate memory", b"failed to map"),
    OPEN_FILES: (b"Too many open", b"No space left", b"No usable temporary", b"except OSError"),
    THREADS: (b"start new thread",),
}
ROUTINE_SHARE = 16  # with no symptom, the machine need only have this fraction of an allowance


def suspects(text: bytes) -> list[EnvironmentFailure]:
    """Return the shortages that some replies, or some code, have symptoms of."""
    return [each for each in SYMPTOMS if any(symptom in text for symptom in SYMPTOMS[each])]


def shortage(
    watchdog: watch.Watchdog, suspected: list[EnvironmentFailure]
) -> EnvironmentFailure | None:
    """Return what the machine is short of, if anything."""
    share = {each: 1 if each in suspected else ROUTINE_SHARE for each in SYMPTOMS}
    memory = watchdog.max_memory if MEMORY in suspected else watch.MAX_MEMORY // ROUTINE_SHARE
    try:
        if watchdog.is_disk_full():
            return DISK_FULL
        size = min(watchdog.disk_needed(), watch.MAX_FILE_SIZE // share[DISK_FULL])
        _write_files(watchdog.scratch.parent, watch.MAX_OPEN_FILES // share[OPEN_FILES], size)
        mmap.mmap(-1, memory, access=mmap.ACCESS_COPY).close()  # no page of it is touched
        _start_threads(watch.MAX_THREADS // share[THREADS])
    except OSError as error:
        return BY_ERRNO.get(error.errno or 0, DISK_FULL)
    except MemoryError:
        return MEMORY
    except RuntimeError:
        return THREADS
    return None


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
