"""What a diagnosis may ask of an answer, and the plain data that it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple, Protocol

from padgrade.judge.outcome import Outcome

CHOICE = "_padgrade_choice"  # the variable that picks one of the edits in an `EditedCode`
MAX_FUNCTIONS, MAX_SOURCE = 12, 12_000  # behind one answer; characters in each
MAX_SHOWN = 4  # values on one line

IsOwn = Callable[[dict[str, Any]], bool]  # says whether some globals are the answer's


class VarType(StrEnum):
    """What a variable holds, roughly."""

    INT = auto()
    FLOAT = auto()
    ARRAY = auto()
    SEQUENCE = auto()
    OTHER = auto()


class FunctionCode(NamedTuple):
    """The source of one of the student's functions."""

    name: str
    source: str
    line: int  # its first, in its cell or file
    file: str = ""  # if it is in a module


@dataclass(frozen=True)
class AnswerCode:
    """The student's code behind an answer."""

    functions: tuple[FunctionCode, ...] = ()  # the answer, and then the helpers that it names
    leftovers: dict[str, str] = field(default_factory=dict)  # other cells' variables, described
    only_computes: bool = False  # so that no edit of it can touch a file or a process
    text: str = ""  # all of it; where Python has kept no source, the names in it


class Location(NamedTuple):
    """A line of an `AnswerCode`."""

    function: int
    line: int  # from 1, in the function


class EditedCode(NamedTuple):
    """Other sources for the functions. They are tried once for each value of `CHOICE`."""

    sources: Sequence[str]
    choices: int = 1


@dataclass
class Trial:
    """What one version of the answer did on some cases."""

    outcomes: tuple[Outcome, ...] = ()  # fewer than the cases, if it ran out of steps
    steps: int = 0
    size: int = 0  # of the results


@dataclass(frozen=True)
class Trace:
    """One call, followed line by line."""

    outcome: Outcome
    steps: int = 0
    ran_out: bool = False  # of steps
    visited: tuple[Location, ...] = ()
    last: Location | None = None  # where it raised; or else the answer's own last line to run
    entry: Location | None = None  # the outermost line of theirs that led to an error
    failing: str = ""  # the expression on that line that raised
    values: tuple[str, ...] = ()  # that it was given, each in words
    types: tuple[tuple[int, str, VarType], ...] = ()  # by function and name
    changed: tuple[int, ...] = ()  # the indices of the arguments that it wrote into
    undefined: str = ""  # the variable that a NameError was about
    failed_outside: bool = False  # the error came from the driver, after `last`
    failed_unseen: bool = False  # or from a function of theirs that is not in the `AnswerCode`


class Stopped(Exception):
    """An experiment hung or crashed, so there will be no more."""


class Bench(Protocol):
    """A `Workbench`, here or in the student's process. Each case is pickled."""

    def read(self) -> AnswerCode:
        """Return the answer's code."""

    def run(
        self, versions: Sequence[EditedCode | None], cases: Sequence[bytes], steps: int | None
    ) -> list[Trial]:
        """Return a trial for each choice of each version. None is the answer as it is."""

    def watch(self, version: EditedCode | None, case: bytes, steps: int) -> Trace:
        """Follow one call line by line, for at most `steps`."""
