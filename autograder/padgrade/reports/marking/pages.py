"""Share the unmarked answers among markers, and write a page for each."""

import base64
import hashlib
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from markupsafe import Markup

from padgrade.course.assignments import Assignment
from padgrade.formats.files import atomic_write
from padgrade.formats.stored import store, stored
from padgrade.marks.marks import StudentMarks
from padgrade.reports.marking.answers import secret_name, written
from padgrade.reports.marking.questions import Question
from padgrade.reports.marking.returns import FORMAT
from padgrade.reports.marking.rubrics import Rubric, rubrics
from padgrade.reports.pages import PAGES

SHARES = ".shares.json"  # which page each answer is on, for each number of markers


@dataclass
class AnswerGroup:
    """Identical answers, which are marked once."""

    id: str
    question: Question
    html: Markup
    as_typed: str
    rule: list[tuple[str, str]]
    versions: dict[str, str] = field(default_factory=dict)  # by whose it is


@dataclass
class Sent:
    pages: dict[Path, list[AnswerGroup]]
    left_out: dict[str, list[str]]  # whose answers, by why


def folder(assignment: Assignment) -> Path:
    return assignment.course.root / "marking" / assignment.name


def write_marking_pages(
    assignment: Assignment, questions: list[Question], everyone: list[StudentMarks], markers: int
) -> Sent:
    """They replace the earlier ones, whose marks can still be taken in."""
    keys = rubrics(assignment, questions)
    piles, left_out = _piles(assignment, questions, everyone)
    pages = {}
    for number, own in enumerate(_shares(assignment, piles, markers), start=1):
        path = folder(assignment) / f"marker-{number}.html"
        atomic_write(path, _page(assignment, number, own, keys))
        pages[path] = own
    for path in set(folder(assignment).glob("marker-*.html")) - pages.keys():
        if path.stem.removeprefix("marker-").isdigit():
            path.unlink()
    return Sent(pages, left_out)


def _piles(
    assignment: Assignment, questions: list[Question], everyone: list[StudentMarks]
) -> tuple[list[AnswerGroup], dict[str, list[str]]]:
    """A question at a time, and then in an order that says nothing of the students."""
    piles, left_out = dict[str, AnswerGroup](), defaultdict(list)
    for each in (each for each in written(assignment, questions, everyone) if each.needs_a_mark):
        question = each.question
        if each.obstacle:
            left_out[f"{question.name}, because {each.obstacle}"].append(each.student.id)
            continue
        html, rule = each.html, each.rule
        id = secret_name(assignment, repr([question.name, question.points, _essence(html), rule]))
        pile = piles.setdefault(id, AnswerGroup(id, question, html, each.as_typed, rule))
        pile.versions[each.whose] = each.version
    return sorted(piles.values(), key=lambda p: (questions.index(p.question), p.id)), left_out


def _essence(html: str) -> list[str]:
    """Spacing counts for nothing, except at the start of a line of code."""
    if "<pre" in html:
        return [line.rstrip() for line in html.split("\n")]
    return re.sub("<br />|</?p>", " ", html).split()


def _shares(
    assignment: Assignment, piles: list[AnswerGroup], markers: int
) -> list[list[AnswerGroup]]:
    """An answer stays with the marker who had it, unless that would leave another with none."""
    markers, file = min(markers, len(piles)), folder(assignment) / SHARES
    if not markers:
        return []
    earlier = stored(file).get("markers", {})
    then = earlier.get(str(markers), {})
    places = {pile.id: then[pile.id] for pile in piles if pile.id in then}
    is_under_way = bool(places)
    loads = Counter(dict.fromkeys(range(markers), 0) | Counter(places.values()))
    for pile in (pile for pile in piles if pile.id not in places):
        places[pile.id] = min(loads, key=loads.__getitem__)
        loads[places[pile.id]] += 1
    if not (is_under_way and all(loads.values())):  # in runs, so that each sees few questions
        places = {pile.id: i * markers // len(piles) for i, pile in enumerate(piles)}
    store(file, {"markers": earlier | {str(markers): places}})
    return [[pile for pile in piles if places[pile.id] == place] for place in range(markers)]


def _page(
    assignment: Assignment, number: int, piles: list[AnswerGroup], keys: dict[str, Rubric]
) -> str:
    questions = [question for question, _ in itertools.groupby(pile.question for pile in piles)]
    facts = {
        "file": f"{assignment.name}-marks-{number}.json",
        "head": {
            "format": FORMAT,
            "assignment": assignment.name,
            "course": secret_name(assignment, ""),
        },
        "rubrics": {each.name: msgspec.to_builtins(keys[each.name]) for each in questions},
        "answers": [
            {
                "id": pile.id,
                "question": pile.question.name,
                "out_of": pile.question.points,
                "versions": pile.versions,
            }
            for pile in piles
        ],
    }
    script = PAGES.get_template("marking.js").render()
    return PAGES.get_template("marking.html").render(
        name=assignment.name,
        number=number,
        questions=questions,
        piles=piles,
        facts=facts,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
