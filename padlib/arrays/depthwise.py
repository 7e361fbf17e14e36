"""A convolution and its gradients where each channel has kernels of its own.

There is then nothing for a matrix product to mix, and NumPy is quickest on long runs of memory. So
the windows along a row count as so many more channels, with the kernels repeated along it, unless
they are far apart. A channel that has several kernels is repeated too, once for each.

The arrays are checked and in padlib's order, and the last of them is filled with the result.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from padlib.arrays.arguments import Array
from padlib.arrays.blocks import BLOCK_BYTES, in_parallel
from padlib.arrays.windows import Windows

RUN = 8192  # numbers; a longer run is no quicker, and its repeated kernels crowd the cache
MAX_SKIPPED = 128  # numbers that a stride steps over


def forward(windows: Windows, x: Array, w: Array, y: Array) -> None:
    """Multiply each window by its channel's kernel, and add up."""
    weights, taps = np.ascontiguousarray(w[..., 0, :], y.dtype), "uvw"[: w.ndim - 2]
    weighted_sum = partial(np.einsum, f"...{taps}c,{taps}c->...c")

    def by_row(images: Array, outputs: Array) -> None:
        for phase, piece, runs in _runs(windows, images, y):
            repeated = _repeated(weights[..., phase, :], runs.shape[-1])
            sums = _as_run(outputs[..., piece, :])
            if phase.start == 0:
                weighted_sum(runs, repeated, out=sums)
            else:
                sums += weighted_sum(runs, repeated)

    def by_window(images: Array, outputs: Array) -> None:
        weighted_sum(windows.take(_for_each_kernel(images, y), dtype=y.dtype), weights, out=outputs)

    in_parallel(by_row if _are_close(windows, y) else by_window, x, y)


def grad_w(windows: Windows, x: Array, dy: Array, dw: Array) -> None:
    """Add up, for each weight, the cells that it met times `dy`."""
    rows, taps = "nij"[: dw.ndim - 2], "uvw"[: dw.ndim - 2]

    def by_row(images: Array, upstream: Array) -> Array:
        total, upstream = np.zeros_like(dw), np.ascontiguousarray(upstream, dw.dtype)
        for phase, piece, runs in _runs(windows, images, dw):
            sums = np.einsum(
                f"{rows}{taps}c,{rows}c->{taps}c", runs, _as_run(upstream[..., piece, :])
            )
            total[..., phase, 0, :] += sums.reshape(*sums.shape[:-1], -1, dw.shape[-1]).sum(-2)
        return total

    def by_window(images: Array, upstream: Array) -> Array:
        cells = windows.take(_for_each_kernel(images, dw), dtype=dw.dtype)
        upstream = np.ascontiguousarray(upstream, dw.dtype)
        return np.reshape(np.einsum(f"{rows}k{taps}c,{rows}kc->{taps}c", cells, upstream), dw.shape)

    np.sum(in_parallel(by_row if _are_close(windows, dw) else by_window, x, dy), axis=0, out=dw)


def grad_x(windows: Windows, dy: Array, w: Array, dx: Array) -> None:
    """Send each output back through its channel's kernel, to the cells that its window covers."""
    weights = w[..., 0, :].astype(dx.dtype)
    kernels_each = w.shape[-1] // dx.shape[-1]

    def fill(upstream: Array, images: Array) -> None:
        upstream = np.ascontiguousarray(upstream, dx.dtype)
        images.fill(0)
        for phase, cells, unstrided in windows.phases():
            part = np.empty((len(images), *unstrided.sizes, w.shape[-1]), dx.dtype)
            unstrided.spread(_shares(upstream, weights[..., phase, :]), part)
            for each in range(kernels_each):
                images[..., cells, :] += part[..., each::kernels_each]

    in_parallel(fill, dy, dx)


def _shares(dy: Array, weights: Array) -> Iterator[Array]:
    """Yield `dy` times each tap's weights. Each overwrites the one before."""
    share, runs = np.empty_like(dy), _as_run(dy)
    for tap in weights.reshape(-1, weights.shape[-1]):
        np.multiply(runs, _repeated(tap, runs.shape[-1]), out=_as_run(share))
        yield share


def _are_close(windows: Windows, result: Array) -> bool:
    """Return whether a row's windows are close enough to be worth gathering into runs."""
    return bool((windows.strides[-1] - 1) * result.shape[-1] < MAX_SKIPPED)


def _for_each_kernel(x: Array, result: Array) -> Array:
    """Return `x` with the channels of `result`."""
    kernels_each = result.shape[-1] // x.shape[-1]
    return x.repeat(kernels_each, axis=-1) if kernels_each > 1 else x


def _runs(windows: Windows, x: Array, result: Array) -> Iterator[tuple[slice, slice, Array]]:
    """Yield some of a row's taps, some of its windows, and the cells where those meet.

    The cells are (batch, *rows, *kernel, run), with the type and the channels of `result`.
    """
    x, channels = _for_each_kernel(x, result), result.shape[-1]
    longest = min(RUN, BLOCK_BYTES // (math.prod(windows.kernel) * result.itemsize))
    along_row, step = x.ndim - 2, max(longest // channels, 1)
    for phase, cells, unstrided in windows.phases():
        by_tap = np.moveaxis(unstrided.take(x[..., cells, :], dtype=result.dtype), along_row, -2)
        for start in range(0, windows.out[-1], step):
            piece = slice(start, start + step)
            yield phase, piece, _as_run(by_tap[..., piece, :])


def _as_run(array: Array) -> Array:
    """View (..., row, channels) as (..., row * channels)."""
    return array.reshape(*array.shape[:-2], -1)


def _repeated(weights: Array, length: int) -> Array:
    """Repeat (..., channels) into a run of this length."""
    return _as_run(weights[..., None, :].repeat(length // weights.shape[-1], axis=-2))
