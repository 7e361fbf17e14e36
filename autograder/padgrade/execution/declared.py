"""Grade declared exercises: call each answer in the student's process, and judge it here."""

import functools
import io
import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from padgrade import code
from padgrade.authoring.keys import MAX_KEPT, Key
from padgrade.diagnosis.diagnoser import WrongAnswer, telling_cases
from padgrade.diagnosis.explain import explain, needs_explaining
from padgrade.execution.process import StudentProcess
from padgrade.execution.protocol import Call, CallResult, CellResult, EnvironmentFailure, GoOn
from padgrade.execution.remote_bench import RemoteBench
from padgrade.execution.replies import read_outcome
from padgrade.execution.variants import JudgedAnswer
from padgrade.execution.verdicts import Outputs, RunVerdicts
from padgrade.formats.cells import Cell, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.calling import Recorded
from padgrade.judge.judging import judge, judge_of
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import State, Trick, Verdict, not_attempted
from padlib.language import _, current, use_locale

MAX_CACHED_REPLIES = 200_000  # bytes of replies to one call


class Judgement(NamedTuple):
    """A verdict, with what it was made from."""

    verdict: Verdict
    env_failure: EnvironmentFailure | None = None
    outcomes: Sequence[Outcome] = ()
    request: Call | None = None
    typed: str = ""  # the answer, if it is text


