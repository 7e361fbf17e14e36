"""Run a rebuilt notebook from the top, and judge each test where it stands."""

import builtins
import itertools
from collections.abc import Iterator
from dataclasses import replace

from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Exercise, Step
from padgrade.judge.judging import judge
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import DID_NOT_FINISH, NOT_ATTEMPTED, Verdict
from padgrade.runner import code
from padgrade.runner.notebook import Cell, defines, has_tag, is_test, nbgrader, split_test
from padgrade.runner.process import Ran, StudentProcess
from padlib.language import _

MOST_PICTURES = 5 * 2**20  # characters, in one notebook


def mark(cells: list[Cell], process: StudentProcess, seed: str) -> dict[str, Verdict]:
    """By grade id, the verdict on each test cell."""
    cells = [cell for cell in cells if cell["cell_type"] == "code" and not has_tag(cell, "demo")]
    tests = {
        nbgrader(cell, "grade_id"): split_test(cell["source"]) for cell in cells if is_test(cell)
    }
    verdicts: dict[str, Verdict] = {}
    # What an answer returns and prints goes into feedback. So the instructor's own tests get a run
    # to themselves, from which only passing or failing is kept: no hidden line can be carried out.
    if any(name for name, _rest in tests.values()):
        verdicts = _Exercises(process, seed).run(cells)
        process.forget()
    if not verdicts or any(rest for _name, rest in tests.values()):
        for grade_id, verdict in _Assertions(process).run(cells).items():
            if grade_id not in verdicts or verdict.share < verdicts[grade_id].share:
                verdicts[grade_id] = verdict
    return verdicts


class _Run:
    def __init__(self, process: StudentProcess) -> None:
        self.process = process
        self.verdicts: dict[str, Verdict] = {}
        self.errors: list[tuple[str, str]] = []  # some code, and the error that it gave
        self.room = MOST_PICTURES

    def run(self, cells: list[Cell]) -> dict[str, Verdict]:
        for cell in cells:
            if not is_test(cell):
                self.keep(cell, list(self._run(cell["source"])))
            elif verdict := self.judge(cell):
                self.verdicts[nbgrader(cell, "grade_id")] = verdict

        # An answer, a second try or a helper may be in a cell below its test.
        for place, cell in enumerate(cells):
            if not is_test(cell) or not (first := self.verdicts.get(nbgrader(cell, "grade_id"))):
                continue
            if self.deserves_retry(first, cells[place:]) and (again := self.judge(cell)):
                best = again if again.share >= first.share else first
                self.verdicts[nbgrader(cell, "grade_id")] = best
        return self.verdicts

    def _run(self, source: str) -> Iterator[Ran]:
        """If one statement spoils the whole cell, the others are run one at a time."""
        ran = self.process.run(source)
        spoilt = ran.stopped or (ran.error and code.parse(source) is None)
        if spoilt and code.defined(source) and len(blocks := code.blocks(source)) > 1:
            for block in blocks:
                yield from self._run(block)
            return
        if ran.error:
            self.errors.append((source, ran.error))
        yield ran

    def keep(self, cell: Cell, runs: list[Ran]) -> None:
        """For the marker. What the student's own kernel showed is not trusted."""
        text = "".join(ran.printed + ran.error for ran in runs)[:6000]
        outputs: list[Cell] = []
        if text:
            outputs.append({"output_type": "stream", "name": "stdout", "text": text})
        for png in (png for ran in runs for png in ran.plots):
            self.room -= len(png)
            if self.room > 0:
                outputs.append(
                    {"output_type": "display_data", "data": {"image/png": png}, "metadata": {}}
                )
        cell["outputs"] = cell["outputs"] or outputs

    def judge(self, cell: Cell) -> Verdict | None:
        raise NotImplementedError

    def deserves_retry(self, verdict: Verdict, below: list[Cell]) -> bool:
        return "NameError" in verdict.evidence and any(has_tag(cell, "student") for cell in below)


class _Exercises(_Run):
    """padlib's exercises: the answer is called there, and judged here."""

    def __init__(self, process: StudentProcess, seed: str) -> None:
        super().__init__(process)
        self.seed = seed

    def deserves_retry(self, verdict: Verdict, below: list[Cell]) -> bool:
        theirs = [cell for cell in below if has_tag(cell, "student")]
        if any(defines(cell, verdict.name) for cell in theirs):
            return True
        unfinished = verdict.headline == NOT_ATTEMPTED or verdict.follows
        return bool(theirs and unfinished) or super().deserves_retry(verdict, below)

    def judge(self, cell: Cell) -> Verdict | None:
        if (name := split_test(cell["source"])[0]) is None:
            return None
        exercise = EXERCISES[name]
        defined, text = self.process.look_up(name)
        if not defined:
            for source, error in self.errors:
                if name in source and not error.startswith("NotImplementedError"):
                    return Verdict(name, _("its cell did not run"), evidence=error)
            return Verdict(name, NOT_ATTEMPTED)
        if isinstance(exercise, Step):
            return judge_step(exercise, self.seed, text)

        earlier = self._before(nbgrader(cell, "grade_id"))
        wrong = [name for name in earlier if earlier[name].share < 1]
        outcomes, used, shadowed = self.process.call(exercise, self.seed, wrong)
        tries = [replace(judge(exercise, self.seed, outcomes), follows=used)]
        if tries[0].share < 1 and used and all(earlier[n].headline != DID_NOT_FINISH for n in used):
            # It may have been written to suit their own function, mistake and all.
            tries.append(self._again(exercise, []))
        if earlier.keys() - wrong and any(outcome.kind == "other" for outcome in outcomes):
            # An earlier answer may be right in a form that this one cannot use, such as 2.0 for 2.
            tries.append(replace(self._again(exercise, list(earlier)), follows=used))
        if shadowed and tries[0].share < 1:
            tries.append(replace(self._again(exercise, wrong, restore=True), follows=used))
        return max(tries, key=lambda verdict: verdict.share)

    def _again(self, exercise: Exercise, mended: list[str], restore: bool = False) -> Verdict:
        called = self.process.call(exercise, self.seed, mended, restore)
        return judge(exercise, self.seed, called.outcomes)

    def _before(self, grade_id: str) -> dict[str, Verdict]:
        """The verdicts on the functions above this test, by name."""
        above = itertools.takewhile(lambda item: item[0] != grade_id, self.verdicts.items())
        return {v.name: v for _id, v in above if not isinstance(EXERCISES[v.name], Step)}


class _Assertions(_Run):
    """The instructor's own tests. As in nbgrader, a number as a cell's value is partial credit."""

    def judge(self, cell: Cell) -> Verdict | None:
        (name, test), points = split_test(cell["source"]), nbgrader(cell, "points")
        if name and not test:
            return None
        name, ran = name or nbgrader(cell, "grade_id"), self.process.run(test, is_test=True)
        if ran.error:  # a built-in type at most: a message or a line could give a hidden test away
            kind = ran.error.partition(":")[0].partition("\n")[0]
            known = ran.stopped or (kind.endswith("Error") and hasattr(builtins, kind))
            return Verdict(name, _("test failed"), evidence=kind if known else "")
        if ran.number is not None and 0 <= ran.number < points:
            return Verdict(name, _("partial credit"), share=ran.number / points)
        return Verdict(name, _("test passed"), share=1.0)
