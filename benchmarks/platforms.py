"""Pull and push against the tests' stand-ins, beside a plain script that does less, in one run.

The script makes one request at a time. It downloads each file, and sends a mark, a comment and a
file, but asks for no due times and reads nothing back. Exits with 1 if a target is missed.
The Canvas stand-in keeps Canvas's default rate limit. Moodle gives overrides one student at a time.
"""

import argparse
import importlib
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import grading
import requests
from canvasapi import Canvas
from grading import hand_in, run

from padgrade.formats.files import delete

LESSON, DUE = "05_padding", datetime(2025, 3, 5, tzinfo=UTC)
MAX_PULL, MAX_PUSH = 30, 60  # seconds, for 300 students at 100 ms a request


def plain_canvas(site: Any, id: int, page: Path) -> tuple[float, float]:
    """Return the seconds that canvasapi takes to fetch the work, and to send the marks."""
    with warnings.catch_warnings(action="ignore"):  # about http
        canvas = Canvas(site.url, site.token)
    start = time.perf_counter()
    listed = canvas.get_course(site.course).get_assignment(id).get_submissions()
    handed_in = [each for each in listed if each.attachments]
    for each in handed_in:
        requests.get(each.attachments[0].url, timeout=60).raise_for_status()
    middle = time.perf_counter()
    for each in handed_in:
        each.edit(submission={"posted_grade": 1}, comment={"text_comment": "Marked."})
        each.upload_comment(page)
    return middle - start, time.perf_counter() - middle


def plain_moodle(site: Any, id: int, page: Path) -> tuple[float, float]:
    """Return the same for Moodle, with requests alone."""
    session, start = requests.Session(), time.perf_counter()

    def call(function: str, fields: dict[str, Any]) -> Any:
        fields |= {"wstoken": site.token, "wsfunction": function, "moodlewsrestformat": "json"}
        return session.post(f"{site.url}/webservice/rest/server.php", fields).json()

    listed = call("mod_assign_get_submissions", {"assignmentids[0]": id})
    handed_in = listed["assignments"][0]["submissions"]
    for each in handed_in:
        url = each["plugins"][0]["fileareas"][0]["files"][0]["fileurl"]
        session.post(url, {"token": site.token}).raise_for_status()
    middle, upload = time.perf_counter(), f"{site.url}/webservice/upload.php"
    for each in handed_in:
        files = {"file_1": (page.name, page.read_bytes())}
        [draft] = session.post(upload, {"token": site.token}, files=files).json()
        fields = {"assignmentid": id, "userid": each["userid"], "grade": 1, "attemptnumber": -1}
        fields |= {"addattempt": 0, "workflowstate": "", "applytoall": 0}
        fields["plugindata[assignfeedbackcomments_editor][text]"] = "Marked."
        fields["plugindata[assignfeedbackcomments_editor][format]"] = 1
        fields["plugindata[files_filemanager]"] = draft["itemid"]
        assert call("mod_assign_save_grade", fields) is None
    return middle - start, time.perf_counter() - middle


def measure(
    site: Any, course: Path, students: int, plain: Callable[[Any, int, Path], tuple[float, float]]
) -> bool:
    """Print one platform's times, and return whether they meet the targets."""
    run(course, "padgrade", "init", ".")
    hand_in(course, LESSON, students)
    ours, theirs = (site.add_assignment(title, DUE, out_of=100) for title in ("Ours", "Theirs"))
    users = {}
    for number, path in enumerate(sorted(course.glob(f"submitted/*/{LESSON}/*.ipynb"))):
        user = users[number] = site.enrol(f"Student N{number}", f"s{number}")
        when = DUE + timedelta(hours=-1 if number % 10 else 1)
        for assignment in (ours, theirs):
            site.hand_in(assignment, user, {path.name: path.read_bytes()}, when)
    delete(course / "submitted")
    (course / "course.toml").write_text(
        f'format = 1\nmark_written = false\n[platform]\nkind = "{site.kind}"\nurl = "{site.url}"\n'
        f"course = {site.course}\n[late]\npercent_per_day = 10\n"
        f"[assignments.{LESSON}]\nplatform_id = {ours}\n"
    )
    grading.ACTIVATED["PADGRADE_TOKEN"] = site.token

    def timed(label: str, *command: str) -> float:
        before = len(site.requests)
        seconds = run(course, "padgrade", *command, LESSON)[0]
        print(f"{site.kind}, {label}: {seconds:.1f} s, {len(site.requests) - before} requests")
        return seconds

    pull = timed("pull", "pull")
    timed("pull again", "pull")
    run(course, "padgrade", "grade", LESSON)
    push = timed("push", "push", "--yes")
    timed("push again", "push", "--yes")
    run(course, "padgrade", "export", LESSON, "--format", "json", "--output", "marks.json")
    final = sum(row["final"] for row in json.loads((course / "marks.json").read_bytes()))
    sent = sum(site.shown(ours, user).mark is not None for user in users.values())
    assert sent == final
    print(f"{site.kind}: {sent} final marks sent; throttled {getattr(site, 'throttled', 0)} times")

    plain_pull, plain_push = plain(site, theirs, next(course.glob("feedback/*/*/*.html")))
    print(
        f"{site.kind}, plain script: {plain_pull:.1f} s and {plain_push:.1f} s, which is ", end=""
    )
    print(f"{plain_pull / pull:.1f} and {plain_push / push:.1f} times as long")
    return pull < MAX_PULL and push < MAX_PUSH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds for each request")
    options = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    sites = {
        importlib.import_module("canvas_site").CanvasSite: plain_canvas,
        importlib.import_module("moodle_site").MoodleSite: plain_moodle,
    }
    met = []
    for kind, plain in sites.items():
        with kind(options.latency) as site, tempfile.TemporaryDirectory() as scratch:
            met.append(measure(site, Path(scratch), options.students, plain))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
