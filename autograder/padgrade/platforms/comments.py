"""Put markers' comments in Moodle's column for feedback, which it stores as HTML."""

import html
import re

from padgrade.formats.table import Row, Table
from padgrade.grading.marks import StudentMarks


def comments_on(student: StudentMarks) -> list[str]:
    marks = student.marks.items()
    return [f"{name}: {m.entered.comment}" for name, m in marks if m.entered.comment.strip()]


def add_comments(table: Table, row: Row, column: int, comments: list[str]) -> bool:
    """After what the cell holds, unless they are in it already. Says whether any was added."""
    held = row.text(column)
    # A worksheet gives an earlier upload back either as HTML or as plain text.
    seen = [_squeezed(held), _squeezed(html.unescape(re.sub(r"<[^<>]*>", "", held)))]
    new = [comment for comment in comments if not any(_squeezed(comment) in s for s in seen)]
    if not new:
        return False
    added = "".join(map(as_html, new)).encode(table.encoding, "xmlcharrefreplace")
    is_quoted = held and table.source[row[column].start : row[column].end].lstrip().startswith('"')
    kept = held.replace('"', '""' if is_quoted else "&quot;")
    table.put(row, column, kept + added.decode(table.encoding))
    return True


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
