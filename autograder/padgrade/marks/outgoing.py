"""Choose whose marks may go to a platform or to students, and say what the rest wait for."""

from collections.abc import Iterator
from typing import NamedTuple

from padgrade.marks.model import ClassMarks, Pending, StudentMarks
from padlib.drawing.canvas import count

MAX_NAMED = 8  # students, for one cause
CAUSES = {
    Pending.UNREADABLE: (
        "a file that cannot be read",
        "Get a new copy, through the platform or with: padgrade grade {name} --from FILE",
    ),
    Pending.NOT_GRADED: ("work that is not graded", "Run: padgrade grade {name}"),
    Pending.UNMARKED: (
        "a written answer that is not marked",
        "If nobody marks them, put mark_written = false at the top of course.toml. "
        "Otherwise run: padgrade mark {name}",
    ),
    Pending.WITHHELD: (
        "a test that gave no mark",
        "For its cause and cure, run: padgrade grade {name}",
    ),
    Pending.FLAGGED: (
        "an open flag",
        "Read it in the class report, and run: padgrade resolve {name} STUDENT...",
    ),
    Pending.LATENESS_UNKNOWN: (
        "lateness that is not known",
        "On Moodle, export to its worksheet. Otherwise run: padgrade answer {name}",
    ),
    Pending.QUESTION: ("a question with no answer", "Run: padgrade answer {name}"),
}


class Outgoing(NamedTuple):
    """Who leaves and who waits. One who surely handed nothing in does neither."""

    sent: list[StudentMarks]
    held: list[StudentMarks]
    said: list[str]  # lines for the instructor: how many wait, on what, and what settles it


def outgoing(marks: ClassMarks, provisional: bool = False, is_sheet: bool = False) -> Outgoing:
    """Return who leaves: those whose mark is final, or with `provisional` all who have a mark.

    Feedback also tells a student that their file cannot be read, since that page holds no mark
    and they must send another. A sheet takes only marks, and who is excused.
    """

    def leaves(student: StudentMarks) -> bool:
        if student.is_excused:
            return is_sheet
        if has_mark(student):
            return provisional or not student.pending
        if is_sheet or student.is_missing or Pending.NOT_GRADED in student.pending:
            return False
        return provisional or not student.pending or _is_only_unreadable(student)

    handed_in = [
        student for student in marks.students if not student.is_missing or student.questions
    ]
    sent, held = list[StudentMarks](), list[StudentMarks]()
    for student in handed_in:
        if leaves(student):
            sent.append(student)
        elif not student.is_excused:
            held.append(student)
    said = []
    if held:
        share = f"{len(held)} of {count(len(handed_in), 'student')}"
        nobody = "" if sent else "Nothing is sent, because every mark is pending. "
        said += [f"{nobody}Still pending: {share}, waiting on:", *_causes(marks, held)]
    if any(has_mark(student) for student in held):
        said.append(
            "To send the marks so far, add --provisional to padgrade export, feedback or push."
        )
    if early := [student for student in sent if student.pending and has_mark(student)]:
        said.append(f"Sent as provisional: {count(len(early), 'student')}, waiting on:")
        said += _causes(marks, early)
    return Outgoing(sent, held, said)


def has_mark(student: StudentMarks) -> bool:
    """Return whether any of their work has a mark. If none has, their total is not a zero."""
    marked = (mark.score is not None and mark.max_score for mark in student.marks.values())
    return student.score is not None and (not student.waiting or any(marked))


def _is_only_unreadable(student: StudentMarks) -> bool:
    reasons = set(student.pending) - {Pending.LATENESS_UNKNOWN}
    return reasons == {Pending.UNREADABLE} and all(n.earned is None for n in student.notebooks)


def _causes(marks: ClassMarks, students: list[StudentMarks]) -> Iterator[str]:
    """Yield a line for each reason that these students have, with its cure."""
    reasons = {student.id: student.pending for student in students}
    for reason, (cause, cure) in CAUSES.items():
        if ids := [id for id in reasons if reason in reasons[id]]:
            advice = cure.format(name=marks.assignment.name)
            yield f"  {cause}: {len(ids)} ({first_few(ids, MAX_NAMED)}). {advice}"


def first_few(names: list[str], most: int) -> str:
    """Return a list that is cut short with an ellipsis, which needs no translation."""
    return ", ".join(names if len(names) <= most else [*names[:most], "…"])
