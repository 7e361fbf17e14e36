"""The instructor's own tests, which see what a kernel would have left.

The first run is just what nbgrader would do. If a test fails, and some of the student's code did
not get to run before it, the notebook is mended and run afresh. That can only raise a mark, and a
note says so. No process runs a test twice.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from padgrade.execution.error_types import safe_type
from padgrade.execution.marked import Marked, Outputs
from padgrade.execution.process import CannotRun, StudentProcess
from padgrade.execution.protocol import GoOn, Ran
from padgrade.formats import checks, code, names
from padgrade.formats.cells import Cell, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import State, Verdict
from padlib.language import _

MAX_RESCUES = 4  # a helper may need another, which needs an import, and so on


def judge_assertions(cells: list[Cell], process: StudentProcess, outputs: Outputs) -> Marked:
    first = run = _Run(process, [cell for cell in cells if not cell.is_spare]).made()
    best = dict.fromkeys(first.tests, first)
    for _attempt in range(MAX_RESCUES):
        if all(best[test].share(test) == 1 for test in best) or not (mended := run.mended(cells)):
            break
        run = mended.made()
        for test in best:
            if best[test].share(test) < 1 and run.share(test) >= best[test].share(test):
                best[test] = run
    for each in (run, first):
        for cell, runs in each.shown:
            outputs.keep(cell, runs)

    marked = Marked()
    failed = [best[test].tests[test][0] for test in best if best[test].share(test) < 1]
    readable = run.readable(failed)
    for test, chosen in best.items():
        cell, ran = chosen.tests[test]
        verdict = _verdict(cell, ran)
        if ran.described and not ran.stopped:
            told = readable.get(cell.id, Ran())
            kind = ran.error if told.error == ran.error else safe_type(ran, cells, process)
            evidence = [told.described if told.error == ran.error else kind]
            evidence += _failures([readable.get(each.id, Ran()) for each in run.answers(cell)])
            verdict = replace(verdict, evidence="\n".join(filter(None, evidence)), error=kind)
        marked.enter(cell, verdict, ran.trouble)
        if verdict.share > first.share(test):
            marked.notes += chosen.repairs(cell)
        marked.notes += _unlike_nbgrader(cell, ran, verdict)
    if failed:
        marked.notes += first.stops()
    return marked


def _failures(answers: list[Ran]) -> Iterator[str]:
    for ran in filter(_has_something_to_tell, answers):
        yield _("Before that, the answer's cell stopped at {error}").format(error=ran.described)


def _has_something_to_tell(ran: Ran) -> bool:
    return ran.error not in ("", NotImplementedError.__name__)


def _verdict(test: Cell, ran: Ran) -> Verdict:
    """As in nbgrader, a number as a cell's value is partial credit."""
    name = test.mark_name
    if ran.stopped:
        return Verdict(name, _("test failed"), evidence=ran.described, state=State.DID_NOT_FINISH)
    if ran.described or (ran.warned and "stderr" in test.assertions):  # it fails by writing there
        return Verdict(name, _("test failed"))
    if ran.number is not None and 0 <= ran.number < test.points:
        return Verdict(name, _("partial credit"), share=ran.number / test.points)
    return Verdict(name, _("test passed"), share=1.0)


def _unlike_nbgrader(test: Cell, ran: Ran, verdict: Verdict) -> Iterator[Note]:
    if ran.warned and verdict.share > 0:
        yield note(Code.WROTE_WARNING, test.mark_name)
    if ran.number is not None and not (ran.is_plain_number or ran.described) and verdict.share < 1:
        yield note(Code.VALUE_AS_MARK, test.mark_name)


def _visible(test: Cell) -> str:
    """The assertions that were in the student's copy."""
    return checks.split_test(test.released, [test.exercise])[1] if test.is_test else ""


def _hides_nothing(cell: Cell) -> bool:
    return _visible(cell).strip() == cell.assertions.strip()


def _count(source: str) -> int:
    """Of its statements."""
    return len(getattr(code.parse(source), "body", []))


