"""Convolution run backwards: its two gradients, and the transposed convolution."""

from dataclasses import replace

from numpy.typing import ArrayLike

from padlib import geometry
from padlib.arrays import dense, depthwise
from padlib.arrays.ambiguity import refuse_picture_kernel
from padlib.arrays.arguments import (
    Amounts,
    Array,
    PerAxis,
    entries,
    keeps_size,
    padding_pairs,
    per_axis,
)
from padlib.arrays.convolution import is_depthwise, place_kernel
from padlib.arrays.kernels import read_kernel
from padlib.arrays.layouts import read_input
from padlib.arrays.limits import room_for_sums, sum_type
from padlib.arrays.windows import Windows
from padlib.errors import PaddingError


def conv_grad_x(
    x: ArrayLike,
    w: ArrayLike,
    dy: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    *,
    channels_first: bool = False,
) -> Array:
    """The gradient of `sum(conv(x, w, ...) * dy)` with respect to `x`.

    >>> conv_grad_x([1, 2, 3, 4], [1, 2, 3], dy=[1, 10], strides=2, padding="same")
    array([ 1,  2, 13, 20])
    """
    x, layout = read_input(x, channels_first)
    refuse_picture_kernel("conv_grad_x", x, w, layout, strides, padding, dilations, dy)
    x, w, windows = place_kernel(x, w, layout, strides, padding, dilations, groups)
    dy = layout.upstream(dy, (len(x), *windows.out, w.shape[-1]))
    return layout.to_theirs(_stamp(windows, dy, w, int(groups)))


def conv_grad_w(
    x: ArrayLike,
    w: ArrayLike,
    dy: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    *,
    channels_first: bool = False,
) -> Array:
    """The gradient of `sum(conv(x, w, ...) * dy)` with respect to `w`.

    >>> conv_grad_w([1, 2, 3, 4], [1, 2, 3], dy=[1, 10], strides=2, padding="same")
    array([31, 42,  3])
    """
    x, layout = read_input(x, channels_first)
    refuse_picture_kernel("conv_grad_w", x, w, layout, strides, padding, dilations, dy)
    x, w, windows = place_kernel(x, w, layout, strides, padding, dilations, groups)
    dy = layout.upstream(dy, (len(x), *windows.out, w.shape[-1]))
    dtype = sum_type(dy.size // dy.shape[-1], x, dy)
    dw = room_for_sums("The gradient", w.shape, dtype)
    grad_w = depthwise.grad_w if is_depthwise(w, groups) else dense.grad_w
    grad_w(windows, x, dy, dw)
    return layout.kernel_to_theirs(dw.astype(dtype, copy=False))


def conv_transpose(
    x: ArrayLike,
    w: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    output_size: PerAxis | None = None,
    output_padding: PerAxis = 0,
    *,
    channels_first: bool = False,
) -> Array:
    """Stamp a copy of the kernel for each cell of `x`, add the stamps up, and crop the padding.

    `w` is (*kernel, out / groups, in): the kernel of the convolution that this one runs backwards.
    With `channels_first` it is PyTorch's (in, out / groups, *kernel).

    `s` different sizes shrink alike. Choose one by `output_size`, as TensorFlow does, or by
    `output_padding`, as PyTorch does. With neither, SAME gives `n * s` cells.

    >>> conv_transpose([1, 10], [1, 2, 3], strides=2)
    array([ 1,  2, 13, 20, 30])
    >>> conv_transpose([1, 10], [1, 2, 3], strides=2, padding="same")
    array([ 1,  2, 13, 20])
    """
    x, layout = read_input(x, channels_first)
    if not any(len(entries(each) or []) == 1 for each in (padding, output_size, output_padding)):
        # Its kernel fits a picture of any size, as one with FULL padding does.
        refuse_picture_kernel("conv_transpose", x, w, layout, strides, "FULL", dilations)
    x, w = layout.to_ours(x), read_kernel(x, w, layout, groups, is_transposed=True)
    counts, kernel, axes = x.shape[1:-1], w.shape[:-2], x.ndim - 2
    strides, dilations = per_axis("strides", strides, axes), per_axis("dilations", dilations, axes)
    extras = per_axis("output_padding", output_padding, axes, least=0)
    if any(extras) and (keeps_size(padding) or output_size is not None):
        raise PaddingError(
            f"output_padding is {output_padding}, but it goes with VALID, FULL or explicit padding "
            "only, and not with output_size. Give output_size alone."
        )
    if output_size is not None:
        sizes = per_axis("output_size", output_size, axes)
    elif keeps_size(padding):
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
    return layout.to_theirs(_stamp(replace(windows, out=counts), x, w, int(groups)))


def _grown(axis: int, m: int, k: int, s: int, d: int, padding: tuple[int, int], extra: int) -> int:
    if extra >= max(s, d):
        raise PaddingError(f"output_padding is {extra} on axis {axis}. Keep it under {max(s, d)}.")
    size = geometry.covered(m, k, s, d) - sum(padding) + extra
    if size < 1:
        raise PaddingError(f"padding {padding} crops all of spatial axis {axis}. Use less of it.")
    return size


def _stamp(windows: Windows, dy: Array, w: Array, groups: int) -> Array:
    """Send each output back through the kernel, to the cells that its window covers."""
    group_in = w.shape[-2]
    dtype = sum_type(w.size // group_in, dy, w)
    dx = room_for_sums("The output", (len(dy), *windows.sizes, group_in * groups), dtype)
    grad_x = depthwise.grad_x if is_depthwise(w, groups) else dense.grad_x
    grad_x(windows, dy, w, dx)
    return dx.astype(dtype, copy=False)
