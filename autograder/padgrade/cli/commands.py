"""The `padgrade` command, and those of its commands that grade and give out marks.

Each imports its work late, so that it loads only what it needs.
"""

import io
import math
import sys
from pathlib import Path
from typing import Any

import click

from padgrade.cli import deciding, staff, terminal
from padgrade.cli.status import status
from padgrade.cli.terminal import (
    CORES,
    EXISTING_FILE,
    FILE,
    assignment_argument,
    course_option,
    say,
)
from padgrade.errors import CourseError
from padgrade.execution import tuning
from padgrade.execution.runtimes import Sandbox, default_sandbox

QUESTIONS = ["whose", "groups", "attempt", "copy", "late", "days", "changed"]
provisional_option = click.option(
    "--provisional", is_flag=True, help="Send pending marks too, labelled as provisional."
)


class Commands(click.Group):
    """Shows a slow command's progress, and what the user can fix as a message."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List them in the order they were added, with no summary cut short."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.help or "") for name, each in self.commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with status.watching():
                return super().invoke(ctx)
        except CourseError as error:
            from padlib.drawing.tables import printable

            lines = map(printable, str(error).split("\n"))
            raise click.ClickException("\n".join(lines)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            cure = "Check the path, its permissions and the free space, and run this again."
            raise click.ClickException(f"{error}. {cure}") from None


@click.group(cls=Commands, commands=[*staff.COMMANDS, *deciding.COMMANDS])
@click.version_option(package_name="padlib")
def main() -> None:
    """Learn convolution padding in JupyterLab, and grade the lessons with nbgrader."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name in any script, on any terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    tuning.skip_unused_parser()
    tuning.collect_garbage_seldom()


@main.command("open")
@course_option
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8917, or else a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@terminal.sandbox_option
def open_screen(root: Path, port: int | None, no_browser: bool, sandbox: Sandbox | None) -> None:
    """Open the staff's screen: import, grade, settle, mark and return, in a browser."""
    from padgrade.screen.server import serve

    serve(root, sandbox, CORES, port, not no_browser, say, status.hidden)


@main.command()
@assignment_argument
@course_option
@click.option(
    "--platform-id",
    type=click.IntRange(1, 2**62),
    metavar="NUMBER",
    help="The platform's assignment, to keep in course.toml. With none there, they are listed.",
)
@click.option("--regroup", is_flag=True, help="Give each group's work to today's members.")
def pull(assignment: str, root: Path, platform_id: int | None, regroup: bool) -> None:
    """Fetch the class and its new work from Canvas or Moodle."""
    from padgrade.cli import syncing

    syncing.pull(root, assignment, platform_id, regroup)


@main.command()
@assignment_argument
@course_option
@click.option(
    "--from",
    "download",
    type=terminal.EXISTING_PATH,
    help="A Canvas, Moodle or Blackboard download, zipped or not, or a folder of notebooks.",
)
@click.option("--jobs", type=click.IntRange(1), default=CORES, help="Notebooks to run at once.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    help="Seconds of work for each cell, and for each exercise's cases together. "
    "By default, the timeout in course.toml.",
)
@click.option("--force", is_flag=True, help="Grade again even what has not changed.")
@click.option(
    "--regroup",
    is_flag=True,
    help="Take the groups from today's roster, or Moodle's next worksheet.",
)
@terminal.sandbox_option
@click.option("--require-sandbox", is_flag=True, help="Refuse none, even from PADGRADE_SANDBOX.")
@click.option("--scheduler", metavar="ADDRESS", help="Grade on this Dask cluster.")
@click.option("--no-tls", is_flag=True, help="Trust that cluster's network with the work and keys.")
def grade(
    assignment: str,
    root: Path,
    jobs: int,
    sandbox: Sandbox | None,
    require_sandbox: bool,
    scheduler: str | None,
    no_tls: bool,
    **options: Any,
) -> None:
    """Grade what was handed in, and write the feedback and the class report."""
    if math.isnan(options["timeout"] or 0):
        raise click.BadParameter("give a number of seconds.", param_hint="--timeout")
    if require_sandbox and (sandbox or default_sandbox()) is Sandbox.NONE:
        raise CourseError(
            "Nothing was graded: the sandbox is none, and --require-sandbox is given."
        )
    from padgrade.execution import workers

    started = workers.cluster(scheduler, not no_tls) if scheduler else workers.local(jobs, sandbox)
    with started as pool:
        from padgrade.cli import grading  # which loads while they start
        from padgrade.course.folder import Course
        from padgrade.workflow.grading import GradeOptions

        grading.grade(Course.open(root, sandbox), assignment, pool, GradeOptions(**options))


