"""Code outside Python's library folders imports, and what is private beside it stays closed."""

import contextlib
import importlib.util
import shutil
import site
import sys
import threading
import zipfile

import pytest

from padgrade.execution import launching
from padgrade.execution.process import StudentProcess
from padgrade.execution.sandbox import confinement

pytestmark = pytest.mark.skipif(not confinement.is_available(), reason="needs the native sandbox")

CODE = {
    "lib/kit/__init__.py": "import single",
    "lib/kit/data.txt": "",
    "lib/single.py": "",
    "lib/space/loose.py": "",
    "lib/space/deeper/inner/__init__.py": "",
    "lib/kit-1.5.dist-info/METADATA": "Name: kit\nVersion: 1.5\n",
    "lib/kit-1.5.dist-info/RECORD": "kit_data/a.txt,,\n../../bin/kit,,\n",
    "lib/kit_data/a.txt": "",
    "lib/course/helpers/__init__.py": "",
    "project/hooked/__init__.py": "",
    "project/hooked_single.py": "",
    "project/far.py": "",
    "other/site-packages/borrowed.py": "",
    "home/tool/__init__.py": "",
}
PRIVATE = [
    "lib/notes.txt",
    "lib/.env",
    "lib/solutions.py",
    "lib/answers.py",
    "lib/solved.py",
    "lib/solutions/week1.py",
    "lib/tests/hidden.py",
    "lib/space/marks.csv",
    "lib/course/secret_seed",
    "lib/course/nbgrader_config.py",
    "lib/course/exercises/__init__.py",
    "lib/course/exercises/reference.py",
    "lib/course/source/week1/answer.py",
    "lib/last_year/gradebook.db",
    "lib/last_year/source/answer.py",
    "other/site-packages/padgrade/notebooks/source/lesson.py",
    "other/site-packages/padcourse/notebooks/source/lesson.py",
    "project/unlisted.py",
    "home/diary.py",
    "home/work/answer.py",
]
SEARCHED = ["lib", "lib/course", "lib/course/exercises", "other/site-packages", "home", "a.zip"]
HOOK = """import importlib.util, os, sys
MAPPING = {{"hooked": "{0}/hooked", "hooked_single": "{0}/hooked_single"}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if place := MAPPING.get(name):
            place += "/__init__.py" if os.path.isdir(place) else ".py"
            return importlib.util.spec_from_file_location(name, place)
sys.meta_path.append(Finder)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("importing")
    for name, text in (CODE | dict.fromkeys(PRIVATE, "")).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "lib/sitecustomize.py").write_text(HOOK.format(root / "project"))
    (root / "lib/solved.py").write_text("### BEGIN SOLUTION")
    (root / "lib/linked.py").symlink_to(root / "project/far.py")
    with zipfile.ZipFile(root / "a.zip", "w") as archive:
        archive.writestr("zipped.py", "")
    (root / "more.pth").write_text("\n".join(SEARCHED))
    return root


@pytest.fixture(scope="module")
def student(root):
    shutil.copy(importlib.util.find_spec("markupsafe._speedups").origin, root / "lib")
    with contextlib.closing(StudentProcess({}, str(root / "lib/course"), 20)) as process:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(launching, "_per_thread", threading.local())
            patch.setattr(sys, "path", list(sys.path))
            patch.setenv("HOME", str(root / "home"))
            site.addsitedir(root)
            sys.path.remove(str(root))
            process.run("import importlib, os; importlib.invalidate_caches()")
        yield process


@pytest.mark.parametrize(
    "code",
    [
        "import kit",
        "import space.loose, space.deeper.inner",
        "import hooked, hooked_single",
        "import linked",
        "import zipped",
        "import borrowed",
        "import helpers, tool",
        "import _speedups",
        "import importlib.metadata; assert importlib.metadata.version('kit') == '1.5'",
        "import importlib.resources; (importlib.resources.files('kit') / 'data.txt').read_text()",
        "import kit; open(kit.__path__[0] + '_data/a.txt')",
    ],
)
def test_it_imports(student, code):
    assert student.run(code, is_test=True).described == ""


@pytest.mark.parametrize("name", PRIVATE)
def test_it_stays_closed(student, root, name):
    assert student.run(f"open({str(root / name)!r})").error == "PermissionError"


def test_private_names_are_not_listed(student, root):
    listed = student.run(f"print(os.listdir({str(root / 'lib')!r}))").printed
    assert "single.py" in listed and "notes.txt" not in listed
    assert student.run(f"os.listdir({str(root / 'lib/course/source')!r})").error
