import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite import binding

from tswindex.base import simd


@numba.njit
def on_bytes(a, b, signed, small):
    x, y = simd.load(a, 1), simd.load(b, 0)
    dots = np.empty((3, 16), np.int32)
    sums = simd.dot4(simd.splat(np.int32(0)), x, simd.load(signed, 0))
    simd.store(dots, 0, simd.widened(sums))
    for _ in range(3):  # 16 bits wrap on the way
        sums = simd.dot4(sums, x, simd.splat4(signed, 12))
    for _ in range(3):
        sums = simd.dot4(sums, x, simd.splat(np.int8(0)) - simd.splat4(signed, 12))
    simd.store(dots, 16, simd.widened(sums))
    simd.store(dots, 32, simd.small_dot4(simd.splat(np.int32(7)), x, simd.load(small, 0)))
    mask = simd.at_most(x, y)
    return dots, simd.total(simd.convert(simd.minimum(x, y), np.uint32)), mask, simd.trailing_zeros(mask)


@numba.njit
def on_floats(a, places, out):
    simd.prefetch(a, 10**6)
    x, y = simd.load(a, 0, 4), simd.load(a, 4, 4)
    x += y
    simd.store(out, 0, simd.sqrt(simd.lookup(a, simd.load(places, 0, 4))))
    simd.fence()
    bits = simd.least(simd.reinterpret(y, np.int64))
    return simd.total(simd.fma(x, y, y) - y * y), simd.least(x), simd.greatest(simd.maximum(x, y)), bits


def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 65), dtype=np.uint8)
    most = 64 if simd.has_short_sums() else 127
    signed = rng.integers(-most, most + 1, 64, dtype=np.int8)
    a[9:17], signed[8:16] = 255, [-most] * 4 + [most] * 4  # sums that 16 bits would not hold
    x, y = a[1:].astype(int), b[:64].astype(int)
    small = rng.integers(0, 65, 64, dtype=np.int8)
    small[8:16] = 64
    dots, least, mask, first = on_bytes(a, b, signed, small)
    assert dots[2].tolist() == (7 + (x * small).reshape(16, 4).sum(1)).tolist()
    assert dots[0].tolist() == dots[1].tolist() == (x * signed).reshape(16, 4).sum(1).tolist()
    assert (least, first) == (np.minimum(x, y).sum(), np.argmax(x <= y))
    assert mask == sum(1 << int(i) for i in np.flatnonzero(x <= y))
    places, roots = np.array([4, 0, 200, 1], np.uint8), np.empty(4)
    assert on_floats(np.arange(256.0), places, roots) == (60, 4, 10, np.float64(4).view(np.int64))
    assert roots.tolist() == np.sqrt(places.astype(float)).tolist()


@numba.njit
def lane_by_lane(a, b):
    x, y, out = simd.load(a, 0, 4), simd.load(b, 0, 4), np.empty((5, 4))
    simd.store(out, 0, simd.minimum(x, y))
    simd.store(out, 4, simd.maximum(x, y))
    simd.store(out, 8, simd.absolute(x))
    simd.store(out, 12, simd.select(simd.at_most(x, y), x, simd.splat(9.0, 4)))
    simd.store(out, 16, simd.select(0b0110, x, y))
    return out, simd.total(simd.splat(3)), simd.total(simd.splat(np.uint8(3), 2))


def test_choices_between_lanes_and_what_they_do_with_nan():
    nan = np.nan
    out, *totals = lane_by_lane(np.array([-1, 5, nan, -2]), np.array([3, 4, 7, nan]))
    expected = [[-1, 4, 7, nan], [3, 5, 7, nan], [1, 5, nan, 2], [-1, 9, 9, 9], [3, 5, nan, nan]]
    np.testing.assert_array_equal(out, expected)
    assert totals == [24, 6]


@pytest.mark.parametrize("features", [[], ["avx2"], ["avx2", "avxvnni"]], ids=str)
def test_operations_on_lesser_processors(features):
    if not all(map(binding.get_host_cpu_features().get, features)):
        pytest.skip("this processor lacks the instructions")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in features)}
    subprocess.run([sys.executable, __file__], env=os.environ | settings, check=True)


def test_aligned_arrays_start_a_cache_line():
    for size in range(1, 20):
        array = simd.aligned(size, np.float32)
        assert (array.shape, array.ctypes.data % simd.BYTES) == ((size,), 0)


if __name__ == "__main__":
    test_operations_match_numpy()
