"""What `padgrade site` says when it cannot build. tests/test_site.py uses what it builds."""

import json
import sys
import tarfile

import pytest

from padgrade.execution.wasm.runtime import LOCK, PYODIDE
from support import padgrade


@pytest.fixture(autouse=True)
def nothing_is_fetched_or_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    yield
    assert not (tmp_path / "out").exists()


def distribution(folder, python="3.14.2"):
    folder.mkdir()
    for name in PYODIDE:
        (folder / name).touch()
    micropip = {"version": "0.0.0.1", "file_name": "micropip.whl", "depends": [], "imports": []}
    info = {"python": python, "abi_version": "2026_0"}
    (folder / LOCK).write_text(json.dumps({"info": info, "packages": {"micropip": micropip}}))
    return folder


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlite_pyodide_kernel", None)
    assert "pip install '.[site]'" in padgrade("site", "out", fails=True)


def test_without_deno(monkeypatch):
    monkeypatch.setitem(sys.modules, "deno", None)
    assert "pip install '.[wasm]'" in padgrade("site", "out", fails=True)


def test_what_is_not_pyodide(tmp_path):
    (tmp_path / "cut.tgz").write_bytes(b"\x1f\x8b")
    (tmp_path / "empty").mkdir()
    (distribution(tmp_path / "damaged") / LOCK).write_text("[]")
    distribution(tmp_path / "old", python="3.12.7")
    for name, why in [
        ("cut.tgz", "not a whole"),
        ("empty", "should hold pyodide.mjs"),
        ("damaged", "is damaged"),
        ("old", "it has Python 3.12.7"),
    ]:
        assert why in padgrade("site", "out", "--pyodide", name, fails=True)


def test_an_archive_is_opened_and_a_wheel_that_cannot_be_had_is_named(tmp_path):
    with tarfile.open(tmp_path / "core.tar.bz2", "w:bz2") as archive:
        archive.add(distribution(tmp_path / "pyodide"), "pyodide")
    said = padgrade("site", "out", "--pyodide", "core.tar.bz2", fails=True)
    assert "Could not fetch micropip" in said and "Check the connection" in said


def test_it_is_never_written_among_the_courses_own_files(small_course):
    said = padgrade("site", small_course, "--course", small_course, fails=True)
    assert "Give a new folder" in said
