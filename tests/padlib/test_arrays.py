import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import padlib
from padlib.arrays import blocks, depthwise, loops, separable
from padlib.arrays.windows import Windows

seeded = settings(derandomize=True, deadline=None, max_examples=60)
seeds, axes = st.integers(0, 2**32), st.integers(1, 3)


def test_recorded_values():
    with gzip.open(Path(__file__).parents[1] / "data/values.jsonl.gz", "rt") as file:
        records = [json.loads(line) for line in file]
    assert len(records) == 414
    for record in records:
        result = getattr(padlib, record["op"])(**record["inputs"], **record["params"])
        assert result.shape == np.shape(record["output"]), record["id"]
        tolerance = 1e-5 if record["op"].startswith("avg") else 0
        assert np.abs(result - record["output"]).max() <= tolerance, record["id"]


def draw(seed, axes, pool=False):
    """A generator, sizes, a kernel size and the other keywords, such that a window fits."""
    rng = np.random.default_rng(seed)
    kernel, strides = rng.integers(1, 4, (2, axes)).tolist()
    dilations = rng.integers(1, 3, axes).tolist()
    sizes = [(k - 1) * d + 1 + rng.integers(3) for k, d in zip(kernel, dilations, strict=True)]
    uneven = [rng.integers(0, k if pool else 4, 2).tolist() for k in kernel]
    padding = ["valid", "same", "same_lower", "causal", "full", uneven, uneven][rng.integers(7)]
    keywords = {"strides": strides, "padding": padding, "dilations": dilations}
    return rng, sizes, kernel, keywords | ({"ceil_mode": bool(rng.integers(2))} if pool else {})


def frozen(array):
    """Any operation that changed its input would now raise."""
    array.flags.writeable = False
    return array


def slope(function, at, direction):
    return (function(at + 1e-6 * direction) - function(at - 1e-6 * direction)) / 2e-6


@seeded
@given(seeds, axes)
def test_convolutions_match_their_twins_the_adjoint_and_finite_differences(seed, axes):
    rng, sizes, kernel, keywords = draw(seed, axes)
    windows = Windows.place(sizes, kernel, **keywords)
    keywords["groups"], group_in, group_out = rng.integers(1, 3, 3).tolist()
    x, dx = frozen(rng.normal(size=(2, 2, *sizes, group_in * keywords["groups"])))
    w, dw = frozen(rng.normal(size=(2, *kernel, group_in, group_out * keywords["groups"])))
    y = padlib.conv(x, w, **keywords)
    dy = frozen(rng.normal(size=y.shape))
    grad_x, grad_w = (f(x, w, dy, **keywords) for f in (padlib.conv_grad_x, padlib.conv_grad_w))

    assert y == pytest.approx(loops.conv(x, w, windows))
    assert grad_x == pytest.approx(loops.conv_grad_x(x, w, dy, windows))
    assert grad_w == pytest.approx(loops.conv_grad_w(x, w, dy, windows))
    back = padlib.conv_transpose(dy, w, output_size=sizes, **keywords)
    assert np.vdot(back, x) == pytest.approx(np.vdot(y, dy))
    by_x = slope(lambda x: np.vdot(padlib.conv(x, w, **keywords), dy), x, dx)
    by_w = slope(lambda w: np.vdot(padlib.conv(x, w, **keywords), dy), w, dw)
    assert [by_x, by_w] == pytest.approx([np.vdot(grad_x, dx), np.vdot(grad_w, dw)], abs=1e-5)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@seeded
@given(seeds, axes)
def test_pools_match_their_twins_and_finite_differences(name, seed, axes):
    rng, sizes, kernel, keywords = draw(seed, axes, pool=True)
    windows = Windows.place(sizes, kernel, **keywords)
    pool, pool_grad = getattr(padlib, name), getattr(padlib, f"{name}_grad")
    x, dx = frozen(rng.normal(size=(2, 2, *sizes, 2)))
    dy = frozen(rng.normal(size=(2, *windows.out, 2)))
    assert pool(x, kernel, **keywords) == pytest.approx(getattr(loops, name)(x, windows))
    twin = getattr(loops, f"{name}_grad")(x, dy, windows)
    assert pool_grad(x, dy, kernel, **keywords) == pytest.approx(twin)

    if name == "avg_pool":
        keywords["count_include_pad"] = bool(rng.integers(2))
    measured = slope(lambda x: np.vdot(pool(x, kernel, **keywords), dy), x, dx)
    assert measured == pytest.approx(np.vdot(pool_grad(x, dy, kernel, **keywords), dx), abs=1e-5)


