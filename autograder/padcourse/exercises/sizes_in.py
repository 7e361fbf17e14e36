"""The n, k and s in a case of any lesson's exercise, whatever its arguments are called."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring.model import Case


class Sizes(NamedTuple):
    """Each of n, k and s has one entry for each spatial axis, or none if the case lacks it."""

    n: tuple[int, ...]
    k: tuple[int, ...]
    s: tuple[int, ...]
    given: dict[str, Any]  # the arguments, by name

    @property
    def is_plain(self) -> bool:
        """With a single cell or a single tap, most faults look alike."""
        return 1 not in (*self.n, *self.k)


def sizes_in(parameters: Sequence[str], case: Case) -> Sizes:
    """Return the sizes in a case.

    >>> sizes_in(["x", "w", "s"], (np.ones(5), np.ones(3), 2))[:3]
    ((5,), (3,), (2,))
    """
    given = dict(zip(parameters, case, strict=True))

    def first(*names: str, spatial: slice = slice(None)) -> tuple[int, ...]:
        value = next((given[name] for name in names if name in given), ())
        if isinstance(value, np.ndarray):
            return tuple(value.shape[spatial] if value.ndim == 4 else value.shape)
        return value if isinstance(value, tuple) else (value,)

    if layers := given.get("layers"):
        kernels, strides, _paddings = zip(*layers, strict=True)
        return Sizes(first("n"), (max(kernels),), (max(strides),), given)
    n = first("n", "m", "x", "image", "shape", "d_padded", spatial=slice(1, 3))
    k = first("k", "w", "kernel", "kernel_size", spatial=slice(2))
    return Sizes(n, k, first("s", "strides"), given)
