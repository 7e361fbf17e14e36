"""Take what is dropped on a page: a download, a grade sheet, a class list or one student's file."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from padgrade.errors import CourseError
from padgrade.formats.files import delete, is_clutter, paths_in
from padgrade.lms.importing import ZIPPING
from padgrade.lms.layouts import platform_of
from padgrade.lms.sent import SITTING
from padgrade.lms.sheets import GradeSheet
from padgrade.marks import ledger
from padgrade.screen.actions import Reply, decision
from padgrade.screen.jobs import JobProcess
from padgrade.screen.state import Request, Screen
from padgrade.workflow import returning, settings
from padlib.language import _

MAX_UPLOAD = 4 * 2**30  # bytes, in all that is dropped at once
SHEETS = (".csv", ".tsv", ".txt", ".xls", ".xlsx")


def place_for(screen: Screen, drop: str, name: str) -> Path:
    """Return where one file of a drop goes. Raises ValueError if its name leads elsewhere."""
    folder = _folder(screen, drop)
    path = Path(os.path.normpath(folder / name))
    if folder not in path.parents:
        raise ValueError(f"{name} is not a file's name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _folder(screen: Screen, drop: str) -> Path:
    return screen.scratch / ("drop" + re.sub(r"[^0-9a-f]", "", drop)[:32])


def _dropped(request: Request) -> tuple[Path, list[Path]]:
    """Return a drop's folder, and the files and folders that were dropped."""
    folder = _folder(request.screen, request["drop"])
    if not (items := [path for path in sorted(folder.glob("*")) if not is_clutter(path.name)]):
        raise CourseError(_("There are no files in what you dropped."))
    return folder, items


def take(request: Request) -> Reply:
    """Keep a grade sheet, and import and grade anything else."""
    with request.screen.deciding:
        request.screen.require_idle()
        folder, items = _dropped(request)
        sheets = [item for item in items if item.is_file() and item.suffix.lower() in SHEETS]
        # Among many loose files, these are students' own.
        sheets = sheets[:1] if len(items) <= 2 and not request["student"] else []
        work = [item for item in items if item not in sheets]
        if request["sheet_only"] and work:
            words = _("{file} is not a grade sheet. Give the CSV that the platform made.")
            raise CourseError(words.format(file=work[0].name))
        source = _as_download(request, folder, work) if work else None
        said = [line for sheet in sheets for line in _take_sheet(request, sheet, not work)]
        if source and not sheets and not request["student"]:
            _forget_older_sheet(request, source)
        if source:
            request.start_job(JobProcess.grade, folder, download=source)
    return {"said": " ".join(said)}


def _forget_older_sheet(request: Request, download: Path) -> None:
    """Delete our copy of a sheet that knows nothing of the work that has come since."""
    kept = returning.kept_sheet(request.assignment)
    if kept and kept.path.stat().st_mtime < download.stat().st_mtime - SITTING:
        delete(kept.path)


def _take_sheet(request: Request, path: Path, is_alone: bool) -> list[str]:
    """Keep a sheet. Moodle's times are recorded now, or else once the work with it is graded."""
    sheet, said = GradeSheet(platform := platform_of(path), path), list[str]()
    if is_alone:
        said = returning.marks_with_sheet(request.assignment, sheet, request.screen.if_busy)[1]
    returning.keep_sheet(request.assignment, platform, path)
    path.unlink()
    request.note_change()
    words = _("Kept {file}, a {platform} sheet with {rows} rows, to fill in under Return.")
    kept = words.format(file=path.name, platform=platform.title(), rows=len(sheet.layout.rows))
    return [kept, *said]


def _as_download(request: Request, folder: Path, work: list[Path]) -> Path:
    """Return what `grade --from` would be given: the one zip or folder, or a folder of them all."""
    first = work[0]
    is_alone = len(work) == 1 and not request["student"]
    if is_alone and first.is_file() and first.suffix.lower() not in (".zip", ".ipynb", ".py"):
        words = _(
            "{file} is not a zip, a folder, a notebook or a grade sheet. "
            "Drop the platform's download as it came."
        )
        raise CourseError(words.format(file=first.name))
    if is_alone and first.is_file() and first.suffix.lower() != ".py":
        return first
    source = first if is_alone and first.is_dir() else _gathered(request, folder, work)
    # A browser gives no folder's time. If all its files have one, that is when it was made.
    times = [path.stat().st_mtime for path in paths_in(source).values()] or [0]
    if max(times) - min(times) < ZIPPING:
        os.utime(source, (max(times), max(times)))
    return source


def _gathered(request: Request, folder: Path, work: list[Path]) -> Path:
    """Move what was dropped into one folder, and there under its student's name if it is known."""
    source = home = folder / ".all" / _("dropped files")
    if request["student"]:
        home /= request.marks.find([request["student"]])[0].folder
    home.mkdir(parents=True)
    for item in work:
        item.rename(home / item.name)
    return source


@decision
def roster(request: Request) -> None:
    """Make a dropped file, or an assignment's sheet, the class list. An earlier one is kept."""
    kept = None if request["drop"] else returning.kept_sheet(request.assignment)
    source = kept.path if kept else _dropped(request)[1][0]
    if not source.is_file():
        raise CourseError(
            _("Give the platform's grade sheet, or a table with id and name columns.")
        )
    name = f"{returning.SHEETS}/{time.strftime('%Y-%m-%d-%H%M%S')}-{source.name[-80:]}"
    (copy := request.course.root / name).parent.mkdir(exist_ok=True)
    shutil.copyfile(source, copy)
    try:
        settings.change_settings(request.course, request.name, {("roster",): name}, "")
    except CourseError as error:
        copy.unlink()
        raise CourseError(str(error).replace(str(copy), source.name)) from None
    course = request.screen.course()
    with contextlib.suppress(CourseError), course.lock(request.screen.if_busy):
        ledger.tie_moodles_groups(course)
