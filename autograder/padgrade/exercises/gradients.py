"""Lesson 09: the gradients of padding and of convolution."""

import random
from collections.abc import Callable

import numpy as np

import padlib
from padgrade.exercises import pictures
from padgrade.exercises.catalogue import known, pads_for
from padgrade.exercises.convolutions import GROUPS, SIGNALS, has_output
from padgrade.exercises.dilation import CROPS, OVERWRITES, overwritten
from padgrade.exercises.inputs import counting, either, noise, only
from padgrade.exercises.model import Case, Exercise, Group, Inputs, Mistake
from padgrade.exercises.padding import GEOMETRY
from padlib.arrays.arguments import Array
from padlib.geometry import covered
from padlib.language import N_
from padlib.mistakes import WRONG_SPLITS

FORWARD = only(has_output, SIGNALS)


def _with_dy(case: Case, make: Callable[[int], Array]) -> Case:
    x, w, s, padding = case
    return x, w, make(len(padlib.conv(*case))), s, padding


BACKWARD = Inputs(
    ["x", "w", "dy", "s", "padding"],
    lambda: [_with_dy(case, counting) for case in FORWARD.small()],
    lambda rng: _with_dy(FORWARD.draw(rng), lambda size: noise(rng, size)),
)
BACKWARD_GROUPS = [
    Group(g.name, g.points, lambda x, w, dy, s, padding, g=g: g.where(x, w, s, padding))
    for g in GROUPS
]


def _draw_padded(rng: random.Random) -> Case:
    before, after = rng.choice([0, rng.randint(1, 6)]), rng.choice([0, rng.randint(1, 6)])
    return noise(rng, before + rng.randint(1, 12) + after), before, after


def _pair(x: Array, w: Array, s: int, padding: str) -> tuple[int, int]:
    return pads_for(padding, len(x), len(w), s)


def _unstrided_grad_w(x: Array, w: Array, dy: Array, s: int, padding: str) -> Array:
    padded = np.pad(x, _pair(x, w, s, padding))
    return np.array([padded[t : t + len(dy)] @ dy for t in range(len(w))])


def _wrong_splits(gradient: Callable[..., Array]) -> list[Mistake]:
    def by(split: Callable[[int], tuple[int, int]]) -> Callable[..., Array]:
        return lambda x, w, dy, s, name: gradient(x, w, dy, s, split(sum(_pair(x, w, s, name))))

    return [known(id, by(WRONG_SPLITS[id]), also) for id, also in CROPS.items()]


EXERCISES = [
    Exercise(
        "pad_grad",
        Inputs(
            ["d_padded", "before", "after"],
            lambda: [
                (counting(a + n + 1 + b), a, b) for n, a, b in sorted(np.ndindex(4, 4, 4), key=sum)
            ],
            _draw_padded,
        ),
        lambda d_padded, before, after: d_padded[before : len(d_padded) - after],
        either(
            N_("padding on both sides"), N_("a side with none"), lambda d, a, b: a > 0 and b > 0
        ),
        [
            Mistake(
                None,
                N_("With nothing after, your slice ends at -0. That is 0, so the slice is empty."),
                lambda d, before, after: d[before:-after],
            ),
            Mistake(
                None,
                N_("You swapped the two sides."),
                lambda d, before, after: d[after : len(d) - before],
            ),
        ],
        pictures.values,
    ),
    Exercise(
        "conv1d_grad_w",
        BACKWARD,
        padlib.conv_grad_w,
        BACKWARD_GROUPS,
        [
            known("kernel-flipped", lambda *case: padlib.conv_grad_w(*case)[::-1]),
            *_wrong_splits(padlib.conv_grad_w),
            Mistake(
                None,
                N_(
                    "Only the last window counts: each one replaces the gradient. They should add "
                    "up."
                ),
                lambda x, w, dy, *rest: padlib.conv_grad_w(
                    x, w, np.pad(dy[-1:], (len(dy) - 1, 0)), *rest
                ),
            ),
            Mistake(
                None,
                N_(
                    "Your windows move one cell at a time. Each should start one stride after the "
                    "last."
                ),
                _unstrided_grad_w,
            ),
            Mistake(
                None,
                N_("You left out dy. Each cell counts as much as the output that it feeds."),
                lambda x, w, dy, *rest: padlib.conv_grad_w(x, w, np.ones_like(dy), *rest),
            ),
        ],
        pictures.values,
        may_call=[*GEOMETRY, "pad"],
    ),
    Exercise(
        "conv1d_grad_x",
        BACKWARD,
        padlib.conv_grad_x,
        BACKWARD_GROUPS,
        [
            known("kernel-flipped", lambda x, w, *rest: padlib.conv_grad_x(x, w[::-1], *rest)),
            *_wrong_splits(padlib.conv_grad_x),
            Mistake(
                "transposed-not-cropped",
                N_(
                    "That is the gradient of the padded input. The padding is not part of x, so "
                    'its share must go. See "The gradient of padding".'
                ),
                lambda x, w, dy, s, name: padlib.conv_grad_x(
                    np.pad(x, _pair(x, w, s, name)), w, dy, s
                ),
            ),
            Mistake(
                None,
                OVERWRITES,
                lambda x, w, dy, s, name: overwritten(dy, w, s, _pair(x, w, s, name)[0], len(x)),
            ),
            Mistake(
                None,
                N_(
                    "Your result stops at the last cell that a window reads. The unread cells have "
                    "a gradient too: it is 0."
                ),
                lambda x, w, dy, s, name: padlib.conv_grad_x(x, w, dy, s, name)[
                    : covered(len(dy), len(w), s)
                ],
            ),
        ],
        pictures.values,
        may_call=[*GEOMETRY, "pad"],
    ),
]
