"""Lower bounds on the cost of transport, from a table of rounded-down distances.

Any u and v with u_i + v_j ≤ C_ij give the bound a·u + b·v. Here i is a word of the query, in a lane, and j
is a word of the item, in a row. Costs lie between 0 and 1.
"""

import numpy as np

from .. import simd
from ..jit import inlined, kernel
from ..measures import Array
from .codes import borrowing
from .table import LANES, TOP, Table

_FAR = 1e9
_ONE = 127 << 23
"""The bits of 1.0 in float32. Bits grow by 2²³ at each doubling, so they serve as a rough logarithm."""

_ROUNDS = 12
_BLUR = 0.01
"""The step in cost that halves an entry of Sinkhorn's kernel, as a share of the two-step bound."""


@inlined
def _lowered(total: float, size: float) -> float:
    """`total`, less what float32 can add to terms whose magnitudes sum to `size`, and less the cost of the
    mass that the solver takes for rounding.
    """
    return max(total - size * 2.0**-20 - 1e-10, 0.0)


@inlined
def _costs(levels: Array, costs: Array, order: float) -> Array:
    """The costs of a vector of entries."""
    if order != 1 and order != 2:
        return simd.lookup(costs, levels)
    found = simd.convert(levels, np.float32)
    return (found * found if order == 2 else found) * simd.splat(costs[1])


@inlined
def nearest_in_query(table: Table, words: Array, b: Array) -> float:
    """Σ b_j min_i C_ij: each word of an item moves to the nearest of the query; for free, if it has no row."""
    total = 0.0
    for j in range(len(words)):
        total += b[j] * table.nearest[np.uint32(words[j])]
    return _lowered(total, total)


@inlined
def nearest_in_item(table: Table, a: Array, words: Array, b: Array, order: float) -> float:
    """Σ a_i u_i − β max u: each word i of the query moves, at cost u_i, to the nearest of an item's words that
    have rows. Those that have none, of mass β, might take the dearest moves for free.
    """
    total = dearest = simd.splat(0.0)
    unknown = 0.0
    for start in range(0, len(a), simd.BYTES):
        least, unknown = simd.splat(np.uint8(TOP)), 0.0
        for j in range(len(words)):
            row = table.rows[np.uint32(words[j])]
            least = simd.minimum(least, simd.load(table.entries, row * len(a) + start))
            unknown += b[j] * (row == 0)
        simd.store(table.least, 0, least)
        for at in range(start, min(start + simd.BYTES, len(a)), 8):
            u = simd.convert(simd.lookup(table.costs, simd.load(table.least, at - start, 8)), np.float64)
            weights = simd.load(a, at)
            total, dearest = (
                simd.fma(weights, u, total),
                simd.maximum(dearest, simd.minimum(u, weights * simd.splat(1e300))),
            )
    moved = simd.total(total)
    return _lowered(moved - unknown * simd.greatest(dearest), moved)


@kernel
def dual(
    entries: Array, rows: Array, costs: Array, order: float, a: Array, b: Array, limit: float, sharp: bool
) -> tuple[float, int]:
    """The best bound, or the first above `limit`, and 1 if it took Sinkhorn's iterations or else 0.

    The two-step dual makes v as large as u = 0 allows and then u as large as v allows, and the reverse.
    If `sharp`, a few of Sinkhorn's iterations then propose a u. However rough, it is made feasible likewise.
    """
    width, size = entries.shape[1], len(b)
    cost = np.empty((size, width), np.float32)
    lanes = np.zeros((5, width), np.float32)
    mass, ceiling, u, v = lanes[0], lanes[1], lanes[2], np.zeros(size, np.float32)
    for i in range(width):
        mass[i] = a[i] if i < len(a) else 0
        ceiling[i] = _FAR if mass[i] > 0 else -_FAR
    _gather(entries, rows, costs, order, cost)
    _raise_u(cost, v, ceiling, u)
    _raise_v(cost, u, v)
    best = _value(a, u, b, v)
    if best > limit:
        return best, 0
    for i in range(width):
        u[i] = min(ceiling[i], 0)
    _raise_v(cost, u, v)
    _raise_u(cost, v, ceiling, u)
    best = max(best, _value(a, u, b, v))
    if best > limit or not sharp or best == 0:
        return best, 0
    _sinkhorn(cost, mass, b, u, v, best * _BLUR * order, lanes[3], lanes[4])
    _raise_v(cost, u, v)
    _raise_u(cost, v, ceiling, u)
    found = _value(a, u, b, v)
    return found if found > best else best, 1


