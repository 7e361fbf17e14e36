"""Three axes are never read as a batch of signals when they could be a picture."""

import re

import numpy as np
import pytest

import padlib
from padlib import PaddingError

X, W = np.arange(27.0).reshape(3, 3, 3), np.ones((3, 3, 3))  # alike in either layout
CALLS = {
    "max_pool": [X, 2],
    "avg_pool": [X, 2],
    "max_pool_grad": [X, X, 3, 1, "SAME"],
    "avg_pool_grad": [X, X, 3, 1, 1],
    "pad": [X, 1],
    "conv": [X, W],
    "conv_transpose": [X, W],
    "conv_grad_x": [X, W, X, 1, "SAME"],
    "conv_grad_w": [X, W, X, 1, "SAME"],
}


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_each_operation_shows_both_spellings(name, channels_first):
    with pytest.raises(PaddingError, match=rf"{name}\(x\[None\].*{name}\(x, "):
        getattr(padlib, name)(*CALLS[name], channels_first=channels_first)


@pytest.mark.parametrize(
    ("name", "amount", "shapes"),
    [
        ("max_pool", 2, [(2, 2, 3), (4, 2, 3)]),
        ("avg_pool", (4, 2), [(1, 2, 3), (4, 2, 3)]),
        ("pad", 1, [(6, 6, 3), (4, 6, 3)]),
        ("pad", (1, 2), [(7, 7, 3), (4, 7, 3)]),
        ("pad", [(0, 1), (2, 3)], [(5, 9, 3), (4, 9, 3)]),
    ],
)
def test_both_spellings_run(name, amount, shapes):
    variables = {"x": np.ones((4, 4, 3)), name: getattr(padlib, name)}
    with pytest.raises(PaddingError) as refusal:
        variables[name](variables["x"], amount)
    spellings = re.findall(r": (.*?)\.(?: |$)", str(refusal.value).replace(", ...", ""))
    assert [eval(spelling, variables).shape for spelling in spellings] == shapes


def test_calls_with_one_reading_give_each_signal_its_own_result():
    x = np.random.default_rng(0).normal(size=(4, 6, 3))
    for operation in [
        lambda x: padlib.max_pool(x, (2,)),
        lambda x: padlib.max_pool(x, 2, strides=[2]),
        lambda x: padlib.avg_pool(x, 2, padding=[(0, 1)]),
        lambda x: padlib.avg_pool(x, 5),  # taller than the picture would be
        lambda x: padlib.max_pool_grad(x, x[:, :3], 2),
        lambda x: padlib.pad(x, [(1, 2)]),
        lambda x: padlib.pad(x, 0),
        lambda x: padlib.conv(x, np.ones((3, 3, 8))),
        lambda x: padlib.conv(x, np.ones((3, 1, 3)), groups=3),
        lambda x: padlib.conv(x, W, dilations=(1,)),
        lambda x: padlib.conv_grad_x(x, W, x[:, :4]),
        lambda x: padlib.conv_transpose(x, W, output_size=(8,)),
    ]:
        assert np.allclose(operation(x), [operation(signal[None])[0] for signal in x])
    assert padlib.max_pool(x[:1], 2, padding="SAME").shape == (1, 3, 3)
    assert padlib.pad(x[:, :1], 1, channels_first=True).shape == (4, 1, 5)
