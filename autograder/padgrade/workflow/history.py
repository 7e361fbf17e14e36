"""What people have decided, as actions that can be read and undone."""

import contextlib
import itertools
import json
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import tomlkit
from sqlalchemy import select

from padgrade.course.assignments import Assignment
from padgrade.course.folder import SETTINGS, Course
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.formats.notes import Code, Note
from padgrade.formats.text import read_text
from padgrade.lms.answering import return_to_unmatched
from padgrade.marks import flags, ledger, schema
from padgrade.marks.attempts import keep_only
from padgrade.marks.deciding import Conflict
from padgrade.marks.gradebook import Gradebook
from padgrade.marks.migration import migrate
from padgrade.marks.model import show_score
from padgrade.marks.records import (
    BY,
    Attempt,
    Basis,
    Decision,
    DecisionKind,
    Facts,
    Topic,
    standing,
)
from padgrade.marks.store import Store, has_tables
from padgrade.reports.marking.answers import written_questions
from padgrade.reports.marking.rubrics import load_rubrics
from padgrade.workflow.settings import edited, follow_rubric, write_settings
from padlib.language import N_, _

ANSWERS = {
    Topic.GROUPS: N_("Group work: {}"),
    Topic.ATTEMPT: N_("The attempt that counts: {}"),
    Topic.LATE: N_("Days to count for each of Canvas's late flags: {}"),
    Topic.COPY: N_("The copy that counts: {}"),
    Topic.DAYS: N_("Days late: {}"),
    Topic.WHOSE: N_("Files are named as for: {}"),
}
CHOICES = {
    "yes": N_("yes"),
    "no": N_("no"),
    "keep": N_("the one that did"),
    "other": N_("the other one"),
    "none": N_("none"),
    "platform": N_("whatever Canvas's own late policy says"),
}
SETTING_NAMES = {
    "due": N_("Due"),
    "extensions": N_("Extension"),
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
    def students(self) -> list[str]:
        """Whom it is about."""
        return list(dict.fromkeys(each.student for each in self.decisions if each.student))

    @property
    def moves_files(self) -> bool:
        """Whether it changed whose work is where."""
        return any(map(_moves_files, self.decisions))

    @property
    def can_be_undone(self) -> bool:
        """Files that were put back are moved again by a new answer, and not by an undoing."""
        return not (self.is_undone or self.is_replaced or (self.undid and self.undid.moves_files))

    def time(self, course: Course) -> str:
        """Return when it was made, on the course's clock or else on this machine's."""
        time = self.first.made_at and datetime.fromisoformat(self.first.made_at)
        return f"{time.astimezone(course.settings.zone):%Y-%m-%d %H:%M}" if time else ""

    @property
    def words(self) -> list[str]:
        """What was decided, with each different thing once."""
        if self.undid:
            first, is_undoing = self.undid, True
            while first.undid:
                first, is_undoing = first.undid, not is_undoing
            words = _("Undid: {}") if is_undoing else _("Brought back: {}")
            return [words.format(each) for each in first.words]
        shown = (each for each in self.decisions if each.kind is not DecisionKind.MOVE)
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
        return _(ANSWERS[Topic(subject)]).format(
            _(CHOICES.get(value, value)) if subject != Topic.COPY else value
        )
    if kind is DecisionKind.ANSWER:
        words = _("{file} is the work of {student}") if value else _("{file} is not to be graded")
        return words.format(file=decision.basis, student=value)
    if kind is DecisionKind.SEND:
        platform = subject.partition("/")[0]
        words = _("Packed the feedback") if platform == "feedback" else _("Filled in a {} sheet")
        return words.format(platform.title())
    if kind is DecisionKind.EXCUSE:
        return _("Excused") if value else _("No longer excused")
    if kind is DecisionKind.ADJUST:
        words = _("Adjusted the total by {:+g}") if subject == BY else _("Gave a total of {:g}")
        return words.format(float(value))
    if kind is DecisionKind.IMPORT:
        return _("Imported {}").format(subject)
    file, *keys = json.loads(subject)
    if file != SETTINGS:
        what = _("Rubric of {}, key {}, {}").format(*keys)
    else:
        name = "extensions" if "extensions" in keys[-2:-1] else keys[-1]
        what = _(SETTING_NAMES.get(name, name))
    return _("{}: {} → {}").format(what, _shown(decision.basis), _shown(value))


def _shown(toml: str) -> str:
    """Return a setting's value without its TOML spelling."""
    value = tomllib.loads(f"value = {toml}")["value"] if toml else ""
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else str(value) or "–"


def _moves_files(decision: Decision) -> bool:
    return decision.kind in (DecisionKind.IMPORT, DecisionKind.MOVE) or decision.subject.startswith(
        f"{Topic.WHOSE}/"
    )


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


def undo(
    course: Course, name: str, number: int, reason: str, if_busy: Callable[[], object]
) -> Action:
    """Take an action back, and return it. What was decided later stands."""
    actions = {each.first.id: each for each in read_history(course, name)}
    if not (action := actions.get(number)):
        raise CourseError(f"There is no action {number}. To list them: padgrade history ASSIGNMENT")
    if not action.can_be_undone:
        raise Conflict(_("That has been undone or replaced already. Decide it anew."))
    undoings = (
        Decision(each.student, DecisionKind.UNDO, str(each.id), "") for each in action.decisions
    )
    pairs = list(zip(action.decisions, ledger.signed(undoings, reason), strict=True))
    if action.moves_files:
        with course.lock(if_busy):
            _move_back(Assignment.open(course, name), [p for p in pairs if _moves_files(p[0])])

    has_marks = any(each.kind is DecisionKind.MARK for each in action.decisions)
    assignment = None
    with contextlib.suppress(*[] if has_marks else [CourseError]):  # a due time needs no release
        assignment = Assignment.open(course, name)
    with ledger.writing(course, name) as store:
        before = {each.id: each for each in standing(store.log())}
        rest = [undoing for each, undoing in pairs if each.id in before]
        _take_back(course, assignment, store, before, rest)
    return action


def _move_back(assignment: Assignment, pairs: list[tuple[Decision, Decision]]) -> None:
    """Put attempts and unmatched files as they were, and store those decisions' undoings."""
    moves = [each for each, _undoing in pairs if each.kind is DecisionKind.MOVE]
    with ledger.recording_attempts(assignment) as facts:
        kept = {move.student: _attempts_before(facts, move) for move in moves}
        for student, attempts in kept.items():
            keep_only(assignment, facts, student, attempts)
        for decision, undoing in pairs:
            if decision.kind is DecisionKind.ANSWER:
                return_to_unmatched(assignment, decision)
            facts.decisions.setdefault(undoing.student, []).append(undoing)


def _attempts_before(facts: Facts, move: Decision) -> list[Attempt]:
    others = [a for a in facts.attempts.get(move.student, []) if a.number not in move.basis]
    latest = facts.latest(move.student, DecisionKind.MOVE)
    if not latest or latest.id != move.id or any(a.imported_at > move.made_at for a in others):
        words = _("The attempts of {student} have changed since. Choose the one that counts anew.")
        raise Conflict(words.format(student=move.student))
    old = (schema.from_row(dict(row), Attempt) for row in move.value)
    return list({each.number: each for each in itertools.chain(others, old)}.values())


def _take_back(
    course: Course,
    assignment: Assignment | None,
    store: Store,
    before: dict[int, Decision],
    undoings: list[Decision],
) -> None:
    """Store undoings, and bring nbgrader's tables and the files into line with what now stands."""
    facts = store.load(assignment) if assignment else Facts()
    store.put(undoings)
    after = {each.id: each for each in standing(store.log())}
    changed = [(before | after)[id] for id in sorted(before.keys() ^ after.keys())]
    texts = _restored_files(course, [d for d in changed if d.kind is DecisionKind.SET], after)
    marks = [each for each in changed if each.kind is DecisionKind.MARK]
    if assignment and marks:
        _restore_marks(store, assignment, facts, marks, after)
    if SETTINGS in texts:
        write_settings(course, store, texts.pop(SETTINGS))
    if assignment and (texts or marks):
        followed = _follow_rubrics(store, assignment, texts, {each.student for each in marks})
        store.put(
            [replace(d, made_by=undoings[0].made_by, made_at=undoings[0].made_at) for d in followed]
        )


def _follow_rubrics(
    store: Store, assignment: Assignment, texts: dict[str, str], students: set[str]
) -> Iterator[Decision]:
    """Write any rubric that is put back. Marks that it gave, or that came back, then go by it."""
    questions = written_questions(assignment, with_tests=True)
    old = load_rubrics(assignment, questions)[0]
    for file, text in texts.items():
        atomic_write(assignment.course.root / file, text)
    new = load_rubrics(assignment, questions)[0]
    for each in questions:
        lines = {
            key: line for key, line in new[each.name].items() if line != old[each.name].get(key)
        }
        yield from follow_rubric(
            store,
            assignment,
            each,
            old[each.name],
            lines or new[each.name],
            None if lines else students,
        )


def _restored_files(
    course: Course, sets: list[Decision], stands: dict[int, Decision]
) -> dict[str, str]:
    """Return the text of each file with these settings put back, or set again if they now stand."""
    texts: dict[str, str] = {}
    for decision in sets:
        file, *keys = json.loads(decision.subject)
        was, wanted = decision.value, decision.basis
        was, wanted = (wanted, was) if decision.id in stands else (was, wanted)
        value = tomlkit.value(wanted) if wanted else None
        text = texts.get(file) or read_text(course.root / file)
        texts[file], changes = edited(text, file, {tuple(keys): value})
        if any(each.basis != was for each in changes):
            words = _("{setting} has been changed since, in {file}. Set it anew.")
            raise Conflict(words.format(setting=keys[-1], file=file))
    return texts


def _restore_marks(
    store: Store,
    assignment: Assignment,
    facts: Facts,
    marks: list[Decision],
    stands: dict[int, Decision],
) -> None:
    """Enter in nbgrader's tables the marks that now count, but over none made in formgrader."""
    latest = {(d.student, d.subject): d for d in stands.values() if d.kind is DecisionKind.MARK}
    entries = {}
    for student, subject in {(each.student, each.subject) for each in marks}:
        notebook, _slash, id = subject.partition("/")
        entry = facts.entries.get(student, {}).get(notebook, {}).get(id)
        was, now = facts.last_mark(student, notebook, id), latest.get((student, subject))
        if entry is None or entry.by_hand != (was.value if was else []):
            continue
        manual, extra, comment = (now and now.value) or [None, None, ""]
        entry = entry._replace(manual=manual, extra=extra, comment=comment)
        stored = facts.results.get(student, {}).get(notebook)
        is_outdated = now and (
            not stored or flags.has_changed(Basis(*now.basis), stored.basis(id), entry)
        )
        is_unmarked = manual is None and entry.auto is None
        entries[student, notebook, id] = entry._replace(
            needs_marking=bool(is_outdated) or is_unmarked
        )
    Gradebook(store.db, assignment).write_entries(entries)
