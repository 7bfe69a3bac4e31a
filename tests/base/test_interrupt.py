"""Ctrl-C in long calls, and the limit on threads.

A long step is played by a kernel that is held up. Kernels are chosen by their folder, or by how often a call
uses them, so these tests do not depend on their names.
"""

import _thread
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager

import forks
import made_up
import numba
import numpy as np
import pytest

import tswindex as tw
from tswindex.base import threads
from tswindex.base.threads import in_this_thread, off_main_thread, parallel_map, thread_count, thread_limit
from tswindex.trees import routing

EXACT = {"distance": "wasserstein"}
TRANSPORT = "tswindex.transport"
PATIENCE = 120

posix = pytest.mark.skipif(os.name != "posix", reason="signals")


@pytest.fixture(autouse=True)
def default_handler():
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    yield
    signal.signal(signal.SIGINT, inherited)


@contextmanager
def before_kernels(hook):
    """Call `hook` with the full name of each kernel that Python is about to call."""
    dispatcher = type(numba.njit(lambda: None))
    call = dispatcher.__call__

    def hooked(kernel, *args, **named):
        hook(f"{kernel.py_func.__module__}:{kernel.py_func.__name__}")
        return call(kernel, *args, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dispatcher, "__call__", hooked)
        yield


def transport_kernels(call):
    """How often `call` uses each kernel of exact transport."""
    names = []
    with before_kernels(names.append):
        call()
    return Counter(name for name in names if name.startswith(TRANSPORT))


@contextmanager
def interrupted_in(prefix):
    """The block must be interrupted while a kernel whose name has that `prefix` still runs.

    Gives the number of calls of such kernels by each thread. Those have all ended after the block.
    """
    released, calls, stuck = threading.Event(), Counter(), []
    first, before = threading.Lock(), set(threading.enumerate())

    def stall(name):
        if name.startswith(prefix):
            assert threading.current_thread() is not threading.main_thread()
            calls[threading.current_thread()] += 1
            if first.acquire(blocking=False):
                _thread.interrupt_main()
            stuck.append(not released.wait(PATIENCE))

    with before_kernels(stall):
        with pytest.raises(KeyboardInterrupt):
            yield calls
        released.set()
        for thread in set(threading.enumerate()) - before:
            assert thread.daemon
            thread.join()
    assert not any(stuck)


def assert_stops_after_one_step(call, index, query):
    """Interrupt the busiest kernel of `call`. No thread may then use it more than a one-item search."""
    (busiest, uses), *_ = transport_kernels(call).most_common()
    single = tw.Index(index.space)
    single.insert([index[0]])
    one_step = transport_kernels(lambda: single.query(query, **EXACT))[busiest] or 1
    assert uses > one_step
    with interrupted_in(busiest) as calls:
        call()
    assert max(calls.values()) <= one_step


@pytest.mark.parametrize(
    "call",
    [
        lambda index, items: index.query(np.arange(4000).reshape(-1, 2), **EXACT),
        lambda index, items: index.query_many(items[:1], **EXACT),
        lambda index, items: index.query_many(items, threads=1, **EXACT),
        lambda index, items: index.query_many(iter(items), threads=3, **EXACT),
        lambda index, items: index.pairwise(threads=1, **EXACT),
        lambda index, items: index.pairwise(items, threads=3, **EXACT),
    ],
)
def test_each_abandoned_thread_finishes_only_the_solve_in_hand(call, rng):
    index, items = made_up.index("clouds", 60, rng), made_up.items("clouds", 30, rng)
    expected = made_up.answers(index, items)
    assert_stops_after_one_step(lambda: call(index, items), index, items[0])
    assert made_up.answers(index, items) == expected


@pytest.mark.parametrize("name", made_up.SPACES)
def test_an_abandoned_search_stops_in_every_space(name, rng, monkeypatch):
    """The index is large and `LONG` small, so a search for all items takes many calls of a kernel."""
    index, items = tw.Index(made_up.space(name)), made_up.items(name, 500, rng)
    index.insert(items * 80)
    index.query(items[0], **EXACT)  # imports the search
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("tswindex.") and "LONG" in vars(module):
            monkeypatch.setattr(module, "LONG", 2**12)
    assert_stops_after_one_step(lambda: index.query_many(items[:1], None, order=2, **EXACT), index, items[0])


