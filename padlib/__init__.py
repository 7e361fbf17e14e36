"""Convolution padding by TensorFlow's rules, written to be read.

>>> same_padding(n=6, k=3, s=2)
(0, 1)
>>> conv([1, 2, 3, 4], [1, 1, 1], strides=2, padding="same")
array([6, 7])

Start reading at `padlib.geometry`. Pictures are in `padlib.drawing` and sliders in
`padlib.widgets`; `import padlib` alone loads nothing but NumPy.
"""

from padlib.arrays.convolution import conv
from padlib.arrays.padding import pad
from padlib.derivation import derive
from padlib.errors import PaddingError
from padlib.geometry import (
    same_output_size,
    same_padding,
    same_total_padding,
    split_padding,
    valid_output_size,
)

__all__ = [
    "PaddingError",
    "conv",
    "derive",
    "pad",
    "same_output_size",
    "same_padding",
    "same_total_padding",
    "split_padding",
    "valid_output_size",
]
