"""Import a download, grade what is new, and write the pages."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.tasks import grading_task
from padgrade.execution.workers import Workers
from padgrade.lms.importing import Imported, import_download
from padgrade.lms.layouts import SheetRow
from padgrade.lms.worksheet import record_worksheet
from padgrade.marks import ledger
from padgrade.marks.deciding import moves
from padgrade.marks.grading import Grader
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import Decision, DecisionKind, Facts
from padgrade.reports import summary
from padgrade.reports.copies import CopyGroup
from padgrade.reports.pages import write_pages
from padlib.language import use_locale


class GradeOptions(NamedTuple):
    """The options of `padgrade grade`."""

    download: Path | None = None
    timeout: float | None = None
    force: bool = False
    regroup: bool = False
    worksheet: list[SheetRow] | None = None  # Moodle's, whose times are recorded afterwards


class GradingRun(NamedTuple):
    """What one `grade` did."""

    marks: ClassMarks
    ran: int  # how many students
    moved: list[str]
    copies: list[CopyGroup]
    found_nobody: bool  # in the download, if one was given


def grade_assignment(
    assignment: Assignment,
    pool: Workers,
    options: GradeOptions,
    say: Callable[[str], object] = lambda _line: None,
    show_progress: Callable[[int, int], object] = lambda _done, _total: None,
) -> GradingRun:
    """Record what has come in, grade it, and write the pages. The caller holds the lock."""
    with ledger.recording_attempts(assignment, options.regroup) as facts:
        imported = _import(assignment, facts, options.download) if options.download else None
    for line in imported.said if imported else []:
        say(line)

    with use_locale("en"):  # so that nothing stored depends on the language of the screen
        task, done = grading_task(assignment, options.timeout), count(1)
        pool.prepare(task.runtime)
        show_progress(0, total := len(facts.attempts))
        grader = Grader(assignment, task, facts)
        ran = grader.grade_class(pool, options.force, lambda: show_progress(next(done), total))

    rows = options.worksheet
    marks = record_worksheet(assignment, rows)[0] if rows else ledger.class_marks(assignment)
    moved = list(summary.moved_marks(marks.students, marks.facts.last_run))
    with ledger.write_transaction(assignment) as store:
        store.put_last_run(summary.snapshot(marks.students))
    assignment.course.database.back_up()
    has_work = not all(student.is_missing for student in marks.students)
    found_nobody = bool(imported and not imported.found_anyone)
    return GradingRun(marks, ran, moved, write_pages(marks) if has_work else [], found_nobody)


def _import(assignment: Assignment, facts: Facts, download: Path) -> Imported:
    """Import a download as one action, so that the wrong one can be taken back."""
    before = dict(facts.attempts)
    imported = import_download(assignment, facts, download)
    if new := [move for move in moves(before, facts.attempts) if move.basis]:
        importing = Decision("", DecisionKind.IMPORT, download.name, "")
        facts.add_decisions(ledger.signed([importing, *new]))
    return imported
