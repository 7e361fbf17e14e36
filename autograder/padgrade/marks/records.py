"""The facts that marks are computed from. `schema` says how each is stored."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from operator import attrgetter
from typing import Any, NamedTuple

from padgrade.execution.result import Result
from padgrade.formats.cells import CellType, fingerprint
from padgrade.judge.verdict import State

ANONYMOUS_PREFIX = "anon_"  # of an id with which Canvas hides a student
GROUP = "/group"  # among the other ids of a group's or a hidden name's folder, so no student's
PLATFORM, AS_SHOWN, NOBODY = "platform", "shown", "nobody"  # answers to questions
OURS, THEIRS = "ours", "theirs"  # and about a mark that a person changed on the platform
EXCUSED = "EX"  # in place of a mark, on the platform
UNNUMBERED = "user"  # before Moodle's user id, for someone who has no participant number yet
BY, TO = "by", "to"  # an adjustment adds to a total, or gives one to work that has none


def student_id(folder: str) -> str:
    """Return the id for a folder's name, which may hold bytes that are not text."""
    return folder.encode(errors="backslashreplace").decode()


def folder_name(student: str) -> str:
    r"""Return the name of a student's folder: the reverse of `student_id`.

    >>> folder_name(student_id("caf\udce9")) == "caf\udce9"
    True
    """
    if "\\" not in student:
        return student
    return re.sub(r"\\u(dc[0-9a-f]{2})", lambda escape: chr(int(escape[1], 16)), student)


@dataclass(frozen=True)
class Student:
    """One id, and the names that the roster knows its owner by."""

    id: str  # their folder in submitted/
    name: str = ""
    roster_id: str = ""  # empty if they have never been on the roster
    other_ids: tuple[str, ...] = ()  # logins, student numbers and email addresses

    @property
    def ids(self) -> list[str]:
        """All that they go by."""
        return [id for id in (self.id, self.roster_id, *self.other_ids) if id]


class Platform(StrEnum):
    """Where an attempt came from."""

    NONE = ""  # it was put in submitted/ by hand, or by `nbgrader collect`
    FOLDER = auto()
    CANVAS = auto()
    MOODLE = auto()
    BLACKBOARD = auto()


class Caveat(StrEnum):
    """What is unusual about an attempt's files or its time."""

    NONE = ""
    EARLIER = auto()  # it counts in place of a later one that could not be read
    REPLACEMENT = auto()  # it came outside the platform for an unreadable one, and has its time
    CHOSEN = auto()  # a person said that it counts
    RIVAL = auto()  # it does not count, but perhaps it should
    EDITED = auto()  # its files were changed in submitted/, so its time may not be theirs
    UNVOUCHED = auto()  # its timestamp.txt may be the student's own
    WITHDRAWN = auto()  # a person took it back, so it is stored but never loaded


class Participant(NamedTuple):
    """An author as Moodle's worksheet lists them. A download has only a name, or a group's."""

    name: str
    email: str
    has_namesake: bool


@dataclass(frozen=True)
class Worksheet:
    """What Moodle's worksheet says of an attempt. Times are ISO text, on the course's clock."""

    time: str = ""
    unreadable_time: str = ""  # as the worksheet has it
    later_time: str = ""  # of a later hand-in than this one
    due: str = ""  # with any override or extension
    unreadable_due: str = ""
    is_draft: bool = False
    members: tuple[str, ...] = ()  # a Moodle group's names and participant numbers
    authors: tuple[Participant, ...] = ()
    hours_late: float | None = None  # by its Status, if that says; -1 if it does not say how many
    is_removed: bool = False
    times: tuple[str, ...] = ()  # each that has been its `time`
    uploads: tuple[int, ...] = ()  # each `order` that these files came with; 0 if it was lost


@dataclass(frozen=True)
class Team:
    """A group as the roster had it when its work came in."""

    name: str
    members: tuple[tuple[str, str], ...]  # each one's roster id and name


