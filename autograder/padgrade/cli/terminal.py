"""What the commands share: their parameters, and printing text that may come from students."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

import click

from padgrade.cli.status import status
from padgrade.errors import shell_quote
from padgrade.execution.runtimes import Sandbox

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else min(os.cpu_count() or 1, 60)
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)


def _name(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    """Return an assignment's name without the slash that a shell's completion adds."""
    return value and value.rstrip("/\\")


assignment_argument = click.argument("assignment", callback=_name)
optional_assignment = click.argument("assignment", required=False, callback=_name)
course_option = click.option(
    "--course", "root", type=FOLDER, default=".", help="The course folder; by default, this one."
)
reason_option = click.option("--reason", default="", help="Why, to keep with the decision.")
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(Sandbox, case_sensitive=False),
    help="What confines the code. The default, auto, is Linux's own sandbox where that works, "
    "and WebAssembly elsewhere. With none, students' code can do whatever you can.",
)


def say(text: str, bold: bool = False, err: bool = False) -> None:
    """Print one line."""
    from padlib.drawing.tables import printable  # padlib loads NumPy, which --help does not need

    with status.hidden():
        click.secho(printable(text), bold=bold or None, err=err)


def section(heading: str, lines: Iterable[str]) -> None:
    """Print lines under a heading, or nothing if there are none."""
    for number, line in enumerate(lines):
        if number == 0:
            say("")
            say(heading, bold=True)
        say(f"  {line}")


def command_line(arguments: str, root: Path) -> str:
    """Return a padgrade command that can be pasted into this terminal, wherever it is."""
    script = Path(sysconfig.get_path("scripts"), "padgrade")
    program = "padgrade" if shutil.which("padgrade") else _from_here(script)
    course = [] if root.resolve() == Path.cwd() else ["--course", _from_here(root)]
    return " ".join([shell_quote(program), arguments, *map(shell_quote, course)])


def _from_here(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def say_waiting() -> None:
    """Say that another command holds the course's lock."""
    say("Another padgrade is at work in this course. Waiting.", err=True)
