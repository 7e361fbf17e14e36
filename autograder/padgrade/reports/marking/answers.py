"""The questions that a person marks, and each student's answer as a marker sees it.

An answer has no name on it, and nothing to fetch or to run.
"""

import functools
import hmac
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from markupsafe import Markup

from padgrade.course.assignments import Assignment, read_cells
from padgrade.course.staff_material import Delimiters
from padgrade.errors import CourseError, suggestion
from padgrade.formats import archives
from padgrade.formats.cells import Cell, Role, language_of
from padgrade.formats.files import Files
from padgrade.marks.attempts import read_submission
from padgrade.marks.autograded import load_graded_cells, parts_shown, work_digest
from padgrade.marks.model import ClassMarks, Mark, NotebookMarks, StudentMarks
from padgrade.marks.records import folder_name
from padgrade.reports.asked import as_released, question_cells
from padgrade.reports.cell_html import DATA_URL, answer_html, instructors_html
from padlib.language import _, use_locale

MAX_TEXT = 100_000  # characters in one answer, besides its pictures


@dataclass(frozen=True)
class WrittenQuestion:
    """A question that a person marks."""

    name: str  # as in an export
    is_test: bool
    notebook: str
    grade_id: str
    points: float
    language: str
    text: str  # from its heading down
    asked: Markup  # the same, to show
    above: Markup  # what comes before that, as far as the question before
    model: Markup  # with any mark scheme


def written_questions(assignment: Assignment, with_tests: bool = False) -> list[WrittenQuestion]:
    """Return them in order, less any that is worth nothing. A test's mark can be changed too."""

    def as_html(cells: list[Cell]) -> Markup:
        return instructors_html(cells, lambda: assignment.files)

    names = [c.mark_name for cells in assignment.masters.values() for c in cells if c.is_graded]
    found = []
    for notebook, master in assignment.masters.items():
        for index, cell in enumerate(master):
            id, points = cell.grade_id, assignment.points[notebook].get(cell.grade_id, 0)
            if not points or (cell.is_test and not with_tests):
                continue
            above, asked = question_cells(as_released(master), index)
            question = WrittenQuestion(
                name=cell.mark_name if names.count(cell.mark_name) == 1 else f"{notebook}/{id}",
                is_test=cell.is_test,
                notebook=notebook,
                grade_id=id,
                points=round(points, 4),
                language=language_of(master),
                text="\n".join(each.source for each in asked),
                asked=as_html(asked),
                above=as_html(above),
                model=as_html([] if cell.is_test else _model_answer(assignment, notebook, id)),
            )
            found.append(question)
    return found


def find_question(assignment: Assignment, name: str) -> WrittenQuestion:
    """Return the question, or the test, that has this name."""
    questions = {each.name: each for each in written_questions(assignment, with_tests=True)}
    if name not in questions:
        raise CourseError(f"There is no question {name!r}. {suggestion(name, questions)}")
    return questions[name]


def _model_answer(assignment: Assignment, notebook: str, grade_id: str) -> list[Cell]:
    """Return the solution and the mark scheme from `source/`, if they are still there."""
    try:
        cells = read_cells(assignment.path("source", ".") / f"{notebook}.ipynb")
        cell = {cell.grade_id: cell for cell in cells}[grade_id]
    except (OSError, ValueError, KeyError):
        return []
    delimiters = Delimiters.of(assignment.course)
    answer = "" if cell.role is Role.TASK else delimiters.solution_in(cell.source)
    scheme = delimiters.mark_scheme.within(cell.source)
    return [replace(cell, source=answer), replace(cell, source=scheme)]


