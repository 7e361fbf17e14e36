"""Build the zip: two scripts, padlib's wheel, and the assignment without its solutions."""

import base64
import hashlib
import importlib.metadata
import json
import re
from pathlib import Path

import padgrade
import padlib
from padgrade.course.assignments import Assignment
from padgrade.course.files import FORMAT, write_whole
from padgrade.runner.archives import is_clutter, pack
from padgrade.runner.notebook import is_test, nbgrader

NEEDED = ("ipython", "ipywidgets", "numpy", "pillow", "psutil")  # to run a notebook

SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
new_enough='import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'
for python in python3 python3.13 python3.12 python3.11 ""; do
  if [ -n "$python" ] && "$python" -c "$new_enough" 2>/dev/null; then break; fi
done
if [ -z "$python" ]; then  # Ubuntu 22.04 comes with Python 3.10
  export DEBIAN_FRONTEND=noninteractive
  apt-get update
  apt-get install -y python3.11 python3.11-venv && python=python3.11 ||
    { apt-get install -y python3 python3-venv && python=python3; }
fi
"$python" -m venv "$here/../venv"
"$here/../venv/bin/python" -m pip install --quiet --requirement "$here/requirements.txt"
"$here/../venv/bin/python" -m pip install --quiet --no-deps "$here"/padlib-*.whl
"""

RUN = """\
#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/venv" ] || root=$(dirname "$root")  # Gradescope moves this script up from source/
exec "$root/venv/bin/python" -P -m padgrade.course.gradescope.running "$root"
"""


def build(assignment: Assignment, target: Path) -> float:
    """Returns the points that it can give."""
    task = assignment.task(timeout=0)
    described = {
        "format": FORMAT,
        "masters": task.masters,
        "seed": task.seed,
        "points": assignment.points,
        "late": assignment.course.settings.late,
    }
    release = importlib.metadata.version("padlib")
    wanted = importlib.metadata.requires("padlib") or []
    requirements = [line for line in wanted if re.split(r"[^\w-]", line)[0] in NEEDED]
    files = {
        "setup.sh": SETUP.encode(),
        "run_autograder": RUN.encode(),
        "requirements.txt": "".join(f"{line}\n" for line in requirements).encode(),
        "assignment.json": json.dumps(described).encode(),
        f"padlib-{release}-py3-none-any.whl": _wheel(release),
        **{f"files/{name}": data for name, data in task.files.items()},
    }
    write_whole(target, pack(files))
    tests = ((name, cell) for name in task.masters for cell in task.masters[name] if is_test(cell))
    return sum(assignment.points[name][nbgrader(cell, "grade_id")] for name, cell in tests)


def _wheel(release: str) -> bytes:
    """This very code, less the lessons. An installed padlib has no source tree to build from."""
    files = {}
    for package in (padlib, padgrade):
        folder = Path(package.__file__ or "").parent
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder.parent).as_posix()
            if (
                path.is_file()
                and not is_clutter(name)
                and not name.startswith("padgrade/notebooks/")
            ):
                files[name] = path.read_bytes()
    info = f"padlib-{release}.dist-info"
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: padlib\nVersion: {release}\n".encode()
    )
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    return pack({**files, f"{info}/RECORD": f"{record}{info}/RECORD,,\n".encode()})
