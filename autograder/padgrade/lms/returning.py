"""Where each student's feedback goes in a zip, so that their platform gives it to them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Origin, Platform, Worksheet
from padgrade.course.roster import spellings
from padgrade.execution.task import Ending
from padgrade.formats.files import paths_in, safe_name
from padgrade.formats.table import Table
from padgrade.lms.matching import match
from padgrade.lms.worksheets import moodle
from padgrade.marks.marks import StudentMarks

STEPS = {
    Platform.MOODLE: [
        "In the assignment's settings, under Feedback types, tick Feedback comments, Feedback "
        "files and Offline grading worksheet.",
        "Upload the filled worksheet first: Submissions, Actions, Upload grading worksheet. After "
        "the zip, Moodle would take its rows for stale, and skip them.",
        "Then upload {output}: Submissions, Actions, Upload multiple feedback files in a zip. "
        "Check the names that Moodle lists, and confirm. A second upload replaces the first.",
    ],
    Platform.CANVAS: [
        "Upload the filled grade sheet: Grades, Import.",
        "On the assignment's page, choose Re-Upload Submissions, which is there once you have "
        "downloaded them. Give it {output}. Do this once: a second upload adds a second comment.",
        "If the grades are hidden, post them. Students find the file among the comments, under the "
        "name of their own, and open it in Jupyter.",
    ],
    Platform.FOLDER: ["{output} has a folder for each student. Send each only their own."],
}


class Parcel(NamedTuple):
    student: StudentMarks  # named after the group, if all of it gets this one
    place: str  # in the zip: a folder, or how a file's name starts
    shown_as: str = ""  # the name that Canvas gives it


@dataclass
class Post:
    parcels: list[Parcel] = field(default_factory=list)
    nothing: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # who, by why
    to_know: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def address(
    platform: Platform, assignment: Assignment, everyone: list[StudentMarks], sheet: Path | None
) -> Post:
    post, ready = Post(), []
    in_groups = _in_moodle_groups(assignment, everyone) if platform is Platform.MOODLE else set()
    for student in everyone:
        endings = {notebook.result.state for notebook in student.notebooks}
        if endings == {Ending.MISSING}:
            if not (student.aliases & in_groups):
                post.nothing["No work is under their name"].append(student.label)
        elif Ending.FAILED in endings:
            post.nothing["Their work is not graded; run padgrade grade"].append(student.label)
        else:
            ready.append(student)
    if platform is Platform.FOLDER:
        post.parcels = [Parcel(student, safe_name(student.id)) for student in ready]
        return post

    by_work = defaultdict(list)
    for student in ready:
        by_work[student.work.folder].append(student)
    rows = _participants(sheet, everyone) if sheet else None
    for folder, sharing in by_work.items():
        origin, place = _latest(platform, assignment, folder)
        if platform is Platform.CANVAS:
            _to_canvas(post, sharing, origin, place)
        else:
            _to_moodle(post, sharing, origin, rows)
    return post


def _in_moodle_groups(assignment: Assignment, everyone: list[StudentMarks]) -> set[str]:
    """The spellings of those whom a group's folder reaches, if the worksheet has been exported."""
    folders = (assignment.path("submitted", s.work.folder) for s in everyone if not s.is_missing)
    names = (name for folder in folders for name in Worksheet.load(folder).members)
    return {way for name in names if not name.isdigit() for way in spellings(name)}


def _latest(platform: Platform, assignment: Assignment, folder: str) -> tuple[Origin | None, Path]:
    """The attempt that the platform holds, and where it is. Another may be the one that counts."""
    current = assignment.path("submitted", folder)
    places = [current, *sorted(assignment.attempts(folder).glob("*"))]
    attempts = [(Origin.load(place), place) for place in places]
    own = [(origin, place) for origin, place in attempts if origin.platform is platform]
    return max(own, key=lambda attempt: attempt[0].order, default=(None, current))


def _to_canvas(post: Post, sharing: list[StudentMarks], origin: Origin | None, place: Path) -> None:
    if not (origin and origin.order):
        why = "Canvas attaches feedback to a file, and none came from there; use --format zip"
        post.nothing[why] += [student.label for student in sharing]
        return
    # A download that an earlier padgrade brought in has only the newest attachment's number.
    files = list(paths_in(place))
    name = origin.attachment_name or next((f for f in files if not f.endswith(".ipynb")), ".ipynb")
    user = origin.key if origin.is_anonymous else f"x_{origin.key}"
    start = f"{user}_{origin.attachment or origin.order}_"
    post.parcels.append(Parcel(_as_group(sharing), start, name))
    if not name.lower().endswith((".ipynb", ".zip")):
        why = "Canvas may name it after a file that is no notebook, so tell them to add .ipynb"
        post.to_know[why].append(f"{sharing[0].label}: {name}")
    if partners := [s.label for s in sharing if s.group and not s.has_files]:
        why = "They get a partner's file only if this is a group assignment in Canvas"
        post.to_know[why] += partners


def _to_moodle(
    post: Post, sharing: list[StudentMarks], origin: Origin | None, rows: dict[str, Origin] | None
) -> None:
    is_groups_folder = all(student.folder != student.work.folder for student in sharing)
    if origin and is_groups_folder:  # Moodle gives it to every member
        post.parcels.append(Parcel(_as_group(sharing), _moodle_folder(origin)))
        return
    for student in sharing:
        is_sender = student.folder == student.work.folder
        if own := origin if origin and is_sender else (rows or {}).get(student.folder):
            post.parcels.append(Parcel(student, _moodle_folder(own)))
        elif rows is not None:
            why = "The worksheet gives no number that is surely theirs; use --format zip"
            post.nothing[why].append(student.label)
        else:
            why = "No folder of their own came from Moodle; give the worksheet with --sheet"
            post.nothing[why].append(student.label)


def _participants(sheet: Path, everyone: list[StudentMarks]) -> dict[str, Origin]:
    """By student. None in a group assignment, where Moodle takes a number for a group's."""
    people = moodle(Table(sheet)).people
    matches = match(Platform.MOODLE, people, everyone)
    has_strays = any(s.work.origin.platform is Platform.MOODLE for s in matches.work_left)
    if has_strays or any(person.group for person in people):
        return {}
    return {
        pair.student.folder: Origin(Platform.MOODLE, pair.person.key, pair.person.name)
        for pair in matches.pairs
    }


def _moodle_folder(origin: Origin) -> str:
    """Moodle splits the name at underscores, and goes by the number."""
    name = safe_name(origin.name).replace("_", " ").strip() or "Participant"
    return f"{name}_{origin.key}_assignsubmission_file_"


def _as_group(sharing: list[StudentMarks]) -> StudentMarks:
    first = sharing[0]
    return replace(first, folder=first.group, name="") if sharing[1:] else first
