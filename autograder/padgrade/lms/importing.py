"""Put a download's files in `submitted/`. Nothing that was there, and nothing in it, is dropped."""

import contextlib
import itertools
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Origin, Platform
from padgrade.course.roster import read_groups, read_roster
from padgrade.errors import CourseError
from padgrade.formats import archives
from padgrade.formats.archives import Files
from padgrade.formats.files import atomic_write, digest, paths_in, read_all, safe_name
from padgrade.formats.notes import Note, Unreadable
from padgrade.formats.text import as_text
from padgrade.lms.downloads import Attempt, Download, attempts
from padgrade.lms.placing import Arrival, Attempts
from padgrade.submission.finding import ANOTHER_LESSON, Found, find

MAX_ENTRIES = 200_000
SAMPLE = 12  # attempts that are read to see which assignment a download is for


class Packed(NamedTuple):
    size: int
    read: Callable[[], bytes]


class Names(set[str]):
    """In folded case, since some file systems take `Ann` and `ann` for one name."""

    def has(self, name: str) -> bool:
        return name.casefold() in self


@dataclass
class Imported:
    platform: Platform
    arrivals: Counter[Arrival] = field(default_factory=Counter)  # how many students had each
    problems: list[str] = field(default_factory=list)


def bring_in(assignment: Assignment, source: Path) -> Imported:
    course = assignment.course
    if source.is_dir() and course.root.is_relative_to(source.resolve()):
        raise CourseError(f"{source} holds the course itself. Give --from the download alone.")
    with _opened(source) as packed:
        if not packed:
            raise CourseError(f"{source} has no files in it. Download it again.")
        names, roster = [assignment.name, *assignment.masters], read_roster(course.settings)
        groups = read_groups(course.settings)
        found = attempts(Download(list(packed), lambda n: _head(packed[n]), names, roster, groups))
        _require_this_assignment(assignment, source, found, packed)
        imported = Imported(found[0].origin.platform if found else Platform.FOLDER)
        if unclear := [name for each in found if not each.origin.key for name in each.files]:
            imported.problems.append(
                f"It is unclear which number is the user's in: {', '.join(unclear)}. Make Canvas's "
                "grade sheet the roster in course.toml, and bring the download in again."
            )
        found = sorted((each for each in found if each.origin.key), key=lambda a: a.origin.order)

        now = datetime.now(UTC).isoformat()
        students, arrivals = _students(assignment, found), dict[str, Arrival]()
        last = {attempt.origin.key: attempt for attempt in found}
        for attempt in found:
            student = students[attempt.origin.key]
            try:
                files, problem = _unpack(attempt.files, packed), ""
            except Unreadable as cause:
                files, problem = {}, str(cause)
            origin = replace(attempt.origin, digest=digest(files), problem=problem, fetched=now)
            arrival = Attempts(assignment, student).add(files, origin, attempt is last[origin.key])
            arrivals[student] = Arrival.NEW if arrivals.get(student) is Arrival.NEW else arrival
        imported.arrivals.update(arrivals.values())

        tied = {name for attempt in found for name in attempt.files.values()}
        for name in sorted(packed.keys() - tied):
            try:
                for own, data in _unpack({safe_name(name): name}, packed).items():
                    _keep(course.root / "unmatched" / assignment.name / own, data)
            except Unreadable as cause:
                imported.problems.append(f"{name} is tied to no student, and was left: {cause}.")
    return imported


def _require_this_assignment(
    assignment: Assignment, source: Path, found: list[Attempt], packed: dict[str, Packed]
) -> None:
    """Next week's download would count as everyone's latest attempt at this week's."""
    ours = others = 0
    for attempt in found[:SAMPLE]:
        with contextlib.suppress(Unreadable):
            results = find(_unpack(attempt.files, packed), assignment.masters).values()
            ours += any(isinstance(result, Found) for result in results)
            others += all(isinstance(r, Note) and r.template == ANOTHER_LESSON for r in results)
    if others > max(3 * ours, 1):
        raise CourseError(
            f"The notebooks in {source} are not for {assignment.name}, so nothing was brought in. "
            "Check the download, and the assignment's name."
        )


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[dict[str, Packed]]:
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
            raise CourseError(f"{source} has over {MAX_ENTRIES} files. Bring it in in parts.")
        packed: dict[str, Packed] = {}
        for name, entry in archives.entries(archive):
            packed[_unused(name, packed.__contains__)] = _in_zip(archive, entry)
        yield packed


