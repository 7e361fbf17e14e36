import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import padlib
from padlib.arrays.loops import conv_loops


def test_recorded_values():
    with gzip.open(Path(__file__).parents[1] / "data/values.jsonl.gz", "rt") as file:
        records = [json.loads(line) for line in file]
    assert len(records) == 182
    for record in records:
        result = getattr(padlib, record["op"])(**record["inputs"], **record["params"])
        assert result.tolist() == record["output"], record["id"]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 2))
def test_the_loop_twin_agrees(seed, axes, groups):
    rng = np.random.default_rng(seed)
    kernel, strides, dilations = rng.integers(1, 4, (3, axes))
    pairs = rng.integers(0, 3, (axes, 2))
    sizes = np.maximum((kernel - 1) * dilations + 1 - pairs.sum(1), 1) + rng.integers(0, 3, axes)
    x = rng.integers(-9, 10, (2, *sizes, 2 * groups))
    w = rng.integers(-9, 10, (*kernel, 2, 2 * groups))
    arguments = strides.tolist(), pairs.tolist(), dilations.tolist(), groups
    assert padlib.conv(x, w, *arguments).tolist() == conv_loops(x, w, *arguments).tolist()


def test_types_are_kept_and_inputs_left_alone():
    pixels = np.full(3, 200, np.uint8)
    pixels.flags.writeable = False
    assert padlib.conv(pixels, pixels).tolist() == [120_000]
    assert padlib.conv(np.ones(3, np.float32), [1, 1]).dtype == np.float32
    assert np.isnan(padlib.conv([1, np.nan, 1, 1], [1, 1])).tolist() == [True, True, False]
    assert not np.shares_memory(padlib.pad(pixels, 0), pixels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: padlib.conv([1, 2], [1, 1, 1]), "No window fits on spatial axis 0"),
        (lambda: padlib.conv([1, 2], [1], strides=0), "strides is 0"),
        (lambda: padlib.conv([[1]], [[1]], strides=(1, 1.5)), "strides on axis 1 is 1.5"),
        (lambda: padlib.conv([1, 2], [1], strides=(1, 1)), "one for each spatial axis"),
        (lambda: padlib.conv([1, 2], [1], padding="full"), "Use one of VALID, SAME"),
        (lambda: padlib.conv([1, 2], [[1]]), "as many axes"),
        (lambda: padlib.conv(np.ones((1, 4, 3)), np.ones((2, 2, 1))), r"\(\*kernel, 3, out\)"),
        (lambda: padlib.conv(np.ones((1, 4, 3)), np.ones((2, 1, 3)), groups=2), "groups is 2"),
        (lambda: padlib.conv([2**62, 2**62], [1, 1]), "overflow"),
        (lambda: padlib.conv([[1, 2], [3]], [[1]]), "unequal length"),
        (lambda: padlib.conv(["a"], [1]), "must hold floats"),
        (lambda: padlib.conv([], [1]), "none of them empty"),
        (lambda: padlib.pad([[1]], (1, 2)), "pair for each spatial axis"),
        (lambda: padlib.pad([1], (1, -1)), "padding after axis 0 is -1"),
        (lambda: padlib.pad([1], "same"), "same_padding"),
        (lambda: padlib.pad([1], 1, mode="mirror"), "Use one of zeros"),
        (lambda: padlib.pad([[1]], 10**9), "over the limit"),
    ],
)
def test_bad_arguments_name_cause_and_cure(call, message):
    with pytest.raises(padlib.PaddingError, match=message):
        call()
