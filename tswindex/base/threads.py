"""Running serial kernels, which release the GIL, on other threads: to use all cores, and to hear Ctrl-C.

Python handles a signal only in the main thread, and only between compiled calls. So the main thread leaves
long ones to others, and waits. If it is interrupted, they stop at their next `in_this_thread`.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import chain, islice
from queue import Empty, SimpleQueue
from threading import Thread, current_thread, main_thread
from typing import Any, Generic, Self, TypeVar

from .checks import whole_number

T = TypeVar("T")

LONG = 1 << 22
"""An exact solve with more costs than this may take over half a second."""

_POLL = 0.05
"""Seconds between looks for a signal: not every one ends a wait, and on Windows none does."""

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
"""The `threads` of the public call that this code is a part of."""

_pools: ContextVar[tuple["_Pool", ...]] = ContextVar("pools", default=())
"""The pools that this code runs in, outermost first."""


def thread_count(threads: int | None) -> int:
    """`threads`, or for None the limit of the enclosing call, or every core that this process may use."""
    if threads is None:
        return _limit.get() or (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
    return whole_number("threads", threads)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Within this block, `threads` stands in for all cores."""
    token = _limit.set(_limit.get() if threads is None else thread_count(threads))
    try:
        yield
    finally:
        _limit.reset(token)


def in_this_thread(function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, unless nothing waits for this thread any longer. Its kernels must be short."""
    for pool in _pools.get():
        if pool.closed:
            raise CancelledError
    try:
        return function(*args)
    except SystemError as error:  # numba's, if a signal handler raises while a kernel returns several arrays
        cause: BaseException = error
    while isinstance(cause, SystemError) and cause.__cause__:
        cause = cause.__cause__
    raise cause


def off_main_thread(function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, which after an interrupt goes on for a while, beside the caller's next steps."""
    if current_thread() is not main_thread():
        return in_this_thread(function, *args)
    with _Pool(1) as pool:
        return pool.submit(function, *args).result()


def interruptibly(costs: int, function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, which takes about as long as an exact solve with so many `costs`.

    A short one is not worth starting a thread for.
    """
    return (off_main_thread if costs > LONG else in_this_thread)(function, *args)


def parallel_map(
    function: Callable[[Any], T], tasks: Iterable[Any], threads: int | None = None
) -> Iterator[T]:
    """`map(function, tasks)` on threads. Few tasks are taken ahead, so memory is bounded."""
    count, rest = thread_count(threads), iter(tasks)
    head = deque(islice(rest, 2))
    alone = len(head) < 2
    tasks = chain((head.popleft() for _ in range(len(head))), rest)
    if count == 1 or alone:
        yield from map(partial(in_this_thread, function), tasks)
        return
    running: deque[_Call[T]] = deque()
    with _Pool(count) as pool:
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class _Call(Generic[T]):
    """A future without locks, of which an interrupt could leave one held."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = [function]
        self._outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def run(self) -> None:
        try:
            self._outcome.put((self._function.pop()(), None))
        except BaseException as error:
            self._outcome.put((None, error))

    def result(self) -> T:
        while True:
            with suppress(Empty):
                value, error = self._outcome.get(timeout=_POLL)
                break
        if error is not None:
            raise error
        return value


class _Pool:
    """Threads for one call, since kept ones do not survive a fork.

    Unlike those of `ThreadPoolExecutor`, they are not waited for after an interrupt, nor at exit.
    """

    def __init__(self, size: int) -> None:
        self._size, self.closed = size, False
        self._threads: list[Thread] = []
        self._calls: SimpleQueue[_Call[Any] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        self.closed = True
        for _ in self._threads:
            self._calls.put(None)
        if error is None or isinstance(error, Exception):
            for thread in self._threads:
                while thread.is_alive():
                    thread.join(_POLL)

    def submit(self, function: Callable[..., T], *args: Any) -> _Call[T]:
        def run() -> T:
            _pools.set((*_pools.get(), self))
            if self._size > 1 and _limit.get():  # this pool has all the threads that are allowed
                _limit.set(1)
            return in_this_thread(function, *args)

        context = copy_context()
        self._calls.put(call := _Call(lambda: context.run(run)))
        if len(self._threads) < self._size:
            self._threads.append(Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        return call

    def _work(self) -> None:
        while call := self._calls.get():
            call.run()
