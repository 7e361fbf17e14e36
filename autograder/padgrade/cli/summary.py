"""What `grade` prints: progress, a table of marks, the commonest mistakes and who needs a look."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from padgrade.exercises.catalogue import CATALOGUE
from padlib.drawing.canvas import count

Row = dict[str, Any]


def progress(items: list[Any]) -> Iterable[Any]:
    console = Console(stderr=True)
    return track(items, "Grading", console=console, transient=True, disable=not console.is_terminal)


def show(assignment: str, rows: list[Row]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    names = list(rows[0]["exercises"])
    table = Table("student", "status", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in [*names, f"of_{rows[0]['max_score']:g}"]:
        table.add_column(_printable(name).replace("_", "\n"), justify="right")
    for row in rows:
        scores = [*(row["exercises"].get(name, {}).get("score") for name in names), row["score"]]
        shown = ["-" if score is None else f"{score:g}" for score in scores]
        table.add_row(_printable(row["student"]), row["status"], *shown)
    console.print(f"{assignment}: {count(len(rows), 'student')}", style="bold")
    console.print(table)

    unmarked = sum(
        mark["score"] is None
        for row in rows
        if row["score"] is not None
        for mark in row["exercises"].values()
    )
    if unmarked:
        console.print(f"A dash is no mark yet. To mark in formgrader: {count(unmarked, 'answer')}.")

    made = Counter(
        mistake
        for row in rows
        for mistake in sorted({mark["mistake"] or "" for mark in row["exercises"].values()})
        if mistake in CATALOGUE
    )
    if made:
        console.print("\nCommonest mistakes", style="bold")
    for mistake, students in made.most_common(5):
        lesson, section, _ = CATALOGUE[mistake]
        console.print(f"  {count(students, 'student'):12} {mistake:26} {lesson}, {section}")

    doubtful = [row for row in rows if row["status"] in ("review", "unreadable")]
    if doubtful:
        console.print("\nNeeds a look", style="bold")
    for row in doubtful:
        console.print(_printable(f"  {row['student']}: {'; '.join(row['notes'])}"))


def _printable(text: str) -> str:
    """Text that cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
