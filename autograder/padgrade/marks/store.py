"""Read and write one assignment's records, inside a transaction on the gradebook."""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Table, bindparam, select

from padgrade.course.assignments import Assignment
from padgrade.course.backups import DamagedGradebook
from padgrade.errors import CourseError
from padgrade.marks import schema
from padgrade.marks.gradebook import Gradebook
from padgrade.marks.records import Attempt, Decision, Facts, Question, StoredResult, Student
from padgrade.marks.schema import Row


def has_tables(db: Connection) -> bool:
    """Return whether the gradebook has our tables. Some but not all of them is damage."""
    ours = schema.TABLES.tables.keys()
    present = ours & sqlalchemy.inspect(db).get_table_names()
    if not present:
        return False
    versions = (
        db.scalars(select(schema.STORE.c.version)).all() if schema.STORE.name in present else []
    )
    if any(isinstance(version, int) and version > schema.VERSION for version in versions):
        raise CourseError("This course's gradebook is from a later padgrade. Upgrade to read it.")
    if present != ours:
        raise DamagedGradebook(f"it lacks the table {min(ours - present)}")
    if versions != [schema.VERSION]:
        raise DamagedGradebook(f"the table {schema.STORE.name} gives no version")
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
        facts, book = Facts(), Gradebook(self.db, assignment)
        if has_tables(self.db):
            try:
                self._load_records(facts, students)
            except schema.DAMAGE as error:
                raise DamagedGradebook(
                    f"a record of {self.assignment} is unreadable: {error}"
                ) from None
        for id, name in book.student_names().items():
            known = facts.students.get(id, Student(id))
            facts.students[id] = Student(id, name or known.name, known.roster_id, known.other_ids)
        rows = book.rows(students)
        facts.entries = book.entries(rows)
        facts.nbgrader_penalties = {id: sum(n.penalty for n in rows[id].values()) for id in rows}
        if students is None and _has_lost_every_entry(assignment, facts):
            raise DamagedGradebook(f"nbgrader's tables have lost the marks of {self.assignment}")
        return facts

    def _load_records(self, facts: Facts, students: Collection[str] | None) -> None:
        for row in self._select(schema.STUDENTS):
            facts.students[row["id"]] = schema.from_row(row, Student)
        for row in self._select(schema.ATTEMPTS, students):
            facts.put(schema.from_row(row, Attempt))
        for row in self._select(schema.RESULTS, students):
            result = schema.result_from_row(row)
            if not any(a.number == result.attempt for a in facts.attempts.get(row["student"], [])):
                raise ValueError(f"the attempt of {row['student']} is missing")
            facts.results.setdefault(row["student"], {})[row["notebook"]] = result
        for row in self._select(schema.DECISIONS, students):
            facts.decisions.setdefault(row["student"], []).append(schema.from_row(row, Decision))
        facts.questions = [schema.from_row(row, Question) for row in self._select(schema.QUESTIONS)]

    def last_run(self) -> dict[str, Any]:
        """Return the marks that `put_last_run` stored."""
        try:
            return next((dict(row["marks"]) for row in self._select(schema.LAST_RUNS)), {})
        except schema.DAMAGE as error:
            raise DamagedGradebook(
                f"the last marks of {self.assignment} are unreadable: {error}"
            ) from None

    def put_last_run(self, marks: dict[str, Any]) -> None:
        """Store the marks that this `grade` reported."""
        self._replace(schema.LAST_RUNS, [{"assignment": self.assignment, "marks": marks}])

    def put_results(self, results: dict[str, dict[str, StoredResult]]) -> None:
        """Store results, given by student and then by notebook, in place of the earlier ones."""
        rows = [
            {"assignment": self.assignment, "student": student, "notebook": name}
            | schema.result_to_row(result)
            for student, notebooks in results.items()
            for name, result in notebooks.items()
        ]
        self._replace(schema.RESULTS, rows)

    def put_students(self, students: Iterable[Student]) -> None:
        """Store students, in place of any with the same id."""
        self._put(schema.STUDENTS, students)

    def put_attempts(self, attempts: Iterable[Attempt]) -> None:
        """Store attempts, in place of any with the same student and number."""
        self._put(schema.ATTEMPTS, attempts)

    def put_questions(self, questions: Iterable[Question]) -> None:
        """Store questions. Asking one again changes nothing, and keeps its answer."""
        self._put(schema.QUESTIONS, questions)

    def add_decisions(self, decisions: Iterable[Decision]) -> None:
        """Store decisions, after the earlier ones."""
        if rows := [schema.to_row(schema.DECISIONS, each, self.assignment) for each in decisions]:
            self.db.execute(schema.DECISIONS.insert(), rows)
            self._count_revision()

    def _put(self, table: Table, records: Iterable[object]) -> None:
        if rows := [schema.to_row(table, record, self.assignment) for record in records]:
            self._replace(table, rows)
            self._count_revision()

    def _replace(self, table: Table, rows: list[Row]) -> None:
        if rows:
            same_key = (column == bindparam(column.key) for column in table.primary_key)
            self.db.execute(table.delete().where(*same_key), rows)
            self.db.execute(table.insert(), rows)

    def _count_revision(self) -> None:
        self.db.execute(schema.STORE.update().values(revision=schema.STORE.c.revision + 1))

    def _select(self, table: Table, students: Collection[str] | None = None) -> list[Row]:
        query = select(table).order_by(*table.primary_key)
        if "assignment" in table.c:
            query = query.where(table.c.assignment == self.assignment)
        if students is not None:
            query = query.where(table.c.student.in_(students))
        keys = [str(column.key) for column in table.columns]
        return [dict(zip(keys, row, strict=True)) for row in self.db.execute(query)]


def _has_lost_every_entry(assignment: Assignment, facts: Facts) -> bool:
    """Return whether there are results for today's tests, and yet no grade rows at all."""
    is_graded = any(
        stored.result.verdicts and stored.stamp.tests == assignment.tests.get(name)
        for notebooks in facts.results.values()
        for name, stored in notebooks.items()
    )
    return is_graded and not any(any(own.values()) for own in facts.entries.values())
