"""The command line."""

from loopscope.cli.arguments import main

__all__ = ["main"]
