"""Fill in marks and comments on the instructor's own grade sheet, and change nothing else."""

import html
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from padgrade.errors import CourseError
from padgrade.formats.table import Row, Table, match_key
from padgrade.lms.layouts import Column, read_layout, read_number
from padgrade.lms.matching import Matches, RowMatch, match_rows
from padgrade.marks.model import ClassMarks, StudentMarks, show_score
from padgrade.marks.outgoing import outgoing
from padgrade.marks.records import Platform
from padlib.language import _, use_locale

EXCUSED = {"ex", "n/a", "exempt", "exempted", "excused"}
SUMMARY = re.compile(r"\[padgrade: [^\[\]]*\]")  # the one part of a comment that is ever replaced
MAX_NAMED = 5  # exercises, in a summary

UNMATCHED_ON_MOODLE = (
    "A Moodle folder must have a row's name and number, or the name in its Group column. If this "
    "is group work, download the worksheet again and keep that column."
)
NO_COMMENTS_COLUMN = (
    "The worksheet has no Feedback comments column. Tick that feedback type in the assignment's "
    "settings, and download it again."
)


def as_lines(groups: dict[str, list[str]]) -> list[str]:
    """Return a sentence for each heading that has anyone under it.

    >>> as_lines({"Late": ["ann", "bo"], "Missing": []})
    ['Late: ann; bo.']
    """
    return [f"{heading}: {'; '.join(who)}." for heading, who in groups.items() if who]


