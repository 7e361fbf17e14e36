"""The files of students' attempts: the one that counts in `submitted/`, the rest in `attempts/`.

Imported files wait in a hidden folder until their attempts are recorded, and only then move into
place. So a command that is killed leaves either nothing, or work that the next one finishes.
"""

import contextlib
import functools
import itertools
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.formats.files import Files, digest, paths_in, read_all
from padgrade.formats.notes import Code, Note, Unreadable, note
from padgrade.formats.text import decode_text
from padgrade.marks.records import Attempt, Caveat, Facts, Platform, folder_name, student_id

TIMESTAMP = "timestamp.txt"  # from `nbgrader collect`
RECEIPT = "receipt.txt"  # Blackboard's own record of an attempt
TYPED_IN = re.compile(r"(?m)^Submission Field:\s*+(?!There is no student|Comments:|Files:)\S")
INCOMING = ".incoming"


@dataclass
class Submission:
    """What is in a student's folder for one assignment."""

    files: Files = field(default_factory=dict)
    problem: Note | None = None  # why there are no files, although something was handed in
    receipt: Files = field(default_factory=dict)  # which is not the student's own
    timestamp: str = ""
    whole: Files = field(default_factory=dict)  # all the files, as an import takes them

    @functools.cached_property
    def digest(self) -> str:
        """A digest of the work, or "" if nothing was handed in."""
        if self.problem:
            return self.problem.code
        return digest(self.files | self.receipt) if self.files else ""


def read_submission(assignment: Assignment, attempt: Attempt) -> Submission:
    """Read the files of an attempt that counts, even if a killed import left them waiting."""
    student, incoming = folder_name(attempt.student), incoming_folder(assignment, attempt)
    folder = incoming if incoming.is_dir() else assignment.path("submitted", student)
    try:
        paths = paths_in(folder)
        if not paths and attempt.unpack_error and folder.is_dir():
            raise Unreadable(Code.CANNOT_UNPACK, attempt.unpack_error)
        files = read_all(paths or _misfiled(assignment, student))
    except Unreadable as cause:
        return Submission(problem=cause.note)
    except OSError as error:
        return Submission(problem=note(Code.CANNOT_OPEN, error.strerror))

    submission = Submission(files, timestamp=timestamp_in(files), whole=dict(files))
    files.pop(TIMESTAMP, None)
    # Blackboard also keeps in the receipt any text that the student typed, which may be an answer.
    has_receipt = attempt.platform is Platform.BLACKBOARD and RECEIPT in files and len(files) > 1
    if has_receipt and not TYPED_IN.search(decode_text(files[RECEIPT])):
        submission.receipt = {RECEIPT: files.pop(RECEIPT)}
    return submission


def _misfiled(assignment: Assignment, student: str) -> dict[str, Path]:
    """Return files named after this assignment that are in no assignment's folder."""
    folder = assignment.course.path("submitted", ".", student)
    source = assignment.course.path("source")
    words = [name.lower() for name in (assignment.name, *assignment.masters)]
    return {
        f"{student}/{name}": path
        for name, path in paths_in(folder).items()
        if any(word in name.lower() for word in words)
        and not ("/" in name and (source / name.partition("/")[0]).is_dir())
    }


def timestamp_in(files: Files) -> str:
    """Return the text of timestamp.txt, or "" if there is no such file."""
    return (decode_text(files[TIMESTAMP][:200]).strip() or "(blank)") if TIMESTAMP in files else ""


def with_timestamp(attempt: Attempt, timestamp: str) -> Attempt:
    """Return the attempt, dated by the text of its timestamp.txt, which is "" if it has none."""
    if attempt.platform is Platform.BLACKBOARD:  # whose own time is in the file's name
        return attempt
    time = ""
    if timestamp:
        from nbgrader.utils import parse_utc  # slow to import, and needed only for new work

        with contextlib.suppress(ValueError, OverflowError):
            time = parse_utc(timestamp).replace(tzinfo=UTC).isoformat()
    return replace(attempt, timestamp=timestamp, time=time)


