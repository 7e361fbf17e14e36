"""Take in the files that markers send back. Nothing in the gradebook changes in silence."""

import json
from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from padgrade.course.assignments import Assignment
from padgrade.errors import CourseError
from padgrade.formats.text import read_text, tidy
from padgrade.marks.gradebook import ByHand, Ledger, Rows, student_id
from padgrade.marks.marks import StudentMarks
from padgrade.reports.marking.answers import Written, secret_name, written
from padgrade.reports.marking.questions import questions

FORMAT = 1


class Returned(msgspec.Struct):
    """A mark for one pile of identical answers."""

    question: str
    versions: dict[str, str]  # what each of its authors had written
    out_of: float
    mark: Annotated[float, msgspec.Meta(ge=0)]
    comment: str


class ImportStatus(StrEnum):
    ENTERED = "Entered"
    THERE = "There already"
    REPLACED = "Replaced"
    OUTDATED = "Entered, in place of a mark from before the answer or its points changed"
    DIFFERS = "Not entered, because the gradebook differs (to overwrite it, add --replace)"
    DISPUTED = "Not entered, because the files differ (give the right one alone)"
    CHANGED = "Not entered, because the answer has changed (run padgrade mark again)"
    REWEIGHTED = "Not entered, because the question's points have changed (run padgrade mark again)"
    UNGRADED = "Not entered, because the work or the question is not as graded (run padgrade grade)"


class Given(NamedTuple):
    file: str
    entry: Returned
    version: str


def take_in(
    assignment: Assignment, everyone: list[StudentMarks], files: list[Path], replace: bool
) -> dict[ImportStatus, list[str]]:
    """Returns whose marks met each fate. Nothing is entered unless every file can be read."""
    given: dict[tuple[str, str], list[Given]] = defaultdict(list)  # by question, and whose it is
    for file in files:
        for entry in _read(assignment, file):
            for whose, version in entry.versions.items():
                given[entry.question, whose].append(Given(file.name, entry, version))

    answers: dict[tuple[str, str], list[Given]] = defaultdict(list)  # by where the mark is kept
    now, fates = dict[tuple[str, str], Written](), defaultdict(list)
    for each in written(assignment, questions(assignment), everyone):
        if marks := given.pop((each.question.name, each.whose), None):
            now.setdefault(place := (each.question.name, each.notebook.folder), each)
            answers[place] += marks
    labels = {secret_name(assignment, s.work.folder): s.id for s in everyone}
    for question, whose in given:
        fates[ImportStatus.UNGRADED].append(
            f"{labels.get(whose, 'a student who is gone')}, {question}"
        )

    with assignment.course.gradebook() as book:
        ledger = Ledger(book, assignment)
        held, entering = ledger.rows(), []  # as of now: someone may be at work in formgrader
        for place, each in now.items():
            rows = held[student_id(each.notebook.folder)][each.notebook.name]
            fate, detail, new = _decide(each, answers[place], rows, replace)
            fates[fate].append(f"{each.student.id}, {each.question.name}: {detail}")
            entering += [new] if new else []
        ledger.enter_by_hand(entering)
    return {fate: fates[fate] for fate in ImportStatus if fate in fates}


def _decide(
    answer: Written, given: list[Given], rows: Rows, replace: bool
) -> tuple[ImportStatus, str, ByHand | None]:
    id, version = answer.question.grade_id, answer.version
    fresh = [each for each in given if each.version == version]
    if not fresh:
        return ImportStatus.CHANGED, _told(given), None
    if not (fitting := [each for each in fresh if each.entry.out_of == answer.question.points]):
        return ImportStatus.REWEIGHTED, _told(fresh), None
    if len({(each.entry.mark, each.entry.comment) for each in fitting}) > 1:
        return ImportStatus.DISPUTED, _told(fitting), None

    new = ByHand(rows, id, fitting[0].entry.mark, fitting[0].entry.comment)
    score, comment = rows.grades[id].manual_score, rows.comments[id].manual_comment or ""
    both = f"{_told(fitting)}; the gradebook had {_words(score, comment)}"
    has_comment = not new.comment or f"\n\n{comment}".endswith(f"\n\n{new.comment}")
    if score is None:  # a comment that was typed in formgrader stays
        joined = comment if has_comment else f"{comment}\n\n{new.comment}".strip()
        return ImportStatus.ENTERED, _told(fitting), new._replace(comment=joined)
    if answer.mark.is_outdated:
        return ImportStatus.OUTDATED, both, new
    if score == new.score and has_comment:
        return ImportStatus.THERE, _told(fitting), None
    return (ImportStatus.REPLACED, both, new) if replace else (ImportStatus.DIFFERS, both, None)


def _told(given: list[Given]) -> str:
    told = (f"{each.file} has {_words(each.entry.mark, each.entry.comment)}" for each in given)
    return "; ".join(dict.fromkeys(told))


def _words(score: float | None, comment: str) -> str:
    short = comment if len(comment) <= 60 else f"{comment[:30]}…{comment[-29:]}"
    return ("no mark" if score is None else f"{score:g}") + (f' "{short}"' if comment else "")


def _read(assignment: Assignment, file: Path) -> list[Returned]:
    def refusal(problem: str) -> CourseError:
        return CourseError(f"{file} {problem} Nothing was entered.")

    saving = "Open the marking page, press S, and give the .json file that it saves."
    try:
        if file.suffix == ".html":
            raise refusal(f"is a page, and holds no marks: they are in the browser. {saving}")
        content = json.loads(read_text(file))
        if content["format"] > FORMAT:
            raise refusal("is from a later padgrade. Upgrade to read it.")
        name, course = content["assignment"], content["course"]
        entries = msgspec.convert(content["marks"], list[Returned])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise refusal(f"is damaged, or is not a file of marks. {saving}") from None
    if name != assignment.name:
        raise refusal(f"has marks for {name}, and not for {assignment.name}. Check the name.")
    if course != secret_name(assignment, ""):
        raise refusal("is from another course, or secret_seed has changed. Check --course.")
    for entry in entries:
        entry.comment = tidy(entry.comment).strip()
        if not entry.mark <= entry.out_of:
            raise refusal(f"has a mark of {entry.mark:g} out of {entry.out_of:g}. {saving}")
    return entries
