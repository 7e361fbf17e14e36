"""The commands. Each imports its work late, so that it loads only what it needs."""

import io
import math
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from padgrade.cli.terminal import printable
from padgrade.errors import CourseError
from padgrade.execution import tuning
from padgrade.judge.outcome import TIME_LIMIT
from padlib.language import LANGUAGES

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else min(os.cpu_count() or 1, 60)
PLATFORMS = ["canvas", "moodle", "blackboard"]
MAX_PAPERS = 2_000

course_option = click.option(
    "--course", "root", type=FOLDER, default=".", help="The course folder; by default, this one."
)
language_option = click.option(
    "--lang",
    "language",
    type=click.Choice(LANGUAGES),
    default="en",
    help="The lessons' language: English, or Traditional Chinese.",
)
any_course_option = click.option(
    "--course", "root", type=FOLDER, help="By default this folder, if it is a course."
)
courses_language_option = click.option(
    "--lang", "language", type=click.Choice(LANGUAGES), help="By default, the course's language."
)


def output_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return the option --output, with this help."""
    return click.option("--output", type=FILE, help=help)


def _name(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    """Return an assignment's name without the slash that a shell's completion adds."""
    return value and value.rstrip("/\\")


class Commands(click.Group):
    """Shows what the user can fix as a message, with no traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List them in the order of this file, with no summary cut short."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.help or "") for name, each in self.commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CourseError as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name in any script, on any terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    tuning.skip_unused_parser()
    tuning.collect_garbage_seldom()


@main.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, required=False)
@language_option
@click.option("--no-open", is_flag=True, help="Copy the lessons without starting JupyterLab.")
def learn(folder: Path | None, language: str, no_open: bool) -> None:
    """Copy the lessons to DIR (padlib-lessons), never over your work, and open them."""
    from padgrade.cli import staff

    staff.learn(folder, language, no_open)


@main.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default="padgrade-demo")
def demo(folder: Path) -> None:
    """Make a course in DIR with a generated class, and grade it."""
    from padgrade.cli import staff

    staff.demo(folder, CORES)


@main.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@language_option
def init(folder: Path, language: str) -> None:
    """Make an nbgrader course in DIR, with every lesson released."""
    from padgrade.cli import staff

    staff.init(folder, language)


@main.command()
@click.argument("assignment", required=False, callback=_name)
@course_option
def release(assignment: str | None, root: Path) -> None:
    """Rebuild release/ from source/, and try the tests on your solution and on a blank."""
    from padgrade.cli import staff

    staff.release(root, assignment)


@main.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@any_course_option
@courses_language_option
def handout(folder: Path, root: Path | None, language: str | None) -> None:
    """Write what students get in DIR: the notebooks, and a wheel with no grader in it."""
    from padgrade.cli import staff

    staff.handout(folder, root, language)


@main.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@any_course_option
@courses_language_option
@click.option(
    "--pyodide",
    type=click.Path(exists=True, path_type=Path),
    help="A distribution of Pyodide, or an earlier site, to use in place of npm's.",
)
def site(folder: Path, root: Path | None, language: str | None, pyodide: Path | None) -> None:
    """Write a static web site in DIR, where students work with nothing to install."""
    from padgrade.cli import staff

    staff.site(folder, root, language, pyodide)


@main.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--count", type=click.IntRange(1, MAX_PAPERS), required=True, help="How many.")
@any_course_option
@courses_language_option
def papers(folder: Path, count: int, root: Path | None, language: str | None) -> None:
    """Write a one-page quiz for each student in DIR, each with other numbers, and a key."""
    from padgrade.cli import staff

    staff.papers(folder, root, language, count)


@main.command()
@click.argument("assignment", callback=_name)
@course_option
@click.option("--student", metavar="ID", required=True, help="The id that they type.")
@click.option("--output", type=FILE, required=True, help="The notebook to write.")
def key(assignment: str, root: Path, student: str, output: Path) -> None:
    """Write one student's notebook with the right answers in it, for office hours."""
    from padgrade.cli import staff

    staff.key(root, assignment, student, output)


