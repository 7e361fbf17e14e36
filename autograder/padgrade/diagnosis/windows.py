"""Measure the windows that an answer really uses, on a few of the cases that it fails."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padcourse.exercises.sizes_in import sizes_in
from padgrade.authoring.model import Roles, Work
from padgrade.authoring.values import shape_of
from padgrade.diagnosis import marked_cells, pools, products, terms
from padgrade.diagnosis.axes import FROM_NO_CELL, WRONG_COUNT, WRONG_TERMS
from padgrade.diagnosis.lab import Lab
from padgrade.diagnosis.overlay import overlay
from padgrade.diagnosis.study import Study
from padgrade.judge.verdict import Finding

MAX_CASES, MAX_PROBES = 16, 450  # in all
MAX_OUTPUTS = 150  # in a result that is probed


class Measured(NamedTuple):
    place: int
    findings: list[Finding]
    picture: str

    @property
    def rules(self) -> int:
        """How many of the findings are about more than one output."""
        return sum(finding.topic not in (WRONG_TERMS, FROM_NO_CELL) for finding in self.findings)


def measure(lab: Lab, roles: Roles, failing: Sequence[int]) -> list[Measured]:
    """What is off on each case that shows anything. The case that shows most comes first."""
    found, probes = [], MAX_PROBES
    for place in _worth_measuring(lab, failing)[:MAX_CASES]:
        study = Study(lab, roles, place)
        cost = len(terms.terms_of(lab.key.parameters, study.case))
        if cost > probes:
            continue
        probes -= cost
        if findings := _findings(study):
            each = Measured(place, findings, overlay(study.axes))
            found.append(((not study.sizes.is_plain, -each.rules, -len(findings), cost), each))
    return [each for _rank, each in sorted(found, key=operator.itemgetter(0))]


def _findings(study: Study) -> list[Finding]:
    match study.roles.work:
        case Work.PADS:
            return marked_cells.padding(study.case[0], study.yours, study.right)
        case Work.CROPS:
            return marked_cells.cropping(study.roles.cells, study.case[0], study.yours, study.right)
        case Work.TAKES_MAXIMA:
            return pools.of_any_pool(study)
    sums = terms.measure(study.lab.key.parameters, study.case, study.results)
    if sums is None:
        return [] if study.roles.taps else pools.of_any_pool(study)
    if study.lab.may_hold_leftovers and not all(any(total) for total in sums.values()):
        return []
    found = (products.of_products if study.roles.taps else pools.of_averages)(study, sums)
    if all(finding.topic in (WRONG_COUNT, products.WRONG_SIZE) for finding in found):
        found += products.first_wrong_sum(study, sums)
    return found


def _worth_measuring(lab: Lab, failing: Sequence[int]) -> list[int]:
    """Of each kind of case, the smallest that has several windows of several cells."""
    key, best = lab.key, dict[object, tuple[tuple[int, ...], int]]()
    for place in failing:
        yours, right = shape_of(lab.outcomes[place].value), np.shape(key.expected[place])
        if yours is None or len(yours) != len(right) or math.prod(yours) > MAX_OUTPUTS:
            continue
        n, k, s, given = sizes_in(key.parameters, key.cases[place])
        arrays = [value.size for value in given.values() if isinstance(value, np.ndarray)]
        counts = right[1:3] if len(right) == 4 else right
        wanted = 3 if len(counts) == 1 else 2  # windows on each axis
        poverty = k.count(1) + sum(map(operator.le, n, k)) + sum(c < wanted for c in counts)
        has_channels = len(right) == 4 and arrays[1] > math.prod(k)
        remainders = [k[0] % 2, n[0] % s[0] > 0] if s else []
        kind = (given.get("padding"), *(each > 1 for each in s), *remainders, has_channels)
        rank = (has_channels, place >= key.examples, poverty, math.prod(arrays))
        best[kind] = min(best.get(kind, (rank, place)), (rank, place))
    return [place for _rank, place in sorted(best.values())]
