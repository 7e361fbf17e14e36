"""Find a student's file, grade it, and store the result beside their graded notebook."""

import functools
import hashlib
import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from latex2mathml.converter import convert as to_mathml
from markupsafe import escape
from nbformat import NotebookNode, v4
from nbgrader.api import MissingEntry

import padgrade
import padlib
from padgrade.course.files import CourseError, write_whole
from padgrade.course.folder import Course
from padgrade.course.lessons import KERNEL
from padgrade.judge.verdict import Verdict
from padgrade.runner.grading import Result, Task, grade_notebook
from padgrade.runner.notebook import MOST_BYTES, nbgrader, writable

FORMAT = 1


class Stamp(NamedTuple):
    """What a result was made from. While this stays the same, it is not graded again."""

    work: str = ""  # the student's file, the tests and the seed
    grader: str = ""  # our own code
    timeout: float = 0


class Submission:
    """What one student handed in for one notebook of an assignment."""

    def __init__(self, course: Course, assignment: str, student: str, notebook: str) -> None:
        self.assignment, self.student, self.notebook = assignment, student, notebook
        self.folder = course.path("submitted", assignment, student)
        self.graded = course.path("autograded", assignment, student) / f"{notebook}.ipynb"
        self.record = self.graded.with_name(f"{notebook}.padgrade.json")
        self.others = {path.name for path in course.path("release", assignment).glob("*.ipynb")}

    def files(self) -> list[Path]:
        """What was handed in, but for hidden files and the assignment's other notebooks."""
        return [
            path
            for path in sorted(self.folder.rglob("*"))
            if path.is_file()
            and not any(
                p.startswith((".", "__MACOSX")) for p in path.relative_to(self.folder).parts
            )
            and path.name not in {"timestamp.txt", *self.others} - {self.graded.name}
        ]

    def misfiled(self) -> list[str]:
        """This notebook, elsewhere in the student's folder."""
        found = (
            p for p in self.folder.parent.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts
        )
        names = [p.relative_to(self.folder.parent).as_posix() for p in sorted(found)]
        return [writable(name) for name in names if self.notebook.lower() in name.lower()]

    def entry(self, book: Any) -> Any:
        """This notebook's entry in the gradebook, or None."""
        try:
            return book.find_submission_notebook(self.notebook, self.assignment, self.student)
        except MissingEntry:
            return None

    def stamp(self, task: Task) -> Stamp:
        sources = [(cell["source"], nbgrader(cell, "points")) for cell in task.master]
        digest = hashlib.sha256(json.dumps([sources, task.seed]).encode())
        handed_in = [(path.name, _start_of(path)) for path in self.files()]
        for name, content in [*task.files.items(), *handed_in]:
            digest.update(ascii(name).encode() + hashlib.sha256(content).digest())
        return Stamp(digest.hexdigest(), _grader_code(), task.timeout)

    def grade(self, task: Task) -> Result:
        files = self.files()
        notebooks = [path for path in files if ".ipynb" in path.name.lower()]
        if not files:
            return Result("missing", ["no file was handed in"])
        if (exact := self.folder / self.graded.name) in notebooks:
            result = grade_notebook(data := _start_of(exact), task)
            if others := [writable(path.name) for path in notebooks if _start_of(path) != data]:
                result.status = "review"
                result.notes.append(f"{', '.join(others[:5])} was handed in too, and not graded")
            return result
        if len(notebooks) != 1:
            names = ", ".join(writable(path.name) for path in (notebooks or files)[:5])
            wanted = f"{self.notebook}.ipynb"
            return Result("unreadable", [f"found {names}; put the one to grade here as {wanted}"])
        result = grade_notebook(_start_of(notebooks[0]), task)
        found = writable(notebooks[0].relative_to(self.folder).as_posix())
        status = "repaired" if result.status == "graded" else result.status
        return replace(result, status=status, notes=[f"read {found}", *result.notes])

    def save(self, result: Result, stamp: Stamp) -> None:
        """Write this last: without it, a submission counts as not graded."""
        stored = {"format": FORMAT, "stamp": stamp._asdict(), **asdict(result)}
        write_whole(self.record, json.dumps(stored))

    def load(self) -> tuple[Result | None, Stamp]:
        try:
            stored = json.loads(self.record.read_bytes())
            if stored["format"] != FORMAT:
                raise CourseError(f"{self.record} is from a later padgrade. Upgrade to read it.")
            verdicts = {key: Verdict(**fields) for key, fields in stored["verdicts"].items()}
            result = Result(
                stored["status"], stored["notes"], verdicts, stored["cells"], stored["outdated"]
            )
            return result, Stamp(**stored["stamp"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None, Stamp()


def graded_notebook(result: Result) -> NotebookNode:
    """The notebook for formgrader. nbgrader reads each mark from the output that we write here."""
    cells = nbformat.from_dict(result.cells)
    for cell in cells:
        theirs = nbgrader(cell, "solution") or "student" in cell.metadata.get("tags", [])
        if cell.cell_type == "markdown" and theirs:
            # formgrader would run a <script>. With a space it is text, and mathematics is the same.
            cell.source = re.sub(r"<(?=[A-Za-z/!?])", "< ", cell.source)
        if verdict := result.verdicts.get(nbgrader(cell, "grade_id")):
            points = nbgrader(cell, "points")
            score = points if verdict.share == 1 else round(points * verdict.share, 4)
            page = f"<p><b>{escape(verdict.title)}</b></p>{verdict.html(to_mathml)}"
            cell.outputs = [
                v4.new_output("display_data", {"text/html": page, "text/plain": verdict.text()}),
                v4.new_output("execute_result", {"text/plain": str(float(score))}),
            ]
    notebook: NotebookNode = v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
    return notebook


def _start_of(path: Path) -> bytes:
    """Enough of a file to tell that it is too long."""
    with path.open("rb") as file:
        return file.read(MOST_BYTES + 1)


@functools.cache
def _grader_code() -> str:
    packages = [Path(package.__file__ or "").parent for package in (padlib, padgrade)]
    paths = [path for package in packages for path in sorted(package.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
