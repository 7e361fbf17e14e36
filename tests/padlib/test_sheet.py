import re
from pathlib import Path

from padlib import language, sheet

SHEET = Path(__file__).parents[2] / "notebooks/formula_sheet.html"


def test_the_sheet_is_not_stale():
    mend = "Run: python -m padlib.sheet notebooks/formula_sheet.html"
    assert SHEET.read_text(encoding="utf-8") == sheet.page(), mend


def test_the_sheet_fetches_and_runs_nothing():
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", sheet.page())


def test_the_sheet_names_its_language():
    with language.speaking("zh_TW"):
        assert '<html lang="zh-TW">' in sheet.page()