class ExerciseRun:
    """Runs a notebook's cells, and judges each declared exercise by what it returns."""

    def __init__(self, process: StudentProcess, keys: dict[str, Key], outputs: Outputs) -> None:
        self.process, self.keys, self.outputs, self.marked = process, keys, outputs, RunVerdicts()
        self.failed: list[tuple[str, CellResult]] = []  # some code, and the error that it gave
        self.lent: set[str] = set()  # the exercises whose stand-ins this process has been sent
        self.unfixed: dict[str, list[str]] = {}  # wrong answers that each one still relies on
        self.judgements: dict[str, Judgement] = {}  # those that count, by the test's grade id

    def run(self, every_cell: list[Cell], explains: bool) -> RunVerdicts:
        """Run the cells in order, and judge each exercise where its test stands."""
        cells = [cell for cell in every_cell if not cell.is_demo]
        for cell in cells:
            if not cell.is_test:
                self.outputs.keep(cell, list(self._run(cell.source)))
            elif cell.exercise in self.keys:
                self._enter(cell, self._judge(cell))

        # An answer, a second try or a helper may be in a cell below its test.
        for index, cell in enumerate(cells):
            first = self.marked.verdicts.get(cell.grade_id)
            below = [other for other in cells[index:] if other.is_students]
            if first and below and _may_be_fixed(first, self.keys[first.name], below):
                self._retry(cell, first)
        self.marked.notes += self._flags()
        self.marked.wrong = [
            JudgedAnswer(self.keys[each.verdict.name], each.outcomes, each.typed)
            for each in self.judgements.values()
            if each.verdict.groups and each.verdict.share < 1
        ]
        if explains:
            self._diagnose(cells, [cell for cell in every_cell if cell.is_demo])
        return self.marked

    def _enter(self, test: Cell, judgement: Judgement) -> None:
        self.judgements[test.grade_id] = judgement
        self.marked.enter(test, judgement.verdict, judgement.env_failure)

    def _diagnose(self, cells: list[Cell], demos: list[Cell]) -> None:
        """Add findings to the verdicts. This comes last, so that it cannot change a mark."""
        own, sources = answers(cells), [cell.source for cell in reversed(cells) if not cell.is_test]
        sound = [each.name for each in self.marked.verdicts.values() if each.share == 1]
        hopeless: set[Any] = set()
        for test, (verdict, env_failure, outcomes, request, _typed) in self.judgements.items():
            if request and not env_failure and needs_explaining(verdict):
                key = self.keys[verdict.name]
                naming = [c.source for c in own.get(test, []) if c.defines(key.answer_name)]
                setting = request._replace(cases=pickle.dumps(telling_cases(key, outcomes)))
                bench = RemoteBench(self.process, setting)
                shown = [naming[-1] if naming else "", *sources]
                unset = {name for cell in demos for name in code.names_bound(cell.source)}
                helpers, shared = ([], hopeless) if key.driver else (sound, set())
                answer = WrongAnswer(key, outcomes, bench, shown, helpers, unset, shared)
                self.marked.verdicts[test] = explain(verdict, answer)

    def _run(self, source: str) -> Iterator[CellResult]:
        """Run a cell. If one statement stops all of it, run its statements one at a time."""
        ran = self.process.run(source, go_on=GoOn.EVERYTHING)
        is_lost = ran.stopped or (ran.error and code.parse(source) is None)
        if is_lost and code.defined(source) and len(blocks := code.blocks(source)) > 1:
            for block in blocks:
                yield from self._run(block)
            return
        if ran.described:
            self.failed.append((source, ran))
        yield ran

    def _retry(self, cell: Cell, first: Verdict) -> None:
        if first.name in self.lent:
            self.process.close()  # or it could keep what its own stand-in has since told it
            self.lent.clear()
        if (again := self._judge(cell)).verdict.share >= first.share:
            self._enter(cell, again)

    def _judge(self, cell: Cell) -> Judgement:
        key = self.keys[cell.exercise]
        if key.driver and key.driver.is_module:
            judgement, called = self._call(key, [])
            return judgement._replace(env_failure=called.env_failure)
        if not (found := self.process.look_up(key.answer_name)).defined:
            verdict = replace(self._undefined(key.answer_name), name=key.name)
            return Judgement(verdict, found.env_failure)
        if (own := judge_of(key.exercise)).is_typed:
            verdict = own.judge_text(key, found.text)
            return Judgement(verdict, found.env_failure, typed=found.text or "")
        judgement = self._following_through(key, self._before(cell))
        return judgement._replace(env_failure=judgement.env_failure or found.env_failure)

    def _undefined(self, name: str) -> Verdict:
        for source, ran in self.failed:
            if name in source and ran.error != NotImplementedError.__name__:
                words = _("its cell did not run")
                return Verdict(name, words, evidence=ran.described, error=ran.error)
        return not_attempted(name)

    def _following_through(self, key: Key, earlier: dict[str, Verdict]) -> Judgement:
        wrong = [name for name in earlier if earlier[name].share < 1]
        first, called = self._call(key, wrong)
        used = [name for name in wrong if name in called.used and name not in called.unrecorded]
        self.unfixed[key.name] = [name for name in wrong if name in called.unrecorded]
        tries = [(first, used)]
        is_short = first.verdict.share < 1
        finished = all(earlier[name].state is not State.DID_NOT_FINISH for name in used)
        if is_short and finished and set(called.used) & set(wrong):
            # It may have been written to suit their own function, mistake and all.
            tries.append((self._call(key, [])[0], []))
        right, raised = earlier.keys() - wrong, any(o.kind is Kind.OTHER for o in first.outcomes)
        if (right and raised) or (is_short and right & key.helpers.keys()):
            # An earlier answer may be right in a form that this one cannot use: 2.0, or rounded.
            tries.append((self._call(key, list(earlier))[0], used))
        if is_short and called.shadowed:
            tries.append((self._call(key, wrong, restore=True)[0], used))
        best, follows = max(tries, key=lambda each: each[0].verdict.share)
        verdict = replace(best.verdict, follows=follows)
        return best._replace(verdict=verdict, env_failure=called.env_failure)

    def _call(
        self, key: Key, wrong: list[str], restore: bool = False
    ) -> tuple[Judgement, CallResult]:
        stand_ins = [
            right.exercise
            or Recorded(right.name, right.parameters, key.helpers.get(right.name, {}))
            for right in map(self.keys.__getitem__, wrong)
        ]
        self.lent.update(wrong)
        request = Call(key.name, b"", key.may_call, stand_ins, restore, key.driver, key.forbid)
        replies, stopped, called = self.process.call(key, request)
        is_long = len(replies) > MAX_CACHED_REPLIES
        judge_replies = _judge_replies if is_long else _judge_replies_cached
        verdict, outcomes = judge_replies(key, replies, stopped, current())
        return Judgement(verdict, None, outcomes, request), called

    def _before(self, cell: Cell) -> dict[str, Verdict]:
        """Return the verdicts on the other functions above this test, by name."""
        judged = self.marked.verdicts.items()
        above = itertools.takewhile(lambda item: item[0] != cell.grade_id, judged)
        others = (verdict for _id, verdict in above if verdict.name != cell.exercise)
        functions = (verdict for verdict in others if not self.keys[verdict.name].driver)
        return {v.name: v for v in functions if not judge_of(self.keys[v.name].exercise).is_typed}

    def _flags(self) -> Iterator[Note]:
        for verdict in self.marked.verdicts.values():
            if verdict.trick is Trick.LIBRARY:
                yield note(Code.CALLS_LIBRARY, verdict.name)
            elif verdict.trick is Trick.TABLE:
                yield note(Code.HARD_CODED, verdict.name)
            if verdict.share < 1 and (wrong := ", ".join(self.unfixed.get(verdict.name, []))):
                yield note(Code.CALLS_WRONG_ANSWER, verdict.name, wrong)


def _judge_replies(
    key: Key, replies: bytes, stopped: str, language: str
) -> tuple[Verdict, list[Outcome]]:
    """Return the verdict on what `StudentProcess.call` gave, and the outcomes in that."""
    with use_locale(language):
        outcomes = [read_outcome(line) for line in io.BytesIO(replies)]
        outcomes += [Outcome(Kind.STOPPED, text=stopped)] if stopped else []
        return judge(key, outcomes), outcomes


# However they are written, right answers give the same replies, as do those with the same mistake.
_judge_replies_cached = functools.lru_cache(MAX_KEPT)(_judge_replies)


def _may_be_fixed(first: Verdict, key: Key, below: list[Cell]) -> bool:
    is_waiting = first.state is State.NOT_ATTEMPTED or first.error == NameError.__name__
    return is_waiting or bool(first.follows) or any(cell.defines(key.answer_name) for cell in below)
