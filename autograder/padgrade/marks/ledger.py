"""What commands do with the store: read a class's marks, and record what came in."""

import contextlib
import getpass
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sqlalchemy import select

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.roster import read_roster
from padgrade.errors import CourseError
from padgrade.formats.files import digest, paths_in
from padgrade.marks import schema
from padgrade.marks.attempts import now, place_incoming, scan_submitted
from padgrade.marks.compute import compute_marks
from padgrade.marks.migration import migrate, migrate_returned_folders
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import Decision, DecisionKind, Facts, Topic, student_id
from padgrade.marks.store import Store, create_tables, has_tables
from padgrade.marks.students import assign_teams, find_members, match_roster, regroup


def load_facts(assignment: Assignment) -> Facts:
    """Return what the store holds, after upgrading a course from an earlier release."""
    migrate(assignment.course)
    with assignment.course.transaction() as db:
        facts = Store(db, assignment.name).load(assignment)
        for id in Store(db, assignment.name).withdrawn_students() if has_tables(db) else []:
            facts.students.pop(id, None)
            facts.in_gradebook.pop(id, None)
    if not assignment.course.database.is_served:
        assignment.course.database.back_up()  # of what was entered in formgrader
    return facts


def class_marks(assignment: Assignment) -> ClassMarks:
    """Return everyone's marks as they stand. Work that is not recorded yet shows as not graded."""
    facts = load_facts(assignment)
    scan_submitted(assignment, facts)
    migrate_returned_folders(assignment, facts)
    _forget_removed(facts, set(map(student_id, assignment.course.students())))
    match_roster(facts, read_roster(assignment.course.settings))
    facts.unmatched = list(paths_in(unmatched_folder(assignment)))
    return compute_marks(assignment, facts)


def unmatched_folder(assignment: Assignment) -> Path:
    """Return where files wait that are tied to no student."""
    return assignment.course.root / "unmatched" / assignment.name


def whose(name: str, data: bytes) -> str:
    """Return the subject of the answer that says whose this file is."""
    return f"{Topic.WHOSE}/{digest({name: data})}"


def is_placed(facts: Facts, name: str, data: bytes) -> bool:
    """Return whether a person has said whose this file is."""
    return bool(facts.decided("", DecisionKind.ANSWER, whose(name, data)))


def _forget_removed(facts: Facts, folders: set[str]) -> None:
    """Leave out whoever is neither in `submitted/` nor one of nbgrader's students any more."""
    present = folders | facts.in_gradebook.keys() | {id for id in facts.files if facts.files[id]}
    for records in (facts.students, facts.attempts, facts.results, facts.files):
        for id in records.keys() - present:
            del records[id]


def graded_assignments(course: Course) -> set[str]:
    """Return the names of the assignments that have results."""
    migrate(course)
    with course.transaction() as db:
        query = select(schema.RESULTS.c.assignment).distinct()
        return set(db.scalars(query)) if has_tables(db) else set()


def write_transaction(assignment: Assignment) -> contextlib.AbstractContextManager[Store]:
    """Give an assignment's store in one transaction, which commits unless the block raises."""
    return writing(assignment.course, assignment.name)


@contextlib.contextmanager
def writing(course: Course, name: str) -> Iterator[Store]:
    """Do the same for an assignment that may not be released, or with "" for the course itself."""
    migrate(course)
    with course.transaction(write=True) as db:
        if not has_tables(db):
            create_tables(db)
        yield Store(db, name)


@contextlib.contextmanager
def recording_attempts(
    assignment: Assignment, new_teams: bool = False, loaded: Facts | None = None
) -> Iterator[Facts]:
    """Yield the facts. On exit, store what is new, and move new files to `submitted/`.

    New attempts are those found in `submitted/`, and those that the block imports. The caller
    holds the course's lock. With `new_teams`, all teams are taken from today's roster. `loaded`
    is what `load_facts` returned, if the caller has read that under the same lock.
    """
    roster, facts = read_roster(assignment.course.settings), loaded or load_facts(assignment)
    students, attempts = dict(facts.students), dict(facts.attempts)
    settled = {id for id in attempts if not facts.attempt(id).is_anonymous}  # in a team or not
    place_incoming(assignment, facts)  # from a command that was killed
    scan_submitted(assignment, facts)
    migrate_returned_folders(assignment, facts)
    match_roster(facts, roster)
    decisions = {id: len(own) for id, own in facts.decisions.items()}
    yield facts

    roster = read_roster(assignment.course.settings)  # which a pull adds to
    match_roster(facts, roster)
    if new_teams:
        regroup(facts, roster)
    assign_teams(facts, roster, newcomers=facts.attempts.keys() - settled)
    authors = (facts.students[id] for id in facts.attempts)
    with write_transaction(assignment) as store:
        store.put(student for student in authors if student != students.get(student.id))
        store.put(
            a for id, own in facts.attempts.items() for a in own if a not in attempts.get(id, [])
        )
        store.put(d for id, own in facts.decisions.items() for d in own[decisions.get(id, 0) :])
    place_incoming(assignment, facts)


def tie_moodles_groups(course: Course) -> None:
    """Tie a new roster to the groups in any worksheet before it. The caller holds the lock."""
    for name in graded_assignments(course):
        with contextlib.suppress(CourseError):  # they then stay groups
            assignment = Assignment.open(course, name)
            facts = load_facts(assignment)
            if any(each.worksheet.members for each in itertools.chain(*facts.attempts.values())):
                with recording_attempts(assignment, loaded=facts):
                    find_members(facts, read_roster(course.settings))


def teams_have_changed(marks: ClassMarks) -> bool:
    """Return whether today's roster would group this assignment's work differently."""
    if (facts := marks.facts).listings:  # whose groups are the platform's
        return False
    today = replace(facts, attempts=dict(facts.attempts))
    regroup(today, read_roster(marks.assignment.course.settings))

    def members(facts: Facts, student: str) -> set[str]:
        team = facts.attempt(student).team
        return {id for id, _name in team.members} if team else set()

    return any(members(facts, student) != members(today, student) for student in facts.attempts)


def signed(decisions: Iterable[Decision], reason: str = "") -> list[Decision]:
    """Return decisions as one action, made now by whoever is running padgrade."""
    user, time = _user(), now()
    return [replace(d, made_by=user, made_at=time, reason=d.reason or reason) for d in decisions]


def _user() -> str:
    with contextlib.suppress(KeyError, OSError, ImportError):  # a container's may have no name
        return getpass.getuser()
    return ""
