"""What the site adds to JupyterLite: a front page in each language, and a bar above the lab."""

import json
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markupsafe import Markup

from padcourse.building.lessons import START_PAGE, sources
from padgrade.formats import templates
from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell
from padgrade.publish.handout import core_lessons
from padlib import drawing
from padlib.language import use_locale

NAMES = {"en": "English", "zh_TW": "繁體中文"}
START = f"{START_PAGE}.ipynb"
SECTIONS = ("00-map", "00-short-path")  # the start page's cells that the front page shows too

TEMPLATES = templates.beside(__name__)


@dataclass(frozen=True)
class Edition:
    """The course in one language."""

    language: str
    files: Files
    folder: str  # where the files are in the lab: "" or, say, "zh_TW/"
    page: str  # the front page's file

    @property
    def tag(self) -> str:
        return self.language.replace("_", "-")

    @property
    def name(self) -> str:
        return NAMES[self.language]

    def address(self, name: str) -> str:
        place = quote(self.folder + name)
        return f"lab/index.html?path={place}" if name.endswith(".ipynb") else f"files/{place}"


class Link(NamedTuple):
    title: str
    name: str
    address: str


def front_page(edition: Edition, editions: list[Edition]) -> str:
    """It has the start page's map and path, if the course has all the lessons that they link."""
    lessons = [f"{path.stem}.ipynb" for path in sources()]
    is_whole = edition.files.keys() >= {START, *core_lessons()}
    mapped = {START, *lessons} if is_whole else set()
    others = [
        Link(_title(name, data), name, edition.address(name))
        for name, data in sorted(edition.files.items())
        if name.endswith(".ipynb") and name not in mapped
    ]
    start = json.loads(edition.files[START])["cells"] if is_whole else []
    sections = [_section(Cell.read(c).source, edition) for c in start if c.get("id") in SECTIONS]
    with use_locale(edition.language):
        return TEMPLATES.get_template("front.html").render(
            edition=edition,
            editions=editions,
            start=edition.address(START) if is_whole else None,
            others=others,
            sections=sections,
            picture=Markup(drawing.windows(6, 3, 2, "SAME")),
        )


def with_bar(lab_page: bytes, editions: list[Edition]) -> bytes:
    bars = []
    for edition in editions:
        with use_locale(edition.language):
            bars.append(TEMPLATES.get_template("bar.html").render(edition=edition))
    added = TEMPLATES.get_template("lab.html").render(bars=Markup("".join(bars)))
    return lab_page.replace(b"</body>", f"{added}</body>".encode())


def _title(name: str, notebook: bytes) -> str:
    cells = map(Cell.read, json.loads(notebook)["cells"])
    headings = (re.match(r"\s*#+ +(.+)", cell.source) for cell in cells if not cell.is_code)
    return next((found[1] for found in headings if found), PurePosixPath(name).stem)


def _section(text: str, edition: Edition) -> Markup:
    """Its links lead into the lab. Each table cell names its column, for a phone's layout."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(text)
    heads: list[str] = []
    cells = 0
    for place, token in enumerate(tokens):
        if token.type == "th_open":
            heads.append(tokens[place + 1].content)
        elif token.type == "td_open":
            token.attrSet("data-column", heads[cells % len(heads)])
            cells += 1
        for link in (child for child in token.children or [] if child.type == "link_open"):
            link.attrSet("href", edition.address(str(link.attrGet("href"))))
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
