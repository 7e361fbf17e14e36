"""Our tables in the gradebook, and how a record becomes a row.

A column's name, and a key inside a JSON column, is stored and so never changes. Its `key`, or the
right-hand side of a dict here, is the record's field, which may be renamed freely. Any other change
needs a new `VERSION`, and a step in `migration`.
"""

import functools
import json
import zlib
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text

from padgrade.course.database import parse_json
from padgrade.errors import writable
from padgrade.marks.records import Attempt, Decision, Stamp, StoredResult, Student, Worksheet

VERSION = 3  # versions 1 and 2 kept these facts in files beside the gradebook
NAME = sa.String(255)
TABLES = sa.MetaData()
Row = dict[str, Any]  # by the columns' keys
Record = TypeVar("Record")


def _column(name: str, kind: Any, field: str = "", is_key: bool = False) -> Column[Any]:
    return Column(name, kind, key=field or name, primary_key=is_key, nullable=False)


def _records(name: str, *columns: Column[Any]) -> Table:
    """Declare a table whose rows each have a checksum, so that damage never reads as a value."""
    return Table(name, TABLES, *columns, _column("checksum", BigInteger))


STORE = Table(
    "padgrade_store",
    TABLES,
    _column("version", Integer),
    _column("revision", Integer),  # counts the writes of facts that grading cannot rebuild
)
STUDENTS = _records(
    "padgrade_student",
    _column("id", NAME, is_key=True),
    _column("name", Text),
    _column("roster_id", Text),
    _column("aliases", JSON, "other_ids"),
)
ATTEMPTS = _records(
    "padgrade_attempt",
    _column("assignment", NAME, is_key=True),
    _column("student", NAME, is_key=True),
    _column("number", Integer, is_key=True),
    _column("precedence", Integer, "rank"),
    _column("digest", Text),
    _column("imported_at", Text),
    _column("downloaded_at", Text),
    _column("unpack_error", Text),
    _column("substitute", Text, "caveat"),
    _column("team", JSON),
    _column("source", Text, "platform"),
    _column("source_id", Text, "platform_id"),
    _column("source_name", Text, "name"),
    _column("source_title", Text, "title"),
    _column("source_order", BigInteger, "order"),
    _column("attachment", BigInteger),
    _column("attachment_name", Text),
    _column("handed_in_at", Text, "time"),
    _column("timestamp_text", Text, "timestamp"),
    _column("flagged_late", sa.Boolean, "is_flagged_late"),
    _column("worksheet", JSON),
)
RESULTS = _records(
    "padgrade_result",
    _column("assignment", NAME, is_key=True),
    _column("student", NAME, is_key=True),
    _column("notebook", NAME, is_key=True),
    _column("attempt", Integer),
    _column("files_digest", Text, "files"),
    _column("tests_digest", Text, "tests"),
    _column("grader", Text),
    _column("details", sa.LargeBinary(2**28)),  # compressed JSON
)
DECISIONS = _records(
    "padgrade_decision",
    Column("id", Integer, primary_key=True),
    _column("assignment", NAME),
    _column("student", NAME),
    _column("kind", Text),
    _column("subject", Text),
    _column("value", JSON),  # never a bare number, which SQLite would store as another
    _column("basis", JSON),
    _column("made_by", Text),
    _column("made_at", Text),
    _column("reason", Text),
)
LAST_RUNS = _records(  # the marks at the last `grade`, to say which have moved since
    "padgrade_last_run",
    _column("assignment", NAME, is_key=True),
    _column("marks", JSON),
)

TABLE_OF = {Student: STUDENTS, Attempt: ATTEMPTS, Decision: DECISIONS}

