"""The site beside local JupyterLab, or beside another release's site, in one run of Chromium.

The time to a slider runs from opening a lesson, through Run All. Both servers are already running.
Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import functools
import gzip
import http.server
import shutil
import socket
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import BrowserType, Page, sync_playwright

from padcourse.building import lessons

PADGRADE = Path(sysconfig.get_path("scripts"), "padgrade")
MAX_ON_DISK, MAX_COMPRESSED, MAX_TIMES = 60e6, 25e6, 5
MAX_SHARE = 0.5  # of the other release's time
ROUNDS = 3
READING_SECONDS = 7

KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
IS_IDLE = f"{KERNEL}?.status === 'idle'"
HAS_SLIDER = "!!jupyterapp.shell.currentWidget.node.querySelector('.noUi-handle')"
OPEN = """async (path) => {
  const lesson = await jupyterapp.commands.execute("docmanager:open", { path });
  while (jupyterapp.shell.currentWidget !== lesson) await new Promise(requestAnimationFrame);
}"""
PRINTED = f"""async (code) => {{
  let printed = "";
  const future = {KERNEL}.requestExecute({{ code }});
  future.onIOPub = (message) => {{ printed += message.content.text ?? "" }};
  const reply = (await future.done).content;
  if (reply.status !== "ok") throw new Error(reply.evalue);
  return printed;
}}"""
TIMED = "import time\nbegan = time.perf_counter()\n{}\nprint(time.perf_counter() - began)"

fetched: set[Path] = set()


class Counting(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_words: object) -> None:
        fetched.add(Path(self.translate_path(self.path)))


@contextlib.contextmanager
def site(folder: Path) -> Iterator[str]:
    """A notebook's address, less its name."""
    handler = functools.partial(Counting, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/lab/index.html?path="
        server.shutdown()


@contextlib.contextmanager
def local(folder: Path) -> Iterator[str]:
    subprocess.run([PADGRADE, "learn", folder, "--no-open"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --log-level=CRITICAL"
    options += " --IdentityProvider.token= --LabApp.expose_app_in_browser=True"
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    command.append(f"--LabApp.workspaces_dir={folder}")
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)) and server.poll() is None:
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/doc/tree/"
        finally:
            server.terminate()


@contextlib.contextmanager
def new_visitor(chromium: BrowserType) -> Iterator[Page]:
    """With a cold cache, which is on disk as a student's is."""
    with (
        tempfile.TemporaryDirectory() as profile,
        chromium.launch_persistent_context(profile, executable_path=shutil.which("chromium")) as it,
    ):
        it.set_default_timeout(180_000)
        yield it.pages[0]


def shut_down(page: Page) -> None:
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")


def to_slider(page: Page, open_lesson: Callable[[], object]) -> float:
    """The seconds from opening a lesson, through Run All, to its first slider."""
    start = time.perf_counter()
    open_lesson()
    page.wait_for_function(IS_IDLE, polling=50)
    page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
    page.wait_for_function(HAS_SLIDER, polling=50)
    return time.perf_counter() - start


def first_slider(chromium: BrowserType, address: str) -> float:
    with new_visitor(chromium) as page:
        seconds = to_slider(page, lambda: page.goto(f"{address}00_start_here.ipynb"))
        shut_down(page)
    return seconds


def three_lessons(chromium: BrowserType, address: str) -> dict[str, float]:
    with new_visitor(chromium) as page:
        first = to_slider(page, lambda: page.goto(f"{address}00_start_here.ipynb"))
        page.wait_for_timeout(READING_SECONDS * 1000)
        in_the_lab = to_slider(page, lambda: page.evaluate(OPEN, "01_valid.ipynb"))
        page.goto("about:blank")
        reloaded = to_slider(page, lambda: page.goto(f"{address}02_same.ipynb"))
    return {
        "the first lesson": first,
        "the next, opened in the lab": in_the_lab,
        "another, in a new page": reloaded,
    }


def checks(chromium: BrowserType, address: str) -> dict[str, float]:
    """The seconds of each right answer's first `check`."""
    seconds = {}
    with new_visitor(chromium) as page:
        for source in lessons.sources():
            page.goto(f"{address}{source.stem}.ipynb")
            page.wait_for_function(IS_IDLE, polling=50)
            for cell in lessons.instructor_notebook(source).cells:
                if cell.source.startswith("check("):
                    seconds[cell.source] = float(page.evaluate(PRINTED, TIMED.format(cell.source)))
                elif cell.cell_type == "code" and not cell.metadata.get("tags"):
                    page.evaluate(PRINTED, cell.source)
            shut_down(page)
    return seconds


def compare(what: str, here: float, there: float) -> float:
    print(f"{what}: {here:.2f} s against {there:.2f} s, {here / there:.2f} times as long")
    return here / there


def beside_a_release(chromium: BrowserType, folder: Path, peer: Path) -> bool:
    with site(folder) as ours, site(peer) as theirs:
        rounds = [[three_lessons(chromium, at) for at in (ours, theirs)] for _ in range(ROUNDS)]
    shares = [
        compare(what, *(statistics.median(each[side][what] for each in rounds) for side in (0, 1)))
        for what in rounds[0][0]
    ]
    return max(shares) <= MAX_SHARE


def beside_jupyterlab(chromium: BrowserType, folder: Path) -> bool:
    with site(folder) as ours, local(folder.with_name("local")) as theirs:
        rounds = [[first_slider(chromium, at) for at in (ours, theirs)] for _ in range(ROUNDS)]
        sent = [path.read_bytes() for path in fetched.copy() if path.is_file()]
        in_site, in_lab = checks(chromium, ours), checks(chromium, theirs)

    on_disk = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    compressed = sum(len(gzip.compress(data, 6)) for data in sent)
    print(f"on disk: {on_disk / 1e6:.1f} MB")
    print(f"fetched: {sum(map(len, sent)) / 1e6:.1f} MB, {compressed / 1e6:.1f} gzipped")
    slowest = max(in_site, key=in_site.__getitem__)
    times = [
        compare("the first slider", *map(statistics.median, zip(*rounds, strict=True))),
        compare(slowest, in_site[slowest], in_lab[slowest]),
    ]
    return max(times) <= MAX_TIMES and on_disk < MAX_ON_DISK and compressed <= MAX_COMPRESSED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, nargs="?", help="a site that another release built")
    peer = parser.parse_args().peer
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, start = Path(scratch, "site"), time.perf_counter()
        subprocess.run([PADGRADE, "site", folder], cwd=scratch, check=True)
        print(f"building: {time.perf_counter() - start:.1f} s")
        if peer:
            is_met = beside_a_release(playwright.chromium, folder, peer)
        else:
            is_met = beside_jupyterlab(playwright.chromium, folder)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
