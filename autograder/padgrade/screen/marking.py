"""Mark one question across the class: its answers in groups, with no names.

The groups come from the store. An answer's cells are read only when it is about to be shown.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import msgspec

from padgrade.errors import CourseError
from padgrade.formats import likeness
from padgrade.marks.deciding import Conflict, ManualMark, give_marks, state_of
from padgrade.marks.flags import line_of
from padgrade.marks.gradebook import GradedCell
from padgrade.marks.ledger import load_facts
from padgrade.marks.model import ClassMarks, Mark
from padgrade.marks.records import Facts, folder_name
from padgrade.reports.marking.answers import (
    MAX_TEXT,
    WrittenAnswer,
    WrittenQuestion,
    find_question,
    pseudonym,
    written_answers,
    written_questions,
)
from padgrade.reports.marking.importing import head_of
from padgrade.reports.marking.rubrics import KEYS, Rubric, load_rubrics
from padgrade.reports.summary import causes_of
from padgrade.screen.actions import decision
from padgrade.screen.state import Request, stamp
from padgrade.workflow.settings import edit_rubric
from padlib.language import _

MAX_EXAMPLES = 30  # of one group's code


def _to_mark(marks: ClassMarks, question: WrittenQuestion) -> list[WrittenAnswer]:
    """Return each piece of work once, but for right code and blanks, whose marks are automatic."""

    def is_automatic(mark: Mark) -> bool:
        is_plain = mark.auto == mark.max_score or not (mark.verdict or mark.auto is None)
        return is_plain and not mark.entry.by_hand

    answers = (a for a in written_answers(marks, [question]) if not a.student.is_settled)
    return list({a.notebook.owner: a for a in answers if not is_automatic(a.mark)}.values())


def _likeness(answer: WrittenAnswer) -> Hashable:
    """Return what answers that are marked together share."""
    mark, text = answer.mark, answer.text
    if mark.verdict:
        return mark.auto, tuple(causes_of(mark.verdict)) or likeness.of_code(text).text
    views = answer.marks.facts.results[answer.notebook.owner][answer.notebook.name].views
    return " ".join(text.split()), views.get(f"{mark.id}/like", answer.notebook.owner)


def _groups(marks: ClassMarks, question: WrittenQuestion) -> list[list[WrittenAnswer]]:
    """Return like answers that have the same mark so far. The largest group is first."""
    found = defaultdict(list)
    for answer in _to_mark(marks, question):
        key = _likeness(answer), answer.mark.entry.by_hand, answer.mark.is_outdated
        found[repr(key)].append(answer)
    return [found[each] for each in sorted(found, key=lambda k: (-len(found[k]), k.casefold()))]


def _cell(answer: WrittenAnswer) -> GradedCell:
    return answer.notebook.owner, answer.notebook.name, answer.mark.id


def _code(marks: ClassMarks, owner: str) -> str:
    return pseudonym(marks.assignment, folder_name(owner))


def marking(request: Request) -> str:
    """List the questions, or show one for marking."""
    marks, assignment = request.marks, request.assignment
    if not request["question"]:
        questions = written_questions(assignment, with_tests=True)
        groups = {each: _groups(marks, each) for each in questions}
        answers = {each: [answer for group in groups[each] for answer in group] for each in groups}
        left = {each: sum(answer.needs_a_mark for answer in answers[each]) for each in questions}
        return request.render("questions.html", groups=groups, answers=answers, left=left)

    question = find_question(assignment, request["question"])
    rubric = _rubric_of(request, question)
    facts = {
        "head": head_of(assignment),
        "question": question.name,
        "rubrics": {question.name: msgspec.to_builtins(rubric)},
        "rubric": stamp(rubric),
        "answers": [_described(marks, group) for group in _groups(marks, question)],
    }
    context = {"rubric": rubric, "free": next((key for key in KEYS if key not in rubric), "")}
    return request.render("marking_screen.html", question=question, facts=facts, **context)


def _rubric_of(request: Request, question: WrittenQuestion) -> Rubric:
    return load_rubrics(request.assignment, [question])[0][question.name]


def _described(marks: ClassMarks, group: list[WrittenAnswer]) -> dict[str, Any]:
    """Return a group as marking.js has one. An outdated mark, with its comment, is left out."""
    question, mark = group[0].question, group[0].mark
    seen = {_code(marks, a.notebook.owner): state_of(marks.facts, _cell(a)) for a in group}
    given = None if mark.is_outdated else _given(marks.facts, _cell(group[0]))
    return {
        "id": f"{question.name}-{min(seen)}",
        "question": question.name,
        "out_of": question.points,
        "versions": seen,
        "given": given,
        "draft": "" if given or mark.is_outdated else mark.entry.comment,
    }


def _given(facts: Facts, cell: GradedCell) -> dict[str, Any] | None:
    """Return a cell's manual mark as marking.js keeps one."""
    student, notebook, id = cell
    entry = facts.entries.get(student, {}).get(notebook, {}).get(id)
    if not entry or entry.manual is None:
        return None
    return {
        "mark": entry.manual,
        "comment": entry.comment,
        "line": line_of(entry, facts.last_mark(*cell)),
    }


