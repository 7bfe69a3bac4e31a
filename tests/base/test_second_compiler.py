"""The second process, in the toy package of `test_cache`, and the real list of kernels."""

import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import first_runs
import numba
import numpy as np
import pytest
from test_cache import Toy, outcome

from tswindex.base.jit import PLAIN

pytestmark = pytest.mark.skipif(PLAIN or sys.platform != "linux", reason="it needs a tested numba, and /proc")

LATER = """
import os, time
from .base.jit import jit

@jit
def doubled(x):
    return 2 * x

@jit
def other(x):
    return 3 * x

if os.environ.get("OMP_NUM_THREADS") == "1":  # in the second process
    open("began", "w").close()
    while os.path.exists("hold"):
        time.sleep(0.01)
"""
LISTED = """# runs, kernel
two\ttoy.later.other ["int64"]
three\ttoy.later.other ["float64"]
one\ttoy.later.doubled ["float64 1 C r"]
one\ttoy.gone.kernel []
one three\ttoy.outer.shifted ["int64"]
one\tfirst: toy.outer.shifted ["int64"]
"""
BEGIN = """
import os, threading, time, numpy as np
os.sched_getaffinity = lambda _: range(2)
from toy.base import second_compiler
from toy.later import doubled

def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)

def use():
    print(doubled(np.frombuffer(np.ones(1).tobytes())), "here" if doubled.stats.cache_misses else "there")
"""
HELD = f"""{BEGIN}
open("hold", "w").close()
shifted(1)
until(lambda: os.path.exists("began"))
process = second_compiler._schedule.process
"""


@pytest.fixture
def toy(tmp_path):
    made = Toy(tmp_path, numba.__version__)
    made.environment.pop("OMP_NUM_THREADS", None)
    (made.package / "later.py").write_text(LATER)
    (made.package / "base" / "first_runs.txt").write_text(LISTED)
    return made


def test_it_compiles_the_rest_of_the_run_and_then_ends(toy):
    script = f"{BEGIN}shifted(1); until(lambda: threading.active_count() == 1); use()"
    assert toy.run(first=script) == "[2.] there\n11 compiled"
    assert len(toy.files()) == 2


def test_a_kernel_that_it_has_begun_is_waited_for(toy):
    script = f"{HELD}threading.Timer(0.5, os.remove, ['hold']).start(); use()"
    assert toy.run(first=script) == "[2.] there\n11 compiled"


@pytest.mark.parametrize(
    "fault", ["threading.Timer(0.5, process.kill).start()", "second_compiler._PATIENCE = 1"]
)
def test_a_process_that_dies_or_hangs_costs_only_time(toy, fault):
    assert toy.run(first=f"{HELD}{fault}; use()") == "[2.] here\n11 compiled"


def test_ctrl_c_is_heard_during_the_wait(toy):
    script = f"""{HELD}
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(1)
try:
    use()
except KeyboardInterrupt:
    print("interrupted")
"""
    assert toy.run(first=script) == "interrupted\n11 compiled"


def test_a_forked_child_leaves_it_to_the_parent(toy):
    script = f"""{HELD}
import sys, warnings
warnings.simplefilter("ignore")
if not os.fork():
    os.sched_getaffinity = lambda _: range(1)
    use(), sys.exit()
os.wait()
print(process.poll())
"""
    assert toy.run(first=script) == "[2.] here\nNone\n11 compiled"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("end", ["pass", "os._exit(0)", f"os.kill(os.getpid(), {signal.SIGKILL.value})"])
def test_it_ends_with_the_program(toy, end):
    output, _ = toy.start(first=f"{HELD}print(process.pid, flush=True); {end}").communicate()
    pid, deadline = int(output.split()[0]), time.monotonic() + 60
    while end != "pass" and is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(pid)


@pytest.mark.parametrize(
    "reason",
    [
        "from toy.base.threads import _limit; _limit.set(1)",
        "os.environ['OMP_NUM_THREADS'] = '1'",
        "import multiprocessing; multiprocessing.parent_process = object",
        "import sys; sys.executable = '/usr/bin/true'",
        "open('file', 'w').close(); numba.config.CACHE_DIR = 'file'",
    ],
)
def test_none_is_started(toy, reason):
    script = f"{BEGIN}{reason}; second_compiler._Schedule._start = lambda _: print('started')"
    assert toy.run(first=script) == "11 compiled"


def test_none_is_started_for_cached_kernels(toy):
    assert outcome(toy.start(OMP_NUM_THREADS="1")) == "11 compiled"
    assert toy.run(first=f"{BEGIN}second_compiler._Schedule._start = None") == "11 loaded"


class Described(NamedTuple):
    array: np.ndarray
    rest: tuple


def test_a_description_gives_the_types_back(monkeypatch):
    from tswindex.base.signatures import compile_described, describe

    table, found = np.zeros((3, 3), np.uint8), []
    named = Described(table.T, (None, 1.5, (1, 2)))
    values = True, b"", bytearray(), table[::2], np.frombuffer(bytes(8)), named, ()
    signature = (*map(numba.typeof, values), numba.types.ListType(numba.typeof(named)))
    kernel = SimpleNamespace(py_func=is_running, compile=found.append)
    monkeypatch.setitem(globals(), "is_running", kernel)
    compile_described(describe(kernel, signature), import_module)
    assert found == [signature]


@pytest.mark.parametrize("run", first_runs.SPACES)
def test_the_list_has_most_of_each_first_run(run):
    from tswindex.base.second_compiler import listed

    sizes = first_runs.kernels(run)
    known = sum(size for kernel, size in sizes.items() if run in listed().get(kernel, ()))
    assert known > 0.8 * sum(sizes.values()), (
        f"it is out of date; run: python {os.path.relpath(first_runs.__file__)}"
    )
