"""Tell from the names in a download which platform made it, and whose each file is."""

import functools
import posixpath
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from padgrade.course.roster import Roster, mentions
from padgrade.formats.files import safe_name
from padgrade.formats.table import match_key
from padgrade.marks.attempts import RECEIPT
from padgrade.marks.records import ANONYMOUS_PREFIX, Attempt, Platform

MOODLE = re.compile(r"(?:^|/)([^/]+?)(?:_(\d+))?_assignsubmission_(?:file|onlinetext)(?:_?/|_)(.+)")
BLACKBOARD = re.compile(r"([^/]+_[^/]+?)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt$)")
CANVAS_END = r"(?:([1-9]\d*)_(.+)|(?:text|link)\.html)"  # an attachment, or what was typed in
CANVAS_ANONYMOUS = re.compile(rf"(?i)(late_)?{ANONYMOUS_PREFIX}([a-z0-9]+)_{CANVAS_END}")
CANVAS_USER = re.compile(rf"(?i)([1-9]\d*)_{CANVAS_END}")
COPY_NUMBER = re.compile(r"(?: ?\(\d+\)|-Copy\d+| copy(?: \d+)?)$", re.I)
NOBODY = re.compile(
    r"(untitled|notebook|copy.of|submissions?|submitted|solutions?|hw|homework|final)?\d?", re.I
)


@dataclass
class Upload:
    """One attempt in a download, before it has a student. With no `platform_id`, it is nobody's."""

    attempt: Attempt
    files: dict[str, str] = field(default_factory=dict)  # by its own name: its name in the download


class Origin(NamedTuple):
    """What a notebook that was downloaded from the course's site says of itself."""

    student: str  # as they typed it
    notebook: str  # which of the assignment's it is, or "" if it is another assignment's
    time: int  # by their own clock, so it only puts their own files in order


@dataclass
class Download:
    """The names in a download, and what else there is to go by."""

    names: list[str]
    head: Callable[[str], str]  # returns the start of a file's text
    notebooks: list[str]  # the assignment's name, then its notebooks'
    roster: Roster = field(default_factory=Roster)
    folders: Collection[str] = ()  # that have work already, whatever the roster says now
    reading: Platform = Platform.NONE  # what a person said of names that may or may not be Canvas's
    owner: str = ""  # whose a person said that all these files are
    origins: Mapping[str, Origin] = field(default_factory=dict)  # by file

    @functools.cached_property
    def spellings(self) -> dict[str, str]:
        """Each of `folders`, by its name in small letters."""
        return {id.casefold(): id for id in self.folders}


def find_uploads(download: Download) -> list[Upload]:
    """Read a download as the platform that accounts for the most files, or as a plain folder.

    Return nothing if that would be a guess. What students typed counts only in a plain folder.
    """

    def files(uploads: list[Upload]) -> int:
        return sum(len(upload.files) for upload in uploads)

    if download.owner:
        return _owned(download)
    best = max((read(download) for read in (_moodle, _blackboard, _canvas)), key=files)
    if best and best[0].attempt.platform is not Platform.CANVAS:
        return best
    by_name = _plain(download)
    if not best or 2 * files(best) < files(by_name):
        return _with_origins(download)
    if download.reading:
        return best if download.reading is Platform.CANVAS else _with_origins(download)
    users = {upload.attempt.platform_id for upload in best}
    if any(download.roster.ids.find(user) or user in download.folders for user in users):
        return best
    names_the_roster = download.roster and files(by_name) >= files(best)
    if _tells_apart(download, len(users)):
        return [] if names_the_roster else best
    return _with_origins(download) if names_the_roster else []


def _tells_apart(download: Download, users: int) -> bool:
    """Return whether Canvas's reading, with so many users, gives most notebooks their own.

    In `cs101_2027_1001_x` and `cs101_2027_1002_x`, it would take the year for a user.
    """
    notebooks = sum(name.endswith(".ipynb") for name in download.names)
    most = users * max(len(download.notebooks) - 1, 1)
    return notebooks <= most or (users > 1 and notebooks <= 2 * most)


