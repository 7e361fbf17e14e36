"""Lesson 06: convolution of a signal, of an image and of a batch."""

import functools
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import padlib
from padcourse.exercises import pictures
from padcourse.exercises.catalogue import PadRule, known, pads_for, wrong_paddings
from padcourse.exercises.hooks import reimplements, windows
from padcourse.exercises.inputs import Inputs, counting, noise, only, small_windows
from padcourse.exercises.padding import Pair, array_exercise, draw_plane, small_planes
from padgrade.authoring import Group
from padgrade.authoring.model import Case, Mistake
from padlib.arrays.arguments import Array
from padlib.language import N_
from padlib.mistakes import WRONG_COUNTS

PADDINGS = ["VALID", "SAME"]


def _axes(x: Array, w: Array, strides: Any) -> list[tuple[int, int, int]]:
    """Return (n, k, s) for each spatial axis."""
    sizes = x.shape[1:3] if x.ndim == 4 else x.shape
    return list(zip(sizes, w.shape, np.atleast_1d(strides).tolist(), strict=False))


def has_output(x: Array, w: Array, strides: Any, padding: str) -> bool:
    """Return whether at least one window fits."""
    return padding == "SAME" or all(k <= n for n, k, _ in _axes(x, w, strides))


@dataclass(frozen=True)
class _Convolution:
    """A convolution whose padding rule, or whose count of windows, can be swapped."""

    same: PadRule = padlib.same_padding
    count: Callable[[int, int, int], int] = padlib.valid_output_size

    def __call__(self, x: Array, w: Array, strides: Any, padding: str) -> Array:
        axes = _axes(x, w, strides)
        pairs = [pads_for(padding, *axis, rule=self.same) for axis in axes]
        y = padlib.conv(x, w, strides, pairs)
        kept = [self.count(n + sum(p), k, s) for (n, k, s), p in zip(axes, pairs, strict=True)]
        # Asking for a window that is not there raises, as it would in the student's code.
        for axis, size in enumerate(kept, start=1 if x.ndim == 4 else 0):
            y = y.take(np.arange(size), axis)
        return y


def _flipped(x: Array, w: Array, strides: Any, padding: str) -> Array:
    return padlib.conv(x, np.flip(w, tuple(range(min(w.ndim, 2)))), strides, padding)


def _unstrided(x: Array, w: Array, strides: Any, padding: str) -> Array:
    pairs = [pads_for(padding, *axis) for axis in _axes(x, w, strides)]
    shape = padlib.conv(x, w, strides, padding).shape
    return padlib.conv(x, w, 1, pairs)[tuple(map(slice, shape))]


def _counted_unpadded(x: Array, w: Array, strides: Any, padding: str) -> Array:
    kept = [slice(padlib.valid_output_size(*axis)) for axis in _axes(x, w, strides)]
    return padlib.conv(x, w, strides, padding)[(slice(None),) * (x.ndim == 4) + tuple(kept)]


def _last_weight_only(x: Array, w: Array, strides: Any, padding: str) -> Array:
    last, only_last = (-1,) * min(w.ndim, 2), np.zeros_like(w)
    only_last[last] = w[last]
    return padlib.conv(x, only_last, strides, padding)


