"""The term: each student's marks in every assignment that has had work, and their total."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.execution.task import Status
from padgrade.marks import results
from padgrade.marks.marks import StudentMarks, class_marks
from padgrade.marks.register import Class, Register


class Stage(StrEnum):
    MARKED = "marked"
    TO_MARK = "not marked yet"
    NOT_GRADED = "not graded"
    MISSING = "missing"
    UNMATCHED = "missing or unmatched"  # some work is tied to no student, and may be theirs


class Entry(NamedTuple):
    """One student's, for one assignment."""

    state: Stage
    marks: StudentMarks | None = None

    @property
    def score(self) -> float | None:
        return self.marks.score if self.marks and self.state is Stage.MARKED else None

    @property
    def is_in_review(self) -> bool:
        return bool(self.marks and self.marks.status is Status.REVIEW)


@dataclass
class Record:
    """One student's term."""

    id: str
    name: str
    entries: dict[str, Entry]  # by assignment

    @property
    def why_no_total(self) -> str:
        """Missing work earns nothing. Any other gap leaves the total unknown."""
        states = {entry.state for entry in self.entries.values()}
        if states == {Stage.MISSING}:
            return "missing"
        return "" if states <= {Stage.MARKED, Stage.MISSING} else "incomplete"

    @property
    def total(self) -> float | None:
        scores = (entry.score or 0.0 for entry in self.entries.values())
        return None if self.why_no_total else round(sum(scores), 4)

    @property
    def in_review(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.is_in_review]


@dataclass
class Term:
    classes: list[Class]
    records: list[Record]
    unmatched: dict[str, list[str]]  # by assignment: the work that is tied to no student

    @cached_property
    def maxima(self) -> dict[str, float]:
        return {assignment.name: everyone[0].max_score for assignment, everyone in self.classes}

    @property
    def most(self) -> float:
        return round(sum(self.maxima.values()), 4)


def term_marks(course: Course) -> Term:
    classes = _classes(course)
    register = Register(course.settings, classes)
    records = []
    for person in register.people.values():
        entries = {}
        for name in (each.assignment.name for each in classes):
            if marks := person.work.get(name):
                entries[name] = Entry(_stage(marks), marks)
            else:
                is_sure = register.surely_missed(person, name)
                entries[name] = Entry(Stage.MISSING if is_sure else Stage.UNMATCHED)
        records.append(Record(person.id, person.name, entries))
    return Term(classes, sorted(records, key=lambda record: record.id), register.unmatched)


def _classes(course: Course) -> list[Class]:
    """In the order of their due dates, if all have one; or else of their names."""
    students, found = course.students(), []
    for name in course.assignments():
        has_work = any(course.path("submitted", name, student).is_dir() for student in students)
        if has_work or any((course.root / results.FOLDER / name).glob("*.json")):
            assignment = Assignment.open(course, name)
            found.append(Class(assignment, class_marks(assignment)))
    found = [each for each in found if not all(student.is_missing for student in each.everyone)]
    dues = {assignment.name: due for assignment, _ in found if (due := assignment.policy.due)}
    return (
        sorted(found, key=lambda c: dues[c.assignment.name]) if len(dues) == len(found) else found
    )


def _stage(student: StudentMarks) -> Stage:
    if student.score is None:
        return Stage.NOT_GRADED
    return Stage.TO_MARK if student.unmarked else Stage.MARKED
