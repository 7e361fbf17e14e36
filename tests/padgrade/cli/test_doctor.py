"""`doctor` finds what would cost a class its marks, and gives the cause."""

import sys

import pytest
from nbformat.v4 import new_code_cell

from padgrade.execution.sandbox import confinement
from support import LESSON, editing, padgrade

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the forkserver")
whole = pytest.mark.skipif(not confinement.is_available(), reason="needs the native sandbox")


@pytest.fixture
def course(small_course):
    return small_course


@pytest.fixture
def library(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "library")
    return tmp_path / "library"


@on_linux
def test_it_shows_the_childs_own_error(course, library, unprobed):
    (library / "sitecustomize.py").write_text("import resource; del resource.setrlimit")
    said = padgrade("doctor", "--course", course, "--sandbox", "native", fails=True)
    assert said.count("has no attribute 'setrlimit'") == 1 and "temporary" not in said


def test_it_checks_the_marks(course, monkeypatch):
    monkeypatch.setattr("padgrade.cli.doctor.ANSWERS", {})
    assert "should have earned 100%" in padgrade("doctor", "--course", course, fails=True)


@whole
def test_it_tries_the_notebooks_imports(course, library):
    (library / "fine.py").write_text("")
    (library / "table.csv").write_text("")
    (library / "nosy.py").write_text(f"open({str(library / 'table.csv')!r})")
    (course / "source" / LESSON / "beside.py").write_text("import absent")
    with editing(course) as source:
        source.cells.append(new_code_cell("%time 1\nimport fine, nosy, beside"))
    lines = padgrade("doctor", "--course", course, fails=True).splitlines()
    [nosy], [absent] = ([x for x in lines if f"import {name}" in x] for name in ("nosy", "absent"))
    assert nosy.startswith("fault") and "only in the sandbox" in nosy and "table.csv" in nosy
    assert absent.startswith("note")
    assert not [line for line in lines if "import fine" in line or "import beside" in line]


def test_it_wants_the_guard(course, monkeypatch):
    monkeypatch.setattr("padgrade.cli.doctor._machine", lambda *_: [])
    (course / "nbgrader_config.json").write_text("{}")
    said = padgrade("doctor", "--course", course, fails=True)
    assert "nbgrader_config.json" in said


def test_it_names_a_damaged_gradebook_once(course, monkeypatch):
    monkeypatch.setattr("padgrade.cli.doctor._machine", lambda *_: [])
    (course / "gradebook.db").write_text("x" * 200)
    assert padgrade("doctor", "--course", course, fails=True).count("is damaged") == 1
