"""`inspect` on Keras's models, in memory and saved, against real forward passes."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

from layers import needs
from padlib import PaddingError
from padlib.networks import inspect

pytestmark = [pytest.mark.slow, needs("keras", "torch"), pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def keras():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    return importlib.import_module("keras")


def real_sizes(keras, model, size):
    """By name, the size that each convolution and pool gives in a real pass."""
    layers = [x for x in model.layers if "Conv" in type(x).__name__ or "Pool" in type(x).__name__]
    x = np.ones((1, *size, model.input_shape[-1]), "float32")
    results = keras.Model(model.inputs, [layer.output for layer in layers])([x])
    sizes = (tuple(y.shape[1:-1]) or (1,) * len(size) for y in results)
    return {layer.name: each for layer, each in zip(layers, sizes, strict=True)}


def every_form(model, folder, suffixes=("keras", "h5")):
    for suffix in suffixes:
        model.save(folder / f"model.{suffix}")
    return [model, *(folder / f"model.{suffix}" for suffix in suffixes)]


@pytest.mark.parametrize(
    "name", ["ResNet50", "MobileNetV3Small", "EfficientNetB0", "InceptionV3", "ConvNeXtTiny"]
)
def test_published_architectures(keras, name):
    model = getattr(keras.applications, name)(weights=None, include_top=False)
    for size in [(96, 96), (97, 97), (101, 128)]:
        found, real = inspect(model, size), real_sizes(keras, model, size)
        assert not found.problems
        assert {row.name: row.size for row in found.rows if "/" not in row.name} == real
        assert all(None not in row.receptive_field for row in found.rows)


def test_mobilenet_has_its_published_field(keras):
    found = inspect(keras.applications.MobileNet(weights=None))
    assert [row.receptive_field for row in found.rows if row.name == "conv_pw_13"] == [(315, 315)]


def test_a_separate_pad_layer_is_the_next_layers_padding(keras, tmp_path):
    model = keras.applications.ResNet50(weights=None)
    for form in every_form(model, tmp_path, ["keras"]):
        first, pool, *_rest = inspect(form).rows
        assert (first.input_size, first.padding, first.size) == (
            (224, 224),
            ((3, 3),) * 2,
            (112, 112),
        )
        assert (pool.padding_read, pool.unread_padding) == (((1, 0),) * 2, (1, 1))


@pytest.mark.parametrize("size", [(20,), (21,), (20, 23), (21, 21), (12, 13, 15)])
def test_each_kind_of_layer(keras, size, tmp_path):
    def layer(kind, *settings, suffix="", **named):
        return getattr(keras.layers, f"{kind}{len(size)}D{suffix}")(*settings, **named)

    uneven = (1, 2) if len(size) == 1 else [(1, 2)] * len(size)
    x = start = keras.Input((*[None] * len(size), 2))
    x = layer("Conv", 2, 4, 2, "same")(layer("ZeroPadding", uneven)(x))
    x = keras.layers.Concatenate()([x, layer("MaxPooling", 2, 1, "same")(x) + x])
    x = layer("Conv", 2, 3, 2, "same", suffix="Transpose")(layer("AveragePooling", 2)(x))
    x = layer("Conv", 2, 2, 3, suffix="Transpose")(layer("Cropping", 1)(x))
    x = layer("Conv", 2, 3, 2, "same", suffix="Transpose", output_padding=0)(x)
    x = layer("Conv", 2, 3, dilation_rate=2)(layer("UpSampling", 2)(x))
    x = keras.layers.Multiply()([x, layer("GlobalAveragePooling", keepdims=True)(x)])
    model = keras.Model(start, layer("GlobalMaxPooling")(x))
    real = real_sizes(keras, model, size)
    for form in every_form(model, tmp_path, ["keras"]):
        found = inspect(form, size)
        assert not found.problems
        assert {row.name: row.size for row in found.rows} == real


def test_nested_and_shared_models(keras, tmp_path):
    layers = keras.layers
    inner = keras.Input((None, None, 2))
    block = keras.Model(inner, layers.Conv2D(2, 3, name="conv")(inner), name="block")
    pool = layers.MaxPooling2D(name="pool")
    tail = keras.Sequential([layers.Conv2D(2, 2, name="conv")], name="tail")
    start = keras.Input((30, 41, 2))
    model = keras.Model(start, tail(pool(block(pool(block(start))))))
    names = ["block/conv", "pool", "block/conv", "pool", "tail/conv"]
    sizes = [(28, 39), (14, 19), (12, 17), (6, 8), model.output_shape[1:3]]
    for form in every_form(model, tmp_path):
        rows = inspect(form).rows
        assert ([row.name for row in rows], [row.size for row in rows]) == (names, sizes)


def test_causal_padding_and_channels_first(keras, tmp_path):
    layers = keras.layers
    causal = keras.Sequential([keras.Input((9, 1)), layers.Conv1D(1, 3, padding="causal")])
    first = keras.Sequential(
        [keras.Input((3, 8, 9)), layers.MaxPool2D(data_format="channels_first")]
    )
    for form in every_form(causal, tmp_path):
        assert inspect(form).rows[0].padding == ((2, 0),)
    for form in every_form(first, tmp_path):
        assert inspect(form, (10, 13)).rows[0].size == (5, 6)
    assert inspect(keras.Sequential([layers.Conv2D(1, 3)]), 9).rows[0].size == (7, 7)


def test_a_subclass_is_followed_at_each_size(keras, tmp_path):
    class Mirrored(keras.Model):
        def __init__(self):
            super().__init__()
            self.conv = keras.layers.Conv2D(1, 3, 2, name="conv")

        def call(self, x):
            pads = [(0, 0), *((1, n % 2) for n in x.shape[1:3]), (0, 0)]
            return self.conv(keras.ops.pad(x, pads, mode="reflect"))

    model = Mirrored()
    with pytest.raises(PaddingError, match="not built"):
        inspect(model, 8)
    real = model(np.ones((1, 8, 9, 1), "float32")).shape[1:3]
    [row] = inspect(model).rows
    assert (row.size, row.padding) == (tuple(real), ((1, 0), (1, 1)))
    assert inspect(model).even_sizes(range(6, 10)) == [7, 9]
    model.save(tmp_path / "model.keras")
    with pytest.raises(PaddingError, match="its own code"):
        inspect(tmp_path / "model.keras")


def test_a_custom_layer_gets_each_keyword_tensor(keras):
    class Second(keras.Layer):
        def call(self, x, z, a):
            return x + 1, z + 1, a + 1

    layers, start = keras.layers, keras.Input((16, 16, 1))
    *_others, y = Second()(start, z=layers.MaxPool2D()(start), a=layers.Conv2D(1, 3)(start))
    model = keras.Model(start, layers.Conv2D(1, 2)(y))
    assert inspect(model).rows[-1].size == model.output_shape[1:3]


def test_a_lambda_in_a_file_is_named_and_never_run(keras, tmp_path):
    layers = keras.layers
    own = layers.Lambda(lambda x: x * 2, name="own")
    model = keras.Sequential([keras.Input((9, 9, 1)), layers.Conv2D(1, 3), own, layers.MaxPool2D()])
    in_memory, *files = every_form(model, tmp_path)
    assert len(inspect(in_memory).rows) == 2
    for path in files:
        found = inspect(path)
        assert (len(found.rows), found.is_complete) == (1, False)
        assert found.problems[0] == "Stopped at own. padlib does not know the operation Lambda."
    code = "import sys, padlib; padlib.networks.inspect(sys.argv[1]); print('keras' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, files[0]]).strip() == b"False"


def test_a_wrapped_layer_has_its_row(keras, tmp_path):
    layers = keras.layers
    conv, pool = layers.Conv2D(2, 4, 2, "same"), layers.MaxPooling2D()
    steps = map(layers.TimeDistributed, [conv, pool, layers.Flatten()])
    model = keras.Sequential([keras.Input((3, 20, 20, 1)), *steps, layers.Dense(1)])
    for form in every_form(model, tmp_path, ["keras"]):
        found = inspect(form)
        assert ([row.size for row in found.rows], found.problems) == ([(10, 10), (5, 5)], [])
        assert found.rows[0].name == model.layers[0].name
        assert found.even_sizes(range(18, 23)) == [18, 20, 22]
        assert found.working_sizes(range(18, 24)) == [19, 20, 21, 22]


def test_a_convolution_with_no_rule_is_never_passed_over(keras, tmp_path):
    model = keras.Sequential([keras.Input((3, 9, 9, 1)), keras.layers.ConvLSTM2D(1, 3)])
    for form in every_form(model, tmp_path, ["keras"]):
        found = inspect(form)
        assert not found.is_complete
        assert "does not know the operation ConvLSTM2D" in found.problems[0]


def test_weights_alone(keras, tmp_path):
    model = keras.Sequential([keras.Input((9, 1)), keras.layers.Conv1D(1, 3)])
    model.save_weights(tmp_path / "model.weights.h5")
    with pytest.raises(PaddingError, match="weights alone"):
        inspect(tmp_path / "model.weights.h5")
