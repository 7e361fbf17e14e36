"""Lesson 13: a real model's uneven layers, and a U-Net whose skips do not meet."""

import functools
import itertools
import random
from collections.abc import Callable

import numpy as np

import padlib
from padcourse.exercises import pictures
from padcourse.exercises.declaring import SIZES, array_exercise, either, lesson_exercise
from padcourse.exercises.inputs import Inputs, counting, integers, noise
from padcourse.exercises.padding import Pair
from padgrade.authoring.model import EVERY_CASE, Case, Group, Mistake
from padlib.arrays.arguments import Array
from padlib.geometry import ceil_div, covered
from padlib.language import N_

Layers = list[tuple[int, int, int]]  # k, s and the padding on each side


def _overhang(n: int, k: int, s: int, p: int) -> int:
    """Return how far the last window ends after the input."""
    return covered(_size_after(n, k, s, p), k, s) - p - n


PADDED = integers(n=(1, 8, 300), k=(1, 5, 11), s=(1, 3, 5), p=(0, 2, 5)).only(
    lambda n, k, s, p: p < k <= n
)


@lesson_exercise(
    PADDED,
    groups=[
        Group(
            N_("windows that reach the end of the input"), 1, lambda *case: _overhang(*case) >= 0
        ),
        EVERY_CASE,
    ],
    may_call=SIZES,
)
def padding_that_is_read(n: int, k: int, s: int, p: int) -> Pair:
    return p, max(_overhang(n, k, s, p), 0)


padding_that_is_read.mistakes += [
    Mistake(
        "read-all-the-padding",
        N_("That is the padding that is added. The last window may stop before the end of it."),
        lambda n, k, s, p: (p, p),
    ),
    Mistake(
        "read-goes-negative",
        N_(
            "Your count goes negative when the last window ends before the input does. It then "
            "reads no padding."
        ),
        lambda n, k, s, p: (p, _overhang(n, k, s, p)),
    ),
    Mistake(
        "read-sides-swapped",
        N_("That is the result for the two sides swapped."),
        lambda *case: padding_that_is_read(*case)[::-1],
    ),
]


def _size_after(n: int, k: int, s: int, p: int) -> int:
    return padlib.valid_output_size(n + 2 * p, k, s)


def _uneven(n: int, layers: Layers, size_after: Callable[..., int] = _size_after) -> list[int]:
    found = []
    for index, (k, s, p) in enumerate(layers):
        if padding_that_is_read(n, k, s, p) != (p, p):
            found.append(index)
        n = size_after(n, k, s, p)
    return found


def _all_fit(n: int, layers: Layers) -> bool:
    for k, s, p in layers:
        if k > n:
            return False
        n = _size_after(n, k, s, p)
    return True


def _small_networks() -> list[Case]:
    layers = [(3, 2, 1), (3, 1, 1), (2, 2, 0), (5, 3, 2)]
    chains = (chain for depth in (1, 2, 3) for chain in itertools.product(layers, repeat=depth))
    return [(n, list(chain)) for chain in chains for n in (7, 8, 10, 13)]


