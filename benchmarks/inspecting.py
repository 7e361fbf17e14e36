"""Time `inspect` beside each framework's own way to get sizes.

The frameworks are already imported, and the weights are generated. A later time is a median.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from padlib.networks import inspect

SHIPPED = Path(onnx.__file__).parent / "backend/test/data/light"
ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    """Return how long a call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(name: str, model: object, size: int, peer: Callable[[], object]) -> None:
    """Print the times for one model. The first call includes padlib's import of its reader."""
    ours = functools.partial(inspect, model, size)
    first, theirs = seconds(ours), statistics.median(seconds(peer) for _ in range(ROUNDS))
    later, found = statistics.median(seconds(ours) for _ in range(ROUNDS)), ours()
    drawn, sizes = seconds(found._repr_html_), seconds(lambda: found.even_sizes(range(200, 261)))
    figures = [first, later, theirs, later / theirs, drawn, sizes]
    print(f"{name:32}{len(found.rows):5}", *(f"{figure:9.3f}" for figure in figures))


def with_weights(path: Path, folder: Path) -> Path:
    """Save one of onnx's networks with its weights in the file, where it has only their shapes."""
    model = onnx.load(path)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in [each for each in model.graph.node if each.op_type == "ConstantOfShape"]:
        weight = np.ones(stored[node.input[0]], np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, node.output[0]))
        model.graph.node.remove(node)
    onnx.save(model, folder / path.name)
    return folder / path.name


def inferred(path: Path) -> object:
    """Return a file's shapes, by onnx."""
    return onnx.shape_inference.infer_shapes(onnx.load(path))


class Bottleneck(torch.nn.Module):
    """One of ResNet-50's blocks."""

    def __init__(self, given: int, width: int, s: int) -> None:
        super().__init__()
        layers = [(given, width, 1, 1), (width, width, 3, s), (width, 4 * width, 1, 1)]
        self.main = torch.nn.Sequential(*(normed(*layer) for layer in layers))
        self.skip = torch.nn.Identity() if given == 4 * width else normed(given, 4 * width, 1, s)

    def forward(self, x: Any) -> Any:
        return torch.relu(self.main(x) + self.skip(x))


def normed(given: int, made: int, k: int, s: int) -> Any:
    """Return a convolution with its normalisation and its activation."""
    nn = torch.nn
    return nn.Sequential(nn.Conv2d(given, made, k, s, k // 2), nn.BatchNorm2d(made), nn.ReLU())


def torch_resnet50() -> Any:
    """Return ResNet-50 as a module, with random weights."""
    blocks, given = [normed(3, 64, 7, 2), torch.nn.MaxPool2d(3, 2, 1)], 64
    for stage, count in enumerate([3, 4, 6, 3]):
        for number in range(count):
            blocks.append(Bottleneck(given, 64 << stage, 2 if stage and not number else 1))
            given = 256 << stage
    return torch.nn.Sequential(*blocks, torch.nn.AdaptiveAvgPool2d(1)).eval().requires_grad_(False)


def main() -> None:
    """Run the benchmark."""
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    print(f"Keras runs on {keras.backend.backend()}")
    heads = ["first s", "later s", "peer s", "ratio", "drawn s", "61 sizes"]
    print(f"{'':32} rows", *(f"{head:>9}" for head in heads))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("resnet50", "densenet121", "vgg19"):
            path = with_weights(SHIPPED / f"light_{name}.onnx", Path(folder))
            label = f"{name}.onnx, {path.stat().st_size // 10**6} MB"
            report(label, path, 224, functools.partial(inferred, path))
        path = SHIPPED / "light_resnet50.onnx"
        for label, n in [("too small", 5), ("the largest map", 2048)]:
            report(f"resnet50, {n}: {label}", path, n, functools.partial(inferred, path))
        command = [sys.executable, "-m", "padlib.networks", f"{folder}/light_resnet50.onnx"]
        whole = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        module = torch_resnet50()
        for n in (224, 1024):
            report(f"PyTorch, {n}", module, n, functools.partial(module, torch.ones(1, 3, n, n)))
        model, saved = keras.applications.ResNet50(weights=None), Path(folder, "model.keras")
        model.save(saved)
        report("Keras", model, 224, lambda: model(np.ones((1, 224, 224, 3))))
        report("model.keras", saved, 224, lambda: keras.saving.load_model(saved))
    print(f"The command on resnet50.onnx, from start to end: {whole:.2f} s")


if __name__ == "__main__":
    main()
