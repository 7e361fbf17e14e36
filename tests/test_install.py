"""A wheel holds all that the commands need, away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from support import ROOT, SOURCES


@pytest.mark.slow
def test_the_wheel_runs_learn_and_demo(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = f"""
import padgrade.cli, padlib.drawing, padlib.photo
from padcourse.building import lessons_folder
assert lessons_folder().is_relative_to({str(tmp_path.resolve())!r})
assert padlib.photo.__file__.startswith({str(tmp_path)!r}) and padlib.photo.photograph().any()
padlib.set_language("zh_TW")
assert "視窗" in padlib.drawing.windows(4, 3, 1)
padlib.set_language("en")
padgrade.cli.main(["learn", "--no-open"], standalone_mode=False)
padgrade.cli.main(["demo"])
"""
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables)
    assert b"Splitting the total" in said
    assert {path.stem for path in (tmp_path / "padlib-lessons").iterdir()} > set(SOURCES)
