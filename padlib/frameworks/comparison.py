"""One convolution in every framework, side by side."""

from dataclasses import dataclass

from padlib.drawing.canvas import MOST_CELLS, Canvas
from padlib.drawing.figure import Figure
from padlib.drawing.strips import KEY, Strip
from padlib.drawing.tables import Table
from padlib.errors import one_of, whole
from padlib.frameworks.rules import Padding, Prediction, Refusal, predict
from padlib.geometry import span
from padlib.language import N_, _

WHY_IT_RAISES = {  # for each key of `rules.REFUSALS` that a convolution can meet
    "too_small": N_("raises, as the kernel does not fit"),
    "same_stride": N_("raises, as 'same' takes stride 1 only"),
    "same_dilation": N_("raises, as SAME takes no dilation"),
    "stride_dilation": N_("raises, as a stride and a dilation cannot go together"),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. `results` maps each call to its prediction, or to why it raises."""

    results: dict[str, Prediction | str]
    _sizes: tuple[int, int, int, int]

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
        if max(n, span(k, d)) > MOST_CELLS:
            limit = _("Only inputs and kernels of up to {most} cells are drawn.")
            canvas.caption(limit.format(most=MOST_CELLS))
            callers = {}
        for (out, before, after), calls in callers.items():
            mark = "✗ " if calls[0] in self.disagreeing else ""
            canvas.caption(mark + ", ".join(call.split(",")[0] for call in calls), bold=True)
            if not out:
                canvas.caption(_("No window fits, so the output is empty."))
            before = before or 0
            starts = range(-before, out * s - before, s)
            Strip(n, max(before, 0), after or 0, k, starts, d=d).draw(canvas, margin)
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
        heads = [_("call"), _("outputs"), _("reach before"), _("reach after")]
        return Table([*heads, _("against TensorFlow")], rows)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html() + self.figure()


def compare(n: int, k: int, s: int, d: int = 1, padding: str = "SAME") -> Comparison:
    """A SAME or a VALID convolution in each framework, as a table and a picture.

    >>> compare(n=4, k=3, s=2).disagreeing
    ["PyTorch, 'same'", 'PyTorch, padding=1', "SciPy, 'same', then [::2]"]
    """
    n, k, s, d = whole("n", n), whole("k", k), whole("s", s), whole("d", d)
    name = one_of("padding", padding, ["same", "valid"])
    onnx = "SAME_UPPER" if name == "same" else "VALID"
    calls: list[tuple[str, str, Padding]] = [
        (f"TensorFlow, '{name.upper()}'", "tf", name),
        (f"Keras, '{name}'", "keras", name),
        (f"JAX, '{name.upper()}'", "jax", name),
        (f"PyTorch, '{name}'", "torch", name),
        (f"ONNX Runtime, {onnx}", "onnxruntime", onnx),
    ]
    if name == "same":  # what people write in its place
        calls.insert(4, (f"PyTorch, padding={span(k, d) // 2}", "torch", span(k, d) // 2))

    results: dict[str, Prediction | str] = {}
    for call, framework, spelling in calls:
        try:
            results[call] = predict(framework, "conv", spelling, n, k, s, d)
        except Refusal as refusal:
            results[call] = WHY_IT_RAISES[refusal.args[0]]
    results[f"SciPy, '{name}'" + f", then [::{s}]" * (s > 1)] = _scipy(name, n, k, s, d)
    return Comparison(results, (n, k, s, d))


def _in_words(call: str) -> str:
    """A key of `results` is the same in every language, so its one word is translated here."""
    first, *slices = call.split(", then ")
    return _("{call}, then {slice}").format(call=first, slice=slices[0]) if slices else call


def _scipy(mode: str, n: int, k: int, s: int, d: int) -> Prediction:
    """SciPy has no stride and no dilation. People slice its output, and put zeros in the kernel."""
    out, before, after = predict("scipy", "correlate", mode, n, span(k, d), 1)
    skipped = (out - 1) % s
    return Prediction(len(range(0, out, s)), before, max((after or 0) - skipped, 0))
