"""An answer without its spacing and its names, so that copies of it come out equal."""

import ast
import re
import unicodedata
from typing import NamedTuple

from padgrade.formats import code

UNSAID = ("annotation", "returns", "type_comment", "kind", "ctx")  # fields that change no result
PREAMBLE = re.compile(r"your answer here|\A\W*(my answer|answer|ans|答案|答)\W*:")
NAMING = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name", ast.ClassDef: "name"}


class Essence(NamedTuple):
    text: str
    size: int  # in parts of code, or bytes of prose


def of_prose(text: str) -> Essence:
    """Its letters and digits. Bytes give a Chinese character about the weight that it has.

    >>> of_prose("It is  *odd*,\\nso 1 more.")
    Essence(text='itisoddso1more', size=14)
    """
    said = PREAMBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    letters = "".join(filter(str.isalnum, said))
    return Essence(letters, len(letters.encode()))


def of_code(source: str) -> Essence:
    """Its structure. Comments, docstrings, imports and calls at the left margin are left out.

    >>> of_code("def f(a):\\n  b = a + 1  # c\\n  return b") == of_code(
    ...     "def g(x: int):\\n    'Doc.'\\n    y = (x+1)\\n    return y\\nprint(g(2))")
    True
    """
    if (tree := code.parse(source)) is None:
        text = "".join(source.split())
        return Essence(text, len(text) // 3)  # about the parts that it would have
    kept = [each for each in tree.body if _says_something(each) and not isinstance(each, ast.Expr)]
    nodes = [node for statement in kept for node in ast.walk(statement) if _says_something(node)]
    own = {getattr(node, NAMING[type(node)]) for node in nodes if _binds(node)}
    numbers: dict[str, int] = {}

    def described(node: ast.AST, field: str, value: object) -> object:
        if field == NAMING.get(type(node)) and value in own:
            return numbers.setdefault(str(value), len(numbers))
        if isinstance(value, list):
            return sum(map(_says_something, value))
        return isinstance(value, ast.AST) or _shown(value)

    parts = [
        [type(node).__name__, *(described(node, *field) for field in _fields(node))]
        for node in _in_order(kept)
    ]
    return Essence(repr(parts), len(parts))


def _in_order(statements: list[ast.stmt]) -> list[ast.AST]:
    """Each node before its children. There is no recursion, so no code is too deep."""
    found, waiting = [], list[ast.AST](reversed(statements))
    while waiting:
        found.append(node := waiting.pop())
        values = (value if isinstance(value, list) else [value] for _field, value in _fields(node))
        children = [each for some in values for each in some if isinstance(each, ast.AST)]
        waiting += filter(_says_something, reversed(children))
    return found


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    return [(field, value) for field, value in ast.iter_fields(node) if field not in UNSAID]


def _says_something(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_stub = isinstance(node, ast.Raise) and "NotImplementedError" in (
        getattr(part, "id", "") for part in ast.walk(node)
    )
    return not (is_docstring or is_stub or isinstance(node, code.IMPORTS))


def _binds(node: ast.AST) -> bool:
    return type(node) in NAMING and not isinstance(getattr(node, "ctx", None), ast.Load)


def _shown(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hex(value) if isinstance(value, int) else repr(value)  # repr refuses a huge number
