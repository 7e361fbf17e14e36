"""Keep what Moodle's worksheet alone says of each piece of work: its times, and its authors."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Origin, Participant, Platform, StandIn, Worksheet
from padgrade.lms.matching import Pair
from padgrade.lms.rows import Person, lines


def take_in(assignment: Assignment, pairs: list[Pair], people: list[Person]) -> list[str]:
    """Returns what the instructor should hear of it."""
    names = Counter(person.name for person in people)
    by_folder, said = defaultdict(list), defaultdict(list)
    for pair in pairs:
        if not pair.student.is_missing:
            by_folder[pair.student.work.folder].append(pair)
    for name, own in by_folder.items():
        student, folder = own[0].student, assignment.path("submitted", name)
        if not folder.is_dir():
            continue
        who = student.label if len(own) == 1 else student.group or name
        then, now, origin = Worksheet.load(folder), _merged(own, names), student.work.origin
        if origin.stand_in is StandIn.EARLIER:
            now = replace(now, time="", later_time=now.time)
        elif now.time and _is_since(assignment, now.time, origin):
            said["Handed in again after your download, so download again"].append(who)
            now = replace(now, time="")
        elif now.time and then.time not in ("", now.time):
            said["This sheet changed the time of handing in"].append(who)
        has_extension = bool(
            assignment.policy.extensions.keys() & {*student.known_as, *now.members}
        )
        for why, what in _news(assignment, now, has_extension):
            said[why].append(f"{who}: {what}" if what else who)
        replace(now, time=now.time or then.time).save(folder)
    return lines(said)


def _merged(pairs: list[Pair], names: Counter[str]) -> Worksheet:
    """All who share the work lend it their due dates. Only its senders say when it came."""
    rows = [pair.person.progress for pair in pairs]
    people = [
        pair.person
        for pair in pairs
        if pair.student.work.origin.platform is Platform.MOODLE
        and (pair.by_group or pair.student.work.folder == pair.student.folder)
    ]
    senders = [person.progress for person in people]
    members = [pair.person for pair in pairs if pair.by_group]
    return Worksheet(
        time=max((row.time for row in senders), default=""),
        unread_time=max((row.unread_time for row in senders), default=""),
        due=max(row.due for row in rows),
        unread_due=max(row.unread_due for row in rows),
        is_draft=any(row.is_draft for row in senders),
        members=[name for person in members for name in (person.key, person.name) if name],
        authors=[Participant(p.name, p.email, names[p.name] > 1) for p in people if p.name],
    )


def _is_since(assignment: Assignment, time: str, origin: Origin) -> bool:
    fetched = datetime.fromisoformat(origin.fetched)
    return fetched < assignment.on_the_clock(time) <= datetime.now(UTC)


def _news(
    assignment: Assignment, sheet: Worksheet, has_extension: bool
) -> Iterator[tuple[str, str]]:
    if sheet.is_draft:
        yield "Graded, though only a draft in Moodle", ""
    if not (ours := assignment.policy.due):
        return
    if sheet.unread_time:
        yield (
            "The time of handing in cannot be read. Download the worksheet again in English, "
            "and do not save it from a spreadsheet",
            sheet.unread_time,
        )
    if sheet.unread_due and not has_extension:
        yield (
            "Not penalised, since Moodle shows an extension that course.toml lacks, "
            "and its date cannot be read",
            sheet.unread_due,
        )
    if sheet.due:
        theirs = assignment.on_the_clock(sheet.due)
        if theirs > ours:
            yield "Given more time in Moodle", f"until {theirs:%Y-%m-%d %H:%M}"
        elif theirs < ours.replace(second=0) and sheet.time > sheet.due:
            yield "Late by Moodle's due date, but the later one in course.toml counts", ""
