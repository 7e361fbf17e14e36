"""Translated lessons: prose alone, in `notebooks/source/LANGUAGE/LESSON.md`.

Each cell's text follows a line that gives its key and a hash of the English that it was made from:

    <!-- opening 1a2b3c4d -->
"""

import hashlib
import re
from pathlib import Path

from nbformat import NotebookNode

from padgrade.errors import CourseError


def translate(cells: list[NotebookNode], source: Path, language: str) -> None:
    """Replace the prose of a source's cells. Fails if any is missing, stale or left over."""
    path = source.parent / language / f"{source.stem}.md"
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    parts = re.split(r"^(<!-- [\w-]+ \w+ -->)$", text, flags=re.MULTILINE)
    translated = {line: prose.strip() for line, prose in zip(parts[1::2], parts[2::2], strict=True)}
    wanted = {heading(cell): cell for cell in cells if cell.cell_type == "markdown"}
    faults = [f"missing, or its English has changed: {h}" for h in wanted if not translated.get(h)]
    faults += [f"for no cell as it now stands: {h}" for h in translated if h not in wanted]
    if faults:
        raise CourseError("\n  ".join([f"{path} is out of date. Translations that are", *faults]))
    for line, cell in wanted.items():
        cell.source = translated[line]
    for cell in cells:
        if cell.metadata.get("key") == "setup":
            cell.source += f'\nfrom padlib import set_language\n\nset_language("{language}")'


def heading(cell: NotebookNode) -> str:
    about = cell.metadata
    if "reveals" in about:
        key = f"{about['reveals']}-revealed"
    else:
        key = about.get("key") or about.get("written") or f"{about['hints']}-hints"
    return f"<!-- {key} {hashlib.sha256(cell.source.encode()).hexdigest()[:8]} -->"
