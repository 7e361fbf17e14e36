"""nbgrader's gradebook, a class at a time. Its own methods make several commits for each mark."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from nbgrader import api
from sqlalchemy import bindparam, insert, select, update

from padgrade.course.assignments import Assignment
from padgrade.formats.cells import Cell, answers
from padgrade.marks.results import StoredResult

STUDENT, SUBMISSION, NOTEBOOK, GRADE, COMMENT, CELL = (
    table.__table__
    for table in (
        *(api.Student, api.SubmittedAssignment, api.SubmittedNotebook),
        *(api.Grade, api.Comment, api.BaseCell),
    )
)


class Entered(NamedTuple):
    """One graded cell's row, with the marker's comments on the answers that it is for."""

    auto: float | None = None
    manual: float | None = None
    extra: float | None = None
    unconfirmed: bool = False  # formgrader clears this when a mark is entered or confirmed
    comment: str = ""

    @property
    def by_hand(self) -> list[Any]:
        """What a person entered, to tell later whether they have been back to it."""
        entered = [self.manual, self.extra, self.comment]
        return entered if entered != [None, None, ""] else []


@dataclass
class Rows:
    """The rows for one student's notebook."""

    id: str
    penalty: float = 0  # from nbgrader's own late plug-in
    grades: dict[str, Any] = field(default_factory=dict)  # by grade id
    comments: dict[str, Any] = field(default_factory=dict)

    def entered(self, master: list[Cell]) -> dict[str, Entered]:
        found = {}
        for grade_id, cells in answers(master).items():
            if row := self.grades.get(grade_id):
                notes = (self.comments.get(cell.grade_id) for cell in cells)
                said = "\n\n".join(n.manual_comment for n in notes if n and n.manual_comment)
                scores = row.auto_score, row.manual_score, row.extra_credit
                found[grade_id] = Entered(*scores, row.needs_manual_grade, said)
        return found


class ByHand(NamedTuple):
    """A marker's mark and comment, on their way in."""

    rows: Rows
    grade_id: str
    score: float
    comment: str


def student_id(student: str) -> str:
    """A folder's name may hold bytes that are not text."""
    return student.encode(errors="backslashreplace").decode()