class GradeSheet:
    """A platform's sheet. Its `table` has the changes."""

    def __init__(
        self, platform: Platform, path: Path, with_comments: bool = False, provisional: bool = False
    ) -> None:
        self.platform, self.table, self.with_comments = platform, Table(path), with_comments
        self.provisional = provisional
        self.layout = read_layout(platform, self.table)
        self.notices: dict[str, list[str]] = defaultdict(list)  # who, by what is to be said of them

    def fill(self, marks: ClassMarks, wanted: str | None) -> list[str]:
        """Fill an assignment's column. Return what the instructor should know before uploading."""
        return self._fill(self._column(marks, wanted), marks)

    def fill_term(self, classes: list[ClassMarks]) -> dict[str, list[str]]:
        """Fill every column that is named after one assignment. Return what to know of each."""
        found = {marks.assignment.name: self._named_columns(marks, None) for marks in classes}
        if not any(found.values()):
            raise CourseError(
                f"In {self.table.path}, no column is named after {', '.join(found)}. Export each "
                f"assignment alone, and give one of these with --column:{self._headings([])}"
            )
        claims, said = Counter(column for own in found.values() for column in set(own)), {}
        for marks, (name, columns) in zip(classes, found.items(), strict=True):
            if len(columns) == 1 and claims[columns[0]] == 1:
                said[name] = self._fill(columns[0], marks)
                continue
            why = "it is unclear which column is its own" if columns else "no column has its name"
            said[name] = [f"Left out, because {why}. Export it alone, with --column."]
        return said

    def _fill(self, column: Column, marks: ClassMarks) -> list[str]:
        students, leaving = marks.students, outgoing(marks, self.provisional, is_sheet=True)
        sent = {student.id for student in leaving.sent}
        self.notices.clear()
        matches = match_rows(self.platform, self.layout.rows, students)
        ours = students[0].max_score if students else 0
        scale = column.out_of / ours if column.out_of and ours else 1
        decimal_mark, filled = self._decimal_mark(), []
        for match in matches.found:
            student, who = match.student, match.label
            if match.row.cells.text(column.position).casefold() in EXCUSED or match.row.is_locked:
                self.notices["Excused or locked, so left as it was"].append(who)
            elif student.is_missing:
                self.notices["Missing, so left as it was"].append(who)
            elif student.id in sent and student.score is not None:
                self._put_mark(match, column, student.score * scale, decimal_mark)
                self._put_comments(match)
                filled.append(student)
        self.notices["In the sheet, with no work here"] = [row.label for row in matches.rows_left]
        unmatched = [student.label for student in matches.work_left]
        self.notices["Handed in work, but not matched to one row of the sheet"] = unmatched

        said = [f'Filled in {len(filled)} of {len(self.layout.rows)} rows under "{column.title}".']
        if not column.out_of:
            said.append(
                f"The sheet gives no maximum for that column. The marks are out of {ours:g}."
            )
        elif scale != 1:
            said.append(f"Marks out of {ours:g} were scaled to the sheet's {column.out_of:g}.")
        return said + leaving.said + as_lines(self.notices) + self._warnings(matches)

    def _put_mark(self, match: RowMatch, column: Column, score: float, decimal_mark: str) -> None:
        row, student, who = match.row.cells, match.student, match.label
        score = round(score, 2) or 0.0  # and not -0.0
        allowed = min(max(score, 0.0), column.out_of or math.inf)
        if allowed != score and self.platform is Platform.MOODLE:
            why = "Capped, since Moodle skips a mark that is negative or over the maximum"
            self.notices[why].append(f"{who}: {score:g} to {allowed:g}")
            score = allowed
        elif allowed != score:
            self.notices["Filled in, but negative or over the maximum"].append(f"{who}: {score:g}")

        held, text = row.text(column.position), f"{score:.2f}".rstrip("0").removesuffix(".")
        self.table.put(row, column.position, text.replace(".", decimal_mark))
        if read_number(held) not in (None, float(text)):
            self.notices["Replaced a different mark"].append(f"{who}: {held} to {text}")
        if student.penalty:
            self.notices["Penalised as late"].append(f"{who}: {student.timing.late.percent:g}%")

    def _put_comments(self, match: RowMatch) -> None:
        row, column = match.row.cells, self.layout.comments
        if self.with_comments and column is not None:
            entered = {name: mark.entry.comment for name, mark in match.student.marks.items()}
            comments = [f"{name}: {text}" for name, text in entered.items() if text.strip()]
            is_added = add_comments(self.table, row, column, summary_of(match.student), comments)
            if is_added and row.text(column):
                self.notices["Comments were added after the one in the sheet"].append(match.label)

    def _warnings(self, matches: Matches) -> list[str]:
        if self.platform is not Platform.MOODLE:
            return []
        platforms_left = {student.work.platform for student in matches.work_left}
        said = [UNMATCHED_ON_MOODLE] if Platform.MOODLE in platforms_left else []
        if self.with_comments and self.layout.comments is None:
            said.append(NO_COMMENTS_COLUMN)
        elif not self.with_comments and self.layout.comments is not None:
            said.append("To give each a summary and the markers' comments too, add --comments.")
        return said

    def _column(self, marks: ClassMarks, wanted: str | None) -> Column:
        columns, found = self.layout.columns, self._named_columns(marks, wanted)
        ours = set(map(match_key, marks.assignment.course.assignments()))
        if not found and not wanted and len(columns) == 1 and not _mentions(columns[0].title, ours):
            held = (read_number(row.cells.text(columns[0].position)) for row in self.layout.rows)
            found = columns if self.platform is Platform.MOODLE or not any(held) else []
        if len(found) != 1:
            raise CourseError(
                f"In {self.table.path}, {'more than one' if found else 'no'} column is named after "
                f"{wanted or marks.assignment.name}. Give one of these with --column:"
                + self._headings(found)
            )
        return found[0]

    def _named_columns(self, marks: ClassMarks, wanted: str | None) -> list[Column]:
        """Return the columns with just the assignment's name, or else with its name in theirs."""
        titles = {match_key(student.attempt.title) for student in marks.students} - {""}
        names = {match_key(wanted)} if wanted else {match_key(marks.assignment.name), *titles}
        others = set(map(match_key, marks.assignment.course.assignments())) - names
        headings = {c: self.table.rows[0].text(c.position) for c in self.layout.columns}
        exact = [c for c in headings if {match_key(c.title), match_key(headings[c])} & names]
        free = [c for c in headings if wanted or match_key(c.title) not in others]
        return exact or [c for c in free if _mentions(headings[c] if wanted else c.title, names)]

    def _headings(self, columns: list[Column]) -> str:
        headings = self.table.rows[0]
        return "".join(f"\n  {headings.text(c.position)}" for c in columns or self.layout.columns)

    def _decimal_mark(self) -> str:
        first = min(column.position for column in self.layout.columns)
        texts = (field.text for row in self.table.rows[1:] for field in row[first:])
        marks = Counter(m[1] for text in texts if (m := re.fullmatch(r"\d+([.,])\d\d?", text)))
        usual = "," if self.table.separator == ";" else "."
        return marks.most_common(1)[0][0] if marks else usual


