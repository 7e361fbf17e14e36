"""The order of an array's axes: as the caller has them, and as padlib works on them.

                 data                         a convolution's kernel
padlib's order   (batch, *spatial, channels)  (*kernel, in / groups, out)
channels first   (batch, channels, *spatial)  (out, in / groups, *kernel)
bare             (*spatial)                   (*kernel)
"""

from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import Array, as_array, yes_or_no
from padlib.errors import PaddingError

TILE_BYTES = 2**15  # axes are swapped a tile at a time, since each is read once for every channel


class Layout(Enum):
    """
    >>> Layout.CHANNELS_FIRST.to_ours(np.ones((2, 3, 32, 30))).shape
    (2, 32, 30, 3)
    """

    CHANNELS_LAST = auto()  # padlib's own, and TensorFlow's
    CHANNELS_FIRST = auto()  # PyTorch's
    BARE = auto()  # a plain signal or image: a batch of one, with one channel

    def to_ours(self, x: Array) -> Array:
        if self is Layout.BARE:
            return x[None, ..., None]
        return x.transpose(0, *range(2, x.ndim), 1) if self is Layout.CHANNELS_FIRST else x

    def to_theirs(self, y: Array) -> Array:
        if self is Layout.BARE:
            return y[0, ..., 0]
        return _channels_first(y) if self is Layout.CHANNELS_FIRST else y

    def kernel_to_ours(self, w: Array) -> Array:
        if self is Layout.BARE:
            return w[..., None, None]
        return w.transpose(*range(2, w.ndim), 1, 0) if self is Layout.CHANNELS_FIRST else w

    def kernel_to_theirs(self, w: Array) -> Array:
        if self is Layout.CHANNELS_FIRST:
            return np.ascontiguousarray(w.transpose(-1, -2, *range(w.ndim - 2)))
        return w[..., 0, 0] if self is Layout.BARE else w

    def upstream(self, dy: ArrayLike, shape: tuple[int, ...]) -> Array:
        """The gradient of an output that has this `shape` in padlib's order."""
        dy, (batch, *spatial, channels) = as_array("dy", dy), shape
        wanted = {
            Layout.CHANNELS_LAST: shape,
            Layout.CHANNELS_FIRST: (batch, channels, *spatial),
            Layout.BARE: tuple(spatial),
        }[self]
        if dy.shape != wanted:
            raise PaddingError(f"dy has shape {dy.shape}. Give it the output's shape, {wanted}.")
        return self.to_ours(dy)


def _channels_first(y: Array) -> Array:
    """Return `y` with its channels after the batch, in memory too."""
    batch, *spatial, channels = y.shape
    moved = y.reshape(batch, -1, channels).swapaxes(1, 2)
    if not moved.flags.c_contiguous:
        source, moved = moved, np.empty(moved.shape, y.dtype)
        step = max(TILE_BYTES // (channels * y.itemsize), 8)
        for start in range(0, moved.shape[-1], step):
            moved[..., start : start + step] = source[..., start : start + step]
    return moved.reshape(batch, channels, *spatial)


def read_input(x: ArrayLike, channels_first: bool) -> tuple[Array, Layout]:
    """`x` as the caller has it, and how that is."""
    x, is_first = as_array("x", x), yes_or_no("channels_first", channels_first)
    if x.ndim <= 2:
        return x, Layout.BARE
    return x, Layout.CHANNELS_FIRST if is_first else Layout.CHANNELS_LAST