@dataclass(frozen=True)
class Attempt:
    """One hand-in. Of a student's attempts, the one with the highest `rank` counts."""

    student: str = ""
    number: int = 0  # from 1; it names the folder in attempts/
    rank: int = 0  # 0 if it has never counted
    digest: str = ""  # of the files as they came
    imported_at: str = ""  # when padgrade first saw it, in ISO form
    downloaded_at: str = ""  # when the latest download that had it was saved
    unpack_error: str = ""
    caveat: Caveat = Caveat.NONE
    team: Team | None = None

    platform: Platform = Platform.NONE
    platform_id: str = ""  # what the platform's grade sheet knows the student by
    name: str = ""  # the student's or the group's, on the platform
    title: str = ""  # the assignment's, on the platform
    order: int = 0  # larger for a later attempt; 0 if the platform does not say
    attachment: int = 0  # on Canvas: the newest notebook, or else the newest file
    attachment_name: str = ""

    time: str = ""  # in ISO form, on the course's clock unless it has a zone; "" if unknown
    timestamp: str = ""  # the text of the timestamp.txt that was with it
    is_flagged_late: bool = False
    worksheet: Worksheet = Worksheet()

    @property
    def is_anonymous(self) -> bool:
        """Whether Canvas is hiding whose it is."""
        return self.platform is Platform.CANVAS and self.platform_id.startswith(ANONYMOUS_PREFIX)

    @property
    def is_pulled(self) -> bool:
        """Whether the platform's API has given its time."""
        return bool(self.time) and self.platform in (Platform.CANVAS, Platform.MOODLE)

    @property
    def is_unnumbered(self) -> bool:
        """Whether it was pulled before Moodle gave its author the number that its files use."""
        return self.platform is Platform.MOODLE and self.platform_id.startswith(UNNUMBERED)

    @property
    def revealed_id(self) -> str:
        """The id of its author, if it first came anonymously and Canvas has since named them."""
        is_named = self.platform is Platform.CANVAS and not self.is_anonymous
        return self.platform_id if is_named and self.student.startswith(ANONYMOUS_PREFIX) else ""


class Stamp(NamedTuple):
    """What a result was made from. While this stays the same, it is not graded again."""

    files: str  # a digest
    tests: str  # a digest
    grader: str  # its version, its limits, and whatever else could change a verdict


class Answer(NamedTuple):
    """The text of one answer cell, or of one definition in a module."""

    type: CellType
    text: str
    file: str = ""
    line: int = 1  # its first, in that file


class Basis(NamedTuple):
    """What a marker had in front of them. If it changes, their mark is flagged."""

    answer: int  # a fingerprint
    context: int | None  # a fingerprint of the cells and files that the answer uses
    share: float | None  # of the points, from the test
    points: float
    view: int | None = None  # a fingerprint of the cells and pictures that they were shown
    work: int | None = None  # of the same with its files and variant; for a task, all their work
    line: str = ""  # the key of the rubric's line that they chose


@dataclass(frozen=True)
class StoredResult:
    """The verdicts and notes for one notebook of one attempt. Each dict is by grade id."""

    result: Result
    attempt: int
    stamp: Stamp
    points: dict[str, float]  # as they were at the last `grade`
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    untouched: list[str] = field(default_factory=list)  # answer cells left as they were given
    contexts: dict[str, int] = field(default_factory=dict)  # see `Basis`
    views: dict[str, int] = field(default_factory=dict)

    def basis(self, grade_id: str) -> Basis:
        """Return what a marker of this cell is shown."""
        answer = fingerprint("\0".join(each.text for each in self.answers.get(grade_id, [])))
        verdict = self.result.verdicts.get(grade_id)
        share = verdict.share if verdict and verdict.state is not State.WITHHELD else None
        context, points = self.contexts.get(grade_id), self.points.get(grade_id, 0)
        view, work = self.views.get(grade_id), self.views.get(f"{grade_id}/work")
        return Basis(answer, context, share, points, view, work)

    def auto_score(self, grade_id: str, points: float) -> float | None:
        """Return the automatic mark, or None if a person must give one. No response earns 0."""
        if verdict := self.result.verdicts.get(grade_id):
            if verdict.state is State.WITHHELD:
                return None if points else 0.0
            return points if verdict.share == 1 else round(points * verdict.share, 4)
        return 0.0 if grade_id in self.untouched else None


PlatformMark = float | str | None  # a number, EXCUSED, or none


