"""Import a download: find whose each file is, and record it as an attempt of theirs.

Nothing that was in the course, and nothing in the download, is dropped.
"""

import calendar
import contextlib
import functools
import itertools
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.roster import Roster, read_roster
from padgrade.errors import CourseError
from padgrade.formats import archives
from padgrade.formats.files import (
    Files,
    as_listed,
    atomic_write,
    digest,
    is_inside,
    paths_in,
    read_all,
    require_small,
    room_in,
    safe_name,
    shortened,
)
from padgrade.formats.notes import Code, Note, Unreadable
from padgrade.formats.table import match_key
from padgrade.formats.text import decode_text
from padgrade.lms.downloads import Download, Origin, Upload, find_uploads
from padgrade.lms.history import Arrival, History
from padgrade.marks import attempts
from padgrade.marks.attempts import TIMESTAMP
from padgrade.marks.ledger import is_placed, unmatched_folder
from padgrade.marks.records import Attempt, Caveat, Facts, Platform, Student, Topic, Worksheet
from padgrade.submission.reading import read as read_notebook
from padgrade.submission.rebuilding import similarity
from padlib.language import _, use_locale

MAX_ENTRIES = 200_000
ZIPPING = 120  # seconds that a platform may take to send a zip
DAY = 24 * 60 * 60  # more than two clocks differ; a zip that seems any older has lost its date
ZIP_TICK = 2  # seconds, to which a zip rounds its times
SAMPLE = 12  # attempts that are read to see which assignment a download is for
THEIR_TIMESTAMP = "their timestamp.txt"  # the name under which a student's own dates nothing


class Packed(NamedTuple):
    """A file in a download."""

    size: int
    read: Callable[[], bytes]
    time: int  # when it was last written, in seconds on its writer's clock; 0 if unknown
    is_copy: bool = False  # so that is only when it was written to this disk


class Imported(NamedTuple):
    """What became of a download."""

    said: list[str]  # to tell staff
    found_anyone: bool


def import_download(assignment: Assignment, facts: Facts, source: Path) -> Imported:
    """Add a download's attempts to facts that are being recorded."""
    course = assignment.course
    if source.is_dir() and is_inside(course.root, source):
        raise CourseError(f"{source} holds the course itself. Give --from the download alone.")
    with _open_download(source) as packed:
        if not packed:
            raise CourseError(
                _("{file} has no files in it. Download it again.").format(file=source)
            )
        download = replace(
            _describe(assignment, facts, packed), reading=Platform(facts.answer(Topic.WHOSE) or "")
        )
        uploads = _find_uploads(download, packed)
        require_this_assignment(assignment, source, uploads, packed)
        require_same_numbers(facts, source, [upload.attempt for upload in uploads])
        arrivals = Counter(_add_uploads(assignment, facts, uploads, packed, source).values())

        platform = uploads[0].attempt.platform if uploads else Platform.FOLDER
        words = _("Read as a {platform} download: {tally}.")
        words = _("Read as a plain folder: {tally}.") if platform is Platform.FOLDER else words
        tally = ", ".join(f"{n} {_(what)}" for what, n in arrivals.items())
        read = words.format(platform=platform.title(), tally=tally)
        said = [read if tally else _("No file is surely one student's.")]
        tied = {name for upload in uploads for name in upload.files.values()}
        others = {name for name, origin in download.origins.items() if not origin.notebook} - tied
        if others:
            said.append(f"Left out, as for other assignments: {', '.join(sorted(others)[:10])}.")
        unmatched, found_anyone = unmatched_folder(assignment), bool(uploads)
        for name in sorted(packed.keys() - tied - others):
            try:
                for own, data in _unpack({safe_name(name): name}, packed, unmatched).items():
                    if is_placed(facts, own, data):
                        found_anyone = True
                    else:
                        keep(unmatched / own, data)
            except Unreadable as cause:
                said.append(f"{name} is tied to no student, and was left: {cause}.")
    return Imported(said, found_anyone)


def import_unmatched(
    assignment: Assignment, facts: Facts, names: Sequence[str], reading: Platform, owner: str
) -> dict[str, str]:
    """Import files from `unmatched/`, by a reading or as one owner's. Return each one's owner."""
    packed = {name: _on_disk(unmatched_folder(assignment) / name) for name in names}
    download = replace(_describe(assignment, facts, packed), reading=reading, owner=owner)
    uploads = _find_uploads(download, packed)
    _add_uploads(assignment, facts, uploads, packed, unmatched_folder(assignment))
    return {name: each.attempt.platform_id for each in uploads for name in each.files.values()}


