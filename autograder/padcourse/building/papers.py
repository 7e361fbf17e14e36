"""Quizzes on paper: a page for each student, and a key with the wrong answers to expect."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from padcourse.exercises.catalogue import CATALOGUE
from padgrade.formats import templates
from padgrade.formats.files import Files
from padlib import mistakes, same_output_size, same_padding, same_total_padding, valid_output_size
from padlib.derivation import Line, derive, derive_valid
from padlib.geometry import split_padding
from padlib.language import N_, use_locale

PAPERS, KEY = "papers.html", "key.html"

Window = tuple[int, int, int]  # n, k and s
Answer = TypeVar("Answer")

WINDOWS = list(itertools.product(range(11, 100), range(2, 10), range(2, 8)))
SMALL_AXES = [(n, k, s) for n in (3, 4, 5) for k in (2, 3, 4) for s in (1, 2, 3) if k <= n > s]


def _is_clamped(n: int, k: int, s: int) -> bool:
    return mistakes.WRONG_TOTALS["total-no-clamp"](n, k, s) < 0


def _is_even(n: int, k: int, s: int) -> bool:
    total = same_total_padding(n, k, s)
    return total > 0 and total % 2 == 0


# Every paper has one SAME question of each of these kinds, in an order of its own.
SAME_KINDS: dict[str, Callable[[int, int, int], bool]] = {
    N_("no remainder"): lambda n, k, s: n % s == 0 and _is_even(n, k, s),
    N_("a remainder"): lambda n, k, s: n % s > 0 and _is_even(n, k, s),
    N_("the clamp"): _is_clamped,
    N_("an odd split"): lambda n, k, s: same_total_padding(n, k, s) % 2 == 1,
}


class Blank(NamedTuple):
    """One thing to fill in."""

    label: str
    right: object
    wrong: Mapping[object, list[str]]  # by the answer, the ids of the mistakes that give it


class Problem(NamedTuple):
    """One question about one axis."""

    padding: str
    kind: str  # for the key alone
    window: Window
    blanks: list[Blank]
    working: tuple[Line, ...]


class Picture(NamedTuple):
    """An image to pad as SAME does."""

    cells: list[list[int]]
    rows: Problem
    columns: Problem


class Paper(NamedTuple):
    """One student's page."""

    number: int
    questions: list[Problem]
    picture: Picture


def printable_pages(seed: str, count: int, language: str) -> Files:
    """Return the papers and their key, as two pages to print from a browser."""
    dealt = list(papers(seed, count))
    blanks = (blank for paper in dealt for asked in paper.questions for blank in asked.blanks)
    named = {id for blank in blanks for ids in blank.wrong.values() for id in ids}
    expected = {id: entry for id, entry in CATALOGUE.items() if id in named}
    facts = {"papers": dealt, "language": language, "mistakes": expected}
    template = templates.beside(__name__).get_template
    with use_locale(language):
        return {name: template(name).render(facts).encode() for name in (PAPERS, KEY)}


def papers(seed: str, count: int) -> Iterator[Paper]:
    """Yield `count` papers. A paper does not depend on `count`, so more can be printed later.

    Each kind's numbers are dealt from a shuffled pack, so none recurs until the pack runs out.
    """

    def pack(name: str, choices: Iterable[Answer]) -> Iterator[Answer]:
        shuffled = list(choices)
        random.Random(f"{seed} papers {name}").shuffle(shuffled)
        return itertools.cycle(shuffled)

    valid = pack("valid", ((n, k, s) for n, k, s in WINDOWS if (n - k) % s and (n - k + 1) % s))
    same = {kind: pack(kind, [w for w in WINDOWS if fits(*w)]) for kind, fits in SAME_KINDS.items()}
    images = pack("picture", filter(_is_good_picture, itertools.product(SMALL_AXES, repeat=2)))
    for number in range(1, count + 1):
        rng = random.Random(f"{seed} paper {number}")
        asked = [_same(kind, next(same[kind])) for kind in rng.sample(list(same), len(same))]
        rows, columns = next(images)
        cells = [[rng.randint(1, 9) for _ in range(columns[0])] for _ in range(rows[0])]
        picture = Picture(cells, _same(N_("rows"), rows), _same(N_("columns"), columns))
        yield Paper(number, [_valid(next(valid)), *asked], picture)


def _is_good_picture(axes: tuple[Window, ...]) -> bool:
    """Return whether the axes get different padding, one unevenly, and the stride matters."""
    rows, columns = (same_total_padding(*axis) for axis in axes)
    has_stride = any(same_total_padding(n, k, s) != k - 1 for n, k, s in axes)
    return 0 < rows != columns > 0 and 1 in (rows % 2, columns % 2) and has_stride


def _valid(window: Window) -> Problem:
    wrong = {id: count(*window) for id, count in mistakes.WRONG_COUNTS.items()}
    blank = _blank(N_("outputs"), valid_output_size(*window), wrong)
    return Problem(
        "VALID", N_("counting windows"), window, [blank], derive_valid(*window).lines[1:]
    )


def _same(kind: str, window: Window) -> Problem:
    (n, _k, s), total = window, same_total_padding(*window)
    sizes = {id: size(*window) for id, size in mistakes.WRONG_SAME_SIZES.items()}
    totals = {id: wrong(*window) for id, wrong in mistakes.WRONG_TOTALS.items()}
    splits = {id: split(total) for id, split in mistakes.WRONG_SPLITS.items()}
    splits["split-half-kernel"] = mistakes.half_kernel(*window)
    splits["total-ignores-stride"] = split_padding(totals["total-ignores-stride"])
    blanks = [
        _blank(N_("outputs"), same_output_size(n, s), sizes),
        _blank(N_("total padding"), total, totals),
        _blank(N_("(before, after)"), same_padding(*window), splits),
    ]
    return Problem("SAME", kind, window, blanks, derive(*window).lines[1:])


def _blank(label: str, right: Answer, by_mistake: Mapping[str, Answer]) -> Blank:
    wrong: dict[object, list[str]] = {}
    for id, answer in by_mistake.items():
        if answer != right:
            wrong.setdefault(answer, []).append(id)
    return Blank(label, right, wrong)
