"""Lesson 11: find the rule that a notebook is to be graded by."""

from dataclasses import dataclass

from padcourse.exercises.personal.card import Card
from padcourse.exercises.personal.exercises import PARTS
from padcourse.exercises.personal.rules import SAMPLE_ID, Rule, plain_id, rule_for
from padgrade.formats import identity
from padgrade.formats.cells import Cell
from padgrade.formats.notes import Code, Note, note
from padgrade.formats.text import writable
from padgrade.judge.lookalikes import Lookalike
from padgrade.submission.finding import Found

MAX_ID = 100  # characters that are kept for showing


@dataclass(frozen=True)
class Own:
    """The id that a student typed, and its rule."""

    student_id: str
    course_code: str
    rule: Rule
    lookalike: Lookalike | None = None

    @property
    def card(self) -> Card:
        return Card(self.student_id, self.rule)


def personal_tests(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.exercise in PARTS]


def own_rule(master: list[Cell], found: Found) -> tuple[Own | None, list[Note]]:
    """The rule that the student saw, even if their notebook is from another course.

    The sample's answers are public, so its id counts as none.
    """
    typed = map(plain_id, identity.typed_ids(found.rebuilt.cells)) if personal_tests(master) else []
    if not (ids := [id for id in dict.fromkeys(typed) if id not in ("", SAMPLE_ID)]):
        return None, []
    ours = identity.course_code(master)
    theirs = found.course_code or ours
    notes = [note(Code.SEVERAL_IDS, *ids[:2])] if ids[1:] else []
    if theirs != ours:
        notes.append(note(Code.OTHER_COURSE, theirs))
    return Own(writable(ids[0])[:MAX_ID], writable(ours), rule_for(ids[0], theirs)), notes


def not_theirs(own: Own) -> Note:
    return note(Code.ID_NOT_ON_ROSTER, own.student_id)


def for_another_rule(found: Lookalike, whose: str = "") -> Note:
    """`whose` names the classmates who have that rule, if any do."""
    answers = ", ".join(found.answers)
    if whose:
        return note(Code.FITS_CLASSMATE, whose, answers)
    return note(Code.FITS_OTHER_RULE, answers)
