"""What `grade` prints: progress, marks, the commonest mistakes and who needs a look."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from padgrade.cli.terminal import printable, say
from padgrade.course import overview
from padgrade.course.marks import Standing
from padlib.drawing.canvas import count

MOST_ROWS, MOST_COLUMNS = 40, 8  # a larger class is easier to read in the report


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Grading", total=total)
        yield lambda: bar.advance(task)


def show(assignment: str, standings: list[Standing], ran: int, moves: list[str]) -> None:
    statuses = Counter(standing.status for standing in standings).most_common()
    tally = ", ".join(f"{number} {status}" for status, number in statuses)
    say(
        f"{assignment}: {count(len(standings), 'student')}: {tally}. Run just now: {ran}.",
        bold=True,
    )
    small = len(standings) <= MOST_ROWS
    if small:
        _table(standings)
    section("Marks that moved", moves)
    section(
        "Commonest mistakes",
        (
            f"{count(len(mistake.students), 'student'):13} {mistake.id:26} {mistake.place}"
            for mistake in overview.mistakes(standings)[:5]
        ),
    )
    noted = [s for s in standings if small and s.notes and s.status in ("graded", "repaired")]
    for heading, some in [
        ("Repaired or late", noted),
        ("Needs a look", overview.need_a_look(standings)),
    ]:
        section(heading, (f"{s.label}: {overview.listed(s.notes, 3, '; ')}" for s in some))
    missing = [standing.label for standing in standings if standing.status == "missing"]
    section("Missing", [overview.listed(missing)] if missing else [])


def section(heading: str, lines: Iterable[str]) -> None:
    for number, line in enumerate(lines):
        if number == 0:
            say("")
            say(heading, bold=True)
        say(f"  {line}")


def _table(standings: list[Standing]) -> None:
    names = list(standings[0].marks) if len(standings[0].marks) <= MOST_COLUMNS else []
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("student", overflow="fold")
    table.add_column("status")
    for name in [*names, f"of_{standings[0].max_score:g}"]:
        table.add_column(printable(name).replace("_", "\n"), justify="right")
    for standing in standings:
        scores = [*(standing.marks[name].score for name in names), standing.score]
        table.add_row(printable(standing.id), standing.status, *map(overview.show, scores))
    say("")
    Console(markup=False, emoji=False, highlight=False).print(table)
