"""Dual bounds from a table: any u and v with u_i + v_j ≤ C_ij give the lower bound a·u + b·v.

Here i is a word of the query, in a lane, and j is a word of the item, in a row. Matrices are flat float32.
"""

from typing import Any

import numpy as np

from .. import simd
from ..jit import inlined
from ..measures import Array
from .codes import borrowing
from .products import LANES
from .word_bounds import lowered

_FAR = 1e3
"""Above any useful dual. A lane with no mass has u = −_FAR, so that it never gives a minimum."""

_ONE = 127 << 23
"""The bits of 1.0 in float32. Bits grow by 2²³ at each doubling, so they serve as a rough logarithm."""

_SCHEDULE = ((0.02, 6), (0.008, 12), (0.004, 24))
"""Runs of Sinkhorn's iterations: the step in cost that halves the kernel, as a share of the bound; the rounds."""

_MOMENTUM = 0.75
"""Each iteration goes on by this share of the step before it."""

_SMALL = 64
"""A pair with fewer costs than this is as quickly solved as given to Sinkhorn's iterations."""

LINES = 7
"""`dual` takes scratch space for this many rows, and two matrices."""


@inlined
def _all(value: float) -> Any:
    return simd.splat(np.float32(value))


@borrowing
def dual(
    entries: Array,
    rows: Array,
    costs: Array,
    order: float,
    a: Array,
    b: Array,
    cap: float,
    work: Array,
    v: Array,
) -> tuple[float, int]:
    """The best bound, or the first above `cap`, and 1 if it took Sinkhorn's iterations. Leaves a rough `v`.

    The two-step dual makes v as large as u = 0 allows and then u as large as v allows, and the reverse.
    Sinkhorn's iterations then propose a better u. However rough, it is made feasible likewise.
    """
    width, size = entries.shape[1], len(b) * entries.shape[1]
    mass, ceiling, u, other = (
        work[:width],
        work[width : 2 * width],
        work[2 * width : 3 * width],
        work[3 * width : 4 * width],
    )
    cost, spare = work[4 * width : 4 * width + size], work[4 * width + size :]
    for i in range(width):
        mass[i] = a[i] if i < len(a) else 0
        ceiling[i] = other[i] = _FAR if mass[i] > 0 else -_FAR
        u[i] = min(ceiling[i], 0)
    for j in range(len(b)):
        for at in range(0, width + simd.BYTES - LANES, simd.BYTES):
            simd.prefetch(entries, rows[j] * width + at)
    for j in range(len(b)):
        for at in range(0, width, LANES):
            found = _costs(simd.load(entries, rows[j] * width + at, LANES), costs, order)
            simd.store(cost, j * width + at, found)
            simd.store(other, at, simd.minimum(simd.load(other, at), found))
    best = _ascend(cost, a, b, ceiling, other, v, spare)
    if best <= cap:
        best = max(best, _ascend(cost, a, b, ceiling, u, v, spare))
    if best > cap or best == 0 or len(a) * len(b) < _SMALL:
        return best, 0
    for blur, rounds in _SCHEDULE:
        _sinkhorn(cost, mass, b, u, v, best * blur * order, rounds, spare)
        found = _ascend(cost, a, b, ceiling, u, v, spare)
        best = found if found > best else best
        if best > cap:
            break
    return best, 1


@inlined
def _costs(levels: Any, costs: Array, order: float) -> Any:
    """The costs of a vector of entries."""
    if order != 1 and order != 2:
        return simd.lookup(costs, levels)
    found = simd.convert(levels, np.float32)
    return (found * found if order == 2 else found) * simd.splat(costs[1])


