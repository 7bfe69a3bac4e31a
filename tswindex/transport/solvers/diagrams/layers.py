"""The optimal moves between two diagrams, layer by layer:

    W_p = (min over matchings of Σ length^p)^(1/p),     where any finite point may go to the diagonal

(Cohen-Steiner, Edelsbrunner, Harer and Mileyko, Lipschitz Functions Have L_p-Stable Persistence, 2010).
At p = ∞ it is the least longest move: the bottleneck distance.
"""

from typing import Any

import numpy as np

from ....base.diagram_layout import BIRTH, DEATH, FIRST_INFINITE_BIRTH, FIRST_WHOLLY_INFINITE, KINDS, LAYER
from ....base.jit import jit
from ....base.rounding import FLOAT64, MAX_ROUNDS
from ....base.rows import Fields
from ....measures import Array
from ...costs import CostScale, power, root
from .assignment import initialise, match
from .bottleneck import bottleneck_distance, bottleneck_moves
from .costs import MOVE, Diagram, DiagramBatch, diagram_at, ranked, set_move
from .flows import all_moves

_FEWEST_ON_LINE, _FEWEST_DENSE = 1 << 13, 1 << 15
"""For fewer pairs of points than these, no other solver is quicker than augmenting paths."""

_RESOLVED = 2.0**-14
"""A matching that costs less in its unit may be an accident of rounding, and is sought again."""

_LEAST_UNIT, _JUST_ABOVE = 1e-300, 1 + 32 * FLOAT64

LAYER_PAIR = np.dtype([(name, np.int64) for name in ("layer", "x_start", "x_stop", "z_start", "z_stop")])


@jit
def small_distances(
    query_fields: Fields, stored_fields: Fields, items: Array, norm: float, order: float, threshold: float
) -> Array:
    """W_order to each item, or perhaps infinity if above `threshold`. NaN if a layer `is_large`."""
    ours, stored = diagram_at(DiagramBatch(*query_fields), 0), DiagramBatch(*stored_fields)
    distances = np.empty(len(items))
    for at in range(len(items)):
        theirs, distance = diagram_at(stored, items[at]), 0.0
        for pair in layer_pairs(ours.points, theirs.points):
            x, z = _within_layer(ours, theirs, pair)
            if is_large(x.points, z.points):
                distance = np.nan
            elif distance <= threshold and distance < np.inf:
                distance = joined(
                    distance, layer_moves(x, z, pair["layer"], norm, order, threshold)[1], order
                )
        distances[at] = np.inf if distance > threshold else distance
    return distances


@jit
def bottleneck_distances(
    query: DiagramBatch, stored: DiagramBatch, items: Array, norm: float, threshold: float
) -> Array:
    """W_∞ to each item, or infinity if above `threshold`."""
    ours, distances = diagram_at(query, 0), np.empty(len(items))
    for at in range(len(items)):
        theirs, distance = diagram_at(stored, items[at]), 0.0
        for pair in layer_pairs(ours.points, theirs.points):
            x, z = _within_layer(ours, theirs, pair)
            if pair["layer"] % KINDS:
                distance = max(distance, _infinite_moves(x, z, pair["layer"] % KINDS, np.inf)[1])
            elif distance <= threshold and distance < np.inf:
                distance = bottleneck_distance(ranked(x, norm), ranked(z, norm), norm, distance, threshold)
        distances[at] = np.inf if distance > threshold else distance
    return distances


@jit
def bottleneck_layer_moves(x: Diagram, z: Diagram, layer: int, norm: float) -> Array:
    if layer % KINDS:
        return _infinite_moves(x, z, layer % KINDS, np.inf)[0]
    return bottleneck_moves(ranked(x, norm), ranked(z, norm), norm)


@jit(inline=True)
def _within_layer(x: Diagram, z: Diagram, pair: Any) -> tuple[Diagram, Diagram]:
    i, j = slice(pair["x_start"], pair["x_stop"]), slice(pair["z_start"], pair["z_stop"])
    return Diagram(x.points[i], x.weights[i]), Diagram(z.points[j], z.weights[j])


@jit(allocates=False)
def is_large(x: Array, z: Array) -> bool:
    """Whether another solver may be quicker for the points of a layer."""
    pairs = len(x) * len(z)
    return pairs >= _FEWEST_DENSE or (pairs >= _FEWEST_ON_LINE and born_together(x, z))


@jit(allocates=False)
def born_together(x: Array, z: Array) -> bool:
    return x[0, BIRTH] == x[-1, BIRTH] == z[0, BIRTH] == z[-1, BIRTH]


