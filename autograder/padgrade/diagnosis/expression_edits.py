"""Every small edit of an expression."""

import ast
import bisect
import itertools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.diagnosis.workbench.records import VarType

SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Div: "/"},
    **{ast.Mod: "%", ast.MatMult: "@", ast.Pow: "**", ast.BitXor: "^", ast.And: "and"},
    **{ast.Or: "or", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="},
    **{ast.NotEq: "!=", ast.Is: "is", ast.IsNot: "is not", ast.BitAnd: "&", ast.BitOr: "|"},
}
ARITHMETIC, COMPARISONS = ("+", "-", "*", "//", "/", "%"), ("<", "<=", ">", ">=", "==", "!=")
RELATIVES = [  # functions and methods that are taken for one another
    ["max", "min", "sum", "len"],
    ["sum", "mean", "max", "min", "argmax", "prod"],
    ["nanmean", "mean", "nanmax", "nanmin", "nansum"],
    ["ceil", "floor", "round", "trunc"],
    ["maximum", "minimum", "max"],
    ["zeros", "ones", "empty"],
    ["zeros_like", "ones_like", "empty_like", "copy"],
    ["append", "extend"],
    ["any", "all"],
    ["int", "float"],
    ["correlate", "convolve"],
    ["hstack", "vstack"],
]
FILLING = re.compile(r"\.(append|extend|insert)\(|\] *=(?!=)")
REVERSAL = re.compile(rb"::-1|reverse|flip|\.T\b|transpose\(")
ARRAY_SUFFIXES = [".sum()", ".copy()", "[1:]", "[:-1]", " * 0"]
MODES = ["constant", "valid"]  # of NumPy's functions
KEYWORDS = {  # that are often left out of a call to NumPy or PyTorch
    "pad": ["constant_values=-float('inf')", "constant_values=float('nan')", "value=-float('inf')"],
    "conv2d": ["stride=2"],
    "max_pool2d": ["stride=2"],
    "max": ["0"],
    "full": ["dtype=float"],
    "sum": ["axis=0", "axis=1", "axis=-1"],
}


class Span(NamedTuple):
    """A part of a text, in bytes, as `ast` counts."""

    start: int
    end: int


