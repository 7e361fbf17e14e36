"""The padding course: its exercises, their diagnosis, and the building of its notebooks."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from padgrade.authoring.model import Exercise
from padgrade.authoring.packages import CoursePackage

ID_CELL = "rule_id_answer"  # the grade id of the cell in which a student types their id
_PACKAGED = Path(__file__).resolve().with_name("notebooks")  # in a wheel
NOTEBOOKS = _PACKAGED if _PACKAGED.is_dir() else _PACKAGED.parents[2] / "notebooks"


class PaddingCourse(CoursePackage):
    """The lessons, as the grader finds them. Each method imports what it needs."""

    for_students = (
        "padcourse.diagnosis",
        "padcourse.exercises",
        "padcourse.formulas",
        "padcourse.judges",
    )
    protected = ("padlib", "padcourse.exercises")
    called_often = ("padlib.geometry",)
    only_shown = ("padcourse.building", "padlib.practice", "padlib.sheet", "padlib.widgets")
    exports = MappingProxyType(
        {name: f"padgrade.student.own_rule:{name}" for name in ("rule_widget", "show_rule")}
    )
    notebooks = NOTEBOOKS
    variants = "padcourse.variants:RULES"

    def exercises(self) -> Mapping[str, Exercise]:
        from padcourse.exercises.built_in import BUILT_IN

        return BUILT_IN

    def taught_in(self, mistake: str) -> str:
        from padcourse.exercises.catalogue import CATALOGUE
        from padcourse.exercises.personal.explanations import WORDS

        if mistake in WORDS:
            return f"lesson 11, {WORDS[mistake][0]}"
        return "lesson {}, {}".format(*CATALOGUE[mistake]) if mistake in CATALOGUE else ""

    def stub(self, grade_id: str, source: str) -> str:
        """A formula or an id becomes an empty string, which does not raise."""
        for name in re.findall(r"^(\w+) = ", source, re.MULTILINE):
            if name in self.exercises() and self.exercises()[name].formula:
                return f'{name} = ""  # YOUR FORMULA, between the quotes'
        is_id = grade_id == ID_CELL
        return 'student_id = ""  # YOUR STUDENT ID, between the quotes' if is_id else ""


COURSE = PaddingCourse()
