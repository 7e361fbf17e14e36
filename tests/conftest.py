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
