import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latex2mathml.converter import convert

from padcourse.exercises.built_in import BUILT_IN
from padcourse.formulas import FormulaError, parse, read_line
from padgrade.authoring.keys import packaged_key
from padgrade.judge.judging import judge_of

seeded = settings(derandomize=True, deadline=None, max_examples=300)


def judged(name, formula):
    key = packaged_key(BUILT_IN[name], "seed")
    return judge_of(key.exercise).judge_text(key, formula)


@pytest.mark.parametrize(
    "formula",
    [
        "max(s*(n_o-1)+k-n, 0)",
        "max(0, (ceil(n/s) - 1) × s + k − n_i)",
        "max(s(⌈n/s⌉ - 1) + k - n, 0)",
        "ｍａｘ（ｓ（ｎ＿ｏ－１）＋ｋ－ｎ，０）",
        "p_i = Max{s·(nₒ – 1) + k – nᵢ, 0}",
        "max(sn_o - s + k - n, 0)",
        "max(s n_0 - s + k - n, 0)",
        "max(k - 1 - (n - 1) mod s, 0)",
        "max(k - 1 - mod(n - 1, s), 0)",
        "max(k - 1 - (n - 1) % s, 0)",
        "max(k - 1 - ((n - 1) (mod s)), 0) = p",
        "max(s(n0 - 1) + k - n, 0)",
        "max(s(ceil_div(n, s) - 1) + k - n, 0)",
        "max(s*int((n - 1)/s) + k - n, 0)",
        "np.maximum(s * ((n + s - 1) // s - 1) + k - n, 0)",
        "max(s⌊(n - 1) ÷ s⌋ + k - n, 0)",
        "-min(n - k - s[math.ceil(n / s) - 1], 0)",
        r"$\max\left(s(\lceil \frac{n_{i}}{s} \rceil - 1) + k - n_i,\ 0\right)$",
        "max(s \times (⌈\frac{n}{s}\rceil - 1) + k - n, 0)",  # LaTeX, but not a raw string
    ],
)
def test_what_people_type(formula):
    verdict = judged("clamped_total", formula)
    assert verdict.share == 1, verdict.text()
    assert "<math" in verdict.html(convert)


WINDOWS, LEAST, LENGTH = "ceil((n + p - k + 1)/s)", "s(n_o - 1) + k - n", "s n_o - s + r"


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        *(
            ("windows_after_padding", f"{subject} = {WINDOWS}")
            for subject in ["", "windows", "n_o", "N", "number of windows", "\text{windows}"]
        ),
        *(
            ("least_total", f"{subject} = {LEAST}")
            for subject in ["p", "P", "$p_{i}", "total", "least_total", "p_min", "x", "填補"]
        ),
        *(("least_total", f"p {sign} {LEAST}") for sign in ["==", ":=", "＝", "&="]),
        *(("least_total", LEAST + end) for end in [".", "。", "．", " ;", "，", "$.", " = p_i."]),
        ("n_from_remainder", f"n_i = {LENGTH}"),
        ("n_from_remainder", f"{LENGTH} = n"),
        ("n_from_remainder", f"n = s floor(n/s) + r = {LENGTH}"),
        ("least_total", "s x (n_o - 1) + k - n"),
        ("least_total", "(n_o-1)Xs + 1x1xk - n"),
        ("least_total", f"total = p = {LEAST}"),
        ("total_if_remainder", f"p = max({LEAST}, 0) = max(k - r, 0)。"),
        ("total_if_divisible", "max(s(n/s - 1) + k - n, 0) = max(k - s, 0) = p"),
        ("total_if_divisible", "max(n - s + k - n, 0) = max(k - s, 0)"),
    ],
)
def test_a_true_line_about_the_subject_is_right(name, formula):
    verdict = judged(name, formula)
    assert verdict.share == 1, verdict.text()
    assert "<math" in verdict.html(convert)


@pytest.mark.parametrize(
    ("name", "formula", "words", "subject"),
    [
        ("n_from_remainder", f"n_o = {LENGTH}", f"n_o = {LENGTH} is false at", "input's length"),
        ("n_from_remainder", f"windows = {LENGTH}", "is false at", "input's length"),
        ("n_from_remainder", f"p = {LENGTH}", "It uses p.", "input's length"),
        ("n_from_remainder", "n_o = (n + s - r)/s", "equation is true", "input's length"),
        ("least_total", f"{LEAST} = 0", f"{LEAST} = 0 is false at", "total padding"),
        ("least_total", f"2p = {LEAST}", "is false at", "total padding"),
        ("least_total", f"N = {LEAST}", "is false at", "total padding"),
        ("least_total", f"p = k/r = {LEAST}", "divides by zero", "total padding"),
        ("least_total", "n + p - k = s(n_o - 1)", "equation is true", "total padding"),
        ("windows_after_padding", f"p = {WINDOWS}", "is false at", "number of windows"),
        ("windows_after_padding", f"{WINDOWS} = n", "is false at", "number of windows"),
    ],
)
def test_any_other_equation_is_told_what_the_step_asks_for(name, formula, words, subject):
    verdict = judged(name, formula)
    assert (verdict.share, verdict.mistake) == (0, None)
    assert words in verdict.text()
    assert f"This step asks for the {subject}" in verdict.advice


