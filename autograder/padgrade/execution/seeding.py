"""Seed the sources of chance in the student's process, and notice when its code draws from one.

A generator that the code seeds for itself is left alone, and drawing from it does not count.
"""

import functools
import importlib.machinery
import linecache
import os
import pickle
import random
import re
import sys
import traceback
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import numpy as np

PASSING_ON = {__name__, "random", "secrets", "uuid"}  # modules that draw for their caller
# These draw only to name things, such as a temporary file or a widget.
NAMING = {"tempfile", "multiprocessing", "comm", "ipywidgets", "IPython", "matplotlib", "joblib"}
SEEDED_LATE = re.compile(r"RandomState\((?!\)|None)")  # it takes entropy, and then its seed


class Draws:
    """Replaces the system's entropy with a stream that depends only on `number`."""

    def __init__(self, number: int) -> None:
        self.stream, self.real_urandom = random.Random(f"stream {number}"), os.urandom
        self.was_used = False
        # For each global generator that still has our seed: whether it has been drawn from.
        self.has_moved: dict[ModuleType, Callable[[], bool]] = {}

    def install(self) -> None:
        """Seed this process, for good."""
        seed = random.Random.seed

        def seed_from_stream(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, self._urandom(16) if a is None else a, version)

        random.Random.seed = seed_from_stream  # type: ignore[assignment,method-assign]
        vars(os).update(urandom=self._urandom, getrandom=self._urandom)
        # `SystemRandom` reads `_urandom`, and so do `secrets` and NumPy's new generators.
        vars(random).update(_urandom=self._urandom, seed=vars(random)["_inst"].seed)
        self._seed(random, "seed", random.getstate)
        numpy_state = np.random.get_state
        self._seed(np.random, "seed", lambda: pickle.dumps(numpy_state(legacy=False)))
        if "torch" in sys.modules:
            self._seed_torch(sys.modules["torch"])
        else:
            sys.meta_path.insert(0, _AfterImport("torch", self._seed_torch))

    def has_drawn(self) -> bool:
        """Return whether the code has used a number that another stream would have changed."""
        return self.was_used or any(has_moved() for has_moved in self.has_moved.values())

    def _urandom(self, size: int, flags: int = 0) -> bytes:
        stack = [frame for frame, _line in traceback.walk_stack(sys._getframe())]
        caller = next((frame for frame in stack if _module(frame) not in PASSING_ON), stack[0])
        if _module(caller).partition(".")[0] in NAMING:
            return self.real_urandom(size)
        self.was_used = self.was_used or not _is_spare(caller, stack)
        return self.stream.randbytes(size)

    def _seed(self, module: ModuleType, function: str, state: Callable[[], object]) -> None:
        """Seed a module's global generator, and watch it until the code seeds it for itself."""
        seed = getattr(module, function)
        seed(self.stream.getrandbits(32))
        seeded = state()
        self.has_moved[module] = lambda: state() != seeded

        @functools.wraps(seed)
        def seed_again(*arguments: Any, **keywords: Any) -> Any:
            self.was_used |= self.has_moved.pop(module, bool)()
            return seed(*arguments, **keywords)

        setattr(module, function, seed_again)

    def _seed_torch(self, torch: ModuleType) -> None:
        def seed() -> int:
            return int(torch.manual_seed(int.from_bytes(self._urandom(4))).initial_seed())

        self._seed(torch, "manual_seed", lambda: torch.get_rng_state().numpy().tobytes())
        for module in (torch, torch.random):
            vars(module).update(seed=seed, manual_seed=torch.manual_seed)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_spare(caller: FrameType, stack: list[FrameType]) -> bool:
    """Return whether entropy is taken only to be overwritten, or by a library as it loads."""
    file = caller.f_code.co_filename
    if "site-packages" in file and "importlib._bootstrap" in map(_module, stack):
        return True
    is_copy = _module(caller) in ("copy", "numpy.random._pickle")
    return is_copy or bool(SEEDED_LATE.search(linecache.getline(file, caller.f_lineno)))


class _AfterImport:
    """An import hook that calls a function on one module, as soon as that has loaded."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, *_where: Any) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == self.name else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_call(module: ModuleType) -> None:
                load(module)
                self.then(module)

            vars(spec.loader).update(exec_module=load_and_call)
        return spec
