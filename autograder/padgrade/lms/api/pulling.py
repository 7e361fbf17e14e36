"""Bring in a class from its platform: who is in it, their groups, due times, work and marks.

Nothing is recorded until every file has come, so a pull that fails changes nothing.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.roster import PULLED, Roster, addresses, given_roster, pulled_rows
from padgrade.errors import CourseError, shell_quote
from padgrade.formats.files import read_record, safe_name, write_record
from padgrade.formats.table import match_key
from padgrade.lms import importing
from padgrade.lms.api.fetching import add_hand_ins
from padgrade.lms.api.listing import Exchanges
from padgrade.lms.api.opening import open_assignment
from padgrade.lms.api.site import Person, Setup, Site, Standing, Work
from padgrade.lms.history import Arrival
from padgrade.marks import ledger
from padgrade.marks.compute import compute_marks
from padgrade.marks.deciding import moves
from padgrade.marks.lateness import days_answer
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import (
    GROUP,
    Decision,
    DecisionKind,
    Facts,
    Listing,
    Platform,
    Student,
    Team,
)
from padgrade.marks.students import find_members, match_roster
from padlib.language import _


class Pulled(NamedTuple):
    """What a pull found."""

    setup: Setup
    standings: dict[str, Standing]  # by user
    said: list[str]  # to tell staff, after a first line that sums it up
    has_new_work: bool


def pull(assignment: Assignment, site: Site, regroup: bool = False) -> Pulled:
    """Record what is new on the platform, as one action. The caller holds the course's lock."""
    course, setup = assignment.course, open_assignment(assignment, site)
    people, works = site.read_class(assignment)
    if not people:
        words = _(
            "The platform shows this token no student in {title}. Check that it is published, and "
            "that the token's owner may see every section or group."
        )
        raise CourseError(words.format(title=setup.title))
    standings = site.read_marks()
    kept, facts = read_record(course.root / PULLED), ledger.load_facts(assignment)
    record = _with_people(kept, site, people, facts.students.values())
    with ledger.recording_attempts(assignment, loaded=facts):
        before, old_marks = dict(facts.attempts), compute_marks(assignment, facts)
        roster = given_roster(course.settings).with_pulled(pulled_rows(record))
        run = _Pull(assignment, facts, site, setup, roster, works)
        arrivals = run.add_attempts()
        run.set_teams(arrivals, regroup)
        action = Decision("", DecisionKind.IMPORT, site.platform.title(), DecisionKind.PULL)
        decisions = [*moves(before, facts.attempts), *run.listings(people, standings)]
        decisions += list(run.keep_days(old_marks, decisions))
        facts.add_decisions(ledger.signed([action, *decisions]) if decisions else [])
        if record != kept:
            write_record(course.root / PULLED, record)
    if record != kept:
        ledger.tie_moodles_groups(course)

    counts = Counter(arrivals.values())
    tally = ", ".join(f"{number} {_(what)}" for what, number in counts.items()) or _("nothing yet")
    words = _('Pulled "{title}" from {platform}. Students: {students}. Work: {tally}.')
    line = words.format(
        title=setup.title, platform=site.platform.title(), students=len(people), tally=tally
    )
    return Pulled(setup, standings, [line, *run.said], bool(counts.keys() - {Arrival.UNCHANGED}))


def _with_people(
    kept: dict[str, object], site: Site, people: list[Person], known: Iterable[Student]
) -> dict[str, object]:
    """Return the pulled roster with these people in it. Each keeps the id that they first got."""
    source = f"{site.platform} {site.course}"
    rows = pulled_rows(kept) if kept.get("source") == source else {}
    ids = {user: row.id for user, row in rows.items()}
    users = {u: {"id": r.id, "name": r.name, "aliases": [*r.other_ids]} for u, r in rows.items()}
    uses = Counter(safe_name(each.name).casefold() for each in people if each.user not in ids)
    uses.update(id.casefold() for id in ids.values())
    on_record = {match_key(each.id): addresses(each.other_ids) for each in known}
    for user, name, aliases, _due in (each for each in people if each.name):
        # As in the platform's own downloads, and in its sheet when that is the roster.
        id = user if site.platform is Platform.CANVAS else safe_name(name)
        folders, own = on_record.get(match_key(id)), addresses(aliases)
        is_shared = uses[id.casefold()] > 1 or (folders and own and folders.isdisjoint(own))
        if site.platform is Platform.MOODLE and is_shared:
            id = safe_name(f"{name} ({next(iter(aliases), user)})")
        users[user] = {"id": ids.get(user, id), "name": name, "aliases": [*aliases]}
    return kept | {"source": source, "users": users}


