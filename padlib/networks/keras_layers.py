"""What each Keras layer does to the cells of its input, from its class's name and its config."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from padlib.arrays.arguments import per_axis
from padlib.frameworks import transposed
from padlib.geometry import same_padding
from padlib.language import _
from padlib.networks import layers, tensors
from padlib.networks.layers import Kernel
from padlib.networks.tensors import FixedSize, Tensor

Results = Tensor | Sequence[Tensor]

# Layers, and the operations of `keras.ops`. Normalising counts as cell by cell, and at inference
# so do the random layers.
CELL_BY_CELL = """Absolute Activation ActivityRegularization AlphaDropout Cast Clip Dropout ELU Elu
Exp GaussianDropout GaussianNoise Gelu HardSigmoid HardSilu Identity InputLayer LeakyReLU LeakyRelu
Log Negative PReLU Random(Brightness|Contrast|Flip|Rotation|Translation|Zoom) ReLU Relu Relu6
Rescaling Sigmoid Silu Softmax SpatialDropout[123]D Sqrt Square Tanh ThresholdedReLU
(Batch|Group|Layer|RMS|Unit|)Normalization"""
MERGES = "Add Average Divide Maximum Minimum Multiply Power Subtract TrueDivide"
PAD_MODES = {"constant", "reflect", "symmetric"}
TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4, "lanczos3": 6, "lanczos5": 10}


class Call(NamedTuple):
    """One call of a layer."""

    kind: str
    inputs: Sequence[Tensor]
    config: Mapping[str, Any]

    @property
    def x(self) -> Tensor:
        return self.inputs[0]

    @property
    def channels_first(self) -> bool:
        return self.config.get("data_format") == "channels_first"

    @property
    def dims(self) -> range:
        """The dims that it works along. Its name says how many, if not two."""
        found = re.search(r"(\d)D", self.kind)
        return layers.spatial(self.x, int(found[1]) if found else 2, self.channels_first)

    def pairs(self, name: str) -> dict[int, tuple[int, int]]:
        """Return a setting that has `(before, after)` for each of `dims`."""
        value = self.config[name]
        each = [value] if len(self.dims) == 1 or isinstance(value, int) else value
        pairs = (per_axis(name, pair, 2, least=0) for pair in each * (len(self.dims) // len(each)))
        return {index: (a, b) for index, (a, b) in zip(self.dims, pairs, strict=True)}


Rule = Callable[[Call], Results]


@functools.lru_cache
def rule_for(kind: str) -> Rule | None:
    """Return the rule for one of Keras's own classes, if there is one."""
    return next((rule for names, rule in RULES.items() if re.fullmatch(names, kind)), None)


def is_layer(kind: str) -> bool:
    """Return whether a class is a convolution or a pool, by its name."""
    return bool(re.search("Conv|Pool", kind))


def _kernel(call: Call) -> Kernel:
    k = call.config.get("kernel_size") or call.config["pool_size"]
    s, d = call.config["strides"] or k, call.config.get("dilation_rate", 1)
    return layers.kernel(k, s, d, len(call.dims))


def _conv(call: Call) -> Results:
    given = call.x.shape[1 if call.channels_first else -1]
    is_depthwise = call.kind.startswith("Depthwise")
    channels = given * call.config["depth_multiplier"] if is_depthwise else call.config["filters"]
    return layers.windows(
        "conv", call.x, call.dims, _kernel(call), call.config["padding"], channels
    )


def _conv_transpose(call: Call) -> Results:
    kernel, padding, extra = (
        _kernel(call),
        call.config["padding"],
        call.config.get("output_padding"),
    )
    axes, placed = len(call.dims), []
    extras = [None] * axes if extra is None else per_axis("output_padding", extra, axes, least=0)
    for index, k, s, d, own in zip(call.dims, *kernel, extras, strict=True):
        size = transposed.keras_size(transposed.Call(padding, call.x.shape[index], k, s, d, own))
        placed.append((size, same_padding(max(size, 1), k, s, d)[0] if padding == "same" else 0))
    return layers.stamps(call.x, call.dims, kernel, placed, call.config["filters"])