def test_the_first_exact_query_of_a_large_index(rng):
    index = tw.Index(tw.PointClouds())
    index.insert(rng.random((5000, 64, 2)))
    with interrupted_in(TRANSPORT):
        index.query(index[0], **EXACT)
    assert index.query(index[0], **EXACT).distances[0] == 0


@pytest.mark.parametrize("call", ["embed", "pairwise", "query_many"])
def test_batches_of_rows(call, rng):
    index = made_up.index("diagrams", 20, rng)
    with interrupted_in("tswindex.spaces") as calls:
        getattr(index, call)([index[0]])
    assert calls.total() == 1


@pytest.mark.parametrize("call", ["wasserstein", "explain"])
def test_a_large_pair(call, rng):
    with interrupted_in(TRANSPORT) as calls:
        getattr(tw.PointClouds(), call)(*rng.random((2, 2100, 2)))
    assert len(calls) == 1


def test_an_abandoned_batch_of_questions_stops_and_so_does_building_postings(rng):
    index, questions = made_up.index("documents", 60, rng), made_up.items("documents", 300, rng)
    expected = pickle.loads(pickle.dumps(index)).search_many(questions)
    with interrupted_in("tswindex.answering"):
        index.search(questions[0])
    index.search(questions[0])
    with interrupted_in("tswindex.answering") as calls:
        index.search_many(questions, threads=1)
    assert calls.total() == 1
    made_up.assert_same(index.search_many(questions), expected)


CHANGES = [
    ("tswindex.backends", lambda index, items: index.compact()),
    ("tswindex.backends", lambda index, items: index.refit()),
    ("tswindex.trees", lambda index, items: index.refit()),
    ("tswindex.backends", lambda index, items: index.insert(items, threads=1)),
    ("tswindex.trees", lambda index, items: tw.Index(index.space).insert(items)),
    ("tswindex.trees", lambda index, items: tw.Index(index.space).fit(items)),
]


@pytest.mark.parametrize(("folder", "change"), CHANGES)
def test_an_interrupted_change_leaves_the_index_as_it_was(folder, change, rng):
    index, items = made_up.index("documents", 30, rng), made_up.items("documents", 600, rng)
    index.delete([3])
    expected, untouched = (index.info(), made_up.answers(index, items[:5])), index.copy()
    with interrupted_in(folder):
        change(index, items)
    assert (index.info(), made_up.answers(index, items[:5])) == expected
    change(index, items), change(untouched, items)
    assert made_up.answers(index, items[:5]) == made_up.answers(untouched, items[:5])


@pytest.mark.parametrize("name", made_up.SPACES)
def test_small_calls_start_no_thread(name, rng, monkeypatch):
    index, items = made_up.index(name, 300, rng), made_up.items(name, 1, rng)

    def calls():
        return index.query(items[0]).ids, index.query(items[0], **EXACT).ids, index.copy().insert(items)

    index.refit(), index.insert(items)
    expected = calls()
    monkeypatch.delattr(threads, "Thread")
    assert calls() == expected


@pytest.mark.parametrize("call", ["insert", "embed", "pairwise", "query_many", "search_many"])
def test_a_stream_is_read_in_the_callers_thread(call, rng):
    index = made_up.index("documents", 20, rng)
    with closing(sqlite3.connect(":memory:")) as database:
        found = getattr(index, call)(text for (text,) in database.execute("values ('w1'), ('w2 w3')"))
    assert (found.shape[0] if call == "embed" else len(found)) == 2


