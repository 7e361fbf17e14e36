"""Build nbgrader notebooks from the jupytext sources. Run this module to rebuild notebooks/.

Each cell of a source has one key, from which its id is made:

    # %% [markdown] key="opening"                prose
    # %% key="setup"                             the imports
    # %% key="first-figure"                      any other code is a demonstration, never graded
    # %% [markdown] reveals="predict-split"      the answer to that cell's **Predict**, folded
    # %% identity="student_id"                   where the student types the id that picks a rule
    # %% answer="same_padding"                   an exercise: its rules and its check are added
    # %% answer="forward backward"               a class, with a check for each of its methods
    # %% [markdown] hints="same_padding"         after each exercise: a numbered list of 2 or 3
    # %% [markdown] written="why_right"          the answer to a question that a person marks

How to type a written answer is added to the cell before it, and a progress summary before a
lesson's last cell. The start page is built in the same way, but has no exercises and is not an
assignment.

A translation has prose alone, in `notebooks/source/LANGUAGE/LESSON.md`. Each cell's text follows a
line that gives its key and a hash of the English that it was made from: <!-- opening 1a2b3c4d -->
"""

import hashlib
import itertools
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, v4

from padcourse import ID_CELL
from padcourse.building import lessons_folder
from padcourse.exercises.built_in import BUILT_IN
from padcourse.exercises.personal.rules import PUBLIC_CODE
from padcourse.steps import StepJudge
from padgrade.authoring.model import Exercise
from padgrade.errors import CourseError
from padgrade.formats import checks
from padgrade.formats.cells import FORMAT, KERNEL, mark_as_released
from padgrade.formats.files import atomic_write
from padgrade.judge.judging import judge_of
from padlib import sheet
from padlib.language import LANGUAGES, _, use_locale

START_PAGE = "00_start_here"
CAPSTONE = "11_your_rule"
OPTIONAL = (CAPSTONE, "12_own_layer", "13_real_models")  # a course is whole without them
WRITTEN_POINTS = 2


def sources() -> list[Path]:
    """Return the source of each lesson. Each lesson is an assignment."""
    return [path for path in pages() if path.stem != START_PAGE]


def pages() -> list[Path]:
    """Return the sources of the start page and the lessons."""
    return sorted((lessons_folder() / "source").glob("[0-9]*.py"))


def instructor_notebook(
    source: Path, language: str = "en", course_code: str = PUBLIC_CODE
) -> NotebookNode:
    """Build a lesson with its solutions, as nbgrader wants it in `source/`."""
    import jupytext  # which, like nbgrader, is slow to load and not needed to hand lessons out

    written = jupytext.read(source, fmt="py:percent").cells
    answers = [cell.metadata["answer"].split() for cell in written if "answer" in cell.metadata]
    names, firsts = [name for each in answers for name in each], [each[0] for each in answers]
    if firsts != [cell.metadata["hints"] for cell in written if "hints" in cell.metadata]:
        raise ValueError(f"{source.name} needs one hints cell after each of {', '.join(firsts)}")
    asking = [cell.metadata["key"] for cell in written if "**Predict.**" in cell.source]
    if asking != [cell.metadata["reveals"] for cell in written if "reveals" in cell.metadata]:
        raise ValueError(f"{source.name} needs one reveals cell after each of {', '.join(asking)}")
    for cell in (cell for cell in written if cell.metadata.get("key") == "setup"):
        cell.source = cell.source.replace(f'"{PUBLIC_CODE}"', json.dumps(course_code))
    if language != "en":
        _translate(written, source, language)
    with use_locale(language):
        for question, cell in itertools.pairwise(written):
            if "written" in cell.metadata:
                question.source += f"\n\n{_how_to_write()}"
        written[-1:-1] = _progress(names) if names else []
        cells = [built for cell in written for built in _build(cell, lesson=source.stem[:2])]
    metadata = {"kernelspec": KERNEL, "padgrade": {"format": FORMAT, "lesson": source.stem}}
    notebook: NotebookNode = v4.new_notebook(cells=cells, metadata=metadata)  # which validates
    return notebook


