"""What `export` and `feedback` do."""

import contextlib
from pathlib import Path

import click

from padgrade.cli import summary
from padgrade.cli.terminal import say
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.handed_in import Platform
from padgrade.errors import CourseError
from padgrade.execution.task import Status
from padgrade.formats.archives import Files, pack
from padgrade.formats.files import atomic_write
from padgrade.lms import returning
from padgrade.lms.returning import Parcel
from padgrade.lms.sheets import GradeSheet
from padgrade.marks.marks import StudentMarks, class_marks
from padgrade.marks.term import Term, term_marks
from padgrade.reports import export, overview
from padgrade.reports.feedback_notebook import FeedbackNotebooks
from padgrade.reports.pages import feedback_page, make_fit_to_show, write_pages
from padgrade.reports.term_page import HOW_TO_MATCH, write_term_page
from padlib.drawing.canvas import count


def export_marks(
    root: Path,
    name: str,
    form: str,
    sheet: Path | None,
    column: str | None,
    output: Path | None,
    comments: bool,
) -> None:
    assignment = Assignment.open(Course.open(root), name)
    everyone, said = class_marks(assignment), []
    if sheet:
        filled = GradeSheet(Platform(form), sheet, comments)
        if form == Platform.MOODLE:
            said = filled.take_in_times(assignment, everyone)
            everyone = class_marks(assignment)
        said = filled.fill(assignment, everyone, column) + said
        _give(filled.table.as_bytes(), output)
    else:
        write = export.as_json if form == "json" else export.as_csv
        _give(_encoded(write(everyone), form), output)
    _renew_pages(assignment, everyone)
    for line in [*said, *overview.loose_ends(assignment, everyone)]:
        say(line, err=True)


def export_term(root: Path, form: str, sheet: Path | None, output: Path | None) -> None:
    term = term_marks(Course.open(root))
    if not term.classes:
        raise CourseError("No work has been graded yet. Run: padgrade grade ASSIGNMENT")
    said: dict[str, list[str]] = {}
    if sheet:
        filled = GradeSheet(Platform(form), sheet)
        said = filled.fill_term(term.classes)
        _give(filled.table.as_bytes(), output)
    else:
        write = export.term_as_json if form == "json" else export.term_as_csv
        _give(_encoded(write(term), form), output)
    for assignment, everyone in term.classes:
        _renew_pages(assignment, everyone)
        for line in [*said.get(assignment.name, []), *overview.loose_ends(assignment, everyone)]:
            say(f"{assignment.name}: {line}", err=True)
    _say_of_term(term)


def _say_of_term(term: Term) -> None:
    students, assignments = (
        count(len(term.records), "student"),
        count(len(term.classes), "assignment"),
    )
    say(f"The term: {students}, {assignments}, {term.most:g} points.", err=True)
    if lacking := [r.id for r in term.records if r.why_no_total == "incomplete"]:
        why = "some work is not graded, not marked or not matched"
        say(f"No total yet, because {why}: {overview.listed(lacking)}.", err=True)
    for name, strays in term.unmatched.items():
        say(f"{name}: Not matched to one student: {overview.listed(strays, 8)}.", err=True)
    if term.unmatched:
        say(HOW_TO_MATCH, err=True)
    if flagged := [r.id for r in term.records if r.in_review and r.total is not None]:
        say(f"The total has a mark that is in review: {overview.listed(flagged)}.", err=True)
    with contextlib.suppress(PermissionError):
        say(f"Report: {write_term_page(term)}", err=True)


def _encoded(text: str, form: str) -> bytes:
    """Excel reads a CSV as UTF-8 only if it starts with a byte order mark."""
    return text.encode("utf-8-sig" if form == "csv" else "utf-8", "replace")


def _give(data: bytes, output: Path | None) -> None:
    if output:
        atomic_write(output, data)
    else:
        click.echo(data, nl=False)


class _Busy(Exception):
    """Another padgrade is writing the pages."""


def _renew_pages(assignment: Assignment, everyone: list[StudentMarks]) -> None:
    """So that students read the marks that were exported."""

    def give_way() -> None:
        raise _Busy

    if assignment.report.exists():
        with contextlib.suppress(_Busy, PermissionError), assignment.course.lock(give_way):
            write_pages(assignment, everyone)


def feedback(root: Path, name: str, form: str, sheet: Path | None, output: Path) -> None:
    assignment = Assignment.open(Course.open(root), name)
    platform = Platform.FOLDER if form == "zip" else Platform(form)
    everyone = class_marks(assignment)
    post = returning.address(platform, assignment, everyone, sheet)
    nothing = [f"{why}: {'; '.join(who)}." for why, who in post.nothing.items()]
    if not post.parcels:
        start = "Nobody has feedback to get in this way, so nothing was written."
        raise CourseError("\n".join([start, *(nothing or [f"Run: padgrade grade {name}"])]))
    students = [parcel.student for parcel in post.parcels]
    make_fit_to_show(assignment, students)
    is_canvas = platform is Platform.CANVAS
    files = _notebooks(assignment, post.parcels) if is_canvas else _pages(post.parcels)
    atomic_write(output, pack(files))

    say(f"Wrote {output}, with feedback on {count(len(students), 'piece')} of work.")
    to_know = {
        "Their feedback says that some points are not marked yet": [
            s for s in students if s.unmarked
        ],
        "Their feedback has no mark, and tells them why": [s for s in students if s.score is None],
        "Still in review, so their marks may change": [
            s for s in students if s.status is Status.REVIEW
        ],
    }
    warnings = {why: [s.label for s in who] for why, who in to_know.items() if who} | post.to_know
    summary.section("Who gets nothing", nothing)
    summary.section(
        "Before you send it",
        (f"{why}: {overview.listed(who, between='; ')}." for why, who in warnings.items()),
    )
    steps = enumerate(returning.STEPS[platform], start=1)
    summary.section("To send it", (f"{n}. {step.format(output=output.name)}" for n, step in steps))


def _pages(parcels: list[Parcel]) -> Files:
    return {
        f"{place}/{notebook.name}.html": feedback_page(student, notebook).encode(errors="replace")
        for student, place, _shown_as in parcels
        for notebook in student.notebooks
    }


def _notebooks(assignment: Assignment, parcels: list[Parcel]) -> Files:
    """One who sent a zip gets a zip, since Canvas will call it one."""
    notebooks, files = FeedbackNotebooks(assignment), {}
    for student, start, shown_as in parcels:
        data = notebooks.of(student)
        if shown_as.lower().endswith(".zip"):
            files[f"{start}feedback.zip"] = pack({"feedback.ipynb": data})
        else:
            files[f"{start}feedback.ipynb"] = data
    return files
