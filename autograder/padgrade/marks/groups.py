"""Give the members of each of the roster's groups one mark, if they handed in one piece of work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from padgrade.course.roster import Groups
from padgrade.formats.notes import doubt, remark

if TYPE_CHECKING:
    from padgrade.marks.marks import StudentMarks

# With this many different hand-ins beside a partner's, from most of a class, it is not group work.
FEWEST_APART = 6


@dataclass
class Team:
    """One group, in one assignment."""

    members: list[StudentMarks] = field(default_factory=list)
    joint: list[StudentMarks] = field(default_factory=list)  # folders named after the group

    @property
    def hand_ins(self) -> list[StudentMarks]:
        """A result stays when its files are moved away, but gives way to files that are there."""
        found = [each for each in self.joint + self.members if not each.is_missing]
        return [each for each in found if each.has_files] or found

    @property
    def has_rivals(self) -> bool:
        answers = {_answers(each) for each in self.hand_ins}
        return len(answers) > 1 or len({_by_hand(each) for each in self.hand_ins} - {""}) > 1


def share(
    groups: Groups,
    everyone: list[StudentMarks],
    as_joint_work: Callable[[str, list[str]], StudentMarks],
) -> list[StudentMarks]:
    """`as_joint_work` gives the marks of one folder, with the extra time of all these students."""
    teams = _teams(groups, everyone)
    if _is_individual(teams):
        return everyone
    by_folder = {student.folder: student for student in everyone}
    for name, team in teams.items():
        if team.has_rivals:
            rivals = ", ".join(each.id for each in team.hand_ins)
            for each in team.joint + team.members:
                each.remarks.append(
                    doubt("group {} has different work from each of {}", name, rivals)
                )
        elif team.hand_ins:
            ids = [member.folder for member in team.members]
            copies = [as_joint_work(each.work.folder, ids) for each in team.hand_ins]
            by_folder |= {m.folder: _sharing(m, name, copies) for m in team.members}
            for each in team.joint:
                del by_folder[each.folder]
    return list(by_folder.values())


def loose_ends(groups: Groups, everyone: list[StudentMarks]) -> Iterator[str]:
    if groups.torn:
        yield f"In two of the roster's groups, so counted in neither: {', '.join(groups.torn)}."
    if _is_individual(_teams(groups, everyone)):
        yield "Most students handed in work of their own, so the roster's groups share no marks."


def _teams(groups: Groups, everyone: list[StudentMarks]) -> dict[str, Team]:
    """Those that have a mark to share, or could have."""
    teams: dict[str, Team] = defaultdict(Team)
    for student in everyone:
        if name := groups.of(student.aliases):
            teams[name].members.append(student)
        elif not student.is_missing and (name := groups.named(student.origin.name, student.folder)):
            teams[name].joint.append(student)
    return {
        name: team
        for name, team in teams.items()
        if team.members and (team.joint or (groups.are_standing and len(team.members) > 1))
    }


def _is_individual(teams: dict[str, Team]) -> bool:
    apart = sum(len(team.hand_ins) for team in teams.values() if team.has_rivals)
    return apart >= FEWEST_APART and 2 * apart > sum(len(t.members) for t in teams.values())


def _answers(student: StudentMarks) -> str:
    """The same for two copies of one piece of work, whatever their names and outputs."""
    return repr([(mark.answer, mark.auto) for mark in student.marks.values()])


def _by_hand(student: StudentMarks) -> str:
    entered = [mark.entered.by_hand for mark in student.marks.values()]
    return repr(entered) if any(entered) else ""


def _sharing(member: StudentMarks, group: str, copies: list[StudentMarks]) -> StudentMarks:
    """The marks of the copy that a marker took up, and the time of the first to come."""
    marked = max(copies, key=_by_hand)
    first = min(copies, key=lambda copy: (copy.penalty > 0, copy.late.percent, not copy.handed_in))
    note = remark("the work of group {}, handed in as {}", group, marked.id)
    notebooks = [
        replace(each, result=replace(each.result, notes=[note, *each.result.notes]))
        for each in marked.notebooks
    ]
    return replace(
        first,
        folder=member.folder,
        name=member.name,
        origin=member.origin,
        notebooks=notebooks,
        remarks=list(first.remarks),
        work=member.work if member.has_files else marked.work,
        has_files=member.has_files,
        group=group,
    )
