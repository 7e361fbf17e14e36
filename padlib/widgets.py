"""The figures of `padlib.drawing`, with sliders. The arguments say where the sliders start."""

from collections.abc import Callable, Sequence

import ipywidgets
import numpy as np

from padlib import drawing, geometry
from padlib.arrays.convolution import conv
from padlib.drawing.stairs import most_total
from padlib.errors import PaddingError, whole

__all__ = ["case_split", "convolution", "sliding_window", "staircase"]


def sliding_window(
    n: int = 7, k: int = 3, s: int = 2, paddings: Sequence[str] = ("VALID", "SAME")
) -> ipywidgets.VBox:
    """Step or play a window along an input, under each padding."""
    sizes = _size_sliders(n, k, s)
    step = _slider("window", 0, least=0)
    play = ipywidgets.Play(interval=800, show_repeat=False)
    ipywidgets.link((step, "max"), (play, "max"))
    ipywidgets.jslink((play, "value"), (step, "value"))

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        step.max = geometry.same_output_size(n, s) - 1
        return drawing.sliding_window(n, k, s, step.value, paddings)

    return _panel(draw, sizes, [step, play])


def staircase(n: int = 7, k: int = 4, s: int = 3) -> ipywidgets.VBox:
    """Drag the total padding, and see which totals reach the SAME size."""
    sizes = _size_sliders(n, k, s)
    total = _slider("total p", 0, least=0)

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        total.max = most_total(k, s)
        return drawing.staircase(n, k, s, total.value)

    return _panel(draw, sizes, [total])


def case_split(n: int = 7, k: int = 4, s: int = 3) -> ipywidgets.VBox:
    """See the last window against `n mod s`, with the formula that applies."""
    sizes = _size_sliders(n, k, s)
    return _panel(lambda: drawing.case_split(*(slider.value for slider in sizes)), sizes)


def convolution(height: int = 5, width: int = 6, k: int = 3, s: int = 2) -> ipywidgets.VBox:
    """Choose an output cell of a 2-D convolution, and see its inputs and its sum."""
    shape = [_slider("height", height, most=6), _slider("width", width, most=7)]
    window = [_slider("kernel k", k, most=4), _slider("stride s", s, most=3)]
    padding = ipywidgets.Dropdown(
        options=["SAME", "VALID"], description="padding", layout={"width": "190px"}
    )
    cell = ipywidgets.ToggleButtons(
        options=[("0, 0", (0, 0))], style={"button_width": "52px"}, layout={"flex": "none"}
    )

    def draw() -> str:
        height, width, k, s = (slider.value for slider in shape + window)
        image = np.arange(height * width).reshape(height, width) % 9 + 1
        kernel = np.arange(k * k).reshape(k, k) % 4 + 1
        try:
            out = conv(image, kernel, s, padding.value).shape
        except PaddingError:
            cell.disabled = True
            return (
                f"No {k} × {k} window fits in a {height} × {width} image, so VALID has no output. "
                "Make the kernel smaller, or choose SAME."
            )
        cell.disabled = False
        cell.layout.width = f"{out[1] * 56 + 6}px"  # so that the buttons wrap like the output
        cell.options = [(f"{i}, {j}", (i, j)) for i, j in np.ndindex(out)]
        return drawing.convolution(image, kernel, s, padding.value, cell.value)

    return _panel(draw, [*shape, padding], window, [ipywidgets.Label("choose an output:"), cell])


def _slider(label: str, value: int, least: int = 1, most: int = 1) -> ipywidgets.IntSlider:
    value = whole(label, value, least)
    slider = ipywidgets.IntSlider(value, min=least, max=max(most, value), description=label)
    slider.layout.width, slider.style.description_width = "265px", "60px"
    return slider


def _size_sliders(n: int, k: int, s: int) -> list[ipywidgets.IntSlider]:
    return [
        _slider("input n", n, most=14),
        _slider("kernel k", k, most=7),
        _slider("stride s", s, most=5),
    ]


def _panel(draw: Callable[[], str], *rows: list[ipywidgets.Widget]) -> ipywidgets.VBox:
    """Rows of controls, above one lasting picture that is redrawn when any of them moves."""
    picture = ipywidgets.HTML(draw())

    def redraw(_change: object) -> None:
        picture.value = draw()

    for row in rows:
        for control in row:
            control.observe(redraw, "value")
    controls = [ipywidgets.HBox(row, layout={"flex_flow": "row wrap"}) for row in rows]
    return ipywidgets.VBox([*controls, picture])
