"""What `grade` prints: progress, marks, the commonest mistakes and who needs a look."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import rich.table
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from padgrade.cli.terminal import printable, say
from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Platform
from padgrade.execution.task import Status
from padgrade.lms.layouts import LAYOUTS
from padgrade.marks.marks import StudentMarks, show_score
from padgrade.reports import causes, overview
from padgrade.reports.copies import Circle
from padlib.drawing.canvas import count

MAX_ROWS, MAX_COLUMNS = 40, 8  # a larger class is easier to read in the report
MAX_ALIKE = 5


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Grading", total=total)
        yield lambda: bar.advance(task)


def show(assignment: str, everyone: list[StudentMarks], ran: int, moves: list[str]) -> None:
    statuses = Counter(student.status for student in everyone).most_common()
    tally = ", ".join(f"{number} {status}" for status, number in statuses)
    say(
        f"{assignment}: {count(len(everyone), 'student')}: {tally}. Run just now: {ran}.",
        bold=True,
    )
    small = len(everyone) <= MAX_ROWS
    if small:
        _table(everyone)
    section("Marks that moved", moves)
    commonest = overview.mistakes(everyone)[:5]
    width = max([26, *(len(mistake.id) + 1 for mistake in commonest)])
    section(
        "Commonest mistakes",
        (
            f"{count(len(mistake.students), 'student'):13} {mistake.id:{width}} {mistake.place}"
            for mistake in commonest
        ),
    )
    sound = (Status.GRADED, Status.REPAIRED)
    noted = [s for s in everyone if small and s.notes and s.status in sound]
    section("Repaired or late", (_line(student, student.notes) for student in noted))
    section("In review, perhaps through no fault of their own", _held_up(everyone))
    doubtful = (
        (student, causes.other_notes(student)) for student in overview.need_a_look(everyone)
    )
    section("Needs a look", (_line(student, notes) for student, notes in doubtful if notes))
    missing = [student.label for student in everyone if student.is_missing]
    section("Missing", [overview.listed(missing)] if missing else [])


def next_steps(assignment: Assignment, everyone: list[StudentMarks]) -> None:
    name, platforms = assignment.name, (student.work.origin.platform for student in everyone)
    platform = next((each for each in platforms if each in LAYOUTS), Platform.NONE)
    form = f"{platform} --sheet SHEET.csv" if platform else "csv"
    form += " --comments" if platform is Platform.MOODLE else ""
    packing = platform if platform in (Platform.MOODLE, Platform.CANVAS) else "zip"
    if any(student.status is Status.REVIEW for student in everyone):
        say(f"When you have dealt with a flag: padgrade resolve {name} STUDENT")
    say(f"Next, in {assignment.course.root}:")
    marks = (mark for student in everyone for mark in student.marks.values())
    if any(student.unmarked for student in everyone) or any(mark.is_outdated for mark in marks):
        say(f"  padgrade mark {name}")
    say(f"  padgrade export {name} --format {form} --output marks.csv")
    say(f"  padgrade feedback {name} --format {packing} --output feedback.zip")


def alike(circles: list[Circle]) -> None:
    lines = [
        f"{overview.listed([s.id for s in each.students], 8)}: {overview.listed(each.questions, 4)}"
        for each in circles
    ]
    more = [f"and {len(lines) - MAX_ALIKE} more"] if len(lines) > MAX_ALIKE else []
    section("Answers that are alike, side by side in the report", lines[:MAX_ALIKE] + more)


def _line(student: StudentMarks, notes: list[str]) -> str:
    return f"{student.label}: {overview.listed(notes, 3, '; ')}"


def _held_up(everyone: list[StudentMarks]) -> Iterator[str]:
    for group in causes.held_up(everyone):
        yield f"{group.cause}: {overview.listed([s.id for s in group.students], MAX_ROWS)}"
        yield f"  {group.cure}"


def section(heading: str, lines: Iterable[str]) -> None:
    for number, line in enumerate(lines):
        if number == 0:
            say("")
            say(heading, bold=True)
        say(f"  {line}")


def _table(everyone: list[StudentMarks]) -> None:
    names = list(everyone[0].marks) if len(everyone[0].marks) <= MAX_COLUMNS else []
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )
    table.add_column("student", overflow="fold")
    table.add_column("status")
    for name in [*names, f"of_{everyone[0].max_score:g}"]:
        table.add_column(printable(name).replace("_", "\n"), justify="right")
    for student in everyone:
        scores = [*(student.marks[name].score for name in names), student.score]
        table.add_row(printable(student.id), student.status, *map(show_score, scores))
    say("")
    Console(markup=False, emoji=False, highlight=False).print(table)
