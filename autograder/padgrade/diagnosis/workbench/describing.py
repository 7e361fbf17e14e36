"""What the names on a line held, in words that are the same on every run."""

import ast
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from padgrade.diagnosis.workbench.records import Sort
from padlib.language import _

MAX_SHOWN, LONG = 8, 60  # values on one line; characters in a value
PLAIN = (str, list, tuple, range, set, dict, np.ndarray, np.generic, numbers.Number, type(None))
HARMLESS = ("len", "min", "max", "int")


def is_data(value: Any) -> bool:
    return isinstance(value, PLAIN)


def sort_of(value: Any) -> Sort:
    sorts = {
        Sort.WHOLE: int | np.integer,
        Sort.FRACTION: float | np.floating,
        Sort.ARRAY: np.ndarray,
        Sort.SEQUENCE: list | tuple | range,
    }
    return next((sort for sort, types in sorts.items() if isinstance(value, types)), Sort.OTHER)


def describe_value(name: str, value: Any) -> str:
    """
    >>> describe_value("x", np.zeros((2, 3))), describe_value("m", np.float64(2))
    ('`x` has shape (2, 3)', '`m` is 2.0')
    """
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "iu":
            words = _("`{name}` has shape {value} and holds integers")
        else:
            words = _("`{name}` has shape {value}")
        return words.format(name=name, value=value.shape)
    if (shown := _briefly(value)) is not None:
        return _("`{name}` is {value}").format(name=name, value=shown)
    if isinstance(value, str | list | tuple | set | dict):
        return _("`{name}` has length {value}").format(name=name, value=len(value))
    return _("`{name}` is of type {value}").format(name=name, value=type(value).__name__)


def _briefly(value: Any, depth: int = 0) -> str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (list, tuple) and len(value) < LONG and depth < 2:
        items = [_briefly(item, depth + 1) for item in value]
        inside = ", ".join(filter(None, items))
        brackets = "[{}]" if type(value) is list else "({},)" if len(value) == 1 else "({})"
        shown = brackets.format(inside) if all(items) else None
    elif type(value) is int and value.bit_length() > 4 * LONG:
        shown = None
    else:
        is_simple = type(value) in (int, float, bool, str, range, type(None))
        shown = repr(value) if is_simple else None
    return shown if shown and len(shown) <= LONG else None


def values_on(source: str, line: int, variables: Mapping[str, Any]) -> list[str]:
    """The slices and the variables that the statement on a line reads."""
    found: dict[str, str] = {}
    parts = sorted(_parts(ast.parse(source), line), key=lambda node: isinstance(node, ast.Name))
    while parts and len(found) < MAX_SHOWN:
        text = ast.unparse(part := parts.pop(0))
        try:
            value = eval(text, dict(variables))
        except Exception:  # this may be the very part that fails, and then its index matters
            if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.BinOp):
                parts.insert(0, part.slice)
            continue
        if is_data(value) and len(text) <= LONG:
            found.setdefault(text, describe_value(text, value))
    return list(found.values())


def _parts(tree: ast.Module, line: int) -> Iterator[ast.expr]:
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    around = [each for each in statements if each.lineno <= line <= (each.end_lineno or 0)]
    if not around:
        return
    own = [n for n in ast.iter_child_nodes(around[-1]) if isinstance(n, ast.expr | ast.keyword)]
    parts = [node for top in own for node in ast.walk(top) if isinstance(node, ast.expr)]
    for node in sorted(parts, key=lambda node: (node.lineno, node.col_offset)):
        is_read = isinstance(node, ast.Name) and (
            isinstance(node.ctx, ast.Load) or isinstance(around[-1], ast.AugAssign)
        )
        if is_read or (isinstance(node, ast.Subscript) and _has_no_effect(node)):
            yield node


def _has_no_effect(part: ast.expr) -> bool:
    calls = (node.func for node in ast.walk(part) if isinstance(node, ast.Call))
    return all(isinstance(called, ast.Name) and called.id in HARMLESS for called in calls)
