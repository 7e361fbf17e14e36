"""What `run_autograder` runs: grade one submission, and write Gradescope's results.json.

A pending mark is written with no score. No test is ever `hidden`: that would hide the total too.
"""

import faulthandler
import json
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.course.leaks import Secrets
from padgrade.course.settings import LateRule
from padgrade.execution import variants
from padgrade.execution.result import Ending, Result, unreadable
from padgrade.execution.runtimes import Runtime
from padgrade.execution.task import Task, grade_files
from padgrade.execution.wasm.image import image
from padgrade.formats.cells import Cell, Json, Notebooks
from padgrade.formats.files import atomic_write, paths_in, read_all
from padgrade.formats.notes import Unreadable
from padgrade.judge.verdict import State
from padgrade.marks.lateness import Lateness, lateness
from padlib.language import _, use_locale

TASK_OPTIONS = ("seed", "timeout", "memory", "unproven", "lax", "editable", "hidden", "modules")


@dataclass
class Autograder:
    """What assignment.json holds. It is read only by the code that is in the same zip."""

    secrets: Secrets  # but not the solutions, which never leave the course
    masters: Notebooks
    keys: dict[str, str]  # of the course's own exercises
    options: Json  # the Task's fields in TASK_OPTIONS
    points: dict[str, dict[str, float]]
    late: LateRule
    due: datetime | None
    extensions: dict[str, datetime]  # by id, in lower case
    roster: dict[str, list[str]]  # a student's ids, under each name that is theirs alone
    runtime: Runtime
    seconds: int  # that the whole run may take


class Submission(NamedTuple):
    """What Gradescope's metadata says of the work."""

    ids: list[str]  # of those who handed it in
    is_identified: bool  # each of them has a SID, or is on the course's roster
    handed_in: datetime | None
    dues: list[datetime]  # the class's, and any extension that was given in Gradescope


def run(root: Path) -> None:
    """Grade the submission under `root`, and write its results.

    All that decides the mark is read first: with no sandbox, a student could change it.
    """
    started, autograder = time.monotonic(), _read_autograder(root)
    submission = _read_submission(root, autograder.roster)
    late = _lateness(submission, autograder)

    def write(found: Json) -> None:
        found |= {"stdout_visibility": "hidden", "output_format": "text"}
        found["execution_time"] = round(time.monotonic() - started)
        atomic_write(root / "results/results.json", json.dumps(found, indent=1))

    # This stands if the run is ended.
    write(_pending([_("The autograder stopped early. It may need more time or memory.")], []))
    graded = _grade(root, autograder)
    found, for_staff = _results(graded, autograder, late), _staff_notes(graded, submission, late)
    _remove_secrets(found, graded, autograder.secrets)
    write(found)
    print(*for_staff, sep="\n")  # Gradescope shows what is printed to staff alone


def _read_autograder(root: Path) -> Autograder:
    return msgspec.convert(json.loads((root / "source/assignment.json").read_bytes()), Autograder)


def _grade(root: Path, autograder: Autograder) -> dict[str, Result]:
    masters, data = autograder.masters, read_all(paths_in(root / "source/files"))
    exercises = Registry(packages.exercises(), autograder.keys)
    task = Task(
        masters, exercises, data, course=str(root), runtime=autograder.runtime, **autograder.options
    )
    try:
        return grade_files(read_all(paths_in(root / "submission")), task, masters)
    except Unreadable as cause:
        return {name: unreadable(cause.note) for name in masters}


def _results(graded: dict[str, Result], autograder: Autograder, late: Lateness | None) -> Json:
    tests, said = list[Json](), list[str]()
    for name, result in graded.items():
        with use_locale(result.language):
            said += [f"{name}: {note}" for note in result.notes if note.code.is_for_student]
            said += [result.variant.text()] if result.variant else []
            cells = (cell for cell in autograder.masters[name] if cell.is_test and result.ran)
            tests += [_test(cell, result, autograder.points[name][cell.grade_id]) for cell in cells]

    has_run = {result.state for result in graded.values()} - {Ending.MISSING} == {Ending.RAN}
    is_held = any(note.holds for result in graded.values() for note in result.notes)
    with use_locale(next(iter(graded.values())).language):
        if late is None:
            return _pending([*said, _("It is not known whether this work is late.")], tests)
        if is_held or not has_run or any("score" not in test for test in tests):
            return _pending(said, tests)
        if late.note:
            said.append(f"{late.note} (-{late.percent:g}%)" if late.percent else str(late.note))
    earned = round(sum(test["score"] for test in tests), 4)
    score = round(earned - round(earned * late.percent / 100, 4), 4)
    return {"score": score, "tests": tests, "output": "\n".join(said)}


