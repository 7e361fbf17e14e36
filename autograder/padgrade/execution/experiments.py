"""A workbench in the student's process, as the judge outside it sees one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from padgrade.diagnosis.workbench.describing import MAX_SHOWN
from padgrade.diagnosis.workbench.reading import MAX_PIECES, MAX_SOURCE
from padgrade.diagnosis.workbench.records import Code, Stopped, Trial, Variant, Watched
from padgrade.execution.process import StudentProcess
from padgrade.execution.protocol import Call, Experiment, Method
from padgrade.execution.replies import checked, read, read_trial
from padgrade.formats import code
from padgrade.formats.text import writable
from padgrade.judge.outcome import MAX_TEXT

MAX_VARIABLES = 200

Reply = TypeVar("Reply")


@dataclass
class RemoteBench:
    """What comes back may have been made up by the student's code, so it is checked and cut."""

    process: StudentProcess
    setting: Call  # the answer, and what stood in for others while it was judged
    pieces: int = 0

    def read(self) -> Code:
        [line] = self._ask(1, Method.READ)
        found = _required(read(line, Code))
        sources = [piece.source for piece in found.pieces]
        is_sound = all(len(text) <= MAX_SOURCE and code.parse(text) for text in sources)
        if not is_sound or len(sources) > MAX_PIECES:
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
        lines = self._ask(count, Method.RUN, variants, cases, steps)
        return [_required(read_trial(line)) for line in lines]

    def watch(self, variant: Variant | None, case: bytes, steps: int) -> Watched:
        [line] = self._ask(1, Method.WATCH, variant, case, steps)
        found = _required(read(line, Watched))
        is_there = found.last and 0 <= found.last.piece < self.pieces
        return replace(
            found,
            outcome=checked(found.outcome),
            last=found.last if is_there else None,
            sorts=found.sorts[:MAX_VARIABLES],
            values=tuple(map(_short, found.values[:MAX_SHOWN])),
        )

    def _ask(self, count: int, method: Method, *arguments: Any) -> list[bytes]:
        return self.process.experiment(Experiment(self.setting, method, arguments), count)


def _required(reply: Reply | None) -> Reply:
    if reply is None:
        raise Stopped
    return reply


def _short(text: str) -> str:
    return writable(text[:MAX_TEXT])
