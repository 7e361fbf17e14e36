"""Tensors that have a shape and a history but no values, and the operations between layers.

An *axis* is one of the spatial axes of the network's input. A *dim* is a place in a tensor's shape.
Each framework's reader turns its own operations into these.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from padlib.language import _
from padlib.networks.links import BROADCAST, Blocks, Copies, Interpolation, Link, Window
from padlib.networks.rows import Row, by

Shape = tuple[int, ...]
Pair = tuple[int, int]


class Stop(Exception):
    """An operation cannot be followed. The message is a sentence about "it"."""


class Unknown(Stop):
    """padlib cannot tell what the operation gives."""

    @classmethod
    def operation(cls, name: str) -> Self:
        """Return the stop for an operation that has no rule."""
        return cls(_("padlib does not know the operation {name}.").format(name=name))

    @classmethod
    def size(cls, name: str) -> Self:
        """Return the stop for an operation whose framework cannot give its shape."""
        return cls(_("padlib cannot tell the size that {name} gives here.").format(name=name))


class Unreadable(Unknown):
    """The operation's settings make no sense for its input."""


class FixedSize(Stop):
    """The operation was made for an input of another size, as a classifier's head often is."""


class Misfit(Stop):
    """Branches do not meet, or a window does not fit, on these axes."""

    def __init__(self, message: str, axes: Iterable[int | None]) -> None:
        super().__init__(message)
        self.axes = set(axes)


class TooSmall(Misfit):
    """A window does not fit, and would not at any smaller size."""


class Dim(NamedTuple):
    """One entry of a tensor's shape."""

    length: int
    axis: int | None = None  # that it runs along
    padding: Pair = (0, 0)  # how many of its cells a separate pad layer added


class Source(NamedTuple):
    """A tensor that another was made from. An axis with no link is copied cell for cell."""

    tensor: "Tensor"
    links: Mapping[int, Link] = {}


@dataclass(eq=False, repr=False)
class Tensor:
    """An input, a constant, or what an operation gives."""

    dims: Sequence[Dim]
    sources: Sequence[Source] = ()
    is_constant: bool = False  # it does not depend on any input
    is_followed: bool = True  # the links say which input cells each of its cells depends on
    name: str = ""  # of the operation that made it
    row: Row | None = None  # if that is a layer
    row_axes: Sequence[int | None] = ()  # that the layer slides along
    order: int = field(default_factory=itertools.count().__next__)

    @property
    def shape(self) -> Shape:
        return tuple(dim.length for dim in self.dims)

    def length(self, axis: int) -> int:
        """Return its cells along an axis. One that has been pooled away counts as one cell."""
        return next((dim.length for dim in self.dims if dim.axis == axis), 1)


def constant(shape: Iterable[int]) -> Tensor:
    """Return a tensor that no input affects, such as a weight."""
    return Tensor([Dim(length) for length in shape], is_constant=True)


def made_from(sources: Iterable[Source], dims: Sequence[Dim], is_followed: bool = True) -> Tensor:
    """Return the result of an operation."""
    varying = [source for source in sources if not source.tensor.is_constant]
    is_followed = is_followed and all(source.tensor.is_followed for source in varying)
    return Tensor(dims, varying, not varying, is_followed or not varying)


def mixed(inputs: Iterable[Tensor], shape: Iterable[int]) -> Tensor:
    """Return a result whose shape is known, but not which cells each of its cells depends on."""
    return made_from(map(Source, inputs), [Dim(length) for length in shape], is_followed=False)


def cell_by_cell(x: Tensor) -> Tensor:
    """Return the result of an activation, a normalisation or the like."""
    return made_from([Source(x)], x.dims)


def linked(x: Tensor, changes: Mapping[int, tuple[Dim, Link]]) -> Tensor:
    """Return `x` with some of its dims changed, each by a link."""
    dims, links = list(x.dims), {}
    for index, (dim, link) in changes.items():
        dims[index] = dim
        if dim.axis is not None:
            links[dim.axis] = link
    return made_from([Source(x, links)], dims)


def across(x: Tensor, index: int, *lengths: int) -> Tensor:
    """Return `x` with one dim mixed into others, as its channels are by a dense layer."""
    index %= len(x.dims)
    dims = [*x.dims[:index], *map(Dim, lengths), *x.dims[index + 1 :]]
    return made_from([Source(x)], dims, x.dims[index].axis is None or x.shape[index] == 1)


def embedded(indices: Tensor, shape: Iterable[int]) -> Tensor:
    """Return what is looked up for each cell, which has this shape."""
    return made_from([Source(indices)], [*indices.dims, *map(Dim, shape)])


