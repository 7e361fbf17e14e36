"""Measure how long a transposed convolution's output is, and where its stamps lie in it."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recorder import adapters, geometry
from recorder.adapters import Array, Params, Runner
from recorder.geometry import ONNX_PADDINGS, Padding, Probe, Row, Size
from recorder.refusals import error_class

COLUMNS = "framework op padding n k s d output_padding output_size out pad_before pad_after error"
PAIRS = ((0, 1), (2, 0), (1, 4))
SIZES = [Size(*size) for size in itertools.product((1, 2, 3, 13), range(1, 6), range(1, 5), (1, 2))]
PROBES = (
    Probe("tf", "conv_transpose", ("SAME", "VALID", *PAIRS), adapters.tf_conv2d_transpose),
    Probe("keras", "conv_transpose", ("same", "valid", (0, 1)), adapters.keras_conv_transpose),
    Probe("jax", "conv_transpose", ("SAME", "VALID", *PAIRS), adapters.jax_conv_transpose),
    Probe("torch", "conv_transpose", (0, 1, 3, (0, 1)), adapters.torch_conv_transpose),
    Probe(
        "onnxruntime", "conv_transpose", (*ONNX_PADDINGS, 1, *PAIRS), adapters.ort_conv_transpose
    ),
)


class Choice(NamedTuple):
    """How a call chooses among the sizes that shrink to `n`. None leaves an argument out."""

    output_padding: int | None = None
    output_size: int | None = None


def choices(framework: str, size: Size) -> list[Choice]:
    """All that the framework may take, and some more on either side."""
    if framework == "jax":
        return [Choice()]
    if framework == "tf":
        least, most = (size.n - 1) * size.s - 4, size.n * size.s + size.k * size.d
        return [Choice(output_size=cells) for cells in range(max(least, 1), most + 1)]
    return [Choice(), *map(Choice, range(max(size.s, size.d) + 1))]


def cells_stamped(size: Size, out: int, before: int) -> Array:
    """The 1-based input cell that each tap sends to each output, at a trial crop; 0 for none."""
    start = np.arange(out)[:, None] + before - np.arange(size.k) * size.d
    cells = start // size.s + 1
    return np.where((start % size.s == 0) & (cells >= 1) & (cells <= size.n), cells, 0)


def probe_stamps(run: Runner, p: Params, size: Size) -> tuple[int, int | None]:
    """Filter j is one-hot at tap j, so y[o, j] names the cell whose tap j landed on output o."""
    x = np.arange(1, size.n + 1, dtype=np.float32)[None, :, None]
    y = np.asarray(run(p, x, np.eye(size.k, dtype=np.float32)[:, :, None]))[0]
    if not y.any():
        return len(y), None
    output, tap = np.argwhere(y)[0]
    before = int((y[output, tap] - 1) * size.s + tap * size.d - output)
    if not np.array_equal(y, cells_stamped(size, len(y), before)):
        raise AssertionError(f"no single crop explains {p} at {size}")
    return len(y), before


def transposed_class(error: Exception, choice: Choice) -> str:
    """Here, what is too small is the output: the size that was asked for, or what a crop leaves."""
    name = error_class(error)
    if name != "too_small":
        return name
    return "wrong_size" if choice.output_size else "all_cropped"


def measure(
    probe: Probe, padding: Padding, size: Size, choice: Choice
) -> tuple[Any, Any, Any, str]:
    """Return (out, cropped before, cropped after, error); None stands for a blank."""
    p = geometry.params(probe, padding, size) | choice._asdict()
    try:
        out, before = probe_stamps(probe.run, p, size)
    except AssertionError:
        raise
    except Exception as error:
        return None, None, None, transposed_class(error, choice)
    if before is None:
        return out, None, None, ""
    last_stamped = (size.n - 1) * size.s + (size.k - 1) * size.d - before
    return out, before, last_stamped - (out - 1), ""


def rows(probe: Probe, sizes: Sequence[Size]) -> Iterator[Row]:
    for padding, size in itertools.product(probe.paddings, sizes):
        for choice in choices(probe.framework, size):
            yield padding, *size, *choice, *measure(probe, padding, size, choice)


def record(sizes: Sequence[Size]) -> str:
    return geometry.as_csv(COLUMNS, PROBES, partial(rows, sizes=sizes))
