"""What the site adds to JupyterLite: a front page in each language, and a bar above the lab."""

import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markupsafe import Markup

from padgrade.formats import templates
from padgrade.formats.cells import Cell
from padgrade.formats.files import Files
from padlib.language import use_locale

LANGUAGE_NAMES = {"en": "English", "zh_TW": "繁體中文"}
TEMPLATES = templates.beside(__name__)


class Introduction(NamedTuple):
    """What the front page says about the course's subject."""

    title: str
    summary: str
    picture: str  # HTML
    start: str | None  # the notebook to open first
    sections: list[str]  # Markdown. The notebooks that these link to are not listed again.


class Edition(NamedTuple):
    """The course in one language."""

    language: str
    files: Files
    folder: str  # where the files are in the lab: "" or, say, "zh_TW/"
    page: str  # the front page's file

    def address(self, name: str) -> str:
        """Return the link from the front page to one of the files."""
        path = quote(self.folder + name)
        return f"lab/index.html?path={path}" if name.endswith(".ipynb") else f"files/{path}"


def pages(
    editions: list[Edition], introduce: Callable[[Files], Introduction], lab: bytes, worker: str
) -> Files:
    """Return each language's front page, and JupyterLite's page `lab` with the bar added.

    `worker` is the name of the script that JupyterLite runs a kernel in.
    """
    files, bars = {}, []
    for edition in editions:
        with use_locale(edition.language):
            files[edition.page] = _front_page(edition, editions, introduce(edition.files)).encode()
            bars.append(TEMPLATES.get_template("bar.html").render(edition=edition))
    added = TEMPLATES.get_template("lab.html").render(bars=Markup("".join(bars)), worker=worker)
    return files | {"lab/index.html": lab.replace(b"</body>", f"{added}</body>".encode())}


def _front_page(edition: Edition, editions: list[Edition], introduction: Introduction) -> str:
    linked = {introduction.start, *re.findall(r"\]\((.+?)\)", "".join(introduction.sections))}
    unlinked = sorted(name for name in edition.files.keys() - linked if name.endswith(".ipynb"))
    return TEMPLATES.get_template("front.html").render(
        edition=edition,
        editions=editions,
        language_names=LANGUAGE_NAMES,
        introduction=introduction,
        titles={name: title_of(name, edition.files[name]) for name in unlinked},
        sections=[_section(text, edition) for text in introduction.sections],
    )


def title_of(name: str, notebook: bytes) -> str:
    """Return a notebook's first heading, or else its name."""
    cells = map(Cell.read, json.loads(notebook)["cells"])
    headings = (re.match(r"\s*#+ +(.+)", cell.source) for cell in cells if not cell.is_code)
    return next((found[1] for found in headings if found), PurePosixPath(name).stem)


def _section(text: str, edition: Edition) -> Markup:
    """Render Markdown with links into the lab."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(text)
    for token in tokens:
        for link in (child for child in token.children or [] if child.type == "link_open"):
            link.attrSet("href", edition.address(str(link.attrGet("href"))))
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
