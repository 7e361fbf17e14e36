"""Faults that do not lie in the answer's arithmetic: what it borrows, keeps or overwrites."""

import re
from collections.abc import Iterable, Iterator, Sequence

from padgrade.authoring.keys import Key
from padgrade.authoring.values import shape_of
from padgrade.diagnosis.lab import Lab
from padgrade.diagnosis.workbench.records import Spot
from padgrade.judge.verdict import Finding, Found
from padlib.language import _

FROM_ANOTHER_CELL = "a variable from another cell"
REPEATS = 8  # of one call


def borrowed(lab: Lab, mended: Sequence[Spot]) -> Iterator[Finding]:
    """If a mended line is known, a variable that is not on it does no harm."""
    for variable in lab.code.borrowed[:2]:
        spots = [spot for spot in _uses(lab, variable.name) if not mended or spot in mended]
        if spots:
            words = _(
                "At {line}, `{name}` is not an argument, and the function never sets it. It is "
                "left over from another cell: {described}."
            )
            text = words.format(line=lab.where(spots[0]), **vars(variable))
            yield Finding(Found.LINE, FROM_ANOTHER_CELL, text, lab.number_in_answer(spots[0]))


def _uses(lab: Lab, name: str) -> Iterator[Spot]:
    for place, piece in enumerate(lab.code.pieces):
        for line, text in enumerate(piece.source.split("\n"), start=1):
            if re.search(rf"(?<![\w.]){re.escape(name)}\b(?!=[^=])", text.partition("#")[0]):
                yield Spot(place, line)


def skipped_cell(lab: Lab, place: int) -> Iterator[Finding]:
    unknown = re.search(r"NameError: name '(\w+)'", lab.outcomes[place].text)
    if unknown and unknown[1] in lab.unset:
        words = _(
            "`{name}` is set in one of the notebook's demonstration cells, and grading skips "
            "those. An answer has to work from its own arguments."
        )
        yield Finding(Found.MEASURED, FROM_ANOTHER_CELL, words.format(name=unknown[1]))


def memory(lab: Lab, place: int) -> Finding | None:
    [trial] = lab.run([None], [lab.key.cases[place]] * REPEATS, None)
    results = [each.packed for each in trial.outcomes]
    if lab.may_hold_leftovers:  # other experiments can tell more of that
        results = [shape_of(each.value) for each in trial.outcomes]
    if len(set(map(repr, results))) < 2:
        return None
    words = _(
        "The very same call, made twice, gives two different results. "
        "So your result depends on something besides the arguments."
    )
    return Finding(Found.MEASURED, "the result changes from call to call", words)


def overwriting(key: Key, places: Iterable[int]) -> Iterator[Finding]:
    for place in sorted(set(places) & set(range(len(key.parameters)))):
        words = _(
            "Your function writes into its argument `{name}`, so the caller's own `{name}` is "
            "changed too."
        )
        yield Finding(
            Found.MEASURED, "it changes an argument", words.format(name=key.parameters[place])
        )


def wrong_helper(names: Sequence[str]) -> Finding:
    words = _(
        "The fault is outside this answer. With a right {names} in place of yours, it passes every "
        "case. Mend that first, and run its cell."
    )
    listed = ", ".join(f"`{name}`" for name in names)
    return Finding(Found.MEASURED, "an earlier answer is wrong", words.format(names=listed))
