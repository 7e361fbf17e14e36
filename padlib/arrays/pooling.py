"""The largest or the average of each window, and their gradients. Channels are never mixed.

The largest cell of a rectangle is the largest of its columns' largest, and likewise for a sum. So a
pool goes along one axis at a time: a 3 x 3 window then takes 3 + 3 passes, and not 9.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from padlib.arrays.ambiguity import ambiguous, fits_picture
from padlib.arrays.arguments import Amounts, Array, PerAxis, yes_or_no
from padlib.arrays.layouts import Layout, read_input
from padlib.arrays.limits import require_room, sum_type
from padlib.arrays.windows import Tap, Windows, few_images, under
from padlib.errors import PaddingError

MAX_PASSES = 16  # taps along an axis; a longer window is reduced in one call


def max_pool(
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    channels_first: bool = False,
) -> Array:
    """The largest real cell of each window: padding never wins. `strides` defaults to `kernel`.

    `x` is a signal, a grey image or (batch, *spatial, channels): a colour image needs a batch axis,
    and a batch of signals a `kernel` of `(k,)`. With `channels_first`, channels follow the batch.
    `ceil_mode` keeps a last window that hangs over the end, unless it starts past the input.

    >>> max_pool([-1, -2, -3], kernel=2, padding="same")
    array([-1, -3])
    """
    settings = kernel, strides, padding, dilations, ceil_mode
    layout, x, windows = _place("max_pool", x, *settings, channels_first)
    _real_cells(windows)
    return layout.to_theirs(_pool(np.maximum, windows, x, _lowest(x), x.dtype))


def avg_pool(
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    *,
    channels_first: bool = False,
) -> Array:
    """The average of each window's real cells or, with `count_include_pad`, of its zeros too.

    The other arguments are as for `max_pool`.

    >>> avg_pool([1, 2, 3], kernel=2, padding="same")
    array([1.5, 3. ])
    >>> avg_pool([1, 2, 3], kernel=2, padding="same", count_include_pad=True)
    array([1.5, 1.5])
    """
    settings = kernel, strides, padding, dilations, ceil_mode
    layout, x, windows = _place("avg_pool", x, *settings, channels_first)
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype(float)
    y = _pool(np.add, windows, x, 0, np.promote_types(dtype, np.float32))
    divisors = _divisors(windows, count_include_pad).astype(y.dtype)
    y /= divisors.repeat(y.shape[-1], axis=-1)  # NumPy is quickest on long runs
    return layout.to_theirs(y.astype(dtype, copy=False))


def max_pool_grad(
    x: ArrayLike,
    dy: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    channels_first: bool = False,
) -> Array:
    """The gradient of `sum(max_pool(x, ...) * dy)`. It goes to each window's first winner.

    >>> max_pool_grad([1, 5, 2], dy=[10, 20], kernel=2, strides=1)
    array([ 0, 30,  0])
    """
    settings = kernel, strides, padding, dilations, ceil_mode
    layout, x, windows = _place("max_pool_grad", x, *settings, channels_first, dy)
    _real_cells(windows)
    dy = layout.upstream(dy, (len(x), *windows.out, x.shape[-1]))
    dtype = sum_type(math.prod(windows.kernel), dy)
    # Rows first, so that a tie goes to the first in reading order.
    stages = list(windows.in_stages(reversed(range(len(windows.sizes)))))
    return layout.to_theirs(_to_winners(stages, x, dy.astype(dtype, copy=False)))


def _to_winners(stages: list[Windows], x: Array, dy: Array) -> Array:
    """The chain rule: `dy` goes back through the later stages, and then through the first."""
    stage, *later = stages
    cells, real = stage.take(x), stage.take(_ones(stage))
    best = _fold(
        np.maximum, stage, x, _lowest(x), np.empty((len(x), *stage.out, x.shape[-1]), x.dtype)
    )
    upstream = _to_winners(later, best, dy) if later else dy
    unclaimed = np.ones(best.shape, bool)

    def share(tap: Tap) -> Array:
        here = cells[under(tap)]
        wins = unclaimed & real[under(tap)] & ((here == best) | np.isnan(here))
        unclaimed[wins] = False
        return np.where(wins, upstream, 0)

    return stage.spread(share, len(x), x.shape[-1], dy.dtype)


def avg_pool_grad(
    x: ArrayLike,
    dy: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    *,
    channels_first: bool = False,
) -> Array:
    """The gradient of `sum(avg_pool(x, ...) * dy)`. A window's cells share it equally.

    >>> avg_pool_grad([1, 2, 3], dy=[10, 20], kernel=2, padding="same")
    array([ 5.,  5., 20.])
    """
    settings = kernel, strides, padding, dilations, ceil_mode
    layout, x, windows = _place("avg_pool_grad", x, *settings, channels_first, dy)
    dy = layout.upstream(dy, (len(x), *windows.out, x.shape[-1]))
    dtype = dy.dtype if dy.dtype.kind == "f" else np.dtype(float)
    dx = (dy / _divisors(windows, count_include_pad)).astype(dtype)
    for stage in reversed(list(windows.in_stages(range(len(windows.sizes))))):
        dx = _to_every_cell(stage, dx)
    return layout.to_theirs(dx)


def _to_every_cell(stage: Windows, dy: Array) -> Array:
    return stage.spread(lambda tap: dy, len(dy), dy.shape[-1], dy.dtype)


def _place(
    name: str,
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None,
    padding: str | Amounts,
    dilations: PerAxis,
    ceil_mode: bool,
    channels_first: bool,
    dy: ArrayLike | None = None,
) -> tuple[Layout, Array, Windows]:
    """The caller's layout, `x` in padlib's order, and its windows."""
    x, layout = read_input(x, channels_first)
    strides = kernel if strides is None else strides
    if fits_picture(x, layout, kernel, strides, padding, dilations, ceil_mode, dy):
        picture, signals = ("x[None]", "x") if dy is None else ("x[None], dy[None]", "x, dy")
        as_signals = f"{name}({signals}, ({np.ravel(kernel)[-1]},), ...)"
        raise ambiguous(x, f"{name}({picture}, {kernel}, ...)[0]", as_signals)
    x = layout.to_ours(x)
    windows = Windows.place(x.shape[1:-1], kernel, strides, padding, dilations, ceil_mode)
    require_room("The output", (len(x), *windows.out, x.shape[-1]), x.dtype)
    return layout, x, windows


def _pool(combine: np.ufunc, windows: Windows, x: Array, fill: float, dtype: DTypeLike) -> Array:
    """Combine each window's real cells. `fill` is a value that changes no result."""
    y = np.empty((len(x), *windows.out, x.shape[-1]), dtype)
    *earlier, last = windows.in_stages(range(len(windows.sizes)))
    for images in few_images(x):
        cells = x[images]
        for stage in earlier:
            partly = np.empty((len(cells), *stage.out, x.shape[-1]), dtype)
            cells = _fold(combine, stage, cells, fill, partly)
        _fold(combine, last, cells, fill, y[images])
    return y


