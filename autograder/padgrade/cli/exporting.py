"""`padgrade export` and `padgrade feedback`: the commands by which marks leave."""

import contextlib
import sys
from pathlib import Path

import click

from padgrade.cli.outputs import require_safe_output
from padgrade.cli.status import status
from padgrade.cli.terminal import command_line, say, say_waiting, section
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.lms.feedback import UPLOAD_STEPS
from padgrade.lms.sheets import GradeSheet, as_lines
from padgrade.marks.ledger import class_marks
from padgrade.marks.model import ClassMarks, Pending
from padgrade.marks.outgoing import has_mark
from padgrade.marks.records import Platform
from padgrade.marks.term import Term, term_marks
from padgrade.reports import export
from padgrade.reports.questions import question_lines
from padgrade.reports.summary import listed, to_do
from padgrade.workflow.returning import Feedback, marks_with_sheet, refresh_pages
from padlib.drawing.canvas import count

OTHER_WAYS = {  # to reach those whom one platform's zip leaves out
    Platform.CANVAS: ["For a plain zip, use --format zip."],
    Platform.MOODLE: [
        "For a plain zip, use --format zip. To give Moodle's worksheet, use --sheet."
    ],
}


def export_marks(
    root: Path,
    name: str | None,
    form: str,
    sheet: Path | None,
    column: str | None,
    output: Path | None,
    comments: bool,
    provisional: bool = False,
) -> None:
    """Write an assignment's marks, or with no name the term's, as JSON or CSV or into a sheet."""
    is_for_platform = form not in ("json", "csv")
    if name is None and (form == "moodle" or column):
        raise click.UsageError(
            f"{'--column' if column else 'A Moodle worksheet'} is for one assignment. Name it, as "
            "in: padgrade export 05_padding. The term's totals come with --format csv."
        )
    if is_for_platform and not sheet:
        raise click.UsageError(
            f"Download the grade sheet from {form.title()}, and give it with --sheet."
        )
    if comments and form in ("canvas", "blackboard"):
        raise click.UsageError(f"{form.title()}'s grade sheet has no place for --comments.")
    if not is_for_platform and (sheet or column or provisional):
        raise click.UsageError(
            "--sheet, --column and --provisional go with --format canvas, moodle, blackboard."
        )

    course = Course.open(root)
    require_safe_output(course, output, sheet)
    filled = GradeSheet(Platform(form), sheet, comments, provisional) if sheet else None
    if name is None:
        _export_term(term_marks(course), form, filled, output)
        return
    if filled:
        marks, said = marks_with_sheet(Assignment.open(course, name), filled, say_waiting)
        said = filled.fill(marks, column) + said
        _write_sheet(filled, output)
    else:
        marks, said = class_marks(Assignment.open(course, name)), []
        _write((export.as_json if form == "json" else export.as_csv)(marks.students), output)
    _sum_up(marks, said)


def _sum_up(marks: ClassMarks, said: list[str], prefix: str = "") -> None:
    """Renew an assignment's pages, and print what was done and what is left."""
    refresh_pages(marks)
    for line in [*said, *to_do(marks), *question_lines(marks, command_line)]:
        say(prefix + line, err=True)


def _export_term(term: Term, form: str, sheet: GradeSheet | None, output: Path | None) -> None:
    """Write every assignment's marks and the totals, and the term's report."""
    from padgrade.reports.term_page import HOW_TO_MATCH, write_term_page

    if not term.classes:
        raise CourseError("No work has been graded yet. Run: padgrade grade ASSIGNMENT")
    said = sheet.fill_term(term.classes) if sheet else {}
    if sheet:
        _write_sheet(sheet, output)
    else:
        _write((export.term_as_json if form == "json" else export.term_as_csv)(term), output)
    for marks in term.classes:
        _sum_up(marks, said.get(name := marks.assignment.name, []), f"{name}: ")

    size = f"{count(len(term.transcripts), 'student')}, {count(len(term.classes), 'assignment')}"
    say(f"The term: {size}, {term.max_total:g} points.", err=True)
    if pending := [t.id for t in term.transcripts if t.pending not in ([], [Pending.MISSING])]:
        say(f"The total is pending for {len(pending)}: {listed(pending)}.", err=True)
    for name, strays in term.unmatched.items():
        say(f"{name}: Not matched to one student: {listed(strays, 8)}.", err=True)
    if term.unmatched:
        say(HOW_TO_MATCH, err=True)
    with contextlib.suppress(PermissionError):
        say(f"Report: {write_term_page(term)}", err=True)


def _write_sheet(sheet: GradeSheet, output: Path | None) -> None:
    data = sheet.as_bytes()
    if not output and sys.stdout.isatty():  # to be read, and not uploaded
        data = export.escaped(data.decode(sheet.table.encoding, "replace")).encode()
    _write(data, output)
    sheet.record()


def _write(data: bytes, output: Path | None) -> None:
    if output:
        atomic_write(output, data)
    else:
        with status.hidden():
            click.echo(data, nl=False)


def feedback(
    root: Path,
    name: str,
    form: str,
    sheet: Path | None,
    output: Path,
    provisional: bool,
    changed: bool,
) -> None:
    """Pack everyone's feedback in a zip for their platform, and say how to upload it."""
    if sheet and form != "moodle":
        raise click.UsageError("--sheet goes with --format moodle.")
    course = Course.open(root)
    require_safe_output(course, output, sheet, is_feedback=True)
    marks = class_marks(Assignment.open(course, name))
    platform = Platform.FOLDER if form == "zip" else Platform(form)
    worksheet = GradeSheet(platform, sheet).layout.rows if sheet else None
    packed = Feedback.of(marks, platform, worksheet, provisional, changed)
    plan, pending = packed.plan, [*packed.leaving.said, *question_lines(marks, command_line)]
    left_out, students = as_lines(plan.left_out), [each.student for each in plan.planned]
    left_out += OTHER_WAYS.get(platform, []) if left_out else []
    if changed and packed.unchanged:
        left_out.insert(0, f"Their feedback has not changed: {packed.unchanged}.")
    if not students:
        problem = "Nobody has feedback to get in this way, so nothing was written."
        why = [*pending, *left_out] or [f"Run: padgrade grade {name}"]
        raise CourseError("\n".join([problem, *why]))

    atomic_write(output, packed.as_bytes())
    if changed:
        packed.record()
    say(f"Wrote {output}, with feedback on {count(len(students), 'piece')} of work.")

    unmarked = [student.label for student in students if not has_mark(student)]
    warnings = {"Their feedback has no mark, and tells them why": unmarked, **plan.warnings}
    section("Pending", pending)
    section("Who gets nothing", left_out)
    section("Before you send it", as_lines(warnings))
    steps = enumerate(UPLOAD_STEPS[platform], start=1)
    section("To send it", (f"{n}. {step.format(output=output.name)}" for n, step in steps))
