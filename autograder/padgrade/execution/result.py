"""What grading one notebook gives. Commands that only read marks import this, and not the judge."""

import functools
import hashlib
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path

from padgrade.authoring import packages
from padgrade.execution.variants import Variant
from padgrade.formats.cells import Cell
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import Verdict

# The parts of the engine that decide a result.
DECIDING = (
    *("code", "authoring", "judge", "diagnosis", "student"),
    *("formats", "submission", "execution"),
)

Verdicts = dict[str, Verdict]  # by the test cell's grade id


class Ending(StrEnum):
    """How far a notebook got."""

    RAN = auto()
    FAILED = auto()  # through no fault that we can name
    UNREADABLE = auto()
    MISSING = auto()


@dataclass
class Result:
    """One student's result for one notebook."""

    state: Ending
    notes: list[Note]
    verdicts: Verdicts = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)  # as they were run
    language: str = "en"  # of the notebook, and so of the verdicts
    beside: dict[str, int] = field(default_factory=dict)  # a checksum of each file that it names
    variant: Variant | None = None

    @property
    def ran(self) -> bool:
        """Whether the notebook was run, and so has verdicts."""
        return self.state is Ending.RAN


def unreadable(cause: Note, language: str = "en") -> Result:
    """Return the result for a file that is not a notebook of this assignment."""
    return Result(Ending.UNREADABLE, [cause], language=language)


def not_graded(cause: object) -> Result:
    """Return the result for a notebook on which the grader itself failed."""
    return Result(Ending.FAILED, [note(Code.GRADING_FAILED, cause)])


def missing() -> Result:
    """Return the result for a notebook that was not handed in."""
    return Result(Ending.MISSING, [note(Code.NO_FILE)])


def is_named(file: str, text: str) -> bool:
    """Return whether the text has a file's whole name or, for a module, an import of it."""
    path = Path(file)
    imported = rf"\b(from|import) .*\b{re.escape(path.stem)}\b"
    return path.name in text or (path.suffix == ".py" and bool(re.search(imported, text)))


@functools.cache
def version() -> str:
    """Return a digest of the code that decides a result: the engine's, and the course packages'."""
    paths = {path for part in DECIDING for path in _sources(f"padgrade.{part}")}
    for package in packages.installed().values():
        used = {path for module in (package.root, *package.protected) for path in _sources(module)}
        paths |= used.difference(*map(_sources, package.only_shown))
    digests = (hashlib.sha256(p.read_bytes().replace(b"\r\n", b"\n")).digest() for p in paths)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _sources(module: str) -> Iterator[Path]:
    """Yield the Python files of a module or a package, without importing it."""
    top, *inner = module.split(".")
    if not (spec := importlib.util.find_spec(top)):
        return
    for root in spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]:
        path = Path(root, *inner)
        yield from filter(Path.is_file, [path.with_suffix(".py"), *path.rglob("*.py")])
