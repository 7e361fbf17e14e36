"""Small edits of an expression. Each function gives other texts that could stand in its place."""

import ast
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from padgrade.diagnosis.source import Source, Span, stands_alone
from padgrade.diagnosis.workbench.records import Sort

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
FILLING = re.compile(r"(\w+)(?:\[.*\])?(?:\.(?:append|extend|insert)\(|(?<=\]) *=(?!=))")
ARRAY_WRAPPERS = [
    "len({})",
    "({})[::-1]",
    "({}).T",
    "({}).sum()",
    "({}).copy()",
    "({})[1:]",
    "({})[:-1]",
]
KEYWORDS = {  # that are left out of a call
    "pad": ["constant_values=-float('inf')", "constant_values=float('nan')", "value=-float('inf')"],
    "conv2d": ["stride=2"],
    "max_pool2d": ["stride=2"],
    "full": ["dtype=float"],
    "sum": ["axis=0", "axis=1", "axis=-1"],
}


@dataclass
class Expressions:
    source: Source
    sorts: Mapping[str, Sort]  # of its variables, as far as the answer ran
    texts: Sequence[str]  # that the cases hold, such as "SAME"

    def __post_init__(self) -> None:
        self.text = self.source.text
        names = (node for node in ast.walk(self.source.tree) if isinstance(node, ast.Name))
        self.unread = self.sorts.keys() - {each.id for each in names if stands_alone(each)}

    def bracketed(self, node: ast.expr) -> str:
        return self.text(node) if isinstance(node, ast.Name) else f"({self.text(node)})"

    def with_part(self, node: ast.expr, part: ast.expr | Span, new: str) -> str:
        span = part if isinstance(part, Span) else self.source.span(part)
        return self.source.replaced(span, new, self.source.span(node))

    def sort(self, node: ast.expr) -> Sort | None:
        """A guess, which only decides what is tried first."""
        match node:
            case ast.Name(name):
                return self.sorts.get(name)
            case ast.Constant(int() | float()) | ast.Subscript(ast.Attribute(attr="shape")):
                return Sort.WHOLE
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                both = (self.sort(left), self.sort(right))
                return next((s for s in (Sort.ARRAY, Sort.SEQUENCE) if s in both), Sort.WHOLE)
            case ast.UnaryOp(ast.USub(), inner):
                return self.sort(inner)
            case ast.Subscript(whole, index):
                return self.sort(whole) if not stands_alone(index) else None
            case ast.Tuple() | ast.List() | ast.ListComp() | ast.Attribute(attr="shape"):
                return Sort.SEQUENCE
            case ast.Call() | ast.Attribute(attr="size"):
                return None
        return Sort.OTHER

    def may_be_number(self, node: ast.expr) -> bool:
        return stands_alone(node) and self.sort(node) in (Sort.WHOLE, Sort.FRACTION, None)

    def variables(self, *sorts: Sort | None) -> list[str]:
        return [n for n, sort in self.sorts.items() if sort in sorts and n.isidentifier()]

    def may_stand(self, node: ast.expr, name: str) -> bool:
        """No edit may put a list inside itself: NumPy would never finish reading it."""
        statement = self.source.statement(node)
        if self.sorts[name] is not Sort.SEQUENCE or not FILLING.search(self.text(statement)):
            return True
        from_here = self.text(Span(self.source.span(statement).start, len(self.source.bytes)))
        is_there = re.search(rf"\b{name}\b", self.text(statement))
        return not is_there and name not in FILLING.findall(from_here)

    def constants(self, node: ast.expr) -> Iterator[str]:
        match node:
            case ast.Constant(bool(value)):
                yield str(not value)
            case ast.Constant(int(value) | float(value)):
                others = [value - 1, value + 1, 0, 1, 2, -value]
                yield from (f"({other!r})" for other in others if other != value)
                yield from (f"{value:.1f}", "(-float('inf'))")
            case ast.Constant(str(value)):
                others_ = [*self.texts, "constant", "valid"]
                yield from (repr(text) for text in others_ if text != value)
            case ast.Attribute(attr="inf" | "nan"):
                yield from ("0", "float('inf')", "(-float('inf'))", "float('nan')")

    def operators(self, node: ast.expr) -> Iterator[str]:
        for left, operator, right in _operations(node):
            sign = SIGNS.get(type(operator), "")
            between = Span(self.source.span(left).end, self.source.span(right).start)
            for other in _other_signs(node, sign):
                swapped = self.text(between).replace(sign, f" {other} ", 1)
                yield f"({self.with_part(node, between, swapped)})"
                if isinstance(node, ast.BinOp):  # which may then bind more loosely, or not
                    yield self.with_part(node, between, swapped)
                    yield f"({self.bracketed(left)} {other} {self.bracketed(right)})"

    def leftovers(self, node: ast.expr) -> Iterator[str]:
        """A part of it, without the rest."""
        match node:
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case ast.BoolOp(_, parts) | ast.List([_] as parts, ast.Load()):
                pass
            case ast.Tuple(parts, ast.Load()) if isinstance(self.source.parents[node], ast.Return):
                pass
            case ast.UnaryOp(_, inner) | ast.Subscript(inner, _, ast.Load()):
                parts = [inner]
            case ast.Attribute(inner, "T"):
                parts = [inner]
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
        if name := getattr(node, "id", None) or getattr(node, "attr", None):
            others = {other for group in RELATIVES if name in group for other in group} - {name}
            is_variable = isinstance(node, ast.Name) and name in self.sorts
            for other in [] if is_variable else sorted(others):
                yield self.text(node).removesuffix(name) + other

    def exchanges(self, node: ast.expr) -> Iterator[str]:
        """Two parts, each in the other's place."""
        match node:
            case ast.Call(_, parts) | ast.Tuple(parts) | ast.List(parts):
                pass
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case _:
                return
        for first, second in itertools.combinations(parts[:6], 2):
            one, other = self.source.span(first), self.source.span(second)
            texts = [
                self.bracketed(p) if stands_alone(p) else self.text(p) for p in (second, first)
            ]
            swapped = self.text(Span(one.end, other.start)).join(texts)
            yield self.with_part(node, Span(one.start, other.end), swapped)

    def like_names(self, node: ast.expr) -> Iterator[str]:
        """Another variable that holds the same sort of thing."""
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            sort = self.sorts.get(node.id)
            names = self.variables(sort) if sort else self.variables(*Sort)
            yield from (name for name in names if name != node.id and self.may_stand(node, name))

    def places(self, node: ast.expr) -> Iterator[str]:
        """A variable for a fixed number, or another variable to keep a value in."""
        if isinstance(node, ast.Constant) or (
            isinstance(node, ast.Name) and not stands_alone(node)
        ):
            yield from self.variables(self.sort(node))
        if isinstance(node, ast.Tuple) and stands_alone(node):
            yield from (f"{array}.shape" for array in self.variables(Sort.ARRAY))

    def unlike_names(self, node: ast.expr) -> Iterator[str]:
        if isinstance(node, ast.Name) and node.id in self.sorts and stands_alone(node):
            others = self.variables(*set(Sort) - {self.sorts[node.id]})
            yield from (name for name in others if self.may_stand(node, name))
        elif isinstance(node, ast.Tuple | ast.Call | ast.Subscript) and stands_alone(node):
            others = self.variables(self.sort(node) or Sort.WHOLE)
            yield from (name for name in others if self.may_stand(node, name))

    def ones(self, node: ast.expr) -> Iterator[str]:
        if self.may_be_number(node) and not isinstance(node, ast.Constant):
            yield from (f"({self.bracketed(node)} {sign} 1)" for sign in "+-")

    def regroupings(self, node: ast.expr) -> Iterator[str]:
        """The same text, with brackets put in or taken out."""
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
                yield self.with_part(node, inside, f"({self.text(inside)})")

    def wrappings(self, node: ast.expr) -> Iterator[str]:
        """A clamp, a rounding or a reversal that was left out."""
        if isinstance(node, ast.Constant) or not stands_alone(node):
            return
        if self.may_be_number(node):
            inside = self.bracketed(node)
            yield from (f"max({inside}, 0)", f"int({inside})", f"(-{inside})", f"(2 * {inside})")
            yield from (f"(-(-{inside} // 1))", f"({inside} // 2)")
        if self.sort(node) in (Sort.ARRAY, Sort.SEQUENCE, None):
            yield from (wrapper.format(self.text(node)) for wrapper in ARRAY_WRAPPERS)
        if isinstance(node, ast.Compare | ast.BoolOp):
            yield f"(not {self.bracketed(node)})"
        if isinstance(node, ast.Call) and node.args and not node.keywords:
            called = ast.unparse(node.func).rpartition(".")[2]
            given = ", ".join(map(self.text, node.args))
            extras = self.variables(Sort.WHOLE) if called == "range" else KEYWORDS.get(called, [])
            given = f"0, {given}" if called == "range" and len(node.args) == 1 else given
            yield from (f"{self.text(node.func)}({given}, {extra})" for extra in extras)

    def names_in_slice(self, node: ast.expr) -> Iterator[str]:
        """Another variable at both ends at once."""
        for name in repeated(node) if isinstance(node, ast.Slice) else []:
            others = self.variables(self.sorts.get(name, Sort.WHOLE))
            yield from (renamed(self.text(node), name, other) for other in others if other != name)

    def both_ends(self, node: ast.expr) -> Iterator[str]:
        """Of a slice: a shift or a stride that is left out twice, or an end at -0."""
        if not isinstance(node, ast.Slice):
            return
        if node.upper:
            yield self.with_part(node, node.upper, f"({self.text(node.upper)} or None)")
        elif node.lower:
            lower = self.bracketed(node.lower)
            ends = (f"{lower} + {name}" for name in self.variables(Sort.WHOLE))
            yield from (
                self.text(node).replace(":", f":{end}", 1) for end in ends if ":" not in lower
            )
        if not node.step:
            yield from (f"{self.text(node)}:{step}" for step in self.variables(Sort.WHOLE))
        for name, sign in itertools.product(repeated(node), "*-+"):
            for other in [*self.variables(Sort.WHOLE), "1"]:
                yield renamed(self.text(node), name, f"({name} {sign} {other})")

    def unused_terms(self, node: ast.expr) -> Iterator[str]:
        """A variable that nothing reads is the likeliest to have been left out."""
        return self._terms(node, self.unread)

    def terms(self, node: ast.expr) -> Iterator[str]:
        return self._terms(node, self.sorts.keys() - self.unread)

    def _terms(self, node: ast.expr, among: Set[str]) -> Iterator[str]:
        """A term or a factor that was left out."""
        if not (among and stands_alone(node)):
            return
        inside = self.bracketed(node)
        for name in filter(among.__contains__, self.variables(Sort.WHOLE)):
            if self.may_be_number(node):
                yield from (f"({inside} {sign} {name})" for sign in ("+", "*", "-", "//", "%"))
                yield from (f"({name} - {inside})", f"min({inside}, {name})")
        for name in filter(among.__contains__, self.variables(Sort.ARRAY)):
            if self.sort(node) in (Sort.ARRAY, None):
                yield f"({inside} * {name})"


def repeated(node: ast.AST) -> list[str]:
    used = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
    return [name for name in dict.fromkeys(used) if used.count(name) > 1]


def renamed(text: str, name: str, new: str) -> str:
    return re.sub(rf"(?<![\w.]){name}\b(?!=[^=])", new, text)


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
