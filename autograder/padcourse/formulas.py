"""Read a typed formula into a tree, evaluate it exactly, and typeset it. Nothing is `eval`ed.

line    = sum ("=" sum)*
sum     = product (("+" | "-") product)*
product = signed (("*" | "x" | "/" | "//" | "%" | nothing at all) signed)*
signed  = ("-" | "+")* atom
atom    = number | symbol | bracketed sum | function "(" sum ("," sum)* ")" | frac (sum) (sum)
"""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from padlib.language import _

# There are no powers, so these limits also bound the size of any number that can come up.
MAX_CHARACTERS = 200
MAX_DIGITS = 6
MAX_NESTING = 20

SYMBOLS = {"n": "n_i", "n_o": "n_o", "p": "p_i", "k": "k", "s": "s", "r": "r"}  # with their LaTeX
FUNCTIONS = ("ceil", "floor", "max", "min", "abs", "int", "mod", "ceil_div")
BRACKETS = {"(": ")", "⌈": "⌉", "⌊": "⌋"}
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
    "negate": operator.neg,
    "ceil": math.ceil,
    "floor": math.floor,
    "max": max,
    "min": min,
    "abs": abs,
    "int": math.trunc,
}

# Other ways to write the same thing, applied in this order.
SPELLINGS = {
    # LaTeX in an ordinary Python string: "\frac" starts with a form feed, and so on.
    r"\f(?=rac)": r"\\f",
    r"\r(?=ceil|floor|ight)": r"\\r",
    r"\t(?=imes|frac)": r"\\t",
    r"\x08(?=mod)": r"\\b",
    r"(?:\\t|\t)ext\{([\w ]+)\}": r" \1 ",
    r"\\left|\\right|\\[,;! ]|[$`\u200b\ufeff]|\b(?:math|np|numpy)\.": " ",
    r"\\lceil": "⌈",
    r"\\rceil": "⌉",
    r"\\lfloor": "⌊",
    r"\\rfloor": "⌋",
    r"\\times|\\cdot|[×·⋅∗✕•]": "*",
    r"\\[dt]?frac *(\d) *(\d)": r"frac(\1)(\2)",  # LaTeX takes one digit at a time
    r"\\[dt]?frac": "frac",
    r"\\b?mod": " mod ",
    r"\\(?=max|min)": " ",
    r"[−–—‐]": "-",
    r"[÷∕⁄]": "/",
    r"、": ",",
    r"_\{(\w+)\}": r"_\1",
    r"[\[{]": "(",
    r"[\]}]": ")",
    r"(max|min)imum": r"\1",
    r"ceiling": "ceil",
    r"n0\b": "n_o",
    r"\(\s*mod\s+(\w+)\s*\)": r" mod \1 ",
}
ALIASES = {"n_i": "n", "n_in": "n", "ni": "n", "p_i": "p", "pi": "p"}
ALIASES |= {"no": "n_o", "n_out": "n_o", "n_0": "n_o"}
_WORDS = sorted([*FUNCTIONS, "frac", "x", *SYMBOLS, *ALIASES], key=len, reverse=True)
_WORD = re.compile("|".join(_WORDS))

EQUALS = re.compile(r"[:&=]?=")
FINAL_PUNCTUATION = re.compile(r"[\s.。,、;:!?$`]+\Z")
ANY_WORD = re.compile(r"[^\W\d]\w*")

# Alone on one side, these words mean a symbol. Any other word is the student's name for the answer.
MEANINGS = {
    "windows": "n_o",
    "outputs": "n_o",
    "padding": "p",
    "kernel": "k",
    "stride": "s",
    "remainder": "r",
}


class FormulaError(ValueError):
    """A formula that cannot be read. The message is for the student."""


