"""Put the open questions into words, each once for the class, with a command for each answer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from padgrade.errors import shell_quote
from padgrade.formats.notes import Code
from padgrade.marks import listings
from padgrade.marks.model import ClassMarks, StudentMarks
from padgrade.marks.records import AS_SHOWN, NOBODY, OURS, PLATFORM, THEIRS, Doubt, Question, Topic
from padgrade.reports.summary import listed
from padlib.language import N_

MAX_NAMED = 8
LIKE_CANVAS = re.compile(r"(^|_)\d+_\d+_")

# Each answer is an example that can be copied, with what it means.
WORDING = {
    Topic.GROUPS: (
        "The roster has groups. Is this group work, with one mark for each group? It concerns: {}.",
        {"yes": "each group shares one mark", "no": "each student has their own"},
    ),
    Topic.ATTEMPT: (
        "Should the attempt in submitted/ count, or this one in attempts/: {}?",
        {"keep": "the one in submitted/ counts", "other": "the one in attempts/ counts"},
    ),
    Topic.LATE: (
        "Canvas flags this work as late, and does not say by how much: {}. Who takes lateness off?",
        {
            "1": "Canvas's late policy is off, and padgrade should count 1 day (or any number)",
            PLATFORM: "Canvas's own late policy does",
        },
    ),
    Topic.CHANGED: (
        "A person entered other marks on the platform: {}. Which stand? For one, add --for.",
        {THEIRS: "the platform's do, here too", OURS: "the next push should replace them"},
    ),
}
DOUBTS = {
    Doubt.NO_TIME: N_("No time of handing in fits it, and it was first seen after it was due"),
    Doubt.AFTER_LATE: N_("It has no time of handing in, and replaces work that was late"),
    Doubt.EXTENDED: N_(
        "Canvas flags it as late, but it has an extension, from which the days count"
    ),
    Doubt.DUE_EARLIER: N_("It is now due earlier than when its days late were given"),
    Doubt.EDITED: N_("Its files were changed in submitted/ after it was due"),
    Doubt.UNVOUCHED: N_(
        "Not every folder had a timestamp.txt, so a student may have written this one"
    ),
    Doubt.NO_DUE: N_("Moodle says that it is late, and course.toml has no due time to count from"),
    Doubt.STATUS: N_("Moodle's Status and its time disagree, as if your profile had another zone"),
    Doubt.UNCLAIMED: N_(
        "An extension in course.toml names no known student, and may be meant for it"
    ),
}


class OpenQuestion(NamedTuple):
    """A question in words, and its answers: the arguments of a command, and what each means."""

    text: str
    answers: dict[str, str]


def question_lines(marks: ClassMarks, command: Callable[[str, Path], str]) -> Iterator[str]:
    """Yield each open question, and under it each answer's meaning and its `command`."""
    for question in open_questions(marks):
        yield question.text
        for arguments, meaning in question.answers.items():
            yield f"  If {meaning}:"
            yield f"    {command(arguments, marks.assignment.course.root)}"


def open_questions(marks: ClassMarks) -> Iterator[OpenQuestion]:
    """Yield each question that a mark waits on."""
    start = f"answer {shell_quote(marks.assignment.name)}"
    waiting: dict[Topic, dict[Doubt | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for student in marks.students:
        for question in dict.fromkeys(student.questions):
            waiting[question.topic][question.doubt].append(_label(marks, student, question))

    if marks.facts.unmatched:
        yield _whose(marks, f"{start} {Topic.WHOSE}")
    for student in {s.work.student: s for s in marks.students}.values():
        copies = (note.args for note in student.all_notes if note.code is Code.MODULE_COPIES)
        for module, *paths in dict.fromkeys(copies):
            whose = f"--for {shell_quote(student.id)}"
            answers = {
                f"{start} {Topic.COPY} {shell_quote(p)} {whose}": f"it is {p}" for p in paths
            }
            text = f"{student.id} handed in different copies of {module}. Which one counts?"
            yield OpenQuestion(text, answers)
    for topic, (text, choices) in WORDING.items():
        if ids := waiting[topic][None]:
            answers = {f"{start} {topic} {choice}": choices[choice] for choice in choices}
            yield OpenQuestion(text.format(listed([*dict.fromkeys(ids)], MAX_NAMED)), answers)
    if doubts := {DOUBTS[each]: ids for each in DOUBTS if (ids := waiting[Topic.DAYS][each])}:
        causes = (f"{cause}: {listed(ids, MAX_NAMED)}." for cause, ids in doubts.items())
        one = shell_quote(next(iter(doubts.values()))[0])
        answers = {
            f"{start} {Topic.DAYS} {AS_SHOWN}": "the report's penalty is right for them all",
            f"{start} {Topic.DAYS} 0": "none of them is late",
            f"{start} {Topic.DAYS} 2 --for {one}": "one of them is 2 days late (or any number)",
        }
        yield OpenQuestion(" ".join(["How many days late is this work?", *causes]), answers)


def _label(marks: ClassMarks, student: StudentMarks, question: Question) -> str:
    """Return how a question names a student: by id, with the two marks, or by an attempt."""
    if question.topic is Topic.CHANGED:
        return f"{student.label} [{listings.two_marks(student)}]"
    if question.topic is not Topic.ATTEMPT:
        return student.id
    rival = marks.facts.rival(question.about)
    return f"{question.about}/{marks.assignment.name}/{rival.number}"


def _whose(marks: ClassMarks, start: str) -> OpenQuestion:
    files = marks.facts.unmatched
    answers = {
        f"{start} STUDENT --for {shell_quote(files[0])}": "one is a student's, whose id you put in",
        f"{start} {NOBODY}": "none of them is to be graded",
    }
    if any(map(LIKE_CANVAS.search, files)):
        answers[f"{start} names"] = "each is named after its student, and is not from Canvas"
        answers[f"{start} canvas"] = "they are from Canvas"
    where = f"unmatched/{marks.assignment.name}/"
    return OpenQuestion(f"Whose are these files, in {where}: {listed(files, MAX_NAMED)}?", answers)