def student_notebook(
    source: Path, language: str = "en", course_code: str = PUBLIC_CODE
) -> NotebookNode:
    """Build a lesson as `padgrade release` would give it to students."""
    from nbgrader.preprocessors import ComputeChecksums, LockCells

    from padgrade.course.generating import ClearAnswers

    notebook = instructor_notebook(source, language, course_code)
    for cell in notebook.cells:
        if cell.cell_type == "code" and checks.all_named(cell.source):
            cell.source = checks.with_examples(cell.source, [])
    for step in (LockCells, ClearAnswers, ComputeChecksums):
        notebook = step().preprocess(notebook, {})[0]
    mark_as_released(notebook)
    return notebook


def handouts(language: str) -> dict[str, str]:
    """Build every file that a student gets, by name."""
    with use_locale(language):
        files = {"formula_sheet.html": sheet.page()}
    return files | {f"{p.stem}.ipynb": as_text(student_notebook(p, language)) for p in pages()}


def as_text(notebook: NotebookNode) -> str:
    """Return the text of a notebook's file."""
    return f"{v4.writes(notebook)}\n"


def _translate(cells: list[NotebookNode], source: Path, language: str) -> None:
    """Replace the prose of a source's cells. Fails if any is missing, stale or left over."""
    path = source.parent / language / f"{source.stem}.md"
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    parts = re.split(r"^(<!-- [\w-]+ \w+ -->)$", text, flags=re.MULTILINE)
    translated = {line: prose.strip() for line, prose in zip(parts[1::2], parts[2::2], strict=True)}
    wanted = {_heading(cell): cell for cell in cells if cell.cell_type == "markdown"}
    stale = [f"missing, or its English has changed: {h}" for h in wanted if not translated.get(h)]
    stale += [f"left over: {h}" for h in translated if h not in wanted]
    if stale:
        raise CourseError("\n  ".join([f"{path} is out of date. Translations that are", *stale]))
    for line, cell in wanted.items():
        cell.source = translated[line]
    for cell in cells:
        if cell.metadata.get("key") == "setup":
            cell.source += language_lines(language)


def language_lines(language: str) -> str:
    """Return what a lesson in this language has at the end of its imports."""
    lines = f'\nfrom padlib import set_language\n\nset_language("{language}")'
    return "" if language == "en" else lines


def _heading(cell: NotebookNode) -> str:
    about = cell.metadata
    if "reveals" in about:
        key = f"{about['reveals']}-revealed"
    else:
        key = about.get("key") or about.get("written") or f"{about['hints']}-hints"
    return f"<!-- {key} {hashlib.sha256(cell.source.encode()).hexdigest()[:8]} -->"


def _build(cell: NotebookNode, lesson: str) -> Iterator[NotebookNode]:
    from padgrade.course.releasing import worth

    def new(key: str, kind: str, source: str, **metadata: Any) -> NotebookNode:
        """Make a cell. nbformat's own functions would validate each one, which is slow."""
        built = NotebookNode(cell_type=kind, id=f"{lesson}-{key}", source=source)
        built.update({"outputs": [], "execution_count": None} if kind == "code" else {})
        built.metadata = metadata
        return built

    if names := cell.metadata.get("answer", "").split():
        name, points = names[0], sum(BUILT_IN[each].points for each in names)
        yield new(f"{name}-terms", "markdown", f"{worth(points)} {_terms(BUILT_IN[name])}")
        yield new(f"{name}-answer", "code", cell.source, nbgrader=roles(f"{name}_answer"))
        for name in names:
            metadata = check_metadata(name, BUILT_IN[name].points)
            yield new(f"{name}-check", "code", f'check("{name}")', **metadata)
    elif "identity" in cell.metadata:
        yield new("student-id", "code", cell.source, nbgrader=roles(ID_CELL))
    elif name := cell.metadata.get("hints"):
        yield new(f"{name}-hints", "markdown", _folded(name, cell.source))
    elif name := cell.metadata.get("reveals"):
        title = _("Made your prediction? Show the answer")
        folded = f"<details><summary><b>{title}</b></summary>\n\n{cell.source}\n\n</details>"
        yield new(f"{name}-revealed", "markdown", folded)
    elif name := cell.metadata.get("written"):
        yield new(name, "markdown", cell.source, nbgrader=roles(name, WRITTEN_POINTS))
    elif cell.cell_type == "code" and cell.metadata["key"] != "setup":
        tags = ["demo", *cell.metadata.get("tags", [])]
        yield new(cell.metadata["key"], "code", cell.source, tags=tags)
    else:
        yield new(cell.metadata["key"], cell.cell_type, cell.source)


