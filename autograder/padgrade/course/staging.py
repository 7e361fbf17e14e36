"""Change a release's folder and its tests in the gradebook together, or change neither.

The new release is built in a hidden folder. The folders are swapped, and then the gradebook is
committed. A journal says what that commit holds, so that one which never came can be told later.
"""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from padgrade.course.reshaping import stored_questions
from padgrade.formats.stored import store, stored

if TYPE_CHECKING:
    from padgrade.course.folder import Course

PREFIX, EARLIER, JOURNAL = ".release-", ".earlier", ".journal.json"
LOCK = ".padgrade-release.lock"  # held by a release that is still alive


@contextlib.contextmanager
def staged_folder(course: "Course", assignment: str) -> Iterator[Path]:
    """Where to build the release. Unless `put_in_place` gets to its end, nothing is changed."""
    with filelock.FileLock(course.root / LOCK):
        _settle_all(course)
        staging = course.root / f"{PREFIX}new"
        staging.mkdir()
        try:
            yield staging / assignment
        finally:
            _settle(course, staging)


def put_in_place(course: "Course", staged: Path, book: Any) -> None:
    """`book` has the new questions, which are not committed yet."""
    journal = {"assignment": staged.name, "questions": stored_questions(book, staged.name)}
    store(staged.with_name(JOURNAL), journal)
    target = course.path("release", staged.name)
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        target.rename(staged.with_name(EARLIER))
    staged.rename(target)
    book.db.commit()
    staged.with_name(JOURNAL).unlink()


def recover(course: "Course") -> None:
    """Undo a release that was killed, and clear what it left."""
    if any(course.root.glob(f"{PREFIX}*")):
        lock = filelock.FileLock(course.root / LOCK)
        with contextlib.suppress(filelock.Timeout), lock.acquire(blocking=False):
            _settle_all(course)


def _settle_all(course: "Course") -> None:
    for staging in sorted(course.root.glob(f"{PREFIX}*")):
        if staging.is_dir():
            _settle(course, staging)


def _settle(course: "Course", staging: Path) -> None:
    """This too may be killed after any step, and run again."""
    if journal := stored(staging / JOURNAL):
        staged = staging / journal["assignment"]
        target = course.path("release", staged.name)
        if target.exists() and not staged.exists():
            with course.gradebook() as book:
                is_committed = stored_questions(book, staged.name) == journal["questions"]
            if not is_committed:
                target.rename(staged)
    for staged in staging.glob("[!.]*"):
        target = course.path("release", staged.name)
        if (staging / EARLIER).exists() and not target.exists():
            (staging / EARLIER).rename(target)
    (staging / JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(staging)
