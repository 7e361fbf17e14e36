"""Draw a student's result beside the right one. Each returns "" for what it cannot draw."""

from collections.abc import Callable
from typing import Any

import numpy as np

from padgrade.exercises.model import Case
from padlib.drawing.canvas import CELL, Canvas, count
from padlib.drawing.grids import grid
from padlib.drawing.strips import KEY, Strip, padded_strip

MOST = 24  # cells in a row; a longer picture would not help
TITLES = ("Yours", "Expected")

Picture = Callable[[Case, Any, Any], str]


def strips(make: Callable[..., tuple[str, Strip]]) -> Picture:
    """A picture of two strips, each made by `make(result, *case)`, one above the other."""

    def picture(case: Case, yours: Any, right: Any) -> str:
        numbers = [*case, *_flat(yours), *_flat(right)]
        if not all(isinstance(x, int) and abs(x) <= MOST for x in numbers):
            return ""
        if np.ndim(yours) != np.ndim(right) or (isinstance(right, tuple) and len(yours) != 2):
            return ""
        made = [make(result, *case) for result in (yours, right)]
        canvas = Canvas()
        for title, (words, strip) in zip(TITLES, made, strict=True):
            canvas.caption(f"{title}: {words}", bold=True)
            strip.draw(canvas, margin=max(other.before for _, other in made))
        canvas.legend(**KEY)
        return canvas.figure(f"Yours: {made[0][0]}. Expected: {made[1][0]}.")

    return picture


@strips
def starts(result: list[int], n: int, k: int, s: int) -> tuple[str, Strip]:
    return f"starts {result}", Strip(n, k=k, starts=result[:MOST])


@strips
def window_count(result: int, n: int, k: int, s: int, p: int = 0) -> tuple[str, Strip]:
    return count(result, "window"), Strip(n, p, p, k, range(-p, result * s - p, s))


@strips
def block_count(result: int, n: int, s: int) -> tuple[str, Strip]:
    words = f"{count(result, 'output')}, each marked where its window starts"
    return words, Strip(n, starts=range(0, result * s, s), marks_unread=False)


def _padded(n: int, k: int, s: int, before: int, after: int) -> tuple[str, Strip]:
    strip = padded_strip(n, k, s, (max(before, 0), max(after, 0)))
    if min(before, after) < 0:
        return ", but padding cannot be negative", strip
    return f", which gives {count(len(strip.starts), 'window')}", strip


@strips
def total(result: int, n: int, k: int, s: int) -> tuple[str, Strip]:
    outcome, strip = _padded(n, k, s, 0, result)
    return f"a total of {result}{outcome}", strip


@strips
def split(result: list[int], total: int) -> tuple[str, Strip]:
    before, after = result
    return f"({before}, {after})", Strip(4, max(before, 0), max(after, 0), marks_unread=False)


@strips
def padding(result: list[int], n: int, k: int, s: int) -> tuple[str, Strip]:
    before, after = result
    outcome, strip = _padded(n, k, s, before, after)
    return f"({before}, {after}){outcome}", strip


def number_line(case: Case, yours: Any, right: Any) -> str:
    """Two whole numbers, each marked on the same stretch of the integers."""
    if not isinstance(yours, int) or abs(yours - right) > MOST - 5 or abs(right) > 99:
        return ""
    numbers = range(min(yours, right) - 2, max(yours, right) + 3)
    canvas = Canvas()
    for title, result in zip(TITLES, (yours, right), strict=True):
        canvas.caption(f"{title}: {result}", bold=True)
        top = canvas.bottom + 4
        for i, number in enumerate(numbers):
            canvas.cell(i * CELL, top, "output" if number == result else "plain", str(number))
        canvas.box(numbers.index(result) * CELL, top, CELL, CELL, "chosen")
    return canvas.figure(f"Yours: {yours}. Expected: {right}.")


def arrays(*names: str) -> Picture:
    """The arguments with these names, then the two results with their differences framed."""

    def picture(case: Case, yours: Any, right: Any) -> str:
        given = dict(zip(names, case, strict=False))
        results = [np.array(result, dtype=float) for result in (yours, right)]
        if results[0].ndim != results[1].ndim or not results[0].size:
            return ""
        note = ""
        if results[1].ndim == 4:
            given, (note, results) = {}, _one_plane(*results)
        if any(max(array.shape) > MOST for array in [*results, *given.values()]):
            return ""

        canvas, left = Canvas(), 0.0
        for name, array in given.items():
            left = grid(canvas, (left, 0), name, array, "plain" if left else "input")
        if note:
            canvas.caption(note)
        frames = []
        if results[0].shape == results[1].shape:
            differ = np.atleast_2d(~np.isclose(results[0], results[1]))
            frames = [(int(i), int(j), 1, 1) for i, j in np.argwhere(differ)]
        left, top = 0.0, canvas.bottom + 8
        for title, result in zip(TITLES, results, strict=True):
            left = grid(canvas, (left, top), title, result, "output", frames)
        canvas.legend(chosen="differs")
        return canvas.figure(f"Yours: {results[0].tolist()}. Expected: {results[1].tolist()}.")

    return picture


def _one_plane(yours: Any, right: Any) -> tuple[str, list[Any]]:
    """The first image and channel in which two batches differ."""
    b = c = 0
    if yours.shape == right.shape:
        b, _, _, c = np.argwhere(yours != right)[0]
    return f"Showing y[{b}, :, :, {c}]", [yours[b, :, :, c], right[b, :, :, c]]


def total_at(window: Callable[..., Case]) -> Picture:
    """Draw a total on the input that `window` makes from the case."""
    return lambda case, yours, right: total(window(*case), yours, right)


def _flat(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]
