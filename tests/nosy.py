"""A generated student who tries to read the course's seed and to write beside it."""

import sys

from nbformat.v4 import new_code_cell

from support import EXTRA_FIRST, LESSON, ROOT, solved

NO_LANDLOCK = [sys.executable, ROOT / "benchmarks/no_landlock.py"]  # put ahead of a command


def nosy(course):
    """The notebook tries in Python, and then in Deno."""
    seed, left = str(course / "secret_seed"), str(course / "left")
    tries = [
        f"print(open({seed!r}).read())",
        f"open({left!r}, 'w')",
        f"import js; print(js.Deno.readTextFileSync({seed!r}))",
        f"import js; js.Deno.writeTextFileSync({left!r}, '')",
    ]
    notebook = solved(split_padding=EXTRA_FIRST)
    notebook.cells += map(new_code_cell, tries)
    return notebook


def reached_out(course):
    """Return whether the student s1 read the seed, and whether they wrote in the course."""
    graded = (course / "autograded/s1" / LESSON / f"{LESSON}.ipynb").read_text(encoding="utf-8")
    return (course / "secret_seed").read_text().strip() in graded, (course / "left").exists()
