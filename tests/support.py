"""Ways to act as a student or an instructor."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import nbformat
from click.testing import CliRunner

from padgrade.cli import main
from padgrade.course import lessons

ROOT = Path(__file__).parents[1]
SOURCES = {source.stem: source for source in lessons.sources()}
LESSON = "05_padding"
SCRIPTS = sysconfig.get_path("scripts")
ACTIVATED = {**os.environ, "PATH": os.pathsep.join([SCRIPTS, os.environ["PATH"]])}


def blank(lesson=LESSON):
    return nbformat.read(ROOT / "notebooks" / f"{lesson}.ipynb", as_version=4)


def cell(notebook, grade_id):
    [found] = [
        c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade_id") == grade_id
    ]
    return found


def solved(lesson=LESSON, **answers):
    """The student notebook with the solutions typed in, but for `answers`."""
    notebook = blank(lesson)
    solutions = lessons.instructor_notebook(SOURCES[lesson]).cells
    for theirs, ours in zip(notebook.cells, solutions, strict=True):
        theirs.source = ours.source
    for name, source in answers.items():
        cell(notebook, f"{name}_answer").source = source
    return notebook


def hand_in(course, student, notebook, lesson=LESSON, name=None):
    path = course / "submitted" / student / lesson / (name or f"{lesson}.ipynb")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(notebook if isinstance(notebook, bytes) else json.dumps(notebook).encode())
    return path


def padgrade(*arguments, fails=False):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def export(course, lesson=LESSON):
    rows = json.loads(padgrade("export", lesson, "--course", course, "--format", "json"))
    return {row["student"]: row for row in rows}


def grade(course, *options, lesson=LESSON):
    padgrade("grade", lesson, "--course", course, *options)
    return export(course, lesson)


def scores(row):
    return [mark["score"] for mark in row["exercises"].values()]


def feedback(course, student, lesson=LESSON):
    return (course / "feedback" / student / lesson / f"{lesson}.html").read_text(encoding="utf-8")


def nbgrader(folder, *arguments):
    command = [Path(SCRIPTS, "nbgrader"), *arguments]
    done = subprocess.run(command, cwd=folder, env=ACTIVATED, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
