"""Lesson 12: a convolution and a pool as classes, with their channels first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import padlib
from padcourse import windows
from padcourse.exercises.catalogue import known
from padcourse.exercises.columns import (
    FIRST,
    TERMS,
    Make,
    Shape,
    by_padding,
    col2im_nchw,
    flattened,
    im2col_nchw,
    nchw_inputs,
    window_counts,
)
from padcourse.exercises.declaring import FUNCTION, ROUGH, either
from padcourse.exercises.inputs import VERY_LOW, Inputs
from padgrade.authoring.model import Case, Exercise, Lazy, Mistake, exercise
from padlib.arrays.arguments import Array
from padlib.language import N_


@dataclass
class Conv:
    """The right convolution layer."""

    w: Array
    b: Array
    s: int
    p: int

    def forward(self, x: Array) -> Array:
        self.x = x
        y: Array = padlib.conv(x, self.w, self.s, self.p, **FIRST) + self.b[:, None, None]
        return y

    def backward(self, dy: Array) -> Array:
        arguments = self.x, self.w, dy, self.s, self.p
        self.dw, self.db = padlib.conv_grad_w(*arguments, **FIRST), dy.sum(axis=(0, 2, 3))
        return padlib.conv_grad_x(*arguments, **FIRST)


@dataclass
class MaxPool:
    """The right pooling layer."""

    k: int
    s: int

    def forward(self, x: Array) -> Array:
        self.x = x
        return padlib.max_pool(x, self.k, self.s, **FIRST)

    def backward(self, dy: Array) -> Array:
        return padlib.max_pool_grad(self.x, dy, self.k, self.s, **FIRST)


def _method(inputs: Inputs, diagnoser: Lazy, **options: Any) -> Callable[..., Exercise]:
    """Return `exercise` for a driver of one of the lesson's classes."""
    mixed = inputs.with_mixed_cells()
    usual = {"judge": FUNCTION, "tolerance": ROUGH, "small_cases": True, **TERMS}
    return exercise(
        examples=mixed.examples, draw=mixed.draw, diagnosers=[diagnoser], **usual | options
    )


def _misshapen(forward: Exercise) -> list[Mistake]:
    """Return the mistakes that have a layer's values right, and their last reshape wrong."""

    def reshaped(change: Callable[[Array], Array]) -> Callable[..., Array]:
        return lambda *case: change(forward(*case))

    return [
        Mistake(
            "conv-not-reshaped",
            N_(
                "The values are right, but each channel's are in one row. Reshape them to an image."
            ),
            reshaped(flattened),
        ),
        Mistake(
            "reshape-rows-for-columns",
            N_("The values are right, but you reshape with the rows and the columns swapped."),
            reshaped(lambda y: y.reshape(y.swapaxes(2, 3).shape)),
        ),
        Mistake(
            "reshape-channels-last",
            N_(
                "The values are right, but you reshape them as if the channels came last. They "
                "are first already, and a reshape moves nothing."
            ),
            reshaped(lambda y: y.reshape(np.moveaxis(y, 1, 3).shape).transpose(0, 3, 1, 2)),
        ),
    ]


def _old_weights(method: Exercise) -> Mistake:
    words = N_(
        "You use the weights that the layer was made with. Training replaces them, so read self.w "
        "each time."
    )
    return Mistake(
        "layer-keeps-old-weights", words, lambda x, w, *rest: method(x, np.cos(w), *rest)
    )


def _other_input(method: Exercise) -> Mistake:
    words = N_(
        "You use what was stored for another input: an earlier one, or another layer's. Store it "
        "in self, afresh in each forward."
    )
    return Mistake("layer-keeps-other-input", words, lambda x, *rest: method(np.cos(x), *rest))