@jit
def joined(one: float, other: float, order: float) -> float:
    """(one^p + other^p)^(1/p), without overflow."""
    low, high = min(one, other), max(one, other)
    return high * root(1 + power(low / high, order), order) if low else high


@jit
def layer_pairs(x: Array, z: Array) -> Array:
    """Each layer of either diagram, and where its points are in both."""
    pairs, count, i, j = np.empty(len(x) + len(z), LAYER_PAIR), 0, 0, 0
    while i < len(x) or j < len(z):
        layer, pair = (
            min(x[i, LAYER] if i < len(x) else np.inf, z[j, LAYER] if j < len(z) else np.inf),
            pairs[count],
        )
        pair["layer"], pair["x_start"], pair["z_start"] = layer, i, j
        while i < len(x) and x[i, LAYER] == layer:
            i += 1
        while j < len(z) and z[j, LAYER] == layer:
            j += 1
        pair["x_stop"], pair["z_stop"] = i, j
        count += 1
    return pairs[:count]


@jit
def layer_moves(
    x: Diagram, z: Diagram, layer: int, norm: float, order: float, threshold: float
) -> tuple[Array, float]:
    """The optimal moves within a layer, and their distance, which may be infinite if above `threshold`.

    Gains are differences of costs, so they cannot tell apart matchings far cheaper than the unit of length.
    That starts at the greatest δ, and falls to the best distance so far until that stands. At high orders
    each fall is small, so every second one tries halfway to a unit known to be too small.
    """
    if layer % KINDS:
        return _infinite_moves(x, z, layer % KINDS, order)
    ours, theirs = ranked(x, norm), ranked(z, norm)
    low, high, best = 0.0, max(ours.delta[0], theirs.delta[0]), np.inf
    for attempt in range(MAX_ROUNDS):
        halfway = attempt > 1 and attempt % 2 == 0
        unit = max((low + high) / 2 if halfway else high, _LEAST_UNIT) * _JUST_ABOVE
        scale = CostScale(norm, order, 1 / unit)
        pairs, budget = (
            np.empty(0, MOVE),
            power(threshold * _JUST_ABOVE / unit, order) - initialise(ours, theirs, scale),
        )
        if budget >= 0:
            pairs, budget = match(ours, theirs, pairs, scale, budget)
        if budget >= 0:
            pairs, budget = match(theirs, ours, pairs, scale, budget)
        if not budget >= 0:
            return pairs, np.inf
        moves = all_moves(ours, theirs, pairs, norm)
        distance = distance_of(moves, order)
        resolved = power(distance * _JUST_ABOVE**4 / unit, order) >= _RESOLVED or not high > _LEAST_UNIT
        if distance == 0 or (resolved and not halfway):
            return moves, distance
        if distance > unit:
            low = unit
        high = best = min(best, distance)
    raise RuntimeError("no unit of length was small enough for the matching of two diagrams")


@jit
def _infinite_moves(x: Diagram, z: Diagram, kind: int, order: float) -> tuple[Array, float]:
    """Infinite points are matched as they are sorted. The distance is infinite if some are left over."""
    moves, axis = (
        np.empty(len(x.points) + len(z.points), MOVE),
        BIRTH if kind < FIRST_INFINITE_BIRTH else DEATH,
    )
    i, j, count, given, taken = 0, 0, 0, 0.0, 0.0
    while i < len(x.points) and j < len(z.points):
        mass = min(x.weights[i] - given, z.weights[j] - taken)
        length = abs(x.points[i, axis] - z.points[j, axis]) if kind < FIRST_WHOLLY_INFINITE else 0.0
        set_move(moves, count, i, j, mass, length)
        count, given, taken = count + 1, given + mass, taken + mass
        if given == x.weights[i]:
            i, given = i + 1, 0.0
        if taken == z.weights[j]:
            j, taken = j + 1, 0.0
    all_matched = i == len(x.points) and j == len(z.points)
    return moves[:count], distance_of(moves[:count], order) if all_matched else np.inf


@jit(allocates=False)
def distance_of(moves: Array, order: float) -> float:
    """(Σ mass · length^p)^(1/p)."""
    longest, powers = 0.0, 0.0
    for k in range(len(moves)):
        longest = max(longest, moves[k]["length"])
    if longest == 0 or longest == np.inf or order == np.inf:
        return longest
    unit = 1.0 if order == 1 else longest
    for k in range(len(moves)):
        powers += moves[k]["mass"] * power(moves[k]["length"] / unit, order)
    return unit * root(powers, order)
