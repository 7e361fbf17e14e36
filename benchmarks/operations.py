"""Time padlib beside PyTorch on the CPU, in one run. docs/benchmarks.md gives the method."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import padlib

# batch, size, channels in, channels out, k, s
CONVOLUTIONS = [
    (8, 224, 3, 64, 7, 2),
    (8, 56, 64, 64, 3, 1),
    (8, 14, 256, 256, 3, 1),
    (8, 56, 64, 128, 3, 2),
    (64, 28, 1, 32, 3, 1),
]
DEPTHWISE = [(8, 56, 128, 128, 3, 1), (8, 112, 64, 64, 3, 2)]
POOLS = [(8, 112, 64, 64, 3, 2)]
ROUNDS, CALLS = 5, 10

Shape = tuple[int, int, int, int, int, int]
Call = Callable[[], Any]


def calls(op: str, shape: Shape, depthwise: bool = False) -> list[Call]:
    """One layer in padlib, then in PyTorch in each of its two memory layouts.

    PyTorch pads k // 2 by itself. That is the same amount of work as SAME, and spares it a copy.
    """
    batch, size, inward, outward, k, s = shape
    rng, groups = np.random.default_rng(0), inward if depthwise else 1
    x = rng.standard_normal((batch, size, size, inward), np.float32)
    w = rng.standard_normal((k, k, inward // groups, outward), np.float32)
    ours = partial(padlib.conv, x, w, s, groups=groups)
    if op != "conv":
        ours = partial(getattr(padlib, op), x, k, s)

    found: list[Call] = [partial(ours, padding="SAME")]
    for layout in (torch.contiguous_format, torch.channels_last):
        data = torch.from_numpy(x).permute(0, 3, 1, 2).contiguous(memory_format=layout)
        weight = torch.from_numpy(w).permute(3, 2, 0, 1).contiguous(memory_format=layout)
        theirs = {
            "conv": partial(F.conv2d, data, weight, groups=groups),
            "max_pool": partial(F.max_pool2d, data, k),
            "avg_pool": partial(F.avg_pool2d, data, k, count_include_pad=False),
        }[op]
        found.append(partial(theirs, stride=s, padding=k // 2))
    np.testing.assert_allclose(ours(padding=k // 2), found[-1]().permute(0, 2, 3, 1), atol=1e-3)
    return found


def milliseconds(call: Call) -> float:
    time.sleep(0.3)  # the other library's threads spin for a while after its last call
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def medians(contenders: list[Call]) -> list[float]:
    rounds = [list(map(milliseconds, contenders)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def ratios(label: str, op: str, shape: Shape, depthwise: bool = False) -> tuple[float, float]:
    """padlib's time over PyTorch's: in its default layout, and in the faster of its two."""
    ours, default, last = medians(calls(op, shape, depthwise))
    both = ours / default, ours / min(default, last)
    print(f"{label:10}{shape!s:28}" + "".join(f"{x:10.2f}" for x in (ours, default, last, *both)))
    return both


def working_megabytes(shape: Shape) -> float:
    """The peak beyond the input and the output, at ten times the batch."""
    batch, size, inward, outward, k, s = shape
    ours, *_ = calls("conv", (10 * batch, size, inward, outward, k, s))
    tracemalloc.start()
    output = ours()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return float(peak - output.nbytes) / 1e6


def global_pools() -> None:
    """One window over a whole picture, beside NumPy's mean of every cell, and of each channel."""
    x = np.random.default_rng(0).standard_normal((1, 1000, 1000, 3), np.float32)
    by_channel = partial(x.mean, axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(padlib.avg_pool(x, 1000), by_channel(), atol=1e-5)
    for pool in (padlib.avg_pool, padlib.max_pool):
        ours, *peers = medians([partial(pool, x, 1000), x.mean, by_channel])
        print(f"global {pool.__name__}: {ours:.2f} ms, {ours / peers[0]:.2f} of x.mean(), ", end="")
        print(f"{ours / peers[1]:.2f} of x.mean(axis=(1, 2))")


if __name__ == "__main__":
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    heads = ["padlib ms", "NCHW ms", "NHWC ms", "vs NCHW", "vs best"]
    print(f"{'':10}{'batch, size, in, out, k, s':28}" + "".join(f"{head:>10}" for head in heads))
    measured = [ratios("conv", "conv", shape) for shape in CONVOLUTIONS]
    means = (statistics.geometric_mean(column) for column in zip(*measured, strict=True))
    print(f"{'geometric mean':68}" + "".join(f"{mean:10.2f}" for mean in means))
    for shape in DEPTHWISE:
        ratios("depthwise", "conv", shape, depthwise=True)
    for shape in POOLS:
        ratios("max_pool", "max_pool", shape)
        ratios("avg_pool", "avg_pool", shape)
    global_pools()
    most = max(map(working_megabytes, CONVOLUTIONS))
    print(f"most working memory at ten times the batch: {most:.1f} MB")
