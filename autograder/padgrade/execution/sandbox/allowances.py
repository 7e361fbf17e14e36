"""Let harmless code work in a confined process, and make each refusal a PermissionError.

None of this is a guard. Code that undoes it only meets the kernel's own refusals.
"""

import _multiprocessing  # type: ignore[import-not-found]
import ctypes
import errno
import multiprocessing.heap
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from padgrade.execution.sandbox import libc
from padgrade.execution.sandbox.landlock import PathRule
from padgrade.execution.sandbox.watch import MAX_THREADS

Function = Callable[..., Any]

SEMAPHORE_SIZE = 128  # bytes: room for any C library's `sem_t`
_semaphores: list[object] = []  # kept for good, since one that is freed would be closed as a file


def adapt_to_seccomp(scratch: Path) -> None:
    """Replace the harmless functions whose system calls the filter refuses."""
    for name in ("chmod", "fchmod", "chown", "fchown", "lchown", "utime"):
        setattr(os, name, _ignored_in_scratch(getattr(os, name), scratch))
    cores = min(os.cpu_count() or 1, MAX_THREADS // 4)  # a pool has a thread for each
    vars(os).update(
        link=_links_in_scratch(os.link, scratch, is_symbolic=False),
        symlink=_links_in_scratch(os.symlink, scratch, is_symbolic=True),
        truncate=_truncate,
        cpu_count=lambda: cores,
    )
    vars(_multiprocessing).update(SemLock=SemLock)
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"  # so scikit-learn's n_jobs starts no process


def adapt_to_landlock(opened: list[PathRule]) -> None:
    """Let Python import from folders that are only partly open.

    Python lists a folder to import from it, and Landlock would show all that is beneath it too.
    So such a folder is listed from memory, with just its open parts.
    """
    real, searched = os.listdir, list(sys.path)

    def from_memory(path: Any = ".") -> Any:
        try:
            return real(path)
        except PermissionError:
            start = f"{os.path.realpath(path)}/"
            beneath = (each.removeprefix(start) for each, _ in opened if each.startswith(start))
            if names := {each.partition("/")[0] for each in beneath}:
                return sorted(names)
            raise

    def listdir(path: Any = ".") -> Any:
        return from_memory(path) if str(path) in searched else real(path)

    vars(sys.modules["posix"]).update(listdir=from_memory)  # for the import system
    vars(os).update(listdir=listdir)  # for `importlib.metadata`
    vars(os).update(rename=_or_by_copying(os.rename), replace=_or_by_copying(os.replace))


def _or_by_copying(move: Function) -> Function:
    """Let `move` work between folders, which Landlock's first version forbids."""

    def attempt(src: Any, dst: Any, **keywords: Any) -> None:
        try:
            move(src, dst, **keywords)
        except OSError as error:
            if error.errno != errno.EXDEV or keywords:
                raise
            is_folder = Path(os.fsdecode(src)).is_dir()
            (shutil.copytree if is_folder else shutil.copyfile)(src, dst)
            (shutil.rmtree if is_folder else os.remove)(src)

    return attempt


def _ignored_in_scratch(change: Function, scratch: Path) -> Function:
    """Make `change` do nothing in the scratch folder, so that `shutil.copy` works."""

    def attempt(path: Any, *arguments: Any, **keywords: Any) -> None:
        target = _full_path(path, keywords.get("dir_fd"))
        if not target.resolve().is_relative_to(scratch):
            change(path, *arguments, **keywords)
        target.lstat()  # which raises if there is no such file

    return attempt


def _links_in_scratch(make: Function, scratch: Path, is_symbolic: bool) -> Function:
    """Make a link that leads out fail at once. Landlock's own error comes late, or misleads."""

    def attempt(src: Any, dst: Any, *arguments: Any, **keywords: Any) -> None:
        if is_symbolic:
            target = _full_path(dst, keywords.get("dir_fd")).parent / os.fsdecode(src)
        else:
            target = _full_path(src, keywords.get("src_dir_fd"))
        if not target.resolve().is_relative_to(scratch):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), src)
        make(src, dst, *arguments, **keywords)

    return attempt


def _full_path(path: Any, folder: int | None) -> Path:
    """Join a folder and a path, either of which may be a file descriptor."""
    if isinstance(path, int):
        return Path(f"/proc/self/fd/{path}")
    return Path("." if folder is None else f"/proc/self/fd/{folder}", os.fsdecode(path))


def _truncate(path: Any, length: int) -> None:
    """Truncate a file by opening it, which every version of Landlock controls."""
    handle = os.dup(path) if isinstance(path, int) else os.open(path, os.O_WRONLY)
    try:
        os.ftruncate(handle, length)
    finally:
        os.close(handle)


class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """The lock under all of multiprocessing's, in this process's own memory.

    It is usually a file in /dev/shm, which the whole machine shares. Students' code can start no
    process, so a lock that works between threads is enough.
    """

    def __new__(cls, kind: int, value: int, maxvalue: int, _name: str, _unlink: bool) -> Any:
        memory = ctypes.create_string_buffer(SEMAPHORE_SIZE)
        libc.call("sem_init", ctypes.addressof(memory), False, value)
        lock = cls._rebuild(ctypes.addressof(memory), kind, maxvalue, None)
        _semaphores.append((lock, memory))
        return lock
