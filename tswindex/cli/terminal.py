"""What the command says to the person who runs it, on standard error."""

import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..base.alignment import inert
from ..base.progress import write_line

_SKIPPED_SHOWN = 20


class Reported(Exception):
    """The command fails, for causes that it has already given."""


def say(message: str) -> None:
    """Write one line, above the progress bar if there is one."""
    write_line(inert(message))


def list_skipped(messages: Sequence[str]) -> None:
    """Each says what was skipped and why. A terminal gets only the first."""
    shown = messages[:_SKIPPED_SHOWN] if sys.stderr.isatty() else messages
    for message in shown:
        say(f"Skipped {message}.")
    if more := len(messages) - len(shown):
        say(f"Skipped {more:,} more; all are listed when standard error is not a terminal.")


def advise_refit(index: Any, path: str) -> None:
    """Say so if the trees of the index at `path` no longer suit its items."""
    if index.info()["refit_advised"]:
        remedy = f"tswindex compact {shlex.quote(path)} --refit"
        say(f"The trees no longer suit the items, so TSW may rank them less well. Run: {remedy}")


@contextmanager
def saying_warnings() -> Iterator[None]:
    """Give the library's warnings as plain sentences, without a line of its source."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"{str(message).removesuffix('.')}.")
        yield
