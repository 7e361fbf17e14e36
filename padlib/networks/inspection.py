"""`inspect`: every convolution and pool of a real model, at any size of input."""

import contextlib
import html
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from padlib.arrays.arguments import Array, PerAxis, entries, per_axis
from padlib.drawing.figure import Figure
from padlib.drawing.tables import Table, printable
from padlib.drawing.uses import map_of_uses
from padlib.errors import PaddingError
from padlib.language import _
from padlib.networks import layers, paths, rows
from padlib.networks.following import TRIAL_SIZE, Declared, Finished, Model, Pass
from padlib.networks.reading import read_model
from padlib.networks.rows import Row, by
from padlib.networks.tensors import Dim, Shape, Tensor, TooSmall, Unknown

MAX_SIZE = 10**8  # cells on an axis
MAX_MAPPED = 2**22  # cells in all
MAX_TRIES = 300  # of larger sizes, and of smaller ones, in search of some that work
SUGGESTED = 2  # of each
SCROLLED = "max-height:26em;overflow:auto;margin-bottom:1em"


def inspect(model: object, size: PerAxis | None = None, example: object = None) -> "Inspection":
    """Follow an input through an ONNX model, a PyTorch module, a Keras model or a file of one.

    `size` is one number, or one for each spatial axis. By default it is the model's own.
    `example` is what to call a PyTorch module with, if that is not (batch, channels, *size).

    >>> from padlib.networks import RESNET50
    >>> found = inspect(RESNET50, 224)
    >>> found.rows[0].size, found.rows[0].padding_read
    ((112, 112), ((3, 2), (3, 2)))
    >>> found.even_sizes(range(200, 261))
    [225, 257]
    """
    network = _Network(read_model(model, size, example))
    return Inspection(network, network.usual_size() if size is None else network.checked(size))


class _Network:
    """A model, and which dims of which input its layers slide along."""

    def __init__(self, model: Model) -> None:
        self.model, declared = model, model.inputs
        if not any(declared.values()):
            raise PaddingError("The model declares no input with a shape. Export it with one.")
        places = [(name, index) for name in declared for index in range(len(declared[name]))]
        trial = {
            name: _input(shape, {i: places.index((name, i)) for i in range(len(shape))}, TRIAL_SIZE)
            for name, shape in declared.items()
        }
        first = self._follow(trial, lambda so_far: bool(so_far.layers)).layers
        found = sorted(places[axis] for x in first for axis in layers.axes_under(x))
        self.name = found[0][0] if found else max(declared, key=lambda name: len(declared[name]))
        self.shape = declared[self.name]
        usual = range(2, len(self.shape)) if model.channels_first else range(1, len(self.shape) - 1)
        self.dims = [index for _name, index in found] or list(usual)

    def usual_size(self) -> Shape:
        """Return the size that the model declares."""
        lengths = [self.shape[index] for index in self.dims]
        if not all(isinstance(length, int) for length in lengths):
            example = 224 if len(lengths) > 1 else 1000
            raise PaddingError(
                f"The model does not fix its input's size. Give one: size={example}."
            )
        return self.checked([int(length or 0) for length in lengths])

    def checked(self, size: PerAxis) -> Shape:
        """Return a size with an entry for each axis."""
        given = entries(size)
        if (given and len(given) != len(self.dims)) or (given is None and not self.dims):
            raise PaddingError(
                f"size is {reprlib.repr(size)}, and the model's input has {len(self.dims)} spatial "
                "axes. Give a number for each, with no batch and no channels."
            )
        lengths = tuple(per_axis("size", size, len(self.dims)))
        if max(lengths, default=0) > MAX_SIZE:
            raise PaddingError(f"size is {by(lengths)}. Use at most {MAX_SIZE:,} cells on an axis.")
        return lengths

    def at(self, size: Shape, until: Callable[[Pass], bool]) -> tuple[Tensor, Pass]:
        """Return the input at this size, and what became of it."""
        inputs, unsized = {}, []
        axes = {index: axis for axis, index in enumerate(self.dims)}
        for name, shape in self.model.inputs.items():
            is_alike = len(shape) == len(self.shape) and all(
                shape[i] == self.shape[i] for i in axes
            )
            if is_alike:  # such as the second of two images
                sized = [size[axes[i]] if i in axes else n for i, n in enumerate(shape)]
                inputs[name] = _input(sized, axes, 1)
            elif all(isinstance(length, int) for length in shape[1:]):
                inputs[name] = _input(shape, {}, 1)
            else:
                unsized.append((name, Unknown(_("The size of this further input is not known."))))
        so_far = self._follow(inputs, until)
        so_far.stops += unsized
        return inputs[self.name], so_far

    def _follow(self, inputs: dict[str, Tensor], until: Callable[[Pass], bool]) -> Pass:
        so_far = Pass(until)
        for name, x in inputs.items():
            x.name = name
        with contextlib.suppress(Finished):
            self.model.follow(inputs, so_far)
        return so_far


