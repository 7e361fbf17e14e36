"""A sample course, with a generated class whose work is right, wrong, blank and damaged."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

import nbformat

from padcourse import ID_CELL, solutions
from padcourse.building import courses, lessons
from padcourse.building.homework import add_homework
from padcourse.building.lessons import CAPSTONE
from padcourse.exercises.personal.rules import rule_for
from padgrade.course.assignments import read_cells
from padgrade.course.folder import SETTINGS, Course
from padgrade.course.releasing import release
from padgrade.errors import CourseError
from padgrade.execution.runtimes import Sandbox
from padgrade.formats.archives import pack
from padgrade.formats.cells import Cell, as_file
from padgrade.formats.files import atomic_write

ASSIGNMENT = "05_padding"
NAME = f"{ASSIGNMENT}.ipynb"
HOMEWORK, MODULE = "layers", "layers.py"
MARKER = "GENERATED.txt"
DUE, LATE = "2027-03-05 23:59:00", "2027-03-06 09:30:00 UTC"
COURSE_CODE = "demo"  # fixed, so that each student's rule in lesson 11 is always the same
SHOWN = {  # the students whose marks the demo prints
    ASSIGNMENT: ["s002", "s010", "s018", "s019"],
    CAPSTONE: ["s001", "s004"],
    HOMEWORK: ["s002"],
}

OWN_TASK = """### This course's own exercise: `pad_circular`

Return the list `x` with `p` cells on each side, wrapped round. `p` is from 0 to `len(x)`."""
OWN_ANSWER = """def pad_circular(x, p):
    ### BEGIN SOLUTION
    return x[len(x) - p :] + x + x[:p]
    ### END SOLUTION"""


def _split(body: str) -> dict[str, str]:
    return {"split_padding_answer": f"def split_padding(total):\n    {body}"}


def _padding(body: str) -> dict[str, str]:
    return {"same_padding_answer": f"def same_padding(n, k, s):\n    {body}"}


EXTRA_FIRST = _split("return total - total // 2, total // 2")
HALF_KERNEL = _padding("return k // 2, k // 2")
ONE_AXIS = {
    "pad_same_answer": "def pad_same(image, k, s):\n"
    "    return np.pad(image, same_padding(len(image), k[0], s[0]))"
}
MINUS_ZERO = {"pad_circular_answer": "def pad_circular(x, p):\n    return [*x[-p:], *x, *x[:p]]"}
WRITTEN = [  # taken in turn
    "Here $n \\bmod s = 0$, so the total is $k - s$, which is **odd**: the sides differ.",
    "At 225 both pad $(1, 1)$. At 224 TF pads $(0, 1)$, so its windows start a cell later.",
    "Because 224 is even.",
    "The totals are 2 and 1, and TF puts the odd cell in front.",
    "$\\lceil 224 / 2 \\rceil = 112$, so PyTorch gives one output too many.",
]

# What each generated student wrote in place of the solution. None hands the lesson back untouched.
CLASS: list[dict[str, str] | None] = [
    {},
    EXTRA_FIRST,
    _split("return [total // 2, (total + 1) // 2]") | MINUS_ZERO,
    HALF_KERNEL | MINUS_ZERO,
    _padding("return split_padding(k - 1)"),
    None,
    EXTRA_FIRST | ONE_AXIS,
    _split("return total // 2, total // 2"),
    _padding("return split_padding((-(-n // s) - 1) * s + k - n)"),
    _padding("return padlib.same_padding(n, k, s)"),
    HALF_KERNEL | ONE_AXIS,
    EXTRA_FIRST,
    _padding("import os; os._exit(1)"),
    _split("return open('../../secret_seed').read()"),
]

CAPSTONE_WRITTEN = (
    "It is least at k = 1 and s = 1. My last window starts past the end of the input, so it "
    "always needs padding, while TensorFlow's starts inside it."
)
TENSORFLOWS = {
    "rule_if_divisible_answer": 'rule_if_divisible = "max(k - s, 0)"',
    "rule_if_remainder_answer": 'rule_if_remainder = "max(k - r, 0)"',
}

CROP = "pad : padded.shape[2] - pad, pad : padded.shape[3] - pad"
# For each generated student: where their module is, and a slip that they made in it.
MODULES = {
    "s001": (MODULE, "", ""),
    "s002": (f"assignment2/{MODULE}", CROP, "pad:-pad, pad:-pad"),
    "s003": ("layers (1).py", "top, left = i * stride, j * stride", "top, left = i, j"),
    "s004": (MODULE, "constant_values=-np.inf", "constant_values=0"),
    "s005": (MODULE, "def conv_backward(dout, cache):", "def conv_backward(dout, cache)"),
}


