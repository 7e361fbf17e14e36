import csv
import gzip
from pathlib import Path

import numpy as np
import pytest

from padlib import PaddingError
from padlib.frameworks import compare, port, predict


@pytest.mark.parametrize(("name", "count"), [("geometry", 57_400), ("geometry_large", 41560)])
def test_every_recorded_row(name, count):
    with gzip.open(Path(__file__).parents[1] / f"data/{name}.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == count
    for row in rows:
        call = [row["framework"], row["op"], row["padding"], *(int(row[x]) for x in "nksd")]
        try:
            out, before, after = predict(*call)
        except PaddingError as refusal:
            assert refusal.args == (row["error"],), row
        else:
            assert str(out) == row["out"], row
            if row["pad_before"]:
                assert (str(before), str(after)) == (row["pad_before"], row["pad_after"]), row


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: predict("pytorch", "conv", 1, 4, 3, 1), "Use one of tf, keras"),
        (lambda: predict("tf", "conv", 1, 4, 3, 1), "Use one of same, valid"),
        (lambda: predict("torch", "conv", -1, 4, 3, 1), "0 or more"),
        (lambda: predict("torch", "conv", "same", 4, 3, 2), "stride 1 only; pad explicitly"),
        (lambda: predict("scipy", "correlate", "same", 4, 3, 2), "has no stride"),
        (lambda: compare(4, 3, 0), "s is 0"),
        (lambda: port(8, 3, 1, d=2, op="max_pool"), "has no dilation"),
        (lambda: port((8, 8), (3, 3, 3), 1), "one for each spatial axis"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(PaddingError, match=words):
        call()


def test_compare_marks_the_disagreements():
    assert compare(5, 3, 1).disagreeing == []
    assert "ONNX Runtime, SAME_UPPER" in compare(4, 1, 4).disagreeing
    page = compare(4, 3, 2)._repr_html_()
    assert page.count("✗ differs") == 3
    assert "✗ PyTorch, SciPy" in page
    assert "112" in compare(224, 7, 2)._repr_html_()


def test_what_port_says_of_symmetry_and_size():
    assert [(p.symmetric, p.depends_on_size) for p in (port(224, 3, 2), port(225, 3, 2))] == [
        (False, True),
        (True, True),
    ]
    assert (port(None, 4, 1).padding, port(None, 4, 1).depends_on_size) == ([(1, 2)], False)
    assert port(None, 3, 2).onnx["auto_pad"] == "SAME_UPPER"
    assert port(np.array([224, 225]), 3, 2).padding == [(0, 1), (1, 1)]
    assert port(None, 2, 5).onnx is None
