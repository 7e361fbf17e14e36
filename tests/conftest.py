import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from support import padgrade


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "course"
    padgrade("init", folder)
    return folder


@pytest.fixture
def course(new_course, tmp_path):
    return shutil.copytree(new_course, tmp_path / "a course")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        names = [os.getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
        names.append(playwright.chromium.executable_path)
        browser = next(filter(None, map(shutil.which, filter(None, names))), None)
        if browser is None:
            give_up = pytest.fail if os.getenv("CI") else pytest.skip
            give_up("No browser: install Chromium, or set CHROMIUM to its path")
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        yield page