def _fold(combine: np.ufunc, stage: Windows, x: Array, fill: float, y: Array) -> Array:
    """One stage of `_pool`. It fills `y`, and returns it."""
    kind = y.dtype.type  # with no byte order, which a ufunc would refuse
    if math.prod(stage.kernel) > MAX_PASSES:
        kernel_axes = tuple(range(-1 - len(stage.kernel), -1))
        combine.reduce(stage.take(x, fill, y.dtype), kernel_axes, kind, out=y)
        return y
    # NumPy is slow to reduce a short axis, so make one pass over all the windows for each tap.
    passes = stage.taps_on_real_cells
    if len(passes) > 1 and y[:, *passes[1].windows].shape == y.shape:  # two never meet padding
        first, second, *passes = passes
        combine(x[:, *first.cells], x[:, *second.cells], out=y, dtype=kind)
    else:
        y.fill(fill)
    for windows, cells in passes:
        combine(y[:, *windows], x[:, *cells], out=y[:, *windows])
    return y


def _lowest(x: Array) -> float:
    """A value that beats nothing in `x`."""
    return -np.inf if x.dtype.kind == "f" else int(x.min())


def _ones(windows: Windows) -> Array:
    return np.broadcast_to(True, (1, *windows.sizes, 1))


def _real_cells(windows: Windows) -> Array:
    """How many real cells each window has. One with none has nothing to pool."""
    counts = np.ones(1, np.int64)  # a window's count is the product of its counts along the axes
    for axis, line in enumerate(windows.each_axis()):
        along = _pool(np.add, line, _ones(line), 0, np.int64).ravel()
        counts = np.multiply.outer(counts, along)
        if not along.all():
            raise PaddingError(
                f"A window on spatial axis {axis} holds nothing but padding, so there is nothing "
                "to pool. Use less padding, or less dilation."
            )
    return counts[..., None]


def _divisors(windows: Windows, count_include_pad: bool) -> Array:
    if yes_or_no("count_include_pad", count_include_pad):
        # Padding counts as input. What `ceil_mode` adds past it still does not.
        sizes = [n + sum(pair) for n, pair in zip(windows.sizes, windows.padding, strict=True)]
        windows = replace(windows, sizes=sizes, padding=[(0, 0)] * len(sizes))
    return _real_cells(windows)
