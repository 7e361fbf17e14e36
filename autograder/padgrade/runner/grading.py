"""Grade one notebook: a function from bytes and settings to plain data."""

import contextlib
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Step, cases
from padgrade.judge.judging import NOT_ATTEMPTED, judge
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import Verdict
from padgrade.runner import notebook
from padgrade.runner.notebook import Cell, nbgrader
from padgrade.runner.process import CannotRun, Ran, StudentProcess
from padgrade.runner.rebuilding import rebuild


@dataclass(frozen=True)
class Task:
    """All that grading needs to know about one notebook of an assignment."""

    master: list[Cell]  # the instructor's cells: with the hidden tests, without the solutions
    files: dict[str, bytes]  # data to put beside the notebook
    seed: str
    timeout: float


@dataclass
class Result:
    status: str  # graded, repaired, review, unreadable or missing
    notes: list[str]
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by the test cell's grade id
    cells: list[Cell] = field(default_factory=list)  # as they were run; none if it has no marks
    outdated: dict[str, float] = field(default_factory=dict)  # manual marks for an earlier answer


def grade_notebook(data: bytes, task: Task) -> Result:
    try:
        rebuilt = rebuild(task.master, notebook.read_cells(data))
    except notebook.Unreadable as cause:
        return Result("unreadable", [str(cause)])

    with tempfile.TemporaryDirectory(prefix="padgrade-", ignore_cleanup_errors=True) as folder:
        for name, content in task.files.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with contextlib.closing(StudentProcess(Path(folder), task.timeout)) as process:
            try:
                verdicts = _run(rebuilt.cells, process, task.seed)
            except CannotRun as cause:
                return Result("review", [f"not graded: {cause}"])

    status = "review" if rebuilt.doubts else "repaired" if rebuilt.repairs else "graded"
    return Result(status, rebuilt.doubts + rebuilt.repairs, verdicts, rebuilt.cells)


def _run(cells: list[Cell], process: StudentProcess, seed: str) -> dict[str, Verdict]:
    """Run the notebook from the top, and judge each test where it stands."""
    verdicts, errors = {}, list[tuple[Cell, str]]()
    for cell in cells:
        if cell["cell_type"] != "code" or "demo" in cell["metadata"].get("tags", []):
            continue
        if notebook.is_test(cell):
            verdicts[nbgrader(cell, "grade_id")] = _test(cell, process, seed, errors)
            continue
        ran = process.run(cell["source"])
        if text := f"{ran.printed}{ran.error}":
            cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": text}]
        if ran.error:
            errors.append((cell, ran.error))

    # An answer, a second try or a helper may be in a cell below its test.
    for place, cell in enumerate(cells):
        if not (name := notebook.exercise_name(cell)):
            continue
        first = verdicts[grade_id := nbgrader(cell, "grade_id")]
        below = any(notebook.defines(later, name) for later in cells[place:])
        if below or first.headline == NOT_ATTEMPTED or "raised NameError" in first.evidence:
            again = _test(cell, process, seed, errors)
            verdicts[grade_id] = again if again.share >= first.share else first
    return verdicts


def _test(
    cell: Cell, process: StudentProcess, seed: str, errors: list[tuple[Cell, str]]
) -> Verdict:
    (name, rest), points = notebook.split_test(cell["source"]), nbgrader(cell, "points")
    if name is None:
        return _ordinary(nbgrader(cell, "grade_id"), process.run(rest, is_test=True), points)
    verdict = _exercise(name, process, seed, errors)
    if verdict.share and rest:  # the instructor added tests of their own
        theirs = _ordinary(name, process.run(rest, is_test=True), points)
        return theirs if theirs.share < verdict.share else verdict
    return verdict


def _exercise(
    name: str, process: StudentProcess, seed: str, errors: list[tuple[Cell, str]]
) -> Verdict:
    exercise = EXERCISES[name]
    defined, text = process.look_up(name)
    if not defined:
        for cell, error in errors:
            if name in cell["source"] and not error.startswith("NotImplementedError"):
                return Verdict(name, "its cell did not run", evidence=error)
        return Verdict(name, NOT_ATTEMPTED)
    if isinstance(exercise, Step):
        return judge_step(exercise, seed, text)
    return judge(exercise, seed, process.call(name, cases(exercise, seed), exercise.may_call))


def _ordinary(name: str, ran: Ran, points: float) -> Verdict:
    """An instructor's own test cell. As in nbgrader, a number as its value is partial credit."""
    if ran.error:  # the type alone: a message or a line could give a hidden test away
        return Verdict(name, "test failed", evidence=ran.error.partition(":")[0].splitlines()[0])
    passed = Verdict(name, "test passed", share=1.0)
    if ran.number is not None and 0 <= ran.number < points:
        return replace(passed, headline="partial credit", share=ran.number / points)
    return passed
