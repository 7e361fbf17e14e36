"""Prepare an assignment for grading, and prove its tests.

A test that is worth points is sound if the instructor's solution earns all of them, a blank
earns none, and it is able to fail a wrong answer.
"""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from padgrade import code
from padgrade.authoring.declarations import FILE
from padgrade.authoring.keys import Key, Registry, read_key
from padgrade.course import weak_tests
from padgrade.course.assignments import (
    Assignment,
    editable_files,
    given_files,
    read_cells,
    released_notebook,
)
from padgrade.course.folder import Course
from padgrade.course.homework import Homework
from padgrade.course.imports import heavy_imports, outside_imports
from padgrade.course.leaks import Secrets
from padgrade.course.weak_tests import Weakness
from padgrade.errors import CourseError
from padgrade.execution import choosing
from padgrade.execution.doubts import LENIENT, is_lenient
from padgrade.execution.process import StudentProcess
from padgrade.execution.result import Result, Verdicts
from padgrade.execution.runtimes import TENSORS, Runtime, Sandbox
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.execution.task import Task, grade_files, new_process
from padgrade.execution.variants import personal_tests
from padgrade.execution.verdicts import MACHINE_FAULTS
from padgrade.formats.cells import Cell, Notebooks, as_file
from padgrade.formats.files import atomic_write, digest
from padgrade.formats.notes import Code
from padgrade.judge.outcome import LAYERS_TIME_LIMIT, TIME_LIMIT
from padgrade.judge.verdict import State, Verdict
from padgrade.submission.modules import FoundModules
from padlib.language import use_locale

# A cache in the release's folder: a digest of the tests that were last proved, or SKIPPED.
PROOF, SKIPPED = ".padgrade-proof", b"skipped"


class Fault(NamedTuple):
    """What is wrong with one test."""

    notebook: str
    test: Cell
    failure: str  # why the solution fails it, if it does
    weakness: Weakness | None
    place: str  # the file that it is in

    def __str__(self) -> str:
        said, name = [f"{self.place}:"], self.test.mark_name
        if self.failure:
            said.append(f"your solution fails the test {name} ({self.failure}).")
        if self.weakness:
            said.append(f"the test {name} may pass only because of {self.weakness.cause}.")
        said.append(self.weakness.cure if self.weakness else "Fix the test or the solution.")
        return " ".join(said)


def grading_task(assignment: Assignment, timeout: float | None = None) -> Task:
    """Return all that grading needs. The limits are `course.toml`'s, unless `timeout` is given."""
    released = assignment.course.path("release", assignment.name)
    task = _task(assignment, released)
    return replace(task, timeout=timeout or task.timeout)


def _task(assignment: Assignment, released: Path) -> Task:
    course, files = assignment.course, assignment.files
    hidden: list[str] = []
    if left_out := [name for name in files if not (released / name).exists()]:
        secrets = Secrets.of(course, assignment.name)  # students' code can read the rest
        secret = {name for name in left_out if not secrets.may_be_tested_with(name, files[name])}
        files = {name: data for name, data in files.items() if name not in secret}
        hidden = sorted(secrets.hidden_files.intersection(left_out))
    source = course.path("source", assignment.name)
    editable = (
        name for name in editable_files(course, assignment.name) if (source / name).is_file()
    )
    cells = (cell for cells in assignment.masters.values() for cell in cells if cell.is_code)
    task = Task(
        assignment.masters,
        assignment.exercises,
        files,
        course.seed,
        TIME_LIMIT,
        str(course.root),
        editable=sorted(set(editable) - assignment.modules.keys()),
        hidden=hidden,
        modules=assignment.modules,
    )
    return _with_limits(task, course, assignment.name, [cell.source for cell in cells])