@posix
def test_a_signal_at_any_moment_of_a_query_raises_what_its_handler_does(rng):
    index = tw.Index(tw.PointClouds())
    index.insert(rng.random((20, 200, 2)))
    expected = index.query(index[0], **EXACT).ids

    def child():
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        for delay in np.linspace(0.001, 0.02, 60):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, delay)
                while True:
                    index.query(index[0], **EXACT)
        assert index.query(index[0], **EXACT).ids == expected

    assert forks.run(child) == 0


KERNELS = """
import os, signal, sys
from typing import NamedTuple
import numpy as np
from numba.core import event
from tswindex.base.jit import jit

class Pair(NamedTuple):
    values: np.ndarray
    total: float

@jit
def named(count: int) -> Pair:
    total = 0.0
    for number in range(count):
        total += np.sin(number)
    return Pair(np.zeros(2), total)

class Interrupter(event.Listener):
    sent = False
    def on_start(self, _):
        if not self.sent:
            self.sent = True
            os.kill(os.getpid(), signal.SIGINT)
    def on_end(self, _):
        pass

def interrupted(count):
    try:
        named(count)
    except KeyboardInterrupt:
        print("interrupted")
"""


UNTESTED = "import numba; numba.__version__ = '99.0.0'"
WHILE_COMPILING = "event.register('numba:compile', Interrupter()); interrupted(1)"
WHILE_RUNNING = """
named(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
interrupted(10**8)
"""
SCRIPTS = {
    "then used": f"{KERNELS}{WHILE_COMPILING}; assert named(1).total == 0",
    "then exit": KERNELS + WHILE_COMPILING,
    "named tuple": KERNELS + WHILE_RUNNING,
    "named tuple on plain numba": UNTESTED + KERNELS + WHILE_RUNNING,
}


@posix
@pytest.mark.parametrize("script", SCRIPTS)
def test_an_interrupted_kernel_or_compilation(script, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPTS[script])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, timeout=PATIENCE
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"interrupted\n", b"")


@posix
def test_the_command_ends_quietly_while_it_compiles(tmp_path, rng):
    np.save(tmp_path / "clouds.npy", rng.random((30, 5, 2)))
    arguments = ["build", tmp_path / "index", tmp_path / "clouds.npy", "--space", "clouds"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen(
        [sys.executable, "-m", "tswindex", *arguments], env=environment, stderr=subprocess.PIPE
    ) as command:
        assert command.stderr.readline().startswith(b"Compiling")
        command.send_signal(signal.SIGINT)
        assert (command.wait(PATIENCE), command.stderr.read()) == (130, b"")
    assert not (tmp_path / "index").exists()


def test_an_error_cancels_the_other_tasks_and_waits_for_them():
    started, ended, before = threading.Event(), [], threading.active_count()

    def task(number):
        if number == 0:
            started.wait(PATIENCE)
            raise ZeroDivisionError
        started.set()
        with pytest.raises(CancelledError):
            while True:
                in_this_thread(int)
        ended.append(number)

    with pytest.raises(ZeroDivisionError):
        list(parallel_map(task, range(2), 2))
    assert (ended, threading.active_count()) == ([1], before)


def test_nested_calls_inherit_the_limit():
    cores = thread_count(None)
    with thread_limit(37):
        assert off_main_thread(thread_count, None) == 37
        assert list(parallel_map(thread_count, [None])) == [37]
        assert list(parallel_map(thread_count, [None, None])) == [1, 1]
    assert list(parallel_map(thread_count, [None, None], 2)) == [cores, cores]


@pytest.mark.parametrize("call", ["insert", "query_many", "pairwise"])
def test_one_thread_is_one_thread(call, rng, monkeypatch):
    index, texts = tw.Index(made_up.space("documents")), [made_up.WORDS[2:], made_up.WORDS[3:]]
    index.insert([made_up.WORDS[:2]])
    sizes, make = [], threads._Pool
    monkeypatch.setattr(threads, "_Pool", lambda size: sizes.append(size) or make(size))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    monkeypatch.setattr(routing, "_BLOCK", 8)
    getattr(index.copy(), call)(texts, threads=1)
    assert set(sizes) <= {1}
    getattr(index.copy(), call)(texts[:1])
    assert 5 in sizes
