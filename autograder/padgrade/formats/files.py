"""Files on disk: written whole, listed without their clutter, and named safely."""

import hashlib
import os
import sys
import unicodedata
from pathlib import Path

from pathvalidate import sanitize_filename
from pathvalidate.handler import ReservedNameHandler

from padgrade.formats.archives import Files, is_clutter, require_small
from padgrade.formats.notes import Code, Unreadable


def atomic_write(path: Path, text: str | bytes) -> None:
    """Write a file so that a reader sees all of the old one or all of the new one."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(data)
        if sys.platform == "win32" and path.exists():
            path.chmod(0o644)  # nbgrader makes its files read-only, and Windows keeps those
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def paths_in(folder: Path) -> dict[str, Path]:
    """By relative name, each file beneath `folder` but the clutter."""
    found = {}
    for parent, folders, names in os.walk(folder, onerror=_unless_absent):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        for path in (Path(parent, name) for name in sorted(names) if not is_clutter(name)):
            if path.is_file() or path.is_symlink():
                found[path.relative_to(folder).as_posix()] = path
    return found


def _unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def read_all(paths: dict[str, Path]) -> Files:
    """But for links, which could bring the solutions or any private file into a submission."""
    real = {name: path for name, path in paths.items() if not path.is_symlink()}
    if paths and not real:
        raise Unreadable(Code.FILE_IS_LINK)
    require_small(len(real), sum(path.stat().st_size for path in real.values()))
    return {name: path.read_bytes() for name, path in real.items()}


def digest(files: Files) -> str:
    parts = (ascii(name).encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def safe_name(name: str) -> str:
    """A name that is one file or folder on every system, and that nbgrader can work with.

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


def lessons_folder(language: str = "en") -> Path:
    """The student notebooks: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "notebooks"
    english = inside if inside.is_dir() else package.parents[1] / "notebooks"
    return english if language == "en" else english / language


def lesson_files(language: str) -> Files:
    """The start page, the lessons and the formula sheet, in order."""
    paths = sorted(lessons_folder(language).glob("[!.]*.*"))
    return {path.name: path.read_bytes() for path in paths}