def _with_limits(task: Task, course: Course, name: str, sources: list[str]) -> Task:
    """Return the task with its Python and its limits, which by default suit what it imports."""
    policy, folder = course.settings.policy(name), course.path("source", name)
    libraries = heavy_imports(folder, sources, bool(task.modules))
    has_tensors = any(each.startswith(TENSORS) for each in libraries)
    has_drivers = any(read_key(text).driver for text in task.exercises.own.values())
    seconds = LAYERS_TIME_LIMIT if task.modules or has_drivers or has_tensors else TIME_LIMIT
    memory = int(policy.memory_gb * 2**30) if policy.memory_gb else MAX_MEMORY * (1 + has_tensors)
    runtime = runtime_of(course, name)._replace(libraries=libraries)
    return replace(task, timeout=policy.timeout or seconds, memory=memory, runtime=runtime)


def runtime_of(course: Course, name: str) -> Runtime:
    """Return what an assignment's code runs in, with nothing imported ahead."""
    found = outside_imports(course.path("source", name), Homework.of(course, name).as_cells())
    imports, needed = (tuple(sorted(names)) for names in found)
    return Runtime(course.sandbox, course.python(name), imports=imports, needed=needed)


def solution_process(course: Course, name: str, homework: Homework) -> StudentProcess:
    """Return a process that has the instructor's own modules, and all their tests."""
    files = given_files(course, name, homework.modules, has_tests=False)
    task = Task({}, Registry({}), files, course.seed, 0, str(course.root), modules=homework.stubs)
    return new_process(_with_limits(task, course, name, []), files, FoundModules(homework.modules))


def require_sound(course: Course, name: str, staged: Path, whole: Mapping[str, Any]) -> None:
    """Prove a release that is still in `staged`, or raise CourseError with each fault.

    `whole` has its notebooks with their hidden tests.
    """
    masters = {
        notebook: read_cells(released_notebook(staged, notebook)) for notebook in sorted(whole)
    }
    for notebook, cells in masters.items():
        stored = {Cell.read(cell).grade_id: cell["source"] for cell in whole[notebook]["cells"]}
        for cell in (cell for cell in cells if cell.grade_id):
            cell.released, cell.source = cell.source, stored[cell.grade_id]
    assignment = Assignment.open(course, name, masters, staged)
    task = _task(assignment, staged)
    faults, troubles = _prove(assignment, task, staged)
    problems = troubles or list(map(str, faults))
    easy = {f.weakness for f in faults if not f.failure and f.notebook in assignment.notebooks}
    if not troubles and easy - {None, weak_tests.SHOWS_VALUE}:
        problems.append(f'If a test is meant to be that easy, give its cell the tag "{LENIENT}".')
    if problems:
        raise CourseError("\n".join([f"{name} was not released.", *problems]))


def proved(assignment: Assignment, task: Task) -> Task:
    """Return the task with the tests that are unsound, whose marks are then pending.

    A fault is tried again each time, since its fix may lie outside the course.
    """
    released = assignment.course.path("release", assignment.name)
    proof = (released / PROOF).read_bytes() if (released / PROOF).exists() else b""
    cells = (cell for cells in assignment.masters.values() for cell in cells)
    has_own_tests = assignment.exercises.own or any(cell.assertions for cell in cells)
    if proof == _digest(assignment, task) or (proof == SKIPPED and not has_own_tests):
        return task  # a package's own tests prove its lessons
    failed: dict[str, list[str]] = {}
    lax: dict[str, dict[str, str]] = {}
    for notebook, test, failure, weakness, _place in _prove(assignment, task, released)[0]:
        if failure or weakness is weak_tests.SHOWS_VALUE:  # either may cost a right answer marks
            failed.setdefault(notebook, []).append(test.grade_id)
        if weakness:
            lax.setdefault(notebook, {})[test.grade_id] = weakness.cause
    return replace(task, unproven=failed, lax=lax)