def now() -> str:
    """Return the time, as records store it."""
    return datetime.now(UTC).isoformat()


def add_attempt(
    assignment: Assignment, facts: Facts, attempt: Attempt, counts: bool = True
) -> Attempt:
    """Number a new attempt, and add it to the facts. It keeps the earlier team and extension."""
    student, current = attempt.student, facts.attempt(attempt.student)
    folders = _archive(assignment, student), incoming_folder(assignment, attempt).parent
    used = [each.number for each in facts.attempts.get(student, [])]
    used += [int(p.name) for folder in folders for p in folder.glob("*") if p.name.isdecimal()]
    number, rank = max(used, default=0) + 1, current.rank + 1 if counts else 0
    sheet = replace(attempt.worksheet, due=max(attempt.worksheet.due, current.worksheet.due))
    attempt = replace(attempt, number=number, rank=rank, team=current.team, worksheet=sheet)
    facts.put(attempt)
    return attempt


def scan_submitted(assignment: Assignment, facts: Facts) -> None:
    """Add what `submitted/` holds to the facts, with an attempt for work put there by hand."""
    students = sorted({*map(student_id, assignment.course.students()), *facts.attempts})
    facts.files, found = {}, {}
    for student in students:  # one at a time, since a class's files may not fit in memory
        submission = read_submission(assignment, attempt := facts.attempt(student))
        facts.files[student] = submission.digest
        found[student] = attempt, submission.timestamp, _is_changed(facts, attempt, submission)
    moved_away = _moved_away(facts)

    for student, (attempt, timestamp, is_changed) in found.items():
        if not (files := facts.files[student]):
            continue
        if not attempt.number and files in moved_away:  # its folder was renamed
            attempt = add_attempt(assignment, facts, replace(moved_away[files], student=student))
        elif not attempt.number or is_changed:
            attempt = _record_change(assignment, facts, attempt, files)
        if timestamp != attempt.timestamp:
            dated = with_timestamp(attempt, timestamp)
            is_dated_anew = dated.time and dated.time != attempt.time
            facts.put(replace(dated, caveat=Caveat.NONE) if is_dated_anew else dated)


def _is_changed(facts: Facts, attempt: Attempt, submission: Submission) -> bool:
    """Return whether these are other files than were last graded, or else than came."""
    if graded := _as_graded(facts, attempt):
        return submission.digest not in graded
    whole = digest(submission.whole) if submission.timestamp else ""
    return not submission.problem and attempt.digest not in (submission.digest, whole)


def _as_graded(facts: Facts, attempt: Attempt) -> set[str]:
    results = facts.results.get(attempt.student, {}).values()
    return {each.stamp.files for each in results if each.attempt == attempt.number}


def _record_change(assignment: Assignment, facts: Facts, attempt: Attempt, files: str) -> Attempt:
    """Record files that were put in by hand. Only a person knows if the old time fits them."""
    changed = replace(attempt, imported_at=now(), caveat=Caveat.EDITED)
    if attempt.platform:
        facts.put(changed)
        return changed
    caveat = Caveat.EDITED if attempt.time else Caveat.NONE
    return add_attempt(assignment, facts, replace(changed, digest=files, caveat=caveat))


def _moved_away(facts: Facts) -> dict[str, Attempt]:
    """Return the attempts whose folders are gone, by their files' digest if no other has that."""

    def origin(student: str) -> tuple[str, str]:  # which renaming does not change
        return facts.attempt(student).platform_id, facts.attempt(student).imported_at

    present = {origin(student) for student in facts.attempts if facts.files[student]}
    gone: dict[str, dict[tuple[str, str], Attempt]] = defaultdict(dict)
    for student in (student for student in facts.attempts if origin(student) not in present):
        attempt = facts.attempt(student)
        for files in {attempt.digest, *_as_graded(facts, attempt)}:  # staff may have fixed them
            gone[files][origin(student)] = attempt
    return {files: each for files, own in gone.items() for each in own.values() if len(own) == 1}


