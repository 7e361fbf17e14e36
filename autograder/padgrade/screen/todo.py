"""Group all that keeps marks pending by its cause, and find the evidence for each item."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from padgrade.course.assignments import Assignment
from padgrade.execution.result import Ending
from padgrade.formats import archives
from padgrade.formats.files import Files, read_all
from padgrade.formats.notes import Code, Note, Unreadable
from padgrade.formats.text import decode_text
from padgrade.lms.feedback import absent_students
from padgrade.marks import flags
from padgrade.marks.attempts import files_of
from padgrade.marks.autograded import load_graded_cells, students_cells
from padgrade.marks.ledger import unmatched_folder
from padgrade.marks.model import ClassMarks, Mark, Pending, StudentMarks
from padgrade.marks.records import Attempt, Caveat, Doubt, Platform, Topic
from padgrade.submission.finding import FoundNotebook
from padgrade.submission.modules import IS_PYTHON

MAX_TEXT, MAX_FILES = 20_000, 8  # that are shown of one attempt
CONTEXT = 2  # lines on each side of one that differs
OF_RIVALS = (Code.GROUP_DIFFERS, Code.TWO_FOLDERS)  # of whom one's work may count for all
NAMING_OTHERS = (*OF_RIVALS, Code.FITS_CLASSMATE, Code.ID_SHARED, Code.OWN_ID_SHARED)

Work = dict[str, str]  # the text of each answer or file, by its name


@dataclass
class Item:
    """One case: a student, those who share one flag, or a file that is nobody's."""

    students: list[StudentMarks] = field(default_factory=list)
    flag: Note | None = None
    file: str = ""


@dataclass
class Cause:
    """The cases that one answer can settle."""

    kind: str  # the macro in todo.html that shows it
    detail: str  # a question's name, a flag's code or a doubt
    items: dict[object, Item] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Its name in an address."""
        return f"{self.kind}-{self.detail}"

    @property
    def students(self) -> list[StudentMarks]:
        """All whom it concerns."""
        return list({s.id: s for item in self.items.values() for s in item.students}.values())

    @property
    def size(self) -> int:
        """How many students or files wait on it."""
        return len(self.items if self.kind == Topic.WHOSE else self.students)

    @property
    def flag_words(self) -> str:
        """What its flags say, with an ellipsis wherever they differ."""
        found = [item.flag for item in self.items.values() if item.flag]
        columns = zip(*(flag.args for flag in found), strict=False)
        return str(Note(found[0].code, tuple(c[0] if len(set(c)) == 1 else "…" for c in columns)))

    @property
    def can_be_accepted(self) -> bool:
        """Whether it is a flag on marks that are there to accept."""
        return all(
            item.flag and can_be_accepted(item.students[0], item.flag)
            for item in self.items.values()
        )


def causes(marks: ClassMarks) -> list[Cause]:
    """Return the causes, the largest first. Work that was never handed in comes last."""
    found: dict[tuple[str, str], Cause] = {}

    def item(kind: str, detail: str, key: object) -> Item:
        if (kind, detail) not in found:
            found[kind, detail] = Cause(kind, detail)
        return found[kind, detail].items.setdefault(key, Item())

    for name in marks.facts.unmatched:
        item(Topic.WHOSE, "", name).file = name
    for student in absent_students(Platform.MOODLE, marks.students):
        item("missing", "", student.id).students.append(student)
    for student in marks.students:
        for kind, detail, key, flag in dict.fromkeys(_waits_on(student)):
            own = item(kind, detail, key)
            own.students.append(student)
            own.flag = flag
    return sorted(found.values(), key=lambda each: (each.kind == "missing", -each.size, each.id))


def _waits_on(student: StudentMarks) -> Iterator[tuple[str, str, object, Note | None]]:
    """Yield each cause's kind and detail, what tells this case from others, and any flag."""
    pending = student.pending
    for reason in {Pending.UNREADABLE, Pending.NOT_GRADED}.intersection(pending):
        yield reason.replace("-", "_"), "", student.id, None
    for question in student.questions:
        key = question.about if question.topic is Topic.WHOSE else student.id
        kind = "worksheet" if question.doubt is Doubt.NO_WORKSHEET else question.topic
        yield kind, question.doubt or "", key, None
    held = set[str]()
    for flag in holding_flags(student):
        held.update(flag.holds)
        yield "flag", flag.code, flag.args if flag.code in OF_RIVALS else (student.id, flag), flag
    if {Pending.UNMARKED, Pending.WITHHELD}.intersection(pending):
        waiting = set(map(id, student.waiting))
        for name, mark in student.marks.items():
            if id(mark) in waiting and not (mark.is_withheld and mark.id in held):
                yield "withheld" if mark.is_withheld else "unmarked", name, student.id, None


def holding_flags(student: StudentMarks) -> list[Note]:
    """Return the flags that keep a student's mark pending."""
    found = flags.open_flags(student) if Pending.FLAGGED in student.pending else []
    return [flag for _notes, flag, _marks in found]


def is_being_marked(marks: ClassMarks) -> bool:
    """Return whether any written answer has a mark from a person."""
    own = (mark for student in marks.students for mark in student.marks.values())
    return any(mark.entry.manual is not None and not mark.verdict for mark in own)


def failures(students: list[StudentMarks]) -> list[Note]:
    """Return each different way in which the grader itself failed on their work."""
    notes = (each for student in students for each in student.all_notes)
    return list(dict.fromkeys(each for each in notes if each.code is Code.GRADING_FAILED))


