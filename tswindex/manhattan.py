"""The ℓ1 distance between two dense rows."""

from . import simd
from .jit import borrowing
from .measures import Array


@borrowing
def apart(a: Array, b: Array) -> float:
    """‖a − b‖₁, with the shorter padded by zeros.

    The order of the sum is fixed, so that copies of an item are tied whichever back end holds them.
    """
    shared = min(len(a), len(b))
    even = odd = simd.splat(0.0)
    for at in range(0, shared & -16, 16):
        low, high = simd.load(a, at) - simd.load(b, at), simd.load(a, at + 8) - simd.load(b, at + 8)
        even += simd.maximum(low, simd.splat(0.0) - low)
        odd += simd.maximum(high, simd.splat(0.0) - high)
    total = simd.total(even + odd)
    for at in range(shared & -16, max(len(a), len(b))):
        total += abs((a[at] if at < len(a) else 0.0) - (b[at] if at < len(b) else 0.0))
    return total
