"""The one check that what goes to students has no solution, hidden test, mark scheme or seed."""

import ast
import contextlib
import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from padgrade import code
from padgrade.authoring.declarations import FILE, python_files
from padgrade.authoring.drivers import has_of
from padgrade.authoring.loading import FOLDER
from padgrade.course.assignments import editable_files, read_cells
from padgrade.course.file_text import squeeze, texts_in
from padgrade.course.folder import Course
from padgrade.course.homework import LIKE_A_COPY, Homework
from padgrade.course.imports import IMPORT, files_named
from padgrade.course.staff_material import Delimiters, is_answered, stubs_of
from padgrade.errors import CourseError
from padgrade.formats import checks
from padgrade.formats.cells import Cell, Role
from padgrade.formats.files import Files, is_clutter, is_inside, paths_in
from padgrade.formats.text import decode_text
from padgrade.student.checking import SCRIPT

HANDOUT_MANIFEST, SITE_MANIFEST, PAPERS_MANIFEST = ".handout.json", ".site.json", ".papers.json"

# Lengths of squeezed text. Anything shorter turns up in honest files by chance.
MIN_LINE = 8
MIN_PASSAGE = 16
MIN_SOLUTIONS = 40  # of all those in one file, since a short answer is an everyday line of code
MIN_IN_NOTEBOOK = 80  # where the examples are meant to be like the answers
SHARED_BY_A_COPY, SHARED_IF_NAMED_SO = 0.9, 0.5  # of a notebook's cells, with its original

# A file or a folder that is called what it is. Data may well be a survey's "answers".
_TELLING_NAME = re.compile(
    r"(?i)(?<![a-z])(solutions?|solns?|solved|answer.?keys?|hidden.?tests?|tests?.?hidden"
    r"|mark(ing)?.?scheme|(answers|sols?)(?=[^/]*\.(pyc?|ipynb|html?|md|pdf|docx?|tex|7z|rar)$))"
    r"(?![a-z])"
)
_COMMENT = re.compile(r"(?m)(^|[ \t])#.*")


class Kind(StrEnum):
    """What a file gives away, in the words of a message."""

    SOLUTION = "a solution"
    HIDDEN_TESTS = "hidden tests"
    MARK_SCHEME = "a mark scheme"
    SEED = "the seed"
    GRADEBOOK = "the gradebook"
    BY_NAME = "staff's material, going by a file's name"
    HIDDEN_FILE = "what only hidden tests use"


class Passage(NamedTuple):
    """One secret, as squeezed lines or sentences."""

    kind: Kind
    lines: list[bytes]
    header: bytes = b""  # "def NAME(", if it is a solution in a function
    is_answer: bool = False
    is_sign: bool = False  # it gives a file away in any assignment

    @classmethod
    def of(cls, kind: Kind, text: str, is_code: bool, above: str = "") -> "Passage":
        """Split a secret that follows the text `above`. A copy may well lack its comments."""
        parts = _COMMENT.sub("", text).split("\n") if is_code else re.split(r"\n|\. |。", text)
        lines = [squeeze(part).rstrip(b".") for part in parts if not IMPORT.match(part)]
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
    asked_for: frozenset[str] = frozenset()  # the files that students are told of, or need
    strays: tuple[str, ...] = ()  # for each plain cell that repeats a secret, where it is
    hidden_files: frozenset[str] = frozenset()  # those that only hidden tests name
    public: tuple[str, ...] = ()  # the files that `course.toml` says students are meant to have
    foreign: Sequence[Passage] = ()  # other assignments', which a file must not have unasked

    @classmethod
    def of(cls, course: Course, assignment: str) -> "Secrets":
        """Gather the secrets from the assignment's source, and from the exercises that it checks.

        Another assignment's are kept apart: last week's answer may be this week's helper.
        """
        delimiters, source = Delimiters.of(course), course.path("source", assignment)
        notebooks = _originals(delimiters, every := _notebooks(source))
        homework = Homework.of(course, assignment)
        notebooks[source] = homework.as_cells()
        cells = [cell for each in notebooks.values() for cell in each]
        passages = [passage for cell in cells for passage in _passages(delimiters, cell)]
        passages += _references([*python_files(course.root / FOLDER), source / FILE], cells)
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
        # That a driver or a pytest test has a solution in it does not make that solution public.
        in_checks = [c for c in notebooks[source] if not c.is_answer]
        given = (delimiters.shown_of(cell) for cell in cells if cell not in in_checks)
        asked = squeeze("\n".join([*given, stubs_of(course)])) if in_checks else known
        secret = [p._replace(is_sign=True) for p in _signs(course)]
        secret += _unknown((p for p in passages if p.is_answer), asked)
        secret += _unknown((p for p in passages if not p.is_answer), known)
        paths = {n: path for n, path in paths_in(source).items() if path.suffix != ".ipynb"}
        solved = "\n".join(delimiters.taken_from(cell.source) for cell in cells if cell.is_code)
        needed = files_named(solved, paths) | set(editable_files(course, assignment))
        asked_for = files_named(shown, paths) | {n for n in needed if not n.endswith(".py")}
        asked_for |= {*homework.modules, *homework.tests, SCRIPT}
        others = (every[p] for p in every.keys() - notebooks if not LIKE_A_COPY.search(p.stem))
        told = "\n".join(delimiters.shown_of(cell) for each in others for cell in each)
        tests = "\n".join(delimiters.hidden_tests.within(cell.source) for cell in cells)
        hidden = files_named(tests, paths) - needed - asked_for - files_named(told, paths)
        folders = tuple(n.removesuffix("__init__.py") for n in hidden if n.endswith("/__init__.py"))
        hidden |= {name for name in paths if name.startswith(folders)} - needed - asked_for
        public = tuple(course.settings.policy(assignment).public)
        unasked = paths.keys() - asked_for - hidden
        foreign = _unknown(_foreign(course, delimiters, assignment), known) if unasked else []
        return cls(secret, frozenset(asked_for), tuple(strays), frozenset(hidden), public, foreign)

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
        if name in self.public:  # a document may show a solved cell, but a module is cleared
            kinds = Kind if name.endswith(".py") else (Kind.SEED, Kind.GRADEBOOK)
            signs = [p for p in self.passages if p.is_sign and p.kind in kinds]
            return Secrets(signs).find(name, data)
        if name in self.hidden_files:
            others = Secrets([p for p in self.passages if p.kind is not Kind.HIDDEN_TESTS])
            is_solution = name.endswith(".py") and "solution" in name.lower()
            return others.find(name, data, by_name=is_solution) or Kind.HIDDEN_FILE
        if name in self.asked_for or name.endswith(".ipynb"):
            return self.find(name, data)
        return Secrets([*self.passages, *self.foreign]).find(name, data, by_name=True)

    def may_be_tested_with(self, name: str, data: bytes) -> bool:
        """Say whether one of the assignment's files may lie beside a student's code in grading."""
        return self.find_in_source(name, data) in ("", Kind.HIDDEN_FILE)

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


