"""What `run_autograder` runs: grade one submission, and write Gradescope's results.json."""

import json
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from padgrade.course.files import paths_in, read_all, write_whole
from padgrade.course.lateness import Lateness, LateRule, lateness
from padgrade.judge.judging import TIME_LIMIT
from padgrade.runner.grading import Result, Task, grade_files
from padgrade.runner.notebook import exercise_name, is_test, mark_name, nbgrader
from padgrade.runner.notes import Unreadable
from padlib.language import _, speaking


def results(root: Path) -> dict[str, Any]:
    started, described = (
        time.monotonic(),
        json.loads((root / "source/assignment.json").read_bytes()),
    )
    masters, data = described["masters"], read_all(paths_in(root / "source/files"))
    task = Task(masters, data, described["seed"], TIME_LIMIT, str(root))
    try:
        graded = grade_files(read_all(paths_in(root / "submission")), task, masters)
    except Unreadable as cause:
        graded = {name: Result("unreadable", [cause.note]) for name in masters}

    tests, said = [], []
    for name, result in graded.items():
        with speaking(result.language):
            said += [f"{name}: {note}" for note in result.notes]
            for cell in filter(is_test, masters[name] if result.state == "ran" else []):
                grade_id = nbgrader(cell, "grade_id")
                verdict, points = result.verdicts[grade_id], described["points"][name][grade_id]
                test = {"name": mark_name(cell), "output": verdict.text(), "max_score": points}
                # Resubmitting would otherwise be a way to probe the instructor's hidden tests.
                test["visibility"] = "visible" if exercise_name(cell) else "after_published"
                tests.append(test | {"score": round(points * verdict.share, 4)})

    found: dict[str, Any] = {"stdout_visibility": "hidden", "output_format": "text"}
    states = {result.state for result in graded.values()} - {"missing"}
    if states == {"ran"}:
        late = _lateness(root, LateRule(*described["late"]))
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
