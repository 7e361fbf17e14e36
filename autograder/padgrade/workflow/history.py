"""What people have decided, as actions in words."""

import json
import tomllib
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from padgrade.course.folder import SETTINGS, Course
from padgrade.formats.notes import Code, Note
from padgrade.marks import schema
from padgrade.marks.migration import migrate
from padgrade.marks.model import show_score
from padgrade.marks.records import (
    BY,
    Decision,
    DecisionKind,
    Topic,
    standing,
)
from padgrade.marks.store import Store, has_tables
from padgrade.reports.summary import show_time
from padlib.language import N_, _

ANSWERS = {
    Topic.GROUPS: N_("Group work: {}"),
    Topic.ATTEMPT: N_("The attempt that counts: {}"),
    Topic.LATE: N_("Days to count for each of Canvas's late flags: {}"),
    Topic.COPY: N_("The copy that counts: {}"),
    Topic.DAYS: N_("Days late: {}"),
    Topic.CHANGED: N_("The mark that stands: {}"),
    Topic.WHOSE: N_("Files are named as for: {}"),
}
CHOICES = {
    "yes": N_("yes"),
    "no": N_("no"),
    "keep": N_("the one that did"),
    "other": N_("the other one"),
    "none": N_("none"),
    "ours": N_("padgrade's"),
    "theirs": N_("the platform's"),
    "platform": N_("whatever Canvas's own late policy says"),
}
SETTING_NAMES = {
    "due": N_("Due"),
    "extensions": N_("Extension"),
    "platform_id": N_("The platform's assignment"),
    "timezone": N_("Time zone"),
    "roster": N_("Class list"),
    "mark_written": N_("Written answers are marked"),
    "percent_per_day": N_("Percent off for each day"),
    "cap_percent": N_("Percent off at most"),
    "grace_minutes": N_("Minutes of grace"),
}


@dataclass
class Action:
    """The decisions that one person made at one instant."""

    decisions: list[Decision]
    is_undone: bool
    is_replaced: bool  # by later decisions, so that undoing it would change nothing
    undid: "Action | None" = None

    @property
    def first(self) -> Decision:
        """The one that says who, when and why. Its id is the action's number."""
        return self.decisions[0]

    @property
    def original(self) -> "Action":
        """The action that this undoes or brings back, or else itself."""
        return self.undid.original if self.undid else self

    @property
    def brings_back(self) -> bool:
        """Whether its original stands once this is made."""
        return not self.undid.brings_back if self.undid else True

    @property
    def students(self) -> list[str]:
        """Whom it is about."""
        return list(dict.fromkeys(each.student for each in self.decisions if each.student))

    @property
    def moves_files(self) -> bool:
        """Whether it changed whose work is where."""
        return any(map(moves_files, self.decisions))

    @property
    def is_of_settings(self) -> bool:
        """Whether it changed `course.toml` and nothing else."""
        sets = [each for each in self.decisions if each.kind is DecisionKind.SET]
        return sets == self.decisions and all(json.loads(d.subject)[0] == SETTINGS for d in sets)

    @property
    def needs_grading(self) -> bool:
        """Whether making it, or undoing it, changes what is graded or its points."""
        first = self.original.first
        is_of_points = self.original.is_of_settings and "mark_written" in json.loads(first.subject)
        return self.original.moves_files or first.subject == Topic.COPY or is_of_points

    @property
    def can_be_undone(self) -> bool:
        """Files that were put back are moved again by a new answer, and not by an undoing."""
        if self.first.kind is DecisionKind.PUSH:  # which the platform has by now
            return False
        return not (self.is_undone or self.is_replaced or (self.undid and self.undid.moves_files))

    def time(self, course: Course) -> str:
        """Return when it was made, or "" for a decision from before that was recorded."""
        return self.first.made_at and show_time(datetime.fromisoformat(self.first.made_at), course)

    @property
    def words(self) -> list[str]:
        """What was decided, with each different thing once."""
        if self.undid:
            words = _("Brought back: {}") if self.brings_back else _("Undid: {}")
            return [words.format(each) for each in self.original.words]
        unsaid = DecisionKind.MOVE, DecisionKind.PULL
        shown = (each for each in self.decisions if each.kind not in unsaid)
        return list(dict.fromkeys(map(_in_words, shown)))


