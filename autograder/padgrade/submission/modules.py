"""Find a student's copy of each module, by its content, among all that they handed in."""

import ast
import functools
import importlib.util
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from posixpath import basename
from typing import NamedTuple

from padgrade import code
from padgrade.formats import archives
from padgrade.formats.files import Files
from padgrade.formats.notes import Code, Note, note
from padgrade.formats.text import decode_text
from padgrade.submission.reading import CONFLICT, MAX_CODE

MAX_HELPERS = 20
IS_PYTHON = re.compile(r"(?i)\.py\b[^/]*$")  # also layers.py.txt and layers.py (1)
IN_A_LIBRARY = re.compile(r"(^|/)(site-packages|node_modules)/")
DEFINITION = re.compile(r"(?m)^(?:def|class) +(\w+)")
CODING = re.compile(r"\A((?:.*\n)??[ \t]*#.*?)coding[:=]")  # which is untrue once we have saved it
FOR_PYTEST = re.compile(r"conftest|tests?|test_.*|sitecustomize")


@dataclass
class FoundModules:
    """The modules to grade."""

    texts: dict[str, str]  # by their paths in the release; the stub, for one that is not there
    found: dict[str, str] = field(default_factory=dict)  # the path that each one came with
    helpers: dict[str, str] = field(default_factory=dict)  # their own modules, which those import
    notes: list[Note] = field(default_factory=list)
    used: set[bytes] = field(default_factory=set)  # each file that is a copy of a module
    changed: list[str] = field(default_factory=list)  # our files, with additions that they use
    problem: Note | None = None  # why there may be work that could not be read


class _Copy(NamedTuple):
    """A file that is one of the modules."""

    path: str
    text: str
    names: frozenset[str]  # of the functions and classes asked for, those that it has
    is_answered: bool


@functools.lru_cache(64)
def asked_for(stub: str) -> list[str]:
    """Return the functions and classes that a released module leaves to be written."""
    blocks = [block for block in code.blocks(stub) if DEFINITION.search(block)]
    unwritten = [block for block in blocks if "NotImplementedError" in block]
    return [name for block in unwritten or blocks for name in DEFINITION.findall(block)[:1]]


def find_modules(
    handed_in: Files, stubs: Mapping[str, str], given: Files, chosen: Sequence[str] = ()
) -> FoundModules:
    """Return their modules. `chosen` are the copies that staff have picked, the latest first."""
    files, failed = archives.unpack(handed_in)
    scripts = {p: data for p, data in files.items() if IS_PYTHON.search(p) and data.strip()}
    texts = {
        path: CODING.sub(r"\1encoded in", decode_text(data))
        for path, data in scripts.items()
        if len(data) <= MAX_CODE and not IN_A_LIBRARY.search(path)
    }
    copies: dict[str, list[_Copy]] = {module: [] for module in stubs}
    for path, text in texts.items():
        fits = {module: _fit(module, stubs[module], path, text) for module in stubs}
        best = max(fits, key=fits.__getitem__)
        is_given = basename(path) in set(map(basename, given)) - {basename(best)}
        if fits[best] and not is_given:
            copies[best].append(_copy(stubs[best], path, text))

    result = FoundModules(dict(stubs), used={files[c.path] for own in copies.values() for c in own})
    for module in stubs:
        if copies[module]:
            _take(result, module, copies[module], chosen)
        else:
            result.notes.append(note(Code.MODULE_MISSING, module))
    result.helpers = _helpers(result, texts, given)
    used = set(re.findall(r"\w+", "\n".join(result.texts.values())))
    for name, data in given.items():
        theirs = (text for path, text in texts.items() if basename(path) == basename(name))
        if any(used & code.defined(text) - code.defined(decode_text(data)) for text in theirs):
            result.changed.append(name)
    unread = [cause.note._replace(about=path[:300]) for path, cause in failed.items()]
    if not all(any(each.is_answered for each in own) for own in copies.values()):
        result.notes += [note(Code.OTHER_FILES, each.about) for each in unread[:1]]
    result.problem = next(iter(unread), None)
    return result


