"""Read a pool's windows from the cells that move each of its outputs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from padgrade.authoring.model import Work
from padgrade.diagnosis.axes import (
    FROM_NO_CELL,
    WRONG_COUNT,
    WRONG_TERMS,
    Axis,
    Read,
    rules_without_taps,
    what_is_off,
)
from padgrade.diagnosis.study import Study
from padgrade.diagnosis.terms import Sums, written
from padgrade.judge.evidence import tidied
from padgrade.judge.verdict import Finding, Found
from padlib.arrays.arguments import Array
from padlib.language import N_, _

LEVEL, HIGH, LOW, FLAT = 5.0, 9.0, 1.0, -7.0  # values for the probes
LARGEST, AVERAGE = N_("the largest"), N_("the average")
REDUCTIONS: dict[str, Callable[[Array], Any]] = {
    LARGEST: np.max,
    AVERAGE: np.mean,
    N_("the smallest"): np.min,
    N_("the sum"): np.sum,
}

Cells = dict[int, list[int]]  # that each output depends on


def of_averages(study: Study, sums: Sums) -> list[Finding]:
    cells = {j: [term[0][1][0] for term in total if term] for (j,), total in sums.items()}
    found = _windows(study, cells)
    for (j,), total in sums.items():
        if len(set(total.values())) == 1 and () not in total and sum(total.values()) != 1:
            words = _("Your `y[{j}]` is `{yours}`, which is not the average of the cells in it.")
            text = words.format(j=j, yours=written(total))
            return [*found, Finding(Found.MEASURED, "the wrong divisor", text)]
    return found


def of_any_pool(study: Study) -> list[Finding]:
    """Raise each cell above the others, and lower it, and see which outputs move."""
    (x, *rest), n = study.case, len(study.case[0])
    level, uneven = np.full_like(x, LEVEL), LEVEL + 3 * np.sin(np.arange(1, n + 1) ** 2)
    moved = [np.where(np.arange(n) == i, to, level) for to in (HIGH, LOW) for i in range(n)]
    probes = (np.full_like(x, FLAT), uneven, level, *moved)
    if (results := study.results([(each, *rest) for each in probes])) is None:
        return []
    on_flat, on_uneven, on_level, *on_moved = results
    differs = ~np.isclose(on_moved, on_level, equal_nan=True)
    cells, reductions = {}, []
    for j, moves in enumerate((differs[:n] | differs[n:]).T):
        # The cells count as found only if they also account for that output on other values.
        reductions.append(_reductions(uneven[moves], on_uneven[j]))
        cells[j] = np.flatnonzero(moves).tolist() if reductions[j] else []
    found = _windows(study, cells)
    others = list(_other_reduction(study, reductions))
    if all(finding.topic == WRONG_COUNT for finding in found):
        others += _wrong_windows(cells, study.axes[0])
    others += _from_no_cell(on_flat[: len(study.right)])
    return [*found, *others[:1]]


def _reductions(window: Array, output: float) -> set[str]:
    reductions = REDUCTIONS.items() if len(window) else ()
    return {name for name, reduce in reductions if np.isclose(reduce(window), output)}


def _windows(study: Study, cells: Cells) -> list[Finding]:
    reads = {Read(j, None, i) for j, own in cells.items() for i in own}
    study.add_axis(reads, rules_without_taps(cells, study.sizes.n[0]))
    found = what_is_off(study.axes)
    return found if len(found) < 3 else []  # so much at once is a fit by chance


def _other_reduction(study: Study, reductions: list[set[str]]) -> Iterator[Finding]:
    wanted = LARGEST if study.roles.work is Work.TAKES_MAXIMA else AVERAGE
    matching = sorted(set.intersection(*reductions)) if reductions else []
    if len(matching) == 1 and matching != [wanted]:
        words = _("Each of your outputs here is {yours} of its cells. It should be {right}.")
        text = words.format(yours=_(matching[0]), right=_(wanted))
        yield Finding(Found.MEASURED, f"it takes {matching[0]}", text)


def _from_no_cell(on_flat: Array) -> Iterator[Finding]:
    for j in np.flatnonzero(~np.isclose(on_flat, FLAT)):
        words = _("If every cell of `x` is {flat}, your `y[{j}]` is {yours}, which no cell holds.")
        text = words.format(flat=tidied(FLAT), j=j, yours=tidied(round(float(on_flat[j]), 3)))
        yield Finding(Found.MEASURED, FROM_NO_CELL, text)


def _wrong_windows(cells: Cells, axis: Axis) -> Iterator[Finding]:
    for j, own in list(cells.items())[: axis.right_count]:
        if own and own != (wanted := [i for i in axis.right.cells(j) if 0 <= i < axis.n]):
            words = _("Your `y[{j}]` depends on the cells {yours}. Its window holds {right}.")
            yield Finding(Found.MEASURED, WRONG_TERMS, words.format(j=j, yours=own, right=wanted))
