"""The calls that are given a (before, after) pair. Those that take none are asked too."""

import itertools

from recorder import adapters
from recorder.geometry import Probe, SignalProbe, Size

PAIRS = ((0, 1), (1, 0), (1, 1), (1, 2), (3, 0), (0, 4), (5, 2))
ONE_PAIR = ((1, 2),)
SIZES = [
    Size(*size) for size in itertools.product((1, 2, 3, 4, 7, 12), range(1, 6), (1, 2, 3), (1, 2))
]
PROBES = (
    Probe("tf", "conv", PAIRS, adapters.tf_conv2d),
    Probe("tf", "max_pool", PAIRS, adapters.tf_max_pool2d, dilated=False),
    Probe("jax", "conv", PAIRS, adapters.jax_conv),
    Probe("torch", "conv", PAIRS, adapters.torch_conv),
    Probe("torch", "max_pool", PAIRS, adapters.torch_max_pool),
    Probe("torch", "max_pool_ceil", PAIRS, adapters.torch_max_pool),
    Probe("onnxruntime", "conv", PAIRS, adapters.ort_conv),
    Probe("onnxruntime", "max_pool", PAIRS, adapters.ort_max_pool),
    Probe("onnxruntime", "max_pool_ceil", PAIRS, adapters.ort_max_pool),
    Probe("keras", "conv", ONE_PAIR, adapters.keras_conv),
    Probe("tf", "conv3d", ONE_PAIR, adapters.tf_conv3d, dilated=False),
    Probe("tf", "max_pool3d", ONE_PAIR, adapters.tf_max_pool3d, dilated=False),
    SignalProbe("scipy", "correlate", ONE_PAIR, adapters.scipy_correlate),
    SignalProbe("scipy", "correlate2d", ONE_PAIR, adapters.scipy_correlate2d),
    SignalProbe("scipy", "convolve2d", ONE_PAIR, adapters.scipy_convolve2d),
    SignalProbe("numpy", "convolve", ONE_PAIR, adapters.numpy_convolve),
)
