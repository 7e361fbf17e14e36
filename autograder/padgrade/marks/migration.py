"""Move a course of format 1 or 2, which kept its facts in files, into the gradebook's tables.

It takes a backup, and then stores everything in one transaction, so a kill leaves the course as it
was. What the old release worked out at each command is recorded as it reads today: teams, times
and cleared flags. The old files stay where they are.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, inspect

from padgrade.course import staging
from padgrade.course.assignments import Assignment
from padgrade.course.backups import FORMAT_2_COPY
from padgrade.course.folder import Course
from padgrade.course.roster import Roster, read_roster
from padgrade.errors import CourseError
from padgrade.formats.cells import Json
from padgrade.formats.files import atomic_write, digest
from padgrade.formats.notes import Code, Note
from padgrade.marks import flags, schema
from padgrade.marks.attempts import TIMESTAMP, now, timestamp_in, with_timestamp
from padgrade.marks.compute import compute_marks
from padgrade.marks.lateness import days_answer, time_attempt
from padgrade.marks.records import (
    Attempt,
    Decision,
    DecisionKind,
    Facts,
    Platform,
    Stamp,
    StoredResult,
    Topic,
    folder_name,
    student_id,
)
from padgrade.marks.store import Store, create_tables, has_tables
from padgrade.marks.students import assign_teams, match_roster
from padlib.language import _, use_locale

ORIGIN, WORKSHEET = ".origin.json", ".worksheet.json"
OLD_NOTES = Path(__file__).with_name("old_notes.json")  # each note's code, by its old sentence
OLD_PACKAGE = "padding"  # the entry point of the only course package that had variants
DAMAGE = (ValueError, KeyError, TypeError, AttributeError)
AUTHOR = "an earlier release"
MIN_INDIVIDUAL = 6  # with so many hand-ins unlike a partner's, most of a class had no group work
MOST_ORDERS = 720  # of a group's members: all of them, for up to six

# What a field was, in a file from before it was added.
OLD_ORIGIN: Json = dict.fromkeys(["platform", "key", "name", "title", "time", "fetched"], "")
OLD_ORIGIN |= dict.fromkeys(["digest", "problem", "stand_in", "attachment_name"], "")
OLD_ORIGIN |= {"order": 0, "flagged": False, "attachment": 0}
OLD_VERDICT: Json = {"state": "judged", "error": "", "to_draw": None, "findings": []}
FORMAT_1_STATES = {"not attempted yet": "not_attempted", "did not finish": "did_not_finish"}


def migrate(course: Course) -> None:
    """Upgrade the course if it is from an earlier release."""
    with course.transaction() as db:
        if has_tables(db):
            return
    origins = course.path("submitted").rglob(ORIGIN)
    if not (any(course.root.glob("results/*/")) or any(origins)):
        return
    if not os.access(course.root, os.W_OK):
        raise CourseError(
            f"{course.root} is from an earlier release, and is read-only, so it cannot be "
            "upgraded. Copy it to a folder that you can write to, and use the copy."
        )

    if (backups := course.database.backups) and backups.gradebook.exists():
        backups.keep_before_upgrade()
    roster = read_roster(course.settings)
    graded = {path.name for path in course.root.glob("results/*") if path.is_dir()}
    names = sorted({*course.assignments(), *graded})
    assignments = [_released(course, name) for name in names if name in graded]
    with course.transaction(write=True) as db:
        if has_tables(db):  # another command got there first
            return
        create_tables(db)
        for name in names:
            _migrate_assignment(Store(db, name), course, roster)
        for assignment in filter(None, assignments):
            store = Store(db, assignment.name)
            answers = _old_answers(store, assignment, roster)
            store.put([replace(each, made_by=AUTHOR, made_at=now()) for each in answers])
            store.put(_cleared_flags(store, assignment, roster))
        if FORMAT_2_COPY in inspect(db).get_table_names():
            db.exec_driver_sql(f"drop table {FORMAT_2_COPY}")
        else:  # so that a backup with older tests is noticed, if one is restored
            for name in names:
                release = course.path("release", name)
                if release.is_dir() and not (release / staging.STAMP).exists():
                    staging.write_stamp(release, staging.stored_cells(db, name))
    course.database.back_up()
    print(f"Upgraded {course.root}, with no mark changed.", file=sys.stderr)


def _released(course: Course, name: str) -> Assignment | None:
    """Return an assignment, or None if it cannot be opened and has no cleared flags to lose."""
    try:
        return Assignment.open(course, name)
    except CourseError:
        if _cleared_path(course, name).exists():
            raise
        return None


def migrate_returned_folders(assignment: Assignment, facts: Facts) -> None:
    """Add what an old release knew of work that was out of `submitted/` during the upgrade."""
    for attempt in map(facts.attempt, list(facts.attempts)):
        if attempt.platform is not Platform.NONE:
            continue
        folder = folder_name(attempt.student)
        path = assignment.path("submitted", folder)
        if os.access(f"{path}/{ORIGIN}", os.F_OK):  # false too in a folder that it may not open
            old = _old_attempt(path, folder)
            facts.put(replace(old, number=attempt.number, rank=attempt.rank, team=attempt.team))


def _migrate_assignment(store: Store, course: Course, roster: Roster) -> None:
    name, facts = store.assignment, Facts()
    results = _old_results(store.db, course, name)
    for folder in sorted({*course.students(), *results}):
        notebooks, student = results.get(folder, {}), student_id(folder)
        for attempt in _old_attempts(course, name, folder, notebooks):
            facts.put(attempt)
        number = facts.attempt(student).number
        try:
            facts.results[student] = {n: _old_result(notebooks[n], number) for n in notebooks}
            store.put(d for n in notebooks for d in _old_marks(student, n, notebooks[n]))
        except DAMAGE:
            raise _damaged(course.root / "results" / name / f"{folder}.json") from None
        for notebook in notebooks:
            _keep_cells(course, name, folder, notebook)

    match_roster(facts, roster)
    assign_teams(facts, roster, newcomers=facts.attempts)
    store.put(facts.students[id] for id in facts.attempts)
    store.put(attempt for own in facts.attempts.values() for attempt in own)
    store.put_results(facts.results)
    if last := _read(course.root / "results" / f"{name}.last.json"):
        store.put_last_run(last["students"])


def _read(path: Path) -> Json:
    """Return an old record, or nothing if there is no such file."""
    if not path.is_file():
        return {}
    try:
        content = dict(json.loads(path.read_bytes()))
        if content["format"] <= 2:
            return content
    except DAMAGE:
        pass
    raise _damaged(path)


def _damaged(path: Path) -> CourseError:
    return CourseError(
        f"{path} is damaged, so this course could not be upgraded, and is as it was. Restore that "
        "file from your own backup. Or delete it, and then import and grade that work again."
    )


def _old_attempts(course: Course, name: str, folder: str, results: Json) -> Iterator[Attempt]:
    """Yield a student's earlier attempts, and then the one that counts."""
    archive = (course.root / "attempts" / folder / name).glob("*")
    earlier = {int(path.name): path for path in archive if path.name.isdecimal()}
    for number, path in earlier.items():
        yield replace(_old_attempt(path, folder), number=number)

    submitted = course.path("submitted", name, folder)
    if results or (submitted / ORIGIN).exists():
        attempt = _old_attempt(submitted, folder)
        graded = next((notebook["stamp"][0] for notebook in results.values()), "")
        number = max(earlier, default=0) + 1
        yield replace(attempt, number=number, rank=1, digest=attempt.digest or graded)


