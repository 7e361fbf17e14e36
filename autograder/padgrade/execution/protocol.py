"""The requests that the grader sends to a student's process, and the replies.

Requests go in as pickles, after a `Setup`. Replies come out as lines of JSON, which the grader does
not trust.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from padgrade.authoring.drivers import Driver, Modules
from padgrade.authoring.model import Exercise
from padgrade.formats.notes import Code
from padgrade.judge.calling import Recorded
from padgrade.judge.tested import Tested

SCRATCH = "scratch"  # the process's own folder, inside the one that Python starts in
READY = b"{}\n"
HAS_DRAWN = b"has drawn\n"  # ahead of a reply: the code has used a random number
NO_MEMORY = b"MemoryError\n"  # in place of a reply: the process may be holding on to what it got


def student_variables(home: str, hash_seed: int) -> dict[str, str]:
    """Return the environment variables that students' code has in any sandbox."""
    return dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), home) | {
        "USER": "student",  # /etc/passwd is closed
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": str(hash_seed),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # as in a kernel
        "NBGRADER_EXECUTION": "autograde",
    }


class GoOn(Enum):
    """Which statements still run in a cell after one has failed."""

    NOTHING = auto()  # as in a kernel
    DEFINITIONS = auto()  # and imports
    EVERYTHING = auto()


class EnvironmentFailure(NamedTuple):
    """An error that would not have happened on the student's own computer."""

    code: Code
    what: str  # the note's argument


class Setup(NamedTuple):
    """What a new process is told first."""

    draws: int  # which random numbers it gets
    modules: Modules  # the student's own


class Run(NamedTuple):
    """Run a cell. The reply is a `CellResult`."""

    source: str
    is_test: bool
    go_on: GoOn


class LookUp(NamedTuple):
    """Look up a variable. The reply is a `LookUpResult`."""

    name: str


class Call(NamedTuple):
    """Call an answer. The replies are an `Outcome` for each case, then a `CallResult`.

    Each outcome is sent at once, so that a hang shows which case it was in without a second run.
    """

    name: str
    cases: bytes  # a pickled list, which is made once for a class
    may_call: Sequence[str]
    stand_ins: Sequence[Exercise | Recorded]
    restore: bool  # built-ins and modules that scratch work has shadowed
    driver: Driver | None = None
    forbid: Sequence[str] = ()


class RunTests(NamedTuple):
    """Run pytest. The replies are a `TestResult` for each id or, with no ids, one `Listing`."""

    ids: list[str]


class Experiment(NamedTuple):
    """Call a method of a `Workbench` for a diagnosis, once every exercise has its mark."""

    setting: Call  # with no cases but a driver's `telling_cases`
    method: Literal["read", "run", "watch"]  # only "run" has several replies
    arguments: tuple[Any, ...]


Request = Run | LookUp | Call | RunTests | Experiment


@dataclass(frozen=True)
class CellResult:
    """What happened when a cell ran."""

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
    env_failure: EnvironmentFailure | None = None
    agreeable: tuple[str, ...] = ()  # the types of a test's values that agree with anything
    stopped: bool = False  # by a limit or a crash
    ended: bool = False  # and the process with it
    starved: bool = False  # a busy machine kept it waiting


@dataclass(frozen=True)
class LookUpResult:
    """What a variable holds."""

    defined: bool = False
    text: str | None = None  # its value, if that is text
    env_failure: EnvironmentFailure | None = None


@dataclass(frozen=True)
class CallResult:
    """What an answer did over all its cases, besides returning values."""

    used: tuple[str, ...] = ()  # the stand-ins that the answer called
    unrecorded: tuple[str, ...] = ()  # those that it called with arguments that they lack
    shadowed: bool = False
    env_failure: EnvironmentFailure | None = None


@dataclass(frozen=True)
class TestResult:
    """What became of one pytest function."""

    tested: Tested
    env_failure: EnvironmentFailure | None = None
    doubt: str = ""  # what of the student's may have fooled it
