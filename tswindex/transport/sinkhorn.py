"""The dual bound in float32, which is often within a few percent of the optimum.

Sinkhorn's iterations (Cuturi, Sinkhorn Distances, 2013) only guess the potentials. Each guess goes through
the double c-transform, so that a·u + b·v is a lower bound however rough the iterations are.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.rounding import FLOAT32_STEPS, SURPLUS_ERROR
from ..base.simd import fma, load, splat, store
from ..measures import Array
from .duals import double_c_transform

LANES = 16

_MASSLESS = -1e3
"""The guess for a column without weight, so that it gives no minimum."""

_ITERATIONS, _COOLING = (4, 5, 8, 12), 0.6
"""Each round makes so many iterations and a bound, and then lowers ε by this factor."""

_MOMENTUM = 0.75
"""Each iteration goes on by this share of the step before it."""

_BITS_OF_ONE = 127 << 23


class DualProblem(NamedTuple):
    """Room for a pair, in float32. A stored point has a row, and a point of the query has a column."""

    cost: Array
    a: Array
    b: Array
    """The weights of the columns, which are padded with zeros to whole vectors."""
    guess: Array
    """At the columns' potentials."""
    u: Array
    v: Array
    gibbs: Array
    """2^((u_i + v_j − C_ij) / ε)."""
    scaling: Array
    sums: Array
    log_scaling: Array


@jit(inline=True)
def aligned_rows(rows: int, columns: int) -> Array:
    """A float32 matrix whose rows, padded to whole vectors, each start a cache line."""
    width = (columns + LANES - 1) & -LANES
    flat = np.empty(rows * width + LANES, np.float32)
    start = -(np.int64(flat.ctypes.data) >> 2) % LANES
    return flat[start : start + rows * width].reshape((rows, width))


@jit
def dual_problem(rows: int, columns: int) -> DualProblem:
    """Room for up to so many `rows`. The columns have no weight yet, and the guess is 0."""
    by_row, by_column = np.empty((2, rows), np.float32), aligned_rows(6, columns)
    for j in range(by_column.shape[1]):
        by_column[0, j] = by_column[1, j] = 0
    return DualProblem(
        cost=aligned_rows(rows, columns),
        gibbs=aligned_rows(rows, columns),
        a=by_row[0],
        u=by_row[1],
        b=by_column[0],
        guess=by_column[1],
        v=by_column[2],
        scaling=by_column[3],
        sums=by_column[4],
        log_scaling=by_column[5],
    )


@jit(allocates=False, reassociate=True)
def feasible_value(problem: DualProblem, n: int) -> float:
    """a·u + b·v for the first `n` >= 1 rows, from the guess, less what rounding may have added to it."""
    a, b, u, v, guess = problem.a, problem.b, problem.u, problem.v, problem.guess
    for j in range(len(b)):
        guess[j] = guess[j] if b[j] > 0 else np.float32(_MASSLESS)
    double_c_transform(problem.cost[:n], guess, u, v)
    value = -SURPLUS_ERROR
    for i in range(n):
        value += np.float64(a[i]) * (u[i] - FLOAT32_STEPS * abs(u[i]))
    for j in range(len(b)):
        value += np.float64(b[j]) * (v[j] - FLOAT32_STEPS * abs(v[j]))
        guess[j] = v[j]
    return value if value > 0 else 0.0


@jit(allocates=False)
def improved_value(problem: DualProblem, n: int, best: float, target: float, epsilon: float) -> float:
    """Raise `best`, which `feasible_value` has just given, until it passes `target` or seems unable to."""
    for done, iterations in enumerate(_ITERATIONS):
        if best > target:
            break
        _iterate(problem, n, epsilon * _COOLING**done, iterations)
        found = feasible_value(problem, n)
        hopeless = done > 0 and found + 4 * (found - best) < target < np.inf
        best = max(best, found)
        if hopeless:
            break
    return best


@jit(inline=True)
def table_epsilon(value: float, target: float, order: float) -> float:
    """The first ε for costs of at most 1: a small share of the `value` so far, or more of what it lacks."""
    return max(0.012 * order * value, 0.3 * (target - value) if target < 1 else 0.0, SURPLUS_ERROR)


@jit(allocates=False)
def _iterate(problem: DualProblem, n: int, epsilon: float, iterations: int) -> None:
    """Move the guess toward the potential of entropic transport, by scaling rows and columns in turn."""
    gibbs, scaling, sums, log_scaling = problem.gibbs, problem.scaling, problem.sums, problem.log_scaling
    width, last = len(scaling), n - 1
    for i in range(n):
        for j in range(0, width, LANES):
            gap = load(problem.guess, j) + splat(problem.u[i]) - load(problem.cost, i * width + j)
            store(gibbs, i * width + j, _exp2(gap * _all(1 / epsilon)))
    for j in range(width):
        scaling[j], sums[j], log_scaling[j] = problem.b[j], 0, 0
    for iteration in range(iterations):
        for i in range(0, n, 4):  # four rows at a time, so that their sums stay in registers
            r0, r1 = i * width, min(i + 1, last) * width
            r2, r3 = min(i + 2, last) * width, min(i + 3, last) * width
            s0 = s1 = s2 = s3 = _all(0)
            for j in range(0, width, LANES):
                x = load(scaling, j)
                s0, s1 = fma(load(gibbs, r0 + j), x, s0), fma(load(gibbs, r1 + j), x, s1)
                s2, s3 = fma(load(gibbs, r2 + j), x, s2), fma(load(gibbs, r3 + j), x, s3)
            s0, s1 = _row_scaling(problem.a, i, n, s0), _row_scaling(problem.a, i + 1, n, s1)
            s2, s3 = _row_scaling(problem.a, i + 2, n, s2), _row_scaling(problem.a, i + 3, n, s3)
            for j in range(0, width, LANES):
                x = fma(load(gibbs, r0 + j), s0, load(gibbs, r1 + j) * s1)
                y = fma(load(gibbs, r2 + j), s2, load(gibbs, r3 + j) * s3)
                store(sums, j, load(sums, j) + (x + y))
        for j in range(0, width, LANES):
            aim = _all(0) - _log2(load(sums, j))
            ahead = fma(aim - load(log_scaling, j), _all(_MOMENTUM * (iteration > 0)), aim)
            store(log_scaling, j, aim)
            store(scaling, j, _exp2(ahead) * load(problem.b, j))
            store(sums, j, _all(0))
    for j in range(width):
        problem.guess[j] += np.float32(epsilon) * log_scaling[j]


@jit(inline=True, allocates=False)
def _row_scaling(a: Array, i: int, n: int, sums: Any) -> Any:
    return _all(a[i] / simd.total(sums) if i < n else np.float32(0))


@jit(inline=True)
def _all(value: Any) -> Any:
    return splat(np.float32(value))


@jit(inline=True)
def _exp2(power: Any) -> Any:
    """Roughly 2^power, between 2⁻⁴⁰ and 2⁴⁰: the bits of a float32 grow by 2²³ at each doubling."""
    bits = simd.convert(simd.minimum(simd.maximum(power, _all(-40)), _all(40)) * _all(2**23), np.int32)
    return simd.reinterpret(bits + splat(np.int32(_BITS_OF_ONE)), np.float32)


@jit(inline=True)
def _log2(value: Any) -> Any:
    """The inverse of `_exp2`."""
    bits = simd.reinterpret(value, np.int32) - splat(np.int32(_BITS_OF_ONE))
    return simd.convert(bits, np.float32) * _all(2.0**-23)
