"""Judge the instructor's own nbgrader tests, which run inside the student's process.

The first run is just what nbgrader would do. If a test fails, and some of the student's code did
not get to run before it, the notebook is repaired and run afresh. That can only raise a mark, and a
note says so. No process runs a test twice.
"""

import builtins
import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from padgrade import code
from padgrade.execution import doubts, shortages
from padgrade.execution.process import CannotRun, StudentProcess
from padgrade.execution.protocol import CellResult, GoOn
from padgrade.execution.runtimes import Runtime
from padgrade.execution.verdicts import Outputs, RunVerdicts
from padgrade.formats import checks
from padgrade.formats.cells import Cell, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import State, Verdict
from padlib.language import _

MAX_RETRIES = 4  # a helper may need another, which needs an import, and so on


@dataclass
class _Plan:
    """One way to run the notebook."""

    cells: list[Cell]
    go_on: GoOn = GoOn.NOTHING
    moved_for: list[str] = field(default_factory=list)  # names for which a cell was moved or added
    unstopped: frozenset[str] = frozenset()  # the tests that go on after a failed line


class _NotebookRun:
    """One run of the notebook from the top, in a new process, and what came of it."""

    def __init__(self, process: StudentProcess, plan: _Plan) -> None:
        self.process, self.plan = process, plan
        self.tests: dict[str, tuple[Cell, CellResult]] = {}  # by grade id
        self.others: list[tuple[Cell, list[CellResult]]] = []  # every cell that is not a test
        self.undefined: list[tuple[Cell, str]] = []  # each name that a cell lacked
        self.by_id: dict[str, CellResult] = {}
        process.forget(not all(map(_is_all_visible, plan.cells)))
        for cell in plan.cells:
            if not cell.is_test:
                results = list(self._run(cell.source, False, plan.go_on))
                self.others.append((cell, results))
            elif cell.assertions or not cell.exercise:
                go_on = GoOn.EVERYTHING if cell.grade_id in plan.unstopped else GoOn.NOTHING
                results = list(self._run(cell.assertions, True, go_on))
                self.tests[cell.grade_id] = cell, results[0]
            else:
                continue
            self.by_id[cell.id] = results[0]
            self.undefined += [(cell, name) for result in results for name in result.unknown]

    def _run(self, source: str, is_test: bool, go_on: GoOn) -> Iterator[CellResult]:
        """Run a cell. After a crash or a syntax error, save what can be saved of it."""
        yield (result := self.process.run(source, is_test, go_on))
        if not (result.ended or (result.error and code.parse(source) is None)):
            return
        left = code.blocks(source)
        if result.ended:  # redo, in the new process, the statements before the one at fault
            while len(left) > 1 and not self.process.run(left.pop(0), is_test).described:
                pass
        if (definitions := list(filter(code.is_definition, left))) and not is_test:
            if go_on is GoOn.DEFINITIONS:
                yield self.process.run("\n".join(definitions), go_on=go_on)
            else:
                yield CellResult(skipped_definitions=True)

    def share(self, test: str) -> float:
        return _verdict(*self.tests[test]).share

    def answers_to(self, test: Cell) -> list[Cell]:
        return [cell for cell in answers(self.plan.cells)[test.grade_id] if cell.is_answer]


def judge_assertions(
    cells: list[Cell], process: StudentProcess, outputs: Outputs, theirs: Collection[str] = ()
) -> RunVerdicts:
    """Return each test's verdict. `theirs` names the files that came with the notebook.

    If the tests may reach one, the notebook is also run without it. A pass that needs it is held,
    since their code did not write it. A test that it only spoils gets the better mark.
    """
    files, helpers = process.files, doubts.helper_code(process.files, theirs)
    marked = _judge(cells, process, outputs, helpers)
    doubts.doubt_hidden_files(marked, cells, process.hidden)
    if not (reached := doubts.reached_by_tests(theirs, cells, helpers)):
        return marked
    process.files = {name: data for name, data in files.items() if name not in reached}
    try:
        without = _judge(cells, process, outputs, helpers)
    finally:
        process.files = files
    for test in (cell for cell in cells if cell.grade_id in marked.verdicts):
        first, second = marked.verdicts[test.grade_id], without.verdicts[test.grade_id]
        if second.share < first.share:
            doubts.withhold_pass(marked, test, f"what they handed in as {', '.join(reached)}")
        elif second.share > first.share and first.state is not State.WITHHELD:
            marked.enter(test, second, without.env_failures.get(test.grade_id))
    return marked


