"""Answers that are the same but for spacing and names. They are evidence, and change no mark."""

import functools
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.formats import likeness
from padgrade.formats.cells import CellType, answers
from padgrade.marks.marks import StudentMarks
from padgrade.marks.results import Answer

# Sizes, beyond what the cell held when it was handed out.
LONG_PROSE = 60  # bytes of letters: about 15 English words, or 20 Chinese characters
LONG_CODE = 70  # parts: about 6 lines
SHORT_CODE = 35  # between the two, people may well write alike, so only a rare answer counts
RARE = 0.05  # of the class
MAX_SHOWN = 4


class Copy(NamedTuple):
    student: StudentMarks
    answer: Answer


@dataclass
class Alike:
    """Students with the same answer to one question."""

    question: str
    copies: list[Copy]

    @property
    def authors(self) -> int:
        """Those who share a group's mark count as one."""
        return len({(each.group, "" if each.group else each.id) for each, _answer in self.copies})

    @property
    def shown(self) -> list[Copy]:
        """Those to put side by side. Of a crowd, the first two and a few that look different."""
        if len(self.copies) <= MAX_SHOWN:
            return self.copies
        first = {copy.answer for copy in self.copies[:2]}
        others = {copy.answer: copy for copy in self.copies if copy.answer not in first}
        return [*self.copies[:2], *others.values()][:MAX_SHOWN]


@dataclass
class Circle:
    """The same students, with every answer that they all have alike."""

    answers: list[Alike]

    @property
    def students(self) -> list[StudentMarks]:
        return [copy.student for copy in self.answers[0].copies]

    @property
    def questions(self) -> list[str]:
        return list(dict.fromkeys(each.question for each in self.answers))


def find(assignment: Assignment, everyone: list[StudentMarks]) -> list[Circle]:
    """Those with most in common first. Each answer is read once, and never compared in pairs."""
    most_if_rare = max(2, RARE * sum(not student.is_missing for student in everyone))
    cells = (cell for master in assignment.masters.values() for cell in master)
    ours = likeness.of_prose(" ".join(text for c in cells for text in c.wordings)).text  # to paste
    circles: dict[tuple[str, ...], Circle] = {}
    for (question, _digest, is_long), copies in _by_essence(assignment, everyone).items():
        alike = Alike(question, list(copies.values()))
        is_telling = alike.authors > 1 and (is_long or alike.authors <= most_if_rare)
        if is_telling and likeness.of_prose(alike.copies[0].answer.text).text not in ours:
            circles.setdefault(tuple(copies), Circle([])).answers.append(alike)
    return sorted(circles.values(), key=lambda each: (-len(each.answers), len(each.students)))


def _by_essence(
    assignment: Assignment, everyone: list[StudentMarks]
) -> dict[tuple[str, bytes, bool], dict[str, Copy]]:
    """Each student's copy, by question, by its essence, and by whether it is long."""
    given = {
        (notebook, id): [_measured(Answer(cell.type, cell.released))[1] for cell in cells]
        for notebook, master in assignment.masters.items()
        for id, cells in answers(master).items()
    }
    found: dict[tuple[str, bytes, bool], dict[str, Copy]] = defaultdict(dict)
    for student in everyone:
        marks = ((each.name, mark) for each in student.notebooks for mark in each.marks)
        for (notebook, mark), question in zip(marks, student.marks, strict=False):
            for answer in mark.answer:
                digest, size = _measured(answer)
                size -= max(given[notebook, mark.id], default=0)
                is_code = answer.type is CellType.CODE
                if size >= (SHORT_CODE if is_code else LONG_PROSE):
                    is_long = not is_code or size >= LONG_CODE
                    found[question, digest, is_long][student.id] = Copy(student, answer)
    return found


@functools.lru_cache(4096)
def _measured(answer: Answer) -> tuple[bytes, int]:
    read = likeness.of_code if answer.type is CellType.CODE else likeness.of_prose
    text, size = read(answer.text)
    return hashlib.sha256(text.encode(errors="replace")).digest(), size