class Listing(NamedTuple):
    """What the platform said of one student's assignment when it was last asked."""

    platform: str
    user: str  # its id for them
    folder: str  # that has their own work, or "". While marking is anonymous, their group's too.
    is_anonymous: bool = False
    due: str = ""  # their own, in ISO form
    out_of: float = 0  # if there is a maximum
    deducts_lateness: bool = False  # by a policy of its own
    has_left: bool = False  # the course, or this assignment, since the rest was recorded
    attempt: int = 0  # by its count
    granted: str = ""  # the due time that follows from a status that a person gave it on Canvas
    mark: PlatformMark = None
    receipt: str = ""  # changes whenever feedback is saved
    hides_feedback: bool = False  # from us too
    changed_at: str = ""  # when that mark was first seen, if a person there has changed it

    @property
    def is_changed(self) -> bool:
        """Whether the mark is a person's, which a push must leave."""
        return bool(self.changed_at)


class Pushed(NamedTuple):
    """What a push set out to send to one student. It is stored first, in case of a kill."""

    mark: PlatformMark
    feedback: int  # a fingerprint, or 0 if it sent none
    comments: list[str]
    receipt: str  # the platform's before that feedback, so another shows that it arrived
    waived: int | None  # the attempt for which Canvas was told to take nothing off; 0 to end that


class DecisionKind(StrEnum):
    """What a person did. The comments give a decision's `subject`, `value` and `basis`."""

    MARK = auto()  # "notebook/grade id"; `Entry.by_hand`; a `Basis`
    ACCEPT = auto()  # a flag's code; its arguments; the work and the marks that it was about
    ANSWER = auto()  # a `Topic`; the answer, as text; what it was about
    SEND = auto()  # "platform/row"; what was written into that row; its cells, mark and column
    EXCUSE = auto()  # ""; whether they are excused
    ADJUST = auto()  # BY or TO; the points, as text; the work that it was about
    IMPORT = auto()  # the download or the platform; "" or PULL. Its moves are in the same action.
    MOVE = auto()  # ""; the attempts that it changed, as their rows were; those that it added
    SET = auto()  # a file's path; the keys that lead to a setting, and its TOML; the TOML before
    PULL = auto()  # the platform's user; a `Listing`; the assignment's id
    PUSH = auto()  # the platform's user; a `Pushed`; the platform
    UNDO = auto()  # the id of the decision that it takes back


@dataclass(frozen=True)
class Decision:
    """Something that a person decided. Decisions are only ever added, and the latest counts.

    Those that one person made at one instant are one action, which is undone as a whole.
    """

    student: str  # "" for the whole class
    kind: DecisionKind
    subject: str
    value: Any
    basis: Any = None
    made_by: str = ""
    made_at: str = ""  # in ISO form
    reason: str = ""
    id: int = field(default=0, compare=False)  # once it is stored


def standing(log: list[Decision]) -> list[Decision]:
    """Return the decisions that have not been undone. An undoing can itself be undone."""
    undone, found = set(), []
    for each in reversed(log):
        if each.id not in undone:
            found.append(each)
            if each.kind is DecisionKind.UNDO:
                undone.add(int(each.subject))
    return found[::-1]


class Topic(StrEnum):
    """What a question is about. Its name is typed in `padgrade answer`, and stored."""

    WHOSE = auto()  # a file in unmatched/
    GROUPS = auto()  # whether the roster's groups share a mark
    ATTEMPT = auto()  # which counts
    LATE = auto()  # who takes lateness off when Canvas flags it, and for how many days
    COPY = auto()  # which of a student's copies of a module counts
    DAYS = auto()  # how late one attempt is
    CHANGED = auto()  # whether our mark replaces one that a person entered on the platform


class Doubt(StrEnum):
    """Why an attempt's lateness is unknown."""

    NO_TIME = auto()
    NO_WORKSHEET = auto()
    AFTER_LATE = auto()
    EXTENDED = auto()
    EDITED = auto()
    UNVOUCHED = auto()
    STATUS = auto()
    NO_DUE = auto()
    UNCLAIMED = auto()
    DUE_EARLIER = auto()


class Question(NamedTuple):
    """An input that has two readings. Marks are pending until a decision answers it."""

    topic: Topic
    about: str = ""  # a student, a file, or "" for the whole class
    doubt: Doubt | None = None


class Entry(NamedTuple):
    """One graded cell in nbgrader's own tables, which formgrader writes to."""

    auto: float | None = None
    manual: float | None = None
    extra: float | None = None
    comment: str = ""  # on all the answers that the cell gives marks for
    needs_marking: bool = False  # formgrader clears this when a mark is entered or confirmed

    @property
    def by_hand(self) -> list[Any]:
        """What a person entered, or an empty list."""
        entered = [self.manual, self.extra, self.comment]
        return entered if entered != [None, None, ""] else []


