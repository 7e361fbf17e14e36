"""Collect what one run of a notebook gives: its verdicts, those in doubt, and cells' outputs."""

from collections.abc import Collection, Container
from dataclasses import dataclass, field, replace

from padgrade.execution.protocol import CellResult, EnvironmentFailure
from padgrade.execution.result import Verdicts
from padgrade.execution.variants import JudgedAnswer
from padgrade.formats import checks
from padgrade.formats.cells import Cell, Json
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import State, Verdict
from padlib.language import N_, _

MAX_SHOWN = 6_000  # characters of text, from one cell
MAX_PICTURES = 5 * 2**20  # characters, in one notebook

# The machine's own trouble. A result that met any of it is graded again.
MACHINE_FAULTS = (Code.DISK_FULL, Code.MACHINE_BUSY, Code.MACHINE_SHORT, Code.PROCESS_KILLED)

# For the student, with nothing that could be hidden.
ADVICE = {
    **dict.fromkeys(MACHINE_FAULTS, N_("The grader's computer had a fault while this was run.")),
    Code.DEPENDS_ON_LUCK: N_("It passes with some random numbers, and fails with others."),
    Code.PACKAGE_MISSING: N_("It needs a package that the grader lacks."),
    Code.SANDBOX_REFUSED: N_(
        "It does something that the grader does not allow, such as starting a process."
    ),
    Code.NOT_RECEIVED: N_("This question was not in the notebook that you handed in."),
    Code.NO_SUCH_EXERCISE: N_("The test itself may be at fault."),
    Code.SOLUTION_FAILS: N_("The test itself may be at fault."),
    Code.NO_STUDENT_ID: N_(
        "Your notebook has no student id, so it is not known which rule is yours."
    ),
}


@dataclass
class RunVerdicts:
    """The verdicts on a notebook's tests, with what else was noticed as they ran."""

    verdicts: Verdicts = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    env_failures: dict[str, EnvironmentFailure] = field(default_factory=dict)  # of failed tests
    wrong: list[JudgedAnswer] = field(default_factory=list)

    def enter(self, test: Cell, verdict: Verdict, failure: EnvironmentFailure | None) -> None:
        """Record a test's verdict, in place of any earlier one."""
        self.verdicts[test.grade_id] = verdict
        self.env_failures.pop(test.grade_id, None)
        if failure and verdict.share < 1:
            self.env_failures[test.grade_id] = failure

    def blame(self, fault: EnvironmentFailure) -> None:
        """Put down every lost mark to a fault of the machine's."""
        lost = [test for test, verdict in self.verdicts.items() if verdict.share < 1]
        self.env_failures |= dict.fromkeys(lost, fault)
        if not lost:  # it holds no mark, but what a marker is shown may be spoilt
            self.notes.append(note(*fault))


class Outputs:
    """What cells show, for the marker. What the student's own kernel showed is not trusted."""

    def __init__(self) -> None:
        self.room = MAX_PICTURES

    def keep(self, cell: Cell, runs: list[CellResult]) -> None:
        """Store what the runs printed and plotted as the cell's outputs."""
        if cell.outputs:  # from an earlier run
            return
        outputs: list[Json] = []
        if text := "".join(ran.printed + ran.described for ran in runs)[:MAX_SHOWN]:
            outputs.append({"output_type": "stream", "name": "stdout", "text": text})
        for png in (png for ran in runs for png in ran.plots):
            self.room -= len(png)
            if self.room > 0:
                data = {"image/png": png}
                outputs.append({"output_type": "display_data", "data": data, "metadata": {}})
        cell.outputs = outputs


def tests_of_unknown_exercises(
    master: list[Cell], packaged: Container[str]
) -> list[tuple[Cell, str]]:
    """Return each test that asks `check` for an exercise that a student's process lacks."""
    if any(cell.defines("check") for cell in master):  # the instructor's own function
        return []
    named = ((c, checks.named(c.assertions, in_quotes=True)) for c in master if c.is_test)
    return [(cell, name) for cell, names in named for name in names if name not in packaged]


def withhold(
    marked: RunVerdicts,
    cells: list[Cell],
    not_received: Collection[str],
    unproven: Collection[str],
    packaged: Container[str],
) -> list[Note]:
    """Withhold marks that may be lost through no fault of theirs. Return a note for each cause."""
    graded = {cell.grade_id: cell for cell in cells if cell.is_graded}
    # Of two causes for one test, the later one here is kept: it says better what to fix.
    causes = {id: EnvironmentFailure(Code.SOLUTION_FAILS, graded[id].mark_name) for id in unproven}
    for test, name in tests_of_unknown_exercises(cells, packaged):
        causes[test.grade_id] = EnvironmentFailure(Code.NO_SUCH_EXERCISE, name)
    causes |= marked.env_failures
    for id in not_received:
        causes[id] = EnvironmentFailure(Code.NOT_RECEIVED, graded[id].mark_name)

    held: dict[EnvironmentFailure, list[str]] = {}
    for id, failure in causes.items():
        if id not in marked.verdicts or marked.verdicts[id].share < 1:
            held.setdefault(failure, []).append(id)
            marked.verdicts[id] = _in_doubt(graded[id], marked.verdicts.get(id), failure.code)
    return [note(cause, what, holds=tuple(ids)) for (cause, what), ids in held.items()]


def withhold_without_id(marked: RunVerdicts, tests: list[Cell]) -> Note:
    """Withhold the tests that vary by student, since no variant was chosen. Return the note."""
    marked.verdicts |= {test.grade_id: _in_doubt(test, None, Code.NO_STUDENT_ID) for test in tests}
    return note(Code.NO_STUDENT_ID, holds=tuple(test.grade_id for test in tests))


def _in_doubt(test: Cell, verdict: Verdict | None, cause: Code) -> Verdict:
    """Return the verdict to show. A test that the solution fails did run, so its mark stands."""
    advice = " ".join([_(ADVICE[cause]), _("The course staff will look at it.")])
    if verdict and cause is Code.SOLUTION_FAILS:
        return replace(verdict, advice=f"{verdict.advice} {advice}".strip())
    return Verdict(test.mark_name, _("not marked yet"), advice=advice, state=State.WITHHELD)
