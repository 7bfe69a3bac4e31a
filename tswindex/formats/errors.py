"""Faults in users' files, and how a message names the place of one."""

import os

from ..base import limits

PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"


class FormatError(ValueError):
    """A file that does not hold what its format requires."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)
        self.where, self.cause = where, cause

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"


class Unreadable(FormatError):
    """A file of another kind altogether, or too large. In a folder it is skipped and listed."""


def place(path: PathLike, line: int | None = None) -> str:
    """How a message names a file, or one of its lines."""
    name = "standard input" if path == STANDARD_INPUT else os.fspath(path)
    return name if line is None else f"{name}, line {line}"


def check_size(where: str, characters: int, lines: int = 0, unit: str = "characters") -> None:
    """Refuse an item of which so much has been read."""
    if lines > limits.MAX_LINES:
        raise Unreadable(where, f"too large for one item; the limit is {limits.MAX_LINES:,} lines")
    if characters > limits.MAX_CHARACTERS:
        raise Unreadable(where, f"too large for one item; the limit is {limits.MAX_CHARACTERS:,} {unit}")
