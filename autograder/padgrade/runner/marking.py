"""Run a rebuilt notebook from the top, and judge each test where it stands."""

import builtins
import itertools
from collections.abc import Iterator
from dataclasses import replace

from padgrade.authoring.keys import Key
from padgrade.formats import code
from padgrade.formats.cells import Cell, Json
from padgrade.formats.notes import Note, doubt
from padgrade.judge.judging import judge
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import State, Trick, Verdict, not_attempted
from padgrade.runner.process import StudentProcess
from padgrade.runner.protocol import Called, Ran, Recorded
from padlib.language import _

MOST_PICTURES = 5 * 2**20  # characters, in one notebook

Verdicts = dict[str, Verdict]  # by the test cell's grade id


def mark(
    cells: list[Cell], process: StudentProcess, keys: dict[str, Key]
) -> tuple[Verdicts, list[Note]]:
    cells = [cell for cell in cells if cell.is_code and not cell.is_demo]
    exercises, verdicts = _Exercises(process, keys), Verdicts()
    # What an answer returns and prints goes into feedback. So the instructor's own tests get a run
    # to themselves, from which only passing or failing is kept: no hidden line can be carried out.
    if any(cell.exercise for cell in cells):
        verdicts = exercises.run(cells)
        process.forget()
    if not verdicts or any(cell.assertions for cell in cells):
        for grade_id, verdict in _Assertions(process).run(cells).items():
            if grade_id not in verdicts or verdict.share < verdicts[grade_id].share:
                verdicts[grade_id] = verdict
    return verdicts, list(exercises.doubts())


class _Run:
    def __init__(self, process: StudentProcess) -> None:
        self.process = process
        self.verdicts: Verdicts = {}
        self.failed: list[tuple[str, Ran]] = []  # some code, and the error that it gave
        self.room = MOST_PICTURES

    def run(self, cells: list[Cell]) -> Verdicts:
        for cell in cells:
            if not cell.is_test:
                self.keep(cell, list(self._run(cell.source)))
            elif verdict := self.judge(cell):
                self.verdicts[cell.grade_id] = verdict

        # An answer, a second try or a helper may be in a cell below its test.
        for place, cell in enumerate(cells):
            first = self.verdicts.get(cell.grade_id)
            below = [other for other in cells[place:] if other.is_students]
            if first and below and (again := self.retry(cell, first, below)):
                self.verdicts[cell.grade_id] = again if again.share >= first.share else first
        return self.verdicts

    def _run(self, source: str) -> Iterator[Ran]:
        """If one statement spoils the whole cell, the others are run one at a time."""
        ran = self.process.run(source)
        spoilt = ran.stopped or (ran.error and code.parse(source) is None)
        if spoilt and code.defined(source) and len(blocks := code.blocks(source)) > 1:
            for block in blocks:
                yield from self._run(block)
            return
        if ran.described:
            self.failed.append((source, ran))
        yield ran

    def keep(self, cell: Cell, runs: list[Ran]) -> None:
        """For the marker. What the student's own kernel showed is not trusted."""
        text = "".join(ran.printed + ran.described for ran in runs)[:6000]
        outputs: list[Json] = []
        if text:
            outputs.append({"output_type": "stream", "name": "stdout", "text": text})
        for png in (png for ran in runs for png in ran.plots):
            self.room -= len(png)
            if self.room > 0:
                data = {"image/png": png}
                outputs.append({"output_type": "display_data", "data": data, "metadata": {}})
        cell.outputs = cell.outputs or outputs

    def judge(self, cell: Cell) -> Verdict | None:
        raise NotImplementedError

    def retry(self, cell: Cell, first: Verdict, below: list[Cell]) -> Verdict | None:
        return self.judge(cell) if first.error == NameError.__name__ else None


