"""Follow cells that can be told apart: into a padded image, out of a crop, and through a pool."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring.model import Case, Work
from padgrade.judge.diagnosis.axes import AXES, WRONG_TERMS, Axis
from padgrade.judge.diagnosis.terms import Results
from padgrade.judge.evidence import tidied
from padgrade.judge.verdict import Finding, Found
from padlib.arrays.arguments import Array
from padlib.language import N_, _

LEVEL, HIGH, LOW, FLAT = 5.0, 9.0, 1.0, -7.0
REDUCTIONS: dict[str, Callable[[Array], Any]] = {
    N_("the largest"): np.max,
    N_("the average"): np.mean,
    N_("the smallest"): np.min,
    N_("the sum"): np.sum,
}


def _corner(part: Array, whole: Array) -> tuple[int, ...] | None:
    """Where `part` lies in `whole`, if it is there just once."""
    if not part.size or any(a > b for a, b in zip(part.shape, whole.shape, strict=True)):
        return None
    views = np.lib.stride_tricks.sliding_window_view(whole, part.shape)
    found = np.argwhere((views == part).all(axis=tuple(range(-part.ndim, 0)))).tolist()
    return tuple(found[0]) if len(found) == 1 else None


def padding(image: Array, yours: Array, right: Array) -> list[Finding]:
    own, wanted = _corner(image, yours), _corner(image, right)
    if own is None or wanted is None:
        return []
    found = []
    for axis, (name, n) in enumerate(zip(AXES, image.shape, strict=True)):
        pairs = [
            (at[axis], a.shape[axis] - n - at[axis]) for at, a in [(own, yours), (wanted, right)]
        ]
        if pairs[0] != pairs[1]:
            words = _("{axis}, you pad {yours} as (before, after); it should be {right}.")
            topic = "the wrong split" if sum(pairs[0]) == sum(pairs[1]) else "the wrong total"
            text = words.format(axis=_(name), yours=pairs[0], right=pairs[1])
            found.append(Finding(Found.MEASURED, topic, text))
    rim = yours.copy()
    rim[own[0] :, own[1] :][: image.shape[0], : image.shape[1]] = 0
    if rim.any():
        words = _("Your padding is not all zeros: it holds {value}.")
        text = words.format(value=tidied(float(rim[rim != 0][0])))
        found.append(Finding(Found.MEASURED, "the padding is not zeros", text))
    return found


def cropping(name: str, whole: Array, yours: Array, right: Array) -> list[Finding]:
    own, wanted = _corner(yours, whole), _corner(right, whole)
    if wanted and not yours.size:
        words = _("You keep none of the cells of `{name}`. You should keep {right} of them.")
        return [
            Finding(Found.MEASURED, "nothing is kept", words.format(name=name, right=len(right)))
        ]
    if own is None or wanted is None:
        return []
    cuts = [(at, len(whole) - at - len(part)) for (at,), part in [(own, yours), (wanted, right)]]
    words = _("You cut {yours} cells off `{name}`, as (before, after); it should be {right}.")
    text = words.format(name=name, yours=cuts[0], right=cuts[1])
    return [Finding(Found.MEASURED, "the wrong cells are cut off", text)]


class Pooled(NamedTuple):
    cells: dict[int, list[int]]  # that each output depends on
    flat: Array  # the outputs, when every cell is FLAT


def pooling(case: Case, results: Results) -> Pooled | None:
    """Raise each cell above the others, and lower it, and see which outputs move."""
    (x, *rest), n = case, len(case[0])
    level = np.full_like(x, LEVEL)
    moved = [np.where(np.arange(n) == i, to, level) for to in (HIGH, LOW) for i in range(n)]
    found = results([(each, *rest) for each in (level, np.full_like(x, FLAT), *moved)])
    if found is None:
        return None
    differs = ~np.isclose(found[2:], found[0], equal_nan=True)
    either = differs[:n] | differs[n:]
    return Pooled({j: np.flatnonzero(own).tolist() for j, own in enumerate(either.T)}, found[1])


def not_pooled(pooled: Pooled, work: Work, x: Array, yours: Array, right: Array) -> list[Finding]:
    """What the outputs are, if not the maxima or the averages of their cells."""
    wanted = N_("the largest") if work is Work.TAKES_MAXIMA else N_("the average")
    windows = [x[cells] for cells in pooled.cells.values()]
    matching = list(_reductions(windows, yours)) if all(map(len, windows)) else []
    if len(matching) == 1 and matching != [wanted]:
        words = _("Each of your outputs here is {yours} of its cells. It should be {right}.")
        text = words.format(yours=_(matching[0]), right=_(wanted))
        return [Finding(Found.MEASURED, f"takes {matching[0]}", text)]
    for j in np.flatnonzero(abs(pooled.flat[: len(right)] - FLAT) > 1e-3)[:1]:
        words = _("If every cell of `x` is {flat}, your `y[{j}]` is {yours}, which no cell holds.")
        text = words.format(flat=tidied(FLAT), j=j, yours=tidied(round(float(pooled.flat[j]), 3)))
        return [Finding(Found.MEASURED, "an output comes from no cell", text)]
    return []


def _reductions(windows: list[Array], yours: Array) -> Iterator[str]:
    for name, reduce in REDUCTIONS.items():
        if np.allclose([reduce(window) for window in windows], yours):
            yield name


def first_wrong_window(pooled: Pooled, axis: Axis) -> list[Finding]:
    for j, cells in list(pooled.cells.items())[: axis.right_count]:
        if cells != (wanted := [i for i in axis.right.cells(j) if 0 <= i < axis.n]):
            words = _(
                "Your `y[{j}]` depends on the cells {yours}. Its window holds the cells {right}."
            )
            text = words.format(j=j, yours=cells, right=wanted)
            return [Finding(Found.MEASURED, WRONG_TERMS, text)]
    return []
