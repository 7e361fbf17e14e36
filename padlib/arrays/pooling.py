"""The largest or the average of each window, and their gradients. Channels are never mixed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from padlib.arrays import separable
from padlib.arrays.ambiguity import ambiguous, fits_picture
from padlib.arrays.arguments import Amounts, Array, PerAxis, yes_or_no
from padlib.arrays.blocks import in_parallel
from padlib.arrays.layouts import Layout, read_input
from padlib.arrays.limits import require_room, sum_type
from padlib.arrays.windows import Windows
from padlib.errors import PaddingError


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
    fill = partial(separable.maximum, windows.lines)
    return _each_image(fill, layout, [x], windows.out, x.dtype)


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
    wide = np.promote_types(dtype, np.float32)
    divisors = _divisors(windows, count_include_pad).astype(wide)

    def fill(images: Array, y: Array) -> None:
        separable.total(windows.lines, images, y)
        y /= divisors.repeat(y.shape[-1], axis=-1)  # NumPy is quickest on long runs

    return _each_image(fill, layout, [x], windows.out, wide).astype(dtype, copy=False)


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
    fill = partial(separable.maximum_grad, windows.lines)
    return _each_image(fill, layout, [x, dy], windows.sizes, dtype)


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
    wide = np.promote_types(dtype, np.float32)
    divisors = _divisors(windows, count_include_pad).astype(wide)

    def fill(upstream: Array, dx: Array) -> None:
        separable.total_grad(windows.lines, upstream / divisors.repeat(dx.shape[-1], axis=-1), dx)

    return _each_image(fill, layout, [dy], windows.sizes, wide).astype(dtype, copy=False)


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


def _each_image(
    fill: Callable[..., None],
    layout: Layout,
    inputs: list[Array],
    sizes: Sequence[int],
    dtype: DTypeLike,
) -> Array:
    """Return, in the caller's layout, what `fill(*inputs, result)` makes a few images at a time.

    With channels first, each channel counts as a grey image, so that no axis has to be moved. But
    where the channels outnumber a row's cells, they make the longer runs, and moving them pays.
    """
    batch, *_, row, channels = inputs[0].shape
    if layout is not Layout.CHANNELS_FIRST or channels > row:
        result = np.empty((batch, *sizes, channels), dtype)
        in_parallel(fill, *inputs, result)
        return layout.to_theirs(result)
    result = np.empty((batch, channels, *sizes), dtype)
    planes = [*map(layout.to_theirs, inputs), result]
    in_parallel(fill, *(each.reshape(-1, *each.shape[2:], 1) for each in planes))
    return result


def _real_cells(windows: Windows) -> Array:
    """How many real cells each window has. One with none has nothing to pool."""
    counts = np.ones(1, np.int64)  # a window's count is the product of its counts along the axes
    for axis, line in enumerate(windows.lines):
        along = np.empty(line.out, np.int64)
        separable.total([line], np.ones((1, *line.sizes, 1), bool), along[None, :, None])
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
