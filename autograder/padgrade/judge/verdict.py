"""The judge's answer, and how it reads as text and as HTML."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verdict:
    """Plain data, so that it can be stored and shown again."""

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
    def title(self) -> str:
        return f"{self.name}: {self.headline}"

    def text(self) -> str:
        named = f"Mistake: {self.mistake}" if self.mistake else ""
        return "\n".join(part for part in (self.title, self.evidence, self.advice, named) if part)

    def html(self, typeset: Callable[[str], str]) -> str:
        """Everything but the title. `typeset` turns LaTeX into HTML."""
        parts = [f'<p style="padding-top:.5em">{typeset(self.latex)}</p>'] if self.latex else []
        if len(self.groups) > 1:
            marks = (f"{'✓' if ok else '✗'}&nbsp;{html.escape(g)}" for g, ok in self.groups.items())
            parts.append(f"<p>{' &emsp; '.join(marks)}</p>")
        if self.follows:
            mended = f"Marked as if your {', '.join(self.follows)} were right, so that one mistake "
            parts.append(f"<p>{html.escape(mended)}costs marks only once.</p>")
        if self.evidence:
            style = "white-space:pre-wrap;word-break:normal"
            parts.append(f'<pre style="{style}">{html.escape(self.evidence)}</pre>')
        if self.advice:
            named = f"<b>{html.escape(self.mistake)}.</b> " if self.mistake else ""
            parts.append(f'<p style="max-width:48em">{named}{html.escape(self.advice)}</p>')
        return "".join([*parts, self.picture])