def incoming_folder(assignment: Assignment, attempt: Attempt) -> Path:
    """Return where an imported attempt's files wait until it is recorded."""
    names = INCOMING, assignment.name, folder_name(attempt.student), str(attempt.number)
    return assignment.course.root.joinpath(*names)


def _archive(assignment: Assignment, student: str) -> Path:
    return assignment.attempts(folder_name(student))


def has_folder(assignment: Assignment, attempt: Attempt) -> bool:
    """Return whether a counting attempt's folder is in `submitted/`, or on its way there."""
    submitted = assignment.path("submitted", folder_name(attempt.student))
    folders = submitted, incoming_folder(assignment, attempt)
    return bool(attempt.number) and any(map(Path.exists, folders))


def files_of(assignment: Assignment, facts: Facts, attempt: Attempt) -> Files:
    """Return an attempt's files, wherever they are. If they are gone, there are none."""
    home = _archive(assignment, attempt.student) / str(attempt.number)
    if attempt.number == _last_placed(assignment, facts, attempt.student).number:
        home = assignment.path("submitted", folder_name(attempt.student))
    incoming = incoming_folder(assignment, attempt)
    with contextlib.suppress(Unreadable, OSError):
        return read_all(paths_in(incoming if incoming.is_dir() else home))
    return {}


def _last_placed(assignment: Assignment, facts: Facts, student: str) -> Attempt:
    """Return the attempt whose files are in `submitted/`."""
    attempts = facts.attempts.get(student, [])
    placed = (each for each in attempts if not incoming_folder(assignment, each).exists())
    return max(placed, key=lambda each: each.rank, default=Attempt(student))


def place_incoming(assignment: Assignment, facts: Facts) -> None:
    """Move recorded attempts' files into place, and delete any that were never recorded."""
    root = assignment.course.root / INCOMING / assignment.name
    for student in (student_id(path.name) for path in root.glob("*")):
        submitted = assignment.path("submitted", folder_name(student))
        # The one that counts goes first, since until then it tells whose files it displaces.
        for attempt in sorted(facts.attempts.get(student, []), key=lambda each: -each.rank):
            if not (incoming := incoming_folder(assignment, attempt)).exists():
                continue
            if attempt != facts.attempt(student):
                _move_to_archive(assignment, attempt, incoming)
                continue
            if submitted.exists():
                _move_to_archive(assignment, _last_placed(assignment, facts, student), submitted)
            submitted.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(incoming, submitted)
    if root.exists():
        shutil.rmtree(root)


def keep_only(assignment: Assignment, facts: Facts, student: str, kept: list[Attempt]) -> None:
    """Make these a student's attempts, in facts that are being recorded, and withdraw the rest.

    The files of a withdrawn one go to `attempts/`.
    """
    counted, submitted = facts.attempt(student), assignment.path("submitted", folder_name(student))
    for each in facts.attempts.get(student, []):
        facts.put(replace(each, rank=0, caveat=Caveat.WITHDRAWN))
    for each in kept:
        facts.put(each)
    if kept and facts.attempt(student).number == counted.number:
        return
    if submitted.exists():
        _move_to_archive(assignment, counted, submitted)
        with contextlib.suppress(OSError):  # unless it has other work of theirs
            assignment.course.path("submitted", ".", folder_name(student)).rmdir()
    counting = facts.attempt(student)
    if kept and (files := _archive(assignment, student) / str(counting.number)).exists():
        incoming_folder(assignment, counting).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(files, incoming_folder(assignment, counting))


def _move_to_archive(assignment: Assignment, attempt: Attempt, folder: Path) -> None:
    """Move a folder to `attempts/`, under its attempt's number, and never over another."""
    archive = _archive(assignment, attempt.student)
    archive.mkdir(parents=True, exist_ok=True)
    others = (f"{attempt.number}-{copy}" for copy in itertools.count(2))
    names = itertools.chain([str(attempt.number)], others)
    shutil.move(folder, next(archive / name for name in names if not (archive / name).exists()))
