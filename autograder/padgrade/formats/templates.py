"""Set up Jinja for every page: what is put in stays text, and a missing name is an error."""

import jinja2

from padlib.language import _, ngettext


def beside(module: str) -> jinja2.Environment:
    """Return an environment for the folder `templates/` next to this module."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(module.rpartition(".")[0]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"_": _, "ngettext": ngettext}
    return environment
