"""What became of one call to an answer, as plain data of a bounded size."""

import functools
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from padgrade.authoring.values import NotPlain, Packed, Packer, unpack
from padlib.language import _

MAX_TEXT = 500
TIME_LIMIT = 10.0  # seconds for all the cases of one exercise, unless the instructor says otherwise
LAYERS_TIME_LIMIT = 30.0  # the same for modules and drivers, which often loop over tensors
LAST_RESORT = 5.0  # seconds for an experiment, which only one that is stuck in a library uses up


class Kind(StrEnum):
    """How a call ended."""

    VALUE = auto()  # it returned `packed`
    OTHER = auto()  # it returned something else, or raised; `text` says what
    BLANK = auto()  # the function named in `text` is not written yet
    FORBIDDEN = auto()  # it called the library function named in `text`
    STOPPED = auto()  # it hung or crashed, as `text` says


@dataclass  # not frozen, as one of those takes longer to make than most answers take to run
class Outcome:
    """What one call did. Equal replies share one, so it is never changed."""

    kind: Kind
    packed: Packed = None
    text: str = ""
    printed: str = ""
    error: str = ""  # the type of what it raised
    line: int | None = None  # the number of their line in `text`, if it has one
    bits: int = 64  # in the narrowest float that it returned
    file: str = ""  # that `line` is in, if that is a module

    @functools.cached_property
    def value(self) -> Any:
        """What it returned."""
        return unpack(self.packed)


def returned(result: object, printed: str = "") -> Outcome:
    """Return the outcome of a call that gave this result.

    >>> returned(range(2)).value, returned(print).text
    ([0, 1], 'returned a value of type builtin_function_or_method')
    """
    try:
        packer = Packer()
        return Outcome(Kind.VALUE, packer.pack(result), printed=printed, bits=packer.bits)
    except NotPlain as found:
        text = _("returned {what}").format(what=found)
        return Outcome(Kind.OTHER, text=text[:MAX_TEXT], printed=printed)
