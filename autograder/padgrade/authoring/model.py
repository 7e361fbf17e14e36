"""What an exercise declares. `check`, the judge, the lessons and the tests all read this.

The lessons' words are kept in English, marked with `N_`, and translated when they are shown.
"""

import functools
import inspect
import random
import re
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from padgrade.authoring.values import CLOSE, Tolerance
from padlib.language import N_, _

Case = tuple[Any, ...]  # the arguments of one call
Examples = Iterable[Case] | Callable[[], Iterable[Case]]
Draw = Callable[[random.Random], Case]
Test = Callable[..., bool]  # is given a case's arguments
Picture = Callable[[Case, Any, Any], str]  # draws (case, their result, the right one) as SVG
Function = TypeVar("Function", bound=Callable[..., Any])

# While a course's files are worked out, these hear of each declaration and of each call of one.
on_declaring: ContextVar[Callable[["Exercise"], None]] = ContextVar("on_declaring")
on_call: ContextVar[Callable[["Exercise", Case], None]] = ContextVar("on_call")


class Group(NamedTuple):
    """The cases for which `where` holds. They earn their points together, or not at all.

    >>> Group("odd lengths", 2, lambda x: len(x) % 2 == 1).where([7])
    True
    """

    name: str
    points: float
    where: Test


def show_points(points: float) -> str:
    """
    >>> show_points(2.0), show_points(1 / 3)
    ('2', '0.33')
    """
    return f"{round(points, 2):g}"


EVERY_CASE = Group(N_("every case"), 1, lambda *case: True)


@dataclass(frozen=True)
class Mistake:
    """A wrong rule, as a small implementation. An answer that behaves as it does has made it."""

    id: str
    explanation: str
    wrong: Callable[..., Any]
    also: str = ""  # more to say in one exercise
    see: tuple[str, str] | None = None  # the lesson and the section to read
    # A pattern, and a sentence that is true only of code that has it.
    if_written: tuple[str, str] = ("", "")
    sign: str = ""  # a pattern in the error that it leads to, if it never gives a wrong result

    def advice(self, code: str = "") -> str:
        pattern, of_the_code = self.if_written
        is_written = re.search(pattern, re.sub("#.*", "", code))
        sentences = [_(self.explanation), _(of_the_code) if is_written else "", _(self.also)]
        if self.see:
            lesson, section = self.see
            words = _('See "{section}" in lesson {lesson}.')
            sentences.append(words.format(section=_(section), lesson=lesson))
        return " ".join(filter(None, sentences))


@dataclass(frozen=True)
class Formula:
    """The rules for a line of the derivation, which the student types as text."""

    subject: str  # the left-hand side, in LaTeX: one of `SUBJECTS` in judge/steps.py
    symbols: Sequence[str]
    derived: Callable[..., dict[str, int]]  # from a case, the symbols that are not its arguments
    assumption: str = ""  # a sentence; the cases all satisfy it
    may_round: bool = True


class Work(Enum):
    """What an exercise does with its windows."""

    SUMS = auto()  # reads their cells, and adds them up
    STAMPS = auto()  # adds to their cells
    AVERAGES = auto()
    TAKES_MAXIMA = auto()
    PADS = auto()
    CROPS = auto()


class Roles(NamedTuple):
    """What a diagnosis needs to measure an answer's windows: the names of the arrays that hold
    the cells, the taps, and one value for each window. The result is the one that is no argument.
    """

    work: Work
    cells: str
    taps: str = ""
    windows: str = "y"


@dataclass(eq=False)
class Exercise:
    """A function for the student to write. Calling it calls the reference."""

    reference: Callable[..., Any]
    examples: Examples
    draw: Draw | None
    groups: Sequence[Group]
    tolerance: Tolerance
    picture: Picture | None
    may_call: Sequence[str]
    mistakes: list[Mistake] = field(default_factory=list)

    # The lessons set these four after declaring.
    # Ever narrower sets of everyday cases. People write one wrong rule with many different
    # guards round it, so a mistake is also recognised from these alone.
    everyday: Sequence[Test] = ()
    twin: Callable[..., Any] | None = None  # padlib's function that does the same, if not namesake
    formula: Formula | None = None
    roles: Roles | None = None

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def points(self) -> float:
        return sum(group.points for group in self.groups)

    @property
    def parameters(self) -> list[str]:
        """Their names, or none if they cannot all be given by name."""
        found = inspect.signature(self.reference).parameters.values()
        named = [each.name for each in found if each.kind is each.POSITIONAL_OR_KEYWORD]
        by_place = any(each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) for each in found)
        return [] if by_place else named

    def listed_examples(self) -> list[Case]:
        return list(self.examples() if callable(self.examples) else self.examples)

    def mistake(self, explanation: str) -> Callable[[Function], Function]:
        """Declare a wrong answer, and what to tell a student whose answer behaves as it does."""
        if not (isinstance(explanation, str) and explanation.strip()):
            raise TypeError(f'say what it does wrong, as in @{self.name}.mistake("You ...")')

        def declare(wrong: Function) -> Function:
            has_name = wrong.__name__.isidentifier() and wrong.__name__ != "_"
            id = wrong.__name__ if has_name else f"{self.name}_{len(self.mistakes) + 1}"
            self.mistakes.append(Mistake(id, explanation, wrong))
            return wrong

        return declare

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if listener := on_call.get(None):
            listener(self, inspect.signature(self.reference).bind(*arguments, **keywords).args)
        return self.reference(*arguments, **keywords)

    def __reduce__(self) -> str:
        """Like a function, it goes to another process by its name, and never by its code."""
        return self.name


def exercise(
    *,
    examples: Examples,
    draw: Draw | None = None,
    groups: Sequence[Group] = (EVERY_CASE,),
    tolerance: float | Tolerance = CLOSE,
    picture: Picture | None = None,
    may_call: Sequence[str] = (),
) -> Callable[[Callable[..., Any]], Exercise]:
    """Make the decorated function the reference of an exercise that has its name.

    examples    Tuples of arguments, smallest first. Students see them, and `check` tries them.
    draw        Makes one hidden case from a `random.Random`.
    groups      Share the points among the cases.
    tolerance   How far off a number may be: an amount, or a `Tolerance`.
    picture     Draws `(arguments, their result, the right one)`, for results that are numbers.
    may_call    The padlib functions that an answer may call.

    >>> @exercise(examples=[(0,), (5,)], draw=lambda rng: (rng.randint(6, 99),), tolerance=0)
    ... def half(n):
    ...     return n // 2
    >>> half.name, half(5)
    ('half', 2)
    """
    allowed = tolerance if isinstance(tolerance, Tolerance) else Tolerance(absolute=tolerance)
    listed = examples if callable(examples) else list(examples)  # a generator can be read once

    def declare(reference: Callable[..., Any]) -> Exercise:
        made = Exercise(reference, listed, draw, groups, allowed, picture, may_call)
        functools.update_wrapper(made, reference, updated=())
        if listener := on_declaring.get(None):
            listener(made)
        return made

    return declare
