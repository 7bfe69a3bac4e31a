"""The shortened compiler against Python itself, and what it leaves of numba for other code."""

import gc
import sys
from typing import NamedTuple

import forks
import numba
import numpy as np
import pytest
from numba.core import event

from tswindex.base.jit import PLAIN, jit


class TwoArrays(NamedTuple):
    first: np.ndarray
    second: np.ndarray


def elements(a, b):
    b[-1, np.uint64(1)] = a[np.int8(-2), 0] ** 2 + a[1, -1]
    b[0, 0] = np.int32(a[np.uint8(2), np.int32(1)] * 100)
    return b.copy(), a.T[1, 2]


def views_outlive_their_names(a, b):
    pair = TwoArrays(a[1:], b[0:2])
    row, rest = pair.first[0], pair[1]
    return row, rest


def swapped(a, b):
    first, second = a[0], b[1]
    for _ in range(3):
        first, second = second, first
    return first, second


def borrowed_and_then_made(a, b):
    row = a[0]
    for step in range(3):
        if step:
            row = row + b[step]
    return row, a[1]


def view_of_a_temporary(a, b):
    row = a.copy()[1]
    other = np.full(a.shape, 7.0)  # it would take the memory of the copy, were that freed
    return row.copy(), other


def copied_by_an_index_array(a, b):
    chosen = a[np.array([2, 0])]
    return chosen, chosen[0]


def assigned_in_a_loop(a, b):
    for row in range(len(a)):
        last, total = a[row], a[row, 0] + b[row, 1]
    return last, total


def closures_and_whole_arrays(a, b):
    def twice(x):
        return 2 * x

    return np.array([twice(x) for x in a[0]]), -a * b + a


@pytest.mark.parametrize(
    "function",
    [
        elements,
        views_outlive_their_names,
        swapped,
        borrowed_and_then_made,
        view_of_a_temporary,
        copied_by_an_index_array,
        assigned_in_a_loop,
        closures_and_whole_arrays,
    ],
)
def test_results_are_pythons_and_references_balance(function, rng):
    (a, b), kernel = (rng.random((3, 4)) for _ in range(2)), jit(function)
    expected = function(a.copy(), b.copy())
    kernel(a.copy(), b.copy())
    before = sys.getrefcount(a), sys.getrefcount(b)
    found = kernel(a, b)
    np.testing.assert_equal(found, expected)
    del found
    assert (sys.getrefcount(a), sys.getrefcount(b)) == before


def test_an_error_in_a_called_kernel_reaches_python():
    @jit
    def inner(size):
        return np.empty(size)

    with pytest.raises(ValueError, match="negative dimensions"):
        jit(lambda size: len(inner(size)))(-1)


def test_other_code_can_use_what_was_compiled_for_a_kernel():
    def function(x):
        return np.zeros(2, np.int16).view(np.uint16)[0] + x**x

    assert (
        jit(function)(3) == numba.njit(function)(3) == numba.cfunc("int64(int64)")(function).ctypes(3) == 27
    )


def is_as_usual():
    from tswindex.base.compiler import _USUAL

    return gc.isenabled() and all(vars(owner)[name] is usual for (owner, name), usual in _USUAL.items())


@pytest.mark.skipif(PLAIN, reason="nothing is replaced")
def test_numba_is_as_usual_after_a_failure_and_in_a_child_forked_meanwhile():
    class Forker(event.Listener):
        def on_start(self, _):
            if not seen:
                seen.extend([is_as_usual(), forks.run(lambda: 1 / is_as_usual())])

        def on_end(self, _):
            pass

    seen = []
    with pytest.raises(numba.TypingError), event.install_listener("numba:run_pass", Forker()):
        jit(lambda x: x.missing)(1)
    assert (seen, is_as_usual()) == ([False, 0], True)
