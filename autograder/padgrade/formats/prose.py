"""Markdown and mathematics as HTML. Whatever a student typed stays text."""

import functools
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

MOST_LATEX = 2_000

MATHML = """math mi mn mo mrow mtext mspace msub msup msubsup mfrac msqrt mroot mover munder
munderover mtable mtr mtd mstyle mpadded mphantom"""
LAYOUT = """display stretchy fence form accent mathvariant width linethickness columnalign minsize
maxsize lspace rspace displaystyle"""


@functools.lru_cache(1_000)
def typeset(latex: str) -> str:
    """MathML, which browsers draw by themselves; or the LaTeX as it is, if it is not understood."""
    try:
        if len(latex) <= MOST_LATEX:
            # The converter passes the inside of \text{...} through, tags and all.
            mathml = convert(latex.replace("<", r"\lt ").replace(">", r"\gt "))
            return nh3.clean(mathml, set(MATHML.split()), attributes={"*": set(LAYOUT.split())})
    except Exception:  # it has an error class for each kind of slip, and no common base
        pass
    return f"<code>{escape(latex)}</code>"


def _mathematics(latex: str, _options: dict[str, Any]) -> str:
    return typeset(latex)


# No HTML, links or images: the page is read by staff too, and must fetch nothing.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_MARKDOWN.disable(["link", "image", "autolink", "reference"])
_MARKDOWN.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=_mathematics)


def markdown(text: str) -> Markup:
    """
    >>> print(markdown("**a** <b>"), end="")
    <p><strong>a</strong> &lt;b&gt;</p>
    """
    return Markup(_MARKDOWN.render(text))
