"""Every view of the staff's screen, in Chromium, on a small course and on a large one.

Its start is timed beside JupyterLab's, and its views beside `padgrade export`.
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

from browser_speed import local
from grading import ACTIVATED
from large_course import FIRST_DUE, MAIN, QUESTION, SMALL, make, seconds
from playwright.sync_api import Page, expect, sync_playwright

from padgrade.formats.files import atomic_write

MAX_READY, MAX_VIEW, MAX_NEXT = 2, 1, 0.1  # seconds
ON_MOODLE = "01_valid"
KEYS, PACE = 20, 0.2  # a marker presses so many, so many seconds apart
VIEWS = {
    "Term": "term?",
    "Assignment": f"assignment?assignment={MAIN}",
    "To do": f"todo?assignment={MAIN}",
    "Students": f"students?assignment={MAIN}",
    "Student": f"student?assignment={MAIN}&id=s0003",
    "Feedback": f"feedback?assignment={MAIN}&id=s0003",
    "Questions": f"marking?assignment={MAIN}",
    "Marking": f"marking?assignment={MAIN}&question={QUESTION}",
    "Marking code": f"marking?assignment={MAIN}&question=same_padding",
    "Alike": f"alike?assignment={MAIN}",
    "Return, Canvas": f"return?assignment={MAIN}&provisional=1",
    "Return, Moodle": f"return?assignment={ON_MOODLE}",
    "History": f"history?assignment={MAIN}",
}
DOWNLOADS = {  # each button, and the view that it is on
    "Download the filled sheet": "Return, Canvas",
    "Download the feedback": "Return, Canvas",
    "Download the term's totals": "Term",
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
    command = ["padgrade", "open", "--no-browser", "--port", "0"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=course, env=ACTIVATED, stdout=pipe, text=True) as server:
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


def add_worksheet(course: Path, students: int) -> None:
    """Give an assignment a Moodle worksheet with its own times."""
    times = (f"{FIRST_DUE + timedelta(minutes=n):%A, %d %B %Y, %I:%M %p}" for n in range(students))
    rows = "".join(f'Participant {n},s{n:04},,10,"{each}"\n' for n, each in enumerate(times))
    head = "Identifier,Full name,Grade,Maximum Grade,Last modified (submission)\n"
    atomic_write(course / "sheets" / ON_MOODLE / "moodle/a.csv", head + rows)


def measure(course: Path, page: Page) -> dict[str, list[float]]:
    """Return each row's seconds. A view has two: for the first time, and for later ones."""
    times = {}
    with screen(course, page) as (base, ready):
        times["Ready"] = [ready]
        start = time.perf_counter()
        first_term = open_view(page, base)
        expect(page.locator("#counting")).to_be_hidden(timeout=60_000)
        times["The term's new counts"] = [time.perf_counter() - start]
        for name, path in VIEWS.items():
            first, *later = (open_view(page, base + path) for _round in range(3))
            times[name] = [first_term if name == "Term" else first, statistics.median(later)]

        open_view(page, base + VIEWS["Marking"])
        nexts = []
        for _key in range(KEYS):
            time.sleep(PACE)
            nexts.append(page.evaluate(NEXT))
        expect(page.locator("#done")).not_to_contain_text("not saved")
        times["The next answer, worst"] = [max(nexts)]

        open_view(page, base + VIEWS["To do"])
        start = time.perf_counter()
        page.get_by_role("button", name="Accept the mark as it is").first.click()
        expect(page.locator("#saved")).to_be_visible(timeout=60_000)
        times["A decision, and its page"] = [time.perf_counter() - start]

        for button, view in DOWNLOADS.items():
            open_view(page, base + VIEWS[view])
            start = time.perf_counter()
            with page.expect_download():
                page.get_by_role("button", name=button).click()
            times[button] = [time.perf_counter() - start]
    times["padgrade export"] = [seconds(course, f"padgrade export {MAIN} --format json")]
    return times


def meets_targets(times: dict[str, list[float]]) -> bool:
    """Print the figures that have a target, and return whether all are met."""
    [ready], [slowest_key] = times["Ready"], times["The next answer, worst"]
    view, [export] = max(times[name][0] for name in VIEWS), times["padgrade export"]
    print(f"The slowest view: {view:.2f} s, {view / export:.2f} of padgrade export's time")
    return ready < MAX_READY and view < MAX_VIEW and slowest_key < MAX_NEXT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--assignments", type=int, default=3)
    options = parser.parse_args()
    sizes, columns = [(SMALL, 2), (options.students, options.assignments)], []
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for number, (students, assignments) in enumerate(sizes):
            make(course := Path(scratch, str(number)), students, assignments)
            add_worksheet(course, students)
            columns.append(measure(course, page))
        start = time.perf_counter()
        with local(Path(scratch, "lab")):
            lab = time.perf_counter() - start

    print("Seconds, for students x assignments. A view has two: the first time, and again.")
    print(" " * 28, *(f"{f'{students} x {assignments}':14}" for students, assignments in sizes))
    for row in columns[0]:
        cells = (" ".join(f"{each:.2f}" for each in column[row]) for column in columns)
        print(f"{row:28}", *(f"{cell:14}" for cell in cells))
    print(f"Ready: {columns[-1]['Ready'][0] / lab:.2f} of the {lab:.1f} s for JupyterLab")
    sys.exit(0 if meets_targets(columns[-1]) else 1)


if __name__ == "__main__":
    main()
