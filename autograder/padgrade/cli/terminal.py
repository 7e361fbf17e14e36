"""Print text that may come from students, and say when a command has to wait."""

from collections.abc import Iterable

import click


def printable(text: str) -> str:
    """Return text that cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str, bold: bool = False, err: bool = False) -> None:
    """Print one line."""
    click.secho(printable(text), bold=bold or None, err=err)


def section(heading: str, lines: Iterable[str]) -> None:
    """Print lines under a heading, or nothing if there are none."""
    for number, line in enumerate(lines):
        if number == 0:
            say("")
            say(heading, bold=True)
        say(f"  {line}")


def say_waiting() -> None:
    """Say that another command holds the course's lock."""
    say("Another padgrade is at work in this course. Waiting.", err=True)
