"""Hearing Ctrl-C during a step whose length can be told beforehand."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..threads import in_this_thread, off_main_thread

T = TypeVar("T")

LONG = 1 << 22
"""A pair with more costs than this may take over half a second."""


def interruptibly(costs: int, function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, which takes about as long as a solve with so many `costs`.

    A short one is not worth starting a thread for.
    """
    return (off_main_thread if costs > LONG else in_this_thread)(function, *args)
