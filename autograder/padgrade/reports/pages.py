"""Write each student's feedback, and the class report."""

import os
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from padgrade.authoring.loading import Failure, pictures
from padgrade.authoring.values import unpack
from padgrade.course.assignments import Assignment
from padgrade.course.markers import Markers
from padgrade.execution.task import Status
from padgrade.formats import templates
from padgrade.formats.cells import Role
from padgrade.formats.files import atomic_write
from padgrade.formats.prose import markdown, typeset
from padgrade.judge.verdict import with_code
from padgrade.marks.marks import Mark, NotebookMarks, StudentMarks, show_score
from padgrade.reports import causes, copies, overview
from padlib.language import use_locale

BARS = 10  # in the histogram, and one more for full marks

PAGES = templates.beside(__name__)
PAGES.globals |= {"typeset": typeset, "with_code": with_code}
PAGES.filters |= {"markdown": markdown, "show": show_score, "listed": overview.listed}


class Rates(NamedTuple):
    """How many students earned what, on one exercise."""

    full: int
    part: int
    none: int
    unmarked: int

    @classmethod
    def of(cls, marks: list[Mark]) -> "Rates":
        scored = [(mark.score, mark.max_score) for mark in marks if mark.score is not None]
        full = sum(score >= most for score, most in scored)
        part = sum(0 < score < most for score, most in scored)
        return cls(full, part, len(scored) - full - part, len(marks) - len(scored))


def write_pages(assignment: Assignment, everyone: list[StudentMarks]) -> list[copies.Circle]:
    """Returns the copies that the report lists, since finding them parses every answer."""
    handed_in = [student for student in everyone if not student.is_missing]
    write_feedback(assignment, handed_in)
    pages = dict[str, Path]()
    for student in handed_in:
        for notebook in student.notebooks:
            path = page_path(assignment, student, notebook.name)
            if (
                notebook.result.status not in (Status.GRADED, Status.REPAIRED)
                or student.id not in pages
            ):
                pages[student.id] = path
    links = {id: link(assignment.report, path) for id, path in pages.items()}
    facts, alike = _facts(assignment, everyone), copies.find(assignment, everyone)
    report = PAGES.get_template("report.html").render(facts, copies=alike, links=links)
    atomic_write(assignment.report, report)
    return alike


def link(page: Path, target: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(target, page.parent)).as_posix()))


def page_path(assignment: Assignment, student: StudentMarks, notebook: str) -> Path:
    return assignment.path("feedback", student.folder) / f"{notebook}.html"


def write_feedback(assignment: Assignment, students: list[StudentMarks]) -> None:
    make_fit_to_show(assignment, students)
    for student in students:
        for notebook in student.notebooks:
            page = feedback_page(student, notebook)
            atomic_write(page_path(assignment, student, notebook.name), page)


def make_fit_to_show(assignment: Assignment, students: list[StudentMarks]) -> None:
    """Before any feedback: a cell that they left alone or never had holds the instructor's text."""
    _draw_own_pictures(assignment, students)
    markers = Markers.of(assignment.course)
    for mark in (mark for student in students for mark in student.marks.values()):
        mark.answer = [a._replace(text=markers.taken_from(a.text)) for a in mark.answer]


def feedback_page(student: StudentMarks, notebook: NotebookMarks) -> str:
    with use_locale(notebook.result.language):
        return PAGES.get_template("feedback.html").render(student=student, notebook=notebook)


def _draw_own_pictures(assignment: Assignment, everyone: list[StudentMarks]) -> None:
    """An instructor's picture is their code, so it is drawn here and not where work is graded."""
    marks, failures = [], []
    for mark in (mark for student in everyone for mark in student.marks.values()):
        if mark.verdict and mark.verdict.to_draw:
            key, (place, yours) = (
                assignment.exercises.key(mark.verdict.name, ""),
                mark.verdict.to_draw,
            )
            marks.append((mark, mark.verdict))
            failures.append(Failure(key.name, key.cases[place], unpack(yours), key.expected[place]))
    for (mark, verdict), drawn in zip(
        marks, pictures(assignment.course.root, failures), strict=True
    ):
        mark.verdict = replace(verdict, picture=drawn or verdict.picture)


def _facts(assignment: Assignment, everyone: list[StudentMarks]) -> dict[str, Any]:
    graded = [student for student in everyone if student.score is not None]
    scores = [student.score or 0.0 for student in graded]
    most = float(everyone[0].max_score if everyone else 0)
    steps = int(most) if most.is_integer() and 0 < most <= 2 * BARS else BARS
    bins = [min(int(max(score, 0) / (most or 1) * steps + 1e-9), steps) for score in scores]
    marks: dict[str, list[Mark]] = {}
    tasks = {c.grade_id for own in assignment.masters.values() for c in own if c.role is Role.TASK}
    for student in graded:
        for name, mark in student.marks.items():
            marks.setdefault(name, []).extend(
                [mark] if mark.answer or mark.verdict or mark.id in tasks else []
            )
    return {
        "name": assignment.name,
        "everyone": everyone,
        "graded": graded,
        "most": most,
        "median": statistics.median(scores) if scores else None,
        "mean": statistics.fmean(scores) if scores else None,
        "spread": [(most * step / steps, bins.count(step)) for step in range(steps + 1)],
        "rates": {name: Rates.of(own) for name, own in marks.items() if own},
        "mistakes": overview.mistakes(everyone),
        "held_up": causes.held_up(everyone),
        "doubtful": overview.need_a_look(everyone),
        "others": list(filter(causes.other_notes, overview.need_a_look(everyone))),
        "missing": [student for student in everyone if student.is_missing],
        "loose_ends": list(overview.loose_ends(assignment, everyone)),
    }
