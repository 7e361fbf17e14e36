"""Run what `port` writes in real PyTorch and ONNX Runtime. `make recordings` runs these."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
import torch

import padlib
from padlib.frameworks import like_torch, port

NODES = {"conv": "Conv", "max_pool": "MaxPool", "avg_pool": "AveragePool"}


def run_onnx(op, attributes, feeds):
    def tensor(name):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)

    node = onnx.helper.make_node(NODES[op], list(feeds), ["y"], **attributes)
    graph = onnx.helper.make_graph([node], op, [tensor(name) for name in feeds], [tensor("y")])
    opsets = [onnx.helper.make_opsetid("", 22)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize("op", NODES)
def test_a_port_gives_tensorflows_values(op, seed):
    rng, axes = random.Random(seed), seed % 3 + 1
    n, k, s, d = (tuple(rng.randint(1, most) for _ in range(axes)) for most in (9, 4, 4, 2))
    d = d if op == "conv" and seed % 2 else (1,) * axes
    values = np.random.default_rng(seed)
    x = values.normal(size=(2, *n, 2)).astype(np.float32)
    w = values.normal(size=(*k, 2, 3)).astype(np.float32)
    feeds = {"x": np.moveaxis(x, -1, 1).copy()}
    if op == "conv":
        feeds["w"] = np.moveaxis(w, (-1, -2), (0, 1)).copy()
    expected = getattr(padlib, op)(x, w if op == "conv" else k, s, "SAME", d)

    # TensorFlow's 3-D calls depart from its own rule at long strides, and take no dilation.
    if axes < 3:
        if op == "conv":
            conv = (tf.nn.conv1d, tf.nn.conv2d)[axes - 1]
            theirs = conv(x, w, [1, *s, 1], "SAME", dilations=[1, *d, 1])
        else:
            theirs = getattr(tf.nn, op)(x, k, s, "SAME")
        assert theirs.numpy() == pytest.approx(expected, abs=1e-4)

    for ported in (port(n, k, s, d, op), port(None, k, s, d, op)):
        namespace = {}
        exec(ported.torch, namespace)
        results = [namespace["layer"](*map(torch.from_numpy, feeds.values())).numpy()]
        if ported.onnx is not None:
            results.append(run_onnx(op, ported.onnx, feeds))
        for result in results:
            assert np.moveaxis(result, 1, -1) == pytest.approx(expected, abs=1e-4)


def test_the_stand_in_for_pytorch():
    x, w = np.random.default_rng(0).normal(size=(7, 6)), np.arange(6.0).reshape(2, 3)
    real, image = torch.nn.functional, torch.tensor(x)[None, None]
    for ours, theirs in [
        (like_torch.pad(x, (1, 2, 3, 0), value=-5), real.pad(image, (1, 2, 3, 0), value=-5)),
        (like_torch.max_pool2d(x, 3, 2, 1), real.max_pool2d(image, 3, 2, 1)),
        (like_torch.pad(x, (1, 2)), real.pad(image, (1, 2))),
        (like_torch.pad(x, (1, 2, 3, 0), "replicate"), real.pad(image, (1, 2, 3, 0), "replicate")),
        (like_torch.max_pool2d(x, 2), real.max_pool2d(image, 2)),
        (
            like_torch.conv2d(x, w, stride=2, padding=(0, 1)),
            real.conv2d(image, torch.tensor(w)[None, None], stride=2, padding=(0, 1)),
        ),
    ]:
        assert ours == pytest.approx(theirs[0, 0].numpy())
