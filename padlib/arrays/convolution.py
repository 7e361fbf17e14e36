"""Convolution as neural networks mean it: the kernel is not flipped."""

from numpy.typing import ArrayLike

from padlib.arrays import dense, depthwise
from padlib.arrays.ambiguity import refuse_picture_kernel
from padlib.arrays.arguments import Amounts, Array, PerAxis
from padlib.arrays.kernels import read_kernel
from padlib.arrays.layouts import Layout, read_input
from padlib.arrays.limits import room_for_sums, sum_type
from padlib.arrays.windows import Windows


def conv(
    x: ArrayLike,
    w: ArrayLike,
    strides: PerAxis = 1,
    padding: str | Amounts = "VALID",
    dilations: PerAxis = 1,
    groups: int = 1,
    *,
    channels_first: bool = False,
) -> Array:
    """Slide `w` over `x`; in each window, multiply cell by cell and add up.

    `x` is (batch, *spatial, in) and `w` is (*kernel, in / groups, out), or both are a bare signal
    or image. With `channels_first` they are PyTorch's: (batch, in, *spatial) and
    (out, in / groups, *kernel). `padding` is VALID, SAME, SAME_UPPER, SAME_LOWER, CAUSAL, FULL, or
    amounts as for `pad`.

    >>> conv([1, 2, 3, 4], [1, 1, 1])
    array([6, 9])
    >>> conv([[1, 2], [3, 4]], [[1, 1], [1, 1]], padding="same")
    array([[10,  6],
           [ 7,  4]])
    """
    x, layout = read_input(x, channels_first)
    refuse_picture_kernel("conv", x, w, layout, strides, padding, dilations)
    x, w, windows = place_kernel(x, w, layout, strides, padding, dilations, groups)
    dtype = sum_type(w.size // w.shape[-1], x, w)
    y = room_for_sums("The output", (len(x), *windows.out, w.shape[-1]), dtype)
    is_grey = x.shape[-1] == 1  # one matrix product then does it all
    forward = depthwise.forward if is_depthwise(w, groups) and not is_grey else dense.forward
    forward(windows, x, w, y)
    return layout.to_theirs(y.astype(dtype, copy=False))


def is_depthwise(w: Array, groups: int) -> bool:
    """Return whether each channel has kernels of its own, and too few for a matrix product."""
    group_in, channels_out = w.shape[-2:]
    return bool(group_in == 1 and channels_out // int(groups) <= groups)


def place_kernel(
    x: Array,
    w: ArrayLike,
    layout: Layout,
    strides: PerAxis,
    padding: str | Amounts,
    dilations: PerAxis,
    groups: int,
) -> tuple[Array, Array, Windows]:
    """Check a convolution's arguments. Returns `x` and `w` in padlib's order, and the windows."""
    x, w = layout.to_ours(x), read_kernel(x, w, layout, groups)
    return x, w, Windows.place(x.shape[1:-1], w.shape[:-2], strides, padding, dilations)
