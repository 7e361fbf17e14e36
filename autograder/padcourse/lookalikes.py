"""Find whether wrong answers to lesson 11 are right for another rule, and how unlikely that is."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from padcourse.exercises.personal.exercises import PARTS, Personal
from padcourse.exercises.personal.rules import CHOICES, SAMPLE, Rule
from padgrade.authoring.model import resolved
from padgrade.authoring.values import agree, plain, shape_of
from padgrade.execution.variants import JudgedAnswer
from padgrade.judge.outcome import Kind

# The chances that an honest student misreads a part of their rule throughout: as a value that one
# slip leads to, or as a given other one.
NEAR, FAR = 0.2, 0.02
UNLIKELY = 0.002

Choice = dict[str, Any]  # some of a rule's parts


@dataclass(frozen=True)
class Lookalike:
    """Wrong answers that are all right for one other rule."""

    answers: list[str]
    parts: list[str]  # of a rule, that they spell out
    rules: list[Rule]  # that they fit, in those parts; two rules can share a formula
    chance: float  # of coming to the nearest of these by honest slips

    def is_beyond_chance(self, others: int | None = None) -> bool:
        """Return whether this is too unlikely. `others` counts classmates, if one has the rule."""
        kinds = math.prod(len(CHOICES[part]) for part in self.parts)
        coincidence = 1 if others is None else min(others * len(self.rules) / kinds, 1)
        return coincidence * self.chance <= UNLIKELY


def _fitting(answer: JudgedAnswer, exercise: Personal) -> list[Choice]:
    """Return each choice of the exercise's parts for which this answer would be right."""
    from padcourse.judges import StepJudge  # late: reading stored results needs no judge

    key, outcomes, text = answer
    if isinstance(judge := resolved(exercise.judge), StepJudge):
        outcomes = judge.outcomes(key, text)
    if any(each.kind is not Kind.VALUE or shape_of(each.value) is None for each in outcomes):
        return []
    tried = list(zip(key.cases, (each.value for each in outcomes), strict=True))
    tried.insert(0, tried[key.examples - 1])  # it is cheap, and rules most out

    def is_right(choice: Choice) -> bool:
        right = exercise.as_if(exercise.rule._replace(**choice))
        return all(agree(value, plain(right(*case)), key.tolerance) for case, value in tried)

    return list(filter(is_right, _candidates(exercise, *tried[0])))


def _candidates(exercise: Personal, case: Sequence[Any], value: Any) -> Iterator[Choice]:
    """Yield the choices worth trying. A function has thousands, so a cheap sign thins them out."""

    def may_fit(rule: Rule) -> bool:
        if exercise.name == "rule_conv":
            return shape_of(value) == (rule.size(len(case[0]), case[2]),)
        if exercise.name == "rule_padding":
            return shape_of(value) == (2,) and sum(value) == rule.total(*case)
        return True

    first, rest = PARTS[exercise.name][:4], PARTS[exercise.name][4:]
    for start in _choices(first):
        if may_fit(exercise.rule._replace(**start)):
            yield from (start | end for end in _choices(rest))
    yield {part: getattr(SAMPLE, part) for part in PARTS[exercise.name]}  # the public answers


def _choices(parts: Sequence[str]) -> Iterator[Choice]:
    for values in itertools.product(*(CHOICES[part] for part in parts)):
        yield dict(zip(parts, values, strict=True))


def lookalike(own: Rule, wrong: Sequence[JudgedAnswer]) -> Lookalike | None:
    """Return the other rule that explains most of the wrong answers, if one explains any."""
    fits = {
        answer.key.name: _fitting(answer, answer.key.exercise)
        for answer in wrong
        if isinstance(answer.key.exercise, Personal)
    }
    found: dict[tuple[str, ...], set[Rule]] = {}
    for start in (choice for choices in fits.values() for choice in choices):
        for names, choice in _extended(start, fits):
            found.setdefault(names, set()).add(own._replace(**choice))
    lookalikes = [
        Lookalike(
            list(names),
            [part for part in Rule._fields if any(part in PARTS[name] for name in names)],
            sorted(rules, key=repr),
            max(math.prod(map(_chance_of_slip, Rule._fields, own, rule)) for rule in rules),
        )
        for names, rules in found.items()
    ]
    return max(lookalikes, key=lambda each: (len(each.answers), -each.chance), default=None)


def _chance_of_slip(part: str, own: Any, other: Any) -> float:
    if own == other:
        return 1
    if part == "split":  # rounded the other way, or with the sides swapped
        is_near = other.bottom == own.bottom and other.top in (own.top, own.bottom - own.top)
    else:
        is_near = part != "fill" and abs(own - other) == 1
    return NEAR if is_near else FAR


def _extended(
    start: Choice, fits: Mapping[str, list[Choice]]
) -> list[tuple[tuple[str, ...], Choice]]:
    """Join one answer's choice with that of each other answer that does not contradict it."""
    found: list[tuple[tuple[str, ...], Choice]] = [((), start)]
    for name, choices in fits.items():
        found = [
            ((*names, name), so_far | choice)
            for names, so_far in found
            for choice in choices
            if so_far | choice == choice | so_far
        ] or found
    return found
