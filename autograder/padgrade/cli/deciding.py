"""The commands by which a script decides what a person can in the staff's screen.

Each imports its work late, so that it loads only what it needs.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from padgrade.cli import terminal
from padgrade.cli.terminal import assignment_argument, course_option, reason_option, say

if TYPE_CHECKING:
    from padgrade.marks.model import ClassMarks

students_argument = click.argument("ids", metavar="STUDENT...", nargs=-1, required=True)


@contextlib.contextmanager
def _deciding(root: Path, name: str, ids: Iterable[str] = ()) -> Iterator["ClassMarks"]:
    """Give the marks under the lock. Then write the pages, and say how these students stand."""
    from padgrade.cli.marking import publish, standing
    from padgrade.course.assignments import Assignment
    from padgrade.course.folder import Course
    from padgrade.marks.ledger import class_marks

    course = Course.open(root)
    with course.lock(terminal.say_waiting):
        yield class_marks(Assignment.open(course, name))
        marks = publish(Assignment.open(Course.open(root), name))
    for student in marks.find(ids):
        say(standing(student))


@click.command()
@assignment_argument
@students_argument
@course_option
@click.option("--flag", metavar="CODE", help="Only this one, such as calls-library.")
@reason_option
def resolve(
    assignment: str, ids: tuple[str, ...], root: Path, flag: str | None, reason: str
) -> None:
    """Clear these students' flags, once you have looked and accept their marks."""
    from padgrade.formats.notes import Code
    from padgrade.marks.deciding import accept_flags

    codes = click.Choice([each.value for each in Code])
    only = Code(codes.convert(flag, None, None)) if flag else None
    with _deciding(root, assignment, ids) as marks:
        cleared = accept_flags(marks.assignment, marks.find(ids), reason, only)
        for id, flags in cleared.items():
            for words in flags:
                say(f"{id}: cleared: {words}")


@click.command()
@assignment_argument
@students_argument
@course_option
@click.option("--by", type=float, help="Points to add to the total, or with a minus to take off.")
@click.option("--to", type=float, help="The mark for --question, or for work that has no result.")
@click.option("--question", metavar="NAME", help="An exercise or a written answer.")
@click.option("--comment", help="With --question: for the student to read.")
@reason_option
def adjust(
    assignment: str,
    ids: tuple[str, ...],
    root: Path,
    by: float | None,
    to: float | None,
    question: str | None,
    comment: str | None,
    reason: str,
) -> None:
    """Change these students' totals, or give them a mark for one question."""
    if (by is None) == (to is None) or (question and to is None) or (comment and not question):
        raise click.UsageError(
            "Give --by or --to. --question goes with --to, and --comment with both."
        )
    from padgrade.marks import deciding
    from padgrade.marks.records import BY, TO

    with _deciding(root, assignment, ids) as marks:
        if question:
            deciding.mark_students(marks, marks.find(ids), question, to, comment, reason)
        else:
            how, points = (BY, by or 0) if to is None else (TO, to)
            deciding.adjust(marks.assignment, marks.find(ids), how, points, reason)


@click.command()
@assignment_argument
@students_argument
@course_option
@click.option("--no-longer", is_flag=True, help="Count it for them again.")
@reason_option
def excuse(assignment: str, ids: tuple[str, ...], root: Path, no_longer: bool, reason: str) -> None:
    """Leave an assignment out of these students' marks and totals."""
    from padgrade.marks import deciding

    with _deciding(root, assignment, ids) as marks:
        deciding.excuse(marks.assignment, marks.find(ids), not no_longer, reason)


@click.command()
@assignment_argument
@click.argument("time")
@course_option
@click.option("--for", "id", metavar="STUDENT", help="Give it to this student, as an extension.")
@reason_option
def due(assignment: str, time: str, root: Path, id: str | None, reason: str) -> None:
    """Set the due time in course.toml, as in "2027-03-05 23:59". With "", remove it."""
    from padgrade.course.folder import Course
    from padgrade.workflow import settings

    if id:
        with _deciding(root, assignment, [id]) as marks:
            settings.extend(marks.assignment, marks.find([id])[0], time, reason=reason)
    else:
        settings.set_due(Course.open(root), assignment, time, reason=reason)
        say(f"Recorded. To renew its pages, run: padgrade grade {assignment}")


@click.command()
@assignment_argument
@click.argument("question")
@click.argument("key")
@course_option
@click.option("--mark", type=float, required=True)
@click.option("--when", help="For the marker. By default it stays as it is.")
@click.option("--comment", help="For the student. By default it stays as it is.")
def rubric(
    assignment: str,
    question: str,
    key: str,
    root: Path,
    mark: float,
    when: str | None,
    comment: str | None,
) -> None:
    """Set one line of a rubric, and change every mark that used it."""
    from padgrade.reports.marking.answers import find_question
    from padgrade.workflow.settings import edit_rubric

    with _deciding(root, assignment) as marks:
        found = find_question(marks.assignment, question)
        say(f"Marks changed: {edit_rubric(marks.assignment, found, key, mark, when, comment)}.")


@click.command()
@terminal.optional_assignment
@course_option
def history(assignment: str | None, root: Path) -> None:
    """List who decided what, and when; with no ASSIGNMENT, for the course as a whole."""
    from padgrade.course.folder import Course
    from padgrade.reports.summary import listed
    from padgrade.workflow.history import read_history

    course = Course.open(root)
    for action in reversed(read_history(course, assignment or "")):
        state = "undone" if action.is_undone else "replaced" * action.is_replaced
        about = [action.first.made_by, listed(action.students, 5), listed(action.words, 3, "; ")]
        parts = filter(None, [action.time(course), *about, action.first.reason, state])
        say(f"{action.first.id:5}  {' | '.join(parts)}")


@click.command()
@click.argument("number", type=int)
@course_option
@reason_option
def undo(number: int, root: Path, reason: str) -> None:
    """Take back the decision that has this NUMBER in `padgrade history`."""
    from padgrade.course.folder import Course
    from padgrade.workflow import history, undoing

    course = Course.open(root)
    name = history.assignment_of(course, number)
    say(f"Undid: {undoing.undo(course, name, number, reason, terminal.say_waiting).words[0]}")
    course.database.back_up()
    say(f"To renew the results and the pages, run: padgrade grade {name or 'ASSIGNMENT'}")


COMMANDS = [resolve, adjust, excuse, due, rubric, history, undo]
