"""Add and remove questions after work has been graded, which nbgrader itself refuses to do."""

import contextlib
from typing import Any

from nbgrader import api

from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, Notebooks, Role

TABLES = {
    api.GradeCell: {Role.TEST, Role.WRITTEN},
    api.SolutionCell: {Role.ANSWER, Role.WRITTEN},
    api.TaskCell: {Role.TASK},
    api.SourceCell: set(Role) - {Role.PLAIN},
}


def reshape(book: Any, assignment: str, notebooks: Notebooks) -> None:
    """Give the gradebook a row for each cell of `notebooks`, and no other. It does all or none."""
    with contextlib.suppress(api.MissingEntry):
        row = book.find_assignment(assignment)
        if not row.submissions:
            return
        known = {notebook.name: notebook for notebook in row.notebooks}
        for name in notebooks.keys() - known.keys():
            book.db.add(known.setdefault(name, api.Notebook(name=name, assignment=row)))
        book.db.flush()
        for name, notebook in known.items():
            _reshape(book.db, notebook, notebooks.get(name, []))
            if name not in notebooks:
                for doomed in [*notebook.submissions, notebook]:
                    book.db.delete(doomed)
        book.db.commit()


def _reshape(db: Any, notebook: Any, cells: list[Cell]) -> None:
    for table, roles in TABLES.items():
        wanted = {cell.grade_id: cell for cell in cells if cell.role in roles}
        for row in db.query(table).filter(table.notebook_id == notebook.id).all():
            if wanted.pop(row.name, None) is None:
                _remove(db, row, notebook.name)
        for name, cell in wanted.items():  # nbgrader fills in the rest as it releases
            row = table(name=name, notebook_id=notebook.id)
            row.cell_type, row.max_score = cell.type.value, cell.points
            db.add(row)


def _remove(db: Any, cell: Any, notebook: str) -> None:
    grades = db.query(api.Grade).filter(api.Grade.cell_id == cell.id).all()
    comments = db.query(api.Comment).filter(api.Comment.cell_id == cell.id).all()
    marked = any(grade.manual_score is not None or grade.extra_credit for grade in grades)
    if marked or any(comment.manual_comment for comment in comments):
        raise CourseError(
            f"{cell.name} in {notebook} has marks or comments from a marker, and removing it would "
            "lose them. Put it back, and give it 0 points in course.toml if it should not count."
        )
    for row in (*grades, *comments, cell):
        db.delete(row)
