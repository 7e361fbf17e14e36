"""Read the student's own code behind an answer, and describe the variables that it uses."""

import ast
import builtins
import contextlib
import functools
import inspect
import linecache
import numbers
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring import packages
from padgrade.code import parse
from padgrade.diagnosis.workbench import records
from padgrade.diagnosis.workbench.records import MAX_SOURCE, AnswerCode, FunctionCode
from padgrade.judge import importing
from padgrade.judge.guard import ANSWER, is_students
from padlib.language import _

LONG = 60  # characters in a value that is shown
DATA = (str, list, tuple, range, set, dict, np.ndarray, np.generic, numbers.Number, type(None))
HARMLESS_CALLS = ("len", "min", "max", "int")
COMPUTING_PACKAGES = {
    *("builtins", "collections", "copy", "fractions", "functools", "itertools", "math", "numpy"),
    *("operator", "re", "scipy", "statistics", "string", "typing", "bisect", "cmath", "heapq"),
    *("_bisect", "_functools", "_heapq", "_operator", "torch", "jax", "jaxlib"),
}
SIDE_EFFECTS = {
    *("open", "input", "exec", "eval", "exit", "quit", "globals", "breakpoint", "__import__"),
    *("save", "savez", "savez_compressed", "savetxt", "savemat", "tofile", "dump", "memmap"),
}


