"""Where the windows lie. Every operation takes them here, and every gradient returns here."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from padlib import geometry
from padlib.arrays.arguments import (
    Amounts,
    Array,
    Pairs,
    PerAxis,
    padding_pairs,
    per_axis,
    yes_or_no,
)
from padlib.arrays.limits import require_room
from padlib.errors import PaddingError


class Meeting(NamedTuple):
    """Some windows, and real cells that they read: a slice for each axis."""

    windows: tuple[slice, ...]
    cells: tuple[slice, ...]


@dataclass(frozen=True)
class Windows:
    """One entry for each spatial axis. Tap j of window o reads cell o*s + j*d - before.

    >>> windows = Windows.place([4], kernel=3, strides=2, padding="same")
    >>> windows.take(np.array([[[1], [2], [3], [4]]]))[0, ..., 0]
    array([[1, 2, 3],
           [3, 4, 0]])
    """

    sizes: Sequence[int]
    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Pairs
    out: Sequence[int]

    @classmethod
    def place(
        cls,
        sizes: Sequence[int],
        kernel: PerAxis,
        strides: PerAxis,
        padding: str | Amounts,
        dilations: PerAxis = 1,
        ceil_mode: bool = False,
    ) -> "Windows":
        """Check the arguments, and work out the padding and the number of windows."""
        ceil_mode = yes_or_no("ceil_mode", ceil_mode)
        kernel = per_axis("kernel", kernel, len(sizes))
        strides = per_axis("strides", strides, len(sizes))
        dilations = per_axis("dilations", dilations, len(sizes))
        pairs = padding_pairs(padding, sizes, kernel, strides, dilations)
        out = []
        for axis, (n, k, s, d) in enumerate(zip(sizes, kernel, strides, dilations, strict=True)):
            out.append(geometry.output_size(n, k, s, d, *pairs[axis], ceil_mode))
            if out[-1] < 1:
                raise PaddingError(
                    f"No window fits on spatial axis {axis}: the kernel spans "
                    f"{geometry.span(k, d)} cells, and the input has {n + sum(pairs[axis])} with "
                    "its padding. Use more padding or a smaller kernel."
                )
        return cls(sizes, kernel, strides, dilations, pairs, out)

    @functools.cached_property
    def lines(self) -> list["Windows"]:
        """For each axis, the windows on a signal that is as long as it."""
        numbers = (self.sizes, self.kernel, self.strides, self.dilations, self.padding, self.out)
        return [Windows(*([each] for each in axis)) for axis in zip(*numbers, strict=True)]

    def phases(self) -> Iterator[tuple[slice, slice, "Windows"]]:
        """Split the last axis into parts with stride 1: every s-th tap reads every s-th cell.

        Yields those taps, those cells, and the windows on them.

        >>> cells = [1, 2, 3, 4, 5]
        >>> [(cells[own], part.kernel) for _, own, part in Windows.place([5], 3, 2, 0).phases()]
        [([1, 3, 5], [2]), ([2, 4], [1])]
        """
        n, k, s, d = self.sizes[-1], self.kernel[-1], self.strides[-1], self.dilations[-1]
        for first in range(min(k, s)):
            taps = len(range(first, k, s))
            length = geometry.covered(self.out[-1], taps, 1, d)
            real, cells = tap_meets(first * d - self.padding[-1][0], n, s, length)
            part = replace(
                self,
                sizes=[*self.sizes[:-1], real.stop - real.start],
                kernel=[*self.kernel[:-1], taps],
                strides=[*self.strides[:-1], 1],
                padding=[*self.padding[:-1], (min(real.start, length), 0)],
            )
            yield slice(first, k, s), cells, part

    @functools.cached_property
    def tap_by_tap(self) -> list[Meeting]:
        """Where each tap meets the input, with nothing padded. The taps are in reading order.

        >>> Windows.place([5], kernel=3, strides=2, padding=1).tap_by_tap[0]
        Meeting(windows=(slice(1, 3, None),), cells=(slice(1, 5, 2),))
        """
        numbers = (self.sizes, self.kernel, self.strides, self.dilations, self.padding, self.out)
        along_axes = [
            [tap_meets(j * d - before, n, s, out) for j in range(k)]
            for n, k, s, d, (before, _), out in zip(*numbers, strict=True)
        ]
        return [Meeting(*zip(*tap, strict=True)) for tap in itertools.product(*along_axes)]

    @functools.cached_property
    def window_by_window(self) -> list[Meeting]:
        """The real cells of each window on a signal.

        >>> Windows.place([5], kernel=3, strides=2, padding=1).window_by_window[1]
        Meeting(windows=(slice(1, 2, None),), cells=(slice(1, 4, 1),))
        """
        (n,), (k,), (s,), (d,) = self.sizes, self.kernel, self.strides, self.dilations
        starts = (o * s - self.padding[0][0] for o in range(self.out[0]))
        cells = (tap_meets(start, n, d, k)[1] for start in starts)
        return [Meeting((slice(o, o + 1),), (own,)) for o, own in enumerate(cells)]

    def take(self, x: Array, fill: float = 0, dtype: DTypeLike | None = None) -> Array:
        """Pad (batch, *spatial, channels), and view it as (batch, *out, *kernel, channels)."""
        places = zip(self.sizes, self.padding, strict=True)
        real = [slice(before, before + n) for n, (before, _) in places]
        # Room for the input and for every window, which `ceil_mode` may push past the padding.
        covered = map(geometry.covered, self.out, self.kernel, self.strides, self.dilations)
        lengths = [max(cells.stop, end) for cells, end in zip(real, covered, strict=True)]
        if lengths == list(self.sizes):  # no window reads any padding
            return self._view(np.ascontiguousarray(x, dtype))
        shape, dtype = (len(x), *lengths, x.shape[-1]), dtype or x.dtype
        require_room("The padded input", shape, dtype)
        padded = np.full(shape, fill, dtype) if fill else np.zeros(shape, dtype)
        padded[:, *real] = x
        return self._view(padded)

    def spread(self, shares: Iterable[Array], dx: Array) -> None:
        """`take` backwards: fill `dx` with the sum of a (batch, *out, channels) for each tap."""
        dx.fill(0)
        for (windows, cells), share in zip(self.tap_by_tap, shares, strict=True):
            dx[:, *cells] += share[:, *windows]  # under one tap no two windows meet

    def _view(self, padded: Array) -> Array:
        image, *spatial, channel = padded.strides
        counts, steps = (*self.out, *self.kernel), (*self.strides, *self.dilations)
        each_axis = zip(counts, steps, spatial * 2, strict=True)
        # A step that is never taken may be of any size, too large for NumPy even.
        strides = [step * cell if count > 1 else 0 for count, step, cell in each_axis]
        shape = (len(padded), *counts, padded.shape[-1])
        return np.ndarray(shape, padded.dtype, padded, strides=(image, *strides, channel))


def tap_meets(offset: int, n: int, s: int, out: int) -> tuple[slice, slice]:
    """The windows that have a tap on a real cell, and those cells. Window o reads o*s + offset."""
    first = max(geometry.ceil_div(-offset, s), 0)
    stop = max(min(geometry.ceil_div(n - offset, s), out), first)
    return slice(first, stop), slice(first * s + offset, stop * s + offset, s)