def _old_attempt(path: Path, folder: str) -> Attempt:
    origin = OLD_ORIGIN | _read(path / ORIGIN)
    row = {
        "student": student_id(folder),
        "digest": origin["digest"],
        "imported_at": origin["fetched"] or now(),
        "downloaded_at": origin["fetched"],
        "unpack_error": origin["problem"],
        "caveat": origin["stand_in"],
        "team": None,
        "platform": origin["platform"],
        "platform_id": origin["key"],
        "name": origin["name"],
        "title": origin["title"],
        "order": origin["order"],
        "attachment": origin["attachment"],
        "attachment_name": origin["attachment_name"],
        "is_flagged_late": origin["flagged"],
        "worksheet": _read(path / WORKSHEET),
    }
    try:
        attempt = schema.from_row(row, Attempt)
    except DAMAGE:
        raise _damaged(path / ORIGIN) from None
    if (path / TIMESTAMP).is_file():
        timestamp = timestamp_in({TIMESTAMP: (path / TIMESTAMP).read_bytes()})
        attempt = with_timestamp(attempt, timestamp)
    return replace(attempt, time=origin["time"] or attempt.time)


def _old_results(db: Connection, course: Course, name: str) -> dict[str, Json]:
    """Return each student's results by notebook, under the name of their folder."""
    paths = (course.root / "results" / name).glob("[!.]*.json")
    found = {path.stem: _read(path) for path in paths}
    if FORMAT_2_COPY in inspect(db).get_table_names():  # a restored copy has what its markers saw
        for assignment, student, packed in db.exec_driver_sql(f"select * from {FORMAT_2_COPY}"):
            if assignment == name and student in found:
                found[student] = json.loads(zlib.decompress(packed))
    return {folder: content.get("notebooks", {}) for folder, content in found.items()}


