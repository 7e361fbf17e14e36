"""Writing, listing and packing files."""

import importlib.metadata
import os
import stat
import subprocess
import sys
import time
import zipfile

import pytest
from wheel.wheelfile import WheelFile

from padgrade.errors import CourseError
from padgrade.formats import wheel
from padgrade.formats.files import atomic_write, is_inside, paths_in, read_record, write_record
from support import posix


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444, 0o755])
def test_a_rewritten_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "marks.csv").write_text("old")
    path.chmod(mode)
    atomic_write(path, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert list(tmp_path.iterdir()) == [path]


@posix
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_a_new_file_gets_the_usual_permissions(tmp_path, umask, mode):
    earlier = os.umask(umask)
    try:
        atomic_write(path := tmp_path / "new" / ("n" * 250), b"")
    finally:
        os.umask(earlier)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix
def test_a_listing_has_no_clutter_and_follows_no_link(tmp_path):
    for name in ["z", "a/b/c", "a/d", ".hidden", "a/__pycache__/e", "a/._d"]:
        atomic_write(tmp_path / name, b"")
    for name, target in {"file": "z", "folder": "a", "nothing": "gone"}.items():
        (tmp_path / name).symlink_to(target)
    names = ["file", "nothing", "z", "a/d", "a/b/c"]
    assert list(paths_in(tmp_path).items()) == [(name, tmp_path / name) for name in names]
    assert paths_in(tmp_path / "gone") == paths_in(tmp_path / "z") == {}


def test_a_folder_is_known_by_any_spelling_that_macos_takes(tmp_path):
    folder = tmp_path / "Caf\u00e9"
    assert is_inside(folder, folder) and is_inside(tmp_path / "cafe\u0301/a", folder)
    assert not any(is_inside(tmp_path / name, folder) for name in ("", "Cafe", "Caf\u00e9s/a"))


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "a', b"{}", b"3", b'{"format": 2}'])
def test_a_record_that_cannot_be_read_is_an_error_that_names_it(tmp_path, content):
    path = tmp_path / "record.json"
    assert read_record(path) == {}
    write_record(path, {"a": [1]})
    assert read_record(path)["a"] == [1]
    path.write_bytes(content)
    with pytest.raises(CourseError, match=r"record\.json"):
        read_record(path)


def test_a_wheel_has_the_course_packages_and_is_the_same_each_time(tmp_path, monkeypatch):
    def build():
        return wheel.build(lambda name: name.endswith("/__init__.py"), ["numpy"])

    name, data = build()
    (tmp_path / name).write_bytes(data)
    with WheelFile(tmp_path / name) as built:  # which checks each file against RECORD
        assert "padcourse/__init__.py" in [each for each in built.namelist() if built.read(each)]
        found = importlib.metadata.PathDistribution(zipfile.Path(built, built.dist_info_path + "/"))
        [point] = found.entry_points
        assert (point.group, point.value) == ("padgrade.courses", "padcourse:COURSE")
        assert found.requires == ["numpy"]
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert build() == (name, data)


def test_reading_a_course_loads_no_heavy_library():
    script = "from padgrade.formats import cells, files, notes, prose, table, text; import sys"
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"nbformat", "markdown_it", "latex2mathml", "nh3", "IPython", "psutil"}