@dataclass
class Facts:
    """All that is known about one assignment's class. Each dict is by student."""

    students: dict[str, Student] = field(default_factory=dict)
    attempts: dict[str, list[Attempt]] = field(default_factory=dict)
    results: dict[str, dict[str, StoredResult]] = field(default_factory=dict)  # then by notebook
    decisions: dict[str, list[Decision]] = field(default_factory=dict)  # that stand, in order
    unmatched: list[str] = field(default_factory=list)  # files that are tied to no student
    entries: dict[str, dict[str, dict[str, Entry]]] = field(default_factory=dict)  # notebook, cell
    in_gradebook: dict[str, str] = field(default_factory=dict)  # nbgrader's name for each
    nbgrader_penalties: dict[str, float] = field(default_factory=dict)  # from its late plug-in
    files: dict[str, str] = field(default_factory=dict)  # a digest of what is in submitted/ now
    has_roster: bool = False  # that staff have given
    listings: dict[str, list[Listing]] = field(default_factory=dict)  # if it has been pulled
    last_run: dict[str, Any] = field(default_factory=dict)  # the marks that `grade` last reported

    def attempt(self, student: str) -> Attempt:
        """Return the attempt that counts, or a blank one with the number 0."""
        attempts = self.attempts.get(student)
        return max(attempts, key=attrgetter("rank")) if attempts else Attempt(student)

    def rival(self, student: str) -> Attempt:
        """Return the attempt that perhaps should count, of a student who has one in doubt."""
        rivals = (each for each in self.attempts[student] if each.caveat is Caveat.RIVAL)
        return max(rivals, key=lambda each: (each.rank, each.order))

    def put(self, attempt: Attempt) -> None:
        """Add an attempt, or replace the one that has its number."""
        earlier = self.attempts.get(attempt.student, [])
        self.attempts[attempt.student] = [a for a in earlier if a.number != attempt.number]
        self.attempts[attempt.student].append(attempt)

    def add_decisions(self, decisions: Iterable[Decision]) -> None:
        """Add each decision after the others about its student."""
        for decision in decisions:
            self.decisions.setdefault(decision.student, []).append(decision)

    def decided(self, student: str, kind: DecisionKind, subject: str) -> list[Decision]:
        """Return the decisions on one subject, from the earliest."""
        decisions = self.decisions.get(student, [])
        return [each for each in decisions if each.kind is kind and each.subject == subject]

    def latest(self, student: str, kind: DecisionKind, subject: str = "") -> Decision | None:
        """Return the decision that counts on one subject."""
        decisions = self.decided(student, kind, subject)
        return decisions[-1] if decisions else None

    def of_kind(self, kind: DecisionKind) -> list[Decision]:
        """Return everyone's decisions of one kind, from the earliest, with any unstored last."""
        found = (each for own in self.decisions.values() for each in own if each.kind is kind)
        return sorted(found, key=lambda each: each.id or math.inf)

    def pulled(self) -> dict[str, Listing]:
        """Return each user's latest listing, of the platform's assignment that was last pulled."""
        pulls = self.of_kind(DecisionKind.PULL)
        latest = {each.subject: each.value for each in pulls if each.basis == pulls[-1].basis}
        return {user: Listing(*value) for user, value in latest.items()}

    def answer(self, topic: Topic) -> str | None:
        """Return the latest answer for the whole class, or None."""
        decision = self.latest("", DecisionKind.ANSWER, topic)
        return decision.value if decision else None

    def chosen_copies(self, student: str, files: str) -> list[str]:
        """Return the copies of modules that were chosen among these files, the latest first."""
        decisions = self.decided(student, DecisionKind.ANSWER, Topic.COPY)
        return [each.value for each in reversed(decisions) if each.basis == files]

    def manual_entries(self) -> Iterator[tuple[str, str, str, Entry]]:
        """Yield each entry that a person has made, after its student, notebook and grade id."""
        for student, notebooks in self.entries.items():
            for name, entries in notebooks.items():
                yield from (
                    (student, name, id, each) for id, each in entries.items() if each.by_hand
                )

    def last_mark(self, student: str, notebook: str, grade_id: str) -> Decision | None:
        """Return the latest decision on one cell's mark."""
        return self.latest(student, DecisionKind.MARK, f"{notebook}/{grade_id}")
