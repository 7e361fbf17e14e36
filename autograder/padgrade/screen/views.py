"""The screen's pages. None changes a mark."""

import contextlib
import functools
import zoneinfo
from typing import Any

from padgrade.course.due_dates import joint_policy
from padgrade.errors import CourseError
from padgrade.formats.archives import pack
from padgrade.formats.table import match_key
from padgrade.lms.importing import MAX_ENTRIES
from padgrade.marks import ledger, listings
from padgrade.marks.attempts import files_of
from padgrade.marks.lateness import handed_in
from padgrade.marks.model import StudentMarks
from padgrade.marks.records import DecisionKind
from padgrade.reports import summary, tallies
from padgrade.reports.copies import find_copies
from padgrade.reports.pages import class_figures, feedback_pages
from padgrade.reports.questions import DOUBTS, LIKE_CANVAS
from padgrade.screen import jobs, todo
from padgrade.screen.state import ROWS, SCREENS, Download, Request
from padgrade.screen.uploads import MAX_UPLOAD
from padgrade.workflow.history import read_history
from padgrade.workflow.returning import kept_sheet
from padgrade.workflow.settings import extension_key

ITEMS, FIRST_ITEMS = 20, 3  # of one cause: on its own page, and among the others

SCREENS.globals |= {"MAX_UPLOAD": MAX_UPLOAD, "MAX_ENTRIES": MAX_ENTRIES}


def error_page(request: Request, error: str) -> str:
    """Return a page that says why another cannot be shown."""
    return request.render("error.html", error=error, can_release="padgrade release" in error)


def term(request: Request) -> str:
    """Show each assignment, with the counts last known. The page then asks for today's."""
    course, names, dues = request.course, request.course.assignments(), {}
    with course.transaction() as db:
        for name in names:
            with contextlib.suppress(CourseError):  # which the assignment's own page shows
                dues[name] = joint_policy(course, name, db).due
    return request.render(
        "term_screen.html",
        course=course,
        names=names,
        dues=dues,
        released={name for name in names if any(course.path("release", name).glob("*"))},
        tallies={name: tallies.last_known(course, name) for name in names},
        zones=_zones(),
        listed=len(request.roster),
    )


@functools.cache
def _zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())


def tally(request: Request) -> dict[str, int]:
    """Give one assignment's counts."""
    counting = request.screen.background.submit(jobs.count, request.screen.root, request.name)
    return counting.result()._asdict()


def job(request: Request) -> dict[str, Any]:
    """Say how far the job has got."""
    if not (job := request.screen.job):
        return {"is_running": False}
    return {"is_running": job.is_running, "stage": job.stage, "progress": job.progress}


def assignment(request: Request) -> str:
    """Show where an assignment stands, and how the class did."""
    marks = request.marks
    return request.render(
        "assignment.html",
        marks=marks,
        tally=tallies.count(marks),
        sheet=kept_sheet(marks.assignment),
        notices=summary.notices(marks),
        teams_have_changed=any(s.team for s in marks.students) and ledger.teams_have_changed(marks),
        **class_figures(marks),
    )


def alike(request: Request) -> str:
    """Show answers that are the same but for spacing and names."""
    copies, page, last = request.paged(find_copies(request.marks), ITEMS)
    return request.render("alike.html", copies=copies, page=page, last=last)


def to_do(request: Request) -> str:
    """Show the first few cases of each cause, or a page of one cause's."""
    marks, causes = request.marks, todo.causes(request.marks)
    chosen = [each for each in causes if each.id == request["cause"]]
    if chosen:
        items, page, last = request.paged(list(chosen[0].items.values()), ITEMS)
        shown = [(chosen[0], items)]
    else:
        shown, page, last = [(c, list(c.items.values())[:FIRST_ITEMS]) for c in causes], 1, 1
    return request.render(
        "todo.html",
        marks=marks,
        causes=causes,
        shown=shown,
        is_one=bool(chosen),
        page=page,
        last=last,
        may_be_canvas=any(map(LIKE_CANVAS.search, marks.facts.unmatched)),
        cures=summary.CURES,
        doubts=DOUBTS,
        two_marks=listings.two_marks,
        **_evidence(request),
    )


def _evidence(request: Request) -> dict[str, Any]:
    course, policy = request.course, request.assignment.policy
    return {"todo": todo, "handed_in": functools.partial(handed_in, course.settings, policy)}


def students(request: Request) -> str:
    """List the class, or those whose name or id has every word that was typed."""
    words, reason = [match_key(word) or word for word in request["q"].split()], request["only"]

    def is_wanted(student: StudentMarks) -> bool:
        known = " ".join([*student.ids, student.name, student.attempt.name, student.team])
        if words and not all(word in match_key(known) or word in known for word in words):
            return False
        if reason in ("final", "pending"):
            return not student.is_missing and bool(student.pending) == (reason == "pending")
        return not reason or reason in student.pending

    found = list(filter(is_wanted, request.marks.students))
    rows, page, last = request.paged(found, ROWS)
    return request.render("students.html", rows=rows, found=len(found), page=page, last=last)


def student(request: Request) -> str:
    """Show one student's work, how their mark adds up, and what can be decided."""
    marks, [student] = request.marks, request.marks.find([request["id"]])
    in_line = [None, *marks.students, None]
    index = next(i for i, each in enumerate(in_line) if each is student)
    names, actions = {student.id, student.work.student}, read_history(request.course, request.name)
    return request.render(
        "student.html",
        marks=marks,
        student=student,
        neighbours=[in_line[index - 1], in_line[index + 1]],
        flags=todo.holding_flags(student),
        extension=marks.assignment.policy.extensions.get(extension_key(marks.assignment, student)),
        actions=[each for each in actions if names & set(each.students)],
        **_evidence(request),
    )


def feedback(request: Request) -> str:
    """Show a student's feedback as they will get it, in a frame of its own."""
    if not request["notebook"]:
        [student] = request.marks.find([request["id"]])
        return request.render("feedback_screen.html", student=student)
    [student] = request.recent_marks.find([request["id"]])
    pages = feedback_pages(request.assignment, [student])[id(student)]
    return pages.get(request["notebook"], b"").decode()


def attempt(request: Request) -> Download:
    """Give an attempt's files as a zip, or a file that is tied to no student as it is."""
    marks = request.marks
    if request["file"] in marks.facts.unmatched:
        path = ledger.unmatched_folder(marks.assignment) / request["file"]
        return Download(path.name, b"" if path.is_symlink() else path.read_bytes())
    [student] = marks.find([request["id"]])
    for each in marks.facts.attempts.get(student.work.student, []):
        if str(each.number) == request["number"]:
            files = files_of(marks.assignment, marks.facts, each)
            return Download(f"{student.id}-{each.number}.zip", pack(files))
    raise CourseError(f"{student.id} has no attempt {request['number']!r}.")


def history(request: Request) -> str:
    """List what was decided, from the latest."""
    found = read_history(request.course, request.name)
    wanted = [a for a in found if not (request["no_marks"] and a.first.kind is DecisionKind.MARK)]
    actions, page, last = request.paged(wanted, ROWS // 2)
    return request.render("history.html", actions=actions, page=page, last=last)


PAGES = (term, tally, job, assignment, alike, students, student, feedback, attempt, history)
