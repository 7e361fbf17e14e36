"""Ways to act as a student or an instructor."""

import contextlib
import copy
import functools
import io
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import zipfile
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient
from nbgrader.api import Gradebook
from traitlets.config import Config

from padcourse.building import lessons, lessons_folder
from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.cli import main
from padgrade.course.assignments import with_exercises
from padgrade.execution.task import Task, grade_files
from padgrade.formats.cells import Cell

ROOT = Path(__file__).parents[1]
SOURCES = {source.stem: source for source in lessons.sources()}
LESSONS = Registry(packages.exercises())
LESSON = "05_padding"
NAME = f"{LESSON}.ipynb"
FULL = {"split_padding": 1, "same_padding": 1, "pad_same": 1}
EXTRA_FIRST = "def split_padding(total):\n    return total - total // 2, total // 2"
SCRIPTS = sysconfig.get_path("scripts")
ACTIVATED = {**os.environ, "PATH": os.pathsep.join([SCRIPTS, os.environ["PATH"]])}
POSIX = sys.platform != "win32"  # on Windows, it takes an administrator to make a link
posix = pytest.mark.skipif(not POSIX, reason="needs POSIX's permissions, links or file names")


@functools.cache
def _handout(lesson, language):
    return nbformat.read(lessons_folder(language) / f"{lesson}.ipynb", as_version=4)


_solutions = functools.cache(lessons.instructor_notebook)


def blank(lesson=LESSON, language="en"):
    return copy.deepcopy(_handout(lesson, language))


def cell(notebook, grade_id):
    [found] = [
        c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade_id") == grade_id
    ]
    return found


def solved(lesson=LESSON, language="en", **answers):
    """The student notebook with the solutions typed in, but for `answers`."""
    notebook = blank(lesson, language)
    for theirs, ours in zip(
        notebook.cells, _solutions(SOURCES[lesson], language).cells, strict=True
    ):
        if Cell.read(ours).is_answer:
            theirs.source = ours.source
    for name, source in answers.items():
        cell(notebook, f"{name}_answer").source = source
    return notebook


def saved(notebook):
    return notebook if isinstance(notebook, bytes) else json.dumps(notebook).encode()


def without_link(path):
    """The cells of a notebook that was handed out, less its link to the next lesson."""
    return [c for c in nbformat.read(path, as_version=4).cells if c.id != "next-lesson"]


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), saved(content), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def master_of(notebook):
    return with_exercises(list(map(Cell.read, notebook.cells)), LESSONS)


def graded(work, lesson=LESSON, timeout=60, course="", master=None):
    """The result for a notebook, or for files by name, with no course folder."""
    files = work if isinstance(work, dict) and "cells" not in work else {f"{lesson}.ipynb": work}
    task = Task(
        {lesson: master_of(master or blank(lesson))}, LESSONS, {}, "secret", timeout, str(course)
    )
    return grade_files({name: saved(data) for name, data in files.items()}, task, [lesson])[lesson]


def shares(result):
    return {name: verdict.share for name, verdict in result.verdicts.items()}


def notes(result):
    return "; ".join(map(str, result.notes))


def hand_in(course, student, notebook, lesson=LESSON, name=None):
    path = course / "submitted" / student / lesson / (name or f"{lesson}.ipynb")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(saved(notebook))
    return path


def padgrade(*arguments, fails=False):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def start(*arguments, before=(), **options):
    """The real command, in a process of its own."""
    command = [*before, Path(SCRIPTS, "padgrade"), *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, **pipes | options)


def eventually(look):
    for _ in range(2400):
        if found := look():
            return found
        time.sleep(0.05)
    pytest.fail("It did not happen in two minutes")


def export(course, lesson=LESSON):
    arguments = ["export", lesson, "--course", str(course), "--format", "json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return {row["student"]: row for row in json.loads(result.stdout)}


def grade(course, *options, lesson=LESSON):
    padgrade("grade", lesson, "--course", course, *options)
    return export(course, lesson)


def bring(course, files, lesson=LESSON, fails=False):
    """Grades a download, given as a zip or as its files. Returns what was printed."""
    download = course.parent / "download.zip"
    download.write_bytes(files if isinstance(files, bytes) else zipped(files))
    return padgrade("grade", lesson, "--course", course, "--from", download, fails=fails)


def scores(row):
    return [mark["score"] for mark in row["exercises"].values()]


def feedback(course, student, lesson=LESSON):
    return (course / "feedback" / student / lesson / f"{lesson}.html").read_text(encoding="utf-8")


def gradebook(course):
    return Gradebook(f"sqlite:///{course / 'gradebook.db'}")


def mark_by_hand(course, student, score, comment=None, name="why_ports_differ", assignment=LESSON):
    """As formgrader does."""
    with gradebook(course) as book:
        grade = book.find_grade(name, LESSON, assignment, student)
        grade.manual_score, grade.needs_manual_grade = score, False
        if comment:
            book.find_comment(name, LESSON, assignment, student).manual_comment = comment
        book.db.commit()


def settle(course, text):
    (course / "course.toml").write_text(f"format = 1\n{text}", encoding="utf-8")


@contextlib.contextmanager
def editing(course):
    """Change the instructor's notebook."""
    path = course / "source" / LESSON / NAME
    source = nbformat.read(path, as_version=4)
    yield source
    nbformat.write(source, path)


def own_test(source, grade_id="own", points=3):
    roles = {"grade": True, "solution": False, "locked": True, "task": False, "schema_version": 3}
    roles |= {"grade_id": grade_id, "points": points}
    return nbformat.v4.new_code_cell(source, metadata={"nbgrader": roles})


def nbgrader(folder, *arguments):
    command = [Path(SCRIPTS, "nbgrader"), *arguments]
    done = subprocess.run(command, cwd=folder, env=ACTIVATED, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_in_kernel(notebook, folder, **options):
    """Run a notebook over Unix sockets, since another test may take a port that Jupyter chose."""
    with tempfile.TemporaryDirectory() as sockets:
        manager = {"transport": "ipc", "ip": f"{sockets}/kernel"} if POSIX else {}
        options |= {
            "config": Config(KernelManager=manager),
            "resources": {"metadata": {"path": folder}},
        }
        NotebookClient(notebook, timeout=120, **options).execute()
