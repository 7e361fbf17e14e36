"""Refuse an input that could be one picture with channels, or a batch of signals.

Both have three axes. It is read as signals only if the other arguments make no sense for a picture.
"""

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import Amounts, Array, PerAxis, as_array, entries
from padlib.arrays.layouts import Layout
from padlib.arrays.windows import Windows
from padlib.errors import PaddingError


def fits_picture(
    x: Array,
    layout: Layout,
    kernel: PerAxis = 1,
    strides: PerAxis = 1,
    padding: str | Amounts = 0,
    dilations: PerAxis = 1,
    ceil_mode: bool = False,
    dy: ArrayLike | None = None,
) -> bool:
    """Whether `x`, as the caller has it, could be a picture and then give another result.

    >>> [fits_picture(np.ones((4, 4, 3)), Layout.CHANNELS_LAST, k) for k in (2, (2,), 5)]
    [True, False, False]
    """
    if x.ndim != 3:
        return False
    height, width = layout.to_ours(x[None]).shape[1:3]
    if (pair := entries(padding)) and len(pair) == 2 and not any(map(entries, pair)):
        padding = [pair, pair]  # as NumPy would read it
    try:
        windows = Windows.place([height, width], kernel, strides, padding, dilations, ceil_mode)
    except PaddingError:
        return False
    upstream = None if dy is None else as_array("dy", dy)[None]
    if upstream is not None and layout.to_ours(upstream).shape[1] != windows.out[0]:
        return False  # it is not the gradient of a picture's output
    does_nothing = {*windows.kernel, *windows.strides} == {1} and not np.any(windows.padding)
    return height > 1 and not does_nothing


def ambiguous(x: Array, as_picture: str, as_signals: str) -> PaddingError:
    """Return the error that shows how to spell each reading."""
    return PaddingError(
        f"x of shape {x.shape} could be one picture with channels, or a batch of {len(x)} signals. "
        f"For a picture, add a batch axis: {as_picture}. "
        f"For signals, give a setting for just one axis: {as_signals}."
    )


def refuse_picture_kernel(
    name: str,
    x: Array,
    w: ArrayLike,
    layout: Layout,
    strides: PerAxis,
    padding: str | Amounts,
    dilations: PerAxis,
    dy: ArrayLike | None = None,
) -> None:
    """Refuse a convolution whose `w` could be a picture's: a grid of weights for each channel."""
    if x.ndim != 3 or (kernel := as_array("w", w)).ndim != 3:
        return
    _one, rows, columns, depth = layout.to_ours(kernel[None]).shape
    has_its_depth = depth == layout.to_ours(x[None]).shape[-1] or (depth == 1 and rows == columns)
    is_grid = has_its_depth and min(rows, columns) > 1
    if is_grid and fits_picture(x, layout, (rows, columns), strides, padding, dilations, dy=dy):
        more = "" if dy is None else "dy[None], "
        shape = "(out, in, kh, kw)" if layout is Layout.CHANNELS_FIRST else "(kh, kw, in, out)"
        as_picture = f"{name}(x[None], w, {more}...), with w of shape {shape}"
        raise ambiguous(x, as_picture, f"{name}(x, w, ..., strides=({np.ravel(strides)[-1]},))")
