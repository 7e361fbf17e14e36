"""Find solutions, hidden tests and mark schemes, and keep them out of what students get."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from padgrade.course.assignments import read_cells, read_notebook
from padgrade.course.config import setting
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, Json, fingerprint
from padgrade.formats.files import is_clutter, paths_in

# A line that is meant to start a region, however it is spelt.
_LIKE_A_START = re.compile(
    r"(?im)^[^\w\n]*(begin|start)[ \t\xa0_-]*"
    r"(solutions?|hidden[ \t\xa0_-]*tests?|mark(ing)?[ \t\xa0_-]*schemes?)[^\w\n]*$"
)


class Region(NamedTuple):
    """The words on the two lines between which text is for staff alone."""

    begin: str
    end: str

    def within(self, text: str) -> str:
        """Return the text inside each such region.

        >>> Region("BEGIN", "END").within("a\\n# BEGIN\\nb\\n# END\\nc")
        'b\\n'
        """
        begin, end = map(re.escape, self)
        return "".join(re.findall(rf"(?m){begin}.*\n((?s:.*?))^.*{end}", text))


class Delimiters(NamedTuple):
    """The three kinds of region, as a course spells them."""

    solution: Region
    hidden_tests: Region
    mark_scheme: Region

    @classmethod
    def of(cls, course: Course) -> "Delimiters":
        """Return the delimiters that a course's configuration sets, or else nbgrader's."""

        def region(step: str, kind: str, words: str) -> Region:
            def marker(end: str) -> str:
                name, usual = f"{end}_{kind}_delimeter", f"{end.upper()} {words}"
                inherited = setting(course.config, "NbGraderPreprocessor", name, usual)
                return str(setting(course.config, step, name, inherited))

            return Region(marker("begin"), marker("end"))

        return cls(
            region("ClearSolutions", "solution", "SOLUTION"),
            region("ClearHiddenTests", "test", "HIDDEN TESTS"),
            region("ClearMarkScheme", "mark_scheme", "MARK SCHEME"),
        )

    def are_in(self, data: bytes) -> bool:
        """Say whether a file of any kind has a whole region in it."""
        return any(
            region.begin.encode(encoding) in data and region.end.encode(encoding) in data
            for region in self
            for encoding in ("utf-8", "utf-16-le")
        )

    def taken_from(self, answer: str) -> str:
        """Return an answer without any hidden tests or mark scheme from the instructor's cell."""
        for region in (r for r in (self.hidden_tests, self.mark_scheme) if r.begin in answer):
            begin, end = map(re.escape, region)
            answer = re.sub(rf"(?m)^.*{begin}(?s:.*?)(?:{end}.*\n?|\Z)", "", answer)
        return answer

    def solution_in(self, source: str) -> str:
        """Return the instructor's answer cell as a student would have written it."""
        lines = self.taken_from(source).split("\n")
        return "\n".join(line for line in lines if not any(m in line for m in self.solution))


def require_sound_delimiters(delimiters: Delimiters, source: Path, released: list[Cell]) -> None:
    """Refuse a region whose first line is misspelt or missing, which nbgrader would hand out."""
    for number, cell in enumerate(read_cells(source), start=1):
        if cell.is_answer and delimiters.solution.begin not in cell.source:
            continue  # the whole cell is cleared
        for begin, end in delimiters:
            if cell.source.count(end) > cell.source.count(begin):
                raise CourseError(
                    f"{source}: cell {number} has {end} with no {begin} above it, so students "
                    "would get what is meant to be hidden. Fix that line, and release it again."
                )
    for cell in released:
        if found := _LIKE_A_START.search(cell.source):
            exact = ", ".join(region.begin for region in delimiters)
            raise CourseError(
                f"{source}: the line {found[0].strip()!r} hides nothing, so students would get "
                f"what is under it. Spell it as one of these, or reword it: {exact}."
            )


def clear_remains(notebook: Json) -> bool:
    """Drop what widgets showed, and pictures pasted in a solution. Says if there were any."""
    found = bool(notebook["metadata"].pop("widgets", None))
    for cell in notebook["cells"]:
        for name in list(cell.get("attachments", {})):
            if f"attachment:{name}" not in cell["source"] + unquote(cell["source"]):
                del cell["attachments"][name]
                found = True
    return found


def require_cleared(delimiters: Delimiters, finished: Path, source: Path) -> None:
    """Refuse a region that is left in the metadata, where an editor may keep earlier text."""
    if delimiters.are_in(finished.read_bytes()):
        raise CourseError(
            f"{source} has a solution, hidden tests or a mark scheme in its metadata, which "
            "students would get. Open it in a text editor, delete that, and release it again."
        )


def leave_out_files(delimiters: Delimiters, staged: Path, source: Path) -> Iterator[str]:
    """Remove hidden files; and, with a warning, copies or exports of a solved notebook."""
    for path in sorted(staged.rglob("*"), reverse=True):
        if is_clutter(path.relative_to(staged).as_posix()):
            path.rmdir() if path.is_dir() else path.unlink()
    for name, path in paths_in(staged).items():
        if path.suffix != ".ipynb" and delimiters.are_in(path.read_bytes()):
            path.unlink()
            yield (
                f"{source / name} is left out, because it has a solution, hidden tests or a mark "
                "scheme in it. Tests cannot use it either."
            )


def require_fit_to_hand_out(course: Course, assignment: str) -> None:
    """Refuse a release with answers in it: an earlier padgrade's, or one that staff tried out."""
    delimiters = Delimiters.of(course)
    for path in paths_in(course.path("release", assignment)).values():
        if delimiters.are_in(path.read_bytes()) or (path.suffix == ".ipynb" and _gives_away(path)):
            raise CourseError(
                f"{path} has answers or staff's material in it, so nothing was handed out. "
                f"To make it again from source/, run: padgrade release {assignment}"
            )


def _gives_away(path: Path) -> bool:
    try:
        notebook = read_notebook(path)
    except ValueError:
        raise CourseError(f"{path} is damaged. Run: padgrade release {path.parent.name}") from None
    released = notebook["metadata"].get("padgrade", {}).get("released", {})
    cells = list(map(Cell.read, notebook["cells"]))
    stubs = [(released.get(c.grade_id), fingerprint(c.source)) for c in cells if c.is_answer]
    is_answered = any(then not in (None, now) for then, now in stubs)
    return (
        is_answered or clear_remains(notebook) or any(_LIKE_A_START.search(c.source) for c in cells)
    )
