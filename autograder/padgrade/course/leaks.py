"""The one check that what goes to students has no solution, hidden test, mark scheme or seed."""

import ast
import contextlib
import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from padgrade.authoring.compiling import python_files
from padgrade.authoring.loading import FOLDER
from padgrade.course.assignments import read_cells
from padgrade.course.file_text import squeeze, texts_in
from padgrade.course.folder import Course
from padgrade.course.staff_material import Delimiters, is_answered, stubs_of
from padgrade.errors import CourseError
from padgrade.formats import checks, code
from padgrade.formats.cells import Cell, Role
from padgrade.formats.files import Files, is_clutter
from padgrade.formats.text import decode_text

HANDOUT_MANIFEST, SITE_MANIFEST, PAPERS_MANIFEST = ".handout.json", ".site.json", ".papers.json"

# Lengths of squeezed text. Anything shorter turns up in honest files by chance.
MIN_LINE = 8
MIN_PASSAGE = 16
MIN_SOLUTIONS = 40  # of all those in one file, since a short answer is an everyday line of code
MIN_IN_NOTEBOOK = 80  # where the examples are meant to be like the answers
SHARED_BY_A_COPY, SHARED_IF_NAMED_SO = 0.9, 0.5  # of a notebook's cells, with its original

# Code or a document, but not data, that is called what it is. 7z and rar cannot be searched.
_TELLING_NAME = re.compile(
    r"(?i)(?<![a-z])(solutions?|solved|answers|answer.?key|hidden.?tests?|mark(ing)?.?scheme)"
    r"(?![a-z])[^/]*\.(pyc?|ipynb|html?|md|pdf|docx?|tex|7z|rar)$"
)
_LIKE_A_COPY = re.compile(r"(?i)(?<![a-z])(copy|backup|old|untitled|solutions?|solved)(?![a-z])")
_COMMENT = re.compile(r"(?m)(^|[ \t])#.*")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import) .*")


class Kind(StrEnum):
    """What a file gives away, in the words of a message."""

    SOLUTION = "a solution"
    HIDDEN_TESTS = "hidden tests"
    MARK_SCHEME = "a mark scheme"
    SEED = "the seed"
    GRADEBOOK = "the gradebook"
    BY_NAME = "staff's material, going by a file's name"
    TEST_MODULE = "code that only hidden tests import"


class Passage(NamedTuple):
    """One secret, as squeezed lines or sentences."""

    kind: Kind
    lines: list[bytes]
    header: bytes = b""  # "def NAME(", if it is a solution in a function
    is_answer: bool = False

    @classmethod
    def of(cls, kind: Kind, text: str, is_code: bool, above: str = "") -> "Passage":
        """Split a secret that follows the text `above`. A copy may well lack its comments."""
        parts = _COMMENT.sub("", text).split("\n") if is_code else re.split(r"\n|\. |。", text)
        lines = [squeeze(part).rstrip(b".") for part in parts if not _IMPORT.match(part)]
        lines = [line for line in dict.fromkeys(lines) if len(line) >= MIN_LINE]
        if kind is not Kind.SOLUTION:
            return cls(kind, lines)
        is_function = text.lstrip().startswith(("def ", "@"))
        headers = re.findall(r"def \w+\(", text if is_function else above) or [""]
        return cls(kind, lines, squeeze(headers[-1]), is_answer=True)

    def found_in(self, text: bytes, own: bytes = b"") -> int:
        """Return the length of its lines that `text` has, or 0 if that is under two thirds."""
        whole, missing = sum(map(len, self.lines)), 0
        for line in self.lines:
            missing += 0 if line in text and line not in own else len(line)
            if missing > whole / 3:
                return 0
        return whole - missing

    def is_named_in(self, text: bytes) -> bool:
        """Say whether a text defines the function that this is the solution to."""
        return bool(self.header) and self.header in text


