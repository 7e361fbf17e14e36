"""Small things that every part of the course needs, and that load quickly."""

import codecs
import difflib
import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from padgrade.runner.archives import Files, guess_encoding, is_clutter, require_small
from padgrade.runner.notes import Unreadable

FORMAT = 1  # of the JSON files that are kept in a course
MOST_TEXT = 20 * 2**20  # bytes in a settings file, a roster or a grade sheet


class CourseError(Exception):
    """Something that the user can mend. The message names the cause and the cure."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """
    >>> suggestion("grase", ["grace", "cap"]), suggestion("x", ["grace", "cap"])
    ('Did you mean grace?', 'Choose from: grace, cap.')
    """
    known = {choice.lower(): choice for choice in choices}
    starts = [choice for choice in known if choice.startswith(word.lower()) and word]
    if close := starts or difflib.get_close_matches(word.lower(), known, 1):
        return f"Did you mean {known[close[0]]}?"
    return f"Choose from: {', '.join(list(known.values())[:40])}."


def decode(path: Path) -> tuple[str, str]:
    """A text file, and the encoding that gives its very bytes back, with `surrogateescape`."""
    with path.open("rb") as file:
        data = file.read(MOST_TEXT + 1)
    if len(data) > MOST_TEXT:
        raise CourseError(f"{path} is over {MOST_TEXT >> 20} MB. Is it the right file?")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise CourseError(f"{path} is a workbook or a zip, not text. Save it as CSV (UTF-8).")
    found: str = json.detect_encoding(data)
    if found in ("utf-16", "utf-32"):  # the byte order mark stays in the text
        found += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    elif found.startswith("utf-8"):
        found = "utf-8" if found == "utf-8-sig" else guess_encoding(data, otherwise="cp1252")
    for encoding in (found, "latin-1"):
        try:
            text = data.decode(encoding, "surrogateescape")
            if text.encode(encoding, "surrogateescape") == data:
                break
        except UnicodeError:
            continue
    return text, encoding


def read_text(path: Path) -> str:
    """A text file, however it was saved."""
    return re.sub(r"\r+\n?", "\n", decode(path)[0].strip("\ufeff\x1a\0"))


def store(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"format": FORMAT, **content}))


def stored(path: Path) -> dict[str, Any]:
    """What `store` wrote; nothing if the file is missing or damaged."""
    try:
        content = dict(json.loads(path.read_bytes()))
        later = content.pop("format") > FORMAT
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}
    if later:
        raise CourseError(f"{path} is from a later padgrade. Upgrade to read it.")
    return content


def write_whole(path: Path, text: str | bytes) -> None:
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
        raise Unreadable("it is a link to a file; put the file itself there")
    require_small(len(real), sum(path.stat().st_size for path in real.values()))
    return {name: path.read_bytes() for name, path in real.items()}


def lessons_folder(language: str = "en") -> Path:
    """The student notebooks: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "notebooks"
    english = inside if inside.is_dir() else package.parents[1] / "notebooks"
    return english if language == "en" else english / language


def copy_lessons(folder: Path, language: str) -> tuple[list[Path], list[Path]]:
    """Copy the lessons into `folder`, never over a file. Returns the new ones and the kept ones."""
    folder.mkdir(parents=True, exist_ok=True)
    copied, kept = [], []
    for lesson in sorted(lessons_folder(language).glob("[!.]*.*")):
        target = folder / lesson.name
        try:
            with target.open("xb") as file:
                file.write(lesson.read_bytes())
            copied.append(target)
        except FileExistsError:
            kept.append(target)
    return copied, kept
