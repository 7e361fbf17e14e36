"""Convolution as neural networks mean it: the kernel is not flipped."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import (
    Amounts,
    Array,
    PerAxis,
    as_array,
    is_bare,
    padding_pairs,
    per_axis,
    require_room,
)
from padlib.arrays.padding import pad
from padlib.arrays.windows import take_windows
from padlib.errors import PaddingError, whole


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
    x, w, groups = as_array("x", x), as_array("w", w), whole("groups", groups)
    if x.ndim != w.ndim:
        raise PaddingError(
            f"x has shape {x.shape} and w has shape {w.shape}, but they need as many axes each: "
            "two signals, two images, or (batch, *spatial, in) with (*kernel, in, out)."
        )
    if is_bare(x):  # a batch of one, with one channel
        full = conv(x[None, ..., None], w[..., None, None], strides, padding, dilations, groups)
        return full[0, ..., 0]
    _check_channels(x, w, groups)

    *kernel, group_in, channels_out = w.shape
    strides = per_axis("strides", strides, len(kernel))
    dilations = per_axis("dilations", dilations, len(kernel))
    pairs = padding_pairs(padding, x.shape[1:-1], kernel, strides, dilations)
    dtype = _result_type(x, w)
    windows = take_windows(pad(x, pairs).astype(dtype, copy=False), kernel, strides, dilations)
    positions = windows.shape[: x.ndim - 1]
    require_room("The output", (*positions, channels_out))

    # Each tap of the kernel adds its share to every output at once.
    weights = w.astype(dtype, copy=False).reshape(*kernel, group_in, groups, -1)
    y = np.zeros((*positions, groups, channels_out // groups), dtype)
    for tap in np.ndindex(*kernel):
        cells = windows[..., *tap].reshape(*positions, groups, group_in)
        y += np.einsum("...gi,igo->...go", cells, weights[tap])
    return y.reshape(*positions, channels_out)


def _check_channels(x: Array, w: Array, groups: int) -> None:
    channels_in, (group_in, channels_out) = x.shape[-1], w.shape[-2:]
    if channels_in % groups or channels_out % groups:
        raise PaddingError(
            f"groups is {groups}, but it must divide both the {channels_in} input channels "
            f"and the {channels_out} output channels."
        )
    if group_in * groups != channels_in:
        raise PaddingError(
            f"x has shape {x.shape}, so {channels_in} channels, but w has shape {w.shape}. "
            f"Channels come last: w needs shape (*kernel, {channels_in // groups}, out)."
        )


def _result_type(x: Array, w: Array) -> np.dtype[Any]:
    """Floats keep their width. Integers become 64-bit, so 8-bit pixels do not wrap round."""
    floats = [array.dtype for array in (x, w) if array.dtype.kind == "f"]
    if floats:
        return np.result_type(*floats)
    most_x, most_w = (max(-int(array.min()), int(array.max())) for array in (x, w))
    if most_x * most_w * (w.size // w.shape[-1]) >= 2**63:
        raise PaddingError(
            f"x reaches {most_x} and w reaches {most_w}, so a sum could overflow 64-bit integers. "
            "Convert one of them to float."
        )
    return np.dtype(np.int64)
