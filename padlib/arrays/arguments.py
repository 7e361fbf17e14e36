"""Turn what a caller typed into checked arrays and one value for each axis."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padlib import geometry
from padlib.errors import PaddingError, whole

Array = NDArray[Any]
PerAxis = int | Sequence[int]
Amounts = int | Sequence[int] | Sequence[Sequence[int]]
Pairs = list[tuple[int, int]]

NAMED_PADDING: dict[str, Callable[[int, int, int, int], tuple[int, int]]] = {
    "VALID": lambda n, k, s, d: (0, 0),
    "SAME": geometry.same_padding,
    "SAME_LOWER": lambda n, k, s, d: geometry.same_padding(n, k, s, d)[::-1],
    "CAUSAL": lambda n, k, s, d: (geometry.span(k, d) - 1, 0),
}


def as_array(name: str, value: ArrayLike) -> Array:
    """`value` as an array of real numbers with 1 to 5 axes, none of them empty."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise PaddingError(f"{name} has rows of unequal length. Give it a regular shape.") from None
    if array.dtype.kind not in "biuf":
        raise PaddingError(
            f"{name} is {reprlib.repr(value)}, but it must hold floats or 64-bit integers."
        )
    if not 1 <= array.ndim <= 5 or array.size == 0:
        raise PaddingError(f"{name} has shape {array.shape}. Give 1 to 5 axes, none of them empty.")
    return array


def is_bare(x: Array) -> bool:
    """Whether `x` is a plain signal or image, with no batch axis and no channel axis."""
    return x.ndim <= 2


def in_full(x: Array) -> Array:
    """`x` as (batch, *spatial, channels): a bare one is a batch of one, with one channel."""
    return x[None, ..., None] if is_bare(x) else x


def as_given(y: Array, x: Array) -> Array:
    """The result `y`, bare if the caller's `x` was."""
    return y[0, ..., 0] if is_bare(x) else y


def as_upstream(dy: ArrayLike, x: Array, shape: tuple[int, ...]) -> Array:
    """The gradient of an output of that full `shape`, in full. It comes bare if `x` did."""
    dy, wanted = as_array("dy", dy), shape[1:-1] if is_bare(x) else shape
    if dy.shape != wanted:
        raise PaddingError(f"dy has shape {dy.shape}. Give it the output's shape, {wanted}.")
    return in_full(dy)


def per_axis(name: str, value: PerAxis, axes: int, least: int = 1) -> list[int]:
    """One whole number for each axis.

    >>> per_axis("strides", 2, axes=2)
    [2, 2]
    """
    items = entries(value)
    if items is None:
        return [whole(f"{name} on every axis", value, least)] * axes
    if len(items) != axes:
        raise PaddingError(
            f"{name} is {reprlib.repr(value)}. Give one number, or one for each spatial axis "
            f"({axes} here)."
        )
    return [whole(f"{name} on axis {axis}", entry, least) for axis, entry in enumerate(items)]


def explicit_pairs(padding: Amounts, axes: int) -> Pairs:
    """`(before, after)` for each axis, from one number or from pairs.

    With two axes `(1, 2)` is refused, because NumPy reads it as before and after, and PyTorch's
    convolutions as rows and columns.

    >>> explicit_pairs((1, 2), axes=1)
    [(1, 2)]
    """
    items = entries(padding)
    if items is None:
        return [(whole("padding", padding, least=0),) * 2] * axes
    if axes == 1 and len(items) == 2 and entries(items[0]) is None:
        items = [items]
    pairs = [entries(entry) or [] for entry in items]
    if [len(pair) for pair in pairs] != [2] * axes:
        raise PaddingError(
            f"padding is {reprlib.repr(padding)}. Give one number for every side, or a "
            f"(before, after) pair for each spatial axis, such as {[(0, 1)] * axes}."
        )
    return [
        (whole(f"padding before axis {axis}", a, 0), whole(f"padding after axis {axis}", b, 0))
        for axis, (a, b) in enumerate(pairs)
    ]


def padding_pairs(
    padding: str | Amounts,
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
) -> Pairs:
    """`(before, after)` for each axis, from a name or from amounts. Each axis stands alone.

    >>> padding_pairs("same", sizes=[5, 6], kernel=[3, 3], strides=[2, 2], dilations=[1, 1])
    [(1, 1), (0, 1)]
    """
    if not isinstance(padding, str):
        return explicit_pairs(padding, len(sizes))
    rule = NAMED_PADDING.get(padding.upper())
    if rule is None:
        raise PaddingError(
            f"padding is {reprlib.repr(padding)}. Use one of {', '.join(NAMED_PADDING)}, "
            "or give the number of cells."
        )
    return [rule(*axis) for axis in zip(sizes, kernel, strides, dilations, strict=True)]


def entries(value: object) -> list[Any] | None:
    """The items of a list, tuple or array; None for anything else."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple) else None
