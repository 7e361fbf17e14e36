"""The default tolerance suits the data's type."""

import math
from fractions import Fraction

import numpy as np
import pytest

from padgrade.authoring import exercise
from padgrade.authoring.keys import packaged_key
from padgrade.judge.judging import passes
from padgrade.judge.outcome import returned


def looped(x):
    total = x.dtype.type(0)
    for each in x:
        total += each
    return total


def numbers(rng, kind, size):
    x = np.random.default_rng(rng.getrandbits(32)).normal(size=size)
    shaped = {
        "positive": abs(x),
        "large": x * 1e4,
        "cancelling": x - x.mean(),
        "sorted": np.sort(x),
        "constant": np.full(size, abs(x[0])),
    }
    return shaped[kind]


def key_of(reference, dtype, kind="positive", size=50, **options):
    def draw(rng):
        return (numbers(rng, kind, size).astype(dtype),)

    return packaged_key(exercise(examples=[], draw=draw, **options)(reference), "seed")


def is_accepted(key, answer):
    return all(passes(key, [returned(answer(x.copy())) for (x,) in key.cases]))


def total(x):
    return x.sum()


@pytest.mark.parametrize("kind", ["positive", "large", "cancelling", "sorted", "constant"])
@pytest.mark.parametrize(("dtype", "size"), [("float32", 5), ("float32", 2000), ("float16", 30)])
def test_every_way_to_add_is_right_and_a_slip_is_wrong(kind, dtype, size):
    key = key_of(total, dtype, "positive" if (kind, dtype) == ("large", "float16") else kind, size)
    for answer in (looped, math.fsum, lambda x: float(looped(x[::-1]))):
        assert is_accepted(key, answer)
    assert not is_accepted(key, lambda x: x[1:].sum())
    assert kind == "cancelling" or not is_accepted(key, lambda x: x.sum() * 1.02)


def test_a_small_result_of_large_arguments_gets_no_more_room_than_it_needs():
    key = key_of(lambda x: x.var() / 1e8, "float32", "large", 200)

    def exact(x, lost=0):
        x = list(map(Fraction, x.tolist()))
        mean = sum(x) / len(x)
        return float(sum((each - mean) ** 2 for each in x) / (len(x) - lost)) / 1e8

    assert is_accepted(key, exact) and not is_accepted(key, lambda x: exact(x, lost=1))


def test_the_type_of_the_reference_or_of_the_answer_counts_too():
    narrow, wide = (
        key_of(lambda x: looped(x.astype("float32")), float),
        key_of(total, float, size=999),
    )
    assert is_accepted(narrow, math.fsum) and not is_accepted(narrow, lambda x: x.sum() * 1.001)
    assert is_accepted(wide, lambda x: looped(x.astype("float32")))
    assert is_accepted(wide, lambda x: np.float16(x.sum()))
    assert not is_accepted(wide, lambda x: np.float16(x.sum() * 1.01))
    assert not is_accepted(wide, lambda x: x.sum() * 1.00001)


def test_integers_and_a_stated_tolerance_stay_exact():
    counted = key_of(lambda x: [int((x > 0).sum()), x.sum() * 99], "float16", "cancelling", 300)
    assert not is_accepted(counted, lambda x: [(x > 0).sum() + 1, x.sum() * 99])
    assert not is_accepted(key_of(total, "float32", size=999, tolerance=1e-9), looped)


def test_a_jump_in_the_reference_is_not_taken_for_rounding():
    key = packaged_key(exercise(examples=[(np.float32([1, 2, 3]),)])(lambda x: np.floor(x)), "")
    assert not is_accepted(key, lambda x: x - 1)
