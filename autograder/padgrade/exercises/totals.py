"""Lessons 03 and 04: the total padding, as lines of the derivation and as code."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import padlib
from padgrade.exercises import pictures
from padgrade.exercises.catalogue import known
from padgrade.exercises.inputs import WINDOWS, either, integers, one_group, only, small_windows
from padgrade.exercises.model import Case, Exercise, Group, Inputs, Mistake, Step
from padlib import same_output_size, same_total_padding
from padlib.geometry import ceil_div
from padlib.language import N_
from padlib.mistakes import WRONG_COUNTS, WRONG_TOTALS

SIZES = ["valid_output_size", "same_output_size"]
TOTAL_MISTAKES = [
    *(known(id, total) for id, total in WRONG_TOTALS.items()),
    Mistake(
        None,
        N_(
            "Your total is 0 even where the last window needs padding. Work out each part of your "
            "answer on this case. Is a bracket missing, or is n_o not SAME's size?"
        ),
        lambda n, k, s: 0,
    ),
    Mistake(
        None,
        N_("abs turns a negative total into a positive one. There, no padding is needed at all."),
        lambda n, k, s: abs(WRONG_TOTALS["total-no-clamp"](n, k, s)),
    ),
    Mistake(
        None,
        N_("min keeps the negative totals and loses the positive ones. You want the opposite."),
        lambda n, k, s: min(WRONG_TOTALS["total-no-clamp"](n, k, s), 0),
    ),
]


def _draw_large(rng: random.Random) -> Case:
    """Formulas cost nothing to evaluate, so try them far past any number that they may contain."""
    n, k, s = (rng.randint(1, 10 ** rng.randint(1, 9)) for _ in range(3))
    return (n if rng.random() < 0.5 else n * s), k, s


GRID = replace(WINDOWS, small=lambda: small_windows(24, 9, 8), draw=_draw_large)
PADDED_GRID = Inputs(
    ["n", "k", "s", "p"],
    lambda: sorted([(*case, p) for case in small_windows(10, 6, 5) for p in range(6)], key=sum),
    lambda rng: (*_draw_large(rng), _draw_large(rng)[1]),
)


def _step(
    name: str,
    inputs: Inputs,
    reference: Callable[..., int],
    mistakes: list[Mistake],
    picture: pictures.Picture = pictures.total,
    **line: Any,
) -> Step:
    return Step(name, inputs, reference, one_group(N_("every case")), mistakes, picture, **line)


def _totals(*ids: str) -> list[Mistake]:
    return [mistake for mistake in TOTAL_MISTAKES if mistake.id in ids]


EXERCISES: list[Exercise] = [
    _step(
        "windows_after_padding",
        only(lambda n, k, s, p: k <= n + p, PADDED_GRID),
        lambda n, k, s, p: padlib.valid_output_size(n + p, k, s),
        [
            Mistake(
                None,
                N_(
                    "You added p twice, as most courses do. In this derivation p is already the "
                    "total for both sides."
                ),
                lambda n, k, s, p: padlib.valid_output_size(n + 2 * p, k, s),
            ),
            Mistake(
                None,
                N_(
                    "That is the size that SAME asks for. This step counts the windows that fit, "
                    "whatever the padding is."
                ),
                lambda n, k, s, p: ceil_div(n, s),
            ),
            Mistake(
                None,
                N_(
                    "The stride makes no difference to your count. Does the whole numerator have "
                    "brackets?"
                ),
                lambda n, k, s, p: n + p - k + 1,
            ),
            Mistake(
                None,
                N_("That counts the windows on the bare input. Padding makes the input longer."),
                lambda n, k, s, p: (n - k) // s + 1,
            ),
            known("valid-no-plus-one", lambda n, k, s, p: ceil_div(n + p - k, s)),
            *(
                known(id, lambda n, k, s, p, count=WRONG_COUNTS[id]: count(n + p, k, s))
                for id in ("valid-no-plus-one", "valid-floor", "valid-partial-window")
            ),
        ],
        pictures.number_line,
        subject=N_(r"\text{windows}"),
        symbols=["n", "p", "k", "s"],
        assumption=N_("Assume k ≤ n + p."),
    ),
    Exercise(
        "smallest_numerator",
        integers(a=(1, 8, 300), b=(1, 8, 300)),
        lambda a, b: a * (b - 1) + 1,
        either(N_("the first tread, or the second"), N_("higher treads"), lambda a, b: b <= 2),
        [
            Mistake(
                None,
                N_('That is the largest x on the tread, its right end. See "Undoing a ceiling".'),
                lambda a, b: a * b,
            ),
            Mistake(
                None,
                N_(
                    "That x is the end of the tread below: there x / a equals b - 1 exactly, and "
                    'it has to be greater. See "Undoing a ceiling".'
                ),
                lambda a, b: a * (b - 1),
            ),
            Mistake(
                None,
                N_("You swapped the arguments: a is the divisor, and b is the ceiling to reach."),
                lambda a, b: b * (a - 1) + 1,
            ),
        ],
        pictures.number_line,
    ),
    _step(
        "least_total",
        only(lambda n, k, s: k >= s, GRID),
        same_total_padding,
        [
            *_totals("total-ignores-stride", "total-restores-input-size"),
            Mistake(
                None,
                N_(
                    "That is the length of the padded input, n + p. One move is left: get p by "
                    "itself."
                ),
                lambda n, k, s: n + same_total_padding(n, k, s),
            ),
            Mistake(
                None,
                N_(
                    "You are one whole stride too high. The first window needs no move, so n_o "
                    "windows take one move fewer than that."
                ),
                lambda n, k, s: same_total_padding(n, k, s) + s,
            ),
            Mistake(
                None,
                N_("You are 1 too high. Both sides of the equation end in + 1, and those cancel."),
                lambda n, k, s: same_total_padding(n, k, s) + 1,
            ),
            Mistake(
                None,
                N_("n and k change their signs when they cross to the other side of the equation."),
                lambda n, k, s: same_total_padding(n, k, s) + 2 * (n - k),
            ),
            Mistake(
                None,
                N_("s multiplies the whole bracket, the 1 as well."),
                lambda n, k, s: same_total_padding(n, k, s) + s - 1,
            ),
        ],
        subject="p_i",
        symbols=["n", "k", "s", "n_o"],
        assumption=N_("Assume k ≥ s."),
    ),
    _step(
        "clamped_total",
        GRID,
        same_total_padding,
        TOTAL_MISTAKES,
        subject="p_i",
        symbols=["n", "k", "s", "n_o"],
    ),
    Exercise(
        "same_total_padding",
        WINDOWS,
        same_total_padding,
        [
            Group(N_("the stride divides n"), 1, lambda n, k, s: s <= k and n % s == 0),
            Group(N_("there is a remainder"), 1, lambda n, k, s: s <= k and n % s != 0),
            Group(N_("a stride longer than the kernel"), 1, lambda n, k, s: s > k),
        ],
        TOTAL_MISTAKES,
        pictures.total,
        may_call=SIZES,
    ),
    _step(
        "total_if_divisible",
        only(lambda n, k, s: n % s == 0, GRID),
        same_total_padding,
        _totals("total-no-clamp", "total-ignores-stride", "total-remainder-case-only"),
        subject="p_i",
        symbols=["k", "s"],
        assumption=N_("Assume r = 0."),
    ),
    Exercise(
        "padding_when_divisible",
        integers(k=(1, 8, 40), s=(1, 8, 40)),
        lambda k, s: same_total_padding(s, k, s),
        either(N_("a kernel well past the stride"), N_("a shorter kernel"), lambda k, s: k > s + 1),
        [
            known("total-no-clamp", lambda k, s: k - s),
            known("total-ignores-stride", lambda k, s: k - 1),
            known("total-remainder-case-only", lambda k, s: k),
        ],
        pictures.total_at(lambda k, s: (2 * s, k, s)),
    ),
    _step(
        "n_from_remainder",
        only(lambda n, k, s: n % s != 0, GRID),
        lambda n, k, s: n,
        [
            Mistake(
                None,
                N_(
                    "You are one whole block too high. The short block is one of the n_o blocks, "
                    "so not all of them are full."
                ),
                lambda n, k, s: n + s,
            ),
            Mistake(
                None,
                N_(
                    "You took r away, but r is how many cells the last block has, not how many it "
                    "lacks."
                ),
                lambda n, k, s: s * same_output_size(n, s) - n % s,
            ),
        ],
        pictures.number_line,
        subject="n_i",
        symbols=["s", "n_o", "r"],
        assumption=N_("Assume that r is not 0."),
    ),
    _step(
        "total_if_remainder",
        only(lambda n, k, s: n % s != 0, GRID),
        same_total_padding,
        _totals("total-no-clamp", "total-ignores-stride"),
        subject="p_i",
        symbols=["k", "r"],
        assumption=N_("Assume that r is not 0."),
    ),
    Exercise(
        "padding_with_remainder",
        integers(k=(1, 8, 40), r=(1, 8, 40)),
        lambda k, r: same_total_padding(r, k, r + 1),
        either(
            N_("a kernel well past the remainder"), N_("a shorter kernel"), lambda k, r: k > r + 1
        ),
        [
            known("total-no-clamp", lambda k, r: k - r),
            known("total-ignores-stride", lambda k, r: k - 1),
        ],
        pictures.total_at(lambda k, r: (2 * r + 1, k, r + 1)),
    ),
    _step(
        "total_either_case",
        GRID,
        same_total_padding,
        [
            *TOTAL_MISTAKES,
            Mistake(
                None,
                N_(
                    "You took away the last cell's place in its block, which counts from 0. The "
                    "number of cells in that block is one more."
                ),
                lambda n, k, s: max(k - (n - 1) % s, 0),
            ),
            Mistake(
                None,
                N_(
                    "n mod s is the place of the cell after the last one. The last cell is number "
                    "n - 1."
                ),
                lambda n, k, s: max(k - 1 - n % s, 0),
            ),
            Mistake(
                None,
                N_(
                    "Take away the whole length of the last block: the minus sign covers its + 1 "
                    "too."
                ),
                lambda n, k, s: max(k - (n - 1) % s + 1, 0),
            ),
        ],
        subject="p_i",
        symbols=["n", "k", "s"],
        may_round=False,
    ),
]
