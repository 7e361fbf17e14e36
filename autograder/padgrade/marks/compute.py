"""The one function that turns facts and settings into marks. It reads and writes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from padgrade.course.assignments import Assignment
from padgrade.course.roster import id_key, mentions
from padgrade.execution import variants
from padgrade.execution.result import Ending, Result, missing
from padgrade.formats.cells import Role
from padgrade.formats.notes import Code, Note, note
from padgrade.formats.table import match_key
from padgrade.marks import flags, listings
from padgrade.marks.lateness import could_cost_less, time_attempt
from padgrade.marks.model import ClassMarks, Mark, NotebookMarks, StudentMarks
from padgrade.marks.records import (
    BY,
    TO,
    Attempt,
    Caveat,
    DecisionKind,
    Doubt,
    Facts,
    Platform,
    Question,
    Team,
    Topic,
)

CAVEAT_CODES = {
    Caveat.EARLIER: Code.EARLIER_COUNTS,
    Caveat.REPLACEMENT: Code.REPLACEMENT,
    Caveat.CHOSEN: Code.CHOSEN,
}


def compute_marks(assignment: Assignment, facts: Facts) -> ClassMarks:
    """Return everyone's marks, each of which is final or pending with its reasons."""
    students = {id: _student_marks(assignment, facts, id) for id in sorted(facts.students)}
    _name_anonymous_work(students)
    _flag_doubles(students)
    _share_team_marks(assignment, facts, students)
    advice = _review_variants(facts, list(students.values()))
    unclaimed = unclaimed_extensions(assignment, students.values())

    strays = {name: mentions(name) for name in facts.unmatched}
    for student in students.values():
        timing = student.timing
        if unclaimed and could_cost_less(assignment, facts, timing, unclaimed):
            timing.question = Question(Topic.DAYS, timing.attempt.student, Doubt.UNCLAIMED)
        student.is_excused = listings.is_excused(student)
        _apply_decisions(facts, student)
        flags.clear_accepted(facts, student)
        is_given = any(each.code is Code.GIVEN_IN_PART for each in student.remarks)
        several = student.notebooks if len(student.notebooks) > 1 and not is_given else []
        if len({each.earned is None for each in several if each.max_score}) > 1:
            student.remarks.append(note(Code.PARTLY_MARKED))
            flags.clear_accepted(facts, student)
        student.questions += filter(None, [student.timing.question])
        student.questions += _about_strays(strays, student)
        student.questions = [] if student.is_settled else student.questions
        if student.listings:
            listings.reconcile(facts, student)
    return ClassMarks(assignment, [students[id] for id in sorted(students)], advice, facts)


def unclaimed_extensions(assignment: Assignment, students: Iterable[StudentMarks]) -> list[str]:
    """Return the names that have an extension, but are no student's."""
    if not assignment.policy.extensions:
        return []
    known = {id_key(name) for student in students for name in student.extension_names}
    return sorted(name for name in assignment.policy.extensions if id_key(name) not in known)


def _apply_decisions(facts: Facts, student: StudentMarks) -> None:
    """Excuse them, or change their total. If its work or points have changed since, flag that."""
    group = student.work.student if student.work.worksheet.members else ""
    holder = facts.students.get(student.roster_id)  # whose folder has that name
    is_anothers = student.listings and holder and holder.roster_id != student.roster_id
    as_listed = "" if is_anothers else student.roster_id
    ids = dict.fromkeys([as_listed, student.attempt.student, group, student.id])
    if not (made := [each for id in ids if id for each in facts.decisions.get(id, [])]):
        return
    latest = {(each.kind, each.subject): each for each in sorted(made, key=lambda each: each.id)}
    if excuse := latest.get((DecisionKind.EXCUSE, "")):
        student.is_excused = excuse.value
    now, out_of = student.adjustment_basis, f"{student.max_score:g}"
    if given := latest.get((DecisionKind.ADJUST, TO)):
        points = float(given.value)
        is_for_this_work = given.basis["files"] == student.files and student.ungradable
        if is_for_this_work and (given.basis == now or not points):
            _give(student, points)
        elif points:  # whereas a 0 simply gives way
            student.remarks.append(note(Code.GIVEN_EARLIER, f"{points:g}", out_of))
    added = latest.get((DecisionKind.ADJUST, BY))
    if (
        added
        and (points := float(added.value))
        and student.given is None
        and student.earned is not None
    ):
        student.adjustment += points
        if added.basis != now:
            student.remarks.append(note(Code.ADJUSTED_EARLIER, f"{points:+g}", out_of))


