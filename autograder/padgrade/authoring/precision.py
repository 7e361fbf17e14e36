"""Widen the default tolerance for floats of few digits, as far as their rounding explains."""

import contextlib
import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from padgrade.authoring.values import CLOSE, NotPlain, Packer, Tolerance, plain

EPSILON = {16: 2.0**-10, 32: 2.0**-23}  # by the bits in a float
# How far past a long sum's usual error the tolerance goes. float16 has no digits to spare.
SLACK = {16: 1, 32: 20}
NUDGES = 6
MIN_TERMS = 8  # even a short formula rounds this often


def for_case(reference: Callable[..., Any], case: Any, result: Any, expected: Any) -> Tolerance:
    """Return a case's tolerance, by the types in it and in `result`. `expected` is that, plain.

    Where terms cancel, the error is not a share of the result. So the reference is run again on
    arguments that are off in their last digit, to see how far the result moves.
    """
    packer = Packer(most=sys.maxsize)
    with contextlib.suppress(NotPlain):  # a package's cases need not be plain
        packer.pack([result, case])
    if (bits := packer.bits) not in EPSILON:
        return CLOSE
    given, right = np.abs([*_numbers(case)]), np.array([*_numbers(expected)], complex)
    rng, moves = np.random.default_rng(0), [np.zeros_like(right)]
    for _nudge in range(NUDGES):
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # it may refuse such a case
            moved = plain(reference(*_nudged(case, EPSILON[bits], rng)))
            moves.append(np.array([*_numbers(moved)]).reshape(right.shape) - right)
    move = np.sqrt(np.mean(np.abs(moves) ** 2, axis=0)).max(initial=0)
    smooth = EPSILON[bits] * given.sum() * given.max(initial=1)  # more is a jump, as in floor
    growth = _growth(bits, len(given), len(right))
    return _widened(growth * EPSILON[bits], 2 * growth * min(move, smooth))


def for_answers(bits: int, cases: Sequence[Any], expected: Sequence[Any]) -> list[Tolerance]:
    """Return each case's tolerance for an answer that chose narrower floats than it was given."""
    results = [[*map(abs, _numbers(result))] for result in expected]
    usual = statistics.median(max(numbers, default=0) for numbers in results)
    tolerances = []
    for case, numbers in zip(cases, results, strict=True):
        given = [*map(abs, _numbers(case))]
        count = len(given) if bits == 32 else 0  # choosing float16 buys little room
        share = _growth(bits, count, len(numbers)) * EPSILON[bits]
        tolerances.append(_widened(share, share * min(usual, max(given, default=0)) / 4))
    return tolerances


def _growth(bits: int, arguments: int, results: int) -> float:
    """Return how many roundings' worth of error a result may have. It grows as a random walk."""
    terms = arguments / math.sqrt(results or 1)
    return SLACK[bits] * math.sqrt(terms + MIN_TERMS)


def _widened(relative: float, rounding: float) -> Tolerance:
    return Tolerance(CLOSE.absolute, float(f"{relative:.2g}"), float(f"{rounding:.2g}"))


def _numbers(value: Any) -> Iterator[complex]:
    """Yield each number in a value, and 0 for one that is not finite."""
    if isinstance(value, np.ndarray):
        yield from _numbers(value.tolist())
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item)
    elif isinstance(value, int | float | complex):
        yield value * 1.0 if abs(value) < math.inf else 0.0


def _nudged(value: Any, epsilon: float, rng: np.random.Generator) -> Any:
    """Return a copy of a value, with each float off by about `epsilon` of itself."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "fc":
        return (value * (1 + epsilon * rng.choice([-1, 1], value.shape))).astype(value.dtype)
    if isinstance(value, list | tuple):
        return type(value)(_nudged(item, epsilon, rng) for item in value)
    if isinstance(value, dict):
        return {key: _nudged(item, epsilon, rng) for key, item in value.items()}
    if isinstance(value, float):
        return value * (1 + epsilon * float(rng.choice([-1, 1])))
    return value.copy() if isinstance(value, np.ndarray | set) else value