class _Pull:
    """One pull, adding to facts that are being recorded."""

    def __init__(
        self,
        assignment: Assignment,
        facts: Facts,
        site: Site,
        setup: Setup,
        roster: Roster,
        works: list[Work],
    ) -> None:
        self.assignment, self.facts, self.site, self.setup = assignment, facts, site, setup
        self.roster, self.works, self.said = roster, works, list[str]()
        self.exchanges = Exchanges(assignment, facts)
        self._require_same_assignment()
        match_roster(facts, roster)
        if site.platform is Platform.CANVAS and not setup.is_anonymous:
            self._keep_representatives()
        self.folders = self._folders()  # by each work's `platform_id`, if it has one here

    def _require_same_assignment(self) -> None:
        """Refuse to mix the work of two of the platform's assignments."""
        has_work = any(each.is_pulled for own in self.facts.attempts.values() for each in own)
        pulls = self.facts.of_kind(DecisionKind.PULL)
        if has_work and pulls and pulls[-1].basis != self.exchanges.id:
            words = _(
                "{name} has work from the platform's assignment {earlier}, so nothing was pulled. "
                "Keep that platform_id, or first undo those pulls: padgrade history {name}"
            )
            raise CourseError(words.format(name=self.assignment.name, earlier=pulls[-1].basis))

    def _keep_representatives(self) -> None:
        """File a Canvas group's work under the member whom it came under before."""
        own = itertools.chain(*self.facts.attempts.values())
        senders = {a.order: a.platform_id for a in own if a.platform is Platform.CANVAS and a.order}
        enrolled = {user for work in self.works for user in work.users}
        for work in (each for each in self.works if each.group):
            for sender in filter(None, (senders.get(each.attempt.order) for each in work.hand_ins)):
                if sender in work.users or (sender.isdecimal() and sender not in enrolled):
                    work.platform_id = sender

    def _author(self, work: Work) -> str:
        """Return the roster's id for whoever a work's folder is named after, or ""."""
        if self.setup.is_anonymous or (work.group and self.site.platform is Platform.MOODLE):
            return ""
        return self.roster.users.get(work.platform_id if work.group else work.users[0], "")

    def _folders(self) -> dict[str, str]:
        handed_in = [work for work in self.works if work.hand_ins]
        uploaded = [
            replace(each.attempt, platform_id=work.platform_id)
            for work in handed_in
            for each in work.hand_ins
        ]
        if any(work.group for work in handed_in):  # whose number may be a student's in a zip
            importing.require_same_numbers(self.facts, self.setup.title, uploaded)
        sure = {work.platform_id: self._author(work) for work in handed_in}
        course, platform = self.assignment.course, self.site.platform
        found = importing.student_ids(course, self.facts, self.roster, uploaded, sure)
        for work in (each for each in self.works if not each.hand_ins):
            earlier = None if work.group else self.exchanges.listing(work.users[0])
            found.setdefault(work.platform_id, earlier.folder if earlier else "")
        for work in (w for w in handed_in if platform is Platform.MOODLE and not self._author(w)):
            known = self.facts.students[found[work.platform_id]]  # which no other assignment has
            self.facts.students[known.id] = replace(known, other_ids=(GROUP,))
        return {w.platform_id: found[w.platform_id] for w in self.works if found[w.platform_id]}

    def add_attempts(self) -> dict[str, Arrival]:
        """Add what is not here yet, and flag what is no longer there. Return what came."""
        works = {self.folders[each.platform_id]: each for each in self.works if each.hand_ins}
        arrivals = add_hand_ins(self.assignment, self.facts, self.site, self.setup.title, works)
        self._flag_removed()
        return arrivals

    def _flag_removed(self) -> None:
        """Flag work that came from the platform, and is no longer there."""
        recorded = map(self.facts.attempt, list(self.facts.attempts))
        current = {each.student: each for each in recorded if each.platform is self.site.platform}
        by_platform_id = {each.platform_id: each for each in current.values()}
        for work in (each for each in self.works if each.is_removed):
            own = current.get(self.folders.get(work.platform_id, ""))
            if attempt := own or by_platform_id.get(work.platform_id):
                self.folders[work.platform_id] = attempt.student
                sheet = replace(attempt.worksheet, is_removed=True)
                self.facts.put(replace(attempt, worksheet=sheet))

    def set_teams(self, arrivals: dict[str, Arrival], regroup: bool) -> None:
        """Give a group's work today's members when it is new. Otherwise it keeps those it had."""
        find_members(self.facts, self.roster)
        changed, named = [], [] if self.setup.is_anonymous else self.works
        for work in (each for each in named if each.group and each.hand_ins):
            attempt = self.facts.attempt(self.folders[work.platform_id])
            rows = (self.roster.students[self.roster.users[user]] for user in work.users)
            team = Team(work.group, tuple(sorted((row.id, row.name) for row in rows)))
            if regroup or not attempt.team or arrivals[attempt.student] is not Arrival.UNCHANGED:
                self.facts.put(replace(attempt, team=team))
            elif dict(team.members).keys() - dict(attempt.team.members).keys():
                changed.append(work.group)
        if changed:
            words = _(
                "These groups have other members now than when their work came: {groups}. Marks "
                "use the old ones. To use the new: padgrade pull {name} --regroup"
            )
            self.said.append(words.format(groups=", ".join(changed), name=self.assignment.name))

    def listings(self, people: list[Person], standings: dict[str, Standing]) -> Iterator[Decision]:
        """Yield a record for each user of whom the platform says something new, or who has left."""
        dues, setup = {each.user: each.due for each in people}, self.setup
        recorded = self.facts.pulled()
        for work in self.works:
            folder = self.folders.get(work.platform_id, "")
            for user in work.users:
                is_own = setup.is_anonymous or not work.group
                is_own |= self.site.platform is Platform.CANVAS and user == work.platform_id
                named = "" if setup.is_anonymous else self.roster.users[user]
                listing = Listing(
                    platform=self.site.platform,
                    user=user,
                    folder=folder if is_own else "",
                    is_anonymous=setup.is_anonymous,
                    due=due.isoformat() if (due := dues[user]) else "",
                    out_of=setup.out_of,
                    deducts_lateness=setup.deducts_lateness,
                )
                now = standings.get(user, Standing())
                listing = self.exchanges.with_standing(listing, now, {folder, named} - {""})
                if listing != recorded.get(user) or not self.exchanges.listing(user):
                    student = listing.folder or named
                    yield Decision(
                        student, DecisionKind.PULL, user, list(listing), self.exchanges.id
                    )
        for user in self.exchanges.pulls.keys() - dues.keys():
            if (last := self.exchanges.listing(user)) and not last.has_left:
                yield self.exchanges.record(last._replace(has_left=True))
        yield from self._gone_before()

    def _gone_before(self) -> Iterator[Decision]:
        """Yield a listing for each folder from a zip whose sender had left before any pull."""
        platform, listed = self.site.platform, self.facts.pulled().values()
        claimed = {*self.folders.values(), *(each.folder for each in listed)}
        # Canvas files a group's earlier work under whichever member sent it.
        present = {
            user for work in self.works for user in work.users if platform is Platform.CANVAS
        }
        for attempt in map(self.facts.attempt, sorted(self.facts.attempts.keys() - claimed)):
            is_named = not (attempt.is_anonymous or attempt.team or attempt.worksheet.members)
            if attempt.platform is platform and is_named and attempt.platform_id not in present:
                user = f"unknown/{attempt.student}"
                listing = Listing(platform, user, attempt.student, has_left=True)
                yield Decision(
                    attempt.student, DecisionKind.PULL, user, [*listing], self.exchanges.id
                )

    def keep_days(self, before: ClassMarks, listings: list[Decision]) -> Iterator[Decision]:
        """Yield answers that keep any lateness that was settled before its time was known."""
        settled = (each.timing for each in before.students if not each.timing.question)
        undated = (each for each in settled if each.attempt.number and not each.handed_in)
        if not (old := {(each.attempt.student, each.attempt.number): each for each in undated}):
            return
        facts = replace(self.facts, students=dict(self.facts.students))
        facts.decisions = {id: list(own) for id, own in facts.decisions.items()}
        facts.add_decisions(listings)
        match_roster(facts, self.roster)
        for student in compute_marks(self.assignment, facts).students:
            now = student.timing
            then = old.pop((now.attempt.student, now.attempt.number), None)
            if then and now.late.days and now.late.percent != then.late.percent:
                yield days_answer(now, then.late.days)
                words = _(
                    "{student} keeps the {old:g} days late that were counted before. By the "
                    "platform's time it is {new:g}: padgrade answer {name} days {new:g} --for {id}"
                )
                days = {"old": then.late.days, "new": now.late.days}
                who = {"student": student.label, "id": shell_quote(student.id)}
                self.said.append(words.format(name=self.assignment.name, **who, **days))