@dataclass
class WrittenAnswer:
    """One student's answer to one question."""

    marks: ClassMarks
    question: WrittenQuestion
    student: StudentMarks
    notebook: NotebookMarks
    mark: Mark

    @property
    def needs_a_mark(self) -> bool:
        """Whether it has no mark, or one that was given to other work."""
        is_for_other_work = self.mark.is_outdated and self.mark.entry.manual is not None
        return (self.mark.score is None or is_for_other_work) and not self.student.is_settled

    @property
    def text(self) -> str:
        """What they wrote, as stored. A second test of one cell has the first test's answer."""
        index = next(i for i, mark in enumerate(self.notebook.marks) if mark is self.mark)
        marks = self.notebook.marks[index::-1] if self.question.is_test else [self.mark]
        answer = next((mark.answer for mark in marks if mark.answer), [])
        return "\n\n".join(each.text for each in answer)

    @functools.cached_property
    def parts(self) -> dict[str, list[Cell]]:
        """The cells to show, by their heading."""
        cells = load_graded_cells(self.marks.assignment, self.notebook.owner, self.notebook.name)
        return next((parts_shown(c, cells) for c in cells if c.grade_id == self.mark.id), {})

    @property
    def cells(self) -> list[Cell]:
        """All the cells to show."""
        return [cell for cells in self.parts.values() for cell in cells]

    @property
    def obstacle(self) -> str:
        """Why a marker could not do it justice from a page, or ""."""
        if not self.parts:
            return _("their graded notebook is gone (grade again)")
        flags = (note for note in self.notebook.result.notes if note.is_open_flag)
        if any(not note.code.holds_marks or self.mark.id in note.holds for note in flags):
            master = self.marks.assignment.masters[self.notebook.name]
            stubs = {"", *(cell.source.strip() for cell in master if cell.is_answer)}
            if all(cell.source.strip() in stubs for cell in self.cells):
                return _("it is blank, and their notes may say why")
        printed = (output.get("text", "") for cell in self.cells for output in cell.outputs)
        if any(ModuleNotFoundError.__name__ in text for text in printed):
            return _(
                "it imports what is not installed here (install that, and grade everything again)"
            )
        if sum(len(DATA_URL.sub("", cell.source)) for cell in self.cells) > MAX_TEXT:
            return _("it has over {most} characters").format(most=f"{MAX_TEXT:,}")
        return ""

    @property
    def author(self) -> str:
        """A pseudonym for whose it is."""
        return pseudonym(self.marks.assignment, folder_name(self.student.work.student))

    @property
    def version(self) -> str:
        """A digest of what they wrote, and not of how it is shown or what it prints."""
        return work_digest(self.cells, self.notebook.result)

    @property
    def html(self) -> Markup:
        """The answer, with its pictures and output."""
        files, html = functools.cache(self._files), Markup()
        for heading, cells in self.parts.items():
            part = Markup().join(answer_html(c, files) for c in cells if c.source.strip())
            html += Markup("<h3>{}</h3>").format(heading) + part if heading and part else part
        return html

    @property
    def as_typed(self) -> str:
        """Its prose, in case the mathematics or the Markdown comes out wrong."""
        return "\n\n".join(DATA_URL.sub("…", c.source) for c in self.cells if not c.is_code).strip()

    @property
    def variant(self) -> list[tuple[str, str]]:
        """The student's own version of the exercises, if they have one."""
        with use_locale(self.question.language):
            return self.notebook.result.variant.rows() if self.notebook.result.variant else []

    def _files(self) -> Files:
        assignment, attempt = self.marks.assignment, self.marks.facts.attempt(self.notebook.owner)
        return assignment.files | archives.unpack(read_submission(assignment, attempt).files)[0]


def written_answers(marks: ClassMarks, questions: list[WrittenQuestion]) -> Iterator[WrittenAnswer]:
    """Yield the answers, a question at a time. Work that is not graded as it stands is left out."""
    for question, student in itertools.product(questions, marks.students):
        for notebook in student.notebooks:
            if notebook.name == question.notebook and notebook.result.ran:
                [mark] = (mark for mark in notebook.marks if mark.id == question.grade_id)
                yield WrittenAnswer(marks, question, student, notebook, mark)


def pseudonym(assignment: Assignment, name: str) -> str:
    """Return a code for a name that only this course can read, and that hides the seed."""
    text = ascii(["marking", assignment.name, name])
    return hmac.new(assignment.course.seed.encode(), text.encode(), "sha256").hexdigest()[:16]
