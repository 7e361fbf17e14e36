"""A mistake with no id would be left out of the report, however many made it."""

from types import SimpleNamespace

from padcourse.exercises.built_in import BUILT_IN
from padgrade.judge.verdict import Verdict
from padgrade.reports import summary


def test_every_mistake_has_an_id_and_is_counted():
    made = [(name, each.id) for name, exercise in BUILT_IN.items() for each in exercise.mistakes]
    verdicts = (Verdict(name, "not right yet", mistake=id) for name, id in made)
    result = SimpleNamespace(language="en")
    notebooks = (
        SimpleNamespace(marks=[SimpleNamespace(verdict=v)], result=result) for v in verdicts
    )
    students = [SimpleNamespace(notebooks=[notebook]) for notebook in notebooks]
    counted = [len(tally.students) for tally in summary.common_mistakes(students)]
    assert sum(counted) == len(made) > 0 and counted == sorted(counted, reverse=True)
