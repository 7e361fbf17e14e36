"""The figures of `padlib.drawing` with sliders, and questions to practise on."""

from padlib.widgets.quiz import practice
from padlib.widgets.sliders import (
    case_split,
    compare,
    convolution,
    dilation,
    network,
    pooling,
    sliding_window,
    staircase,
    transposed,
    weight_gradient,
)

__all__ = [
    "case_split",
    "compare",
    "convolution",
    "dilation",
    "network",
    "pooling",
    "practice",
    "sliding_window",
    "staircase",
    "transposed",
    "weight_gradient",
]