class Source:
    """A text and its syntax tree side by side, so that a part can be replaced.

    >>> source = Source("y = é + 1")
    >>> source.replaced(source.span(source.tree.body[0].value.right), "2")
    'y = é + 2\\n'
    """

    def __init__(self, text: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self.bytes = text.rstrip("\n").encode() + b"\n"
        self.line_starts = [0, *itertools.accumulate(map(len, self.bytes.splitlines(True)))]
        self.spans: dict[ast.AST, Span] = {}
        self.parents = {
            child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)
        }
        statements = (node for node in self.parents if isinstance(node, ast.stmt))
        self.statements = sorted(statements, key=self.span)
        self.first_lines = [each.lineno for each in self.statements]

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> Span:
        """Return where a node is."""
        if node not in self.spans:
            first, last = (self.line_starts[(n or 1) - 1] for n in (node.lineno, node.end_lineno))
            self.spans[node] = Span(first + node.col_offset, last + (node.end_col_offset or 0))
        return self.spans[node]

    def lines(self, node: ast.stmt) -> Span:
        """Return the whole lines that a statement is on."""
        return Span(self.line_starts[node.lineno - 1], self.line_starts[node.end_lineno or 1])

    def text(self, part: Span | ast.expr | ast.stmt | ast.keyword) -> str:
        """Return the text of a span or a node."""
        start, end = part if isinstance(part, Span) else self.span(part)
        return self.bytes[start:end].decode()

    def replaced(self, part: Span, new: str, within: Span | None = None) -> str:
        """Return the text, or that `within` a span, with a part replaced."""
        start, end = within or (0, len(self.bytes))
        return self.text(Span(start, part.start)) + new + self.text(Span(part.end, end))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes round this one, from the inside out."""
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        """Return the innermost statement that holds a node."""
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def first_line(self, line: int) -> int:
        """Return the line on which the statement that has this line starts."""
        above = bisect.bisect(self.first_lines, line)
        return self.first_lines[above - 1] if above else line

    def is_called(self, node: ast.expr) -> bool:
        """Return whether it names a function or a module, as either part of `np.pad` does."""
        parent = self.parents[node]
        is_module = isinstance(node, ast.Name) and node.id in ("np", "math", "padlib", "F", "numpy")
        return is_module or (isinstance(parent, ast.Call) and parent.func is node)

    def root(self, node: ast.AST) -> ast.expr | None:
        """Return the largest expression round `node` that could stand in brackets by itself."""
        inside = itertools.takewhile(lambda n: not isinstance(n, ast.stmt), self.ancestors(node))
        whole = [n for n in (node, *inside) if isinstance(n, ast.expr) and stands_alone(n)]
        return whole[-1] if whole else None


def stands_alone(node: ast.expr) -> bool:
    """Return whether an expression could be put in brackets, unlike a slice or a target."""
    parts = node.elts if isinstance(node, ast.Tuple) else [node]
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    has_colon = any(isinstance(part, ast.Slice) for part in parts)
    return is_read and not has_colon and not isinstance(node, ast.Starred)


@dataclass
class ExpressionEdits:
    """The kinds of edit. Each yields other texts that could stand in a node's place."""

    source: Source
    types: Mapping[str, VarType]  # of its variables, as far as the answer ran
    texts: Sequence[str]  # the strings that the cases hold

    def __post_init__(self) -> None:
        self.text = self.source.text
        names = (node for node in self.source.parents if isinstance(node, ast.Name))
        self.unread = self.types.keys() - {each.id for each in names if stands_alone(each)}

    def bracketed(self, node: ast.expr) -> str:
        """Return a node's text, in brackets unless it is a name."""
        return self.text(node) if isinstance(node, ast.Name) else f"({self.text(node)})"

    def _with_part(self, node: ast.expr, part: ast.expr | Span, new: str) -> str:
        span = part if isinstance(part, Span) else self.source.span(part)
        return self.source.replaced(span, new, self.source.span(node))

    def type_of(self, node: ast.expr) -> VarType | None:
        """Guess what an expression gives. This only decides what is tried first."""
        match node:
            case ast.Name(name):
                return self.types.get(name)
            case ast.Constant(int() | float()) | ast.Subscript(ast.Attribute(attr="shape")):
                return VarType.INT
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                both = (self.type_of(left), self.type_of(right))
                wider = [each for each in (VarType.ARRAY, VarType.SEQUENCE) if each in both]
                return wider[0] if wider else VarType.INT
            case ast.UnaryOp(ast.USub(), inner):
                return self.type_of(inner)
            case ast.Subscript(whole, index):
                return self.type_of(whole) if not stands_alone(index) else None
            case ast.Tuple() | ast.List() | ast.ListComp() | ast.Attribute(attr="shape"):
                return VarType.SEQUENCE
            case ast.Call() | ast.Attribute(attr="size"):
                return None
        return VarType.OTHER

    def _may_be_number(self, node: ast.expr) -> bool:
        return stands_alone(node) and self.type_of(node) in (VarType.INT, VarType.FLOAT, None)

    def variables(self, *types: VarType | None) -> list[str]:
        """Return the variables of these types."""
        return [
            n
            for n, held in self.types.items()
            if held in types and n.removeprefix("self.").isidentifier()
        ]

    def _may_stand(self, node: ast.expr, name: str) -> bool:
        """Refuse a name that could put a list inside itself, which NumPy would read for ever."""
        is_filling = FILLING.search(self.text(self.source.statement(node)))
        return not (is_filling and self.types[name] is VarType.SEQUENCE)

    def constants(self, node: ast.expr) -> Iterator[str]:
        """Yield another constant."""
        match node:
            case ast.Constant(None):
                yield from ("0", "[]")
            case ast.Constant(bool(value)):
                yield str(not value)
            case ast.Constant(int(value) | float(value)):
                others = [value - 1, value + 1, 0, 1, 2, -value]
                yield from (f"({other!r})" for other in others if other != value)
                yield from (f"{value:.1f}", "(-float('inf'))")
            case ast.Constant(str(value)):
                yield from (repr(text) for text in [*self.texts, *MODES] if text != value)
            case ast.Attribute(attr="inf" | "nan"):
                yield from ("0", "float('inf')", "(-float('inf'))", "float('nan')")

    def operators(self, node: ast.expr) -> Iterator[str]:
        """Yield it with another operator."""
        for left, operator, right in _operations(node):
            sign = SIGNS.get(type(operator), "")
            between = Span(self.source.span(left).end, self.source.span(right).start)
            for other in _other_signs(node, sign):
                swapped = self.text(between).replace(sign, f" {other} ", 1)
                yield f"({self._with_part(node, between, swapped)})"
                if isinstance(node, ast.BinOp):  # which may then bind more loosely, or not
                    yield self._with_part(node, between, swapped)
                    yield f"({self.bracketed(left)} {other} {self.bracketed(right)})"
            if sign == "//":
                yield f"(-(-{self.bracketed(left)} // {self.bracketed(right)}))"

    def removals(self, node: ast.expr) -> Iterator[str]:
        """Yield a part of it, without the rest."""
        match node:
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case ast.BoolOp(_, parts) | ast.List([_] as parts, ast.Load()):
                pass
            case ast.Tuple(parts, ast.Load()) if isinstance(self.source.parents[node], ast.Return):
                pass
            case ast.UnaryOp(_, one) | ast.Subscript(one, _, ast.Load()) | ast.Attribute(one, "T"):
                parts = [one]
            case ast.Call(function, arguments):
                parts = [*arguments[:2], *([function.value] if hasattr(function, "value") else [])]
                yield from self._without_an_argument(node)
            case _:
                parts = []
        yield from (self.bracketed(part) for part in parts if stands_alone(part))

    def _without_an_argument(self, call: ast.Call) -> Iterator[str]:
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        for left_out in given if len(given) > 1 else []:
            rest = ", ".join(self.text(each) for each in given if each is not left_out)
            yield f"{self.bracketed(call.func)}({rest})"

    def relatives(self, node: ast.expr) -> Iterator[str]:
        """Yield a function that is often confused with this one."""
        if name := getattr(node, "id", None) or getattr(node, "attr", None):
            others = {other for group in RELATIVES if name in group for other in group} - {name}
            is_variable = isinstance(node, ast.Name) and name in self.types
            for other in [] if is_variable else sorted(others):
                yield self.text(node).removesuffix(name) + other

    def swaps(self, node: ast.expr) -> Iterator[str]:
        """Yield it with two parts swapped."""
        match node:
            case ast.Call(_, parts) | ast.Tuple(parts) | ast.List(parts):
                pass
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case _:
                return
        for first, second in itertools.combinations(parts[:6], 2):
            one, other = self.source.span(first), self.source.span(second)
            texts = [(self.bracketed if stands_alone(p) else self.text)(p) for p in (second, first)]
            swapped = self.text(Span(one.end, other.start)).join(texts)
            yield self._with_part(node, Span(one.start, other.end), swapped)

    def same_type_names(self, node: ast.expr) -> Iterator[str]:
        """Yield another variable of the same type."""
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            held = self.types.get(node.id)
            names = self.variables(held) if held else self.variables(*VarType)
            yield from (name for name in names if name != node.id and self._may_stand(node, name))

    def variable_instead(self, node: ast.expr) -> Iterator[str]:
        """Yield a variable for a fixed number, another to keep a value in, or an array's size."""
        is_target = isinstance(node, ast.Name) and not stands_alone(node)
        if is_target or isinstance(node, ast.Constant):
            yield from self.variables(self.type_of(node))
        elif isinstance(node, ast.Name) and self.type_of(node) is VarType.INT:
            yield from (f"len({array})" for array in self.variables(VarType.ARRAY))
        if isinstance(node, ast.Tuple) and stands_alone(node):
            yield from (f"{array}.shape" for array in self.variables(VarType.ARRAY))

    def separate_rows(self, node: ast.expr) -> Iterator[str]:
        """Yield a list of new lists, for a list that holds one list many times."""
        match node:
            case ast.BinOp(
                ast.List([ast.List() | ast.BinOp(ast.List()) as row]), ast.Mult(), count
            ):
                yield f"[{self.text(row)} for _row in range({self.text(count)})]"

    def joined_slices(self, node: ast.expr) -> Iterator[str]:
        """Yield one index with two axes, for two slices in a row."""
        match node:
            case ast.Subscript(ast.Subscript(whole, ast.Slice() as first), second):
                yield f"{self.bracketed(whole)}[{self.text(first)}, {self.text(second)}]"

    def lengths(self, node: ast.expr) -> Iterator[str]:
        """Yield the length of the first axis, for a shape."""
        if isinstance(node, ast.Attribute) and node.attr == "shape":
            yield f"{self.text(node)}[0]"

    def off_by_one(self, node: ast.expr) -> Iterator[str]:
        """Yield it plus or minus 1."""
        if self._may_be_number(node) and not isinstance(node, ast.Constant):
            yield from (f"({self.bracketed(node)} {sign} 1)" for sign in "+-")

    def regroupings(self, node: ast.expr) -> Iterator[str]:
        """Yield the same text, with brackets put in or taken out."""
        if not isinstance(node, ast.BinOp):
            return
        text = self.text(node)
        for side in (node.left, node.right):
            if isinstance(side, ast.BinOp) and f"({self.text(side)})" in text:
                yield text.replace(f"({self.text(side)})", self.text(side), 1)
        operands = [self.source.span(each) for each in _operands(node)]
        for first, last in itertools.combinations(operands[:7], 2):
            inside = Span(first.start, last.end)
            if _is_balanced(self.text(inside)):
                yield self._with_part(node, inside, f"({self.text(inside)})")

    def wrappings(self, node: ast.expr) -> Iterator[str]:
        """Yield it with a clamp, a rounding, a reversal or an argument that was left out."""
        if isinstance(node, ast.Constant) or not stands_alone(node):
            return
        if self._may_be_number(node):
            inside = self.bracketed(node)
            yield from (f"max({inside}, 0)", f"int({inside})", f"(-{inside})", f"(2 * {inside})")
            yield from (f"(-(-{inside} // 1))", f"({inside} // 2)")
        if self.type_of(node) in (VarType.ARRAY, VarType.SEQUENCE, None):
            yield f"len({self.text(node)})"
            yield from (f"(({self.text(node)}){suffix})" for suffix in ARRAY_SUFFIXES)
            if not REVERSAL.search(self.source.bytes):  # which a second would cancel, anywhere
                yield from (f"({self.text(node)}){suffix}" for suffix in ("[::-1]", ".T"))
        if isinstance(node, ast.Compare | ast.BoolOp):
            yield f"(not {self.bracketed(node)})"
        if isinstance(node, ast.Call) and node.args and not node.keywords:
            called = ast.unparse(node.func).rpartition(".")[2]
            given = ", ".join(map(self.text, node.args))
            extras = self.variables(VarType.INT) if called == "range" else KEYWORDS.get(called, [])
            given = f"0, {given}" if called == "range" and len(node.args) == 1 else given
            yield from (f"{self.text(node.func)}({given}, {extra})" for extra in extras)

    def both_ends(self, node: ast.expr) -> Iterator[str]:
        """Yield a slice with an end or a step added, or with both ends shifted."""
        if not isinstance(node, ast.Slice):
            return
        lower, numbers = (
            self.bracketed(node.lower) if node.lower else 0,
            self.variables(VarType.INT),
        )
        upper = self.bracketed(node.upper) if node.upper else ""
        for name in [] if node.step else numbers:
            yield f"{lower}:{upper}:{name}"
            yield f"{lower} + {name}:{upper} + {name}" if upper else f"{lower}:{lower} + {name}"
        for name, sign in itertools.product(repeated(node), "*-+"):
            for other in [*numbers, "1"]:
                yield rename(self.text(node), {name: f"({name} {sign} {other})"})

    def terms(self, node: ast.expr, are_unused: bool = False) -> Iterator[str]:
        """Yield it with another term or factor, from the variables in use or from the others."""
        among = self.unread if are_unused else self.types.keys() - self.unread
        if not (among and stands_alone(node)):
            return
        inside = self.bracketed(node)
        for name in filter(among.__contains__, self.variables(VarType.INT)):
            if self._may_be_number(node):
                yield from (f"({inside} {sign} {name})" for sign in ("+", "*", "-", "//"))
                yield from (f"({name} - {inside})", f"min({inside}, {name})")
        for name in filter(among.__contains__, self.variables(VarType.ARRAY)):
            if self.type_of(node) in (VarType.ARRAY, None):
                yield f"({inside} * {name})"


