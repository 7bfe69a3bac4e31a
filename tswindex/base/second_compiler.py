"""A second process, which compiles into the cache the kernels that this one is likely to need next.

numba compiles under one lock, so a thread would gain nothing. `first_runs.txt` lists the kernels of some
usual first runs, the largest first. The second process takes what is left of the run that this one most
resembles. It gets none of the user's data, and a wrong guess or any failure costs only time.
"""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from threading import Condition, Thread
from typing import Any

import numba
from numba.core.registry import cpu_target

from .cache import can_save
from .signatures import compile_described, describe, module_of
from .threads import in_this_thread, thread_count

FIRST_RUNS = Path(__file__).with_name("first_runs.txt")

FIRST = "first: "

_PATIENCE = 60
"""After waiting so many seconds for a kernel, this process compiles it too."""

_READY = b"ready\n"
"""What the second process says before each job."""


@cache
def listed() -> dict[str, set[str]]:
    """The described kernels, the largest first, and the runs that need each.

    The kernel with which a run begins is listed again, after `FIRST`.
    """
    with suppress(OSError, ValueError):
        rows = [line.split("\t") for line in FIRST_RUNS.read_text("utf-8").splitlines()[1:]]
        return {kernel: set(runs.split()) for runs, kernel in rows}
    return {}


class _Schedule:
    """Which process compiles which kernel."""

    def __init__(self) -> None:
        self.needed: list[tuple[Any, Any]] = []
        """The kernels and signatures that this process has asked for, in order."""
        self.process: subprocess.Popen[bytes] | None = None
        self.is_over = False
        """Whether the second process has failed, or this one is ending."""
        self._taken: set[str] = set()
        self._job: str | None = None
        self._changed = Condition()

    def share(self, line: str) -> None:
        """Return once the second process is not compiling the kernel of this `line`, and will not."""
        with self._changed:
            is_new = line in listed() and line not in self._taken
            self._taken.add(line)
            if is_new and not (self.process or self.is_over) and self._left():
                self._start()
        deadline = time.monotonic() + _PATIENCE
        while in_this_thread(time.monotonic) < deadline:
            with self._changed:
                if self._job != line:
                    return
                # Meanwhile it compiles the smallest, but imports nothing: its caller may be importing.
                imported = [other for other in self._left() if module_of(other) in sys.modules]
                if not imported:
                    self._changed.wait(0.1)
                    continue
                self._taken.add(imported[-1])
            with suppress(Exception):
                compile_described(imported[-1], sys.modules.__getitem__)

    def _left(self) -> list[str]:
        """The kernels to come, the likeliest first. Runs are compared on the latest kernel first."""
        past = [describe(*needed) for needed in reversed(self.needed)]
        runs = set().union(*listed().values())
        for line in [*past, FIRST + past[-1]]:
            runs = runs & listed().get(line, set()) or runs
        done = {*self._taken, *past, *(line for line in listed() if line.startswith(FIRST))}
        left = [line for line, own in listed().items() if own & runs and line not in done]
        return sorted(left, key=lambda line: -len(listed()[line] & runs))

    def _start(self) -> None:
        code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as own; own.serve()"
        settings = {"OMP_NUM_THREADS": "1", "NUMBA_CACHE_DIR": getattr(numba.config, "CACHE_DIR", "")}
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, sys.path)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            Thread(target=self._feed, args=[self.process], daemon=True).start()
        except Exception:
            self.stop()

    def _feed(self, process: Any) -> None:
        """Hand out one kernel at a time, until none is left or the process fails."""
        is_well = False
        with suppress(OSError), process:
            try:
                while (is_well := process.stdout.readline() == _READY) and (job := self._next_job()):
                    process.stdin.write(f"{job}\n".encode())
            except OSError:
                is_well = False
            process.kill()
        with self._changed:
            self.process, self._job, self.is_over = None, None, self.is_over or not is_well
            self._changed.notify_all()

    def _next_job(self) -> str | None:
        with self._changed:
            jobs = [] if self.is_over else self._left()[:1]
            self._taken.update(jobs)
            self._job = jobs[0] if jobs else None
            self._changed.notify_all()
            return self._job

    def stop(self) -> None:
        self.is_over = True
        if process := self.process:
            process.kill()
            process.wait()


_schedule = _Schedule()
atexit.register(lambda: _schedule.stop())


def before_compiling(kernel: Any, signature: Any, is_cached: bool) -> None:
    """Start the second process if it can help, and wait for it if it is compiling this very kernel."""
    _schedule.needed.append((kernel, signature))
    if not is_cached and (_schedule.process or _may_start()):
        _schedule.share(describe(kernel, signature))


def _may_start() -> bool:
    """Not on one thread, nor in one of many workers, nor where `sys.executable` is an application."""
    return (
        thread_count(None) > 1
        and os.environ.get("OMP_NUM_THREADS") != "1"
        and multiprocessing.parent_process() is None
        and Path(sys.executable or "").name.lower().startswith("python")
        and not hasattr(sys, "frozen")
        and can_save()
    )


def _forget_after_fork() -> None:
    """The process is the parent's, and must see its input end when the parent does."""
    global _schedule
    if (process := _schedule.process) and process.stdin:
        process.stdin.close()
    _schedule = _Schedule()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


def serve() -> None:
    """Be the second process. It ends as soon as its input does, so however the first one ends."""
    jobs: SimpleQueue[str] = SimpleQueue()

    def read() -> None:
        try:
            for line in sys.stdin:
                jobs.put(line)
        finally:
            os._exit(0)

    Thread(target=read, daemon=True).start()
    gc.disable()  # it lives for seconds
    cpu_target.target_context.refresh()  # before it asks, since each moment makes the guess better
    while os.write(sys.stdout.fileno(), _READY):
        with suppress(Exception):
            compile_described(jobs.get(), import_module)
