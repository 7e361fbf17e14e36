"""The `padgrade` command."""

from padgrade.cli.commands import main

__all__ = ["main"]
