"""Render Markdown and mathematics as HTML. Whatever a student typed stays text.

The libraries are slow to load, so each is imported on first use.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

from markupsafe import Markup, escape

MAX_LATEX = 2_000

MATHML = """math mi mn mo mrow mtext mspace msub msup msubsup mfrac msqrt mroot mover munder
munderover mtable mtr mtd mstyle mpadded mphantom"""
LAYOUT = """display stretchy fence form accent mathvariant width linethickness columnalign minsize
maxsize lspace rspace displaystyle"""

SPELLINGS = {
    "<": r"\lt ",  # the converter passes the inside of \text{...} through, tags and all
    ">": r"\gt ",
    "{aligned}": "{align*}",  # it does not know these
    r"\not=": r"\neq ",
}
LOST = re.compile(r"<menclose|<mi>(&|&amp;)</mi>")  # a crossing out, or columns, would go unseen
TIMES = re.compile(r"(?<=[A-Za-z0-9)])\*{1,2}(?=[A-Za-z0-9(])")


@functools.lru_cache(1_000)
def typeset(latex: str) -> str:
    """Return LaTeX as MathML, which browsers draw, or as code if it is not understood."""
    import nh3
    from latex2mathml.converter import convert

    try:
        if len(latex) <= MAX_LATEX:
            plain = re.sub("|".join(map(re.escape, SPELLINGS)), lambda m: SPELLINGS[m[0]], latex)
            if not LOST.search(mathml := convert(plain)):
                return nh3.clean(mathml, set(MATHML.split()), attributes={"*": set(LAYOUT.split())})
    except Exception:  # it has an error class for each kind of slip, and no common base
        pass
    return f"<code>{escape(latex)}</code>"


def _picture(_self: Any, tokens: Sequence[Any], index: int, _options: Any, env: Any) -> str:
    address = unquote(str(tokens[index].attrs["src"]))
    if data := env["find"](address):
        return f'<img alt="A picture" src="{escape(data)}">'
    return f"<mark>[A picture that is not here: {escape(address[:100])}]</mark>"


def _times(state: Any, is_silent: bool) -> bool:
    """Keep the stars of 2*3*4 from being read as emphasis."""
    if stars := TIMES.match(state.src, state.pos):
        state.pending += "" if is_silent else stars[0]
        state.pos = stars.end()
    return bool(stars)


@functools.cache
def _renderer(breaks: bool, pictures: bool) -> Callable[..., str]:
    """Make a renderer with no HTML or links: staff read the page too, and it must fetch nothing."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins.amsmath import amsmath_plugin
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = MarkdownIt("commonmark", {"html": False, "breaks": breaks}).enable("table")
    parser.disable(["link", "autolink", "reference", *([] if pictures else ["image"])])
    options = {"allow_labels": False, "double_inline": True}
    parser.use(dollarmath_plugin, renderer=lambda latex, _options: typeset(latex), **options)
    parser.use(amsmath_plugin, renderer=typeset)
    parser.inline.ruler.before("emphasis", "times", _times)
    parser.add_render_rule("image", _picture)
    return parser.render


def markdown(text: str) -> Markup:
    """Render Markdown, without pictures.

    >>> print(markdown("**a** <b> 2*3*4"), end="")
    <p><strong>a</strong> &lt;b&gt; 2*3*4</p>
    """
    return Markup(_renderer(breaks=True, pictures=False)(text))


def illustrated(text: str, find: Callable[[str], str], breaks: bool) -> Markup:
    """Render Markdown with each picture that `find` has a data URL for. `breaks` keeps newlines.

    >>> print(illustrated("![](a) ![](b)", {"a": "data:,", "b": ""}.get, True), end="")
    <p><img alt="A picture" src="data:,"> <mark>[A picture that is not here: b]</mark></p>
    """
    return Markup(_renderer(breaks, pictures=True)(text, {"find": find}))
