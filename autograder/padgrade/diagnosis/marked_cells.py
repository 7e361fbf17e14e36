"""Follow cells that can be told apart: into a padded image, and out of a crop."""

import numpy as np

from padgrade.diagnosis.axes import AXES
from padgrade.judge.evidence import tidied
from padgrade.judge.verdict import Finding, Found
from padlib.arrays.arguments import Array
from padlib.language import _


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
