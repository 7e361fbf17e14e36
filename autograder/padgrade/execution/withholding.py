"""Withhold the mark for a test that may have failed through no fault of the student's."""

from collections.abc import Collection, Container
from dataclasses import replace

from padgrade.execution.marked import Marked
from padgrade.execution.protocol import EnvironmentFailure
from padgrade.formats import checks
from padgrade.formats.cells import Cell, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import State, Verdict
from padlib.language import N_, _

# For the student, with nothing that could be hidden.
ADVICE = {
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


def checks_of_nothing(master: list[Cell], packaged: Container[str]) -> list[tuple[Cell, str]]:
    """Return each test that asks `check` for an exercise that a student's process lacks."""
    if any(cell.defines("check") for cell in master):  # the instructor's own function
        return []
    named = (
        (cell, checks.named(cell.assertions, in_quotes=True)) for cell in master if cell.is_test
    )
    return [(cell, name) for cell, names in named for name in names if name not in packaged]


def withhold(
    marked: Marked,
    cells: list[Cell],
    not_received: Collection[str],
    unproven: Collection[str],
    packaged: Container[str],
) -> list[Note]:
    """Replace each verdict that is in doubt. Return a note for each cause."""
    graded = {cell.grade_id: cell for cell in cells if cell.is_graded}
    # Of two causes, the later one here is the nearer to the cure.
    env_failures = {
        id: EnvironmentFailure(Code.SOLUTION_FAILS, graded[id].mark_name) for id in unproven
    }
    for test, name in checks_of_nothing(cells, packaged):
        env_failures[test.grade_id] = EnvironmentFailure(Code.NO_SUCH_EXERCISE, name)
    env_failures |= marked.env_failures
    for id, own in answers(cells).items():
        if any(cell.grade_id in not_received for cell in own):
            env_failures[id] = EnvironmentFailure(Code.NOT_RECEIVED, graded[id].mark_name)

    held: dict[EnvironmentFailure, list[str]] = {}
    for id, failure in env_failures.items():
        if id not in marked.verdicts or marked.verdicts[id].share < 1:
            held.setdefault(failure, []).append(id)
            marked.verdicts[id] = _in_doubt(graded[id], marked.verdicts.get(id), failure.code)
    return [note(cause, what, holds=tuple(ids)) for (cause, what), ids in held.items()]


def withhold_without_id(marked: Marked, tests: list[Cell]) -> Note:
    """Withhold the tests that vary by student, since no variant was chosen. Return the note."""
    marked.verdicts |= {test.grade_id: _in_doubt(test, None, Code.NO_STUDENT_ID) for test in tests}
    ids = tuple(test.grade_id for test in tests)
    return note(Code.NO_STUDENT_ID, holds=ids)


def _in_doubt(test: Cell, verdict: Verdict | None, cause: Code) -> Verdict:
    """Return the verdict to show. A test that the solution fails did run, so its mark stands."""
    advice = " ".join([_(ADVICE[cause]), _("The course staff will look at it.")])
    if verdict and cause is Code.SOLUTION_FAILS:
        return replace(verdict, advice=f"{verdict.advice} {advice}".strip())
    return Verdict(test.mark_name, _("not marked yet"), advice=advice, state=State.WITHHELD)
