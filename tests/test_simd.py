import os
import subprocess
import sys

import numba
import numpy as np

from tswindex import simd


@numba.njit
def on_bytes(a, b, signed):
    x, y = simd.load(a, 1), simd.load(b, 0)
    dots = np.empty(16, np.int32)
    simd.store(dots, 0, simd.dot4(simd.splat(np.int32(7)), x, simd.load(signed, 0)))
    wide = simd.convert(simd.minimum(x, y), np.uint32)
    return dots, simd.total(simd.sad(simd.splat(np.int64(0)), x, y)), simd.total(wide), simd.at_most(x, y)


@numba.njit
def on_floats(a):
    x, y = simd.load(a, 0, 4), simd.load(a, 4, 4)
    x += y
    return simd.total(simd.fma(x, y, y) - y * y), simd.least(x), simd.greatest(simd.maximum(x, y))


def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 65), dtype=np.uint8)
    signed = rng.integers(-128, 128, 64, dtype=np.int8)
    x, y = a[1:].astype(int), b[:64].astype(int)
    dots, gaps, least, mask = on_bytes(a, b, signed)
    assert dots.tolist() == (7 + (x * signed).reshape(16, 4).sum(1)).tolist()
    assert (gaps, least) == (abs(x - y).sum(), np.minimum(x, y).sum())
    assert mask == sum(1 << int(i) for i in np.flatnonzero(x <= y))
    assert on_floats(np.arange(8.0)) == (60, 4, 10)


def test_operations_without_special_instructions():
    subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)


if __name__ == "__main__":
    test_operations_match_numpy()
