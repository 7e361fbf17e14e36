"""What an exercise declares. `check`, the judge, the lessons and the tests all read this.

Its words are kept in English, marked with `N_`, and translated when they are shown.
"""

import functools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from padlib.language import _

Case = tuple[Any, ...]  # the arguments of one call
Test = Callable[..., bool]  # is given a case's arguments

DRAWS = 12  # random cases for each group


@dataclass(frozen=True)
class Inputs:
    """The arguments that an answer is tried on."""

    names: Sequence[str]
    small: Callable[[], Iterable[Case]]  # the same for everyone, smallest first
    draw: Callable[[random.Random], Case]  # one larger case
    # Ever narrower sets of everyday cases. People write one wrong rule with many different
    # guards round it, so a mistake is also recognised from these alone.
    everyday: Sequence[Test] = ()


@dataclass(frozen=True)
class Group:
    """Cases that earn their points together. Their results must differ, or a constant would."""

    name: str
    points: int
    where: Test


@dataclass(frozen=True)
class Mistake:
    """A wrong rule, as a small implementation. Where it raises, any wrong result matches it."""

    id: str | None  # None for a slip that the catalogue has no name for
    explanation: str
    wrong: Callable[..., Any]
    also: str = ""  # more to say in one exercise
    see: tuple[str, str] | None = None  # the lesson and the section to read

    def advice(self) -> str:
        sentences = [_(self.explanation), _(self.also)]
        if self.see:
            lesson, section = self.see
            words = _('See "{section}" in lesson {lesson}.')
            sentences.append(words.format(section=_(section), lesson=lesson))
        return " ".join(filter(None, sentences))


@dataclass(frozen=True, eq=False)
class Exercise:
    """A function for the student to write."""

    name: str
    inputs: Inputs
    reference: Callable[..., Any]
    groups: Sequence[Group]
    mistakes: Sequence[Mistake]
    picture: Callable[[Case, Any, Any], str]  # draws (case, their result, the right one)
    may_call: Sequence[str] = ()  # padlib's other functions are not an answer

    @property
    def points(self) -> int:
        return sum(group.points for group in self.groups)


@dataclass(frozen=True, eq=False)
class Step(Exercise):
    """A line of the derivation, for the student to type as a formula."""

    subject: str = ""  # the left-hand side, in LaTeX
    symbols: Sequence[str] = ()
    assumption: str = ""  # a sentence; the inputs all satisfy it
    may_round: bool = True


@functools.cache
def cases(exercise: Exercise, seed: str) -> list[Case]:
    """The small cases, then larger ones that only the holder of `seed` can foresee."""
    rng = random.Random(f"{seed} {exercise.name}")
    drawn = []
    for group in exercise.groups:
        candidates = (exercise.inputs.draw(rng) for _try in range(10_000))
        fitting = (case for case in candidates if group.where(*case))
        drawn += [next(fitting) for _draw in range(DRAWS)]
    return [*exercise.inputs.small(), *drawn]
