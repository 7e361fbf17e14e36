"""The one way that padlib takes windows from an array."""

from collections.abc import Sequence

from numpy.lib.stride_tricks import sliding_window_view

from padlib.arrays.arguments import Array
from padlib.errors import PaddingError
from padlib.geometry import span


def take_windows(
    padded: Array, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Array:
    """A view of (batch, *spatial, channels) as (batch, *out, channels, *kernel). It copies nothing.

    >>> import numpy as np
    >>> take_windows(np.arange(5).reshape(1, 5, 1), [3], [2], [1])[0, :, 0]
    array([[0, 1, 2],
           [2, 3, 4]])
    """
    spans = [span(k, d) for k, d in zip(kernel, dilations, strict=True)]
    for axis, (n, e) in enumerate(zip(padded.shape[1:-1], spans, strict=True)):
        if e > n:
            raise PaddingError(
                f"No window fits on spatial axis {axis}: the kernel spans {e} cells, and the input "
                f"has {n} with its padding. Use padding='same' or a smaller kernel."
            )
    spatial = tuple(range(1, padded.ndim - 1))
    every_window: Array = sliding_window_view(padded, spans, axis=spatial)
    every_sth = [slice(None, None, s) for s in strides]
    every_dth = [slice(None, None, d) for d in dilations]
    return every_window[:, *every_sth, :, *every_dth]