def _owned(download: Download) -> list[Upload]:
    """Return files whose owner a person has named, with Canvas's flag if they have one."""
    found = _canvas(replace(download, roster=Roster(), folders=[download.owner]))
    if found and all(upload.attempt.platform_id == download.owner for upload in found):
        return found
    attempt = Attempt(platform=Platform.FOLDER, platform_id=download.owner)
    return [Upload(attempt, {name: name for name in download.names})]


def _moodle(download: Download) -> list[Upload]:
    found: dict[str, Upload] = {}
    for name in download.names:
        if match := MOODLE.search(name):
            number = match[2] or "0"  # the default group's is left out
            attempt = Attempt(platform=Platform.MOODLE, platform_id=number, name=match[1])
            found.setdefault(number, Upload(attempt)).files[match[3]] = name
    return list(found.values())


def _blackboard(download: Download) -> list[Upload]:
    matches = {name: match for name in download.names if (match := BLACKBOARD.search(name))}
    # A name starts "title_username", and either may hold an underscore. A receipt settles it.
    people, titles = {}, set()
    for name, match in matches.items():
        receipt = None if match[3] else re.search(r"[:：] *(.*) \((\S+)\)", download.head(name))
        if receipt and match[1].endswith(f"_{receipt[2]}"):
            people[receipt[2]] = receipt[1]
            titles.add(match[1].removesuffix(f"_{receipt[2]}"))
    columns = zip(*(match[1].split("_")[:-1] for match in matches.values()), strict=False)
    shared = "_".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))

    found: dict[tuple[str, str], Upload] = {}
    for name, match in matches.items():
        start, when = match[1], match[2]
        fitting = (t for t in [*titles, *download.notebooks, shared] if start.startswith(f"{t}_"))
        title = next(fitting, start.rpartition("_")[0])
        user = start.removeprefix(f"{title}_")
        try:
            time = datetime.strptime(when, "%Y-%m-%d-%H-%M-%S").isoformat()
        except ValueError:
            continue
        attempt = Attempt(platform=Platform.BLACKBOARD, platform_id=user, name=people.get(user, ""))
        attempt = replace(attempt, title=title, order=int(when.replace("-", "")), time=time)
        found.setdefault((user, when), Upload(attempt)).files[match[3] or RECEIPT] = name
    return list(found.values())


class CanvasName(NamedTuple):
    """One way to read a name of the form name[_LATE]_user_attachment_file."""

    name: str | None  # None if it starts with the user
    is_late: bool
    user: str
    attachment: int
    file: str


def read_canvas_names(
    paths: list[str], notebooks: list[str], roster: Collection[str]
) -> dict[str, CanvasName | None]:
    """Return the reading of each path that is named as Canvas does, or None if it has several.

    A group's name may end in a number, and a file's may start with one.
    """
    readings = {path: _readings(posixpath.basename(path), notebooks) for path in paths}
    clues: list[Callable[[CanvasName], bool]] = [lambda r: r.is_late, lambda r: r.name is not None]

    def only_fit(own: list[CanvasName]) -> CanvasName | None:
        telling = [clue for clue in clues if any(map(clue, own))]
        fitting = [reading for reading in own if all(clue(reading) for clue in telling)]
        return fitting[0] if len(fitting) == 1 else None

    certain = filter(None, map(only_fit, readings.values()))
    if attachments := [reading.attachment for reading in certain if reading.attachment]:
        usual = statistics.median_high(attachments)  # Canvas numbers them as they come
        clues.append(lambda reading: usual <= 2 * reading.attachment <= 4 * usual)
    clues.append(lambda reading: reading.user in roster)
    return {path: only_fit(own) for path, own in readings.items() if own}


