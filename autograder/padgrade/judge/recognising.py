"""Name a mistake by its behaviour, and choose the case that shows it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from padcourse.exercises.catalogue import shows_the_cause
from padcourse.exercises.sizes_in import sizes_in
from padgrade.authoring.keys import Key, KnownMistake, Raised
from padgrade.authoring.values import agree
from padgrade.judge.outcome import Kind, Outcome


class Known(NamedTuple):
    foreseen: KnownMistake
    place: int


def passes(key: Key, outcomes: Sequence[Outcome]) -> list[bool]:
    return [
        outcome.kind is Kind.VALUE and agree(outcome.value, right, key.tolerance)
        for outcome, right in zip(outcomes, key.expected, strict=True)
    ]


def clearest_first(key: Key, places: Sequence[int]) -> list[int]:
    """Examples come smallest first. In a lesson, those of one cell or one tap show too little."""

    def rank(place: int) -> tuple[bool, bool, int]:
        sizes, is_drawn = sizes_in(key.parameters, key.cases[place]), place >= key.examples
        return is_drawn, not sizes.is_plain, math.prod([*sizes.n, *sizes.k]) if is_drawn else 0

    return sorted(places, key=rank) if key.lesson else list(places)


def recognise(key: Key, outcomes: Sequence[Outcome]) -> Known | None:
    """The mistake that behaves just as the answer does."""
    passed = passes(key, outcomes)

    def explains(known: KnownMistake, place: int) -> bool:
        wrong, outcome = known.gives(place), outcomes[place]
        if isinstance(wrong, Raised):  # a lesson's mistake raises where any result would be wrong
            return not passed[place] if key.lesson else outcome.error == wrong.error
        return outcome.kind is Kind.VALUE and agree(outcome.value, wrong, key.tolerance)

    for among in (range(len(passed)), *key.everyday):
        chosen = sorted(among, key=passed.__getitem__)  # failures rule a mistake out soonest
        if passed[chosen[0]]:
            break
        for known in key.foreseen:
            if all(explains(known, place) for place in chosen):
                failing = [place for place in chosen if not passed[place]]
                if proofs := _proofs(key, known, outcomes, failing):
                    return Known(known, _most_telling(key, known, proofs))
    return None


def _proofs(
    key: Key, known: KnownMistake, outcomes: Sequence[Outcome], failing: list[int]
) -> list[int]:
    """To fail where a mistake raises proves little, unless the failure is of the mistake's kind."""
    matched = [place for place in failing if not isinstance(known.gives(place), Raised)]
    if matched or not key.lesson:
        return matched if key.lesson else failing
    errors, sign = [place for place in failing if outcomes[place].text], known.mistake.sign
    if not sign:
        return [] if errors else failing
    is_alike = all(re.search(sign, outcomes[place].text.split("\n")[0]) for place in errors)
    return errors if is_alike else []


def _most_telling(key: Key, known: KnownMistake, places: list[int]) -> int:
    if not key.lesson:
        return places[0]
    # Where a mistake is listed again with a second fault, it is shown where the first one acts.
    alone = next(each for each in key.foreseen if each.mistake.id == known.mistake.id)

    def is_telling(place: int) -> bool:
        acts = not agree(alone.gives(place), key.expected[place], key.tolerance)
        return acts and shows_the_cause(known.mistake, sizes_in(key.parameters, key.cases[place]))

    ordered = clearest_first(key, places)
    return next(filter(is_telling, ordered), ordered[0])
