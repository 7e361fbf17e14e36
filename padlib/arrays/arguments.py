"""Turn what a caller typed into checked arrays and one value for each axis."""

import numbers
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
    "SAME_UPPER": geometry.same_padding,  # ONNX's name for it
    "SAME_LOWER": lambda n, k, s, d: geometry.same_padding(n, k, s, d)[::-1],
    "CAUSAL": lambda n, k, s, d: (geometry.span(k, d) - 1, 0),
    "FULL": lambda n, k, s, d: (geometry.span(k, d) - 1, geometry.span(k, d) - 1),
}


def as_array(name: str, value: ArrayLike) -> Array:
    """`value` as an array of real numbers with 1 to 5 axes, none of them empty."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise PaddingError(f"{name} has rows of unequal length. Give it a regular shape.") from None
    except (RuntimeError, TypeError):  # as PyTorch raises
        raise PaddingError(
            f"{name} cannot be read as a NumPy array. If it is a tensor that requires grad, or is "
            f"on a GPU, pass {name}.detach().cpu().numpy(). A bfloat16 one needs .float() first, "
            "and a sparse one .to_dense()."
        ) from None
    if _has_masked_cells(value):
        raise PaddingError(
            f"{name} has masked cells, and padlib would read the values under the mask. Choose "
            f"what they count as, with {name}.filled(0) or another value."
        )
    if array.dtype.kind == "V" and "float" in array.dtype.name:
        raise PaddingError(f"{name} is {array.dtype}. Pass np.asarray({name}, np.float32).")
    if array.dtype.kind not in "biuf":
        raise PaddingError(
            f"{name} is {reprlib.repr(value)}, but it must hold floats or 64-bit integers."
        )
    if not 1 <= array.ndim <= 5 or array.size == 0:
        raise PaddingError(f"{name} has shape {array.shape}. Give 1 to 5 axes, none of them empty.")
    return array


def _has_masked_cells(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(_has_masked_cells(item) for item in value if not isinstance(item, int | float))
    return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))


def yes_or_no(name: str, value: bool) -> bool:
    if not isinstance(value, numbers.Real | np.bool_) or value not in (True, False):
        raise PaddingError(f"{name} is {reprlib.repr(value)}. Give True or False.")
    return bool(value)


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
    if not any(pairs) and (cure := _unflattened(items, axes)):
        raise PaddingError(f"padding is {items}, but it needs (before, after) pairs. {cure}")
    if [len(pair) for pair in pairs] != [2] * axes:
        raise PaddingError(
            f"padding is {reprlib.repr(padding)}. Give one number for every side, or a "
            f"(before, after) pair for each spatial axis, such as {[(0, 1)] * axes}."
        )
    return [
        (whole(f"padding before axis {axis}", a, 0), whole(f"padding after axis {axis}", b, 0))
        for axis, (a, b) in enumerate(pairs)
    ]


def _unflattened(pads: list[Any], axes: int) -> str:
    """The pairs to write for a flat list. ONNX and PyTorch order theirs differently.

    >>> print(_unflattened([1, 2, 3, 4], axes=2))
    For ONNX's pads, write [(1, 3), (2, 4)]. For PyTorch's F.pad, write [(3, 4), (1, 2)].
    """
    if len(pads) not in (axes, 2 * axes, 2 * axes + 4) or not all(map(np.isscalar, pads)):
        return ""
    if len(pads) == axes:
        as_sides = f" For before and after on each axis, write {[tuple(pads)] * 2}." * (axes == 2)
        return f"For PyTorch's padding, write {[(each, each) for each in pads]}.{as_sides}"
    starts, ends = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    as_onnx = list(zip(starts, ends, strict=True))
    if len(as_onnx) > axes:  # its Pad operator lists the batch and the channels too
        is_spatial = as_onnx[:2] == [(0, 0), (0, 0)]
        return f"For ONNX's pads, write {as_onnx[2:]}." if is_spatial else ""
    as_torch = list(zip(pads[::2], pads[1::2], strict=True))[::-1]
    return f"For ONNX's pads, write {as_onnx}. For PyTorch's F.pad, write {as_torch}."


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
    if isinstance(padding, bytes):  # as ONNX stores it
        raise PaddingError(f"padding is {reprlib.repr(padding)}. Pass padding.decode().")
    if not isinstance(padding, str):
        return explicit_pairs(padding, len(sizes))
    rule = NAMED_PADDING.get(padding.upper())
    if rule is None:
        raise PaddingError(
            f"padding is {reprlib.repr(padding)}. Use one of {', '.join(NAMED_PADDING)}, "
            "or give the number of cells."
        )
    return [rule(*axis) for axis in zip(sizes, kernel, strides, dilations, strict=True)]


def keeps_size(padding: str | Amounts) -> bool:
    """Whether it is a rule that makes the output `ceil(n / s)` long, whatever the kernel."""
    return isinstance(padding, str) and padding.upper() not in ("VALID", "FULL")


def entries(value: object) -> list[Any] | None:
    """The items of a list, tuple, array or tensor; None for anything else."""
    if hasattr(value, "__array__") and not getattr(value, "requires_grad", False):
        value = np.asarray(value).tolist()
    return list(value) if isinstance(value, list | tuple) else None
