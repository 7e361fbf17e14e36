"""How a wrong result stands to the right one, where that is the same on every wrong case."""

import itertools
import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring.keys import Key
from padgrade.authoring.values import shape_of
from padgrade.judge.evidence import tidied
from padgrade.judge.outcome import Outcome
from padgrade.judge.verdict import Finding, Found
from padlib.arrays.arguments import Array
from padlib.language import N_, _

TOO_HIGH, TOO_LOW = "too high", "too low"
LEAST_CASES = 3  # one or two would fit many a pattern by chance


class Wrong(NamedTuple):
    """One wrong result."""

    yours: Array
    right: Array
    given: dict[str, Any]


Test = Callable[[Array, Array], Any]


def _same(one: Array, other: Any) -> bool:
    """As near as float32 comes."""
    if one.shape != np.shape(other):
        return False
    return bool((np.abs(one - other) <= 1e-4).all())


def _sorted(array: Array) -> Array:
    return np.sort(array, axis=None)


REARRANGED: dict[str, Test] = {
    N_("it has the right values in the right order, but not in the right shape"): (
        lambda yours, right: yours.ndim != right.ndim and _same(yours.ravel(), right.ravel())
    ),
    N_("it is the transpose of the right array: its rows and columns are exchanged"): (
        lambda yours, right: (
            right.ndim in (2, 4)
            and _same(yours, right.swapaxes(right.ndim // 2 - 1, right.ndim // 2))
        )
    ),
    N_("it has the right values, but with the channels before the rows and the columns"): (
        lambda yours, right: right.ndim == 4 and _same(yours, right.transpose(0, 3, 1, 2))
    ),
    N_("it is the right result with its fractions cut off, as an array of integers does"): (
        lambda yours, right: _same(yours, np.trunc(right))
    ),
    N_("it is the right result in reverse order"): (
        lambda yours, right: _same(yours, np.flip(right))
    ),
    N_("it has the right values in another order"): (
        lambda yours, right: yours.shape == right.shape and _same(_sorted(yours), _sorted(right))
    ),
    N_("it is the right result with the opposite sign"): lambda yours, right: _same(yours, -right),
}
ROWS: dict[str, Test] = {
    N_("it is empty"): lambda yours, right: yours.size == 0,
    N_("it is right but for the last value, which it lacks"): (
        lambda yours, right: right.ndim == 1 and _same(yours, right[:-1])
    ),
    N_("it is right but for the first value, which it lacks"): (
        lambda yours, right: right.ndim == 1 and _same(yours, right[1:])
    ),
    N_("it has only the first of the right values"): (
        lambda yours, right: right.ndim == 1 and _same(yours.ravel(), right[:1])
    ),
    N_("it has only the last of the right values"): (
        lambda yours, right: right.ndim == 1 and _same(yours.ravel(), right[-1:])
    ),
    N_("it starts with the right values, but stops too soon"): (
        lambda yours, right: right.ndim == yours.ndim == 1 and _same(yours, right[: len(yours)])
    ),
    N_("it has all of the right values, and then goes on too long"): (
        lambda yours, right: right.ndim == yours.ndim == 1 and _same(yours[: len(right)], right)
    ),
    N_("it ends with the right values, but has others before them"): (
        lambda yours, right: right.ndim == yours.ndim == 1 and _same(yours[-len(right) :], right)
    ),
    N_("it holds nan or inf"): lambda yours, right: not np.isfinite(yours).all(),
}
PAIRS: dict[str, Test] = {
    N_("it is the total, as one number, and it should be a pair"): (
        lambda yours, right: _same(yours, right.sum())
    ),
    N_("the total is right, but not its split between the two sides"): (
        lambda yours, right: yours.shape == (2,) and yours.sum() == right.sum()
    ),
}
SIGNS: dict[str, Test] = {
    N_("it is negative"): lambda yours, right: yours < 0 <= right,
    N_("it is not a whole number"): lambda yours, right: yours % 1 > 0 and right % 1 == 0,
    N_("it is 0"): lambda yours, right: yours == 0,
}


def wrong_results(key: Key, outcomes: Sequence[Outcome], failing: Sequence[int]) -> list[Wrong]:
    """Those that are numbers, if they all are. Errors are left to others to explain."""
    returned = [place for place in failing if not outcomes[place].text]
    found = []
    for place in returned:
        yours, right = outcomes[place].value, key.expected[place]
        if shape_of(yours) is None or shape_of(right) is None or _is_truth(right):
            return []
        given = dict(zip(key.parameters, key.cases[place], strict=False))
        found.append(Wrong(np.array(yours, dtype=float), np.array(right, dtype=float), given))
    return found if len(found) >= LEAST_CASES else []


def _is_truth(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, bool)


def rearrangement(wrongs: list[Wrong]) -> Finding | None:
    """The right values, in some other form."""
    return _first(REARRANGED, wrongs) or next(_scaled(wrongs), None) if wrongs else None


def pattern(key: Key, outcomes: Sequence[Outcome], wrongs: list[Wrong]) -> Finding | None:
    """The most telling one. That a result is merely too high or too low comes last."""
    found = [each for each in _patterns(key, wrongs) if each] if wrongs else []
    exact = (finding for finding in found if finding.topic not in (TOO_HIGH, TOO_LOW))
    return next(itertools.chain(exact, _dependences(key, outcomes), found), None)


def _patterns(key: Key, wrongs: list[Wrong]) -> Iterator[Finding | None]:
    yield rearrangement(wrongs)
    is_pair = key.lesson and isinstance(key.expected[0], tuple) and len(key.expected[0]) == 2
    if is_pair:
        yield _first(PAIRS, wrongs)
    if all(each.yours.shape == each.right.shape for each in wrongs):
        yield from _sides(wrongs) if is_pair else _amounts(wrongs, _("it is"))
    if all(each.right.ndim for each in wrongs):
        yield _first(ROWS, wrongs)
    elif all(each.yours.ndim == each.right.ndim == 0 for each in wrongs):
        yield _first(SIGNS, wrongs)
    yield from _sizes(wrongs)


def _finding(topic: str, pattern: str) -> Finding:
    words = _("Wherever your result is wrong, {pattern}.").format(pattern=pattern)
    return Finding(Found.PATTERN, topic, words)


def _first(tests: dict[str, Test], wrongs: list[Wrong]) -> Finding | None:
    with np.errstate(all="ignore"):
        fitting = (w for w, test in tests.items() if all(test(e.yours, e.right) for e in wrongs))
        return next((_finding(words, _(words)) for words in fitting), None)


def _scaled(wrongs: list[Wrong]) -> Iterator[Finding]:
    telling = [each for each in wrongs if each.yours.shape == each.right.shape and each.right.any()]
    if len({each.right.tobytes() for each in telling}) < LEAST_CASES:
        return
    yours, right, _given = telling[0]
    factor = float(yours.ravel()[place := np.abs(right).argmax()] / right.ravel()[place])
    if factor and math.isfinite(factor) and all(_same(e.yours, factor * e.right) for e in wrongs):
        words = _("it is {factor} times the right one").format(factor=f"{factor:.3g}")
        yield _finding("a multiple of the right result", words)


def _sides(wrongs: list[Wrong]) -> Iterator[Finding]:
    def of(part: Callable[[Array], Any]) -> list[Wrong]:
        return [each._replace(yours=part(each.yours), right=part(each.right)) for each in wrongs]

    if all(each.yours[0] == each.right[0] for each in wrongs):
        yield from _amounts(
            of(lambda pair: pair[1]), _("the padding before is right, but the padding after is")
        )
    elif all(each.yours[1] == each.right[1] for each in wrongs):
        yield from _amounts(
            of(lambda pair: pair[0]), _("the padding after is right, but the padding before is")
        )
    else:
        yield from _amounts(of(np.sum), _("the total of its two sides is"))


def _sizes(wrongs: list[Wrong]) -> Iterator[Finding]:
    [(yours, right), *others] = {(each.yours.ndim, each.right.ndim) for each in wrongs}
    if others:
        return
    if yours != right:
        words = _("it is {yours}, and should be {right}")
        yield _finding(
            "the wrong number of axes", words.format(yours=_form(yours), right=_form(right))
        )
    rows, columns = _("its number of rows is"), _("its number of columns is")
    subjects = {1: {0: _("its length is")}, 2: {0: rows, 1: columns}, 4: {1: rows, 2: columns}}
    for axis, subject in subjects.get(right, {}).items() if yours == right else []:
        sizes = [
            Wrong(np.array(each.yours.shape[axis]), np.array(each.right.shape[axis]), each.given)
            for each in wrongs
        ]
        yield from _amounts(sizes, subject)


def _form(axes: int) -> str:
    if axes < 2:
        return _("a row of values") if axes else _("a single number")
    return _("an array with {axes} axes").format(axes=axes)


def _amounts(wrongs: list[Wrong], subject: str) -> Iterator[Finding]:
    """By how much each value is off: a constant, or one of the arguments."""
    if not all(np.size(each.right) and np.isfinite(each.yours).all() for each in wrongs):
        return
    gaps = [np.asarray(each.yours - each.right, dtype=float) for each in wrongs]
    for sign, by, merely, topic in [
        (1, _("{subject} too high by exactly {amount}"), _("{subject} too high"), TOO_HIGH),
        (-1, _("{subject} too low by exactly {amount}"), _("{subject} too low"), TOO_LOW),
    ]:
        if not all((sign * gap > 0).all() for gap in gaps):
            continue
        for amount, values in _candidates(wrongs, abs(float(gaps[0].flat[0]))):
            if all(
                abs(sign * gap - value).max() < 1e-4
                for gap, value in zip(gaps, values, strict=True)
            ):
                yield _finding(f"{topic} by {amount}", by.format(subject=subject, amount=amount))
                return
        yield _finding(topic, merely.format(subject=subject))


def _candidates(wrongs: list[Wrong], constant: float) -> Iterator[tuple[str, list[float]]]:
    yield f"{tidied(round(constant, 4))}", [constant] * len(wrongs)
    names = [name for name in wrongs[0].given if all(type(e.given[name]) is int for e in wrongs)]
    for (form, times, plus), name in itertools.product(
        [("{}", 1, 0), ("{} - 1", 1, -1), ("{} + 1", 1, 1), ("2{}", 2, 0)], names
    ):
        yield f"`{form.format(name)}`", [times * each.given[name] + plus for each in wrongs]


def _dependences(key: Key, outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    """An argument that moves the right result, and moves the answer's otherwise or not at all."""
    if not key.lesson or any(outcome.text or outcome.packed is None for outcome in outcomes):
        return
    results = [outcome.value for outcome in outcomes]
    if (
        all(result == results[0] for result in results)
        and len(shown := repr(tidied(results[0]))) < 40
    ):
        words = _("Your result is {result} on every case, whatever the arguments are.")
        yield Finding(Found.PATTERN, "the result never changes", words.format(result=shown))
    for place, name in enumerate(key.parameters):
        pairs = list(_neighbours(key, place))
        yours, right = (
            {_move(own[a], own[b]) for a, b in pairs} - {0} for own in (results, key.expected)
        )
        is_off_limits = key.formula and name not in key.formula.symbols
        if len(pairs) < LEAST_CASES or not right or is_off_limits:
            continue
        if not yours:
            words = _(
                "On the cases tried, changing `{name}` alone never changes your result. "
                "It does change the right one."
            )
            yield Finding(Found.PATTERN, f"{name} makes no difference", words.format(name=name))
        elif type(key.cases[0][place]) is int and (yours, right) in [({1}, {-1}), ({-1}, {1})]:
            if yours == {1}:
                words = _("As `{name}` grows, your result goes up. The right one goes down.")
            else:
                words = _("As `{name}` grows, your result goes down. The right one goes up.")
            yield Finding(Found.PATTERN, f"{name} acts the wrong way", words.format(name=name))


def _neighbours(key: Key, argument: int) -> Iterator[tuple[int, int]]:
    """The places of two cases that differ in this argument alone, the smaller first."""
    alike: dict[bytes, list[int]] = {}
    for place, case in enumerate(key.cases):
        alike.setdefault(pickle.dumps((case[:argument], case[argument + 1 :])), []).append(place)
    for own in alike.values():
        if type(key.cases[0][argument]) is int:
            own.sort(key=lambda place: key.cases[place][argument])
        yield from itertools.pairwise(own)


def _move(before: Any, after: Any) -> float:
    """1 for up, -1 for down, 0 for none, and a half for any other change."""
    if before == after:
        return 0
    are_numbers = all(isinstance(each, int | float) and each == each for each in (before, after))
    return (1 if after > before else -1) if are_numbers else 0.5
