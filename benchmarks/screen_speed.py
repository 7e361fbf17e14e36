"""The staff's screen on a large course, in Chromium, beside JupyterLab and `padgrade export`.

For each view a new server is started, and its term is looked at for a second.
Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from urllib.parse import urljoin

from browser_speed import PADGRADE, local
from grading import run
from large_course import FIRST_DUE, MAIN, make
from playwright.sync_api import Page, expect, sync_playwright

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.formats.files import atomic_write
from padgrade.marks.deciding import mark_students
from padgrade.marks.ledger import class_marks

MAX_READY, MAX_VIEW, MAX_NEXT = 2, 1, 0.1  # seconds
QUESTION, ON_MOODLE = "why_ports_differ", "02_same"
KEYS, PACE = 200, 0.2  # a marker presses so many, so many seconds apart
VIEWS = {
    "Term": "term?",
    "Assignment": f"assignment?assignment={MAIN}",
    "To do": f"todo?assignment={MAIN}",
    "Students": f"students?assignment={MAIN}&q=lin",
    "Student": f"student?assignment={MAIN}&id=s0003",
    "Feedback": f"feedback?assignment={MAIN}&id=s0003",
    "Questions": f"marking?assignment={MAIN}",
    "Marking": f"marking?assignment={MAIN}&question={QUESTION}",
    "Marking code": f"marking?assignment={MAIN}&question=same_padding",
    "Alike": f"alike?assignment={MAIN}",
    "Return, Canvas": f"return?assignment={MAIN}",
    "Return, Moodle": f"return?assignment={ON_MOODLE}",
    "History": f"history?assignment={MAIN}",
}
# The seconds from a key to the frame that shows the next answer.
NEXT = """async () => {
  const box = document.getElementById("answer"), old = box.firstElementChild;
  const start = performance.now();
  const key = {key: "2", code: "Digit2", bubbles: true};
  document.body.dispatchEvent(new KeyboardEvent("keydown", key));
  do await new Promise(requestAnimationFrame);
  while (box.ariaBusy === "true" || box.firstElementChild === old);
  return (performance.now() - start) / 1000;
}"""


@contextlib.contextmanager
def screen(course: Path, page: Page) -> Iterator[tuple[str, float]]:
    """Start a server and sign in. Yield its pages' address, and the seconds until it answered."""
    start = time.perf_counter()
    command = [str(PADGRADE), "open", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=course, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = next(line for line in server.stdout if "http:" in line).strip()
            location = page.request.get(address, max_redirects=0).headers["location"]
            yield urljoin(urljoin(address, location), "."), time.perf_counter() - start
        finally:
            page.goto("about:blank")
            server.terminate()


def open_view(page: Page, address: str) -> float:
    """Return the seconds until a view can be used."""
    start = time.perf_counter()
    response = page.goto(address)
    assert response and response.ok
    expect(page.locator("#answer[aria-busy=true]")).to_have_count(0)
    return time.perf_counter() - start


def add_sheets(course: Path, students: int) -> None:
    """Give one assignment a Canvas sheet, and another a Moodle worksheet with its own times."""
    rows = "".join(f"Student {n},s{n:04},\n" for n in range(students))
    atomic_write(
        course / "sheets" / MAIN / "canvas/a.csv", f"Student,ID,{MAIN} (1)\nPoints,,10\n{rows}"
    )
    times = (f"{FIRST_DUE + timedelta(minutes=n):%A, %d %B %Y, %I:%M %p}" for n in range(students))
    rows = "".join(f'Participant {n},s{n:04},,10,"{each}"\n' for n, each in enumerate(times))
    head = "Identifier,Full name,Grade,Maximum Grade,Last modified (submission)\n"
    atomic_write(course / "sheets" / ON_MOODLE / "moodle/a.csv", head + rows)


def mark_the_rest(course: Path) -> None:
    """Mark every written answer that is left, so that the views have decisions to read."""
    marks = class_marks(Assignment.open(Course.open(course), MAIN))
    mark_students(marks, [each for each in marks.students if each.waiting], QUESTION, 1, "So", "")


def measure(course: Path, page: Page, scratch: Path) -> bool:
    """Print the times. Return whether every target is met."""
    readies, firsts = [], {}
    with screen(course, page) as (base, _ready):
        open_view(page, base + VIEWS["Marking"])
        nexts = []
        for _key in range(KEYS):
            time.sleep(PACE)
            nexts.append(page.evaluate(NEXT))
        expect(page.locator("#done")).not_to_contain_text("not saved")
    mark_the_rest(course)
    for name, path in VIEWS.items():
        with screen(course, page) as (base, ready):
            readies.append(ready)
            if name != "Term":
                open_view(page, base)
                time.sleep(1)
            firsts[name] = open_view(page, base + path)
            again = statistics.median(open_view(page, base + path) for _round in range(3))
        print(f"{name:16} {firsts[name]:.2f} s, and again {again:.2f} s")

    export = min(run(course, "padgrade", "export", MAIN, "--format", "json")[0] for _ in range(3))
    start = time.perf_counter()
    with local(scratch / "lab"):
        lab = time.perf_counter() - start
    ready, view = statistics.median(readies), max(firsts.values())
    print(f"The slowest view: {view / export:.2f} of padgrade export's {export:.1f} s")
    print(f"Ready: {ready:.2f} s (at most {max(readies):.2f}), {ready / lab:.2f} of JupyterLab's")
    print(
        f"Next answer: {1000 * statistics.median(nexts):.0f} ms (at most {1000 * max(nexts):.0f})"
    )
    return max(readies) < MAX_READY and view < MAX_VIEW and max(nexts) < MAX_NEXT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=2000)
    parser.add_argument("--course", type=Path, help="One from large_course.py, which this marks.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        if not (course := options.course):
            make(course := Path(scratch, "course"), options.students, 10)
        add_sheets(course, options.students)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        sys.exit(0 if measure(course, page, Path(scratch)) else 1)


if __name__ == "__main__":
    main()
