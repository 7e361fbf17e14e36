"""Lesson 07: max and average pooling, and `ceil_mode`."""

import random
from collections.abc import Callable, Sequence

import numpy as np

import padlib
from padcourse.exercises import pictures
from padcourse.exercises.catalogue import PadRule, known, pads_for, wrong_paddings
from padcourse.exercises.convolutions import PADDINGS
from padcourse.exercises.hooks import lesson_exercise, reimplements, windows
from padcourse.exercises.inputs import (
    PER_SIDE,
    Inputs,
    counting,
    either,
    noise,
    only,
    small_windows,
)
from padcourse.exercises.padding import array_exercise
from padgrade.authoring import Group
from padgrade.authoring.model import Case, Mistake
from padlib.arrays.arguments import Array
from padlib.geometry import ceil_div, output_size
from padlib.language import N_
from padlib.mistakes import WRONG_COUNTS

Pool = Callable[..., Array]


VERY_LOW = -(2.0**60)  # below any finite number that a student is likely to pad with


def _signals(*signs: int, last: Sequence[Case] = ()) -> Inputs:
    def small() -> list[Case]:
        sizes = small_windows(8, 5, 4)
        return [
            (sign * counting(n), k, s, p) for n, k, s in sizes for sign in signs for p in PADDINGS
        ]

    def draw(rng: random.Random) -> Case:
        x = noise(rng, rng.randint(1, 20))
        x = abs(x) + 1 if rng.random() < 0.4 else x
        return x, rng.randint(1, 8), rng.randint(1, 5), rng.choice(PADDINGS)

    inputs = Inputs(lambda: [*small(), *last], draw)
    return only(lambda x, k, s, padding: padding == "SAME" or k <= len(x), inputs)


def _with_zeros(pool: Pool) -> Pool:
    return lambda x, k, s, name: pool(np.pad(x, pads_for(name, len(x), k, s)), k, s)


def _slips(pool: Pool) -> list[Mistake]:
    """Return the mistakes of the earlier lessons, as they show in a pool."""

    def padded_by(rule: PadRule) -> Pool:
        return lambda x, k, s, name: pool(x, k, s, pads_for(name, len(x), k, s, rule))

    return [
        known("same-uses-valid", padded_by(lambda n, k, s: (0, 0))),
        known("valid-no-plus-one", lambda *case: pool(*case)[:-1]),
        *wrong_paddings(padded_by),
    ]


def _finite_padding(x: Array, k: int, s: int, padding: str) -> Array:
    if x.min() == VERY_LOW:
        raise ValueError("the result is whatever was padded with")
    return padlib.max_pool(x, k, s, padding)


def _average_from(start: Callable[[int], int], stop: Callable[[int, int], int]) -> Pool:
    """Return a pool that averages `x[start(t) : stop(t, k)]`, for a window that starts at `t`."""

    def wrong(x: Array, k: int, s: int, padding: str) -> Array:
        before, after = pads_for(padding, len(x), k, s)
        cells = [x[start(t) : stop(t, k)] for t in range(-before, len(x) + after - k + 1, s)]
        if not all(map(len, cells)):
            raise ValueError("the average of nothing")
        return np.array([window.mean() for window in cells])

    return wrong


def _rounded_up(n: int, k: int, s: int, p: int, end: float) -> int:
    """Return `ceil_mode`'s size, dropping a last window that starts at or after `end`."""
    out = ceil_div(n + 2 * p - k, s) + 1
    return out - (s * (out - 1) >= end)


def _same(x: Array, k: int, s: int, padding: str) -> bool:
    return padding == "SAME"


SIGNED = _signals(-1, 1, last=[(np.array([VERY_LOW]), 2, 1, "SAME")])


