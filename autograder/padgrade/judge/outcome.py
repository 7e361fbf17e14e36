"""What became of one call to an answer, as plain data of a bounded size."""

import itertools
import math
import numbers
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from padlib.language import _

MOST_NUMBERS = 5_000  # in one result; no right result has a quarter of this
MOST_AXES = 6
MOST_TEXT = 500

Kind = Literal[
    "value",  # it returned `value`: a number, or evenly nested lists of numbers
    "other",  # it returned something else, or raised; `text` says what
    "blank",  # it is not written yet
    "forbidden",  # it called the library function named in `text`
    "stopped",  # it hung or crashed, as `text` says
]


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    value: Any = None
    text: str = ""
    printed: str = ""


class _NotPlain(Exception):
    """The argument says what was returned, in place of a number or a regular table of them."""


def returned(result: object, printed: str = "") -> Outcome:
    """Reduce a result to built-in numbers and lists, so that it has no say in how it compares.

    >>> returned((np.int64(1), 2.0)).value
    [1, 2]
    >>> returned("3").text
    "returned the text '3'"
    """
    try:
        value, _shape = _plain(result, itertools.count(), depth=0)
    except _NotPlain as problem:
        return Outcome("other", text=str(problem)[:MOST_TEXT], printed=printed)
    return Outcome("value", value, printed=printed)


def _plain(result: object, counter: Iterator[int], depth: int) -> tuple[Any, tuple[int, ...]]:
    """The result as plain data, and its shape."""
    length = len(result) if isinstance(result, list | tuple) else 0
    if next(counter) + length > MOST_NUMBERS or depth > MOST_AXES:
        raise _NotPlain(_("returned far too many values"))
    if type(result) is tuple and all(type(item) is int and abs(item) < 2**63 for item in result):
        return list(result), (length,)  # the commonest result of all
    if type(result) is int or isinstance(result, numbers.Integral):
        if abs(int(result)) > 10**100:
            raise _NotPlain(_("returned an enormous number"))
        return int(result), ()
    if isinstance(result, numbers.Real):
        number = float(result)
        whole = math.isfinite(number) and number.is_integer() and abs(number) < 10**100
        return (int(number) if whole else number), ()
    if hasattr(result, "__array__") and not isinstance(result, np.complexfloating):
        array = np.asarray(result)
        if array.size > MOST_NUMBERS:
            words = _("returned far too many values, in shape {shape}")
            raise _NotPlain(words.format(shape=array.shape))
        if array.dtype.kind in "iuf" and array.size and depth == 0 and array.itemsize <= 8:
            return array.tolist(), array.shape  # plain already; 2.0 stays a float, and equals 2
        return _plain(array.tolist(), counter, depth)
    if isinstance(result, list | tuple | range | Iterator):
        items = [_plain(item, counter, depth + 1) for item in result]
        shapes = {shape for _value, shape in items}
        if len(shapes) > 1:
            raise _NotPlain(_("returned rows of unequal length"))
        return [value for value, _shape in items], (len(items), *next(iter(shapes), ()))
    raise _NotPlain(_not_a_number(result, in_list=depth > 0))


def _not_a_number(result: object, in_list: bool) -> str:
    if result is None:
        return _("returned a list that holds None") if in_list else _("returned None")
    if isinstance(result, str):
        if in_list:
            words = _("returned a list that holds the text {text}")
        else:
            words = _("returned the text {text}")
        return words.format(text=reprlib.repr(str(result)))
    if in_list:
        words = _("returned a list that holds a value of type {type}")
    else:
        words = _("returned a value of type {type}")
    return words.format(type=type(result).__name__)


def agree(a: Any, b: Any, exact: bool) -> bool:
    """Whether two plain values have one shape and the same numbers. Nothing is broadcast.

    >>> agree([1, 1], 1, exact=False), agree([[0.1 + 0.2]], [[0.3]], exact=False)
    (False, True)
    """
    if a == b or exact:
        return bool(a == b)
    a, b = np.array(a, dtype=float), np.array(b, dtype=float)
    return bool(a.shape == b.shape and np.allclose(a, b, rtol=1e-5, atol=1e-3))