def _old_result(old: Json, attempt: int) -> StoredResult:
    result, codes = old["result"], _old_codes()
    notes: list[list[Any]] = []
    for template, values, weight, about, *rest in result["notes"]:
        code = Code(codes[template])
        if code is Code.ANSWER_MISSING and weight == "doubt":
            code = Code.MANUAL_ANSWER_MISSING
        notes.append([code, values, about, rest[1] if rest else []])

    verdicts = {id: OLD_VERDICT | verdict for id, verdict in result["verdicts"].items()}
    with use_locale(result["language"]):  # format 1 kept two states as English headlines
        for verdict in (v for v in verdicts.values() if v["headline"] in FORMAT_1_STATES):
            headline = verdict["headline"]
            verdict.update(state=FORMAT_1_STATES[headline], headline=_(headline))

    variant = {"package": OLD_PACKAGE, "data": result["own"]} if result.get("own") else None
    result = {"beside": {}, **result, "notes": notes, "verdicts": verdicts, "variant": variant}
    details = {"contexts": {}, "views": {}, **old, "result": result}
    files, tests, grader = old["stamp"][:3]
    if not re.fullmatch(r"[0-9a-f]{64}", files):  # it held the reason why there were no files
        files = notes[0][0]
    return schema.result_from_details(details, attempt, Stamp(files, tests, grader))


def _old_marks(student: str, notebook: str, old: Json) -> Iterator[Decision]:
    """Yield a decision for each manual mark that was made on other work than this result's."""
    marked_on, outdated = old.get("marked_on", {}), old.get("outdated", {})
    for id in outdated if old["result"]["state"] == "ran" else marked_on:
        value, basis = outdated.get(id, []), marked_on.get(id, flags.UNKNOWN_BASIS)
        yield Decision(student, DecisionKind.MARK, f"{notebook}/{id}", value, basis, AUTHOR, now())


def _keep_cells(course: Course, name: str, folder: str, notebook: str) -> None:
    """Add to a graded notebook's metadata what only format 2's second copy of its cells had."""
    cells = _read(course.root / "results" / name / "cells" / notebook / f"{folder}.json")
    path = course.path("autograded", name, folder) / f"{notebook}.ipynb"
    with contextlib.suppress(FileNotFoundError, *DAMAGE):  # `grade` writes it again
        graded, is_changed = json.loads(path.read_bytes()), False
        for shown, cell in zip(graded["cells"], cells["cells"], strict=True):
            if cell["is_spare"] or cell["source"] != shown["source"]:
                shown["metadata"]["padgrade"] = {key: cell[key] for key in ("source", "is_spare")}
                is_changed = True
        if is_changed:
            atomic_write(path, json.dumps(graded))