@pytest.mark.parametrize("max_skipped", [0, depthwise.MAX_SKIPPED], ids=["by window", "by row"])
@pytest.mark.parametrize("block_bytes", [1, 200, 900, 5000, 30_000])
@pytest.mark.parametrize(
    ("channels", "groups", "channels_out"),
    [(1, 1, 4), (4, 1, 4), (4, 2, 4), (4, 4, 4), (2, 2, 4), (16, 2, 4)],
)
def test_the_size_of_a_block_changes_nothing(
    monkeypatch, max_skipped, block_bytes, channels, groups, channels_out
):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(depthwise, "RUN", block_bytes // 20)
    monkeypatch.setattr(depthwise, "MAX_SKIPPED", max_skipped)
    monkeypatch.setattr(separable, "SMALL", block_bytes)
    rng, windows = np.random.default_rng(0), Windows.place([7, 5], [3, 2], [1, 2], "same")
    x, dy = rng.normal(size=(3, 7, 5, channels)), rng.normal(size=(3, 7, 3, channels_out))
    w = rng.normal(size=(3, 2, channels // groups, channels_out))
    for name, arrays in [
        ("conv", (x, w)),
        ("conv_grad_x", (x, w, dy)),
        ("conv_grad_w", (x, w, dy)),
    ]:
        found = getattr(padlib, name)(*arrays, [1, 2], "same", groups=groups)
        np.testing.assert_allclose(found, getattr(loops, name)(*arrays, windows))
    dy = rng.normal(size=(3, 7, 3, channels))
    for pool in ("max_pool", "avg_pool"):
        for name, arrays in [(pool, (x,)), (f"{pool}_grad", (x, dy))]:
            found = getattr(padlib, name)(*arrays, [3, 2], [1, 2], "same")
            np.testing.assert_allclose(found, getattr(loops, name)(*arrays, windows))


@pytest.mark.parametrize("sizes", [(23,), (4, 23), (3, 4, 23)])
@pytest.mark.parametrize("kernels_each", [1, 2])
def test_depthwise_windows_that_are_far_apart_match_the_loops(sizes, kernels_each):
    rng, kernel, strides = np.random.default_rng(0), [3] * len(sizes), [2, 1, 9][-len(sizes) :]
    windows = Windows.place(sizes, kernel, strides, "same", 2)
    x, w = rng.normal(size=(2, *sizes, 16)), rng.normal(size=(*kernel, 1, 16 * kernels_each))
    dy = rng.normal(size=(2, *windows.out, w.shape[-1]))
    for name, arrays in [("conv", (x, w)), ("conv_grad_w", (x, w, dy))]:
        found = getattr(padlib, name)(*arrays, strides, "same", 2, groups=16)
        np.testing.assert_allclose(found, getattr(loops, name)(*arrays, windows))


def test_an_error_in_a_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        padlib.avg_pool(np.full((2, 2, 2, 1), 3e38, np.float32), 2)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize(
    ("kernel", "strides", "padding"),
    [((40, 35), None, "valid"), ((20, 2), (7, 1), "same"), ((1, 18), (1, 9), [(0, 0), (5, 3)])],
)
def test_long_windows_match_their_twins(name, kernel, strides, padding):
    x = frozen(np.random.default_rng(0).normal(size=(2, 40, 35, 2)) - 9)
    windows = Windows.place([40, 35], kernel, strides or kernel, padding)
    pooled = getattr(padlib, name)(x, kernel, strides, padding)
    assert pooled == pytest.approx(getattr(loops, name)(x, windows))
    tied = frozen(x.round())
    twin = getattr(loops, f"{name}_grad")(tied, pooled, windows)
    found = getattr(padlib, f"{name}_grad")(tied, pooled, kernel, strides, padding)
    np.testing.assert_allclose(found, twin)


@seeded
@given(seeds, axes)
def test_a_tie_goes_to_the_first_cell_in_reading_order(seed, axes):
    rng, sizes, kernel, keywords = draw(seed, axes, pool=True)
    windows = Windows.place(sizes, kernel, **keywords)
    x, dy = rng.integers(2, size=(2, *sizes, 2)), rng.integers(99, size=(2, *windows.out, 2))
    twin = loops.max_pool_grad(x, dy, windows)
    assert np.array_equal(padlib.max_pool_grad(x, dy, kernel, **keywords), twin)


@seeded
@given(seeds, axes)
def test_channels_first_is_the_same_work_on_moved_axes(seed, axes):
    rng, sizes, kernel, keywords = draw(seed, axes, pool=True)
    pooling = {"kernel": kernel, **keywords}
    convolving = {name: keywords[name] for name in ("strides", "padding", "dilations")}
    convolving["groups"], group_in, group_out = rng.integers(1, 4, 3).tolist()
    x = rng.normal(size=(2, *sizes, group_in * convolving["groups"]))
    w = rng.normal(size=(*kernel, group_in, group_out * convolving["groups"]))
    y, pooled = padlib.conv(x, w, **convolving), padlib.avg_pool(x, **pooling)

    def first(array, is_kernel):
        spatial = range(axes) if is_kernel else range(1, axes + 1)
        return array.transpose(*((-1, -2) if is_kernel else (0, -1)), *spatial)

    for operation, arrays, others in [
        (padlib.pad, [x], {"padding": [(1, 2), (0, 1), (2, 0)][:axes], "mode": "replicate"}),
        (padlib.conv, [x, w], convolving),
        (padlib.conv_grad_x, [x, w, y], convolving),
        (padlib.conv_grad_w, [x, w, y], convolving),
        (padlib.conv_transpose, [y, w], {**convolving, "output_size": sizes}),
        (padlib.max_pool, [x], pooling),
        (padlib.avg_pool, [x], pooling),
        (padlib.max_pool_grad, [x, pooled], pooling),
        (padlib.avg_pool_grad, [x, pooled], pooling),
    ]:
        moved = [frozen(first(array, array is w)) for array in arrays]
        found = operation(*moved, **others, channels_first=True)
        wanted = first(operation(*arrays, **others), operation is padlib.conv_grad_w)
        assert found.shape == wanted.shape and found.flags.c_contiguous
        assert found == pytest.approx(wanted)


def test_a_pytorch_batch_is_pooled_by_its_rows_and_columns():
    batch = np.ones((2, 3, 32, 32))
    assert padlib.max_pool(batch, 2, channels_first=True).shape == (2, 3, 16, 16)
    assert padlib.max_pool(batch, 2).shape == (2, 1, 16, 32)
    assert padlib.max_pool(batch[0, 0], 2, channels_first=True).shape == (16, 16)


@pytest.mark.parametrize("k", range(1, 6))
def test_full_is_numpys_and_same_upper_is_same(k):
    x, w = np.arange(1, 8), np.arange(1, k + 1)
    assert np.array_equal(padlib.conv(x, w, padding="FULL"), np.correlate(x, w, "full"))
    assert np.array_equal(padlib.conv_transpose(x, w, padding="full"), np.convolve(x, w, "valid"))
    layer = padlib.networks.Layer(k, padding="FULL", transposed=True)
    assert padlib.networks.trace(7, [layer])[0].size == 8 - k
    for operation in (padlib.conv, padlib.conv_transpose):
        assert np.array_equal(operation(x, w, 2, "SAME_UPPER"), operation(x, w, 2, "SAME"))


def test_a_masked_array_with_nothing_masked_is_an_array():
    assert padlib.max_pool(np.ma.array([1, 2], mask=[False, False]), 2).tolist() == [2]


def test_an_array_with_no_axes_is_a_number():
    assert padlib.split_padding(np.where(True, 3, 0)) == (1, 2)
    assert padlib.pad([1], [(np.array(1), np.array(0.0))]).tolist() == [0, 1]
    for wrong in (np.array(1.5), np.array(True), np.array([3])):
        with pytest.raises(padlib.PaddingError, match="whole number"):
            padlib.split_padding(wrong)


class NeedsGrad:
    """Refuses as PyTorch's tensors do. tests/real_frameworks tries the real ones."""

    def __array__(self, *_arguments, **_keywords):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")


MASKED = np.ma.array([1, 2], mask=[False, True])
FIRST, LAST = np.ones((2, 3, 9, 9)), np.ones((2, 9, 9, 3))


def test_working_memory_does_not_grow_with_the_batch():
    x, w = np.ones((80, 56, 56, 64), np.float32), np.ones((3, 3, 64, 64), np.float32)
    tracemalloc.start()
    y = padlib.conv(x, w, padding="same")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - y.nbytes < 16 * 10**6


OPERATIONS = {
    "pad": lambda x: padlib.pad(x, 1),
    "conv": lambda x: padlib.conv(x, x[:2]),
    "conv_transpose": lambda x: padlib.conv_transpose(x, [1, 1]),
    "conv_grad_x": lambda x: padlib.conv_grad_x(x, x[:2], x[1:]),
    "conv_grad_w": lambda x: padlib.conv_grad_w(x, x[:2], x[1:]),
    "max_pool": lambda x: padlib.max_pool(x, 2),
    "avg_pool": lambda x: padlib.avg_pool(x, 2),
    "max_pool_grad": lambda x: padlib.max_pool_grad(x, x[1:], 2, 1),
    "avg_pool_grad": lambda x: padlib.avg_pool_grad(x, x[1:], 2, 1),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_float32_stays_nan_carries_and_bytes_do_not_wrap(operation):
    x = frozen(np.array([200, 250, 210, 220], np.float32))
    assert operation(x).dtype == np.float32
    assert operation(x.astype(np.uint8)).tolist() == operation(x).tolist()
    assert operation(x.astype(">f4")).tolist() == operation(x).tolist()
    assert not np.shares_memory(operation(x), x)
    assert np.isnan(operation(np.array([1, 2, 3, np.nan]))).any()


def test_an_infinite_gradient_or_weight_reaches_only_its_own_cells():
    assert padlib.max_pool_grad([1, 2], [np.inf], 2).tolist() == [0, np.inf]
    assert padlib.max_pool_grad([1, np.nan, np.nan], [5], 3).tolist() == [0, 5, 0]
    assert padlib.conv_transpose([1, 1], [np.inf, 1]).tolist() == [np.inf, np.inf, 1]


def test_float16_is_added_up_with_more_digits():
    ones = np.ones(3000, np.float16)  # in float16, 2048 + 1 is 2048
    for found in (padlib.conv(ones, ones), padlib.conv_grad_w(ones, ones[:1], ones)):
        assert found.dtype == np.float16 and found.tolist() == [3000]


def test_padding_never_wins_even_a_tie():
    lowest = [-np.inf, -np.inf]
    assert padlib.max_pool_grad(lowest, [1, 2], 2, 1, "causal").tolist() == [3, 0]
    assert padlib.max_pool(np.array([-(2**63), 5]), 2, 1, "causal").tolist() == [-(2**63), 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: padlib.conv([1, 2], [1, 1, 1]), "No window fits on spatial axis 0"),
        (lambda: padlib.conv([1, 2], [1], strides=0), "strides on every axis is 0"),
        (lambda: padlib.conv([[1]], [[1]], strides=(1, 1.5)), "strides on axis 1 is 1.5"),
        (lambda: padlib.conv([1, 2], [1], strides=(1, 1)), "one for each spatial axis"),
        (lambda: padlib.conv([1, 2], [1], padding="half"), "Use one of VALID, SAME"),
        (lambda: padlib.conv([1, 2], [[1]]), "as many axes"),
        (lambda: padlib.conv(LAST[0], np.ones((5, 5, 3, 8))), r"batch axis: .*x\[None\]"),
        (lambda: padlib.conv([1, 2], [1], groups=2), "leave out groups"),
        (
            lambda: padlib.conv(FIRST, np.ones((5, 5, 3, 8))),
            r"looks channels-first[^.]*\. If w is \(\*kernel.*moveaxis\(x, 1, -1\) for x\.$",
        ),
        (
            lambda: padlib.conv(FIRST, np.ones((8, 3, 5, 5))),
            r"looks channels-first.* pass channels_first=True\.$",
        ),
        (lambda: padlib.conv(FIRST, np.ones((3, 1, 5, 5)), groups=3), "channels_first=True"),
        (lambda: padlib.conv_transpose(FIRST, np.ones((3, 8, 2, 2))), "channels_first=True"),
        (
            lambda: padlib.conv(LAST, np.ones((8, 3, 5, 5)), channels_first=True),
            r"9 channels on its second axis.*looks channels-last.*moveaxis\(x, -1, 1\)",
        ),
        (
            lambda: padlib.conv(FIRST, np.ones((5, 5, 3, 8)), channels_first=True),
            r"Give w the shape \(out, in / groups, \*kernel\)",
        ),
        (
            lambda: padlib.max_pool_grad(FIRST, FIRST, 3, channels_first=True),
            r"output's shape, \(2, 3, 3, 3\)",
        ),
        (lambda: padlib.pad(FIRST, 1, channels_first="NCHW"), "True or False"),
        (lambda: padlib.pad([[1]], [0, 1, 2, 3]), r"ONNX's pads, write \[\(0, 2\), \(1, 3\)\]"),
        (lambda: padlib.pad(FIRST, [0, 0, 1, 2, 0, 0, 3, 4]), r"write \[\(1, 3\), \(2, 4\)\]"),
        (lambda: padlib.pad(FIRST, [0, 1, 1, 0, 0, 2, 2, 0]), "pair for each spatial axis"),
        (lambda: padlib.avg_pool(MASKED, 2), r"x has masked cells.*x\.filled\(0\)"),
        (lambda: padlib.conv([[1, 2]], [MASKED]), "w has masked cells"),
        (lambda: padlib.conv([1, 2], NeedsGrad()), r"w\.detach\(\)\.cpu\(\)\.numpy\(\)"),
        (lambda: padlib.conv(np.ones((1, 4, 3)), np.ones((2, 2, 1))), "3 channels.*takes 2"),
        (lambda: padlib.conv(np.ones((1, 4, 3)), np.ones((2, 1, 3)), groups=2), "groups is 2"),
        (lambda: padlib.conv([2**62, 2**62], [1, 1]), "overflow"),
        (lambda: padlib.conv([[1, 2], [3]], [[1]]), "unequal length"),
        (lambda: padlib.conv(["a"], [1]), "must hold floats"),
        (lambda: padlib.conv([], [1]), "none of them empty"),
        (lambda: padlib.pad([[1]], (1, 2)), r"PyTorch's padding, write \[\(1, 1\), \(2, 2\)\]"),
        (lambda: padlib.pad([[1]], (1, 2, 3)), "pair for each spatial axis"),
        (lambda: padlib.pad(LAST[0], [(1, 1), (1, 1)]), r"batch axis: .*x\[None\]"),
        (lambda: padlib.max_pool(LAST[0], (2, 2)), r"batch axis: .*x\[None\]"),
        (lambda: padlib.conv(LAST, np.ones((2, 2, 1, 6))), "or pass groups=3"),
        (lambda: padlib.conv([1], [1], padding=b"SAME_UPPER"), r"padding\.decode\(\)"),
        (lambda: padlib.pad([1], (1, -1)), "padding after axis 0 is -1"),
        (lambda: padlib.pad([1], "same"), "same_padding"),
        (lambda: padlib.pad([1], 1, mode="mirror"), "Use one of zeros"),
        (lambda: padlib.pad([[1]], 10**9), "too large for this machine's memory. Its axis 0"),
        (lambda: padlib.conv([[1]], [[1]], padding=10**9), "too large"),
        (lambda: padlib.conv_transpose([[1, 1]], [[1]], strides=10**15), "too large"),
        (lambda: padlib.max_pool([1], 10**15, padding="same"), "too large"),
        (lambda: padlib.max_pool([[1, 2]], 2), "No window fits on spatial axis 0"),
        (lambda: padlib.max_pool([1, 2], 2, ceil_mode="False"), "True or False"),
        (lambda: padlib.max_pool([1, 2], 1.5), "kernel on every axis is 1.5"),
        (lambda: padlib.avg_pool([[1]], 1, padding=[(0, 0), (0, 1)]), "axis 1 holds nothing but"),
        (lambda: padlib.conv_grad_x([1, 2], [1], [1]), r"output's shape, \(2,\)"),
        (lambda: padlib.conv_transpose([1, 2], [1], 2, output_size=9), "shrinks to 5"),
        (lambda: padlib.conv_transpose([1], [1], 2, output_padding=2), "Keep it under 2"),
        (lambda: padlib.conv_transpose([1], [1], 2, "same", output_padding=1), "output_size alone"),
        (lambda: padlib.conv_transpose([1], [1], padding=1), "crops all of spatial axis 0"),
        (lambda: padlib.conv_transpose(np.ones((1, 2, 3)), np.ones((1, 3, 2))), "takes 2"),
        (lambda: padlib.max_pool_grad([1, 2, 1], [2**62] * 2, 2, 1), "overflow"),
    ],
)
def test_bad_arguments_name_cause_and_cure(call, message):
    with pytest.raises(padlib.PaddingError, match=message):
        call()
