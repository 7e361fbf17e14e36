"""Find the student's own code behind an answer, and what it takes from the notebook."""

import ast
import builtins
import contextlib
import inspect
import linecache
import textwrap
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from padgrade.diagnosis.workbench.describing import describe_value, is_data
from padgrade.diagnosis.workbench.records import Borrowed, Code, Piece

MAX_PIECES, MAX_SOURCE = 8, 8_000  # functions; characters in each
ONLY_COMPUTING = {
    *("builtins", "collections", "copy", "fractions", "functools", "itertools", "math", "numpy"),
    *(
        "operator",
        "padcourse",
        "padgrade",
        "padlib",
        "re",
        "scipy",
        "statistics",
        "string",
        "typing",
    ),
    *("bisect", "cmath", "heapq", "_bisect", "_functools", "_heapq", "_operator"),
}
REACHING_OUT = {
    *("open", "input", "exec", "eval", "exit", "quit", "globals", "breakpoint", "__import__"),
    *("save", "savez", "savez_compressed", "savetxt", "savemat", "tofile", "dump", "memmap"),
}


class Written(NamedTuple):
    """A function, with its statement and all that stands round it in its cell."""

    function: Any
    piece: Piece
    statement: ast.stmt
    cell: ast.Module

    @property
    def variables(self) -> dict[str, Any]:
        """The values of the names that it takes from outside."""
        around = dict(self.function.__globals__)
        closure = zip(
            self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True
        )
        for name, held in closure:
            with contextlib.suppress(ValueError):  # it has no value yet
                around[name] = held.cell_contents
        return {name: around[name] for name in _free_names(self.statement) if name in around}


def functions_behind(answer: Any) -> list[Written]:
    """The answer, and every function of the student's that it names, at any remove."""
    found = list(filter(None, [_written(answer)]))
    for each in found:
        for name, value in each.variables.items():
            if len(found) == MAX_PIECES or name in (other.piece.name for other in found):
                continue
            helper = _written(value) if _package(value) not in ONLY_COMPUTING else None
            if helper and helper.piece.name == name:
                found.append(helper)
    return found


def code_of(answer: Any, found: list[Written]) -> Code:
    if not found:
        return Code(text=_as_much_as_is_known(answer)[:MAX_SOURCE])
    ours = {each.piece.name for each in found}
    borrowed, only_computes = {}, True
    for each in found:
        only_computes &= all(map(_only_computes, ast.walk(each.statement)))
        set_nearby = _bound_names(each.cell) | _bound_names(each.statement)
        for name, value in each.variables.items():
            only_computes &= name in ours or _package(value) in ONLY_COMPUTING
            if is_data(value) and name not in set_nearby:
                borrowed[name] = Borrowed(name, describe_value(name, value))
    pieces = tuple(each.piece for each in found)
    text = "\n".join(piece.source for piece in pieces)
    return Code(pieces, tuple(borrowed.values()), only_computes, text)


def _written(value: Any) -> Written | None:
    function = inspect.unwrap(value) if callable(value) else None
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    try:
        cell = ast.parse("".join(lines))
    except (SyntaxError, ValueError, RecursionError):
        return None
    for name, first, statement in _definitions(cell):
        is_named = code.co_name == (name if isinstance(statement, ast.FunctionDef) else "<lambda>")
        if is_named and first == code.co_firstlineno:
            source = textwrap.dedent("".join(lines[first - 1 : statement.end_lineno]))
            is_whole = len(source) <= MAX_SOURCE and not source[:1].isspace()
            return (
                Written(function, Piece(name, source, first), statement, cell) if is_whole else None
            )
    return None


def _definitions(cell: ast.Module) -> Iterator[tuple[str, int, ast.stmt]]:
    for node in ast.walk(cell):
        match node:
            case ast.FunctionDef(name, decorator_list=decorators):
                yield name, decorators[0].lineno if decorators else node.lineno, node
            case ast.Assign([ast.Name(name)], ast.Lambda()):
                yield name, node.lineno, node


def _as_much_as_is_known(answer: Any) -> str:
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
    """The variables that it sets. Of a cell, those outside its functions."""
    tops = tree.body if isinstance(tree, ast.Module) else [tree]
    inside = (top for top in tops if top is tree or not isinstance(top, ast.FunctionDef))
    names = (node for top in inside for node in ast.walk(top) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _package(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    if any(value is vars(builtins).get(name) for name in REACHING_OUT & vars(builtins).keys()):
        return ""
    return str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


def _only_computes(node: ast.AST) -> bool:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name not in REACHING_OUT
        case ast.Import(aliases):
            return all(alias.name.partition(".")[0] in ONLY_COMPUTING for alias in aliases)
        case ast.ImportFrom(module):
            return str(module).partition(".")[0] in ONLY_COMPUTING
    return True