class Ledger:
    """One assignment's part of the gradebook."""

    def __init__(self, book: Any, assignment: Assignment) -> None:
        self.db, self.assignment = book.db, assignment
        self.row = book.find_assignment(assignment.name)
        self.id = self.row.id
        self.notebooks = {notebook.id: notebook.name for notebook in self.row.notebooks}
        self.cells = {  # by notebook and table: each cell's id, by grade id
            (notebook.name, table): {cell.name: cell.id for cell in [*cells, *notebook.task_cells]}
            for notebook in self.row.notebooks
            for table, cells in [(GRADE, notebook.grade_cells), (COMMENT, notebook.solution_cells)]
        }

    def students(self) -> dict[str, str]:
        """Everyone's name, by id."""
        rows = self.db.execute(select(STUDENT))
        return {row.id: " ".join(filter(None, [row.first_name, row.last_name])) for row in rows}

    def rows(self, students: list[str] | None = None) -> dict[str, dict[str, Rows]]:
        """By student, then by notebook."""
        ours = [SUBMISSION.c.assignment_id == self.id]
        if students is not None:
            ours.append(SUBMISSION.c.student_id.in_(list(map(student_id, students))))
        found: dict[str, dict[str, Rows]] = defaultdict(dict)
        by_id, joined = {}, NOTEBOOK.join(SUBMISSION)
        query = select(NOTEBOOK, SUBMISSION.c.student_id).select_from(joined).where(*ours)
        for row in self.db.execute(query):
            by_id[row.id] = Rows(row.id, row.late_submission_penalty or 0)
            found[row.student_id][self.notebooks[row.notebook_id]] = by_id[row.id]
        for table, kind in [(GRADE, "grades"), (COMMENT, "comments")]:
            query = select(table, CELL.c.name).join(CELL, CELL.c.id == table.c.cell_id)
            for row in self.db.execute(
                query.where(
                    table.c.notebook_id.in_(select(NOTEBOOK.c.id).select_from(joined).where(*ours))
                )
            ):
                if row.notebook_id in by_id:
                    getattr(by_id[row.notebook_id], kind)[row.name] = row
        return found

    def store_points(self) -> None:
        for notebook in self.row.notebooks:
            for cell in [*notebook.grade_cells, *notebook.task_cells]:
                cell.max_score = self.assignment.points[notebook.name].get(
                    cell.name, cell.max_score
                )
        self.db.commit()

    def confirm(self, student: str) -> None:
        """As formgrader's Resolve button does, for each of their marks."""
        own = GRADE.c.notebook_id.in_(rows.id for rows in self.rows([student])[student].values())
        has_score = GRADE.c.manual_score.is_not(None) | GRADE.c.auto_score.is_not(None)
        self.db.execute(update(GRADE).where(own, has_score).values(needs_manual_grade=False))
        self.db.commit()

    def enter_by_hand(self, marks: list[ByHand]) -> None:
        """As typing each in formgrader does; all or none."""
        scores = [
            {
                "row": m.rows.grades[m.grade_id].id,
                "manual_score": m.score,
                "needs_manual_grade": False,
            }
            for m in marks
        ]
        comments = [
            {"row": m.rows.comments[m.grade_id].id, "manual_comment": m.comment or None}
            for m in marks
        ]
        for table, values in [(GRADE, scores), (COMMENT, comments)]:
            if values:
                self.db.execute(update(table).where(table.c.id == bindparam("row")), values)
        self.db.commit()

    def enter(
        self, batch: dict[str, dict[str, StoredResult]], times: dict[str, datetime | None]
    ) -> None:
        """Store these students' automatic marks, all or none. What people entered is left alone."""
        new: dict[Any, list[dict[str, Any]]] = defaultdict(list)
        changed: dict[Any, list[dict[str, Any]]] = defaultdict(list)

        def put(table: Any, id: str | None, values: dict[str, Any], **links: str) -> str:
            if id is None:
                new[table].append({"id": (id := api.new_uuid()), **values, **links})
            elif values:
                changed[table].append({"row": id, **values})
            return id

        ids = list(map(student_id, batch))
        known = set(self.db.scalars(select(STUDENT.c.id).where(STUDENT.c.id.in_(ids))))
        query = select(SUBMISSION.c.student_id, SUBMISSION.c.id)
        query = query.where(SUBMISSION.c.assignment_id == self.id, SUBMISSION.c.student_id.in_(ids))
        submissions, held = dict(self.db.execute(query).all()), self.rows(list(batch))

        for student, (folder, notebooks) in zip(ids, batch.items(), strict=True):
            if student not in submissions and not any(r.result.ran for r in notebooks.values()):
                continue  # nbgrader would show an entry with no marks as a zero
            new[STUDENT] += [] if student in known else [{"id": student}]
            when = times[folder]
            time = {"timestamp": when and when.astimezone(UTC).replace(tzinfo=None)}
            owner = {"assignment_id": self.id, "student_id": student}
            submission = put(SUBMISSION, submissions.get(student), time, **owner)
            for notebook_id, name in self.notebooks.items():
                rows, stored = held[student].get(name, Rows("")), notebooks[name]
                owner = {"assignment_id": submission, "notebook_id": notebook_id}
                own = put(NOTEBOOK, rows.id or None, {}, **owner)
                for grade_id, cell_id in self.cells[name, GRADE].items():
                    row = rows.grades.get(grade_id)
                    score = stored.auto_score(grade_id, stored.points.get(grade_id, 0))
                    unmarked = score is None and (row is None or row.manual_score is None)
                    waiting = unmarked or grade_id in stored.outdated
                    values = {"auto_score": score, "needs_manual_grade": waiting}
                    put(GRADE, row and row.id, values, notebook_id=own, cell_id=cell_id)
                for grade_id, cell_id in self.cells[name, COMMENT].items():
                    row = rows.comments.get(grade_id)
                    said = {
                        "auto_comment": "No response." if grade_id in stored.untouched else None
                    }
                    put(COMMENT, row and row.id, said, notebook_id=own, cell_id=cell_id)

        for table in (STUDENT, SUBMISSION, NOTEBOOK, GRADE, COMMENT):
            if new[table]:
                self.db.execute(insert(table), new[table])
            if changed[table]:
                self.db.execute(update(table).where(table.c.id == bindparam("row")), changed[table])
        self.db.commit()
