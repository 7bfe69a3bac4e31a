"""Transport in which every weight counts, however small, but for its own rounding:

    min Σ cost[i, j] · plan[i, j]   with row sums a_i, column sums within (1 ± WEIGHT_ERROR) · b_j Σa / Σb.

Masses are Python integers, and the plan is found by iterative refinement (Gleixner, Steffy and Wolter, 2016).
If a plan is optimal for masses that are off by δ in all, some optimal plan has at least its flows less δ. So
that much is fixed, and what remains is solved again, in a unit that is about 2⁴⁰ times finer.
"""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...base.rounding import MAX_ROUNDS, WEIGHT_ERROR
from ...measures import Array

Moves = tuple[Array, Array, Array]
"""The rows, columns and masses of the moves of a plan."""

_BITS = round(-math.log2(WEIGHT_ERROR))

_NEGLIGIBLE = 64 * WEIGHT_ERROR


def refined(solve: Callable[[Array, Array, Array], Moves], cost: Array, a: Array, b: Array) -> Moves:
    """An optimal plan. `solve` gives one for masses that are right to about `WEIGHT_ERROR` of their total."""
    n, m = cost.shape
    if n == m and (a == b).all() and not cost.diagonal().any():
        return np.flatnonzero(a), np.flatnonzero(a), a[a > 0]
    wide, left = _with_slack(cost, a, b)
    whole, largest, mass = left[:n].sum(), wide[n, 0], a.sum()
    fixed: dict[tuple[int, int], int] = defaultdict(int)
    for _ in range(MAX_ROUNDS):
        total = left[: n + 1].sum()
        shares = (left / total).astype(np.float64)
        rows, columns, found = solve(wide, shares[: n + 1], shares[n + 1 :])
        flows = (_integers(found, 64) * total + (1 << 63)) >> 64
        missed = abs(_less(left, rows, n + 1 + columns, flows)).sum()
        flows = np.maximum(flows - missed, 0)
        left = _less(left, rows, n + 1 + columns, flows)
        for i, j, flow in zip(rows.tolist(), columns.tolist(), flows, strict=True):
            if flow and i < n:
                fixed[i, j % m] += flow
        rows, columns = np.array(list(fixed), np.int64).reshape(-1, 2).T
        masses = np.array([flow / whole for flow in fixed.values()])
        paid = masses * cost[rows, columns]
        if not missed or left[: n + 1].sum() / whole * largest < paid.sum() * _NEGLIGIBLE:
            masses *= mass
            needed = paid > paid.sum() * _NEGLIGIBLE
            needed |= masses > np.minimum(a[rows], b[columns]) * _NEGLIGIBLE
            return rows[needed], columns[needed], masses[needed]
    raise RuntimeError("iterative refinement did not place the smallest weights")


def _with_slack(cost: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The costs, and the masses of the rows and then the columns, of the same problem with equal sums.

    A column is split into the least that it takes and the rest, which a last row fills for nothing.
    """
    n, m = cost.shape
    wide = np.zeros((n + 1, 2 * m))
    wide[:n, :m] = wide[:n, m:] = cost
    wide[n, :m] = 2 * cost.max() or 1
    given, taken = (_integers(side, 128 - int(np.frexp(np.r_[a, b])[1].min())) for side in (a, b))
    least = taken * (given.sum() * ((1 << _BITS) - 1)) // (taken.sum() << _BITS)
    rest = least >> (_BITS - 1)
    spare = np.array([least.sum() + rest.sum() - given.sum()], object)
    return wide, np.concatenate([given, spare, least, rest])


def _integers(values: Array, bits: int) -> Array:
    """⌊values · 2^bits⌋, as Python integers."""
    ratios = map(float.as_integer_ratio, values.tolist())
    return np.array([(above << bits) // below for above, below in ratios], object)


def _less(masses: Array, sources: Array, targets: Array, flows: Array) -> Array:
    """`masses` with each of the `flows` taken off both of its ends."""
    masses = masses.copy()
    np.subtract.at(masses, sources, flows)
    np.subtract.at(masses, targets, flows)
    return masses
