"""Plain data: what may be an argument or a result, its form as JSON, and when two are the same."""

import cmath
import itertools
import numbers
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from padlib.language import _

MAX_VALUES = 20_000  # in one result: numbers, containers and characters of text
MAX_DEPTH = 20
LARGEST = 10**300
NARROW = {np.float16: 16, np.float32: 32, np.complex64: 32}  # the bits in each type's floats
_ARRAYS, _NUMBERS = {np.ndarray, *NARROW}, {bool, int, float}

Packed = Any  # JSON, in which all but a list is tagged, as in {"tuple": [0, 1]}
Shape = tuple[int, ...]


class NotPlain(ValueError):
    """The message says what was found in place of plain data."""


class Tolerance(NamedTuple):
    """A number may be off by `absolute`; where a float is expected, by `relative` of it as well.

    >>> agree(100.5, 100.0, Tolerance(relative=0.01)), agree(100.5, 100, Tolerance(relative=0.01))
    (True, False)
    """

    absolute: float = 0.0
    relative: float = 0.0
    rounding: float = 0.0  # an amount, but only where a float is expected


EXACT = Tolerance()
CLOSE = Tolerance(absolute=1e-6, relative=1e-6)


def pack(value: object, keep_arrays: bool = False, most: int = MAX_VALUES) -> Packed:
    """Reduce a value to built-in types, so that it has no say in how it compares.

    >>> pack((np.int64(1), np.ones(2), {"a"}))
    {'tuple': [1, [1.0, 1.0], {'set': ['a']}]}
    """
    return Packer(keep_arrays, most).pack(value)


