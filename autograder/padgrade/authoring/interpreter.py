"""Run padgrade's code in a new Python, which may be a course's own and lack padgrade."""

import subprocess
import sys
from pathlib import Path


def python_command(python: str, code: str) -> list[str]:
    """Return the command that runs `code` in `python`, or with "" in a Python like this one.

    Another Python borrows from this one only the packages that it does not have itself.
    """
    if not python:
        return [sys.executable, "-P", "-c", code]
    ours = [path for path in sys.path if Path(path).is_absolute()]
    return [python, "-P", "-c", f"import sys; sys.path += {ours!r}; {code}"]


def problem_with(python: str) -> str:
    """Return why this is not a Python that padgrade's code can run in, or ""."""
    cure = "To find the path, run this in that environment: which python"
    try:
        trial = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"]
        is_unfit = subprocess.run(trial, capture_output=True, input=b"", check=False).returncode
    except OSError as error:
        return f"{python} cannot be run: {error.strerror}. {cure}"
    return f"{python} is not Python 3.11 or later. {cure}" if is_unfit else ""
