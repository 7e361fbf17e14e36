"""What one call shows when it is followed line by line: its error, its loop, its missing result."""

import re
from collections.abc import Sequence

from padgrade.diagnosis.lab import Lab
from padgrade.diagnosis.workbench.records import Watched
from padgrade.judge.outcome import Kind
from padgrade.judge.verdict import Finding, Found
from padlib.language import _

MAX_CODE = 100  # characters


def quoted(code: str) -> str:
    text = " ".join(code.split()).replace("`", "'")
    return text if len(text) <= MAX_CODE else f"{text[:MAX_CODE]}…"


def ending(lab: Lab, watched: Watched) -> Finding | None:
    """For a call that gave no result."""
    outcome, spot = watched.outcome, watched.last
    if spot is None:
        return None

    def said(kind: Found, topic: str, words: str, values: Sequence[str]) -> Finding:
        code = quoted(lab.text_at(spot))
        text = words.format(line=lab.where(spot), code=code, error=outcome.error)
        if values:
            listed = _("; ").join(values)
            text = _("{sentence} There, {values}.").format(sentence=text, values=listed)
        return Finding(kind, topic, text, lab.number_in_answer(spot))

    if watched.ran_out:
        words = _("After many rounds it was still in the loop at {line}, `{code}`.")
        return said(Found.ERROR, "a loop that goes on and on", words, watched.values)
    if outcome.error:
        words = _("It raises {error} at {line}, `{code}`.")
        return said(Found.ERROR, outcome.error, words, watched.values)
    if outcome.kind is Kind.VALUE and outcome.packed is None:
        ran = (lab.text_at(each) for each in watched.visited if each.piece == spot.piece)
        if any(re.search(r"\b(return|lambda)\b", line) for line in ran):
            words = _("Your function gives None. The last line to run is {line}, `{code}`.")
        else:
            words = _("Your function ends after {line}, `{code}`, without reaching a `return`.")
        return said(Found.LINE, "it returns nothing", words, ())
    return None
