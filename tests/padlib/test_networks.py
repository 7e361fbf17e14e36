"""The published figures are those of the sources in docs/api.md."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import padlib
from padlib.networks import NETWORKS, Layer, trace


def column(name, field="size", n=None):
    usual, layers = NETWORKS[name]
    return [getattr(row, field) for row in trace(n or usual, layers)]


@pytest.mark.parametrize(
    ("name", "n", "sizes"),
    [
        ("alexnet", 227, [55, 27, 27, 13, 13, 13, 13, 6]),
        ("alexnet", 224, [54, 26, 26, 12, 12, 12, 12, 5]),
        ("vgg16", 224, [224] * 2 + [112] * 3 + [56] * 4 + [28] * 4 + [14] * 4 + [7]),
        ("resnet50_stem", 224, [112, 56]),
        ("inception_v3_stem", 299, [149, 147, 147, 73, 73, 71, 35]),
        ("mobilenet_v1", 224, [112, 112, 56, 56, 28, 28] + [14] * 6 + [7, 7]),
        ("mobilenet_v1", 128, [64, 64, 32, 32, 16, 16] + [8] * 6 + [4, 4]),
    ],
)
def test_published_sizes(name, n, sizes):
    assert column(name, n=n) == sizes


@pytest.mark.parametrize(
    ("name", "n", "figures"),
    [
        ("alexnet", 224, (195, 32, 64)),
        ("vgg16", 224, (212, 32, 90)),
        ("inception_v3_stem", 299, (31, 8, 2)),
        ("mobilenet_v1", 224, (315, 32, 126)),
        ("mobilenet_v1", 321, (315, 32, 157)),
    ],
)
def test_published_field_stride_and_padding(name, n, figures):
    assert trace(n, NETWORKS[name][1])[-1][-3:] == figures


def test_published_details():
    down = [570, 568, 284, 282, 280, 140, 138, 136, 68, 66, 64, 32, 30, 28]
    assert column("unet") == [*down, 56, 54, 52, 104, 102, 100, 200, 198, 196, 392, 390, 388]
    assert column("unet", "effective_stride")[-1] == 1
    assert column("inception_v3_stem", "receptive_field") == [3, 7, 11, 15, 15, 23, 31]
    assert column("mobilenet_v1", "effective_padding")[:9] == [0, 2, 2, 6, 6, 14, 14, 30, 46]
    assert column("mobilenet_v1", n=112)[-1] == 4
    assert [trace(n, [*NETWORKS["alexnet"][1], (5, 1)])[-1].size for n in (300, 400)] == [4, 7]
    resnet = [(7, 2, 3)] + [(3, 2, 1)] * 4
    assert [row.unread_padding for row in trace(224, resnet)] == [1] * 5
    assert [row.unread_padding for row in trace(225, resnet)] == [0] * 5
    assert trace(224, [(7, 2, 3), (3, 2, 0)])[-1].size == 55


def test_unread_cells_match_counting():
    for n, k, s, d, pair in itertools.product(
        range(7, 14), range(1, 4), range(1, 6), range(1, 4), [(0, 0), (2, 1), (0, 9)]
    ):
        [row] = trace(n, [Layer(k, s, pair, d)])
        read = {j * s + t * d - pair[0] for j in range(row.size) for t in range(k)}
        assert row.unread == len(set(range(n)) - read)
        assert row.unread + row.unread_padding == n + sum(pair) - len(read)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.tuples(
            *[st.integers(1, 3)] * 2, st.sampled_from(["same", "valid", 1]), st.integers(1, 2)
        ),
        min_size=1,
        max_size=3,
    )
)
def test_the_receptive_field_is_what_an_output_depends_on(layers):
    x = np.eye(400)[..., None]  # one signal for each cell, with a 1 there
    for k, s, padding, d in layers:
        x = padlib.conv(x, np.ones((k, 1, 1)), s, padding, d)
    last, middle = trace(400, layers)[-1], x.shape[1] // 2
    cells = np.flatnonzero(x[:, middle])
    assert last.size == x.shape[1]
    assert cells[0] == middle * last.effective_stride - last.effective_padding
    assert cells[-1] - cells[0] + 1 == last.receptive_field


@pytest.mark.parametrize("padding", ["same", "valid", 1])
def test_a_transposed_layer_has_the_size_of_the_operation(padding):
    [row] = trace(5, [Layer(4, 3, padding, transposed=True)])
    assert row.size == len(padlib.conv_transpose(np.ones(5), np.ones(4), 3, padding))


def test_the_table_has_each_layers_input_kernel_and_stride():
    layers = [Layer(3, 2, "SAME"), Layer(3, d=2), Layer(2, 2, transposed=True)]
    table = trace(224, layers).table()
    assert table.heads[:6] == ["layer", "input", "k", "s", "padding", "output"]
    assert [list(map(str, row[1:6])) for row in table.rows] == [
        ["224", "3", "2", "(0, 1)", "112"],
        ["112", "3, d = 2", "1", "(0, 0)", "108"],
        ["108", "2", "1/2", "(0, 0)", "216"],
    ]


def test_a_layer_that_does_not_fit_is_named():
    with pytest.raises(padlib.PaddingError, match=r"Layer pool5: .* Use a larger input"):
        trace(60, NETWORKS["alexnet"][1])
    with pytest.raises(padlib.PaddingError, match="Give a list"):
        trace(60, "alexnet")
    assert "<script>" not in trace(5, [Layer(3, name="<script>")])._repr_html_()