@dataclass(frozen=True)
class Secrets:
    """What students must not get with one assignment."""

    passages: list[Passage]  # without the lines that the notebooks show anyway
    shown: str = ""  # the notebooks' text, as students get it
    strays: tuple[str, ...] = ()  # for each plain cell that repeats a secret, where it is
    test_modules: tuple[str, ...] = ()  # the files that hidden tests import, and nothing else does
    public: tuple[str, ...] = ()  # the files that `course.toml` says students are meant to have

    @classmethod
    def of(cls, course: Course, assignment: str) -> "Secrets":
        """Gather the secrets from the assignment's source, and from the exercises that it checks.

        Another assignment's are not among them: last week's answer may be this week's helper.
        """
        delimiters, source = Delimiters.of(course), course.path("source", assignment)
        notebooks = _originals(delimiters, _notebooks(source))
        cells = [cell for each in notebooks.values() for cell in each]
        passages = [passage for cell in cells for passage in _passages(delimiters, cell)]
        passages += _references(course, cells)
        shown, strays, below = "", [], list(passages)
        for path, theirs in notebooks.items():
            for number, cell in enumerate(theirs, start=1):
                for passage in _passages(delimiters, cell):
                    below.remove(passage)
                # Instructions may give the code that is to be typed below them.
                allowed = below if _is_instruction(cell) else []
                if kind := _repeated_in(cell, passages, allowed):
                    strays.append(f"{path}: cell {number} repeats {kind}")
                else:
                    shown += f"{delimiters.shown_of(cell)}\n"
        known = squeeze(shown + stubs_of(course))
        passages = [p._replace(lines=[x for x in p.lines if x not in known]) for p in passages]
        distinct = {(p.header, *p.lines): p for p in [*_signs(course), *passages] if p.lines}
        modules = tuple(_test_modules(delimiters, source, cells))
        public = tuple(course.settings.policy(assignment).public)
        return cls(list(distinct.values()), shown, tuple(strays), modules, public)

    def find(self, name: str, data: bytes, own: str = "", by_name: bool = False) -> str:
        """Return what a file, or any file packed in it, gives away; or "" if it is fit to go out.

        `own` is text that its reader may see whatever it equals, such as their own answers.
        """
        if any(p.kind is Kind.SEED and p.found_in(data) >= MIN_PASSAGE for p in self.passages):
            return Kind.SEED  # even amid a big file
        for inner, text in texts_in(name, data):
            if kind := self._find_in_text(text, squeeze(own)):
                return kind
            if by_name and _TELLING_NAME.search(inner):
                return Kind.BY_NAME
        return ""

    def find_in_source(self, name: str, data: bytes) -> str:
        """Do as `find` does for one of the assignment's own files, whose name may tell too."""
        if name in self.public:
            never_public = [p for p in self.passages if p.kind in (Kind.SEED, Kind.GRADEBOOK)]
            return Secrets(never_public).find(name, data)
        if name in self.test_modules:
            return self.find(name, data, by_name="solution" in name.lower()) or Kind.TEST_MODULE
        is_asked_for = Path(name).name in self.shown or self.imports(name)
        return self.find(name, data, by_name=not (is_asked_for or name.endswith(".ipynb")))

    def may_be_tested_with(self, name: str, data: bytes) -> bool:
        """Say whether one of the assignment's files may lie beside a student's code in grading."""
        return self.find_in_source(name, data) in ("", Kind.TEST_MODULE)

    def imports(self, name: str) -> bool:
        """Say whether what students get of the notebooks imports this file."""
        return name.endswith(".py") and Path(name).stem in _imported(self.shown)

    def require_absent(self, files: Files, own: str = "") -> None:
        """Raise CourseError if any of these files, which students would get, has a secret."""
        for name, data in files.items():
            if kind := self.find(name, data, own):
                raise CourseError(
                    f"{name} has {kind} in it, so students must not get it. Take that out, or "
                    "move the file away, and run this again."
                )

    def _find_in_text(self, text: bytes, own: bytes) -> str:
        total = 0
        for passage in self.passages:
            if found := passage.found_in(text, own):
                total += found if found >= MIN_PASSAGE else 0
                is_long = total >= (MIN_SOLUTIONS if passage.is_answer else MIN_PASSAGE)
                is_named = passage.is_named_in(text) and not passage.is_named_in(own)
                is_most_of_file = max(total, found) >= len(text) / 2
                if is_long or is_named or is_most_of_file:
                    return passage.kind
        return ""


def _signs(course: Course) -> Iterator[Passage]:
    """Yield what gives a file away in any assignment: the seed, a gradebook's table, delimiters."""
    yield Passage(Kind.SEED, [squeeze(course.seed.encode().decode("unicode_escape"))])
    yield Passage(Kind.GRADEBOOK, [squeeze("CREATE TABLE source_cell")])
    stubs = squeeze(stubs_of(course))
    for delimiters in (Delimiters.of(course), Delimiters()):
        for kind, region in zip(Kind, delimiters, strict=False):
            begin, end = map(squeeze, region)
            if len(begin) >= MIN_LINE and begin not in stubs:
                yield Passage(kind, [begin, end])


def _passages(delimiters: Delimiters, cell: Cell) -> Iterator[Passage]:
    source = delimiters.respelt(cell.source)
    for kind, region in zip(Kind, delimiters, strict=False):
        for above, text in region.parts_of(source):
            yield Passage.of(kind, text, cell.is_code, above)
    if cell.is_answer and delimiters.solution.begin not in source:
        yield Passage.of(Kind.SOLUTION, source, cell.is_code)


def _references(course: Course, cells: list[Cell]) -> Iterator[Passage]:
    """Yield the right answers, in `exercises/`, to the exercises that these cells check."""
    names = {name for cell in cells if cell.is_test for name in checks.named(cell.source)}
    for path in python_files(course.root / FOLDER):
        source = decode_text(path.read_bytes())
        for node in ast.walk(code.parse(source) or ast.Pass()):
            if isinstance(node, ast.FunctionDef) and node.name in names:
                body = source.split("\n")[node.body[0].lineno - 1 : node.end_lineno]
                yield Passage.of(Kind.SOLUTION, "\n".join(body), True, f"def {node.name}(")


