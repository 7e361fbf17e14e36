"""The JSON files that are kept in a course. Each has a version, and is typed as it is read."""

import json
from pathlib import Path
from typing import Any

import msgspec

from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write


def store(path: Path, content: object, version: int = 1) -> None:
    atomic_write(path, json.dumps({"format": version, **msgspec.to_builtins(content)}))


def stored(path: Path, newest: int = 1) -> dict[str, Any]:
    """What `store` wrote; nothing if the file is missing or damaged."""
    try:
        content = dict(json.loads(path.read_bytes()))
        is_later = content["format"] > newest
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}
    if is_later:
        raise CourseError(f"{path} is from a later padgrade. Upgrade to read it.")
    return content
