"""What `run_autograder` runs: grade one submission, and write Gradescope's results.json."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from padcourse.exercises.personal.rules import ids_in
from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.course.settings import LateRule
from padgrade.execution.personal import for_another_rule, not_theirs
from padgrade.execution.task import Ending, Result, Task, grade_files, unreadable
from padgrade.formats.cells import Cell, Notebooks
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


Json = dict[str, Any]


def run(root: Path) -> None:
    """Grade the submission under `root`, and write its results.

    All that decides the mark is read first: without Landlock, a student could change it.
    """
    started = time.monotonic()
    autograder = msgspec.convert(
        json.loads((root / "source/assignment.json").read_bytes()), Autograder
    )
    late, known_ids = _lateness(root, autograder.late), _known_ids(root)

    def write(found: Json) -> None:
        found |= {"stdout_visibility": "hidden", "output_format": "text"}
        found["execution_time"] = round(time.monotonic() - started)
        atomic_write(root / "results/results.json", json.dumps(found, indent=1))

    # This stands if Gradescope ends the run.
    write(_not_graded([_("The autograder stopped early. It may need more time or memory.")]))
    graded = _grade(root, autograder)
    found, doubts = _results(graded, autograder, late), list(_doubts(graded, known_ids))
    found["tests"] += [_for_staff(doubts)] if doubts else []
    write(found)
    for name, result in graded.items():  # Gradescope shows what is printed to staff alone
        print(*(f"{name}: {note}" for note in result.notes), sep="\n")


def _grade(root: Path, autograder: Autograder) -> dict[str, Result]:
    masters, data = autograder.masters, read_all(paths_in(root / "source/files"))
    exercises = Registry(packages.exercises(), autograder.keys)
    task = Task(
        masters,
        exercises,
        data,
        autograder.seed,
        autograder.timeout,
        str(root),
        memory=autograder.memory,
        unproven=autograder.unproven,
    )
    try:
        return grade_files(read_all(paths_in(root / "submission")), task, masters)
    except Unreadable as cause:
        return {name: unreadable(cause.note) for name in masters}


def _results(graded: dict[str, Result], autograder: Autograder, late: Lateness) -> Json:
    tests, said = list[Json](), list[str]()
    for name, result in graded.items():
        with use_locale(result.language):
            said += [f"{name}: {note}" for note in result.notes if note.is_for_student]
            said += [result.own.card.text()] if result.own else []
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


def _doubts(graded: dict[str, Result], known_ids: set[str]) -> Iterator[str]:
    """About lesson 11. Gradescope runs each submission alone, so none names a classmate."""
    for result in graded.values():
        if own := result.own:
            yield from (str(note) for note in result.notes if note.is_open_flag)
            if known_ids and own.student_id not in known_ids:
                yield str(not_theirs(own))
            if own.lookalike and own.lookalike.is_beyond_chance():
                yield str(for_another_rule(own.lookalike))


def _for_staff(doubts: list[str]) -> Json:
    test = {"name": "Review", "status": "failed", "output": "\n".join(doubts)}
    return test | {"score": 0, "max_score": 0, "tags": ["review"], "visibility": "hidden"}


def _known_ids(root: Path) -> set[str]:
    """Return the ids that Gradescope's roster has for those who handed it in."""
    try:
        users = json.loads((root / "submission_metadata.json").read_bytes())["users"]
        texts = [str(user.get(field) or "") for user in users for field in ("sid", "email")]
    except (OSError, AttributeError, KeyError, TypeError, ValueError):
        return set()
    return {id for text in texts for id in ids_in(text)}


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