class Definition(NamedTuple):
    """One of the student's functions, with the statement and the cell that define it."""

    function: Any
    code: FunctionCode
    statement: ast.stmt
    cell: ast.Module

    @property
    def variables(self) -> dict[str, Any]:
        """The values of the names that it takes from outside."""
        around, names = dict(self.function.__globals__), self.function.__code__.co_freevars
        for name, held in zip(names, self.function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has no value yet
                around[name] = held.cell_contents
        return {name: around[name] for name in _free_names(self.statement) if name in around}


def definitions_behind(answer: Any) -> list[Definition]:
    """Return the answer, and every function of the student's that it names, directly or not."""
    found = list(filter(None, [definition_of(answer)]))
    for each in found:
        for name, value in each.variables.items():
            if len(found) == records.MAX_FUNCTIONS or name in (other.code.name for other in found):
                continue
            helper = None if _is_computing(_module(value)) else definition_of(value)
            if helper and helper.code.name == name:
                found.append(helper)
    return found


def code_of(answer: Any, definitions: list[Definition]) -> AnswerCode:
    """Return the definitions as plain data."""
    if not definitions:
        return AnswerCode(text=_source_or_names(answer)[:MAX_SOURCE])
    functions = tuple(each.code for each in definitions)
    defined, leftovers, only_computes = {each.name for each in functions}, {}, True
    for each in definitions:
        only_computes &= all(map(_only_computes, ast.walk(each.statement)))
        set_nearby = _bound_names(each.cell) | _bound_names(each.statement)
        for name, value in each.variables.items():
            only_computes &= name in defined or _is_computing(_module(value)) or _is_theirs(value)
            if isinstance(value, DATA) and name not in set_nearby and not each.code.file:
                leftovers[name] = describe_value(name, value)
    return AnswerCode(functions, leftovers, only_computes, "\n".join(f.source for f in functions))


def definition_of(value: Any) -> Definition | None:
    """Return a function's definition, or None if its source cannot be had."""
    function = inspect.unwrap(value) if callable(value) else None
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    try:
        cell, defined = _functions_in("".join(lines))
    except (SyntaxError, ValueError, RecursionError):
        return None
    for name, first, statement in defined:
        is_named = code.co_name == (name if isinstance(statement, ast.FunctionDef) else "<lambda>")
        if is_named and first == code.co_firstlineno:
            own = lines[first - 1 : statement.end_lineno]
            indent = own[0].removesuffix(own[0].lstrip())  # which a comment may lack
            source = "".join(line.removeprefix(indent) for line in own)
            if len(source) > MAX_SOURCE or not parse(source):
                return None
            file = function.__globals__.get(ANSWER, "")
            return Definition(function, FunctionCode(name, source, first, file), statement, cell)
    return None


@functools.lru_cache(records.MAX_FUNCTIONS)
def _functions_in(source: str) -> tuple[ast.Module, list[tuple[str, int, ast.stmt]]]:
    """Return a cell's tree, and the name, the first line and the statement of each function."""
    cell, found = ast.parse(source), list[tuple[str, int, ast.stmt]]()
    for node in ast.walk(cell):
        match node:
            case ast.FunctionDef(name, decorator_list=decorators):
                found.append((name, decorators[0].lineno if decorators else node.lineno, node))
            case ast.Assign([ast.Name(name)], ast.Lambda()):
                found.append((name, node.lineno, node))
    return cell, found


def _source_or_names(answer: Any) -> str:
    try:
        return inspect.getsource(answer)
    except (OSError, TypeError):
        return " ".join(getattr(getattr(answer, "__code__", None), "co_names", ()))


def _free_names(statement: ast.stmt) -> list[str]:
    nodes = list(ast.walk(statement))
    shared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    own = {n.arg for n in nodes if isinstance(n, ast.arg)} | _bound_names(statement)
    return sorted({n.id for n in nodes if isinstance(n, ast.Name)} - (own - shared))


def _bound_names(tree: ast.AST) -> set[str]:
    """Return the variables that it sets. For a cell, those outside its functions."""
    tops = tree.body if isinstance(tree, ast.Module) else [tree]
    inside = (top for top in tops if top is tree or not isinstance(top, ast.FunctionDef))
    names = (node for top in inside for node in ast.walk(top) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _module(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if any(value is vars(builtins).get(name) for name in SIDE_EFFECTS & vars(builtins).keys()):
        return ""
    return str(getattr(value, "__module__", None) or type(value).__module__)


def _is_theirs(value: Any) -> bool:
    """Return whether it is a class in a student's notebook, or from a module of the assignment."""
    variables = getattr(sys.modules.get(_module(value)), "__dict__", {})
    is_class = is_students(variables) and isinstance(value, type)
    return is_class or importing.is_in_assignment(str(variables.get("__file__")))


def is_array(value: Any) -> bool:
    """Return whether it is an array of NumPy's, PyTorch's or JAX's."""
    kind = type(value)
    return hasattr(kind, "__array__") and hasattr(kind, "shape") and not np.isscalar(value)


def is_course_code(module: str) -> bool:
    """Return whether a module is the grader's, or in the package of a course's library."""
    libraries = (name.partition(".")[0] for name in packages.protected_modules())
    return module.partition(".")[0] in ("padgrade", *libraries)


def _is_computing(module: str) -> bool:
    return module.partition(".")[0] in COMPUTING_PACKAGES or is_course_code(module)


def _only_computes(node: ast.AST) -> bool:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name not in SIDE_EFFECTS
        case ast.Import(aliases):
            return all(_is_computing(alias.name) for alias in aliases)
        case ast.ImportFrom(module):
            return _is_computing(str(module))
    return True


def describe_value(name: str, value: Any) -> str:
    """Say what a variable holds, in words that are the same on every run.

    >>> describe_value("x", np.zeros((2, 3))), describe_value("m", np.float64(2))
    ('`x` has shape (2, 3)', '`m` is 2.0')
    """
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        words = _("`{name}` has shape {value} and holds integers")
        return words.format(name=name, value=value.shape)
    if is_array(value):
        return _("`{name}` has shape {value}").format(name=name, value=tuple(value.shape))
    if (shown := _short_repr(value)) is not None:
        return _("`{name}` is {value}").format(name=name, value=shown)
    if isinstance(value, str | list | tuple | set | dict):
        return _("`{name}` has length {value}").format(name=name, value=len(value))
    return _("`{name}` is of type {value}").format(name=name, value=type(value).__name__)


def _short_repr(value: Any, depth: int = 0) -> str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (list, tuple) and len(value) < LONG and depth < 2:
        items = [_short_repr(item, depth + 1) for item in value]
        brackets = "[{}]" if type(value) is list else "({},)" if len(value) == 1 else "({})"
        shown = brackets.format(", ".join(filter(None, items))) if all(items) else None
    elif type(value) is int and value.bit_length() > 4 * LONG:
        shown = None
    else:
        shown = repr(value) if type(value) in (int, float, bool, str, range, type(None)) else None
    return shown if shown and len(shown) <= LONG else None


def values_on(source: str, line: int, variables: Mapping[str, Any]) -> list[str]:
    """Describe the slices and the variables that the statement on a line reads."""
    found: dict[str, str] = {}
    parts = sorted(_reads_on(ast.parse(source), line), key=lambda node: isinstance(node, ast.Name))
    while parts and len(found) < records.MAX_SHOWN:
        text = ast.unparse(part := parts.pop(0))
        try:
            value = eval(text, dict(variables))
        except Exception:  # this may be the very part that fails, and then its index matters
            if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.BinOp):
                parts.insert(0, part.slice)
            continue
        if (isinstance(value, DATA) or is_array(value)) and len(text) <= LONG:
            found.setdefault(text, describe_value(text, value))
    return list(found.values())


def _reads_on(tree: ast.Module, line: int) -> Iterator[ast.expr]:
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    around = [each for each in statements if each.lineno <= line <= (each.end_lineno or 0)]
    if not around:
        return
    own = [n for n in ast.iter_child_nodes(around[-1]) if isinstance(n, ast.expr | ast.keyword)]
    parts = [node for top in own for node in ast.walk(top) if isinstance(node, ast.expr)]
    reads_target = isinstance(around[-1], ast.AugAssign)
    for node in sorted(parts, key=lambda node: (node.lineno, node.col_offset)):
        is_read = isinstance(node, ast.Name) and (isinstance(node.ctx, ast.Load) or reads_target)
        is_state = isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        if is_read or is_state or (isinstance(node, ast.Subscript) and _has_no_effect(node)):
            yield node


def _has_no_effect(part: ast.expr) -> bool:
    calls = (node.func for node in ast.walk(part) if isinstance(node, ast.Call))
    return all(isinstance(called, ast.Name) and called.id in HARMLESS_CALLS for called in calls)
