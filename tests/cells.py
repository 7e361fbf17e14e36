"""Run an answer as a notebook would, so that Python knows its source."""

import itertools
import linecache
import math

import numpy as np

import padlib
from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import PUBLIC_SEED, packaged_key
from padgrade.student.checking import checked
from padlib.frameworks import like_torch

_numbers = itertools.count()


def run_cells(*sources):
    variables = {"__name__": "__main__", "np": np, "math": math, "padlib": padlib, "F": like_torch}
    for source in sources:
        name = f"<cell {next(_numbers)}>"
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        exec(compile(source, name, "exec"), variables)
    return variables


def verdict_on(name, *sources):
    """What `check` would show, after these cells."""
    return checked(packaged_key(BUILT_IN[name], PUBLIC_SEED), run_cells(*sources)[name])


def changed(source, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


CONV1D = """def conv1d(x, w, s, padding):
    k = len(w)
    if padding == "SAME":
        x = np.pad(x, padlib.same_padding(len(x), k, s))
    m = (len(x) - k) // s + 1
    y = np.zeros(m)
    for j in range(m):
        y[j] = np.sum(x[j * s : j * s + k] * w)
    return y
"""
CONV2D = """def conv2d(image, kernel, strides, padding):
    (kh, kw), (sh, sw) = kernel.shape, strides
    if padding == "SAME":
        rows = padlib.same_padding(image.shape[0], kh, sh)
        columns = padlib.same_padding(image.shape[1], kw, sw)
        image = np.pad(image, [rows, columns])
    y = np.zeros(((image.shape[0] - kh) // sh + 1, (image.shape[1] - kw) // sw + 1))
    for i, j in np.ndindex(y.shape):
        y[i, j] = np.sum(image[i * sh : i * sh + kh, j * sw : j * sw + kw] * kernel)
    return y
"""