def _prove(assignment: Assignment, task: Task, released: Path) -> tuple[list[Fault], list[str]]:
    """Return the tests' faults, and any trouble that kept the machine from proving them."""
    faults, troubles = list[Fault](), list[str]()
    source = assignment.course.path("source", assignment.name)
    for notebook, tests in _tests(assignment).items():
        solved, blank = _graded(task, notebook, source), _graded(task, notebook, released)
        is_notebook = notebook in assignment.notebooks
        wrong, found = _try_tests(task, notebook, source, released, solved, tests * is_notebook)
        with use_locale("en"):
            for result in (solved, blank, *wrong):
                notes = [n for n in result.notes if n.code in MACHINE_FAULTS or not result.ran]
                cure = "Try again, or run: padgrade doctor"
                troubles += [
                    f"{notebook}{'.ipynb' * is_notebook} could not be graded: {n}. {cure}"
                    for n in notes
                ]
            for test in tests:
                key = task.exercises.key(test.exercise, task.seed) if test.exercise else None
                failure = _failure(test, solved, bool(key and (key.driver or key.exercise)))
                weakness = _weakness(test, key, blank, found.get(test.grade_id))
                if failure or weakness:
                    where = _place_of(assignment, notebook, test)
                    faults.append(Fault(notebook, test, failure, weakness, where))
    with contextlib.suppress(OSError):  # the folder may be another instructor's
        atomic_write(released / PROOF, b"" if faults or troubles else _digest(assignment, task))
    return faults, list(dict.fromkeys(troubles))


def _place_of(assignment: Assignment, notebook: str, test: Cell) -> str:
    if notebook in assignment.notebooks:
        return f"{notebook}.ipynb"
    declared = assignment.course.assignment_exercises(assignment.name, assignment.modules)
    return test.pytest_id.partition("::")[0] or declared.locations.get(test.exercise, FILE)


def _tests(assignment: Assignment) -> Notebooks:
    """Return the tests to prove. Variants have no one solution, so their package proves them."""
    found: Notebooks = {}
    for notebook, cells in assignment.masters.items():
        points, personal = assignment.points[notebook], personal_tests(cells)
        for cell in cells:
            if cell.is_test and points[cell.grade_id] and cell not in personal:
                found.setdefault(notebook, []).append(cell)
    return found


def _graded(task: Task, notebook: str, folder: Path, instead: bytes = b"") -> Result:
    """Grade a folder's notebook, or another `instead`. No test is hidden from the instructor."""
    cells = [c if c.is_test_file else replace(c, released=c.source) for c in task.masters[notebook]]
    masters, wanted = {notebook: cells}, [f"{notebook}.ipynb", *task.editable, *task.modules]
    names = (name for name in wanted if (folder / name).is_file())
    files = {name: (folder / name).read_bytes() for name in names}
    if instead:
        files[f"{notebook}.ipynb"] = instead
    unproved = replace(task, masters=masters, unproven={}, lax={}, hidden=())
    return grade_files(files, unproved, masters)[notebook]


def _try_tests(
    task: Task, notebook: str, source: Path, released: Path, solved: Result, tests: list[Cell]
) -> tuple[list[Result], dict[str, Weakness]]:
    """Try altered tests, then wrong answers. Return the latter's results, and each weakness."""
    finished = {id for id, verdict in solved.verdicts.items() if not verdict.error}
    own = [test for test in tests if test.grade_id in finished and not test.exercise]
    answers = {n for cell in solved.cells if cell.is_answer for n in code.defined(cell.source)}
    refusing = {test.grade_id: weak_tests.refusing_a_mark(test, answers) for test in own}
    found = {
        id: weak_tests.SHOWS_VALUE
        for id, verdict in _with_other_tests(task, notebook, source, refusing).items()
        if verdict.error == AssertionError.__name__
    }
    opposite = {test.grade_id: weak_tests.with_opposite_comparisons(test) for test in own}
    negated = _with_other_tests(task, notebook, source, opposite)
    ignoring = {id for id, verdict in negated.items() if verdict.share == 1}
    left = [test for test in tests if weak_tests.needs_trial(test) or test.grade_id in ignoring]
    results = list[Result]()
    for value in weak_tests.WRONG_VALUES:
        if left and solved.ran:
            cells = [weak_tests.with_wrong_answer(cell, value) for cell in solved.cells]
            results.append(wrong := _graded(task, notebook, released, as_file(cells)))
            left = [t for t in left if not weak_tests.has_caught(t, wrong.verdicts.get(t.grade_id))]
    return results, found | {test.grade_id: weak_tests.WRONG_PASSES for test in left}


