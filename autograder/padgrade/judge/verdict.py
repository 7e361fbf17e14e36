"""The judge's answer, and how it reads as text and as HTML."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto

from padgrade.authoring.values import Packed
from padlib.language import _


class State(StrEnum):
    JUDGED = auto()
    NOT_ATTEMPTED = auto()
    DID_NOT_FINISH = auto()
    WITHHELD = auto()  # it has no mark, which is not a zero


class Trick(StrEnum):
    """How an answer looks meant to pass without being one."""

    NONE = ""
    LIBRARY = auto()  # it calls the function that it is meant to be
    TABLE = auto()  # it knows the examples by heart


@dataclass(frozen=True)
class Verdict:
    """Plain data, so that it can be stored and shown again, in the language it was made in."""

    name: str
    headline: str
    share: float = 0.0  # of the exercise's points, from 0 to 1
    mistake: str | None = None
    evidence: str = ""  # the failing call, or the error
    advice: str = ""
    groups: dict[str, bool] = field(default_factory=dict)
    latex: str = ""  # the student's formula
    picture: str = ""  # our own SVG, the only field that is not escaped
    follows: list[str] = field(default_factory=list)  # wrong earlier answers, mended for it
    trick: Trick = Trick.NONE
    state: State = State.JUDGED
    error: str = ""  # the type of the error in the evidence
    to_draw: tuple[int, Packed] | None = None  # for an instructor's picture: a case, and its result

    @property
    def title(self) -> str:
        return f"{self.name}: {self.headline}"

    def text(self) -> str:
        named = _("Mistake: {mistake}").format(mistake=self.mistake) if self.mistake else ""
        return "\n".join(part for part in (self.title, self.evidence, self.advice, named) if part)

    def html(self, typeset: Callable[[str], str]) -> str:
        """Everything but the title. `typeset` turns LaTeX into HTML."""
        parts = [f'<p style="padding-top:.5em">{typeset(self.latex)}</p>'] if self.latex else []
        if len(self.groups) > 1:
            marks = (f"{'✓' if ok else '✗'}&nbsp;{html.escape(g)}" for g, ok in self.groups.items())
            parts.append(f"<p>{' &emsp; '.join(marks)}</p>")
        if self.follows:
            mended = _(
                "Marked as if your {names} were right, so that one mistake costs marks only once."
            ).format(names=", ".join(self.follows))
            parts.append(f"<p>{html.escape(mended)}</p>")
        if self.evidence:
            style = "white-space:pre-wrap;word-break:normal"
            parts.append(f'<pre style="{style}">{html.escape(self.evidence)}</pre>')
        if self.advice:
            named = f"<b>{html.escape(self.mistake)}.</b> " if self.mistake else ""
            parts.append(f'<p style="max-width:48em">{named}{html.escape(self.advice)}</p>')
        return "".join([*parts, self.picture])


def not_attempted(name: str, advice: str = "") -> Verdict:
    return Verdict(name, _("not attempted yet"), advice=advice, state=State.NOT_ATTEMPTED)


def did_not_finish(name: str, evidence: str = "") -> Verdict:
    return Verdict(name, _("did not finish"), evidence=evidence, state=State.DID_NOT_FINISH)
