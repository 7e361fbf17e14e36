"""Load a course's own exercises. Their code runs in a separate Python, which returns plain data.

That Python orders sets as a student's does in grading, so a key is the same from run to run.
"""

import functools
import itertools
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from padgrade.authoring.compiling import KeyCompiler
from padgrade.authoring.declarations import FILE, DeclarationError, Declarations, python_files
from padgrade.authoring.interpreter import python_command
from padgrade.authoring.keys import read_key
from padgrade.authoring.model import Case
from padgrade.authoring.values import EXACT, agree, pack, unpack
from padgrade.errors import CourseError

FOLDER = "exercises"
SECONDS = 60.0
RESERVED = ("check", "progress", "use_examples")

Reply = TypeVar("Reply")


class OwnExercises(NamedTuple):
    """What a course's `exercises/` declares, or one assignment's `exercises.py`."""

    keys: dict[str, str]  # as JSON, by name, for those that are sound
    locations: dict[str, str]
    problems: list[str]

    def needing(self, names: Collection[str]) -> dict[str, str]:
        """Return the keys. A broken declaration matters only if it may be one of these."""
        if self.problems and not self.keys.keys() >= set(names):
            raise CourseError("\n".join(self.problems))
        return self.keys


class WrongResult(NamedTuple):
    """A wrong result, to be drawn."""

    name: str
    case: Case
    yours: Any
    right: Any


class Origin(NamedTuple):
    """Where declarations are, and the Python that runs them. See `Declarations`."""

    folder: Path
    modules: Mapping[str, Sequence[str]] | None = None
    python: str = ""


def own_exercises(course: Path, seed: str, taken: Collection[str]) -> OwnExercises:
    """Return the exercises in the course's `exercises/`."""
    folder = course / FOLDER
    if not any(map(_has_code, python_files(folder))):
        return OwnExercises({}, {}, [])
    stats = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    state = frozenset(
        (path, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns) for path, stat in stats.items()
    )
    return _compiled(folder, (seed, tuple(taken)), state)


@functools.lru_cache(1)
def _compiled(folder: Path, arguments: tuple[Any, ...], _state_of_files: object) -> OwnExercises:
    return compile_exercises(Origin(folder), *arguments)


def compile_exercises(origin: Origin, seed: str, taken: Collection[str] = ()) -> OwnExercises:
    """Return the exercises, compiled twice with sets in two orders to rule out chance."""
    arguments = seed, taken
    with ThreadPoolExecutor() as threads:
        own, again = threads.map(lambda order: _ask(origin, order, _keys, arguments), ("0", "1"))
    for name in sorted(own.keys.keys() & again.keys.keys()):
        if problem := _by_chance(own.keys[name], again.keys[name]):
            own.problems.append(f"{own.locations[name]}: {problem}")
            del own.keys[name]
    return own


def pictures(origin: Origin, failures: list[WrongResult]) -> list[str]:
    """Return the instructor's picture of each, or "" where it cannot be drawn."""
    return (
        _ask(origin, "0", _pictures, (failures,))
        if failures and origin.folder.is_dir()
        else [""] * len(failures)
    )


def _has_code(path: Path) -> bool:
    return any(line.strip()[:1] not in b"#" for line in path.read_bytes().splitlines())


def _by_chance(text: str, again: str) -> str:
    """Return the problem if two keys of one exercise differ, or else ""."""
    one, other = read_key(text), read_key(again)
    cases = [unpack(pack(key.cases, most=sys.maxsize)) for key in (one, other)]
    if not agree(cases[0], cases[1], EXACT):
        return (
            f"the cases of {one.name} differ from run to run. In draw, use only the rng that it "
            "is given; elsewhere, use a fixed seed; and sort a set before you choose from it."
        )
    if not all(map(agree, one.expected, other.expected, map(one.tolerance_at, itertools.count()))):
        return (
            f"the results of {one.name} differ from run to run, so no answer could match them. "
            "Use no chance or clock in it, and sort a set before you make a list of it."
            + " Set a layer's weights from the case's arguments."
            * bool(one.driver)
        )
    return ""


def _ask(
    origin: Origin, set_order: str, function: Callable[..., Reply], arguments: tuple[Any, ...]
) -> Reply:
    folder, files = origin.folder, Declarations(origin.folder, SECONDS, modules=origin.modules)
    settings = {"PYTHONHASHSEED": set_order, "MPLBACKEND": "agg", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        python_command(origin.python, f"from {__name__} import serve; serve()"),
        input=pickle.dumps((function, files, arguments)),
        capture_output=True,
        cwd=folder,
        env=os.environ | settings | {"OMP_NUM_THREADS": "1"},
        check=False,
    )
    if done.returncode or not done.stdout:
        last_words = "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])
        raise CourseError(
            f"A file in {folder} crashed Python, or made it exit. Run each with python to find "
            f"which, and fix it. {last_words}"
        )
    reply: Reply = pickle.loads(done.stdout)
    return reply


def serve() -> None:
    """Answer one request from `_ask`, in the separate Python."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # for the instructor's prints
    function, files, arguments = pickle.load(sys.stdin.buffer)
    files.load()
    replies.write(pickle.dumps(function(files, *arguments)))
    replies.flush()
    os._exit(0)  # without waiting for a thread that they started


def _keys(files: Declarations, seed: str, taken: Collection[str]) -> OwnExercises:
    own = OwnExercises({}, {}, files.problems)
    for exercise, location in files.locations.items():
        name = exercise.name
        try:
            if name in (*taken, *RESERVED, *own.locations):
                own.keys.pop(name, None)
                other = own.locations.get(name, "padgrade or a course package")
                move = f", or move it to source/NAME/{FILE}" if name in taken else ""
                problem = f"the name {name} is taken, by {other}. Rename the function{move}."
                raise DeclarationError(f"{location}: {problem}")
            own.locations[name] = location
            own.keys[name] = KeyCompiler(exercise, files).key(seed)
        except DeclarationError as broken:
            own.problems.append(str(broken))
    return own


def _pictures(files: Declarations, failures: list[WrongResult]) -> list[str]:
    declared = {exercise.name: exercise for exercise in files.locations}

    def drawn(failure: WrongResult) -> str:
        try:
            compiler = KeyCompiler(declared[failure.name], files)
            return compiler.picture(failure.case, failure.yours, failure.right)
        except (DeclarationError, KeyError):  # it was not written for a result of that shape
            return ""

    return list(map(drawn, failures))
