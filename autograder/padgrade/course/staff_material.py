"""The regions of a notebook that are for staff alone: solutions, hidden tests, mark schemes."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from padgrade.course.assignments import read_notebook
from padgrade.course.config import setting
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, Json, fingerprint

# A line that is meant to start a region, however it is spelt.
_GAP = r"[ \t\xa0_:-]*"
_HIDDEN = rf"(hidden{_GAP}tests?|tests?{_GAP}hidden)"
_REGION = rf"(solutions?|{_HIDDEN}|mark(ing)?{_GAP}schemes?)"
_LIKE_A_START = re.compile(
    rf"(?im)^[^\w\n]*((begin|start){_GAP}{_REGION}|{_REGION}{_GAP}(begin|start))[^\w\n]*$"
)
_HEADING_OF_TESTS = re.compile(
    rf"(?im)^ *#[^\w\n]*{_HIDDEN}[^\w\n]*$(?=[\s\S]*^[^#\n]*(assert|\())"
)
_USUAL_LINE = re.compile(r"(?m)^([^\w\n]*)((?:BEGIN|END) SOLUTION)(?=[^\w\n]*$)")


class Region(NamedTuple):
    """The words on the two lines between which text is for staff alone."""

    begin: str
    end: str

    def parts_of(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield the text above each such region, and the text inside it.

        >>> list(Region("BEGIN", "END").parts_of("a\\n# BEGIN\\nb\\n# END\\nc"))
        [('a\\n', 'b\\n')]
        """
        for found in self._pattern().finditer(text) if self.begin in text else ():
            yield text[: found.start()], found[1]

    def within(self, text: str) -> str:
        """Return the text inside all such regions."""
        return "".join(inside for _above, inside in self.parts_of(text))

    def cut_from(self, text: str, stub: str = "") -> str:
        """Return the text with `stub` for each such region. One never ended takes all the rest."""

        def indented(found: re.Match[str]) -> str:
            return textwrap.indent(stub, found[0].removesuffix(found[0].lstrip()))

        return self._pattern().sub(indented, text) if self.begin in text else text

    def _pattern(self) -> re.Pattern[str]:
        begin, end = map(re.escape, self)
        return re.compile(rf"(?m)^.*{begin}.*\n?((?s:.*?))(?:^.*{end}.*\n?|\Z)")


class Delimiters(NamedTuple):
    """The three kinds of region as a course spells them. The defaults are nbgrader's."""

    solution: Region = Region("BEGIN SOLUTION", "END SOLUTION")
    hidden_tests: Region = Region("BEGIN HIDDEN TESTS", "END HIDDEN TESTS")
    mark_scheme: Region = Region("BEGIN MARK SCHEME", "END MARK SCHEME")

    @classmethod
    def of(cls, course: Course) -> "Delimiters":
        """Return the delimiters that a course's configuration sets, or else nbgrader's."""

        def region(step: str, kind: str, usual: Region) -> Region:
            def marker(end: str) -> str:
                name, words = f"{end}_{kind}_delimeter", getattr(usual, end)
                inherited = setting(course.config, "NbGraderPreprocessor", name, words)
                return str(setting(course.config, step, name, inherited))

            return Region(marker("begin"), marker("end"))

        return cls(
            region("ClearSolutions", "solution", cls().solution),
            region("ClearHiddenTests", "test", cls().hidden_tests),
            region("ClearMarkScheme", "mark_scheme", cls().mark_scheme),
        )

    def respelt(self, source: str) -> str:
        """Return a cell that has the usual solution lines, as lessons do, with the course's own."""
        spellings = dict(zip(Delimiters().solution, self.solution, strict=True))
        return _USUAL_LINE.sub(lambda line: line[1] + spellings[line[2]], source)

    def taken_from(self, answer: str) -> str:
        """Return an answer without any hidden tests or mark scheme from the instructor's cell."""
        return self.mark_scheme.cut_from(self.hidden_tests.cut_from(answer))

    def shown_of(self, cell: Cell) -> str:
        """Return what students get of one of the instructor's cells, apart from any stub."""
        source = self.respelt(cell.source)
        is_all_answer = cell.is_answer and self.solution.begin not in source
        return "" if is_all_answer else self.solution.cut_from(self.taken_from(source))

    def solution_in(self, source: str) -> str:
        """Return the instructor's answer cell as a student would have written it."""
        lines = self.taken_from(self.respelt(source)).split("\n")
        return "\n".join(line for line in lines if not any(m in line for m in self.solution))


def stubs_of(course: Course) -> str:
    """Return the texts that may stand in place of a solution: nbgrader's, and the course's own."""
    settings = course.config.get("ClearSolutions", {})
    own = f"{settings.get('code_stub', '')}\n{settings.get('text_stub', '')}"
    return f"YOUR ANSWER HERE\n# YOUR CODE HERE\nraise NotImplementedError()\n{own}"


def require_sound_delimiters(delimiters: Delimiters, source: Path, cells: list[Cell]) -> None:
    """Refuse a region whose first line is misspelt or missing, which nbgrader would hand out."""
    for number, cell in enumerate(cells, start=1):
        shown = delimiters.shown_of(cell)
        for begin, end in (region for region in delimiters if region.end in shown):
            raise CourseError(
                f"{source}: cell {number} has {end} with no {begin} above it, so students "
                "would get what is meant to be hidden. Fix that line, and release it again."
            )
        is_unmarked = cell.is_code and delimiters.hidden_tests.begin not in cell.source
        if found := _LIKE_A_START.search(shown) or (
            is_unmarked and _HEADING_OF_TESTS.search(shown)
        ):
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


def is_answered(path: Path) -> bool:
    """Say whether a released notebook was worked in: it has answers, or what widgets showed."""
    try:
        notebook = read_notebook(path)
    except ValueError:
        raise CourseError(f"{path} is damaged. Run: padgrade release {path.parent.name}") from None
    released = notebook["metadata"].get("padgrade", {}).get("released", {})
    cells = list(map(Cell.read, notebook["cells"]))
    stubs = [(released.get(c.grade_id), fingerprint(c.source)) for c in cells if c.is_answer]
    return any(then not in (None, now) for then, now in stubs) or clear_remains(notebook)
