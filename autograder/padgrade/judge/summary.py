"""How a lesson stands: a line for each verdict, the points so far, and what to do next."""

import html
from collections.abc import Sequence

from padgrade.exercises import EXERCISES
from padgrade.judge.verdict import NOT_ATTEMPTED, Verdict
from padlib.language import _, ngettext


def as_text(verdicts: Sequence[Verdict]) -> str:
    lines = ["{} {} ({}): {}".format(*_row(verdict)) for verdict in verdicts]
    return "\n".join([*lines, _total(verdicts), _next_step(verdicts)])


def as_html(verdicts: Sequence[Verdict]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        shown = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(shown)}</tr>"

    head = line("th", ["", _("Exercise"), _("Points"), _("Result")])
    body = "".join(line("td", _row(verdict)) for verdict in verdicts)
    return (
        f'<table style="margin-left:0"><thead>{head}</thead><tbody>{body}</tbody></table>'
        f"<p><b>{html.escape(_total(verdicts))}</b> {html.escape(_next_step(verdicts))}</p>"
    )


def _points(verdict: Verdict) -> tuple[int, int]:
    """Those earned, and those on offer."""
    most = EXERCISES[verdict.name].points
    return round(verdict.share * most), most


def _row(verdict: Verdict) -> tuple[str, str, str, str]:
    if verdict.share == 1:
        sign, result = "✓", _("right")
    elif verdict.headline == NOT_ATTEMPTED:
        sign, result = "○", _(NOT_ATTEMPTED)
    elif not verdict.groups:  # it never got as far as being compared
        sign, result = "✗", verdict.shown_headline
    else:
        sign, result = ("◐", _("partly right")) if verdict.share else ("✗", _("not right yet"))
    if verdict.mistake:
        result = _("{result} (mistake: {mistake})").format(result=result, mistake=verdict.mistake)
    return sign, verdict.name, "{} / {}".format(*_points(verdict)), result


def _total(verdicts: Sequence[Verdict]) -> str:
    earned, most = (sum(_points(verdict)[i] for verdict in verdicts) for i in (0, 1))
    words = ngettext("{earned} of {most} point.", "{earned} of {most} points.", most)
    return words.format(earned=earned, most=most)


def _next_step(verdicts: Sequence[Verdict]) -> str:
    first = next((verdict for verdict in verdicts if verdict.share < 1), None)
    if first is None:
        return _("Next: answer the written question, if you have not yet, and save the notebook.")
    if first.headline == NOT_ATTEMPTED:
        return _("Next: write {name}, and run its cell.").format(name=first.name)
    return _("Next: go back to {name}. Its check shows what fails, and it has hints.").format(
        name=first.name
    )
