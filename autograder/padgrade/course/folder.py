"""A course: an ordinary nbgrader folder, with a settings file and a secret seed."""

import contextlib
import tomllib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import sqlalchemy.exc
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import find_all_files
from traitlets.config.loader import Config, PyFileConfigLoader

from padgrade.course.files import CourseError
from padgrade.runner.grading import Task
from padgrade.runner.notebook import nbgrader

FORMAT = 1
SETTINGS, SEED, CONFIG = "course.toml", "secret_seed", "nbgrader_config.py"

# nbgrader builds a submission's rows before adding them, and SQLAlchemy remarks on it.
warnings.filterwarnings("ignore", "Object of type .* not in session", module="nbgrader")


@dataclass(frozen=True)
class Course:
    root: Path
    seed: str
    config: Config
    layout: Any  # nbgrader's CourseDirectory

    @classmethod
    def open(cls, root: Path) -> "Course":
        root = root.resolve()
        _check_settings(root)
        seed = _read(root / SEED).strip()
        if not seed:
            raise CourseError(f"{root / SEED} is empty. Put it back, or type any long text in it.")
        try:
            config = PyFileConfigLoader(CONFIG, str(root)).load_config()
            config.CourseDirectory.root = str(root)
            return cls(root, seed, config, CourseDirectory(config=config))
        except Exception as error:  # it is the instructor's own Python
            raise CourseError(f"{root / CONFIG} could not be run: {error}. Mend it.") from None

    def path(self, step: str, assignment: str = ".", student: str = ".") -> Path:
        """A folder for one of nbgrader's steps: source, release, submitted and so on."""
        directory = getattr(self.layout, f"{step}_directory")
        return Path(self.layout.format_path(directory, student, assignment))

    def assignments(self) -> list[str]:
        return _folders(self.path("source"))

    def require(self, assignment: str) -> None:
        if assignment not in self.assignments():
            raise CourseError(
                f"There is no assignment {assignment!r} in {self.path('source')}. "
                f"Choose one of: {', '.join(self.assignments())}."
            )

    def students(self) -> list[str]:
        return _folders(self.path("submitted"))

    def submitters(self, assignment: str) -> list[str]:
        return [
            name for name in self.students() if self.path("submitted", assignment, name).is_dir()
        ]

    @contextlib.contextmanager
    def gradebook(self) -> Iterator[Any]:
        try:
            with Gradebook(self.layout.db_url, self.layout.course_id or "default_course") as book:
                yield book
        except sqlalchemy.exc.DatabaseError as error:
            raise CourseError(
                f"The gradebook could not be used: {error.orig}. "
                "Close other programs that have it open, check the disk, and run this again."
            ) from None

    def _released(self, book: Any, assignment: str) -> list[tuple[Any, Any]]:
        """For each notebook, the gradebook's record of it and the cells that were handed out."""
        with contextlib.suppress(MissingEntry, FileNotFoundError, ValueError):
            notebooks = list(book.find_assignment(assignment).notebooks)
            folder = self.path("release", assignment)
            if notebooks:
                return [(n, _cells(folder / f"{n.name}.ipynb")) for n in notebooks]
        raise CourseError(
            f"{assignment} is not released, or its release is damaged. "
            f"Run: padgrade release {assignment}"
        )

    def tasks(self, assignment: str, timeout: float) -> dict[str, Task]:
        """Each released notebook, with its hidden tests put back from the gradebook."""
        self.require(assignment)
        source = self.path("source", assignment)
        data = map(Path, find_all_files(str(source), [*self.layout.ignore, "*.ipynb"]))
        files = {path.relative_to(source).as_posix(): path.read_bytes() for path in sorted(data)}
        tasks = {}
        with self.gradebook() as book:
            for notebook, master in self._released(book, assignment):
                stored = {cell.name: cell for cell in notebook.source_cells}
                for cell in master:
                    if (whole := stored.get(nbgrader(cell, "grade_id"))) is not None:
                        cell.source, cell.metadata.nbgrader.checksum = whole.source, whole.checksum
                tasks[notebook.name] = Task(master, files, self.seed, timeout)
        return tasks


def _cells(path: Path) -> Any:
    return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4).cells


def _folders(parent: Path) -> list[str]:
    return sorted(path.name for path in parent.glob("[!.]*") if path.is_dir())


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise CourseError(
            f"{path.parent} has no {path.name}, so it is not a whole course. "
            "Give the course's folder with --course, or make one with: padgrade init DIR"
        ) from None
    utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")  # as Windows PowerShell writes
    return data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")


def _check_settings(root: Path) -> None:
    path = root / SETTINGS
    try:
        settings = tomllib.loads(_read(path))
    except tomllib.TOMLDecodeError as error:
        raise CourseError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if settings.get("format") != FORMAT:
        raise CourseError(
            f"{path} has format = {settings.get('format')!r}, and this padgrade reads {FORMAT}. "
            "If a later padgrade made the course, upgrade; otherwise put that line back."
        )
    if unknown := sorted(settings.keys() - {"format"}):
        raise CourseError(f"{path} has a setting {unknown[0]!r} that does not exist. Remove it.")
