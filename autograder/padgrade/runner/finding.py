"""Among all that a student handed in, find each of the assignment's notebooks by its content."""

import posixpath
import re
from dataclasses import dataclass

from padgrade.runner import archives, reading
from padgrade.runner.archives import Files
from padgrade.runner.notebook import Cell, Submitted, language_of, text_of, writable
from padgrade.runner.notes import Note, Unreadable, doubt, repair
from padgrade.runner.rebuilding import Rebuilt, likeness, rebuild
from padlib.language import N_

MOST_CANDIDATES = 50
ANOTHER_LESSON = N_("it has none of this assignment's questions; is it another lesson?")
DOCUMENT = re.compile(r"(?i).*\.(pdf|docx?|odt|rtf|pages|txt|md|html?|png|jpe?g|heic)")


@dataclass
class Found:
    """One notebook, rebuilt, and the student's other files from its folder."""

    rebuilt: Rebuilt
    notes: list[Note]
    beside: Files
    language: str


def find(files: Files, masters: dict[str, list[Cell]]) -> dict[str, Found | Note | None]:
    """By notebook: what was found, or why nothing could be read, or None if it was left out."""
    files, failed = archives.unpack(files)
    candidates: dict[str, dict[str, Submitted]] = {name: {} for name in masters}
    for path in sorted(files, key=_promise)[:MOST_CANDIDATES]:
        try:
            submitted = reading.read(files[path])
            fits = {name: likeness(master, submitted) for name, master in masters.items()}
            if not any(fits.values()):
                raise Unreadable(ANOTHER_LESSON)
            best = max(fits, key=lambda name: (fits[name], name in path))
            candidates[best][path] = submitted
        except Unreadable as cause:
            failed[path] = cause

    found: dict[str, Found | Note | None] = {}
    for name, master in masters.items():
        others = [other for other in masters if other != name]
        bad = [path for path in failed if name in path or not any(o in path for o in others)]
        bad.sort(key=lambda path: (name not in path, _promise(path)))
        causes = {path: failed[path].note._replace(about=writable(path)[:300]) for path in bad}
        if candidates[name]:
            found[name] = _choose(name, master, candidates[name], files, causes)
        elif bad and (_promise(bad[0])[0] < 2 or not any(candidates.values())):
            found[name] = causes[bad[0]]
        else:
            found[name] = None
    return found


def _promise(path: str) -> tuple[int, int, str]:
    """Sorts the names that are likeliest to be a notebook first."""
    name = posixpath.basename(path).lower()
    rank = (
        0 if ".ipynb" in name else 1 if name.endswith(".zip") else 2 if name.endswith(".py") else 3
    )
    return rank, path.count("/"), path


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
    damaged = [p for p in bad if _promise(p)[0] < 2 and bad[p].template != ANOTHER_LESSON]
    if damaged and not rebuilt[path].answered:  # their work is in the file that will not open
        return bad[damaged[0]]
    notes = [] if path == exact else [repair("read {}", path)]
    rivals = [
        other
        for other in rebuilt
        if rebuilt[other].answered
        and candidates[other].is_script == candidates[path].is_script
        and text_of(rebuilt[other].cells) != text_of(rebuilt[path].cells)
    ]
    rivals += [other for other in bad if other in damaged or posixpath.basename(other) == exact]
    if rebuilt[path].blank_for_marker or not rebuilt[path].answered:  # it may be in one of these
        rivals += [p for p in bad if DOCUMENT.fullmatch(p) and p not in rivals]
    if rivals:
        notes.append(doubt("{} was handed in too, and not graded", ", ".join(rivals[:5])))

    folder = path.removesuffix(posixpath.basename(path))
    beside = {
        other.removeprefix(folder): data
        for other, data in files.items()
        if other.startswith(folder) and ".ipynb" not in other and other != path
    }
    return Found(rebuilt[path], notes, beside, language_of(candidates[path].cells))
