"""The transposed convolution: one short function for each framework, as in `forward.py`.

Each of the `n` input cells stamps a copy of the kernel, `s` cells after the last. A framework then
crops the stamps. Each function returns the number of outputs, and the cells cropped before them.
"""

from typing import NamedTuple

from padlib import geometry
from padlib.frameworks.forward import Pair, Placed, amounts
from padlib.frameworks.refusals import refuse


class Call(NamedTuple):
    """A transposed convolution along one axis. None stands for an argument that was left out."""

    padding: str | Pair
    n: int
    k: int
    s: int
    d: int = 1
    output_padding: int | None = None
    output_size: int | None = None

    @property
    def span(self) -> int:
        return geometry.span(self.k, self.d)

    @property
    def stamped(self) -> int:
        """The cells from the start of the first stamp to the end of the last."""
        return geometry.covered(self.n, self.k, self.s, self.d)

    @property
    def extra(self) -> int:
        """The cells that `output_padding` gives back at the end."""
        return self.output_padding or 0


def plain_size(call: Call) -> int:
    """The output's length in `padlib.conv_transpose`.

    >>> plain_size(Call("same", n=13, k=3, s=2, output_padding=0))
    26
    """
    if call.padding == "same":
        return call.n * call.s
    return call.stamped - sum(amounts(call.padding)) + call.extra


def keras_size(call: Call) -> int:
    """The length that Keras asks TensorFlow for. To Keras, an `output_padding` of 0 is not None.

    >>> keras_size(Call("same", n=13, k=3, s=2, output_padding=0))
    25
    """
    if call.padding == "valid" and call.output_padding is None:
        return max(call.stamped, call.n * call.s)
    if call.padding == "same" and call.output_padding is not None:
        return call.stamped - 2 * (call.span // 2) + call.extra
    return plain_size(call)


def run_backwards(call: Call, size: int) -> Placed:
    """Crop what a convolution would pad on `size` cells. It must make `n` windows."""
    refuse(size < 1, "wrong_size")
    k, s, d = call.k, call.s, call.d
    same = call.padding == "same"
    before, after = geometry.same_padding(size, k, s, d) if same else amounts(call.padding)
    refuse(geometry.valid_output_size(before + size + after, k, s, d) != call.n, "wrong_size")
    return size, before


def tf(call: Call) -> Placed:
    refuse(call.d > 1, "cpu_dilation")
    return run_backwards(call, call.output_size or plain_size(call))


def keras(call: Call) -> Placed:
    refuse(call.extra >= call.s, "output_padding")
    refuse(call.s > 1 and call.d > 1, "stride_dilation")
    refuse(not isinstance(call.padding, str), "names_only")
    refuse(call.d > 1, "cpu_dilation")
    return run_backwards(call, keras_size(call))


def jax(call: Call) -> Placed:
    if isinstance(call.padding, str):
        return run_backwards(call, keras_size(call))
    # Its pair is not a crop. It pads the spread-out input, so more of it leaves more output.
    before, after = (call.span - 1 - cells for cells in call.padding)
    return max(call.stamped - before - after, 0), before


def torch(call: Call) -> Placed:
    before, after = amounts(call.padding)
    refuse(before != after, "uneven")
    refuse(call.extra >= max(call.s, call.d), "output_padding")
    out = plain_size(call)
    refuse(out < 1, "all_cropped")
    return out, before


def onnxruntime(call: Call) -> Placed:
    refuse(call.extra >= call.s, "output_padding")
    before, after = amounts(call.padding)
    if call.padding in ("same_upper", "same_lower"):  # it crops to n * s, but never grows to it
        smaller, larger = geometry.split_padding(max(call.span + call.extra - call.s, 0))
        before, after = (smaller, larger) if call.padding == "same_upper" else (larger, smaller)
    out = call.stamped - before - after + call.extra
    refuse(out < 1, "all_cropped")
    return out, before


RULES = {"tf": tf, "keras": keras, "jax": jax, "torch": torch, "onnxruntime": onnxruntime}