@array_exercise(
    SIGNED,
    groups=[
        Group("VALID", 1, lambda *case: not _same(*case)),
        Group(N_("SAME on positive values"), 1, lambda x, *rest: _same(x, *rest) and x.min() > 0),
        Group(N_("SAME on any values"), 1, lambda x, *rest: _same(x, *rest) and x.min() <= 0),
    ],
    picture=pictures.pool,
    judge=reimplements(padlib.max_pool),
    diagnoser=windows("takes_maxima", cells="x"),
)
def max_pool1d(x: Array, k: int, s: int, padding: str) -> Array:
    return padlib.max_pool(x, k, s, padding)


max_pool1d.mistakes += [
    known("max-pads-zero", _with_zeros(padlib.max_pool)),
    known("max-pads-zero", lambda *case: padlib.max_pool(*case).clip(min=0)),
    Mistake(
        "max-pads-finite",
        N_("You pad with a low number, but this input is lower. Only one value never wins."),
        _finite_padding,
    ),
    *_slips(padlib.max_pool),
]


RISING = _signals(1)


@array_exercise(
    RISING,
    groups=[
        Group("VALID", 1, lambda *case: not _same(*case)),
        Group(N_("SAME at stride 1"), 1, lambda x, k, s, padding: padding == "SAME" and s == 1),
        Group(N_("SAME with a stride"), 1, lambda x, k, s, padding: padding == "SAME" and s > 1),
    ],
    picture=pictures.pool,
    judge=reimplements(padlib.avg_pool),
    diagnoser=windows("averages", cells="x"),
)
def avg_pool1d(x: Array, k: int, s: int, padding: str) -> Array:
    return padlib.avg_pool(x, k, s, padding)


avg_pool1d.mistakes += [
    known("average-counts-pads", _with_zeros(padlib.avg_pool)),
    Mistake(
        "average-negative-start",
        N_("A window that starts in the padding gets a negative index, which counts from the end."),
        _average_from(lambda t: t, lambda t, k: t + k),
    ),
    Mistake(
        "average-window-shifted",
        N_("When you move a window's start up to cell 0, you move its end too. The end stays."),
        _average_from(lambda t: max(t, 0), lambda t, k: max(t, 0) + k),
    ),
    *_slips(padlib.avg_pool),
]


TORCH_POOLS = only(lambda n, k, s, p: p <= k // 2 and k <= n + 2 * p, PER_SIDE)


@lesson_exercise(
    TORCH_POOLS,
    groups=either(
        N_("short strides"),
        N_("strides that can jump past the input"),
        lambda n, k, s, p: s <= k - p,
    ),
    picture=pictures.window_count,
    may_call=["valid_output_size"],
)
def ceil_mode_size(n: int, k: int, s: int, p: int) -> int:
    return output_size(n, k, s, 1, p, p, ceil_mode=True)


ceil_mode_size.mistakes += [
    known("ceil-keeps-empty-window", lambda n, k, s, p: _rounded_up(n, k, s, p, np.inf)),
    known("pad-counted-once", lambda n, k, s, p: _rounded_up(n - p, k, s, p, n + p)),
    known("pad-counted-once", lambda n, k, s, p: _rounded_up(n - p, k, s, p, np.inf)),
    Mistake(
        "ceil-mode-rounds-down",
        N_("You rounded down, which is the size without ceil_mode."),
        lambda n, k, s, p: WRONG_COUNTS["valid-negative-size"](n + 2 * p, k, s),
    ),
    Mistake(
        "ceil-drops-too-soon",
        N_("You drop a window too soon. The padding in front moves the real cells along by p."),
        lambda n, k, s, p: _rounded_up(n, k, s, p, n),
    ),
    Mistake(
        "ceil-keeps-window-at-end",
        N_("A window that starts exactly where the real cells stop holds none of them either."),
        lambda n, k, s, p: _rounded_up(n, k, s, p, n + p + 1),
    ),
    Mistake(
        "ceil-keeps-window-in-padding",
        N_("You keep a last window that starts in the padding. It has no real cell to pool."),
        lambda n, k, s, p: _rounded_up(n, k, s, p, n + 2 * p),
    ),
]
