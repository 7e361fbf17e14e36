"""Write each student's feedback page, and the class report."""

import functools
import os
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from padgrade.authoring import declarations
from padgrade.authoring.loading import FOLDER, Origin, WrongResult, pictures
from padgrade.authoring.values import unpack
from padgrade.course.assignments import Assignment
from padgrade.course.leaks import Secrets
from padgrade.course.staff_material import Delimiters
from padgrade.formats import templates
from padgrade.formats.cells import Role
from padgrade.formats.files import atomic_write
from padgrade.formats.prose import markdown, typeset, with_maths
from padgrade.judge.verdict import with_code
from padgrade.marks.model import ClassMarks, Mark, Status, StudentMarks, show_score
from padgrade.marks.outgoing import has_mark
from padgrade.reports import summary, tallies
from padgrade.reports.asked import questions_html
from padgrade.reports.copies import CopyGroup, find_copies
from padgrade.reports.questions import open_questions
from padgrade.reports.saved_pages import Pages, own_text, page_path, pages_digest
from padlib.language import use_locale

BARS = 10  # in the histogram, and one more for full marks
PAGES = templates.beside(__name__)
PAGES.auto_reload = False  # which would look at the files again for each page
PAGES.globals |= {"typeset": typeset, "with_code": with_code}
PAGES.filters |= {"markdown": markdown, "show": show_score, "listed": summary.listed}
PAGES.filters["with_maths"] = with_maths
PAGES.tests["marked"] = has_mark


@use_locale("en")  # as the report is, whatever language the screen is in
def write_pages(marks: ClassMarks) -> list[CopyGroup]:
    """Write the feedback and the report. Return the copies that it lists, for reuse."""
    assignment = marks.assignment
    handed_in = [student for student in marks.students if not student.is_missing]
    pages = feedback_pages(assignment, handed_in)
    for student in handed_in:
        for notebook, page in pages[id(student)].items():
            atomic_write(page_path(assignment, student, notebook), page)

    def page_to_read(student: StudentMarks) -> Path:
        fine = (Status.GRADED, Status.REPAIRED)
        troubled = [each for each in student.notebooks if each.status not in fine]
        return page_path(assignment, student, (troubled or student.notebooks[:1])[-1].name)

    links = {student.id: link(assignment.report, page_to_read(student)) for student in handed_in}
    copies = find_copies(marks)
    context = {"copies": copies, "links": links, "digest": pages_digest(marks, pages)}
    report = PAGES.get_template("report.html").render(context | _report_context(marks))
    atomic_write(assignment.report, report)
    tallies.count(marks)
    return copies


def link(page: Path, target: Path) -> str:
    """Return the address of one file, as another should give it."""
    return quote(os.fsencode(Path(os.path.relpath(target, page.parent)).as_posix()))


def feedback_pages(assignment: Assignment, students: list[StudentMarks]) -> Pages:
    """Return these students' pages, each in its notebook's language."""
    prepare_feedback(assignment, students)
    template = PAGES.get_template("feedback.html")
    questions = functools.cache(functools.partial(questions_html, assignment))
    tasks = _task_ids(assignment)
    pages: Pages = {id(student): {} for student in students}
    for student in students:
        for notebook in student.notebooks:
            asked = questions(notebook.name, notebook.result.language)
            with use_locale(notebook.result.language):
                page = template.render(
                    student=student, notebook=notebook, asked=asked, tasks=tasks[notebook.name]
                )
            pages[id(student)][notebook.name] = page.encode(errors="replace")
    return pages


def _task_ids(assignment: Assignment) -> dict[str, set[str]]:
    """Return the grade ids of each notebook's nbgrader tasks."""
    masters = assignment.masters.items()
    return {name: {c.grade_id for c in cells if c.role is Role.TASK} for name, cells in masters}