def _give(student: StudentMarks, points: float) -> None:
    """Give points for what could not be graded. Any notebook that could keeps its own marks."""
    if not any(each.result.ran for each in student.notebooks):
        student.given = points
        return
    ungradable = [each.name for each in student.ungradable]
    student.notebooks = [
        replace(n, result=replace(n.result, state=Ending.MISSING)) if n.name in ungradable else n
        for n in student.notebooks
    ]
    student.adjustment = points
    student.remarks.append(note(Code.GIVEN_IN_PART, f"{points:g}", ", ".join(ungradable)))


def _about_strays(strays: dict[str, set[str]], student: StudentMarks) -> Iterator[Question]:
    """Yield a question for each file that is tied to nobody, but is named after them."""
    for name, pieces in strays.items():
        has_name = student.name and pieces.issuperset(student.name.casefold().split())
        if has_name or any(id.casefold() in pieces for id in (student.id, *student.other_ids)):
            yield Question(Topic.WHOSE, name)


def _student_marks(
    assignment: Assignment, facts: Facts, id: str, partners: Iterable[str] = ()
) -> StudentMarks:
    """Return the marks for one student's own work, with any extra time that `partners` have."""
    known, attempt = facts.students[id], facts.attempt(id)
    notebooks = [_notebook_marks(assignment, facts, id, name) for name in assignment.masters]
    student = StudentMarks(id, known.name or attempt.name, notebooks, attempt, attempt)
    student.roster_id, student.has_files = known.roster_id, bool(facts.files.get(id))
    student.other_ids, student.attempts = known.other_ids, facts.attempts.get(id, [])
    student.listings = facts.listings.get(id, [])
    if student.endings == {Ending.MISSING}:
        return student

    has_extra = any(mark.entry.extra for notebook in notebooks for mark in notebook.marks)
    is_total_over = has_extra and (student.earned or 0) > student.max_score
    for notebook in notebooks:
        found = (flags.range_flag(mark, is_total_over) for mark in notebook.marks)
        notebook.result.notes += filter(None, found)

    student.timing = time_attempt(assignment, facts, id, partners)
    if not student.timing.has_due_time:
        student.nbgrader_penalty = facts.nbgrader_penalties.get(id, 0)
    student.remarks += [*student.timing.notes, *_attempt_notes(attempt)]
    attempts = student.attempts
    if any(each.caveat is Caveat.RIVAL for each in attempts):
        student.questions.append(Question(Topic.ATTEMPT, id))
    if any(each.code is Code.MODULE_COPIES for each in student.all_notes):
        student.questions.append(Question(Topic.COPY, id))
    has_earlier = len(attempts) > 1 and any(each.platform for each in attempts)
    if has_earlier and student.endings & {Ending.UNREADABLE, Ending.MISSING}:
        student.remarks.append(note(Code.EARLIER_KEPT, f"attempts/{id}/{assignment.name}"))
    return student


def _attempt_notes(attempt: Attempt) -> Iterator[Note]:
    sheet = attempt.worksheet
    if sheet.is_draft:
        yield note(Code.DRAFT)
    if sheet.is_removed:
        yield note(Code.NOT_ON_MOODLE)
    if sheet.later_time and attempt.caveat not in (Caveat.EARLIER, Caveat.CHOSEN):
        yield note(Code.NEWER_ON_MOODLE, sheet.later_time[:16].replace("T", " "))
    if attempt.caveat in CAVEAT_CODES:
        yield note(CAVEAT_CODES[attempt.caveat])