@borrowing
def _ascend(cost: Array, a: Array, b: Array, ceiling: Array, u: Array, v: Array, spare: Array) -> float:
    """Set v_j = min_i (C_ij − u_i), then u_i = min(ceiling_i, min_j (C_ij − v_j)), and give a·u + b·v."""
    width, total, size = len(u), 0.0, 0.0
    for at in range(0, width, LANES):
        simd.store(spare, at, simd.load(ceiling, at))
    for pair in range(0, len(b), 2):
        j, k = pair, min(pair + 1, len(b) - 1)
        one = two = _all(_FAR)
        for at in range(0, width, LANES):
            one = simd.minimum(one, simd.load(cost, j * width + at) - simd.load(u, at))
            two = simd.minimum(two, simd.load(cost, k * width + at) - simd.load(u, at))
        v[j], v[k] = simd.least(one), simd.least(two)
        one, two = simd.splat(v[j]), simd.splat(v[k])
        for at in range(0, width, LANES):
            both = simd.minimum(simd.load(cost, j * width + at) - one, simd.load(cost, k * width + at) - two)
            simd.store(spare, at, simd.minimum(simd.load(spare, at), both))
    for i in range(len(a)):
        u[i] = spare[i]
        total, size = total + a[i] * u[i], size + a[i] * abs(u[i])
    for j in range(len(b)):
        total, size = total + b[j] * v[j], size + b[j] * abs(v[j])
    return lowered(total, size)


@inlined
def _exp2(power: Any) -> Any:
    """Roughly 2^power, between 2⁻⁴⁰ and 2⁴⁰."""
    bits = simd.convert(simd.minimum(simd.maximum(power, _all(-40)), _all(40)) * _all(2**23), np.int32)
    return simd.reinterpret(bits + simd.splat(np.int32(_ONE)), np.float32)


@inlined
def _log2(value: Any) -> Any:
    """The inverse of `_exp2`."""
    return simd.convert(simd.reinterpret(value, np.int32) - simd.splat(np.int32(_ONE)), np.float32) * _all(
        2.0**-23
    )


@borrowing
def _sinkhorn(
    cost: Array, a: Array, b: Array, u: Array, v: Array, blur: float, rounds: int, spare: Array
) -> None:
    """Move `u` toward the potential of entropic transport, whose kernel is 2^((u_i + v_j − C_ij) / blur)."""
    width, last = len(u), len(b) - 1
    scale, sums, shift, kernel = (
        spare[:width],
        spare[width : 2 * width],
        spare[2 * width : 3 * width],
        spare[3 * width :],
    )
    for j in range(len(b)):
        for at in range(0, width, LANES):
            gap = simd.load(u, at) + simd.splat(v[j]) - simd.load(cost, j * width + at)
            simd.store(kernel, j * width + at, _exp2(gap * _all(1 / blur)))
    for i in range(width):
        scale[i], sums[i], shift[i] = a[i], 0, 0
    for turn in range(rounds):
        for j0 in range(0, len(b), 4):
            r0, r1, r2, r3 = (
                j0 * width,
                min(j0 + 1, last) * width,
                min(j0 + 2, last) * width,
                min(j0 + 3, last) * width,
            )
            s0 = s1 = s2 = s3 = _all(0)
            for at in range(0, width, LANES):
                x = simd.load(scale, at)
                s0, s1 = (
                    simd.fma(simd.load(kernel, r0 + at), x, s0),
                    simd.fma(simd.load(kernel, r1 + at), x, s1),
                )
                s2, s3 = (
                    simd.fma(simd.load(kernel, r2 + at), x, s2),
                    simd.fma(simd.load(kernel, r3 + at), x, s3),
                )
            s0, s1, s2, s3 = (
                _factor(b, j0, s0),
                _factor(b, j0 + 1, s1),
                _factor(b, j0 + 2, s2),
                _factor(b, j0 + 3, s3),
            )
            for at in range(0, width, LANES):
                x = simd.fma(simd.load(kernel, r0 + at), s0, simd.load(kernel, r1 + at) * s1)
                y = simd.fma(simd.load(kernel, r2 + at), s2, simd.load(kernel, r3 + at) * s3)
                simd.store(sums, at, simd.load(sums, at) + (x + y))
        for at in range(0, width, LANES):
            aim = _all(0) - _log2(simd.load(sums, at))
            ahead = simd.fma(aim - simd.load(shift, at), _all(_MOMENTUM * (turn > 0)), aim)
            simd.store(shift, at, aim)
            simd.store(scale, at, _exp2(ahead) * simd.load(a, at))
            simd.store(sums, at, _all(0))
    for i in range(width):
        u[i] += blur * shift[i]


@inlined
def _factor(b: Array, j: int, sums: Any) -> Any:
    """What scales row j to its mass."""
    return _all(np.float32(b[j] if j < len(b) else 0.0) / simd.total(sums))
