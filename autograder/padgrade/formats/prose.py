"""Markdown and mathematics as HTML. Whatever a student typed stays text."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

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
    """MathML, which browsers draw by themselves; or the LaTeX as it is, if it is not understood."""
    try:
        if len(latex) <= MAX_LATEX:
            plain = re.sub("|".join(map(re.escape, SPELLINGS)), lambda m: SPELLINGS[m[0]], latex)
            if not LOST.search(mathml := convert(plain)):
                return nh3.clean(mathml, set(MATHML.split()), attributes={"*": set(LAYOUT.split())})
    except Exception:  # it has an error class for each kind of slip, and no common base
        pass
    return f"<code>{escape(latex)}</code>"


def _mathematics(latex: str, _options: dict[str, Any]) -> str:
    return typeset(latex)


def _picture(_self: Any, tokens: Sequence[Token], place: int, _options: Any, env: Any) -> str:
    address = unquote(str(tokens[place].attrs["src"]))
    if data := env["find"](address):
        return f'<img alt="A picture" src="{escape(data)}">'
    return f"<mark>[A picture that is not here: {escape(address[:100])}]</mark>"


def _times(state: StateInline, is_silent: bool) -> bool:
    """The stars of 2*3*4 are no emphasis."""
    if stars := TIMES.match(state.src, state.pos):
        state.pending += "" if is_silent else stars[0]
        state.pos = stars.end()
    return bool(stars)


def _parser(breaks: bool, pictures: bool) -> MarkdownIt:
    """No HTML or links: the page is read by staff too, and must fetch nothing."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": breaks}).enable("table")
    parser.disable(["link", "autolink", "reference", *([] if pictures else ["image"])])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=_mathematics)
    parser.use(amsmath_plugin, renderer=typeset)
    parser.inline.ruler.before("emphasis", "times", _times)
    parser.add_render_rule("image", _picture)
    return parser


_MARKDOWN = _parser(breaks=True, pictures=False)
_ILLUSTRATED = {breaks: _parser(breaks, pictures=True) for breaks in (False, True)}


def markdown(text: str) -> Markup:
    """
    >>> print(markdown("**a** <b> 2*3*4"), end="")
    <p><strong>a</strong> &lt;b&gt; 2*3*4</p>
    """
    return Markup(_MARKDOWN.render(text))


def illustrated(text: str, find: Callable[[str], str], breaks: bool) -> Markup:
    """With the pictures for whose addresses `find` gives a data URL. `breaks` keeps line breaks.

    >>> print(illustrated("![](a) ![](b)", {"a": "data:,", "b": ""}.get, True), end="")
    <p><img alt="A picture" src="data:,"> <mark>[A picture that is not here: b]</mark></p>
    """
    return Markup(_ILLUSTRATED[breaks].render(text, {"find": find}))