class Node(NamedTuple):
    """An operation with its operands, or a leaf: a symbol or a number, with none."""

    head: str
    operands: tuple["Node", ...] = ()

    def heads(self) -> set[str]:
        """Return every operation, symbol and number in it."""
        return {self.head}.union(*(operand.heads() for operand in self.operands))

    def evaluate(self, values: Mapping[str, int]) -> Any:
        """Return its exact value, as an integer or a Fraction."""
        if not self.operands:
            return values[self.head] if self.head in SYMBOLS else _number(self.head)
        return OPERATIONS[self.head](*[operand.evaluate(values) for operand in self.operands])

    def latex(self) -> str:
        """Return it as LaTeX."""
        parts = [operand.latex() for operand in self.operands]

        def bracketed(i: int, *loose: str) -> str:
            return rf"\left({parts[i]}\right)" if self.operands[i].head in loose else parts[i]

        match self.head:
            case "+" | "-":
                right = bracketed(1, "+", "-", "negate", "%")
                return f"{bracketed(0, '%')} {self.head} {right}"
            case "*" | "%":
                sign = r"\cdot" if self.head == "*" else r"\bmod"
                right = bracketed(1, "+", "-", "negate", "%", "*")
                return f"{bracketed(0, '+', '-', '%')} {sign} {right}"
            case "/":
                return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"
            case "//":
                return Node("floor", (Node("/", self.operands),)).latex()
            case "negate":
                return f"-{bracketed(0, '+', '-', 'negate')}"
            case "ceil" | "floor":
                return rf"\left\l{self.head} {parts[0]} \right\r{self.head}"
            case "abs":
                return rf"\left| {parts[0]} \right|"
            case "int":
                return rf"\operatorname{{int}}\left({parts[0]}\right)"
            case "max" | "min":
                return rf"\{self.head}\left({', '.join(parts)}\right)"
        return SYMBOLS.get(self.head, self.head)


def _number(text: str) -> int | Fraction:
    return Fraction(text) if "." in text else int(text)


def parse(text: str, end: str = "") -> Node:
    """Read a formula as people type it. `end` is what came after it, for an error to name.

    >>> parse("s(⌈n_i/s⌉ − 1) + k - n").evaluate({"n": 7, "k": 3, "s": 2})
    2
    """
    reader = _Reader([*_tokens(respelled(text)), end])
    tree = reader.sum(depth=0)
    if reader.next != end:
        raise reader.surprise(_("an operator or the end"))
    return tree


def check_size(text: str) -> None:
    """Refuse what could take long to read or to evaluate."""
    if len(text) > MAX_CHARACTERS:
        words = _("It is over {most} characters long. A step needs under 60.")
        raise FormulaError(words.format(most=MAX_CHARACTERS))
    if re.search(r"\*\s*\*|[\^⁰¹²³⁴-⁹]", text + unicodedata.normalize("NFKC", text)):
        raise FormulaError(_("It has a power. No step needs one, so powers are refused."))


def respelled(text: str) -> str:
    """Return the text in the usual spelling.

    >>> respelled("S × [n_{o} − 1]")
    's * (n_o - 1)'
    """
    text = unicodedata.normalize("NFKC", text).lower()
    for spelling, usual in SPELLINGS.items():
        text = re.sub(spelling, usual, text)
    return " ".join(text.split())


def _tokens(text: str) -> Iterator[str]:
    for token in re.findall(r"[0-9]+(?:\.[0-9]+)?|[a-z_](?:_0|[a-z_])*|//|\S", text):
        if token[0] in "0123456789":
            if len(token) > MAX_DIGITS:
                too_long = _("It has a number of over {most} digits. Use symbols.")
                raise FormulaError(too_long.format(most=MAX_DIGITS))
            yield token
        elif token in ("if", "else"):
            advice = _("Write one expression, without if and else. max(a, b) is allowed.")
            raise FormulaError(advice)
        elif token[0].isalpha() or token[0] == "_":
            words = _WORD.findall(token)  # "sn_o" is s times n_o
            if "".join(words) != token:
                unknown = _("'{word}' is not a symbol or a function that I know.")
                raise FormulaError(unknown.format(word=token))
            yield from (ALIASES.get(word, word) for word in words)
        else:
            yield token


