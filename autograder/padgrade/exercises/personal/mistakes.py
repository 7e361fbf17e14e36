"""The usual ways to get one's own rule wrong. Most are a rule that differs from it in one part.

Two slips can give the same numbers, so each explanation says what the answer does.
"""

from collections.abc import Callable
from typing import Any

import padlib
from padgrade.authoring.model import Mistake
from padgrade.exercises.personal.rules import EDGE, WRAP, Rule
from padlib.language import N_

Wrong = Callable[..., Any]
Total = Callable[[int, int, int], int]

RULE = N_("Get your rule")
SIZE = N_("How many outputs?")
WINDOWS = N_("How many windows fit?")
CEILING = N_("Undo the ceiling")
CASES = N_("Two cases")
SPLIT = N_("Share out the total")
CODE = N_("From formulas to code")

# By id: the section to read again, and what to say.
WORDS = {
    "rule-is-tensorflows": (
        RULE,
        N_(
            "That is TensorFlow's rule, not yours. The method carries over from the earlier "
            "lessons, but their formulas do not."
        ),
    ),
    "rule-no-extra-cells": (
        SIZE,
        N_("That is what your rule would give if it did not pretend that the input is longer."),
    ),
    "rule-no-more-outputs": (
        SIZE,
        N_("That is what your rule would give with one output for each block, and none more."),
    ),
    "rule-short-block-dropped": (
        SIZE,
        N_("You count the full blocks only. A short last block gets an output too."),
    ),
    "rule-outputs-as-cells": (
        SIZE,
        N_(
            "You add the further outputs as if they were cells, before cutting into blocks. They "
            "come after the blocks have been counted."
        ),
    ),
    "rule-cells-as-outputs": (
        SIZE,
        N_(
            "You add the pretend cells as if they were outputs. They make the input longer, before "
            "it is cut into blocks."
        ),
    ),
    "rule-no-dilation": (
        WINDOWS,
        N_("That would be right if a window's taps were side by side. Yours are spread out."),
    ),
    "rule-gaps-too-wide": (
        WINDOWS,
        N_(
            "That would be right if the taps were one cell further apart. Your rule gives the "
            "step from one tap to the next, and not the number of cells between them."
        ),
    ),
    "rule-gap-after-last-tap": (
        WINDOWS,
        N_(
            "That would be right if a window went on for one more gap after its last tap. It "
            "stops at that tap: k taps have only k - 1 gaps between them."
        ),
    ),
    "rule-window-one-short": (
        WINDOWS,
        N_(
            "That would be right if a window were one cell shorter. It covers both its first "
            "tap and its last."
        ),
    ),
    "rule-padding-twice": (
        WINDOWS,
        N_("You added p twice. It is already the total for both sides."),
    ),
    "rule-one-window-short": (
        WINDOWS,
        N_("You are always one short. The first window needs no move, and it counts too."),
    ),
    "rule-least-for-greatest": (
        CEILING,
        N_("That is the least total that gives your size. Your rule takes the greatest."),
    ),
    "rule-greatest-for-least": (
        CEILING,
        N_("That is the greatest total that gives your size. Your rule takes the least."),
    ),
    "rule-total-one-over": (
        CEILING,
        N_("Your total is always 1 too high. Check the 1s, in the window's span and on the tread."),
    ),
    "rule-total-stride-over": (
        CEILING,
        N_("Your total is one whole stride too high, which lets in one window too many."),
    ),
    "rule-total-stride-under": (
        CEILING,
        N_("Your total is one whole stride too low, which leaves one window too few."),
    ),
    "rule-total-lacks-extra": (
        CASES,
        N_(
            "Your total is short by just the pretend cells. They count towards the blocks, but "
            "the input does not have them, so padding must make them up."
        ),
    ),
    "rule-divisible-case-only": (
        CASES,
        N_("That is the total for r = 0. With a remainder the last block is short, by s - r."),
    ),
    "rule-remainder-case-only": (
        CASES,
        N_(
            "Where r is 0 your total is one stride too high, as if the last block were empty. "
            "It is full."
        ),
    ),
    "rule-remainder-of-n": (
        CASES,
        N_(
            "That is the total for the remainder of n itself. Your rule cuts the longer, pretend "
            "input into blocks, so that is the remainder that counts."
        ),
    ),
    "rule-split-in-half": (
        SPLIT,
        N_("The total is right, but you split it in half. That is TensorFlow's rule, not yours."),
    ),
    "rule-rounded-other-way": (
        SPLIT,
        N_("The share is right, but it is rounded the other way from your rule's."),
    ),
    "rule-sides-swapped": (
        SPLIT,
        N_("You put before the input what your rule puts after it."),
    ),
    "rule-rounded-too-soon": (
        SPLIT,
        N_("You round after dividing, and then multiply. Multiply first, and round only once."),
    ),
    "rule-zero-fill": (
        CODE,
        N_("The windows are right, but the padding holds zeros. Your rule fills it otherwise."),
    ),
    "rule-other-fill": (
        CODE,
        N_("The windows are right, but the padding does not hold what your rule puts there."),
    ),
    "rule-taps-side-by-side": (
        CODE,
        N_("The padding is right, but each window reads cells that are side by side."),
    ),
    "rule-kernel-flipped": (
        CODE,
        N_("You flip the kernel. As in lesson 06, its first tap goes on the window's first cell."),
    ),
}