def _conv_case(make: Make, shape: Shape, k: int, s: int, p: int) -> Case:
    filters = 1 if shape[:2] == (1, 1) else 2 + shape[1] % 2
    dy = make(shape[0], filters, *window_counts(shape, k, s, p))
    b = np.minimum(make(filters), 2)  # so that two are sometimes alike
    return make(*shape), make(filters, shape[1], k, k), b, s, p, dy


def _pool_case(make: Make, shape: Shape, k: int, s: int, p: int) -> Case:
    """Shuffle the cells, or a window's last would always win, and make some of them negative."""
    x = np.random.default_rng(0).permuted(make(*shape) - np.prod(shape) // 3 % 5)
    return x, k, s, make(*shape[:2], *window_counts(shape, k, s, p))


@_method(
    nchw_inputs(lambda *sizes: _conv_case(*sizes)[:-1]),
    windows("x", kernel="w", channels="first"),
    of=Conv,
    groups=by_padding(4),
)
def conv_class_forward(Layer: type, x: Array, w: Array, b: Array, s: int, p: int) -> Any:
    layer = Layer(np.cos(w), np.cos(b), s, p)
    layer.forward(np.cos(x))  # an earlier step of training, with other numbers
    layer.w, layer.b = w, b
    return layer.forward(x)


conv_class_forward.mistakes += [
    Mistake(
        "conv-no-bias",
        N_("That is the result with no bias. Each filter adds its own b to all its outputs."),
        lambda x, w, b, s, p: conv_class_forward(x, w, 0 * b, s, p),
    ),
    known("kernel-flipped", lambda x, w, *rest: conv_class_forward(x, w[..., ::-1, ::-1], *rest)),
    *_misshapen(conv_class_forward),
    _old_weights(conv_class_forward),
    _other_input(conv_class_forward),
]


@_method(
    nchw_inputs(_conv_case),
    windows("dy", kernel="w", channels="first", part="dx", backward=True),
    of=Conv,
    groups=by_padding(4),
    points={"dx": 2, "dw": 1, "db": 1},
)
def conv_class_backward(
    Layer: type, x: Array, w: Array, b: Array, s: int, p: int, dy: Array
) -> Any:
    layer = Layer(np.cos(w), np.cos(b), s, p)
    layer.forward(np.cos(x))  # an earlier step of training, with other numbers
    layer.backward(dy + 1)
    layer.w, layer.b = w, b
    layer.forward(x)
    Layer(w, b, s, p).forward(np.cos(x))  # another layer of the network
    dx = layer.backward(dy)
    return {"dx": dx, "dw": layer.dw, "db": layer.db}


def _changing(*names: str, by: Callable[[Array, Array], Any]) -> Callable[..., Any]:
    """Return a backward pass in which each of these parts is `by(part, x)`."""

    def backward(*case: Any) -> dict[str, Array]:
        parts = conv_class_backward(*case)
        return {name: by(part, case[0]) if name in names else part for name, part in parts.items()}

    return backward


def _added_to_last(x: Array, w: Array, b: Array, s: int, p: int, dy: Array) -> dict[str, Array]:
    last, now = (
        conv_class_backward(np.cos(x), w, b, s, p, dy + 1),
        conv_class_backward(x, w, b, s, p, dy),
    )
    return {"dx": now["dx"], "dw": last["dw"] + now["dw"], "db": last["db"] + now["db"]}


conv_class_backward.mistakes += [
    *(
        Mistake(
            "grad-averaged-over-images",
            N_("You average over the images of the batch. Their gradients add up."),
            _changing(*names, by=lambda part, x: part / len(x)),
        )
        for names in (["dw", "db"], ["dw"], ["db"])
    ),
    Mistake(
        "grad-not-reshaped",
        N_("dw has the right values, but a row for each filter. Give it the shape of w."),
        _changing("dw", by=lambda dw, x: dw.reshape(len(dw), -1)),
    ),
    *(
        Mistake(
            "grad-not-stored",
            N_("backward must store both gradients in the layer, as self.dw and self.db."),
            _changing(*names, by=lambda part, x: None),
        )
        for names in (["dw", "db"], ["dw"], ["db"])
    ),
    Mistake(
        "grad-added-to-last",
        N_("You add to the last step's gradients. Each backward should set them afresh."),
        _added_to_last,
    ),
    _old_weights(conv_class_backward),
    _other_input(conv_class_backward),
]

POOLED = nchw_inputs(_pool_case, is_padded=False)
BY_OVERLAP = either(
    N_("windows that overlap"), N_("windows that do not overlap"), lambda x, k, s, *dy: s < k
)


@_method(
    Inputs(
        lambda: [
            *(case[:-1] for case in POOLED.examples()),
            (np.full((2, 2, 4, 4), VERY_LOW), 2, 1),
        ],
        lambda rng: POOLED.draw(rng)[:-1],
    ),
    windows("x", channels="first"),
    of=MaxPool,
    groups=BY_OVERLAP,
)
def pool_class_forward(Layer: type, x: Array, k: int, s: int) -> Any:
    layer = Layer(k, s)
    layer.forward(np.cos(x))  # an earlier step of training, with other numbers
    return layer.forward(x)


pool_class_forward.mistakes += [
    Mistake(
        "pool-mixes-channels",
        N_("You take one maximum over all the channels. A pool keeps each channel to itself."),
        lambda *case: pool_class_forward(*case).max(axis=1, keepdims=True),
    ),
    *_misshapen(pool_class_forward),
    _other_input(pool_class_forward),
]


@_method(POOLED, Lazy("padgrade.diagnosis.patterns:describe"), of=MaxPool, groups=BY_OVERLAP)
def pool_class_backward(Layer: type, x: Array, k: int, s: int, dy: Array) -> Any:
    layer = Layer(k, s)
    layer.forward(np.cos(x))  # an earlier step of training, with other numbers
    layer.backward(dy + 1)
    layer.forward(x)
    Layer(k, s).forward(np.cos(x))  # another layer of the network
    return layer.backward(dy)


def _shared_out(share: Callable[[Array], Array]) -> Callable[..., Array]:
    """Return a pool's backward pass, in which each cell gets `share(is_largest)` of dy."""

    def backward(x: Array, k: int, s: int, dy: Array) -> Array:
        planes = x.reshape(-1, 1, *x.shape[2:])
        cols = im2col_nchw(planes, k, s, 0)
        shares = share(cols == cols.max(axis=1, keepdims=True)) * dy.reshape(len(planes), 1, -1)
        return np.reshape(col2im_nchw(shares, planes.shape, k, s, 0), x.shape)

    return backward


pool_class_backward.mistakes += [
    Mistake(
        "pool-ties-all-win",
        N_(
            "Where cells tie for the maximum, you give each of them the whole gradient. Only the "
            "first of them, in reading order, gets it."
        ),
        _shared_out(lambda is_largest: is_largest),
    ),
    Mistake(
        "pool-ties-share",
        N_(
            "Where cells tie for the maximum, you share the gradient among them. Here the first "
            "of them, in reading order, gets it all."
        ),
        _shared_out(lambda is_largest: is_largest / is_largest.sum(axis=1, keepdims=True)),
    ),
    Mistake(
        "pool-every-cell-wins",
        N_("Every cell of a window gets its gradient. Only the cell that won should."),
        _shared_out(np.ones_like),
    ),
    Mistake(
        "pool-last-tie-wins",
        N_("Where cells tie for the maximum, your last wins. The first in reading order should."),
        _shared_out(lambda is_largest: is_largest & (is_largest[:, ::-1].cumsum(1)[:, ::-1] == 1)),
    ),
    Mistake(
        "grad-ignores-dy",
        N_("The right cells win, but each gets 1. It should get its window's value from dy."),
        lambda x, k, s, dy: pool_class_backward(x, k, s, np.ones_like(dy)),
    ),
    _other_input(pool_class_backward),
]
