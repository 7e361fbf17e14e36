"""Normalize an answer's spacing and names, so that copies of it come out equal."""

import ast
import re
import unicodedata
from typing import NamedTuple

from padgrade import code

IGNORED_FIELDS = ("annotation", "returns", "type_comment", "kind", "ctx")  # they change no result
PREAMBLE = re.compile(r"your answer here|\A\W*(my answer|answer|ans|答案|答)\W*:")
NAMING = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name", ast.ClassDef: "name"}


class Normalized(NamedTuple):
    """An answer in a form that can be compared."""

    text: str
    size: int  # in parts of code, or bytes of prose


def of_prose(text: str) -> Normalized:
    """Keep only the letters and digits. Counting bytes gives a Chinese character its weight.

    >>> of_prose("It is  *odd*,\\nso 1 more.")
    Normalized(text='itisoddso1more', size=14)
    """
    text = PREAMBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    letters = "".join(filter(str.isalnum, text))
    return Normalized(letters, len(letters.encode()))


def of_code(source: str) -> Normalized:
    """Keep only the structure: no comments, docstrings, imports or calls at the left margin.

    >>> of_code("def f(a):\\n  b = a + 1  # c\\n  return b") == of_code(
    ...     "def g(x: int):\\n    'Doc.'\\n    y = (x+1)\\n    return y\\nprint(g(2))")
    True
    """
    if (tree := code.parse(source)) is None:
        text = "".join(source.split())
        return Normalized(text, len(text) // 3)  # about the parts that it would have
    nodes: list[ast.AST] = [
        each for each in tree.body if _is_significant(each) and not isinstance(each, ast.Expr)
    ]
    for node in nodes:  # breadth first, so that no code is too deep
        for _field, value in _fields(node):
            children = value if isinstance(value, list) else [value]
            nodes += [c for c in children if isinstance(c, ast.AST) and _is_significant(c)]
    own = {getattr(node, NAMING[type(node)]) for node in nodes if _binds(node)}
    numbers: dict[str, int] = {}

    def described(node: ast.AST, field: str, value: object) -> object:
        if field == NAMING.get(type(node)) and value in own:
            return numbers.setdefault(str(value), len(numbers))
        if isinstance(value, list):
            return sum(map(_is_significant, value))
        return isinstance(value, ast.AST) or _literal(value)

    parts = [[type(n).__name__, *(described(n, *field) for field in _fields(n))] for n in nodes]
    return Normalized(repr(parts), len(parts))


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    return [(field, value) for field, value in ast.iter_fields(node) if field not in IGNORED_FIELDS]


def _is_significant(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    raised = ast.walk(node) if isinstance(node, ast.Raise) else []
    is_stub = any(getattr(part, "id", "") == "NotImplementedError" for part in raised)
    return not (is_docstring or is_stub or isinstance(node, code.IMPORTS))


def _binds(node: ast.AST) -> bool:
    return type(node) in NAMING and not isinstance(getattr(node, "ctx", None), ast.Load)


def _literal(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hex(value) if isinstance(value, int) else repr(value)  # repr refuses a huge number
