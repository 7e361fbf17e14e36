"""Each student's answer to a question that a person marks, with no name on it."""

import functools
import hashlib
import hmac
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from padcourse.exercises.personal.card import in_words
from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import submission
from padgrade.execution.task import is_named
from padgrade.formats import archives
from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell, Role
from padgrade.formats.notes import Weight
from padgrade.marks.in_view import all_their_work, in_view
from padgrade.marks.marks import Mark, NotebookMarks, StudentMarks
from padgrade.marks.their_cells import load_graded_cells
from padgrade.reports.marking.questions import Question
from padgrade.reports.marking.showing import INLINE, shown
from padlib.language import use_locale

MAX_TEXT = 100_000  # characters in one answer, besides its pictures


@dataclass
class Written:
    """One student's answer to one question."""

    assignment: Assignment
    question: Question
    student: StudentMarks
    notebook: NotebookMarks
    mark: Mark

    @property
    def needs_a_mark(self) -> bool:
        is_for_other_work = self.mark.is_outdated and self.mark.entered.manual is not None
        return self.mark.score is None or is_for_other_work

    @functools.cached_property
    def parts(self) -> dict[str, list[Cell]]:
        """The cells to show, by their heading."""
        cells = load_graded_cells(self.assignment, self.notebook)
        for place, cell in enumerate(cells):
            if cell.grade_id == self.mark.id and cell.role is Role.TASK:
                work = set(map(id, all_their_work(cells)))
                below = [each for each in cells[place:] if id(each) in work]
                above = [each for each in cells[:place] if id(each) in work]
                return {"Their work below the task": below, "Their work above it": above}
            if cell.grade_id == self.mark.id:
                return {"": in_view(cell, cells)}
        return {}

    @property
    def cells(self) -> list[Cell]:
        return [cell for cells in self.parts.values() for cell in cells]

    @property
    def obstacle(self) -> str:
        """Why a marker could not do it justice from a page, if so."""
        master = self.assignment.masters[self.notebook.name]
        stubs = {"", *(cell.source.strip() for cell in master if cell.is_answer)}
        doubts = [note for note in self.notebook.result.notes if note.weight is Weight.DOUBT]
        is_blank = all(cell.source.strip() in stubs for cell in self.cells)
        if not self.parts:
            return "their files are gone"
        if is_blank and any(not note.cause or self.mark.id in note.holds for note in doubts):
            return "it is blank, and their notes in the report may say why"
        printed = (output.get("text", "") for cell in self.cells for output in cell.outputs)
        if any("ModuleNotFoundError" in text for text in printed):
            return "it imports what is not installed here (install that, and grade with --force)"
        if sum(len(INLINE.sub("", cell.source)) for cell in self.cells) > MAX_TEXT:
            return f"it has over {MAX_TEXT:,} characters"
        return ""

    @property
    def whose(self) -> str:
        return secret_name(self.assignment, self.student.work.folder)

    @property
    def version(self) -> str:
        """Changes with what they wrote, and not with how it is shown or what it prints."""
        text, result = "\n".join(cell.source for cell in self.cells), self.notebook.result
        cells = [[cell.source.strip(), cell.attachments] for cell in self.cells]
        files = sorted(crc for name, crc in result.beside.items() if is_named(name, text))
        facts = json.dumps([cells, files, result.own and result.own.rule], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()[:16]

    @property
    def html(self) -> Markup:
        files, html = functools.cache(self._files), Markup()
        for heading, cells in self.parts.items():
            part = Markup().join(shown(cell, files) for cell in cells if cell.source.strip())
            html += Markup("<h3>{}</h3>").format(heading) + part if heading and part else part
        return html

    @property
    def as_typed(self) -> str:
        """Its prose, in case the mathematics or the Markdown comes out wrong."""
        return "\n\n".join(INLINE.sub("…", c.source) for c in self.cells if not c.is_code).strip()

    @property
    def rule(self) -> list[tuple[str, str]]:
        """In lesson 11, the one that the answer is about."""
        own = self.notebook.result.own
        with use_locale(self.question.language):
            return in_words(own.rule) if own else []

    def _files(self) -> Files:
        theirs = submission(self.assignment, self.notebook.folder).files
        return self.assignment.files | archives.unpack(theirs)[0]


def written(
    assignment: Assignment, questions: list[Question], everyone: list[StudentMarks]
) -> Iterator[Written]:
    """A question at a time. Work that is not graded as it stands is left out."""
    for question, student in itertools.product(questions, everyone):
        for notebook in student.notebooks:
            if notebook.name == question.notebook and notebook.result.ran:
                [mark] = (mark for mark in notebook.marks if mark.id == question.grade_id)
                yield Written(assignment, question, student, notebook, mark)


def secret_name(assignment: Assignment, name: str) -> str:
    """Only this course can tell what it stands for, and it gives nothing of the seed away."""
    text = ascii(["marking", assignment.name, name])
    return hmac.new(assignment.course.seed.encode(), text.encode(), "sha256").hexdigest()[:16]
