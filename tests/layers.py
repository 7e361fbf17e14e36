"""Ways to act as an instructor who sets homework in modules, and as their student."""

import importlib.util
import os
import re
import shutil

import pytest

from padcourse.building.homework import template
from padgrade.course.folder import create_course
from padgrade.formats.files import atomic_write
from support import grade, padgrade

HW = "hw"
HEAD = "import numpy as np\nfrom padgrade.authoring import exercise\n"
CROP = "pad : padded.shape[2] - pad, pad : padded.shape[3] - pad"


def needs(*libraries):
    """CI installs these. Elsewhere the test is skipped without them."""
    lacking = [name for name in libraries if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(lacking) and not os.getenv("CI"), reason=f"needs {lacking}")


def solution(name, *changes):
    """A template's module as a student would write it, with each (old, new) change made."""
    [text] = [data.decode() for path, data in template(name).items() if b"END SOLUTION" in data]
    text = re.sub(".* SOLUTION\n", "", text)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def region(header, body):
    return f"{header}\n    ### BEGIN SOLUTION\n    {body}\n    ### END SOLUTION\n"


def set_homework(course, files, name=HW, fails=False):
    """Release an assignment of these files, in a course that is made if need be."""
    if not course.exists():
        create_course(course, {})
    for path, text in files.items():
        atomic_write(course / "source" / name / path, text)
    return padgrade("release", name, "--course", course, fails=fails)


def from_template(course, name):
    create_course(course, {})
    padgrade("new", HW, "--template", name, "--course", course)
    padgrade("release", HW, "--course", course)
    return course


def grade_class(course, work, name=HW):
    """Grade each student's files, in place of any earlier class. Returns the export."""
    for folder in course.glob(f"submitted/*/{name}"):
        shutil.rmtree(folder)
    for student, files in work.items():
        for path, data in files.items():
            atomic_write(course / "submitted" / student / name / path, data)
    return grade(course, lesson=name)


def lost(row):
    """The points that each check lost. None is a pending one."""
    marks = row["exercises"].items()
    found = {n: None if m["score"] is None else m["max_score"] - m["score"] for n, m in marks}
    return {name: points for name, points in found.items() if points != 0}
