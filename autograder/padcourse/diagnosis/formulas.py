"""Explain a wrong formula, and find the part of it that one small edit would fix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from padcourse.diagnosis import results
from padcourse.formulas import SYMBOLS, Node, Side
from padgrade.authoring.keys import Key
from padgrade.diagnosis.explain import with_findings
from padgrade.judge.judging import failures, recognise
from padgrade.judge.outcome import Outcome
from padgrade.judge.verdict import Finding, FindingKind, Verdict
from padlib.language import _

RELATIVES = [("+", "-", "*", "//", "/", "%"), ("max", "min"), ("ceil", "floor", "int", "abs")]
ZERO, ONE = Node("0"), Node("1")
MAX_NODES = 60


def explain_formula(
    verdict: Verdict,
    key: Key,
    outcomes: Sequence[Outcome],
    side: Side,
    symbols: Sequence[str],
    is_right: Callable[[Node], bool],
    is_personal: bool,
) -> Verdict:
    """Return the same verdict, with findings."""
    found: list[Finding] = []
    known, _index = recognise(key, outcomes) or (None, None)
    if known:
        verdict = replace(verdict, advice=known.mistake.advice(side.text))
    else:
        found += results.findings(key, outcomes, failures(key, outcomes), symbols, is_personal)
    # A personal formula is a long sum, which an edit of a term that is right may also fix.
    if not is_personal and (part := _part_at_fault(side.tree, symbols, is_right)):
        words = _("Look at `{part}`. One small change there makes the step true.")
        text = words.format(part=as_typed(part))
        found.append(Finding(FindingKind.LINE, "a slip in a formula", text, is_fix=True))
    return with_findings(verdict, found)


def _part_at_fault(
    tree: Node, symbols: Sequence[str], is_right: Callable[[Node], bool]
) -> Node | None:
    parts = list(_parts(tree, tree))
    for edits in (_changes, _additions) if len(parts) <= MAX_NODES else ():
        for path, node, shown in parts:
            if any(is_right(_replaced(tree, path, other)) for other in edits(node, symbols)):
                return shown
    return None


def _parts(node: Node, parent: Node, *path: int) -> Iterator[tuple[Sequence[int], Node, Node]]:
    """Yield the path to each part, the part, and what to point to. Inner ones come first."""
    for index, operand in enumerate(node.operands):
        yield from _parts(operand, node, *path, index)
    yield path, node, node if node.operands else parent


def _replaced(node: Node, path: Sequence[int], new: Node) -> Node:
    if not path:
        return new
    operands = list(node.operands)
    operands[path[0]] = _replaced(operands[path[0]], path[1:], new)
    return Node(node.head, tuple(operands))


def _changes(node: Node, symbols: Sequence[str]) -> Iterator[Node]:
    yield from node.operands
    yield node._replace(operands=node.operands[::-1])
    yield from (node._replace(head=head) for own in RELATIVES if node.head in own for head in own)
    if not node.operands:
        yield from map(Node, [*symbols, "0", "1", "2"])


def _additions(node: Node, symbols: Sequence[str]) -> Iterator[Node]:
    yield Node("max", (node, ZERO))
    yield from (Node(head, (node,)) for head in ("ceil", "floor", "negate"))
    yield from (Node(sign, (node, other)) for other in (ONE, *map(Node, symbols)) for sign in "+-*")


def as_typed(node: Node) -> str:
    """Return a formula as a student would type it.

    >>> as_typed(Node("max", (Node("*", (Node("s"), Node("-", (Node("k"), ONE)))), ZERO)))
    'max(s * (k - 1), 0)'
    """
    parts = list(map(as_typed, node.operands))
    if node.head in SYMBOLS or not parts:
        return node.head
    if node.head.isalpha() and node.head != "negate":
        return f"{node.head}({', '.join(parts)})"
    for index, operand in enumerate(node.operands):
        is_sum = operand.head in ("+", "-") and (index or node.head not in ("+", "-"))
        is_divisor = index and operand.head in RELATIVES[0] and node.head not in ("+", "-")
        parts[index] = f"({parts[index]})" if is_sum or is_divisor else parts[index]
    return f"-{parts[0]}" if node.head == "negate" else f" {node.head} ".join(parts)
