"""The five kinds of question. Each is a function from n, k and s to a `Question`."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from padlib import drawing, geometry, mistakes
from padlib.derivation import Derivation, derive, derive_valid
from padlib.language import N_, _

Answer = int | tuple[int, int] | str  # a size, (before, after), or a letter


@dataclass(frozen=True)
class Question:
    """What is asked, the right answer, each mistake's answer, and the working to show after."""

    text: str
    right: Answer
    wrong: Mapping[str, Answer]
    working: Derivation
    picture: str

    def read(self, typed: str) -> Answer | None:
        """The answer in what was typed; None if that is not the sort of thing asked for.

        >>> split(6, 4, 1).read(" (1, 2) "), split(6, 4, 1).read("three")
        ((1, 2), None)
        """
        # NFKC turns the full-width digits and commas of a Chinese keyboard into plain ones.
        typed = unicodedata.normalize("NFKC", typed).lower().replace("−", "-")
        typed = typed.rstrip(" .。").strip(" ()[]")
        if isinstance(self.right, str):
            return typed if typed in ("r", "s") else None
        words = re.split(r"[\s,;、]+", typed)
        if not all(re.fullmatch(r"[-+]?\d{1,6}", word) for word in words):
            return None
        if isinstance(self.right, int):
            return int(words[0]) if len(words) == 1 else None
        return (int(words[0]), int(words[1])) if len(words) == 2 else None

    def how_to_type(self) -> str:
        if isinstance(self.right, str):
            return _("Type one letter: s or r.")
        if isinstance(self.right, int):
            return _("Type one whole number, such as 4.")
        return _("Type two whole numbers, before and after, such as 3, 4.")


def valid(n: int, k: int, s: int) -> Question:
    """The number of windows that fit.

    >>> valid(7, 3, 2).right
    3
    """
    return Question(
        _("n = {n}, k = {k}, s = {s}. How many outputs does VALID give?").format(n=n, k=k, s=s),
        geometry.valid_output_size(n, k, s),
        {id: rule(n, k, s) for id, rule in mistakes.WRONG_COUNTS.items()},
        derive_valid(n, k, s),
        drawing.windows(n, k, s, "VALID"),
    )


def same(n: int, k: int, s: int) -> Question:
    """The size under SAME. The kernel is there to be ignored.

    >>> same(7, 3, 2).right
    4
    """
    return Question(
        _("n = {n}, k = {k}, s = {s}. How many outputs does SAME give?").format(n=n, k=k, s=s),
        geometry.same_output_size(n, s),
        {id: rule(n, k, s) for id, rule in mistakes.WRONG_SAME_SIZES.items()},
        Derivation(derive(n, k, s).lines[:2]),  # as far as the size
        drawing.windows(n, k, s, "SAME"),
    )


def total(n: int, k: int, s: int) -> Question:
    """The least total padding.

    >>> total(7, 3, 2).right
    2
    """
    text = _("n = {n}, k = {k}, s = {s}. How many cells of padding does SAME add in total?")
    return Question(
        text.format(n=n, k=k, s=s),
        geometry.same_total_padding(n, k, s),
        {id: rule(n, k, s) for id, rule in mistakes.WRONG_TOTALS.items()},
        Derivation(derive(n, k, s).lines[:-1]),  # all but the split
        drawing.case_split(n, k, s),
    )


def split(n: int, k: int, s: int) -> Question:
    """`(before, after)`, from a total that is given.

    >>> split(6, 4, 1).right
    (1, 2)
    """
    p, lines = geometry.same_total_padding(n, k, s), derive(n, k, s).lines
    text = _(
        "n = {n}, k = {k}, s = {s}, so SAME's total padding is {total}. "
        "How many cells go before the input, and how many after?"
    )
    wrong = {id: rule(p) for id, rule in mistakes.WRONG_SPLITS.items()}
    return Question(
        text.format(n=n, k=k, s=s, total=p),
        geometry.split_padding(p),
        wrong | {"split-half-kernel": mistakes.half_kernel(n, k, s)},
        Derivation((lines[0], *lines[-3:])),  # the total by its short formula, then the split
        drawing.windows(n, k, s, "SAME"),
    )


def case(n: int, k: int, s: int) -> Question:
    """The case that applies, by the letter that it takes from `k`.

    >>> case(7, 3, 2).right, case(8, 3, 2).right
    ('r', 's')
    """
    lines = derive(n, k, s).lines
    text = _(
        "n = {n}, k = {k}, s = {s}, and r is n mod s. "
        "Which case of SAME's total applies: the one that takes s from k, or the one that takes r?"
    )
    return Question(
        text.format(n=n, k=k, s=s),
        "r" if n % s else "s",
        {"total-divisible-case-only": "s", "total-remainder-case-only": "r"},
        Derivation((lines[0], *lines[-3:-1])),  # the remainder, and its formula
        drawing.case_split(n, k, s),
    )


Kind = Callable[[int, int, int], Question]

KINDS: dict[Kind, str] = {
    valid: N_("VALID size"),
    same: N_("SAME size"),
    total: N_("total padding"),
    split: N_("the split"),
    case: N_("which case"),
}
