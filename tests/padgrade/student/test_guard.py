"""The hooks on padlib's functions: every way in meets one, and none is left behind."""

import functools
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import padlib
from padgrade import check
from padgrade.judge.calling import call
from padgrade.judge.guard import hooks_installed
from padgrade.judge.outcome import Kind


def outcome(answer, *case, may_call=()):
    with hooks_installed():
        return call(answer, case, may_call)


@pytest.mark.filterwarnings("error")  # as Python 3.13 has, for code of another kind
def test_every_function_of_the_library_has_a_hook():
    names = [each.name for each in pkgutil.walk_packages(padlib.__path__, "padlib.")]
    names = [name for name in names if not re.search(r"\.(drawing|torch_|keras_models)", name)]
    modules = list(map(importlib.import_module, names))
    functions = {
        function
        for module in modules
        for _name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__globals__ is vars(module)
    }
    assert len(functions) > 100
    assert {f for f in functions if outcome(f).kind is not Kind.FORBIDDEN} == set()


def test_a_call_from_another_thread_is_noticed():
    def answer():
        def work():
            try:
                padlib.geometry.span(3)
            except BaseException:
                return

        (thread := threading.Thread(target=work)).start()
        thread.join()

    assert outcome(answer).text == "span"


def test_an_allowed_function_behaves_as_it_does_without_a_hook():
    may_call = ["same_padding", "conv"]
    assert outcome(lambda: padlib.same_padding(7, k=4, s=1), may_call=may_call).value == (1, 2)
    assert outcome(lambda: padlib.conv(np.ones(3), [1, 1]), may_call=may_call).value == [2, 2]
    lacking = outcome(lambda: padlib.same_padding(7), may_call=may_call)
    assert "same_padding() missing 2 required positional arguments" in lacking.text


@pytest.mark.parametrize("name", ["pad", "max_pool", "avg_pool", "conv", "conv_transpose"])
def test_what_an_allowed_function_calls_is_not_held_against_the_answer(name):
    x = np.ones((1, 4, 4, 1))
    second = np.ones((2, 2, 1, 1)) if name.startswith("conv") else 2
    assert outcome(lambda: getattr(padlib, name)(x, second), may_call=[name]).kind is Kind.VALUE


def test_an_allowed_function_may_share_its_work_among_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    x = np.ones((2, 600, 600, 1))
    assert outcome(lambda: padlib.max_pool(x, 600).sum(), may_call=["max_pool"]).value == 2


def test_looking_for_a_name_in_padlib_is_not_a_call():
    assert outcome(lambda: hasattr(padlib, "no_such_name")).value is False


def test_a_decorator_hides_no_call():
    dispatched = functools.singledispatch(padlib.split_padding)
    assert outcome(lambda: dispatched(3)).text == "split_padding"


@pytest.mark.parametrize("stop", [ValueError, KeyboardInterrupt])
def test_the_library_is_left_as_it_was(stop):
    def answer(total):
        raise stop

    code = padlib.same_padding.__code__
    with pytest.raises((AssertionError, KeyboardInterrupt)):
        check("split_padding", answer)
    assert padlib.same_padding.__code__ is code


def test_looking_for_new_functions_leaves_no_hook_behind():
    code = padlib.same_padding.__code__
    for _round in range(2):
        outcome(lambda: importlib.reload(importlib.import_module("padlib.photo")) and 0)
    assert padlib.same_padding.__code__ is code


def test_an_answer_that_calls_check_is_still_guarded():
    def answer():
        with hooks_installed():
            pass
        return padlib.geometry.span(3)

    assert outcome(answer).kind is Kind.FORBIDDEN


@pytest.mark.parametrize(
    "loading",
    [
        "from padlib.mistakes import WRONG_SPLITS; use = [*WRONG_SPLITS.values()][0]",
        "from padcourse.exercises.padding import split_padding as use",
        "use = importlib.reload(padlib.geometry).split_padding",
    ],
)
def test_a_module_that_the_answer_loads_is_guarded_from_its_first_call(loading):
    script = (
        "import importlib, padlib\n"
        "from padgrade.judge import calling, guard\n"
        f"def answer():\n    {loading}\n    return use(3)\n"
        "with guard.hooks_installed():\n    print(calling.call(answer, (), ()).kind)"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout == "forbidden\n"


def test_a_forbidden_library_that_one_call_loads_is_guarded_in_the_next():
    script = (
        "from padgrade.judge import calling, guard\n"
        "def answer(loads):\n    return loads and __import__('colorsys').rgb_to_hsv(0, 0, 0)\n"
        "with guard.hooks_installed():\n"
        "    for loads in (0, 0, 1, 1):\n"
        "        last = calling.call(answer, (loads,), (), forbid=('colorsys.rgb_*',))\n"
        "print(last.kind, last.text)"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout == "forbidden colorsys.rgb_to_hsv\n"
