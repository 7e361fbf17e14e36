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
    """Return whether integers differ from those expected, and only by multiples of 2 ** 32.

    >>> has_wrapped([1, -(2**31)], [1, 2**31]), has_wrapped(1, 2**32), has_wrapped(0, 2.0**60)
    (True, False, False)
    """
    with contextlib.suppress(Exception):  # they are not of one shape
        if isinstance(expected, dict):
            return any(has_wrapped(found[name], part) for name, part in expected.items())
        if isinstance(expected, tuple):
            return any(map(has_wrapped, found, expected))
        found, expected = np.asarray(found), np.asarray(expected)
        if found.dtype.kind == expected.dtype.kind == "i":
            gaps = found.astype(np.int64) - expected
            return bool(gaps.any() and not (gaps % np.int64(2**32)).any())
    return False
