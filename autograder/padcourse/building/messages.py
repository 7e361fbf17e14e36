"""Update each language's gettext catalogue from the code. It needs the `dev` extra."""

import io
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import extract_from_dir

import padcourse
import padgrade
import padlib
from padgrade.formats.files import atomic_write
from padlib.language import CATALOGUES, LANGUAGES

METHODS = [("**.py", "python"), ("**.html", "jinja2")]


def catalogue(language: str) -> Catalog:
    """Return every message in the code, with its translation if it has one."""
    template = Catalog()
    for package in (padlib, padgrade, padcourse):
        for name, _, message, *_ in extract_from_dir(package.__path__[0], METHODS):
            template.add(message, locations=[(f"{package.__name__}/{name}", 0)])
    with _path(language).open("rb") as file:
        known = pofile.read_po(file)
    known.update(template, no_fuzzy_matching=True, update_creation_date=False)
    return known


def _path(language: str) -> Path:
    return CATALOGUES / language / "LC_MESSAGES" / "padlib.po"


if __name__ == "__main__":
    for each in LANGUAGES[1:]:
        current, text, compiled = catalogue(each), io.BytesIO(), io.BytesIO()
        pofile.write_po(text, current, width=100, ignore_obsolete=True, include_lineno=False)
        mofile.write_mo(compiled, current)
        atomic_write(_path(each), text.getvalue())
        atomic_write(_path(each).with_suffix(".mo"), compiled.getvalue())