class _Exercises(_Run):
    """Declared exercises: the answer is called there, and judged here."""

    def __init__(self, process: StudentProcess, keys: dict[str, Key]) -> None:
        super().__init__(process)
        self.keys = keys
        self.lent: set[str] = set()  # the exercises whose stand-ins this process has been sent
        self.unmended: dict[str, list[str]] = {}  # wrong answers that each one still relies on

    def retry(self, cell: Cell, first: Verdict, below: list[Cell]) -> Verdict | None:
        is_waiting = first.state is State.NOT_ATTEMPTED or first.error == NameError.__name__
        if not (is_waiting or first.follows or any(c.defines(first.name) for c in below)):
            return None
        if first.name in self.lent:
            self.process.close()  # or it could keep what its own stand-in has since told it
            self.lent.clear()
        return self.judge(cell)

    def judge(self, cell: Cell) -> Verdict | None:
        if not (name := cell.exercise):
            return None
        key, found = self.keys[name], self.process.look_up(name)
        if not found.defined:
            for source, ran in self.failed:
                if name in source and ran.error != NotImplementedError.__name__:
                    words = _("its cell did not run")
                    return Verdict(name, words, evidence=ran.described, error=ran.error)
            return not_attempted(name)
        if key.formula:
            return judge_step(key, key.formula, found.text)
        return self._following_through(key, self._before(cell))

    def _following_through(self, key: Key, earlier: dict[str, Verdict]) -> Verdict:
        def attempt(mended: list[str], restore: bool = False) -> Verdict:
            return judge(key, self._call(key, mended, restore)[0])

        wrong = [name for name in earlier if earlier[name].share < 1]
        outcomes, called = self._call(key, wrong)
        used = [name for name in wrong if name in called.used and name not in called.unrecorded]
        self.unmended[key.name] = [name for name in wrong if name in called.unrecorded]
        tries = [replace(judge(key, outcomes), follows=used)]
        is_short = tries[0].share < 1
        finished = all(earlier[name].state is not State.DID_NOT_FINISH for name in used)
        if is_short and finished and set(called.used) & set(wrong):
            # It may have been written to suit their own function, mistake and all.
            tries.append(attempt([]))
        right, raised = earlier.keys() - wrong, any(o.kind is Kind.OTHER for o in outcomes)
        if (right and raised) or (is_short and right & key.helpers.keys()):
            # An earlier answer may be right in a form that this one cannot use: 2.0, or rounded.
            tries.append(replace(attempt(list(earlier)), follows=used))
        if is_short and called.shadowed:
            tries.append(replace(attempt(wrong, restore=True), follows=used))
        return max(tries, key=lambda verdict: verdict.share)

    def _call(
        self, key: Key, mended: list[str], restore: bool = False
    ) -> tuple[list[Outcome], Called]:
        stand_ins = [
            right.lesson or Recorded(right.name, right.parameters, key.helpers.get(right.name, {}))
            for right in map(self.keys.__getitem__, mended)
        ]
        self.lent.update(mended)
        return self.process.call(key, stand_ins, restore)

    def _before(self, cell: Cell) -> dict[str, Verdict]:
        """The verdicts on the other functions above this test, by name."""
        above = itertools.takewhile(lambda item: item[0] != cell.grade_id, self.verdicts.items())
        others = (verdict for _id, verdict in above if verdict.name != cell.exercise)
        return {v.name: v for v in others if not self.keys[v.name].formula}

    def doubts(self) -> Iterator[Note]:
        for verdict in self.verdicts.values():
            if verdict.trick is Trick.LIBRARY:
                yield doubt("{} calls the padlib function that it is meant to be", verdict.name)
            elif verdict.trick is Trick.TABLE:
                yield doubt("{} is right on the visible cases and few others", verdict.name)
            if verdict.share < 1 and (wrong := ", ".join(self.unmended.get(verdict.name, []))):
                yield doubt("{} may fail only because it calls {}", verdict.name, wrong)


class _Assertions(_Run):
    """The instructor's own tests. As in nbgrader, a number as a cell's value is partial credit."""

    def judge(self, cell: Cell) -> Verdict | None:
        if cell.exercise and not cell.assertions:
            return None
        name, ran = cell.mark_name, self.process.run(cell.assertions, is_test=True)
        if ran.stopped:
            return Verdict(name, _("test failed"), evidence=ran.described)
        if ran.described:  # a built-in type at most: a message or a line could give a test away
            error = (
                ran.error if ran.error.endswith("Error") and hasattr(builtins, ran.error) else ""
            )
            return Verdict(name, _("test failed"), evidence=error, error=error)
        if ran.number is not None and 0 <= ran.number < cell.points:
            return Verdict(name, _("partial credit"), share=ran.number / cell.points)
        return Verdict(name, _("test passed"), share=1.0)
