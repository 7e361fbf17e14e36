"""The language of figures, widgets and the checker's messages, through gettext.

`_("...")` translates a message now. `N_("...")` marks one that is kept in a table, for `_` to
translate when it is shown.
"""

import contextlib
import functools
import gettext
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from padlib.errors import PaddingError

LANGUAGES = ("en", "zh_TW")
CATALOGUES = Path(__file__).parent / "locale"

_chosen = "en"
_for_now: ContextVar[str] = ContextVar("language")


def set_language(language: str) -> None:
    """Choose "en" or "zh_TW" for all that is drawn or checked from now on.

    >>> set_language("zh_TW")
    >>> _("stride s")
    '步幅 s'
    >>> set_language("en")
    """
    global _chosen
    if language not in LANGUAGES:
        raise PaddingError(f"language is {language!r}; choose one of {', '.join(LANGUAGES)}.")
    _chosen = language


def current() -> str:
    return _for_now.get(_chosen)


@contextlib.contextmanager
def use_locale(language: str) -> Iterator[None]:
    """Another language for a while, in this thread alone."""
    earlier = _for_now.set(language)
    try:
        yield
    finally:
        _for_now.reset(earlier)


@functools.cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation("padlib", CATALOGUES, [language], fallback=True)


def _(message: str) -> str:
    return _catalogue(current()).gettext(message) if message else ""


def ngettext(one: str, many: str, number: int) -> str:
    return _catalogue(current()).ngettext(one, many, number)


def N_(message: str) -> str:
    return message