def test_the_false_link_of_a_chain_is_named():
    verdict = judged("least_total", f"p = s n_o - s + k - n = {LEAST} = s n_o - 1 + k - n")
    assert verdict.evidence == (
        f"{LEAST} = s n_o - 1 + k - n is false at n=2, k=2, s=2, n_o=1: "
        "the left side is 0, and the right is 1."
    )


def test_a_chain_is_judged_by_its_last_formula():
    assert judged("total_if_remainder", f"p = {LEAST} = k - r").mistake == "total-no-clamp"
    backwards = judged("total_if_remainder", f"p = max(k - r, 0) = max({LEAST}, 0)")
    assert backwards.advice.startswith("It uses n, n_o, s.")


def test_a_step_holds_under_its_own_assumption():
    assert judged("total_if_divisible", "max(k - s, 0)").share == 1
    verdict = judged("clamped_total", "max(k - s, 0)")
    assert verdict.evidence == "At n=3, k=2, s=2, n_o=2 your formula gives 0; expected 1."
    assert verdict.latex == r"p_i = \max\left(k - s, 0\right)"
    assert (verdict.share, verdict.mistake) == (0, "total-divisible-case-only")


@pytest.mark.parametrize(
    ("name", "formula", "words"),
    [
        ("n_from_remainder", "n", "It uses n. Use only the symbols s, n_o, r"),
        ("total_either_case", "max(s(⌈n/s⌉-1)+k-n, 0)", "no division and no rounding"),
        ("windows_after_padding", "(n + p - k + 1)/s", "gives 1/2; expected 1"),
        ("total_if_remainder", "k / (r - 1)", "divides by zero"),
        ("total_if_remainder", "max(k - r, 0) + k // 999999", "this step is false"),
        ("total_if_remainder", "max(k - r, 0", "It ends where ')' should come"),
        ("total_if_remainder", "max(k - r, 0 = p", "It has '=' where ')' should come"),
        ("total_if_remainder", "p >= max(k - r, 0)", "It has '>'"),
        ("total_if_remainder", "p =", "It ends where a number"),
        ("total_if_remainder", "p = p", "It uses p."),
        ("total_if_remainder", "p = total", "'total' is not a symbol"),
        ("total_if_remainder", "k minus r = max(k - r, 0)", "'minus' is not a symbol"),
        ("total_if_remainder", "max(k - x, 0)", "It has 'x' where a number"),
        ("total_if_remainder", "max(k - r)", "needs two values"),
        ("total_if_remainder", "kernel - r", "'kernel' is not a symbol"),
        ("total_if_remainder", "k - r if k > r else 0", "without if and else"),
        ("total_if_remainder", "__import__('os').getcwd()", "could not be read"),
        ("total_if_remainder", "9**9**9**9", "powers are refused"),
        ("total_if_remainder", "k²", "powers are refused"),
        ("total_if_remainder", "k+" * 10**6, "over 200 characters"),
        ("total_if_remainder", "(" * 90 + "k" + ")" * 90, "nested"),
        ("total_if_remainder", "9" * 150, "over 6 digits"),
        ("total_if_remainder", 3, "between quotes"),
        ("total_if_remainder", " ", "not attempted yet"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refusal_says_why(name, formula, words):
    verdict = judged(name, formula)
    assert verdict.share == 0
    assert words in verdict.text()


expressions = st.recursive(
    st.sampled_from(["n", "k", "s"]),
    lambda inner: st.one_of(
        st.builds(
            "{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "%", "//"]), inner
        ),
        st.builds("{}({})".format, st.sampled_from(["", "-", "ceil", "floor", "abs"]), inner),
        st.builds("max({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)


@seeded
@given(expressions)
def test_python_agrees_and_the_typeset_form_means_the_same(text):
    values = {"n": Fraction(17), "k": Fraction(5), "s": Fraction(3)}
    try:
        expected = eval(text, {"ceil": math.ceil, "floor": math.floor}, values)
    except ZeroDivisionError:
        return
    tree = parse(text)
    assert tree.evaluate(values) == pytest.approx(expected)
    if "abs" not in text and len(tree.latex()) <= 200:
        assert parse(tree.latex()).evaluate(values) == tree.evaluate(values)


@seeded
@given(st.text(alphabet="nksrp_o01()⌈⌉,+-*/%\\{}. mdaxf=²٣\ud800", max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        line = read_line(text, "p")
    except FormulaError as error:
        assert str(error).endswith(".")
    else:
        assert all(convert(side.tree.latex()).startswith("<math") for side in line.sides)
