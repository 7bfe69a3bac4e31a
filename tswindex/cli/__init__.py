"""The `tswindex` command. Nothing heavy is imported until its arguments have been read."""

from .entry import main

__all__ = ["main"]
