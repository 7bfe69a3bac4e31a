"""Running one subcommand, and turning whatever stops it into one line and an exit status."""

import atexit
import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from ..base.progress import as_command, erase_bar
from ..base.threads import thread_limit
from .parser import parse
from .terminal import Reported, say, saying_warnings

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with those of the process, and give its exit status."""
    try:
        if argv is None:
            _collect_less()
        return _run(parse(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        if argv is None:
            _exit_now(_INTERRUPTED)
        return _INTERRUPTED


def _run(options: Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        for_programs = getattr(options, "output", "table") != "table"
        sys.stdout.reconfigure(encoding="utf-8" if for_programs else None, errors="backslashreplace")
    try:
        with as_command(options.no_progress), thread_limit(options.threads), saying_warnings():
            options.run(options)
        print(end="", flush=True)  # here, where a failure is still caught
    except Reported:
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
        return _PIPE_CLOSED
    except (OSError, ValueError, TypeError, KeyError, ImportError, MemoryError) as error:
        if os.environ.get("TSWINDEX_TRACEBACK"):
            raise
        say(f"tswindex: {_cause(error)}")
        return 1
    return 0


def _exit_now(status: int) -> None:
    """End the process, without waiting for a kernel that is being compiled."""
    try:
        erase_bar()
        sys.stdout.flush()
    finally:
        os._exit(status)


def _collect_less() -> None:
    """Numba makes objects by the hundred thousand and keeps them, so looking for garbage only takes time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, KeyError):
        return str(error.args[0])
    return str(error) or "out of memory"
