"""Let Run All go on past a failed check, in JupyterLab, JupyterLite, Colab and VS Code alike.

Each of them stops at an error, and only JupyterLab heeds the `raises-exception` tag. So the check
still raises, but a person sees its line in red with no error behind it. nbgrader gets the error,
and it also gives no marks for a saved cell that wrote to stderr.
"""

import sys
from typing import Any


def has_person(shell: Any) -> bool:
    """A front end offers to answer `input()`. A program that runs a whole notebook does not."""
    request = shell.kernel.get_parent() if hasattr(shell.kernel, "get_parent") else {}
    return bool(request.get("content", {}).get("allow_stdin"))


def forgive(shell: Any, kind: type[BaseException]) -> None:
    """If this kind of exception ends the running cell, show its message and report success."""
    if kind in shell.custom_exceptions:
        return
    earlier = shell.custom_exceptions, shell.CustomTB

    def show(_shell: Any, _kind: Any, error: Any, *_rest: Any, **_options: Any) -> None:
        print(error.shown, file=sys.stderr)

    def after_the_cell(result: Any) -> None:
        shell.events.unregister("post_run_cell", after_the_cell)
        shell.custom_exceptions, shell.CustomTB = earlier
        if result is not None and isinstance(result.error_in_exec, kind):
            result.error_in_exec = None

    shell.set_custom_exc((kind,), show)
    shell.events.register("post_run_cell", after_the_cell)
