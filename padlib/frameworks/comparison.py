"""One convolution in every framework, side by side."""

from dataclasses import dataclass
from typing import Any

from padlib.drawing.canvas import MAX_CELLS, Canvas
from padlib.drawing.figure import Figure
from padlib.drawing.strips import KEY, Strip
from padlib.drawing.tables import Table
from padlib.errors import one_of, whole
from padlib.frameworks.refusals import Refusal
from padlib.frameworks.rules import Padding, Prediction, only_if_transposed, predict
from padlib.frameworks.transposed import Call, plain_size
from padlib.geometry import ceil_div, span
from padlib.language import N_, _

Results = dict[str, Prediction | str]

ONNX_NAMES = {"same": "SAME_UPPER", "valid": "VALID"}
WHY_IT_RAISES = {  # for each key of `refusals.REFUSALS` that `compare` can meet
    "too_small": N_("raises, as the kernel does not fit"),
    "same_stride": N_("raises, as 'same' takes stride 1 only"),
    "same_dilation": N_("raises, as SAME takes no dilation"),
    "stride_dilation": N_("raises, as a stride and a dilation cannot go together"),
    "all_cropped": N_("raises, as the whole output is cropped"),
    "output_padding": N_("raises, as the output padding is too big"),
    "wrong_size": N_("raises, as the output would not shrink back to the input's size"),
    "cpu_dilation": N_("raises on a CPU without oneDNN, as it is dilated"),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. `results` maps each call to its prediction, or to why it raises."""

    results: Results
    _sizes: tuple[int, int, int, int]
    _transposed: bool = False

    @property
    def disagreeing(self) -> list[str]:
        """The calls that differ from TensorFlow's, which comes first."""
        first = next(iter(self.results.values()))
        return [call for call, result in self.results.items() if result != first]

    def figure(self) -> Figure:
        """One strip for each different set of windows, under the names of those who make it.

        >>> compare(n=5, k=3, s=1).figure()
        <figure: Every call places its windows as TensorFlow does.>
        """
        n, k, s, d = self._sizes
        callers: dict[Prediction, list[str]] = {}
        for call, result in self.results.items():
            if isinstance(result, Prediction):
                callers.setdefault(result, []).append(call)
        canvas, margin = Canvas(), max((result.pad_before or 0 for result in callers), default=0)
        canvas.caption(f"n = {n}, k = {k}, s = {s}, d = {d}")
        longest = n
        if self._transposed:
            canvas.caption(
                _("Each output is drawn as the input of the convolution that it reverses.")
            )
            longest = max((result.out for result in callers), default=n)
        if max(longest, span(k, d)) > MAX_CELLS:
            limit = _("Only inputs and kernels of up to {most} cells are drawn.")
            canvas.caption(limit.format(most=MAX_CELLS))
            callers = {}
        for (out, before, after), calls in callers.items():
            mark = "✗ " if calls[0] in self.disagreeing else ""
            canvas.caption(mark + ", ".join(call.split(",")[0] for call in calls), bold=True)
            if not out:
                canvas.caption(_("No window fits, so the output is empty."))
            before = before or 0
            cells, windows = (out, n) if self._transposed else (n, out)
            starts = range(-before, windows * s - before, s)
            Strip(cells, max(before, 0), max(after or 0, 0), k, starts, d=d).draw(canvas, margin)
        canvas.legend(**KEY)
        if not self.disagreeing:
            return canvas.figure(_("Every call places its windows as TensorFlow does."))
        differing = _("These differ from TensorFlow: {calls}")
        return canvas.figure(differing.format(calls="; ".join(map(_in_words, self.disagreeing))))

    def _table(self) -> Table:
        rows: list[list[object]] = []
        for call, result in self.results.items():
            mark = _("✗ differs") if call in self.disagreeing else "✓" if rows else ""
            if isinstance(result, str):
                rows.append([_in_words(call), None, None, None, f"{mark or '✓'}: {_(result)}"])
            else:
                rows.append([_in_words(call), *result, mark])
        ends = [_("reach before"), _("reach after")]
        if self._transposed:
            ends = [_("cropped before"), _("cropped after")]
        return Table([_("call"), _("outputs"), *ends, _("against TensorFlow")], rows)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html() + self.figure()


def compare(
    n: int,
    k: int,
    s: int,
    d: int = 1,
    padding: str = "SAME",
    op: str = "conv",
    output_padding: int | None = None,
) -> Comparison:
    """A SAME or a VALID `conv` or `conv_transpose` in each framework, as a table and a picture.

    >>> compare(n=4, k=3, s=2).disagreeing
    ["PyTorch, 'same'", 'PyTorch, padding=1', "SciPy, 'same', then [::2]"]
    >>> compare(n=13, k=3, s=2, op="conv_transpose", output_padding=0).disagreeing
    ["Keras, 'same', output_padding=0", 'PyTorch, padding=1, output_padding=0']
    """
    n, k, s, d = whole("n", n), whole("k", k), whole("s", s), whole("d", d)
    name = one_of("padding", padding, ["same", "valid"])
    op = one_of("op", op, ["conv", "conv_transpose"])
    only_if_transposed(op, output_padding=output_padding)
    if op == "conv":
        return Comparison(_forward(name, n, k, s, d), (n, k, s, d))
    extra = None if output_padding is None else whole("output_padding", output_padding, least=0)
    return Comparison(_transposed(name, n, k, s, d, extra), (n, k, s, d), _transposed=True)


def _forward(name: str, n: int, k: int, s: int, d: int) -> Results:
    calls: list[tuple[str, str, Padding]] = [
        (f"TensorFlow, '{name.upper()}'", "tf", name),
        (f"Keras, '{name}'", "keras", name),
        (f"JAX, '{name.upper()}'", "jax", name),
        (f"PyTorch, '{name}'", "torch", name),
        (f"ONNX Runtime, {ONNX_NAMES[name]}", "onnxruntime", ONNX_NAMES[name]),
    ]
    if name == "same":  # what people write in its place
        calls.insert(4, (f"PyTorch, padding={span(k, d) // 2}", "torch", span(k, d) // 2))

    results = {
        call: _outcome(framework, "conv", spelling, n, k, s, d)
        for call, framework, spelling in calls
    }
    results[f"SciPy, '{name}'" + f", then [::{s}]" * (s > 1)] = _scipy(name, n, k, s, d)
    return results


def _transposed(name: str, n: int, k: int, s: int, d: int, extra: int | None) -> Results:
    """TensorFlow must be told a size, and is told padlib's. JAX has no `output_padding`."""
    size, onnx = plain_size(Call(name, n, k, s, d, extra)), ONNX_NAMES[name]
    p, torch_extra = 0, 0
    if name == "same":  # PyTorch has none, so people choose the arguments that give n * s cells
        surplus = span(k, d) - s
        p = max(ceil_div(surplus, 2), 0)
        torch_extra = 2 * p - surplus
    given = ""
    if extra is not None:
        given, torch_extra = f", output_padding={extra}", extra

    def outcome(framework: str, padding: Padding, **choice: int | None) -> Prediction | str:
        return _outcome(framework, "conv_transpose", padding, n, k, s, d, **choice)

    torch = f"PyTorch, padding={p}, output_padding={torch_extra}"
    return {
        f"TensorFlow, '{name.upper()}', output_size={size}": outcome("tf", name, output_size=size),
        f"Keras, '{name}'{given}": outcome("keras", name, output_padding=extra),
        f"JAX, '{name.upper()}'": outcome("jax", name),
        torch: outcome("torch", p, output_padding=torch_extra),
        f"ONNX Runtime, {onnx}{given}": outcome("onnxruntime", onnx, output_padding=extra),
    }


def _outcome(*call: Any, **choice: Any) -> Prediction | str:
    """What `predict` says of a call, or why the framework raises."""
    try:
        return predict(*call, **choice)
    except Refusal as refusal:
        return WHY_IT_RAISES[refusal.args[0]]


def _in_words(call: str) -> str:
    """A key of `results` is the same in every language, so its one word is translated here."""
    first, *slices = call.split(", then ")
    return _("{call}, then {slice}").format(call=first, slice=slices[0]) if slices else call


def _scipy(mode: str, n: int, k: int, s: int, d: int) -> Prediction:
    """SciPy has no stride and no dilation. People slice its output, and put zeros in the kernel."""
    out, before, after = predict("scipy", "correlate", mode, n, span(k, d), 1)
    skipped = (out - 1) % s
    return Prediction(len(range(0, out, s)), before, max((after or 0) - skipped, 0))