def _judge(
    cells: list[Cell], process: StudentProcess, outputs: Outputs, helpers: str
) -> RunVerdicts:
    """Run the notebook, and return each test's verdict from the run in which it did best."""
    first = last = _NotebookRun(process, _Plan([cell for cell in cells if not cell.is_spare]))
    best = dict.fromkeys(first.tests, first)
    for _retry in range(MAX_RETRIES):
        failing = [test for test in best if best[test].share(test) < 1]
        if not failing or not (plan := _next_plan(last, cells)):
            break
        last = _NotebookRun(process, plan)
        best |= {test: last for test in failing if last.share(test) >= best[test].share(test)}
    for cell, results in last.others + first.others:
        outputs.keep(cell, results)

    marked = RunVerdicts()
    failed = [run.tests[test][0] for test, run in best.items() if run.share(test) < 1]
    if failed and (starved := {id for id, result in last.by_id.items() if result.starved}):
        timed = set(shortages.timed_cells(last.plan.cells, helpers))
        if timed & starved and any(test.id in timed for test in failed):
            process.fault = process.fault or shortages.BUSY
    public = _public_results(last, failed)
    for test, run in best.items():
        cell, result = run.tests[test]
        verdict = _verdict(cell, result)
        if result.described and not result.stopped:
            is_quotable = cell.id in public and public[cell.id].error == result.error
            kind = result.error if is_quotable else _safe_error_type(result, cells, process)
            lines = [public[cell.id].described if is_quotable else kind]
            lines += _answers_errors(last.answers_to(cell), public)
            verdict = replace(verdict, evidence="\n".join(filter(None, lines)), error=kind)
        marked.enter(cell, verdict, result.env_failure)
        if verdict.share > first.share(test):
            marked.notes += _repair_notes(run.plan, cell)
        marked.notes += _differences_from_nbgrader(cell, result, verdict)
        if verdict.share and (trick := doubts.trick(cell, result.agreeable, cells, helpers)):
            doubts.withhold_pass(marked, cell, trick)
    stopped = [results[0] for _cell, results in first.others if results[0].stopped]
    if failed and stopped:  # a test that needed that cell would not say so
        marked.notes.append(note(Code.CELL_STOPPED, stopped[0].described.rstrip(".。")))
    return marked


def _verdict(test: Cell, result: CellResult) -> Verdict:
    """Judge one test. As in nbgrader, a number as the cell's value is partial credit."""
    name = test.mark_name
    if result.stopped:
        state = State.DID_NOT_FINISH
        return Verdict(name, _("test failed"), evidence=result.described, state=state)
    fails_by_stderr = result.warned and "stderr" in test.assertions
    if result.described or fails_by_stderr:
        return Verdict(name, _("test failed"))
    if result.number is not None and 0 <= result.number < test.points:
        return Verdict(name, _("partial credit"), share=result.number / test.points)
    return Verdict(name, _("test passed"), share=1.0)


def _differences_from_nbgrader(test: Cell, result: CellResult, verdict: Verdict) -> Iterator[Note]:
    if result.warned and verdict.share > 0:
        yield note(Code.WROTE_WARNING, test.mark_name)
    is_odd_number = result.number is not None and not result.is_plain_number
    if is_odd_number and not result.described and verdict.share < 1:
        yield note(Code.VALUE_AS_MARK, test.mark_name)


def _next_plan(run: _NotebookRun, every_cell: list[Cell]) -> _Plan | None:
    """Return the next repair to try, if there is one.

    The first is to run the definitions below a line that failed. The next is to run all of a failed
    test that defines a name which another cell lacked. The last is to move a cell of the student's
    that defines a missing name, so that it runs before the cell that lacked the name.
    """
    plan = run.plan
    has_skipped = any(each.skipped_definitions for _cell, some in run.others for each in some)
    if has_skipped and plan.go_on is GoOn.NOTHING:
        return replace(plan, go_on=GoOn.DEFINITIONS)

    for id, (test, result) in run.tests.items():
        lacked = {name for cell, name in run.undefined if cell is not test}
        if result.error and id not in plan.unstopped and lacked & code.names_bound(test.assertions):
            plan = replace(plan, unstopped=plan.unstopped | {id})
    if plan is not run.plan:
        return plan

    order = {cell.id: index for index, cell in enumerate(every_cell)}
    movable = [cell for cell in every_cell if cell.is_students or cell.is_spare]
    bound = {cell.id: code.names_bound(cell.source) for cell in movable} if run.undefined else {}
    cells, moved_for = list(plan.cells), []
    for lacking, name in run.undefined:
        already_run = {cell.id for cell in cells[: cells.index(lacking) + 1]}
        defining = [c for c in movable if c.id not in already_run and name in bound[c.id]]
        if not defining:
            continue
        moved = defining[0]
        cells = [cell for cell in cells if cell is not moved]
        # It goes in its own place in the notebook, unless that is too late.
        below = (i for i, cell in enumerate(cells) if order[cell.id] > order[moved.id])
        cells.insert(min([cells.index(lacking), *below]), moved)
        moved_for.append(name)
    return replace(plan, cells=cells, moved_for=plan.moved_for + moved_for) if moved_for else None


