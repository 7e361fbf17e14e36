"""Find a slice such as `x[p:-p]` that is empty because `p` is 0."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from padgrade.diagnosis.diagnoser import WrongAnswer
from padgrade.diagnosis.expression_edits import Source
from padgrade.diagnosis.workbench.records import EditedCode, Location

MAX_CASES = 4  # that are tried, each with other settings


class EmptySlice(NamedTuple):
    """A slice that ends at minus zero on one case."""

    at: Location
    text: str
    end: str
    case: int  # its index


def empty_slice(answer: WrongAnswer, indices: Sequence[int]) -> EmptySlice | None:
    """Return the first slice for which `end or None` in place of `end` changes what a case does."""
    texts = [function.source for function in answer.code.functions]
    for function, source in enumerate(map(Source, texts) if answer.code.only_computes else ()):
        slices = [n for n in ast.walk(source.tree) if isinstance(n, ast.Slice) and _counts_back(n)]
        for line in sorted({node.lineno for node in slices}):
            own = [node for node in slices if node.lineno == line]
            edited = [*texts[:function], _allowing_zero(source, own), *texts[function + 1 :]]
            for index in indices[:MAX_CASES]:
                versions = [EditedCode(texts), EditedCode(edited)]
                before, after = answer.run([answer.key.cases[index]], None, versions)
                if repr(before.outcomes) != repr(after.outcomes):
                    text, end = source.text(own[0]), source.text(own[0].upper or own[0])
                    return EmptySlice(Location(function, line), text, end, index)
    return None


def _counts_back(node: ast.Slice) -> bool:
    """Return whether a slice's end is counted from the back, by a variable."""
    if not node.upper:
        return False
    has_variable = any(isinstance(part, ast.Name) for part in ast.walk(node.upper))
    return has_variable and ast.unparse(node.upper).startswith("-")


def _allowing_zero(source: Source, slices: list[ast.Slice]) -> str:
    text = source.bytes
    for start, end in sorted((source.span(n.upper) for n in slices if n.upper), reverse=True):
        text = b"%s(%s or None)%s" % (text[:start], text[start:end], text[end:])
    return text.decode()