@main.command()
@assignment_argument
@click.argument("question", required=False, type=click.Choice(QUESTIONS), metavar="[QUESTION")
@click.argument("choice", required=False, metavar="ANSWER]")
@course_option
@click.option(
    "--for",
    "about",
    metavar="STUDENT|FILE",
    multiple=True,
    help="Answer for this one; by default, for all who wait. It may be given several times.",
)
@terminal.reason_option
def answer(assignment: str, root: Path, **options: Any) -> None:
    """Answer a question that marks are waiting on; or with no QUESTION, list them."""
    from padgrade.cli import marking

    if options["question"] is None:
        marking.list_questions(root, assignment)
    elif marking.answer(root, assignment, **options):
        click.get_current_context().invoke(grade, assignment=assignment, root=root)


@main.command()
@assignment_argument
@click.argument("more", metavar="", nargs=-1, type=EXISTING_FILE)  # the rest of --from's files
@course_option
@click.option("--markers", type=click.IntRange(1), help="How many share the work; by default 1.")
@click.option(
    "--from",
    "files",
    metavar="FILE...",
    multiple=True,
    type=EXISTING_FILE,
    help="Import the files of marks that they saved.",
)
@click.option("--replace", is_flag=True, help="With --from, overwrite marks that differ.")
def mark(
    assignment: str,
    more: tuple[Path, ...],
    root: Path,
    markers: int | None,
    files: tuple[Path, ...],
    replace: bool,
) -> None:
    """Write a page for each marker of the written answers, or import their marks."""
    if files and markers:
        raise click.UsageError("--markers writes pages, and --from imports marks. Give one.")
    if (more or replace) and not files:
        raise click.UsageError("To import marks, give their files after --from.")
    from padgrade.cli import marking

    if files:
        marking.import_marking(root, assignment, [*files, *more], replace)
    else:
        marking.write_marking(root, assignment, markers or 1)


@main.command()
@assignment_argument
@course_option
@provisional_option
@click.option("--yes", is_flag=True, help="Send without asking.")
def push(assignment: str, root: Path, provisional: bool, yes: bool) -> None:
    """Send the final marks and the feedback to Canvas or Moodle, after showing what changes."""
    from padgrade.cli import syncing

    syncing.push(root, assignment, provisional, yes)


@main.command()
@terminal.optional_assignment
@course_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", "canvas", "moodle", "blackboard"], case_sensitive=False),
    required=True,
)
@click.option("--sheet", type=EXISTING_FILE, help="The platform's grade sheet, as downloaded.")
@click.option("--column", help="The sheet's column, if it is not named after the assignment.")
@click.option("--comments", is_flag=True, help="For Moodle: add a summary to the comments.")
@provisional_option
@click.option("--output", type=FILE, help="The file to write; by default, standard output.")
def export(assignment: str | None, **options: Any) -> None:
    """Give an assignment's marks as they stand; or with no ASSIGNMENT, the whole term's."""
    from padgrade.cli import exporting

    exporting.export_marks(name=assignment, **options)


@main.command()
@assignment_argument
@course_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["moodle", "canvas", "zip"], case_sensitive=False),
    required=True,
    help="The platform, or a plain zip with a folder for each student.",
)
@click.option(
    "--sheet", type=EXISTING_FILE, help="Moodle's worksheet, to reach those with no folder there."
)
@provisional_option
@click.option(
    "--changed",
    is_flag=True,
    help="Leave out what was in an earlier zip made with --changed, or by the screen.",
)
@click.option("--output", type=FILE, required=True, help="The zip to write.")
def feedback(assignment: str, **options: Any) -> None:
    """Pack everyone's feedback for one upload, and say how to send it."""
    from padgrade.cli import exporting

    exporting.feedback(name=assignment, **options)


@main.command()
@course_option
@terminal.sandbox_option
def doctor(root: Path, sandbox: Sandbox | None) -> None:
    """Say what works on this machine and in this course, and how to fix the rest."""
    from padgrade.cli.doctor import Health, examine

    has_fault = False
    for health, text in examine(root, sandbox or default_sandbox()):
        say(f"{health:6}{text}", bold=health is Health.FAULT)
        has_fault |= health is Health.FAULT
    if has_fault:
        sys.exit(1)
