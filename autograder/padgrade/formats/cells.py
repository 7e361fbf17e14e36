"""A notebook's cells, and the role of each."""

import itertools
import json
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any

from padgrade import code
from padgrade.formats import checks
from padlib.language import LANGUAGES

FORMAT = 1  # of `metadata.padgrade`
OURS = "padgrade_modules"  # in the metadata of a cell that stands for a file, or for a test of one
FEEDBACK = "padgrade-feedback"  # how the id of a cell of feedback starts
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}

Json = dict[str, Any]


class CellType(StrEnum):
    """Jupyter's kinds of cell."""

    CODE = auto()
    MARKDOWN = auto()
    RAW = auto()


class Role(StrEnum):
    """nbgrader's kinds of cell, and the student's own."""

    PLAIN = auto()
    READ_ONLY = auto()
    ANSWER = auto()  # marked by the test after it
    WRITTEN = auto()  # an answer that a person marks
    TEST = auto()
    TASK = auto()
    STUDENTS = auto()


@dataclass
class Cell:
    """A cell of the instructor's notebook, or of a student's."""

    type: CellType
    source: str
    id: str = ""
    role: Role = Role.PLAIN
    grade_id: str = ""
    points: float = 0
    is_demo: bool = False
    exercise: str = ""  # the one that a test checks, to be judged outside the student's process
    assertions: str = ""  # the rest of a test, which runs inside it
    translations: list[str] = field(default_factory=list)  # its text in the other languages
    metadata: Json = field(default_factory=dict)  # as in the file, for formgrader
    outputs: list[Json] = field(default_factory=list)
    attachments: Json = field(default_factory=dict)
    released: str = ""  # its text as students get it: no hidden test, no mark scheme
    is_spare: bool = False  # nbgrader would not run it, but it may define a missing name
    examples_for: Sequence[str] = ()  # the course's own exercises, if a release added them to it

    @classmethod
    def read(cls, cell: Json) -> "Cell":
        """Read one of the instructor's cells, without the examples that a release adds."""
        roles, whole = cell["metadata"].get("nbgrader", {}), "".join(cell["source"])
        role, source = _role(roles), checks.without_examples(whole)
        return cls(
            CellType(cell["cell_type"]),
            source,
            cell.get("id", ""),
            role,
            roles.get("grade_id") or "",
            roles.get("points") or 0,
            is_demo="demo" in cell["metadata"].get("tags", []),
            assertions=source if role is Role.TEST else "",
            metadata=json.loads(json.dumps(cell["metadata"])),  # nbformat's is slow to copy
            attachments=dict(cell.get("attachments", {})),
            examples_for=() if source == whole else checks.examples_for(whole),
        )

    def written(self) -> Json:
        """Return it as a notebook file has it."""
        cell = {"cell_type": self.type, "id": self.id, "source": self.source}
        tags = {"tags": ["student"]} if self.role is Role.STUDENTS else {}
        ran = {"outputs": self.outputs, "execution_count": None} if self.is_code else {}
        pasted = {"attachments": self.attachments} if self.attachments else {}
        return {**cell, "metadata": self.metadata | tags, **ran, **pasted}

    @property
    def is_code(self) -> bool:
        return self.type is CellType.CODE

    @property
    def is_test(self) -> bool:
        return self.role is Role.TEST

    @property
    def is_answer(self) -> bool:
        return self.role in (Role.ANSWER, Role.WRITTEN)

    @property
    def is_graded(self) -> bool:
        return self.role in (Role.TEST, Role.WRITTEN, Role.TASK)

    @property
    def is_students(self) -> bool:
        return self.role is Role.STUDENTS

    @property
    def file(self) -> str:
        """The path of the module, or of the file of tests, that it stands for; or ""."""
        return str(self.metadata.get(OURS, {}).get("file", ""))

    @property
    def is_test_file(self) -> bool:
        return bool(self.file) and self.role is Role.READ_ONLY

    @property
    def pytest_id(self) -> str:
        """The id of the pytest function that it stands for, or ""."""
        return str(self.metadata.get(OURS, {}).get("pytest", ""))

    @property
    def is_hidden(self) -> bool:
        """Whether it stands for a pytest function that students do not get."""
        return bool(self.metadata.get(OURS, {}).get("hidden"))

    @property
    def mark_name(self) -> str:
        """The name of a graded cell in exports and `course.toml`."""
        return self.exercise or self.grade_id

    @property
    def release_key(self) -> str:
        """Its name in the record that `mark_as_released` makes."""
        return self.grade_id or self.id

    @property
    def wordings(self) -> list[str]:
        """Its text in every language."""
        return [self.source, *self.translations]

    @property
    def asks_for(self) -> frozenset[str]:
        """The names that an answer cell, as it is given, asks the student to define."""
        return code.defined(self.source) if self.is_answer and self.is_code else frozenset()

    def defines(self, name: str) -> bool:
        """Whether it is code that defines this name at the left margin."""
        return self.is_code and name in code.defined(self.source)


Notebooks = dict[str, list[Cell]]


