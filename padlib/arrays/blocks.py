"""Cut large arrays into blocks that stay in the CPU's cache, and share those among its cores."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from padlib import geometry
from padlib.arrays.arguments import Array

Result = TypeVar("Result")

BLOCK_BYTES = 2**21
SHORT_RUN = 8  # NumPy is slow to go through fewer neighbouring numbers than this
BUFFER = 1024  # numbers; with its usual 8192, NumPy copies rows that it could work on in place
MAX_THREADS = 4  # more would only wait for memory, and for Python's lock


def few_images(*batches: Array) -> list[list[Array]]:
    """Cut batches alike into blocks of whole images. Each entry has one block of every batch."""
    step = max(BLOCK_BYTES // max(batch[0].nbytes for batch in batches), 1)
    starts = range(0, len(batches[0]), step)
    return [[batch[start : start + step] for batch in batches] for start in starts]


def blocks(shape: Sequence[int], bytes_each: int) -> Iterator[tuple[Any, ...]]:
    """Yield indices that cut a grid of items into blocks, in the order of its memory.

    >>> list(blocks((2, 3), bytes_each=BLOCK_BYTES // 2))
    [(0, slice(0, 2, None)), (0, slice(2, 4, None)), (1, slice(0, 2, None)), (1, slice(2, 4, None))]
    """
    most = max(BLOCK_BYTES // bytes_each, 1)
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= most)
    pieces = geometry.ceil_div(shape[axis], most // math.prod(shape[axis + 1 :]))
    step = geometry.ceil_div(shape[axis], pieces)
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def in_parallel(work: Callable[..., Result], *batches: Array) -> list[Result]:
    """Call `work` on each entry of `few_images`, and return the results in order.

    A matrix product uses every core by itself. This is for work that has none.
    """
    parts = few_images(*batches)
    on_error: dict[str, Any] = {**np.geterr(), "call": np.geterrcall()}

    def run(part: list[Array]) -> Result:
        usual = np.setbufsize(BUFFER)
        try:
            with np.errstate(**on_error):  # each thread has settings of its own
                return work(*part)
        finally:
            np.setbufsize(usual)

    if len(parts) == 1 or (threads := _threads()) == 1:
        return list(map(run, parts))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, parts))


def _threads() -> int:
    """Return how many threads to use. OMP_NUM_THREADS limits them, as it does NumPy's own."""
    if sys.platform == "emscripten":  # Python in a browser cannot start any
        return 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(asked) if asked.isdecimal() else os.cpu_count()
    return min(cores or 1, MAX_THREADS)
