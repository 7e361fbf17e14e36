"""Follow an input through Keras's layers, whether they were read from a file or from memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from padlib.networks import keras_layers, tensors
from padlib.networks.following import Pass
from padlib.networks.tensors import Shape, Tensor, Unknown

WRAPPERS = ("TimeDistributed", "SpectralNormalization")

Given = Sequence[Tensor | None]  # None stands for a tensor that is not known
Place = tuple[int, int]  # of a tensor: the step that made it, and which result. Inputs are step 0.


class Graph(NamedTuple):
    """Calls of layers, in an order in which they can be made, each with its inputs."""

    steps: Sequence[tuple["KerasLayer", Sequence[Place]]]
    outputs: Sequence[Place]


@dataclass(frozen=True)
class KerasLayer:
    """A layer, an operation or a model.

    kind           Its class of Keras's own, or "".
    may_have_rows  Whether it may be a convolution or a pool, or have one inside.
    inside         A model's graph, a Sequential's layers, or what one of the `WRAPPERS` wraps.
    trace          For a layer with no rule: the graph of a call, its results' shapes, or None.
    """

    name: str
    class_name: str
    kind: str
    may_have_rows: bool
    config: Mapping[str, Any] = field(default_factory=dict)
    inside: "Graph | list[KerasLayer] | KerasLayer | None" = None
    trace: Callable[[Sequence[Tensor]], Graph | list[Shape] | None] = lambda inputs: None


def follow(layer: KerasLayer, given: Given, so_far: Pass, name: str = "") -> Given:
    """Apply a layer if its inputs are known, and return its results. Note any row that is lost."""
    inputs = [x for x in given if x]
    is_known = inputs and len(inputs) == len(given)
    if isinstance(layer.inside, Graph):  # its other branches may still be followed
        return _follow_graph(layer.inside, given, so_far, name)
    results = _apply(layer, inputs, so_far, name) if is_known else []
    so_far.has_skipped |= layer.may_have_rows and not results
    return results


def _apply(layer: KerasLayer, inputs: list[Tensor], so_far: Pass, name: str) -> Given:
    match layer.inside:
        case list(layers):
            results: Given = inputs
            for each in layers:
                results = follow(each, results, so_far, _joined(name, each))
            return results or [None]  # a row that is lost inside has been noted already
        case KerasLayer() as wrapped if layer.kind == "TimeDistributed":
            batch, steps, *rest = inputs[0].shape  # the steps count as a batch
            x = tensors.reshaped(inputs[0], [batch * steps, *rest])
            results = follow(wrapped, [x], so_far, name)
            return [y and tensors.reshaped(y, [batch, steps, *y.shape[1:]]) for y in results]
        case KerasLayer() as wrapped:
            return follow(wrapped, inputs, so_far, name)
    if rule := keras_layers.rule_for(layer.kind):
        return so_far.apply(name, lambda: rule(keras_layers.Call(layer.kind, inputs, layer.config)))
    match layer.trace(inputs):
        case Graph() as graph:
            return _follow_graph(graph, inputs, so_far, name)
        case list(shapes):
            return so_far.apply(name, lambda: [tensors.mixed(inputs, shape) for shape in shapes])
    so_far.has_skipped = True
    so_far.stop(name or layer.name, Unknown.operation(layer.class_name))
    return []


def _follow_graph(graph: Graph, inputs: Given, so_far: Pass, name: str) -> Given:
    made = [inputs]

    def tensors_at(places: Sequence[Place]) -> Given:
        return [made[step][index] if index < len(made[step]) else None for step, index in places]

    for layer, places in graph.steps:
        made.append(follow(layer, tensors_at(places), so_far, _joined(name, layer)))
    return tensors_at(graph.outputs)


def _joined(outer: str, layer: KerasLayer) -> str:
    return f"{outer}/{layer.name}" if outer else layer.name
