"""Declare a lesson's exercise: `exercise`, with the hooks that the lessons have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from padcourse.exercises.catalogue import shows_the_cause
from padcourse.exercises.inputs import Inputs
from padcourse.exercises.sizes_in import Sizes, sizes_in
from padgrade.authoring import Lazy, Order, exercise
from padgrade.authoring.model import Exercise

FUNCTION = Lazy("padcourse.judges:FunctionJudge")
RESULTS = Lazy("padcourse.diagnosis.results:describe")
STEP = "padcourse.judges:StepJudge"


def lesson_exercise(
    inputs: Inputs, *, judge: Lazy = FUNCTION, diagnoser: Lazy | None = None, **options: Any
) -> Callable[[Callable[..., Any]], Exercise]:
    """Return `exercise` for these inputs. `diagnoser` is asked before the lessons' usual one."""
    return exercise(
        examples=inputs.examples,
        draw=inputs.draw,
        judge=judge,
        diagnosers=[diagnoser, RESULTS] if diagnoser else [RESULTS],
        order=order_of(inputs),
        small_cases=True,
        **options,
    )


def reimplements(function: Callable[..., Any]) -> Lazy:
    """Return the judge of a function that padlib has under another name."""
    return Lazy(FUNCTION.target, reimplements=function.__name__)


def step(
    subject: str, symbols: Sequence[str], derived: Callable[..., dict[str, int]], **options: Any
) -> Lazy:
    """Return the judge of a line of the derivation. `StepJudge` explains the arguments."""
    return Lazy(STEP, subject=subject, symbols=symbols, derived=derived, **options)


def windows(work: str, cells: str, **arrays: str) -> Lazy:
    """Return the diagnoser that measures an answer's windows. `Windows` explains the arguments."""
    return Lazy("padcourse.diagnosis.windows:Windows", work=work, cells=cells, **arrays)


def order_of(inputs: Inputs) -> Order:
    """Return the lessons' order of cases: those of one cell or one tap show too little."""
    return Order(_rank, inputs.typical, lambda m, arguments: shows_the_cause(m, _sizes(arguments)))


def _rank(arguments: dict[str, Any], is_hidden: bool) -> tuple[bool, int]:
    sizes = _sizes(arguments)
    return not sizes.is_plain, math.prod([*sizes.n, *sizes.k]) if is_hidden else 0


def _sizes(arguments: dict[str, Any]) -> Sizes:
    return sizes_in(list(arguments), tuple(arguments.values()))
