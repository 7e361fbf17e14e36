"""The commands. Each imports its work late, because nbgrader takes seconds to load."""

import math
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from padgrade.cli import summary
from padgrade.course.files import CourseError, copy_lessons
from padgrade.judge.judging import TIME_LIMIT

if TYPE_CHECKING:
    from padgrade.course.folder import Course

FOLDER = click.Path(file_okay=False, path_type=Path)
CORES = os.cpu_count() or 1

course_option = click.option(
    "--course", "root", type=FOLDER, default=".", help="The course folder; by default, this one."
)


def _name(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    """An assignment's name, without the slash that a shell's completion adds."""
    return value and value.rstrip("/\\")


class Commands(click.Group):
    """Shows what the user can mend as a message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CourseError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            cure = "Check the path, its permissions and the free space, and run this again."
            raise click.ClickException(f"{error}. {cure}") from None


@click.group(cls=Commands)
@click.version_option(package_name="padlib")
def main() -> None:
    """Learn convolution padding in JupyterLab, and grade the lessons with nbgrader."""
    # nbgrader runs `alembic` to make a gradebook, and the venv that holds it may not be active.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.getenv("PATH", "")])


@main.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default="padlib-lessons")
@click.option("--no-open", is_flag=True, help="Copy the lessons without starting JupyterLab.")
def learn(folder: Path, no_open: bool) -> None:
    """Copy the lessons to DIR, never over your work, and open them."""
    copied, kept = copy_lessons(folder)
    click.echo(f"Lessons in {folder}: {len(copied)} copied, {len(kept)} left as you had them.")
    if not no_open:
        lab = [sys.executable, "-P", "-m", "jupyterlab", min(copied + kept).name]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            lab.append("--allow-root")
        os.chdir(folder)
        if sys.platform == "win32":
            sys.exit(subprocess.call(lab))
        os.execv(sys.executable, lab)  # so that Ctrl-C is JupyterLab's to answer


@main.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default="padgrade-demo")
def demo(folder: Path) -> None:
    """Make a course in DIR with a generated class, and grade it."""
    from padgrade.course.demo import ASSIGNMENT, make_demo

    _grade(make_demo(folder), ASSIGNMENT, CORES, TIME_LIMIT, force=False)


@main.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
def init(folder: Path) -> None:
    """Make an nbgrader course in DIR, with every lesson released."""
    from padgrade.course import publishing

    _release(publishing.create(folder), None)
    click.echo(
        "Hand out the notebooks in release/, and keep the rest of the folder private.\n"
        "Put what comes back in submitted/STUDENT/ASSIGNMENT/, then run: padgrade grade ASSIGNMENT"
    )


@main.command()
@click.argument("assignment", required=False, callback=_name)
@course_option
def release(assignment: str | None, root: Path) -> None:
    """Rebuild release/ from source/, for one assignment or all."""
    _release(_open(root), assignment)


@main.command()
@click.argument("assignment", callback=_name)
@course_option
@click.option("--jobs", type=click.IntRange(1), default=CORES, help="Notebooks to run at once.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=TIME_LIMIT,
    show_default=True,
    help="Seconds for each cell, and for each exercise's cases together.",
)
@click.option("--force", is_flag=True, help="Grade again even what has not changed.")
def grade(assignment: str, root: Path, jobs: int, timeout: float, force: bool) -> None:
    """Grade submitted/STUDENT/ASSIGNMENT/ and write the feedback."""
    if math.isnan(timeout):
        raise click.BadParameter("give a number of seconds.", param_hint="--timeout")
    _grade(_open(root), assignment, jobs, timeout, force)


@main.command()
@click.argument("assignment", callback=_name)
@course_option
@click.option("--format", "form", type=click.Choice(["json", "csv"]), required=True)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write; by default, standard output.",
)
def export(assignment: str, root: Path, form: str, output: Path | None) -> None:
    """Give the marks as they stand, with those entered in formgrader."""
    from padgrade.course.export import as_csv, as_json, rows
    from padgrade.course.marks import class_sheets

    marks = rows(class_sheets(_open(root), assignment))
    text = as_json(marks) if form == "json" else as_csv(marks)
    if output is None:
        click.echo(text.encode(), nl=False)
    else:  # Excel reads a CSV as UTF-8 only if it starts with a byte order mark
        output.write_bytes(text.encode("utf-8-sig" if form == "csv" else "utf-8"))


def _open(root: Path) -> "Course":
    from padgrade.course.folder import Course

    return Course.open(root)


def _release(course: "Course", assignment: str | None) -> None:
    from padgrade.course import publishing

    for name in [assignment] if assignment else course.assignments():
        publishing.release(course, name)
        click.echo(f"Released {course.path('release', name)}")


def _grade(course: "Course", assignment: str, jobs: int, timeout: float, force: bool) -> None:
    from padgrade.course.export import rows
    from padgrade.course.feedback import write_feedback
    from padgrade.course.grading import grade_class
    from padgrade.course.marks import class_sheets

    grade_class(course, assignment, jobs, timeout, force, summary.progress)
    if not course.students():
        folder = course.path("submitted", assignment, "STUDENT")
        click.echo(f"Nothing has been handed in. Put each student's notebook in {folder}")
        return
    sheets = class_sheets(course, assignment)
    write_feedback(course, assignment, sheets)
    summary.show(assignment, rows(sheets))
    click.echo(f"\nFeedback: {course.path('feedback', assignment, 'STUDENT')}")
    click.echo(f"To export, in {course.root}: padgrade export {assignment} --format csv")
