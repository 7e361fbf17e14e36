"""The manual's links lead somewhere, and every page and picture in it is linked to."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support import ROOT

PAGES = sorted(
    [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/**/README.md")]
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    parsed = tokens(page)
    headings = [parsed[i + 1] for i, token in enumerate(parsed) if token.type == "heading_open"]
    titles = ["".join(part.content for part in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link or picture that stays in the repository."""
    for token in tokens(page):
        for part in token.children or []:
            if target := part.attrGet("href") or part.attrGet("src"):
                address = urlsplit(target)
                if not address.scheme:
                    file = page.parent / unquote(address.path) if address.path else page
                    yield file.resolve(), unquote(address.fragment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_resolves(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no #{anchor}"


def linked_from(*pages):
    return {file for page in pages for file, _anchor in links(page)}


def in_docs(pattern):
    return set(map(Path.resolve, (ROOT / "docs").glob(pattern)))


def test_the_readme_lists_every_page():
    assert in_docs("*.md") <= linked_from(ROOT / "README.md")


def test_every_picture_is_used():
    assert in_docs("*.png") <= linked_from(*PAGES)