def _notebook_marks(assignment: Assignment, facts: Facts, student: str, name: str) -> NotebookMarks:
    graded, points = assignment.graded_cells[name], assignment.points[name]
    marks = [Mark(c.grade_id, c.mark_name, round(points[c.grade_id], 4)) for c in graded]
    stored, files = facts.results.get(student, {}).get(name), facts.files.get(student, "")
    entries = facts.entries.get(student, {}).get(name)

    if stored is None and not files:
        return NotebookMarks(name, missing(), marks, student)
    if stored is None or (stored.result.ran and entries is None):
        return NotebookMarks(name, Result(Ending.FAILED, [note(Code.NOT_GRADED)]), marks, student)
    is_same_attempt = stored.attempt == facts.attempt(student).number
    has_same_files = files in ("", stored.stamp.files)  # a result outlasts files that are removed
    if not (is_same_attempt and has_same_files and stored.stamp.tests == assignment.tests[name]):
        return NotebookMarks(name, Result(Ending.FAILED, [note(Code.OUT_OF_DATE)]), marks, student)

    result = replace(stored.result, notes=list(stored.result.notes))
    tasks = {cell.source for cell in graded if cell.role is Role.TASK}  # ours, and not an answer
    unseen = {id for each in result.notes if each.code is Code.NOT_RECEIVED for id in each.holds}
    for mark in marks:
        if not (result.ran and entries and mark.id in entries):
            continue
        mark.auto, mark.entry = stored.auto_score(mark.id, points[mark.id]), entries[mark.id]
        mark.verdict = result.verdicts.get(mark.id)
        if mark.id not in unseen:
            mark.answer = [a for a in stored.answers.get(mark.id, []) if a.text not in tasks]
        if mark.entry.by_hand:
            decision = facts.last_mark(student, name, mark.id)
            seen = flags.basis_of_entry(mark.entry, decision, stored, mark.id)
            now = stored.basis(mark.id)._replace(points=points[mark.id])
            mark.line = flags.line_of(mark.entry, decision)
            mark.is_outdated = flags.has_changed(seen, now, mark.entry)
            result.notes += [flags.changed_flag(mark, seen, now)] if mark.is_outdated else []
    return NotebookMarks(name, result, marks, student, stored.stamp.files)


def _name_anonymous_work(students: dict[str, StudentMarks]) -> None:
    """Give work that was marked under an anonymous id to its author, once Canvas says who."""
    for code, student in list(students.items()):
        author = student.attempt.revealed_id
        if author and (author not in students or students[author].is_missing):
            remarks = [*student.remarks, note(Code.FORMGRADER_ID, code)]
            students[author] = replace(students.pop(code), id=author, remarks=remarks)


def _flag_doubles(students: dict[str, StudentMarks]) -> None:
    """Flag two folders that may be one student's, and forget the one that is moved away."""
    by_person, unplaced = defaultdict(list), defaultdict(list)
    for student in (student for student in students.values() if not student.is_missing):
        if student.roster_id:
            by_person[student.roster_id].append(student)
        elif student.attempt.platform is Platform.MOODLE and not student.attempt.worksheet.authors:
            unplaced[match_key(student.name)].append(student)  # a namesake, until the worksheet
    for own in by_person.values():
        if own[0].attempt.platform is not Platform.MOODLE or own[0].attempt.is_unnumbered:
            own += unplaced.get(match_key(own[0].name), [])
        present = [each.id for each in own if each.has_files]
        for each in own if present else []:
            if not each.has_files:
                del students[each.id]
            elif len(present) > 1:
                each.remarks.append(note(Code.TWO_FOLDERS, ", ".join(present)))


@dataclass
class _TeamWork:
    """One team's members, and the folders that are named after it."""

    members: list[StudentMarks] = field(default_factory=list)
    joint: list[StudentMarks] = field(default_factory=list)
    replaced: list[StudentMarks] = field(default_factory=list)  # by a later attempt of the team's

    @property
    def hand_ins(self) -> list[StudentMarks]:
        """Those with work. A result whose files were moved away gives way to other files."""
        own = (each for each in self.joint + self.members if not each.is_missing)
        found = [each for each in own if each not in self.replaced]
        return [each for each in found if each.has_files] or found

    @property
    def differs(self) -> bool:
        """Whether the hand-ins have different answers, or were marked differently."""
        answers = {
            repr([(m.answer, m.auto) for m in each.marks.values()]) for each in self.hand_ins
        }
        return len(answers) > 1 or len({_by_hand(each) for each in self.hand_ins} - {""}) > 1


def _share_team_marks(
    assignment: Assignment, facts: Facts, students: dict[str, StudentMarks]
) -> None:
    """Give a team's members one mark, if this is group work and they handed in one piece of it."""
    is_group_work = assignment.policy.groups
    if is_group_work is None and (answer := facts.answer(Topic.GROUPS)):
        is_group_work = answer == "yes"

    membership = _membership(students.values())
    for team, work in _teams(students.values(), membership).items():
        from_group = [each for each in work.hand_ins if _is_from_group(each, team)]
        is_shared = is_group_work or bool(from_group)
        # Canvas files a group's new attempt under whichever member sent it.
        on_canvas = (each for each in from_group if each.attempt.platform is Platform.CANVAS)
        work.replaced = sorted(on_canvas, key=lambda each: each.attempt.order)[:-1]
        if is_shared and work.differs:
            flag = note(Code.GROUP_DIFFERS, team.name, ", ".join(each.id for each in work.hand_ins))
            for each in work.joint + work.members:
                each.remarks.append(flag)
        elif is_shared and work.hand_ins and work.members:
            ids = [id for member in work.members for id in member.ids]
            copies = [
                _student_marks(assignment, facts, each.work.student, ids) for each in work.hand_ins
            ]
            students |= {each.id: _member_marks(each, team, copies) for each in work.members}
            for each in work.joint:
                del students[each.id]
        elif is_group_work is None and work.hand_ins and not work.differs:
            # Sharing could bring a mark, a marker's marks, an earlier time or an extension.
            for each in work.joint + work.members:
                if each.is_missing or each.penalty or not each.roster_id or len(work.hand_ins) > 1:
                    each.questions.append(Question(Topic.GROUPS))
    for student in (each for each in students.values() if each.listings):
        if len(names := {team.name: None for team in membership.get(student.roster_id, [])}) > 1:
            student.remarks.append(note(Code.TWO_GROUPS, ", ".join(names), student.team))


