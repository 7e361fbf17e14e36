"""Stand in for matplotlib where it is missing, so that drawing does nothing and costs no marks.

Code that uses what matplotlib returns gets the error of a missing package, and so a pending mark.
"""

import importlib.machinery
import sys
from types import ModuleType
from typing import Any, NoReturn

import numpy as np


class _Nothing:
    """Any part of a figure. It takes every call, and has no value."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _subplots if name == "subplots" else self

    def _itself(self, *_arguments: Any, **_keywords: Any) -> "_Nothing":
        return self

    def _refuse(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise ModuleNotFoundError("No module named 'matplotlib'", name="matplotlib")

    __call__ = __getitem__ = __setitem__ = __enter__ = _itself
    __array__ = __iter__ = __len__ = __bool__ = __float__ = __index__ = __contains__ = _refuse
    __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __mro_entries__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __hash__ = object.__hash__

    def __exit__(self, *_error: object) -> None:
        pass

    def __repr__(self) -> str:
        return "(no plot: the WebAssembly sandbox lacks matplotlib)"


def _subplots(nrows: int = 1, ncols: int = 1, *, squeeze: bool = True, **_style: Any) -> Any:
    """Return a figure and its axes, in the shape that code will unpack."""
    axes = np.empty((nrows, ncols), dtype=object)
    axes.fill(_Nothing())
    return _Nothing(), axes.squeeze()[()] if squeeze else axes


class _Finder:
    """Finds matplotlib and all its modules, once every other way has failed."""

    def find_spec(self, name: str, *_where: Any) -> importlib.machinery.ModuleSpec | None:
        top = name.partition(".")[0]
        is_real = hasattr(sys.modules.get(top), "__file__")
        is_ours = top in ("matplotlib", "mpl_toolkits") and not is_real
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, _spec: object) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__getattr__=_Nothing().__getattr__)


def install() -> None:
    """Let matplotlib be imported, whether or not it is there."""
    sys.meta_path.append(_Finder())