MISTAKES = [
    known("kernel-flipped", _flipped),
    replace(
        known("same-uses-valid", _Convolution(same=lambda n, k, s: (0, 0))),
        if_written=(r"(?m)^\s*\w+\.pad\(", N_("pad makes a new array: do you keep it?")),
    ),
    *(
        known(id, _Convolution(count=WRONG_COUNTS[id]))
        for id in ("valid-no-plus-one", "valid-floor", "valid-partial-window")
    ),
    *wrong_paddings(_Convolution),
    Mistake(
        "conv-counts-on-bare-input",
        N_("You pad, but count the windows on the bare input. Count them on the padded one."),
        _counted_unpadded,
    ),
    Mistake(
        "conv-pads-for-valid",
        N_("You pad even for VALID."),
        lambda x, w, strides, padding: padlib.conv(x, w, strides, "SAME"),
        if_written=("['\"][Vv]alid", N_('The argument is "VALID", in capitals.')),
    ),
    Mistake(
        "conv-ignores-stride",
        N_("Your windows move one cell at a time. Each should start one stride after the last."),
        _unstrided,
    ),
    Mistake(
        "conv-strides-swapped",
        N_("You swapped the strides. The first is for moving down, and the second across."),
        lambda x, w, strides, padding: padlib.conv(x, w, np.flip(strides).tolist(), padding),
    ),
    Mistake(
        "conv-last-weight-only",
        N_("Only the kernel's last weights count: the others make no difference."),
        _last_weight_only,
    ),
    Mistake(
        "conv-integer-result",
        N_("Your result holds integers, so fractions were cut off."),
        lambda *case: padlib.conv(*case).astype(int),
    ),
]

GROUPS = [
    Group("VALID", 1, lambda x, w, s, padding: padding == "VALID"),
    Group(N_("SAME at stride 1"), 1, lambda x, w, s, padding: padding == "SAME" and np.max(s) == 1),
    Group(
        N_("SAME with a stride"), 1, lambda x, w, s, padding: padding == "SAME" and np.max(s) > 1
    ),
]


def _small_signals() -> list[Case]:
    sizes = small_windows(8, 5, 4)
    return [(counting(n), counting(k), s, p) for n, k, s in sizes for p in PADDINGS[::-1]]


def _draw_signal(rng: random.Random) -> Case:
    n, k, s = rng.randint(1, 20), rng.randint(1, 8), rng.randint(1, 5)
    return noise(rng, n), noise(rng, k), s, rng.choice(PADDINGS)


def _small_images() -> list[Case]:
    return [(counting(*n), counting(*k), s, p) for n, k, s in small_planes() for p in PADDINGS]


def _draw_image(rng: random.Random) -> Case:
    n, k, s = draw_plane(rng)
    return noise(rng, *n), noise(rng, *k), s, rng.choice(PADDINGS)


def _small_batches() -> list[Case]:
    """Return small batches. One image with one channel is first, as a slip shows best there."""
    return [
        (counting(batch, *n, inward), counting(*k, inward, outward), s, padding)
        for batch, inward, outward, every in [(1, 1, 1, 2), (1, 2, 1, 24), (2, 2, 3, 8)]
        for n, k, s in small_planes()[::every]
        for padding in PADDINGS
    ]


def _draw_batch(rng: random.Random) -> Case:
    (n, k, s), (batch, inward, outward) = draw_plane(rng), (rng.randint(1, 3) for _ in range(3))
    return noise(rng, batch, *n, inward), noise(rng, *k, inward, outward), s, rng.choice(PADDINGS)


SIGNALS = Inputs(_small_signals, _draw_signal)
FORWARD = only(has_output, SIGNALS)
IMAGES = only(has_output, Inputs(_small_images, _draw_image))
BATCHES = only(has_output, Inputs(_small_batches, _draw_batch))
_convolution = functools.partial(
    array_exercise, groups=GROUPS, picture=pictures.convolution, judge=reimplements(padlib.conv)
)


@_convolution(FORWARD, diagnoser=windows("sums", cells="x", taps="w"))
def conv1d(x: Array, w: Array, s: int, padding: str) -> Array:
    return padlib.conv(x, w, s, padding)


conv1d.mistakes += MISTAKES


@_convolution(IMAGES, diagnoser=windows("sums", cells="image", taps="kernel"))
def conv2d(image: Array, kernel: Array, strides: Pair, padding: str) -> Array:
    return padlib.conv(image, kernel, strides, padding)


conv2d.mistakes += MISTAKES


@_convolution(BATCHES, diagnoser=windows("sums", cells="x", taps="w"))
def conv2d_batch(x: Array, w: Array, strides: Pair, padding: str) -> Array:
    return padlib.conv(x, w, strides, padding)


conv2d_batch.mistakes += MISTAKES