def _ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def _fit(module: str, stub: str, path: str, text: str) -> tuple[bool, bool, float] | tuple[()]:
    """Return how well a file fits a module, or () if it is not a copy of it."""
    asked = set(asked_for(stub))
    share = len(asked & set(DEFINITION.findall(text))) / len(asked) if asked else 0
    words = re.findall(r"[a-z0-9]+", basename(path).lower())
    is_named = set(re.findall(r"[a-z0-9]+", basename(module).lower())) <= set(words)
    is_exact = _ends_with(path, module)
    is_copy = (
        share >= 0.5 or basename(path) == basename(module) or (is_named and (share or not asked))
    )
    return (is_exact, is_named, share) if is_copy else ()


def _copy(stub: str, path: str, text: str) -> _Copy:
    names = frozenset(asked_for(stub)).intersection(DEFINITION.findall(text))
    return _Copy(path, text, names, _work_in(text) != _work_in(stub))


@functools.lru_cache(16)
def _work_in(text: str) -> str:
    """Return a module in a form that comments and spacing do not change."""
    tree = code.parse(text)
    return ast.dump(tree) if tree else text.strip()


def _take(result: FoundModules, module: str, copies: list[_Copy], chosen: Sequence[str]) -> None:
    """Take the copy that was chosen, or else the likeliest, with a question if it has a rival."""

    def preference(copy: _Copy) -> tuple[object, ...]:
        return (
            copy.is_answered,
            len(copy.names),
            _ends_with(copy.path, module),
            -copy.path.count("/"),
        )

    picked = [copy for path in chosen for copy in copies if copy.path == path]
    best = picked[0] if picked else max(copies, key=preference)
    # A file with few of the functions is another assignment's, as last week's layers.py is.
    alike = (c for c in copies if c.is_answered and 2 * len(c.names) >= len(best.names))
    versions = {_work_in(copy.text): copy.path for copy in [*alike, best]}
    if len(versions) > 1 and not picked:
        others = [path for path in versions.values() if path != best.path]
        result.notes.append(note(Code.MODULE_COPIES, module, best.path, *others[:8]))
    elif basename(best.path) != basename(module) or picked:
        result.notes.append(note(Code.FILE_RENAMED, best.path))
    if CONFLICT.search(best.text):
        result.notes.append(note(Code.MODULE_CONFLICT, module))
    result.texts[module], result.found[module] = best.text, best.path


def _helpers(
    modules: FoundModules, texts: dict[str, str], given: Collection[str]
) -> dict[str, str]:
    """Return their own modules that these import, by where each would be in the release."""
    found: dict[str, str] = {}
    waiting = [(PurePosixPath(m), PurePosixPath(path)) for m, path in modules.found.items()]
    for ours, theirs in waiting:
        for name in _imported_paths(texts[str(theirs)]):
            # It may be named from the module's own folder, or from any above it.
            for home, beside in zip(ours.parents, theirs.parents, strict=False):
                target, source = str(home / name), str(beside / name)
                is_new = target not in (*found, *modules.texts, *given) and len(found) < MAX_HELPERS
                if source in texts and is_new and _may_be_added(target):
                    found[target] = texts[source]
                    waiting.append((home / name, beside / name))
    return found


def _imported_paths(text: str) -> list[str]:
    """Return the files that a module's imports may name.

    >>> _imported_paths("from .a import b")
    ['a.py', 'a/__init__.py', 'a/b.py', 'a/b/__init__.py']
    """
    names = []
    for line in re.findall(r"(?m)^[ \t]*((?:from|import) [^#\n;]*)", text):
        match getattr(code.parse(line.rstrip("(, \\")), "body", []):
            case [ast.Import(aliases)]:
                names += [alias.name for alias in aliases]
            case [ast.ImportFrom(module, aliases)]:
                names += [module or "", *(f"{module or ''}.{each.name}" for each in aliases)]
    paths = (name.strip(".").replace(".", "/") for name in names)
    return [path + ending for path in paths if path for ending in (".py", "/__init__.py")]


def _may_be_added(path: str) -> bool:
    """Return whether a file can lie beside the tests without hiding a library or steering them."""
    parts = PurePosixPath(path).with_suffix("").parts
    if any(map(FOR_PYTEST.fullmatch, parts)):
        return False
    return not (parts[0] in sys.stdlib_module_names or importlib.util.find_spec(parts[0]))
