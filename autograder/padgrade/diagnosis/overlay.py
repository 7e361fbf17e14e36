"""Draw an answer's windows over the right ones."""

import itertools
from collections.abc import Sequence

from padgrade.authoring.pictures import in_words
from padgrade.diagnosis.axes import AXES, Axis
from padlib.drawing.canvas import CELL, Canvas
from padlib.drawing.strips import BAR
from padlib.language import N_, _

MAX_DRAWN = 8  # windows


def overlay(axes: Sequence[Axis]) -> str:
    """A strip for each axis that is off; nothing if none is."""
    canvas, said = Canvas(), []
    for name, axis in zip(AXES, axes, strict=False):
        windows = range(min(max(axis.count, axis.right_count), MAX_DRAWN))
        yours = [axis.covered(j) if j < axis.count else range(0) for j in windows]
        right = [axis.right.cells(j) if j < axis.right_count else range(0) for j in windows]
        if _real(yours, axis.n) != _real(right, axis.n) or axis.count != axis.right_count:
            if len(axes) > 1:
                canvas.caption(_(name), bold=True)
            _draw(canvas, axis.n, yours, right)
            said.append(in_words(_ends(yours), _ends(right)))
    canvas.legend(output=N_("your window"), outside=N_("the right window"), padding=N_("padding"))
    return str(canvas.figure(" ".join(said))) if said else ""


def _real(windows: list[range], n: int) -> list[list[int]]:
    return [[cell for cell in window if 0 <= cell < n] for window in windows]


def _ends(windows: list[range]) -> str:
    return ", ".join(f"{window[0]}…{window[-1]}" for window in windows if window)


def _draw(canvas: Canvas, n: int, yours: list[range], right: list[range]) -> None:
    """The input with its right padding, and under it a lane for each output."""
    padded = [0, n - 1, *itertools.chain(*right)]
    left, top = (1 - min(*padded, *itertools.chain(*yours))) * CELL, canvas.bottom + 4
    for i in range(min(padded), max(padded) + 1):
        is_real = 0 <= i < n
        canvas.cell(left + i * CELL, top, "input" if is_real else "padding", str(i) * is_real)
    for j, (own, wanted) in enumerate(zip(yours, right, strict=True)):
        y = top + CELL + 6 + j * (BAR + 10)
        canvas.text(0, y + BAR / 2 + 3, f"#{j}", size=12)
        if wanted:
            canvas.box(left + wanted[0] * CELL + 1, y, len(wanted) * CELL - 2, BAR + 6, "outside")
        if own:
            canvas.box(left + own[0] * CELL + 4, y + 3, len(own) * CELL - 8, BAR, "output")
