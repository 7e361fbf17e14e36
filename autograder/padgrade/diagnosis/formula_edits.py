"""Find the part of a wrong formula that one small edit would mend."""

from collections.abc import Callable, Iterator, Sequence

from padgrade.judge.formula import SYMBOLS, Node
from padgrade.judge.verdict import Finding, Found
from padlib.language import _

RELATIVES = [("+", "-", "*", "//", "/", "%"), ("max", "min"), ("ceil", "floor", "int", "abs")]
ZERO, ONE = Node("0"), Node("1")
MAX_NODES = 60


def part_at_fault(
    tree: Node, symbols: Sequence[str], is_right: Callable[[Node], bool]
) -> Finding | None:
    places = list(_places(tree, lambda node: node, tree))
    for edits in (_changes, _additions) if len(places) <= MAX_NODES else ():
        for node, rebuilt, shown in places:
            if any(is_right(rebuilt(other)) for other in edits(node, symbols)):
                words = _("Look at `{part}`. One small change there makes the step true.")
                return Finding(
                    Found.LINE, "a slip in a formula", words.format(part=typed(shown)), mends=True
                )
    return None


def _places(
    node: Node, rebuilt: Callable[[Node], Node], parent: Node
) -> Iterator[tuple[Node, Callable[[Node], Node], Node]]:
    """Each part, inner ones first, with what puts another in its place, and what to point to."""
    for place, operand in enumerate(node.operands):

        def with_operand(other: Node, place: int = place) -> Node:
            return rebuilt(
                Node(node.head, (*node.operands[:place], other, *node.operands[place + 1 :]))
            )

        yield from _places(operand, with_operand, node)
    yield node, rebuilt, node if node.operands else parent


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


def typed(node: Node) -> str:
    """
    >>> typed(Node("max", (Node("*", (Node("s"), Node("-", (Node("k"), ONE)))), ZERO)))
    'max(s * (k - 1), 0)'
    """
    parts = list(map(typed, node.operands))
    if node.head in SYMBOLS or not parts:
        return node.head
    if node.head.isalpha() and node.head != "negate":
        return f"{node.head}({', '.join(parts)})"
    for place, operand in enumerate(node.operands):
        is_sum = operand.head in ("+", "-") and (place or node.head not in ("+", "-"))
        is_divisor = place and operand.head in RELATIVES[0] and node.head not in ("+", "-")
        parts[place] = f"({parts[place]})" if is_sum or is_divisor else parts[place]
    return f"-{parts[0]}" if node.head == "negate" else f" {node.head} ".join(parts)
