"""The demo's generated hand-ins for lesson 11, among them two that were copied."""

from dataclasses import replace

from padcourse.building import solutions
from padcourse.building.lessons import CAPSTONE
from padcourse.exercises.personal.rules import rule_for
from padgrade.course.assignments import read_cells
from padgrade.course.folder import Course
from padgrade.formats import identity
from padgrade.formats.cells import Cell, as_file
from padgrade.formats.files import atomic_write

COURSE_CODE = "demo"  # fixed, so that the demo always tells the same story
NAME = f"{CAPSTONE}.ipynb"
WRITTEN = (
    "It is least at k = 1 and s = 1. My last window starts past the end of the input, so it "
    "always needs padding, while TensorFlow's starts inside it."
)
TENSORFLOWS = {
    "rule_if_divisible_answer": 'rule_if_divisible = "max(k - s, 0)"',
    "rule_if_remainder_answer": 'rule_if_remainder = "max(k - r, 0)"',
}


def hand_in(course: Course) -> None:
    blank = read_cells(course.path("release", CAPSTONE) / NAME)
    original = _answers("s001") | {"why_no_clamp": WRITTEN}
    renamed = {id: text.replace("padded", "cells") for id, text in original.items()}
    work = {
        "s001": original,
        "s002": _answers("s002"),
        "s003": _answers("s003") | TENSORFLOWS,
        "s004": renamed | _id("s004"),  # s001's answers, under their own id
        "s005": _answers("s005"),
        "s006": _answers("s005"),  # s005's file, just as it was
        "s007": _answers("s007") | _id(""),
    }
    for student, answers in work.items():
        path = course.path("submitted", CAPSTONE, student) / NAME
        atomic_write(path, as_file([_answered(cell, answers) for cell in blank]))


def _id(student: str) -> dict[str, str]:
    return {identity.ID_CELL: f'student_id = "{student}"'}


def _answers(student: str) -> dict[str, str]:
    return solutions.answer_cells(rule_for(student, COURSE_CODE)) | _id(student)


def _answered(cell: Cell, answers: dict[str, str]) -> Cell:
    return replace(cell, source=answers.get(cell.grade_id, cell.source))
