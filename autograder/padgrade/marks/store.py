"""Read and write one assignment's records, inside a transaction on the gradebook."""

import itertools
import json
import zlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Table, bindparam, select

from padgrade.course.assignments import Assignment
from padgrade.course.backups import DamagedGradebook
from padgrade.errors import CourseError
from padgrade.marks import schema
from padgrade.marks.gradebook import Gradebook
from padgrade.marks.records import Attempt, Caveat, Decision, Facts, StoredResult, Student, standing
from padgrade.marks.schema import Row

_as_json = json.JSONEncoder(sort_keys=True, default=zlib.crc32).encode


def has_tables(db: Connection) -> bool:
    """Return whether the gradebook has our tables. Some but not all of them is damage."""
    ours = schema.TABLES.tables.keys()
    if not (present := ours & sqlalchemy.inspect(db).get_table_names()):
        return False
    version = db.scalar(select(schema.STORE.c.version)) if schema.STORE.name in present else None
    if isinstance(version, int) and version > schema.VERSION:
        raise CourseError("This course's gradebook is from a later padgrade. Upgrade to read it.")
    if present != ours or version != schema.VERSION:
        problem = f"it lacks {min(ours - present, default='a version')}"
        raise DamagedGradebook(problem, has_tables)
    return True


def create_tables(db: Connection) -> None:
    """Add our tables to the gradebook."""
    schema.TABLES.create_all(db, checkfirst=False)
    db.execute(schema.STORE.insert().values(version=schema.VERSION, revision=0))


class Store:
    """The records of one assignment."""

    def __init__(self, db: Connection, assignment: str) -> None:
        self.db, self.assignment = db, assignment

    def load(self, assignment: Assignment, students: Collection[str] | None = None) -> Facts:
        """Return the facts about these students, or about all, nbgrader's tables included."""
        is_shared = students is None and assignment.course.database.is_served
        facts = self._records(students, is_shared) if has_tables(self.db) else Facts()
        book = Gradebook(self.db, assignment)
        facts.in_gradebook = book.student_names(students)
        for id, name in facts.in_gradebook.items():
            if name or id not in facts.students:
                facts.students[id] = replace(facts.students.get(id, Student(id)), name=name)
        rows = book.rows(students, blank_comments=False)
        facts.entries = book.entries(rows)
        for student, (notebook, id) in itertools.product(rows, book.without_comments):
            entries = facts.entries[student].get(notebook, {})
            mark = facts.last_mark(student, notebook, id)
            if mark and mark.value and id in entries:
                entries[id] = entries[id]._replace(comment=mark.value[2])
        facts.nbgrader_penalties = {id: sum(n.penalty for n in rows[id].values()) for id in rows}
        return facts

    def _records(self, students: Collection[str] | None, is_shared: bool = False) -> Facts:
        facts = Facts()
        for row in self._select(schema.STUDENTS, students):
            facts.students[row["id"]] = schema.from_row(row, Student)
        is_withdrawn = {}
        for row in self._select(schema.ATTEMPTS, students):
            attempt = schema.from_row(row, Attempt)
            is_withdrawn[attempt.student, attempt.number] = attempt.caveat is Caveat.WITHDRAWN
            if attempt.caveat is not Caveat.WITHDRAWN:
                facts.put(attempt)
        for row in self._select(schema.RESULTS, students):
            student = row["student"]
            if (student, row["attempt"]) not in is_withdrawn:
                raise self._damage(f"an attempt of {student} is missing")
            if not is_withdrawn[student, row["attempt"]]:
                result = schema.result_from_row(row, is_shared)
                facts.results.setdefault(student, {})[row["notebook"]] = result
        facts.add_decisions(standing(self.log(students)))
        if students is None:
            facts.last_run = next((row["marks"] for row in self._select(schema.LAST_RUNS)), {})
        return facts

    def withdrawn_students(self) -> set[str]:
        """Return those who are known only by attempts that have been withdrawn."""
        attempts, query = schema.ATTEMPTS.c, select(schema.ATTEMPTS.c.student)
        if not (found := set(self.db.scalars(query.where(attempts.caveat == Caveat.WITHDRAWN)))):
            return found
        return found - set(self.db.scalars(query.where(attempts.caveat != Caveat.WITHDRAWN)))

    def log(self, students: Collection[str] | None = None) -> list[Decision]:
        """Return the decisions about these students or about all, undone ones too, in order."""
        return [schema.from_row(row, Decision) for row in self._select(schema.DECISIONS, students)]

    def put_last_run(self, marks: dict[str, Any]) -> None:
        """Store the marks that this `grade` reported."""
        self._write(schema.LAST_RUNS, [{"assignment": self.assignment, "marks": marks}])

    def put_results(self, results: dict[str, dict[str, StoredResult]]) -> None:
        """Store results, given by student and then by notebook, in place of the earlier ones."""
        rows = [
            {"assignment": self.assignment, "student": student, "notebook": name}
            | schema.result_to_row(result)
            for student, notebooks in results.items()
            for name, result in notebooks.items()
        ]
        self._write(schema.RESULTS, rows)

    def put(self, records: Iterable[Student | Attempt | Decision]) -> None:
        """Store records. Decisions add up, and any other replaces the one with its key."""
        for kind, run in itertools.groupby(records, type):
            table = schema.TABLE_OF[kind]
            self._write(table, [schema.to_row(table, record, self.assignment) for record in run])
            self.db.execute(schema.STORE.update().values(revision=schema.STORE.c.revision + 1))

    def _write(self, table: Table, rows: list[Row]) -> None:
        if not rows:
            return
        if table is not schema.DECISIONS:
            same_key = (column == bindparam(column.key) for column in table.primary_key)
            self.db.execute(table.delete().where(*same_key), rows)
        self.db.execute(table.insert(), [row | {"checksum": _checksum(table, row)} for row in rows])

    def _select(self, table: Table, students: Collection[str] | None = None) -> list[Row]:
        query = select(table).order_by(*table.primary_key)
        if "assignment" in table.c:
            query = query.where(table.c.assignment == self.assignment)
        if students is not None:
            query = query.where(table.c["student" if "student" in table.c else "id"].in_(students))
        keys = [str(column.key) for column in table.columns]
        try:
            rows = [dict(zip(keys, row, strict=True)) for row in self.db.execute(query).all()]
        except (ValueError, TypeError):  # a column that is no longer JSON, or no longer bytes
            raise self._damage(f"a row of {table.name} is unreadable") from None
        if any(row["checksum"] != _checksum(table, row) for row in rows):
            raise self._damage(f"a row of {table.name} has been altered")
        return rows

    def _damage(self, problem: str) -> DamagedGradebook:
        def read_again(db: Connection) -> object:
            return has_tables(db) and Store(db, self.assignment)._records(None)

        return DamagedGradebook(f"in {self.assignment}, {problem}", read_again)


def _checksum(table: Table, row: Row) -> int:
    values = [row[key] for key in schema.fields(table)]
    return zlib.crc32(_as_json(values).encode())