def can_be_accepted(student: StudentMarks, flag: Note) -> bool:
    """Return whether accepting a flag leaves a mark."""
    held = (mark for mark in student.marks.values() if mark.id in flag.holds and mark.max_score)
    return flag.code is not Code.NO_STUDENT_ID and all(mark.score is not None for mark in held)


def marks_named(student: StudentMarks, flag: Note) -> dict[str, Mark]:
    """Return the marks that a flag is about."""
    words = {word for each in flag.args for word in each.split(", ")} | set(flag.holds)
    return {name: m for name, m in student.marks.items() if words & {m.id, m.name} and m.max_score}


def others_named(marks: ClassMarks, student: StudentMarks, flag: Note) -> list[StudentMarks]:
    """Return the students whose work a flag compares, this one first if they have any."""
    if flag.code not in NAMING_OTHERS:
        return []
    named = "".join(f", {each}, " for each in flag.args)
    others = [each for each in marks.students if each is not student and f", {each.id}, " in named]
    return [each for each in (student, *others) if each.endings != {Ending.MISSING}]


def graded_work(marks: ClassMarks, student: StudentMarks) -> Work:
    """Return all that a student wrote, their own cells included, as it was graded."""
    work = {}
    for notebook in student.notebooks:
        cells = load_graded_cells(marks.assignment, notebook.owner, notebook.name)
        for number, cell in enumerate(students_cells(cells) if cells else [], start=1):
            work[cell.file or cell.grade_id or f"[{number}]"] = cell.source[:MAX_TEXT]
    return work


def attempt_work(marks: ClassMarks, attempt: Attempt) -> Work:
    """Return the answers in an attempt, whether or not it counts."""
    return _work_in(marks.assignment, files_of(marks.assignment, marks.facts, attempt))


def stray_work(marks: ClassMarks, name: str) -> Work:
    """Return the answers in a file that is tied to no student."""
    with contextlib.suppress(Unreadable):
        return _work_in(
            marks.assignment, read_all({name: unmatched_folder(marks.assignment) / name})
        )
    return {}


def _work_in(assignment: Assignment, files: Files) -> Work:
    """Return the answers in these files, and under "" why any could not be read."""
    work: Work = {}
    for found in assignment.find_work(files):
        if isinstance(found, FoundNotebook):
            work |= {c.grade_id: c.source[:MAX_TEXT] for c in found.rebuilt.cells if c.is_answer}
        elif isinstance(found, Note):
            work[""] = str(found)
    unpacked = archives.unpack(files)[0] if assignment.modules else {}
    modules = [name for name in unpacked if IS_PYTHON.search(name)][:MAX_FILES]
    return work | {name: decode_text(unpacked[name])[:MAX_TEXT] for name in modules}


def copies_of_modules(marks: ClassMarks, student: StudentMarks) -> list[Work]:
    """Return, for each module that a student has several copies of, those copies by path."""
    files = archives.unpack(files_of(marks.assignment, marks.facts, student.work))[0]
    named = dict.fromkeys(n.args[1:] for n in student.all_notes if n.code is Code.MODULE_COPIES)
    return [{path: decode_text(files.get(path, b""))[:MAX_TEXT] for path in own} for own in named]


def distinct_attempts(marks: ClassMarks, student: StudentMarks) -> list[Attempt]:
    """Return a student's attempts from the one that counts. Choosing one again makes no new one."""
    own = sorted(
        marks.facts.attempts.get(student.work.student, []), key=lambda a: (a.rank, a.number)
    )
    latest = {(each.digest, each.order, each.imported_at): each for each in own}
    return sorted(
        latest.values(),
        key=lambda a: (a.number != student.work.number, a.caveat is not Caveat.RIVAL, -a.number),
    )


def rival_attempts(marks: ClassMarks, student: StudentMarks) -> list[Attempt]:
    """Return the attempt that counts, and the one that perhaps should."""
    owner = next(each.about for each in student.questions if each.topic is Topic.ATTEMPT)
    return [marks.facts.attempt(owner), marks.facts.rival(owner)]


def compared_work(marks: ClassMarks, students: list[StudentMarks], flag: Note) -> list[Work]:
    """Return these students' work, or if one's is to be chosen, only what differs."""
    works = [graded_work(marks, student) for student in students]
    return differing(works) if flag.code in OF_RIVALS else works


def differing(works: list[Work]) -> list[Work]:
    """Return each piece of work without the answers that they all have alike, unless all are."""
    names = [name for work in works for name in work if len({w.get(name) for w in works}) > 1]
    return [{name: work.get(name, "") for name in names} for work in works] if names else works


def contrast(text: str, rivals: Iterable[str | None]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether a rival lacks it. Long stretches that all share are left out.

    >>> list(contrast("\\n".join("abcdeX"), ["\\n".join("abcdeY")]))
    [('…', False), ('d', False), ('e', False), ('X', True)]
    """
    lines, others = text.split("\n"), [set((each or "").split("\n")) for each in rivals]
    differ = {i for i, line in enumerate(lines) if any(line not in each for each in others)}
    near = {i + step for i in differ for step in range(-CONTEXT, CONTEXT + 1)}
    for i, line in enumerate(lines):
        if i in near or not differ:
            yield line, i in differ
        elif i == 0 or i - 1 in near:
            yield "…", False
