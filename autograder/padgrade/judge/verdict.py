"""The judge's answer, and how it reads as text and as HTML."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from padgrade.authoring.values import Packed
from padlib.language import _


class State(StrEnum):
    """How far the judging of an answer got."""

    JUDGED = auto()
    NOT_ATTEMPTED = auto()
    DID_NOT_FINISH = auto()
    WITHHELD = auto()  # it has no mark, which is not a zero


class Trick(StrEnum):
    """A way of passing the cases without solving the exercise."""

    NONE = ""
    LIBRARY = auto()  # it calls the library's version of the function to be written
    TABLE = auto()  # it looks up the examples' results


class FindingKind(StrEnum):
    """How a cause was established."""

    MISTAKE = auto()  # the answer behaves as a listed mistake does
    MEASURED = auto()  # by probing it
    PATTERN = auto()  # from its results on the cases
    LINE = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Finding:
    """One thing that an experiment showed."""

    kind: FindingKind
    topic: str  # in English, for staff: the class report groups students by it
    text: str  # with code between backticks
    line: int | None = None  # in the answer's cell
    is_fix: bool = False  # an edit of that line helps
    has_own_case: bool = False  # and so is not about the case in the picture


class Diagnosis(NamedTuple):
    """All the findings as one, for an export."""

    kind: FindingKind
    text: str
    line: int | None


@dataclass(frozen=True)
class Verdict:
    """What an answer earned, and why. It is plain data, in the language that it was made in."""

    name: str
    headline: str
    share: float = 0.0  # of the exercise's points, from 0 to 1
    mistake: str | None = None
    evidence: str = ""  # the failing call, or the error
    advice: str = ""
    groups: dict[str, bool] = field(default_factory=dict)
    latex: str = ""  # the student's formula
    picture: str = ""  # our own SVG, the only field that is not escaped
    follows: list[str] = field(default_factory=list)  # wrong earlier answers, fixed for it
    trick: Trick = Trick.NONE
    state: State = State.JUDGED
    error: str = ""  # the type of the error in the evidence
    to_draw: tuple[int, Packed] | None = None  # for an instructor's picture: a case, and its result
    findings: list[Finding] = field(default_factory=list)

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The cause, if one was established. Advice alone is a stock sentence."""
        if not (self.mistake or self.findings):
            return None
        said = [self.advice] if self.mistake else []
        said += [finding.text for finding in self.findings]
        located = [f for f in self.findings if f.is_fix] or [f for f in self.findings if f.line]
        line = next(filter(None, (finding.line for finding in located)), None)
        kind = FindingKind.MISTAKE if self.mistake else self.findings[0].kind
        is_elsewhere = kind is FindingKind.ERROR and self.findings[0].line != line
        if is_elsewhere or (kind is FindingKind.PATTERN and located):
            kind = located[0].kind
        kind = FindingKind.MEASURED if kind is FindingKind.PATTERN else kind
        return Diagnosis(kind, " ".join(said), line)

    @property
    def title(self) -> str:
        """The exercise's name, and the headline."""
        return f"{self.name}: {self.headline}"

    def text(self) -> str:
        """Return it all as plain text."""
        named = _("Mistake: {mistake}").format(mistake=self.mistake) if self.mistake else ""
        found = (finding.text for finding in self.findings)
        return "\n".join(filter(None, [self.title, self.evidence, self.advice, *found, named]))

    def html(self, typeset: Callable[[str], str]) -> str:
        """Return everything but the title. `typeset` turns LaTeX into HTML."""
        parts = [f'<p style="padding-top:.5em">{typeset(self.latex)}</p>'] if self.latex else []
        if len(self.groups) > 1:
            marks = (f"{'✓' if ok else '✗'}&nbsp;{html.escape(g)}" for g, ok in self.groups.items())
            parts.append(f"<p>{' &emsp; '.join(marks)}</p>")
        if self.follows:
            as_if = _(
                "Marked as if your {names} were right, so that one mistake costs marks only once."
            ).format(names=", ".join(self.follows))
            parts.append(f"<p>{html.escape(as_if)}</p>")
        if self.evidence:
            style = "white-space:pre-wrap;word-break:normal"
            parts.append(f'<pre style="{style}">{html.escape(self.evidence)}</pre>')
        if self.advice:
            named = f"<b>{html.escape(self.mistake)}.</b> " if self.mistake else ""
            parts.append(f'<p style="max-width:48em">{named}{html.escape(self.advice)}</p>')
        found = {f: f'<p style="max-width:48em">{with_code(f.text)}</p>' for f in self.findings}
        parts += [text for finding, text in found.items() if not finding.has_own_case]
        below = [text for finding, text in found.items() if finding.has_own_case]
        return "".join([*parts, self.picture, *below])


def with_code(text: str) -> str:
    """Return text as HTML. Jupyter takes dollar signs for mathematics, but not inside `<code>`.

    >>> with_code("Look at `a < b`.")
    'Look at <code>a &lt; b</code>.'
    """
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text, quote=False))


def not_attempted(name: str, advice: str = "") -> Verdict:
    """Return the verdict on an answer that is not written yet."""
    return Verdict(name, _("not attempted yet"), advice=advice, state=State.NOT_ATTEMPTED)


def did_not_finish(name: str, evidence: str = "") -> Verdict:
    """Return the verdict on an answer that hung or crashed."""
    return Verdict(name, _("did not finish"), evidence=evidence, state=State.DID_NOT_FINISH)
