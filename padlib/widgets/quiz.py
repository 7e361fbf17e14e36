"""The practice widget: a box and two buttons in front of `padlib.practice.Drill`."""

from html import escape

import ipywidgets

from padlib.errors import whole
from padlib.language import _
from padlib.practice import EXPLANATIONS, KINDS, Drill, Mark, Question

MOST_MISTAKES = 2  # to offer for one answer


def practice(seed: int | None = None) -> ipywidgets.VBox:
    """Endless small questions to do by hand. The same `seed` sets the same questions.

    Enter marks an answer, and Enter again goes on.

    >>> "n = " in practice().children[0].value
    True
    """
    drill = Drill(None if seed is None else whole("seed", seed, least=0))
    asking, score, feedback = ipywidgets.HTML(), ipywidgets.HTML(), ipywidgets.HTMLMath()
    # Without continuous updates, the box sends its text on Enter, or when it is left.
    box = ipywidgets.Text(description=_("your answer"), continuous_update=False)
    box.layout.width, box.style.description_width = "220px", "initial"
    check = ipywidgets.Button(description=_("Check"), layout={"width": "auto"})
    onward = ipywidgets.Button(description=_("Next question"), layout={"width": "auto"})

    def show() -> None:
        question, mark = drill.question, drill.mark
        asking.value = _paragraph(f"<b>{escape(question.text)}</b>", escape(question.how_to_type()))
        feedback.value = "" if mark is None else _feedback(question, mark)
        score.value = escape(_score(drill))
        box.disabled = check.disabled = mark is not None

    def mark_it(_event: object) -> None:
        if drill.answer(box.value) is None:
            unread = _("That could not be read as an answer, so it does not count.")
            feedback.value = _paragraph(escape(unread), escape(drill.question.how_to_type()))
        else:
            onward.focus()
            show()

    def go_on(_event: object) -> None:
        box.value = ""
        drill.advance()
        show()
        box.focus()

    box.observe(lambda change: mark_it(change) if change.new else None, "value")
    check.on_click(mark_it)
    onward.on_click(go_on)
    show()
    row = ipywidgets.HBox([box, check, onward], layout={"flex_flow": "row wrap"})
    return ipywidgets.VBox([asking, row, score, feedback])


def _feedback(question: Question, mark: Mark) -> str:
    if mark.right:
        verdict = _("✓ {given} is right.").format(given=mark.given)
    else:
        verdict = _("✗ The answer is {right}, not {given}.")
        verdict = verdict.format(right=question.right, given=mark.given)
    lines = [f"<b>{escape(verdict)}</b>"]
    if len(mark.mistakes) > 1:
        lines.append(escape(_("Either of these mistakes would give your answer:")))
    for id in mark.mistakes[:MOST_MISTAKES]:
        lines.append(f"{escape(_(EXPLANATIONS[id]))} <code>({id})</code>")
    if not mark.right and not mark.mistakes:
        lines.append(escape(_("No common mistake gives that. Compare your working with this.")))
    working = escape(question.working._repr_latex_())
    return _paragraph(*lines) + _paragraph(working) + question.picture


def _score(drill: Drill) -> str:
    if not drill.answered:
        return ""
    text = _("Right so far: {right} of {answered}.")
    if drill.owed:
        text = _("Right so far: {right} of {answered}. Coming back: {kinds}.")
    kinds = " / ".join(_(KINDS[kind]) for kind in drill.owed)
    return text.format(right=drill.right, answered=drill.answered, kinds=kinds)


def _paragraph(*lines: str) -> str:
    return f'<p role="status" style="line-height:1.6;margin:0 0 .6em">{"<br>".join(lines)}</p>'
