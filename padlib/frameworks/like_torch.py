"""Three of `torch.nn.functional`'s calls for a single image, so that lesson 10 needs no PyTorch.

Like the real ones, they pad both sides of an axis equally, and have no SAME with a stride.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import Array, PerAxis, as_array, per_axis
from padlib.arrays.convolution import conv
from padlib.arrays.padding import pad as pad_with_zeros
from padlib.arrays.pooling import max_pool

__all__ = ["conv2d", "max_pool2d", "pad"]


def conv2d(input: ArrayLike, weight: ArrayLike, stride: PerAxis = 1, padding: PerAxis = 0) -> Array:
    """`padding` zeros go on each side.

    >>> conv2d([[1, 2, 3, 4]], [[1, 1, 1]], stride=2, padding=(0, 1))
    array([[3, 9]])
    """
    return conv(input, weight, stride, _each_side(padding))


def max_pool2d(
    input: ArrayLike, kernel_size: PerAxis, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Array:
    """`padding` cells that never win go on each side.

    >>> max_pool2d([[-1, -2, -3, -4]], (1, 3), stride=2, padding=(0, 1))
    array([[-1, -2]])
    """
    return max_pool(input, kernel_size, stride, _each_side(padding))


def pad(input: ArrayLike, pad: Sequence[int], value: float = 0) -> Array:
    """`pad` is (left, right, top, bottom): the last axis comes first.

    >>> pad([[1]], (0, 1, 0, 0), value=-np.inf)
    array([[  1., -inf]])
    """
    left, right, top, bottom = per_axis("pad", pad, 4, least=0)
    image, pairs = as_array("input", input), [(top, bottom), (left, right)]
    real = pad_with_zeros(np.ones(image.shape, bool), pairs)
    return np.where(real, pad_with_zeros(image, pairs), value)


def _each_side(padding: PerAxis) -> list[tuple[int, int]]:
    return [(p, p) for p in per_axis("padding", padding, 2, least=0)]
