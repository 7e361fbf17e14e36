"""What each key of a marking page gives. A course keeps these in `rubrics/`, for staff to edit."""

import difflib
import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec

from padgrade.course.assignments import Assignment, read_cells
from padgrade.errors import CourseError, suggestion
from padgrade.formats.files import atomic_write, lessons_folder
from padgrade.formats.text import read_text
from padgrade.reports.marking.questions import Question, wording

FORMAT = 1
KEYS = list("0123456789")
SAME_QUESTION = 0.8  # how alike its words must be to a lesson's, to get that lesson's rubric
MAX_WHOLE = 5  # up to these points, a plain rubric has a key for each whole mark

HEAD = f"""\
# What each key of a marking page gives. Edit this, and run `padgrade mark` again.
# [QUESTION.4] is for the key 4, and there may be keys from 0 to 9. `when` is for the marker, and
# `comment` goes to the student. Marks are scaled from `out_of` to what the question is worth.
format = {FORMAT}
"""


class Level(msgspec.Struct, forbid_unknown_fields=True):
    mark: Annotated[float, msgspec.Meta(ge=0)]
    when: str = ""
    comment: str = ""


Rubric = dict[str, Level]  # by key


def path(assignment: Assignment) -> Path:
    return assignment.course.root / "rubrics" / f"{assignment.name}.toml"


def rubrics(assignment: Assignment, questions: list[Question]) -> dict[str, Rubric]:
    """By question, in its points of today. A question that the file lacks is added to it first."""
    file = path(assignment)
    text = read_text(file) if file.exists() else HEAD
    held = _parsed(file, text)
    names = [question.name for question in questions]
    if lacking := [question for question in questions if question.name not in held]:
        text += "".join(_as_toml(each.name, _from_lesson(each) or _plain(each)) for each in lacking)
        atomic_write(file, text)
        held = _parsed(file, text)
    graded = {cell.grade_id for cells in assignment.masters.values() for cell in cells}
    for name in (name for name in held if name.rpartition("/")[2] not in graded):
        _refuse(file, f"there is no question {name}. {suggestion(name, names)} Or delete it.")
    return {each.name: _scaled(file, each, held[each.name]) for each in questions}


def _parsed(file: Path, text: str) -> dict[str, Any]:
    try:
        tables = tomllib.loads(text.replace("\xa0", " "))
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


def _scaled(file: Path, question: Question, table: Any) -> Rubric:
    out_of = table.get("out_of", question.points) if isinstance(table, dict) else None
    if not (isinstance(out_of, int | float) and 0 < out_of < 1e6):
        _refuse(file, f"[{question.name}] must be a heading, with a line such as: out_of = 2")
    rubric = {}
    for key in sorted(table.keys() - {"out_of"}):
        where = f"[{question.name}.{key}]"
        if key not in KEYS:
            _refuse(file, f"{where} is no key. Give a digit, as in [{question.name}.4].")
        try:
            level = rubric[key] = msgspec.convert(table[key], Level)
        except msgspec.ValidationError as error:
            _refuse(file, f"{where}: {error}. Give a number as mark, and text as when and comment.")
        if not level.mark <= out_of:
            _refuse(file, f"{where} has a mark over out_of, which is {out_of:g}. Lower it.")
        if re.search(r"[\b\t\f\r]", level.when + level.comment):  # as \times and \frac start
            _refuse(file, f"{where} has a backslash in its text. Put that text in 'single quotes'.")
        level.mark = round(level.mark / out_of * question.points, 4)
    return rubric


def _from_lesson(question: Question) -> dict[str, Any]:
    """Nothing if the instructor has rewritten the question, since the comments would not fit."""
    lesson = lessons_folder(question.language) / f"{question.notebook}.ipynb"
    cells = read_cells(lesson) if lesson.is_file() else []
    for place in (i for i, cell in enumerate(cells) if cell.grade_id == question.grade_id):
        ours = "\n".join(cell.source for cell in wording(cells, place)[1])
        if difflib.SequenceMatcher(None, ours, question.text, False).ratio() >= SAME_QUESTION:
            language = "" if question.language == "en" else question.language
            file = lessons_folder() / "source" / language / "rubrics.toml"
            return dict(tomllib.loads(file.read_text("utf-8")).get(question.grade_id, {}))
    return {}


def _plain(question: Question) -> dict[str, Any]:
    """For an instructor's own question: marks, with no comments."""
    points = question.points
    is_small = float(points).is_integer() and points <= MAX_WHOLE
    marks = range(int(points) + 1) if is_small else [0, points / 2, points]
    levels = {str(key): {"mark": m, "when": "", "comment": ""} for key, m in enumerate(marks)}
    return {"out_of": points, **levels}


def _as_toml(name: str, table: dict[str, Any]) -> str:
    """JSON writes a number or a text as TOML does."""

    def value(content: object) -> str:
        return json.dumps(content, ensure_ascii=False)

    heading = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else value(name)
    lines = ["", f"[{heading}]", f"out_of = {table['out_of']:g}"]
    for key in (key for key in KEYS if key in table):
        lines += ["", f"[{heading}.{key}]", *(f"{k} = {value(v)}" for k, v in table[key].items())]
    return "\n".join(lines) + "\n"


def _refuse(file: Path, problem: str) -> NoReturn:
    raise CourseError(f"{file}: {problem}")