TEAM = {"name": "name", "members": "members"}
WORKSHEET = {
    "time": "time",
    "unread_time": "unreadable_time",
    "later_time": "later_time",
    "due": "due",
    "unread_due": "unreadable_due",
    "is_draft": "is_draft",
    "members": "members",
    "authors": "authors",  # each is [name, email, has a namesake]
    "hours_late": "hours_late",
    "is_removed": "is_removed",
    "times": "times",
    "uploads": "uploads",
}
NO_WORKSHEET = {key: getattr(Worksheet(), field) for key, field in WORKSHEET.items()}
DETAILS = {
    "points": "points",
    "answers": "answers",  # each is [cell type, text] and, from a module, [file, first line]
    "untouched": "untouched",
    "contexts": "contexts",
    "views": "views",
    "result": "result",
}
RESULT = {
    "state": "state",
    "language": "language",
    "notes": "notes",  # each is [code, arguments, file, grade ids]
    "verdicts": "verdicts",
    "beside": "beside",
    "variant": "variant",
}
VARIANT = {"package": "package", "data": "data"}
VERDICT = {
    "name": "name",
    "state": "state",
    "share": "share",
    "headline": "headline",
    "mistake": "mistake",
    "evidence": "evidence",
    "advice": "advice",
    "groups": "groups",
    "latex": "latex",
    "picture": "picture",
    "follows": "follows",
    "trick": "trick",
    "error": "error",
    "to_draw": "to_draw",
    "findings": "findings",
}
FINDING = {
    "kind": "kind",
    "topic": "topic",
    "text": "text",
    "line": "line",
    "mends": "is_fix",
    "has_own_case": "has_own_case",
}


@functools.cache
def fields(table: Table) -> list[str]:
    """Return the keys of the columns that hold a record."""
    return [str(c.key) for c in table.columns if c is not DECISIONS.c.id and c.key != "checksum"]


def to_row(table: Table, record: object, assignment: str) -> Row:
    """Return the row for a student, an attempt or a decision."""
    values = msgspec.to_builtins(record) | {"assignment": assignment}
    if table is ATTEMPTS:
        values["team"] = _stored(values["team"], TEAM)
        values["worksheet"] = _stored(values["worksheet"], WORKSHEET)
    row = {key: values[key] for key in fields(table)}
    return {key: writable(value) if isinstance(value, str) else value for key, value in row.items()}


def from_row(row: Row, kind: type[Record]) -> Record:
    """Return the record in a row."""
    if kind is Attempt:
        row["team"] = _loaded(row["team"], TEAM)
        row["worksheet"] = _loaded(NO_WORKSHEET | row["worksheet"], WORKSHEET)
    return msgspec.convert(row, kind)


def result_to_row(stored: StoredResult) -> Row:
    """Return a result's columns, apart from those that say whose it is."""
    details = _stored(vars(stored), DETAILS)
    details["answers"] = {
        id: [each if each.file else each[:2] for each in own] for id, own in stored.answers.items()
    }
    result = details["result"] = msgspec.to_builtins(_stored(vars(stored.result), RESULT))
    result["notes"] = [note[:4] for note in result["notes"]]
    result["variant"] = _stored(result["variant"], VARIANT)
    for grade_id, verdict in result["verdicts"].items():
        verdict["findings"] = [_stored(finding, FINDING) for finding in verdict["findings"]]
        result["verdicts"][grade_id] = _stored(verdict, VERDICT)
    files, tests, grader = stored.stamp
    packed = zlib.compress(json.dumps(details).encode())
    return {
        "attempt": stored.attempt,
        "files": files,
        "tests": tests,
        "grader": grader,
        "details": packed,
    }


def result_from_row(row: Row, is_shared: bool = False) -> StoredResult:
    """Return the result in a row. One that `is_shared` is cached, and so must not be changed."""
    stamp = Stamp(row["files"], row["tests"], row["grader"])
    return (_unpack if is_shared else _unpack.__wrapped__)(row["details"], row["attempt"], stamp)


@functools.lru_cache(5000)
def _unpack(packed: bytes, attempt: int, stamp: Stamp) -> StoredResult:
    return result_from_details(parse_json(zlib.decompress(packed)), attempt, stamp)


def result_from_details(details: Row, attempt: int, stamp: Stamp) -> StoredResult:
    """Return a result from the JSON in its `details` column."""
    details = _loaded(details, DETAILS)
    stored = details["result"]
    stored["variant"] = _loaded(stored["variant"], VARIANT)
    for grade_id, verdict in stored["verdicts"].items():
        verdict["findings"] = [_loaded(finding, FINDING) for finding in verdict["findings"]]
        stored["verdicts"][grade_id] = _loaded(verdict, VERDICT)
    details["result"] = _loaded(stored, RESULT)
    return msgspec.convert(details | {"attempt": attempt, "stamp": stamp}, StoredResult)


def _stored(fields: Any, names: Mapping[str, str]) -> Any:
    return fields and {key: fields[field] for key, field in names.items()}


def _loaded(stored: Any, names: Mapping[str, str]) -> Any:
    return None if stored is None else {field: stored[key] for key, field in names.items()}
