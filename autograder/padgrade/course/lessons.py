"""Build nbgrader notebooks from the jupytext sources. Run this module to renew the student ones.

Each cell of a source has one key, from which its id is made:

    # %% [markdown] key="opening"                prose
    # %% key="setup"                             the imports
    # %% key="first-figure"                      any other code is a demonstration, never graded
    # %% answer="same_padding"                   an exercise: its rules and its check are added
    # %% [markdown] written="why_right"          a question for a person to mark
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import ClearSolutions, ComputeChecksums, LockCells

from padgrade.course.files import lessons_folder, write_whole
from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Step
from padgrade.judge.steps import rules
from padgrade.runner.notebook import KERNEL, mark_as_released
from padlib.drawing.canvas import count

FORMAT = 1
WRITTEN_POINTS = 2


class ClearAnswers(ClearSolutions):  # type: ignore[misc]
    """nbgrader's step, but a formula becomes an empty string, where nbgrader's stub would raise."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, cell_index: int
    ) -> tuple[NotebookNode, Any]:
        assigned = re.findall(r"^(\w+) = ", cell.source, re.MULTILINE)
        steps = [name for name in assigned if isinstance(EXERCISES.get(name), Step)]
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        if steps:
            stub = f'{steps[0]} = ""  # YOUR FORMULA, between the quotes'
            cell.source = cell.source.replace(self.code_stub["python"], stub)
        return cell, resources


def sources() -> list[Path]:
    return sorted((lessons_folder() / "source").glob("[0-9]*.py"))


def instructor_notebook(source: Path) -> NotebookNode:
    """The lesson with its solutions, as nbgrader wants it in `source/`."""
    cells = [
        built
        for cell in jupytext.read(source, fmt="py:percent").cells
        for built in _build(cell, lesson=source.stem[:2])
    ]
    metadata = {"kernelspec": KERNEL, "padgrade": {"format": FORMAT, "lesson": source.stem}}
    notebook: NotebookNode = v4.new_notebook(cells=cells, metadata=metadata)
    return notebook


def student_notebook(source: Path) -> NotebookNode:
    notebook = instructor_notebook(source)
    for step in (LockCells, ClearAnswers, ComputeChecksums):
        notebook = step().preprocess(notebook, {})[0]
    mark_as_released(notebook)
    return notebook


def with_points(terms: str, points: float) -> str:
    """
    >>> with_points("**1 point.** You may", 2.5), with_points("**3 分。**", 1)
    ('**2.5 points.** You may', '**1 分。**')
    """
    terms = re.sub(r"^\*\*[\d.]+", f"**{points:g}", terms)
    return re.sub(r"^(\*\*[\d.]+ point)s?", r"\1" + "s" * (points != 1), terms)


def as_text(notebook: NotebookNode) -> str:
    return f"{nbformat.writes(notebook)}\n"


def _build(cell: NotebookNode, lesson: str) -> Iterator[NotebookNode]:
    def new(key: str, kind: str, source: str, **metadata: Any) -> NotebookNode:
        make: Any = v4.new_code_cell if kind == "code" else v4.new_markdown_cell
        built: NotebookNode = make(source, id=f"{lesson}-{key}", metadata=metadata)
        return built

    if name := cell.metadata.get("answer"):
        exercise = EXERCISES[name]
        if isinstance(exercise, Step):
            terms = rules(exercise)
        else:
            allowed = ", ".join(f"`padlib.{function}`" for function in exercise.may_call)
            terms = "You may call functions that you wrote in this notebook"
            terms += f", and {allowed}. " if allowed else ". "
            terms += f"{'The rest of padlib' if allowed else 'padlib'} is off limits here."
        yield new(f"{name}-terms", "markdown", f"**{count(exercise.points, 'point')}.** {terms}")
        yield new(f"{name}-answer", "code", cell.source, nbgrader=_roles(f"{name}_answer"))
        yield new(
            f"{name}-check",
            "code",
            f'check("{name}")',
            nbgrader=_roles(name, exercise.points, solution=False),
            tags=["raises-exception"],  # so that Run All goes on past it
        )
    elif name := cell.metadata.get("written"):
        yield new(name, "markdown", cell.source, nbgrader=_roles(name, WRITTEN_POINTS))
    elif cell.cell_type == "code" and cell.metadata["key"] != "setup":
        yield new(cell.metadata["key"], "code", cell.source, tags=["demo"])
    else:
        yield new(cell.metadata["key"], cell.cell_type, cell.source)


def _roles(grade_id: str, points: int | None = None, solution: bool = True) -> dict[str, Any]:
    roles = {"grade": points is not None, "solution": solution, "locked": not solution}
    roles |= {"task": False}
    graded = {} if points is None else {"points": points}
    return {**roles, **graded, "grade_id": grade_id, "schema_version": 3}


if __name__ == "__main__":
    for path in sources():
        write_whole(lessons_folder() / f"{path.stem}.ipynb", as_text(student_notebook(path)))
