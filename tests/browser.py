"""Real JupyterLab with its default settings, for a browser to open."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from support import (
    ACTIVATED,
    eventually,
)

try:
    from playwright.sync_api import expect
except ImportError:
    expect = None  # the `page` fixture stops every test that would use it
else:
    expect.set_options(timeout=60_000)

KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


@contextlib.contextmanager
def jupyterlab(folder, scratch, nbgrader_settings=""):
    """Serve `folder` on loopback, and give the address."""
    (scratch / "config").mkdir(parents=True)
    (scratch / "config/nbgrader_config.py").write_text(f"c = get_config()\n{nbgrader_settings}")
    variables = ACTIVATED | {
        "JUPYTER_CONFIG_DIR": str(scratch / "config"),
        "JUPYTERLAB_SETTINGS_DIR": str(scratch / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(scratch / "workspaces"),
        "JUPYTER_RUNTIME_DIR": str(scratch / "runtime"),
    }
    options = "--no-browser --allow-root --ip=127.0.0.1 --IdentityProvider.token=test"
    options += " --LabApp.expose_app_in_browser=True --LabApp.extension_manager=readonly"
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    with subprocess.Popen(command, cwd=folder, env=variables) as server:
        try:
            [opener] = eventually(lambda: list(scratch.glob("runtime/jpserver-*-open.html")))
            record = Path(str(opener).replace("-open.html", ".json"))
            yield json.loads(record.read_text())["url"]
        finally:
            server.terminate()


def command(page, name):
    page.evaluate("name => { jupyterapp.commands.execute(name) }", name)


def open_notebook(page, address):
    page.goto(f"{address}?token=test")
    page.wait_for_function(f"{KERNEL}?.status === 'idle'")


def save(page):
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")


def run_all(page, address):
    open_notebook(page, address)
    command(page, "notebook:run-all-cells")
