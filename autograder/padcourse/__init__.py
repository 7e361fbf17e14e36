"""The padding course: its exercises, their diagnosis, and the building of its notebooks."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from padgrade.authoring.model import Exercise, Lazy, resolved
from padgrade.authoring.packages import CoursePackage, Personalised

ID_CELL = "rule_id_answer"  # the grade id of the cell in which a student types their id
_PACKAGED = Path(__file__).resolve().with_name("notebooks")  # in a wheel
NOTEBOOKS = _PACKAGED if _PACKAGED.is_dir() else _PACKAGED.parents[2] / "notebooks"


def windows(
    array: str, *, channels: str, kernel: str = "", part: str = "", backward: bool = False
) -> Lazy:
    """Return a diagnoser, for any exercise, that measures where a wrong answer's windows are.

    array     The argument that the windows slide over; with `backward`, the output's gradient.
    channels  "first", as in (batch, channels, rows, columns), or "last".
    kernel    The argument that has the weights, if there is one.
    part      Of a dict or a tuple, the part to measure. By default, the first with as many axes.

    Give the exercise a padded, strided example in which each axis has four windows or more, and
    at most 12 cells. With only smaller ones, what is found depends on the course's hidden cases.
    """
    if channels not in ("first", "last"):
        raise ValueError(f'channels is {channels!r}, and must be "first" or "last"')
    options = {"kernel": kernel, "channels": channels, "part": part, "backward": backward}
    return Lazy("padcourse.diagnosis.layers:LayerWindows", array=array, **options)


class PaddingCourse(CoursePackage):
    """The lessons, as the grader finds them. Each method imports what it needs."""

    for_students = (
        "padcourse.diagnosis",
        "padcourse.exercises",
        "padcourse.formulas",
        "padcourse.judges",
        "padcourse.steps",
        "padcourse.working",
    )
    protected = ("padlib", "padcourse.exercises")
    called_often = ("padlib.geometry",)
    only_shown = ("padcourse.building", "padlib.practice", "padlib.sheet", "padlib.widgets")
    exports = MappingProxyType(
        {name: f"padcourse.exercises.personal.card:{name}" for name in ("rule_widget", "show_rule")}
    )
    notebooks = NOTEBOOKS
    variants = "padcourse.variants:RULES"

    def exercises(self) -> Mapping[str, Exercise]:
        from padcourse.exercises.built_in import BUILT_IN

        return BUILT_IN

    def personalised(self, variables: Mapping[str, Any], is_graded: bool) -> Personalised:
        from padcourse.exercises.personal.card import personalised

        return personalised(variables, is_graded)

    def is_always_allowed(self, module: str, function: str) -> bool:
        """Allow drawing: it is a good way to look for a fault, and works out no answer."""
        if not module.startswith("padlib.drawing."):
            return (module, function) == ("padlib", "__getattr__")  # which only imports
        return (
            module == "padlib.drawing.figure" or function in sys.modules["padlib.drawing"].__all__
        )

    def predates_forbid(self, name: str, cells: Mapping[str, str]) -> bool:
        """Look at the exercise's terms, which name `np.correlate` in every language."""
        terms = (text for id, text in cells.items() if id.endswith(f"-{name}-terms"))
        return any("np.correlate" not in text for text in terms)

    def taught_in(self, mistake: str) -> str:
        from padcourse.exercises.catalogue import CATALOGUE

        return "lesson {}, {}".format(*CATALOGUE[mistake]) if mistake in CATALOGUE else ""

    def stub(self, grade_id: str, source: str) -> str:
        """Make a formula or an id an empty string, which does not raise."""
        for name in re.findall(r"^(\w+) = ", source, re.MULTILINE):
            if name in self.exercises() and resolved(self.exercises()[name].judge).is_typed:
                return f'{name} = ""  # YOUR FORMULA, between the quotes'
        is_id = grade_id == ID_CELL
        return 'student_id = ""  # YOUR STUDENT ID, between the quotes' if is_id else ""


COURSE = PaddingCourse()