@main.command()
@click.argument("assignment", callback=_name)
@course_option
@click.option(
    "--from",
    "download",
    type=click.Path(exists=True, path_type=Path),
    help="A Canvas, Moodle or Blackboard download, zipped or not, or a folder of notebooks.",
)
@click.option("--jobs", type=click.IntRange(1), default=CORES, help="Notebooks to run at once.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=TIME_LIMIT,
    show_default=True,
    help="Seconds of work for each cell, and for each exercise's cases together. "
    "If it is not given, course.toml may set it.",
)
@click.option("--force", is_flag=True, help="Grade again even what has not changed.")
@click.option("--regroup", is_flag=True, help="Take the groups from today's roster.")
@click.option("--require-sandbox", is_flag=True, help="Refuse to grade without the whole sandbox.")
@click.option("--scheduler", metavar="ADDRESS", help="Grade on this Dask cluster.")
def grade(assignment: str, root: Path, jobs: int, scheduler: str | None, **options: Any) -> None:
    """Grade what was handed in, and write the feedback and the class report."""
    if math.isnan(options["timeout"]):
        raise click.BadParameter("give a number of seconds.", param_hint="--timeout")
    if click.get_current_context().get_parameter_source("timeout") is ParameterSource.DEFAULT:
        options["timeout"] = None
    from padgrade.execution import workers

    with workers.cluster(scheduler) if scheduler else workers.local(jobs) as pool:
        from padgrade.cli import grading  # which loads while they start

        grading.grade(root, assignment, pool, grading.GradeOptions(**options))


@main.command()
@click.argument("assignment", callback=_name)
@click.argument("students", metavar="STUDENT...", nargs=-1, required=True)
@course_option
@click.option("--reason", default="", help="Why, to keep with the decision.")
def resolve(assignment: str, students: tuple[str, ...], root: Path, reason: str) -> None:
    """Clear these students' flags, once you have looked. No mark changes."""
    from padgrade.cli import marking

    marking.resolve(root, assignment, students, reason)


@main.command()
@click.argument("assignment", callback=_name)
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
@click.argument("assignment", required=False, callback=_name)
@course_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", *PLATFORMS], case_sensitive=False),
    required=True,
)
@click.option("--sheet", type=EXISTING_FILE, help="The platform's grade sheet, as downloaded.")
@click.option("--column", help="The sheet's column, if it is not named after the assignment.")
@click.option("--comments", is_flag=True, help="For Moodle: add a summary and markers' comments.")
@output_option("The file to write; by default, standard output.")
def export(
    assignment: str | None,
    root: Path,
    form: str,
    sheet: Path | None,
    column: str | None,
    comments: bool,
    output: Path | None,
) -> None:
    """Give an assignment's marks as they stand; or with no ASSIGNMENT, the whole term's."""
    if assignment is None and (form == "moodle" or column):
        raise click.UsageError(
            f"{'--column' if column else 'A Moodle worksheet'} is for one assignment. Name it, as "
            "in: padgrade export 05_padding. The term's totals come with --format csv."
        )
    if form in PLATFORMS and not sheet:
        raise click.UsageError(
            f"Download the grade sheet from {form.title()}, and give it with --sheet."
        )
    if comments and form in ("canvas", "blackboard"):
        raise click.UsageError(f"{form.title()}'s grade sheet has no place for --comments.")
    if form not in PLATFORMS and (sheet or column):
        raise click.UsageError(f"--sheet and --column go with --format {', '.join(PLATFORMS)}.")
    from padgrade.cli import exporting

    if assignment is None:
        exporting.export_term(root, form, sheet, output)
    else:
        exporting.export_marks(root, assignment, form, sheet, column, output, comments)


@main.command()
@click.argument("assignment", callback=_name)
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
@click.option("--output", type=FILE, required=True, help="The zip to write.")
def feedback(assignment: str, root: Path, form: str, sheet: Path | None, output: Path) -> None:
    """Pack everyone's feedback for one upload, and say how to send it."""
    if sheet and form != "moodle":
        raise click.UsageError("--sheet goes with --format moodle.")
    from padgrade.cli import exporting

    exporting.feedback(root, assignment, form, sheet, output)


@main.command()
@click.argument("assignment", callback=_name)
@course_option
@output_option("The file to write; by default, gradescope/ASSIGNMENT.zip in the course.")
def gradescope(assignment: str, root: Path, output: Path | None) -> None:
    """Build an autograder zip for Gradescope."""
    from padgrade.cli import staff

    staff.gradescope(root, assignment, output)


@main.command()
@course_option
def doctor(root: Path) -> None:
    """Say what works on this machine and in this course, and how to fix the rest."""
    from padgrade.cli import staff

    staff.examine(root)
