"""Give students' code and tests NumPy's usual 64-bit integers, where WebAssembly's have 32.

NumPy fixes that size as it is compiled. So its functions are wrapped: they take `int` for int64,
do arithmetic on lists and small integers in 64 bits, and return int64 unless int32 was asked for.
A library's own calls are left alone, since compiled code may rely on the real size.
"""

import ctypes
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]

__padgrade_transparent__ = True  # so that a diagnosis counts the steps that it does natively

LIBRARIES = ("/site-packages/", "/lib/")
TOTALS = {"sum", "prod", "cumsum", "cumprod", "nansum", "nanprod"}  # which widen small integers
PRODUCTS = {"dot", "inner", "outer", "vdot", "kron", "convolve", "correlate", "einsum", "polyval"}
UFUNCS = {
    *("add", "subtract", "multiply", "matmul", "square", "power", "pow", "left_shift", "lcm"),
    *("floor_divide", "divmod", "mod", "remainder", "negative", "abs", "maximum", "minimum"),
}
METHODS = ("astype", "sum", "prod", "cumsum", "cumprod", "argmax", "argmin", "argsort", "nonzero")
ARRAYS = (np.ndarray, np.generic)
FLAGS_OFFSET, IMMUTABLE = 84, 1 << 8  # in a type object of 32-bit Python

_asarray = np.asarray  # the real one


def install() -> None:
    """Wrap NumPy, for good."""
    for name in np.__all__:
        value = vars(np).get(name)
        if name in UFUNCS:
            setattr(np, name, _widened_ufunc(value, name))
        elif callable(value) and not isinstance(value, type | np.ufunc):
            setattr(np, name, _widened(value, name))
    for name in ("randint", "choice", "permutation"):
        setattr(np.random, name, _widened(getattr(np.random, name), name))
    for name in METHODS:
        _set_method(np.ndarray, name, _widened(getattr(np.ndarray, name), name))
    _set_method(np.generic, "astype", _widened(np.generic.astype, "astype"))
    for kind, name in itertools.product((np.int32, np.int64), ("__eq__", "__ne__")):  # `== int`
        _set_method(type(np.dtype(kind)), name, _widened(getattr(np.dtype, name), name))
    vars(np).update(int_=np.int64)
    sys.modules["numpy._core.arrayprint"]._typelessdata.append(np.int64)  # it goes without saying


def _widened(function: Any, name: str) -> Function:
    """Return a function that does what this one would with 64-bit integers."""

    @functools.wraps(function)
    def wide(*arguments: Any, **keywords: Any) -> Any:
        if sys._getframe(1).f_code.co_filename.startswith(LIBRARIES):
            return function(*arguments, **keywords)
        given = [np.int64 if each is int else each for each in arguments]
        if name == "astype" and _names_int(given[-1]):
            given[-1] = np.int64
        if _names_int(keywords.get("dtype")):
            keywords["dtype"] = np.int64
        if name in TOTALS and given:
            given[0] = _as_operand(given[0])
            kind = given[0].dtype.kind if isinstance(given[0], ARRAYS) else "O"
            if kind in "biu" and len(given) < 3 and keywords.get("dtype") is None:
                keywords["dtype"] = np.uint64 if kind == "u" else np.int64
        elif name in PRODUCTS or name in UFUNCS:
            given = _as_operands(given)
        elif name == "randint" and len(given) < 4 and "dtype" not in keywords:
            drawn = function(*given, dtype=np.int64, **keywords)
            return drawn if drawn.ndim else int(drawn)
        return _as_result(function(*given, **keywords), (*arguments, *keywords.values()))

    return wide


def _widened_ufunc(ufunc: Any, name: str) -> Function:
    """Return a widened function that has a ufunc's attributes."""
    wide, acts_as = _widened(ufunc, name), {"add": "sum", "multiply": "prod"}.get(name, "")
    vars(wide).update({each: getattr(ufunc, each) for each in dir(ufunc) if each[0] != "_"})
    for method in ("reduce", "accumulate"):
        setattr(wide, method, _widened(getattr(ufunc, method), acts_as))
    return wide


def _as_operands(given: list[Any]) -> list[Any]:
    """Return them with lists as arrays. A Python int takes an array's type, if there is one."""
    if all(type(each) is int and each.bit_length() < 64 for each in given):
        return list(map(np.int64, given))
    return list(map(_as_operand, given))


def _as_operand(value: Any) -> Any:
    return _as_result(_asarray(value), ()) if type(value) in (list, tuple, range) else value


def _as_result(result: Any, given: tuple[Any, ...]) -> Any:
    """Return a result with int64 for int32, unless that was given or named."""
    if type(result) is tuple:
        return tuple(_as_result(part, given) for part in result)
    is_narrow = isinstance(result, ARRAYS) and result.dtype.type is np.int32
    return result.astype(np.int64) if is_narrow and not any(map(_has_int32, given)) else result


def _has_int32(value: Any) -> bool:
    if type(value) in (list, tuple):
        return bool(value) and _has_int32(value[0])
    if isinstance(value, ARRAYS):
        return _has_int32(value.dtype)
    if isinstance(value, np.dtype):
        return value.type is np.int32
    return value is np.int32 or (type(value) is str and value.endswith(("int32", "i4")))


def _names_int(value: Any) -> bool:
    return value is int or (type(value) is str and value == "int")


def _set_method(compiled: type, name: str, method: Function) -> None:
    """Set a method of a compiled type, which Python refuses while the type is marked immutable."""
    flags = ctypes.c_uint32.from_address(id(compiled) + FLAGS_OFFSET)
    assert flags.value == compiled.__flags__
    flags.value &= ~IMMUTABLE
    setattr(compiled, name, method)
    flags.value |= IMMUTABLE
