"""The Return view, which shows what would change on the platform, and its downloads."""

from datetime import datetime

from padgrade.errors import CourseError
from padgrade.lms.feedback import UPLOAD_STEPS
from padgrade.lms.layouts import read_number
from padgrade.lms.sheets import GradeSheet, UnclearColumn
from padgrade.marks.model import ClassMarks, Pending, StudentMarks
from padgrade.marks.outgoing import outgoing
from padgrade.marks.records import DecisionKind, Platform
from padgrade.marks.term import term_marks
from padgrade.reports import export
from padgrade.screen.state import ROWS, Download, Request, students_stamp
from padgrade.workflow.history import Action, read_history
from padgrade.workflow.returning import Feedback, kept_sheet, marks_with_sheet
from padlib.language import use_locale


def _sheet(request: Request) -> GradeSheet | None:
    """Return the sheet that was dropped, with the options that the page has."""
    if not (kept := kept_sheet(request.assignment)):
        return None
    with_summary = bool(request["comments"]) and kept.platform is Platform.MOODLE
    return GradeSheet(*kept, with_summary, bool(request["provisional"]))


def _last_filled(request: Request, sheet: GradeSheet) -> Action | None:
    """Return the latest filling of one of this platform's sheets."""
    for action in read_history(request.course, request.name):
        is_filling = action.first.kind is DecisionKind.SEND and not action.is_undone
        if is_filling and action.first.subject.startswith(f"{sheet.platform}/"):
            return action
    return None


def _column(request: Request, sheet: GradeSheet, filled: Action | None) -> str | None:
    """Return the column that was chosen, or else last filled in. With none, its name decides."""
    parts = (part for part in filled.first.basis if isinstance(part, dict)) if filled else []
    headings = {field.text for field in sheet.table.rows[0]}
    return request["column"] or next((p["column"] for p in parts if p["column"] in headings), None)


def _feedback(request: Request, sheet: GradeSheet | None) -> Feedback:
    """Return the feedback in the form that was chosen, or else for the platform of the work."""
    used = {student.work.platform for student in request.marks.students}
    platform = min(used & {Platform.CANVAS, Platform.MOODLE}, default=Platform.FOLDER)
    if request["format"] in UPLOAD_STEPS:
        platform = Platform(request["format"])
    rows = sheet.layout.rows if sheet and sheet.is_moodle and platform is Platform.MOODLE else None
    provisional, only_changed = bool(request["provisional"]), bool(request["changed"])
    return Feedback.of(request.marks, platform, rows, provisional, only_changed)


def preview(request: Request) -> str:
    """Show what would change on the platform, and who is held back."""
    marks, sheet, error, needs_column = request.marks, _sheet(request), "", False
    filled, is_older = _last_filled(request, sheet) if sheet else None, False
    if sheet and filled:
        is_older = sheet.saved_at <= datetime.fromisoformat(filled.first.made_at).timestamp()
    if sheet:
        try:
            sheet.fill(marks, _column(request, sheet, filled))
            sheet.as_bytes()
        except UnclearColumn:
            needs_column = True
        except CourseError as cause:
            error = str(cause).replace(str(sheet.table.path), sheet.table.path.name)
    changes = [each for each in sheet.changes if not each.is_same] if sheet else []
    rows, page, last = request.paged(sorted(changes, key=lambda each: not each.is_platforms), ROWS)
    held = outgoing(marks, bool(request["provisional"]), is_sheet=True).held
    feedback = _feedback(request, sheet)

    def adjustment_to_keep(student: StudentMarks, cell: str) -> float:
        return student.adjustment_to((read_number(cell) or 0) / (sheet.scale if sheet else 1))

    return request.render(
        "return.html",
        marks=marks,
        sheet=sheet,
        error=error,
        filled_since=filled if is_older else None,
        needs_column=needs_column,
        changes=len(changes),
        rows=rows,
        page=page,
        last=last,
        kept=adjustment_to_keep,
        held=held,
        waiting={why: own for why in Pending if (own := [s for s in held if why in s.pending])},
        feedback=feedback,
        steps=UPLOAD_STEPS[feedback.platform],
    )


def _require_as_shown(request: Request, marks: ClassMarks) -> None:
    """Let marks leave only from a sound gradebook, and only as the page showed them."""
    request.course.database.check()
    request.require_seen(students_stamp(marks.students))


def download_sheet(request: Request) -> Download:
    """Fill in the platform's sheet, or with none give the marks as CSV."""
    if request["plain"] or not (sheet := _sheet(request)):
        _require_as_shown(request, request.marks)
        with use_locale("en"):  # as the command's is
            return Download(f"{request.name}-marks.csv", export.as_csv(request.marks.students))
    with request.screen.deciding:
        marks, _said = marks_with_sheet(request.assignment, sheet, request.screen.if_busy)
        _require_as_shown(request, marks)
        sheet.fill(marks, _column(request, sheet, _last_filled(request, sheet)))
        data = sheet.as_bytes()
        sheet.record()
    return Download(f"{request.name}-filled.csv", data)


def download_feedback(request: Request) -> Download:
    """Pack the feedback."""
    _require_as_shown(request, request.marks)
    feedback = _feedback(request, _sheet(request))
    data = feedback.as_bytes()
    feedback.record()
    return Download(f"{request.name}-feedback.zip", data)


def download_term(request: Request) -> Download:
    """Give every assignment's marks, and the totals."""
    request.course.database.check()
    return Download("term.csv", export.term_as_csv(term_marks(request.course)))


DOWNLOADS = (download_sheet, download_feedback, download_term)
