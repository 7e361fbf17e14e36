"""Three of `torch.nn.functional`'s calls for a single image, so that lesson 10 needs no PyTorch.

Like the real ones, they pad both sides of an axis equally, and have no SAME with a stride.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import Array, PerAxis, as_array, entries, per_axis
from padlib.arrays.convolution import conv
from padlib.arrays.padding import pad as pad_pairs
from padlib.arrays.pooling import max_pool
from padlib.errors import PaddingError, one_of

__all__ = ["conv2d", "max_pool2d", "pad"]


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: float | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
) -> Array:
    """`padding` zeros go on each side.

    >>> conv2d([[1, 2, 3, 4]], [[1, 1, 1]], stride=2, padding=(0, 1))
    array([[3, 9]])
    """
    return conv(input, weight, stride, _each_side(padding)) + (bias or 0)


def max_pool2d(
    input: ArrayLike, kernel_size: PerAxis, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Array:
    """`padding` cells that never win go on each side.

    >>> max_pool2d([[-1, -2, -3, -4]], (1, 3), stride=2, padding=(0, 1))
    array([[-1, -2]])
    """
    pairs, kernel = _each_side(padding), per_axis("kernel_size", kernel_size, 2)
    if any(p > k // 2 for (p, _), k in zip(pairs, kernel, strict=True)):
        raise PaddingError(f"padding is {padding}, but PyTorch takes at most half the kernel.")
    return max_pool(input, kernel, stride, pairs)


def pad(input: ArrayLike, pad: Sequence[int], mode: str = "constant", value: float = 0) -> Array:
    """`pad` is (left, right) or (left, right, top, bottom): the last axis comes first.

    >>> pad([[1]], (0, 1, 0, 0), value=-np.inf)
    array([[  1., -inf]])
    """
    amounts = entries(pad) or []
    if len(amounts) not in (2, 4):
        raise PaddingError(f"pad is {pad!r}. Give one flat tuple, (left, right, top, bottom).")
    image, pairs = as_array("input", input), [amounts[2:] or [0, 0], amounts[:2]]
    if one_of("mode", mode, ["constant", "reflect", "replicate", "circular"]) != "constant":
        return pad_pairs(image, pairs, mode)
    return np.where(pad_pairs(np.ones(image.shape, bool), pairs), pad_pairs(image, pairs), value)


def _each_side(padding: PerAxis) -> list[tuple[int, int]]:
    return [(p, p) for p in per_axis("padding", padding, 2, least=0)]