def _mistake(id: str, wrong: Wrong) -> Mistake:
    section, explanation = WORDS[id]
    return Mistake(id, explanation, wrong, see=("11", section))


def _listed(*pairs: tuple[str, Wrong]) -> list[Mistake]:
    return [_mistake(id, wrong) for id, wrong in pairs]


def of_size(rule: Rule) -> list[Mistake]:
    both = rule.extra + rule.more
    return _listed(
        ("rule-is-tensorflows", padlib.same_output_size),
        ("rule-no-extra-cells", rule._replace(extra=0).size),
        ("rule-no-more-outputs", rule._replace(more=0).size),
        ("rule-short-block-dropped", lambda n, s: rule.size(n, s) - bool(rule.remainder(n, s))),
        ("rule-outputs-as-cells", rule._replace(extra=both, more=0).size),
        ("rule-cells-as-outputs", rule._replace(extra=0, more=both).size),
    )


def of_windows(rule: Rule) -> list[Mistake]:
    def counted(dilation: int = rule.dilation, longer: int = 0, times: int = 1) -> Wrong:
        """With windows that are `longer` by some cells, and the padding added several `times`."""
        other = rule._replace(dilation=dilation)
        return lambda n, k, s, p: len(other.windows(n + times * p - longer, k, s))

    return _listed(
        ("rule-is-tensorflows", counted(dilation=1)),
        ("rule-gaps-too-wide", counted(dilation=rule.dilation + 1)),
        ("rule-gap-after-last-tap", counted(longer=rule.dilation - 1)),
        ("rule-window-one-short", counted(longer=-1)),
        ("rule-padding-twice", counted(times=2)),
        ("rule-one-window-short", lambda *case: counted()(*case) - 1),
    )


def of_total(rule: Rule) -> list[Mistake]:
    """TensorFlow's formula is given the student's own n_o, as it would be if they typed it."""
    tensorflows = rule._replace(dilation=1, greatest=False).total
    return _listed(("rule-is-tensorflows", tensorflows), *_wrong_totals(rule))


def of_a_case(rule: Rule) -> list[Mistake]:
    """For the two steps that may use r but not n."""
    tensorflows = rule._replace(extra=0, more=0, dilation=1, greatest=False)
    unclamped = with_same_remainder(rule, tensorflows)
    return _listed(
        ("rule-is-tensorflows", lambda *case: max(unclamped(*case), 0)),
        ("rule-is-tensorflows", unclamped),
        *_wrong_totals(rule),
        *_wrong_cases(rule),
    )