def _draw_network(rng: random.Random) -> Case:
    kernels = [rng.randint(1, 7) for _ in range(rng.randint(2, 6))]
    return rng.randint(30, 600), [(k, rng.randint(1, 3), rng.randint(0, k // 2)) for k in kernels]


@lesson_exercise(
    Inputs(_small_networks, _draw_network).only(_all_fit),
    groups=either(
        N_("up to two layers"), N_("more than two layers"), lambda n, layers: len(layers) <= 2
    ),
    may_call=SIZES,
)
def uneven_layer_indices(n: int, layers: Layers) -> list[int]:
    return _uneven(n, layers)


uneven_layer_indices.mistakes += [
    Mistake(
        "layers-not-chained",
        N_("You give every layer the network's input. Each reads the last one's output."),
        lambda n, layers: [i for i, layer in enumerate(layers) if _uneven(n, [layer])],
    ),
    Mistake(
        "layers-counted-from-one",
        N_("You count the layers from 1. The first has the index 0."),
        lambda n, layers: [index + 1 for index in _uneven(n, layers)],
    ),
    Mistake(
        "pad-counted-once",
        N_(
            "That is what you get if each layer's output is sized with p added once, and not twice."
        ),
        functools.partial(_uneven, size_after=lambda n, k, s, p: _size_after(n + p, k, s, 0)),
    ),
    Mistake(
        "layers-divide-by-stride",
        N_("That is what you get if each layer gives n // s outputs. Its k and its p count too."),
        functools.partial(_uneven, size_after=lambda n, k, s, p: n // s),
    ),
]


@lesson_exercise(
    integers(n=(1, 20, 2000), depth=(1, 4, 7)),
    groups=either(N_("one pool"), N_("several pools"), lambda n, depth: depth == 1),
    picture=pictures.number_line,
)
def next_unet_size(n: int, depth: int) -> int:
    block: int = 2**depth
    return block * ceil_div(n, block)


next_unet_size.mistakes += [
    Mistake(
        "unet-size-rounded-down",
        N_("That is the nearest size that fits at or below n. It must hold the whole input."),
        lambda n, depth: n - n % 2**depth,
    ),
    Mistake(
        "same-floor-plus-one",
        N_("You go on to a larger size even when n already fits."),
        lambda n, depth: next_unet_size(n + 1, depth),
    ),
    Mistake(
        "unet-size-twice-the-depth",
        N_("That is a multiple of 2 * depth. Each level halves again, so the twos multiply."),
        lambda n, depth: 2 * depth * ceil_div(n, 2 * depth),
    ),
    Mistake(
        "unet-size-only-even",
        N_(
            "That size is even, which is enough for the first pool. Every pool needs an even input."
        ),
        lambda n, depth: n + n % 2,
    ),
]


def _unet(join: Callable[[Array, Array], Array]) -> Callable[[Array], Array]:
    """Return the lesson's two levels, with this way of joining a skip to what comes up."""

    def unet(image: Array) -> Array:
        def joined(skip: Array, low: Array) -> Array:
            return join(skip, low.repeat(2, axis=0).repeat(2, axis=1))

        middle = padlib.max_pool(image, 2)
        return joined(image, joined(middle, padlib.max_pool(middle, 2)))

    return unet


def _padding_up(before: bool = False, mode: str = "zeros") -> Callable[[Array, Array], Array]:
    def join(skip: Array, up: Array) -> Array:
        gaps = np.subtract(skip.shape, up.shape).tolist()
        total: Array = skip + padlib.pad(up, [(g, 0) if before else (0, g) for g in gaps], mode)
        return total

    return join


def _small_images() -> list[Case]:
    shapes = sorted(itertools.product(range(4, 9), repeat=2), key=sum)
    return [(counting(*shape),) for shape in shapes] + [(-counting(5, 6),), (counting(11, 14),)]


def _gaps_at(level: int, image: Array) -> bool:
    return any(n >> level & 1 for n in image.shape)


@array_exercise(
    Inputs(_small_images, lambda rng: (noise(rng, rng.randint(4, 15), rng.randint(4, 15)),)),
    groups=[
        Group(
            N_("a gap at the top level alone"), 1, lambda x: _gaps_at(0, x) and not _gaps_at(1, x)
        ),
        Group(N_("other shapes"), 2, lambda x: not _gaps_at(0, x) or _gaps_at(1, x)),
    ],
    may_call=[f"frameworks.like_torch.{name}" for name in ("max_pool2d", "pad")],
)
def mended_unet(image: Array) -> Array:
    return _unet(_padding_up())(image)


mended_unet.mistakes += [
    Mistake(
        "unet-padded-before",
        N_(
            "The shapes meet, but you pad before the cells, so each lands one place away from "
            "where it came from. It was the last row or column that the pool left unread."
        ),
        _unet(_padding_up(before=True)),
    ),
    Mistake(
        "unet-skip-cropped",
        N_(
            "You crop the skip until the shapes meet, so the output is smaller than the image. "
            "Every cell of the image needs an output."
        ),
        _unet(lambda skip, up: skip[: len(up), : up.shape[1]] + up),
    ),
    Mistake(
        "unet-edge-repeated",
        N_("You fill the gap with copies of the edge. Some models do, but this one has zeros."),
        _unet(_padding_up(mode="replicate")),
    ),
]
