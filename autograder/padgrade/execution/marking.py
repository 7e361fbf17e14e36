"""Run a rebuilt notebook, and judge each test where it stands."""

from padgrade.authoring.keys import Key
from padgrade.execution.assertions import judge_assertions
from padgrade.execution.declared import Exercises
from padgrade.execution.marked import Marked, Outputs
from padgrade.execution.process import StudentProcess
from padgrade.formats.cells import Cell


def mark(cells: list[Cell], process: StudentProcess, keys: dict[str, Key]) -> Marked:
    """A test with both an exercise and assertions earns the lesser of their shares.

    What an answer returns and prints goes into feedback. So exercises get a run to themselves, with
    none of the instructor's own tests in it: no hidden line can be carried out.
    """
    cells, outputs, marked = [cell for cell in cells if cell.is_code], Outputs(), Marked()
    if keys:
        marked = Exercises(process, keys, outputs).run(cells)
    if not keys or any(cell.assertions for cell in cells):
        own = judge_assertions(cells, process, outputs)
        marked.notes += own.notes
        marked.troubles = own.troubles | marked.troubles
        for test, verdict in own.verdicts.items():
            if test not in marked.verdicts or verdict.share < marked.verdicts[test].share:
                marked.verdicts[test] = verdict
    return marked
