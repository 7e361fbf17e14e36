"""Match students to the roster, and fix each one's team when their work first comes in."""

from collections.abc import Collection
from dataclasses import replace

from padgrade.course.roster import Roster, RosterRow
from padgrade.marks.records import ANONYMOUS_PREFIX, Attempt, Facts, Platform, Student, Team


def match_roster(facts: Facts, roster: Roster) -> None:
    """Give each student their row of the roster, and add those who are only on the roster.

    A student who has left it keeps what it said of them.
    """
    facts.has_roster = bool(roster)
    for id in {*facts.students, *facts.attempts, *facts.files}:
        known = facts.students.pop(id, Student(id))
        if id.startswith(ANONYMOUS_PREFIX) and id not in facts.attempts:
            continue  # that id means something in one assignment only
        roster_id = _roster_id(roster, facts.attempt(id)) or known.roster_id
        row = roster.students.get(roster_id, RosterRow(roster_id))
        other_ids = tuple(sorted({*known.other_ids, *row.other_ids}))
        facts.students[id] = Student(id, row.name or known.name, roster_id, other_ids)

    teams = {team for id in facts.attempts if (team := facts.attempt(id).team)}
    listed = {id: RosterRow(id, name) for team in teams for id, name in team.members}
    matched = {student.roster_id for student in facts.students.values()}
    for id, row in (listed | roster.students).items():
        if id not in matched:
            facts.students[id] = Student(id, row.name, id, row.other_ids)


def _roster_id(roster: Roster, attempt: Attempt) -> str:
    found = roster.ids.find(attempt.revealed_id or attempt.student)
    if not found and attempt.platform is Platform.MOODLE:  # it drops a name's punctuation
        return roster.ids.find(attempt.name, loose=True)
    return found


def assign_teams(facts: Facts, roster: Roster, newcomers: Collection[str]) -> None:
    """Record a team for the work of `newcomers`, and for folders that are named after a group.

    Whoever already has work or a team in this assignment stays as they are, whatever today's
    roster says: it may have been rearranged for the next one.
    """
    earlier = [facts.attempt(id) for id in facts.attempts if id not in newcomers]
    teams = {id: each.team for each in earlier if each.team for id, _name in each.team.members}
    settled = teams.keys() | {facts.students[each.student].roster_id for each in earlier}

    def team_of(group: str) -> Team | None:
        members = sorted(set(roster.members.get(group, [])) - settled)
        names = tuple((id, roster.students[id].name) for id in members)
        return (
            Team(group, names)
            if members
            else next((t for t in teams.values() if t.name == group), None)
        )

    for student in facts.attempts:
        attempt, roster_id = facts.attempt(student), facts.students[student].roster_id
        if attempt.team or (roster_id and student not in newcomers):
            continue
        if not roster_id:
            team = team_of(roster.group_named(attempt.name) or roster.group_named(student))
        elif roster_id in teams:
            team = teams[roster_id]
        else:  # on Moodle's worksheet, a group hands in under its own name or not at all
            team = None if roster.is_worksheet else team_of(roster.groups.get(roster_id, ""))
            team = team if team and len(team.members) > 1 else None
        facts.put(replace(attempt, team=team))


def regroup(facts: Facts, roster: Roster) -> None:
    """Replace every team with the one that today's roster gives."""
    for student in facts.attempts:
        facts.put(replace(facts.attempt(student), team=None))
    assign_teams(facts, roster, newcomers=facts.attempts)
