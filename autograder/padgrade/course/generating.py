"""Run nbgrader's steps on an assignment's source, with no change to `release/` or the gradebook."""

import copy
import logging
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader.converters import BaseConverter, GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import SaveCells
from traitlets.utils.importstring import import_item

from padgrade.course.config import CONFIG, RELEASE_STEPS
from padgrade.course.folder import Course
from padgrade.errors import CourseError


class Generator(GenerateAssignment):  # type: ignore[misc]
    """Writes the students' files in `staged`, a folder that is named after the assignment."""

    def __init__(self, course: Course, staged: Path) -> None:
        layout = CourseDirectory(config=course.config)
        layout.assignment_id, layout.student_id = staged.name, "."
        layout.release_directory = staged.parent.name
        config = copy.deepcopy(course.config)
        config.GenerateAssignment.setdefault("preprocessors", list(RELEASE_STEPS))
        super().__init__(layout, config=config, log=logging.Logger("release", logging.CRITICAL))
        self.source, self.no_database = course.path("source", staged.name), True
        self.whole: dict[str, NotebookNode] = {}  # with hidden tests and mark schemes, by name
        self.preprocessors: list[Any] = [
            self._keep if _saves_cells(step) else step for step in self.preprocessors
        ]
        if self._keep not in self.preprocessors:
            raise CourseError(
                f"{course.root / CONFIG} leaves out the step that stores the tests. "
                "Use: c.GenerateAssignment.preprocessors = plugin.RELEASE"
            )

    def start(self) -> None:
        """Not `GenerateAssignment.start`, which the plugin turns into a release."""
        if not any(self.source.glob("*.ipynb")):
            raise CourseError(
                f"{self.source} has no notebook. Put one there, or delete the folder."
            )
        BaseConverter.start(self)

    def convert_notebooks(self) -> None:
        """As nbgrader does, but that an error is raised with its cause and not only logged."""
        name = self.coursedir.assignment_id
        self.notebooks = sorted(path for paths in self.assignments.values() for path in paths)
        self.run_pre_convert_hook()
        self.init_assignment(name, ".")
        for path in self.notebooks:
            try:
                self.convert_single_notebook(path)
            except (OSError, CourseError):
                raise
            except Exception as error:  # nbgrader's steps raise errors of every kind
                raise CourseError(
                    f"{name} could not be released: {_first_cause(error)}\n"
                    f"Mend {Path(path)}, and release it again."
                ) from None
        self.set_permissions(name, ".")

    def _keep(self, notebook: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        self.whole[resources["nbgrader"]["notebook"]] = copy.deepcopy(notebook)
        return notebook, resources


def _first_cause(error: BaseException) -> str:
    """nbgrader wraps a precise error, such as a grade id that is used twice, in a vague one."""
    while error.__context__:
        error = error.__context__
    return " ".join(str(error).split("\n\n")[0].split())[:400]


def _saves_cells(step: Any) -> bool:
    """A configuration may give a step by its dotted name."""
    step = import_item(step) if isinstance(step, str) else step
    return isinstance(step, type) and issubclass(step, SaveCells)
