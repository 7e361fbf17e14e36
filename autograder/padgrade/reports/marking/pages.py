"""Share the unmarked answers among markers, and write a page for each."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from markupsafe import Markup

from padgrade.course.assignments import Assignment
from padgrade.formats.files import atomic_write, read_record, write_record
from padgrade.formats.text import read_text
from padgrade.marks.model import ClassMarks
from padgrade.reports.marking.answers import WrittenQuestion, pseudonym, written_answers
from padgrade.reports.marking.importing import head_of
from padgrade.reports.marking.rubrics import Rubric, load_rubrics, rubric_path
from padgrade.reports.pages import PAGES

SHARES = ".shares.json"  # which page each answer is on, for each number of markers


@dataclass
class AnswerGroup:
    """Identical answers, which are marked once."""

    id: str
    question: WrittenQuestion
    html: Markup
    as_typed: str
    variant: list[tuple[str, str]]
    versions: dict[str, str] = field(default_factory=dict)  # by their authors' pseudonyms


def write_marking_pages(
    marks: ClassMarks, questions: list[WrittenQuestion], markers: int
) -> tuple[dict[Path, list[AnswerGroup]], dict[str, list[str]]]:
    """Write the pages in place of the earlier ones, whose marks can still be imported.

    Return each page's answers, and whose answers were left out, by why.
    """
    assignment = marks.assignment
    folder = assignment.course.root / "marking" / assignment.name
    rubrics, text = load_rubrics(assignment, questions)
    if not (file := rubric_path(assignment)).exists() or read_text(file) != text:
        atomic_write(file, text)
    groups, left_out = _group_answers(marks, questions)
    pages = {}
    for number, own in enumerate(_share_out(folder / SHARES, groups, markers), start=1):
        path = folder / f"marker-{number}.html"
        atomic_write(path, _page(assignment, number, own, rubrics))
        pages[path] = own
    for path in set(folder.glob("marker-*.html")) - pages.keys():
        if path.stem.removeprefix("marker-").isdigit():
            path.unlink()
    return pages, left_out


def _group_answers(
    marks: ClassMarks, questions: list[WrittenQuestion]
) -> tuple[list[AnswerGroup], dict[str, list[str]]]:
    """Return the groups by question, and then in an order that says nothing of the students."""
    groups, left_out = dict[str, AnswerGroup](), defaultdict(list)
    for answer in (each for each in written_answers(marks, questions) if each.needs_a_mark):
        question = answer.question
        if obstacle := answer.obstacle:
            left_out[f"{question.name}, because {obstacle}"].append(answer.student.id)
            continue
        html, variant = answer.html, answer.variant
        content = [question.name, question.points, _without_spacing(html), variant]
        id = pseudonym(marks.assignment, repr(content))
        group = groups.setdefault(id, AnswerGroup(id, question, html, answer.as_typed, variant))
        group.versions[answer.author] = answer.version
    return sorted(groups.values(), key=lambda g: (questions.index(g.question), g.id)), left_out


def _without_spacing(html: str) -> list[str]:
    """Spacing counts for nothing, except at the start of a line of code."""
    if "<pre" in html:
        return [line.rstrip() for line in html.split("\n")]
    return re.sub("<br />|</?p>", " ", html).split()


def _share_out(record: Path, groups: list[AnswerGroup], markers: int) -> list[list[AnswerGroup]]:
    """Return each marker's answers. Each stays with its marker, unless one would have none."""
    if not (markers := min(markers, len(groups))):
        return []
    earlier = read_record(record).get("markers", {})
    last = earlier.get(str(markers), {})
    owners = {group.id: last[group.id] for group in groups if group.id in last}
    loads = Counter(owners.values())
    for group in groups:
        if group.id not in owners:
            owners[group.id] = min(range(markers), key=lambda marker: loads[marker])
            loads[owners[group.id]] += 1
    is_under_way = any(group.id in last for group in groups)
    if not is_under_way or len(loads) < markers:  # in runs, so that each sees few questions
        owners = {group.id: i * markers // len(groups) for i, group in enumerate(groups)}
    write_record(record, {"markers": earlier | {str(markers): owners}})
    return [[group for group in groups if owners[group.id] == marker] for marker in range(markers)]


def _page(
    assignment: Assignment, number: int, groups: list[AnswerGroup], rubrics: dict[str, Rubric]
) -> str:
    questions = list(dict.fromkeys(group.question for group in groups))
    data = {
        "file": f"{assignment.name}-marks-{number}.json",
        "head": head_of(assignment),
        "rubrics": {each.name: msgspec.to_builtins(rubrics[each.name]) for each in questions},
        "answers": [
            {
                "id": g.id,
                "question": g.question.name,
                "out_of": g.question.points,
                "versions": g.versions,
            }
            for g in groups
        ],
    }
    script = "\n".join(
        PAGES.get_template(f"{name}.js").render() for name in ("marking", "marking_file")
    )
    return PAGES.get_template("marking.html").render(
        name=assignment.name,
        number=number,
        questions=questions,
        groups=groups,
        facts=data,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
