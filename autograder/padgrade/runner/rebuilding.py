"""Rebuild a student's notebook on the instructor's, and say what had to be repaired."""

import re
from dataclasses import dataclass, field
from typing import Any

from padgrade.runner import code
from padgrade.runner.notebook import (
    TRANSLATIONS,
    Cell,
    Submitted,
    defines,
    exercise_name,
    fingerprint,
    is_test,
    nbgrader,
    release_key,
)
from padgrade.runner.notes import Note, doubt, repair


@dataclass
class Rebuilt:
    cells: list[Cell] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    answered: int = 0  # how many answer cells are no longer as they were given
    blank_for_marker: bool = False  # whether one that a person marks still is


def likeness(master: list[Cell], submitted: Submitted) -> int:
    """How many signs there are that the student's notebook began as this one; 0 if it did not."""
    ids = {nbgrader(cell, "grade_id") for cell in submitted.cells} - {None}
    shared = ids & {nbgrader(cell, "grade_id") for cell in master}
    wanted = {name for cell in master for name in _asked_for(cell)}
    defined = {name for cell in submitted.cells for name in code.defined(cell["source"])}
    texts = {cell["source"].strip() for cell in submitted.cells} - {""}
    same = sum(cell["source"].strip() in texts for cell in master)
    if shared or (not ids and (wanted & defined or same > len(master) / 2)):
        return len(shared) + len(wanted & defined) + same
    return 0


def _asked_for(cell: Cell) -> frozenset[str]:
    """The names that one of the instructor's cells asks the student to define."""
    is_answer = nbgrader(cell, "solution") and cell["cell_type"] == "code"
    return code.defined(cell["source"]) if is_answer else frozenset()


def rebuild(master: list[Cell], submitted: Submitted) -> Rebuilt:
    """The instructor's cells, with the student's answers in them and their own cells between."""
    work = _Work(master, submitted)
    # Every answer is found first, because finding one may move a cell.
    answers = {i: work.answer(i) for i, cell in enumerate(master) if nbgrader(cell, "solution")}
    cells = [*work.own[-1]]
    for i, original in enumerate(master):
        cell, before, after = original | {"metadata": dict(original["metadata"])}, [], []
        cell.pop(TRANSLATIONS, None)
        if i in answers:
            cell["source"], *after = answers[i]
        elif is_test(original):
            before = work.edits_to_test(i)
        elif original["cell_type"] == "code":
            after = work.changed(i)  # they may have added an import or a helper to one of our cells
        cells += [*(_own("code", s) for s in before), cell, *(_own("code", s) for s in after)]
        cells += work.own[i]

    for name in filter(None, map(exercise_name, master)):
        sources = [cell["source"] for cell in cells if defines(cell, name)]
        versions = {code.last_answer(source, name) for source in sources if len(sources) > 1}
        versions -= {None, *work.stubs(name)}
        if len(versions) > 1:
            work.notes.append(doubt("{} has {} different answers", name, len(versions)))
    for number, cell in enumerate(cells):
        cell.setdefault("id", f"cell-{number}")
        pasted = {n: data for n, data in submitted.pasted.items() if f":{n}" in cell["source"]}
        if pasted and cell["cell_type"] == "markdown":
            cell["attachments"] = cell.get("attachments", {}) | pasted
    blank = [
        master[i] for i in answers if answers[i][0].strip() in ("", master[i]["source"].strip())
    ]
    for_marker = any(nbgrader(cell, "grade") for cell in blank)
    return Rebuilt(cells, list(dict.fromkeys(work.notes)), len(answers) - len(blank), for_marker)


