"""The site beside local JupyterLab, in one run of Chromium. Exits with 1 if a target is missed."""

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
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from padcourse.building import lessons

PADGRADE = Path(sysconfig.get_path("scripts"), "padgrade")
MAX_ON_DISK, MAX_COMPRESSED, MAX_TIMES = 60e6, 25e6, 5
ROUNDS = 3

KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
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
    subprocess.run([PADGRADE, "site", folder], cwd=folder.parent, check=True)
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
def opened(browser: Browser, address: str) -> Iterator[Page]:
    """With a cold cache, and a new kernel."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(180_000)
        page.goto(address)
        page.wait_for_function(f"{KERNEL}?.status === 'idle'", polling=50)
        yield page
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")


def first_slider(browser: Browser, address: str) -> float:
    start = time.perf_counter()
    with opened(browser, f"{address}00_start_here.ipynb") as page:
        page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
        page.wait_for_selector(".noUi-handle", state="attached")
        return time.perf_counter() - start


def checks(browser: Browser, address: str) -> dict[str, float]:
    """The seconds of each right answer's first `check`."""
    seconds = {}
    for source in lessons.sources():
        with opened(browser, f"{address}{source.stem}.ipynb") as page:
            for cell in lessons.instructor_notebook(source).cells:
                if cell.source.startswith("check("):
                    seconds[cell.source] = float(page.evaluate(PRINTED, TIMED.format(cell.source)))
                elif cell.cell_type == "code" and not cell.metadata.get("tags"):
                    page.evaluate(PRINTED, cell.source)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root = Path(scratch)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with site(root / "site") as ours, local(root / "local") as theirs:
            rounds = [[first_slider(browser, at) for at in (ours, theirs)] for _ in range(ROUNDS)]
            sent = [path.read_bytes() for path in fetched.copy() if path.is_file()]
            in_site, in_lab = checks(browser, ours), checks(browser, theirs)
        on_disk = sum(path.stat().st_size for path in root.glob("site/**/*") if path.is_file())

    compressed = sum(len(gzip.compress(data, 6)) for data in sent)
    print(f"on disk: {on_disk / 1e6:.1f} MB")
    print(
        f"to the first slider: {sum(map(len, sent)) / 1e6:.1f} MB, {compressed / 1e6:.1f} gzipped"
    )
    slowest = max(in_site, key=in_site.__getitem__)
    times = {
        "the first slider": list(map(statistics.median, zip(*rounds, strict=True))),
        slowest: [in_site[slowest], in_lab[slowest]],
    }
    for what, (here, there) in times.items():
        print(f"{what}: {here:.2f} s against {there:.2f} s, {here / there:.1f} times as long")
    is_quick = all(here <= MAX_TIMES * there for here, there in times.values())
    sys.exit(not (is_quick and on_disk < MAX_ON_DISK and compressed <= MAX_COMPRESSED))


if __name__ == "__main__":
    main()
