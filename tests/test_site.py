"""The site in Chromium: under a sub-path, from a plain server, with no other host in reach."""

import contextlib
import functools
import http.server
import json
import re
import shutil
import threading
import zipfile
from pathlib import Path
from urllib.parse import urlparse

import nbformat
import pytest
from axe_playwright_python.sync_playwright import Axe

from browser import KERNEL, command, expect
from in_a_lesson import (
    answer,
    come_back_as_the_start_page_says,
    is_widget,
    try_the_blank_lesson,
    write_as_the_lesson_says,
)
from own import CIRCULAR, OWN, RIGHT, ZEROS, declare, set_assignment
from padcourse.building import lessons, lessons_folder
from support import (
    LESSON,
    NAME,
    SOURCES,
    bring,
    cell,
    editing,
    grade,
    padgrade,
    saved,
    scores,
    solved,
    without_link,
)

pytestmark = pytest.mark.slow

NOTEBOOK = "jupyterapp.shell.currentWidget.context"
TITLE = "Rings <script>document.title = 'ran'</script>"
SERIOUS = ("serious", "critical")
UNLISTED = """def split_padding(total):
    before = total // 3
    return before, total - before"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *words):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(Quiet, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{folder.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def published(new_course, tmp_path_factory):
    """A course with an assignment of its own, its site, and what the builder said."""
    root = tmp_path_factory.mktemp("published")
    course = shutil.copytree(new_course, root / "course")
    declare(course, CIRCULAR)
    set_assignment(course, "conv1d_circular")
    path = course / "source" / OWN / f"{OWN}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(f"# {TITLE}"))
    notebook.cells.append(nbformat.v4.new_code_cell("def later():\n    import nowhere, pyparsing"))
    nbformat.write(notebook, path)
    for name in ("資料 1.txt", "no #1.txt"):
        (path.parent / name).write_text("seven")
    padgrade("release", OWN, "--course", course)
    return course, root / "site", padgrade("site", root / "site", "--course", course)


@pytest.fixture(scope="module")
def url(published):
    with serving(published[1]) as address:
        yield address


@pytest.fixture(autouse=True)
def no_other_host(request):
    asked = set()
    if "page" in request.fixturenames:
        context = request.getfixturevalue("page").context
        context.on("request", lambda sent: asked.add(urlparse(sent.url).hostname))
    yield
    assert asked <= {"127.0.0.1", "room.test", None}


def wait_for_python(page):
    page.wait_for_function(f"{KERNEL}?.status === 'idle'", timeout=180_000)
    expect(page.get_by_role("dialog")).to_have_count(0)


def open_lesson(page, url, path):
    page.goto(f"{url}lab/index.html?path={path}")
    wait_for_python(page)


def run(page, code):
    """What it showed, as plain text."""
    script = f"""async (code) => {{
        let shown = "";
        const future = {KERNEL}.requestExecute({{ code }});
        future.onIOPub = ({{ content }}) => {{
            shown += content.text ?? content.data?.["text/plain"] ?? content.evalue ?? "";
        }};
        await future.done;
        return shown;
    }}"""
    return page.evaluate(script, code)


def download(page, student="", name=NAME):
    """By keyboard alone."""
    page.get_by_role("button", name="Download this notebook").press("Enter")
    expect(page.get_by_role("textbox", name="Your student id")).to_be_focused()
    page.keyboard.insert_text(student)
    with page.expect_download() as coming:
        page.keyboard.press("Enter")
    assert coming.value.suggested_filename == name
    return Path(coming.value.path()).read_bytes()


def stored(page, name):
    script = "name => jupyterapp.serviceManager.contents.get(name, { content: true })"
    return json.dumps(page.evaluate(script, name)["content"])


def serious_findings(page, part=None):
    violations = Axe().run(page, part).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in SERIOUS]


def bring_back(page, name, content, says):
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Bring a notebook back").click()
    choosing.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})
    expect(page.locator(".padlib-news")).to_contain_text(re.compile(says))


def test_a_student_solves_a_lesson_reloads_downloads_and_is_graded(page, course, tmp_path):
    words, site = "An odd total adds a cell after.", tmp_path / "www/a course"
    padgrade("site", site, "--course", course)
    with serving(site) as url:
        page.goto(url)
        page.get_by_role("link", name="05 · Where the padding goes").click()
        wait_for_python(page)
        command(page, "notebook:run-all-cells")
        expect(page.get_by_text("0 of 8 points.")).to_be_attached()

        output = answer(page, "split_padding", UNLISTED)
        expect(output).to_contain_text("Look at line 2")
        output = answer(page, "split_padding", "def split_padding(total):\n    while True: pass")
        page.get_by_role("menuitem", name="View", exact=True).click(timeout=5_000)  # not frozen
        page.keyboard.press("Escape")
        expect(output).to_contain_text("was still running after 10 seconds")
        for name in ("split_padding", "same_padding", "pad_same"):
            output = answer(page, name, cell(solved(), f"{name}_answer").source)
            expect(output).to_contain_text(f"✓ {name}: right on all")
        write_as_the_lesson_says(page, words, double_click=True)
        page.wait_for_function(f"!{NOTEBOOK}.model.dirty")  # nobody pressed Save

        with editing(course) as source:
            source.cells[0].source += " Rebuilt."
        padgrade("release", LESSON, "--course", course)
        (site / "CNAME").write_text("padding.test")
        said = padgrade("site", site, "--course", course)
        assert "they belong: CNAME." in said and "Delete" not in said
        page.get_by_role("link", name="All lessons").click()
        expect(page.get_by_role("row", name="05 · Where")).to_contain_text("3 of 3 right ✓")
        page.get_by_role("link", name="05 · Where the padding goes").click()
        expect(page.locator(".padlib-news")).to_contain_text("is in 05_padding-earlier-1.ipynb")
        copy = stored(page, "05_padding-earlier-1.ipynb")
        assert "Rebuilt." in stored(page, NAME) and "Rebuilt." not in copy and words in copy

        check = page.locator(".jp-CodeCell", has_text='check("split_padding")')
        check.locator(".cm-content").press("Control+Enter")
        expect(check).to_contain_text("not run yet")
        expect(check.get_by_role("blockquote")).to_contain_text("✓ split_padding")
        come_back_as_the_start_page_says(page)
        expect(check).not_to_contain_text("not run yet")
        expect(page.get_by_text("8 of 8 points.")).to_be_attached()
        work = download(page, "陳_#1", "05_padding-陳-1.ipynb")

        page.evaluate(f"jupyterapp.serviceManager.contents.rename('{NAME}', 'mine.ipynb')")
        open_lesson(page, url, NAME)
        bring_back(page, "x.ipynb", work, says=f"^Your file is now {NAME}, in this browser. *$")
        expect(page.get_by_role("paragraph").filter(has_text=words)).to_be_attached()
        page.wait_for_function(f"!{NOTEBOOK}.model.dirty")
        page.reload()
        expect(page.get_by_role("paragraph").filter(has_text=words)).to_be_attached()
        page.get_by_role("link", name="06 · Convolution").click()
        expect(page.get_by_role("tab", name="06_convolution.ipynb")).to_be_visible()

    handed_in = nbformat.reads(work.decode(), as_version=4)
    assert cell(handed_in, "why_ports_differ").source == words
    assert [c.id for c in handed_in.cells[:-1]] == [c.id for c in solved().cells]
    bring(course, {"renamed.ipynb": work})
    row = grade(course)["陳_#1"]
    assert (row["status"], scores(row)) == ("graded", [2, 3, 3, None])


@pytest.mark.parametrize("name", [*(page.stem for page in lessons.pages()), "zh_TW/03_ceiling"])
def test_every_lesson_runs_blank_and_solved(page, url, name):
    language, _, lesson = name.rpartition("/")
    open_lesson(page, url, f"{name}.ipynb")
    button = "下載這本筆記本" if language else "Download this notebook"
    expect(page.get_by_role("button", name=button)).to_be_visible()
    command(page, "notebook:run-all-cells")
    try_the_blank_lesson(page, lesson, language)
    for each in solved(lesson, language or "en").cells if lesson in SOURCES else []:
        if each.cell_type == "code" and not is_widget(each):
            shown = run(page, f"{each.source}\nprint('TO THE END')")
            assert shown.endswith("TO THE END\n"), shown


def test_an_instructors_own_exercise_and_its_data(page, url):
    page.goto(url)
    page.get_by_role("link", name=TITLE).click()
    wait_for_python(page)
    command(page, "notebook:run-all-cells")
    expect(page.get_by_text("0 of 3 points.")).to_be_attached()
    expect(answer(page, "conv1d_circular", ZEROS)).to_contain_text("You padded with <zeros>.")
    expect(answer(page, "conv1d_circular", RIGHT)).to_contain_text("✓ conv1d_circular")
    assert run(page, "import pyparsing\nprint(open('資料 1.txt').read())").endswith("seven\n")


def test_the_next_lesson_gets_a_fresh_python_that_has_started_already(page, url):
    open_lesson(page, url, NAME)
    with page.expect_worker(timeout=180_000) as spare:
        run(page, "first_lessons = 1")
    page.evaluate("jupyterapp.commands.execute('docmanager:open', { path: 'own/own.ipynb' }).id")
    page.wait_for_function(f"{NOTEBOOK}.path === 'own/own.ipynb'")
    wait_for_python(page)
    assert (
        run(page, "print('first_lessons' in globals(), open('資料 1.txt').read())")
        == "False seven\n"
    )
    run(page, "import js\njs.lesson = 'second'")
    assert spare.value.evaluate("self.lesson") == "second"


def test_python_has_bytecode_and_still_has_its_sources_and_completion(page, url):
    open_lesson(page, url, NAME)
    from_bytecode = """import inspect, json, IPython, numpy.fft, numpy.random, padlib