def _readings(name: str, notebooks: list[str]) -> list[CanvasName]:
    if coded := CANVAS_ANONYMOUS.fullmatch(name):
        user, file = ANONYMOUS_PREFIX + coded[2], coded[4] or "entry.html"
        return [CanvasName("", bool(coded[1]), user, int(coded[3] or 0), file)]
    readings = []
    for start in [0, *(gap.end() for gap in re.finditer("_", name))]:
        if not (match := CANVAS_USER.fullmatch(name, start)):
            continue
        attachment, file = int(match[2] or 0), match[3] or "entry.html"
        if f"{attachment}_{file}".startswith(tuple(notebooks)):  # a notebook's name has a number
            break
        who, is_late = re.subn(r"(?i)(?:^|_)late_$", "", name[:start])
        author = who.removesuffix("_") if start else None
        readings.append(CanvasName(author, bool(is_late), match[1], attachment, file))
    return readings


def _canvas(download: Download) -> list[Upload]:
    by_user, unclear = defaultdict(list), Upload(Attempt(platform=Platform.CANVAS))
    known = {*download.roster.students, *download.folders}
    readings = read_canvas_names(download.names, download.notebooks, known)
    for path, reading in readings.items():
        if reading:
            by_user[reading.user].append((path, reading))
        else:
            unclear.files[path] = path
    found = [each for own in by_user.values() for each in canvas_uploads(own, download.notebooks)]
    return [*found, unclear] if unclear.files else found


def canvas_uploads(files: list[tuple[str, CanvasName]], notebooks: list[str]) -> list[Upload]:
    """Return one user's attempts. A file that comes again starts a new one."""
    attempt = Attempt(platform=Platform.CANVAS, platform_id=files[0][1].user)
    found, paths, all_names = [], dict[str, str](), {reading.file for _path, reading in files}
    for path, reading in sorted(files, key=lambda f: (f[1].attachment, f[1].file, f[0])):
        file = reading.file
        first = re.sub(r"-\d+(\.\w+)$", r"\1", file)  # Canvas numbers a file that comes again
        is_repeat = first.removesuffix(".ipynb") in notebooks or first in all_names
        if is_repeat and file.removesuffix(".ipynb") not in notebooks:
            file = first
        if file in paths:
            found.append(Upload(attempt, dict(paths)))
        paths[file] = path
        has_notebook = attempt.attachment_name.lower().endswith(".ipynb")
        if file.lower().endswith(".ipynb") or not has_notebook:
            attempt = replace(attempt, attachment=reading.attachment, attachment_name=file)
        attempt = replace(attempt, name=reading.name or "", is_flagged_late=reading.is_late)
        attempt = replace(attempt, order=reading.attachment)
    return [*found, Upload(attempt, paths)]


def _with_origins(download: Download) -> list[Upload]:
    """Read a plain folder in which notebooks from the course's site may say whose they are."""
    origins = download.origins
    ours = [name for name in download.names if name not in origins or origins[name].notebook]
    typed = {name for name in ours if name in origins and origins[name].student}
    typed -= _in_own_folders(replace(download, names=ours)) if typed else set()
    uploads = _plain(replace(download, names=[name for name in ours if name not in typed]))
    latest = {upload.attempt.platform_id: upload for upload in uploads}
    spellings = download.spellings | {id.casefold(): id for id in latest}
    for name in sorted(typed, key=lambda name: (origins[name].time, name)):
        if not (student := _typed_owner(name, download)):
            continue
        student = student if download.roster else spellings.setdefault(student.casefold(), student)
        own, time = f"{origins[name].notebook}.ipynb", origins[name].time
        upload = latest.get(student)
        if upload is None or (own in upload.files and 0 < upload.attempt.order < time):
            upload = latest[student] = Upload(Attempt(), dict(upload.files if upload else {}))
            uploads.append(upload)
        elif own in upload.files:  # nothing says which is later, so grading looks at both
            own = name
        upload.attempt = Attempt(platform=Platform.FOLDER, platform_id=student, order=time)
        upload.files[own] = name
    return uploads


