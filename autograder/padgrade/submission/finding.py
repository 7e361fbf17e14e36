"""Find each of the assignment's notebooks, by its content, among all that a student handed in."""

import re
from collections.abc import Container
from dataclasses import dataclass
from posixpath import basename

from padgrade.errors import writable
from padgrade.formats import archives
from padgrade.formats.cells import Cell, Notebooks, language_of
from padgrade.formats.files import Files
from padgrade.formats.notes import Code, Note, Unreadable, note
from padgrade.submission import reading
from padgrade.submission.reading import ParsedNotebook
from padgrade.submission.rebuilding import RebuiltNotebook, rebuild, similarity

MAX_CANDIDATES = 50
SECRET = "submission_secret.txt"  # `nbgrader submit` adds it, and it is no work of theirs
RUN = re.compile(r"(?m)^[ \t]*%run(?: +-\w+)* +(.+)")
COPY_NUMBER = re.compile(r"(?:\(|Copy|-)(\d{1,3})\)?\.")  # as in a (2).ipynb
DOCUMENT = re.compile(r"(?i).*\.(pdf|docx?|odt|rtf|pages|txt|md|html?|png|jpe?g|heic)")


@dataclass
class FoundNotebook:
    """One notebook, rebuilt, and the student's other files from its folder."""

    rebuilt: RebuiltNotebook
    notes: list[Note]
    beside: Files
    language: str
    handed_in: list[Cell]  # the cells as their file has them


def find(
    handed_in: Files, masters: Notebooks, given: Container[bytes] = ()
) -> dict[str, FoundNotebook | Note | None]:
    """Return, by notebook, what was found, why nothing could be read, or None if it was left out.

    A copy of a file that they were `given` is no attempt, though their code may open it.
    """
    own = {name: data for name, data in handed_in.items() if data not in given or not data}
    files, failed = archives.unpack({name: own[name] for name in own if name != SECRET})
    candidates: dict[str, dict[str, ParsedNotebook]] = {name: {} for name in masters}
    for path in sorted(
        (p for p in files if files[p] not in given or not files[p]), key=_search_order
    )[:MAX_CANDIDATES]:
        try:
            submitted = reading.read(files[path])
            fits = {name: similarity(master, submitted) for name, master in masters.items()}
            if not any(fits.values()):
                raise Unreadable(Code.OTHER_LESSON)
            best = max(fits, key=lambda name: (fits[name], name in path))
            candidates[best][path] = submitted
        except Unreadable as cause:
            failed[path] = cause

    helpers = _helpers([each for own in candidates.values() for each in own.values()])
    failed = {path: cause for path, cause in failed.items() if basename(path) not in helpers}
    found: dict[str, FoundNotebook | Note | None] = {}
    for name, master in masters.items():
        mains = {p: each for p, each in candidates[name].items() if basename(p) not in helpers}
        candidates[name] = mains or candidates[name]
        others = [other for other in masters if other != name]
        bad = [path for path in failed if name in path or not any(o in path for o in others)]
        bad.sort(key=lambda path: (name not in path, _search_order(path)))
        causes = {path: failed[path].note._replace(about=writable(path)[:300]) for path in bad}
        if candidates[name]:
            found[name] = _choose(name, master, candidates[name], handed_in | files, causes)
        elif bad and (_suggests_notebook(bad[0]) or not any(candidates.values())):
            found[name] = causes[bad[0]]
        else:
            found[name] = None
    return found


def _helpers(notebooks: list[ParsedNotebook]) -> set[str]:
    """Return the names of the files that these notebooks load with %run. They are not attempts."""
    sources = (cell.source for each in notebooks for cell in each.cells if cell.is_code)
    lines = (line for source in sources for line in RUN.findall(source))
    return {basename(line.strip("\"' ")) for line in lines}


def _suggests_notebook(path: str) -> bool:
    return ".ipynb" in basename(path).lower() or path.lower().endswith(".zip")


def _search_order(path: str) -> tuple[object, ...]:
    """Sort notebooks first, then zips, then scripts; and of each, the least deep."""
    name = basename(path).lower()
    kinds = (".ipynb" in name, name.endswith(".zip"), name.endswith(".py"), True)
    return kinds.index(True), path.count("/"), path


def _choose(
    name: str,
    master: list[Cell],
    candidates: dict[str, ParsedNotebook],
    files: Files,
    bad: dict[str, Note],
) -> FoundNotebook | Note:
    """Choose the file with the most answers, and note any others that may hold work."""
    exact = f"{name}.ipynb"
    rebuilt = {path: rebuild(master, submitted) for path, submitted in candidates.items()}

    def preference(path: str) -> tuple[object, ...]:
        copy_number = max(map(int, COPY_NUMBER.findall(path)), default=0)
        return rebuilt[path].answered, not candidates[path].is_script, path == exact, copy_number

    path = max(rebuilt, key=preference)
    damaged = [p for p in bad if _suggests_notebook(p) and bad[p].code != Code.OTHER_LESSON]
    if damaged and not rebuilt[path].answered:  # their work is in the file that will not open
        return bad[damaged[0]]
    notes = [] if path == exact else [note(Code.FILE_RENAMED, path)]
    ungraded = [
        other
        for other in rebuilt
        if rebuilt[other].answered
        and candidates[other].is_script == candidates[path].is_script
        and rebuilt[other].text != rebuilt[path].text
    ]
    ungraded += [other for other in bad if other in damaged or basename(other) == exact]
    if rebuilt[path].blank_for_marker or not rebuilt[path].answered:  # it may be in one of these
        used = "\n".join(cell.source for cell in rebuilt[path].cells if cell.is_code)
        unused = (p for p in bad if DOCUMENT.fullmatch(p) or basename(p) not in used)
        ungraded += [p for p in unused if p not in ungraded]
    if ungraded:
        notes.append(note(Code.OTHER_FILES, ", ".join(ungraded[:5])))
    if candidates[path].is_from_later:
        notes.append(note(Code.NEWER_PADGRADE))

    folder = path.removesuffix(basename(path))
    beside = {
        other.removeprefix(folder): data
        for other, data in files.items()
        if other.startswith(folder) and other != path
    }
    cells = candidates[path].cells
    return FoundNotebook(rebuilt[path], notes, beside, language_of(cells), cells)
