"""The checks of layers.py. Students get the drivers and the examples, and nothing else here."""

import random

import numpy as np

from padcourse import windows
from padgrade.authoring import exercise

BUILT_IN = ["np.correlate", "np.convolve", "scipy.signal.*", "scipy.ndimage.*", "torch.conv*"]

# The shapes of x and of w, the stride and the padding. Each is here for the fault that it shows.
SIZES = [
    ((1, 1, 3, 3), (1, 1, 2, 2), 1, 0),  # no padding: [pad:-pad] is empty
    ((1, 1, 3, 3), (1, 1, 3, 3), 1, 1),
    ((1, 1, 3, 4), (1, 1, 2, 3), 1, 1),  # rows mixed up with columns
    ((1, 1, 5, 6), (1, 1, 3, 2), 2, 0),  # the stride left out
    ((1, 1, 4, 6), (1, 1, 3, 3), 2, 1),  # a stride that leaves cells over
    ((1, 1, 3, 3), (1, 1, 3, 3), 1, 2),  # the padding taken to be 1
    ((1, 1, 7, 8), (1, 1, 3, 3), 2, 1),  # enough windows for feedback to measure where they are
    ((2, 2, 4, 3), (3, 2, 2, 2), 1, 0),  # batches, channels and filters
]


def numbers(rng, shape):
    """Return halves from -4.5 to 4.5: easy to follow by hand, and wrong in an array of integers."""
    return np.array([rng.randint(-9, 9) / 2 for _ in np.ndindex(shape)]).reshape(shape)


def conv_case(rng, x, w, stride, pad):
    rows, columns = ((n + 2 * pad - k) // stride + 1 for n, k in zip(x[2:], w[2:], strict=True))
    arrays = [numbers(rng, shape) for shape in (x, w, w[:1], (x[0], w[0], rows, columns))]
    return (*arrays, {"stride": stride, "pad": pad})


def draw_backward(rng):
    batch, channels, filters = (rng.randint(1, 2) for _ in range(3))
    x = (batch, channels, rng.randint(3, 6), rng.randint(3, 6))
    w = (filters, channels, rng.randint(1, 3), rng.randint(1, 3))
    return conv_case(rng, x, w, rng.randint(1, 3), rng.randint(0, 2))


def with_cells(case, cells):
    """Return the case with each array filled by repeating these cells."""
    return tuple(np.resize(cells, a.shape) if isinstance(a, np.ndarray) else a for a in case)


def without_dout(case):
    return (*case[:3], case[4])


def draw_pool(rng):
    x, size = numbers(rng, (2, 2, rng.randint(3, 6), rng.randint(3, 6))), rng.randint(2, 3)
    return x, {"size": size, "stride": rng.randint(1, 3), "pad": rng.randint(0, 1)}


EXAMPLES = [conv_case(random.Random(0), *sizes) for sizes in SIZES]
# Zeros, ties, signs and fractions, which random cells may not bring together.
EXAMPLES += [with_cells(EXAMPLES[-1], cells) for cells in ([0.0], [-0.125, -0.125, 0, 2, 0])]
COUNTING = np.arange(1.0, 21).reshape(1, 1, 4, 5)


@exercise(
    of="layers",
    points=3,
    examples=list(map(without_dout, EXAMPLES)),
    draw=lambda rng: without_dout(draw_backward(rng)),
    forbid=BUILT_IN,
    diagnosers=[windows("x", kernel="w", channels="first")],
)
def forward(layers, x, w, b, settings):
    out, _cache = layers.conv_forward(x, w, b, settings)
    return out


@exercise(
    of="layers",
    points={"dx": 2, "dw": 1, "db": 1},
    examples=EXAMPLES,
    draw=draw_backward,
    forbid=BUILT_IN,
    diagnosers=[windows("dout", kernel="w", channels="first", part="dx", backward=True)],
)
def backward(layers, x, w, b, dout, settings):
    _out, cache = layers.conv_forward(x, w, b, settings)
    dx, dw, db = layers.conv_backward(dout, cache)
    return {"dx": dx, "dw": dw, "db": db}


@exercise(
    of="layers",
    points=2,
    examples=[
        (COUNTING, {"size": 2, "stride": 2, "pad": 0}),
        (COUNTING, {"size": 3, "stride": 1, "pad": 1}),
        (-COUNTING, {"size": 2, "stride": 2, "pad": 1}),  # zeros as padding
        (COUNTING * 0, {"size": 2, "stride": 2, "pad": 1}),  # a zero taken for padding
        (COUNTING // 2 % 3 / 8 - 0.25, {"size": 2, "stride": 1, "pad": 1}),  # ties, and zeros
        (COUNTING * -1e37, {"size": 2, "stride": 2, "pad": 1}),  # a low number as padding
    ],
    draw=draw_pool,
    forbid=["scipy.ndimage.*", "torch.max_pool*", "F.max_pool*"],
    diagnosers=[windows("x", channels="first")],
)
def max_pool(layers, x, settings):
    out, _cache = layers.max_pool_forward(x, settings)
    return out


@max_pool.mistake("You padded with zeros, and a zero is larger than any negative cell.")
def pads_with_zeros(layers, x, settings):
    padded = np.pad(x, [(0, 0), (0, 0), (settings["pad"],) * 2, (settings["pad"],) * 2])
    return layers.max_pool_forward(padded, settings | {"pad": 0})[0]
