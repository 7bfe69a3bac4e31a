"""What the command says to the person who runs it, on standard error."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")

# Control characters, line separators, marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_SKIPPED_SHOWN = 20

_bars: WeakSet[Any] = WeakSet()
_bar_lock = RLock()


class Reported(Exception):
    """The command fails, for causes that it has already given."""


def inert(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelled out: ESC becomes `\\x1b`."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def say(message: str) -> None:
    """Write one line, above the progress bar if there is one."""
    if sys.stderr.isatty() and "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(inert(message), sys.stderr)
    else:
        print(inert(message), file=sys.stderr, flush=True)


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


def progress(things: Iterable[T], action: str, unit: str = "steps") -> Iterable[T]:
    """The same things, counted on a terminal once they take a noticeable time."""
    if not sys.stderr.isatty():
        return things
    from tqdm import tqdm

    tqdm.set_lock(_bar_lock)  # its own is a semaphore, which must be given back at exit
    bar = tqdm(things, action, unit=f" {unit}", delay=0.5, leave=False, smoothing=0)
    _bars.add(bar)
    return bar


def close_progress() -> None:
    """Erase the progress bars that are still shown."""
    for bar in list(_bars):
        bar.close()


@contextmanager
def saying_warnings() -> Iterator[None]:
    """Give the library's warnings as plain sentences, without a line of its source."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"{str(message).removesuffix('.')}.")
        yield


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, when numba compiles a function instead of loading it from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        silent = False

        def on_start(self, _: Any) -> None:
            if not self.silent:
                self.silent = True
                say("Compiling for this machine; later runs reuse the result.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
