"""nbgrader's own tables: read what markers entered, and mirror the automatic marks into them.

Formgrader works from these. nbgrader's API would take a second to import, and commits every mark.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
    Boolean,
    Connection,
    DateTime,
    Interval,
    TableClause,
    bindparam,
    column,
    select,
    table,
)

from padgrade.course.assignments import Assignment
from padgrade.course.due_dates import has_late_plugin, late_penalty
from padgrade.formats.cells import answers
from padgrade.marks.records import Entry, StoredResult


def _table(name: str, columns: str, *typed: Any) -> TableClause:
    return table(name, *map(column, columns.split()), *typed)


ASSIGNMENT = _table("assignment", "id name", column("duedate", DateTime))
NOTEBOOK = _table("notebook", "id name assignment_id")
CELL = _table("base_cell", "id name notebook_id type")
STUDENT = _table("student", "id first_name last_name")
SUBMISSION = _table(
    "submitted_assignment",
    "id assignment_id student_id",
    column("timestamp", DateTime),
    column("extension", Interval),
)
SUBMITTED_NOTEBOOK = _table(
    "submitted_notebook",
    "id assignment_id notebook_id late_submission_penalty",
    column("flagged", Boolean),
)
GRADE = _table(
    "grade",
    "id notebook_id cell_id auto_score manual_score extra_credit",
    column("needs_manual_grade", Boolean),
)
COMMENT = _table("comment", "id notebook_id cell_id auto_comment manual_comment")
POINTS = [_table("grade_cells", "id max_score"), _table("task_cells", "id max_score")]
GradedCell = tuple[str, str, str]  # a student, a notebook and a grade id
NO_RESPONSE = "No response."  # nbgrader's comment on an untouched answer


@dataclass
class NotebookRows:
    """The rows for one student's notebook, with its grades and comments by grade id."""

    id: str = ""
    penalty: float = 0  # from nbgrader's late plug-in
    grades: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, Any] = field(default_factory=dict)


class Graded(NamedTuple):
    """What to mirror for one student."""

    notebooks: dict[str, StoredResult]
    handed_in: datetime | None
    outdated: list[tuple[str, str]]  # the notebook and grade id of marks to look at again