class _Reader:
    """One method for each rule of the grammar at the top of this file."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = ["", *reversed(tokens)]  # "" marks the end

    @property
    def next(self) -> str:
        return self.tokens[-1]

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.surprise(f"'{token}'")
        self.tokens.pop()

    def surprise(self, wanted: str) -> FormulaError:
        if not self.next:
            return FormulaError(_("It ends where {wanted} should come.").format(wanted=wanted))
        words = _("It has {found} where {wanted} should come.")
        return FormulaError(words.format(found=repr(self.next), wanted=wanted))

    def sum(self, depth: int) -> Node:
        tree = self.product(depth)
        while self.next in ("+", "-"):
            tree = Node(self.tokens.pop(), (tree, self.product(depth)))
        return tree

    def product(self, depth: int) -> Node:
        tree = self.signed(depth)
        while True:
            if self.next in ("*", "x", "/", "//", "%", "mod"):
                head = self.tokens.pop().replace("mod", "%").replace("x", "*")
            elif self.next in BRACKETS or self.next[:1].isalpha():
                head = "*"
            else:
                return tree
            tree = Node(head, (tree, self.signed(depth)))

    def signed(self, depth: int) -> Node:
        if depth > MAX_NESTING:
            words = _("It is nested more than {most} deep. Simplify it.")
            raise FormulaError(words.format(most=MAX_NESTING))
        if self.next not in ("+", "-"):
            return self.atom(depth + 1)
        sign, operand = self.tokens.pop(), self.signed(depth + 1)
        return Node("negate", (operand,)) if sign == "-" else operand

    def atom(self, depth: int) -> Node:
        token = self.next
        if token in SYMBOLS or re.match("[0-9]", token):
            return Node(self.tokens.pop())
        if token in BRACKETS:
            self.tokens.pop()
            inside = self.sum(depth)
            self.expect(BRACKETS[token])
            return inside if token == "(" else Node("ceil" if token == "⌈" else "floor", (inside,))
        if token == "frac":
            self.tokens.pop()
            return Node("/", (self.signed(depth), self.signed(depth)))
        if token in FUNCTIONS:
            return self.function(self.tokens.pop(), depth)
        raise self.surprise(_("a number, a symbol or a bracket"))

    def function(self, name: str, depth: int) -> Node:
        self.expect("(")
        operands = [self.sum(depth)]
        while self.next == ",":
            self.tokens.pop()
            operands.append(self.sum(depth))
        self.expect(")")
        if name in ("max", "min"):
            if len(operands) < 2:
                words = _("{function} needs two values, with a comma between them.")
                raise FormulaError(words.format(function=name))
        elif len(operands) != 1 + (pair := name in ("mod", "ceil_div")):
            words = _("{function} takes two values.") if pair else _("{function} takes one value.")
            raise FormulaError(words.format(function=name))
        if name == "ceil_div":
            return Node("ceil", (Node("/", tuple(operands)),))
        return Node("%" if name == "mod" else name, tuple(operands))


class Side(NamedTuple):
    """One side of an equation."""

    text: str
    tree: Node


class Line(NamedTuple):
    """The sides that say something. Those that only name the step's subject are left out."""

    sides: list[Side]  # at least one; the last is the answer
    names_subject: bool


def read_line(typed: str, subject: str) -> Line:
    """Read a formula, or several with `=` between them. The step asks for the symbol `subject`.

    >>> line = read_line("p = k - (s - 0) = k - s.", "p")
    >>> [side.text for side in line.sides], line.names_subject
    (['k - (s - 0)', 'k - s'], True)
    """
    check_size(typed)
    text = FINAL_PUNCTUATION.sub("", unicodedata.normalize("NFKC", typed))
    pieces = EQUALS.split(text)
    names = [_is_name(piece, subject) for piece in pieces]
    names[0] |= not respelled(pieces[0])  # "= ..." carries on from the question
    if all(names):
        return Line([_side(pieces[-1], is_last=True)], names_subject=True)
    sides = [
        _side(piece, is_last=index == len(pieces) - 1)
        for index, piece in enumerate(pieces)
        if not names[index]
    ]
    return Line(sides, any(names))


def _side(piece: str, is_last: bool) -> Side:
    text = respelled(piece)
    return Side(text, parse(MEANINGS.get(text, piece), end="" if is_last else "="))


def _is_name(piece: str, subject: str) -> bool:
    """Return whether a side is the subject's symbol, or words that mean nothing else."""
    if piece.strip() == "N" and subject == "n_o":  # the usual letter for a count
        return True
    text = respelled(piece)
    if tree := _read(MEANINGS.get(text, piece)):
        return tree == Node(subject)
    words = text.split()
    return bool(words) and all(ANY_WORD.fullmatch(word) and not _read(word) for word in words)


def _read(text: str) -> Node | None:
    try:
        return parse(text)
    except FormulaError:
        return None