def _terms(exercise: Exercise) -> str:
    """Say what an answer may use."""
    if isinstance(judge := judge_of(exercise), StepJudge):
        terms = judge.rules()
    elif exercise.may_call:
        names = ", ".join(f"`padlib.{function}`" for function in exercise.may_call)
        terms = _(
            "You may call functions that you wrote in this notebook, and {functions}. "
            "The rest of padlib is off limits here."
        ).format(functions=names.replace("padlib.frameworks.like_torch", "F"))
    else:
        terms = _(
            "You may call functions that you wrote in this notebook. padlib is off limits here."
        )
    if exercise.forbid:
        terms += " " + _("So is any library's own convolution, such as `np.correlate`.")
    return terms


def _how_to_write() -> str:
    """Say how to type an answer. After a double click, JupyterLab would take keys as commands."""
    return _(
        "To answer, click the cell below once, and press **Enter**. When the cursor blinks in it, "
        "replace `YOUR ANSWER HERE` with your own words. Then press **Shift+Enter**."
    )


def _folded(name: str, numbered: str) -> str:
    """Turn a numbered list of hints into closed `<details>`, each inside the one before."""
    before, *hints = re.split(r"^\d\.(?= )", numbered, flags=re.MULTILINE)
    if before.strip() or len(hints) not in (2, 3):
        raise ValueError(f"The hints for {name} must be a numbered list of 2 or 3")
    parts = []
    for number, hint in enumerate(hints, start=1):
        title = _("Hint {number} of {total}").format(number=number, total=len(hints))
        text = textwrap.dedent(f"  {hint}").strip()
        parts += [f"<details><summary>{title}</summary>", text]
    return "\n\n".join([*parts, "</details>" * len(hints)])


def _progress(names: list[str]) -> list[NotebookNode]:
    """Return the two cells of the summary, as if the source had them."""
    words = _("Run the next cell at any time. It tries your answers as you last ran them.")
    heading = _("Your progress")
    call = "progress(\n" + "".join(f'    "{name}",\n' for name in names) + ")"
    return [
        v4.new_markdown_cell(f"## {heading}\n\n{words}", metadata={"key": "progress"}),
        v4.new_code_cell(call, metadata={"key": "progress-run"}),
    ]


def check_metadata(name: str, points: float) -> dict[str, Any]:
    """Return the metadata of an exercise's test cell. Its tag lets Run All go on past it."""
    return {"nbgrader": roles(name, points, solution=False), "tags": ["raises-exception"]}


def roles(grade_id: str, points: float | None = None, solution: bool = True) -> dict[str, Any]:
    """Return nbgrader's metadata for a cell."""
    flags = {"grade": points is not None, "solution": solution, "locked": not solution}
    graded = {} if points is None else {"points": points}
    return {**flags, "task": False, **graded, "grade_id": grade_id, "schema_version": 3}


if __name__ == "__main__":
    try:
        for each in LANGUAGES:
            for name, content in handouts(each).items():
                atomic_write(lessons_folder(each) / name, content)
    except CourseError as error:
        sys.exit(str(error))
