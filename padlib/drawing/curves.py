"""A line through a list of numbers."""

import numpy as np
from numpy.typing import ArrayLike

from padlib.drawing.canvas import BLUE, Canvas
from padlib.drawing.figure import Figure
from padlib.drawing.grids import as_drawable
from padlib.errors import PaddingError
from padlib.language import _

LEFT, TOP, WIDTH, HEIGHT = 64, 30, 360, 120


def curve(values: ArrayLike, title: str) -> Figure:
    """The values against their places, such as a loss against the steps of training.

    >>> curve([4, 2, 1], "loss")
    <figure: loss: from 4 to 1>
    """
    heights = as_drawable("values", values, axes=1).astype(float)
    if not np.isfinite(heights).all():
        raise PaddingError(f"{title} reached infinity or NaN. In training, take smaller steps.")
    low, high = min(heights.min(), 0), heights.max()
    xs = np.linspace(LEFT, LEFT + WIDTH, len(heights))
    ys = TOP + HEIGHT * (high - heights) / (high - low or 1)
    first, last = f"{heights[0]:.3g}", f"{heights[-1]:.3g}"
    summary = _("{title}: from {first} to {last}").format(title=title, first=first, last=last)

    canvas = Canvas()
    canvas.caption(summary, bold=True)
    canvas.line(LEFT, TOP, LEFT, TOP + HEIGHT)
    canvas.line(LEFT, TOP + HEIGHT, LEFT + WIDTH, TOP + HEIGHT)
    for y, value in ((TOP, high), (TOP + HEIGHT, low)):
        canvas.text(LEFT / 2, y, f"{value:.3g}", centred=True, size=12)
    for x, step in ((LEFT, 0), (LEFT + WIDTH, len(heights) - 1)):
        canvas.text(x, TOP + HEIGHT + 12, _("step {step}").format(step=step), centred=True, size=12)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    line = f'<polyline points="{points}" fill="none" stroke="{BLUE}" stroke-width="2.5"/>'
    canvas.add(line, LEFT, LEFT + WIDTH, TOP + HEIGHT)
    return canvas.figure(summary)
