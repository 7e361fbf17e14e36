"""Prepare an assignment for grading, and prove it: grade the instructor's solution and a blank."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from padgrade.authoring import packages
from padgrade.course.assignments import Assignment
from padgrade.course.staff_material import Delimiters
from padgrade.execution.result import Result
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.execution.task import Task, grade_files
from padgrade.execution.variants import personal_tests
from padgrade.formats.cells import Notebooks
from padgrade.formats.files import atomic_write, digest
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.judge.verdict import State, Verdict
from padlib.language import use_locale

Unproven = dict[str, list[str]]  # by notebook, the grade ids of the tests that the solution fails

# A cache in the release's folder: a digest of what the solution last passed, or SKIPPED.
PROOF, SKIPPED = ".padgrade-proof", b"skipped"


def grading_task(
    assignment: Assignment, timeout: float | None = None, must_confine: bool = False
) -> Task:
    """Return all that grading needs. The limits are `course.toml`'s, unless `timeout` is given."""
    course, policy = assignment.course, assignment.policy
    timeout = timeout or policy.timeout or TIME_LIMIT
    memory = int(policy.memory_gb * 2**30) if policy.memory_gb else MAX_MEMORY
    delimiters, released = Delimiters.of(course), course.path("release", assignment.name)
    files = {  # students' code can read these, so not the solutions that a release left out
        name: data
        for name, data in assignment.files.items()
        if (released / name).exists() or not delimiters.are_in(data)
    }
    masters, exercises, root = assignment.masters, assignment.exercises, str(course.root)
    return Task(masters, exercises, files, course.seed, timeout, root, must_confine, memory)


def prove(assignment: Assignment) -> list[str]:
    """Grade the solution and a blank, and return warnings for the instructor."""
    task, warnings = grading_task(assignment), list[str]()
    solved = _graded(assignment, task, "source")
    _record(assignment, task, solved)
    for name, blank in _graded(assignment, task, "release").items():
        warnings += [f"{name}.ipynb: {fault}" for fault in _faults(solved[name])]
        if passed := [v.name for v in blank.verdicts.values() if v.share > 0]:
            warnings.append(f"{name}.ipynb: a blank notebook earns marks from {', '.join(passed)}.")
    return warnings


def unproven(assignment: Assignment, task: Task) -> Unproven:
    """Return the tests that the instructor's solution fails.

    A failure is tried again each time, since its fix may lie outside the course.
    """
    path = _proof_file(assignment)
    proof = path.read_bytes() if path.exists() else b""
    cells = (cell for cells in assignment.masters.values() for cell in cells)
    has_own_tests = assignment.exercises.own or any(cell.assertions for cell in cells)
    if proof == _digest(assignment, task) or (proof == SKIPPED and not has_own_tests):
        return {}  # a package's own tests prove its lessons
    return _record(assignment, task, _graded(assignment, task, "source"))


def _graded(assignment: Assignment, task: Task, step: str) -> dict[str, Result]:
    """Grade each notebook in one of the course's folders. No test is hidden from the instructor."""
    masters: Notebooks = {
        name: [replace(cell, released=cell.source) for cell in cells]
        for name, cells in task.masters.items()
    }
    files = {}
    for name in (f"{notebook}.ipynb" for notebook in masters):
        with contextlib.suppress(FileNotFoundError):
            files[name] = (assignment.course.path(step, assignment.name) / name).read_bytes()
    graded = grade_files(files, replace(task, masters=masters, unproven={}), masters)
    for result in graded.values():  # variants have no one solution; their package proves them
        for test in personal_tests(result.cells):
            del result.verdicts[test.grade_id]
    return graded


def _faults(solved: Result) -> Iterator[str]:
    with use_locale("en"):
        if not solved.ran:
            yield f"your solution could not be graded: {solved.notes[0]}. Run: padgrade doctor"
        failed = _failed(solved)
        for id, verdict in solved.verdicts.items():
            if id in failed:
                causes = [str(note) for note in solved.notes if id in note.holds]
                why = "; ".join(causes) or _why(verdict, solved)
                yield (
                    f"your solution fails the test {verdict.name} ({why}). Until it passes, "
                    "students who fail that test are put in review."
                )
            elif verdict.share < 1:
                yield f"your solution fails the test {verdict.name}, since it is not written."


def _failed(solved: Result) -> list[str]:
    """List the failed tests. A declared exercise has a reference, so may be left unwritten."""

    def is_unwritten(name: str) -> bool:
        sources = [cell.source for cell in solved.cells if cell.defines(name)]
        is_empty = not any(re.search(rf"\b(return|yield|{name} *=)", text) for text in sources)
        return is_empty and name not in packages.exercises()

    tests = (cell for cell in solved.cells if cell.grade_id in solved.verdicts)
    failed = (test for test in tests if solved.verdicts[test.grade_id].share < 1)
    return [test.grade_id for test in failed if test.assertions or not is_unwritten(test.exercise)]


def _why(verdict: Verdict, solved: Result) -> str:
    """Explain a failure. A NameError hides its cause, so add the first error in the notebook."""
    said = [f"it earns {verdict.share:.0%}"] if verdict.share else []
    said.append(verdict.evidence or verdict.headline)
    if verdict.error == NameError.__name__ and verdict.evidence.count("\n") < 2:
        shown = (output.get("text", "") for cell in solved.cells for output in cell.outputs)
        errors = [error for text in shown for error in re.findall(r"\w+Error\b.*(?:\n.*)?", text)]
        said += [f"before that, {error}" for error in errors[:1]]
    if verdict.state is State.DID_NOT_FINISH:
        said.append("course.toml can raise timeout and memory_gb")
    return "; ".join(said).replace("\n", ", ")


def _proof_file(assignment: Assignment) -> Path:
    return assignment.course.path("release", assignment.name) / PROOF


def _digest(assignment: Assignment, task: Task) -> bytes:
    parts = [assignment.tests, assignment.demos, task.grader, task.timeout, task.memory]
    return digest({"": json.dumps(parts).encode()}).encode()


def _record(assignment: Assignment, task: Task, solved: dict[str, Result]) -> Unproven:
    failed = {name: ids for name, result in solved.items() if (ids := _failed(result))}
    has_passed = not failed and all(result.ran for result in solved.values())
    with contextlib.suppress(OSError):  # the folder may be another instructor's
        atomic_write(_proof_file(assignment), _digest(assignment, task) if has_passed else b"")
    return failed