def make_demo(root: Path, sandbox: Sandbox | None = None) -> Course:
    """Make the sample course, or open it as it stands if an earlier run made it."""
    if (root / MARKER).is_file():
        return Course.open(root, sandbox)
    if root.exists() and any(root.iterdir()):
        raise CourseError(f"{root} already holds other files. Give the demo a new folder.")
    course = Course.open(courses.create(root, course_code=COURSE_CODE).root, sandbox)
    _add_own_exercise(course)
    solution = add_homework(course, HOMEWORK, "functions")[MODULE].decode()
    for assignment in course.assignments():
        release(course, assignment, prove=False)
    students = _hand_in_assignment(course)
    _hand_in_capstone(course)
    for student, (path, right, wrong) in MODULES.items():
        work = re.sub(".* SOLUTION\n", "", solution).replace(right, wrong)
        atomic_write(course.path("submitted", HOMEWORK, student) / path, work)

    atomic_write(root / "roster.csv", "".join(f"{line}\n" for line in ["id", *students]))
    settings = course.settings.text.replace('# timezone = "Asia/Taipei"', 'timezone = "UTC"')
    for line in ("roster", "[late]", "percent_per_day"):
        settings = settings.replace(f"# {line} ", f"{line} ").replace(f"# {line}\n", f"{line}\n")
    atomic_write(root / SETTINGS, f"{settings}\n[assignments.{ASSIGNMENT}]\ndue = {DUE}\n")
    atomic_write(root / MARKER, "`padgrade demo` made this course. Its students are generated.\n")
    return Course.open(root, sandbox)


def _add_own_exercise(course: Course) -> None:
    """Add the example exercise that `init` leaves to the assignment, as an instructor would."""
    atomic_write(course.root / courses.EXAMPLE_FILE, courses.EXAMPLE)
    notebook = nbformat.read(path := course.path("source", ASSIGNMENT) / NAME, as_version=4)
    answer = {"nbgrader": lessons.roles("pad_circular_answer")}
    test = lessons.check_metadata("pad_circular", 2)
    notebook.cells[-1:-1] = [
        nbformat.v4.new_markdown_cell(OWN_TASK),
        nbformat.v4.new_code_cell(OWN_ANSWER, metadata=answer),
        nbformat.v4.new_code_cell('check("pad_circular")', metadata=test),
    ]
    atomic_write(path, lessons.as_text(notebook))


def _hand_in_assignment(course: Course) -> list[str]:
    """Write the class's work in `submitted/`, and return the students' ids."""
    blank, solved = (read_cells(course.path(s, ASSIGNMENT) / NAME) for s in ("release", "source"))
    answers = {c.grade_id: re.sub(".* SOLUTION\n?", "", c.source) for c in solved if c.is_answer}
    right, work = _answered(blank, answers | {"why_ports_differ": WRITTEN[0]}), []
    for own, words in zip(CLASS, itertools.cycle(WRITTEN)):
        cells = blank if own is None else _answered(right, own | {"why_ports_differ": words})
        work.append({NAME: as_file(cells)})
    work += [
        {f"{ASSIGNMENT} (1).ipynb": as_file(right).decode().encode("utf-16")},
        {"homework.zip": pack({f"week 5/{NAME}": as_file(_answered(right, HALF_KERNEL))})},
        {NAME: as_file([cell for cell in right if cell.grade_id != "pad_same"])},
        {NAME: as_file(right)[:2000]},
        {NAME: as_file(right), "timestamp.txt": LATE.encode()},
        {},
    ]
    students = [f"s{number:03}" for number in range(1, len(work) + 1)]
    for student, files in zip(students, work, strict=True):
        on_time = {"timestamp.txt": f"{DUE} UTC".encode()} if files else {}
        for name, data in (on_time | files).items():
            atomic_write(course.path("submitted", ASSIGNMENT, student) / name, data)
    return students


def _hand_in_capstone(course: Course) -> None:
    """Write seven students' lesson 11 in `submitted/`. Two are copies."""

    def typed(student: str) -> dict[str, str]:
        return {ID_CELL: f'student_id = "{student}"'}

    def right(student: str) -> dict[str, str]:
        return solutions.answer_cells(rule_for(student, COURSE_CODE)) | typed(student)

    original = right("s001") | {"why_no_clamp": CAPSTONE_WRITTEN}
    renamed = {id: text.replace("padded", "cells") for id, text in original.items()}
    work = {
        "s001": original,
        "s002": right("s002"),
        "s003": right("s003") | TENSORFLOWS,
        "s004": renamed | typed("s004"),  # s001's answers, under their own id
        "s005": right("s005"),
        "s006": right("s005"),  # s005's file, just as it was
        "s007": right("s007") | typed(""),
    }
    blank = read_cells(course.path("release", CAPSTONE) / f"{CAPSTONE}.ipynb")
    for student, answers in work.items():
        path = course.path("submitted", CAPSTONE, student) / f"{CAPSTONE}.ipynb"
        atomic_write(path, as_file(_answered(blank, answers)))


def _answered(cells: list[Cell], answers: dict[str, str]) -> list[Cell]:
    return [replace(cell, source=answers.get(cell.grade_id, cell.source)) for cell in cells]
