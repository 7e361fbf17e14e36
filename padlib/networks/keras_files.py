"""Read a saved Keras model, from its JSON alone. Keras is not imported, and nothing is run."""

import functools
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from padlib.errors import PaddingError
from padlib.networks import keras_layers
from padlib.networks.following import Declared, Pass
from padlib.networks.keras_graphs import WRAPPERS, Graph, KerasLayer, Place, follow
from padlib.networks.tensors import Tensor

MAX_CONFIG = 50_000_000  # bytes
MODELS = ("Functional", "Model", "Sequential")

Saved = Mapping[str, Any]  # a layer or a model: its class's name, and its config
Source = tuple[str, int, int]  # of a tensor: its layer, which call of that, and which result


def load_config(path: Path) -> Any:
    """Return the architecture in a `.keras` or an HDF5 file."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive, archive.open("config.json") as file:
                return json.loads(file.read(MAX_CONFIG))
        import h5py

        with h5py.File(path) as stored:
            return json.loads(stored.attrs["model_config"])
    except KeyError:
        raise PaddingError(
            f"{path} has no architecture in it, and may hold weights alone. Build the model in "
            "Python and inspect that, or save it with model.save('model.keras')."
        ) from None
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise _damaged(path) from None


def _damaged(path: Path) -> PaddingError:
    return PaddingError(
        f"{path} is not a whole Keras model. It may be cut short or damaged, or be a Git LFS "
        "pointer or a web page. Download or save it again."
    )


class KerasFile:
    """A saved Keras model, as a `following.Model`."""

    channels_first = False

    def __init__(self, path: Path) -> None:
        self.path, saved = path, load_config(path)
        try:
            if _kind(saved) not in MODELS:
                raise PaddingError(
                    f"{path} holds a {saved['class_name']}, whose layers are joined by its "
                    "own code. Load the model in Python, and inspect that."
                )
            self.inputs, self.model = _input_shapes(saved), _read(saved)
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise _damaged(path) from None

    def follow(self, inputs: Mapping[str, Tensor], so_far: Pass) -> None:
        try:
            follow(self.model, [inputs.get(name) for name in self.inputs], so_far)
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise _damaged(self.path) from None


def _kind(saved: Saved) -> str:
    """Return the name of a class of Keras's own, or "" for one that only shares its name."""
    is_own = str(saved.get("module", "keras")).partition(".")[0] in ("keras", "tf_keras")
    return str(saved["class_name"]) if is_own else ""


def _layers(model: Saved) -> list[Saved]:
    config = model["config"]
    return list(config if isinstance(config, list) else config["layers"])


def _name(layer: Saved) -> str:
    config = layer["config"] if isinstance(layer["config"], dict) else {}  # see `_layers`
    return str(layer.get("name") or config.get("name") or layer["class_name"])


def _input_shapes(model: Saved) -> dict[str, Declared]:
    layers = _layers(model)
    if _kind(model) == "Sequential":
        if _kind(layers[0]) in MODELS:
            return _input_shapes(layers[0])
        first = layers[:1]
    else:
        named = {_name(layer): layer for layer in layers}
        first = [named[name] for name, *_rest in _sources(model["config"]["input_layers"])]
    configs = {_name(layer): layer["config"] for layer in first}
    shapes = {n: c.get("batch_shape") or c.get("batch_input_shape") for n, c in configs.items()}
    if None in shapes.values():
        raise PaddingError("The model has no input shape. Build it, and save it again.")
    return shapes


def _sources(value: Any) -> Iterator[Source]:
    """Yield each tensor that is named in some JSON, in the form of Keras 3 or of Keras 2."""
    match value:
        case [str(name), int(call), int(result), *rest]:
            yield name, call, result
            yield from _sources(rest)
        case list() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _sources(item)


def _read(saved: Saved) -> KerasLayer:
    """Return a layer or a model, with all that is inside it."""
    kind = _kind(saved)
    layer = functools.partial(KerasLayer, _name(saved), saved["class_name"], kind)
    if kind == "Sequential":
        layers = list(map(_read, _layers(saved)))
        return layer(any(each.may_have_rows for each in layers), inside=layers)
    if kind in MODELS:
        graph = _graph(saved)
        return layer(any(each.may_have_rows for each, _places in graph.steps), inside=graph)
    if kind in WRAPPERS:
        wrapped = _read(saved["config"]["layer"])
        return layer(wrapped.may_have_rows, inside=wrapped)
    config = _plain({**(saved.get("build_config") or {}), **saved["config"]})
    return layer(keras_layers.is_layer(kind) or not keras_layers.rule_for(kind), config)


def _graph(model: Saved) -> Graph:
    """Put the calls of a model's layers in order."""
    layers, outputs = _layers(model), list(_sources(model["config"]["output_layers"]))
    waiting = [
        (layer, list(_sources(node)))
        for saved, layer in zip(layers, map(_read, layers), strict=True)
        for node in saved["inbound_nodes"]
    ]
    # A model's own inputs count as its first call, in all but its list of calls.
    named = outputs + [source for _layer, sources in waiting for source in sources]
    first_call = {name: call for name, call, _result in sorted(named, reverse=True)}
    # For each call of each layer so far, the place of its first result.
    made: dict[str, list[Place]] = {_name(layer): [] for layer in layers}
    for index, (name, _call, _result) in enumerate(_sources(model["config"]["input_layers"])):
        made[name] = [(0, index)]

    def is_made(source: Source) -> bool:
        name, call, _result = source
        return call - first_call[name] < len(made[name])

    def place_of(source: Source) -> Place:
        name, call, result = source
        step, first = made[name][call - first_call[name]]
        return step, first + result

    steps: list[tuple[KerasLayer, list[Place]]] = []
    while waiting:  # a shared layer's later calls may need layers that are listed after it
        later: list[tuple[KerasLayer, list[Source]]] = []
        for layer, sources in waiting:
            if (later and later[-1][0] is layer) or not all(map(is_made, sources)):
                later.append((layer, sources))
            else:
                steps.append((layer, list(map(place_of, sources))))
                made[layer.name].append((len(steps), 0))
        if len(later) == len(waiting):
            raise LookupError
        waiting = later
    return Graph(steps, list(map(place_of, outputs)))


def _plain(value: Any) -> Any:
    """Return a config with its tuples, which Keras marks, as lists."""
    match value:
        case {"class_name": "__tuple__", "config": {"value": items}}:
            return _plain(items)
        case {"class_name": "__tuple__", "items": items}:
            return _plain(items)
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return list(map(_plain, value))
    return value
