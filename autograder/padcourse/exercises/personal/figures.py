"""Pictures of a rule at work: by itself, and beside a wrong answer."""

from typing import Any

import numpy as np

from padcourse.exercises import pictures
from padcourse.exercises.personal.rules import Rule
from padgrade.authoring.model import Case, Picture
from padgrade.authoring.pictures import MAX_CELLS
from padlib.drawing.canvas import CELL, Canvas, require_drawable
from padlib.drawing.figure import Figure
from padlib.drawing.grids import grid, input_or_padding, number
from padlib.drawing.strips import KEY, Strip
from padlib.language import N_, _


def at_work(rule: Rule, n: int, k: int, s: int) -> Figure:
    """Draw the blocks that decide the size, and then the input 1, 2, 3, ... as it is padded."""
    before, after = rule.padding(n, k, s)
    require_drawable(n=n, k=k, padding=before + after)
    canvas, blocks, size = Canvas(), rule.blocks(n, s), rule.size(n, s)
    canvas.caption(f"n = {n}, k = {k}, s = {s}")
    counted = _("Outputs: {blocks} for the blocks (r = {r}) and {more} more, so {size}.")
    counted = counted.format(blocks=len(blocks), r=rule.remainder(n, s), more=rule.more, size=size)
    canvas.caption(counted, bold=True)
    top = canvas.bottom + 28
    for start in blocks:
        end = min(start + s, blocks.stop)
        canvas.bracket(start * CELL, end * CELL, top, "s" if end - start == s else "r")
    top = canvas.bottom + 4
    for index in range(blocks.stop):
        style, label = ("input", str(index + 1)) if index < n else ("plain", "")
        canvas.cell(index * CELL, top, style, label)

    padded = _("A total of {total}: {before} before and {after} after.")
    padded = padded.format(total=before + after, before=before, after=after)
    canvas.caption(padded, bold=True)
    labels = [number(value) for value in rule.padded(range(1, n + 1), k, s)]
    starts = [start - before for start in rule.windows(len(labels), k, s)]
    Strip(n, before, after, k, starts, False, rule.dilation, labels).draw(canvas)
    canvas.legend(**KEY, plain=N_("pretend cell"))
    return canvas.figure(f"n = {n}, k = {k}, s = {s}. {counted} {padded}")


def windows(rule: Rule) -> Picture:
    """Return the picture for a count of windows."""

    def strip(result: int, n: int, k: int, s: int, p: int) -> tuple[str, Strip]:
        drawn = Strip(n, 0, p, k, range(0, result * s, s), d=rule.dilation)
        return pictures.window_words(result), drawn

    return pictures.strips(strip)


def total(rule: Rule) -> Picture:
    """Return the picture for a total."""
    return lambda case, yours, right: pictures.total((*case, rule.dilation), yours, right)


def padding(rule: Rule) -> Picture:
    """Return the picture for a pair, (before, after)."""
    return lambda case, yours, right: pictures.padding((*case, rule.dilation), yours, right)


def conv(rule: Rule) -> Picture:
    """Return the picture for a convolution."""

    def picture(case: Case, yours: Any, right: Any) -> str:
        (x, w, s), canvas = case, Canvas()
        cells, pair = np.array(rule.padded(x, len(w), s)), rule.padding(len(x), len(w), s)
        if len(cells) > MAX_CELLS:
            return ""
        left = grid(canvas, (0, 0), _("input, padded"), cells, input_or_padding(x, [pair]))
        grid(canvas, (left, 0), _("kernel"), w, "plain")
        return pictures.tables(canvas, yours, right, lambda value: "output")

    return picture
