"""Read a line of the derivation: one formula, or several sides with `=` between them."""

import re
import unicodedata
from typing import NamedTuple

from padgrade.judge.formula import FormulaError, Node, check_size, parse, respelled

EQUALS = re.compile(r"[:&=]?=")
FINAL_PUNCTUATION = re.compile(r"[\s.。,、;:!?$`]+\Z")
WORD = re.compile(r"[^\W\d]\w*")

# Alone on one side, these words mean a symbol. Any other word is the student's name for the answer.
MEANINGS = {
    "windows": "n_o",
    "outputs": "n_o",
    "padding": "p",
    "kernel": "k",
    "stride": "s",
    "remainder": "r",
}


class Side(NamedTuple):
    text: str
    tree: Node


class Line(NamedTuple):
    """The sides that say something. Those that only name the step's subject are left out."""

    sides: list[Side]  # at least one; the last is the answer
    names_subject: bool


def read_line(typed: str, subject: str) -> Line:
    """`subject` is the symbol that the step asks for.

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
        _side(piece, is_last=place == len(pieces) - 1)
        for place, piece in enumerate(pieces)
        if not names[place]
    ]
    return Line(sides, any(names))


def _side(piece: str, is_last: bool) -> Side:
    text = respelled(piece)
    return Side(text, parse(MEANINGS.get(text, piece), end="" if is_last else "="))


def _is_name(piece: str, subject: str) -> bool:
    """Whether a side is the subject's symbol, or words that mean nothing else."""
    if piece.strip() == "N" and subject == "n_o":  # the usual letter for a count
        return True
    text = respelled(piece)
    if tree := _read(MEANINGS.get(text, piece)):
        return tree == Node(subject)
    words = text.split()
    return bool(words) and all(WORD.fullmatch(word) and not _read(word) for word in words)


def _read(text: str) -> Node | None:
    try:
        return parse(text)
    except FormulaError:
        return None
