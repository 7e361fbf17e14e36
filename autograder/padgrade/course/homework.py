"""The Python files in an assignment's source: modules to fill in, pytest tests, declarations."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from padgrade import code
from padgrade.authoring import declarations, drivers
from padgrade.course.assignments import editable_files, read_cells
from padgrade.course.folder import Course
from padgrade.course.hidden_tests import SplitFile, split_files
from padgrade.course.staff_material import Delimiters
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, CellType, Role, file_cell
from padgrade.formats.files import paths_in
from padgrade.formats.text import decode_text
from padgrade.judge.tested import FOLDER

STUB = "# YOUR CODE HERE\nraise NotImplementedError()\n"
LIKE_A_COPY = re.compile(r"(?i)(?<![a-z])(copy|backup|old|untitled|solutions?|solved)(?![a-z])")
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


@dataclass(frozen=True)
class Homework:
    """What `source/NAME/` has besides notebooks and data. Each dict is by path."""

    delimiters: Delimiters
    modules: dict[str, str]  # with their solutions
    tests: dict[str, str]  # every Python file in tests/, if those tests earn marks themselves
    declarations: str

    @classmethod
    def of(cls, course: Course, assignment: str) -> "Homework":
        """Read an assignment's source."""
        delimiters, folder = Delimiters.of(course), course.path("source", assignment)
        paths = {name: path for name, path in paths_in(folder).items() if name.endswith(".py")}
        texts = {name: delimiters.respelt(decode_text(p.read_bytes())) for name, p in paths.items()}
        declared = texts.pop(declarations.FILE) if declarations.are_in(folder) else ""
        tests = {name: texts.pop(name) for name in list(texts) if name.startswith(f"{FOLDER}/")}
        modules = {name: text for name, text in texts.items() if delimiters.solution.begin in text}
        exports = {path.with_suffix(".py").name for path in folder.glob("*.ipynb")}  # of notebooks
        checks = "\n".join([declared, *tests.values()])
        copies = {name for name in modules if _is_a_copy(name, exports, checks)}
        if exports or modules.keys() - copies:
            copies -= set(editable_files(course, assignment))
            modules = {name: text for name, text in modules.items() if name not in copies}
        has_tests = any(TEST_FILE.fullmatch(PurePosixPath(name).name) for name in tests)
        are_marked = modules and has_tests and not _has_notebook_that_runs_pytest(folder)
        return cls(delimiters, modules, tests if are_marked else {}, declared)

    @property
    def stubs(self) -> dict[str, str]:
        """Each module as students get it."""
        return {name: cleared(self.delimiters, text) for name, text in self.modules.items()}

    @property
    def split_tests(self) -> dict[str, SplitFile]:
        """What students get of each file of tests, and what they do not."""
        return split_files(self.tests)

    def as_cells(self) -> list[Cell]:
        """Return the files as cells, with all that students do not get in marked regions."""
        begin, end = self.delimiters.hidden_tests
        tree = code.parse(self.declarations)
        decorated = (each for each in getattr(tree, "body", []) if hasattr(each, "decorator_list"))
        driving = [each.name for each in decorated if drivers.has_of(each)]
        declared = SplitFile(drivers.public_source(self.declarations, driving), self.declarations)
        texts = (
            f"{public}\n# {begin}\n{hidden}\n# {end}"
            for public, hidden in [*self.split_tests.values(), declared]
            if public or hidden
        )
        answers = [file_cell(name, text, Role.ANSWER) for name, text in self.modules.items()]
        return answers + [Cell(CellType.CODE, text, role=Role.READ_ONLY) for text in texts]


def cleared(delimiters: Delimiters, module: str) -> str:
    """Return a module with a stub for each solution, and with no other region of staff's."""
    return delimiters.solution.cut_from(delimiters.taken_from(delimiters.respelt(module)), STUB)


def _is_a_copy(name: str, exports: set[str], checks: str) -> bool:
    """Return whether a module is named like a copy or a notebook's export, and no check uses it."""
    is_checked = re.search(rf"(of=.|from |import )[\w.]*\b{re.escape(Path(name).stem)}\b", checks)
    return bool(LIKE_A_COPY.search(name) or name in exports) and not is_checked


def _has_notebook_that_runs_pytest(folder: Path) -> bool:
    """Return whether a test cell runs pytest, and so already gives the marks for those tests."""
    for path in folder.glob("*.ipynb"):
        with contextlib.suppress(OSError, ValueError, CourseError):  # `release` reports it
            if any(cell.is_test and "pytest.main" in cell.source for cell in read_cells(path)):
                return True
    return False
