"""Match students to the roster, and fix each one's team when their work first comes in."""

import itertools
from collections.abc import Collection
from dataclasses import replace

from padgrade.course.roster import Roster, RosterRow, addresses
from padgrade.marks.records import (
    ANONYMOUS_PREFIX,
    GROUP,
    Attempt,
    Facts,
    Listing,
    Platform,
    Student,
    Team,
)


def match_roster(facts: Facts, roster: Roster) -> None:
    """Give each student their row of the roster, and add those who are only on the roster.

    A student who has left it keeps what it said of them.
    """
    facts.has_roster, listings = roster.is_given, list(facts.pulled().values())
    named = sorted((e for e in listings if not e.is_anonymous), key=lambda e: not e.has_left)
    owners = {each.folder: roster.users.get(each.user, "") for each in named}
    accounted_for = {roster.users.get(each.user) for each in named}
    for id in {*facts.students, *facts.attempts, *facts.files}:
        known, attempt = facts.students.pop(id, Student(id)), facts.attempt(id)
        known = _unless_namesake(known, attempt)
        is_passing = id.startswith(ANONYMOUS_PREFIX) or GROUP in known.other_ids
        if is_passing and id not in facts.attempts:
            continue  # that id means something in some assignments only
        roster_id = owners.get(id) or _roster_id(roster, attempt, known) or known.roster_id
        if owners.get(id) == "" and roster_id in accounted_for:
            roster_id = ""  # its author has left, and this is a namesake
        row = roster.students.get(roster_id, RosterRow(roster_id))
        other_ids = tuple(sorted({*known.other_ids, *row.other_ids}))
        facts.students[id] = Student(id, row.name or known.name, roster_id, other_ids)

    _drop_doubles(facts)
    teams = {team for id in facts.attempts if (team := facts.attempt(id).team)}
    listed = {id: RosterRow(id, name) for team in teams for id, name in team.members}
    matched = {student.roster_id for student in facts.students.values()}
    for id, row in (listed | roster.students).items():
        if id not in matched:
            is_anothers = id in facts.attempts and (id in accounted_for or owners.get(id))
            own = f"{id} (roster)" if is_anothers else id
            facts.students[own] = Student(own, row.name, id, row.other_ids)
    if listings:
        _match_listings(facts, roster, listings, members=listed.keys())


def _match_listings(
    facts: Facts, roster: Roster, listings: list[Listing], members: Collection[str]
) -> None:
    """Give each listing to its student, and leave out whoever has neither a place nor any work.

    They have left the course, or were not set this, or are behind one of its anonymous ids.
    """
    with_work_last = sorted(facts.students.values(), key=lambda each: each.id in facts.attempts)
    by_roster_id = {each.roster_id: each.id for each in with_work_last if each.roster_id}
    facts.listings, present = {}, set(facts.attempts)
    for listing in listings:
        named = "" if listing.is_anonymous else by_roster_id.get(roster.users.get(listing.user, ""))
        if owner := listing.folder if listing.folder in facts.attempts else named:
            facts.listings.setdefault(owner, []).append(listing)
            present.update([] if listing.has_left else [owner])
    for id in facts.students.keys() - present:
        if facts.students[id].roster_id not in members:
            del facts.students[id]


def _unless_namesake(known: Student, attempt: Attempt) -> Student:
    """Forget what is known of a Moodle folder, if another person had its name somewhere else."""
    sheet, emails = attempt.worksheet, addresses(known.other_ids)
    own = [author.email for author in sheet.authors if author.email and not sheet.members]
    is_another = own and emails and own[0].casefold() not in emails
    return Student(known.id, other_ids=tuple(own)) if is_another else known


def learn_authors(known: Student, attempt: Attempt) -> Student:
    """Return a folder's record with what its first worksheet says: an address, or "a group"."""
    sheet, known = attempt.worksheet, _unless_namesake(known, attempt)
    learnt = [GROUP] if sheet.members else [each.email for each in sheet.authors if each.email]
    return replace(known, other_ids=tuple(sorted({*known.other_ids, *learnt})))


