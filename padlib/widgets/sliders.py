"""The figures of `padlib.drawing`, with sliders. The arguments say where the sliders start."""

from collections.abc import Callable, Sequence

import ipywidgets
import numpy as np

from padlib import drawing, frameworks, geometry, networks
from padlib.arrays.convolution import conv
from padlib.drawing.stairs import most_total
from padlib.errors import PaddingError, one_of, whole

LABEL_WIDTH = "66px"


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
    padding = _choice("padding", ["SAME", "VALID"])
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


def pooling(n: int = 7, k: int = 3, s: int = 2) -> ipywidgets.VBox:
    """See what zeros in SAME's padding would do to a maximum and to an average."""
    sizes, cell = _size_sliders(n, k, s), _slider("window", 0, least=0)

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        cell.max = geometry.same_output_size(n, s) - 1
        return drawing.pooling(np.resize([-4, -2, -6, 3, 5, -1, -8], n), k, s, cell=cell.value)

    return _panel(draw, sizes, [cell])


def dilation(n: int = 9, k: int = 3, s: int = 1, d: int = 2) -> ipywidgets.VBox:
    """Spread a kernel's taps apart, under VALID, SAME or CAUSAL padding."""
    sizes = _size_sliders(n, k, s, most=(12, 4, 3))
    gap, step = _slider("dilation d", d, most=4), _slider("window", 0, least=0)
    padding = _choice("padding", ["VALID", "SAME", "CAUSAL"])

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        step.max = geometry.same_output_size(n, s) - 1
        return drawing.sliding_window(n, k, s, step.value, [padding.value], gap.value)

    return _panel(draw, sizes, [gap, step, padding])


def transposed(m: int = 3, k: int = 3, s: int = 2) -> ipywidgets.VBox:
    """Stamp a kernel once for each of `m` inputs, and choose a cell of the result."""
    sizes = _size_sliders(m, k, s, most=(5, 5, 3))
    sizes[0].description = "input m"
    cell, padding = _slider("result", 0, least=0), _choice("padding", ["VALID", "SAME"])

    def draw() -> str:
        m, k, s = (slider.value for slider in sizes)
        cell.max = (m * s if padding.value == "SAME" else geometry.covered(m, k, s)) - 1
        x, w = np.arange(1, m + 1) * 10, np.arange(1, k + 1)
        return drawing.transposed(x, w, s, padding.value, cell.value)

    return _panel(draw, sizes, [cell, padding])


def weight_gradient(n: int = 6, k: int = 3, s: int = 2) -> ipywidgets.VBox:
    """Choose a weight, and see the cells that make up its gradient."""
    sizes = _size_sliders(n, k, s, most=(10, 5, 4))
    tap = _slider("weight t", 0, least=0)

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        tap.max = k - 1
        dy = np.resize([1, -1, 2], geometry.same_output_size(n, s))
        return drawing.weight_gradient(np.arange(1, n + 1), dy, k, s, tap=tap.value)

    return _panel(draw, sizes, [tap])


def compare(n: int = 6, k: int = 3, s: int = 2) -> ipywidgets.VBox:
    """See where the frameworks agree on one convolution, and where they do not."""
    sizes, padding = _size_sliders(n, k, s), _choice("padding", ["SAME", "VALID"])

    def draw() -> str:
        n, k, s = (slider.value for slider in sizes)
        return frameworks.compare(n, k, s, padding=padding.value)._repr_html_()

    return _panel(draw, sizes, [padding])


def network(name: str = "mobilenet_v1") -> ipywidgets.VBox:
    """Trace a well-known network at any input size."""
    choice = _choice("network", list(networks.NETWORKS))
    choice.value = one_of("name", name, networks.NETWORKS)
    size = _slider("input n", networks.NETWORKS[choice.value][0], most=600)
    size.layout.width = "520px"
    ipywidgets.dlink((choice, "value"), (size, "value"), lambda name: networks.NETWORKS[name][0])

    def draw() -> str:
        try:
            return networks.trace(size.value, networks.NETWORKS[choice.value][1])._repr_html_()
        except PaddingError as error:
            return str(error)

    return _panel(draw, [choice, size])


def _choice(label: str, options: list[str]) -> ipywidgets.Dropdown:
    choice = ipywidgets.Dropdown(options=options, description=label)
    choice.layout.width, choice.style.description_width = "230px", LABEL_WIDTH
    return choice


def _slider(label: str, value: int, least: int = 1, most: int = 1) -> ipywidgets.IntSlider:
    value = whole(label, value, least)
    slider = ipywidgets.IntSlider(value, min=least, max=max(most, value), description=label)
    slider.layout.width, slider.style.description_width = "265px", LABEL_WIDTH
    return slider


def _size_sliders(
    n: int, k: int, s: int, most: tuple[int, int, int] = (14, 7, 5)
) -> list[ipywidgets.IntSlider]:
    return list(map(_slider, ("input n", "kernel k", "stride s"), (n, k, s), (1, 1, 1), most))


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
