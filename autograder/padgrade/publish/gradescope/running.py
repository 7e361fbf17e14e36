"""What `run_autograder` runs: grade one submission, and write Gradescope's results.json."""

import json
import sys
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.course.settings import LateRule
from padgrade.execution import variants
from padgrade.execution.result import Ending, Result, unreadable
from padgrade.execution.task import Task, grade_files
from padgrade.formats.cells import Cell, Json, Notebooks
from padgrade.formats.files import atomic_write, paths_in, read_all
from padgrade.formats.notes import Code, Unreadable, note
from padgrade.judge.verdict import State
from padgrade.marks.lateness import Lateness, lateness
from padlib.language import _, use_locale


@dataclass
class Autograder:
    """What assignment.json holds. It is read only by the code that is in the same zip."""

    masters: Notebooks
    keys: dict[str, str]  # of the course's own exercises
    seed: str
    points: dict[str, dict[str, float]]
    late: LateRule
    timeout: float
    memory: int
    unproven: dict[str, list[str]]


def run(root: Path) -> None:
    """Grade the submission under `root`, and write its results.

    All that decides the mark is read first: without Landlock, a student could change it.
    """
    started = time.monotonic()
    stored = json.loads((root / "source/assignment.json").read_bytes())
    autograder = msgspec.convert(stored, Autograder)
    late, listed = _lateness(root, autograder.late), _listed_ids(root)

    def write(found: Json) -> None:
        found |= {"stdout_visibility": "hidden", "output_format": "text"}
        found["execution_time"] = round(time.monotonic() - started)
        atomic_write(root / "results/results.json", json.dumps(found, indent=1))

    # This stands if Gradescope ends the run.
    write(_not_graded([_("The autograder stopped early. It may need more time or memory.")]))
    graded = _grade(root, autograder)
    found = _results(graded, autograder, late)
    found["tests"] += _review(graded, listed)
    write(found)
    for name, result in graded.items():  # Gradescope shows what is printed to staff alone
        print(*(f"{name}: {note}" for note in result.notes), sep="\n")


def _grade(root: Path, autograder: Autograder) -> dict[str, Result]:
    masters, data = autograder.masters, read_all(paths_in(root / "source/files"))
    exercises = Registry(packages.exercises(), autograder.keys)
    task = Task(masters, exercises, data, autograder.seed, autograder.timeout, str(root))
    task = replace(task, memory=autograder.memory, unproven=autograder.unproven)
    try:
        return grade_files(read_all(paths_in(root / "submission")), task, masters)
    except Unreadable as cause:
        return {name: unreadable(cause.note) for name in masters}


def _results(graded: dict[str, Result], autograder: Autograder, late: Lateness) -> Json:
    tests, said = list[Json](), list[str]()
    for name, result in graded.items():
        with use_locale(result.language):
            said += [f"{name}: {note}" for note in result.notes if note.code.is_for_student]
            said += [result.variant.text()] if result.variant else []
            cells = (cell for cell in autograder.masters[name] if cell.is_test and result.ran)
            tests += [_test(cell, result, autograder.points[name][cell.grade_id]) for cell in cells]

    with use_locale(next(iter(graded.values())).language):
        if {result.state for result in graded.values()} - {Ending.MISSING} != {Ending.RAN}:
            return _not_graded(said)
        if late.note:
            said.append(f"{late.note} (-{late.percent:g}%)" if late.percent else str(late.note))
    score = sum(test["score"] for test in tests) * (1 - late.percent / 100)
    return {"score": round(score, 4), "tests": tests, "output": "\n".join(said)}


def _test(cell: Cell, result: Result, points: float) -> Json:
    test = {"name": cell.mark_name, "max_score": points}
    if (verdict := result.verdicts[cell.grade_id]).state is State.WITHHELD:
        return _no_mark([verdict.advice]) | test | {"name": f"{cell.mark_name}: {_('Not graded')}"}
    return test | {
        "score": round(points * verdict.share, 4),
        "output": verdict.text(),
        # Resubmitting would otherwise be a way to probe the instructor's hidden tests.
        "visibility": "visible" if cell.exercise else "after_published",
    }


def _not_graded(causes: list[str]) -> Json:
    """Return a 0 with a failed test that explains it: Gradescope cannot leave a score blank."""
    test = _no_mark(causes)
    return {"score": 0, "tests": [test], "output": f"{test['name']}\n{test['output']}"}


def _no_mark(causes: list[str]) -> Json:
    advice = _("This is not a mark of zero. Please get in touch with the course staff.")
    return {
        "name": _("Not graded"),
        "score": 0,
        "status": "failed",
        "output": "\n".join([*causes, advice]),
        "tags": ["not-graded"],
        "visibility": "visible",
    }


def _review(graded: dict[str, Result], listed: list[str]) -> list[Json]:
    """Return a test that only staff see, if a notebook with variants has any flags.

    Gradescope runs each submission alone, so no flag names a classmate.
    """
    flags = []
    for name, result in graded.items():
        if result.variant:
            author = variants.Author(name, result.variant, listed=listed, has_roster=bool(listed))
            notes = result.notes + variants.review([author]).notes[name]
            flags += [str(note) for note in notes if note.is_open_flag]
    test = {"name": "Review", "status": "failed", "output": "\n".join(flags), "tags": ["review"]}
    return [test | {"score": 0, "max_score": 0, "visibility": "hidden"}] if flags else []


def _listed_ids(root: Path) -> list[str]:
    """Return the ids and addresses that Gradescope's roster has for those who handed it in."""
    try:
        users = json.loads((root / "submission_metadata.json").read_bytes())["users"]
        return [str(user[field]) for user in users for field in ("sid", "email") if user.get(field)]
    except (OSError, AttributeError, KeyError, TypeError, ValueError):
        return []


def _lateness(root: Path, rule: LateRule) -> Lateness:
    """Work out the penalty by the latest due date that Gradescope gives any of the submitters."""
    if not rule.percent_per_day:
        return Lateness()
    try:
        facts = json.loads((root / "submission_metadata.json").read_bytes())
        terms = [each.get("assignment") or {} for each in [facts, *(facts.get("users") or [])]]
        dues = [datetime.fromisoformat(each["due_date"]) for each in terms if each.get("due_date")]
        return lateness(rule, datetime.fromisoformat(facts["created_at"]), max(dues), False, False)
    except (OSError, AttributeError, KeyError, TypeError, ValueError):
        return Lateness(0, note(Code.BAD_GRADESCOPE_DATES))


if __name__ == "__main__":
    run(Path(sys.argv[1]).resolve())