@dataclass
class _Run:
    """The notebook from the top, in a new process."""

    process: StudentProcess
    cells: list[Cell]
    go_on: GoOn = GoOn.NOTHING
    fetched: list[str] = field(default_factory=list)  # names for which a cell was moved or added
    tests: dict[str, tuple[Cell, Ran]] = field(default_factory=dict)  # by grade id
    shown: list[tuple[Cell, list[Ran]]] = field(default_factory=list)  # every other cell
    unknown: list[tuple[Cell, str]] = field(default_factory=list)  # names that a cell lacked

    def made(self) -> "_Run":
        self.process.forget()
        for cell in self.cells:
            if not cell.is_test:
                runs = list(self._run(cell.source, False, self.go_on))
                self.shown.append((cell, runs))
            elif cell.assertions or not cell.exercise:
                runs = list(self._run(cell.assertions, True, GoOn.NOTHING))
                self.tests[cell.grade_id] = cell, runs[0]
            else:
                continue
            self.unknown += [(cell, name) for ran in runs for name in ran.unknown]
        return self

    def _run(self, source: str, is_test: bool, go_on: GoOn) -> Iterator[Ran]:
        yield (ran := self.process.run(source, is_test, go_on))
        if not (ran.ended or (ran.error and code.parse(source) is None)):
            return
        left = code.blocks(source)
        if ran.ended:  # the new process gets what the old one had done, before it came to that
            while len(left) > 1 and not self.process.run(left.pop(0), is_test).described:
                pass
        if (definitions := list(filter(code.is_definition, left))) and not is_test:
            if go_on is GoOn.DEFINITIONS:
                yield self.process.run("\n".join(definitions), go_on=go_on)
            else:
                yield Ran(skipped_definitions=True)

    def share(self, test: str) -> float:
        return _verdict(*self.tests[test]).share

    def mended(self, every_cell: list[Cell]) -> "_Run | None":
        """The next thing to try, if there is one."""
        skipped = any(ran.skipped_definitions for _cell, runs in self.shown for ran in runs)
        if skipped and self.go_on is GoOn.NOTHING:
            return _Run(self.process, self.cells, GoOn.DEFINITIONS, self.fetched)
        order = {cell.id: place for place, cell in enumerate(every_cell)}
        theirs = [cell for cell in every_cell if cell.is_students or cell.is_spare]
        bound = {cell.id: names.bound(cell.source) for cell in theirs} if self.unknown else {}
        cells, fetched = list(self.cells), []
        for lacking, name in self.unknown:
            above = {cell.id for cell in cells[: cells.index(lacking) + 1]}
            unused = (cell for cell in theirs if cell.id not in above and name in bound[cell.id])
            if found := next(unused, None):
                fetched.append(name)
                cells = [cell for cell in cells if cell is not found]
                later = (i for i, cell in enumerate(cells) if order[cell.id] > order[found.id])
                cells.insert(min([cells.index(lacking), *later]), found)
        return _Run(self.process, cells, self.go_on, self.fetched + fetched) if fetched else None

    def repairs(self, test: Cell) -> Iterator[Note]:
        name = test.mark_name
        if self.go_on is GoOn.DEFINITIONS:
            yield note(Code.RAN_PAST_ERROR, name)
        if self.fetched:
            yield note(Code.USED_OTHER_CELL, name, ", ".join(self.fetched))

    def answers(self, test: Cell) -> list[Cell]:
        return [cell for cell in answers(self.cells)[test.grade_id] if cell.is_answer]

    def readable(self, failed: list[Cell]) -> dict[str, Ran]:
        """By cell id, how these tests and their answers ran with no hidden test in the process."""
        runs, clean = self._by_id(), list(itertools.takewhile(_hides_nothing, self.cells))
        in_view = [test for test in failed if runs[test.id].passed < _count(_visible(test))]
        in_view += [answer for test in failed for answer in self.answers(test)]
        wanted = {cell.id for cell in in_view if _has_something_to_tell(runs[cell.id])}
        found = {cell.id: runs[cell.id] for cell in clean if cell.id in runs}
        if later := wanted - found.keys():
            end = max(place for place, cell in enumerate(self.cells) if cell.id in later)
            as_given = [replace(cell, assertions=_visible(cell)) for cell in self.cells[: end + 1]]
            with contextlib.suppress(CannotRun):  # the marks do not depend on this
                again = _Run(self.process, as_given, self.go_on).made()._by_id()
                found |= {id: again[id] for id in later}
        return found

    def _by_id(self) -> dict[str, Ran]:
        tests = {cell.id: ran for cell, ran in self.tests.values()}
        return tests | {cell.id: runs[0] for cell, runs in self.shown}

    def stops(self) -> Iterator[Note]:
        """The first cell to hang or crash. A test that needed it would not say so."""
        stopped = (runs[0] for _cell, runs in self.shown if runs[0].stopped)
        if ran := next(stopped, None):
            yield note(Code.CELL_STOPPED, ran.described.rstrip(".。"))