def _in_words(decision: Decision) -> str:
    kind, subject, value = decision.kind, decision.subject, decision.value
    if kind is DecisionKind.MARK:
        score, _extra, comment = value or [None, None, ""]
        words = _("Marked {question}: {mark}") if score is not None else _("No mark for {question}")
        said = words.format(question=subject.partition("/")[2], mark=show_score(score))
        return f"{said} · {comment}" if comment else said
    if kind is DecisionKind.ACCEPT:
        return _("Accepted the mark, although: {}").format(Note(Code(subject), tuple(value[0])))
    if kind is DecisionKind.ANSWER and subject in ANSWERS:
        return _(ANSWERS[Topic(subject)]).format(_(CHOICES[value]) if value in CHOICES else value)
    if kind is DecisionKind.ANSWER:
        words = _("{file} is the work of {student}") if value else _("{file} is not to be graded")
        return words.format(file=decision.basis, student=value)
    if kind is DecisionKind.SEND:
        platform = subject.partition("/")[0]
        words = _("Packed the feedback") if platform == "feedback" else _("Filled in a {} sheet")
        return words.format(platform.title())
    if kind is DecisionKind.PUSH:
        return _("Pushed marks to {}").format(decision.basis.title())
    if kind is DecisionKind.EXCUSE:
        return _("Excused") if value else _("No longer excused")
    if kind is DecisionKind.ADJUST:
        words = (
            _("Adjusted the total by {:+g}") if subject == BY else _("Gave {:g} for ungraded work")
        )
        return words.format(float(value))
    if kind is DecisionKind.IMPORT:
        words = _("Pulled from {}") if value == DecisionKind.PULL else _("Imported {}")
        return words.format(subject)
    return _setting_in_words(decision)


def _setting_in_words(decision: Decision) -> str:
    file, *keys = json.loads(decision.subject)
    if file != SETTINGS:
        what = _("Rubric of {}, key {}, {}").format(*keys)
    else:
        name = "extensions" if "extensions" in keys[-2:-1] else keys[-1]
        what = _(SETTING_NAMES.get(name, name))
    return _("{}: {} → {}").format(what, _shown(decision.basis), _shown(decision.value))


def _shown(toml: str) -> str:
    """Return a setting's value without its TOML spelling."""
    value = tomllib.loads(f"value = {toml}")["value"] if toml else ""
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else str(value) or "–"


def moves_files(decision: Decision) -> bool:
    """Return whether a decision changed whose work is where."""
    is_owner = decision.subject.startswith(f"{Topic.WHOSE}/")
    return is_owner or decision.kind in (DecisionKind.IMPORT, DecisionKind.MOVE)


def read_history(course: Course, name: str) -> list[Action]:
    """Return an assignment's actions, or with "" the course's, from the latest."""
    if name:
        course.require(name)
    migrate(course)
    with course.transaction() as db:
        return as_actions(Store(db, name).log() if has_tables(db) else [])


def assignment_of(course: Course, number: int) -> str:
    """Return the assignment that an action is about, or "" for the course or for no action."""
    query = select(schema.DECISIONS.c.assignment).where(schema.DECISIONS.c.id == number)
    with course.transaction() as db:
        return (has_tables(db) and number.bit_length() < 63 and db.scalar(query)) or ""


def as_actions(log: list[Decision]) -> list[Action]:
    """Return a log's actions, from the latest."""
    stands = standing(log)
    ids = {each.id for each in stands}
    counts = {each.id for each in {(d.student, d.kind, d.subject): d for d in stands}.values()}
    counts |= {each.id for each in stands if each.kind is DecisionKind.ACCEPT}  # which add up
    counts -= {each.id for each in stands if each.kind is DecisionKind.IMPORT}  # only its moves do
    groups: dict[tuple[str, str], list[Decision]] = {}
    for each in log:
        groups.setdefault((each.made_at, each.made_by), []).append(each)
    actions, by_id = [], dict[int, Action]()
    for decisions in groups.values():
        own, first = {each.id for each in decisions}, decisions[0]
        undid = by_id.get(int(first.subject)) if first.kind is DecisionKind.UNDO else None
        actions.append(Action(decisions, ids.isdisjoint(own), counts.isdisjoint(own), undid))
        by_id |= dict.fromkeys(own, actions[-1])
    return actions[::-1]
