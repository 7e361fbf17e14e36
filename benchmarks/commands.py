"""Each command of an instructor's week beside another install's `padgrade`, in one run."""

import argparse
import json
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from grading import ACTIVATED, SCRIPTS, hand_in, run

LESSON, WRITTEN = "05_padding", "why_ports_differ"
# In the order in which they are run.
COMMANDS = {
    "init": "init .",
    "grade": f"grade {LESSON}",
    "export, JSON": f"export {LESSON} --format json --output marks.json",
    "export, Canvas": f"export {LESSON} --format canvas --sheet sheet.csv --output filled.csv",
    "mark": f"mark {LESSON}",
    "feedback": f"feedback {LESSON} --format zip --output feedback.zip",
}
SENDING = ("export, Canvas", "feedback")  # the peer sends unmarked work without being asked


def add_class(course: Path, students: int) -> None:
    """Hand in a generated class's work, and write its blank Canvas sheet."""
    hand_in(course, LESSON, students)
    for number, path in enumerate(sorted(course.glob("submitted/*/*/*.ipynb"))):
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            if cell["metadata"].get("nbgrader", {}).get("grade_id") == WRITTEN:
                cell["source"] += f" That is ${number}$."  # or `mark` would show one answer
        path.write_text(json.dumps(notebook), encoding="utf-8")
    lines = [f"Student,ID,SIS Login ID,{LESSON} (8)", "Points Possible,,,10"]
    lines += [f"Student {number},{1000 + number},s{number:04}," for number in range(students)]
    (course / "sheet.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def outcome(course: Path, students: int) -> tuple[list[float], bytes]:
    """Return the scores and the filled sheet, which both installs must agree on."""
    scores = [row["score"] for row in json.loads((course / "marks.json").read_bytes())]
    filled = (course / "filled.csv").read_bytes()
    assert len(scores) == students and not any(row.endswith(b",") for row in filled.splitlines())
    return scores, filled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other install's padgrade command")
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3, help="each starts with new courses")
    options = parser.parse_args()
    installs = {"ours": Path(SCRIPTS, "padgrade"), "peer": options.peer.absolute()}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        # Both get compiled modules, as any install has. A checkout might compile them every time.
        ACTIVATED.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{scratch}/compiled")
        courses = {install: Path(scratch, install) for install in installs}
        for number in range(options.rounds):
            for course in courses.values():
                shutil.rmtree(course, ignore_errors=True)
                course.mkdir()
            for label, command in COMMANDS.items():
                for install in sorted(installs, reverse=number % 2 == 1):
                    words = command.split()
                    if install == "ours" and label in SENDING:
                        words.append("--provisional")
                    taken, _ = run(courses[install], str(installs[install]), *words)
                    seconds[label, install].append(taken)
                    if label == "init":
                        add_class(courses[install], options.students)
            ours, peers = (outcome(course, options.students) for course in courses.values())
            assert ours == peers

    print(f"{options.students} students, the median of {options.rounds} rounds")
    for label in COMMANDS:
        own, peer = (statistics.median(seconds[label, install]) for install in installs)
        print(f"{label:15} {own:6.2f} s, the peer {peer:6.2f} s: {own / peer:.2f} of its time")


if __name__ == "__main__":
    main()
