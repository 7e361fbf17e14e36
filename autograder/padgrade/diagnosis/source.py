"""A function's text and its syntax tree, side by side, so that a part can be replaced in place."""

import ast
import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple


class Span(NamedTuple):
    """In bytes, as `ast` counts."""

    start: int
    end: int


class Source:
    """
    >>> source = Source("y = é + 1")
    >>> source.replaced(source.span(source.tree.body[0].value.right), "2")
    'y = é + 2'
    """

    def __init__(self, text: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self.bytes = text.encode()
        self.line_starts = [0, *itertools.accumulate(map(len, self.bytes.splitlines(True)))]
        self.spans: dict[ast.AST, Span] = {}
        self.parents = {
            child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)
        }

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> Span:
        if node not in self.spans:
            first, last = (self.line_starts[(n or 1) - 1] for n in (node.lineno, node.end_lineno))
            self.spans[node] = Span(first + node.col_offset, last + (node.end_col_offset or 0))
        return self.spans[node]

    def lines(self, node: ast.stmt) -> Span:
        return Span(self.line_starts[node.lineno - 1], self.line_starts[node.end_lineno or 1])

    def text(self, part: Span | ast.expr | ast.stmt | ast.keyword) -> str:
        start, end = part if isinstance(part, Span) else self.span(part)
        return self.bytes[start:end].decode()

    def replaced(self, part: Span, new: str, within: Span | None = None) -> str:
        start, end = within or (0, len(self.bytes))
        return self.text(Span(start, part.start)) + new + self.text(Span(part.end, end))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def root(self, node: ast.AST) -> ast.expr | None:
        """The largest expression round `node` that could stand in brackets by itself."""
        inside = itertools.takewhile(lambda n: not isinstance(n, ast.stmt), self.ancestors(node))
        whole = [n for n in (node, *inside) if isinstance(n, ast.expr) and stands_alone(n)]
        return whole[-1] if whole else None


def stands_alone(node: ast.expr) -> bool:
    parts = node.elts if isinstance(node, ast.Tuple) else [node]
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    has_colon = any(isinstance(part, ast.Slice) for part in parts)
    return is_read and not has_colon and not isinstance(node, ast.Starred)