def merged(tensors: Sequence[Tensor]) -> Tensor:
    """Return the result of adding tensors, or the like, with NumPy's broadcasting.

    >>> merged([constant([2, 1]), constant([3])]).shape
    (2, 3)
    """
    rank = max(len(x.dims) for x in tensors)
    columns = list(
        zip(*([Dim(1)] * (rank - len(x.dims)) + [*x.dims] for x in tensors), strict=True)
    )
    if clashes := [column for column in columns if len({d.length for d in column} - {1}) > 1]:
        raise _do_not_meet(tensors, clashes)
    return _joined(tensors, columns)


def concatenated(tensors: Sequence[Tensor], index: int) -> Tensor:
    """Return the tensors end to end along a dim. Constants at the ends of an axis are padding."""
    columns: list[Sequence[Dim]] = list(zip(*(x.dims for x in tensors), strict=True))
    lengths = [dim.length for dim in columns[index]]
    axis = next((dim.axis for dim in columns[index] if dim.axis is not None), None)
    columns[index] = [Dim(sum(lengths), axis)] * len(tensors)
    if clashes := [column for column in columns if len({d.length for d in column}) > 1]:
        raise _do_not_meet(tensors, clashes)
    varying = [place for place, x in enumerate(tensors) if not x.is_constant]
    if axis is not None and len(varying) == 1:
        [place] = varying
        return padded(tensors[place], {index: (sum(lengths[:place]), sum(lengths[place + 1 :]))})
    return _joined(tensors, columns, is_followed=axis is None)


def _joined(
    tensors: Sequence[Tensor], columns: Sequence[Sequence[Dim]], is_followed: bool = True
) -> Tensor:
    """Return what the tensors make together. A column has each one's part in one of its dims."""
    dims = []
    for column in columns:
        length = next((dim.length for dim in column if dim.length != 1), 1)
        axes = {dim.axis for dim in column} - {None}
        is_followed = is_followed and len(axes) < 2
        pads = [d.padding for d in column if d.axis is not None and d.length == length] or [(0, 0)]
        shared = min(before for before, _after in pads), min(after for _before, after in pads)
        dims.append(Dim(length, next(iter(axes), None), shared))
    lengths = {dim.axis: dim.length for dim in dims if dim.axis is not None}
    is_followed = is_followed and len(lengths) == sum(dim.axis is not None for dim in dims)
    sources = (
        Source(x, {axis: BROADCAST for axis, n in lengths.items() if x.length(axis) != n})
        for x in tensors
    )
    return made_from(sources, dims, is_followed)


def _do_not_meet(tensors: Sequence[Tensor], clashes: Sequence[Sequence[Dim]]) -> Stop:
    axes = {dim.axis for column in clashes for dim in column} - {None}

    def described(x: Tensor) -> str:
        spatial = [dim.length for dim in x.dims if dim.axis is not None]
        size = by(spatial if axes and spatial else x.shape)
        return _("{size} from {name}").format(size=size, name=x.name or _("a constant"))

    sizes = _(", ").join(map(described, tensors))
    return Misfit(_("Its branches do not meet: it is given {sizes}.").format(sizes=sizes), axes)


def padded(x: Tensor, pairs: Mapping[int, Pair], mode: str = "constant") -> Tensor:
    """Return `x` with `(before, after)` added to some dims, in one of `np.pad`'s modes.

    A negative amount crops.

    >>> padded(constant([5]), {0: (2, -1)}).dims
    [Dim(length=6, axis=None, padding=(2, 0))]
    """
    changes: dict[int, tuple[Dim, Link]] = {}
    for index, (before, after) in pairs.items():
        if min(before, after) < 0:
            x = sliced(x, index, slice(max(-before, 0), min(after, 0) or None))
        (length, axis, earlier), before, after = x.dims[index], max(before, 0), max(after, 0)
        if mode == "reflect" and max(before, after) >= max(length, 1):
            words = _("It must reflect {cells} cells, and its input is down to {n}.")
            raise Misfit(words.format(cells=max(before, after), n=length), [axis])
        dim = Dim(before + length + after, axis, (earlier[0] + before, earlier[1] + after))
        changes[index] = (
            dim,
            Window(1, 1, 1, before) if mode == "constant" else Copies(before, mode),
        )
    return linked(x, changes)


