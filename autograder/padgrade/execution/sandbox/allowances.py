"""Let harmless code work in a confined process, and make each refusal a PermissionError.

None of this is a guard. Code that undoes it only meets the kernel's own refusals.
"""

import errno
import importlib
import multiprocessing.heap
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from padgrade.execution.sandbox.landlock import Rule
from padgrade.execution.sandbox.semaphores import SemLock
from padgrade.execution.sandbox.watch import MAX_THREADS

Function = Callable[..., Any]


def for_the_filter(scratch: Path) -> None:
    for name in ("chmod", "fchmod", "chown", "fchown", "lchown", "utime"):
        setattr(os, name, _overlooked(getattr(os, name), scratch))
    cores = min(os.cpu_count() or 1, MAX_THREADS // 4)  # a pool has a thread for each
    vars(os).update(
        link=_linking(os.link, scratch, is_symbolic=False),
        symlink=_linking(os.symlink, scratch, is_symbolic=True),
        truncate=_truncate,
        cpu_count=lambda: cores,
    )
    vars(importlib.import_module("_multiprocessing")).update(SemLock=SemLock)
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"  # so scikit-learn's n_jobs starts no process


def for_imports(opened: list[Rule]) -> None:
    """Python lists a folder to import from it, and Landlock would show all that is beneath it too.

    So a folder that is only partly open is listed from memory, with just its open parts.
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


def _overlooked(change: Function, scratch: Path) -> Function:
    """The filter cannot see paths, so it refuses these everywhere. But `shutil.copy` must work."""

    def attempt(path: Any, *arguments: Any, **keywords: Any) -> None:
        place = _place(path, keywords.get("dir_fd"))
        if not place.resolve().is_relative_to(scratch):
            change(path, *arguments, **keywords)
        place.lstat()  # which raises if there is no such file

    return attempt


def _linking(make: Function, scratch: Path, is_symbolic: bool) -> Function:
    """No link opens a closed file, but Landlock's error comes late or names another cause."""

    def attempt(src: Any, dst: Any, *arguments: Any, **keywords: Any) -> None:
        if is_symbolic:
            target = _place(dst, keywords.get("dir_fd")).parent / os.fsdecode(src)
        else:
            target = _place(src, keywords.get("src_dir_fd"))
        if not target.resolve().is_relative_to(scratch):
            _refuse(src)
        make(src, dst, *arguments, **keywords)

    return attempt


def _place(path: Any, folder: int | None) -> Path:
    """Either of them may be an open file's number."""
    if isinstance(path, int):
        return Path(f"/proc/self/fd/{path}")
    return Path("." if folder is None else f"/proc/self/fd/{folder}", os.fsdecode(path))


def _truncate(path: Any, length: int) -> None:
    """By way of opening the file, which every version of Landlock has a say in."""
    handle = os.dup(path) if isinstance(path, int) else os.open(path, os.O_WRONLY)
    try:
        os.ftruncate(handle, length)
    finally:
        os.close(handle)


def _refuse(command: Any) -> NoReturn:
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), command)