def _describe(assignment: Assignment, facts: Facts, packed: dict[str, Packed]) -> Download:
    """Gather what there is to go by in finding whose these files are."""
    names, roster = [assignment.name, *assignment.masters], read_roster(assignment.course.settings)
    folders = dict.fromkeys(facts.attempts)
    download = Download(list(packed), lambda n: _head(packed[n]), names, roster, folders)
    found = ((name, _origin(assignment, packed[name])) for name in packed if ".ipynb" in name)
    return replace(download, origins={name: origin for name, origin in found if origin})


def _origin(assignment: Assignment, file: Packed) -> Origin | None:
    """Return what a notebook from the course's site says of itself, or None for any other file."""
    with contextlib.suppress(Unreadable, *archives.DAMAGED_OR_LOCKED):
        require_small(1, file.size)
        if b'"download"' in (data := file.read()) and (read := read_notebook(data)).downloaded_at:
            fits = {name: similarity(cells, read) for name, cells in assignment.notebooks.items()}
            best = max(filter(fits.get, fits), key=fits.__getitem__, default="")
            return Origin(read.student, best, calendar.timegm(read.downloaded_at.timetuple()))
    return None


def _find_uploads(download: Download, packed: dict[str, Packed]) -> list[Upload]:
    """Return the attempts whose authors are known, from the earliest."""
    uploads = [upload for upload in find_uploads(download) if upload.attempt.platform_id]
    for upload in uploads:
        files = [packed[name] for name in upload.files.values()]
        if upload.attempt.platform is Platform.FOLDER:
            order = upload.attempt.order or max(file.time for file in files)
            upload.attempt = replace(upload.attempt, order=order)
        elif upload.attempt.platform is Platform.MOODLE:  # whose zip has the time of each upload
            order = max(0 if file.is_copy else file.time for file in files)
            sheet = Worksheet(uploads=(order,) if order or files[0].is_copy else ())
            upload.attempt = replace(upload.attempt, order=order, worksheet=sheet)
    return sorted(uploads, key=lambda upload: upload.attempt.order)


def _add_uploads(
    assignment: Assignment,
    facts: Facts,
    uploads: list[Upload],
    packed: dict[str, Packed],
    source: Path,
) -> dict[str, Arrival]:
    course, uploaded = assignment.course, [upload.attempt for upload in uploads]
    students = student_ids(course, facts, read_roster(course.settings), uploaded, {})
    arrivals: dict[str, Arrival] = {}
    last, now = {upload.attempt.platform_id: upload for upload in uploads}, attempts.now()
    # No student can have put a timestamp.txt in every folder.
    is_collected = len(uploads) > 1 and all(TIMESTAMP in upload.files for upload in uploads)
    saved, times = _on_disk(source).time, [each.time for each in packed.values()]
    # Older Moodles give every file in a zip the time at which the zip was made.
    is_restamped = all(abs(each - saved) < ZIPPING for each in times)
    downloaded_at = datetime.fromtimestamp(source.stat().st_mtime, UTC).isoformat()
    downloaded_at = min(downloaded_at, now) if 0 < max(times) <= saved + DAY else now
    for upload in uploads:
        student = students[upload.attempt.platform_id]
        attempt, files = unpack_upload(assignment, upload, packed, student)
        attempt = replace(attempt, imported_at=now, downloaded_at=downloaded_at)
        if timestamp := attempts.timestamp_in(files):
            attempt = attempts.with_timestamp(attempt, timestamp)
            attempt = attempt if is_collected else replace(attempt, caveat=Caveat.UNVOUCHED)
        is_plain = attempt.platform is Platform.FOLDER
        history = History(assignment, facts, student, not (is_restamped or is_plain))
        arrival = history.add(attempt, files, is_last=upload is last[attempt.platform_id])
        arrivals[student] = Arrival.NEW if arrivals.get(student) is Arrival.NEW else arrival
    return arrivals


def unpack_upload(
    assignment: Assignment, upload: Upload, packed: dict[str, Packed], student: str
) -> tuple[Attempt, Files]:
    """Return an upload as a student's attempt, and its files. If they are refused, it says why."""
    names = dict(upload.files)
    if TIMESTAMP in names and upload.attempt.platform is not Platform.FOLDER:
        names[_unused(THEIR_TIMESTAMP, names.__contains__)] = names.pop(TIMESTAMP)
    try:
        files, error = _unpack(names, packed, assignment.path("submitted", student)), ""
    except Unreadable as cause:
        with use_locale("en"):  # since it is stored, whatever language the screen is in
            files, error = {}, str(cause.note)
    return replace(upload.attempt, student=student, digest=digest(files), unpack_error=error), files


