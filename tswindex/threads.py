"""Running serial kernels, which release the GIL, on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")


def thread_count(threads: int | None) -> int:
    """`threads`, or for None every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise ValueError(f"threads is {threads!r}; it must be a whole number >= 1, or None for all cores")
    return int(threads)


def spread(function: Callable[[Any], T], tasks: Iterable[Any], threads: int | None = None) -> Iterator[T]:
    """`map(function, tasks)` on threads. Few are taken ahead, so memory is bounded and Ctrl-C is heard."""
    count, rest = thread_count(threads), iter(tasks)
    head = deque(islice(rest, 2))
    alone = len(head) < 2
    tasks = chain((head.popleft() for _ in range(len(head))), rest)
    if count == 1 or alone:
        yield from map(function, tasks)
        return
    running: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(count)  # one for each call, since a kept pool does not survive a fork
    try:
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
