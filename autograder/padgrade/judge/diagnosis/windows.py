"""Measure the windows that an answer really uses, on a few of the cases that it fails."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from padgrade.authoring.model import Case, Roles, Work
from padgrade.authoring.values import shape_of
from padgrade.exercises.sizes_in import Sizes, sizes_in
from padgrade.judge.diagnosis import marked_cells, terms
from padgrade.judge.diagnosis.axes import (
    WRONG_COUNT,
    WRONG_TERMS,
    Axis,
    Read,
    Rule,
    overlay,
    rules_with_taps,
    rules_without_taps,
    what_is_off,
)
from padgrade.judge.diagnosis.lab import Lab
from padgrade.judge.diagnosis.terms import Index, Sum, cell, written
from padgrade.judge.verdict import Finding, Found
from padlib import same_padding
from padlib.arrays.arguments import Array
from padlib.language import _

MOST_CASES, MOST_PROBES = 16, 450  # in all
MOST_WRITTEN = 6  # terms in a sum
WRONG_SIZE = "the result has the wrong size"


class Measured(NamedTuple):
    place: int
    findings: list[Finding]
    picture: str = ""


class Use(NamedTuple):
    """One term of an output, by the indices on the spatial axes."""

    window: Index
    tap: Index
    cell: Index


def measure(lab: Lab, roles: Roles, failing: Sequence[int]) -> list[Measured]:
    """What is off on each case that shows anything. The case that shows most comes first."""
    found, probes = [], MOST_PROBES
    for place in _worth_measuring(lab, failing)[:MOST_CASES]:
        study = _Study(lab, roles, place)
        cost = len(terms.terms_of(lab.key.parameters, study.case))
        if cost <= probes:
            probes -= cost
            if findings := study.findings():
                rank = (not study.is_regular, -len(findings), not study.sizes.is_plain, cost)
                found.append((rank, Measured(place, findings, overlay(study.axes))))
    return [each for _rank, each in sorted(found, key=lambda pair: pair[0])]


def _worth_measuring(lab: Lab, failing: Sequence[int]) -> list[int]:
    """Of each kind of case, the smallest that has several windows of several cells."""
    key, best = lab.key, dict[object, tuple[tuple[int, ...], int]]()
    for place in failing:
        yours, right = shape_of(lab.outcomes[place].value), np.shape(key.expected[place])
        if yours is None or len(yours) != len(right):
            continue
        n, k, s, given = sizes_in(key.parameters, key.cases[place])
        arrays = [value.size for value in given.values() if isinstance(value, np.ndarray)]
        counts = right[1:3] if len(right) == 4 else right
        poverty = k.count(1) + sum(map(operator.le, n, k))
        poverty += sum(max(4 - len(counts) - count, 0) for count in counts)
        has_channels = len(right) == 4 and arrays[1] > math.prod(k)
        evens = [k[0] % 2, n[0] % s[0] == 0] if s else []
        kind = (given.get("padding"), *(each > 1 for each in s), *evens, has_channels)
        rank = (has_channels, place >= key.examples, poverty, math.prod(arrays))
        best[kind] = min(best.get(kind, (rank, place)), (rank, place))
    return [place for _rank, place in sorted(best.values())]


@dataclass
class _Study:
    """Of one case."""

    lab: Lab
    roles: Roles
    place: int
    axes: list[Axis] = field(default_factory=list)
    is_regular: bool = True  # whether its findings say more than what one output is

    def __post_init__(self) -> None:
        key = self.lab.key
        self.case = key.cases[self.place]
        self.sizes: Sizes = sizes_in(key.parameters, self.case)
        self.yours = np.array(self.lab.outcomes[self.place].value, dtype=float)
        self.right = np.array(key.expected[self.place], dtype=float)
        self.result = next(n for n in self.roles[1:] if n and n not in key.parameters)

    def findings(self) -> list[Finding]:
        match self.roles.work:
            case Work.PADS:
                return marked_cells.padding(self.case[0], self.yours, self.right)
            case Work.CROPS:
                return marked_cells.cropping(self.roles.cells, self.case[0], self.yours, self.right)
            case Work.TAKES_MAXIMA:
                return self._of_a_maximum()
        sums = terms.measure(self.lab.key.parameters, self.case, self._results)
        if sums is None:
            return [] if self.roles.taps else self._of_a_maximum()
        found = self._of_products(sums) if self.roles.taps else self._of_averages(sums)
        self.is_regular = bool(found)
        if all(finding.topic in (WRONG_COUNT, WRONG_SIZE) for finding in found):
            found += self._first_wrong_sum(sums)  # the outputs that it does have may be wrong too
        return found

    @functools.cached_property
    def steps(self) -> int:
        return self.lab.run([None], [self.case], None)[0].steps

    def _results(self, cases: list[Case]) -> list[Array] | None:
        [trial] = self.lab.run([None], cases, self.steps)
        values = [outcome.value for outcome in trial.outcomes]
        if len(values) < len(cases) or any(shape_of(v) != self.yours.shape for v in values):
            return None
        return [np.array(value, dtype=float) for value in values]

    def _shape(self, role: str, result: Array) -> Index:
        array = result if role == self.result else self.sizes.given[role]
        return self._spatial(role, array.shape)

    def _spatial(self, role: str, index: Index) -> Index:
        if len(index) < 4:
            return index
        return index[:2] if role == self.roles.taps else index[1:3]

    def _axis(self, axis: int, reads: set[Read], fits: list[Rule]) -> Axis:
        n = self._shape(self.roles.cells, self.right)[axis]
        k, s = self.sizes.k[axis], self.sizes.s[axis]
        before = same_padding(n, k, s)[0] if self.sizes.given["padding"] == "SAME" else 0
        counts = (self._shape(self.roles.windows, each)[axis] for each in (self.right, self.yours))
        right = Rule(-before, s, k)
        return Axis(n, right, next(counts), next(counts), reads, [right] if right in fits else fits)

    def _of_products(self, sums: dict[Index, Sum]) -> list[Finding]:
        has_channels = self.right.ndim == 4 and self.case[1][0, 0].size > 1
        uses = self._uses(sums)
        found = list(self._of_the_size())
        if has_channels or uses is None or self._shape(self.roles.taps, self.yours) != self.sizes.k:
            return found
        if not all(self._fitted(uses)):
            return [*found, *self._exchanged(uses)]
        reads = [self._reads(uses, axis) for axis in range(len(self.sizes.k))]
        self.axes = [
            self._axis(*each) for each in zip(itertools.count(), reads, self._fitted(uses))
        ]
        off = what_is_off(self.axes, are_stamps=self.roles.work is Work.STAMPS)
        return [*off, *self._left_out(uses, is_shifted=bool(off or found)), *found]

    def _uses(self, sums: dict[Index, Sum]) -> set[Use] | None:
        """None unless every term is a plain product of the two arrays that it should be."""
        found, roles = set(), (self.roles.windows, self.roles.taps, self.roles.cells)
        for index, total in sums.items():
            for term, weight in total.items():
                indices = dict([*term, (self.result, index)])
                if weight != 1 or indices.keys() != set(roles):
                    return None
                found.add(Use(*(self._spatial(role, indices[role]) for role in roles)))
        return found

    def _reads(self, uses: set[Use], axis: int) -> set[Read]:
        return {Read(*(index[axis] for index in use)) for use in uses}

    def _fitted(self, uses: set[Use]) -> list[list[Rule]]:
        return [rules_with_taps(self._reads(uses, axis), k) for axis, k in enumerate(self.sizes.k)]

    def _exchanged(self, uses: set[Use]) -> Iterator[Finding]:
        if len(self.sizes.k) < 2:
            return
        turned = {use._replace(tap=use.tap[::-1]) for use in uses}
        if len(set(self.sizes.k)) == 1 and all(self._fitted(turned)):
            words = _("You use the kernel transposed: its rows meet the window's columns.")
            yield Finding(Found.MEASURED, "the kernel is transposed", words)
        if all(self._fitted({use._replace(window=use.window[::-1]) for use in uses})):
            words = _("Your axes are exchanged: going down your result moves the window across.")
            yield Finding(Found.MEASURED, "the axes are exchanged", words)

    def _of_the_size(self) -> Iterator[Finding]:
        """Where the result's size is not simply a count of windows."""
        yours, right = self.yours.shape, self.right.shape
        if len(right) == 4 and yours[::3] != right[::3]:
            words = _(
                "Your result has shape {yours}; its images and its channels should number {right}."
            )
        elif self.result != self.roles.windows and yours != right:
            words, yours, right = (
                _("Your result has length {yours}; it should have length {right}."),
                yours,
                right,
            )
        else:
            return
        shown = (yours, right[::3]) if len(right) == 4 else (yours[0], right[0])
        text = words.format(yours=shown[0], right=shown[1])
        yield Finding(Found.MEASURED, WRONG_SIZE, text)

    def _left_out(self, uses: set[Use], is_shifted: bool) -> Iterator[Finding]:
        """The products that the answer's own windows should give, and do not."""
        cells, taps = self._shape(self.roles.cells, self.yours), list(np.ndindex(self.sizes.k))
        missing = []
        for window, tap in itertools.product(np.ndindex(*(a.count for a in self.axes)), taps):
            places = [
                {rule.cells(j)[t] for rule in axis.fits}
                for axis, j, t in zip(self.axes, window, tap, strict=True)
            ]
            if all(
                len(own) == 1 and 0 <= min(own) < n for own, n in zip(places, cells, strict=True)
            ):
                use = Use(window, tap, tuple(map(min, places)))
                missing += [use] * (use not in uses)
        idle_taps = sorted({use.tap for use in missing} - {use.tap for use in uses})
        idle_windows = sorted({use.window for use in missing} - {use.window for use in uses})
        if idle_windows and all(use.window in idle_windows for use in missing):
            yield self._idle(self.roles.windows, idle_windows, "a window is left out")
        elif idle_taps and all(use.tap in idle_taps for use in missing):
            yield self._idle(self.roles.taps, idle_taps, "a weight is left out")
        elif missing and is_shifted and self.right.ndim < 4:
            roles = (self.roles.windows, self.roles.taps, self.roles.cells)
            named = {role: cell(role, index) for role, index in zip(roles, missing[0], strict=True)}
            words = _("Even for your own windows, `{output}` lacks the term `{term}`.")
            text = words.format(output=named.pop(self.result), term="·".join(named.values()))
            yield Finding(Found.MEASURED, "an output lacks a term", text)

    def _idle(self, role: str, indices: list[Index], topic: str) -> Finding:
        if self.right.ndim == 4:
            indices = [(*i, 0, 0) if role == self.roles.taps else (0, *i, 0) for i in indices]
        listed = ", ".join(f"`{cell(role, index)}`" for index in indices[:4]) + "…" * bool(
            indices[4:]
        )
        if role == self.result:
            words = _("Nothing is ever added to {cells}: the input makes no difference there.")
        else:
            words = _("You leave out {cells}: changing that makes no difference to your result.")
        return Finding(Found.MEASURED, topic, words.format(cells=listed))

    def _of_averages(self, sums: dict[Index, Sum]) -> list[Finding]:
        cells = {j: [term[0][1][0] for term in total if term] for (j,), total in sums.items()}
        found = self._of_a_pool(cells)
        for (j,), total in sums.items():
            weight, *others = set(total.values()) or {0}
            if not others and () not in total and weight and weight * len(total) != 1:
                words = _("Your `{output}` is `{yours}`, which is not the average of those cells.")
                text = words.format(output=cell(self.result, (j,)), yours=written(total))
                return [*found, Finding(Found.MEASURED, "the wrong divisor", text)]
        return found

    def _of_a_pool(self, cells: dict[int, list[int]]) -> list[Finding]:
        reads = {Read(j, None, i) for j, own in cells.items() for i in own}
        self.axes = [self._axis(0, reads, rules_without_taps(cells, self.sizes.n[0]))]
        found = what_is_off(self.axes)
        return found if len(found) < 3 else []  # so much at once is a fit by chance

    def _of_a_maximum(self) -> list[Finding]:
        marked = marked_cells.pooling(self.case, self._results)
        if marked is None:
            return []
        found = self._of_a_pool(marked.cells)
        other = marked_cells.not_pooled(
            marked, self.roles.work, self.case[0], self.yours, self.right
        )
        self.is_regular = bool(found or other)
        if not other and all(finding.topic == WRONG_COUNT for finding in found):
            other = marked_cells.first_wrong_window(marked, self.axes[0])
        return [*found, *other]

    def _first_wrong_sum(self, sums: dict[Index, Sum]) -> Iterator[Finding]:
        key = self.lab.key
        assert key.lesson
        reference = key.lesson.reference
        right = terms.measure(
            key.parameters, self.case, lambda cases: [reference(*c) for c in cases]
        )
        differing = [
            index for index, total in (right or {}).items() if sums.get(index, total) != total
        ]
        if not (right and differing):
            return
        index = differing[0]
        yours, wanted = sums[index], right[index]
        words = _("Your `{output}` is `{yours}`. It should be `{right}`.")
        if max(len(yours), len(wanted)) > MOST_WRITTEN:
            yours, wanted = (
                dict([term for term in one.items() if term not in other.items()][:3])
                for one, other in ((yours, wanted), (wanted, yours))
            )
            words = _("Your `{output}` has `{yours}` among its terms, and should not.") * bool(
                yours
            )
            lacks = _("The right `{output}` has `{right}` among its terms, and yours does not.")
            words += f" {lacks}" * bool(wanted)
        text = words.format(
            output=cell(self.result, index), yours=written(yours), right=written(wanted)
        )
        yield Finding(Found.MEASURED, WRONG_TERMS, text.strip())