def _repeated_in(cell: Cell, passages: list[Passage], allowed: list[Passage]) -> str:
    """Return what a plain cell has the whole of, or "". Given code often has a part."""
    text = squeeze(cell.source)
    for passage in passages if cell.role is Role.PLAIN else ():
        is_telling = passage.is_named_in(text) or sum(map(len, passage.lines)) >= MIN_IN_NOTEBOOK
        is_whole = passage.lines and all(line in text for line in passage.lines)
        if is_telling and is_whole and passage not in allowed:
            return passage.kind
    return ""


def _is_instruction(cell: Cell) -> bool:
    outside_fences = "".join(cell.source.split("```")[::2])
    return not cell.is_code and len(squeeze(outside_fences)) >= MIN_IN_NOTEBOOK


def _imported(source: str) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(_IMPORT.findall(source))))


def _test_modules(delimiters: Delimiters, source: Path, cells: list[Cell]) -> list[str]:
    """Return the modules that hidden tests import, and that no other text or module names."""
    hidden = _imported("\n".join(delimiters.hidden_tests.within(cell.source) for cell in cells))
    paths = [path for path in source.glob("*.py") if path.stem in hidden]
    if not paths:
        return []
    others = [decode_text(p.read_bytes()) for p in source.rglob("*.py") if p not in paths]
    text = "\n".join([*others, *(delimiters.taken_from(cell.source) for cell in cells)])
    return [p.name for p in paths if p.stem not in _imported(text) and p.name not in text]


def _notebooks(folder: Path) -> dict[Path, list[Cell]]:
    """Return each notebook's cells. A damaged one is left for `release` to report."""
    found = {}
    for path in sorted(folder.glob("[!.]*.ipynb")):
        with contextlib.suppress(
            OSError, CourseError, ValueError, KeyError, TypeError, AttributeError
        ):
            found[path] = read_cells(path)
    return found


def _has_questions(cells: list[Cell]) -> bool:
    return any(cell.is_answer or cell.is_graded for cell in cells)


def _originals(delimiters: Delimiters, notebooks: dict[Path, list[Cell]]) -> dict[Path, list[Cell]]:
    """Return the notebooks that have questions, but of those that ask the same, only one."""

    def likeliest_first(path: Path) -> tuple[bool, bool, int]:
        return path.stem != path.parent.name, bool(_LIKE_A_COPY.search(path.stem)), len(path.name)

    asked: dict[Path, set[tuple[str, str]]] = {}
    for path in sorted((p for p in notebooks if _has_questions(notebooks[p])), key=likeliest_first):
        ours = {
            (c.grade_id, "" if c.is_answer else delimiters.shown_of(c)) for c in notebooks[path]
        }
        share = SHARED_IF_NAMED_SO if _LIKE_A_COPY.search(path.stem) else SHARED_BY_A_COPY
        if not any(len(ours & theirs) > share * len(ours) for theirs in asked.values()):
            asked[path] = ours
    return {path: cells for path, cells in notebooks.items() if path in asked}


def solved_copies(course: Course, assignment: str, secrets: Secrets) -> Iterator[Path]:
    """Yield the notebooks in an assignment's source that are only copies of its questions."""
    delimiters, notebooks = Delimiters.of(course), _notebooks(course.path("source", assignment))
    for path in sorted(notebooks.keys() - _originals(delimiters, notebooks).keys()):
        text = "\n".join(delimiters.solution_in(cell.source) for cell in notebooks[path])
        is_solved = secrets.find(
            path.name, text.encode(errors="replace"), by_name=len(notebooks) > 1
        )
        if path.name not in secrets.public and (is_solved or _has_questions(notebooks[path])):
            yield path


def require_fit_to_hand_out(course: Course, assignment: str) -> None:
    """Refuse a release with secrets in it: an earlier padgrade's, or one that staff changed."""
    secrets, folder = Secrets.of(course, assignment), course.path("release", assignment)
    # Unlike Path.glob, this follows links to folders, as nbgrader's exchange does.
    for name in sorted(glob.glob("**", root_dir=folder, recursive=True)):  # noqa: PTH207
        if (path := folder / name).is_file() and not is_clutter(name):
            kind = secrets.find_in_source(name, path.read_bytes())
            if kind or (path.suffix == ".ipynb" and is_answered(path)):
                raise CourseError(
                    f"{path} has {kind or 'answers'} in it, so nothing was handed out. "
                    f"To make it again from source/, run: padgrade release {assignment}"
                )


def require_private(course: Course | None, output: Path) -> None:
    """Refuse to write something for staff alone in a folder whose files go to students."""
    steps = ("source", "release", "submitted", "autograded", "feedback")
    shared = [course.path(step).resolve() for step in steps] if course else []
    for folder in (output.resolve(), *output.resolve().parents):
        if folder in shared or any(
            (folder / m).exists() for m in (HANDOUT_MANIFEST, SITE_MANIFEST)
        ):
            raise CourseError(
                f"{output} is for staff alone, and what is in {folder} can reach students. "
                "Give it a folder of its own."
            )
