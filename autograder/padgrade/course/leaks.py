"""The one check that what goes to students has no solution, hidden test, mark scheme or seed."""

import ast
import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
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
MIN_LINE, MIN_PASSAGE, MIN_SOLUTION, MIN_IN_NOTEBOOK = 8, 16, 40, 80

# Code or a document, but not data, that is called what it is. 7z and rar cannot be searched.
_TELLING_NAME = re.compile(
    r"(?i)(?<![a-z])(solutions?|solved|answers|answer.?key|hidden.?tests?|mark(ing)?.?scheme)"
    r"(?![a-z])[^/]*\.(pyc?|ipynb|html?|md|pdf|docx?|tex|7z|rar)$"
)
_LIKE_A_COPY = re.compile(r"(?i)(?<![a-z])(copy|backup|old|untitled|solutions?|solved)(?![a-z])")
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
    header: bytes = b""  # "def NAME(", if it is in a function

    @classmethod
    def of(cls, kind: Kind, text: str, is_code: bool, above: str = "") -> "Passage":
        """Split a secret that follows the text `above`. A copy may well lack its comments."""
        parts = re.split(r"(?:\s#.*|(?m:^)#.*)?\n" if is_code else r"\n|\. |。", f"{text}\n")
        parts = [part for part in parts if not _IMPORT.match(part)]
        lines = [line for part in parts if len(line := squeeze(part).rstrip(b".")) >= MIN_LINE]
        source = text if text.lstrip().startswith(("def ", "@")) else above
        headers = re.findall(r"def \w+\(", source) if kind is Kind.SOLUTION else []
        return cls(kind, list(dict.fromkeys(lines)), squeeze(headers[-1]) if headers else b"")

    def found_in(self, text: bytes, own: bytes = b"") -> int:
        """Return the length of its lines that `text` has, or 0 if that is under two thirds."""
        whole, missing = sum(map(len, self.lines)), 0
        for line in self.lines:
            missing += 0 if line in text and line not in own else len(line)
            if missing > whole / 3:
                return 0
        return whole - missing

    def is_copied_in(self, cell: Cell) -> bool:
        """Say whether a cell has all of it. Given code often has a part."""
        text = squeeze(cell.source)
        is_named = bool(self.header and self.lines) and self.header in text
        is_long = sum(map(len, self.lines)) >= MIN_IN_NOTEBOOK
        return (is_named or is_long) and all(line in text for line in self.lines)


@dataclass(frozen=True)
class Secrets:
    """What students must not get with one assignment."""

    seed: bytes
    regions: list[tuple[Kind, bytes, bytes]]  # with the squeezed delimiters of each
    passages: list[Passage]  # without the lines that the notebooks show anyway
    shown: str = ""  # the notebooks' text, as students get it
    test_modules: tuple[str, ...] = ()  # the files that hidden tests import, and nothing else does
    public: tuple[str, ...] = ()  # the files that `course.toml` says students are meant to have

    @classmethod
    def of(cls, course: Course, assignment: str) -> "Secrets":
        """Gather the secrets from the assignment's source, and from the exercises that it checks.

        Another assignment's are not among them: last week's answer may be this week's helper.
        """
        delimiters = Delimiters.of(course)
        source = course.path("source", assignment)
        cells = [cell for each in _with_questions(_notebooks(source)).values() for cell in each]
        passages = [*_passages(delimiters, cells), *_references(course, cells)]
        strays = _strays(course, cells)
        given = (cell for index, cell in enumerate(cells) if index not in strays)
        shown = "\n".join(map(delimiters.shown_of, given))
        stubs = squeeze(stubs_of(course))
        known = squeeze(shown) + stubs
        passages = [p._replace(lines=[x for x in p.lines if x not in known]) for p in passages]
        regions = [
            (kind, begin, squeeze(region.end))
            for spelling in dict.fromkeys([delimiters, Delimiters()])
            for kind, region in zip(Kind, spelling, strict=False)
            if len(begin := squeeze(region.begin)) >= MIN_LINE and begin not in stubs
        ]
        seed = squeeze(course.seed.encode().decode("unicode_escape"))
        passages = list({(p.header, *p.lines): p for p in passages if p.lines}.values())
        modules = tuple(_test_modules(delimiters, source, cells))
        public = tuple(course.settings.policy(assignment).public)
        return cls(seed, regions, passages, shown, modules, public)

    def find(self, name: str, data: bytes, own: str = "") -> str:
        """Return what a file, or any file packed in it, gives away; or "" if it is fit to go out.

        `own` is text that its reader may see whatever it equals, such as their own answers.
        """
        return self._find(name, data, squeeze(own), by_name=False)

    def find_in_source(self, name: str, data: bytes) -> str:
        """Do as `find` does for one of the assignment's own files, whose name may tell too."""
        if name in self.public:
            return replace(self, regions=[], passages=[]).find(name, data)
        is_asked_for = name.endswith(".ipynb") or Path(name).name in self.shown
        is_test_module = name in self.test_modules and "solution" not in name.lower()
        by_name = not (is_asked_for or is_test_module or self.imports(name))
        return self._find(name, data, b"", by_name) or (Kind.TEST_MODULE if is_test_module else "")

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

    def _find(self, name: str, data: bytes, own: bytes, by_name: bool) -> str:
        if len(self.seed) >= MIN_PASSAGE and self.seed in data:  # even amid a big file
            return Kind.SEED
        for inner, text in texts_in(name, data):
            if kind := self._find_in_text(text, own):
                return kind
            if by_name and _TELLING_NAME.search(inner):
                return Kind.BY_NAME
        return ""

    def _find_in_text(self, text: bytes, own: bytes) -> str:
        if text == self.seed or (len(self.seed) >= MIN_PASSAGE and self.seed in text):
            return Kind.SEED
        if text.startswith(b"SQLite") and squeeze("CREATE TABLE source_cell") in text:
            return Kind.GRADEBOOK
        for kind, begin, end in self.regions:
            if begin in text and end in text and begin not in own:
                return kind
        total = 0  # short answers prove little one at a time, unless the file has little else
        for passage in self.passages:
            if found := passage.found_in(text, own):
                total += found if found >= MIN_PASSAGE else 0
                is_named = passage.header and passage.header in text and passage.header not in own
                enough = MIN_SOLUTION if passage.kind is Kind.SOLUTION else MIN_PASSAGE
                if is_named or total >= enough or max(total, found) >= len(text) / 2:
                    return passage.kind
        return ""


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
    """Return each notebook's cells. A damaged one has none here: `release` says what is wrong."""
    found = {}
    for path in sorted(folder.glob("[!.]*.ipynb")):
        try:
            found[path] = read_cells(path)
        except (OSError, CourseError, ValueError, KeyError, TypeError, AttributeError):
            found[path] = []
    return found


