"""Lesson 11: show a student their own rule, and find it again for `check`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from padcourse.exercises.personal.card import PICTURED, Card
from padcourse.exercises.personal.figures import at_work
from padcourse.exercises.personal.rules import Rule, plain_id, rule_for
from padlib.language import _

if TYPE_CHECKING:
    import ipywidgets


class Shown:
    """What a notebook displays as HTML, and a terminal as text."""

    def __init__(self, text: str, page: str) -> None:
        self._text, self._page = text, page

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._page


def show_rule(student_id: str, course_code: str) -> Shown:
    """A student's own padding rule in words, with a picture and two worked examples.

    >>> show_rule("b1234", "practice")  # doctest: +ELLIPSIS
    The rule for b1234
    Size: Pretend that the input is ...
    """
    if not plain_id(student_id):
        return Shown(type_your_id(), f"<p><b>{type_your_id()}</b></p>")
    card = Card(plain_id(student_id), rule_for(student_id, course_code))
    return Shown(card.text(), card.html())


def rule_widget(student_id: str, course_code: str) -> "ipywidgets.VBox | Shown":
    """Sliders for n, k and s, above a picture of what the student's own rule does with them."""
    from padlib.widgets.controls import panel, size_sliders, values

    if not plain_id(student_id):
        return show_rule(student_id, course_code)
    rule, sliders = rule_for(student_id, course_code), size_sliders(*PICTURED, most=(8, 3, 4))
    return panel(lambda: str(at_work(rule, *values(sliders))), sliders)


def rule_in(variables: Mapping[str, Any]) -> Rule | None:
    """The rule that a notebook's variables choose, if they choose one."""
    student_id, course_code = variables.get("student_id"), variables.get("course_code")
    is_chosen = plain_id(student_id) and isinstance(course_code, str)
    return rule_for(str(student_id), str(course_code)) if is_chosen else None


def type_your_id() -> str:
    return _(
        "You have no rule yet. Type your student id into the cell that sets student_id, near the "
        "top. Run that cell and the one with the imports, and then this one again."
    )
