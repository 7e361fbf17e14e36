"""A workbench in the student's process, as the judge outside it sees one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from padgrade.formats import code
from padgrade.formats.text import writable
from padgrade.judge.outcome import MOST_TEXT
from padgrade.judge.workbench.describing import MOST_SHOWN
from padgrade.judge.workbench.reading import MOST_PIECES, MOST_SOURCE
from padgrade.judge.workbench.records import Code, Stopped, Trial, Variant, Watched
from padgrade.runner.process import StudentProcess, checked
from padgrade.runner.protocol import Call, Experiment, Method

MOST_VARIABLES = 200

Reply = TypeVar("Reply")


@dataclass
class RemoteBench:
    """What comes back may have been made up by the student's code, so it is checked and cut."""

    process: StudentProcess
    setting: Call  # the answer, and what stood in for others while it was judged
    pieces: int = 0

    def read(self) -> Code:
        [found] = self._ask(Code, 1, Method.READ)
        sources = [piece.source for piece in found.pieces]
        is_sound = all(len(text) <= MOST_SOURCE and code.parse(text) for text in sources)
        if not is_sound or len(sources) > MOST_PIECES:
            raise Stopped
        self.pieces = len(sources)
        return replace(
            found,
            pieces=tuple(replace(piece, name=_short(piece.name)) for piece in found.pieces),
            borrowed=tuple(
                replace(each, name=_short(each.name), described=_short(each.described))
                for each in found.borrowed
            ),
        )

    def run(
        self, variants: Sequence[Variant | None], cases: Sequence[bytes], steps: int | None
    ) -> list[Trial]:
        count = sum(each.choices if each else 1 for each in variants)
        trials = self._ask(Trial, count, Method.RUN, variants, cases, steps)
        return [
            Trial(tuple(map(checked, t.outcomes)), max(t.steps, 0), max(t.size, 0)) for t in trials
        ]

    def watch(self, variant: Variant | None, case: bytes, steps: int) -> Watched:
        [found] = self._ask(Watched, 1, Method.WATCH, variant, case, steps)
        is_there = found.last and 0 <= found.last.piece < self.pieces
        return replace(
            found,
            outcome=checked(found.outcome),
            last=found.last if is_there else None,
            sorts=found.sorts[:MOST_VARIABLES],
            values=tuple(map(_short, found.values[:MOST_SHOWN])),
        )

    def _ask(self, kind: type[Reply], count: int, method: Method, *arguments: Any) -> list[Reply]:
        return self.process.experiment(Experiment(self.setting, method, arguments), kind, count)


def _short(text: str) -> str:
    return writable(text[:MOST_TEXT])
