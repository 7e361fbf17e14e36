"""Convolution in plain loops: slow, and as near to the definition as code can be.

The tests hold this twin equal to `padlib.conv`. It takes its arguments in full and checks none.
"""

import numpy as np

from padlib.arrays.arguments import Array, Pairs
from padlib.geometry import valid_output_size


def conv_loops(
    x: Array, w: Array, strides: list[int], padding: Pairs, dilations: list[int], groups: int
) -> Array:
    """`x` is (batch, *spatial, in) and `w` is (*kernel, in / groups, out).

    >>> x, w = np.array([[[1], [2], [3], [4]]]), np.ones((3, 1, 1))
    >>> conv_loops(x, w, strides=[2], padding=[(0, 1)], dilations=[1], groups=1).ravel()
    array([6., 7.])
    """
    batch, *sizes, _ = x.shape
    *kernel, group_in, channels_out = w.shape
    axes = range(len(sizes))
    out = [
        valid_output_size(sizes[a] + sum(padding[a]), kernel[a], strides[a], dilations[a])
        for a in axes
    ]
    y = np.zeros((batch, *out, channels_out))
    for b, *window, c_out in np.ndindex(y.shape):
        first_channel = c_out // (channels_out // groups) * group_in
        for *tap, c_in in np.ndindex(*kernel, group_in):
            cell = [window[a] * strides[a] + tap[a] * dilations[a] - padding[a][0] for a in axes]
            if all(0 <= cell[a] < sizes[a] for a in axes):  # padding is zero, and adds nothing
                y[b, *window, c_out] += x[b, *cell, first_channel + c_in] * w[*tap, c_in, c_out]
    return y
