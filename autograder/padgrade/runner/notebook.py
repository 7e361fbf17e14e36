"""A notebook's cells, and the part that each plays."""

import ast
import functools
import json
import re
import zlib
from dataclasses import dataclass, field
from typing import Any

from padgrade.exercises import EXERCISES
from padgrade.runner import code
from padlib.language import LANGUAGES

Cell = dict[str, Any]  # as in the .ipynb format, with `source` as one string
TRANSLATIONS = "translations"  # a key in an instructor's cell: its text in the other languages
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


@dataclass
class Submitted:
    """What is kept of a student's file."""

    cells: list[Cell]
    is_script: bool = False
    released: dict[str, Any] = field(default_factory=dict)  # see `mark_as_released`
    pasted: dict[str, dict[str, str]] = field(default_factory=dict)  # pictures in its Markdown


def as_file(cells: list[Cell]) -> bytes:
    """An .ipynb, without nbformat's slow validation."""
    versions = {"nbformat": 4, "nbformat_minor": 5}
    return json.dumps({"cells": cells, "metadata": {"kernelspec": KERNEL}, **versions}).encode()


def fingerprint(source: str) -> int:
    return zlib.crc32(source.strip().encode())


def release_key(cell: Cell) -> str:
    return str(nbgrader(cell, "grade_id") or cell.get("id"))


def language_of(cells: list[Cell]) -> str:
    """A translated lesson chooses its language in its first code cell."""
    sources = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    chosen = re.findall(r"^(?:padlib\.)?set_language\(.(\w+).\)", sources, re.MULTILINE)
    return next((str(name) for name in reversed(chosen) if name in LANGUAGES), "en")


def mark_as_released(notebook: Any) -> None:
    """Record what each cell held, so that a later change of ours is not taken for the student's."""
    cells = [c for c in notebook["cells"] if nbgrader(c, "grade_id") or c["cell_type"] != "code"]
    released = {release_key(cell): fingerprint(cell["source"]) for cell in cells}
    notebook["metadata"].setdefault("padgrade", {"format": 1})["released"] = released


def nbgrader(cell: Cell, key: str) -> Any:
    return cell["metadata"].get("nbgrader", {}).get(key)


def is_test(cell: Cell) -> bool:
    graded = nbgrader(cell, "grade") and not nbgrader(cell, "solution")
    return bool(graded and cell["cell_type"] == "code")


def has_tag(cell: Cell, tag: str) -> bool:
    return tag in cell["metadata"].get("tags", [])


def exercise_name(cell: Cell) -> str | None:
    """The exercise that one of the instructor's test cells checks, if it is one of ours."""
    return split_test(cell["source"])[0] if is_test(cell) else None


def mark_name(cell: Cell) -> str:
    """What exports and `course.toml` call a graded cell."""
    return exercise_name(cell) or nbgrader(cell, "grade_id")


@functools.cache
def split_test(source: str) -> tuple[str | None, str]:
    """The exercise in a test's one `check` call, and the rest of the test."""
    try:
        statements = [ast.unparse(statement) for statement in ast.parse(source).body]
    except SyntaxError:  # it may have magics
        return None, source
    calls = {line: re.fullmatch(r"check\('?(\w+)'?\)", line) for line in statements}
    checks = {line: call[1] for line, call in calls.items() if call and call[1] in EXERCISES}
    if len(checks) != 1:
        return None, source
    return next(iter(checks.values())), "\n".join(s for s in statements if s not in checks)


def graded_cells(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if nbgrader(cell, "grade") or nbgrader(cell, "task")]


def answers(cells: list[Cell]) -> dict[str, list[Cell]]:
    """By grade id, for each graded cell: the student's cells that it gives marks for."""
    found, since_last = {}, []
    for cell in cells:
        if nbgrader(cell, "solution") or nbgrader(cell, "task"):
            since_last.append(cell)
        if nbgrader(cell, "grade") or nbgrader(cell, "task"):
            name = exercise_name(cell)
            elsewhere = [c for c in cells if name and defines(c, name) and c not in since_last]
            found[nbgrader(cell, "grade_id")], since_last = since_last + elsewhere, []
    return found


def text_of(cells: list[Cell]) -> str:
    return "\n\n".join(dict.fromkeys(cell["source"] for cell in cells)).strip()


def defines(cell: Cell, name: str) -> bool:
    return cell["cell_type"] == "code" and name in code.defined(cell["source"])


def is_base64(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Za-z0-9+/=\n]+", value))


def writable(value: object) -> str:
    """Text that any file can hold. Students' files and file names may hold half a character."""
    return str(value).encode(errors="replace").decode()
