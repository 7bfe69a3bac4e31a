"""Hearing Ctrl-C during one long solve."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

LONG = 1 << 23
"""A pair with more costs than this may take over a second."""


def interruptibly(costs: int, function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, which solves a pair with so many `costs`.

    Compiled code does not look for signals, so a long solve runs in a thread, and the caller waits. If the
    caller is interrupted, that thread ends with its one solve or with the process.
    """
    if costs <= LONG:
        return function(*args)
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*args))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome.result()
