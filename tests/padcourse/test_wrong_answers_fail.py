"""No wrong answer passes, and nor does a library's. benchmarks/mutants.py is the full run."""

import re
import subprocess
import sys

import numpy as np
import pytest

import padlib
from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import packaged_key
from padgrade.student.checking import checked
from padlib.language import LANGUAGES
from support import ROOT, SOURCES, blank

pytestmark = pytest.mark.slow

LAYERS = [name for name in BUILT_IN if re.search("conv|pool1d|pool_class|nchw", name)]


def mutants(*options):
    command = [sys.executable, ROOT / "benchmarks/mutants.py", *map(str, options)]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return int(re.search(r"wrong: (\d+)", ran.stdout)[1])


def test_no_wrong_mutant_of_a_pool_or_a_convolution_passes():
    names = ["conv1d", "max_pool1d", "avg_pool1d"]
    assert mutants("solutions", "--only", *names, "--seeds", 0, "--each", 1, "--cases", 100) > 80


def test_no_wrong_mutant_of_any_solution_passes():
    assert mutants("solutions", "--seeds", 2, "--each", 2, "--cases", 200) > 800


@pytest.mark.parametrize("name", ["max_pool1d", "avg_pool1d"])
def test_the_examples_catch_a_pool_that_takes_a_zero_for_padding(name):
    def answer(x, k, s, padding):
        padded = np.pad(x, padlib.same_padding(len(x), k, s) if padding == "SAME" else 0)
        windows = (padded[i : i + k] for i in range(0, len(padded) - k + 1, s))
        reduce = np.max if name == "max_pool1d" else np.mean
        return [reduce(cells[cells != 0]) if cells.any() else 0 for cells in windows]

    exercise = BUILT_IN[name]
    failing = [c for c in exercise.listed_examples() if not np.allclose(answer(*c), exercise(*c))]
    assert len(failing[0][0]) == 2  # which is easy to follow by hand


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_layer_says_beforehand_that_a_librarys_is_off_limits(language):
    cells = (cell for lesson in SOURCES for cell in blank(lesson, language).cells)
    stating = [c.id[3:-6] for c in cells if c.id.endswith("-terms") and "np.correlate" in c.source]
    assert stating == [name for name in LAYERS if "backward" not in name]  # a class says it once
    assert [name for name in BUILT_IN if BUILT_IN[name].forbid] == LAYERS


def refusal(name, answer):
    verdict = checked(packaged_key(BUILT_IN[name], "seed"), answer)
    assert (verdict.share, verdict.headline) == (0, "not your own answer")
    return verdict.text()


@pytest.mark.parametrize("name", [name for name in LAYERS if not BUILT_IN[name].of])
def test_check_refuses_numpys_convolution(name):
    alias = np.convolve
    assert "calls numpy.convolve" in refusal(name, lambda *case: alias([1], [1]))


@pytest.mark.parametrize(
    ("name", "module", "call"),
    [
        ("max_pool1d", "scipy.ndimage", "m.maximum_filter1d(x, 2)"),
        ("max_pool1d", "torch", "m.max_pool1d(m.ones(1, 4), 2)"),
        ("max_pool1d", "torch", "m.nn.MaxPool1d(2)(m.ones(1, 4))"),
        ("avg_pool1d", "torch", "m.nn.functional.avg_pool2d(m.ones(1, 4, 4), 2)"),
        ("conv_transpose1d", "scipy.signal", "m.upfirdn(x, x, 2)"),
        ("conv_transpose1d", "torch", "m.nn.ConvTranspose1d(1, 1, 2)(m.ones(1, 4))"),
        ("conv1d_grad_x", "torch", "m.nn.grad.conv1d_input((1, 1, 1), *m.ones(2, 1, 1, 1))"),
        ("conv1d_grad_w", "numpy", "m.polymul(x, x)"),
    ],
)
def test_check_refuses_other_libraries(name, module, call):

    refusal(name, eval(f"lambda x, *rest: {call}", {"m": pytest.importorskip(module)}))
