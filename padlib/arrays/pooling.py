"""The largest or the average of each window, and their gradients. Channels are never mixed."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import (
    Amounts,
    Array,
    PerAxis,
    as_array,
    as_given,
    as_upstream,
    in_full,
)
from padlib.arrays.limits import require_room, sum_type
from padlib.arrays.windows import Tap, Windows, under
from padlib.errors import PaddingError


def max_pool(
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest real cell of each window: padding never wins. `strides` defaults to `kernel`.

    `x` is a signal, a grey image or (batch, *spatial, channels): a colour image needs a batch axis.
    `ceil_mode` keeps a last window that hangs over the end, unless it starts past the input.

    >>> max_pool([-1, -2, -3], kernel=2, padding="same")
    array([-1, -3])
    """
    given, x, windows = _place(x, kernel, strides, padding, dilations, ceil_mode)
    _real_cells(windows)
    return as_given(_fold(np.maximum, windows, windows.take(x, _lowest(x))), given)


def avg_pool(
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """The average of each window's real cells or, with `count_include_pad`, of its zeros too.

    The other arguments are as for `max_pool`.

    >>> avg_pool([1, 2, 3], kernel=2, padding="same")
    array([1.5, 3. ])
    >>> avg_pool([1, 2, 3], kernel=2, padding="same", count_include_pad=True)
    array([1.5, 1.5])
    """
    given, x, windows = _place(x, kernel, strides, padding, dilations, ceil_mode)
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype(float)
    y = _fold(np.add, windows, windows.take(x, dtype=np.promote_types(dtype, np.float32)))
    y /= _divisors(windows, count_include_pad).astype(y.dtype)
    return as_given(y.astype(dtype, copy=False), given)


def max_pool_grad(
    x: ArrayLike,
    dy: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
) -> Array:
    """The gradient of `sum(max_pool(x, ...) * dy)`. It goes to each window's first winner.

    >>> max_pool_grad([1, 5, 2], dy=[10, 20], kernel=2, strides=1)
    array([ 0, 30,  0])
    """
    given, x, windows = _place(x, kernel, strides, padding, dilations, ceil_mode)
    _real_cells(windows)
    cells, real = windows.take(x, _lowest(x)), windows.take(_ones(windows))
    best = _fold(np.maximum, windows, cells)
    upstream, unclaimed = as_upstream(dy, given, best.shape), np.ones(best.shape, bool)
    dtype = sum_type(math.prod(windows.kernel), upstream)

    def share(tap: Tap) -> Array:
        here = cells[under(tap)]
        wins = unclaimed & real[under(tap)] & ((here == best) | np.isnan(here))
        unclaimed[wins] = False
        return np.where(wins, upstream, 0).astype(dtype)

    return as_given(windows.spread(share, len(x), x.shape[-1], dtype), given)


def avg_pool_grad(
    x: ArrayLike,
    dy: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None = None,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """The gradient of `sum(avg_pool(x, ...) * dy)`. A window's cells share it equally.

    >>> avg_pool_grad([1, 2, 3], dy=[10, 20], kernel=2, padding="same")
    array([ 5.,  5., 20.])
    """
    given, x, windows = _place(x, kernel, strides, padding, dilations, ceil_mode)
    dy = as_upstream(dy, given, (len(x), *windows.out, x.shape[-1]))
    dtype = dy.dtype if dy.dtype.kind == "f" else np.dtype(float)
    each = (dy / _divisors(windows, count_include_pad)).astype(dtype)
    return as_given(windows.spread(lambda tap: each, len(x), x.shape[-1], dtype), given)


def _place(
    x: ArrayLike,
    kernel: PerAxis,
    strides: PerAxis | None,
    padding: str | Amounts,
    dilations: PerAxis,
    ceil_mode: bool,
) -> tuple[Array, Array, Windows]:
    """`x` as it was given, `x` with all its axes, and its windows."""
    given = as_array("x", x)
    x, strides = in_full(given), kernel if strides is None else strides
    windows = Windows.place(x.shape[1:-1], kernel, strides, padding, dilations, ceil_mode)
    require_room("The output", (len(x), *windows.out, x.shape[-1]), x.dtype)
    return given, x, windows


def _fold(combine: np.ufunc, windows: Windows, cells: Array) -> Array:
    """Combine each window's cells, with one pass over all the windows for each tap."""
    first, *others = windows.taps()
    y: Array = cells[under(first)].copy()
    for tap in others:
        combine(y, cells[under(tap)], out=y)
    return y


def _lowest(x: Array) -> float:
    """A value that beats nothing in `x`."""
    return -np.inf if x.dtype.kind == "f" else int(x.min())


def _ones(windows: Windows) -> Array:
    return np.broadcast_to(True, (1, *windows.sizes, 1))


def _real_cells(windows: Windows) -> Array:
    """How many real cells each window has. One with none has nothing to pool."""
    counts = _fold(np.add, windows, windows.take(_ones(windows), dtype=np.int32))
    for axis, out in enumerate(windows.out):
        if not np.moveaxis(counts, axis + 1, 0).reshape(out, -1).any(axis=1).all():
            raise PaddingError(
                f"A window on spatial axis {axis} holds nothing but padding, so there is nothing "
                "to pool. Use less padding, or less dilation."
            )
    return counts


def _divisors(windows: Windows, count_include_pad: bool) -> Array:
    if count_include_pad not in (True, False):
        raise PaddingError(f"count_include_pad is {count_include_pad!r}. Give True or False.")
    if count_include_pad:  # padding counts as input; what `ceil_mode` adds past it still does not
        sizes = [n + sum(pair) for n, pair in zip(windows.sizes, windows.padding, strict=True)]
        windows = replace(windows, sizes=sizes, padding=[(0, 0)] * len(sizes))
    return _real_cells(windows)
