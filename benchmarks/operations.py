"""Time every array operation beside PyTorch on the CPU, in both layouts, in one run.

Both libraries get the same float32 arrays and the same padding, and their values are first checked
to agree. A ratio is padlib's time over that of PyTorch's faster layout. PyTorch's gradients are
autograd's. Its `max_pool_grad` includes the forward pass, since padlib's finds the winners too.

Arguments choose layers by a part of their names: `operations.py depthwise pool`.
"""

import statistics
import sys
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

import padlib
from padlib.arrays.arguments import Array
from padlib.arrays.layouts import Layout

ROUNDS, CALLS = 3, 5
PAUSE = 0.15  # seconds; a library's threads spin for a while after its last call

Call = Callable[[], Any]
Calls = dict[str, Call]  # by the name of padlib's operation


class Layer(NamedTuple):
    """A convolution or, with no `channels_out`, a pool."""

    name: str
    shape: tuple[int, ...]  # batch, *spatial, channels
    k: int
    s: int
    padding: int
    channels_out: int = 0
    groups: int = 1


TUNED = [
    Layer("conv, stem", (8, 224, 224, 3), 7, 2, 3, 64),
    Layer("conv", (8, 56, 56, 64), 3, 1, 1, 64),
    Layer("conv, deep", (8, 14, 14, 256), 3, 1, 1, 256),
    Layer("conv, strided", (8, 56, 56, 64), 3, 2, 1, 128),
    Layer("conv, grey", (64, 28, 28, 1), 3, 1, 1, 32),
    Layer("conv, one grey photo", (1, 1080, 1920, 1), 5, 1, 2, 1),
    Layer("conv, small", (1, 8, 8, 3), 3, 1, 1, 4),
    Layer("depthwise", (8, 56, 56, 128), 3, 1, 1, 128, groups=128),
    Layer("depthwise, strided", (8, 112, 112, 64), 3, 2, 1, 64, groups=64),
    Layer("pool", (8, 112, 112, 64), 3, 2, 1),
    Layer("pool, small", (1, 8, 8, 3), 2, 2, 0),
    Layer("pool, global", (1, 1000, 1000, 3), 1000, 1, 0),
    Layer("pool, global, deep", (32, 7, 7, 2048), 7, 1, 0),
]
NOT_TUNED = [
    Layer("conv, 1 x 1", (16, 28, 28, 192), 1, 1, 0, 96),
    Layer("conv, 32 groups", (8, 28, 28, 256), 3, 1, 1, 256, groups=32),
    Layer("conv, sound", (4, 16000, 16), 9, 4, 4, 32),
    Layer("conv, volume", (2, 16, 32, 32, 16), 3, 1, 1, 16),
    Layer("conv, one colour photo", (1, 480, 640, 3), 5, 1, 2, 8),
    Layer("depthwise, 7 x 7", (4, 28, 28, 192), 7, 1, 3, 192, groups=192),
    Layer("depthwise, one image", (1, 150, 150, 48), 5, 2, 2, 48, groups=48),
    Layer("depthwise, sound", (8, 500, 256), 31, 1, 15, 256, groups=256),
    Layer("pool, colour", (16, 224, 224, 3), 2, 2, 0),
    Layer("pool, stride 1", (8, 35, 35, 288), 3, 1, 1),
    Layer("pool, sound", (8, 48000, 2), 100, 100, 0),
    Layer("pool, volume", (2, 32, 48, 48, 24), 2, 2, 0),
]


