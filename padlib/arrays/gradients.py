"""Convolution run backwards: its two gradients, and the transposed convolution."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from padlib import geometry
from padlib.arrays.arguments import (
    Amounts,
    Array,
    PerAxis,
    as_array,
    as_given,
    as_upstream,
    in_full,
    is_bare,
    padding_pairs,
    per_axis,
)
from padlib.arrays.convolution import full_kernel, place_kernel
from padlib.arrays.limits import sum_type
from padlib.arrays.windows import Tap, Windows, under
from padlib.errors import PaddingError


def conv_grad_x(
    x: ArrayLike,
    w: ArrayLike,
    dy: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """The gradient of `sum(conv(x, w, ...) * dy)` with respect to `x`.

    >>> conv_grad_x([1, 2, 3, 4], [1, 2, 3], dy=[1, 10], strides=2, padding="same")
    array([ 1,  2, 13, 20])
    """
    given = as_array("x", x)
    x, w, windows = place_kernel(given, w, strides, padding, dilations, groups)
    dy = as_upstream(dy, given, (len(x), *windows.out, w.shape[-1]))
    return as_given(_stamp(windows, dy, w, int(groups)), given)


def conv_grad_w(
    x: ArrayLike,
    w: ArrayLike,
    dy: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """The gradient of `sum(conv(x, w, ...) * dy)` with respect to `w`.

    >>> conv_grad_w([1, 2, 3, 4], [1, 2, 3], dy=[1, 10], strides=2, padding="same")
    array([31, 42,  3])
    """
    given = as_array("x", x)
    x, w, windows = place_kernel(given, w, strides, padding, dilations, groups)
    dy = as_upstream(dy, given, (len(x), *windows.out, w.shape[-1]))
    dw = np.empty(w.shape, sum_type(dy.size // dy.shape[-1], x, dy))
    cells, upstream = windows.take(x, dtype=dw.dtype), _by_group(dy.astype(dw.dtype), int(groups))
    for tap in windows.taps():  # a weight's gradient: the cells that it met, times dy, added up
        met = _by_group(cells[under(tap)], int(groups))
        dw[tap] = np.hstack(list(met.swapaxes(1, 2) @ upstream))
    return dw[..., 0, 0] if is_bare(given) else dw


def conv_transpose(
    x: ArrayLike,
    w: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    output_size: PerAxis | None = None,
    output_padding: PerAxis = 0,
) -> Array:
    """Stamp a copy of the kernel for each cell of `x`, add the stamps up, and crop the padding.

    `w` is (*kernel, out / groups, in): the kernel of the convolution that this one runs backwards.
    `s` different sizes shrink alike. Choose one by `output_size`, as TensorFlow does, or by
    `output_padding`, as PyTorch does. With neither, SAME gives `n * s` cells.

    >>> conv_transpose([1, 10], [1, 2, 3], strides=2)
    array([ 1,  2, 13, 20, 30])
    >>> conv_transpose([1, 10], [1, 2, 3], strides=2, padding="same")
    array([ 1,  2, 13, 20])
    """
    given = as_array("x", x)
    x, w = in_full(given), full_kernel(given, w, groups)
    if x.shape[-1] != w.shape[-1]:
        raise PaddingError(
            f"x has {x.shape[-1]} channels on its last axis, but w of shape {w.shape} takes "
            f"{w.shape[-1]}. Give w the shape (*kernel, out / groups, in)."
        )
    counts, kernel, axes = x.shape[1:-1], w.shape[:-2], x.ndim - 2
    strides, dilations = per_axis("strides", strides, axes), per_axis("dilations", dilations, axes)
    extras = per_axis("output_padding", output_padding, axes, least=0)
    keeps_size = isinstance(padding, str) and padding.upper() != "VALID"
    if any(extras) and (keeps_size or output_size is not None):
        raise PaddingError(
            f"output_padding is {output_padding}, but it goes with VALID or explicit padding only, "
            "and not with output_size. Give output_size alone."
        )
    if output_size is not None:
        sizes = per_axis("output_size", output_size, axes)
    elif keeps_size:
        sizes = [m * s for m, s in zip(counts, strides, strict=True)]
    else:
        pairs = padding_pairs(padding, counts, kernel, strides, dilations)
        each_axis = zip(counts, kernel, strides, dilations, pairs, extras, strict=True)
        sizes = [_grown(axis, *numbers) for axis, numbers in enumerate(each_axis)]

    windows = Windows.place(sizes, kernel, strides, padding, dilations)
    for axis, (m, forward) in enumerate(zip(counts, windows.out, strict=True)):
        if output_size is not None and m != forward:
            raise PaddingError(
                f"output_size is {sizes[axis]} on spatial axis {axis}, but that size shrinks to "
                f"{forward}, and x has {m} cells there. Choose one that shrinks to {m}."
            )
    return as_given(_stamp(replace(windows, out=counts), x, w, int(groups)), given)


def _grown(axis: int, m: int, k: int, s: int, d: int, padding: tuple[int, int], extra: int) -> int:
    if extra >= max(s, d):
        raise PaddingError(f"output_padding is {extra} on axis {axis}. Keep it under {max(s, d)}.")
    size = geometry.covered(m, k, s, d) - sum(padding) + extra
    if size < 1:
        raise PaddingError(f"padding {padding} crops all of spatial axis {axis}. Use less of it.")
    return size


def _stamp(windows: Windows, dy: Array, w: Array, groups: int) -> Array:
    """Send each output back through the kernel, to the cells that its window covers."""
    group_in, channels_out = w.shape[-2:]
    dtype = sum_type(w.size // group_in, dy, w)
    upstream = _by_group(dy.astype(dtype, copy=False), groups)

    def share(tap: Tap) -> Array:
        weights = w[tap].astype(dtype).reshape(group_in, groups, channels_out // groups)
        sent: Array = upstream @ weights.transpose(1, 2, 0)
        return sent.swapaxes(0, 1).reshape(*dy.shape[:-1], -1)

    return windows.spread(share, len(dy), group_in * groups, dtype)


def _by_group(array: Array, groups: int) -> Array:
    """(..., channels) as (groups, positions, channels / groups)."""
    return array.reshape(-1, groups, array.shape[-1] // groups).swapaxes(0, 1)
