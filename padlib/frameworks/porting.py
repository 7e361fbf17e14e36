"""Write a TensorFlow SAME layer again for PyTorch and ONNX, with the same values."""

from dataclasses import dataclass
from typing import Any

from padlib.arrays.arguments import Pairs, PerAxis, entries, per_axis
from padlib.errors import PaddingError, one_of
from padlib.geometry import same_padding, span
from padlib.language import _

# For when the input's size is not known. F.pad wants the last axis first.
PADS_AT_RUN_TIME = """\
pads = []
for n, span, s in zip(x.shape[2:], {spans}, {strides}):
    total = max(span - 1 - (n - 1) % s, 0)
    pads = [total // 2, total - total // 2, *pads]"""


@dataclass(frozen=True, repr=False)
class Port:
    """What `port` returns."""

    torch: str  # the source of `layer(x, weight, bias=None, groups=1)`, or `layer(x)` for a pool
    onnx: dict[str, Any] | None  # the node's attributes; None if they need the input's size
    padding: Pairs | None  # (before, after) for each axis; None if that needs the input's size
    symmetric: bool  # whether equal padding on both sides gives TensorFlow's values
    depends_on_size: bool  # whether another input size could need other padding

    def __repr__(self) -> str:
        if self.padding is None:
            notes = [_("The padding depends on the input's size, so the code works it out.")]
        else:
            notes = [_("TensorFlow pads {pairs}.").format(pairs=", ".join(map(str, self.padding)))]
            if self.depends_on_size:
                notes.append(
                    _("That depends on the input's size: this port is for this size only.")
                )
            else:
                notes.append(_("That holds for every input size."))
        if not self.symmetric:
            notes.append(_("Symmetric padding alone cannot give the same values."))
        if self.onnx:
            onnx = _("ONNX attributes: {attributes}").format(attributes=self.onnx)
        else:
            onnx = _(
                "ONNX attributes: give n. ONNX Runtime's auto_pad differs from TensorFlow "
                "for this layer."
            )
        return "\n".join([*notes, "", self.torch, onnx])


def port(n: PerAxis | None, k: PerAxis, s: PerAxis, d: PerAxis = 1, op: str = "conv") -> Port:
    """PyTorch code and ONNX attributes for a TensorFlow SAME `conv`, `max_pool` or `avg_pool`.

    Give a tuple for several axes, and `n=None` for any input size. Both targets put channels
    first: `x` is (batch, in, *spatial) and the weight (out, in / groups, *kernel).

    >>> port(n=(224, 224), k=3, s=2)
    TensorFlow pads (0, 1), (0, 1).
    That depends on the input's size: this port is for this size only.
    Symmetric padding alone cannot give the same values.
    <BLANKLINE>
    import torch.nn.functional as F
    <BLANKLINE>
    def layer(x, weight, bias=None, groups=1):
        x = F.pad(x, (0, 1, 0, 1))
        return F.conv2d(x, weight, bias, stride=(2, 2), padding=0, dilation=(1, 1), groups=groups)
    <BLANKLINE>
    ONNX attributes: {'kernel_shape': [3, 3], 'strides': [2, 2], 'pads': [0, 0, 1, 1]}
    """
    op = one_of("op", op, ["conv", "max_pool", "avg_pool"])
    axes = max((len(items) for items in map(entries, (n, k, s, d)) if items is not None), default=1)
    if not 1 <= axes <= 3:
        raise PaddingError(f"The layer has {axes} spatial axes. PyTorch takes 1, 2 or 3.")
    kernel, strides, dilations = (
        per_axis("k", k, axes),
        per_axis("s", s, axes),
        per_axis("d", d, axes),
    )
    dilated = max(dilations) > 1
    if dilated and op != "conv":
        raise PaddingError(f"d is {d}, but TensorFlow's {op} has no dilation. Use 1.")

    depends = any(taps > 1 and stride > 1 for taps, stride in zip(kernel, strides, strict=True))
    padding = None
    if n is not None or not depends:
        sizes = per_axis("n", 1 if n is None else n, axes)
        padding = list(map(same_padding, sizes, kernel, strides, dilations))
    symmetric = padding is not None and all(before == after for before, after in padding)

    onnx: dict[str, Any] | None = None
    shared = {
        "kernel_shape": kernel,
        "strides": strides,
        **({"dilations": dilations} if dilated else {}),
    }
    if padding is not None:
        onnx = {**shared, "pads": [pair[side] for side in (0, 1) for pair in padding]}
    elif not dilated and all(stride <= taps for taps, stride in zip(kernel, strides, strict=True)):
        onnx = {**shared, "auto_pad": "SAME_UPPER"}  # safe only where no clamp is needed
    code = _torch(op, tuple(kernel), tuple(strides), tuple(dilations), padding, symmetric)
    return Port(code, onnx, padding, symmetric, depends)


def _torch(
    op: str,
    kernel: tuple[int, ...],
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
    padding: Pairs | None,
    symmetric: bool,
) -> str:
    lines, function = [], f"F.{op}{len(kernel)}d"
    if padding is None:
        spans = tuple(map(span, kernel, dilations))
        lines, pads = PADS_AT_RUN_TIME.format(spans=spans, strides=strides).splitlines(), "pads"
    else:
        pads = str(tuple(side for pair in reversed(padding) for side in pair))

    # avg_pool3d refuses an input smaller than its kernel, whatever its own padding is.
    inside = padding if symmetric and function != "F.avg_pool3d" else None
    each_side = tuple(pair[0] for pair in inside) if inside else 0
    window = f"stride={strides}, padding={each_side}"
    if op == "conv":
        lines += [] if inside else [f"x = F.pad(x, {pads})"]
        result = f"{function}(x, weight, bias, {window}, dilation={dilations}, groups=groups)"
    elif op == "max_pool":
        lines += [] if inside else [f'x = F.pad(x, {pads}, value=float("-inf"))  # never wins']
        result = f"{function}(x, {kernel}, {window})"
    elif inside:
        result = f"{function}(x, {kernel}, {window}, count_include_pad=False)"
    else:
        lines.append(f"x, real = F.pad(x, {pads}), F.pad(x.new_ones(x.shape), {pads})")
        lines.append(f"share = {function}(real, {kernel}, {window})  # padding is not counted")
        result = f"{function}(x, {kernel}, {window}) / share"

    parameters = "x, weight, bias=None, groups=1" if op == "conv" else "x"
    body = "".join(f"    {line}\n" for line in [*lines, f"return {result}"])
    return f"import torch.nn.functional as F\n\ndef layer({parameters}):\n{body}"