def _old_answers(store: Store, assignment: Assignment, roster: Roster) -> Iterator[Decision]:
    """Yield, as answers, what the old release took for granted about groups and Canvas's flags."""
    facts = store.load(assignment)
    match_roster(facts, roster)
    work = defaultdict(list)
    for student, results in facts.results.items():
        if team := facts.attempt(student).team:
            work[team].append(repr([each.answers for each in results.values()]))
    if work:
        apart = sum(len(own) for own in work.values() if len(set(own)) > 1)
        members = sum(len(team.members) for team in work)
        is_individual = apart >= MIN_INDIVIDUAL and 2 * apart > members
        yield Decision("", DecisionKind.ANSWER, Topic.GROUPS, "no" if is_individual else "yes")

    if flagged := [id for id in facts.attempts if facts.attempt(id).is_flagged_late]:
        days = assignment.course.settings.late.flagged_days
        yield Decision("", DecisionKind.ANSWER, Topic.LATE, "1" if days is None else f"{days:g}")
    for student in flagged:
        team = facts.attempt(student).team
        partners = [id for id, _name in team.members] if team else []
        found = time_attempt(assignment, facts, student, partners)
        if not found.handed_in and assignment.policy.extensions.keys() & found.names:
            yield days_answer(found, 0)


def _cleared_path(course: Course, name: str) -> Path:
    return course.root / "resolved" / f"{name}.json"


def _cleared_flags(store: Store, assignment: Assignment, roster: Roster) -> Iterator[Decision]:
    """Yield a decision for each flag that was cleared. Only a digest of each was kept."""
    cleared = _read(_cleared_path(assignment.course, assignment.name)).get("students", {})
    if not cleared:
        return
    facts = store.load(assignment)
    match_roster(facts, roster)
    for student, notebooks in facts.results.items():  # as if nothing had changed since grading
        for name, stored in notebooks.items():
            stamp = stored.stamp._replace(tests=assignment.tests.get(name, ""))
            notebooks[name] = replace(stored, stamp=stamp)
            if assignment.path("submitted", folder_name(student)).is_dir():
                facts.files[student] = stamp.files

    for marks in compute_marks(assignment, facts).students:
        for _notes, flag, held in flags.open_flags(marks):
            decision = flags.acceptance(marks, flag, held)
            if any(key in cleared.get(marks.id, []) for key in _old_keys(flag, decision.basis)):
                yield replace(decision, made_by=AUTHOR, made_at=now())


def _old_keys(flag: Note, basis: Json) -> Iterator[str]:
    """Yield each digest by which format 2 may have known a flag."""
    code = Code.ANSWER_MISSING if flag.code is Code.MANUAL_ANSWER_MISSING else flag.code
    for template in (template for template, its_code in _old_codes().items() if its_code == code):
        wordings = [(template, flag.args)]
        if code in (Code.ID_SHARED, Code.OWN_ID_SHARED):  # its first words were an argument
            whose, rest = template.split(",", 1)
            wordings = [(f"{{}},{rest}", (whose, *flag.args))]
        elif code is Code.GROUP_DIFFERS:  # its members were in no fixed order
            group, members = flag.args
            orders = itertools.islice(itertools.permutations(members.split(", ")), MOST_ORDERS)
            wordings = [(template, (group, ", ".join(order))) for order in orders]
        for wording in wordings:
            facts = [*wording, flag.holds, basis["files"], basis["marks"]]
            yield digest({"": json.dumps(facts).encode()})


@functools.cache
def _old_codes() -> dict[str, str]:
    return dict(json.loads(OLD_NOTES.read_bytes()))
