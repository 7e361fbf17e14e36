"""Which cases go wrong, in the lessons' words."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from padcourse.exercises.personal.exercises import Personal
from padcourse.exercises.sizes_in import Sizes, sizes_in
from padgrade.authoring.keys import Key
from padgrade.judge.verdict import Finding, Found
from padlib import same_total_padding
from padlib.language import N_, _

MAX_SHARE = 0.7  # of all the cases; a condition that holds on more says too little
LEAST_WRONG = 12  # cases that fail; fewer may all meet a wide condition by chance
LEAST_RIGHT = 5  # cases that must lie outside it


class Condition(NamedTuple):
    """`test` is given the `sizes` of one axis, and the arguments that `names` lists."""

    names: str
    test: Callable[..., Any]
    holds: str
    fails: str = ""


def _has(name: str) -> Callable[..., bool]:
    return lambda layers: any(name in layer for layer in layers)


CONDITIONS = [
    Condition("padding", "SAME".__eq__, N_("the padding is SAME"), N_("the padding is VALID")),
    Condition("s", lambda s: s > 1, N_("the stride is more than 1"), N_("the stride is 1")),
    Condition(
        "k n",
        operator.gt,
        N_("the kernel is wider than the input"),
        N_("the kernel fits the input"),
    ),
    Condition("k n", operator.eq, N_("the kernel is exactly as wide as the input")),
    Condition("n s", operator.mod, N_("the stride does not divide n"), N_("the stride divides n")),
    Condition(
        "k", lambda k: k % 2 == 0, N_("the kernel's size is even"), N_("the kernel's size is odd")
    ),
    Condition(
        "k", lambda k: k > 1, N_("the kernel is wider than 1"), N_("the kernel is 1 cell wide")
    ),
    Condition("k", lambda k: k > 3, N_("the kernel is wider than 3")),
    Condition("n", lambda n: n % 2, N_("the input's size is odd"), N_("the input's size is even")),
    Condition(
        "s k",
        operator.gt,
        N_("the stride is longer than the kernel"),
        N_("the stride is no longer than the kernel"),
    ),
    Condition(
        "n k s",
        lambda n, k, s: (n - k) % s,
        N_("the stride does not divide n - k"),
        N_("the stride divides n - k"),
    ),
    Condition(
        "n k s",
        lambda *axis: same_total_padding(*axis) % 2,
        N_("SAME's total is odd"),
        N_("SAME's total is even"),
    ),
    Condition(
        "n k s", same_total_padding, N_("SAME's total is more than 0"), N_("SAME's total is 0")
    ),
    Condition("d", lambda d: d > 1, N_("the dilation is more than 1"), N_("the dilation is 1")),
    Condition("p", bool, N_("p is more than 0"), N_("p is 0")),
    Condition("before", bool, N_("there is padding before"), N_("there is no padding before")),
    Condition("after", bool, N_("there is padding after"), N_("there is no padding after")),
    Condition("total", lambda total: total % 2, N_("the total is odd"), N_("the total is even")),
    Condition("a b", operator.mod, N_("b does not divide a"), N_("b divides a")),
    Condition("a", lambda a: a < 0, N_("a is negative")),
    Condition("r k", operator.gt, N_("r is more than k"), N_("r is at most k")),
    Condition("layers", lambda layers: len(layers) > 1, N_("there is more than one layer")),
    Condition("layers", _has("SAME"), N_("a layer is SAME")),
    Condition("layers", _has("VALID"), N_("a layer is VALID")),
    Condition("x", lambda x: np.min(x) < 0, N_("the input has a negative cell")),
    Condition("x", lambda x: not x.all(), N_("the input has a cell that is 0")),
    Condition("x", lambda x: x.ndim == 4 and len(x) > 1, N_("the batch has more than one image")),
    Condition("w", lambda w: w.ndim == 4 and w[0, 0].size > 1, N_("there are several channels")),
]
# With one of these arguments, or a personal rule, n and k are not all that sizes depend on.
OTHER_SIZES = ("d", "p", "m", "layers")
UNLIKE_AXES = {
    "n": N_("the input is not square"),
    "k": N_("the kernel is not square"),
    "s": N_("the two strides differ"),
    "nks": N_("the two axes differ"),
}


def where_it_fails(key: Key, failing: Sequence[int]) -> Finding | None:
    """The narrowest condition, or pair of them, that holds on every case that fails."""
    wrong, everywhere = set(failing), len(key.cases)
    if everywhere - len(wrong) < LEAST_RIGHT:
        return None
    sizes = [sizes_in(key.parameters, case) for case in key.cases]
    # What is true of all the drawn cases and of no example says nothing about the cause.
    fitting = [
        ([words], places)
        for words, places in _conditions(sizes, is_personal=isinstance(key.lesson, Personal))
        if wrong <= places and (min(places) < key.examples or len(places) <= 2 * len(wrong))
    ]
    single = min(fitting, key=lambda each: len(each[1]), default=None)
    pairs = [
        (a + b, these & those) for (a, these), (b, those) in itertools.combinations(fitting, 2)
    ]
    pair = min(pairs, key=lambda each: len(each[1]), default=None)
    if not single:
        return None
    is_better = pair and len(pair[1]) - len(wrong) < (len(single[1]) - len(wrong)) / 2
    said, places = pair if pair and is_better else single
    may_be_chance = len(wrong) < LEAST_WRONG and len(places) > 2 * len(wrong)
    if may_be_chance or (len(places) > MAX_SHARE * everywhere and places != wrong):
        return None
    if places == wrong:
        words = _("It is wrong on every case tried where {condition}, and right on all the rest.")
    else:
        words = _("Of the cases tried, it goes wrong only where {condition}.")
    condition = _(" and ").join(shown for _english, shown in said)
    topic = f"wrong only where {' and '.join(english for english, _shown in said)}"
    return Finding(Found.PATTERN, topic, words.format(condition=condition))


def _conditions(
    sizes: list[Sizes], is_personal: bool
) -> Iterator[tuple[tuple[str, str], set[int]]]:
    """Each in English and as it is shown, with the places of the cases on which it holds."""
    everywhere, has_axes = set(range(len(sizes))), len(sizes[0].n) == 2
    has_other_sizes = is_personal or not sizes[0].given.keys().isdisjoint(OTHER_SIZES)
    for names, test, holds, fails in CONDITIONS:
        is_misleading = len(names.split()) > 1 and has_other_sizes
        if _arguments(sizes[0], names) and not is_misleading:
            some = {
                i for i, each in enumerate(sizes) if any(test(*a) for a in _arguments(each, names))
            }
            is_per_axis = has_axes and set(names.split()) <= {"n", "k", "s"}
            on_one = _("{condition} on an axis") if is_per_axis else "{condition}"
            yield (holds, on_one.format(condition=_(holds))), some
            if fails:
                yield (fails, _(fails)), everywhere - some
    for names, words in UNLIKE_AXES.items() if has_axes else ():
        pairs = ([getattr(each, name) for name in names] for each in sizes)
        yield (
            (words, _(words)),
            {i for i, own in enumerate(pairs) if any(len(set(p)) > 1 for p in own)},
        )


def _arguments(sizes: Sizes, names: str) -> list[tuple[Any, ...]]:
    """For each axis; none if the exercise lacks one of them."""
    known = {name: (value,) for name, value in sizes.given.items()} | sizes._asdict()
    return list(zip(*(known.get(name, ()) for name in names.split()), strict=False))
