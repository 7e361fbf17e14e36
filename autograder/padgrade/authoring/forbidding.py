"""Find the library functions that an exercise's `forbid` names."""

import contextlib
import fnmatch
import functools
import importlib.util
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

from padgrade.errors import suggestion

ALIASES = {"np": "numpy", "F": "torch.nn.functional", "nn": "torch.nn", "jnp": "jax.numpy"}
# A course may forbid these without installing them. Any other unknown name is taken for a slip.
WELL_KNOWN = ("cv2", "jax", "keras", "scipy", "skimage", "tensorflow", "torch")


@functools.cache
def split(pattern: str) -> tuple[str, str]:
    """Return the module or class that a pattern looks in, and what it looks for there.

    >>> split("np.correlate"), split("scipy.signal.*")
    (('numpy', 'correlate'), ('scipy.signal', '*'))
    """
    first, _dot, rest = pattern.partition(".")
    owner, _dot, name = f"{ALIASES.get(first, first)}.{rest}".rpartition(".")
    return owner, name


def loaded_owner(pattern: str) -> Any:
    """Return what a pattern looks in, or None if nothing has imported that yet."""
    first, *others = split(pattern)[0].split(".")
    owner = sys.modules.get(first)
    for name in others if owner else ():
        owner = getattr(owner, "__dict__", {}).get(name)  # getattr would import a lazy module
    return None if getattr(getattr(owner, "__spec__", None), "_initializing", False) else owner


def import_if_named(patterns: Sequence[str], code: str) -> None:
    """Import the libraries that this code may import as it runs, so that they are hooked first."""
    for module, _name in map(split, patterns):
        if module.partition(".")[0] in code:
            with contextlib.suppress(ImportError, AttributeError):
                pkgutil.resolve_name(module)


def functions_in(owner: Any, pattern: str) -> dict[str, Any]:
    """Return the functions and classes that a pattern names. A `*` takes only the library's own."""
    module, wanted = split(pattern)
    names = [
        name for name in fnmatch.filter(dir(owner), wanted) if name[0] != "_" or name == wanted
    ]
    found = {name: value for name in names if callable(value := getattr(owner, name, None))}
    library = module.partition(".")[0]
    return {
        name: value
        for name, value in found.items()
        if name == wanted or str(getattr(value, "__module__", None) or library).startswith(library)
    }


def problem_with(patterns: Sequence[str]) -> str:
    """Return why one of these would forbid nothing, or "". This imports their libraries."""
    if not isinstance(patterns, list | tuple) or not all(
        isinstance(each, str) and "." in each for each in patterns
    ):
        return 'forbid must list functions with their modules, as in ["np.correlate"].'
    for pattern in patterns:
        module, name = split(pattern)
        library = module.partition(".")[0]
        if library in WELL_KNOWN and not importlib.util.find_spec(library):
            continue
        try:
            owner = pkgutil.resolve_name(module)
        except (ImportError, AttributeError, ValueError):
            return f"forbid has {pattern}, and there is no module {module}. Fix the name."
        if not functions_in(owner, pattern):
            return f"forbid has {pattern}, which names no function. {suggestion(name, dir(owner))}"
        if hasattr(getattr(owner, name, None), "__path__"):
            return f"forbid has {pattern}, which is a module. For all of it, write {pattern}.*"
    return ""
