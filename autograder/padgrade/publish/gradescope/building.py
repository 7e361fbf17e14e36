"""Build the zip: two scripts, padlib's wheel, and the assignment without its solutions."""

import json
import math
from collections import defaultdict
from pathlib import Path

import msgspec

from padgrade.course.assignments import Assignment
from padgrade.course.due_dates import has_late_plugin
from padgrade.course.imports import HEAVY
from padgrade.course.leaks import Secrets, require_private
from padgrade.course.roster import Roster, read_roster
from padgrade.course.tasks import grading_task, proved
from padgrade.errors import CourseError
from padgrade.execution.process import LIMITS_IN_ALL, START_SECONDS
from padgrade.execution.runtimes import Sandbox
from padgrade.execution.variants import is_personal
from padgrade.execution.wasm.runtime import DENO
from padgrade.formats import wheel
from padgrade.formats.archives import pack
from padgrade.formats.files import atomic_write
from padgrade.publish.gradescope import running

MAX_MINUTES = 40  # the longest run that Gradescope allows
SPARE_SECONDS = 30  # by which we end a run before Gradescope would
ADD_PACKAGES = "# Add any package that your own questions need."

# What grading a notebook needs, out of all that padlib depends on.
NEEDED = (
    "filelock",
    "ipython",
    "ipywidgets",
    "msgspec",
    "nbformat",
    "numpy",
    "packaging",
    "pathvalidate",
    "platformdirs",
    "psutil",
    "pytest",
    "sqlalchemy",
    "turbohtml",
    "wheel",
)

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
"$here/../venv/bin/python" -m pip install --quiet -r "$here/requirements.txt" "$here"/padlib-*.whl
"""
# Whether the container will have Landlock is not known until it runs, and then it may be offline.
FETCH = f'"$here/../venv/bin/python" -P -m {running.__name__} "$here/.." --prepare\n'

RUN = f"""\
#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/venv" ] || root=$(dirname "$root")  # Gradescope moves this script up from source/
"$root/venv/bin/python" -P -m {running.__name__} "$root" || [ -f "$root/results/results.json" ]
"""


def write_zip(
    assignment: Assignment, target: Path, left_out: tuple[str, ...], sandbox: Sandbox
) -> list[str]:
    """Write the autograder, and return what to tell the instructor about setting it up.

    Its wheel lacks the folders in `left_out`: those of a course package that have its solutions.
    """
    require_private(assignment.course, target)
    if target.is_file() and target.stat().st_size and b"run_autograder" not in target.read_bytes():
        raise CourseError(f"{target} is there already, and is left as it is. Give a new name.")
    course, policy = assignment.course, assignment.policy
    if has_late_plugin(course) and not policy.due:
        raise CourseError(
            "nbgrader's late plug-in cannot run on Gradescope, so late work would lose nothing. "
            "Take it out of nbgrader_config.py, and put your rule under [late] in course.toml."
        )
    task = proved(assignment, grading_task(assignment))
    # Gradescope must allow our own limits, and one more minute and gigabyte.
    seconds = len(task.masters) * (START_SECONDS + LIMITS_IN_ALL * task.timeout)
    minutes = min(math.ceil(seconds / 60) + 1, MAX_MINUTES)
    gigabytes = math.ceil(task.memory / 2**30) + 1
    needs_roster = policy.extensions or any(map(is_personal, task.masters.values()))
    secrets = [each for each in Secrets.of(course, assignment.name).passages if not each.is_answer]
    autograder = running.Autograder(
        Secrets(secrets),
        task.masters,
        dict(task.exercises.own),
        {name: getattr(task, name) for name in running.TASK_OPTIONS},
        assignment.points,
        course.settings.late._replace(taken_by=course.settings.late.taken_by or "padgrade"),
        policy.due,
        {id.casefold(): due for id, due in policy.extensions.items()},
        _ids_by_name(read_roster(course.settings)) if needs_roster else {},
        task.runtime._replace(sandbox=sandbox, python="", libraries=()),
        seconds=minutes * 60 - SPARE_SECONDS,
    )
    may_use_wasm = sandbox in (Sandbox.AUTO, Sandbox.WASM)
    needed = wheel.requirements(NEEDED) + [DENO] * may_use_wasm
    name, content = wheel.build(lambda path: not path.startswith(left_out), needed)
    files = {
        "setup.sh": (SETUP + FETCH * may_use_wasm).encode(),
        "run_autograder": RUN.encode(),
        "requirements.txt": "\n".join(
            [ADD_PACKAGES, *_packages(task.runtime.libraries), ""]
        ).encode(),
        "assignment.json": json.dumps({"format": 2, **msgspec.to_builtins(autograder)}).encode(),
        name: content,
        **{f"files/{name}": data for name, data in task.files.items()},
    }
    atomic_write(target, pack(files))
    tests = ((name, cell) for name, cells in task.masters.items() for cell in cells if cell.is_test)
    automatic = sum(assignment.points[name][cell.grade_id] for name, cell in tests)
    said = [
        f"Wrote {target}",
        f"Upload it as the autograder, worth {automatic:g} points. It holds the secret seed.",
        f"It has: {', '.join(files)}",
        f"In the assignment's settings there, allow at least {minutes} minutes and {gigabytes} GB. "
        "With Gradescope's defaults, 10 minutes and 768 MB, one runaway answer can leave a whole "
        "submission ungraded.",
    ]
    if sandbox is Sandbox.NONE:
        said.append("It has no sandbox, so students' code can read the seed and the tests there.")
    elif compiled := [name for name in task.runtime.needed if name in HEAVY]:
        said.append(
            f"The WebAssembly sandbox lacks {compiled[0]}. If Gradescope's container has no "
            "Landlock, nothing is graded, as its Test Autograder button will show. With --sandbox "
            "none it grades, but students' code can read the seed and the tests."
        )
    if by_hand := sum(sum(each.values()) for each in assignment.points.values()) - automatic:
        said.append(f"Add the written answers there as manual questions, worth {by_hand:g} in all.")
    return said


def _packages(modules: tuple[str, ...]) -> list[str]:
    """Return the names by which pip knows these modules' libraries."""
    libraries = sorted({module.partition(".")[0] for module in modules})
    return [name.replace("sklearn", "scikit-learn") for name in libraries]


def _ids_by_name(roster: Roster) -> dict[str, list[str]]:
    """Return each student's ids, under each id or name, in lower case, that is theirs alone."""
    found = defaultdict(list)
    for row in roster.students.values():
        for name in {each.casefold() for each in (row.id, row.name, *row.other_ids) if each}:
            found[name].append([row.id, *row.other_ids])
    return {name: found[name][0] for name in sorted(found) if len(found[name]) == 1}
