"""Diagrams as kernels take them, and what it costs to match their finite points.

With δ the distance to the diagonal, matching x with z rather than sending both there gains
δ_x^p + δ_z^p − d(x, z)^p. Costs are in a `CostScale`, so that no order or size of number overflows.
"""

import math
from typing import NamedTuple

import numpy as np

from ....base.diagram_layout import BIRTH, DEATH
from ....base.jit import jit
from ....base.simd import absolute, fma, load, maximum, splat, sqrt, store
from ....base.sorting import descending
from ....measures import Array, Measures
from ...costs import CostScale, power

LANES = 8

CAP = 2.0
"""No point pays more to reach the diagonal. That lowers every optimum, and changes none that is under CAP."""

DIAGONAL = -1

MOVE = np.dtype([("source", np.int64), ("target", np.int64), ("mass", np.float64), ("length", np.float64)])
"""From a point of one diagram, or the `DIAGONAL`, to one of the other."""


class Diagram(NamedTuple):
    points: Array
    weights: Array


class DiagramBatch(NamedTuple):
    points: Array
    weights: Array
    offsets: Array


def diagrams_of(measures: Measures) -> DiagramBatch:
    return DiagramBatch(measures.points, measures.weights, measures.offsets)


@jit(inline=True)
def diagram_at(batch: DiagramBatch, item: int) -> Diagram:
    start, stop = batch.offsets[item], batch.offsets[item + 1]
    return Diagram(batch.points[start:stop], batch.weights[start:stop])


@jit(inline=True, allocates=False)
def set_move(moves: Array, at: int, source: int, target: int, mass: float, length: float) -> None:
    move = moves[at]
    move["source"], move["target"], move["mass"], move["length"] = source, target, mass, length


@jit(inline=True)
def plane_norm(across: float, up: float, norm: float) -> float:
    across, up = abs(across), abs(up)
    return math.hypot(across, up) if norm == 2 else across + up if norm == 1 else max(across, up)


@jit(inline=True)
def slope(norm: float) -> float:
    """δ / |death − birth|."""
    return math.sqrt(0.5) if norm == 2 else 1.0 if norm == 1 else 0.5


@jit(inline=True)
def capped_cost(distance: float, scale: CostScale) -> float:
    return min(power(distance * scale.inverse_unit, scale.order), CAP)


class RankedPoints(NamedTuple):
    """`size` finite points, the most persistent first, and then at least one of zeros to fill a vector."""

    size: int
    rows: Array
    """Where each is in its diagram."""
    birth: Array
    death: Array
    delta: Array
    mass: Array
    to_diagonal: Array
    """δ^p."""
    potential: Array
    unmatched: Array
    """The mass that goes to the diagonal so far."""
    guess: Array
    gains: Array
    """Room for a guess at the potentials, and for the gains with one point of the other side."""


@jit
def ranked(diagram: Diagram, norm: float) -> RankedPoints:
    points, size = diagram.points, len(diagram.points)
    deltas, block = np.empty(size), np.empty((9, (size // LANES + 1) * LANES))
    for i in range(size):
        deltas[i] = abs(points[i, DEATH] - points[i, BIRTH]) * slope(norm)
    for row in range(len(block)):
        store(block, (row + 1) * block.shape[1] - LANES, splat(0.0))
    rows, birth, death, delta, mass = descending(deltas), block[0], block[1], block[2], block[3]
    for i in range(size):
        birth[i], death[i] = points[rows[i], BIRTH], points[rows[i], DEATH]
        delta[i], mass[i] = deltas[rows[i]], diagram.weights[rows[i]]
    return RankedPoints(
        size, rows, birth, death, delta, mass, block[4], block[5], block[6], block[7], block[8]
    )


@jit(inline=True, allocates=False)
def fill_gains(x: RankedPoints, i: int, z: RankedPoints, scale: CostScale, gains: Array) -> None:
    """Write the gain of point i of `x` with each point of `z` into `gains`."""
    norm, order, inverse_unit = scale
    birth, death, own, factor = (
        splat(x.birth[i]),
        splat(x.death[i]),
        splat(x.to_diagonal[i]),
        splat(inverse_unit),
    )
    for j in range(0, len(gains), LANES):
        across, up = (load(z.birth, j) - birth) * factor, (load(z.death, j) - death) * factor
        if norm == 2:
            paid = fma(across, across, up * up)
            if order != 2:
                paid = sqrt(paid)
        else:
            paid = absolute(across) + absolute(up) if norm == 1 else maximum(absolute(across), absolute(up))
            if order == 2:
                paid = paid * paid
        store(gains, j, own + load(z.to_diagonal, j) - paid if order == 1 or order == 2 else paid)
    if order != 1 and order != 2:
        for j in range(len(gains)):
            near = gains[j] < (x.delta[i] + z.delta[j]) * inverse_unit
            gains[j] = x.to_diagonal[i] + z.to_diagonal[j] - gains[j] ** order if near else 0.0
