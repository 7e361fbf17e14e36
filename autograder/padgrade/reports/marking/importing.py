"""Import the files that markers send back. Nothing in the gradebook changes in silence."""

import json
from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from padgrade.course.assignments import Assignment
from padgrade.errors import CourseError
from padgrade.formats.text import normalize_newlines, read_text
from padgrade.marks.deciding import ManualMark, enter_marks
from padgrade.marks.gradebook import Gradebook, NotebookRows
from padgrade.marks.ledger import write_transaction
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import folder_name
from padgrade.reports.marking.answers import (
    WrittenAnswer,
    pseudonym,
    written_answers,
    written_questions,
)

FORMAT = 1


class SavedMark(msgspec.Struct):
    """A mark in a marker's file, for one group of identical answers."""

    question: str
    versions: dict[str, str]  # what each of its authors had written
    out_of: float
    mark: Annotated[float, msgspec.Meta(ge=0)]
    comment: str
    line: str = ""  # the rubric's key that gave it


class ImportStatus(StrEnum):
    """What became of a mark."""

    ENTERED = "Entered"
    THERE = "There already"
    REPLACED = "Replaced"
    OUTDATED = "Entered, in place of a mark from before the answer or its points changed"
    DIFFERS = "Not entered, because the gradebook differs (to overwrite it, add --replace)"
    DISPUTED = "Not entered, because the files differ (give the right one alone)"
    CHANGED = "Not entered, because the answer has changed (run padgrade mark again)"
    REWEIGHTED = "Not entered, because the question's points have changed (run padgrade mark again)"
    UNGRADED = "Not entered, because the work or the question is not as graded (run padgrade grade)"


class _Offer(NamedTuple):
    file: str
    saved: SavedMark
    version: str


def head_of(assignment: Assignment) -> dict[str, object]:
    """Return the fields that say what a marker's marks are for, in their browser or their file."""
    return {"format": FORMAT, "assignment": assignment.name, "course": pseudonym(assignment, "")}


def import_marks(
    marks: ClassMarks, files: list[Path], replace: bool
) -> dict[ImportStatus, list[str]]:
    """Enter the marks in these files, or none if any is unreadable. Return what became of each."""
    assignment, offers = marks.assignment, defaultdict(list)
    for file in files:
        for saved in _read(assignment, file):
            for author, version in saved.versions.items():
                offers[saved.question, author].append(_Offer(file.name, saved, version))

    answers: dict[tuple[str, str], tuple[WrittenAnswer, list[_Offer]]] = {}  # a team's is one
    for answer in written_answers(marks, written_questions(assignment)):
        if own := offers.pop((answer.question.name, answer.author), None):
            key = (answer.question.name, answer.notebook.owner)
            answers.setdefault(key, (answer, []))[1].extend(own)
    outcomes, entering = defaultdict(list), []
    ids = {pseudonym(assignment, folder_name(s.work.student)): s.id for s in marks.students}
    for question, author in offers:
        who = ids.get(author, "a student who is gone")
        outcomes[ImportStatus.UNGRADED].append(f"{who}, {question}")

    with write_transaction(assignment) as store:
        rows = Gradebook(store.db, assignment).rows()  # as of now: formgrader may be in use
        for answer, own in answers.values():
            held = rows[answer.notebook.owner][answer.notebook.name]
            status, detail, new = _decide(answer, own, held, replace)
            outcomes[status].append(f"{answer.student.id}, {answer.question.name}: {detail}")
            if new:
                entering.append(new._replace(reason=f"from {own[0].file}"))
        enter_marks(store, assignment, entering)
    return {status: outcomes[status] for status in ImportStatus if status in outcomes}


def _decide(
    answer: WrittenAnswer, offers: list[_Offer], rows: NotebookRows, replace: bool
) -> tuple[ImportStatus, str, ManualMark | None]:
    id, version = answer.question.grade_id, answer.version
    if not (current := [each for each in offers if each.version == version]):
        return ImportStatus.CHANGED, _describe(offers), None
    if not (fitting := [each for each in current if each.saved.out_of == answer.question.points]):
        return ImportStatus.REWEIGHTED, _describe(current), None
    if len({(each.saved.mark, each.saved.comment) for each in fitting}) > 1:
        return ImportStatus.DISPUTED, _describe(fitting), None

    saved = fitting[0].saved
    new = ManualMark(
        answer.notebook.owner, answer.notebook.name, id, saved.mark, saved.comment, saved.line
    )
    score, comment = rows.grades[id].manual_score, rows.comments[id].manual_comment or ""
    both = f"{_describe(fitting)}; the gradebook had {_in_words(score, comment)}"
    has_comment = not new.comment or f"\n\n{comment}".endswith(f"\n\n{new.comment}")
    if score is None:  # a comment that was typed in formgrader stays
        joined = comment if has_comment else f"{comment}\n\n{new.comment}".strip()
        return ImportStatus.ENTERED, _describe(fitting), new._replace(comment=joined)
    if answer.mark.is_outdated:
        return ImportStatus.OUTDATED, both, new
    if score == new.score and has_comment:
        return ImportStatus.THERE, _describe(fitting), None
    return (ImportStatus.REPLACED, both, new) if replace else (ImportStatus.DIFFERS, both, None)


def _describe(offers: list[_Offer]) -> str:
    each_file = (f"{file} has {_in_words(saved.mark, saved.comment)}" for file, saved, _ in offers)
    return "; ".join(dict.fromkeys(each_file))


def _in_words(score: float | None, comment: str) -> str:
    short = comment if len(comment) <= 60 else f"{comment[:30]}…{comment[-29:]}"
    return ("no mark" if score is None else f"{score:g}") + (f' "{short}"' if comment else "")


def _read(assignment: Assignment, file: Path) -> list[SavedMark]:
    def refusal(problem: str) -> CourseError:
        return CourseError(f"{file} {problem} Nothing was entered.")

    how_to_save = "Open the marking page, press S, and give the .json file that it saves."
    if file.suffix == ".html":
        raise refusal(f"is a page, and holds no marks: they are in the browser. {how_to_save}")
    try:
        content = json.loads(read_text(file))
        if content["format"] > FORMAT:
            raise refusal("is from a later padgrade. Upgrade to read it.")
        name, course = content["assignment"], content["course"]
        marks = msgspec.convert(content["marks"], list[SavedMark])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise refusal(f"is damaged, or is not a file of marks. {how_to_save}") from None

    if name != assignment.name:
        raise refusal(f"has marks for {name}, and not for {assignment.name}. Check the name.")
    if course != pseudonym(assignment, ""):
        raise refusal("is from another course, or secret_seed has changed. Check --course.")
    for saved in marks:
        saved.comment = normalize_newlines(saved.comment).strip()
        if not saved.mark <= saved.out_of:
            raise refusal(f"has a mark of {saved.mark:g} out of {saved.out_of:g}. {how_to_save}")
    return marks
