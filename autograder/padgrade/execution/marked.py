"""Collect what one run of a notebook gives: its verdicts, and its cells' outputs."""

from dataclasses import dataclass, field

from padgrade.execution.protocol import CellResult, EnvironmentFailure
from padgrade.execution.result import Verdicts
from padgrade.execution.variants import JudgedAnswer
from padgrade.formats.cells import Cell, Json
from padgrade.formats.notes import Note
from padgrade.judge.verdict import Verdict

MAX_SHOWN = 6_000  # characters of text, from one cell
MAX_PICTURES = 5 * 2**20  # characters, in one notebook


@dataclass
class Marked:
    """The verdicts on a notebook's tests, with what else was noticed as they ran."""

    verdicts: Verdicts = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    env_failures: dict[str, EnvironmentFailure] = field(default_factory=dict)  # of failed tests
    wrong: list[JudgedAnswer] = field(default_factory=list)

    def enter(self, test: Cell, verdict: Verdict, failure: EnvironmentFailure | None) -> None:
        """Record a test's verdict, in place of any earlier one."""
        self.verdicts[test.grade_id] = verdict
        self.env_failures.pop(test.grade_id, None)
        if failure and verdict.share < 1:
            self.env_failures[test.grade_id] = failure


class Outputs:
    """What cells show, for the marker. What the student's own kernel showed is not trusted."""

    def __init__(self) -> None:
        self.room = MAX_PICTURES

    def keep(self, cell: Cell, runs: list[CellResult]) -> None:
        """Store what the runs printed and plotted as the cell's outputs."""
        if cell.outputs:  # from an earlier run
            return
        outputs: list[Json] = []
        if text := "".join(ran.printed + ran.described for ran in runs)[:MAX_SHOWN]:
            outputs.append({"output_type": "stream", "name": "stdout", "text": text})
        for png in (png for ran in runs for png in ran.plots):
            self.room -= len(png)
            if self.room > 0:
                data = {"image/png": png}
                outputs.append({"output_type": "display_data", "data": data, "metadata": {}})
        cell.outputs = outputs
