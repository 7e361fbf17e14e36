"""The usual ways to get one's own rule wrong. Most are a rule that differs from it in one part."""

from collections.abc import Callable
from typing import Any

import numpy as np

import padlib
from padcourse.exercises.catalogue import CATALOGUE, known
from padcourse.exercises.personal.rules import Rule, Split
from padgrade.authoring.model import Mistake

Wrong = Callable[..., Any]
Total = Callable[[int, int, int], int]


def _listed(*pairs: tuple[str, Wrong]) -> list[Mistake]:
    return [known(id, wrong) for id, wrong in pairs]


def of_size(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_size`."""
    both = rule.extra + rule.more
    short_block = "rule-short-or-inside" if rule.more == 1 else "rule-short-block-dropped"
    return _listed(
        ("rule-is-tensorflows", padlib.same_output_size),
        ("rule-no-extra-cells", rule._replace(extra=0).size),
        ("rule-no-more-outputs", rule._replace(more=0).size),
        (short_block, lambda n, s: rule.size(n, s) - bool(rule.remainder(n, s))),
        ("rule-outputs-as-cells", rule._replace(extra=both, more=0).size),
        ("rule-cells-as-outputs", rule._replace(extra=0, more=both).size),
        ("rule-numbers-swapped", rule._replace(extra=rule.more, more=rule.extra).size),
    )


def of_windows(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_windows`."""

    def counted(dilation: int = rule.dilation, longer: int = 0, times: int = 1) -> Wrong:
        """Return a count of windows that are `longer`, with the padding added several `times`."""
        other = rule._replace(dilation=dilation)
        return lambda n, k, s, p: len(other.windows(n + times * p - longer, k, s))

    _lesson, _section, undilated = CATALOGUE["rule-no-dilation"]
    others = _listed(
        ("rule-gaps-too-wide", counted(dilation=rule.dilation + 1)),
        ("rule-gap-after-last-tap", counted(longer=rule.dilation - 1)),
        ("rule-window-one-short", counted(longer=-1)),
        ("rule-pretend-as-real", counted(longer=-rule.extra)),
        ("rule-padding-twice", counted(times=2)),
        ("rule-one-window-short", lambda *case: counted()(*case) - 1),
    )
    return [known("rule-is-tensorflows", counted(dilation=1), also=undilated), *others]


def of_total(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_total`. TensorFlow's formula gets the student's own n_o."""
    tensorflows = rule._replace(dilation=1, greatest=False).total
    as_real = ("rule-pretend-as-real", _off_by(rule, -rule.extra))
    return _listed(("rule-is-tensorflows", tensorflows), *_wrong_totals(rule), as_real)


def of_a_case(rule: Rule, has_remainder: bool) -> list[Mistake]:
    """Return the mistakes in the two steps that may use r but not n."""
    tensorflows = rule._replace(extra=0, more=0, dilation=1, greatest=False)
    unclamped = with_same_remainder(rule, tensorflows)
    return _listed(
        ("rule-is-tensorflows", lambda *case: max(unclamped(*case), 0)),
        ("rule-is-tensorflows", unclamped),
        *[("rule-block-uncounted", rule._replace(more=rule.more - 1).total)] * has_remainder,
        *_wrong_totals(rule),
        *_wrong_cases(rule),
    )


def of_before(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_before`."""
    return _listed(("rule-is-tensorflows", lambda p: p // 2), *_wrong_shares(rule))


def of_padding(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_padding`."""

    def with_total(total: Total) -> Wrong:
        return lambda *case: rule.shared_out(total(*case))

    def with_share(before: Wrong) -> Wrong:
        return lambda *case: (first := before(total := rule.total(*case)), total - first)

    def of_n(n: int, k: int, s: int) -> int:
        return rule.total(n + rule.extra * (s - 1), k, s)  # whose r is n mod s

    def as_if_empty(n: int, k: int, s: int) -> int:
        return rule.total(n, k, s) + (0 if rule.remainder(n, s) else s)

    def case_by_n(n: int, k: int, s: int) -> int:
        return as_if_empty(n, k, s) if n % s else _if_divisible(rule, k, s)

    def swapped(n: int, k: int, s: int) -> int:
        return _if_divisible(rule, k, s) if rule.remainder(n, s) else as_if_empty(n, k, s)

    totals = [
        *_wrong_totals(rule),
        *_wrong_cases(rule),
        ("rule-remainder-of-n", of_n),
        ("rule-remainder-case-only", as_if_empty),
        ("rule-case-by-n", case_by_n),
        ("rule-cases-swapped", swapped),
    ]
    shares = [("rule-split-in-half", lambda p: p // 2), *_wrong_shares(rule)]
    return _listed(
        ("rule-is-tensorflows", padlib.same_padding),
        *((id, with_total(total)) for id, total in totals),
        *((id, with_share(before)) for id, before in shares),
    )


def of_conv(rule: Rule) -> list[Mistake]:
    """Return the mistakes in `rule_conv`."""

    def side_by_side(x: Any, w: Any, s: int) -> list[Any]:
        return rule._replace(dilation=1).slide(rule.padded(x, len(w), s), w, s)

    def filled(mode: Any) -> Wrong:
        return lambda x, w, s: rule.slide([*np.pad(x, rule.padding(len(x), len(w), s), mode)], w, s)

    top, bottom, rounds_up = rule.split
    mirrored = rule._replace(split=Split(bottom - top, bottom, not rounds_up))
    return _listed(
        ("rule-is-tensorflows", lambda x, w, s: padlib.conv(x, w, s, "SAME")),
        ("rule-zero-fill", rule._replace(fill=0).conv),
        *(("rule-other-fill", filled(mode)) for mode in ("edge", "wrap", "reflect", "symmetric")),
        ("rule-sides-swapped", mirrored.conv),
        ("rule-taps-side-by-side", side_by_side),
        ("rule-taps-side-by-side", lambda x, w, s: side_by_side(x, w, s)[: rule.size(len(x), s)]),
        ("rule-kernel-flipped", lambda x, w, s: rule.conv(x, w[::-1], s)),
    )


def with_same_remainder(rule: Rule, other: Rule) -> Total:
    """Return the other rule's total, on an input that leaves it the r that `n` leaves this one."""
    return lambda n, k, s: other.total(n + rule.extra + other.extra * (s - 1), k, s)


def _wrong_totals(rule: Rule) -> list[tuple[str, Total]]:
    other_end = "rule-least-for-greatest" if rule.greatest else "rule-greatest-for-least"
    return [
        (other_end, rule._replace(greatest=not rule.greatest).total),
        ("rule-no-dilation", rule._replace(dilation=1).total),
        ("rule-gaps-too-wide", rule._replace(dilation=rule.dilation + 1).total),
        ("rule-total-one-over", _off_by(rule, 1)),
        ("rule-gap-after-last-tap", _off_by(rule, rule.dilation - 1)),
        ("rule-total-one-under", _off_by(rule, -1)),
        ("rule-total-stride-over", rule._replace(more=rule.more + 1).total),
        ("rule-total-stride-under", rule._replace(more=rule.more - 1).total),
    ]


def _wrong_cases(rule: Rule) -> list[tuple[str, Total]]:
    return [
        ("rule-no-more-outputs", rule._replace(more=0).total),
        ("rule-total-lacks-extra", _off_by(rule, -rule.extra)),
        ("rule-extra-wrong-sign", _off_by(rule, -2 * rule.extra)),
        ("rule-divisible-case-only", lambda n, k, s: _if_divisible(rule, k, s)),
    ]


def _if_divisible(rule: Rule, k: int, s: int) -> int:
    return rule.total(rule.extra * (2 * s - 1), k, s)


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
