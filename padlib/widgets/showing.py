"""How a widget shows in a notebook: within the screen, and with a still to stand in for it.

A saved notebook keeps only a reference to a widget, which is of no use once its kernel has gone.
So a second output is saved with it, which stays hidden for as long as the widget is there.
"""

import html
from string import Template

import ipywidgets
from IPython.display import display

from padlib.language import _

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"  # the same in ipywidgets 7, as in Colab

# 160 pixels are for JupyterLab's bars. A figure shrinks into what is left, for as long as it can be
# read. What still does not fit is scrolled.
FITTING = """
.padlib-panel { max-height: max(440px, 100vh - 160px) }
.padlib-panel > * { flex: none }
.padlib-panel > .padlib-picture { flex: 0 1 auto; min-height: 0 }
.padlib-picture > div { display: flex; flex-direction: column; overflow: auto }
.padlib-picture svg { min-height: calc(.6 * var(--full-height)) }
.padlib-picture table { align-self: start }
.padlib-picture td:first-child { white-space: nowrap }
.padlib-picture th { position: sticky; top: 0; background: var(--jp-layout-color0) }
"""
# The last rule hides JupyterLab's "model not found", which is in the output before the still.
STANDING_IN = Template("""
body:has(.live-$id) .still-$id > div,
body:has(.live-$id:not(.jupyter-widgets-disconnected)) .still-$id,
.jp-OutputArea-child:has(+ * .still-$id):not(:has(.live-$id)) { display: none }
""")


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A column of widgets. The one that is its `picture` is also saved as a still."""

    def __init__(
        self, children: list[ipywidgets.Widget], picture: ipywidgets.HTML | None = None
    ) -> None:
        super().__init__(children)
        self.picture = picture
        self.add_class(f"live-{self.model_id}")
        if picture is not None:
            self.add_class("padlib-panel")
            picture.add_class("padlib-picture")

    def _ipython_display_(self) -> None:
        words = _(
            "The controls are not running. To start them, run the first code cell of this "
            "notebook, and then this cell."
        )
        still = (
            f"<style>{FITTING}{STANDING_IN.substitute(id=self.model_id)}</style>"
            f'<div class="still-{self.model_id}"><p><b>{html.escape(words)}</b></p>'
            f"<div>{self.picture.value if self.picture else ''}</div></div>"
        )
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display({WIDGET_VIEW: view, "text/plain": "(controls)"}, raw=True)
        display({"text/html": still, "text/plain": ""}, raw=True)
