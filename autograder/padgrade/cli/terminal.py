"""Print text that may come from students."""

import click


def printable(text: str) -> str:
    """Text that cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str, bold: bool = False, err: bool = False) -> None:
    click.secho(printable(text), bold=bold or None, err=err)
