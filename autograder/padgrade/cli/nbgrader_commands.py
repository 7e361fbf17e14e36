"""padgrade's work behind nbgrader's commands and formgrader's buttons."""

import contextlib
import glob
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.utils import notebook_hash, parse_utc, temp_attrs

from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.due_dates import has_late_plugin
from padgrade.course.folder import Course
from padgrade.course.leaks import Secrets, require_fit_to_hand_out
from padgrade.course.tasks import grading_task
from padgrade.errors import CourseError
from padgrade.execution import choosing
from padgrade.execution.result import Ending
from padgrade.execution.runtimes import UNCONFINED, Sandbox
from padgrade.formats.files import atomic_write, paths_in
from padgrade.formats.text import read_text
from padgrade.marks.attempts import TIMESTAMP
from padgrade.marks.grading import Grader
from padgrade.marks.ledger import class_marks, recording_attempts
from padgrade.marks.model import ClassMarks, NotebookMarks, StudentMarks, show_score
from padgrade.marks.outgoing import outgoing
from padgrade.marks.records import Facts, student_id
from padgrade.reports import pages, summary
from padgrade.reports.saved_pages import own_text, page_path
from padgrade.submission.finding import SECRET

SUBMITTING = timedelta(minutes=5)  # that Submit may take to copy, with any drift of the clocks