def arrays(layer: Layer) -> tuple[Array, Array, Array]:
    """Return `x`, `w` and `dy`, with channels last. A pool has no use for its `w`."""
    batch, *sizes, channels = layer.shape
    out = [padlib.valid_output_size(n + 2 * layer.padding, layer.k, layer.s) for n in sizes]
    random: Callable[..., Any] = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    w = random((*[layer.k] * len(sizes), channels // layer.groups, layer.channels_out))
    return random(layer.shape), w, random((batch, *out, layer.channels_out or channels))


def in_padlib(layer: Layer, layout: Layout) -> Calls:
    """Return a layer's operations in padlib."""
    x, w, dy = arrays(layer)
    x, w, dy = layout.to_theirs(x), layout.kernel_to_theirs(w), layout.to_theirs(dy)
    is_first = layout is Layout.CHANNELS_FIRST
    shared: dict[str, Any] = {"padding": layer.padding, "channels_first": is_first}
    if layer.channels_out:
        shared |= {"strides": [layer.s] * (x.ndim - 2), "groups": layer.groups}
        return {
            "conv": partial(padlib.conv, x, w, **shared),
            "conv_grad_x": partial(padlib.conv_grad_x, x, w, dy, **shared),
            "conv_grad_w": partial(padlib.conv_grad_w, x, w, dy, **shared),
            "conv_transpose": partial(padlib.conv_transpose, dy, w, **shared),
        }
    kernel = [layer.k] * (x.ndim - 2)
    return {
        "max_pool": partial(padlib.max_pool, x, kernel, layer.s, **shared),
        "max_pool_grad": partial(padlib.max_pool_grad, x, dy, kernel, layer.s, **shared),
        "avg_pool": partial(padlib.avg_pool, x, kernel, layer.s, **shared),
        "avg_pool_grad": partial(padlib.avg_pool_grad, x, dy, kernel, layer.s, **shared),
        "pad": partial(padlib.pad, x, [(1, 1)] * len(kernel), channels_first=is_first),
    }


def in_torch(layer: Layer, layout: Layout) -> Calls:
    """Return a layer's operations in PyTorch, on tensors whose memory has this layout."""
    x, w, dy = arrays(layer)
    by_output = np.moveaxis(w, -1, 0)  # now laid out as data is
    x, w, dy = (tensor(each, layout) for each in (x, by_output, dy))
    axes, shared = len(layer.shape) - 2, {"stride": layer.s, "padding": layer.padding}
    tracked_x, tracked_w = (torch.as_tensor(each).detach().requires_grad_() for each in (x, w))

    def function(name: str, **more: object) -> Any:
        return partial(getattr(F, f"{name}{axes}d"), **shared, **more)

    def gradient(y: Any, of: Any) -> Any:
        return torch.autograd.grad(y, of, torch.as_tensor(dy), retain_graph=True)[0]

    if layer.channels_out:
        conv = function("conv", groups=layer.groups)
        return {
            "conv": partial(conv, x, w),
            "conv_grad_x": partial(gradient, conv(tracked_x, w), tracked_x),
            "conv_grad_w": partial(gradient, conv(x, tracked_w), tracked_w),
            "conv_transpose": partial(function("conv_transpose", groups=layer.groups), dy, w),
        }
    max_pool = function("max_pool", kernel_size=layer.k)
    avg_pool = function("avg_pool", kernel_size=layer.k, count_include_pad=False)
    return {
        "max_pool": partial(max_pool, x),
        "max_pool_grad": lambda: gradient(max_pool(tracked_x), tracked_x),
        "avg_pool": partial(avg_pool, x),
        "avg_pool_grad": partial(gradient, avg_pool(tracked_x), tracked_x),
        "pad": partial(F.pad, torch.as_tensor(x), [1, 1] * axes),
    }


def tensor(array: Array, layout: Layout) -> Any:
    """Return a channels-last array with PyTorch's order of axes, and this order in memory."""
    moved = torch.from_numpy(np.ascontiguousarray(array)).movedim(-1, 1)
    return moved.contiguous() if layout is Layout.CHANNELS_FIRST else moved


def milliseconds(call: Call) -> float:
    """Return the median time of a few calls."""
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=CALLS))


def report(layer: Layer) -> None:
    """Print a row for each operation. The libraries take turns, so a busy spell slows both."""
    layouts = (Layout.CHANNELS_LAST, Layout.CHANNELS_FIRST)
    ours, theirs = ([make(layer, each) for each in layouts] for make in (in_padlib, in_torch))
    for name, call in ours[1].items():
        wanted = theirs[1][name]().numpy()
        np.testing.assert_allclose(call(), wanted, atol=1e-3 * np.abs(wanted).max())

    times: dict[Call, list[float]] = {}
    for library in [ours, theirs] * ROUNDS:
        time.sleep(PAUSE)
        for call in (call for calls in library for call in calls.values()):
            times.setdefault(call, []).append(milliseconds(call))
    print(f"{layer.name}: {layer.shape}, k {layer.k}, s {layer.s}", end="")
    print(f", to {layer.channels_out} channels" if layer.channels_out else "")
    for name in ours[0]:
        last, first, *peers = (statistics.median(times[each[name]]) for each in ours + theirs)
        figures = [last, first, *peers, last / min(peers), first / min(peers)]
        print(f"  {name:16}" + "".join(f"{figure:11.2f}" for figure in figures), flush=True)


def working_megabytes(layer: Layer) -> float:
    """Return the peak of `conv` beyond the input and the output, at ten times the batch."""
    batch, *rest = layer.shape
    conv = in_padlib(layer._replace(shape=(10 * batch, *rest)), Layout.CHANNELS_LAST)["conv"]
    tracemalloc.start()
    output = conv()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return float(peak - output.nbytes) / 1e6


def chosen(layers: Iterable[Layer]) -> list[Layer]:
    """Return the layers that the command line asks for."""
    return [layer for layer in layers if any(part in layer.name for part in sys.argv[1:] or [""])]


def main() -> None:
    """Run the benchmark."""
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"{'':18}{'padlib, ms':>22}{'PyTorch, ms':>22}{'ratio':>22}")
    print(f"{'channels':18}" + f"{'last':>11}{'first':>11}" * 3)
    for layer in chosen(TUNED):
        report(layer)
    print("\nShapes that padlib was not tuned to")
    for layer in chosen(NOT_TUNED):
        report(layer)
    if convolutions := [layer for layer in chosen(TUNED) if layer.channels_out]:
        most = max(map(working_megabytes, convolutions))
        print(f"\nconv's most working memory at ten times the batch: {most:.1f} MB")


if __name__ == "__main__":
    main()
