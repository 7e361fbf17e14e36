import os
import shutil

import pytest

from support import padgrade


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "course"
    padgrade("init", folder)
    return folder


@pytest.fixture
def course(new_course, tmp_path):
    return shutil.copytree(new_course, tmp_path / "a course")


def give_up(reason):
    """CI must run the browser tests. Elsewhere they are skipped."""
    (pytest.fail if os.getenv("CI") else pytest.skip)(reason)


@pytest.fixture
def page():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        give_up("No Playwright: pip install '.[dev]'")
    with sync_playwright() as playwright:
        names = [os.getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
        names.append(playwright.chromium.executable_path)
        browser = next(filter(None, map(shutil.which, filter(None, names))), None)
        if browser is None:
            give_up("No browser: install Chromium, or set CHROMIUM to its path")
        # This binds workers too. room.test stands for a laptop that serves a room, without HTTPS.
        hosts = "--host-resolver-rules=MAP room.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        launched = playwright.chromium.launch(executable_path=browser, args=[hosts])
        page = launched.new_context().new_page()
        page.set_default_timeout(60_000)
        yield page
