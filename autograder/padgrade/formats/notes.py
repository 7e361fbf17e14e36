"""What the grader has to say about a submission, apart from its marks."""

from enum import StrEnum, auto
from typing import NamedTuple

from padgrade.formats.text import writable
from padlib.language import _


class Weight(StrEnum):
    REMARK = auto()
    REPAIR = auto()
    DOUBT = auto()  # a person should look
    RESOLVED = auto()  # a person has


class Cause(StrEnum):
    """Why marks may have been lost through no fault of the student's."""

    NONE = ""
    PACKAGE = auto()
    REFUSED = auto()
    NOT_RECEIVED = auto()
    NO_EXERCISE = auto()
    SOLUTION_FAILS = auto()
    LIMIT = auto()
    NO_ID = auto()


class Note(NamedTuple):
    """Kept in two parts, so that staff and the student can each read it in their own language."""

    template: str
    values: tuple[str, ...] = ()
    weight: Weight = Weight.REMARK
    about: str = ""  # a file
    cause: Cause = Cause.NONE
    holds: tuple[str, ...] = ()  # the grade ids whose marks it puts in doubt
    is_shared: bool = False  # a doubt that the student is told of too

    @property
    def is_for_student(self) -> bool:
        return self.weight in (Weight.REMARK, Weight.REPAIR) or self.is_shared

    def __str__(self) -> str:
        words = f"{self.about}: " * bool(self.about) + _(self.template).format(*self.values)
        return _("resolved: {note}").format(note=words) if self.weight is Weight.RESOLVED else words


def _note(weight: Weight, template: str, values: tuple[object, ...]) -> Note:
    return Note(template, tuple(writable(value)[:300] for value in values), weight)


def remark(template: str, *values: object) -> Note:
    return _note(Weight.REMARK, template, values)


def repair(template: str, *values: object) -> Note:
    return _note(Weight.REPAIR, template, values)


def doubt(template: str, *values: object) -> Note:
    """For staff alone."""
    return _note(Weight.DOUBT, template, values)


def shared_doubt(template: str, *values: object) -> Note:
    return doubt(template, *values)._replace(is_shared=True)


class Unreadable(Exception):
    """What was handed in is not a notebook for this assignment."""

    def __init__(self, template: str, *values: object) -> None:
        self.note = remark(template, *values)
        super().__init__(str(self.note))