@inlined
def _gather(entries: Array, rows: Array, costs: Array, order: float, cost: Array) -> None:
    size, width = cost.shape
    for j in range(size):
        for at in range(0, width, LANES):
            simd.store(
                cost, j * width + at, _costs(simd.load(entries, rows[j] * width + at, LANES), costs, order)
            )


@borrowing
def _raise_u(cost: Array, v: Array, ceiling: Array, u: Array) -> None:
    """u_i = min_j (C_ij − v_j), or far below that where the word has no mass."""
    size, width = cost.shape
    for at in range(0, width, LANES):
        least = simd.load(ceiling, at)
        for j in range(size):
            least = simd.minimum(least, simd.load(cost, j * width + at) - simd.splat(v[j]))
        simd.store(u, at, least)


@borrowing
def _raise_v(cost: Array, u: Array, v: Array) -> None:
    """v_j = min_i (C_ij − u_i)."""
    size, width = cost.shape
    for j in range(size):
        least = simd.splat(np.float32(_FAR))
        for at in range(0, width, LANES):
            least = simd.minimum(least, simd.load(cost, j * width + at) - simd.load(u, at))
        v[j] = simd.least(least)


@borrowing
def _value(a: Array, u: Array, b: Array, v: Array) -> float:
    """a·u + b·v."""
    total = size = 0.0
    for i in range(len(a)):
        total += a[i] * u[i]
        size += a[i] * abs(u[i])
    for j in range(len(b)):
        total += b[j] * v[j]
        size += b[j] * abs(v[j])
    return _lowered(total, size)


@kernel
def _sinkhorn(
    cost: Array, a: Array, b: Array, u: Array, v: Array, blur: float, scale: Array, sums: Array
) -> None:
    """Move `u` toward the potential of entropic transport, whose kernel is 2^((u_i + v_j − C_ij) / blur)."""
    size, width = cost.shape
    weights, factors = np.empty((size, width), np.float32), np.empty(size, np.float32)
    slope, floor = simd.splat(np.float32(2**23 / blur)), simd.splat(np.float32(-40 * 2**23))
    for j in range(size):
        for at in range(0, width, LANES):
            gap = simd.load(u, at) + simd.splat(v[j]) - simd.load(cost, j * width + at)
            bits = simd.convert(simd.minimum(simd.maximum(gap * slope, floor), slope - slope), np.int32)
            simd.store(
                weights, j * width + at, simd.reinterpret(bits + simd.splat(np.int32(_ONE)), np.float32)
            )
    for i in range(width):
        scale[i] = a[i]
    for _ in range(_ROUNDS):
        for j in range(size):
            row = simd.splat(np.float32(0))
            for at in range(0, width, LANES):
                row = simd.fma(simd.load(weights, j * width + at), simd.load(scale, at), row)
            factors[j] = np.float32(b[j]) / simd.total(row)
        for at in range(0, width, LANES):
            column = simd.splat(np.float32(0))
            for j in range(size):
                column = simd.fma(simd.load(weights, j * width + at), simd.splat(factors[j]), column)
            simd.store(sums, at, column)
        for i in range(width):
            scale[i] = a[i] / sums[i]
    for i in range(width):
        if a[i] > 0:
            u[i] += blur * np.log2(scale[i] / a[i])
