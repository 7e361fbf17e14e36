"""The term's export beside an export of each assignment, in one run."""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import nbformat
from grading import run

from padcourse.building.lessons import CAPSTONE, sources
from padgrade.formats.cells import Cell, Role


def hand_in(course: Path, lesson: str, students: int) -> None:
    """Hand in a class's work, with no two written answers alike.

    Every third student leaves the first exercise blank.
    """
    name = f"{lesson}.ipynb"
    solved = nbformat.read(course / "source" / lesson / name, as_version=4)
    for number in range(students):
        notebook = nbformat.read(course / "release" / lesson / name, as_version=4)
        pairs = zip(notebook.cells, solved.cells, strict=True)
        answers = [(cell, right.source) for cell, right in pairs if Cell.read(cell).is_answer]
        for cell, right in answers[number % 3 == 0 :]:
            is_written = Cell.read(cell).role is Role.WRITTEN
            cell.source = f"{right} That is ${number}$." if is_written else right
        path = course / "submitted" / f"s{number:04}" / lesson / name
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(notebook), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    students = parser.parse_args().students
    lessons = [source.stem for source in sources() if source.stem != CAPSTONE]
    with tempfile.TemporaryDirectory() as scratch:
        course = Path(scratch)
        run(course, "padgrade", "init", ".")
        for lesson in lessons:
            hand_in(course, lesson, students)
            run(course, "padgrade", "grade", lesson)

        def seconds(*command: str) -> float:
            return run(course, "padgrade", *command)[0]

        as_csv = ["--format", "csv", "--output", "marks.csv"]
        singly = sum(seconds("export", lesson, *as_csv) for lesson in lessons)
        together = seconds("export", *as_csv)
        with (course / "marks.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == students and set(lessons) < rows[0].keys()
        print(f"{len(lessons)} exports of {students} students: {singly:.1f} s")
        print(f"The term: {together:.1f} s, {together / singly:.2f} of that")


if __name__ == "__main__":
    main()
