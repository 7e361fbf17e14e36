import csv
import gzip
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import padlib

GRID = list(itertools.product(range(1, 61), range(1, 14), range(1, 14)))


def count_windows(n, k, s, d=1):
    start = count = 0
    while all(start + tap * d < n for tap in range(k)):
        start, count = start + s, count + 1
    return count


@pytest.mark.parametrize("d", [1, 2, 3])
def test_sizes_and_least_total_match_counting(d):
    for n, k, s in GRID[:: 1 if d == 1 else 7]:
        assert padlib.valid_output_size(n, k, s, d) == count_windows(n, k, s, d)
        wanted = len(range(0, n, s))
        assert padlib.same_output_size(n, s) == wanted
        total = padlib.same_total_padding(n, k, s, d)
        assert count_windows(n + total, k, s, d) == wanted
        assert total == 0 or count_windows(n + total - 1, k, s, d) < wanted


def test_what_the_lessons_claim_holds():
    for n, k, s in GRID:
        out, r, total = len(range(0, n, s)), n % s, padlib.same_total_padding(n, k, s)
        raw = s * (out - 1) + k - n
        assert total == max(k - (r or s), 0) == max(k - 1 - (n - 1) % s, 0)
        assert (raw < 0) == (k < (r or s))
        tread = [p for p in range(raw - 1, raw + s + 1) if count_windows(n + p, k, s) == out]
        assert tread == list(range(raw, raw + s))
        assert k - 1 in tread


def test_tensorflow_and_jax_recordings():
    with gzip.open(Path(__file__).parents[1] / "data/geometry.csv.gz", "rt") as file:
        rows = [
            r for r in csv.DictReader(file) if r["op"] == "conv" and r["framework"] in ("tf", "jax")
        ]
    assert len(rows) == 8400
    for row in rows:
        n, k, s, d = (int(row[name]) for name in "nksd")
        if row["padding"] == "VALID":
            assert row["error"] in ("", "too_small")
            assert padlib.valid_output_size(n, k, s, d) == int(row["out"] or 0), row
            continue
        assert padlib.same_output_size(n, s) == int(row["out"]), row
        pads = padlib.same_padding(n, k, s, d)[:: 1 if row["padding"] == "SAME" else -1]
        if row["pad_before"]:
            assert pads == (int(row["pad_before"]), int(row["pad_after"])), row


def test_exact_beyond_floats_and_numpy_integers():
    assert padlib.same_output_size(10**400 + 1, 10) == 10**399 + 1
    assert padlib.same_padding(np.uint8(200), np.uint8(7), np.uint8(2)) == (2, 3)


@pytest.mark.parametrize("bad", [0, -1, 2.5, "3", None, True, float("nan"), float("inf"), [3]])
@pytest.mark.parametrize("name", "nksd")
@pytest.mark.parametrize("function", [padlib.valid_output_size, padlib.same_padding])
def test_a_bad_size_is_named(function, name, bad):
    with pytest.raises(padlib.PaddingError, match=f"^{name} is .*whole number, 1 or more"):
        function(**{"n": 5, "k": 3, "s": 2, "d": 1, name: bad})


def test_derive_shows_the_case_and_the_clamp():
    clamped = padlib.derive(2, 1, 2)
    assert "max(-1, 0) = 0" in str(clamped)
    assert "max(k - s, 0)" in str(clamped)
    latex = padlib.derive(225, 7, 2)._repr_latex_()
    assert r"\lceil 225/2 \rceil = 113" in latex
    assert r"\max(k - r" in latex
    assert r"= (3,\ 3)" in latex


def test_import_loads_numpy_and_nothing_else():
    code = (
        "import sys, numpy; old = set(sys.modules); import padlib;"
        "print({m.split('.')[0] for m in set(sys.modules) - old} - sys.stdlib_module_names"
        " - {'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{'padlib'}"