def of_before(rule: Rule) -> list[Mistake]:
    return _listed(("rule-is-tensorflows", lambda p: p // 2), *_wrong_shares(rule))


def of_padding(rule: Rule) -> list[Mistake]:
    def with_total(total: Total) -> Wrong:
        return lambda *case: rule.shared_out(total(*case))

    def with_share(before: Wrong) -> Wrong:
        return lambda *case: (first := before(total := rule.total(*case)), total - first)

    def of_n(n: int, k: int, s: int) -> int:
        return rule.total(n + rule.extra * (s - 1), k, s)  # whose r is n mod s

    def as_if_empty(n: int, k: int, s: int) -> int:
        return rule.total(n, k, s) + (0 if rule.remainder(n, s) else s)

    totals = [
        *_wrong_totals(rule),
        *_wrong_cases(rule),
        ("rule-remainder-of-n", of_n),
        ("rule-remainder-case-only", as_if_empty),
    ]
    shares = [("rule-split-in-half", lambda p: p // 2), *_wrong_shares(rule)]
    return _listed(
        ("rule-is-tensorflows", padlib.same_padding),
        *((id, with_total(total)) for id, total in totals),
        *((id, with_share(before)) for id, before in shares),
    )


def of_conv(rule: Rule) -> list[Mistake]:
    def side_by_side(x: Any, w: Any, s: int) -> list[Any]:
        return rule._replace(dilation=1).slide(rule.padded(x, len(w), s), w, s)

    return _listed(
        ("rule-is-tensorflows", lambda x, w, s: padlib.conv(x, w, s, "SAME")),
        ("rule-zero-fill", rule._replace(fill=0).conv),
        *(("rule-other-fill", rule._replace(fill=fill).conv) for fill in (EDGE, WRAP)),
        ("rule-taps-side-by-side", side_by_side),
        ("rule-taps-side-by-side", lambda x, w, s: side_by_side(x, w, s)[: rule.size(len(x), s)]),
        ("rule-kernel-flipped", lambda x, w, s: rule.conv(x, w[::-1], s)),
    )


def with_same_remainder(rule: Rule, other: Rule) -> Total:
    """The other rule's total, on an input that leaves it the r that `n` leaves this one."""
    return lambda n, k, s: other.total(n + rule.extra + other.extra * (s - 1), k, s)


def _wrong_totals(rule: Rule) -> list[tuple[str, Total]]:
    other_end = "rule-least-for-greatest" if rule.greatest else "rule-greatest-for-least"
    return [
        (other_end, rule._replace(greatest=not rule.greatest).total),
        ("rule-no-dilation", rule._replace(dilation=1).total),
        ("rule-gaps-too-wide", rule._replace(dilation=rule.dilation + 1).total),
        ("rule-total-one-over", _off_by(rule, 1)),
        ("rule-gap-after-last-tap", _off_by(rule, rule.dilation - 1)),
        ("rule-window-one-short", _off_by(rule, -1)),
        ("rule-total-stride-over", rule._replace(more=rule.more + 1).total),
        ("rule-total-stride-under", rule._replace(more=rule.more - 1).total),
    ]


def _wrong_cases(rule: Rule) -> list[tuple[str, Total]]:
    return [
        ("rule-no-more-outputs", rule._replace(more=0).total),
        ("rule-total-lacks-extra", _off_by(rule, -rule.extra)),
        ("rule-divisible-case-only", lambda n, k, s: rule.total(rule.extra * (2 * s - 1), k, s)),
    ]


def _wrong_shares(rule: Rule) -> list[tuple[str, Wrong]]:
    split = rule.split
    one_part = rule._replace(split=split._replace(top=1))
    other_way = rule._replace(split=split._replace(rounds_up=not split.rounds_up))
    return [
        ("rule-rounded-other-way", other_way.before),
        ("rule-sides-swapped", lambda p: p - rule.before(p)),
        ("rule-rounded-too-soon", lambda p: split.top * one_part.before(p)),
    ]


def _off_by(rule: Rule, cells: int) -> Total:
    return lambda *case: rule.total(*case) + cells