def _is_from_group(student: StudentMarks, team: Team) -> bool:
    """Return whether the platform has this as a group's work, and not as a student's."""
    attempt = student.attempt
    if attempt.platform is Platform.MOODLE:
        return bool(attempt.worksheet.members) or not student.roster_id
    return attempt.platform is Platform.CANVAS and match_key(attempt.name) == match_key(team.name)


def _membership(students: Iterable[StudentMarks]) -> dict[str, list[Team]]:
    """Return each member's teams, in the order in which a pull dates their work."""
    attempts = sorted((s.attempt for s in students), key=lambda a: a.time if a.is_pulled else "")
    found = defaultdict(list)
    for team in dict.fromkeys(each.team for each in attempts if each.team):
        for id, _name in team.members:
            found[id].append(team)
    return found


def _teams(
    students: Iterable[StudentMarks], membership: dict[str, list[Team]]
) -> dict[Team, _TeamWork]:
    teams: dict[Team, _TeamWork] = defaultdict(_TeamWork)
    for student in students:
        if (id := student.roster_id or student.id) in membership:
            teams[membership[id][-1]].members.append(student)
        elif student.attempt.team and not student.is_missing:
            teams[student.attempt.team].joint.append(student)
    return teams


def _by_hand(student: StudentMarks) -> str:
    entered = [mark.entry.by_hand for mark in student.marks.values()]
    return repr(entered) if any(entered) else ""


def _lateness_order(copy: StudentMarks) -> tuple[bool, float, bool]:
    """Put first a copy that is surely on time, and then one that may be."""
    is_in_doubt = copy.penalty > 0 or copy.timing.is_unknown
    return is_in_doubt, copy.timing.late.percent, not copy.timing.handed_in


def _member_marks(member: StudentMarks, team: Team, copies: list[StudentMarks]) -> StudentMarks:
    """Return the marks of the copy that a marker took up, with the time of the first to come."""
    marked = max(copies, key=_by_hand)
    first = min(copies, key=_lateness_order)
    shared = note(Code.GROUP_WORK, team.name, marked.id)
    notebooks = [
        replace(each, result=replace(each.result, notes=[shared, *each.result.notes]))
        for each in marked.notebooks
    ]
    return replace(
        member,
        notebooks=notebooks,
        work=member.work if member.has_files else marked.work,
        team=team.name,
        timing=replace(first.timing),
        nbgrader_penalty=first.nbgrader_penalty,
        remarks=list(first.remarks),
        questions=[question for each in copies for question in each.questions],
    )


def _review_variants(facts: Facts, students: list[StudentMarks]) -> list[str]:
    """Flag those whose variant of the exercises may not be theirs. Return any advice."""
    sharing: dict[str, list[StudentMarks]] = defaultdict(list)
    chosen: dict[str, variants.Variant] = {}
    for student in students:
        if found := [each.result.variant for each in student.notebooks if each.result.variant]:
            name = f"group {student.team}" if student.team else student.id
            sharing[name].append(student)
            chosen.setdefault(name, found[0])

    def author(name: str) -> variants.Author:
        members = sharing[name]
        known = [facts.students[each.attempt.student] for each in members]
        listed = [
            id for each in known if each.roster_id for id in (each.roster_id, *each.other_ids)
        ]
        ids, is_anonymous = [each.id for each in members], members[0].attempt.is_anonymous
        return variants.Author(name, chosen[name], ids, listed, facts.has_roster, is_anonymous)

    review = variants.review([author(name) for name in sorted(sharing)], [s.id for s in students])
    for name, notes in review.notes.items():
        for member in sharing[name]:
            member.remarks += notes
    return review.advice
