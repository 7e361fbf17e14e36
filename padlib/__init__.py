"""Convolution padding by TensorFlow's rules, written to be read.

>>> same_padding(n=6, k=3, s=2)
(0, 1)
>>> conv([1, 2, 3, 4], [1, 1, 1], strides=2, padding="same")
array([6, 7])

Start reading at `padlib.geometry`. Pictures are in `padlib.drawing` and sliders in
`padlib.widgets`; `import padlib` alone loads nothing but NumPy.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from padlib.arrays.convolution import conv
from padlib.arrays.gradients import conv_grad_w, conv_grad_x, conv_transpose
from padlib.arrays.padding import pad
from padlib.arrays.pooling import avg_pool, avg_pool_grad, max_pool, max_pool_grad
from padlib.derivation import derive
from padlib.errors import PaddingError
from padlib.geometry import (
    same_output_size,
    same_padding,
    same_total_padding,
    split_padding,
    valid_output_size,
)
from padlib.language import set_language

__all__ = [
    "PaddingError",
    "avg_pool",
    "avg_pool_grad",
    "conv",
    "conv_grad_w",
    "conv_grad_x",
    "conv_transpose",
    "derive",
    "frameworks",
    "max_pool",
    "max_pool_grad",
    "networks",
    "pad",
    "same_output_size",
    "same_padding",
    "same_total_padding",
    "set_language",
    "split_padding",
    "valid_output_size",
]

if TYPE_CHECKING:
    from padlib import frameworks, networks
else:

    def __getattr__(name: str) -> ModuleType:
        """Import a subpackage when it is first used, so that `import padlib` is quick."""
        if name in ("drawing", "frameworks", "networks", "photo", "sheet", "widgets"):
            return importlib.import_module(f"padlib.{name}")
        raise AttributeError(f"module 'padlib' has no attribute {name!r}")
