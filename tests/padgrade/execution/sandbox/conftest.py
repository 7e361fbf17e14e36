import pytest


@pytest.fixture
def at_start(tmp_path, monkeypatch):
    """Has each Python that the grader starts run some code first, as a site's own set-up may."""

    def arrange(code):
        (tmp_path / "site").mkdir(exist_ok=True)
        (tmp_path / "site/sitecustomize.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "site")

    return arrange
