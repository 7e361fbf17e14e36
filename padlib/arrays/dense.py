"""A convolution and its gradients as matrix products. Each group of channels has its own.

The arrays are checked and in padlib's order, and the last of them is filled with the result.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from padlib.arrays.arguments import Array
from padlib.arrays.blocks import SHORT_RUN, blocks, few_images
from padlib.arrays.windows import Windows


def forward(windows: Windows, x: Array, w: Array, y: Array) -> None:
    """Multiply the matrix of windows by the kernel."""
    weights = np.ascontiguousarray(w, y.dtype).reshape(-1, w.shape[-1])
    for images, outputs in few_images(x, y):
        for block, group, matrix in _matrices(windows.take(images, dtype=y.dtype), w):
            sums = outputs[block][..., group].reshape(len(matrix), -1)
            np.matmul(matrix, weights[:, group], out=sums)


def grad_w(windows: Windows, x: Array, dy: Array, dw: Array) -> None:
    """Add up, for each weight, the cells that it met times `dy`."""
    dw.fill(0)
    sums = dw.reshape(-1, dw.shape[-1])
    for images, upstream in few_images(x, dy):
        for block, group, matrix in _matrices(windows.take(images, dtype=dw.dtype), dw):
            rows = upstream[block][..., group].astype(dw.dtype, copy=False)
            sums[:, group] += matrix.T @ rows.reshape(len(matrix), -1)


def grad_x(windows: Windows, dy: Array, w: Array, dx: Array) -> None:
    """Send each output back through the kernel, to the cells that its window covers."""
    group_in = w.shape[-2]
    groups = dx.shape[-1] // group_in
    weights = np.ascontiguousarray(w, dx.dtype).reshape(-1, group_in, groups, w.shape[-1] // groups)
    weights = weights.swapaxes(1, 2)  # (taps, groups, in, out)
    for upstream, images in few_images(dy, dx):
        rows = np.ascontiguousarray(upstream, dx.dtype).reshape(-1, groups, weights.shape[-1])
        rows, shape = rows.swapaxes(0, 1), (*upstream.shape[:-1], -1)  # (groups, positions, out)
        if group_in >= SHORT_RUN:
            sent = (rows @ tap.swapaxes(1, 2) for tap in weights)
            windows.spread((share.swapaxes(0, 1).reshape(shape) for share in sent), images)
        else:  # each channel's cells are kept together, so that the runs are long
            planes = np.moveaxis(np.empty_like(np.moveaxis(images, -1, 0), order="C"), 0, -1)
            windows.spread((share.T.reshape(shape) for share in _by_channel(weights, rows)), planes)
            images[...] = planes


def _by_channel(weights: Array, rows: Array) -> Iterator[Array]:
    """Yield (channels, positions) for each tap. One product makes several, as each is so thin."""
    taps, groups, group_in, group_out = weights.shape
    step = max(group_out // group_in, 1)
    for start in range(0, taps, step):
        stacked = weights[start : start + step].swapaxes(0, 1).reshape(groups, -1, group_out)
        sent = (stacked @ rows.swapaxes(1, 2)).reshape(groups, -1, group_in, rows.shape[1])
        yield from (share.reshape(groups * group_in, -1) for share in sent.swapaxes(0, 1))


def _matrices(cells: Array, w: Array) -> Iterator[tuple[tuple[Any, ...], slice, Array]]:
    """Lay each window out as one row of a matrix, for one block and one group at a time.

    Yields the block's index in the output, the group's output channels, and the matrix.
    """
    *kernel, group_in, channels_out = w.shape
    groups, columns = cells.shape[-1] // group_in, math.prod(kernel) * group_in
    group_out = channels_out // groups
    for group in range(groups):
        inward = slice(group * group_in, (group + 1) * group_in)
        outward = slice(group * group_out, (group + 1) * group_out)
        for block in blocks(cells.shape[: w.ndim - 1], columns * cells.itemsize):
            own = cells[block][..., inward]
            if group_in > 1:
                yield block, outward, own.reshape(-1, columns)  # this makes the copy
            else:  # a window's rows are tiny, and NumPy copies long runs faster: go tap by tap
                taps = range(own.ndim - 1 - len(kernel), own.ndim)
                by_tap = own.transpose(*taps, *range(taps.start))
                yield block, outward, by_tap.reshape(columns, -1).T
