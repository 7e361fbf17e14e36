"""Convolution as neural networks mean it: the kernel is not flipped."""

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import Amounts, Array, PerAxis, as_array, as_given, in_full, is_bare
from padlib.arrays.limits import require_room, sum_type
from padlib.arrays.windows import Windows, blocks
from padlib.errors import PaddingError, whole

BLOCK_BYTES = 2**21  # windows are copied out in blocks small enough to stay in the CPU's cache


def conv(
    x: ArrayLike,
    w: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Slide `w` over `x`; in each window, multiply cell by cell and add up.

    `x` is (batch, *spatial, in) and `w` is (*kernel, in / groups, out), or both are a bare signal
    or image. `padding` is VALID, SAME, SAME_LOWER, CAUSAL or amounts as for `pad`.

    >>> conv([1, 2, 3, 4], [1, 1, 1])
    array([6, 9])
    >>> conv([[1, 2], [3, 4]], [[1, 1], [1, 1]], padding="same")
    array([[10,  6],
           [ 7,  4]])
    """
    given = as_array("x", x)
    x, w, windows = place_kernel(given, w, strides, padding, dilations, groups)
    group_in, channels_out = w.shape[-2:]
    dtype = sum_type(w.size // channels_out, x, w)
    shape = (len(x), *windows.out, channels_out)
    require_room("The output", shape, dtype)
    cells, w, y = windows.take(x, dtype=dtype), w.astype(dtype, copy=False), np.empty(shape, dtype)

    if group_in == 1 < x.shape[-1]:
        _depthwise(cells, w, y)
    else:
        group_out = channels_out // int(groups)
        for group in range(int(groups)):
            inward = slice(group * group_in, (group + 1) * group_in)
            outward = slice(group * group_out, (group + 1) * group_out)
            _as_matrix_product(cells[..., inward], w[..., outward], y[..., outward])
    return as_given(y, given)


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
    """Each channel has kernels of its own, so there is nothing for a matrix product to mix."""
    taps = "uvw"[: w.ndim - 2]
    weights = w.reshape(*w.shape[:-2], cells.shape[-1], -1)
    by_channel = y.reshape(*y.shape[:-1], *weights.shape[-2:])
    np.einsum(f"...{taps}c,{taps}cm->...cm", cells, weights, out=by_channel)


def place_kernel(
    x: Array,
    w: ArrayLike,
    strides: PerAxis,
    padding: str | Amounts,
    dilations: PerAxis,
    groups: int,
) -> tuple[Array, Array, Windows]:
    """Check a convolution's arguments. Returns `x` and `w` with all their axes, and the windows."""
    w = full_kernel(x, w, groups)
    x, (group_in, _) = in_full(x), w.shape[-2:]
    if group_in * groups != x.shape[-1]:
        raise PaddingError(
            f"x has {x.shape[-1]} channels on its last axis, but w of shape {w.shape} with "
            f"groups={groups} takes {group_in * groups}. "
            "Give w the shape (*kernel, in / groups, out)."
        )
    return x, w, Windows.place(x.shape[1:-1], w.shape[:-2], strides, padding, dilations)


def full_kernel(x: Array, w: ArrayLike, groups: int) -> Array:
    """`w` with its two channel axes."""
    w = as_array("w", w)
    if x.ndim != w.ndim:
        raise PaddingError(
            f"x has shape {x.shape} and w has shape {w.shape}, but they need as many axes each: "
            "two signals, two images, or (batch, *spatial, in) with (*kernel, in, out)."
        )
    w = w[..., None, None] if is_bare(w) else w
    if w.shape[-1] % whole("groups", groups):
        raise PaddingError(
            f"groups is {groups}, but it must divide the {w.shape[-1]} channels on w's last axis."
        )
    return w
