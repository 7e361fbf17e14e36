"""Refuse, before any work is done, what would not fit in memory or in an integer."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from padlib.arrays.arguments import Array
from padlib.errors import PaddingError

try:
    MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
except (AttributeError, ValueError):  # Windows does not say
    MEMORY = 16 * 2**30


def require_room(what: str, shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse an array of more than half this machine's memory."""
    if math.prod(shape) * np.dtype(dtype).itemsize > MEMORY // 2:
        longest = list(shape).index(max(shape))
        raise PaddingError(
            f"{what} would have shape {tuple(shape)}, too large for this machine's memory. Its "
            f"axis {longest} is the longest: use less padding, or a smaller input or batch."
        )


def sum_type(terms: int, *factors: Array) -> np.dtype[Any]:
    """The type for a sum of so many products of these arrays' cells.

    Floats keep their width. Integers become 64-bit, so that 8-bit pixels do not wrap round.

    >>> sum_type(9, np.ones(3, np.uint8), np.ones(3, np.float32))
    dtype('float32')
    """
    if floats := [array.dtype for array in factors if array.dtype.kind == "f"]:
        return np.result_type(*floats)
    largest = [max(-int(array.min()), int(array.max())) for array in factors]
    if terms * math.prod(largest) >= 2**63:
        raise PaddingError(
            f"The values reach {max(largest)}, so a sum could overflow 64-bit integers. "
            "Convert an input to float."
        )
    return np.dtype(np.int64)


def room_for_sums(what: str, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Return an empty array in which to add up values of this type. float16 gets more digits."""
    wide = np.float32 if dtype.type is np.float16 else dtype.type
    require_room(what, shape, wide)
    return np.empty(shape, wide)
