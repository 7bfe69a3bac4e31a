"""Dual bounds in float32: any u and v with u_i + v_j ≤ C_ij give the lower bound a·u + b·v.

Sinkhorn's iterations propose the duals. Point i has a lane and point j has a row, and matrices are flat.
"""

from typing import Any

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.simd import fma, load, minimum, splat, store
from ..measures import Array

LANES = 16

FAR = 1e3
"""Above any useful dual. A lane with no mass has u = −FAR, so that it never gives a minimum."""

DUST = 1e-10
"""More than the cost of the mass that the solver takes for rounding. Costs lie between 0 and 1."""

_ONE = 127 << 23
"""The bits of 1.0 in float32. Bits grow by 2²³ at each doubling, so they serve as a rough logarithm."""

_SCHEDULE = ((0.012, 4), (0.008, 8), (0.004, 16))
"""Runs of Sinkhorn's iterations: the cost that halves the kernel, as a share of the bound; the rounds."""

_GAP = 25
"""Or as a share of so many times what the bound lacks, if that is more, as it is in few dimensions."""

_MOMENTUM = 0.75
"""Each iteration goes on by this share of the step before it."""

LINES = 5
"""`dual` takes scratch space for this many rows, and a matrix."""


@jit(inline=True)
def _all(value: float) -> Any:
    return splat(np.float32(value))


@jit(inline=True)
def lowered(total: float, size: float) -> float:
    """`total`, less what float32 can add to terms whose magnitudes sum to `size`, and less the cost of the
    mass that the solver takes for rounding.
    """
    return max(total - size * 2.0**-20 - DUST, 0.0)


@jit(allocates=False)
def dual(
    cost: Array, order: float, a: Array, b: Array, cap: float, iterate: bool, u: Array, v: Array, work: Array
) -> tuple[float, int]:
    """The best bound, or the first above `cap`, and 1 if it took Sinkhorn's iterations. Leaves a rough `v`.

    The two-step dual makes v as large as the given `u` allows, and then u as large as v allows.
    If `iterate`, Sinkhorn's iterations then propose a better u. However rough, it is made feasible likewise.
    """
    mass, ceiling, spare = work[: len(u)], work[len(u) : 2 * len(u)], work[2 * len(u) :]
    for i in range(len(u)):
        mass[i] = a[i] if i < len(a) else 0
        ceiling[i] = FAR if mass[i] > 0 else -FAR
    best = _ascend(cost, a, b, ceiling, u, v, spare)
    if best > cap or not iterate:
        return best, 0
    for blur, rounds in _SCHEDULE:
        scale = max(best * order, _GAP * (cap - best) if cap < 1 else 0.0, DUST)
        sinkhorn(cost, mass, b, u, v, scale * blur, rounds, spare)
        found = _ascend(cost, a, b, ceiling, u, v, spare)
        best = found if found > best else best
        if best > cap:
            break
    return best, 1


@jit(allocates=False)
def _ascend(cost: Array, a: Array, b: Array, ceiling: Array, u: Array, v: Array, spare: Array) -> float:
    """Set v_j = min_i (C_ij − u_i), then u_i = min(ceiling_i, min_j (C_ij − v_j)), and give a·u + b·v."""
    width, total, size = len(u), 0.0, 0.0
    for at in range(0, width, LANES):
        store(spare, at, load(ceiling, at))
    for pair in range(0, len(b), 2):
        j, k = pair, min(pair + 1, len(b) - 1)
        one = two = _all(FAR)
        for at in range(0, width, LANES):
            one = minimum(one, load(cost, j * width + at) - load(u, at))
            two = minimum(two, load(cost, k * width + at) - load(u, at))
        v[j], v[k] = simd.least(one), simd.least(two)
        one, two = splat(v[j]), splat(v[k])
        for at in range(0, width, LANES):
            both = minimum(load(cost, j * width + at) - one, load(cost, k * width + at) - two)
            store(spare, at, minimum(load(spare, at), both))
    for i in range(len(a)):
        u[i] = spare[i]
        total, size = total + a[i] * u[i], size + a[i] * abs(u[i])
    for j in range(len(b)):
        total, size = total + b[j] * v[j], size + b[j] * abs(v[j])
    return lowered(total, size)


@jit(inline=True)
def _exp2(power: Any) -> Any:
    """Roughly 2^power, between 2⁻⁴⁰ and 2⁴⁰."""
    bits = simd.convert(minimum(simd.maximum(power, _all(-40)), _all(40)) * _all(2**23), np.int32)
    return simd.reinterpret(bits + splat(np.int32(_ONE)), np.float32)


@jit(inline=True)
def _log2(value: Any) -> Any:
    """The inverse of `_exp2`."""
    bits = simd.reinterpret(value, np.int32) - splat(np.int32(_ONE))
    return simd.convert(bits, np.float32) * _all(2.0**-23)


@jit(allocates=False)
def sinkhorn(
    cost: Array, a: Array, b: Array, u: Array, v: Array, blur: float, rounds: int, spare: Array
) -> None:
    """Move `u` toward the potential of entropic transport, whose kernel is 2^((u_i + v_j − C_ij) / blur)."""
    width, last = len(u), len(b) - 1
    scale, sums = spare[:width], spare[width : 2 * width]
    shift, kernel = spare[2 * width : 3 * width], spare[3 * width :]
    for j in range(len(b)):
        for at in range(0, width, LANES):
            gap = load(u, at) + splat(v[j]) - load(cost, j * width + at)
            store(kernel, j * width + at, _exp2(gap * _all(1 / blur)))
    for i in range(width):
        scale[i], sums[i], shift[i] = a[i], 0, 0
    for turn in range(rounds):
        for j0 in range(0, len(b), 4):
            r0, r1 = j0 * width, min(j0 + 1, last) * width
            r2, r3 = min(j0 + 2, last) * width, min(j0 + 3, last) * width
            s0 = s1 = s2 = s3 = _all(0)
            for at in range(0, width, LANES):
                x = load(scale, at)
                s0, s1 = fma(load(kernel, r0 + at), x, s0), fma(load(kernel, r1 + at), x, s1)
                s2, s3 = fma(load(kernel, r2 + at), x, s2), fma(load(kernel, r3 + at), x, s3)
            s0, s1 = _factor(b, j0, s0), _factor(b, j0 + 1, s1)
            s2, s3 = _factor(b, j0 + 2, s2), _factor(b, j0 + 3, s3)
            for at in range(0, width, LANES):
                x = fma(load(kernel, r0 + at), s0, load(kernel, r1 + at) * s1)
                y = fma(load(kernel, r2 + at), s2, load(kernel, r3 + at) * s3)
                store(sums, at, load(sums, at) + (x + y))
        for at in range(0, width, LANES):
            aim = _all(0) - _log2(load(sums, at))
            ahead = fma(aim - load(shift, at), _all(_MOMENTUM * (turn > 0)), aim)
            store(shift, at, aim)
            store(scale, at, _exp2(ahead) * load(a, at))
            store(sums, at, _all(0))
    for i in range(width):
        u[i] += blur * shift[i]


@jit(inline=True)
def _factor(b: Array, j: int, sums: Any) -> Any:
    """What scales row j to its mass."""
    return _all(np.float32(b[j] if j < len(b) else 0.0) / simd.total(sums))
