"""An instructor's own assignment, `hw`, built from a few lines."""

import copy
import re

import nbformat
from nbformat import v4

from padgrade.course import releasing
from padgrade.course.folder import Course
from padgrade.execution.task import Task, grade_files
from padgrade.formats.cells import KERNEL, mark_as_released
from support import LESSONS, cell, hand_in, master_of, padgrade, saved

STUB = "# YOUR CODE HERE\nraise NotImplementedError()"


def _cell(source, grade_id, new=v4.new_code_cell, **roles):
    flags = dict.fromkeys(["grade", "solution", "locked", "task"], False)
    roles = flags | roles | {"grade_id": grade_id, "schema_version": 3}
    return new(source, id=grade_id, metadata={"nbgrader": roles})


def plain(source, id="plain", **metadata):
    return v4.new_code_cell(source, id=id, metadata=metadata)


def given(source, grade_id="given"):
    return _cell(source, grade_id, locked=True)


def answer(solution, grade_id="answer"):
    return _cell(f"### BEGIN SOLUTION\n{solution}\n### END SOLUTION", grade_id, solution=True)


def by_hand(solution, grade_id="by_hand", points=2):
    return _cell(answer(solution).source, grade_id, solution=True, grade=True, points=points)


def task(text, grade_id="task", points=2):
    return _cell(text, grade_id, v4.new_markdown_cell, task=True, locked=True, points=points)


def asserting(visible, grade_id="test", hidden="", points=3):
    parts = [visible, hidden and f"### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"]
    return _cell("\n".join(filter(None, parts)), grade_id, grade=True, locked=True, points=points)


def notebook(*cells):
    return v4.new_notebook(cells=list(cells), metadata={"kernelspec": KERNEL})


def _without(region, source, stub=""):
    return re.sub(rf"(?s)### BEGIN {region}.*?### END {region}", stub, source).strip()


def handed_out(source):
    """What a release would make of it."""
    given = copy.deepcopy(source)
    for each in given.cells:
        each.source = _without("HIDDEN TESTS", _without("SOLUTION", each.source, STUB))
    mark_as_released(given)
    return given


def answered(given, /, **texts):
    work = copy.deepcopy(given)
    for grade_id, text in texts.items():
        cell(work, grade_id).source = text
    return work


def result_of(source, work, timeout=60, beside=None, data=None):
    """With no course folder."""
    master = master_of(source)
    for whole, shown in zip(master, handed_out(source).cells, strict=True):
        whole.released = shown.source
        whole.source = whole.source if whole.is_test else shown.source
    files = {name: saved(each) for name, each in {"hw.ipynb": work, **(beside or {})}.items()}
    return grade_files(files, Task({"hw": master}, LESSONS, data or {}, "secret", timeout), ["hw"])[
        "hw"
    ]


def release(course, source, prove=True, fails=False):
    """Returns what `release` printed. Without `prove`, it is as an earlier version's release."""
    (course / "source/hw").mkdir(exist_ok=True)
    nbformat.write(source, course / "source/hw/hw.ipynb")
    if not prove:
        return "\n".join(releasing.release(Course.open(course), "hw", prove=False))
    return padgrade("release", "hw", "--course", course, fails=fails)


def released(course):
    return nbformat.read(course / "release/hw/hw.ipynb", as_version=4)


def submit(course, student, **texts):
    return hand_in(course, student, answered(released(course), **texts), "hw")


def status(result):
    """One word for a result: what staff would be told of it."""
    if result.state in ("unreadable", "missing"):
        return result.state
    if not result.ran or any(note.is_open_flag for note in result.notes):
        return "review"
    return "repaired" if any(note.code.level == "repair" for note in result.notes) else "graded"


def noted(result):
    """Each of its notes as (code, *args)."""
    return [(note.code, *note.args) for note in result.notes]
