"""Processor time, and the least of it that this machine needs to move bytes and to do arithmetic."""

import itertools
import os
import time
from functools import cache

import numpy as np

from tswindex.base import simd
from tswindex.base.jit import jit


def clock():
    """Processor seconds of this process and its children. Waiting, for a disk or a core, is not counted."""
    return time.process_time() + sum(os.times()[2:4])


def least(function, inputs=(None,), budget=0.1):
    """The mean time of a call in the quickest pass over as many `inputs` as fit the `budget`."""
    function(inputs[0])
    best, count, start = np.inf, len(inputs), clock()
    for turn in itertools.count():
        begun = time.process_time()
        for done, one in enumerate(inputs[:count], 1):
            function(one)
            if not turn and time.process_time() - begun > 2 * budget:
                count = done
                break
        best = min(best, (time.process_time() - begun) / count)
        if clock() - start > budget and turn:
            return best


def once(function, *args, **options):
    start = clock()
    function(*args, **options)
    return clock() - start


@cache
def bandwidth():
    """Bytes a second that one core reads from main memory."""
    numbers = np.ones(2**26, np.int64)
    return numbers.nbytes / least(lambda _: numbers.max())


@cache
def peak():
    """Multiply-adds of bytes a second, on one core: the cheapest operation that it has."""
    ones, turns = np.ones(64, np.uint8), 10**6
    return turns * 8 * 64 / least(lambda _: _multiply_add(ones, ones.view(np.int8), turns))


def floor(moved=0, operations=0):
    return max(moved / bandwidth(), operations / peak())


@jit
def _multiply_add(unsigned, signed, turns):
    x, y = simd.load(unsigned, 0), simd.load(signed, 0)
    a, b, c, d = simd.splat4(unsigned, 0), simd.splat4(unsigned, 4), x, simd.splat4(unsigned, 8)
    zero = simd.splat(np.int32(0))
    s, t, u, v = simd.dot4(zero, a, y), simd.dot4(zero, b, y), simd.dot4(zero, c, y), simd.dot4(zero, d, y)
    e, f, g, h = s + t, t + u, u + v, v + s
    for _ in range(turns):
        s, t, u, v = simd.dot4(s, x, y), simd.dot4(t, x, y), simd.dot4(u, x, y), simd.dot4(v, x, y)
        e, f, g, h = simd.dot4(e, x, y), simd.dot4(f, x, y), simd.dot4(g, x, y), simd.dot4(h, x, y)
    return simd.total(s + t + u + v + e + f + g + h)
