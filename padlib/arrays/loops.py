"""Every operation in plain loops: slow, and as near to the definitions as code can be.

The tests hold each twin equal to the fast one. They take full arrays, and check nothing.
"""

from collections.abc import Iterator

import numpy as np

from padlib.arrays.arguments import Array
from padlib.arrays.windows import Windows

Index = tuple[int, ...]


def reads(windows: Windows, window: Index) -> Iterator[tuple[Index, Index]]:
    """Each tap of one window that lies on a real cell, with that cell.

    >>> list(reads(Windows.place([4], kernel=3, strides=2, padding="same"), window=(1,)))
    [((0,), (2,)), ((1,), (3,))]
    """
    for tap in np.ndindex(*windows.kernel):
        axes = zip(window, tap, windows.strides, windows.dilations, windows.padding, strict=True)
        cell = tuple(o * s + j * d - before for o, j, s, d, (before, _) in axes)
        if all(0 <= i < n for i, n in zip(cell, windows.sizes, strict=True)):
            yield tap, cell


def products(x: Array, w: Array, windows: Windows) -> Iterator[tuple[Index, Index, Index]]:
    """A convolution is a list of products. For each: its place in `x`, in `w` and in `y`."""
    group_in, channels_out = w.shape[-2:]
    group_out = channels_out // (x.shape[-1] // group_in)
    for b, *window, c_out in np.ndindex(len(x), *windows.out, channels_out):
        for tap, cell in reads(windows, tuple(window)):
            for c in range(group_in):
                c_in = c_out // group_out * group_in + c
                yield (b, *cell, c_in), (*tap, c, c_out), (b, *window, c_out)


def conv(x: Array, w: Array, windows: Windows) -> Array:
    y = np.zeros((len(x), *windows.out, w.shape[-1]))
    for in_x, in_w, in_y in products(x, w, windows):
        y[in_y] += x[in_x] * w[in_w]
    return y


def conv_grad_x(x: Array, w: Array, dy: Array, windows: Windows) -> Array:
    """This is also the transposed convolution of `dy`, to the shape of `x`."""
    dx = np.zeros(x.shape)
    for in_x, in_w, in_y in products(x, w, windows):
        dx[in_x] += dy[in_y] * w[in_w]
    return dx


def conv_grad_w(x: Array, w: Array, dy: Array, windows: Windows) -> Array:
    dw = np.zeros(w.shape)
    for in_x, in_w, in_y in products(x, w, windows):
        dw[in_w] += x[in_x] * dy[in_y]
    return dw


def pools(x: Array, windows: Windows) -> Iterator[tuple[list[Index], Index]]:
    """For each output of a pool: the places of its real cells in `x`, and its own place in `y`."""
    for b, *window, c in np.ndindex(len(x), *windows.out, x.shape[-1]):
        yield [(b, *cell, c) for _, cell in reads(windows, tuple(window))], (b, *window, c)


def max_pool(x: Array, windows: Windows) -> Array:
    y = np.zeros((len(x), *windows.out, x.shape[-1]))
    for in_x, in_y in pools(x, windows):
        y[in_y] = max(x[cell] for cell in in_x)
    return y


def max_pool_grad(x: Array, dy: Array, windows: Windows) -> Array:
    dx = np.zeros(x.shape)
    for in_x, in_y in pools(x, windows):
        dx[max(in_x, key=lambda cell: x[cell])] += dy[in_y]
    return dx


def avg_pool(x: Array, windows: Windows) -> Array:
    """By TensorFlow's rule. For `count_include_pad`, pad `x` with zeros first."""
    y = np.zeros((len(x), *windows.out, x.shape[-1]))
    for in_x, in_y in pools(x, windows):
        y[in_y] = sum(x[cell] for cell in in_x) / len(in_x)
    return y


def avg_pool_grad(x: Array, dy: Array, windows: Windows) -> Array:
    dx = np.zeros(x.shape)
    for in_x, in_y in pools(x, windows):
        for cell in in_x:
            dx[cell] += dy[in_y] / len(in_x)
    return dx
