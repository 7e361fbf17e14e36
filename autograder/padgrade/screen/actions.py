"""What the screen's buttons do. Each calls what the command of the same name does."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from padgrade.course.due_dates import joint_policy
from padgrade.course.settings import Setting
from padgrade.errors import CourseError
from padgrade.formats.notes import Code
from padgrade.lms import answering
from padgrade.marks import deciding
from padgrade.marks.attempts import now
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import BY, TO, Topic
from padgrade.reports.summary import listed
from padgrade.screen.jobs import JobProcess
from padgrade.screen.state import Request, stamp
from padgrade.workflow import history, settings, undoing
from padlib.language import _

Reply = dict[str, Any]  # for screen.js: what is `said`, and the fields of the `undo` button
REGRADED = (Topic.ATTEMPT, Topic.COPY, Topic.WHOSE)  # whose answers change what is to be graded


def decision(decide: Callable[[Request], object]) -> Callable[[Request], Reply]:
    """Make an action of a function that stores decisions. Its reply says what was stored."""

    @functools.wraps(decide)
    def action(request: Request) -> Reply:
        with request.screen.deciding:
            start, job = now(), request.screen.job
            request.screen.job = job if job and job.is_running else None  # its report is old news
            decide(request)
            request.note_change()
            latest = history.read_history(request.course, request.name)[:1]
        if not latest or latest[0].first.made_at < start:
            return {"said": _("Nothing needed changing.")}
        [made] = latest
        undo = {"assignment": request.name, "number": made.first.id} if made.can_be_undone else None
        said = _("Saved. {what}").format(what=listed(made.words, 2, "; "))
        many = _("{} ({} students)").format(said, len(made.students)) if made.students[1:] else said
        return {"said": many, "undo": undo}

    return action


def grade(request: Request) -> None:
    """Grade what is new or has changed."""
    force, regroup = bool(request["force"]), bool(request["regroup"])
    request.start_job(JobProcess.grade, force=force, regroup=regroup)


def pull(request: Request) -> None:
    """Fetch what is new on the platform, and grade it."""
    id = request.parsed("platform_id", int) if request["platform_id"] else None
    request.start_job(JobProcess.pull, regroup=bool(request["regroup"]), platform_id=id)


def push(request: Request) -> None:
    """Show what would be sent to the platform, or send what was shown."""
    provisional = bool(request["provisional"])
    request.start_job(JobProcess.push, provisional=provisional, seen=request["seen"])
    request.note_change()


def release(request: Request) -> None:
    """Release the assignment from its source."""
    request.start_job(JobProcess.release)


def stop(request: Request) -> None:
    """Stop the job, or if it has ended, forget it."""
    if (job := request.screen.job) and job.is_running:
        job.stop()
    elif request["dismiss"]:
        request.screen.job = None


@decision
def answer(request: Request) -> None:
    """Answer a question, for some students, for one file, or for the class."""
    if request["topic"] not in list(Topic):
        raise CourseError(f"There is no question {request['topic']!r}.")
    topic, choice = Topic(request["topic"]), request["choice"].strip()
    request.screen.require_idle()
    with request.course.lock(request.screen.if_busy):
        if topic is Topic.WHOSE:
            if request["file"] not in request.marks.facts.unmatched:
                request.require_seen(stamp(request.marks.facts.unmatched))
            about = [request["file"]] if request["file"] else []
            choice = _owner(request.marks, choice)
        else:
            ids = [student.id for student in request.students]
            about = [] if topic in (Topic.GROUPS, Topic.LATE) else ids
        answering.answer(request.marks, topic, choice, about, request["reason"])
    if topic in REGRADED:
        request.start_job(JobProcess.grade)


def _owner(marks: ClassMarks, typed: str) -> str:
    """Return the id of the one student who has this name, or else what was typed."""
    if not typed:
        raise CourseError(_("Type the student's name or id."))
    named = [each.id for each in marks.students if each.name.casefold() == typed.casefold()]
    return named[0] if len(named) == 1 and all(s.id != typed for s in marks.students) else typed


@decision
def resolve(request: Request) -> None:
    """Accept these students' marks, in spite of one kind of flag."""
    if request["flag"] not in list(Code):
        raise CourseError(f"There is no flag {request['flag']!r}.")
    with request.course.lock(request.screen.if_busy):
        deciding.accept_flags(
            request.assignment, request.students, request["reason"], Code(request["flag"])
        )


@decision
def mark(request: Request) -> None:
    """Give a mark for one question. An empty one brings back the automatic mark."""
    score = request.number("mark") if request["mark"].strip() else None
    comment = request.fields.get("comment")
    deciding.mark_students(
        request.marks, request.students, request["question"], score, comment, request["reason"]
    )


@decision
def adjust(request: Request) -> None:
    """Change these students' totals, or give them one."""
    how = TO if TO in request.fields else BY
    deciding.adjust(
        request.assignment, request.students, how, request.number(how), request["reason"]
    )


@decision
def excuse(request: Request) -> None:
    """Excuse these students, or no longer."""
    deciding.excuse(
        request.assignment, request.students, not request["no_longer"], request["reason"]
    )


@decision
def extend(request: Request) -> None:
    """Give one student more time."""
    for student in request.students[:1]:
        settings.extend(
            request.assignment, student, _time(request), request["zone"], request["reason"]
        )


@decision
def due(request: Request) -> None:
    """Set the assignment's due time."""
    with request.course.transaction() as db:
        was = joint_policy(request.course, request.name, db).due
    request.require_seen(stamp(was))
    settings.set_due(request.course, request.name, _time(request), request["zone"])


def _time(request: Request) -> str:
    return request["date"] and f"{request['date']} {request['time']}".strip()


@decision
def rules(request: Request) -> None:
    """Set the course's time zone and what lateness costs."""
    held = request.course.settings
    request.require_seen(stamp(held.zone, held.late))
    changes: dict[Setting, Any] = {("timezone",): request["timezone"].strip() or None}
    for key in ("percent_per_day", "grace_minutes", "cap_percent"):
        if (number := request.number(key)) != getattr(held.late, key):
            changes["late", key] = int(number) if number.is_integer() else number
    settings.change_settings(request.course, "", changes, "")


@decision
def leave_unmarked(request: Request) -> None:
    """Make the assignment's written answers worth nothing, since nobody marks them."""
    request.screen.require_idle()
    key = ("assignments", request.assignment.name, "mark_written")
    settings.change_settings(request.course, request.name, {key: False}, "")
    request.start_job(JobProcess.grade)


@decision
def undo(request: Request) -> None:
    """Take an action back, and grade whatever that brings back."""
    number = request.parsed("number", int)
    undone = undoing.undo(request.course, request.name, number, "", request.screen.if_busy)
    if undone.needs_grading:
        with contextlib.suppress(CourseError):  # one is running, and To do will ask for another
            request.start_job(JobProcess.grade)


JOBS = (grade, pull, push, release, stop)
DECISIONS = (answer, resolve, mark, adjust, excuse, extend, due, rules, leave_unmarked, undo)
