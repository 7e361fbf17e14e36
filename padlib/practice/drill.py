"""An endless run of questions, which keeps the score and comes back to what was missed."""

import random
from typing import NamedTuple

from padlib.geometry import same_total_padding
from padlib.practice.explanations import EXPLANATIONS
from padlib.practice.questions import KINDS, Answer, Kind, Question, case, split

TO_CLEAR = 2  # right answers in a row, before a missed kind stops coming back
STRIDES = (1, 2, 2, 3, 3, 4, 5)  # stride 1 hides most mistakes, so it is rare


class Mark(NamedTuple):
    given: Answer
    right: bool
    mistakes: list[str]  # the ids of those that give this answer, the most telling first


class Drill:
    """Takes the kinds in shuffled rounds. After a miss, every other question is a missed kind.

    >>> drill = Drill(seed=1)
    >>> drill.answer("no idea") is None
    True
    >>> drill.answer(str(drill.question.right)).right
    True
    >>> drill.advance()
    >>> drill.right, drill.answered
    (1, 1)
    """

    kind: Kind
    question: Question
    mark: Mark | None  # None until the question is answered

    def __init__(self, seed: int | None = None) -> None:
        self.right = self.answered = 0
        self.owed: dict[Kind, int] = {}  # the right answers that each missed kind still needs
        self._random = random.Random(seed)
        self._round: list[Kind] = []
        self._revising = False
        self._ask(self._next_in_round())

    def answer(self, typed: str) -> Mark | None:
        """Mark an answer. Only the first counts, and one that cannot be read gives None."""
        given = self.question.read(typed)
        if self.mark is not None or given is None:
            return self.mark
        right = given == self.question.right
        fitting = [id for id in EXPLANATIONS if self.question.wrong.get(id) == given]
        self.mark = Mark(given, right, [] if right else fitting)
        self.answered += 1
        self.right += right
        # Taking a kind out and putting it back sends it to the end of the queue.
        owed = self.owed.pop(self.kind, 0)
        if not right or owed > 1:
            self.owed[self.kind] = owed - 1 if right else TO_CLEAR
        return self.mark

    def advance(self) -> None:
        """Go on to a new question. One that was not answered counts for nothing."""
        waiting = [kind for kind in self.owed if kind is not self.kind]
        self._revising = bool(waiting) and not self._revising
        self._ask(waiting[0] if self._revising else self._next_in_round())

    def _next_in_round(self) -> Kind:
        if not self._round:
            self._round = self._random.sample(list(KINDS), len(KINDS))
        return self._round.pop()

    def _ask(self, kind: Kind) -> None:
        while True:
            n, k = self._random.randint(3, 14), self._random.randint(1, 6)
            s = self._random.choice(STRIDES)
            if _is_worth_asking(kind, n, k, s):
                break
        self.kind, self.question, self.mark = kind, kind(n, k, s), None


def _is_worth_asking(kind: Kind, n: int, k: int, s: int) -> bool:
    if kind is split:
        return same_total_padding(n, k, s) > 0  # or there is nothing to split
    if kind is case:
        return max(k - s, 0) != max(k - n % s, 0)  # or the wrong case gives the right total
    return True
