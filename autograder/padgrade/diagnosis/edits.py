"""Every small edit of a student's function, in rounds from the likeliest to fix it."""

import ast
import textwrap
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from padgrade.diagnosis.expression_edits import (
    ARITHMETIC,
    SIGNS,
    ExpressionEdits,
    Source,
    Span,
    rename,
    repeated,
)
from padgrade.diagnosis.workbench.records import VarType


class Edit(NamedTuple):
    """A new text for a span of a function."""

    span: Span
    text: str  # the student never sees it
    topic: str  # what it undoes, for staff
    line: int
    part: str = ""  # of that line, to point to
    root: Span | None = None  # an expression that holds it all
    is_sweep: bool = False  # it makes one change in several places


KindOfEdit = Callable[[ExpressionEdits, ast.expr], Iterator[str]]

NUMBER, OPERATOR, NAME = "a wrong number", "a wrong operator or function", "a wrong variable"
EXTRA, MISSING, ORDER = "something extra", "something left out", "things in the wrong order"
INDENT = "a wrong indent"
ROUNDS: list[list[tuple[KindOfEdit, str]]] = [
    [
        (ExpressionEdits.removals, EXTRA),
        (ExpressionEdits.constants, NUMBER),
        (ExpressionEdits.operators, OPERATOR),
        (ExpressionEdits.relatives, OPERATOR),
        (ExpressionEdits.swaps, ORDER),
    ],
    [
        (ExpressionEdits.names_in_slice, NAME),
        (ExpressionEdits.same_type_names, NAME),
        (ExpressionEdits.unused_terms, MISSING),
        (ExpressionEdits.off_by_one, NUMBER),
        (ExpressionEdits.regroupings, "misplaced brackets"),
    ],
    [
        (ExpressionEdits.variable_instead, NAME),
        (ExpressionEdits.wrappings, MISSING),
        (ExpressionEdits.both_ends, MISSING),
    ],
    [(ExpressionEdits.terms, MISSING), (ExpressionEdits.other_type_names, NAME)],
]