class Gradebook:
    """One assignment's part of nbgrader's tables, inside a transaction."""

    def __init__(self, db: Connection, assignment: Assignment) -> None:
        self.db, self.assignment = db, assignment
        row = db.execute(select(ASSIGNMENT).where(ASSIGNMENT.c.name == assignment.name)).one()
        self.id = row.id
        is_plugins = has_late_plugin(assignment.course) and not assignment.policy.due
        self.plugins_due = row.duedate if is_plugins else None
        notebooks = db.execute(select(NOTEBOOK).where(NOTEBOOK.c.assignment_id == self.id))
        self.notebooks = {row.id: row.name for row in notebooks}
        self.cells = db.execute(select(CELL).where(CELL.c.notebook_id.in_(self.notebooks))).all()
        self.answered_by = {name: answers(cells) for name, cells in assignment.masters.items()}

    @property
    def without_comments(self) -> list[tuple[str, str]]:
        """The notebook and grade id of each test whose comment nbgrader has no place for."""
        return [(name, id) for name, own in self.answered_by.items() for id in own if not own[id]]

    def student_names(self, students: Collection[str] | None = None) -> dict[str, str]:
        """Return the names of these students, or of everyone in the gradebook, by id."""
        chosen = [] if students is None else [STUDENT.c.id.in_(students)]
        rows = self.db.execute(select(STUDENT).where(*chosen))
        return {id: " ".join(filter(None, names)) for id, *names in rows}

    def rows(
        self, students: Collection[str] | None = None, blank_comments: bool = True
    ) -> dict[str, dict[str, NotebookRows]]:
        """Return the rows of these students, or of all, by student and then by notebook."""
        ours = [SUBMITTED_NOTEBOOK.c.assignment_id == SUBMISSION.c.id]
        ours.append(SUBMISSION.c.assignment_id == self.id)
        # nbgrader's indexes start with the notebook or the cell, so each query names those too.
        ours.append(SUBMITTED_NOTEBOOK.c.notebook_id.in_(self.notebooks))
        if students is not None:
            ours.append(SUBMISSION.c.student_id.in_(students))
        found: dict[str, dict[str, NotebookRows]] = defaultdict(dict)
        by_id = {}
        about = SUBMISSION.c.student_id, SUBMISSION.c.timestamp, SUBMISSION.c.extension
        submitted = self.db.execute(select(SUBMITTED_NOTEBOOK, *about).where(*ours)).all()
        for row in submitted:
            by_id[row.id] = NotebookRows(row.id)
            found[row.student_id][self.notebooks[row.notebook_id]] = by_id[row.id]

        grade_ids = {cell.id: cell.name for cell in self.cells}
        notebooks = select(SUBMITTED_NOTEBOOK.c.id).where(*ours)

        def rows_of(target: TableClause, *wanted: Any) -> Iterator[tuple[NotebookRows, str, Any]]:
            theirs = [] if students is None else [target.c.notebook_id.in_(notebooks)]
            query = select(target).where(target.c.cell_id.in_(grade_ids), *theirs, *wanted)
            found = self.db.execute(query).all()
            return ((by_id[row[1]], grade_ids[row[2]], row) for row in found if row[1] in by_id)

        for own, id, row in rows_of(GRADE):
            own.grades[id] = row
        for own, id, row in rows_of(COMMENT, blank_comments or COMMENT.c.manual_comment != ""):
            own.comments[id] = row

        for row in (row for row in submitted if self.plugins_due and row.timestamp):
            late = row.timestamp - self.plugins_due - (row.extension or timedelta())
            if (seconds := late.total_seconds()) > 0:
                own, applied = by_id[row.id], row.late_submission_penalty
                own.penalty = late_penalty(
                    self.assignment.course, row.student_id, seconds, own.grades.values(), applied
                )
        return found

    def entries(
        self, rows: dict[str, dict[str, NotebookRows]]
    ) -> dict[str, dict[str, dict[str, Entry]]]:
        """Return what `rows` hold, by student, notebook and grade id."""
        answered_by = self.answered_by

        def entry(notebook: str, own: NotebookRows, grade_id: str) -> Entry:
            _id, _notebook, _cell, auto, manual, extra, needs_marking = own.grades[grade_id]
            text = ""
            if own.comments:
                under = (own.comments.get(c.grade_id) for c in answered_by[notebook][grade_id])
                text = "\n\n".join(r.manual_comment for r in under if r and r.manual_comment)
            return Entry(auto, manual, extra, text, needs_marking)

        return {
            student: {
                name: {id: entry(name, own, id) for id in answered_by[name] if id in own.grades}
                for name, own in notebooks.items()
            }
            for student, notebooks in rows.items()
        }

    def write_points(self) -> None:
        """Give each cell the points that `course.toml` gives it."""
        points = [
            {"row": cell.id, "max_score": own[cell.name]}
            for cell in self.cells
            if cell.name in (own := self.assignment.points[self.notebooks[cell.notebook_id]])
        ]
        for cells in POINTS:
            self._update(cells, points)

    def write_entries(self, entries: dict[GradedCell, Entry]) -> None:
        """Enter what people gave, as typing it into formgrader does.

        A comment goes under the last answer, less what stands under the earlier ones already.
        """
        rows, grades, comments = self.rows({student for student, _name, _id in entries}), [], []
        for (student, notebook, id), entry in entries.items():
            own, text = rows[student][notebook], entry.comment
            scores = {"manual_score": entry.manual, "extra_credit": entry.extra}
            grades.append(
                {"row": own.grades[id].id, "needs_manual_grade": entry.needs_marking, **scores}
            )
            under = [own.comments[cell.grade_id] for cell in self.answered_by[notebook][id]]
            for row in under[:-1]:
                text = text.removeprefix(row.manual_comment or "").removeprefix("\n\n")
            comments += [{"row": row.id, "manual_comment": text or None} for row in under[-1:]]
        self._update(GRADE, grades)
        self._update(COMMENT, comments)

    def write_auto_marks(self, batch: dict[str, Graded]) -> None:
        """Store these students' automatic marks, and leave alone what people entered."""
        inserts: dict[TableClause, list[dict[str, Any]]] = defaultdict(list)
        updates: dict[TableClause, list[dict[str, Any]]] = defaultdict(list)

        def put(target: TableClause, id: str | None, values: dict[str, Any], **if_new: Any) -> str:
            if not id:
                id = uuid.uuid4().hex
                inserts[target].append({"id": id, **values, **if_new})
            elif values:
                updates[target].append({"row": id, **values})
            return id

        known, held = self.student_names(batch), self.rows(batch)
        query = select(SUBMISSION).where(SUBMISSION.c.assignment_id == self.id)
        submissions = {row.student_id: row.id for row in self.db.execute(query)}
        for student, (notebooks, handed_in, outdated) in batch.items():
            if student not in submissions and not any(r.result.ran for r in notebooks.values()):
                continue  # nbgrader would show a submission with no marks as a zero
            if student not in known:
                inserts[STUDENT].append({"id": student})
            time = {"timestamp": handed_in and handed_in.astimezone(UTC).replace(tzinfo=None)}
            owner = {"assignment_id": self.id, "student_id": student}
            submission = put(SUBMISSION, submissions.get(student), time, **owner)

            for notebook_id, name in self.notebooks.items():
                rows, stored = held[student].get(name, NotebookRows()), notebooks[name]
                parents = {"assignment_id": submission, "notebook_id": notebook_id}
                own = put(SUBMITTED_NOTEBOOK, rows.id, {}, flagged=False, **parents)
                for cell in (cell for cell in self.cells if cell.notebook_id == notebook_id):
                    if cell.type in ("GradeCell", "TaskCell"):
                        row = rows.grades.get(cell.name)
                        score = stored.auto_score(cell.name, stored.points.get(cell.name, 0))
                        is_unmarked = score is None and (row is None or row.manual_score is None)
                        needs_marking = is_unmarked or (name, cell.name) in outdated
                        values = {"auto_score": score, "needs_manual_grade": needs_marking}
                        put(GRADE, row and row.id, values, notebook_id=own, cell_id=cell.id)
                    if cell.type in ("SolutionCell", "TaskCell"):
                        row = rows.comments.get(cell.name)
                        words = NO_RESPONSE if cell.name in stored.untouched else None
                        comment = {"auto_comment": words}
                        put(COMMENT, row and row.id, comment, notebook_id=own, cell_id=cell.id)

        for target in (STUDENT, SUBMISSION, SUBMITTED_NOTEBOOK, GRADE, COMMENT):
            if inserts[target]:
                self.db.execute(target.insert(), inserts[target])
            self._update(target, updates[target])

    def _update(self, target: TableClause, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.db.execute(target.update().where(target.c.id == bindparam("row")), rows)