def _with_questions(notebooks: dict[Path, list[Cell]]) -> dict[Path, list[Cell]]:
    """Return the notebooks that have an answer or a test, and are not copies of another."""
    asking = {p: cs for p, cs in notebooks.items() if any(c.is_answer or c.is_graded for c in cs)}

    def doubt(path: Path) -> tuple[bool, bool, int, Path]:
        is_named_so = bool(_LIKE_A_COPY.search(path.stem))
        return path.stem != path.parent.name, is_named_so, len(path.name), path

    def is_copy(path: Path, original: Path) -> bool:
        ours, theirs = asking[path], asking[original]
        ids, texts = {c.grade_id for c in theirs}, {c.source for c in theirs}
        same = sum(c.grade_id in ids and (c.is_answer or c.source in texts) for c in ours)
        share = (
            0.5 if _LIKE_A_COPY.search(path.stem) else 0.8 if original.stem in path.stem else 0.95
        )
        return doubt(path) > doubt(original) and same > share * len(ours)

    return {p: cells for p, cells in asking.items() if not any(is_copy(p, q) for q in asking)}


def _passages(delimiters: Delimiters, cells: list[Cell]) -> Iterator[Passage]:
    for cell in cells:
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


def _strays(course: Course, cells: list[Cell]) -> dict[int, Kind]:
    """Return what each plain cell repeats, by its index.

    A read-only cell shows it on purpose, and so do instructions that give the code to type below.
    """
    delimiters, found = Delimiters.of(course), {}
    passages = [(i, p) for i, cell in enumerate(cells) for p in _passages(delimiters, [cell])]
    passages += [(len(cells), passage) for passage in _references(course, cells)]
    for index, cell in enumerate(cells):
        prose = "" if cell.is_code else "".join(cell.source.split("```")[::2])
        is_instruction = len(squeeze(prose)) >= MIN_IN_NOTEBOOK
        for home, passage in passages if cell.role is Role.PLAIN else ():
            if not (is_instruction and index < home) and passage.is_copied_in(cell):
                found[index] = passage.kind
    return found


def solved_copies(course: Course, assignment: str, secrets: Secrets) -> Iterator[Path]:
    """Yield the notebooks in an assignment's source that are only copies of its questions."""
    notebooks = _notebooks(course.path("source", assignment))
    others = notebooks.keys() - _with_questions(notebooks).keys()
    for path in sorted(path for path in others if path.name not in secrets.public):
        cells = notebooks[path]
        text = "\n".join(cell.source for cell in cells).encode(errors="replace")
        is_named_so = _TELLING_NAME.search(path.name) and len(notebooks) > 1
        has_questions = any(cell.is_answer or cell.is_graded for cell in cells)
        if has_questions or is_named_so or replace(secrets, regions=[]).find("", text):
            yield path


def require_no_stray_answer(course: Course, assignment: str) -> None:
    """Refuse a source in which an ordinary cell, such as a scratch one, repeats a secret."""
    notebooks = _with_questions(_notebooks(course.path("source", assignment)))
    places = [(path, n) for path in notebooks for n in range(1, len(notebooks[path]) + 1)]
    every = [cell for cells in notebooks.values() for cell in cells]
    for index, kind in _strays(course, every).items():
        path, number = places[index]
        raise CourseError(
            f"{path}: cell {number} repeats {kind}, which students would get. "
            "Delete it. If they are meant to see it, set that cell to Read-only."
        )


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
