"""One short function for each framework, with its refusals and its quirks.

These describe the versions named in docs/frameworks.md. They are reports, not rules to copy.
Each returns the number of outputs, and how far before the input the first window starts.
"""

from collections.abc import Callable
from typing import NamedTuple

from padlib import geometry
from padlib.errors import PaddingError, one_of, whole
from padlib.geometry import same_output_size, same_padding, span, valid_output_size

Padding = str | int
Placed = tuple[int, int]

REFUSALS = {
    "too_small": "the kernel does not fit; pad the input, or use a smaller kernel",
    "same_stride": "'same' takes stride 1 only; pad explicitly",
    "same_dilation": "SAME takes no dilation; pad explicitly",
    "stride_dilation": "a stride and a dilation cannot go together; use one of them",
    "negative_pad": "its padding comes out negative; use VALID",
    "pad_too_big": "the padding is too wide for the kernel; pad the input first",
}


class Refusal(PaddingError):
    """The framework raises for this call. The argument is a key of `REFUSALS`."""

    def __str__(self) -> str:
        return f"The framework refuses: {REFUSALS[self.args[0]]}."


class Prediction(NamedTuple):
    """The output's length, and how far its windows reach past each end (None if there are none)."""

    out: int
    pad_before: int | None  # negative where the first window starts inside the input
    pad_after: int | None


def _refuse(when: bool, reason: str) -> None:
    if when:
        raise Refusal(reason)


def _c_div(a: int, b: int) -> int:
    """Division as in C and C++, which cuts towards zero. Most of the quirks come from this."""
    return a // b if a >= 0 else -(-a // b)


def _unclamped(n: int, k: int, s: int) -> int:
    return geometry.covered(same_output_size(n, s), k, s) - n


def _tf(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    if padding == "valid":
        out = _c_div(n - span(k, d) + s, s)
        _refuse(out < 0, "too_small")
        return out, 0
    if op.endswith("3d"):
        return same_output_size(n, s), _c_div(_unclamped(n, k, s), 2)
    return same_output_size(n, s), same_padding(n, k, s, d)[0]


def _keras(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    _refuse(s > 1 and d > 1, "stride_dilation")
    _refuse(padding == "valid" and span(k, d) > n, "too_small")
    if padding == "causal":
        return same_output_size(n, s), span(k, d) - 1
    return _tf(op, padding, n, k, s, d)


def _jax(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    if padding == "valid":
        return valid_output_size(n, k, s, d), 0
    return same_output_size(n, s), same_padding(n, k, s, d)[padding == "same_lower"]


def _torch(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    if padding == "same":
        _refuse(s > 1, "same_stride")
        return n, same_padding(n, k, s, d)[0]
    p = padding if isinstance(padding, int) else 0
    _refuse(op != "conv" and p > k // 2, "pad_too_big")
    out = geometry.output_size(n, k, s, d, p, p, ceil_mode=op.endswith("ceil"))
    _refuse(out < 1, "too_small")
    return out, p


def _onnxruntime(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    before = after = padding if isinstance(padding, int) else 0
    if padding in ("same_upper", "same_lower"):
        total = _unclamped(n, k, s)  # no clamp, and the dilation is forgotten
        before = _c_div(total + (padding == "same_lower") + (op == "conv" and total < 0), 2)
        after = total - before
        _refuse(op == "conv" and d > 1, "same_dilation")
        _refuse(op != "conv" and d == 1 and total < 0, "negative_pad")
    room = before + n + after - span(k, d)
    if op == "conv":
        _refuse(room < 0, "too_small")
        return room // s + 1, before
    _refuse(before >= k, "pad_too_big")
    out = (geometry.ceil_div if op.endswith("ceil") else _c_div)(room, s) + 1
    if op.endswith("ceil") and s * (out - 1) >= before + n:
        out -= 1
    _refuse(out < 0, "too_small")
    return out, before


def _scipy(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    if padding == "valid":  # the longer of the two is taken for the input
        return abs(n - k) + 1, max(k - n, 0)
    return (n, k // 2) if padding == "same" else (n + k - 1, k - 1)


def _numpy(op: str, padding: Padding, n: int, k: int, s: int, d: int) -> Placed:
    if padding == "same" and k > n:
        return k, k - 1 - (n - 1) // 2
    return _scipy(op, padding, n, k, s, d)


_CELLS = "a number of cells"
_ONNX = ("same_upper", "same_lower", "valid", _CELLS)
_SIGNAL = ("same", "valid", "full")

# Each framework's rule, and for each of its operations the paddings that it takes.
FRAMEWORKS: dict[str, tuple[Callable[..., Placed], dict[str, tuple[str, ...]]]] = {
    "tf": (_tf, dict.fromkeys(["conv", "max_pool", "conv3d", "max_pool3d"], ("same", "valid"))),
    "keras": (_keras, {"conv": ("same", "valid", "causal")}),
    "jax": (_jax, {"conv": ("same", "same_lower", "valid")}),
    "torch": (
        _torch,
        {"conv": ("same", "valid", _CELLS), "max_pool": (_CELLS,), "max_pool_ceil": (_CELLS,)},
    ),
    "onnxruntime": (_onnxruntime, dict.fromkeys(["conv", "max_pool", "max_pool_ceil"], _ONNX)),
    "scipy": (_scipy, {"correlate": _SIGNAL}),
    "numpy": (_numpy, {"convolve": _SIGNAL}),
}


def predict(
    framework: str, op: str, padding: Padding, n: int, k: int, s: int, d: int = 1
) -> Prediction:
    """What a framework does along one axis. Raises `PaddingError` where that framework raises.

    `padding` is the framework's own name for it, or a number of cells for each side. The pads
    returned are how far the windows reach past the input, so unread padding is left out.

    >>> predict("tf", "conv", "SAME", n=4, k=3, s=2)
    Prediction(out=2, pad_before=0, pad_after=1)
    >>> predict("torch", "conv", 1, n=4, k=3, s=2)
    Prediction(out=2, pad_before=1, pad_after=0)
    """
    n, k, s, d = whole("n", n), whole("k", k), whole("s", s), whole("d", d)
    rule, operations = FRAMEWORKS[one_of("framework", framework, FRAMEWORKS)]
    op = one_of("op", op, operations)
    if _CELLS in operations[op] and (not isinstance(padding, str) or padding.isdecimal()):
        padding = whole("padding", int(padding) if isinstance(padding, str) else padding, least=0)
    else:
        padding = one_of("padding", padding, operations[op])
    if s > 1 and rule in (_scipy, _numpy):
        raise PaddingError(f"s is {s}, but {op} has no stride. Use 1.")
    if d > 1 and (rule in (_scipy, _numpy) or (rule is _tf and op != "conv")):
        raise PaddingError(f"d is {d}, but {op} is known without dilation only. Use 1.")

    out, before = rule(op, padding, n, k, s, d)
    if out == 0:
        return Prediction(0, None, None)
    return Prediction(out, before, max(geometry.covered(out, k, s, d) - before - n, 0))