def repeated(node: ast.AST) -> list[str]:
    """Return the variables that a node names more than once."""
    used = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
    return [name for name in dict.fromkeys(used) if used.count(name) > 1]


def rename(text: str, names: Mapping[str, str]) -> str:
    """Return the text with variables replaced, but no attribute or keyword of such a name."""
    return re.sub(r"(?<![\w.])\w+\b(?!=[^=])", lambda name: names.get(name[0], name[0]), text)


def _operations(node: ast.expr) -> Iterator[tuple[ast.expr, ast.AST, ast.expr]]:
    match node:
        case ast.BinOp(left, operator, right):
            yield left, operator, right
        case ast.BoolOp(joining, values):
            yield from ((left, joining, right) for left, right in itertools.pairwise(values))
        case ast.Compare(first, comparisons, others):
            yield from zip([first, *others], comparisons, others, strict=False)


def _other_signs(node: ast.expr, sign: str) -> list[str]:
    if isinstance(node, ast.BinOp):
        signs = [*ARITHMETIC, *{"*": "@", "&": "|", "|": "&"}.get(sign, "")]
    else:
        signs = list(COMPARISONS) if isinstance(node, ast.Compare) else ["and", "or"]
    return [other for other in signs if sign and other != sign]


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [*_operands(node.left), *_operands(node.right)]
    return [node]


def _is_balanced(text: str) -> bool:
    depths = list(itertools.accumulate(1 if c == "(" else -1 for c in re.findall("[()]", text)))
    return not depths or (min(depths) == depths[-1] == 0)
