"""A small photograph to filter."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def photograph() -> NDArray[np.float64]:
    """The astronaut Eileen Collins, as rows, columns and RGB values from 0 to 1.

    The photograph is NASA's and is in the public domain. It was cropped and reduced from the copy
    that scikit-image distributes.

    >>> photograph().shape
    (80, 96, 3)
    """
    with np.load(Path(__file__).with_name("astronaut.npz")) as stored:
        return np.asarray(stored["pixels"], dtype=np.float64) / 255
