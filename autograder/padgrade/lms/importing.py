"""Import a download: record each attempt in it, and decide which of a student's counts.

Nothing that was in the course, and nothing in the download, is dropped.
"""

import contextlib
import functools
import itertools
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.roster import read_roster
from padgrade.errors import CourseError
from padgrade.formats import archives
from padgrade.formats.files import (
    Files,
    atomic_write,
    digest,
    paths_in,
    read_all,
    require_small,
    safe_name,
)
from padgrade.formats.notes import Code, Note, Unreadable
from padgrade.formats.text import decode_text
from padgrade.lms.downloads import Download, Upload, find_uploads
from padgrade.marks import attempts
from padgrade.marks.attempts import RECEIPT, TIMESTAMP
from padgrade.marks.records import Attempt, Facts, Platform, Substitute
from padgrade.submission.finding import FoundNotebook, find

MAX_ENTRIES = 200_000
SAMPLE = 12  # attempts that are read to see which assignment a download is for
# What the same attempt may say differently in a later download.
RENEWED = ["platform", "platform_id", "name", "title", "downloaded_at", "is_flagged_late"]
RENEWED += ["attachment", "attachment_name"]


class Arrival(StrEnum):
    """What an import did for one student."""

    NEW = auto()
    RESUBMITTED = auto()
    UNCHANGED = auto()
    OLDER = "older than what is here"
    SUBSTITUTED = "in place of an unreadable attempt"


class _Packed(NamedTuple):
    size: int
    read: Callable[[], bytes]


def import_download(assignment: Assignment, facts: Facts, source: Path) -> list[str]:
    """Add a download's attempts to facts that are being recorded. Return what to tell staff."""
    course = assignment.course
    if source.is_dir() and course.root.is_relative_to(source.resolve()):
        raise CourseError(f"{source} holds the course itself. Give --from the download alone.")
    with _open_download(source) as packed:
        if not packed:
            raise CourseError(f"{source} has no files in it. Download it again.")
        names, roster = [assignment.name, *assignment.masters], read_roster(course.settings)
        download = Download(list(packed), lambda n: _head(packed[n]), names, roster, facts.attempts)
        uploads = find_uploads(download)
        _require_this_assignment(assignment, source, uploads, packed)
        platform = uploads[0].attempt.platform if uploads else Platform.FOLDER
        unclear = [name for u in uploads if not u.attempt.platform_id for name in u.files]
        uploads = [upload for upload in uploads if upload.attempt.platform_id]
        uploads.sort(key=lambda upload: upload.attempt.order)
        arrivals = Counter(_add_uploads(assignment, facts, uploads, packed).values())

        kind = "plain folder" if platform is Platform.FOLDER else f"{platform.title()} download"
        tally = ", ".join(f"{n} {what}" for what, n in arrivals.items()) or "nobody's work"
        said = [f"Read as a {kind}: {tally}."]
        if unclear:
            said.append(
                f"It is unclear which number is the user's in: {', '.join(unclear)}. Make Canvas's "
                "grade sheet the roster in course.toml, and import the download again."
            )
        tied = {name for upload in uploads for name in upload.files.values()}
        for name in sorted(packed.keys() - tied):
            try:
                for own, data in _unpack({safe_name(name): name}, packed).items():
                    _keep(course.root / "unmatched" / assignment.name / own, data)
            except Unreadable as cause:
                said.append(f"{name} is tied to no student, and was left: {cause}.")
    return said


def _add_uploads(
    assignment: Assignment, facts: Facts, uploads: list[Upload], packed: dict[str, _Packed]
) -> dict[str, Arrival]:
    students = _student_ids(facts, [upload.attempt for upload in uploads])
    arrivals: dict[str, Arrival] = {}
    last, now = {upload.attempt.platform_id: upload for upload in uploads}, attempts.now()
    for upload in uploads:
        try:
            files, error = _unpack(upload.files, packed), ""
        except Unreadable as cause:
            files, error = {}, str(cause)
        student, timestamp = students[upload.attempt.platform_id], attempts.timestamp_in(files)
        attempt = replace(upload.attempt, student=student, digest=digest(files), unpack_error=error)
        attempt = replace(attempt, imported_at=now, downloaded_at=now, timestamp=timestamp)
        if attempt.platform is Platform.FOLDER:  # on a platform, that file is the student's own
            attempt = attempts.with_timestamp(attempt, timestamp)
        history = _History(assignment, facts, student)
        arrival = history.add(attempt, files, is_last=upload is last[attempt.platform_id])
        arrivals[student] = Arrival.NEW if arrivals.get(student) is Arrival.NEW else arrival
    return arrivals


