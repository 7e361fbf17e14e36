"""Add cells around an array."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.ambiguity import ambiguous, fits_picture
from padlib.arrays.arguments import Amounts, Array, explicit_pairs
from padlib.arrays.layouts import Layout, read_input
from padlib.arrays.limits import require_room
from padlib.errors import PaddingError, one_of

# Our name for each way to fill the new cells, and NumPy's.
MODES: dict[str, Literal["constant", "reflect", "symmetric", "edge", "wrap"]] = {
    "zeros": "constant",  #       0 0 | a b c
    "reflect": "reflect",  #      c b | a b c
    "symmetric": "symmetric",  #  b a | a b c
    "replicate": "edge",  #       a a | a b c
    "circular": "wrap",  #        b c | a b c
}


def pad(
    x: ArrayLike, padding: Amounts, mode: str = "zeros", *, channels_first: bool = False
) -> Array:
    """Pad the spatial axes of a signal, an image or a (batch, *spatial, channels) array.

    `padding` is one number for every side, or a `(before, after)` pair for each spatial axis.
    With `channels_first`, `x` is (batch, channels, *spatial). A colour picture needs a batch
    axis, and a batch of signals needs its pair in a list.

    >>> pad([1, 2, 3], (2, 1))
    array([0, 0, 1, 2, 3, 0])
    >>> pad([1, 2, 3], (2, 1), mode="reflect")
    array([3, 2, 1, 2, 3, 2])
    """
    x, layout = read_input(x, channels_first)
    mode = one_of("mode", mode, MODES)
    if isinstance(padding, str):
        raise PaddingError(
            f"padding is {padding!r}, but pad knows no kernel, so it needs amounts. "
            "For SAME, pass same_padding(n, k, s) for each axis."
        )
    if fits_picture(x, layout, padding=padding):
        first, last = np.ravel(padding)[[0, -1] if np.ndim(padding) < 2 else [-2, -1]]
        pairs = [(int(first), int(last))]
        amounts = pairs * 2 if np.ndim(padding) == 1 else padding
        raise ambiguous(x, f"pad(x[None], {amounts}, ...)[0]", f"pad(x, {pairs}, ...)")
    if layout is Layout.BARE:
        pairs = explicit_pairs(padding, x.ndim)
    elif layout is Layout.CHANNELS_FIRST:
        pairs = [(0, 0), (0, 0), *explicit_pairs(padding, x.ndim - 2)]
    else:
        pairs = [(0, 0), *explicit_pairs(padding, x.ndim - 2), (0, 0)]
    shape = [n + sum(pair) for n, pair in zip(x.shape, pairs, strict=True)]
    require_room("The padded input", shape, x.dtype)
    return np.pad(x, pairs, mode=MODES[mode])
