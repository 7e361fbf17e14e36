"""Declared exercises: the answer is called in the student's process, and judged here."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from padgrade.authoring.keys import Key
from padgrade.diagnosis.explaining import explain, needs_explaining
from padgrade.diagnosis.lab import Lab
from padgrade.execution.experiments import RemoteBench
from padgrade.execution.marked import Marked, Outputs
from padgrade.execution.process import StudentProcess
from padgrade.execution.protocol import Call, Called, EnvironmentFailure, GoOn, Ran
from padgrade.execution.variants import WrongAnswer
from padgrade.formats import code, names
from padgrade.formats.cells import Cell, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.judging import judge
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.stand_ins import Recorded
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import State, Trick, Verdict, not_attempted
from padlib.language import _


class Attempt(NamedTuple):
    """A verdict, with what it was made from."""

    verdict: Verdict
    trouble: EnvironmentFailure | None = None
    outcomes: Sequence[Outcome] = ()
    setting: Call | None = None
    typed: str = ""  # a step's text


class Exercises:
    """An answer is judged by what it returns, so no stray line round it costs anything."""

    def __init__(self, process: StudentProcess, keys: dict[str, Key], outputs: Outputs) -> None:
        self.process, self.keys, self.outputs, self.marked = process, keys, outputs, Marked()
        self.failed: list[tuple[str, Ran]] = []  # some code, and the error that it gave
        self.lent: set[str] = set()  # the exercises whose stand-ins this process has been sent
        self.unmended: dict[str, list[str]] = {}  # wrong answers that each one still relies on
        self.attempts: dict[str, Attempt] = {}  # those that count, by the test's grade id

    def run(self, every_cell: list[Cell]) -> Marked:
        cells = [cell for cell in every_cell if not cell.is_demo]
        for cell in cells:
            if not cell.is_test:
                self.outputs.keep(cell, list(self._run(cell.source)))
            elif cell.exercise in self.keys:
                self._enter(cell, self._judge(cell))

        # An answer, a second try or a helper may be in a cell below its test.
        for place, cell in enumerate(cells):
            first = self.marked.verdicts.get(cell.grade_id)
            below = [other for other in cells[place:] if other.is_students]
            if first and below and _may_be_mended(first, below):
                self._retry(cell, first)
        self.marked.notes += self._doubts()
        self.marked.wrong = [
            WrongAnswer(self.keys[each.verdict.name], each.outcomes, each.typed)
            for each in self.attempts.values()
            if each.verdict.groups and each.verdict.share < 1
        ]
        self._diagnose(cells, [cell for cell in every_cell if cell.is_demo])
        return self.marked

    def _enter(self, test: Cell, attempt: Attempt) -> None:
        self.attempts[test.grade_id] = attempt
        self.marked.enter(test, attempt.verdict, attempt.trouble)

    def _diagnose(self, cells: list[Cell], demos: list[Cell]) -> None:
        """This comes last, so that nothing that it does can reach a mark."""
        own, sources = answers(cells), [cell.source for cell in reversed(cells) if not cell.is_test]
        sound = [each.name for each in self.marked.verdicts.values() if each.share == 1]
        for test, (verdict, trouble, outcomes, setting, _typed) in self.attempts.items():
            if setting and not trouble and needs_explaining(verdict):
                naming = [c.source for c in own.get(test, []) if c.defines(verdict.name)]
                bench, key = RemoteBench(self.process, setting), self.keys[verdict.name]
                shown = [naming[-1] if naming else "", *sources]
                unset = {name for cell in demos for name in names.bound(cell.source)}
                lab = Lab(key, outcomes, bench, shown, sound, unset)
                self.marked.verdicts[test] = explain(verdict, lab)

    def _run(self, source: str) -> Iterator[Ran]:
        """If one statement spoils the whole cell, the others are run one at a time."""
        ran = self.process.run(source, go_on=GoOn.EVERYTHING)
        spoilt = ran.stopped or (ran.error and code.parse(source) is None)
        if spoilt and code.defined(source) and len(blocks := code.blocks(source)) > 1:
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

    def _judge(self, cell: Cell) -> Attempt:
        key, found = self.keys[cell.exercise], self.process.look_up(cell.exercise)
        if not found.defined:
            return Attempt(self._undefined(key.name), found.trouble)
        if key.formula:
            verdict = judge_step(key, key.formula, found.text)
            return Attempt(verdict, found.trouble, typed=found.text or "")
        attempt = self._following_through(key, self._before(cell))
        return attempt._replace(trouble=attempt.trouble or found.trouble)

    def _undefined(self, name: str) -> Verdict:
        for source, ran in self.failed:
            if name in source and ran.error != NotImplementedError.__name__:
                words = _("its cell did not run")
                return Verdict(name, words, evidence=ran.described, error=ran.error)
        return not_attempted(name)

    def _following_through(self, key: Key, earlier: dict[str, Verdict]) -> Attempt:
        wrong = [name for name in earlier if earlier[name].share < 1]
        first, called = self._call(key, wrong)
        used = [name for name in wrong if name in called.used and name not in called.unrecorded]
        self.unmended[key.name] = [name for name in wrong if name in called.unrecorded]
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
        return best._replace(verdict=replace(best.verdict, follows=follows), trouble=called.trouble)

    def _call(self, key: Key, mended: list[str], restore: bool = False) -> tuple[Attempt, Called]:
        stand_ins = [
            right.lesson or Recorded(right.name, right.parameters, key.helpers.get(right.name, {}))
            for right in map(self.keys.__getitem__, mended)
        ]
        self.lent.update(mended)
        setting = Call(key.name, [], key.may_call, stand_ins, restore)
        outcomes, called = self.process.call(key, setting)
        return Attempt(judge(key, outcomes), None, outcomes, setting), called

    def _before(self, cell: Cell) -> dict[str, Verdict]:
        """The verdicts on the other functions above this test, by name."""
        judged = self.marked.verdicts.items()
        above = itertools.takewhile(lambda item: item[0] != cell.grade_id, judged)
        others = (verdict for _id, verdict in above if verdict.name != cell.exercise)
        return {v.name: v for v in others if not self.keys[v.name].formula}

    def _doubts(self) -> Iterator[Note]:
        for verdict in self.marked.verdicts.values():
            if verdict.trick is Trick.LIBRARY:
                yield note(Code.CALLS_LIBRARY, verdict.name)
            elif verdict.trick is Trick.TABLE:
                yield note(Code.HARD_CODED, verdict.name)
            if verdict.share < 1 and (wrong := ", ".join(self.unmended.get(verdict.name, []))):
                yield note(Code.CALLS_WRONG_ANSWER, verdict.name, wrong)


def _may_be_mended(first: Verdict, below: list[Cell]) -> bool:
    is_waiting = first.state is State.NOT_ATTEMPTED or first.error == NameError.__name__
    return is_waiting or bool(first.follows) or any(cell.defines(first.name) for cell in below)
