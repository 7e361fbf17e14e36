"""Read a Keras 3 model that is in memory, and go inside its custom layers."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from padlib.errors import PaddingError
from padlib.networks import keras_layers
from padlib.networks.following import Declared, Pass
from padlib.networks.keras_graphs import WRAPPERS, Graph, KerasLayer, follow
from padlib.networks.tensors import Shape, Tensor


class KerasModel:
    """A Keras model, as a `following.Model`."""

    channels_first = False

    def __init__(self, model: Any) -> None:
        self.inputs, self.model = _input_shapes(model), _read(model)

    def follow(self, inputs: Mapping[str, Tensor], so_far: Pass) -> None:
        follow(self.model, [inputs.get(name) for name in self.inputs], so_far)


def _input_shapes(model: Any) -> dict[str, Declared]:
    if inputs := getattr(model, "inputs", None):
        return {each.name: each.shape for each in inputs}
    if model.built and (shape := (model.get_build_config() or {}).get("input_shape")):
        shapes = shape if isinstance(shape[0], list | tuple) else [shape]
        return {f"input {number}": [None, *each[1:]] for number, each in enumerate(shapes)}
    kinds = " ".join(type(layer).__name__ for layer in model.layers)
    if isinstance(model, keras.Sequential) and (found := re.search(r"(\d)D", kinds)):
        return {"input": [None] * (int(found[1]) + 2)}
    raise PaddingError("The model is not built. Call it once on an input, and inspect it again.")


def _read(operation: Any, arguments: Any = None) -> KerasLayer:
    """Return a layer, an operation or a model. `arguments` are those of its call in a graph."""
    kind, class_name = _kind(operation), type(operation).__name__
    layer = functools.partial(KerasLayer, operation.name, class_name, kind, _has_layer(operation))
    if isinstance(operation, keras.Function):
        return layer(inside=_graph(operation))
    if isinstance(operation, keras.Sequential):
        return layer(inside=list(map(_read, operation.layers)))
    if kind in WRAPPERS:
        return layer(inside=_read(operation.layer))
    if not keras_layers.rule_for(kind):
        return layer(trace=functools.partial(_traced, operation, arguments))
    built = operation.get_build_config() if isinstance(operation, keras.Layer) else None
    return layer({**(built or {}), **vars(operation)})  # its attributes have its config's names


def _has_layer(operation: Any) -> bool:
    """Return whether an operation is a convolution or a pool, or has one inside it."""
    inner = operation._flatten_layers() if isinstance(operation, keras.Layer) else [operation]
    return any(keras_layers.is_layer(type(each).__name__) for each in inner)


def _graph(function: Any) -> Graph:
    """Return the calls that make a function's outputs."""
    places = {id(x): (0, index) for index, x in enumerate(function.inputs)}
    steps = []
    for _depth, nodes in sorted(function._nodes_by_depth.items(), reverse=True):
        for node in (each for each in nodes if not each.is_input):
            layer = _read(node.operation, (node.arguments.args, node.arguments.kwargs))
            steps.append((layer, [places[id(x)] for x in node.input_tensors]))
            places |= {id(y): (len(steps), index) for index, y in enumerate(node.outputs)}
    return Graph(steps, [places[id(y)] for y in function.outputs])


def _kind(operation: Any) -> str:
    """Return the name of the class of Keras's own whose `call` it has, or ""."""
    owner = next(each for each in type(operation).__mro__ if "call" in vars(each))
    own = [each for each in type(operation).__mro__ if each.__module__.startswith("keras.src.")]
    is_custom = (
        owner not in own or "applications" in owner.__module__ or owner is keras.layers.Lambda
    )
    return "" if is_custom else own[0].__name__


def _traced(operation: Any, arguments: Any, inputs: Sequence[Tensor]) -> Graph | list[Shape] | None:
    """Return the graph of what a custom layer does, or the shapes that one of Keras's own gives.

    It is None if that would hide a convolution or build the layer, or if the layer's code fails.
    """
    is_keras_own = bool(_kind(operation))
    if _has_layer(operation) if is_keras_own else not getattr(operation, "built", True):
        return None
    symbols = [keras.KerasTensor(x.shape) for x in inputs]
    if arguments is None:
        args, kwargs = [symbols[0] if len(symbols) == 1 else symbols], {}
    else:
        unused = iter(symbols)
        flat = keras.tree.flatten(arguments)
        flat = [next(unused) if isinstance(each, keras.KerasTensor) else each for each in flat]
        args, kwargs = keras.tree.pack_sequence_as(arguments, flat)
    try:
        outputs = (operation if is_keras_own else operation.call)(*args, **kwargs)
        function = keras.Function(symbols, keras.tree.flatten(outputs))
    except Exception:  # it may need real values, or one backend
        return None
    return [each.shape for each in function.outputs] if is_keras_own else _graph(function)
