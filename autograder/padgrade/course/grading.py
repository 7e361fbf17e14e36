"""Prove an assignment: grade the instructor's own solution, and a blank, as any student's work."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from padcourse.exercises.built_in import BUILT_IN
from padgrade.course.assignments import Assignment
from padgrade.course.markers import Markers
from padgrade.execution.personal import personal_tests
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.execution.task import Result, Task, grade_files
from padgrade.formats.cells import Notebooks
from padgrade.formats.stored import store, stored
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.judge.verdict import State, Verdict
from padlib.language import use_locale

Unproven = dict[str, list[str]]  # by notebook, the grade ids of the tests that the solution fails


def grading_task(
    assignment: Assignment, timeout: float | None = None, must_confine: bool = False
) -> Task:
    """Return all that grading needs. The limits are `course.toml`'s, unless `timeout` is given."""
    course, policy = assignment.course, assignment.policy
    timeout = timeout or policy.timeout or TIME_LIMIT
    memory = int(policy.memory_gb * 2**30) if policy.memory_gb else MAX_MEMORY
    markers, released = Markers.of(course), course.path("release", assignment.name)
    files = {  # students' code can read these, so not the solutions that a release left out
        name: data
        for name, data in assignment.files.items()
        if (released / name).exists() or not markers.are_in(data)
    }
    masters, exercises, root = assignment.masters, assignment.exercises, str(course.root)
    return Task(masters, exercises, files, course.seed, timeout, root, must_confine, memory)


def prove(assignment: Assignment) -> list[str]:
    """What is wrong, for the instructor to read."""
    task, warnings = grading_task(assignment), list[str]()
    solved = _graded(assignment, task, "source")
    _keep(assignment, task, solved)
    for name, blank in _graded(assignment, task, "release").items():
        place = f"{name}.ipynb"
        warnings += [f"{place}: {fault}" for fault in _faults(solved[name])]
        if passed := [v.name for v in blank.verdicts.values() if v.share > 0]:
            warnings.append(f"{place}: a blank notebook earns marks from {', '.join(passed)}.")
    return warnings


def unproven(assignment: Assignment, task: Task) -> Unproven:
    """A failure is tried again each time, since its cure may lie outside the course."""
    kept = stored(_path(assignment))
    if kept.get("stamp") == _stamp(assignment, task) and not kept.get("unproven"):
        return {}
    if not kept and not assignment.has_own_tests:  # padlib's own tests prove its lessons
        return {}
    return _keep(assignment, task, _graded(assignment, task, "source"))


def _graded(assignment: Assignment, task: Task, step: str) -> dict[str, Result]:
    """Each notebook in one of the course's folders. No test is hidden from the instructor."""
    masters: Notebooks = {
        name: [replace(cell, released=cell.source) for cell in cells]
        for name, cells in task.masters.items()
    }
    files = {}
    for name in (f"{notebook}.ipynb" for notebook in masters):
        with contextlib.suppress(FileNotFoundError):
            files[name] = (assignment.course.path(step, assignment.name) / name).read_bytes()
    graded = grade_files(files, replace(task, masters=masters, unproven={}), masters)
    for result in graded.values():  # lesson 11 has no one solution; padlib's own tests prove it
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
    """A declared exercise has its own reference, so its answer cell may be left unwritten."""

    def is_unwritten(name: str) -> bool:
        sources = [cell.source for cell in solved.cells if cell.defines(name)]
        is_empty = not any(re.search(rf"\b(return|yield|{name} *=)", text) for text in sources)
        return is_empty and name not in BUILT_IN

    tests = (cell for cell in solved.cells if cell.grade_id in solved.verdicts)
    failed = (test for test in tests if solved.verdicts[test.grade_id].share < 1)
    return [test.grade_id for test in failed if test.assertions or not is_unwritten(test.exercise)]


def _why(verdict: Verdict, solved: Result) -> str:
    """With the first cell that failed, which a NameError in a test would not lead to."""
    said = [f"it earns {verdict.share:.0%}"] if verdict.share else []
    said.append(verdict.evidence or verdict.headline)
    if verdict.error == NameError.__name__ and verdict.evidence.count("\n") < 2:
        shown = (output.get("text", "") for cell in solved.cells for output in cell.outputs)
        errors = [error for text in shown for error in re.findall(r"\w+Error\b.*(?:\n.*)?", text)]
        said += [f"before that, {error}" for error in errors[:1]]
    if verdict.state is State.DID_NOT_FINISH:
        said.append("course.toml can raise timeout and memory_gb")
    return "; ".join(said).replace("\n", ", ")


def _path(assignment: Assignment) -> Path:
    return assignment.course.root / "results" / f"{assignment.name}.proof.json"


def _stamp(assignment: Assignment, task: Task) -> str:
    return json.dumps([assignment.tests, assignment.demos, task.grader, task.timeout, task.memory])


def _keep(assignment: Assignment, task: Task, solved: dict[str, Result]) -> Unproven:
    failed = {name: ids for name, result in solved.items() if (ids := _failed(result))}
    stamp = _stamp(assignment, task) if all(result.ran for result in solved.values()) else ""
    store(_path(assignment), {"stamp": stamp, "unproven": failed})
    return failed
