import re

from padlib import language, sheet


def test_the_sheet_fetches_and_runs_nothing():
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", sheet.page())


def test_the_sheet_names_its_language():
    with language.use_locale("zh_TW"):
        assert '<html lang="zh-TW">' in sheet.page()
