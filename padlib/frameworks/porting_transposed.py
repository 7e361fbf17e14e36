"""Write a Keras or TensorFlow transposed convolution again for PyTorch, ONNX and JAX.

Every target stamps the same kernel in the same places. Only their words for the crop differ.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from padlib.arrays.arguments import Pairs
from padlib.errors import PaddingError
from padlib.frameworks.forward import Pair
from padlib.frameworks.refusals import Refusal
from padlib.frameworks.torch_code import WITH_WEIGHTS, layer_source
from padlib.frameworks.transposed import Call, keras_size, plain_size, run_backwards
from padlib.language import _


@dataclass(frozen=True, repr=False)
class TransposedPort:
    """What `port` returns for `conv_transpose`: the fields of a `Port`, and `jax`."""

    torch: str  # the source of `layer(x, weight, bias=None, groups=1)`
    onnx: dict[str, Any]  # the attributes of a ConvTranspose node
    jax: dict[str, Any]  # the keyword arguments of `jax.lax.conv_transpose`
    padding: Pairs  # the crop of each axis; negative where the output goes on after the stamps
    symmetric: bool  # whether PyTorch's `padding` and `output_padding` can make that crop
    depends_on_size: bool  # whether another input size could need another crop

    def __repr__(self) -> str:
        notes = [_("TensorFlow crops {pairs}.").format(pairs=", ".join(map(str, self.padding)))]
        if self.depends_on_size:
            notes.append(_("That depends on the input's size: this port is for this size only."))
        else:
            notes.append(_("That holds for every input size."))
        if not self.symmetric:
            notes.append(_("PyTorch's own arguments cannot make that crop, so the code slices."))
        onnx = _("ONNX attributes: {attributes}").format(attributes=self.onnx)
        jax = _("JAX arguments: {arguments}").format(arguments=self.jax)
        return "\n".join([*notes, "", self.torch, onnx, jax])


class TorchCrop(NamedTuple):
    """PyTorch crops `padding` from both ends and gives back `output_padding`. A slice ends it."""

    padding: int
    output_padding: int
    cut_before: int = 0
    cut_after: int = 0


def port_transposed(calls: list[Call]) -> TransposedPort:
    """The port of a layer that makes these calls, one along each axis."""
    crops = [_crop(axis, call) for axis, call in enumerate(calls)]
    for_torch = [_torch_crop(crop, call.s) for crop, call in zip(crops, calls, strict=True)]
    return TransposedPort(
        torch=_torch(calls, for_torch),
        onnx=_onnx(calls, crops),
        jax=_jax(calls, crops),
        padding=crops,
        symmetric=not any(crop.cut_before or crop.cut_after for crop in for_torch),
        depends_on_size=any(call.output_size and call.s > 1 for call in calls),
    )


def _crop(axis: int, call: Call) -> Pair:
    """The cells that the layer takes from each end of its stamps."""
    if call.extra >= call.s:
        raise PaddingError(
            f"output_padding is {call.extra} on axis {axis}. Keep it under the stride, {call.s}."
        )
    try:
        out, before = run_backwards(call, call.output_size or keras_size(call))
    except Refusal:
        raise PaddingError(_why_no_crop(axis, call)) from None
    return before, call.stamped - before - out


def _why_no_crop(axis: int, call: Call) -> str:
    plain = plain_size(call._replace(output_padding=None))
    least = plain - call.s + 1 if call.padding == "same" else plain
    most = least + call.s - 1
    if call.output_size and most >= 1:
        return (
            f"output_size is {call.output_size} on axis {axis}, but that does not shrink to "
            f"n = {call.n}. Give a size from {max(least, 1)} to {most}."
        )
    if call.padding == "same":
        return (
            f"output_padding is 0 on axis {axis}, where Keras refuses it: with 'same' and an even "
            "kernel, the output comes out too short. Leave output_padding out."
        )
    return f"padding {call.padding} crops all of axis {axis}. Use less of it."


def _torch_crop(crop: Pair, s: int) -> TorchCrop:
    """As much of a crop as PyTorch's arguments can make, and what is left to slice off.

    >>> _torch_crop((1, 0), s=2)
    TorchCrop(padding=1, output_padding=1, cut_before=0, cut_after=0)
    >>> _torch_crop((0, 1), s=2)
    TorchCrop(padding=0, output_padding=0, cut_before=0, cut_after=1)
    """
    before, after = crop
    if 0 <= before - after < s:
        return TorchCrop(before, before - after)
    if after < 0:
        return TorchCrop(0, -after, cut_before=before)
    both = min(before, after)
    return TorchCrop(both, 0, before - both, after - both)


def _torch(calls: list[Call], crops: list[TorchCrop]) -> str:
    strides, dilations = tuple(call.s for call in calls), tuple(call.d for call in calls)
    padding = tuple(crop.padding for crop in crops)
    output_padding = tuple(crop.output_padding for crop in crops)
    lines = [
        f"y = F.conv_transpose{len(calls)}d(",
        f"    x, weight, bias, stride={strides}, padding={padding},",
        f"    output_padding={output_padding}, groups=groups, dilation={dilations},",
        ")",
    ]
    slices = [f"{crop.cut_before or ''}:{-crop.cut_after or ''}" for crop in crops]
    result = "y" if set(slices) == {":"} else f"y[..., {', '.join(slices)}]"
    return layer_source(WITH_WEIGHTS, lines, result)


def _onnx(calls: list[Call], crops: Pairs) -> dict[str, Any]:
    """ONNX takes an uneven crop as it is, but calls a negative one `output_padding`."""
    attributes = {
        "kernel_shape": [call.k for call in calls],
        "strides": [call.s for call in calls],
        "pads": [max(crop[side], 0) for side in (0, 1) for crop in crops],
    }
    if any(call.d > 1 for call in calls):
        attributes["dilations"] = [call.d for call in calls]
    if any(after < 0 for before, after in crops):
        attributes["output_padding"] = [max(-after, 0) for before, after in crops]
    return attributes


def _jax(calls: list[Call], crops: Pairs) -> dict[str, Any]:
    """JAX pads the spread-out input. With `span - 1` cells on a side, nothing is cropped there."""
    return {
        "strides": [call.s for call in calls],
        "padding": [
            (call.span - 1 - before, call.span - 1 - after)
            for call, (before, after) in zip(calls, crops, strict=True)
        ],
        "rhs_dilation": [call.d for call in calls],
        "transpose_kernel": True,
    }
