"""What counts as plain data, and as the same result."""

import collections
import json
import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from padgrade.authoring.values import CLOSE, EXACT, NotPlain, Tolerance, agree, pack, plain, unpack


class Agreeable(str):
    def __eq__(self, other):
        return True

    __hash__ = str.__hash__


@pytest.mark.parametrize(
    ("yours", "right", "same"),
    [
        ("SAME", "SAME", True),
        (np.str_("SAME"), "SAME", True),
        ("same", "SAME", False),
        ("SAME ", "SAME", False),
        (Agreeable("x"), "SAME", False),
        (["a", "b"], "ab", False),
        ("3", 3, False),
        (np.True_, True, True),
        (1, True, True),
        (2, True, False),
        (1 - 1e-12, True, False),
        (None, False, False),
        ([], None, False),
        (0, None, False),
        ([[0, "a"], [1, "b"]], [(0, "a"), (1, "b")], True),
        (zip(range(2), "ab", strict=True), [(0, "a"), (1, "b")], True),
        ([(1, "b"), (0, "a")], [(0, "a"), (1, "b")], False),
        (np.array([[0, 1]]), [(0, 1)], True),
        ([[1], [2, 3]], [[1], [2, 3]], True),
        ([1], 1, False),
        (collections.Counter("aba"), {"b": 1, "a": 2}, True),
        ({"a": np.ones(2, "float32") / 3}, {"a": (1 / 3, 1 / 3)}, True),
        ({"1": 0}, {1: 0}, False),
        ({(0, 1): 2, "x": 0}, {(0, 1): 2}, False),
        ([("a", 1)], {"a": 1}, False),
        (frozenset([2, 1.0]), {1, 2}, True),
        ({0.1 + 0.2, 5}, {5, 0.3}, True),
        ([1, 2], {1, 2}, False),
        ({1, 2}, [1, 2], False),
        (0.1 + 0.2, 0.3, True),
        (0.3001, 0.3, False),
        (0.0, 1e-5, False),
        (1e12 + 1, 1e12, True),
        (10**12 + 1, 10**12, False),
        (1e17, 10**17 + 1, False),
        (math.factorial(100), math.factorial(100), True),
        (math.nan, math.nan, True),
        (0.0, math.nan, False),
        (math.inf, -math.inf, False),
        (1e308, math.inf, False),
        (np.exp(0.5j * np.pi), 1j, True),
    ],
)
def test_what_is_the_same_result(yours, right, same):
    through_json = unpack(json.loads(json.dumps(pack(yours))))
    assert agree(through_json, plain(right), CLOSE) is same


def test_a_tolerance_is_as_stated():
    assert agree(1.04, 1.0, Tolerance(0.05)) and not agree(1.06, 1.0, Tolerance(0.05))
    assert not agree(1e6 + 0.06, 1e6, Tolerance(0.05))
    assert not agree(0.1 + 0.2, 0.3, EXACT)


def endless():
    inside = []
    inside.append(inside)
    return inside


@pytest.mark.parametrize(
    "make",
    [
        object,
        lambda: mock.ANY,
        lambda: [b"a"],
        lambda: {"f": print},
        lambda: np.array([object()]),
        lambda: np.zeros((10**9, 0)),
        lambda: "x" * 10**6,
        lambda: iter(int, 1),
        lambda: 10**400,
        endless,
    ],
)
def test_what_is_not_plain(make):
    with pytest.raises(NotPlain):
        pack(make())


KEYS = st.none() | st.booleans() | st.integers() | st.text(max_size=4) | st.floats(allow_nan=False)
VALUES = st.recursive(
    KEYS | st.sets(KEYS, max_size=3) | st.lists(st.integers(0, 9)).map(np.uint8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(
            KEYS | st.tuples(KEYS) | st.frozensets(KEYS, max_size=1), inner, max_size=3
        )
    ),
    max_leaves=8,
)


def described(value):
    if isinstance(value, dict):
        return [(described(key), described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(described, value))
    return type(value), value if isinstance(value, set) else repr(value)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(VALUES)
def test_an_argument_comes_back_from_json_with_its_types(value):
    assert described(unpack(json.loads(json.dumps(pack(value, keep_arrays=True))))) == described(
        value
    )


def test_a_list_that_is_too_long_is_refused_before_its_items_are_looked_at():
    with pytest.raises(NotPlain, match="far too many values"):
        pack([print] * 101, most=100)


@pytest.mark.parametrize("item", [0, 1.5, True, 2**63 - 1, np.int64(1)])
def test_each_number_of_a_list_counts_as_one_value(item):
    assert pack([item] * 99, most=100) == [item] * 99
    with pytest.raises(NotPlain):
        pack([[item] * 49] * 2, most=100)


@pytest.mark.parametrize("items", [[1, 10**301], [float("nan"), -(10**301)], [1.0, 10**301, 0]])
def test_an_enormous_number_is_refused_among_small_ones(items):
    with pytest.raises(NotPlain, match="enormous"):
        pack(items)
