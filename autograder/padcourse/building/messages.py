"""Bring each language's gettext catalogue up to date with the code. It needs the `dev` extra."""

import io
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir

import padcourse
import padgrade
import padlib
from padgrade.formats.files import atomic_write
from padlib.language import CATALOGUES, LANGUAGES

METHODS = [("**.py", "python"), ("**.html", "jinja2")]
KEYWORDS = DEFAULT_KEYWORDS | dict.fromkeys(["remark", "repair", "shared_doubt", "Unreadable"])


def catalogue(language: str) -> Catalog:
    """Every message that the code has today, with the translations that there are."""
    template = Catalog()
    for package in (padlib, padgrade, padcourse):
        for name, _, message, *_ in extract_from_dir(
            package.__path__[0], METHODS, keywords=KEYWORDS
        ):
            template.add(message, locations=[(f"{package.__name__}/{name}", 0)])
    with _path(language).open("rb") as file:
        known = pofile.read_po(file)
    known.update(template, no_fuzzy_matching=True, update_creation_date=False)
    return known


def files(language: str) -> Iterator[tuple[Path, bytes]]:
    known, text, compiled = catalogue(language), io.BytesIO(), io.BytesIO()
    pofile.write_po(text, known, width=100, ignore_obsolete=True, include_lineno=False)
    mofile.write_mo(compiled, known)
    yield _path(language), text.getvalue()
    yield _path(language).with_suffix(".mo"), compiled.getvalue()


def _path(language: str) -> Path:
    return CATALOGUES / language / "LC_MESSAGES" / "padlib.po"


if __name__ == "__main__":
    for each in LANGUAGES[1:]:
        for path, content in files(each):
            atomic_write(path, content)