def prepare_feedback(assignment: Assignment, students: list[StudentMarks]) -> None:
    """Draw the instructor's own pictures, and take staff's material out of answers and errors.

    A picture is the instructor's code, so it is drawn here and not where work is graded.
    """
    delimiters, to_draw, failures = Delimiters.of(assignment.course), [], []
    for mark in (mark for student in students for mark in student.marks.values()):
        mark.answer = [each._replace(text=delimiters.taken_from(each.text)) for each in mark.answer]
        if mark.verdict and mark.verdict.to_draw:
            index, yours = mark.verdict.to_draw
            key = assignment.exercises.key(mark.verdict.name, "")
            to_draw.append((mark, mark.verdict))
            failures.append(
                WrongResult(key.name, key.cases[index], unpack(yours), key.expected[index])
            )
    drawn = pictures(Origin(assignment.course.root / FOLDER), failures)
    if failures and declarations.are_in(assignment.path("source", ".")):
        own = pictures(assignment.course.origin(assignment.name, assignment.modules), failures)
        drawn = [first or second for first, second in zip(own, drawn, strict=True)]
    for (mark, verdict), picture in zip(to_draw, drawn, strict=True):
        mark.verdict = replace(verdict, picture=picture or verdict.picture)
    secrets = functools.cache(lambda: Secrets.of(assignment.course, assignment.name))
    for student in students:
        quoting = [(m, m.verdict) for m in student.marks.values() if m.verdict and m.verdict.error]
        said = "\n".join(verdict.text() for _mark, verdict in quoting).encode(errors="replace")
        if said and secrets().find("", said, own_text(student)):
            for mark, verdict in quoting:
                mark.verdict = replace(verdict, evidence="", findings=[])


class Rates(NamedTuple):
    """How many students earned what, on one exercise."""

    full: int
    part: int
    none: int
    unmarked: int

    @classmethod
    def of(cls, marks: list[Mark]) -> "Rates":
        """Count one exercise's marks."""
        scored = [(mark.score, mark.max_score) for mark in marks if mark.score is not None]
        full = sum(score >= most for score, most in scored)
        part = sum(0 < score < most for score, most in scored)
        return cls(full, part, len(scored) - full - part, len(marks) - len(scored))


def class_figures(marks: ClassMarks) -> dict[str, Any]:
    """Return what `class.html` shows: the spread, each exercise's rates, and the mistakes."""
    students = marks.students
    graded = [student for student in students if student.score is not None]
    scores = [student.score or 0.0 for student in graded if has_mark(student)]
    most = float(students[0].max_score if students else 0)
    steps = int(most) if most.is_integer() and 0 < most <= 2 * BARS else BARS
    bins = [min(int(max(score, 0) / (most or 1) * steps + 1e-9), steps) for score in scores]

    tasks = set().union(*_task_ids(marks.assignment).values())
    by_exercise: dict[str, list[Mark]] = defaultdict(list)
    counted = (student for student in students if not student.is_settled)
    for name, mark in (item for student in counted for item in student.markable.items()):
        is_asked = mark.verdict or (mark.max_score and (mark.answer or mark.id in tasks))
        own = by_exercise[name]  # even if it stays empty, to keep the exercises in order
        if is_asked:
            own.append(mark)
    return {
        "graded": graded,
        "most": most,
        "median": statistics.median(scores) if scores else None,
        "mean": statistics.fmean(scores) if scores else None,
        "spread": [(most * step / steps, bins.count(step)) for step in range(steps + 1)],
        "rates": {name: Rates.of(own) for name, own in by_exercise.items() if own},
        "mistakes": summary.common_mistakes(students),
    }


def _report_context(marks: ClassMarks) -> dict[str, Any]:
    students, doubtful = marks.students, summary.need_a_look(marks.students)
    return class_figures(marks) | {
        "name": marks.assignment.name,
        "everyone": students,
        "pending": [student for student in students if student.pending and not student.is_missing],
        "shared_causes": summary.shared_causes(students),
        "doubtful": doubtful,
        "others": list(filter(summary.other_notes, doubtful)),
        "missing": [student for student in students if student.is_missing],
        "questions": list(open_questions(marks)),
        "to_do": summary.to_do(marks),
    }
