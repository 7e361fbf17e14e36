"""Convolution as neural networks mean it: the kernel is not flipped."""

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.ambiguity import refuse_picture_kernel
from padlib.arrays.arguments import Amounts, Array, PerAxis
from padlib.arrays.kernels import read_kernel
from padlib.arrays.layouts import Layout, read_input
from padlib.arrays.limits import require_room, sum_type
from padlib.arrays.windows import BLOCK_BYTES, Windows, blocks, few_images


def conv(
    x: ArrayLike,
    w: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    *,
    channels_first: bool = False,
) -> Array:
    """Slide `w` over `x`; in each window, multiply cell by cell and add up.

    `x` is (batch, *spatial, in) and `w` is (*kernel, in / groups, out), or both are a bare signal
    or image. With `channels_first` they are PyTorch's: (batch, in, *spatial) and
    (out, in / groups, *kernel). `padding` is VALID, SAME, SAME_UPPER, SAME_LOWER, CAUSAL, FULL, or
    amounts as for `pad`.

    >>> conv([1, 2, 3, 4], [1, 1, 1])
    array([6, 9])
    >>> conv([[1, 2], [3, 4]], [[1, 1], [1, 1]], padding="same")
    array([[10,  6],
           [ 7,  4]])
    """
    x, layout = read_input(x, channels_first)
    refuse_picture_kernel("conv", x, w, layout, strides, padding, dilations)
    x, w, windows = place_kernel(x, w, layout, strides, padding, dilations, groups)
    group_in, channels_out = w.shape[-2:]
    dtype = sum_type(w.size // channels_out, x, w)
    shape = (len(x), *windows.out, channels_out)
    require_room("The output", shape, dtype)
    w, y = np.ascontiguousarray(w, dtype), np.empty(shape, dtype)

    for images in few_images(x):
        cells = windows.take(x[images], dtype=dtype)
        if group_in == 1 < x.shape[-1]:
            _depthwise(cells, w, y[images])
        else:
            _group_by_group(cells, w, y[images])
    return layout.to_theirs(y)


def _group_by_group(cells: Array, w: Array, y: Array) -> None:
    """Each group of output channels reads its own group of input channels."""
    group_in = w.shape[-2]
    groups = cells.shape[-1] // group_in
    group_out = w.shape[-1] // groups
    for group in range(groups):
        inward = slice(group * group_in, (group + 1) * group_in)
        outward = slice(group * group_out, (group + 1) * group_out)
        _as_matrix_product(cells[..., inward], w[..., outward], y[..., outward])


def _as_matrix_product(cells: Array, w: Array, y: Array) -> None:
    """Lay each window out as one row of a matrix. One product with the kernel then fills `y`."""
    weights = w.reshape(-1, w.shape[-1])
    rows = max(BLOCK_BYTES // (len(weights) * y.itemsize), 1)
    for block in blocks(y.shape[:-1], rows):
        if w.shape[-2] > 1:
            matrix = cells[block].reshape(-1, len(weights))  # this makes the copy
        else:  # a window's rows are tiny, and NumPy copies long runs faster: go tap by tap
            by_tap = np.moveaxis(cells[block], range(1 - w.ndim, 0), range(w.ndim - 1))
            matrix = by_tap.reshape(len(weights), -1).T
        np.matmul(matrix, weights, out=y[block].reshape(len(matrix), -1))


def _depthwise(cells: Array, w: Array, y: Array) -> None:
    """Each channel has kernels of its own, so there is nothing for a matrix product to mix.

    NumPy is quickest on long runs. So a whole row of windows counts as so many more channels, with
    the kernels repeated along it.
    """
    kernel, channels, taps = w.shape[:-2], cells.shape[-1], "uvw"[: w.ndim - 2]
    weights = w.reshape(*kernel, channels, -1)
    for block in blocks(y.shape[:-1], max(BLOCK_BYTES // w.nbytes, 1)):
        by_tap = np.moveaxis(cells[block], -w.ndim, -2)  # (..., *kernel, row, channels)
        runs = by_tap.reshape(*by_tap.shape[:-2], -1)
        repeated = np.tile(weights, (by_tap.shape[-2], 1))
        sums = y[block].reshape(*y[block].shape[:-2], *repeated.shape[-2:])
        np.einsum(f"...{taps}c,{taps}cm->...cm", runs, repeated, out=sums)


def place_kernel(
    x: Array,
    w: ArrayLike,
    layout: Layout,
    strides: PerAxis,
    padding: str | Amounts,
    dilations: PerAxis,
    groups: int,
) -> tuple[Array, Array, Windows]:
    """Check a convolution's arguments. Returns `x` and `w` in padlib's order, and the windows."""
    x, w = layout.to_ours(x), read_kernel(x, w, layout, groups)
    return x, w, Windows.place(x.shape[1:-1], w.shape[:-2], strides, padding, dilations)
