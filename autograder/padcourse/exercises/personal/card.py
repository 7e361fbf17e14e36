"""A student's rule as they read it: in words, with a picture and two worked examples."""

import html
from typing import Any, NamedTuple

from padcourse.exercises.personal.figures import at_work
from padcourse.exercises.personal.rules import EDGE, WRAP, Rule
from padlib.language import _, ngettext

PICTURED = (5, 2, 2)  # n, k and s


class Card(NamedTuple):
    student_id: str
    rule: Rule

    @property
    def title(self) -> str:
        return _("The rule for {id}").format(id=self.student_id)

    def rows(self) -> list[tuple[str, str]]:
        return in_words(self.rule)

    def text(self) -> str:
        parts = (f"{name}: {words}" for name, words in in_words(self.rule))
        return "\n".join([self.title, *parts, *_examples(self.rule)])

    def html(self) -> str:
        # Jupyter looks for mathematics between dollar signs, but not inside <code>.
        title = self._replace(student_id=f"<code>{html.escape(self.student_id)}</code>").title
        parts = (f"<li><b>{name}</b> · {words}</li>" for name, words in in_words(self.rule))
        examples = (f"<li>{words}</li>" for words in _examples(self.rule))
        heading = _("Two examples, to test your formulas on")
        return (
            f'<p><b>{title}</b></p><ol style="max-width:48em">{"".join(parts)}</ol>'
            f"{at_work(self.rule, *PICTURED)}<p><b>{heading}</b></p><ul>{''.join(examples)}</ul>"
        )

    def as_output(self) -> dict[str, Any]:
        """As a notebook stores what a cell has shown."""
        data = {"text/html": self.html(), "text/plain": self.text()}
        return {"output_type": "display_data", "metadata": {}, "data": data}


def in_words(rule: Rule) -> list[tuple[str, str]]:
    """Each part's name, and what it says."""
    longer = ngettext(
        "Pretend that the input is {extra} cell longer than it is, and cut that into blocks of s.",
        "Pretend that the input is {extra} cells longer than it is, and cut that into blocks of s.",
        rule.extra,
    )
    outputs = ngettext(
        "There is one output for each block, even a short last one, and then {more} output more.",
        "There is one output for each block, even a short last one, and then {more} outputs more.",
        rule.more,
    )
    counting = _(
        "The pretend cells are only for this count. What is left after the full blocks is r."
    )
    size = [longer.format(extra=rule.extra), outputs.format(more=rule.more)]
    kernel = _("It is dilated by {d}: each tap reads the cell {d} places after the tap before.")
    if rule.greatest:
        total = _("Of the totals that give exactly one window for each output, take the greatest.")
    else:
        total = _("Of the totals that give exactly one window for each output, take the least.")
    if rule.split.rounds_up:
        split = _("{share} of the total, rounded up, goes before the input. The rest goes after.")
    else:
        split = _("{share} of the total, rounded down, goes before the input. The rest goes after.")
    return [
        (_("Size"), " ".join([*size, counting])),
        (_("Kernel"), kernel.format(d=rule.dilation)),
        (_("Total"), total),
        (_("Split"), split.format(share=f"{rule.split.top}/{rule.split.bottom}")),
        (_("Fill"), _fill(rule.fill)),
    ]


def _fill(fill: int | str) -> str:
    if fill == EDGE:
        return _("Each padding cell repeats the nearest cell of the input.")
    if fill == WRAP:
        return _(
            "The input wraps round: its last cell comes just before its first, and its first "
            "just after its last, as many times over as the padding needs."
        )
    return _("Every padding cell holds {value}.").format(value=fill)


def _examples(rule: Rule) -> list[str]:
    """One with no remainder, and one with."""
    words = _(
        "With n = {n}, k = {k} and s = {s}: r = {r}, there are {size} outputs, and the total is "
        "{total}, split {pair}."
    )
    examples = []
    for k, s, r in [(3, 4, 0), (4, 5, 2)]:
        n = next(n for n in range(10, 20) if rule.remainder(n, s) == r)
        found = {"size": rule.size(n, s), "total": rule.total(n, k, s)}
        examples.append(words.format(n=n, k=k, s=s, r=r, pair=rule.padding(n, k, s), **found))
    return examples