@dataclass
class _History:
    """One student's attempts at one assignment.

    The latest counts. If it cannot be read, a later import may bring a substitute for it.
    """

    assignment: Assignment
    facts: Facts
    student: str

    @property
    def current(self) -> Attempt:
        return self.facts.attempt(self.student)

    @property
    def others(self) -> list[Attempt]:
        """Those that do not count, from the latest."""
        others = (each for each in self.facts.attempts[self.student] if each != self.current)
        return sorted(others, key=lambda each: (each.order, each.number), reverse=True)

    def add(self, new: Attempt, files: Files, is_last: bool) -> Arrival:
        """Record an attempt. `is_last` says that its download has no later one of theirs."""
        current, is_plain = self.current, new.platform is Platform.FOLDER
        if not attempts.has_folder(self.assignment, current):
            is_restored = _is_same(current, new)
            self._store(replace(new, worksheet=current.worksheet) if is_restored else new, files)
            return Arrival.NEW

        # When the same work comes again, its folder stays, with any fix that staff made in it.
        if current.substitute and is_plain and _same_content(self._files(current), files):
            return Arrival.UNCHANGED
        if _is_same(current, new):
            if current.is_anonymous or not new.is_anonymous:  # a known author stays known
                self.facts.put(replace(current, **{name: getattr(new, name) for name in RENEWED}))
            return Arrival.UNCHANGED

        is_known = any(_is_same(each, new) for each in self.others)
        is_older = is_known or (current.platform is new.platform and new.order < current.order)
        if is_last and (is_older or is_plain) and (found := self._substitute(new, files, is_older)):
            self._store(*found)
            return Arrival.SUBSTITUTED
        if not is_known:
            self._store(new, files, counts=not is_older)
        return Arrival.OLDER if is_older else Arrival.RESUBMITTED

    def _substitute(
        self, new: Attempt, files: Files, is_older: bool
    ) -> tuple[Attempt, Files] | None:
        """Return what counts in place of an unreadable attempt, if `new` is fit for that."""
        current = self.current
        if self._is_readable(self._files(current)) or not self._is_readable(files):
            return None

        # Their latest readable attempt counts at its own time, by whichever route it comes again.
        best = next((each for each in self.others if self._is_readable(self._files(each))), None)
        if best:
            held = self._files(best)
            if _is_same(best, new) or (not new.order and _same_content(held, files)):
                return replace(best, substitute=Substitute.EARLIER), held
        if is_older:
            is_latest = not best or new.order > best.order
            return (replace(new, substitute=Substitute.EARLIER), files) if is_latest else None

        # A new file from outside the platform takes the other's time, and its row in the sheet.
        is_dated = current.timestamp or current.platform not in (Platform.NONE, Platform.FOLDER)
        if new.timestamp or not is_dated:
            return None  # it is a resubmission like any other
        timestamp = {TIMESTAMP: current.timestamp.encode()} if current.timestamp else {}
        new = replace(current, digest=new.digest, unpack_error="")
        return replace(new, substitute=Substitute.REPLACEMENT), files | timestamp

    def _store(self, attempt: Attempt, files: Files, counts: bool = True) -> None:
        attempt = attempts.add_attempt(self.assignment, self.facts, attempt, counts)
        folder = attempts.incoming_folder(self.assignment, attempt)
        folder.mkdir(parents=True)
        for name, data in files.items():
            atomic_write(folder / name, data)

    def _files(self, attempt: Attempt) -> Files:
        return attempts.files_of(self.assignment, self.facts, attempt)

    def _is_readable(self, files: Files) -> bool:
        found = find(files, self.assignment.masters).values()
        return any(found) and not any(isinstance(each, Note) for each in found)


def _is_same(one: Attempt, other: Attempt) -> bool:
    return (one.digest, one.order) == (other.digest, other.order)


def _same_content(held: Files, files: Files) -> bool:
    """Return whether they are the same under any names, apart from receipts and timestamps."""
    records = {TIMESTAMP, RECEIPT} - files.keys()
    work = (data for name, data in held.items() if name not in records)
    return sorted(work) == sorted(files.values())


