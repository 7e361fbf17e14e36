"""Which of a notebook's variables some code reads, and which it gives a value."""

import ast
import contextlib
import symtable
import warnings

from padgrade.formats import code


def read(source: str) -> set[str]:
    """Those that it uses, even inside a function.

    >>> sorted(read("def f(x): return g(x)\\nn += 1"))
    ['g', 'n']
    """
    nodes = ast.walk(code.parse(source) or ast.Pass())
    targets = (node.target for node in nodes if isinstance(node, ast.AugAssign))
    updated = {target.id for target in targets if isinstance(target, ast.Name)}
    return updated | {symbol.get_name() for symbol in _globals(source) if symbol.is_referenced()}


def bound(source: str) -> set[str]:
    """Those that it defines, assigns or imports.

    >>> sorted(bound("import a.b\\nfor c in d: e = 1\\ndef f(x): y = 1"))
    ['a', 'c', 'e', 'f']
    """
    return {s.get_name() for s in _globals(source) if s.is_assigned() or s.is_imported()}


def _globals(source: str) -> list[symtable.Symbol]:
    tables = []
    with (
        contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        tables.append(symtable.symtable(ast.unparse(code.parse(source) or ast.Pass()), "", "exec"))
    for table in tables:
        tables += table.get_children()
    return [symbol for table in tables for symbol in table.get_symbols() if symbol.is_global()]
