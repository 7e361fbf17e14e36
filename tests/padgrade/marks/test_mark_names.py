"""Each graded cell has a column of its own."""

from padgrade.execution.result import Ending, Result
from padgrade.marks.model import Mark, NotebookMarks, StudentMarks


def test_two_tests_of_one_exercise_are_both_named():
    def notebook(name, **names):
        marks = [Mark(id, exercise, 1) for id, exercise in names.items()]
        return NotebookMarks(name, Result(Ending.RAN, []), marks)

    notebooks = [notebook("a", shown="f", hidden="f", t="g"), notebook("b", u="f", v="h")]
    marks = StudentMarks("ann", "", notebooks).marks
    assert list(marks) == ["a/shown", "a/hidden", "g", "b/f", "h"]