def _in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Packed:
    return Packed(entry.file_size, lambda: archives.content(archive, entry))


def _on_disk(path: Path) -> Packed:
    return Packed(path.lstat().st_size, lambda: read_all({"": path})[""])


def _head(file: Packed) -> str:
    with contextlib.suppress(Unreadable, *archives.DAMAGED_OR_LOCKED):
        return as_text(file.read() if file.size < 2**20 else b"")[:500]
    return ""


def _unpack(names: dict[str, str], packed: dict[str, Packed]) -> Files:
    """Under names that can be written, side by side, on any system."""
    archives.require_small(len(names), sum(packed[name].size for name in names.values()))
    files: Files = {}
    taken = Names()
    for own, name in sorted(names.items(), key=lambda item: -item[0].count("/")):
        parts = [safe_name(part) for part in own.split("/")][-6:]
        safe = _unused("/".join(parts), taken.has)
        taken |= {safe.casefold(), *(parent.as_posix().casefold() for parent in Path(safe).parents)}
        try:
            files[safe] = packed[name].read()
        except archives.DAMAGED_OR_LOCKED:
            raise Unreadable("the zip is damaged, or needs a password") from None
    return files


def _unused(name: str, is_taken: Callable[[str], bool]) -> str:
    suffix = Path(name).suffix
    others = (f"{name.removesuffix(suffix)} ({number}){suffix}" for number in itertools.count(2))
    return next(name for name in itertools.chain([name], others) if not is_taken(name))


def _keep(path: Path, data: bytes) -> None:
    def holds_other(name: str) -> bool:
        return Path(name).exists() and not (
            Path(name).is_file() and Path(name).read_bytes() == data
        )

    atomic_write(Path(_unused(str(path), holds_other)), data)


def _students(assignment: Assignment, found: list[Attempt]) -> dict[str, str]:
    """Each student's folder, by the platform's key. Two people never share one."""
    origins = {attempt.origin.key: attempt.origin for attempt in found}
    platform = found[0].origin.platform if found else Platform.NONE
    earlier = {
        s: Origin.load(assignment.path("submitted", s)) for s in assignment.course.students()
    }
    folders = {o.key: student for student, o in earlier.items() if o.platform == platform}
    folders = _unmasked(found, earlier) | folders
    taken = Names(student.casefold() for student in folders.values())
    # Moodle's participant number differs for each assignment, so only the name lasts the term.
    wanted = {
        key: safe_name(o.name if platform is Platform.MOODLE else key) for key, o in origins.items()
    }
    claims = Counter(name.casefold() for name in wanted.values())
    for key in sorted(origins.keys() - folders.keys()):
        name = wanted[key]
        if platform is Platform.MOODLE and (claims[name.casefold()] > 1 or taken.has(name)):
            name = f"{name} ({key})"
        folders[key] = _unused(name, taken.has)
        taken.add(folders[key].casefold())
    return folders


def _unmasked(found: list[Attempt], earlier: dict[str, Origin]) -> dict[str, str]:
    """Folders by key, for work that came both anonymously and by name. Its attachment tells."""
    held = {
        o.order: (s, o) for s, o in earlier.items() if o.platform is Platform.CANVAS and o.order
    }
    folders = {}
    for origin in (attempt.origin for attempt in found):
        if origin.platform is Platform.CANVAS and origin.order in held:
            student, then = held[origin.order]
            if origin.is_anonymous != then.is_anonymous:
                folders[origin.key] = student
    return folders