def _pool_kind(call: Call) -> str:
    return "max_pool" if "Max" in call.kind else "avg_pool"


def _pool(call: Call) -> Results:
    return layers.windows(
        _pool_kind(call), call.x, call.dims, _kernel(call), call.config["padding"]
    )


def _adaptive_pool(call: Call) -> Results:
    sizes = per_axis("output_size", call.config.get("output_size", 1), len(call.dims))
    y = layers.adaptive(_pool_kind(call), call.x, call.dims, sizes)
    if call.kind.startswith("Global") and not call.config.get("keepdims"):
        y.dims = [dim for index, dim in enumerate(y.dims) if index not in call.dims]
    return y


def _crop(call: Call) -> Results:
    pairs = call.pairs("cropping").items()
    return tensors.padded(call.x, {index: (-before, -after) for index, (before, after) in pairs})


def _resize(call: Call) -> Results:
    shape = list(call.x.shape)
    if call.kind == "Resizing":
        sizes = [call.config["height"], call.config["width"]]
    else:
        factors = per_axis("size", call.config["size"], len(call.dims))
        sizes = [shape[index] * factor for index, factor in zip(call.dims, factors, strict=True)]
    shape[call.dims.start : call.dims.stop] = sizes
    if any(map(call.config.get, ["antialias", "crop_to_aspect_ratio", "pad_to_aspect_ratio"])):
        return tensors.mixed(call.inputs, shape)
    return tensors.resized(call.x, shape, TAPS[call.config.get("interpolation", "nearest")])


def _reshape(call: Call) -> Results:
    if "newshape" in call.config:  # the operation, which is given the batch too
        return tensors.reshaped(call.x, call.config["newshape"])
    wanted = call.config.get("target_shape", [math.prod(call.x.shape[1:])])
    return tensors.reshaped(call.x, [call.x.shape[0], *wanted])


def _mean(call: Call) -> Results:
    axis = call.config["axis"]
    indices = range(len(call.x.dims)) if axis is None else [axis] if isinstance(axis, int) else axis
    return tensors.reduced(call.x, indices, call.config["keepdims"])


def _pad(call: Call) -> Results:
    if (mode := call.config["mode"]) not in PAD_MODES:
        raise ValueError(f"mode is {mode!r}")
    return tensors.padded(call.x, dict(enumerate(call.config["pad_width"])), mode)


def _dense(call: Call) -> Results:
    given = call.x.shape[-1]
    if (wanted := call.config.get("input_shape", [given])[-1]) != given:
        words = _("It was made for another input size: it takes {wanted} values, and not {given}.")
        raise FixedSize(words.format(wanted=wanted, given=given))
    return tensors.across(call.x, -1, call.config["units"])


RULES: dict[str, Rule] = {  # by a pattern for the name
    r"(Depthwise|Separable)?Conv[123]D": _conv,
    r"Conv[123]DTranspose": _conv_transpose,
    r"(Max|Average)Pooling[123]D": _pool,
    r"(Global|Adaptive)(Max|Average)Pooling[123]D": _adaptive_pool,
    r"ZeroPadding[123]D": lambda call: tensors.padded(call.x, call.pairs("padding")),
    r"Cropping[123]D": _crop,
    r"UpSampling[123]D|Resizing": _resize,
    "|".join(CELL_BY_CELL.split()): lambda call: tensors.cell_by_cell(call.x),
    "|".join(MERGES.split()): lambda call: tensors.merged(call.inputs),
    "Concatenate": lambda call: tensors.concatenated(call.inputs, call.config["axis"]),
    "Dense": _dense,
    "Embedding": lambda call: tensors.embedded(call.x, [call.config["output_dim"]]),
    "Flatten|Reshape": _reshape,
    "Mean|Max|Sum": _mean,
    "Pad": _pad,
    "Permute": lambda call: tensors.permuted(call.x, [0, *call.config["dims"]]),
}
