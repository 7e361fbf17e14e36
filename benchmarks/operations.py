"""Time padlib beside PyTorch on the CPU, in one run. docs/benchmarks.md gives the method."""

import math
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import padlib
from padlib.frameworks import port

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


def calls(op: str, shape: Shape, depthwise: bool = False) -> tuple[Call, Call]:
    """The same SAME layer in padlib and in PyTorch, each on data in its own usual layout."""
    batch, size, inward, outward, k, s = shape
    rng, groups = np.random.default_rng(0), inward if depthwise else 1
    x = rng.standard_normal((batch, size, size, inward), np.float32)
    w = rng.standard_normal((k, k, inward // groups, outward), np.float32)
    namespace: dict[str, Any] = {}
    exec(port((size, size), k, s, op=op).torch, namespace)
    layer = partial(namespace["layer"], torch.from_numpy(x.transpose(0, 3, 1, 2).copy()))
    if op != "conv":
        return partial(getattr(padlib, op), x, k, s, "SAME"), layer
    weight = torch.from_numpy(w.transpose(3, 2, 0, 1).copy())
    return partial(padlib.conv, x, w, s, "SAME", 1, groups), partial(layer, weight, None, groups)


def milliseconds(call: Call) -> float:
    time.sleep(0.3)  # the other library's threads spin for a while after its last call
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def ratio(label: str, op: str, shape: Shape, depthwise: bool = False) -> float:
    ours, theirs = calls(op, shape, depthwise)
    np.testing.assert_allclose(ours(), theirs().numpy().transpose(0, 2, 3, 1), atol=1e-3)
    rounds = [(milliseconds(ours), milliseconds(theirs)) for _ in range(ROUNDS)]
    mine, peer = map(statistics.median, zip(*rounds, strict=True))
    print(f"{label:10} {shape!s:28} {mine:9.2f} {peer:10.2f} {mine / peer:6.2f}")
    return float(mine / peer)


def working_megabytes(shape: Shape) -> float:
    """The peak beyond the input, its padded copy and the output, at ten times the batch."""
    batch, size, inward, outward, k, s = shape
    ours, _ = calls("conv", (10 * batch, size, inward, outward, k, s))
    padded = 10 * batch * (size + padlib.same_total_padding(size, k, s)) ** 2 * inward * 4
    tracemalloc.start()
    output = ours()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return float(peak - padded - output.nbytes) / 1e6


if __name__ == "__main__":
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"{'':10} {'batch, size, in, out, k, s':28} padlib ms PyTorch ms  ratio")
    ratios = [ratio("conv", "conv", shape) for shape in CONVOLUTIONS]
    print(f"geometric mean of the ratios: {math.prod(ratios) ** (1 / len(ratios)):.2f}")
    for shape in DEPTHWISE:
        ratio("depthwise", "conv", shape, depthwise=True)
    for shape in POOLS:
        ratio("max_pool", "max_pool", shape)
        ratio("avg_pool", "avg_pool", shape)
    most = max(map(working_megabytes, CONVOLUTIONS))
    print(f"most working memory at ten times the batch: {most:.1f} MB")