def sliced(x: Tensor, index: int, part: slice) -> Tensor:
    """Return a slice of one dim."""
    length, axis, (before, after) = x.dims[index]
    cells = range(length)[part]
    if cells.step < 0:
        dims = list(x.dims)
        dims[index] = Dim(len(cells), axis)
        return made_from([Source(x)], dims, is_followed=axis is None)
    pads = len(range(cells.start, min(before, cells.stop), cells.step))
    real = len(range(cells.start, min(length - after, cells.stop), cells.step)) - pads
    dim = Dim(len(cells), axis, (pads, len(cells) - pads - real))
    return linked(x, {index: (dim, Window(1, cells.step, 1, -cells.start))})


def split(x: Tensor, index: int, lengths: Iterable[int]) -> list[Tensor]:
    """Return `x` cut along one dim into parts of these lengths."""
    ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [sliced(x, index, slice(start, stop)) for start, stop in ends]


def resized(x: Tensor, shape: Sequence[int], taps: int = 1, rule: str = "half_pixel") -> Tensor:
    """Return `x` interpolated to a new shape. `rule` places the outputs, and has ONNX's name."""
    changes: dict[int, tuple[Dim, Link]] = {}
    for index, (dim, length) in enumerate(zip(x.dims, shape, strict=True)):
        if length == dim.length:
            continue
        if min(length, dim.length) < 1:
            raise Misfit(_("It would resize to nothing."), [dim.axis])
        scale = dim.length / length
        if rule == "align_corners":
            scale = (dim.length - 1) / max(length - 1, 1)
        offset = 0 if rule in ("asymmetric", "align_corners") else (scale - 1) / 2
        nearest = 0.5 if taps == 1 and rule != "asymmetric" else 0
        changes[index] = Dim(length, dim.axis), Interpolation(scale, offset + nearest, taps)
    return linked(x, changes)


def shuffled(x: Tensor, block: int) -> Tensor:
    """Return (..., channels, rows, columns) with its channels moved out into blocks of cells."""
    *batch, channels, rows, columns = x.shape
    grown = resized(x, (*batch, channels, rows * block, columns * block))
    return across(grown, -3, channels // block**2)


def unshuffled(x: Tensor, block: int) -> Tensor:
    """Return (..., channels, rows, columns) with blocks of cells moved into its channels."""
    if odd := [dim.axis for dim in x.dims[-2:] if dim.length % block]:
        words = _("It needs whole blocks of {block}, and is given {size}.")
        raise Misfit(words.format(block=block, size=by(x.shape[-2:])), odd)
    link = Window(block, block, 1, 0)
    changes = {i: (Dim(x.shape[i] // block, x.dims[i].axis), link) for i in (-2, -1)}
    return across(linked(x, changes), -3, x.shape[-3] * block**2)


def reduced(x: Tensor, indices: Iterable[int], keep: bool) -> Tensor:
    """Return a mean or the like over some dims, which stay with one cell if they are kept."""
    chosen = {index % len(x.dims) for index in indices}
    y = linked(x, {i: (Dim(1, x.dims[i].axis), Blocks(x.shape[i], 1)) for i in chosen})
    return y if keep else without(y, chosen)


def without(x: Tensor, indices: Iterable[int]) -> Tensor:
    """Return `x` less some dims that have one cell."""
    gone = set(indices)
    return made_from([Source(x)], [dim for index, dim in enumerate(x.dims) if index not in gone])


def permuted(x: Tensor, order: Iterable[int]) -> Tensor:
    """Return `x` with its dims in another order."""
    pairs = zip(order, x.dims, strict=True)
    return made_from([Source(x)], [x.dims[index] for index, _each in pairs])


def reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Return `x` in a shape that may have one -1. An axis is followed if it stays whole.

    >>> reshaped(Tensor([Dim(6), Dim(5, axis=0)]), [2, -1, 5]).dims[-1]
    Dim(length=5, axis=0, padding=(0, 0))
    """
    count, rest = math.prod(x.shape), abs(math.prod(shape))
    lengths = [count // max(rest, 1) if length == -1 else length for length in shape]
    if math.prod(lengths) != count:
        words = _("It was made for another input size: it cannot reshape {given} to {wanted}.")
        raise FixedSize(words.format(given=x.shape, wanted=tuple(shape)))
    # A dim stays whole if as many values lie before it as did.
    whole = {
        (math.prod(x.shape[:index]), dim.length): dim
        for index, dim in enumerate(x.dims)
        if dim.axis is not None and dim.length > 1
    }
    dims = [whole.pop((math.prod(lengths[:i]), n), Dim(n)) for i, n in enumerate(lengths)]
    return made_from([Source(x)], dims, is_followed=not whole)
