"""Put a summary and markers' comments in Moodle's column for feedback, which it stores as HTML."""

import html
import re

from padgrade.formats.table import Row, Table
from padgrade.marks.marks import StudentMarks, show_score
from padlib.language import _, use_locale

SUMMARY = re.compile(r"\[padgrade: [^\[\]]*\]")  # the one part of a cell that is ever replaced
MAX_NAMED = 5


def summary_of(student: StudentMarks) -> str:
    """The total, and where marks were lost."""
    marks = student.marks.items()
    lost = [(name, m) for name, m in marks if m.score is not None and m.score < m.max_score]
    named = [f"{name} {show_score(m.score)}/{show_score(m.max_score)}" for name, m in lost]
    with use_locale(student.notebooks[0].result.language):
        score, most = show_score(student.score), show_score(student.max_score)
        said = [_("You have {score} of {most}.").format(score=score, most=most)]
        if named:
            listed = ", ".join(named[:MAX_NAMED] + ["…"] * (len(named) > MAX_NAMED))
            said.append(_("Short of full marks: {exercises}.").format(exercises=listed))
        if student.unmarked:
            points = f"{student.unmarked_points:g}"
            said.append(_("Points still to be marked by hand: {points}.").format(points=points))
        said += [_("Note: {note}.").format(note=note) for note in student.late_notes]
    return "[padgrade: {}]".format(re.sub(r"[\[\]]", "", " ".join(said)))


def comments_on(student: StudentMarks) -> list[str]:
    marks = student.marks.items()
    return [f"{name}: {m.entered.comment}" for name, m in marks if m.entered.comment.strip()]


def add_comments(table: Table, row: Row, column: int, summary: str, comments: list[str]) -> bool:
    """After what the cell holds, unless they are in it already. Says whether any was added."""
    held = row.text(column)
    summary_html = as_html(summary).removeprefix("<p>").removesuffix("</p>")
    renewed = SUMMARY.sub(lambda _old: _writable(table, summary_html), held)
    # A worksheet gives an earlier upload back either as HTML or as plain text.
    seen = [_squeezed(held), _squeezed(html.unescape(re.sub(r"<[^<>]*>", "", held)))]
    new = [comment for comment in comments if not any(_squeezed(comment) in s for s in seen)]
    new = new if SUMMARY.search(held) else [summary, *new]
    if new or renewed != held:
        kept = renewed.replace('"', '""' if table.is_quoted(row, column) else "&quot;")
        table.put(row, column, kept + _writable(table, "".join(map(as_html, new))))
    return bool(new)


def _writable(table: Table, html_text: str) -> str:
    return html_text.encode(table.encoding, "xmlcharrefreplace").decode(table.encoding)


def as_html(text: str) -> str:
    """On one line and with no quotation mark, so that it is safe in any CSV.

    >>> as_html('if a < b:\\n  say("x")')
    '<p>if a &lt; b:<br>&nbsp;&nbsp;say(&quot;x&quot;)</p>'
    """
    text = html.escape(text, quote=False).replace('"', "&quot;")
    text = re.sub(r"(?m)^ +", lambda indent: "&nbsp;" * len(indent[0]), text)
    return f"<p>{'<br>'.join(text.splitlines())}</p>"


def _squeezed(text: str) -> str:
    return "".join(text.split())
