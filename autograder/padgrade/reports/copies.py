"""Find answers that are the same but for spacing and names. They change no mark."""

import functools
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.formats import likeness
from padgrade.formats.cells import CellType, answers
from padgrade.marks.model import ClassMarks, StudentMarks
from padgrade.marks.records import Answer

# Sizes, beyond what the cell held when it was handed out.
LONG_PROSE = 60  # bytes of letters: about 15 English words, or 20 Chinese characters
LONG_CODE = 70  # parts: about 6 lines
SHORT_CODE = 35  # between the two, people may well write alike, so only a rare answer counts
RARE = 0.05  # of the class
MAX_SHOWN = 4


class Copy(NamedTuple):
    """One student's version of an answer."""

    student: StudentMarks
    answer: Answer


@dataclass
class SameAnswer:
    """The students who have the same answer to one question."""

    question: str
    copies: list[Copy]

    @property
    def authors(self) -> int:
        """How many they are, with those who share a team's mark as one."""
        return len({(each.team, "" if each.team else each.id) for each, _answer in self.copies})

    @property
    def shown(self) -> list[Copy]:
        """Those to put side by side. Of a crowd, the first two and a few that look different."""
        if len(self.copies) <= MAX_SHOWN:
            return self.copies
        first = {copy.answer for copy in self.copies[:2]}
        others = {copy.answer: copy for copy in self.copies if copy.answer not in first}
        return [*self.copies[:2], *others.values()][:MAX_SHOWN]


class CopyGroup(NamedTuple):
    """Some students, with every answer that they all have alike."""

    students: list[StudentMarks]
    answers: list[SameAnswer]

    @property
    def questions(self) -> list[str]:
        """The names of those answers' questions."""
        return list(dict.fromkeys(each.question for each in self.answers))


def find_copies(marks: ClassMarks) -> list[CopyGroup]:
    """Return the groups, those with most in common first. No answers are compared in pairs."""
    most_if_rare = max(2, RARE * sum(not student.is_missing for student in marks.students))
    cells = (cell for master in marks.assignment.masters.values() for cell in master)
    ours = likeness.of_prose(" ".join(text for c in cells for text in c.wordings)).text  # to paste
    groups: dict[tuple[str, ...], CopyGroup] = {}
    for (question, _digest, is_long), copies in _by_digest(marks).items():
        same = SameAnswer(question, list(copies.values()))
        is_telling = same.authors > 1 and (is_long or same.authors <= most_if_rare)
        if is_telling and likeness.of_prose(same.copies[0].answer.text).text not in ours:
            students = [copy.student for copy in same.copies]
            groups.setdefault(tuple(copies), CopyGroup(students, [])).answers.append(same)
    return sorted(groups.values(), key=lambda each: (-len(each.answers), len(each.students)))


def _by_digest(marks: ClassMarks) -> dict[tuple[str, bytes, bool], dict[str, Copy]]:
    """Return each student's copy, by question, by its digest, and by whether it is long."""
    given = {
        (notebook, id): max(
            (_measured(Answer(c.type, c.released))[1] for c in cells if not c.file), default=0
        )
        for notebook, master in marks.assignment.masters.items()
        for id, cells in answers(master).items()
    }
    found: dict[tuple[str, bytes, bool], dict[str, Copy]] = defaultdict(dict)
    for student in marks.students:
        own = ((each.name, mark) for each in student.notebooks for mark in each.marks)
        for (notebook, mark), question in zip(own, student.marks, strict=False):
            for answer in mark.answer:
                digest, size = _measured(Answer(answer.type, answer.text))
                size -= given[notebook, mark.id]
                is_code = answer.type is CellType.CODE
                if size >= (SHORT_CODE if is_code else LONG_PROSE):
                    is_long = not is_code or size >= LONG_CODE
                    found[question, digest, is_long][student.id] = Copy(student, answer)
    return found


@functools.lru_cache(4096)
def _measured(answer: Answer) -> tuple[bytes, int]:
    """Return a digest of an answer without its spacing and names, and its size."""
    normalize = likeness.of_code if answer.type is CellType.CODE else likeness.of_prose
    text, size = normalize(answer.text)
    return hashlib.sha256(text.encode(errors="replace")).digest(), size