class _Work:
    """A student's cells, sorted by their place in the instructor's notebook."""

    def __init__(self, master: list[Cell], submitted: Submitted) -> None:
        self.master, self.released = master, submitted.released
        self.notes: list[Note] = []
        self.copies: dict[int, list[Cell]] = {i: [] for i in range(len(master))}
        self.own: dict[int, list[Cell]] = {i: [] for i in range(-1, len(master))}  # after cell i

        places: dict[tuple[str, Any], list[int]] = {}
        for i, cell in enumerate(master):
            for key in _keys(cell):
                places.setdefault(key, []).append(i)
        last, order, previous = -1, [], None
        for cell in filter(lambda cell: cell["source"].strip() or _keys(cell), submitted.cells):
            alike = next((places[key] for key in _keys(cell) if key in places), [])
            place = next((i for i in alike if i > last), alike[-1] if alike else None)
            cell = _own(cell["cell_type"], cell["source"])
            is_code = cell["cell_type"] == "code"
            if is_code and previous and place in (None, last) and self._join(previous, cell):
                continue
            if place is not None:
                self.copies[last := place].append(cell)
                order += [place] if nbgrader(master[place], "grade_id") else []
            elif cell["source"].strip():
                self.own[last].append(cell)
            previous = cell if is_code else previous
        if list(dict.fromkeys(order)) != sorted(set(order)):
            self.notes.append(repair("the cells were put back in order"))

    def _join(self, previous: Cell, cell: Cell) -> bool:
        if not cell["source"].strip() or not code.continues(previous["source"], cell["source"]):
            return False
        previous["source"] += f"\n{cell['source']}"
        self.notes.append(repair("a cell that had been split was joined again"))
        return True

    def changed(self, i: int) -> list[str]:
        """The different texts of the student's copies of a cell, but for what they were given."""
        original = self.master[i]
        given = (*map(fingerprint, _wordings(original)), self.released.get(release_key(original)))
        sources = dict.fromkeys(cell["source"] for cell in self.copies[i])
        return [source for source in sources if source.strip() and fingerprint(source) not in given]

    def stubs(self, name: str) -> set[str]:
        sources = (cell["source"] for cell in self.master if name in _asked_for(cell))
        return {version for source in sources for version in code.versions(source, name)}

    def was_given(self, i: int) -> bool:
        """False for a cell that the instructor added after this notebook was handed out."""
        return not self.released or nbgrader(self.master[i], "grade_id") in self.released

    def edits_to_test(self, i: int) -> list[str]:
        # A released test lacks its hidden part, so the student's lines need only be among ours.
        test = self.master[i]
        ours = set(test["source"].splitlines())
        edits = [source for source in self.changed(i) if not ours.issuperset(source.splitlines())]
        kinds = [cell["cell_type"] for cell in self.copies[i] if cell["source"].strip()]
        handed_back = [cell for cell in self.own[i - 1] if ours >= set(cell["source"].splitlines())]
        self.own[i - 1] = [cell for cell in self.own[i - 1] if cell not in handed_back]
        untouched = kinds == ["code"] or (len(self.copies[i]) == 1 and not kinds) or handed_back
        if edits or (not untouched and self.was_given(i)):
            self.notes.append(repair("the test cell {} was put back", nbgrader(test, "grade_id")))
        return edits

    def answer(self, i: int) -> list[str]:
        """The text for answer cell `i`, then any other versions of it."""
        stub, changed = self.master[i], self.changed(i)
        grade_id, is_code = nbgrader(stub, "grade_id"), stub["cell_type"] == "code"
        if any(cell["cell_type"] != stub["cell_type"] for cell in self.copies[i]):
            self.notes.append(
                repair("the answer cell {} was turned back to its own type", grade_id)
            )
        if len(self.copies[i]) > 1:
            self.notes.append(repair("the answer cell {} was there more than once", grade_id))
        if not changed and (changed := self._named(stub) or self._beside(i)):
            self.notes.append(repair("the answer to {} was taken from another cell", grade_id))
        if changed:
            return list(map(_unfenced, changed)) if is_code else ["\n\n".join(changed)]
        if not self.copies[i] and self.was_given(i):
            note = repair("the answer cell {} was missing", grade_id)
            self.notes.append(note._replace(kind="doubt") if nbgrader(stub, "grade") else note)
        return [stub["source"]]

    def _named(self, stub: Cell) -> list[str]:
        """The student's last cell that defines what `stub` asks for, wherever it is."""
        if not (names := _asked_for(stub)):
            return []
        written = [
            cell
            for i in self.own
            for cell in [*(_own("code", s) for s in self._changed_code(i)), *self.own[i]]
            for name in names & code.defined(cell["source"])
            if code.versions(cell["source"], name) - self.stubs(name)
            and (cell["cell_type"] == "code" or code.parse(_unfenced(cell["source"])))
        ]
        written.sort(key=lambda cell: cell["cell_type"] == "code")
        return [cell["source"] for cell in written[-1:]]

    def _changed_code(self, i: int) -> list[str]:
        return self.changed(i) if i >= 0 and self.master[i]["cell_type"] == "code" else []

    def _beside(self, i: int) -> list[str]:
        """For an answer with no name: what the student wrote where it should have been."""
        stub = self.master[i]
        if stub["cell_type"] == "markdown":
            return self._prose_near(i)
        if _asked_for(stub) or (self.copies[i] and not nbgrader(stub, "grade")):
            return []
        place = i if self.copies[i] else i - 1
        texts = [cell["source"] for cell in self.own[place] if cell["cell_type"] == "code"]
        self.own[place] = [cell for cell in self.own[place] if cell["cell_type"] != "code"]
        return texts

    def _prose_near(self, i: int) -> list[str]:
        """From the last cell that was recognised, as far as the next question."""
        master = self.master
        first = next((j for j in range(i - 1, -1, -1) if self.copies[j]), -1)
        last = next((j for j in range(i + 1, len(master)) if nbgrader(master[j], "grade_id")), None)
        texts = []
        for j in range(first, last or len(master)):
            for cell in list(self.own[j]):
                if cell["cell_type"] == "markdown":
                    self.own[j].remove(cell)
                if cell["cell_type"] == "markdown" or (j == i and self.copies[i]):  # as a comment
                    texts.append(cell["source"])
            if j >= 0 and abs(j - i) == 1 and master[j]["cell_type"] == "markdown":
                known = (
                    release_key(master[j]) in self.released
                )  # so it was typed under the question
                texts += [s for s in self.changed(j) if known or master[j]["source"] in s]
        for given in (
            text for c in master if c["cell_type"] == "markdown" for text in _wordings(c)
        ):
            texts = [text.replace(given.strip(), "").strip() for text in texts]
        return list(filter(None, texts))


def _wordings(cell: Cell) -> list[str]:
    return [cell["source"], *cell.get(TRANSLATIONS, [])]


def _keys(cell: Cell) -> list[tuple[str, Any]]:
    """What a cell may be recognised by, surest first."""
    keys = [("grade", nbgrader(cell, "grade_id")), ("id", cell.get("id"))]
    keys += [("text", text.strip()) for text in _wordings(cell)]
    return [(kind, key) for kind, key in keys if key and key != "None"]


def _unfenced(source: str) -> str:
    """Code that was typed in a Markdown cell, without the backticks round it."""
    return re.sub(r"\A\s*```\w*\n(.*)\n```\s*\Z", r"\1", source, flags=re.DOTALL)


def _own(cell_type: str, source: str) -> Cell:
    cell: Cell = {"cell_type": cell_type, "source": source, "metadata": {"tags": ["student"]}}
    return cell | {"outputs": [], "execution_count": None} if cell_type == "code" else cell
