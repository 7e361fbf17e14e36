"""The failing call, and what it did, in words."""

import re
import reprlib
from typing import Any

import numpy as np

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case
from padgrade.authoring.values import Tolerance, agree, shape_of
from padgrade.judge.outcome import Kind, Outcome
from padlib.language import _, ngettext

SHORT, LONG = 120, 1_000  # characters: of a result that is shown whole, and of a part of one
PASTED = 10_000  # of an argument; every case of the lessons is well within it
NOT_FINITE = ("inf", "-inf", "nan")


def show_call(key: Key, case: Case) -> str:
    """The call as Python, for the student to paste into a cell."""
    names = [f"{name}=" for name in key.parameters] or [""] * len(case)
    shown = (name + _argument(value) for name, value in zip(names, case, strict=False))
    return f"{key.name}({', '.join(shown)})"


def _argument(value: Any) -> str:
    if type(value) in (list, tuple):
        inside = ", ".join(map(_argument, value)) + "," * (type(value) is tuple and len(value) == 1)
        return _cut(f"[{inside}]" if type(value) is list else f"({inside})", PASTED)
    if not isinstance(value, np.ndarray):
        return _cut(f"float('{value}')" if repr(value) in NOT_FINITE else repr(value), PASTED)
    is_usual = value.dtype in (float, int)
    dtype = "" if is_usual or value.dtype.kind in "bU" else f", {value.dtype.name!r}"
    listed = f"np.array({value.tolist()}{dtype})".replace(".0,", ".,").replace(".0]", ".]")
    if value.dtype.kind == "f":
        listed = re.sub(r"\b(inf|nan)\b", r"np.\1", listed)
    if not value.size:
        return f"np.zeros({value.shape}, {value.dtype.name!r})"
    if len(listed) >= 50 and is_usual:
        one = "1." if value.dtype.kind == "f" else "1"
        for sign, counted in [("", value), ("-", -value)]:
            if np.array_equal(counted.ravel(), np.arange(1, value.size + 1)):
                return f"{sign}np.arange({one}, {value.size + 1}).reshape{value.shape}"
    is_cut = len(listed) > PASTED
    return _("<array of shape {shape}>").format(shape=value.shape) if is_cut else listed


def _cut(text: str, most: int = SHORT) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def tidied(value: Any) -> Any:
    """For showing.

    >>> tidied([(2.0, 2.5)])
    [(2, 2.5)]
    """
    if isinstance(value, list | tuple):
        return type(value)(map(tidied, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e20
    return int(value) if is_whole else value


def failing_call(key: Key, place: int, outcome: Outcome) -> str:
    call, right = show_call(key, key.cases[place]), tidied(key.expected[place])
    if outcome.kind is Kind.BLANK:
        words = _("{call} reached a raise NotImplementedError() in {function}.")
        return words.format(call=call, function=outcome.text)
    yours = tidied(outcome.value)
    if text := outcome.text or (key.lesson and _not_numbers(yours)):
        if "\n" in text or text.endswith("."):
            return f"{call} {text}"
        return _("{call} {what_it_did}.").format(call=call, what_it_did=text)
    is_short = max(len(repr(yours)), len(repr(right))) <= SHORT
    your_shape, right_shape = shape_of(yours), shape_of(right)
    if your_shape is not None and right_shape is not None and your_shape != right_shape:
        is_table = max(len(your_shape), len(right_shape)) > 1
        if is_table and (key.lesson or not is_short):
            words = _("{call} returned shape {yours}; expected shape {right}.")
            return words.format(call=call, yours=your_shape, right=right_shape)
    if not is_short:
        return _first_difference(call, yours, right, key.tolerance)
    if isinstance(right, tuple) and isinstance(yours, list):
        yours = tuple(yours)
    words = _("{call} returned {yours}; expected {right}.")
    return words.format(call=call, yours=repr(yours), right=repr(right))


def _first_difference(call: str, yours: Any, right: Any, tolerance: Tolerance) -> str:
    path = []
    while places := _shared_places(yours, right):
        place = next((p for p in places if not agree(yours[p], right[p], tolerance)), places[0])
        yours, right = yours[place], right[place]
        path.append(place)
    if path:
        words = _("{call} returned {yours} at {place}; expected {right}.")
    elif isinstance(yours, list | tuple) and isinstance(right, list | tuple):
        words = ngettext(
            "{call} returned {yours} value; expected {right}.",
            "{call} returned {yours} values; expected {right}.",
            len(yours),
        )
        yours, right = len(yours), len(right)
    else:
        words = _("{call} returned {yours}; expected {right}.")
    yours, right = (_cut(repr(value), LONG) for value in (yours, right))
    return words.format(call=call, yours=yours, right=right, place=path)


def _shared_places(yours: Any, right: Any) -> list[Any]:
    """The indices or keys of two containers, if they have the same ones."""
    if isinstance(yours, dict) and isinstance(right, dict):
        return list(right) if yours.keys() == right.keys() else []
    are_rows = isinstance(yours, list | tuple) and isinstance(right, list | tuple)
    return list(range(len(right))) if are_rows and len(yours) == len(right) else []


def _not_numbers(value: Any) -> str:
    """Every lesson asks for numbers. What was returned in their place, if anything."""
    found, in_list = value, False
    if shape_of(value) is not None:
        return ""
    while isinstance(found, list | tuple):
        if not (odd := [item for item in found if shape_of(item) is None]):
            return _("returned rows of unequal length")
        found, in_list = odd[0], True
    if isinstance(found, str):
        what = _("the text {text}").format(text=reprlib.repr(found))
    else:
        what = _("a value of type {type}").format(type=type(found).__name__)
    words = _("returned a list that holds {what}") if in_list else _("returned {what}")
    return words.format(what="None" if found is None else what)
