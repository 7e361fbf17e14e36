"""Look at one part of a result that is a dict or a tuple, and say how the parts stand."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from padgrade.authoring.keys import MAX_KEPT, Key, ResultPart
from padgrade.authoring.values import pack, shape_of
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Finding, FindingKind
from padlib.language import _, ngettext


@functools.lru_cache(MAX_KEPT)
def key_of(key: Key, part: ResultPart) -> Key:
    """Return the key for one part of the results."""
    expected = [result[part.at] for result in key.expected]
    return replace(key, expected=expected, result_parts=(), mistakes=())


def outcome_of(key: Key, part: ResultPart, outcome: Outcome) -> Outcome:
    """Return one part of an outcome. A result that has other parts than it should has none."""
    if outcome.kind is not Kind.VALUE:
        return outcome
    if not has_parts(key, outcome):
        return Outcome(Kind.OTHER)
    return replace(outcome, packed=pack(outcome.value[part.at]))


def has_parts(key: Key, outcome: Outcome) -> bool:
    """Return whether a result has just the parts that it should."""
    places, value = {part.at for part in key.result_parts}, outcome.value
    if isinstance(value, list | tuple):
        return bool(places) and places == set(range(len(value)))
    return bool(places) and isinstance(value, dict) and places == value.keys()


def summary(key: Key, outcomes: Sequence[Outcome], passed: Mapping[str, list[bool]]) -> Finding:
    """Return a finding such as "dw and db are right; dx is empty". `passed` is by part."""
    compared = [index for index, outcome in enumerate(outcomes) if has_parts(key, outcome)]
    right, said, topics = [], [], []
    for part in key.result_parts:
        if not (failed := [index for index in compared if not passed[part.name][index]]):
            right.append(part.name)
            continue
        yours = [outcomes[index].value[part.at] for index in failed]
        shapes = list(map(shape_of, yours))
        wanted = [shape_of(key.expected[index][part.at]) for index in failed]
        if all(value is None for value in yours):
            words = _("{part} is None")
        elif all(shape is not None and not math.prod(shape) for shape in shapes):
            words = _("{part} is empty")
        elif all(shape != other for shape, other in zip(shapes, wanted, strict=True)):
            words = _("{part} has the wrong shape")
        else:
            words = _("{part} is wrong")
        said.append(words.format(part=part.name))
        topics.append(part.name)
    if right:
        listed = _(" and ").join(filter(None, [_(", ").join(right[:-1]), right[-1]]))
        words = ngettext("{parts} is right", "{parts} are right", len(right))
        said.insert(0, words.format(parts=listed))
    words = (
        _("Where it gives a result, {parts}.") if len(compared) < len(outcomes) else _("{parts}.")
    )
    text = words.format(parts=_("; ").join(said))
    return Finding(FindingKind.PATTERN, f"wrong in {', '.join(topics) or 'no part'}", text)
