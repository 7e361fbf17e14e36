"""The rules of an invented framework, and whose is which.

Students get this file, so it holds none of the formulas that they are to derive. Every value is
found from the rule's definition, by counting.
"""

import bisect
import functools
import hashlib
import math
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

EDGE, WRAP = "edge", "wrap"


class Split(NamedTuple):
    """The share of the total that goes before the input."""

    top: int
    bottom: int
    rounds_up: bool


class Rule(NamedTuple):
    """One student's way to pad a convolution.

    >>> rule = Rule(extra=1, more=1, dilation=2, greatest=False, split=Split(1, 3, True), fill=EDGE)
    >>> rule.size(n=3, s=2), rule.padding(n=3, k=2, s=2), rule.padded([7, 8, 9], k=2, s=2)
    (3, (2, 2), [7, 7, 7, 8, 9, 9, 9])
    """

    extra: int  # cells that the input is taken to have, beyond its own, when blocks are counted
    more: int  # outputs, beyond one for each block
    dilation: int
    greatest: bool  # of the totals that give the size; or else the least
    split: Split
    fill: int | str  # a constant, EDGE or WRAP

    def blocks(self, n: int, s: int) -> range:
        """Return where each block starts."""
        return range(0, n + self.extra, s)

    def remainder(self, n: int, s: int) -> int:
        """Return r: the cells left after the full blocks."""
        return (n + self.extra) % s

    def size(self, n: int, s: int) -> int:
        """Return the number of outputs."""
        return len(self.blocks(n, s)) + self.more

    def windows(self, length: int, k: int, s: int) -> range:
        """Return where each window starts, on a padded input of this length."""
        return _windows(length, k, s, self.dilation)

    def total(self, n: int, k: int, s: int) -> int:
        """Return the total padding."""
        size = self.size(n, s)
        if self.greatest:  # one cell short of letting another window in
            return _shortest(size + 1, k, s, self.dilation) - 1 - n
        return _shortest(size, k, s, self.dilation) - n

    def before(self, total: int) -> int:
        """Return the share of a total that goes before the input."""
        share = Fraction(self.split.top * total, self.split.bottom)
        return math.ceil(share) if self.split.rounds_up else math.floor(share)

    def shared_out(self, total: int) -> tuple[int, int]:
        """Return a total as (before, after)."""
        before = self.before(total)
        return before, total - before

    def padding(self, n: int, k: int, s: int) -> tuple[int, int]:
        """Return the padding as (before, after)."""
        return self.shared_out(self.total(n, k, s))

    def padded(self, x: Sequence[Any], k: int, s: int) -> list[Any]:
        """Return the input with its padding."""
        before, after = self.padding(len(x), k, s)
        return [self._cell(x, index) for index in range(-before, len(x) + after)]

    def conv(self, x: Sequence[Any], w: Sequence[Any], s: int) -> list[Any]:
        """Return the convolution."""
        return self.slide(self.padded(x, len(w), s), w, s)

    def slide(self, cells: Sequence[Any], w: Sequence[Any], s: int) -> list[Any]:
        """Return the sum in each window of cells that are already padded."""
        return [
            sum(tap * cells[start + i * self.dilation] for i, tap in enumerate(w))
            for start in self.windows(len(cells), len(w), s)
        ]

    def _cell(self, x: Sequence[Any], index: int) -> Any:
        if 0 <= index < len(x) or self.fill == WRAP:
            return x[index % len(x)]
        if self.fill == EDGE:
            return x[0] if index < 0 else x[-1]
        return self.fill


def _windows(length: int, k: int, s: int, d: int) -> range:
    taps = range(0, k * d, d)
    return range(0, length - taps[-1], s)


@functools.lru_cache(4096)
def _shortest(count: int, k: int, s: int, d: int) -> int:
    """Return the first length that holds this many windows."""
    lengths = range(count * s + k * d + 1)
    return bisect.bisect_left(lengths, count, key=lambda length: len(_windows(length, k, s, d)))


# No choice is TensorFlow's, so every rule has the same five things to get right.
# Notebooks that were handed out rely on these lists, and on their order: never change them.
SHARES = [(1, 3), (2, 3), (1, 4), (3, 4), (1, 5), (2, 5), (3, 5), (4, 5)]
CHOICES: dict[str, Sequence[Any]] = {
    "extra": range(1, 9),
    "more": range(1, 4),
    "dilation": range(2, 5),
    "greatest": (False, True),
    "split": [Split(*share, rounds_up) for share in SHARES for rounds_up in (False, True)],
    "fill": (-3, -2, -1, 7, 8, 9, EDGE, WRAP),
}

# The lesson's source is solved for this id. Its rule is no student's, in any course.
SAMPLE_ID = "example"
SAMPLE = Rule(extra=9, more=4, dilation=5, greatest=False, split=Split(1, 6, True), fill=6)
PUBLIC_CODE = "practice"  # the course code in notebooks that no course has made


def plain_id(typed: object) -> str:
    """Return an id without the differences that typing makes, or "" if there is none.

    >>> plain_id(" Ｂ０９ 123"), plain_id(2041), plain_id(None)
    ('b09123', '2041', '')
    """
    text = str(typed) if type(typed) in (str, int) else ""
    letters = unicodedata.normalize("NFKC", text).casefold()
    return "".join(each for each in letters if each.isprintable() and not each.isspace())


def rule_for(student_id: str, course_code: str) -> Rule:
    """Return a student's rule. Notebooks that were handed out rely on this never changing."""
    if (id := plain_id(student_id)) == SAMPLE_ID:
        return SAMPLE
    digest = hashlib.sha256(f"{course_code}\n{id}".encode(errors="replace")).digest()
    number, chosen = int.from_bytes(digest), {}
    for part, options in CHOICES.items():
        number, index = divmod(number, len(options))
        chosen[part] = options[index]
    return Rule(**chosen)