class Packer:
    """Does the work of `pack`, and notes the `bits` in the narrowest float that it meets."""

    def __init__(self, keep_arrays: bool = False, most: int = MAX_VALUES) -> None:
        self.keep_arrays, self.room, self.bits = keep_arrays, most, 64

    def _spend(self, amount: int) -> None:
        self.room -= amount
        if self.room < 0:
            raise NotPlain(_("far too many values"))

    def pack(self, value: Any, depth: int = 0) -> Packed:
        """Return the value in built-in types."""
        self._spend(1)
        if value is None or type(value) in (bool, float):
            return value
        if type(value) in _ARRAYS:  # arrays and tuples come early, since the tests below are slow
            return self._array(np.asarray(value), depth)
        if isinstance(value, tuple):
            return {"tuple": self._each(value, depth)}
        if type(value) is int or isinstance(value, numbers.Integral):
            if abs(int(value)) > LARGEST:
                raise NotPlain(_("an enormous number"))
            self._spend(int(value).bit_length() // 64)
            return int(value)
        if isinstance(value, list | range | deque | ValuesView | Iterator):
            return self._each(value, depth)
        if isinstance(value, str):
            self._spend(len(value))
            return str.__str__(value)
        if isinstance(value, numbers.Real):
            return float(value)
        if isinstance(value, numbers.Complex):
            return {"complex": [float(value.real), float(value.imag)]}
        if hasattr(value, "__array__"):
            if hasattr(value, "detach"):  # PyTorch gives no array while it records gradients
                value = value.detach().cpu()
            return self._array(np.asarray(value), depth)
        if isinstance(value, Mapping):
            return {"dict": self._each(map(list, value.items()), depth)}
        if isinstance(value, Set):
            tag = "frozenset" if isinstance(value, frozenset) else "set"
            return {tag: sorted(self._each(value, depth), key=repr)}
        raise NotPlain(_("a value of type {type}").format(type=type(value).__name__))

    def _each(self, items: Iterable[Any], depth: int) -> list[Packed]:
        if depth > MAX_DEPTH:
            raise NotPlain(_("values nested over {most} deep").format(most=MAX_DEPTH))
        # Packing counts against the answer's time, so a long list is not walked value by value.
        taken = list(itertools.islice(items, self.room + 1))
        if len(taken) > self.room or _are_small_numbers(taken):
            self._spend(len(taken))
            return taken
        return [self.pack(item, depth + 1) for item in taken]

    def _array(self, array: Any, depth: int) -> Packed:
        if max([array.size, *array.shape]) > self.room:
            raise NotPlain(_("far too many values, in shape {shape}").format(shape=array.shape))
        self.bits = min(self.bits, NARROW.get(array.dtype.type, 64))
        if self.keep_arrays and array.ndim:
            cells = self._each(array.ravel().tolist(), depth)
            return {"array": [cells, array.dtype.str, [*array.shape]]}
        if array.dtype.kind in "biuf" and array.itemsize <= 8:
            self._spend(array.size)
            return array.tolist()
        return self._each([array.tolist()], depth)[0]


def _are_small_numbers(items: list[Any]) -> bool:
    return set(map(type, items)) <= _NUMBERS and max(map(abs, items), default=0) < 2**63


_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def unpack(packed: Packed, has_arrays: bool = True) -> Any:
    """Return the value again. Raises ValueError or TypeError for what `pack` cannot have made.

    >>> unpack(pack({(0, 1): np.eye(1, dtype=int)}, keep_arrays=True))
    {(0, 1): array([[1]])}
    """

    def value(item: Packed, depth: int) -> Any:
        if depth > 3 * MAX_DEPTH or (type(item) is int and abs(item) > LARGEST):
            raise ValueError("it is too deep or too large")
        if type(item) is list:
            is_flat = set(map(type, item)) <= {float}
            return list(item) if is_flat else [value(inner, depth + 1) for inner in item]
        if type(item) is not dict:
            return item
        match list(item.items()):
            case [("array", [cells, dtype, shape])] if has_arrays:
                return np.array(value(cells, depth + 1), dtype).reshape(shape)
            case [("complex", [float(real), float(imaginary)])]:
                return complex(real, imaginary)
            case [(tag, list(content))] if tag in _CONTAINERS:
                return _CONTAINERS[tag](value(content, depth + 1))
        raise ValueError("it has no tag that is known")

    return value(packed, 0)


def plain(result: object) -> Any:
    """Return a result as the judge sees it, with its arrays, ranges and generators as lists."""
    return unpack(pack(result))


def agree(yours: Any, right: Any, tolerance: Tolerance) -> bool:
    """Return whether two plain results match. A list will do for a tuple; nothing is broadcast.

    >>> agree([[0.1 + 0.2, "a"]], [(0.3, "a")], CLOSE), agree([1, 1], 1, CLOSE)
    (True, False)
    """
    if yours == right:
        return True
    if isinstance(right, list | tuple):
        if not isinstance(yours, list | tuple) or len(yours) != len(right):
            return False
        return all(agree(a, b, tolerance) for a, b in zip(yours, right, strict=True))
    if isinstance(right, dict):
        if not isinstance(yours, dict) or yours.keys() != right.keys():
            return False
        return all(agree(yours[key], right[key], tolerance) for key in right)
    if isinstance(right, Set) and isinstance(yours, Set):
        return agree(_in_order(yours), _in_order(right), tolerance)
    return _close(yours, right, tolerance)


def _in_order(members: Set[Any]) -> list[Any]:
    try:
        return sorted(members)
    except TypeError:
        return sorted(members, key=repr)


def _close(yours: Any, right: Any, tolerance: Tolerance) -> bool:
    if type(right) not in (int, float, complex) or type(yours) not in (int, float, type(right)):
        return False
    if type(yours) is int and type(right) is int:
        return abs(yours - right) <= tolerance.absolute
    if not (cmath.isfinite(yours) and cmath.isfinite(right)):
        return cmath.isnan(yours) and cmath.isnan(right)
    if type(right) is int:  # a float would lose a large integer's last digits
        return bool(abs(Fraction(yours) - right) <= tolerance.absolute)
    allowed = tolerance.absolute + tolerance.rounding + tolerance.relative * abs(right)
    return bool(abs(yours - right) <= allowed)


def shape_of(value: Any) -> Shape | None:
    """Return the shape of a number, or of evenly nested lists of numbers; None for anything else.

    >>> shape_of([(1, 2.5)]), shape_of(3), shape_of([[1], []]), shape_of("3")
    ((1, 2), (), None, None)
    """
    if not isinstance(value, list | tuple):
        return () if isinstance(value, int | float) else None
    if set(map(type, value)) <= _NUMBERS:
        return (len(value),)
    inner, *others = set(map(shape_of, value))
    return None if others or inner is None else (len(value), *inner)
