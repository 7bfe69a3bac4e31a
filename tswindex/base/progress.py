"""Progress of long calls, and word of a first compilation, on standard error if a person is watching it."""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

DELAY = 1.0
"""A call that takes fewer seconds than this shows nothing."""


class _Display:
    """What this process shows."""

    wanted: bool | None = None
    """None leaves it to the environment."""
    in_use = threading.Lock()
    """Held by the one loop that is counted: the outermost, and of several threads the first."""
    bar: Any = None
    announced = False
    is_command = False
    """The command tells of a compilation in a log too."""


def show_progress(shown: bool | None) -> None:
    """Show or hide, in this process, the progress of long calls and the notice of a first compilation.

    By default, and after None, they appear in a terminal or a notebook unless TSWINDEX_PROGRESS is 0.
    """
    if not (shown is None or isinstance(shown, bool)):
        raise TypeError(f"shown is {shown!r}; it must be True, False or None")
    _Display.wanted = shown


def _is_wanted() -> bool | None:
    return (
        False if _Display.wanted is None and os.environ.get("TSWINDEX_PROGRESS") == "0" else _Display.wanted
    )


def is_shown() -> bool:
    if (wanted := _is_wanted()) is not None:
        return wanted
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (hasattr(sys.stderr, "isatty") and not sys.stderr.closed and sys.stderr.isatty())


def tracked(
    things: Iterable[T],
    action: str,
    unit: str,
    total: int | None = None,
    size: Callable[[T], int] = lambda _: 1,
) -> Generator[T, None, None]:
    """The same things. Each counts as `size` units of the `total` once the caller has dealt with it.

    A caller that may raise between two of them must close this, so that the bar goes at once.
    """
    if not (is_shown() and _Display.in_use.acquire(blocking=False)):
        yield from things
        return
    try:
        due, done = time.monotonic() + DELAY, 0
        for thing in things:
            step = size(thing)
            yield thing
            done += step
            if _Display.bar is not None:
                _Display.bar.update(step)
            elif time.monotonic() >= due:
                _Display.bar = _bar(action, unit, total, done)
    finally:
        erase_bar()
        _Display.bar = None
        _Display.in_use.release()


def _bar(action: str, unit: str, total: int | None, done: int) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # or else it leaves a thread running

    Bar.set_lock(threading.RLock())  # its own is a semaphore, which must be given back at exit
    return Bar(desc=action, total=total, initial=done, unit=f" {unit}", leave=False, smoothing=0, miniters=1)


def erase_bar() -> None:
    if _Display.bar is not None:
        _Display.bar.close()


def write_line(line: str) -> None:
    """Write to standard error, above the bar if there is one."""
    if (bar := _Display.bar) is not None:
        bar.write(line, sys.stderr)
    else:
        print(line, file=sys.stderr, flush=True)


def announce_compilation() -> None:
    """Say once why this process pauses."""
    if not _Display.announced and (is_shown() or (_Display.is_command and _is_wanted() is None)):
        _Display.announced = True
        write_line("Compiling for this machine; later runs reuse the result.")


@contextmanager
def as_command(hidden: bool) -> Iterator[None]:
    """For one run of the command. A bar that a fault has left is erased."""
    before = _Display.wanted
    _Display.is_command, _Display.wanted = True, False if hidden else before
    try:
        yield
    finally:
        erase_bar()
        _Display.is_command, _Display.wanted = False, before