def _in_own_folders(download: Download) -> set[str]:
    """Return the files that staff put in a student's folder, which counts above what they typed."""
    found: set[str] = set()
    for upload in (uploads := _plain(download)):
        id, names = upload.attempt.platform_id, upload.files.values()
        folders = {folder for name in names for folder in name.split("/")[:-1]}
        typed = {download.origins[n].student.casefold() for n in names if n in download.origins}
        # With no roster, a folder may also be a section's, or hold the whole download.
        is_sure = download.roster or id in download.folders or len(typed) == 1 < len(uploads)
        if is_sure and any(_owner(folder, "", download) == id for folder in folders):
            found.update(names)
    return found


def _typed_owner(name: str, download: Download) -> str:
    """Return whom a notebook says it is from, or "" if that is unsure or its name says another."""
    typed, roster = download.origins[name].student, download.roster
    stem = re.sub(r"(?i)\.ipynb(\.\w+)?$", "", posixpath.basename(name))
    by_name = _owner(stem, "", download)
    if not roster:
        is_another = by_name in download.folders and match_key(by_name) != match_key(typed)
        return "" if is_another else typed
    meant = roster.meant_by(safe_name(typed)) or {roster.group_named(typed) or by_name}
    return "" if len(meant) > 1 or (by_name and by_name not in meant) else meant.pop()


def _plain(download: Download) -> list[Upload]:
    """Read a folder for each student, or a file named after each, perhaps inside one for all."""
    prefix, best = "", _named_after_students(download, "")
    while len(tops := {name[len(prefix) :].partition("/")[0] for name in download.names}) == 1:
        prefix += f"{tops.pop()}/"
        if not all(name.startswith(prefix) for name in download.names):
            break
        best = max(best, _named_after_students(download, prefix), key=len)
    return best


def _named_after_students(download: Download, prefix: str) -> list[Upload]:
    found: dict[str, Upload] = {}
    for name in download.names:
        parts = name.removeprefix(prefix).split("/")
        # Only a roster can tell the folder of a section from that of a student.
        for depth, top in enumerate(parts if download.roster else parts[:1], start=1):
            inside = "/".join(parts[depth:])
            stem, is_work = re.subn(r"(?i)\.(ipynb(\.\w+)?|zip|py|pdf|html)$", "", top)
            student = _owner(top if inside else stem, inside, download) if inside or is_work else ""
            if student:
                attempt = Attempt(platform=Platform.FOLDER, platform_id=student)
                files = found.setdefault(student, Upload(attempt)).files
                own = inside.removeprefix(f"{download.notebooks[0]}/") or top  # nbgrader's layout
                files[name if own in files else own] = name
                break
    for upload in found.values():  # to be named after its student is no fault in a notebook
        [(own, name), *others] = upload.files.items()
        if not others and len(download.notebooks) == 2 and own.endswith(".ipynb"):
            upload.files = {f"{download.notebooks[1]}.ipynb": name}
    return list(found.values())


def _owner(stem: str, inside: str, download: Download) -> str:
    """Return the student or group that a file or folder is named after, or "" if that is unsure."""
    roster = download.roster
    if stem not in download.folders and not roster.ids.find(stem):  # which may look like anything
        stem = COPY_NUMBER.sub("", stem)
        for notebook in sorted(download.notebooks, key=len, reverse=True):
            words = re.escape(notebook).replace("_", "[ _-]?")
            stem = re.sub(rf"(?i)(?<![a-z0-9]){words}(?![a-z0-9])", "", stem).strip(" _-.")
    if not roster:
        may_be_known = any(piece in download.spellings for piece in mentions(stem))
        is_unsure = stem not in download.folders and (may_be_known or NOBODY.fullmatch(stem))
        return "" if is_unsure else stem
    if (stem in download.folders or roster.group_named(stem)) and not roster.mentioned_in(inside):
        return stem  # and not a folder that holds each member's own
    meant = roster.meant_by(stem)
    return meant.pop() if len(meant) == 1 else ""
