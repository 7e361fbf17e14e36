"""The diagnosis says nothing that an experiment has not shown."""

import re

import pytest

from cells import CONV1D, CONV2D, changed, verdict_on

pytestmark = pytest.mark.slow

POOL = """def max_pool1d(x, k, s, padding):
    if padding == "SAME":
        x = np.pad(x, padlib.same_padding(len(x), k, s), constant_values=-np.inf)
    y = []
    for start in range(0, len(x) - k + 1, s):
        y.append(x[start : start + k].max())
    return y
"""
PORT = """def mended_port(image, w):
    def sides(x, k):
        return [side for n in x.shape[::-1] for side in padlib.same_padding(n, k, 2)]

    x = F.conv2d(F.pad(image, sides(image, len(w))), w, stride=2)
    return F.max_pool2d(F.pad(x, sides(x, 3), value=-np.inf), 3, stride=2)
"""
SHAPE = "((image.shape[0] - kh) // sh + 1, (image.shape[1] - kw) // sw + 1)"
ONE_ROW_SHARED = changed(
    CONV2D,
    f"y = np.zeros({SHAPE})",
    f"rows, columns = {SHAPE}\n    y = [[0] * columns] * rows",
    "y.shape",
    "rows, columns",
    "y[i, j]",
    "y[i][j]",
)
FIRST_WINDOW_CLAMPED = """def conv1d(x, w, s, padding):
    before, after = padlib.same_padding(len(x), len(w), s) if padding == "SAME" else (0, 0)
    starts = range(-before, len(x) + after - len(w) + 1, s)
    x = np.pad(x, (0, len(w)))
    return [x[max(t, 0) :][: len(w)] @ w for t in starts]
"""
VALUE_AGAINST_INDEX = changed(
    POOL,
    "        y.append(x[start : start + k].max())",
    """        top = start
        for i in range(start + 1, start + k):
            top = i if x[i] > top else top
        y.append(x[top])""",
)


def said(source):
    return verdict_on(re.search(r"def (\w+)", source)[1], source)


@pytest.mark.parametrize(
    "source",
    [
        ONE_ROW_SHARED,
        FIRST_WINDOW_CLAMPED,
        VALUE_AGAINST_INDEX,
        *(
            changed(POOL, "x[start : start + k].max()", taken)
            for taken in ("max(x[start:k])", "max(x[:k])", "max(x[start], x[start + k - 1])")
        ),
    ],
)
def test_no_rule_is_given_for_windows_that_follow_none(source):
    verdict = said(source)
    assert verdict.diagnosis
    assert not re.search("windows (start|move|are)|of its cells", verdict.text())


@pytest.mark.parametrize(
    "body",
    [
        "if n >= k:\n        return 1 + (n - k) // s",
        "moves = (n - k) // s\n    return moves + 1",
    ],
)
def test_no_line_is_blamed_for_a_case_that_is_missing(body):
    found = said(f"def valid_output_size(n, k, s):\n    {body}").diagnosis
    assert "lacks a case" in found.text and "Look at" not in found.text and found.line is None


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("def same_output_size(n, s):\n    blocks = n / s\n    return round(blocks)", ["2", "3"]),
        ("def pad_grad(d, a, b):\n    n = len(d) - a - b\n    return d[a:n]", ["2", "3"]),
    ],
)
def test_an_edit_that_may_only_cancel_the_fault_singles_out_no_line(source, lines):
    found = said(source).diagnosis
    assert re.findall(r"at line (\d+)", found.text) == lines and found.line is None


def test_a_line_in_the_wrong_place():
    source = changed(
        CONV1D,
        "    y = np.zeros(m)\n",
        "    y = np.zeros(m)\n    total = 0\n",
        "y[j] = np.sum(x[j * s : j * s + k] * w)",
        "for t in range(k):\n            total += x[j * s + t] * w[t]\n        y[j] = total",
    )
    found = said(source).diagnosis
    assert "the same lines in another order" in found.text and found.line == 7


@pytest.mark.parametrize(
    ("source", "reason", "line"),
    [
        (changed(POOL, ".max()", ".max"), "never called", 6),
        (changed(CONV1D, "len(w)", "w.size()"), "takes no brackets", 2),
        (changed(CONV1D, "len(w)", "w.shape"), "A shape is a tuple", 2),
        (changed(CONV2D, f"({SHAPE})", SHAPE), "its own brackets", 7),
        (changed(CONV1D, "// s", "/ s"), "`/` always gives a float", 5),
        (changed(CONV2D, "// sh", "/ sh", "// sw", "/ sw"), "`/` always gives a float", 7),
        (changed(CONV1D, "(len(x) - k) // s", "np.floor((len(x) - k) / s)"), "such as 2.0", 5),
        (changed(CONV1D, "j * s :", "s(j) :"), "it needs a `*`", 8),
        (changed(CONV2D, "+ kh, j", "+ kh][j"), "cuts the rows again", 9),
        ("def dilated_span(k, d):\n    return (k - 1)(d) + 1", "it needs a `*`", 2),
        (changed(CONV1D, "x = np.pad", "np.pad"), "nothing keeps it", 4),
        (ONE_ROW_SHARED, "every row is the same list", 8),
        ("def pad_grad(d, before, after):\n    return d[before:-after]", "Minus zero", 2),
    ],
)
def test_a_slip_of_python_gets_its_reason_and_its_line(source, reason, line):
    found = said(source).diagnosis
    assert reason in found.text and found.line == line