def _with_other_tests(task: Task, notebook: str, source: Path, texts: dict[str, str]) -> Verdicts:
    """Return the solution's verdict from each test that `texts` has other code for."""
    if not any(texts.values()):
        return {}
    master = [
        replace(cell, source=text, assertions=text) if (text := texts.get(cell.grade_id)) else cell
        for cell in task.masters[notebook]
    ]
    verdicts = _graded(replace(task, masters={notebook: master}), notebook, source).verdicts
    return {id: verdicts[id] for id in verdicts if texts.get(id)}


def _failure(test: Cell, solved: Result, needs_solution: bool) -> str:
    """Return why the solution fails a test, or "". A declared exercise may be left unwritten."""
    verdict, name = solved.verdicts.get(test.grade_id), test.exercise
    holding = [note for note in solved.notes if test.grade_id in note.holds]
    if not verdict or verdict.share == 1 or any(n.code in MACHINE_FAULTS for n in holding):
        return ""
    sources = [cell.source for cell in solved.cells if cell.defines(name)]
    is_written = any(re.search(rf"\b(return|yield|{name} *=)", text) for text in sources)
    if not (test.assertions or is_written or needs_solution):
        return ""
    cures = [f'the tag "{LENIENT}" allows that' for n in holding if n.code is Code.DOUBTFUL_PASS]
    return "; ".join([*map(str, holding), *cures]) or _why(verdict, solved)


def _weakness(
    test: Cell, key: Key | None, blank: Result, found: Weakness | None
) -> Weakness | None:
    """Return why a test may give marks to wrong work, unless its author has accepted that."""
    if is_lenient(test):
        return found if found is weak_tests.SHOWS_VALUE else None  # which makes no test easier
    if found := weak_tests.ignored_check(test.assertions) or found:
        return found
    if key and (too_few_cases := weak_tests.weakness_of_key(key)):
        return too_few_cases
    verdict = blank.verdicts.get(test.grade_id)
    return weak_tests.BLANK_PASSES if verdict and verdict.share else None


def _why(verdict: Verdict, solved: Result) -> str:
    """Explain a failure. A NameError hides its cause, so add the first error in the notebook."""
    said = [f"it earns {verdict.share:.0%}"] if verdict.share else []
    said.append(verdict.evidence or verdict.text().removeprefix(f"{verdict.name}: ").rstrip("."))
    if verdict.error == NameError.__name__ and verdict.evidence.count("\n") < 2:
        shown = (output.get("text", "") for cell in solved.cells for output in cell.outputs)
        errors = [error for text in shown for error in re.findall(r"\w+Error\b.*(?:\n.*)?", text)]
        said += [f"before that, {error}" for error in errors[:1]]
    stopped = [str(note) for note in solved.notes if note.code is Code.CELL_STOPPED]
    if stopped or verdict.state is State.DID_NOT_FINISH:
        said[:0] = stopped
        said.append("course.toml can raise timeout and memory_gb")
    return "; ".join(said).replace("\n", ", ")


def _digest(assignment: Assignment, task: Task) -> bytes:
    tests = (test for tests in _tests(assignment).values() for test in tests)
    parts = [assignment.tests, assignment.demos, task.grader, task.timeout, task.memory]
    parts += [task.runtime.python] if task.runtime.python else []
    parts += [Sandbox.WASM] if choosing.likely(task.runtime) is Sandbox.WASM else []
    parts += [[test.grade_id, is_lenient(test)] for test in tests]
    return digest({"": json.dumps(parts).encode()}).encode()