def _role(roles: Json) -> Role:
    if roles.get("solution"):
        return Role.WRITTEN if roles.get("grade") else Role.ANSWER
    flags = {"grade": Role.TEST, "task": Role.TASK, "locked": Role.READ_ONLY}
    return next((role for flag, role in flags.items() if roles.get(flag)), Role.PLAIN)


def as_notebook(cells: list[Cell]) -> Json:
    """Return a notebook of these cells, without nbformat's slow validation."""
    versions = {"nbformat": 4, "nbformat_minor": 5}
    return {"cells": [c.written() for c in cells], "metadata": {"kernelspec": KERNEL}, **versions}


def as_file(cells: list[Cell]) -> bytes:
    """Return the bytes of a notebook of these cells."""
    return json.dumps(as_notebook(cells)).encode()


def fingerprint(source: str) -> int:
    """Return a checksum of a cell's text. It is stored, so it must never change."""
    return zlib.crc32(source.strip().encode())


def mark_as_released(notebook: Json) -> None:
    """Record what each cell held, so that a later change of ours is not taken for the student's."""
    notebook["nbformat_minor"], uses = max(notebook["nbformat_minor"], 5), Counter[int]()
    for written in notebook["cells"]:  # an older format has no ids; these are alike in each release
        cell = Cell.read(written)
        uses[checksum := fingerprint(cell.grade_id or cell.source)] += 1
        written["id"] = cell.id or f"{checksum:08x}-{uses[checksum]}"
    cells = map(Cell.read, notebook["cells"])
    released = {cell.release_key: fingerprint(cell.source) for cell in cells}
    record = notebook["metadata"].setdefault("padgrade", {"format": FORMAT})
    record["released"] = released
    # A correction may be to what the fingerprints leave out: examples, points or pictures.
    parts = [["".join(c["source"]), c["metadata"], c.get("attachments")] for c in notebook["cells"]]
    record["checksum"] = fingerprint(json.dumps(parts, sort_keys=True))


def file_cell(path: str, text: str, role: Role) -> Cell:
    """Return a cell that stands for a whole file."""
    return made_cell(re.sub(r"[^\w-]", "-", path), text, role, file=path)


def made_cell(grade_id: str, source: str, role: Role, points: float = 0, **facts: Any) -> Cell:
    """Return a code cell with nbgrader's metadata for its role, and these facts of ours."""
    is_answer, is_test = role is Role.ANSWER, role is Role.TEST
    roles: Json = {"grade_id": grade_id, "grade": is_test, "solution": is_answer, "task": False}
    roles |= {"locked": not is_answer, "schema_version": 3} | (
        {"points": points} if is_test else {}
    )
    metadata = {OURS: facts} | ({} if role is Role.STUDENTS else {"nbgrader": roles})
    id = f"{fingerprint(grade_id):08x}-{role.replace('_', '-')}"
    return replace(
        Cell.read({"cell_type": "code", "source": source, "metadata": metadata}), id=id, role=role
    )


def is_of_modules(cells: list[Cell]) -> bool:
    """Return whether these cells stand for an assignment's modules and tests, and no notebook."""
    return bool(cells and cells[0].file)


def language_of(cells: list[Cell]) -> str:
    """Return the notebook's language, which a translated lesson sets in its first code cell."""
    sources = "\n".join(cell.source for cell in cells if cell.is_code)
    chosen = re.findall(r"^(?:padlib\.)?set_language\(.(\w+).\)", sources, re.MULTILINE)
    return next((str(name) for name in reversed(chosen) if name in LANGUAGES), "en")


def answers(cells: list[Cell]) -> dict[str, list[Cell]]:
    """Return, by each graded cell's grade id, the student's cells that it gives marks for.

    A module has the answers to many tests. It goes with the first, which takes a marker's comment.
    """
    found, since_last = {}, []
    code_cells = [cell for cell in cells if cell.is_code and not cell.file]
    for cell in cells:
        if cell.is_answer or cell.role is Role.TASK:
            since_last.append(cell)
        if cell.is_graded:
            defining = [c for c in code_cells if cell.exercise in code.defined(c.source)]
            found[cell.grade_id] = since_last + [c for c in defining if c not in since_last]
            since_last = []
    return found


def excerpts(test: Cell, cells: list[Cell]) -> list[tuple[str, int, str]]:
    """Return the file, first line and text of each definition in a module that a test uses."""
    found = []
    for module in (cell for cell in cells if cell.file and not cell.is_test_file):
        blocks = code.blocks(module.source)
        lines = itertools.accumulate((block.count("\n") + 1 for block in blocks), initial=1)
        found += [(module.file, *each) for each in zip(lines, blocks, strict=False)]
    found = [each for each in found if re.search(r"(?m)^(def|class) ", each[2])]
    own = [test.source, *(cell.source for cell in answers(cells)[test.grade_id] if not cell.file)]
    names = test.metadata.get(OURS, {}).get("uses") or code.identifiers("\n".join(own))
    used = code.needed_for(names, [text for _file, _line, text in found], code.identifiers)
    return [(file, line, text.rstrip()) for file, line, text in map(found.__getitem__, used)]
