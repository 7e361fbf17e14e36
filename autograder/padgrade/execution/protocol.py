"""What the grader and a student's process say to each other.

Requests go in as pickles. Replies come out as lines of JSON, which the grader does not trust.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from padgrade.authoring.model import Exercise
from padgrade.formats.notes import Code
from padgrade.judge.stand_ins import Recorded

READY = b"{}\n"
NO_MEMORY = b"no memory\n"  # in place of a reply: the process may be holding on to what it got


class GoOn(Enum):
    """What is still run in a cell, below a line that has failed."""

    NOTHING = auto()  # as in a kernel
    DEFINITIONS = auto()  # and imports
    EVERYTHING = auto()


class EnvironmentFailure(NamedTuple):
    """Something that would have worked on the student's own computer."""

    code: Code
    what: str


class Run(NamedTuple):
    """Gets a `Ran`."""

    source: str
    is_test: bool
    go_on: GoOn


class LookUp(NamedTuple):
    """Gets a `LookedUp`."""

    name: str


class Call(NamedTuple):
    """Gets an `Outcome` for each case, and then a `Called`."""

    name: str
    cases: list[bytes]  # each pickled, so that the answer may change it
    may_call: Sequence[str]
    stand_ins: Sequence[Exercise | Recorded]
    restore: bool  # built-ins and modules that scratch work has shadowed


class Method(Enum):
    """Of a `Workbench`."""

    READ = auto()  # gets a `Code`
    RUN = auto()  # a `Trial` for each choice of each variant
    WATCH = auto()  # a `Watched`


class Experiment(NamedTuple):
    """For a diagnosis, once every exercise has its mark."""

    setting: Call  # with no cases
    method: Method
    arguments: tuple[Any, ...]


Request = Run | LookUp | Call | Experiment


@dataclass(frozen=True)
class Ran:
    error: str = ""  # its type
    described: str = ""  # the error, with its message and its line
    printed: str = ""
    number: float | None = None  # the points that the cell's value claims
    plots: tuple[str, ...] = ()  # PNG, in base 64
    error_module: str = ""  # where its type is from
    passed: int = 0  # how many statements ran before it
    unknown: tuple[str, ...] = ()  # the names in its NameErrors
    skipped_definitions: bool = False  # below the line that failed
    warned: bool = False  # it wrote to stderr
    is_plain_number: bool = False  # nbgrader takes no other value for points
    trouble: EnvironmentFailure | None = None
    stopped: bool = False  # by a limit or a crash
    ended: bool = False  # and the process with it


@dataclass(frozen=True)
class LookedUp:
    defined: bool = False
    text: str | None = None  # its value, if that is text
    trouble: EnvironmentFailure | None = None


@dataclass(frozen=True)
class Called:
    used: tuple[str, ...] = ()  # the stand-ins that the answer called
    unrecorded: tuple[str, ...] = ()  # those that it called with arguments that they lack
    shadowed: bool = False
    trouble: EnvironmentFailure | None = None