def _input(shape: Declared, axes: dict[int, int], otherwise: int) -> Tensor:
    """Return an input. Where its length is left open it is `otherwise`, and its batch is 1."""
    lengths = (n if isinstance(n, int) else otherwise if i else 1 for i, n in enumerate(shape))
    return Tensor([Dim(length, axes.get(index)) for index, length in enumerate(lengths)])


class Inspection:
    """What `inspect` returns. It prints as a table, and a notebook draws its map too.

    size         The input's size.
    rows         A `Row` for each convolution, transposed convolution and pool that was reached.
    problems     A sentence for each operation that could not be followed.
    is_complete  Whether every layer was reached, and all branches meet.
    """

    def __init__(self, network: _Network, size: Shape) -> None:
        self._network, self.size = network, size
        self._input, self._pass = network.at(size, until=lambda so_far: False)
        self.rows = list(self._rows())
        self.problems = list(map(printable, self._problems()))
        self.is_complete = self._pass.is_complete

    def _rows(self) -> Iterator[Row]:
        reached = self._pass.layers
        fields = {axis: paths.fields(reached, axis) for axis in range(len(self.size))}
        for index, x in enumerate(reached):
            assert x.row
            own = tuple(fields[axis][index] if axis in fields else None for axis in x.row_axes)
            yield replace(x.row, receptive_field=own)

    def _problems(self) -> Iterator[str]:
        first_names = dict[str, str]()
        for name, stop in self._pass.stops:
            first_names.setdefault(str(stop), name)
        for reason, name in first_names.items():
            yield _("Stopped at {name}. {reason}").format(name=name, reason=reason)
        if self._pass.misfits:
            nearest = sorted([*self._nearest(-1), *self._nearest(+1)])
            if sizes := nearest or self._usual_if_it_fits():
                words = _("The nearest input sizes that work: {sizes}.")
                yield words.format(sizes=_(", ").join(map(by, sizes)))
            else:
                yield _("padlib tried larger and smaller inputs, and found none that works.")
        elif self._pass.stops:
            left_out = _("Any layers inside that, or that depend on it, are left out.")
            yield left_out if self._pass.has_skipped else _("No convolution or pool is left out.")
        lost = (x for x in paths.ancestry(self._pass.layers) if not x.is_followed)
        if causes := [x.name for x in lost if all(each.tensor.is_followed for each in x.sources)]:
            words = _("padlib does not follow cells through {name}, so later fields are left out.")
            yield words.format(name=causes[-1])

    def _nearest(self, direction: int) -> Iterator[Shape]:
        """Yield the next sizes at which everything fits. An axis moves only if it must."""
        size, found, axes, step = self.size, 0, self._pass.failing_axes, 1
        if direction < 0 and _too_short(self._pass):
            return
        for _try in range(MAX_TRIES):
            tried = tuple(
                n + direction * step * (a in axes or not axes) for a, n in enumerate(size)
            )
            if min(tried, default=0) < 1 or max(tried) > MAX_SIZE or found == SUGGESTED:
                return
            so_far = self._network.at(tried, until=lambda so_far: bool(so_far.misfits))[1]
            if axes and _too_short(so_far) == axes:  # so is every smaller size: take longer steps
                size, step = tried, 2 * step
            elif step > 1:  # that may have passed the first size that works
                step = 1
            else:
                size = tried
                moved = {axis for axis, n in enumerate(size) if n != self.size[axis]}
                axes = so_far.failing_axes if so_far.misfits else moved
                if _fits(so_far):
                    found += 1
                    yield size

    def _usual_if_it_fits(self) -> list[Shape]:
        with contextlib.suppress(PaddingError):
            size = self._network.usual_size()
            return [size] if _fits(self._network.at(size, until=lambda so_far: False)[1]) else []
        return []

    def working_sizes(self, sizes: Iterable[PerAxis]) -> list[PerAxis]:
        """Return those of the sizes at which every window fits, branches meet and reshapes hold."""
        return self._chosen(sizes, _does_not_run)

    def even_sizes(self, sizes: Iterable[PerAxis]) -> list[PerAxis]:
        """Return those of the sizes at which each layer reads as much padding before as after.

        Every layer must be reached, but a classifier's head may be made for another size.
        """
        return self._chosen(sizes, _is_uneven)

    def _chosen(self, sizes: Iterable[PerAxis], fails: Callable[[Pass], bool]) -> list[PerAxis]:
        def passes(size: PerAxis) -> bool:
            so_far = self._network.at(self._network.checked(size), until=fails)[1]
            if fails(so_far):
                return False
            if so_far.has_skipped and (name := _first_unknown(so_far)):
                raise PaddingError(
                    f"The layers in or after {printable(name)} cannot be followed, so padlib "
                    "cannot tell which sizes suit them. Inspect the parts on each side apart."
                )
            return so_far.is_complete

        if isinstance(sizes, str) or not isinstance(sizes, Iterable):
            raise PaddingError(f"sizes is {sizes!r}. Give several, such as range(200, 261).")
        return list(filter(passes, sizes))

    def uses(self) -> Array:
        """Return how many paths lead from each input cell to the last layers. The most is 1."""
        if math.prod(self.size) > MAX_MAPPED:
            raise PaddingError(
                f"The input is {by(self.size)}, too large to map. Use {MAX_MAPPED:,} cells at most."
            )
        return paths.uses(self._pass.layers, self._input, len(self.size))

    def figure(self) -> Figure:
        """Return the map of `uses`, with its centre marked."""
        return map_of_uses(self.uses())

    def table(self) -> Table:
        """Return the rows as a table."""
        return rows.table(self.rows)

    def summary(self) -> str:
        """Return how many of the layers are uneven, in a sentence."""
        words = _("Input {size}. Layers that read their padding unevenly: {uneven} of {count}.")
        uneven = sum(not row.is_even for row in self.rows)
        return words.format(
            size=by(self.size or self._input.shape), count=len(self.rows), uneven=uneven
        )

    def __repr__(self) -> str:
        return "\n".join([self.table().text(), "", self.summary(), *self.problems])

    def _repr_html_(self) -> str:
        said = [f"<p>{html.escape(self.summary())}</p>"]
        said += [f"<p><b>{html.escape(problem)}</b></p>" for problem in self.problems]
        is_drawn = self.size and math.prod(self.size) <= MAX_MAPPED and self.is_complete
        picture = map_of_uses(uses) if is_drawn and (uses := self.uses()).any() else ""
        table = f'<div style="{SCROLLED}">{self.table().html()}</div>'
        return "".join([*said, table, picture])


def _fits(so_far: Pass) -> bool:
    """Return whether a size works, as far as the model can be followed."""
    return not so_far.misfits and (not so_far.has_skipped or bool(_first_unknown(so_far)))


def _too_short(so_far: Pass) -> set[int | None]:
    """Return the axes on which a window does not fit."""
    return {axis for stop in so_far.misfits if isinstance(stop, TooSmall) for axis in stop.axes}


def _does_not_run(so_far: Pass) -> bool:
    return not all(isinstance(stop, Unknown) for _name, stop in so_far.stops)


def _is_uneven(so_far: Pass) -> bool:
    """Return whether the latest layer is uneven, or something has not fitted."""
    return bool(so_far.misfits) or any(x.row and not x.row.is_even for x in so_far.layers[-1:])


def _first_unknown(so_far: Pass) -> str:
    """Return the name of the first operation that padlib could not follow at any size, or ""."""
    return next((name for name, stop in so_far.stops if isinstance(stop, Unknown)), "")