def edits(code: ExpressionEdits, visited: Collection[int], round: int) -> Iterator[Edit]:
    """Yield one round's edits. An expression is edited only if its line was `visited`."""
    source = code.source
    statements = [node for node in ast.walk(source.tree) if isinstance(node, ast.stmt)][1:]
    statements = list(filter(_matters, statements))
    for statement in statements if round == 0 else []:
        yield from _indents(source, statement)
        yield from _assignments(code, statement)
    nodes = [node for node in _expressions(source.tree) if _ran(source, node, visited)]
    for kind, topic in ROUNDS[round]:
        for node in nodes:
            if _is_called(source, node) and kind is not ExpressionEdits.relatives:
                continue
            if texts := dict.fromkeys(kind(code, node)):
                root, part = source.root(node), _part(source, node)
                where = (node.lineno, part, source.span(root) if root else None)
                yield from (Edit(source.span(node), text, topic, *where) for text in texts)
    for statement in statements:
        if round == 1 and not hasattr(statement, "body"):
            yield Edit(source.span(statement), "pass", EXTRA, statement.lineno)
            yield from _renamings(code, statement) if statement.lineno in visited else ()
        elif round == 2:
            yield from _dropped_results(code, statement)
            yield from _swaps(source, statement)


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the expressions, inner ones first, so that the smallest part is pointed to."""
    match node:
        case ast.JoinedStr() | ast.Raise() | ast.arg() | ast.Match():
            return
        case ast.stmt() if not _matters(node) or _prints(node):
            return
        case ast.FunctionDef():
            children: list[ast.AST] = [*node.body]
        case _:
            children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _expressions(child)
    if isinstance(node, ast.expr):
        yield node


def _matters(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not (is_docstring or isinstance(statement, ast.Pass | ast.Import | ast.ImportFrom))


def _prints(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("print(")


def _ran(source: Source, node: ast.expr, visited: Collection[int]) -> bool:
    return any(line in visited for line in range(source.statement(node).lineno, node.lineno + 1))


def _is_called(source: Source, node: ast.expr) -> bool:
    """Return whether it names a function or a module, as either part of `np.pad` does."""
    parent = source.parents[node]
    is_module = isinstance(node, ast.Name) and node.id in ("np", "math", "padlib", "F", "numpy")
    return is_module or (isinstance(parent, ast.Call) and parent.func is node)


def _part(source: Source, node: ast.expr) -> str:
    """Return the text to point to. A lone name is hard to find, and would give the edit away."""
    around = source.parents[node]
    while isinstance(around, ast.keyword | ast.UnaryOp | ast.Attribute | ast.Slice):
        around = source.parents[around]
    is_lone = isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.UnaryOp | ast.Slice)
    if is_lone and not isinstance(around, ast.expr):
        return ""
    return source.text(around if is_lone and isinstance(around, ast.expr) else node)


def _assignments(code: ExpressionEdits, statement: ast.stmt) -> Iterator[Edit]:
    """Put `=` for `+=`, and the like."""
    match statement:
        case ast.Assign([ast.Name(name)], value) if name in repeated(statement):
            return  # it builds on itself already
        case ast.Assign([ast.Name() | ast.Subscript() as target], value):
            own = ""
        case ast.AugAssign(target, operator, value):
            own = SIGNS.get(type(operator), "")
        case _:
            return
    for sign in ("", *ARITHMETIC) if own else "+-*":
        if sign != own:
            text = f"{code.text(target)} {sign}= {code.bracketed(value)}"
            yield Edit(code.source.span(statement), text, OPERATOR, statement.lineno)


def _block(source: Source, statement: ast.stmt) -> list[ast.stmt]:
    fields = (value for _name, value in ast.iter_fields(source.parents[statement]))
    return next(each for each in fields if isinstance(each, list) and statement in each)


def _whole_lines(source: Source, statement: ast.stmt) -> str:
    return source.text(source.lines(statement)).rstrip("\n") + "\n"


def _indents(source: Source, statement: ast.stmt) -> Iterator[Edit]:
    """Move it out of the blocks that it ends, into those just above it, or to before its loop."""
    block, lines = _block(source, statement), source.lines(statement)
    around = [each for each in source.ancestors(statement) if isinstance(each, ast.stmt)]
    index, text = block.index(statement), textwrap.dedent(_whole_lines(source, statement))
    indents = [each.col_offset for each in around[:-1]] if statement is block[-1] else []
    above = block[index - 1] if index else None
    while isinstance(above, ast.For | ast.While | ast.If):
        above = (above.orelse or above.body)[-1]
        indents.append(above.col_offset)
    for indent in indents:
        yield Edit(lines, textwrap.indent(text, " " * indent), INDENT, statement.lineno)
    if index == 0 and isinstance(loop := around[0], ast.For | ast.While):
        header = Span(source.lines(loop).start, lines.start)
        hoisted = textwrap.indent(text, " " * loop.col_offset) + source.text(header)
        yield Edit(Span(header.start, lines.end), hoisted, INDENT, statement.lineno)


def _swaps(source: Source, statement: ast.stmt) -> Iterator[Edit]:
    """Swap it with the next statement. If that is a loop, also move it to the top of that."""
    block = _block(source, statement)
    for below in block[block.index(statement) + 1 :][:1]:
        both = Span(source.lines(statement).start, source.lines(below).end)
        own, other = _whole_lines(source, statement), _whole_lines(source, below)
        yield Edit(both, other + own, ORDER, statement.lineno)
        if isinstance(below, ast.For | ast.While):
            header, _newline, body = other.partition("\n")
            inside = textwrap.indent(textwrap.dedent(own), " " * below.body[0].col_offset)
            yield Edit(both, f"{header}\n{inside}{body}", INDENT, statement.lineno)


def _dropped_results(code: ExpressionEdits, statement: ast.stmt) -> Iterator[Edit]:
    """Return or assign a value that is dropped, or return a value in another form."""
    span, line = code.source.span(statement), statement.lineno
    if isinstance(statement, ast.Expr):
        value = statement.value
        if _prints(statement) and isinstance(value, ast.Call) and value.args:
            value = value.args[-1]
        named = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
        for start in ["return", *(f"{name} =" for name in code.types if name in named)]:
            yield Edit(span, f"{start} {code.text(value)}", "a result that is dropped", line)
    if isinstance(statement, ast.Return) and statement.value:
        for wrapper in ("list({})", "({}, 0)", "(0, {})", "({})[0]", "({})[-1]"):
            text = f"return {wrapper.format(code.bracketed(statement.value))}"
            yield Edit(span, text, MISSING, line)


def _renamings(code: ExpressionEdits, statement: ast.stmt) -> Iterator[Edit]:
    """Put another variable for every use of one on a line."""
    span, text = code.source.span(statement), code.text(statement)
    for name in [] if hasattr(statement, "body") else repeated(statement):
        held = code.types.get(name, VarType.INT)
        for other in code.variables(held) if held is not VarType.SEQUENCE else []:
            yield Edit(span, rename(text, name, other), NAME, statement.lineno)
