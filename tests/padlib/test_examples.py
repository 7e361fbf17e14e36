"""docs/api.md says that each function's docstring has an example. pytest runs them as doctests."""

import doctest
import inspect

import pytest

import padlib
from padlib import drawing, frameworks, networks, photo, sheet, widgets
from padlib.frameworks import like_torch

FIGURE = drawing.windows(7, 3, 2)
EXPORTED = [
    getattr(module, name)
    for module in (padlib, drawing, frameworks, like_torch, networks, widgets)
    for name in module.__all__
]
PUBLIC = [
    *filter(inspect.isfunction, EXPORTED),
    networks.Layer,
    photo.photograph,
    sheet.page,
    FIGURE.save,
    FIGURE.animated,
    networks.trace(7, [(3, 2)]).figure,
    frameworks.compare(4, 3, 2).figure,
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda f: f"{f.__module__}.{f.__qualname__}")
def test_a_docstring_calls_its_function_and_shows_a_result(function):
    examples = doctest.DocTestParser().get_examples(function.__doc__ or "")
    assert any(f"{function.__name__}(" in example.source for example in examples)
    assert any(example.want for example in examples)