def _drop_doubles(facts: Facts) -> None:
    """Leave out an id with no work if its owner is here under another, as by another platform."""
    seen: set[str] = set()
    for student in sorted(
        facts.students.values(), key=lambda s: (s.id not in facts.attempts, s.id)
    ):
        emails = addresses(student.other_ids)
        own = {student.roster_id} - {""} or emails
        if student.id not in facts.attempts and own & seen:
            del facts.students[student.id]
        seen |= own | emails


def _roster_id(roster: Roster, attempt: Attempt, known: Student) -> str:
    """Return the roster's id for a folder's name, or for an address that a worksheet gave it."""
    by_address = [roster.ids.find(id) for id in known.other_ids if "@" in id]
    by_id = [roster.ids.find(attempt.revealed_id or attempt.student)]
    if attempt.platform is Platform.MOODLE:  # it drops a name's punctuation
        by_id.append(roster.ids.find(attempt.name, loose=True))
    found = by_address + by_id if attempt.worksheet.authors else by_id + by_address
    return next(filter(None, found), "")


def assign_teams(facts: Facts, roster: Roster, newcomers: Collection[str]) -> None:
    """Record a team for the work of `newcomers`, and for folders that are named after a group.

    Whoever already has work or a team in this assignment stays as they are, whatever today's
    roster says: it may have been rearranged for the next one.
    """
    earlier = [facts.attempt(id) for id in facts.attempts if id not in newcomers]
    teams = {id: each.team for each in earlier if each.team for id, _name in each.team.members}
    settled = teams.keys() | {facts.students[each.student].roster_id for each in earlier}

    def new_team(group: str) -> Team:
        members = sorted(set(roster.members.get(group, [])) - settled)
        taken = {team.name for team in teams.values()}  # by other pairs, on an earlier roster
        names = itertools.chain([group], (f"{group} ({n})" for n in itertools.count(2)))
        name = next(name for name in names if name not in taken)
        return Team(name, tuple((id, roster.students[id].name) for id in members))

    def team_of_student(id: str) -> Team | None:
        # On Moodle's worksheet, a group hands in under its own name or not at all.
        if id in settled or roster.is_worksheet:
            return teams.get(id)
        team = new_team(roster.groups.get(id, ""))
        return team if len(team.members) > 1 else None

    def team_of_folder(attempt: Attempt) -> Team | None:
        group = roster.group_named(attempt.name) or roster.group_named(attempt.student)
        theirs = {teams.get(id) for id in roster.members.get(group, [])}
        if any(theirs):  # if they are in different ones, it is unclear whose work this is
            return theirs.pop() if len(theirs) == 1 else None
        team = new_team(group)
        return team if team.members else None

    for student in facts.attempts:
        attempt, roster_id = facts.attempt(student), facts.students[student].roster_id
        if not attempt.team and (student in newcomers or not roster_id):
            team = team_of_student(roster_id) if roster_id else team_of_folder(attempt)
            facts.put(replace(attempt, team=team))


def regroup(facts: Facts, roster: Roster) -> None:
    """Replace every team with the one that today's roster, or the next worksheet, gives."""
    for student in facts.attempts:
        attempt = facts.attempt(student)
        sheet = replace(attempt.worksheet, members=(), authors=())
        facts.put(replace(attempt, team=None, worksheet=sheet))
    assign_teams(facts, roster, newcomers=facts.attempts)


def find_members(facts: Facts, roster: Roster) -> None:
    """Give the roster's ids to each Moodle group's members, if its worksheet came before them."""
    for attempt in (a for a in map(facts.attempt, list(facts.attempts)) if a.worksheet.members):
        found = []
        for name, email, has_namesake in attempt.worksheet.authors:
            by_name = "" if has_namesake else roster.ids.find(name, loose=True)
            if id := roster.ids.find(email) or by_name:
                found.append((id, name))
        team = attempt.team or Team(attempt.name, ())
        names = {name for _id, name in found}
        kept = [
            (id, name) for id, name in team.members if id in roster.students or name not in names
        ]
        if found and (not attempt.team or len(kept) < len(team.members)):
            members = tuple(dict([*kept, *found]).items())
            facts.put(replace(attempt, team=replace(team, members=members)))
