"""Edits that make one change in several places, as a slip in a layer is made on both its axes."""

import ast
import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

from padgrade.diagnosis.edits import MISSING, NAME, NUMBER, OPERATOR, Edit
from padgrade.diagnosis.expression_edits import ExpressionEdits, Source, Span
from padgrade.diagnosis.workbench.records import VarType

Node = TypeVar("Node", bound=ast.expr)


def sweeps(code: ExpressionEdits, visited: Collection[int]) -> Iterator[Edit]:
    """Yield the sweeps of a function, and of each simple statement that ran."""
    source, numbers = code.source, code.variables(VarType.INT)
    divisions = [
        n for n in ast.walk(source.tree) if isinstance(n, ast.BinOp) and type(n.op) is ast.Div
    ]
    if len(divisions) > 1:
        floored = {n: f"({code.bracketed(n.left)} // {code.bracketed(n.right)})" for n in divisions}
        yield from _edit(source, floored, OPERATOR)
    yield from _loop_bounds(code)
    simple = (
        n for n in ast.walk(source.tree) if isinstance(n, ast.stmt) and not hasattr(n, "body")
    )
    for statement in (each for each in simple if each.lineno in visited):
        nodes = list(ast.walk(statement))
        names = [
            n
            for n in nodes
            if isinstance(n, ast.Name) and n.id in numbers and type(n.ctx) is ast.Load
        ]
        used = list(dict.fromkeys(each.id for each in names))
        for one, other in itertools.combinations(used, 2):
            swapped = {one: other, other: one}
            yield from _edit(source, {n: swapped[n.id] for n in names if n.id in swapped}, NAME)
            for factor in numbers:
                scaled = {n: f"({n.id} * {factor})" for n in names if n.id in swapped}
                yield from _edit(source, scaled, MISSING)
        ones = [n for n in nodes if isinstance(n, ast.Constant) and repr(n.value) in ("1", "2")]
        for name in numbers if len(ones) > 1 else ():
            yield from _edit(
                source, dict(_with_variable(source, each, name) for each in ones), NUMBER
            )


def _loop_bounds(code: ExpressionEdits) -> Iterator[Edit]:
    """Yield other ends for a loop over rows and the one over columns in it: counts of windows."""
    loops = [node for node in ast.walk(code.source.tree) if isinstance(node, ast.For)]
    for outer, inner in ((a, b) for a in loops for b in loops if b in a.body):
        match outer.iter, inner.iter:
            case ast.Call(ast.Name("range"), [_, rows, down]), ast.Call(_, [_, columns, across]):
                for one, other in itertools.permutations(code.variables(VarType.INT), 2):
                    ends = {rows: f"{one} * {code.bracketed(down)}"}
                    ends[columns] = f"{other} * {code.bracketed(across)}"
                    yield from _edit(code.source, ends, NAME)


def _with_variable(source: Source, constant: ast.Constant, name: str) -> tuple[ast.expr, str]:
    """Return the change that puts a variable for a constant, allowing for a slice's minus zero."""
    around = source.parents[constant]
    if isinstance(around, ast.UnaryOp) and isinstance(source.parents[around], ast.Slice):
        return around, f"(-{name} or None)"
    return constant, name


def _edit(source: Source, changes: Mapping[Node, str], topic: str) -> Iterator[Edit]:
    """Yield new texts for nodes as one edit, at the line of the first, unless two overlap."""
    nodes = sorted(changes, key=source.span)
    spans = list(map(source.span, nodes))
    gaps = [Span(before.end, after.start) for before, after in itertools.pairwise(spans)]
    if all(start <= end for start, end in gaps):
        between = [*map(source.text, gaps), ""]
        text = "".join(changes[node] + gap for node, gap in zip(nodes, between, strict=True))
        roots = {source.root(node) for node in nodes}
        root = source.span(only) if len(roots) == 1 and (only := roots.pop()) else None
        yield Edit(
            Span(spans[0].start, spans[-1].end),
            text,
            topic,
            nodes[0].lineno,
            root=root,
            is_sweep=True,
        )
