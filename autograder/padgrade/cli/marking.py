"""What `mark` does."""

from pathlib import Path

from padgrade.cli import summary
from padgrade.cli.terminal import say
from padgrade.cli.turns import alone
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.execution.task import Ending
from padgrade.marks.marks import StudentMarks, class_marks
from padgrade.reports import overview
from padgrade.reports.marking import rubrics
from padgrade.reports.marking.pages import write_marking_pages
from padgrade.reports.marking.questions import questions
from padgrade.reports.marking.returns import ImportStatus, take_in
from padgrade.reports.pages import write_pages
from padlib.drawing.canvas import count


def hand_out(root: Path, name: str, markers: int) -> None:
    course = Course.open(root)
    with alone(course):
        assignment = Assignment.open(course, name)
        if not (asked := questions(assignment)):
            say(f"{name} has no question that a person marks.")
            return
        everyone = class_marks(assignment)
        sent = write_marking_pages(assignment, asked, everyone, markers)

    for path, piles in sent.pages.items():
        copies = sum(len(pile.versions) for pile in piles)
        alike = f", or {copies} with their identical copies" * (copies > len(piles))
        say(f"Wrote {path}: {count(len(piles), 'answer')}{alike}.")
    if not sent.pages:
        say(f"No written answer of {name} is waiting for a marker, so no page was written.")
    elif len(sent.pages) < markers:
        say(f"There are too few different answers for {markers} markers.")
    say(f"To change the rubric, edit {rubrics.path(assignment)} and run this again.")
    left = sent.left_out | _held_back(everyone)
    summary.section(
        "To mark in formgrader", (f"{why}: {overview.listed(left[why])}." for why in left)
    )
    if ungraded := [
        s.id for s in everyone if any(n.result.state is Ending.FAILED for n in s.notebooks)
    ]:
        summary.section(
            f"Left out until you run: padgrade grade {name}", [overview.listed(ungraded)]
        )
    if sent.pages:
        say("")
        say("A page opens in any browser, offline. It has the model answer, so it is for staff.")
        say("Each marker presses S at the end, and sends you the file that is saved. Then run:")
        say(f"  padgrade mark {name} --from FILE...")


def _held_back(everyone: list[StudentMarks]) -> dict[str, list[str]]:
    held = [s.id for s in everyone if any(m.verdict and m.score is None for m in s.marks.values())]
    return {"Tests whose marks are held back": held} if held else {}


def take_back(root: Path, name: str, files: list[Path], replace: bool) -> None:
    course = Course.open(root)
    with alone(course):
        assignment = Assignment.open(course, name)
        fates = take_in(assignment, class_marks(assignment), files, replace)
        everyone = class_marks(assignment)
        write_pages(assignment, everyone)

    entered = sum(
        len(fates.get(fate, []))
        for fate in (ImportStatus.ENTERED, ImportStatus.OUTDATED, ImportStatus.REPLACED)
    )
    there = len(fates.get(ImportStatus.THERE, []))
    refused = sum(map(len, fates.values())) - entered - there
    say(f"Entered {count(entered, 'mark')}. There already: {there}. Not entered: {refused}.", True)
    for fate in (fate for fate in fates if fate not in (ImportStatus.ENTERED, ImportStatus.THERE)):
        summary.section(fate, fates[fate])
    summary.section("Loose ends", overview.loose_ends(assignment, everyone))
    say("")
    summary.next_steps(assignment, everyone)