def _repair_notes(plan: _Plan, test: Cell) -> Iterator[Note]:
    if plan.go_on is GoOn.DEFINITIONS or plan.unstopped:
        yield note(Code.RAN_PAST_ERROR, test.mark_name)
    if plan.moved_for:
        yield note(Code.USED_OTHER_CELL, test.mark_name, ", ".join(plan.moved_for))


def _public_results(run: _NotebookRun, failed: list[Cell]) -> dict[str, CellResult]:
    """Return, by cell id, the results that feedback may quote.

    An error's message could carry a hidden test out. So it must come from a process that has seen
    none: from above the first hidden test, or else from a new run of the released tests.
    """
    cells, results = run.plan.cells, run.by_id
    above_hidden = itertools.takewhile(_is_all_visible, [] if run.process.hidden else cells)
    public = {cell.id: results[cell.id] for cell in above_hidden if cell.id in results}

    # The tests that failed on a line that the student can see, and the answers to all that failed.
    quotable = [test for test in failed if results[test.id].passed < _count_visible(test)]
    quotable += [answer for test in failed for answer in run.answers_to(test)]
    missing = {cell.id for cell in quotable if _has_real_error(results[cell.id])} - public.keys()
    if missing:
        end = max(index for index, cell in enumerate(cells) if cell.id in missing)
        released = [replace(cell, assertions=_visible(cell)) for cell in cells[: end + 1]]
        with contextlib.suppress(CannotRun):  # the marks do not depend on this
            rerun = _NotebookRun(run.process, replace(run.plan, cells=released))
            public |= {id: rerun.by_id[id] for id in missing}
    return public


def _visible(test: Cell) -> str:
    """Return the assertions that were in the student's copy."""
    return checks.split_test(test.released, [test.exercise])[1] if test.is_test else ""


def _is_all_visible(cell: Cell) -> bool:
    return _visible(cell).strip() == cell.assertions.strip()


def _count_visible(test: Cell) -> int:
    return len(getattr(code.parse(_visible(test)), "body", []))


def _has_real_error(result: CellResult) -> bool:
    return result.error not in ("", NotImplementedError.__name__)


def _answers_errors(own: list[Cell], public: dict[str, CellResult]) -> list[str]:
    """Return a sentence for each of these answer cells whose error the student may see."""
    words = _("Before that, the answer's cell stopped at {error}")
    results = (public[cell.id] for cell in own if cell.id in public)
    return [words.format(error=each.described) for each in results if _has_real_error(each)]


def _safe_error_type(result: CellResult, cells: list[Cell], process: StudentProcess) -> str:
    """Return the error's type name, unless it could reveal a hidden test.

    It is safe if it is Python's own, a library's, or one that the student can read in the notebook.
    """
    name, module = result.error, result.error_module
    if not (name.isidentifier() and re.fullmatch(r"\w+(\.\w+)*", module)):
        return ""
    visible = (cell.released if cell.is_test else cell.source for cell in cells)
    is_known = isinstance(getattr(builtins, name, None), type) or any(
        re.search(rf"\bclass +{name}\b", source) for source in visible
    )
    process.close()  # a fork server has only one child at a time
    return name if is_known or _is_in_library(module, name, process.course, process.runtime) else ""


@functools.lru_cache(256)
def _is_in_library(module: str, name: str, course: str, runtime: Runtime) -> bool:
    """Whether a process that has seen nothing of the student's can import this error."""
    trial = f"from {module} import {name} as found; assert issubclass(found, BaseException)"
    clean = StudentProcess({}, course, 60, runtime=runtime)
    with contextlib.closing(clean), contextlib.suppress(CannotRun):
        return not clean.run(trial).described
    return False