def _student_ids(facts: Facts, uploaded: list[Attempt]) -> dict[str, str]:
    """Return each author's id in the course, by the platform's. Two people never share one."""
    new = {attempt.platform_id: attempt for attempt in uploaded}
    platform = uploaded[0].platform if uploaded else Platform.NONE
    recorded = [a for own in facts.attempts.values() for a in own if a.platform is platform]
    recorded.sort(key=lambda each: bool(facts.files.get(each.student)))  # renamed folders win
    ids = {each.platform_id: each.student for each in recorded}

    if platform is Platform.CANVAS:  # its attachment ties work that came anonymously and by name
        by_attachment = {each.order: each for each in recorded if each.order}
        for attempt in uploaded:
            twin = by_attachment.get(attempt.order)
            if twin and twin.is_anonymous != attempt.is_anonymous:
                ids.setdefault(attempt.platform_id, twin.student)

    # Moodle's participant number differs for each assignment, so only the name lasts the term.
    wanted = {id: safe_name(a.name if platform is Platform.MOODLE else id) for id, a in new.items()}
    claims = Counter(name.casefold() for name in wanted.values())
    taken = {student.casefold() for student in ids.values()}  # some file systems ignore case
    for id in sorted(new.keys() - ids.keys()):
        name = wanted[id]
        is_shared = claims[name.casefold()] > 1 or name.casefold() in taken
        if platform is Platform.MOODLE and is_shared:
            name = f"{name} ({id})"
        ids[id] = _unused(name, lambda each: each.casefold() in taken)
        taken.add(ids[id].casefold())
    return ids


def _require_this_assignment(
    assignment: Assignment, source: Path, uploads: list[Upload], packed: dict[str, _Packed]
) -> None:
    """Refuse another assignment's download, which would count as everyone's latest attempt."""
    ours = others = 0
    for upload in uploads[:SAMPLE]:
        with contextlib.suppress(Unreadable):
            found = find(_unpack(upload.files, packed), assignment.masters).values()
            ours += any(isinstance(each, FoundNotebook) for each in found)
            others += all(isinstance(f, Note) and f.code is Code.OTHER_LESSON for f in found)
    if others > max(3 * ours, 1):
        raise CourseError(
            f"The notebooks in {source} are not for {assignment.name}, so nothing was imported. "
            "Check the download, and the assignment's name."
        )


@contextlib.contextmanager
def _open_download(source: Path) -> Iterator[dict[str, _Packed]]:
    if source.is_dir():
        yield {name: _on_disk(path) for name, path in paths_in(source).items()}
        return
    if source.suffix == ".ipynb":
        yield {source.name: _on_disk(source.resolve())}
        return
    try:
        archive = zipfile.ZipFile(source)
    except archives.DAMAGED_OR_LOCKED as error:
        raise CourseError(
            f"{source} is not a whole zip file ({error}). "
            "Download it again, or unpack it and give --from the folder."
        ) from None
    with archive:
        if len(archive.infolist()) > MAX_ENTRIES:
            raise CourseError(f"{source} has over {MAX_ENTRIES} files. Import it in parts.")
        packed: dict[str, _Packed] = {}
        for name, entry in archives.entries(archive):
            read = functools.partial(archives.read_entry, archive, entry)
            packed[_unused(name, packed.__contains__)] = _Packed(entry.file_size, read)
        yield packed


def _on_disk(path: Path) -> _Packed:
    return _Packed(path.lstat().st_size, lambda: read_all({"": path})[""])


def _head(file: _Packed) -> str:
    with contextlib.suppress(Unreadable, *archives.DAMAGED_OR_LOCKED):
        return decode_text(file.read() if file.size < 2**20 else b"")[:500]
    return ""


def _unpack(names: dict[str, str], packed: dict[str, _Packed]) -> Files:
    """Return these files, under names that can be written side by side on any system."""
    require_small(len(names), sum(packed[name].size for name in names.values()))
    files, taken = {}, set[str]()
    for own, name in sorted(names.items(), key=lambda item: -item[0].count("/")):
        parts = [safe_name(part) for part in own.split("/")][-6:]
        safe = _unused("/".join(parts), lambda each: each.casefold() in taken)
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


def _keep(path: Path, data: bytes) -> None:
    """Write a file, under another name if this one holds something else."""

    def holds_other(name: str) -> bool:
        other = Path(name)
        return other.exists() and not (other.is_file() and other.read_bytes() == data)

    atomic_write(Path(_unused(str(path), holds_other)), data)
