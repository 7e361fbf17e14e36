import threading

import pytest

from padgrade.execution import launching
from padgrade.execution.wasm import deno


@pytest.fixture
def own_server(monkeypatch):
    """Gives the test a new fork server, and keeps the one that the other tests share."""
    for module in (launching, deno):
        monkeypatch.setattr(module, "_per_thread", threading.local())


@pytest.fixture
def at_start(tmp_path, monkeypatch, own_server, unprobed):
    """Has each Python that the grader starts run some code first, as a site's own set-up may."""

    def arrange(code):
        (tmp_path / "site").mkdir(exist_ok=True)
        (tmp_path / "site/sitecustomize.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "site")

    return arrange
