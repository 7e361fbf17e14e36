"""Read a convolution's windows, or its stamps, from the terms of its outputs."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from padgrade.authoring.model import Work
from padgrade.diagnosis import terms
from padgrade.diagnosis.axes import WRONG_TERMS, Read, Rule, rules_with_taps, what_is_off
from padgrade.diagnosis.study import Study
from padgrade.diagnosis.terms import Index, Sums, cell, written
from padgrade.judge.verdict import Finding, Found
from padlib.language import _

MAX_WRITTEN = 6  # terms in a sum
WRONG_SIZE = "the result has the wrong size"


class Use(NamedTuple):
    """One term of an output, by its indices on the spatial axes."""

    window: Index
    tap: Index
    cell: Index


def of_products(study: Study, sums: Sums) -> list[Finding]:
    size, uses = list(_wrong_size(study)), _uses(study, sums)
    has_channels = study.right.ndim == 4 and study.case[1][0, 0].size > 1
    if has_channels or uses is None or study.shape(study.roles.taps, study.yours) != study.sizes.k:
        return size
    fits = _fitted(study, uses)
    if not all(fits):
        return [*size, *_exchanged(study, uses)]
    for axis, own in enumerate(fits):
        study.add_axis(_reads(uses, axis), own)
    off = what_is_off(study.axes, are_stamps=study.roles.work is Work.STAMPS)
    return [*off, *_left_out(study, uses, is_shifted=bool(off)), *size]


def _in_order(study: Study) -> tuple[str, str, str]:
    """The names of the arrays, as a `Use` has them."""
    return study.roles.windows, study.roles.taps, study.roles.cells


def _uses(study: Study, sums: Sums) -> set[Use] | None:
    """None unless every term is a plain product of the two arrays that it should be."""
    found, roles = set(), _in_order(study)
    for index, total in sums.items():
        for term, weight in total.items():
            indices = dict([*term, (study.result, index)])
            if weight != 1 or indices.keys() != set(roles):
                return None
            found.add(Use(*(study.spatial(role, indices[role]) for role in roles)))
    return found


def _reads(uses: set[Use], axis: int) -> set[Read]:
    return {Read(*(index[axis] for index in use)) for use in uses}


def _fitted(study: Study, uses: set[Use]) -> list[list[Rule]]:
    return [rules_with_taps(_reads(uses, axis), k) for axis, k in enumerate(study.sizes.k)]


def _exchanged(study: Study, uses: set[Use]) -> Iterator[Finding]:
    if len(study.sizes.k) < 2:
        return
    is_square = len(set(study.sizes.k)) == 1
    if is_square and all(_fitted(study, {use._replace(tap=use.tap[::-1]) for use in uses})):
        words = _("You use the kernel transposed: its rows meet the window's columns.")
        yield Finding(Found.MEASURED, "the kernel is transposed", words)
    if all(_fitted(study, {use._replace(window=use.window[::-1]) for use in uses})):
        words = _("Your axes are exchanged: going down your result moves the window across.")
        yield Finding(Found.MEASURED, "the axes are exchanged", words)


def _wrong_size(study: Study) -> Iterator[Finding]:
    """On the axes that are not a count of windows."""
    yours, right = study.yours.shape, study.right.shape
    if len(right) == 4:
        sizes = {
            _("The number of images in your result is {yours}; it should be {right}."): 0,
            _("The number of channels in your result is {yours}; it should be {right}."): 3,
        }
    elif study.result != study.roles.windows:
        sizes = {_("Your result has length {yours}; it should have length {right}."): 0}
    else:
        sizes = {}
    for words, axis in sizes.items():
        if yours[axis] != right[axis]:
            text = words.format(yours=yours[axis], right=right[axis])
            yield Finding(Found.MEASURED, WRONG_SIZE, text)


def _missing(study: Study, uses: set[Use]) -> Iterator[Use]:
    """The products that the answer's own windows should give, and do not."""
    lengths = study.shape(study.roles.cells, study.yours)
    windows = np.ndindex(*(axis.count for axis in study.axes))
    for window, tap in itertools.product(windows, np.ndindex(study.sizes.k)):
        places = [
            {rule.cells(j)[t] for rule in axis.fits}
            for axis, j, t in zip(study.axes, window, tap, strict=True)
        ]
        pairs = zip(places, lengths, strict=True)
        is_a_real_cell = all(len(own) == 1 and 0 <= min(own) < n for own, n in pairs)
        if is_a_real_cell and (use := Use(window, tap, tuple(map(min, places)))) not in uses:
            yield use


def _left_out(study: Study, uses: set[Use], is_shifted: bool) -> Iterator[Finding]:
    if not (missing := list(_missing(study, uses))):
        return
    windows, taps = {use.window for use in missing}, {use.tap for use in missing}
    if windows.isdisjoint(use.window for use in uses):
        yield _idle(study, study.roles.windows, sorted(windows), "a window is left out")
    elif taps.isdisjoint(use.tap for use in uses):
        yield _idle(study, study.roles.taps, sorted(taps), "a weight is left out")
    elif is_shifted and study.right.ndim < 4:
        named = {name: cell(name, i) for name, i in zip(_in_order(study), missing[0], strict=True)}
        words = _("Even with its cells placed as they are, `{output}` lacks the term `{term}`.")
        text = words.format(output=named.pop(study.result), term="·".join(named.values()))
        yield Finding(Found.MEASURED, "an output lacks a term", text)


def _idle(study: Study, role: str, indices: list[Index], topic: str) -> Finding:
    if study.right.ndim == 4:
        indices = [(*i, 0, 0) if role == study.roles.taps else (0, *i, 0) for i in indices]
    listed = ", ".join(f"`{cell(role, index)}`" for index in indices[:4]) + "…" * (len(indices) > 4)
    if role == study.result:
        words = _("You never work out {cells}: whatever the input is, you leave 0 there.")
    else:
        words = _("You leave out {cells}: a change there makes no difference to your result.")
    return Finding(Found.MEASURED, topic, words.format(cells=listed))


def first_wrong_sum(study: Study, sums: Sums) -> Iterator[Finding]:
    """For windows that follow no rule: what one output is, beside what it should be."""
    key = study.lab.key
    assert key.lesson
    reference = key.lesson.reference
    right = terms.measure(key.parameters, study.case, lambda some: [reference(*c) for c in some])
    differing = [index for index, total in (right or {}).items() if sums.get(index, total) != total]
    if not (right and differing):
        return
    yours, wanted = sums[differing[0]], right[differing[0]]
    sentences = [_("Your `{output}` is `{yours}`. It should be `{right}`.")]
    if max(len(yours), len(wanted)) > MAX_WRITTEN:
        yours, wanted = _beyond(yours, wanted), _beyond(wanted, yours)
        extra = _("Your `{output}` has `{yours}` among its terms, and should not.")
        lacking = _("The right `{output}` has `{right}` among its terms, and yours does not.")
        sentences = [extra] * bool(yours) + [lacking] * bool(wanted)
    output = cell(study.result, differing[0])
    text = " ".join(sentences).format(output=output, yours=written(yours), right=written(wanted))
    yield Finding(Found.MEASURED, WRONG_TERMS, text)


def _beyond(total: terms.Sum, other: terms.Sum) -> terms.Sum:
    return dict([term for term in total.items() if term not in other.items()][:3])
