"""Tell from the names in a download which platform made it, and whose each file is."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile

from padgrade.course.handed_in import RECEIPT, Origin, Platform
from padgrade.course.roster import Groups, mentioned
from padgrade.lms.canvas_names import Reading, read_names

MOODLE = re.compile(r"(?:^|/)([^/]+)_(\d+)_assignsubmission_(?:file|onlinetext)(?:_?/|_)(.+)")
BLACKBOARD = re.compile(r"([^/]+_[^/]+?)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt$)")

COPY_NUMBER = re.compile(r"(?: ?\(\d+\)|-Copy\d+| copy(?: \d+)?)$", re.I)
NOBODY = re.compile(
    r"(untitled|notebook|copy.of|submissions?|submitted|solutions?|hw|homework|final)?\d?", re.I
)


@dataclass
class Attempt:
    origin: Origin
    files: dict[str, str] = field(default_factory=dict)  # by its own name: its name in the download


@dataclass
class Download:
    """What there is to go by."""

    names: list[str]
    head: Callable[[str], str]  # the start of a file's text
    notebooks: list[str]  # the assignment's name, then its notebooks'
    roster: Collection[str]
    groups: Groups = field(default_factory=Groups)


def attempts(download: Download) -> list[Attempt]:
    """By the platform that accounts for the most files, or else as a plain folder.

    An attempt with no key has the files whose names could be read in more than one way.
    """

    def files(found: list[Attempt]) -> int:
        return sum(len(attempt.files) for attempt in found)

    best = max((read(download) for read in (_moodle, _blackboard, _canvas)), key=files)
    plain = _plain(download)
    is_chance = (
        best and best[0].origin.platform is Platform.CANVAS and 2 * files(best) < files(plain)
    )
    return plain if is_chance or not best else best


def _moodle(download: Download) -> list[Attempt]:
    found: dict[str, Attempt] = {}
    for name in download.names:
        if match := MOODLE.search(name):
            attempt = Attempt(Origin(Platform.MOODLE, key=match[2], name=match[1]))
            found.setdefault(match[2], attempt).files[match[3]] = name
    return list(found.values())


def _blackboard(download: Download) -> list[Attempt]:
    matches = {name: match for name in download.names if (match := BLACKBOARD.search(name))}
    # A name starts "title_username", and either may hold an underscore. A receipt settles it.
    people, titles = {}, set()
    for name, match in matches.items():
        said = None if match[3] else re.search(r"[:：] *(.*) \((\S+)\)", download.head(name))
        if said and match[1].endswith(f"_{said[2]}"):
            people[said[2]] = said[1]
            titles.add(match[1].removesuffix(f"_{said[2]}"))
    columns = zip(*(match[1].split("_")[:-1] for match in matches.values()), strict=False)
    shared = "_".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))

    found: dict[tuple[str, str], Attempt] = {}
    for name, match in matches.items():
        fitting = (
            t for t in [*titles, *download.notebooks, shared] if match[1].startswith(f"{t}_")
        )
        title = next(fitting, match[1].rpartition("_")[0])
        user = match[1].removeprefix(f"{title}_")
        try:
            when = datetime.strptime(match[2], "%Y-%m-%d-%H-%M-%S")
        except ValueError:
            continue
        order = int(match[2].replace("-", ""))
        origin = Origin(
            Platform.BLACKBOARD, user, people.get(user, ""), title, order, when.isoformat()
        )
        found.setdefault((user, match[2]), Attempt(origin)).files[match[3] or RECEIPT] = name
    return list(found.values())


def _canvas(download: Download) -> list[Attempt]:
    def is_notebook(file: str) -> bool:
        return file.lower().endswith(".ipynb")

    uploads: dict[str, list[tuple[int, str, str, Reading]]] = {}
    unclear = Attempt(Origin(Platform.CANVAS))
    for name, way in read_names(download.names, download.notebooks, download.roster).items():
        if way:
            uploads.setdefault(way.user, []).append((way.attachment, way.file, name, way))
        else:
            unclear.files[name] = name

    found = []
    for user, own in uploads.items():
        attempt = Attempt(Origin(Platform.CANVAS, user))
        plain_names = {file for _, file, _, _ in own}
        for number, file, name, reading in sorted(own, key=lambda upload: upload[:3]):
            first = re.sub(r"-\d+(\.\w+)$", r"\1", file)  # Canvas numbers a file that comes again
            is_ours = first.removesuffix(".ipynb") in download.notebooks
            if file.removesuffix(".ipynb") not in download.notebooks and (
                is_ours or first in plain_names
            ):
                file = first
            if file in attempt.files:
                found.append(replace(attempt, files=dict(attempt.files)))
            attempt.files[file] = name
            if is_notebook(file) or not is_notebook(attempt.origin.attachment_name):
                attempt.origin = replace(attempt.origin, attachment=number, attachment_name=file)
            attempt.origin = replace(
                attempt.origin, name=reading.name or "", order=number, flagged=reading.is_late
            )
        found.append(attempt)
    return [*found, unclear] if unclear.files else found


def _plain(download: Download) -> list[Attempt]:
    """A folder for each student, or a file named after them, perhaps inside one folder for all."""
    prefix, best = "", _by_name(download, "")
    while len(tops := {name[len(prefix) :].partition("/")[0] for name in download.names}) == 1:
        prefix += f"{tops.pop()}/"
        if not all(name.startswith(prefix) for name in download.names):
            break
        best = max(best, _by_name(download, prefix), key=len)
    return best


def _by_name(download: Download, prefix: str) -> list[Attempt]:
    found: dict[str, Attempt] = {}
    for name in download.names:
        parts = name.removeprefix(prefix).split("/")
        # Only a roster can tell the folder of a section from that of a student.
        for depth, top in enumerate(parts if download.roster else parts[:1], start=1):
            inside = "/".join(parts[depth:])
            stem, is_work = re.subn(r"(?i)\.(ipynb(\.\w+)?|zip|py|pdf|html)$", "", top)
            if (inside or is_work) and (
                student := _whose(top if inside else stem, inside, download)
            ):
                attempt = found.setdefault(student, Attempt(Origin(Platform.FOLDER, key=student)))
                own = inside.removeprefix(f"{download.notebooks[0]}/") or top  # nbgrader's layout
                attempt.files[name if own in attempt.files else own] = name
                break
    for attempt in found.values():  # to be named after its student is no fault in a notebook
        [(own, name), *others] = attempt.files.items()
        if not others and len(download.notebooks) == 2 and own.endswith(".ipynb"):
            attempt.files = {f"{download.notebooks[1]}.ipynb": name}
    return list(found.values())


def _whose(stem: str, inside: str, download: Download) -> str:
    """The student or group that it is named after, or nothing if that is not certain."""
    stem = COPY_NUMBER.sub("", stem)
    for notebook in sorted(download.notebooks, key=len, reverse=True):
        stem = re.sub(re.escape(notebook).replace("_", "[ _-]?"), "", stem, flags=re.I).strip(
            " _-."
        )
    if not download.roster:
        return "" if NOBODY.fullmatch(stem) else stem
    if download.groups.named(stem) and not mentioned(download.roster, inside):
        return stem  # and not a folder that holds each member's own
    exact = [student for student in download.roster if student.casefold() == stem.casefold()]
    named = exact or mentioned(download.roster, stem)
    return named[0] if len(named) == 1 else ""
