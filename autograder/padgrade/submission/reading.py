"""Read a student's file, a notebook or a script exported from one, whatever its name."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from padgrade.formats import checks, code
from padgrade.formats.cells import FEEDBACK, FORMAT, Cell, CellType, Role
from padgrade.formats.notes import Code, Unreadable
from padgrade.formats.text import as_text, is_base64, tidy, writable

MAX_CELLS = 2_000
MAX_CODE = 2 * 2**20  # characters in all the code cells
MAX_NESTING = 100
MAX_PASTED = 20 * 2**20  # characters of pictures that are kept for the marker

_MARKER = re.compile(r"^# ?(?:In ?\[.*\]:?|%%.*)$", re.MULTILINE)  # nbconvert's and jupytext's
_STRING = re.compile(r'^"""(.*?)("""$|\Z)', re.MULTILINE | re.DOTALL)
CONFLICT = re.compile(r"^<{7}( .*)?$", re.MULTILINE)


@dataclass
class Submitted:
    """What is kept of a student's file."""

    cells: list[Cell]
    is_script: bool = False
    released: dict[str, Any] = field(default_factory=dict)  # see `mark_as_released`
    pasted: dict[str, dict[str, str]] = field(default_factory=dict)  # pictures in its Markdown
    is_from_later: bool = False  # a later padgrade than this one released it


def read(data: bytes) -> Submitted:
    if data.startswith(b"%PDF"):
        raise Unreadable(Code.FILE_IS_PDF)
    text = as_text(data).strip("\0\x1a\ufeff \t\r\n")
    if not text:
        raise Unreadable(Code.FILE_EMPTY)
    if text.startswith(("{", "<<<<<<<")) and CONFLICT.search(text):
        raise Unreadable(Code.FILE_CONFLICT)
    if text.startswith("<"):
        raise Unreadable(Code.FILE_IS_HTML)
    if text.startswith("{"):
        submitted = _notebook(text)
    elif "\0" not in text and re.search(r"^(def \w+\(|\w+ = |# In ?\[|# %%)", text, re.MULTILINE):
        _require_size(0, len(text))
        submitted = Submitted(list(_script(text)), is_script=True)
    else:
        raise Unreadable(Code.NOT_A_NOTEBOOK)
    sizes = (len(cell.source) for cell in submitted.cells if cell.is_code)
    _require_size(len(submitted.cells), sum(sizes))
    return submitted


def _require_size(cells: int, characters: int) -> None:
    if cells > MAX_CELLS:
        raise Unreadable(Code.TOO_MANY_CELLS, MAX_CELLS)
    if characters > MAX_CODE:
        raise Unreadable(Code.TOO_MUCH_CODE, MAX_CODE >> 20)


def _notebook(text: str) -> Submitted:
    try:
        notebook = json.loads(text, strict=False)
        _require_size(len(notebook["cells"]), 0)
        _require_shallow(notebook)
        cells = [c for c in map(_bare, notebook["cells"]) if not c.id.startswith(FEEDBACK)]
    except RecursionError:
        raise Unreadable(Code.TOO_NESTED, MAX_NESTING) from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Unreadable(Code.FILE_DAMAGED) from None
    released, version = (_find(notebook, "metadata", "padgrade", k) for k in ("released", "format"))
    return Submitted(
        cells,
        released=released if isinstance(released, dict) else {},
        pasted=_pasted(notebook),
        is_from_later=isinstance(version, int) and version > FORMAT,
    )


def _pasted(notebook: Any) -> dict[str, dict[str, str]]:
    """Plain pictures only: an SVG can hold a script."""
    found, room = {}, MAX_PASTED
    for attachments in (cell.get("attachments") for cell in notebook["cells"]):
        for name in attachments if isinstance(attachments, dict) else []:
            for kind in ("image/png", "image/jpeg", "image/gif"):
                if is_base64(data := _find(attachments, name, kind)) and len(data) <= room:
                    found[writable(name)], room = {kind: data}, room - len(data)
    return found


def _require_shallow(notebook: Any) -> None:
    level = [notebook]
    for _ in range(MAX_NESTING):
        inside = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inside for item in items if type(item) in (dict, list)]
    if level:
        raise RecursionError


def _find(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _bare(cell: Any) -> Cell:
    """Nothing is kept but the cell's type, its text and its ids."""
    grade_id = _find(cell, "metadata", "nbgrader", "grade_id")
    bare = _cell(cell["cell_type"], tidy("".join(cell.get("source") or "")))
    bare.id, bare.grade_id = (
        str(cell.get("id") or ""),
        grade_id if isinstance(grade_id, str) else "",
    )
    return bare


def _cell(kind: str, source: str) -> Cell:
    cell_type = CellType.CODE if kind == CellType.CODE else CellType.MARKDOWN
    return Cell(cell_type, checks.without_examples(source), role=Role.STUDENTS)


def _script(text: str) -> Iterator[Cell]:
    """An export keeps each Markdown cell as a paragraph of comments."""

    def is_prose(paragraph: str) -> bool:
        return all(line.startswith("#") for line in paragraph.strip("\n").split("\n"))

    if "colab" in text[:500].lower():  # it writes Markdown as strings, and the rest write comments
        text = _STRING.sub(_as_comments, text)
    for part in _MARKER.split(text):
        paragraphs = [paragraph for paragraph in part.split("\n\n") if paragraph.strip()]
        for prose, run in itertools.groupby(paragraphs, is_prose):
            if prose:
                yield from (
                    _cell(CellType.MARKDOWN, re.sub(r"(?m)^# ?", "", p).strip()) for p in run
                )
            else:
                yield _cell(CellType.CODE, _unwrapped("\n\n".join(run).strip("\n")))


def _as_comments(string: re.Match[str]) -> str:
    inside, closing = string.groups()
    return re.sub(r"(?m)^", "# ", inside.strip()) if closing else string[0]


def _unwrapped(source: str) -> str:
    """nbconvert writes a cell that starts with a magic, such as %%time, as one call."""
    match code.parse(source) if source.startswith("get_ipython().run_cell_magic(") else None:
        case ast.Module([ast.Expr(ast.Call(args=[_, _, _] as parts))]):
            with contextlib.suppress(ValueError, TypeError):
                return tidy("%%{} {}\n{}".format(*map(ast.literal_eval, parts)))
    return source
