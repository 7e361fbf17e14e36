"""What a diagnosis may ask of an answer, and the plain data that it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple, Protocol

from padgrade.judge.outcome import Outcome

CHOICE = "_padgrade_choice"  # the variable that picks one edit from a `Variant`


class Sort(StrEnum):
    """What a variable holds, roughly."""

    WHOLE = auto()
    FRACTION = auto()
    ARRAY = auto()
    SEQUENCE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Piece:
    """One of the student's functions."""

    name: str
    source: str
    line: int  # its first, in its cell or file


@dataclass(frozen=True)
class Borrowed:
    """A variable from another cell, which a piece reads."""

    name: str
    described: str


@dataclass(frozen=True)
class Code:
    pieces: tuple[Piece, ...] = ()  # the answer, and then the functions of theirs that it names
    borrowed: tuple[Borrowed, ...] = ()
    only_computes: bool = False  # so that no edit of it can touch a file or a process
    text: str = ""  # all of it; where Python has kept no source, the names in it


class Spot(NamedTuple):
    piece: int
    line: int  # from 1, in the piece


class Variant(NamedTuple):
    """Other sources for the pieces. It is tried once for each value of `CHOICE`."""

    sources: Sequence[str]
    choices: int = 1


@dataclass(frozen=True)
class Trial:
    outcomes: tuple[Outcome, ...] = ()  # fewer than the cases, if it ran out of steps
    steps: int = 0
    size: int = 0  # of the results


@dataclass(frozen=True)
class Watched:
    """One call, followed line by line."""

    outcome: Outcome
    steps: int = 0
    ran_out: bool = False  # of steps
    visited: tuple[Spot, ...] = ()
    last: Spot | None = None  # where it raised; or else the answer's own last line to run
    values: tuple[str, ...] = ()  # on that line, each in words
    sorts: tuple[tuple[int, str, Sort], ...] = ()  # by piece and name
    changed: tuple[int, ...] = ()  # the places of the arguments that it wrote into


class Stopped(Exception):
    """An experiment hung or crashed, so there will be no more."""


class Bench(Protocol):
    """A `Workbench`, here or in the student's process. Each case is pickled."""

    def read(self) -> Code: ...

    def run(
        self, variants: Sequence[Variant | None], cases: Sequence[bytes], steps: int | None
    ) -> list[Trial]: ...

    def watch(self, variant: Variant | None, case: bytes, steps: int) -> Watched: ...
