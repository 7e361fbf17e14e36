"""`inspect` on ONNX models, against onnx's own shape inference and its reference evaluator."""

import itertools
import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from padlib import PaddingError
from padlib.networks import RESNET50, inspect

SHIPPED = Path(onnx.__file__).parent / "backend/test/data/light"
NETWORKS = sorted(SHIPPED.glob("*.onnx"))
RESNET = SHIPPED / "light_resnet50.onnx"
# ShuffleNet's shuffles are reshapes for 224 alone, and Inception's pools are padded for it.
BROKEN = {
    ("light_shufflenet", 257): "made for another input size",
    ("light_shufflenet", (231, 250)): "made for another input size",
    ("light_inception_v2", (231, 250)): "branches do not meet",
}


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), output.split(), f"the {output}", **attributes)


def model(*nodes, shape=(1, 1, "h", "w"), opset=21, **constants):
    constants = {"w": np.ones((1, 1, 3, 3), np.float32), **constants}
    stored = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = helper.make_graph(nodes, "trial", [x], [y], stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def inferred(given, size):
    """Each tensor's spatial shape, by onnx."""
    given = onnx.ModelProto.FromString(given.SerializeToString())
    stored = {each.name for each in given.graph.initializer}
    [x] = (each for each in given.graph.input if each.name not in stored)
    for dim, length in zip(x.type.tensor_type.shape.dim[2:], size, strict=True):
        dim.dim_value = length
    del given.graph.output[:]
    values = onnx.shape_inference.infer_shapes(given).graph.value_info
    return {v.name: tuple(d.dim_value for d in v.type.tensor_type.shape.dim[2:]) for v in values}


def evaluated(given, name, *size):
    [y] = ReferenceEvaluator(given).run([name], {"x": np.ones((1, 1, *size), np.float32)})
    return y


def test_onnx_still_ships_its_networks():
    assert len(NETWORKS) == 9


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.stem)
@pytest.mark.parametrize("size", [None, pytest.param(257, marks=pytest.mark.slow), (231, 250)])
def test_every_row_of_a_shipped_network(path, size):
    given, found = onnx.load(path), inspect(path, size)
    layers = [n for n in given.graph.node if n.op_type == "Conv" or n.op_type.endswith("Pool")]
    if not found.is_complete:
        assert BROKEN[path.stem, size] in found.problems[0]
        layers = [each for each in layers if each.output[0] in {row.output for row in found.rows}]
    shapes = inferred(given, found.size)
    assert [(row.output, row.size) for row in found.rows] == [
        (each.output[0], shapes[each.output[0]]) for each in layers
    ]
    for row, layer in zip(found.rows, layers, strict=True):
        top, left, bottom, right = next(
            (a.ints for a in layer.attribute if a.name == "pads"), [0] * 4
        )
        assert row.padding == ((top, bottom), (left, right))
        assert None not in row.receptive_field


def test_resnet50_is_even_at_225_and_257():
    found = inspect(RESNET)
    assert found.even_sizes(range(200, 261)) == [225, 257]
    assert found.even_sizes([(225, 257), (225, 256), 33]) == [(225, 257)]  # at 33, no pool fits
    assert [row.unread_padding for row in found.rows if not row.is_even] == [(1, 1)] * 5


@pytest.mark.parametrize("size", [224, (225, 250)])
def test_the_lessons_resnet50_is_that_one(size):
    def measures(network):
        *rows, _last_pool = inspect(network, size).rows
        return [(r.size, r.padding, r.unread, r.padding_read, r.receptive_field) for r in rows]

    assert measures(RESNET50) == measures(RESNET)


@pytest.mark.parametrize(("name", "field"), [("vgg19", 268), ("bvlc_alexnet", 195)])
def test_published_fields(name, field):
    assert inspect(SHIPPED / f"light_{name}.onnx").rows[-1].receptive_field == (field, field)


