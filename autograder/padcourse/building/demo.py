"""A sample course, with a generated class whose work is right, wrong, blank and damaged."""

import itertools
from dataclasses import replace
from pathlib import Path

import nbformat

from padcourse.building import demo_capstone, lessons
from padgrade.course.assignments import read_cells
from padgrade.course.folder import SETTINGS, Course
from padgrade.course.releasing import release
from padgrade.errors import CourseError
from padgrade.formats.archives import pack
from padgrade.formats.cells import Cell, as_file
from padgrade.formats.files import atomic_write
from padgrade.publish import new_course

ASSIGNMENT = "05_padding"
NAME = f"{ASSIGNMENT}.ipynb"
MARKER = "GENERATED.txt"
DUE, LATE = "2027-03-05 23:59:00", "2027-03-06 09:30:00 UTC"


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


def make_demo(root: Path) -> Course:
    """Make the sample course, or open it as it stands if an earlier run made it."""
    if (root / MARKER).is_file():
        return Course.open(root)
    if root.exists() and any(root.iterdir()):
        raise CourseError(f"{root} already holds other files. Give the demo a new folder.")
    course = new_course.create(root, course_code=demo_capstone.COURSE_CODE)
    _add_own_exercise(course)
    for assignment in course.assignments():
        release(course, assignment, prove=False)

    blank, solved = (read_cells(course.path(s, ASSIGNMENT) / NAME) for s in ("release", "source"))
    right, work = _answered(blank, solved, {}), []
    for own, words in zip(CLASS, itertools.cycle(WRITTEN)):
        work.append({NAME: as_file(blank if own is None else _answered(blank, solved, own, words))})
    work += [
        {f"{ASSIGNMENT} (1).ipynb": as_file(right).decode().encode("utf-16")},
        {"homework.zip": pack({f"week 5/{NAME}": as_file(_answered(blank, solved, HALF_KERNEL))})},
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
    demo_capstone.hand_in(course)

    atomic_write(root / "roster.csv", "".join(f"{line}\n" for line in ["id", *students]))
    settings = course.settings.text.replace('# timezone = "Asia/Taipei"', 'timezone = "UTC"')
    for line in ("roster", "[late]", "percent_per_day"):
        settings = settings.replace(f"# {line} ", f"{line} ").replace(f"# {line}\n", f"{line}\n")
    atomic_write(root / SETTINGS, f"{settings}\n[assignments.{ASSIGNMENT}]\ndue = {DUE}\n")
    atomic_write(root / MARKER, "`padgrade demo` made this course. Its students are generated.\n")
    return Course.open(root)


def _add_own_exercise(course: Course) -> None:
    """As an instructor would, from the example that `init` leaves."""
    atomic_write(course.root / new_course.EXAMPLE_FILE, new_course.EXAMPLE)
    notebook = nbformat.read(path := course.path("source", ASSIGNMENT) / NAME, as_version=4)
    answer = {"nbgrader": lessons.roles("pad_circular_answer")}
    test = {
        "nbgrader": lessons.roles("pad_circular", 2, solution=False),
        "tags": ["raises-exception"],
    }
    notebook.cells[-1:-1] = [
        nbformat.v4.new_markdown_cell(OWN_TASK),
        nbformat.v4.new_code_cell(OWN_ANSWER, metadata=answer),
        nbformat.v4.new_code_cell('check("pad_circular")', metadata=test),
    ]
    atomic_write(path, lessons.as_text(notebook))


def _answered(
    blank: list[Cell], solved: list[Cell], own: dict[str, str], words: str = WRITTEN[0]
) -> list[Cell]:
    own = {"why_ports_differ": words, **own}

    def answered(cell: Cell, solution: Cell) -> Cell:
        lines = (line for line in solution.source.splitlines() if " SOLUTION" not in line)
        return replace(cell, source=own.get(cell.grade_id, "\n".join(lines)))

    return [answered(c, s) if c.is_answer else c for c, s in zip(blank, solved, strict=True)]
