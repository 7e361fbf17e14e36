"""Read and write rubrics, which say what each key of a marking page gives."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import tomlkit

from padgrade.authoring import packages
from padgrade.course.assignments import Assignment, read_cells
from padgrade.errors import CourseError, suggestion
from padgrade.formats.text import read_text
from padgrade.reports.asked import question_cells
from padgrade.reports.marking.answers import WrittenQuestion

FORMAT = 1
KEYS = list("0123456789")
SAME_QUESTION = 0.8  # how alike its words must be to a lesson's, to get that lesson's rubric
MAX_WHOLE = 5  # up to these points, a plain rubric has a key for each whole mark

HEAD = f"""\
# What each key of a marking page gives. An edit here changes no mark that was given already.
# [QUESTION.4] is for the key 4, and there may be keys from 0 to 9. `when` is for the marker, and
# `comment` goes to the student. Marks are scaled from `out_of` to what the question is worth.
format = {FORMAT}
"""


class RubricLine(msgspec.Struct, forbid_unknown_fields=True):
    """What one key gives."""

    mark: Annotated[float, msgspec.Meta(ge=0)]
    when: str = ""
    comment: str = ""


Rubric = dict[str, RubricLine]  # by key


def rubric_path(assignment: Assignment) -> Path:
    """Return the file in which staff edit an assignment's rubrics."""
    return assignment.course.root / "rubrics" / f"{assignment.name}.toml"


def load_rubrics(
    assignment: Assignment, questions: list[WrittenQuestion]
) -> tuple[dict[str, Rubric], str]:
    """Return each question's rubric in today's points, and the file's text with any it lacks."""
    file = rubric_path(assignment)
    text = read_text(file).replace("\xa0", " ") if file.exists() else HEAD
    held = _parsed(file, text)
    names = [question.name for question in questions]
    if lacking := [question for question in questions if question.name not in held]:
        added = {each.name: _from_lesson(each) or _plain(each) for each in lacking}
        text += "\n" + tomlkit.dumps(added)
        held = _parsed(file, text)
    cells = (cell for master in assignment.masters.values() for cell in master)
    graded = {name for cell in cells for name in (cell.grade_id, cell.mark_name)}
    for name in (name for name in held if graded.isdisjoint([name, name.rpartition("/")[2]])):
        _refuse(file, f"there is no question {name}. {suggestion(name, names)} Or delete it.")
    return {each.name: _scaled(file, each, held[each.name]) for each in questions}, text


def _parsed(file: Path, text: str) -> dict[str, Any]:
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        _refuse(
            file,
            f'this is not valid TOML: {error}. Text goes in "straight quotes", or in \'single '
            "ones' if it has a backslash.",
        )
    if (found := tables.pop("format", FORMAT)) != FORMAT:
        cure = f"If a later padgrade wrote it, upgrade; otherwise write: format = {FORMAT}"
        _refuse(file, f"format is {found!r}. {cure}")
    return tables


def _scaled(file: Path, question: WrittenQuestion, table: Any) -> Rubric:
    out_of = table.get("out_of", question.points) if isinstance(table, dict) else None
    if not (isinstance(out_of, int | float) and 0 < out_of < 1e6):
        _refuse(file, f"[{question.name}] must be a heading, with a line such as: out_of = 2")
    rubric = {}
    for key in sorted(table.keys() - {"out_of"}):
        where = f"[{question.name}.{key}]"
        if key not in KEYS:
            _refuse(file, f"{where} is no key. Give a digit, as in [{question.name}.4].")
        try:
            line = rubric[key] = msgspec.convert(table[key], RubricLine)
        except msgspec.ValidationError as error:
            _refuse(file, f"{where}: {error}. Give a number as mark, and text as when and comment.")
        if not line.mark <= out_of:
            _refuse(file, f"{where} has a mark over out_of, which is {out_of:g}. Lower it.")
        if re.search(r"[\b\t\f\r]", line.when + line.comment):  # as \times and \frac start
            _refuse(file, f"{where} has a backslash in its text. Put that text in 'single quotes'.")
        line.mark = round(line.mark / out_of * question.points, 4)
    return rubric


def _from_lesson(question: WrittenQuestion) -> dict[str, Any]:
    """Return a lesson's rubric, or nothing if its question has been rewritten."""
    if not (lesson := packages.lesson(question.notebook, question.language)):
        return {}
    cells = read_cells(lesson)
    english = lesson.parent if question.language == "en" else lesson.parents[1]
    file = english / "source" / lesson.parent.relative_to(english) / "rubrics.toml"
    for index in (i for i, cell in enumerate(cells) if cell.grade_id == question.grade_id):
        ours = "\n".join(cell.source for cell in question_cells(cells, index)[1])
        likeness = difflib.SequenceMatcher(None, ours, question.text, False).ratio()
        if likeness >= SAME_QUESTION and file.is_file():
            return dict(tomllib.loads(file.read_text("utf-8")).get(question.grade_id, {}))
    return {}


def _plain(question: WrittenQuestion) -> dict[str, Any]:
    """Return a rubric with marks and no comments, for an instructor's own question."""
    points = question.points
    is_small = float(points).is_integer() and points <= MAX_WHOLE
    marks = range(int(points) + 1) if is_small else [0, points / 2, points]
    lines = {str(key): {"mark": m, "when": "", "comment": ""} for key, m in enumerate(marks)}
    return {"out_of": points, **lines}


def _refuse(file: Path, problem: str) -> NoReturn:
    raise CourseError(f"{file}: {problem}")
