"""Draw small random cases from the recipes, and record each framework's output."""

import itertools
import json
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recorder import adapters
from recorder.adapters import Array, Params
from recorder.geometry import Size
from recorder.recipes import RECIPES, Recipe


def integers(rng: random.Random, shape: Sequence[int], low: int, high: int) -> Array:
    values = [rng.randint(low, high) for _ in range(int(np.prod(shape)))]
    return np.array(values, np.float32).reshape(shape)


def draw_axis(rng: random.Random, rank: int, flavour: set[str], special: bool) -> Size:
    """One spatial axis. Size flavours are forced on the case's one `special` axis only."""
    k = rng.randint(2 if special else 1, (6, 4, 3)[rank - 1])
    s, d = rng.randint(1, min(k, 3)), 1
    if "dilated" in flavour:
        d = rng.randint(2 if special else 1, 3 if rank == 1 else 2)
    if special and "ceil" in flavour:
        s = max(s, 2)
    if special and "big_stride" in flavour:
        k = rng.randint(1, 3)
        s = k + rng.randint(1, 3)
    if "unstrided" in flavour:
        s = 1
    span = (k - 1) * d + 1
    n = span + rng.randint(0, (10, 5, 2)[rank - 1])
    if special and "big_stride" in flavour:
        n = rng.randint(s, 2 * s)
    if special and "big_kernel" in flavour:
        n = rng.randint(1, span - 1)
    return Size(n, k, s, d)


def draw_pad_case(
    rng: random.Random, recipe: Recipe, rank: int, flavour: set[str]
) -> tuple[Params, dict[str, Array]]:
    sizes = [rng.randint(2, (7, 4, 3)[rank - 1]) for _ in range(rank)]
    padding = [[rng.randint(0, n - 1), rng.randint(0, n - 1)] for n in sizes]
    axis, side = rng.randrange(rank), rng.randrange(2)
    wide = sizes[axis] + rng.randint(1, 4)
    padding[axis][side] = wide if "wide" in flavour else max(padding[axis][side], 1)
    x = integers(rng, (1, *sizes, rng.randint(1, 2)), -20, 20)
    return {"padding": padding, "mode": recipe.padding}, {"x": x}


def draw_window_case(
    rng: random.Random, recipe: Recipe, rank: int, flavour: set[str]
) -> tuple[Params, dict[str, Array]]:
    special = rng.randrange(rank)
    axes = [draw_axis(rng, rank, flavour, axis == special) for axis in range(rank)]
    sizes, kernel, strides, dilations = map(list, zip(*axes, strict=True))
    if "one_stride" in flavour:
        strides = [strides[special]] * rank
    p: Params = {"strides": strides, "dilations": dilations, "padding": recipe.padding}
    if recipe.padding == "even":
        p["padding"] = [[rng.randint(0, k // 2)] * 2 for k in kernel]
    if recipe.padding == "uneven":
        extra = 0 if "pool" in recipe.op else 2  # pooling windows must see a real cell
        p["padding"] = [rng.sample(range(k + extra), 2) if k > 1 else [0, extra] for k in kernel]
    batch = rng.randint(1, 2) if rank < 3 else 1

    if "pool" in recipe.op:
        p |= {"kernel": kernel, "ceil_mode": "ceil" in flavour}
        shape = (batch, *sizes, rng.randint(1, 2))
        if recipe.op.startswith("avg"):
            p["count_include_pad"] = "include" in flavour
            return p, {"x": integers(rng, shape, -9, 9)}
        cells = int(np.prod(shape))  # all different, so a maximum is never tied
        x = np.array(rng.sample(range(cells), cells), np.float32).reshape(shape)
        return p, {"x": x - (cells if "negative" in flavour else cells // 2)}

    groups, c_in, c_out = 1, rng.randint(1, 2), rng.randint(1, 3)  # channels of one group
    if "groups" in flavour:
        groups, c_in, c_out = 2, 2, rng.randint(1, 2)
    if "depthwise" in flavour:
        groups, c_in, c_out = rng.randint(2, 3), 1, rng.randint(1, 2)
    p["groups"] = groups
    w = integers(rng, (*kernel, c_in, c_out * groups), -3, 3)
    if recipe.op != "conv_transpose":
        return p, {"x": integers(rng, (batch, *sizes, c_in * groups), -5, 5), "w": w}

    # A transposed convolution starts from the shape that the framework's forward one produces.
    forward = adapters.tf_conv if recipe.framework == "tf" else adapters.torch_conv
    shape = tuple(forward(p, np.zeros((batch, *sizes, c_in), np.float32), w).shape)
    if recipe.framework == "tf":
        p["output_size"] = sizes
    else:
        p["output_padding"] = [rng.randrange(s) for s in strides]
    return p, {"x": integers(rng, shape, -5, 5), "w": w}


def plain(array: Any) -> Any:
    """Nested lists: integers where every value is one, otherwise six decimals."""
    values = np.asarray(array, np.float64)
    if not values.size or not np.isfinite(values).all():
        raise ValueError("an empty or non-finite result cannot be recorded")
    return (values.astype(int) if (values % 1 == 0).all() else values.round(6)).tolist()


def value_cases(rng: random.Random) -> Iterator[dict[str, Any]]:
    number = itertools.count()
    for recipe in RECIPES:
        flavours = recipe.flavours.split()
        first_rank = rng.randrange(len(recipe.ranks))
        for i in range(recipe.count):
            flavour = set(flavours[i % len(flavours)].split("+"))
            rank = recipe.ranks[(first_rank + i) % len(recipe.ranks)]
            draw = draw_pad_case if recipe.op == "pad" else draw_window_case
            p, inputs = draw(rng, recipe, rank, flavour)
            output = recipe.call(p, **inputs)
            if "_grad" in recipe.op:
                inputs["dy"] = integers(rng, tuple(output.shape), -3, 3)
                wrt = "w" if recipe.op.endswith("_w") else "x"
                output = adapters.gradient(recipe.framework, recipe.call, wrt, p, **inputs)
            yield {
                "id": f"{next(number):03d}-{recipe.framework}-{recipe.op}-{rank}d",
                "framework": recipe.framework,
                "op": recipe.op,
                "params": p,
                "inputs": {name: plain(value) for name, value in inputs.items()},
                "output": plain(output),
            }


def record(rng: random.Random) -> str:
    lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in value_cases(rng)]
    return "".join(lines)
