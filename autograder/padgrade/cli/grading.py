"""`padgrade grade`: import, grade, write the pages, and print how the class did."""

import functools
import textwrap
from collections import Counter
from collections.abc import Iterator

import rich.table
from rich import box
from rich.console import Console

from padgrade.cli.marking import say_next_steps, say_questions
from padgrade.cli.status import status
from padgrade.cli.terminal import say, say_waiting, section
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.execution.runtimes import UNCONFINED, Sandbox
from padgrade.execution.workers import Workers
from padgrade.marks import ledger
from padgrade.marks.model import ClassMarks, Status, StudentMarks, show_score
from padgrade.marks.records import Platform
from padgrade.reports import summary
from padgrade.reports.summary import listed
from padgrade.workflow.grading import GradeOptions, GradingRun, grade_assignment
from padlib.drawing.canvas import count
from padlib.drawing.tables import printable

MAX_ROWS, MAX_COLUMNS = 40, 8  # a larger class is easier to read in the report
MAX_LISTED = 5  # mistakes, or groups of copies


def grade(course: Course, name: str, pool: Workers, options: GradeOptions) -> None:
    """Grade an assignment, and print its marks and what to do next."""
    with course.lock(say_waiting):
        show_progress = functools.partial(status.show, "Grading")
        run = grade_assignment(Assignment.open(course, name), pool, options, say, show_progress)
    if options.download:
        say("")

    marks, assignment = run.marks, run.marks.assignment
    if has_work := not all(student.is_missing for student in marks.students):
        _say_class(run)
    elif not run.found_nobody:
        folder = assignment.path("submitted", "STUDENT")
        say(f"Nothing has been handed in. Give a download with --from, or put work in {folder}")
    to_do = summary.to_do(marks)
    if ledger.teams_have_changed(marks):
        to_do.append(
            "The roster's groups have changed since this work came in. Marks use the old ones. "
            f"To use the new: padgrade grade {name} --regroup"
        )
    section("To do", to_do)
    say_questions(marks)
    section("No sandbox", [UNCONFINED] if course.sandbox is Sandbox.NONE else [])
    if has_work:
        say("")
        say(f"Report:   {assignment.report}")
        say(f"Feedback: {assignment.path('feedback', 'STUDENT')}")
        say_next_steps(marks)
    if run.found_nobody:
        raise CourseError(f"No student's work for {name} was found in {options.download}.")


def _tally(marks: ClassMarks) -> str:
    statuses = Counter(student.status for student in marks.students).most_common()
    tally = ", ".join(f"{number} {each}" for each, number in statuses)
    return f"{marks.assignment.name}: {count(len(marks.students), 'student')}: {tally}."


def say_examples(marks: ClassMarks, shown: list[str]) -> None:
    """Sum up a class in a few lines, with these students' marks as examples."""
    handed_in = [student for student in marks.students if not student.is_missing]
    say(_tally(marks._replace(students=handed_in)), bold=True)
    for student in (student for student in handed_in if student.id in shown):
        score = "" if student.score is None else f"{student.score:g} of {student.max_score:g}"
        notes = "; ".join(student.notes) or "a written answer waits for a marker" * bool(
            student.waiting
        )
        row = f"  {student.id}  {student.status:10} {score:>8}  {notes}"
        for line in textwrap.wrap(row, 80, subsequent_indent=" " * 29, max_lines=2):
            say(line)
    for top in summary.common_mistakes(marks.students)[:1]:
        if len(top.students) > 1:
            say(f"  Commonest mistake, by {len(top.students)} students: {top.taught_in}")
    say("")


def _say_class(run: GradingRun) -> None:
    students = run.marks.students
    if may_be_groups := _may_be_groups(students):
        students = [student for student in students if not student.is_missing]
    say(f"{_tally(run.marks._replace(students=students))} Run just now: {run.ran}.", bold=True)
    if may_be_groups:
        say("These may be groups. Moodle's worksheet will say whose work each is.")
    if is_small := len(students) <= MAX_ROWS:
        _say_table(students)
    section("Marks that moved", run.moved)

    mistakes = summary.common_mistakes(students)[:MAX_LISTED]
    width = max([26, *(len(mistake.id) + 1 for mistake in mistakes)])
    rows = (
        f"{count(len(m.students), 'student'):13} {m.id:{width}} {m.taught_in}" for m in mistakes
    )
    section("Commonest mistakes", rows)

    sound = (s for s in students if is_small and s.status in (Status.GRADED, Status.REPAIRED))
    section("Repaired or late", _with_notes({s.label: s.notes for s in sound}))
    section("In review, perhaps through no fault of their own", _causes_and_cures(students))
    doubtful = summary.need_a_look(students)
    section("Needs a look", _with_notes({s.label: summary.other_notes(s) for s in doubtful}))
    if missing := [student.label for student in students if student.is_missing]:
        section("Missing", [listed(missing)])

    copies = [
        f"{listed([s.id for s in c.students], 8)}: {listed(c.questions, 4)}" for c in run.copies
    ]
    more = [f"and {len(copies) - MAX_LISTED} more"] if len(copies) > MAX_LISTED else []
    section("Answers that are alike, side by side in the report", copies[:MAX_LISTED] + more)


def _may_be_groups(students: list[StudentMarks]) -> bool:
    """Return whether Moodle's folders, before any worksheet, are fewer than those who lack one."""
    folders = [s for s in students if s.work.platform is Platform.MOODLE]
    is_placed = any(each.roster_id or each.work.worksheet.authors for each in folders)
    return not is_placed and 0 < len(folders) < sum(each.is_missing for each in students)


def _with_notes(notes: dict[str, list[str]]) -> list[str]:
    return [f"{label}: {listed(own, 3, '; ')}" for label, own in notes.items() if own]


def _causes_and_cures(students: list[StudentMarks]) -> Iterator[str]:
    for shared in summary.shared_causes(students):
        yield f"{shared.cause}: {listed([s.id for s in shared.students], MAX_ROWS)}"
        yield f"  {shared.cure}"


def _say_table(students: list[StudentMarks]) -> None:
    names = list(students[0].marks) if len(students[0].marks) <= MAX_COLUMNS else []
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )
    table.add_column("student", overflow="fold")
    table.add_column("status")
    for name in [*names, f"of_{students[0].max_score:g}"]:
        table.add_column(printable(name).replace("_", "\n"), justify="right")
    for student in students:
        scores = [*(student.marks[name].score for name in names), student.score]
        table.add_row(printable(student.id), student.status, *map(show_score, scores))
    say("")
    with status.hidden():
        Console(markup=False, emoji=False, highlight=False).print(table)
