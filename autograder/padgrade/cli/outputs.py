"""Refuse an `--output` that would destroy an input, reach students, or have a false name."""

import zipfile
from pathlib import Path

from padgrade.course.config import CONFIG
from padgrade.course.folder import SEED, SETTINGS, Course
from padgrade.course.leaks import require_private
from padgrade.course.roster import PULLED
from padgrade.errors import CourseError
from padgrade.formats.files import is_inside

OWN = (SETTINGS, SEED, CONFIG, "attempts", "backups", "exercises", "rubrics", "sheets", "unmatched")
FEEDBACK_NAMES = (".html", "_feedback.ipynb", "_feedback.zip")  # all that is in a zip of ours


def require_safe_output(
    course: Course, output: Path | None, sheet: Path | None, is_feedback: bool = False
) -> None:
    """Raise CourseError unless marks, or a zip of feedback, may be written to `output`."""
    if output is None:
        return
    require_private(course, output)
    if output.is_file() and (what := _input_at(course, output, sheet, is_feedback)):
        raise CourseError(f"{output} is {what}, and would be lost. Give another name to --output.")
    # Blackboard's own sheet is text that is named .xls.
    workbooks = (".xlsx", ".xls") if sheet and zipfile.is_zipfile(sheet) else (".xlsx",)
    if output.suffix.lower() in workbooks:
        name = output.with_suffix(".zip" if is_feedback else ".csv")
        raise CourseError(f"What is written is not a workbook. Give a name such as {name}.")


def _input_at(course: Course, output: Path, sheet: Path | None, is_feedback: bool) -> str:
    """Return what an existing file is, if it is an input by any path or link; otherwise ""."""
    root, backups, roster = course.root, course.database.backups, course.settings.roster
    if sheet and sheet.exists() and output.samefile(sheet):
        return "the sheet that you downloaded"
    own = [root / name for name in (*OWN, PULLED, roster, backups and backups.gradebook) if name]
    for path in filter(Path.exists, own):
        if output.samefile(path) or is_inside(output, path):
            return "one of the course's own files"
    if output.suffix == ".ipynb":
        return "a notebook"
    try:
        with zipfile.ZipFile(output) as archive:
            is_ours = all(name.endswith(FEEDBACK_NAMES) for name in archive.namelist())
    except zipfile.BadZipFile:
        return ""
    return "" if is_feedback and is_ours else "a download, or another zip"
