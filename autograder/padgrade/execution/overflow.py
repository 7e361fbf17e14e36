"""Notice a failure that comes of NumPy's integers having 32 bits, as they do in WebAssembly.

The same code may be right on the student's own computer, so its mark is pending and not lost.
"""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case
from padgrade.execution.protocol import EnvironmentFailure
from padgrade.formats.notes import Code
from padgrade.judge.calling import IS_NARROW, bits_in
from padgrade.judge.outcome import Kind, Outcome, returned

OVERFLOW = EnvironmentFailure(Code.NARROW_INTEGERS, "")
_TOO_LARGE = re.compile(r"to C (long|ssize_t)|for int32|'int64'\) to dtype\('int32|index-sized")


def is_overflow(error: BaseException) -> bool:
    """Return whether this process refused a number for which 64 bits may have been enough."""
    kinds = OverflowError | TypeError
    return IS_NARROW and isinstance(error, kinds) and bool(_TOO_LARGE.search(str(error)))


def costs_marks(key: Key, outcomes: Sequence[Outcome]) -> bool:
    """Return whether an answer would earn more if the cases in which it overflowed had passed."""
    from padgrade.judge.judging import judge  # which a student's process must not load

    forgiven = [
        returned(expected) if _has_overflowed(case, outcome, expected) else outcome
        for case, outcome, expected in zip(key.cases, outcomes, key.expected, strict=True)
    ]
    return forgiven != list(outcomes) and judge(key, forgiven).share > judge(key, outcomes).share


def _has_overflowed(case: Case, outcome: Outcome, expected: Any) -> bool:
    if outcome.kind is Kind.VALUE:
        return has_wrapped(outcome.value, expected)
    return bool(_TOO_LARGE.search(outcome.text)) and max(map(bits_in, case), default=0) < 64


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
