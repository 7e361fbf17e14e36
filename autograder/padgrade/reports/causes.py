"""The students whom one trouble has held up, so that it is told once, with its cure."""

from dataclasses import dataclass, field

from padgrade.formats.notes import Cause, Note, Weight
from padgrade.marks.flags import IN_PART
from padgrade.marks.marks import StudentMarks

CURES = {
    Cause.PACKAGE: (
        "Install it where padgrade runs, and grade again. If it is a file of theirs or a typing "
        "slip, ask for the file or enter a mark in formgrader."
    ),
    Cause.REFUSED: (
        "Read the code, and enter a mark in formgrader. If it only fetches data, put that file in "
        "source/, then release and grade again."
    ),
    Cause.NOT_RECEIVED: (
        "Send them the new release, or enter a mark in formgrader, or give the question 0 points "
        "in course.toml."
    ),
    Cause.NO_EXERCISE: "Declare it or mend the name, then release and grade again.",
    Cause.SOLUTION_FAILS: (
        "padgrade release says why. Mend the test or the solution, then release and grade again."
    ),
    Cause.NO_ID: (
        "It may be blank, lack its quotes, or be the source's. Ask which id they worked with, make "
        'it student_id = "ID" in their notebook in submitted/, and grade again.'
    ),
}


@dataclass
class HeldUp:
    cause: str
    cure: str
    students: list[StudentMarks] = field(default_factory=list)


def held_up(everyone: list[StudentMarks]) -> list[HeldUp]:
    """The trouble with the most students first."""
    found: dict[str, HeldUp] = {}
    for student in everyone:
        for words, note in {str(n): n for n in student.all_notes if _is_grouped(n)}.items():
            found.setdefault(words, HeldUp(words, CURES[note.cause])).students.append(student)
    return sorted(found.values(), key=lambda group: -len(group.students))


def other_notes(student: StudentMarks) -> list[str]:
    """What is left to say of one who needs a look. Nothing, if `held_up` has said why they do."""
    grouped = [str(note) for note in student.all_notes if _is_grouped(note)]
    doubts = [note for note in student.all_notes if note.weight is Weight.DOUBT]
    if grouped and len(grouped) == len(doubts) and not student.is_in_part:
        return []
    return [note for note in student.notes if not note.endswith(tuple(grouped))] or [str(IN_PART)]


def _is_grouped(note: Note) -> bool:
    return note.weight is Weight.DOUBT and note.cause in CURES
