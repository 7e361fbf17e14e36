"""One-step changes of a right answer, made without regard to what the diagnosis can undo."""

import ast
import copy
import random
from collections.abc import Iterator
from typing import NamedTuple

OPERATORS = [ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Div, ast.Mod]
COMPARISONS = [ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq]
CALLS = {"max": "min", "min": "max", "ceil": "floor", "sum": "mean", "mean": "sum", "zeros": "ones"}


class Change(NamedTuple):
    """A changed source, and the line that was changed."""

    kind: str
    source: str
    line: int | None  # None if the line is gone


def changes(source: str, count: int, rng: random.Random) -> list[Change]:
    """Return up to `count` changes of each kind, so that no kind crowds the rest out."""
    tree, by_kind = ast.parse(source), dict[str, list[Change]]()
    names = sorted(
        {n.arg for n in ast.walk(tree) if isinstance(n, ast.arg)}
        | {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.stmt) and node.lineno == node.end_lineno:
            for kind, new in _others(node, names):
                by_kind.setdefault(kind, []).append(_made(source, node, kind, new))
    by_kind["indent"] = list(_dedented(source))
    valid = [[each for each in own if _compiles(each.source)] for own in by_kind.values()]
    return [change for own in valid for change in rng.sample(own, min(count, len(own)))]


def _others(node: ast.AST, names: list[str]) -> Iterator[tuple[str, ast.AST]]:
    def but(**fields: object) -> ast.AST:
        changed = copy.copy(node)
        vars(changed).update(fields)
        return changed

    match node:
        case ast.BinOp(left, operator, right):
            yield from (("operator", but(op=op())) for op in OPERATORS if op is not type(operator))
            yield from (("term dropped", side) for side in (left, right))
            yield "exchange", but(left=right, right=left)
        case ast.Compare(ops=[own]):
            yield from (
                ("comparison", but(ops=[op()])) for op in COMPARISONS if op is not type(own)
            )
        case ast.Constant(value) if isinstance(value, int):
            yield from (("constant", ast.Constant(value + step)) for step in (-1, 1))
        case ast.Name(name, ast.Load()) if name in names:
            yield from (("variable", ast.Name(other)) for other in names if other != name)
            yield from (
                ("plus or minus 1", ast.BinOp(node, op(), ast.Constant(1))) for op in OPERATORS[:2]
            )
        case ast.UnaryOp(_, operand):
            yield "term dropped", operand
        case ast.Tuple([first, second]):
            yield "exchange", but(elts=[second, first])
        case ast.Slice():
            parts = (part for part in ("lower", "upper", "step") if getattr(node, part))
            yield from (("argument dropped", but(**{part: None})) for part in parts)
        case ast.Call(function, arguments, keywords):
            if len(arguments) > 1:
                yield "exchange", but(args=[*arguments[:-2], arguments[-1], arguments[-2]])
                yield "argument dropped", but(args=arguments[:-1])
            yield from [("argument dropped", but(keywords=keywords[1:]))] * bool(keywords)
            yield from (("call dropped", argument) for argument in arguments[:1])
            owner, dot, called = ast.unparse(function).rpartition(".")
            if called in CALLS:
                yield "function", but(func=ast.Name(owner + dot + CALLS[called]))
        case ast.AugAssign(target, _, value):
            yield "= for +=", ast.Assign([target], value, lineno=0)
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
        yield "line dropped", ast.Pass()


def _made(source: str, node: ast.expr | ast.stmt, kind: str, new: ast.AST) -> Change:
    lines, text = source.encode().split(b"\n"), ast.unparse(new)
    needs_brackets = isinstance(new, ast.BinOp | ast.IfExp | ast.BoolOp | ast.Compare)
    line, text = lines[node.lineno - 1], f"({text})" if needs_brackets else text
    lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
    return Change(kind, b"\n".join(lines).decode(), None if kind == "line dropped" else node.lineno)


def _dedented(source: str) -> Iterator[Change]:
    lines = source.split("\n")
    for place, line in enumerate(lines):
        for moved in (line[4:], f"    {line}") if line.startswith("    ") and line.strip() else ():
            text = "\n".join([*lines[:place], moved, *lines[place + 1 :]])
            yield from [Change("indent", text, place + 1)] * moved.startswith(" ")


def _compiles(source: str) -> bool:
    try:
        compile(source, "<change>", "exec")
    except SyntaxError:
        return False
    return True
