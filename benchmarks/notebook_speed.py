"""Time a widget's redraw against matplotlib, and `check` against starting a kernel, in one run.

A redraw is all that Python does when a slider moves: from the browser's message to the JSON of
the new picture. matplotlib draws that picture's own boxes, lines and text, but no table, and
renders a PNG at the same size. Neither side includes the browser's painting.
"""

import functools
import io
import itertools
import json
import linecache
import multiprocessing
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any
from xml.etree import ElementTree

import ipywidgets
import matplotlib
from jupyter_client.manager import start_new_kernel
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from padcourse.exercises.built_in import BUILT_IN
from padgrade import check
from padlib import widgets

LEAST_SPEED_UP = 50
NO_SHAPES = ("network", "resnet50")  # a table and a bitmap, which `in_matplotlib` cannot draw
ROUNDS, REDRAWS, KERNELS = 5, 40, 5


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def mover(name: str) -> tuple[Callable[[], str], Any]:
    """A call that changes a widget's picture as the browser would, and that picture's widget."""
    if name == "practice":
        _, row, _, picture = widgets.practice(seed=0).children
        control, settings = row.children[0], itertools.cycle(["1", "1 2", "r"])
    else:
        *rows, picture = getattr(widgets, name)().children
        control = next(c for c in rows[0].children if isinstance(c, ipywidgets.IntSlider))
        settings = itertools.cycle([control.value + 1, control.value])

    def move() -> str:
        before = picture.value
        while picture.value == before:  # a question turns down answers of the wrong form
            control.set_state({"value": next(settings)})
            if name == "practice":
                row.children[1].click()
        return json.dumps(picture.get_state("value"))

    return move, picture


def in_matplotlib(svg: ElementTree.Element) -> None:
    left, top, width, height = map(float, svg.attrib["viewBox"].split())
    inches = float(svg.attrib["width"]) / 100
    figure = Figure(figsize=(inches, inches * height / width), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + width), ylim=(top + height, top))
    axes.set_axis_off()
    for shape in svg:
        x, y, w, h, x1, x2, y1, y2 = (
            float(shape.get(key, 0))
            for key in ("x", "y", "width", "height", "x1", "x2", "y1", "y2")
        )
        if shape.tag.endswith("rect"):
            fill = shape.attrib["fill"].replace("currentColor", "grey")
            axes.add_artist(Rectangle((x, y), w, h, facecolor=fill, edgecolor="black", alpha=0.3))
        elif shape.tag.endswith("line"):
            axes.plot([x1, x2], [y1, y2], color="grey")
        else:
            axes.text(x, y, shape.text or "", ha="center" if shape.get("text-anchor") else "left")
    figure.savefig(io.BytesIO(), format="png")


def speed_up(name: str) -> float:
    """The two take turns, so that a busy spell slows both."""
    (move, picture), ours, theirs = mover(name), [], []
    for _ in range(ROUNDS):
        ours += [seconds(move) for _ in range(REDRAWS)]
        page = picture.value
        svg = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>")] + "</svg>")
        theirs.append(seconds(functools.partial(in_matplotlib, svg)))
    redraw, plot = statistics.median(ours), statistics.median(theirs)
    print(f"{name:18}{1000 * redraw:12.2f}{1000 * plot:16.1f}{plot / redraw:14.0f}")
    return plot / redraw


def solutions() -> dict[str, list[str]]:
    """For each exercise, its lesson's set-up and solutions, as far as its own."""
    from padcourse.building import lessons

    found = {}
    for source in lessons.sources():
        code = []
        for cell in lessons.instructor_notebook(source).cells:
            if cell.cell_type == "code" and not cell.metadata.get("tags"):  # no demo, no check
                code.append(cell.source)
            elif (name := cell.metadata.get("nbgrader", {}).get("grade_id")) in BUILT_IN:
                found[name] = code.copy()
    return found


def first_checks(name: str, code: list[str]) -> tuple[float, float]:
    """Time `check` on the solution, and then on a copy whose first sum is a difference."""
    variables: dict[str, Any] = {}

    def run_check() -> None:
        with suppress(AssertionError):
            eval(f"check({name!r})", variables | {"check": check})

    with redirect_stdout(io.StringIO()):
        exec("\n".join(code), variables)
        right = seconds(run_check)
        filename = f"<{name}>"  # diagnosis reads the answer's source
        slip = code[-1].replace(" + ", " - ", 1)
        linecache.cache[filename] = (len(slip), None, slip.splitlines(keepends=True), filename)
        exec(compile(slip, filename, "exec"), variables)
        return right, seconds(run_check)


def import_padlib() -> float:
    """Return what `import padlib` adds to `import numpy`, as a share of that."""
    code = "from time import process_time as now; a = now(); import numpy; b = now(); "
    code += "import padlib; print((now() - b) / (b - a))"
    runs = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(ROUNDS))
    return statistics.median(map(float, runs))


def kernel_start() -> float:
    start = time.perf_counter()
    manager, client = start_new_kernel()  # returns once the kernel answers
    taken = time.perf_counter() - start
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return taken


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> None:
    print(f"matplotlib {matplotlib.__version__}, ipywidgets {ipywidgets.__version__}")
    print(f"{'widget':18}{'redraw ms':>12}{'matplotlib ms':>16}{'times faster':>14}")
    least = min(speed_up(name) for name in widgets.__all__ if name not in NO_SHAPES)
    print(
        f"least: {least:.0f}; the target of {LEAST_SPEED_UP} is {verdict(least >= LEAST_SPEED_UP)}"
    )
    for name in NO_SHAPES:
        move, _picture = mover(name)
        print(f"{name:18}{1000 * statistics.median(seconds(move) for _ in range(REDRAWS)):12.2f}")
    print(f"\nimport padlib adds {import_padlib():.2f} of the time of import numpy")

    code = solutions()
    if missing := set(BUILT_IN) - set(code):
        raise SystemExit(f"No lesson has a solution for {', '.join(sorted(missing))}.")
    # A new interpreter for each exercise, so that every cache is cold.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        right, wrong = zip(*pool.starmap(first_checks, code.items(), chunksize=1), strict=True)
    kernel = statistics.median(kernel_start() for _ in range(KERNELS))
    for label, times in [("solutions", right), ("slips", wrong)]:
        print(f"\n{f'slowest of {len(times)} {label}':32}{'ms':>8}{'of a kernel start':>20}")
        for taken, name in sorted(zip(times, code, strict=True), reverse=True)[:5]:
            print(f"{name:32}{1000 * taken:8.0f}{taken / kernel:20.2f}")
    met = max(right) < kernel  # a diagnosis has no target
    print(f"\nstarting a kernel: {1000 * kernel:.0f} ms; the target of less is {verdict(met)}")


if __name__ == "__main__":
    main()
