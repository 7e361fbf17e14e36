"""Verdicts on an answer that may be on the page, but is not in the kernel."""

from padgrade.judge.verdict import State, Verdict
from padlib.language import _


class NotRun(Verdict):
    """Nothing has the exercise's name, as in a notebook that has just been opened."""


class CellFailed(Verdict):
    """The answer's cell had a syntax error when it was last run."""


class NoRule(Verdict):
    """Lesson 11 has no student id yet."""


def no_rule(name: str, advice: str) -> NoRule:
    return NoRule(name, _("waiting for your student id"), advice=advice, state=State.NOT_ATTEMPTED)


def not_run(name: str) -> NotRun:
    words = _(
        "Nothing is called {name} yet. Run the cell with your answer first. "
        "If you have just opened this notebook, choose Run > Run All Cells."
    )
    return NotRun(name, _("not run yet"), advice=words.format(name=name), state=State.NOT_ATTEMPTED)


def cell_failed(name: str, error: SyntaxError) -> CellFailed:
    kind = type(error).__name__
    words = _(
        "The last cell that you ran to define {name} has this error, so Python never took in that "
        "version. Mend it, run the cell with your answer again, and then check."
    )
    return CellFailed(
        name,
        _("its cell has a syntax error"),
        evidence=f"{(error.text or '').strip()}\n{kind}: {error.msg}".strip(),
        advice=words.format(name=name),
        error=kind,
    )