def student_ids(
    course: Course, facts: Facts, roster: Roster, uploaded: list[Attempt], sure: Mapping[str, str]
) -> dict[str, str]:
    """Return each author's id in the course, by the platform's. Two people never share one.

    `sure` has the roster's ids, where a pull gives them. A group, or a hidden name, has "".
    """
    new = {each.platform_id: each for each in uploaded}
    platform = uploaded[0].platform if uploaded else Platform.NONE
    recorded = [a for own in facts.attempts.values() for a in own if a.platform is platform]
    unnumbered = [each for each in recorded if each.is_unnumbered]
    has_numbers = not all(each.is_unnumbered for each in uploaded)  # or else the roster ties them
    recorded = [each for each in recorded if has_numbers and not each.is_unnumbered]
    recorded.sort(key=lambda each: bool(facts.files.get(each.student)))  # renamed folders win
    ids = {each.platform_id: each.student for each in recorded}

    if platform is Platform.CANVAS:  # its attachment ties work that came anonymously and by name
        by_attachment = {each.order: each for each in recorded if each.order}
        for attempt in uploaded:
            twin = by_attachment.get(attempt.order)
            if twin and (twin.is_anonymous or attempt.is_anonymous):
                ids.setdefault(attempt.platform_id, twin.student)

    for attempt in (each for each in uploaded if not each.is_unnumbered):
        # What was pulled before Moodle numbered it is known by its name and its files' time.
        namesakes = (each for each in unnumbered if each.name == attempt.name)
        senders = {a.student for a in namesakes if abs(a.order - attempt.order) < ZIP_TICK}
        if len(senders) == 1 and senders.isdisjoint(ids.values()):
            ids.setdefault(attempt.platform_id, senders.pop())

    # Moodle's participant number differs for each assignment, so only the name lasts the term.
    wanted = {id: safe_name(a.name if platform is Platform.MOODLE else id) for id, a in new.items()}
    for id in (id for id in new if sure.get(id)):  # a folder's name must mean nobody else
        others = {roster.ids.find(wanted[id], loose=True), *roster.named(wanted[id])} - {""}
        is_suffixed = sure[id].startswith(f"{roster.students[sure[id]].name} (")
        wanted[id] = sure[id] if others - {sure[id]} or is_suffixed else wanted[id]
    claims = Counter(name.casefold() for name in wanted.values())
    # Work that came by another route, under another of a student's ids, is theirs too.
    elsewhere = facts.attempts.keys() - set(ids.values())
    folders = {facts.students[id].roster_id: id for id in sorted(elsewhere) if id in facts.students}
    listed = {}
    for id in (id for id in new.keys() - ids.keys() if claims[wanted[id].casefold()] == 1):
        listed[id] = sure[id] if id in sure else _on_roster(roster, new[id])
        if listed[id] and listed[id] in folders:
            ids[id] = folders.pop(listed[id])
    taken = {student.casefold() for student in ids.values()}  # some file systems ignore case
    present = set(course.students())
    for id in sorted(new.keys() - ids.keys()):
        name = shortened(wanted[id], room_in(course.root) // 2)  # half is left for their files
        if name not in present:  # it is theirs all the same, if capitals are ignored
            name = as_listed(course.path("submitted") / name).name
        is_shared = claims[wanted[id].casefold()] > 1 or name.casefold() in taken
        if platform is Platform.MOODLE and is_shared:
            name = f"{name} ({id})"
        ids[id] = _unused(name, lambda each: each.casefold() in taken)
        taken.add(ids[id].casefold())
        facts.students.setdefault(ids[id], Student(ids[id], roster_id=listed.get(id, "")))
    return ids


def _on_roster(roster: Roster, attempt: Attempt) -> str:
    """Return the roster's id for an upload's author, or "". Moodle gives only their name."""
    if attempt.platform is not Platform.MOODLE:
        return roster.ids.find(attempt.platform_id)
    named = roster.named(attempt.name)
    return named[0] if len(named) == 1 else roster.ids.find(attempt.name, loose=True)


def require_this_assignment(
    assignment: Assignment, source: Path | str, uploads: list[Upload], packed: dict[str, Packed]
) -> None:
    """Refuse another assignment's download, which would count as everyone's latest attempt."""
    ours = others = 0
    for upload in uploads[:SAMPLE]:
        with contextlib.suppress(Unreadable):
            found = assignment.find_work(_unpack(upload.files, packed, assignment.course.root))
            ours += any(each and not isinstance(each, Note) for each in found)
            others += all(
                isinstance(f, Note) and f.code in (Code.OTHER_LESSON, Code.NO_MODULE) for f in found
            )
    if others > max(3 * ours, 1):
        words = _(
            "The files in {file} are not for {assignment}, so nothing was imported. "
            "Check the download, and the assignment's name."
        )
        raise CourseError(words.format(file=source, assignment=assignment.name))


def require_same_numbers(facts: Facts, source: Path | str, uploaded: list[Attempt]) -> None:
    """Refuse a download of another Moodle assignment, in which each number is someone else's."""

    def names(attempts: Iterable[Attempt]) -> dict[str, str]:
        own = (each for each in attempts if each.platform is Platform.MOODLE)
        found = {each.platform_id: "".join(sorted(match_key(each.name))) for each in own}
        return found if len(set(found.values())) > 1 else {}  # or else marking is anonymous

    old, new = names(itertools.chain(*facts.attempts.values())), names(uploaded)
    known = old.keys() & new.keys()
    if len(known) > 1 and all(old[number] != new[number] for number in known):
        words = _(
            "{file} seems to be from another Moodle assignment, since its numbers are other "
            "people's here. Nothing was imported. Give each Moodle assignment one of its own."
        )
        raise CourseError(words.format(file=source))


@contextlib.contextmanager
def _open_download(source: Path) -> Iterator[dict[str, Packed]]:
    if source.is_dir():
        yield {name: _on_disk(path) for name, path in paths_in(source).items()}
        return
    if source.suffix == ".ipynb":
        yield {source.name: _on_disk(source.resolve())}
        return
    try:
        archive = zipfile.ZipFile(source)
    except archives.DAMAGED_OR_LOCKED as error:
        words = _(
            "{file} is not a whole zip file ({error}). "
            "Download it again, or unpack it and give the folder."
        )
        raise CourseError(words.format(file=source, error=error)) from None
    with archive:
        if archive.comment == archives.OUR_MARK:
            words = _("padgrade wrote {file}. Give the platform's download.")
            raise CourseError(words.format(file=source))
        if len(archive.infolist()) > MAX_ENTRIES:
            raise CourseError(f"{source} has over {MAX_ENTRIES} files. Import it in parts.")
        packed: dict[str, Packed] = {}
        for name, entry in archives.entries(archive):
            read = functools.partial(archives.read_entry, archive, entry)
            has_time = entry.date_time[0] > 1980 and 1 <= entry.date_time[1] <= 12
            written = calendar.timegm(entry.date_time) if has_time else 0
            packed[_unused(name, packed.__contains__)] = Packed(entry.file_size, read, written)
        yield packed


def _on_disk(path: Path) -> Packed:
    stat = path.lstat()
    written = calendar.timegm(time.localtime(stat.st_mtime))  # as a zip has it
    is_copy = abs(stat.st_ctime - stat.st_mtime) < 2  # unzipping that keeps the time sets it back
    return Packed(stat.st_size, lambda: read_all({"": path})[""], written, is_copy)


def _head(file: Packed) -> str:
    with contextlib.suppress(Unreadable, *archives.DAMAGED_OR_LOCKED):
        return decode_text(file.read() if file.size < 2**20 else b"")[:500]
    return ""


def _unpack(names: dict[str, str], packed: dict[str, Packed], folder: Path) -> Files:
    """Return these files, under names that can be written side by side in `folder`."""
    require_small(len(names), sum(packed[name].size for name in names.values()))
    files, taken = {}, set[str]()
    for own, name in sorted(names.items(), key=lambda item: -item[0].count("/")):
        parts = [safe_name(part) for part in own.split("/")][-6:]
        fitting = shortened("/".join(parts), room_in(folder))
        safe = _unused(fitting, lambda each: each.casefold() in taken)
        taken.update(path.as_posix().casefold() for path in [Path(safe), *Path(safe).parents])
        try:
            files[safe] = packed[name].read()
        except archives.DAMAGED_OR_LOCKED:
            raise Unreadable(Code.ZIP_DAMAGED) from None
    return files


def _unused(name: str, is_taken: Callable[[str], bool]) -> str:
    suffix = Path(name).suffix
    others = (f"{name.removesuffix(suffix)} ({number}){suffix}" for number in itertools.count(2))
    return next(name for name in itertools.chain([name], others) if not is_taken(name))


def keep(path: Path, data: bytes) -> None:
    """Write a file, under another name if this one holds something else."""

    def holds_other(name: str) -> bool:
        other = Path(name)
        return other.exists() and not (other.is_file() and other.read_bytes() == data)

    atomic_write(Path(_unused(str(path), holds_other)), data)