def answer_html(request: Request) -> dict[str, str]:
    """Give one group's answer, or for code its different versions."""
    marks, authors = request.recent_marks, request.parsed("authors", list[str])
    question, wanted = find_question(marks.assignment, request["question"]), set(authors)
    group = [
        a for a in written_answers(marks, [question]) if _code(marks, a.notebook.owner) in wanted
    ]
    versions = {" ".join(a.text.split()): a for a in group}
    shown = list(versions.values())
    html = request.render(
        "answer.html",
        question=question,
        shown=shown[:MAX_EXAMPLES],
        versions=len(shown),
        MAX_TEXT=MAX_TEXT,
    )
    return {"html": html}


def give(request: Request) -> dict[str, Any]:
    """Give a group its mark, unless it has changed. Either way, reply with how it now stands."""
    marks, assignment = request.recent_marks, request.assignment
    question = find_question(assignment, request["question"])
    owners = {_code(marks, owner): owner for owner in marks.facts.results}
    states = request.parsed("versions", dict[str, str])
    if not states or states.keys() - owners.keys():
        raise CourseError(_("This answer or its mark has changed since you saw it."))
    cells = {code: (owners[code], question.notebook, question.grade_id) for code in states}
    seen = {cells[code]: states[code] for code in states}

    score, comment = request.number("mark") if request["mark"] else None, request["comment"]
    rubric = _rubric_of(request, question)
    if line := rubric.get(request["line"]):
        score, comment = line.mark, comment if request["is_own"] else line.comment  # as it is now
    key = request["line"] if line else ""
    given = [ManualMark(*cell, score, comment, key) for cell in seen]
    try:
        facts, is_saved = give_marks(assignment, given, seen), True
        request.note_change()
    except Conflict:
        facts, is_saved = load_facts(assignment), False
    now = {cell: state_of(facts, cell) for cell in seen}
    changed = [cell for cell in seen if now[cell] != seen[cell]] or list(seen)
    return {
        "is_saved": is_saved,
        "rubric": stamp(rubric),
        "is_other_work": any(now[cell].split("/")[0] != seen[cell].split("/")[0] for cell in seen),
        "versions": {code: now[cell] for code, cell in cells.items()},
        "given": _given(facts, changed[0]),
    }


@decision
def rubric(request: Request) -> None:
    """Change or add one line of a question's rubric."""
    question = find_question(request.assignment, request["question"])
    lines = _rubric_of(request, question)
    request.require_seen(stamp(lines.get(request["key"])))
    mark, when, comment = request.number("mark"), request["when"], request["comment"]
    edit_rubric(request.assignment, question, request["key"], mark, when, comment)


ACTIONS = (answer_html, give, rubric)
