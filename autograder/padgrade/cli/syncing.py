"""`padgrade pull` and `padgrade push`: the commands that talk to Canvas or Moodle."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from padgrade.cli.marking import say_questions
from padgrade.cli.status import status
from padgrade.cli.terminal import command_line, say, say_waiting, section
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError, shell_quote
from padgrade.lms.api import pulling
from padgrade.lms.api.opening import NotChosen, connect
from padgrade.lms.api.site import Site
from padgrade.lms.sheets import as_lines
from padgrade.marks.ledger import class_marks
from padgrade.marks.model import Pending
from padgrade.reports.summary import show_time
from padgrade.workflow import pushing
from padgrade.workflow.returning import refresh_pages
from padgrade.workflow.settings import linking
from padlib.drawing.canvas import count


@contextlib.contextmanager
def _connected(root: Path, name: str) -> Iterator[tuple[Assignment, Site]]:
    """Yield an assignment and its platform, with the course locked."""
    course = Course.open(root)
    with course.lock(say_waiting):
        assignment = Assignment.open(course, name)
        try:
            with connect(course.settings, status.show) as site:
                yield assignment, site
        except NotChosen as error:
            raise CourseError(_choices(assignment, error)) from None
        course.database.back_up()


def _choices(assignment: Assignment, error: NotChosen) -> str:
    lines = [str(error)]
    for id, title, due in error.choices:
        when = show_time(due, assignment.course) or "no due time"
        lines.append(f"  {id:>8}  {when:16}  {' '.join(title.split())}")
    if error.choices:
        command = f"pull {shell_quote(assignment.name)} --platform-id NUMBER"
        lines.append("Give its number once, and it is kept as platform_id in course.toml:")
        lines.append(f"  {command_line(command, assignment.course.root)}")
    return "\n".join(lines)


def pull(root: Path, name: str, platform_id: int | None, regroup: bool) -> None:
    """Bring in what is new on the platform, and say what to do next."""
    with _connected(root, name) as (assignment, site), linking(assignment, platform_id) as own:
        first, *rest = pulling.pull(own, site, regroup).said
    say(first, bold=True)
    for line in rest:
        say(line)
    refresh_pages(marks := class_marks(assignment))
    say_questions(marks)
    if any(Pending.NOT_GRADED in each.pending for each in marks.students):
        say(f"Next: {command_line(f'grade {shell_quote(name)}', root)}")


def push(root: Path, name: str, provisional: bool, is_agreed: bool) -> None:
    """Show what would change on the platform, ask, and send it."""
    with _connected(root, name) as (assignment, site):

        def confirm(preview: pushing.Preview) -> bool:
            _show(preview)
            say_questions(class_marks(assignment))
            if is_agreed or not preview.rows:
                return True
            say("")
            if not sys.stdin.isatty():
                raise CourseError("Nothing was sent, since there is no terminal to ask. Add --yes.")
            with status.hidden():
                return click.confirm(f"Send {count(len(preview.rows), 'mark')}?")

        try:
            sent, failed = pushing.push(assignment, site, provisional, confirm)
        except KeyboardInterrupt:
            raise CourseError(
                "Stopped. Some marks may have gone. Push again for the rest."
            ) from None
    refresh_pages(class_marks(assignment))
    say("")
    say(f"Sent, and read back: {count(sent, 'mark')}." if sent else "Nothing was sent.", bold=True)
    if failed:
        raise CourseError("\n".join(["These marks are not on the platform.", *as_lines(failed)]))


def _show(preview: pushing.Preview) -> None:
    width = max((len(label) for _id, label, _before, _after in preview.rows), default=0)
    changes = (
        f"{label:{width}}  {before:>7} -> {after}" + " (new feedback)" * (before == after)
        for _id, label, before, after in preview.rows
    )
    section("What changes on the platform", changes)
    section("Pending", preview.pending)
    section("Not sent", as_lines(preview.left_out))
    say("")
    for line in preview.said:
        say(line)