def _unknown(passages: Iterable[Passage], known: bytes) -> list[Passage]:
    """Return each passage once, without the lines that are in `known`."""
    left = (p._replace(lines=[line for line in p.lines if line not in known]) for p in passages)
    return list({(p.header, *p.lines): p for p in left if p.lines}.values())


def _foreign(course: Course, delimiters: Delimiters, assignment: str) -> Iterator[Passage]:
    """Yield the secrets of the course's other assignments."""
    for other in sorted(set(course.assignments()) - {assignment}):
        cells = [
            cell for each in _notebooks(course.path("source", other)).values() for cell in each
        ]
        cells += Homework.of(course, other).as_cells()
        passages = (passage for cell in cells for passage in _passages(delimiters, cell))
        yield from _unknown(passages, squeeze("\n".join(map(delimiters.shown_of, cells))))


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


def _references(files: list[Path], cells: list[Cell]) -> Iterator[Passage]:
    """Yield the right answers, in these files, to the exercises that these cells check."""
    names = {name for cell in cells if cell.is_test for name in checks.named(cell.source)}
    for path in filter(Path.is_file, files):
        source = decode_text(path.read_bytes())
        for node in ast.walk(code.parse(source) or ast.Pass()):
            if isinstance(node, ast.FunctionDef) and node.name in names and not has_of(node):
                body = source.split("\n")[node.body[0].lineno - 1 : node.end_lineno]
                yield Passage.of(Kind.SOLUTION, "\n".join(body), True, f"def {node.name}(")


def _repeated_in(cell: Cell, passages: list[Passage], allowed: list[Passage]) -> str:
    """Return what a plain cell has the whole of, or "". Given code often has a part."""
    text = squeeze(cell.source)
    lines = Passage.of(Kind.SOLUTION, cell.source, True).lines if cell.is_code else []
    for passage in passages if cell.role is Role.PLAIN else ():
        length, rest = sum(map(len, passage.lines)), b"".join(set(lines) - set(passage.lines))
        is_little_else = (
            set(passage.lines) <= set(lines) and len(rest) < length and b"=" not in rest
        )
        is_telling = is_little_else or passage.is_named_in(text) or length >= MIN_IN_NOTEBOOK
        is_whole = passage.lines and all(line in text for line in passage.lines)
        if is_telling and is_whole and passage not in allowed:
            return passage.kind
    return ""


def _is_instruction(cell: Cell) -> bool:
    outside_fences = "".join(cell.source.split("```")[::2])
    return not cell.is_code and len(squeeze(outside_fences)) >= MIN_IN_NOTEBOOK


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
        return path.stem != path.parent.name, bool(LIKE_A_COPY.search(path.stem)), len(path.name)

    asked: dict[Path, set[tuple[str, str]]] = {}
    for path in sorted((p for p in notebooks if _has_questions(notebooks[p])), key=likeliest_first):
        ours = {
            (c.grade_id, "" if c.is_answer else delimiters.shown_of(c)) for c in notebooks[path]
        }
        share = SHARED_IF_NAMED_SO if LIKE_A_COPY.search(path.stem) else SHARED_BY_A_COPY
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
    shared = [course.path(step) for step in steps] if course else []
    published = (
        folder
        for folder in (output.resolve(), *output.resolve().parents)
        if any((folder / name).exists() for name in (HANDOUT_MANIFEST, SITE_MANIFEST))
    )
    for folder in (*shared, *published):
        if is_inside(output, folder):
            raise CourseError(
                f"{output} is for staff alone, and what is in {folder} can reach students. "
                "Give it a folder of its own."
            )