@pytest.mark.parametrize(
    "source",
    [
        "def same_output_size(n, s):\n    return math.ceil((n - 1) / s) + 1",
        changed(POOL, "max_pool1d", "avg_pool1d", ".max()", ".sum() / k", "k + 1", "k + 9"),
        changed(CONV1D, "return y", "return y[: -m + 99]", "range(m)", "range(m + 1)"),
    ],
)
def test_no_reason_is_given_for_code_that_only_looks_like_a_slip(source):
    assert not re.search("a float|Minus zero", said(source).text())


def test_a_slip_is_named_beside_another_fault():
    found = said(changed(CONV1D, "// s", "/ s", "* w)", "+ w)")).diagnosis
    assert re.findall(r"Look at line (\d)", found.text) == ["5", "8"] and "a float" in found.text


def test_an_error_gives_the_two_shapes_that_clashed():
    found = said(changed(CONV2D, "* kernel)", "* kernel.ravel())")).diagnosis
    assert re.findall(r"`(\w+)[^`]*` has shape (\(.*?\))", found.text) == [
        ("image", "(2, 2)"),
        ("kernel", "(4,)"),
    ]


def test_an_error_in_a_helper_names_the_line_that_called_it():
    source = (
        "def half(pair):\n    return pair[0]\n\ndef split_padding(total):\n    return half(total)"
    )
    text = verdict_on("split_padding", source).text()
    assert "`pair` is 0" in text and "called from line 5" in text


@pytest.mark.parametrize(
    ("source", "untrue"),
    [
        (
            "def valid_output_size(n, k, s):\n    return max(n - k + s, 0) // s * (s <= n)",
            "SAME|by exa",
        ),
        ("def same_padding(n, k, s):\n    return (k - s + 3) // 4, (k - s + 3) // 4", "`n` alone"),
        ("def ceil_div(a, b):\n    return math.ceil(a / b) - (a == 3)", "fractions cut off"),
    ],
)
def test_a_summary_keeps_to_the_lesson_and_to_the_case_that_is_shown(source, untrue):
    verdict = said(source)
    assert verdict.share < 1 and not re.search(untrue, verdict.text())


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (changed(PORT, "3, stride=2)", "3)"), "differs is the pool"),
        (changed(PORT, "len(w))), w,", "len(w))), w.T,"), "first layer already differs: it has"),
        (changed(PORT, "len(w))", "3)"), "first layer already differs: its shape"),
        (
            "def receptive_field(layers):\n    return math.prod(layer[0] for layer in layers)",
            "which is layer 2",
        ),
    ],
)
def test_the_first_layer_that_differs(source, words):
    assert words in said(source).text()


def test_two_known_mistakes_at_once_are_both_named():
    text = said(changed(PORT, "sides(x, 3), value=-np.inf", "sides(image, 3)")).text()
    assert "as if the image were its input" in text and "holds zeros" in text
    source = """def torch_padding(shape, kernel_size, strides):
    totals = [k - (n % s or s) for n, k, s in zip(shape, kernel_size, strides)]
    return [side for total in totals for side in (total // 2, total - total // 2)]"""
    text = said(source).text()
    assert "goes negative" in text and "the columns before the rows" in text


def test_a_missing_return_is_not_blamed_on_two_right_lines():
    text = said("def ceil_div(a, b):\n    if a % b > 0:\n        return a // b + 1").text()
    assert "without reaching a `return`" in text and "Look at" not in text


@pytest.mark.parametrize(
    "source",
    [
        "def same_output_size(n, s):\n    rest = n % s\n    return n // s + rest",
        """def torch_padding(shape, kernel_size, strides):
    rows, columns = map(padlib.same_padding, shape, kernel_size, strides)
    sides = [*rows, *columns]
    return list(reversed(sides))""",
    ],
)
def test_a_right_line_is_not_rewritten_to_make_up_for_the_last(source):
    assert not re.search(rf"Look at line (?!{source.count(chr(10)) + 1})", said(source).text())
