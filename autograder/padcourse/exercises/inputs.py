"""Inputs and groups that several exercises share."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from padgrade.authoring import Group, Tolerance
from padgrade.authoring.model import Case, Draw, Test
from padlib.arrays.arguments import Array

ROUGH = Tolerance(absolute=1e-3, relative=1e-5)  # for arrays, which an answer may keep in float32


@dataclass(frozen=True)
class Inputs:
    """The arguments that an answer is tried on."""

    examples: Callable[[], Iterable[Case]]  # the same for everyone, smallest first
    draw: Draw  # one larger case
    typical: Sequence[Test] = ()  # as in `Order`


def integers(**ranges: tuple[int, int, int]) -> Inputs:
    """Return whole-number inputs, each given as (least, most in examples, most in drawn cases)."""

    def examples() -> list[Case]:
        grid = itertools.product(*(range(least, most + 1) for least, most, _ in ranges.values()))
        return sorted(grid, key=sum)

    def draw(rng: random.Random) -> Case:
        return tuple(rng.randint(least, most) for least, _, most in ranges.values())

    return Inputs(examples, draw)


def small_windows(n: int = 12, k: int = 6, s: int = 5) -> list[Case]:
    """Return every (n, k, s) up to these, smallest first, and kernels that fit before the rest."""
    grid = itertools.product(range(1, n + 1), range(1, k + 1), range(1, s + 1))
    return sorted(grid, key=lambda case: (case[1] > case[0], sum(case)))


def draw_window(rng: random.Random) -> Case:
    """Draw one (n, k, s)."""
    return rng.randint(1, rng.choice([20, 400])), rng.randint(1, 24), rng.randint(1, 13)


WINDOWS = Inputs(
    small_windows,
    draw_window,
    typical=[lambda n, k, s: k <= n, lambda n, k, s: s <= k <= n],
)
PER_SIDE = Inputs(
    lambda: sorted(
        [(*case, p) for case in small_windows(8, 6, 3) for p in range(3)],
        key=lambda case: (case[1] > case[0], sum(case)),
    ),
    lambda rng: (*draw_window(rng), rng.randint(0, 9)),
    [lambda n, k, s, p: k <= n],
)


def only(where: Test, inputs: Inputs = WINDOWS) -> Inputs:
    """Return those of `inputs` for which `where` holds."""

    def draw(rng: random.Random) -> Case:
        while not where(*(case := inputs.draw(rng))):
            pass
        return case

    def examples() -> list[Case]:
        return [case for case in inputs.examples() if where(*case)]

    return Inputs(examples, draw, inputs.typical)


def either(yes: str, no: str, where: Callable[..., bool]) -> list[Group]:
    """Return two groups of one point each: where `where` holds, and where it does not."""
    return [Group(yes, 1, where), Group(no, 1, lambda *case: not where(*case))]


def counting(*shape: int) -> Array:
    """Return 1, 2, 3, ... in this shape, which is easy to follow by hand."""
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


def noise(rng: random.Random, *shape: int) -> Array:
    """Draw quarters from -5 to 5: negative and fractional, yet exact even in float32."""
    return np.array([rng.randint(-20, 20) / 4 for _ in np.ndindex(shape)]).reshape(shape)
