"""What `run_autograder` runs: grade one submission, and write Gradescope's results.json."""

import json
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from padgrade.authoring.keys import Registry
from padgrade.course.settings import LateRule
from padgrade.exercises.built_in import BUILT_IN
from padgrade.formats.cells import Notebooks
from padgrade.formats.files import paths_in, read_all, write_whole
from padgrade.formats.notes import Unreadable
from padgrade.grading.lateness import Lateness, lateness
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.runner.task import Ending, Task, grade_files, unreadable
from padlib.language import _, speaking


@dataclass
class Described:
    """assignment.json. The zip brings the code that reads it."""

    masters: Notebooks
    keys: dict[str, str]  # of the course's own exercises
    seed: str
    points: dict[str, dict[str, float]]
    late: LateRule


def results(root: Path) -> dict[str, Any]:
    started = time.monotonic()
    described = msgspec.convert(
        json.loads((root / "source/assignment.json").read_bytes()), Described
    )
    masters, data = described.masters, read_all(paths_in(root / "source/files"))
    exercises = Registry(BUILT_IN, described.keys)
    task = Task(masters, exercises, data, described.seed, TIME_LIMIT, str(root))
    try:
        graded = grade_files(read_all(paths_in(root / "submission")), task, masters)
    except Unreadable as cause:
        graded = {name: unreadable(cause.note) for name in masters}

    tests: list[dict[str, Any]] = []
    said = []
    for name, result in graded.items():
        with speaking(result.language):
            said += [f"{name}: {note}" for note in result.notes]
            for cell in (cell for cell in masters[name] if cell.grade_id in result.verdicts):
                verdict, points = (
                    result.verdicts[cell.grade_id],
                    described.points[name][cell.grade_id],
                )
                test = {"name": cell.mark_name, "output": verdict.text(), "max_score": points}
                # Resubmitting would otherwise be a way to probe the instructor's hidden tests.
                test["visibility"] = "visible" if cell.exercise else "after_published"
                tests.append(test | {"score": round(points * verdict.share, 4)})

    found: dict[str, Any] = {"stdout_visibility": "hidden", "output_format": "text"}
    states = {result.state for result in graded.values()} - {Ending.MISSING}
    if states == {Ending.RAN}:
        late = _lateness(root, described.late)
        said += [f"{late.note} (-{late.percent:g}%)"] if late.percent else []
        earned = sum(test["score"] for test in tests)
        found |= {"tests": tests, "score": round(earned * (1 - late.percent / 100), 4)}
    else:  # with neither a score nor tests, Gradescope shows an error and not a zero
        said.append(_("This is not a mark of zero. Please get in touch with the course staff."))
    return found | {"output": "\n".join(said), "execution_time": round(time.monotonic() - started)}


def _lateness(root: Path, rule: LateRule) -> Lateness:
    """By Gradescope's own due date, which is a student's own if they have an extension there."""
    try:
        facts = json.loads((root / "submission_metadata.json").read_bytes())
        own = [user["assignment"] for user in facts.get("users", []) if user.get("assignment")]
        due = max(datetime.fromisoformat(each["due_date"]) for each in [facts["assignment"], *own])
        return lateness(rule, datetime.fromisoformat(facts["created_at"]), due, False, False)
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        return Lateness()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    write_whole(folder / "results/results.json", json.dumps(results(folder), indent=1))
