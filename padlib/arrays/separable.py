"""Pools and their gradients, one axis at a time.

The largest cell of a rectangle is the largest of its columns' largest, and likewise for a sum. So a
3 x 3 window takes 3 + 3 passes, and not 9.

`lines` has the windows along each spatial axis. The arrays are checked and in padlib's order. The
last of them is contiguous, and is filled with the result.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from padlib.arrays.arguments import Array
from padlib.arrays.blocks import SHORT_RUN
from padlib.arrays.windows import Windows

MAX_PASSES = 16  # taps along an axis; a longer window is reduced in one call
SMALL = 2048  # cells; in a smaller array, a call of NumPy costs more than its work


def maximum(lines: list[Windows], x: Array, y: Array) -> None:
    """Find the largest real cell of each window."""
    _pool(np.maximum, lines, x, y)


def total(lines: list[Windows], x: Array, y: Array) -> None:
    """Add up the real cells of each window."""
    _pool(np.add, lines, x, y)


def maximum_grad(lines: list[Windows], x: Array, dy: Array, dx: Array) -> None:
    """Send `dy` to each window's winner. Rows are pooled first, so ties go by reading order."""
    *others, line = lines
    axis, x = len(lines), np.ascontiguousarray(x)
    best = _resized(x, axis, line.out[0], x.dtype)
    for signals, outputs in _signals(axis, x, best):
        _fold(np.maximum, line, signals, outputs)
    if others:  # the chain rule: `dy` goes back through the other axes first
        upstream = np.empty(best.shape, dx.dtype)
        maximum_grad(others, best, dy, upstream)
    else:
        upstream = np.ascontiguousarray(dy, dx.dtype)
    dx.fill(0)
    send = _send_by_window if _has_few_windows(line) else _send_by_tap
    for arrays in _signals(axis, x, best, upstream, dx):
        send(line, *arrays)


def total_grad(lines: list[Windows], dy: Array, dx: Array) -> None:
    """Add up, for each cell, `dy` over the windows that it is in."""
    for axis, line in reversed(list(enumerate(lines, start=1))):
        spread = dx if axis == 1 else _resized(dy, axis, line.sizes[0], dx.dtype)
        spread.fill(0)
        passes = line.window_by_window if _has_few_windows(line) else line.tap_by_tap
        for upstream, signals in _signals(axis, dy, spread):
            for windows, cells in passes:
                signals[:, *cells] += upstream[:, *windows]
        dy = spread


def _pool(combine: np.ufunc, lines: list[Windows], x: Array, y: Array) -> None:
    """Combine each window's real cells."""
    for axis, line in enumerate(lines, start=1):
        pooled = y if axis == len(lines) else _resized(x, axis, line.out[0], y.dtype)
        for signals, outputs in _signals(axis, x, pooled):
            _fold(combine, line, signals, outputs)
        x = pooled


def _fold(combine: np.ufunc, line: Windows, x: Array, y: Array) -> None:
    """`_pool` for a batch of signals."""
    kind = y.dtype.type  # with no byte order, which a ufunc would refuse
    fill = 0 if combine is np.add else _lowest(x.dtype)  # it changes no result
    if line.kernel[0] > MAX_PASSES:
        combine.reduce(line.take(x, fill, y.dtype), -2, kind, out=y)
        return
    # NumPy is slow to reduce a short axis, so make one pass over all the windows for each tap.
    passes = sorted(line.tap_by_tap, key=lambda tap: tap.windows[0].start - tap.windows[0].stop)
    if len(passes) > 1 and y[:, *passes[1].windows].shape == y.shape:  # two never meet padding
        first, second, *passes = passes
        combine(x[:, *first.cells], x[:, *second.cells], out=y, dtype=kind)
    else:
        y.fill(fill)
    for windows, cells in passes:
        combine(y[:, *windows], x[:, *cells], out=y[:, *windows])


def _send_by_tap(line: Windows, x: Array, best: Array, dy: Array, dx: Array) -> None:
    """Add each window's `dy` to its first cell that equals its `best`, in a batch of signals."""
    unclaimed = np.ones(best.shape, bool)
    has_nan, is_finite = np.isnan(best).any(), np.isfinite(dy).all()
    for windows, cells in line.tap_by_tap:
        wins = x[:, *cells] == best[:, *windows]
        if has_nan:
            wins |= np.isnan(x[:, *cells])
        wins &= unclaimed[:, *windows]
        unclaimed[:, *windows] ^= wins
        upstream = dy[:, *windows]  # a product is far quicker than `where`, but 0 * inf is not 0
        dx[:, *cells] += upstream * wins if is_finite else np.where(wins, upstream, 0)


def _send_by_window(line: Windows, x: Array, _best: Array, dy: Array, dx: Array) -> None:
    """`_send_by_tap` for a few long windows."""
    signal, channel = np.ogrid[: len(x), : x.shape[-1]]
    for window, (_, cells) in enumerate(line.window_by_window):
        dx[:, *cells][signal, x[:, *cells].argmax(axis=1), channel] += dy[:, window]


def _has_few_windows(line: Windows) -> bool:
    """Return whether the windows are so few and long that they are best taken one by one."""
    return line.kernel[0] > max(line.out[0], MAX_PASSES)


def _signals(axis: int, *arrays: Array) -> Iterator[list[Array]]:
    """View arrays alike as (batch, length, channels), where the length is that of one axis.

    A few channels would make short runs, so those come one at a time.
    """
    views = [each.reshape(math.prod(each.shape[:axis]), each.shape[axis], -1) for each in arrays]
    channels = views[0].shape[-1]
    if channels >= SHORT_RUN or views[0].size < SMALL:
        yield views
    else:
        yield from ([view[..., c : c + 1] for view in views] for c in range(channels))


def _resized(x: Array, axis: int, length: int, dtype: DTypeLike) -> Array:
    """Return an empty array like `x`, but for the length of one axis."""
    return np.empty((*x.shape[:axis], length, *x.shape[axis + 1 :]), dtype)


def _lowest(dtype: np.dtype[Any]) -> float:
    """Return a value that beats no other of this type."""
    if dtype.kind == "f":
        return -np.inf
    return np.iinfo(dtype).min if dtype.kind == "i" else 0
