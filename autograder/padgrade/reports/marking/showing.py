"""A cell as a marker sees it: text, mathematics and pictures, with nothing to fetch or to run."""

import base64
import posixpath
import re
from collections.abc import Callable

from markupsafe import Markup

from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell, Json
from padgrade.formats.prose import illustrated

KINDS = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "svg": "svg+xml"}  # by ending
MAX_PICTURE = 10 * 2**20  # bytes, in a file beside the notebook
INLINE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")  # as Colab pastes
IN_A_TAG = re.compile(r"""<img\s[^<>]*?src=["']([^"'<>]+)["'][^<>]*>""")


def shown(cell: Cell, files: Callable[[], Files], breaks: bool = True) -> Markup:
    """`files` is asked only for a picture that is not in the cell."""
    if cell.is_code:
        code = Markup("<pre>{}</pre>").format(cell.source.strip("\n"))
        return code + Markup().join(map(_output, cell.outputs))
    pasted = {f"attachment:{name}": _url(bundle) for name, bundle in cell.attachments.items()}

    def find(address: str) -> str:
        if INLINE.fullmatch(address):
            return address
        return pasted.get(address) or _beside(address, files())

    def as_markdown(tag: re.Match[str]) -> str:
        return f"![](<{tag[1]}>)" if find(tag[1]) else tag[0]

    text = illustrated(IN_A_TAG.sub(as_markdown, cell.source), find, breaks)
    named = (url for address, url in pasted.items() if address in cell.source)
    return text + Markup().join(_image(url) for url in named if url not in text)


def _beside(address: str, files: Files) -> str:
    kind = KINDS.get(address.rpartition(".")[2].lower())
    ending = f"/{posixpath.normpath(address)}"
    found = [data for name, data in files.items() if f"/{name}".endswith(ending)]
    if not kind or len(set(found)) != 1 or len(found[0]) > MAX_PICTURE:
        return ""
    return f"data:image/{kind};base64,{base64.b64encode(found[0]).decode()}"


def _output(output: Json) -> Markup:
    if "text" in output:
        return Markup('<pre class="printed">{}</pre>').format(output["text"])
    return _image(_url(output["data"]))


def _url(bundle: Json) -> str:
    """A notebook keeps a picture by its type, as one text or as a list of lines."""
    urls = (f"data:{kind};base64,{''.join(data)}" for kind, data in bundle.items())
    return next(urls, "").replace("\n", "")


def _image(url: str) -> Markup:
    return Markup('<p><img alt="A picture" src="{}"></p>').format(url)