from unittest.mock import patch
with patch("importlib.machinery.SourceFileLoader.source_to_code", side_effect=SystemError):
    for module in (IPython, numpy, padlib):
        module.__loader__.get_code(module.__name__)
print(json.__file__[-4:], inspect.getsource(json.loads)[:9], inspect.getsource(padlib.pad)[:7])"""
    assert run(page, from_bytecode) == ".pyc def loads def pad\n"
    complete = f"code => {KERNEL}.requestComplete({{ code, cursor_pos: code.length }})"
    reply = page.evaluate(complete, "def f(n):\n    return str(n).upp")
    assert reply["content"]["matches"] == ["upper"]


def test_no_second_tab_and_no_file_that_is_brought_back_loses_work(page, url):
    open_lesson(page, url, NAME)
    answer(page, "split_padding", "def split_padding(total): return 'NEWER'")
    for content in (b"", b"<html>", b'{"cells": [1]}'):
        bring_back(page, NAME, content, says="not a notebook")
    older = saved(solved(split_padding="OLDER"))
    bring_back(page, "05_padding (1).ipynb", older, says="earlier-1.ipynb.*new version")
    bring_back(page, "mine.ipynb", saved(solved(language="zh_TW")), says=f"zh_TW/{NAME}.*新版")
    assert "OLDER" in stored(page, NAME) and "NEWER" in stored(page, "05_padding-earlier-1.ipynb")

    second = page.context.new_page()
    second.goto(f"{url}lab/index.html?path={NAME}")
    expect(page.locator(".padlib-news")).to_contain_text(NAME)
    expect(page.locator(".jp-NotebookPanel")).to_have_count(1)  # the Chinese one
    expect(second.get_by_text("OLDER")).to_be_attached()


def test_from_a_laptop_in_the_room_and_loops_that_fight_back(page, url):
    open_lesson(page, url.replace("127.0.0.1", "room.test"), NAME)
    assert not page.evaluate("isSecureContext")
    command(page, "notebook:run-all-cells")
    expect(page.get_by_text("0 of 8 points.")).to_be_attached()
    swallowing = "try:\n        while True: pass\n    except:\n        while True: pass"
    for body, said in [(swallowing, "still running"), ("return split_padding(total)", "Recursion")]:
        assert said in run(page, f"def split_padding(total):\n    {body}\ncheck('split_padding')")
    assert "printed too much" in run(page, "while True: print('again')")
    assert b"0 of 8 points" in download(page)

    answer(page, "split_padding", "def split_padding(total): ...\nwhile 'ENDLESS': pass")
    page.wait_for_function(f"{KERNEL}.status === 'busy'")
    page.get_by_role("button", name="Interrupt the kernel").click()
    expect(page.locator(".padlib-news")).to_contain_text("Stopped")
    assert "printed too much" in run(page, "while True: print('again')")
    assert b"ENDLESS" in download(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_everyone_can_read_the_bar_the_tables_and_the_front_page(page, url, scheme):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme=scheme)
    open_lesson(page, url, "04_case_split.ipynb")
    theme = f"JupyterLab {scheme.title()}"
    page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", theme)
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", theme)
    page.locator(".jp-CodeCell .cm-content", has_text="progress(").press("Control+Enter")
    expect(page.locator(".jp-OutputArea table")).to_be_attached()
    page.locator(".jp-Cell details").evaluate_all("all => all.forEach(each => each.open = true)")
    for table in page.locator(".jp-RenderedHTMLCommon table").all():
        table.scroll_into_view_if_needed()
        fits = "table => table.scrollWidth <= table.closest('.jp-RenderedHTMLCommon').clientWidth"
        page.wait_for_function(fits, arg=table.element_handle())

    bring_back(page, NAME, b"", says="not a notebook")
    assert not serious_findings(page, [".padlib-bar", ".padlib-news", ".jp-OutputArea table"])
    page.get_by_role("button", name="Download this notebook").click()
    assert not serious_findings(page, ".padlib-bar")
    page.wait_for_function(f"!{NOTEBOOK}.model.dirty")
    page.goto(url)
    expect(page.get_by_role("row", name="04 · Two cases")).to_contain_text("0 of")
    assert not serious_findings(page)


@pytest.mark.parametrize(
    ("language", "path", "sheet"),
    [
        ("English", "If you have ninety minutes", "formula sheet"),
        ("繁體中文", "九十分鐘", "公式表"),
    ],
)
def test_the_front_page_on_a_phone(page, published, url, language, path, sheet):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(url)
    page.get_by_role("navigation").get_by_text(language).click()
    expect(page.get_by_role("heading", name=path)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.title() != "ran"
    links = page.evaluate("[...document.links].map(link => link.href)")
    linked = {link.partition("?path=")[2] for link in links} - {""}
    assert len(linked) == len(SOURCES) + 2
    assert all((published[1] / "files" / name).exists() for name in linked)
    assert all(name.startswith("zh_TW/") == (language != "English") for name in linked)
    page.get_by_role("link", name=sheet).click()
    expect(page.locator("math").first).to_be_visible()


def test_it_holds_the_release_and_nothing_of_the_staffs(published):
    course, site, said = published
    assert "own imports nowhere, which the site lacks" in said and said.count("lacks") == 1
    assert "cannot read own/no #1.txt" in said and said.count("cannot read") == 1
    for lesson in SOURCES:
        released = course / "release" / lesson / f"{lesson}.ipynb"
        assert without_link(site / "files" / released.name) == without_link(released)
    [wheel] = map(zipfile.ZipFile, site.glob("static/pyodide/padlib-*.whl"))
    assert not any(
        re.match("padgrade/(execution|notebooks)|padcourse/building", name)
        for name in wheel.namelist()
    )
    files = [path.read_bytes() for path in site.rglob("*") if path.is_file()]
    assert sum(map(len, files)) < 60e6
    everything = b"".join([*files, *map(wheel.read, wheel.namelist())])
    seed = (course / "secret_seed").read_bytes().strip()
    for secret in (b"BEGIN SOLUTION", b"REFERENCE-MARKER", seed, bytes(site.parent)):
        assert secret not in everything


def test_an_earlier_site_is_enough_to_build_another(published, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    said = padgrade("site", "out", "--lang", "zh_TW", "--pyodide", published[1])
    assert "Fetching" not in said
    for folder, language in [("", "zh_TW"), ("en", "en")]:
        given = tmp_path / "out/files" / folder / NAME
        assert without_link(given) == without_link(lessons_folder(language) / NAME)
    lock = json.loads((tmp_path / "out/static/pyodide/pyodide-lock.json").read_bytes())
    assert {"numpy", "padlib"} <= set(lock["packages"]) and "pyparsing" not in lock["packages"]