def _test(cell: Cell, result: Result, points: float) -> Json:
    verdict = result.verdicts[cell.grade_id]
    # Resubmitting would otherwise be a way to probe the instructor's hidden tests.
    is_declared = (cell.exercise and not cell.assertions) or (cell.pytest_id and not cell.is_hidden)
    test = {"name": cell.mark_name, "visibility": "visible" if is_declared else "after_published"}
    if verdict.state is State.WITHHELD:
        return test | {"status": "failed", "output": f"{_('Not graded')}\n{verdict.advice}"}
    marks = {"score": round(points * verdict.share, 4), "max_score": points}
    status = "passed" if verdict.share >= 1 else "failed"
    return test | marks | {"status": status, "output": verdict.text()}


def _pending(causes: list[str], tests: list[Json]) -> Json:
    """Return a result with no score anywhere, since Gradescope would add up those of the tests."""
    advice = _("This is not a mark of zero. Please get in touch with the course staff.")
    why = {"name": _("Not graded"), "status": "failed", "output": "\n".join([*causes, advice])}
    unscored = [{key: test[key] for key in test if "score" not in key} for test in tests]
    return {
        "tests": [why | {"tags": ["not-graded"], "visibility": "visible"}, *unscored],
        "output": f"{why['name']}\n{why['output']}",
    }


def _remove_secrets(found: Json, graded: dict[str, Result], secrets: Secrets) -> None:
    """Blank any text that has a secret in it, as the message of a student's error may."""
    cells = [cell for result in graded.values() for cell in result.cells]
    own = "\n".join(cell.source for cell in cells if cell.is_answer or cell.is_students)
    for part in (found, *found["tests"]):
        if secrets.find("", part["output"].encode(errors="replace"), own):
            part["output"] = ""


def _staff_notes(
    graded: dict[str, Result], submission: Submission, late: Lateness | None
) -> list[str]:
    """Return what staff should know. Each submission is run alone, so none names a classmate."""
    said = []
    for name, result in graded.items():
        notes = list(result.notes)
        if result.variant:
            ids, is_identified = submission.ids, submission.is_identified
            author = variants.Author(name, result.variant, listed=ids, has_roster=is_identified)
            notes += variants.review([author]).notes[name]
        said += [f"{'Review: ' if note.is_open_flag else ''}{name}: {note}" for note in notes]
    if late is None:
        said.append(
            "Lateness is unknown: Gradescope's dates cannot be read, or an extension in "
            "course.toml may be theirs. Add their SID to Gradescope's roster, and regrade."
        )
    elif late.percent:
        said.append(f"Lateness costs {late.percent:g}% of any marks that you give by hand too.")
    return said


def _read_submission(root: Path, roster: dict[str, list[str]]) -> Submission:
    try:
        facts = json.loads((root / "submission_metadata.json").read_bytes())
        users = facts.get("users") or []
        people = [_identify(user, roster) for user in users]
        ids = [id for theirs, _is_sure in people for id in theirs]
        terms = [each.get("assignment") or {} for each in [facts, *users]]
        dues = [datetime.fromisoformat(each["due_date"]) for each in terms if each.get("due_date")]
        handed_in = datetime.fromisoformat(facts["created_at"]) if "created_at" in facts else None
        return Submission(ids, bool(users) and all(sure for _ids, sure in people), handed_in, dues)
    except (OSError, AttributeError, TypeError, ValueError):
        return Submission([], False, None, [])


def _identify(user: Json, roster: dict[str, list[str]]) -> tuple[list[str], bool]:
    """Return the ids that a user may go by, and whether a SID or the roster confirms them."""
    sid, email, name = (str(user.get(key) or "").strip() for key in ("sid", "email", "name"))
    ids = [each for each in (sid, email, email.partition("@")[0]) if each]
    for each in ids if sid else [*ids, name]:
        if listed := roster.get(each.casefold()):
            return ids + listed, True
    return ids, bool(sid)


def _lateness(submission: Submission, autograder: Autograder) -> Lateness | None:
    """Return the penalty by the latest due date or extension, or None if it is unknown."""
    ids, extensions = {id.casefold() for id in submission.ids}, autograder.extensions
    dues = [*submission.dues, *filter(None, [autograder.due])]
    dues += [extensions[id] for id in ids & extensions.keys()]

    def by(dates: list[datetime]) -> Lateness:
        return lateness(autograder.late, submission.handed_in, max(dates))

    is_ours = autograder.late.percent_per_day and autograder.late.taken_by != "platform"
    if not is_ours or (submission.handed_in and not dues):
        return Lateness()
    if not submission.handed_in:
        return None
    is_sure = submission.is_identified or ids & extensions.keys()
    might_cost_less = by([*dues, *extensions.values()]).percent < by(dues).percent
    return None if might_cost_less and not is_sure else by(dues)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if "--prepare" in sys.argv:
        image(_read_autograder(folder).runtime.imports, 0)
    else:
        # Gradescope gives 0 to a run that it has to end, so end it first.
        faulthandler.dump_traceback_later(_read_autograder(folder).seconds, exit=True)
        run(folder)