def random_layer(rng, axes):
    op = rng.choice(["Conv", "MaxPool", "AveragePool", "ConvTranspose"])
    k, s, d = ([rng.randint(1, most) for _ in range(axes)] for most in (4, 3, 2))
    attributes = {"kernel_shape": k, "strides": s, "dilations": d}
    if rng.random() < 0.4:
        attributes["auto_pad"] = rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        attributes["pads"] = [rng.randrange(each) for each in k * 2]
        if op == "ConvTranspose":
            attributes["output_padding"] = list(map(rng.randrange, s))
        if "Pool" in op:
            attributes["ceil_mode"] = rng.randint(0, 1)
    layer = node(op, "x" if "Pool" in op else "x w", "y", **attributes)
    return model(layer, shape=[1, 1] + [None] * axes, opset=22, w=np.ones((1, 1, *k), np.float32))


def test_single_layers_in_one_to_three_axes():
    rng = random.Random(0)
    for _ in range(300):
        size = [rng.randint(8, 15) for _ in range(rng.randint(1, 3))]
        given = random_layer(rng, len(size))
        assert inspect(given, size).rows[0].size == inferred(given, size)["y"], given.graph.node


def test_unread_cells_are_those_that_no_window_holds():
    rng = random.Random(1)
    for _ in range(200):
        n, (k, s, d), pads = (
            rng.randint(9, 14),
            rng.choices([1, 2, 3], k=3),
            rng.choices(range(5), k=4),
        )
        layer = node("Conv", "p w", "y", strides=[s], dilations=[d], pads=pads[2:])
        amounts, w = [0, 0, pads[0], 0, 0, pads[1]], np.ones((1, 1, k), np.float32)
        [row] = inspect(model(node("Pad", "x a", "p"), layer, shape=(1, 1, n), a=amounts, w=w)).rows
        before, after = pads[0] + pads[2], pads[1] + pads[3]
        starts = range(-before, n + after - (k - 1) * d, s)
        read = {start + tap * d for start in starts for tap in range(k)}
        ends = sum(cell < 0 for cell in read), sum(cell >= n for cell in read)
        assert (row.input_size, row.size, row.padding) == ((n,), (len(starts),), ((before, after),))
        assert (row.padding_read, row.unread_padding) == ((ends,), (before + after - sum(ends),))
        assert row.unread == (len(set(range(n)) - read),)


def test_channels_last_and_pads_that_the_graph_works_out():
    """As a converter from TensorFlow writes it: pad an even size by a cell, and then transpose."""
    given = model(
        node("Shape", "x", "shape"),
        node("Mod", "shape two", "odd"),
        node("Sub", "one odd", "even"),
        node("Mul", "even spatial", "after"),
        node("Concat", "zeros after", "pads", axis=0),
        node("Pad", "x pads", "padded"),
        node("Transpose", "padded", "first", perm=[0, 3, 1, 2]),
        node("Conv", "first w", "y", strides=[2, 2]),
        shape=("batch", "h", "w", 1),
        **{"one": 1, "two": 2, "spatial": [0, 1, 1, 0], "zeros": [0] * 4},
    )
    found = inspect(given, (8, 9))
    assert (found.rows[0].size, found.rows[0].padding) == ((4, 4), ((0, 1), (0, 0)))
    assert found.even_sizes(range(6, 10)) == [7, 9]


