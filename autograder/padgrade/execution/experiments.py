"""Run a diagnosis's experiments in the student's process, from the judge's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from padgrade.diagnosis.workbench import records
from padgrade.diagnosis.workbench.records import AnswerCode, EditedCode, Stopped, Trace, Trial
from padgrade.execution.process import StudentProcess, read_reply, read_trial, sanitize_outcome
from padgrade.execution.protocol import Call, Experiment, Method
from padgrade.formats import code
from padgrade.formats.text import writable
from padgrade.judge.outcome import MAX_TEXT

MAX_VARIABLES = 200

Reply = TypeVar("Reply")


@dataclass
class RemoteBench:
    """The `Bench` for grading. The student's code may make a reply up, so each is checked."""

    process: StudentProcess
    setting: Call  # the answer, and what stood in for others while it was judged
    function_count: int = 0

    def read(self) -> AnswerCode:
        """Return the answer's code."""
        [line] = self._ask(1, Method.READ)
        found = _required(read_reply(line, AnswerCode))
        sources = [function.source for function in found.functions]
        is_valid = all(len(text) <= records.MAX_SOURCE and code.parse(text) for text in sources)
        if not is_valid or len(sources) > records.MAX_FUNCTIONS:
            raise Stopped
        self.function_count = len(sources)
        return replace(
            found,
            functions=tuple(each._replace(name=_short(each.name)) for each in found.functions),
            leftovers={_short(name): _short(text) for name, text in found.leftovers.items()},
        )

    def run(
        self, versions: Sequence[EditedCode | None], cases: Sequence[bytes], steps: int | None
    ) -> list[Trial]:
        """Return a trial for each choice of each version."""
        count = sum(each.choices if each else 1 for each in versions)
        lines = self._ask(count, Method.RUN, versions, cases, steps)
        return [_required(read_trial(line)) for line in lines]

    def watch(self, version: EditedCode | None, case: bytes, steps: int) -> Trace:
        """Follow one call line by line, for at most `steps`."""
        [line] = self._ask(1, Method.WATCH, version, case, steps)
        found = _required(read_reply(line, Trace))
        is_there = found.last and 0 <= found.last.function < self.function_count
        return replace(
            found,
            outcome=sanitize_outcome(found.outcome),
            last=found.last if is_there else None,
            types=found.types[:MAX_VARIABLES],
            values=tuple(map(_short, found.values[: records.MAX_SHOWN])),
        )

    def _ask(self, count: int, method: Method, *arguments: Any) -> list[bytes]:
        return self.process.experiment(Experiment(self.setting, method, arguments), count)


def _required(reply: Reply | None) -> Reply:
    if reply is None:
        raise Stopped
    return reply


def _short(text: str) -> str:
    return writable(text[:MAX_TEXT])
