"""Among all that a student handed in, find each of the assignment's notebooks by its content."""

import posixpath
import re
from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum

from padgrade.formats import archives, identity
from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell, Notebooks, language_of
from padgrade.formats.notes import Code, Note, Unreadable, note
from padgrade.formats.text import writable
from padgrade.submission import reading
from padgrade.submission.reading import Submitted
from padgrade.submission.rebuilding import Rebuilt, likeness, rebuild

MAX_CANDIDATES = 50
SECRET = "submission_secret.txt"  # `nbgrader submit` adds it, and it is no work of theirs
ANOTHER_LESSON = Code.OTHER_LESSON  # TEMPORARY
RUN = re.compile(r"(?m)^[ \t]*%run(?: +-\w+)* +(.+)")
DOCUMENT = re.compile(r"(?i).*\.(pdf|docx?|odt|rtf|pages|txt|md|html?|png|jpe?g|heic)")


class Promise(IntEnum):
    """What a file's name suggests, from the likeliest to hold a notebook."""

    NOTEBOOK, ZIP, SCRIPT, OTHER = range(4)


@dataclass
class Found:
    """One notebook, rebuilt, and the student's other files from its folder."""

    rebuilt: Rebuilt
    notes: list[Note]
    beside: Files
    language: str
    course_code: str  # as their file has it, for lesson 11


def find(
    handed_in: Files, masters: Notebooks, given: Container[bytes] = ()
) -> dict[str, Found | Note | None]:
    """By notebook: what was found, or why nothing could be read, or None if it was left out.

    A copy of a file that they were `given` is no attempt, though their code may open it.
    """
    own = {name: data for name, data in handed_in.items() if data not in given or not data}
    files, failed = archives.unpack({name: own[name] for name in own if name != SECRET})
    candidates: dict[str, dict[str, Submitted]] = {name: {} for name in masters}
    for path in sorted(files, key=_likeliest)[:MAX_CANDIDATES]:
        try:
            submitted = reading.read(files[path])
            fits = {name: likeness(master, submitted) for name, master in masters.items()}
            if not any(fits.values()):
                raise Unreadable(Code.OTHER_LESSON)
            best = max(fits, key=lambda name: (fits[name], name in path))
            candidates[best][path] = submitted
        except Unreadable as cause:
            failed[path] = cause

    helpers = _helpers([each for own in candidates.values() for each in own.values()])
    failed = {path: cause for path, cause in failed.items() if _name(path) not in helpers}
    found: dict[str, Found | Note | None] = {}
    for name, master in masters.items():
        mains = {p: each for p, each in candidates[name].items() if _name(p) not in helpers}
        candidates[name] = mains or candidates[name]
        others = [other for other in masters if other != name]
        bad = [path for path in failed if name in path or not any(o in path for o in others)]
        bad.sort(key=lambda path: (name not in path, _likeliest(path)))
        causes = {path: failed[path].note._replace(about=writable(path)[:300]) for path in bad}
        if candidates[name]:
            found[name] = _choose(name, master, candidates[name], handed_in | files, causes)
        elif bad and (_promise(bad[0]) < Promise.SCRIPT or not any(candidates.values())):
            found[name] = causes[bad[0]]
        else:
            found[name] = None
    return found


def _helpers(notebooks: list[Submitted]) -> set[str]:
    """The names of the files that these notebooks bring in with %run. They are not attempts."""
    sources = (cell.source for each in notebooks for cell in each.cells if cell.is_code)
    lines = (line for source in sources for line in RUN.findall(source))
    return {_name(line.strip("\"' ")) for line in lines}


def _name(path: str) -> str:
    return posixpath.basename(path)


def _promise(path: str) -> Promise:
    name = _name(path).lower()
    by_ending = {".zip": Promise.ZIP, ".py": Promise.SCRIPT}.get(posixpath.splitext(name)[1])
    return Promise.NOTEBOOK if ".ipynb" in name else by_ending or Promise.OTHER


def _likeliest(path: str) -> tuple[Promise, int, str]:
    return _promise(path), path.count("/"), path


def _choose(
    name: str,
    master: list[Cell],
    candidates: dict[str, Submitted],
    files: Files,
    bad: dict[str, Note],
) -> Found | Note:
    exact = f"{name}.ipynb"
    rebuilt = {path: rebuild(master, submitted) for path, submitted in candidates.items()}

    def preference(path: str) -> tuple[object, ...]:
        copy_number = int(("0", *re.findall(r"(?:\(|Copy|-)(\d{1,3})\)?\.", path))[-1])
        is_notebook = not candidates[path].is_script
        return rebuilt[path].answered, is_notebook, path == exact, copy_number

    path = max(rebuilt, key=preference)
    damaged = [p for p in bad if _promise(p) < Promise.SCRIPT and bad[p].code != Code.OTHER_LESSON]
    if damaged and not rebuilt[path].answered:  # their work is in the file that will not open
        return bad[damaged[0]]
    notes = [] if path == exact else [note(Code.FILE_RENAMED, path)]
    rivals = [
        other
        for other in rebuilt
        if rebuilt[other].answered
        and candidates[other].is_script == candidates[path].is_script
        and rebuilt[other].text != rebuilt[path].text
    ]
    rivals += [other for other in bad if other in damaged or _name(other) == exact]
    if rebuilt[path].blank_for_marker or not rebuilt[path].answered:  # it may be in one of these
        rivals += [p for p in bad if DOCUMENT.fullmatch(p) and p not in rivals]
    if rivals:
        notes.append(note(Code.OTHER_FILES, ", ".join(rivals[:5])))
    if candidates[path].is_from_later:
        notes.append(note(Code.NEWER_PADGRADE))

    folder = path.removesuffix(_name(path))
    beside = {
        other.removeprefix(folder): data
        for other, data in files.items()
        if other.startswith(folder) and other != path
    }
    cells = candidates[path].cells
    return Found(rebuilt[path], notes, beside, language_of(cells), identity.course_code(cells))
