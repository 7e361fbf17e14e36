"""Notice a failure that comes of NumPy's integers having 32 bits, as they do in WebAssembly.

The same code may be right on the student's own computer, so its mark is pending and not lost.
"""

import contextlib
import re
from typing import Any

import numpy as np

from padgrade.execution.protocol import EnvironmentFailure
from padgrade.formats.notes import Code
from padgrade.judge.calling import IS_NARROW

OVERFLOW = EnvironmentFailure(Code.NARROW_INTEGERS, "")
_TOO_LARGE = re.compile(r"to C (long|ssize_t)|for int32|'int64'\) to dtype\('int32|index-sized")


def is_overflow(error: BaseException) -> bool:
    """Return whether this process refused a number for which 64 bits may have been enough."""
    kinds = OverflowError | TypeError
    return IS_NARROW and isinstance(error, kinds) and bool(_TOO_LARGE.search(str(error)))


def has_wrapped(found: Any, expected: Any) -> bool:
    """Return whether two values differ, and only by multiples of 2 ** 32.

    >>> has_wrapped([1, -(2**31)], [1, 2**31]), has_wrapped(1, 1), has_wrapped(1, 2**32)
    (True, False, False)
    """
    with contextlib.suppress(Exception):  # they are not numbers of one shape
        if isinstance(expected, dict):
            return any(has_wrapped(found[name], part) for name, part in expected.items())
        if isinstance(expected, tuple):
            return any(map(has_wrapped, found, expected))
        gaps = np.subtract(np.asarray(found), np.asarray(expected))
        return bool(
            gaps.any() and np.abs(gaps).max() < 2**63 and not (gaps % np.int64(2**32)).any()
        )
    return False
