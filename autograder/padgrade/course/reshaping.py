"""Store a release's questions in the gradebook, in one transaction.

nbgrader commits each cell by itself, and refuses to add or remove one after work has been graded.
"""

import json
from typing import Any

import sqlalchemy
from nbformat import NotebookNode
from nbgrader import api, dbutil, utils
from sqlalchemy.orm import Session

from padgrade.errors import CourseError

TABLES = {  # and whether a cell has a row there
    api.GradeCell: utils.is_grade,
    api.SolutionCell: utils.is_solution,
    api.TaskCell: utils.is_task,
    api.SourceCell: lambda cell: (
        utils.is_solution(cell) or utils.is_locked(cell) or utils.is_task(cell)
    ),
}


def store_tests(
    connection: sqlalchemy.Connection,
    course_id: str,
    assignment: str,
    notebooks: dict[str, NotebookNode],
    points: dict[str, dict[str, float]],
) -> None:
    """Give the gradebook a row for each cell of `notebooks`, and no other. The caller commits."""
    if not sqlalchemy.inspect(connection).has_table("assignment"):
        _create_tables(connection)
    with Session(connection) as db:
        db.merge(api.Course(id=course_id))
        row = db.query(api.Assignment).filter_by(name=assignment).one_or_none()
        db.add(row := row or api.Assignment(name=assignment, course_id=course_id))
        known = {notebook.name: notebook for notebook in row.notebooks}
        for name in sorted(notebooks.keys() - known.keys()):
            db.add(known.setdefault(name, api.Notebook(name=name, assignment=row)))
        db.flush()
        for name, notebook in known.items():
            if name in notebooks:
                notebook.kernelspec = json.dumps(notebooks[name].metadata.get("kernelspec", {}))
                _reshape(db, notebook, notebooks[name].cells, points[name])
            else:
                _reshape(db, notebook, [], {})
                for doomed in [*notebook.submissions, notebook]:
                    db.delete(doomed)
        db.flush()


def _create_tables(db: sqlalchemy.Connection) -> None:
    """Make an empty gradebook as nbgrader does, but without starting `alembic` as a program."""
    from alembic.script import ScriptDirectory

    api.Base.metadata.create_all(db)
    version = ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head()
    db.execute(sqlalchemy.text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL)"))
    db.execute(sqlalchemy.text("INSERT INTO alembic_version VALUES (:v)"), {"v": version})


def _reshape(db: Any, notebook: Any, cells: list[NotebookNode], points: dict[str, float]) -> None:
    for table, belongs in TABLES.items():
        wanted = {cell.metadata.nbgrader.grade_id: cell for cell in cells if belongs(cell)}
        rows = {row.name: row for row in db.query(table).filter(table.notebook_id == notebook.id)}
        for name in rows.keys() - wanted.keys():
            _remove(db, rows[name], notebook.name)
        for name, cell in wanted.items():
            row = rows.get(name) or table(name=name, notebook_id=notebook.id)
            if table is not api.SolutionCell:
                row.cell_type = cell.cell_type
            if table in (api.GradeCell, api.TaskCell):
                row.max_score = points.get(name, 0)
            if table is api.SourceCell:
                row.source, row.locked = cell.source, utils.is_locked(cell)
                row.checksum = cell.metadata.nbgrader.get("checksum")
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