def skipping(join="Concat", **attributes):
    return model(
        node("MaxPool", "x", "low", kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Resize", ["low", "", "scales"], ["up"], "the up"),
        node(join, "x up", "joined", **attributes),
        node("AveragePool", "joined", "y", kernel_shape=[1, 1]),
        scales=np.float32([1, 1, 4, 4]),
    )


@pytest.mark.parametrize("given", [skipping(axis=1), skipping("Add")])
def test_branches_that_do_not_meet(given):
    found = inspect(given, (18, 16))
    assert ([row.output for row in found.rows], found.is_complete) == (["low"], False)
    assert found.problems == [
        "Stopped at the joined. Its branches do not meet: it is given 18×16 from x, 16×16 "
        "from the up.",
        "The nearest input sizes that work: 12×16, 16×16, 20×16, 24×16.",
    ]
    assert found.working_sizes(range(1, 14)) == found.even_sizes(range(1, 14)) == [4, 8, 12]
    assert evaluated(given, "y", 20, 16).shape[2:] == inspect(given, (20, 16)).rows[-1].size


def test_an_input_that_is_wrapped_by_hand_keeps_its_axes():
    given = model(
        node("Concat", "x x", "wide", axis=3), node("Conv", "wide w", "y"), shape=(1, 1, 9, 9)
    )
    assert (
        inspect(given, (6, 7)).rows[0].size
        == evaluated(model(*given.graph.node), "y", 6, 7).shape[2:]
    )


def test_a_quantised_weight_has_the_type_that_it_is_given():
    nodes = (
        node("DequantizeLinear", "q scale", "m"),
        node("MatMul", "x m", "a"),
        node("Conv", "a w", "y"),
    )
    given = model(*nodes, shape=(1, 1, 6, 5), q=np.ones((5, 4), np.int8), scale=np.float32(1))
    assert inspect(given).rows[0].size == (4, 2)


def test_a_model_with_a_constant_of_its_own_size_suggests_that_size():
    nodes = node("Flatten", "x", "flat"), node("Add", "flat anchors", "y")
    given = model(*nodes, shape=(1, 2, 5, 7), anchors=np.ones(70, np.float32))
    assert inspect(given, (9, 4)).problems[1] == "The nearest input sizes that work: 5×7."


def test_an_input_that_is_too_small():
    found = inspect(model(node("Conv", "x w", "y")), (2, 5))
    assert found.problems == [
        "Stopped at the y. Its kernel spans 3 cells, and its input is down to 2.",
        "The nearest input sizes that work: 3×5, 4×5.",
    ]


def test_an_input_that_is_far_too_small():
    found = inspect(model(node("Conv", "x w", "y", dilations=[500, 40])), 2)
    assert found.problems[1] == "The nearest input sizes that work: 1001×81, 1002×82."


@pytest.mark.parametrize(
    "odd",
    [
        node("Warp", "a", "b", domain="com.example"),
        node("Relu", "a", "b", domain="com.example"),
        node("NoSuchOperator", "a", "b"),
        node("NonZero", "a", "b"),
    ],
)
def test_nothing_after_an_unknown_operation_is_guessed(odd):
    layers = [node("Conv", f"{x} w", y) for x, y in ["xa", "bc", "ad"]]
    found = inspect(model(layers[0], odd, *layers[1:]), 9)
    assert [row.output for row in found.rows] == ["a", "d"]
    assert odd.op_type in found.problems[0]
    assert not found.is_complete
    with pytest.raises(PaddingError, match="in or after the b cannot be followed"):
        found.even_sizes([9])


def test_an_operation_that_only_onnx_knows_costs_the_fields():
    nodes = node("Tile", "x times", "a"), node("Conv", "a w", "y")
    found = inspect(model(*nodes, times=[1, 1, 2, 1]), 5)
    assert (found.rows[0].size, found.rows[0].receptive_field) == ((8, 3), (None, None))
    assert "through the a" in found.problems[0]


def test_the_map_counts_paths_in_a_network_too_deep_for_a_float():
    names = ["x", *(f"y{depth}" for depth in range(700))]
    nodes = (node("Conv", f"{x} w", y, pads=[1] * 4) for x, y in itertools.pairwise(names))
    along = np.sin(np.pi * np.arange(1, 6) / 6)  # the eigenvector that so many layers leave
    assert np.allclose(inspect(model(*nodes), 5).uses(), np.outer(along, along))


def test_the_map_shows_the_lean():
    assert "above the middle," in repr(inspect(RESNET).figure())
    assert "is at the middle" in repr(inspect(RESNET50, 225).figure())


def test_names_stay_text():
    given = model(node("Conv", "x w", "y"))
    given.graph.node[0].name = "<script>\x1b[2J"
    found = inspect(given, 5)
    assert "<script>" not in found._repr_html_()
    assert "<script>\\x1b[2J" in repr(found)


@pytest.mark.parametrize("place", ["stored", "constant", "outside"])
def test_weights_are_not_read(place, tmp_path):
    w, path = np.ones((1000, 1000, 3, 3), np.float32), tmp_path / "model.onnx"
    made = [node("Constant", "", "v", value=numpy_helper.from_array(w))] * (place == "constant")
    given = model(*made, node("Conv", "x v" if made else "x w", "y"), w=w[:1] if made else w)
    onnx.save(given, path, save_as_external_data=place == "outside", location="weights")
    (tmp_path / "weights").unlink(missing_ok=True)
    tracemalloc.start()
    try:
        assert inspect(path, 9).rows[0].size == (7, 7)
        assert tracemalloc.get_traced_memory()[1] < w.nbytes / 10
    finally:
        tracemalloc.stop()


def test_small_tensors_are_read_from_outside_the_file(tmp_path):
    given = model(node("Pad", "x a", "p"), node("Conv", "p w", "y"), a=[0, 0, 1, 2] * 2)
    onnx.save(
        given, tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    assert inspect(tmp_path / "m.onnx", 5).rows[0].padding == ((1, 1), (2, 2))
    (tmp_path / "w").unlink()
    assert (
        "pads are not constants that padlib can read" in inspect(tmp_path / "m.onnx", 5).problems[0]
    )


@pytest.mark.parametrize("name", ["m.onnx", "m.keras", "m"])
@pytest.mark.parametrize(
    "data",
    [b"", b"<!DOCTYPE html>" * 999, b"version https://git-lfs", RESNET.read_bytes()[:-9000]],
    ids=["empty", "page", "pointer", "cut"],
)
def test_a_damaged_file(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(PaddingError, match=r"not a whole .* again"):
        inspect(tmp_path / name)


def test_any_changed_byte_gives_rows_or_a_clear_error(tmp_path):
    rng, data, refused = random.Random(0), skipping(axis=1).SerializeToString(), 0
    for _ in range(250):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / "m.onnx").write_bytes(changed)
        try:
            assert inspect(tmp_path / "m.onnx", 8)._repr_html_()
        except PaddingError:
            refused += 1
    assert 0 < refused < 250


@pytest.mark.parametrize(
    ("given", "size", "words"),
    [
        (skipping("Add"), None, "does not fix its input's size"),
        (skipping("Add"), (1, 3, 8, 8), "no batch and no channels"),
        (skipping("Add"), 0, "whole number"),
        (skipping("Add"), "big", "whole number"),
        (skipping("Add"), 10**12, "at most"),
        (model(node("Relu", "nowhere", "y")), 5, "damaged: it needs 'nowhere'"),
        ({"weight": 1}, 5, "model is a dict"),
        ("no such file.onnx", 5, "is not a file"),
    ],
    ids=range(8),
)
def test_bad_arguments(given, size, words):
    with pytest.raises(PaddingError, match=words):
        inspect(given, size)


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"cos\nmkdir\n(S'%b'\ntR." % bytes(tmp_path / "ran"))
    with pytest.raises(PaddingError, match="export it to ONNX"):
        inspect(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_the_command(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "padlib.networks", *map(str, arguments)]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8")
        return ran.returncode, (ran.stdout + ran.stderr).splitlines()

    onnx.save(skipping("Add"), path := tmp_path / "a model.onnx")
    code, lines = run(RESNET, "--even", 200, 260)
    assert (code, len(lines), lines[-1]) == (0, 59, "Even sizes: 225, 257")
    assert run(path, "--size", 8, 12)[0] == 0
    assert run(path, "--size", 9)[0] == 1
    assert run(path) == (2, ["The model does not fix its input's size. Give one: --size 224."])
