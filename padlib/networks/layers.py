"""The operations that get a row: convolutions, transposed convolutions and pools."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from padlib import geometry
from padlib.arrays.arguments import Amounts, PerAxis, padding_pairs, per_axis
from padlib.language import _
from padlib.networks.links import Blocks, Link, Stamps, Window
from padlib.networks.rows import Row
from padlib.networks.tensors import Dim, Misfit, Pair, Source, Tensor, TooSmall, made_from
from padlib.networks.tracing import cells_read

MAX_TAPS = 100_000


class Kernel(NamedTuple):
    """A layer's `k`, `s` and `d`, each with an entry for each spatial dim."""

    k: Sequence[int]
    s: Sequence[int]
    d: Sequence[int]


class _Line(NamedTuple):
    """A layer along one dim. All but the link are as in `Row`."""

    link: Link
    input_size: int
    k: int
    s: int | None
    d: int
    padding: Pair
    size: int
    unread: int = 0
    unread_padding: int = 0
    padding_read: Pair = (0, 0)


def kernel(k: PerAxis, s: PerAxis, d: PerAxis, axes: int) -> Kernel:
    """Return a layer's settings, checked."""
    checked = Kernel(per_axis("k", k, axes), per_axis("s", s, axes), per_axis("d", d, axes))
    if max(checked.k, default=0) > MAX_TAPS:
        raise ValueError(f"its kernel has over {MAX_TAPS:,} taps on an axis")
    return checked


def spatial(x: Tensor, count: int, channels_first: bool = True) -> range:
    """Return the indices of the dims that a layer with `count` axes slides along."""
    stop = len(x.dims) - (not channels_first)
    if not 1 <= count <= stop:
        raise ValueError(f"it has {count} spatial axes, and its input has the shape {x.shape}")
    return range(stop - count, stop)


def axes_under(layer: Tensor) -> list[int]:
    """Return the input's axes that a layer slides along; none if it has a long dim of another."""
    assert layer.row
    pairs = list(zip(layer.row_axes, layer.row.input_size, strict=True))
    is_traced = all(axis is not None or n == 1 for axis, n in pairs)
    return [axis for axis, _n in pairs if axis is not None and is_traced]


def windows(
    kind: str,
    x: Tensor,
    dims: range,
    kernel: Kernel,
    padding: str | Amounts,
    channels: int | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return the output of a convolution or a pool."""
    pairs = padding_pairs(padding, [max(x.shape[index], 1) for index in dims], *kernel)
    axes = zip(dims, *kernel, pairs, strict=True)
    lines = [_slide(x.dims[index], k, s, d, pair, ceil_mode) for index, k, s, d, pair in axes]
    return _layer(kind, x, dims, lines, channels)


def _slide(dim: Dim, k: int, s: int, d: int, own: Pair, ceil_mode: bool) -> _Line:
    n = dim.length - sum(dim.padding)
    size = geometry.output_size(dim.length, k, s, d, *own, ceil_mode) if n > 0 else 0
    before, after = own[0] + dim.padding[0], own[1] + dim.padding[1]
    if size < 1:
        words = _("Its kernel spans {span} cells, and its input is down to {n}.")
        raise TooSmall(words.format(span=geometry.span(k, d), n=n), [dim.axis])
    parts = [0, before, before + n, before + n + after]
    first, real, last, overhang = cells_read(size, k, s, d, parts)
    unread, read = (n - real, before + after - first - last), (first, last + overhang)
    return _Line(Window(k, s, d, own[0]), n, k, s, d, (before, after), size, *unread, read)


def stamps(
    x: Tensor, dims: range, kernel: Kernel, placed: Sequence[Pair], channels: int | None = None
) -> Tensor:
    """Return the output of a transposed convolution, given each dim's size and its crop before."""
    lines = []
    for index, k, s, d, (size, before) in zip(dims, *kernel, placed, strict=True):
        n = x.shape[index]
        if min(size, n) < 1:
            raise Misfit(_("It crops its whole output."), [x.dims[index].axis])
        link = Stamps(Window(k, s, d, before))
        [first], [last] = link.reach(np.zeros(1), np.array([size - 1]))
        unread = int(max(first, 0) + max(n - 1 - last, 0))
        crop = before, geometry.covered(n, k, s, d) - before - size
        lines.append(_Line(link, n, k, s, d, crop, size, unread, padding_read=crop))
    return _layer("conv_transpose", x, dims, lines, channels)


def adaptive(kind: str, x: Tensor, dims: range, sizes: Sequence[int]) -> Tensor:
    """Return the output of a pool that is given its size. A global pool's is 1."""
    lines = []
    for index, size in zip(dims, sizes, strict=True):
        length, _axis, pads = x.dims[index]
        link, outputs = Blocks(length, size), np.arange(size)
        first, last = link.reach(outputs, outputs)
        k, s = int((last - first).max()) + 1, None if length % size else length // size
        lines.append(_Line(link, length - sum(pads), k, s, 1, pads, size, padding_read=pads))
    return _layer(kind, x, dims, lines, None)


def _layer(
    kind: str, x: Tensor, indices: range, lines: list[_Line], channels: int | None
) -> Tensor:
    dims, links = list(x.dims), {}
    # A reshape leaves it open where an axis of one cell went, and the next layer settles that.
    is_one_cell = all(d.axis is None for d in dims) and {x.shape[i] for i in indices} == {1}
    for place, (index, line) in enumerate(zip(indices, lines, strict=True)):
        axis = place if is_one_cell else dims[index].axis
        dims[index] = Dim(line.size, axis)
        if axis is not None:
            links[axis] = line.link
    is_followed = True
    if channels is not None:
        index = indices.stop if indices.stop < len(dims) else indices.start - 1
        is_followed, dims[index] = dims[index].axis is None, Dim(channels)
    y = made_from([Source(x, links)], dims, is_followed)
    columns: list[Any] = list(zip(*lines, strict=True))[1:]
    y.row, y.row_axes = Row(kind, *columns), [dims[index].axis for index in indices]
    return y
