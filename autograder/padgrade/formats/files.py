"""Write files atomically, list them without their clutter, and name them safely."""

import functools
import hashlib
import io
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import msgspec
from pathvalidate import sanitize_filename
from pathvalidate.handler import ReservedNameHandler

from padgrade.errors import CourseError
from padgrade.formats.notes import Code, Unreadable

MAX_BYTES = 150 * 2**20  # of all that one student hands in, packed or unpacked
MAX_FILES = 10_000
# In characters. Windows takes 259, and macOS 1023 bytes.
MAX_PATH = 4095 if sys.platform == "linux" else 255
RECORD_FORMAT = 1
CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
# Platforms put the student's name first, and people with one name may give "." as the other.
HIDDEN = re.compile(r"\._|\.(?!.*_\d+_(assignsubmission|\d+)_)")

Files = dict[str, bytes]  # by relative path, with forward slashes


def atomic_write(path: Path, text: str | bytes) -> None:
    """Write a file so that a reader sees all of the old one or all of the new one.

    A file that exists keeps its permissions, and a new one gets the umask's.
    """
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    # Only the name comes from tempfile, whose own files ignore the umask. Mode "x" makes that safe.
    partial = Path(tempfile.mktemp(".partial", ".", path.parent))
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
        _allow_deleting(path)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def delete(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    for each in (path, *path.rglob("*")):
        _allow_deleting(each)
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _allow_deleting(path: Path) -> None:
    if sys.platform == "win32" and path.exists():
        path.chmod(0o644)  # nbgrader makes its files read-only, and Windows keeps those


def write_record(path: Path, content: object) -> None:
    """Write a small JSON file of ours, with its version."""
    atomic_write(path, json.dumps({"format": RECORD_FORMAT, **msgspec.to_builtins(content)}))


def read_record(path: Path) -> dict[str, Any]:
    """Return what `write_record` wrote, or {} if there is no file. A damaged one is an error."""
    try:
        content = dict(json.loads(path.read_bytes()))
        is_later = content["format"] > RECORD_FORMAT
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError):
        raise CourseError(f"{path} is damaged. Restore it from a copy, or delete it.") from None
    if is_later:
        raise CourseError(f"{path} is from a later padgrade. Upgrade to read it.")
    return content


def is_inside(path: Path, folder: Path) -> bool:
    """Return whether a path is a folder or is beneath it, through any link.

    macOS ignores capitals and how accents are encoded, and `resolve` leaves both as they are.
    """
    inner, outer = (_folded(str(each.resolve())) for each in (path, folder))
    return Path(inner).is_relative_to(outer)


def as_listed(path: Path) -> Path:
    """Return a path with its last name spelt as its folder lists it, if it exists."""
    if not path.exists():
        return path
    alike = [each for each in path.parent.iterdir() if _folded(each.name) == _folded(path.name)]
    return alike[0] if len(alike) == 1 else path


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def is_clutter(name: str) -> bool:
    """Whether a system or an editor left this file: a checkpoint, a thumbnail or the like."""
    if "/" in name:
        return any(map(is_clutter, name.split("/")))
    return name in CLUTTER or (name not in (".", "..") and bool(HIDDEN.match(name)))


def require_small(count: int, size: int) -> None:
    """Raise `Unreadable` if a submission has too many files or bytes."""
    if count > MAX_FILES:
        raise Unreadable(Code.TOO_MANY_FILES, MAX_FILES)
    if size > MAX_BYTES:
        raise Unreadable(Code.TOO_LARGE, MAX_BYTES >> 20)


def paths_in(folder: Path) -> dict[str, Path]:
    """Return each file beneath `folder` but the clutter, by relative name."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((each.name, each) for each in listing if not is_clutter(each.name))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    found: dict[str, Path] = {}
    beneath: dict[str, Path] = {}
    for name, entry in entries:
        path = folder / name
        if entry.is_dir(follow_symlinks=False):
            beneath |= {f"{name}/{inner}": file for inner, file in paths_in(path).items()}
        elif entry.is_file(follow_symlinks=False) or (entry.is_symlink() and not path.is_dir()):
            found[name] = path
    return found | beneath


def read_all(paths: dict[str, Path]) -> Files:
    """Read these files, except links, which could bring any private file into a submission."""
    stats = {name: path.lstat() for name, path in paths.items()}
    real = {name: each.st_size for name, each in stats.items() if not stat.S_ISLNK(each.st_mode)}
    if paths and not real:
        raise Unreadable(Code.FILE_IS_LINK)
    require_small(len(real), sum(real.values()))
    return {name: _read_unbuffered(paths[name]) for name in real}


def _read_unbuffered(path: Path) -> bytes:
    with io.FileIO(path) as file:  # for a small file, in half the time of `read_bytes`
        return file.readall()


def digest(files: Files) -> str:
    """Return a hash of these files and their names. It is stored, so it must never change."""
    parts = (ascii(name).encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(parts)).hexdigest()


@functools.lru_cache(2**15)  # the same names are asked about for each row and each student
def safe_name(name: str) -> str:
    """Return a name that is one file or folder on every system, and that nbgrader accepts.

    >>> safe_name("../x"), safe_name("Doe, 陳 "), safe_name(".."), safe_name("[con]")
    ('_x', 'Doe, 陳', '_', '_con_')
    """
    name = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
    name = name.replace("[", "_").replace("]", "_")  # nbgrader would take them for a pattern
    # Only Windows reserves names such as "con", and elsewhere a student may have that folder.
    reserved = None if sys.platform == "win32" else ReservedNameHandler.as_is
    safe = sanitize_filename(
        name, "_", max_len=200, fs_encoding="utf-8", reserved_name_handler=reserved
    )
    return safe.strip(". ") or "_"


def room_in(folder: Path) -> int:
    """Return how long a path within `folder` may be, with some to spare for numbering copies."""
    return max(MAX_PATH - len(str(folder)) - 30, 20)


def shortened(path: str, room: int) -> str:
    """Return a path of safe names that fits: without its folders, and then without its middle.

    >>> shortened("a/b.py", 9), shortened("folder/b.py", 9), shortened("a/homework.py", 9)
    ('a/b.py', 'b.py', 'home~k.py')
    """
    name, half = path if len(path) <= room else path.rpartition("/")[2], (room - 1) // 2
    return name if len(name) <= room else f"{name[:half]}~{name[-half:]}"
