"""padlib's one error, and the checks that sizes and names pass through."""

import numbers
import reprlib
from collections.abc import Collection


class PaddingError(ValueError):
    """A bad argument. The message names it, gives its value and says what would work."""


def whole(name: str, value: object, least: int = 1) -> int:
    """Return `value` as a Python integer of at least `least`.

    >>> whole("k", 3.0)
    3
    >>> whole("s", 0)
    Traceback (most recent call last):
    padlib.errors.PaddingError: s is 0, but it must be a whole number, 1 or more.
    """
    if type(value) is not int and getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()  # one of NumPy's numbers, or an array with no axes
    if type(value) is int and value >= least:
        return value
    number = None
    if isinstance(value, numbers.Integral):
        number = None if isinstance(value, bool) else int(value)
    elif isinstance(value, numbers.Real) and float(value).is_integer():
        number = int(float(value))
    if number is None or number < least:
        raise PaddingError(
            f"{name} is {reprlib.repr(value)}, but it must be a whole number, {least} or more."
        )
    return number


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` in lower case, which must be one of the `choices`.

    >>> one_of("mode", "Reflect", ["zeros", "reflect"])
    'reflect'
    """
    if not isinstance(value, str) or value.lower() not in choices:
        raise PaddingError(f"{name} is {reprlib.repr(value)}. Use one of {', '.join(choices)}.")
    return value.lower()
