"""What the grader has to say about a submission, apart from its marks."""

from enum import StrEnum, auto
from typing import NamedTuple

from padgrade.formats.text import writable
from padlib.language import _


class Weight(StrEnum):
    REMARK = auto()
    REPAIR = auto()
    DOUBT = auto()  # a person should look


class Note(NamedTuple):
    """Kept in two parts, so that staff and the student can each read it in their own language."""

    template: str
    values: tuple[str, ...] = ()
    weight: Weight = Weight.REMARK
    about: str = ""  # a file

    def __str__(self) -> str:
        return f"{self.about}: " * bool(self.about) + _(self.template).format(*self.values)


def _note(weight: Weight, template: str, values: tuple[object, ...]) -> Note:
    return Note(template, tuple(writable(value)[:300] for value in values), weight)


def remark(template: str, *values: object) -> Note:
    return _note(Weight.REMARK, template, values)


def repair(template: str, *values: object) -> Note:
    return _note(Weight.REPAIR, template, values)


def doubt(template: str, *values: object) -> Note:
    return _note(Weight.DOUBT, template, values)


class Unreadable(Exception):
    """What was handed in is not a notebook for this assignment."""

    def __init__(self, template: str, *values: object) -> None:
        self.note = remark(template, *values)
        super().__init__(str(self.note))
