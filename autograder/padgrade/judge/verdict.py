"""The judge's answer, and how it reads as text and as HTML."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field

from padlib.language import N_, _

# These two headlines are stored in English, because the runner acts on them.
NOT_ATTEMPTED = N_("not attempted yet")
DID_NOT_FINISH = N_("did not finish")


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
    trick: str = ""  # "library" or "table", if it looks meant to pass without being an answer

    @property
    def shown_headline(self) -> str:
        in_english = self.headline in (NOT_ATTEMPTED, DID_NOT_FINISH)
        return _(self.headline) if in_english else self.headline

    @property
    def title(self) -> str:
        return f"{self.name}: {self.shown_headline}"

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