def _mentions(title: str, words: set[str]) -> bool:
    return any(re.search(rf"(?<!\d){re.escape(word)}(?!\d)", match_key(title)) for word in words)


def summary_of(student: StudentMarks) -> str:
    """Return a student's total and where they lost marks, in their notebook's language."""
    marks = student.marks.items()
    lost = [(name, m) for name, m in marks if m.score is not None and m.score < m.max_score]
    named = [f"{name} {show_score(m.score)}/{show_score(m.max_score)}" for name, m in lost]
    with use_locale(student.notebooks[0].result.language):
        score, most = show_score(student.score), show_score(student.max_score)
        said = [_("You have {score} of {most}.").format(score=score, most=most)]
        if named:
            listed = ", ".join(named[:MAX_NAMED] + ["…"] * (len(named) > MAX_NAMED))
            said.append(_("Short of full marks: {exercises}.").format(exercises=listed))
        if points := sum(mark.max_score for mark in student.waiting):
            words = _("Points still to be marked by hand: {points}.")
            said.append(words.format(points=f"{points:g}"))
        said += [_("Note: {note}.").format(note=note) for note in student.late_notes]
    return "[padgrade: {}]".format(re.sub(r"[\[\]]", "", " ".join(said)))


def add_comments(table: Table, row: Row, column: int, summary: str, comments: list[str]) -> bool:
    """Add, as Moodle's HTML, whatever a cell does not hold already. Return whether it added any."""

    def encodable(text: str) -> str:
        return text.encode(table.encoding, "xmlcharrefreplace").decode(table.encoding)

    def squeezed(text: str) -> str:
        return "".join(text.split())

    held = row.text(column)
    summary_html = _as_html(summary).removeprefix("<p>").removesuffix("</p>")
    renewed = SUMMARY.sub(lambda _old: encodable(summary_html), held)
    # A worksheet gives an earlier upload back either as HTML or as plain text.
    seen = [squeezed(held), squeezed(html.unescape(re.sub(r"<[^<>]*>", "", held)))]
    new = [comment for comment in comments if not any(squeezed(comment) in s for s in seen)]
    new = new if SUMMARY.search(held) else [summary, *new]
    if new or renewed != held:
        kept = renewed.replace('"', '""' if table.is_quoted(row, column) else "&quot;")
        table.put(row, column, kept + encodable("".join(map(_as_html, new))))
    return bool(new)


def _as_html(text: str) -> str:
    r"""Return a paragraph on one line and with no quotation mark, so that it is safe in any CSV.

    >>> _as_html('if a < b:\n  say("x")')
    '<p>if a &lt; b:<br>&nbsp;&nbsp;say(&quot;x&quot;)</p>'
    """
    text = html.escape(text, quote=False).replace('"', "&quot;")
    text = re.sub(r"(?m)^ +", lambda indent: "&nbsp;" * len(indent[0]), text)
    return f"<p>{'<br>'.join(text.splitlines())}</p>"
