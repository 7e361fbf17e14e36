"""Fixtures that the whole suite shares."""

import os
import random
import shutil
from types import SimpleNamespace

import filelock
import pytest

from inline_pool import InlinePool
from online import NAMES, SITES, Online
from padcourse.building import courses
from padgrade.course import folder as course_folder
from padgrade.course.folder import create_course
from padgrade.execution import choosing, workers
from padgrade.execution.runtimes import VARIABLE
from padgrade.execution.sandbox import confinement
from padgrade.execution.wasm import image
from support import LESSON, ROOT, padgrade

REAL_POOL = workers.ProcessPoolExecutor


def pytest_configure(config):
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for xdist's workers, which fill the cores
    config.addinivalue_line("markers", "uncached: `grade` runs even files that it has run before")
    config.addinivalue_line("markers", "real_pool: `grade` starts its own workers, with no cache")


@pytest.fixture(scope="session", autouse=True)
def inline_pool():
    """Make `grade` run in the test's process, and reuse the results of the same files and task."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "ProcessPoolExecutor", InlinePool)
        yield


@pytest.fixture(scope="session", autouse=True)
def repeatable_courses():
    """Give every course that is made in this process the same secret seed and course code."""
    seed = os.getenv("PADGRADE_COURSE_SEED", "0")

    def token_hex(size):
        return random.Random(f"{seed} {size}").randbytes(size).hex()

    with pytest.MonkeyPatch.context() as patch:
        for module in (course_folder, courses):
            patch.setattr(module, "secrets", SimpleNamespace(token_hex=token_hex))
        yield


@pytest.fixture(autouse=True)
def grading_markers(request):
    """Turn the cache off for tests of grading itself, and where a patch could change a result."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("real_pool"):
            patch.setattr(workers, "ProcessPoolExecutor", REAL_POOL)
        if (
            request.node.get_closest_marker("uncached")
            or request.path.is_relative_to(ROOT / "tests/padgrade/execution")
            or "monkeypatch" in request.fixturenames
        ):
            patch.setattr(InlinePool, "results", None)
        yield


@pytest.fixture(params=["native", pytest.param("wasm", marks=pytest.mark.slow)])
def sandbox(request, monkeypatch):
    """Run the test with each sandbox as the default."""
    if request.param == "native" and not confinement.is_available():
        pytest.skip("needs the native sandbox")
    if request.param == "wasm" and os.getenv(VARIABLE) == "none":
        pytest.skip("Deno does not start under Wine")
    monkeypatch.setenv(VARIABLE, request.param)
    return request.param


@pytest.fixture
def unprobed():
    """Make the test find out about the sandboxes anew, and leave nothing of what it found."""

    def forget():
        for cached in (choosing._fault, choosing._require_wasm, image.image, image._library):
            cached.cache_clear()

    forget()
    yield
    forget()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Return a function that gives a named folder, which only one xdist worker has to make."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def folder(name, make):
        path, done = shared / f"once-{name}", shared / f"once-{name}.done"
        with filelock.FileLock(shared / f"once-{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)  # what a failed try left
                make(path)
                done.touch()
        return path

    return folder


@pytest.fixture(scope="session")
def new_course(made_once, tmp_path_factory):
    """What `init` makes. Copy it before changing it."""
    made = made_once("init", lambda folder: padgrade("init", folder))
    return shutil.copytree(made, tmp_path_factory.mktemp("new") / "course")


@pytest.fixture
def course(new_course, tmp_path):
    """A new course with every lesson."""
    return shutil.copytree(new_course, tmp_path / "a course")


@pytest.fixture(scope="session")
def course_with(made_once, tmp_path_factory):
    """Return a function that gives a new course with only the lessons that it is given."""

    def copy(*lessons):
        def make(folder):
            create_course(folder, {})
            (folder / "exercises").mkdir()
            for lesson in lessons:
                padgrade("release", lesson, "--course", folder)

        made = made_once("-".join(lessons), make)
        return shutil.copytree(made, tmp_path_factory.mktemp("small") / "a course")

    return copy


@pytest.fixture
def small_course(course_with):
    """A new course with only lesson 05."""
    return course_with(LESSON)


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


@pytest.fixture(params=list(SITES))
def online(request, small_course):
    """A course that is linked to each platform's stand-in, in which six students are enrolled."""
    with SITES[request.param]() as site, pytest.MonkeyPatch.context() as patch:
        patch.setattr("padgrade.lms.api.connection.BACKOFF", 0.01)
        online = Online(small_course, site)
        online.enrol(*NAMES)
        yield online