def generate_assignment(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    """Release the assignments, as `padgrade release` does."""
    if converter.no_database:
        raise CourseError("A release needs its tests in the gradebook. Leave out --no-db.")
    for name in _chosen_assignments(converter, course):
        folder = course.path("release", name)
        if folder.exists() and not converter.force:
            converter.log.warning("%s is left as it is. To make it again, add --force.", folder)
            continue
        warnings = releasing.release(course, name)
        converter.log.info("Released %s: %s", folder, ", ".join(paths_in(folder)))
        for warning in warnings:
            converter.log.warning("%s", warning)


def autograde(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    """Grade the students one at a time, and log each one's mark."""
    with _going_on() as for_student:
        for name in _chosen_assignments(converter, course):
            assignment = Assignment.open(course, name)
            with recording_attempts(assignment) as facts:
                folders = _chosen_folders(converter, assignment, facts)
                task = grading_task(assignment)
            if choosing.choose(task.runtime).sandbox is Sandbox.NONE:
                converter.log.warning("No sandbox. %s", UNCONFINED)
            grader = Grader(assignment, task, facts)
            for folder in folders:
                with for_student(folder), _hooks(converter, assignment.path("submitted", folder)):
                    grader.grade_student(student_id(folder), converter.force)
            marks = [each for each in class_marks(assignment).students if each.folder in folders]
            doubtful = {student.id for student in summary.need_a_look(marks)}
            for each in marks:
                level = logging.WARNING if each.id in doubtful else logging.INFO
                converter.log.log(level, "%s", _outcome(each))


def generate_feedback(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    """Write the pages, with --force or without, since an old one may have yesterday's marks."""
    with _going_on() as for_student:
        for marks in _chosen_classes(converter, course):
            assignment, log = marks.assignment, converter.log
            secrets = Secrets.of(course, assignment.name)
            for student in marks.students:
                if student.is_missing or Ending.FAILED in student.endings:
                    log.warning("No new feedback for %s. Autograde it first.", _outcome(student))
                    continue
                graded = assignment.path("autograded", student.folder)
                with for_student(student.id), _hooks(converter, graded):
                    _write_feedback(assignment, student, secrets)
                    log.info("Wrote %s", assignment.path("feedback", student.folder))


@contextlib.contextmanager
def _going_on() -> Iterator[Callable[[str], AbstractContextManager[None]]]:
    """Give a guard for one student's turn, so that their error waits until the class is done."""
    failures = []

    @contextlib.contextmanager
    def for_student(student: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            failures.append(f"{student}: {error}. Fix that, and try again.")
        except CourseError as error:
            failures.append(f"{student}: {error}")

    yield for_student
    if failures:
        raise CourseError("\n".join(failures))


def _outcome(student: StudentMarks) -> str:
    score = f"{show_score(student.score)} of {student.max_score:g}"
    facts = [student.status, "no mark" if student.score is None else score, *student.notes]
    return f"{student.label}: {'; '.join(facts)}"


@contextlib.contextmanager
def _hooks(converter: Any, folder: Path) -> Iterator[None]:
    """Run the hooks that a course has set in its configuration, around the block."""
    converter.notebooks = sorted(map(str, folder.glob("*.ipynb")))
    converter.run_pre_convert_hook()
    yield
    converter.run_post_convert_hook()


def release_assignment(action: Any, course: Course, stock: Callable[[], None]) -> None:
    """Copy a release to the exchange, unless it has answers in it."""
    require_fit_to_hand_out(course, action.coursedir.assignment_id)
    with temp_attrs(action.coursedir, ignore=[*action.coursedir.ignore, ".*"]):
        stock()


def collect(action: Any, course: Course, stock: Callable[[], None]) -> None:
    """Collect work that has no link in it, which nbgrader would follow to the solutions."""
    if action.before_duedate:
        action.src_records = [_in_time(action, course, each) for each in action.src_records]
    for record in list(action.src_records):
        folder = Path(action.inbound_path, record["filename"])
        if any(path.is_symlink() for path in [folder, *folder.rglob("*")]):
            action.src_records.remove(record)
            action.log.warning(
                "%s is not collected: it has a link in it, which Submit never makes. "
                "Ask %s to submit again.",
                *(folder, record["username"]),
            )
    copy_files = action.do_copy

    def copy(source: str, target: str) -> None:
        copy_files(source, target)
        _date(action, course, Path(source), Path(target, TIMESTAMP))

    with temp_attrs(action, do_copy=copy):
        stock()


def _in_time(action: Any, course: Course, record: Any) -> Any:
    """Return a student's last attempt before their own due time, or else the one given."""
    student, name = record["filename"].rsplit("+", 3)[:2]
    policy = Assignment.open(course, name).policy
    if not (due := max(filter(None, [policy.due, policy.extensions.get(student)]), default=None)):
        return record
    paths = Path(action.inbound_path).glob(glob.escape(f"{student}+{name}+") + "*")
    attempts = action._sort_by_timestamp([action._path_to_record(str(path)) for path in paths])
    return next((a for a in attempts if a["timestamp"].replace(tzinfo=UTC) <= due), attempts[0])


def _date(action: Any, course: Course, folder: Path, stamp: Path) -> None:
    """Give a collected attempt the time in its name, if the exchange's disk bears that out.

    Submit runs as the student, who can name the folder and write timestamp.txt as they like, and
    can edit the files afterwards. But they cannot put back the time of a file's last change.
    """
    claim = folder.name.rsplit("+", 3)[2]
    times = (path.stat().st_ctime for path in [folder, *folder.rglob("*")])
    changed = datetime.fromtimestamp(max(times), UTC)
    shutil.rmtree(stamp, ignore_errors=True)  # in case they made it a folder
    stamp.unlink(missing_ok=True)
    if changed - SUBMITTING <= parse_utc(claim).replace(tzinfo=UTC):
        atomic_write(stamp, claim)
        return
    seen, outcome = f"{changed:%Y-%m-%d %H:%M:%S} UTC", "has no time of handing in"
    if has_late_plugin(course):  # to which work with no time is on time
        atomic_write(stamp, seen)
        outcome = "counts as handed in then"
    action.log.warning(
        "%s was changed at %s, after the time in its name, so it %s. "
        "If you know the true time, write it in %s.",
        *(folder, seen, outcome, stamp),
    )


def release_feedback(action: Any, course: Course, _stock: Callable[[], None]) -> None:
    """Send a new page to each student whose mark is final. The one on disk may be out of date."""
    with _going_on() as for_student:
        for marks in _chosen_classes(action, course):
            secrets = Secrets.of(course, marks.assignment.name)
            sent, _held, said = outgoing(marks)
            for line in said:
                action.log.warning("%s", line)
            for student in sent:
                with for_student(student.id):
                    _send(action, marks.assignment, student, secrets)


def _write_feedback(
    assignment: Assignment, student: StudentMarks, secrets: Secrets
) -> dict[str, bytes]:
    """Write a student's pages, unless they give a secret away. Return them by notebook."""
    own = pages.feedback_pages(assignment, [student])[id(student)]
    secrets.require_absent({f"{name}.html": own[name] for name in own}, own_text(student))
    for name, page in own.items():
        atomic_write(page_path(assignment, student, name), page)
    return own


def _send(action: Any, assignment: Assignment, student: StudentMarks, secrets: Secrets) -> None:
    folder = assignment.path("feedback", student.folder)
    if not any(folder.glob("*.html")):
        action.log.warning("%s has no feedback to release. Generate it first.", student.label)
        return
    own = _write_feedback(assignment, student, secrets)
    path = assignment.path("submitted", student.folder) / SECRET
    secret = read_text(path) if path.is_file() else ""
    files = _handed_in(action, assignment, student)
    if not (secret and files):
        why = "handed in no .ipynb file" if secret else "did not submit through the exchange"
        action.log.warning("%s %s, so cannot fetch %s. Send it.", student.label, why, folder)
        return
    for file in files:
        key = notebook_hash(secret=secret, notebook_id=file.removesuffix(".ipynb"))
        target = Path(action.dest_path, f"{key}.html")
        atomic_write(target, own[_notebook_in(file, student).name])
        target.chmod(0o664 if action.coursedir.groupshared else 0o644)
    action.log.info("Released feedback for %s", student.label)


def _handed_in(action: Any, assignment: Assignment, student: StudentMarks) -> set[str]:
    """Return the names that the student gave their notebooks, by which Fetch Feedback asks.

    Staff may have renamed or deleted one in `submitted/` since, so the exchange is looked at too.
    """
    attempts = glob.escape(f"{student.folder}+{assignment.name}+") + "*"
    paths = [*Path(action.course_path, "inbound").glob(f"{attempts}/*.ipynb")]
    paths += assignment.path("submitted", student.folder).glob("*.ipynb")
    return {path.name for path in paths if path.name.isprintable()}


def _notebook_in(file: str, student: StudentMarks) -> NotebookMarks:
    """Return the notebook whose notes name this file, or else the one that it is named after."""

    def likeness(notebook: NotebookMarks) -> tuple[bool, bool]:
        is_noted = any(file in (note.about, *note.args) for note in notebook.result.notes)
        return is_noted, notebook.name in file

    return max(student.notebooks, key=likeness)


def _chosen_assignments(action: Any, course: Course) -> list[str]:
    wanted = action.coursedir.assignment_id
    if not (found := _matching(course.assignments(), wanted)):
        course.require(wanted)
    return found


def _chosen_folders(action: Any, assignment: Assignment, facts: Facts) -> list[str]:
    """Return the folders that a command's pattern names, of those who have handed in."""
    wanted = action.coursedir.student_id or "*"
    named = _matching(assignment.course.students(), wanted)
    found = [folder for folder in named if facts.files.get(student_id(folder))]
    if not found and action.coursedir.assignment_id == assignment.name:
        place = assignment.path("submitted", wanted)
        raise CourseError(f"Nothing has been handed in at {place}. Collect the work first.")
    excluded = action.coursedir.student_id_exclude.split(",")
    return [folder for folder in found if folder not in excluded]


def _chosen_classes(action: Any, course: Course) -> Iterator[ClassMarks]:
    """Yield the marks of the students that a command names, for each assignment that it names."""
    for name in _chosen_assignments(action, course):
        marks = class_marks(Assignment.open(course, name))
        folders = _chosen_folders(action, marks.assignment, marks.facts)
        yield marks._replace(students=[each for each in marks.students if each.folder in folders])


def _matching(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if fnmatchcase(name, wanted)]
