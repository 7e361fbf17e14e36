"""From the cells that IPython has run, find whether an answer's latest cell failed to compile.

A cell with a syntax error defines nothing, so the name keeps whatever it held before.
"""

import ast
import re
import warnings
from collections.abc import Callable, Sequence

AS_PYTHON = re.compile(r"\A\s*%%(?:time|capture)\b.*")  # magics that run the rest of their cell
DEFINES_ANYTHING = re.compile(r"^\s*%run\b|\bimport\s*\*", re.MULTILINE)
LONG_STRING = re.compile(r"(\"\"\"|''').*?\1", re.DOTALL)
OPENS_BLOCK = re.compile(r"^\s*(?:def|class)\b|[:(\[{,]$")


def syntax_error(
    name: str, cells: Sequence[str], to_python: Callable[[str], str]
) -> SyntaxError | None:
    r"""Return the error that stopped the last of `cells` to define `name`, if one did.

    >>> syntax_error("half", ["def half(n): return n // 2", "def half(n)\n    return n"], str).msg
    "expected ':'"
    >>> syntax_error("half", ["def half(n): return n // 2", "print(half(4)"], str) is None
    True
    """
    for cell in reversed(cells):
        if name not in cell and not DEFINES_ANYTHING.search(cell):
            continue
        source = AS_PYTHON.sub("", cell)
        try:
            if _defines(name, source, to_python):
                return None
        except SyntaxError as error:
            if _means_to_define(name, source):
                return error
        except (ValueError, RecursionError, MemoryError):  # Python's other refusals to parse
            continue
    return None


def _defines(name: str, source: str, to_python: Callable[[str], str]) -> bool:
    """Return whether a cell defines `name`, or raise the SyntaxError that IPython met first."""
    with warnings.catch_warnings(action="ignore"):  # they were shown when the cell ran
        statements = ast.parse(to_python(source)).body
        while statements and not _binds(name, statements[-1]):
            statements.pop()
        # Some errors, such as a `break` outside a loop, are found only as a statement is compiled.
        for statement in statements:
            module = ast.Module([statement], type_ignores=[])
            compile(module, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    return bool(statements or DEFINES_ANYTHING.search(source))


def _binds(name: str, node: ast.AST) -> bool:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name == name
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id == name
        case ast.alias():
            return (node.asname or node.name) == name
    return any(_binds(name, child) for child in ast.iter_child_nodes(node))


def _means_to_define(name: str, source: str) -> bool:
    """Return whether a line starts a definition of `name`, in a cell that Python cannot read."""
    name = re.escape(name)
    function = rf"(?i:def)\s*{name}\b|{name}\([\w\s,]*\):"
    formula = rf"{name}\s*(?::\s*str\s*)?(?:=(?!=)|[＝\"'“‘])"
    start = re.compile(rf"\s*(?:{function}|{formula})")
    without_comments = re.sub(r"#.*", "", LONG_STRING.sub('""', source))
    lines = [line.rstrip() for line in without_comments.splitlines() if line.strip()]
    return any(
        start.match(line) and not _is_nested(line, lines[:index])
        for index, line in enumerate(lines)
    )


def _is_nested(line: str, above: Sequence[str]) -> bool:
    """Return whether it is inside a block or a bracket, and not just indented by accident."""
    return any(_indent(each) < _indent(line) and OPENS_BLOCK.search(each) for each in above)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
