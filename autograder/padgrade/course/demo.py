"""A sample course, with a generated class whose answers are right, wrong and blank."""

from pathlib import Path

import nbformat

from padgrade.course import lessons, publishing
from padgrade.course.files import CourseError, write_whole
from padgrade.course.folder import Course

ASSIGNMENT = "05_padding"
MARKER = "GENERATED.txt"


def _split(result: str) -> dict[str, str]:
    return {"split_padding_answer": f"def split_padding(total):\n    return {result}"}


def _padding(result: str) -> dict[str, str]:
    return {"same_padding_answer": f"def same_padding(n, k, s):\n    return {result}"}


EXTRA_FIRST = _split("total - total // 2, total // 2")
HALF_KERNEL = _padding("k // 2, k // 2")

# What each generated student wrote in place of the solution. None hands the lesson back untouched.
CLASS: list[dict[str, str] | None] = [
    {},
    EXTRA_FIRST,
    _split("[total // 2, (total + 1) // 2]"),
    HALF_KERNEL,
    _padding("split_padding(k - 1)"),
    None,
    EXTRA_FIRST,
    _split("total // 2, total // 2"),
    _padding("split_padding((-(-n // s) - 1) * s + k - n)"),
    _padding("padlib.same_padding(n, k, s)"),
    HALF_KERNEL,
    EXTRA_FIRST,
]


def make_demo(root: Path) -> Course:
    """Make the sample course, or open it as it stands if an earlier run made it."""
    if (root / MARKER).is_file():
        return Course.open(root)
    if root.exists() and any(root.iterdir()):
        raise CourseError(f"{root} already holds other files. Give the demo a new folder.")
    course = publishing.create(root)
    for assignment in course.assignments():
        publishing.release(course, assignment)

    name = f"{ASSIGNMENT}.ipynb"
    solved = nbformat.read(course.path("source", ASSIGNMENT) / name, as_version=4)
    solutions = {cell.id: cell.source for cell in solved.cells}
    for number, answers in enumerate(CLASS, start=1):
        notebook = nbformat.read(course.path("release", ASSIGNMENT) / name, as_version=4)
        for cell in notebook.cells:
            if answers is not None and cell.metadata.get("nbgrader", {}).get("solution"):
                lines = solutions[cell.id].splitlines()
                solution = "\n".join(line for line in lines if not line.endswith(" SOLUTION"))
                cell.source = answers.get(cell.metadata.nbgrader.grade_id, solution)
        folder = course.path("submitted", ASSIGNMENT, f"s{number:03}")
        write_whole(folder / name, lessons.as_text(notebook))
    write_whole(root / MARKER, "`padgrade demo` made this course. Its students are generated.\n")
    return course
