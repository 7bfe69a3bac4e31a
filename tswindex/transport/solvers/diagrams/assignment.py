"""The matching of greatest gain between two sets of points, by shortest augmenting paths.

That is the method of Jonker and Volgenant (1987), with whole masses, and with gains computed as they are
needed. The dual gives each point a potential of at least 0, with u_x + v_z ≥ gain(x, z). Any such prove

    W_p^p ≥ Σ mass · (δ^p − potential), summed over both diagrams,

and a matching is optimal when it uses only tight pairs and leaves only points of potential 0 unmatched.
"""

from typing import NamedTuple

import numpy as np

from ....base.jit import jit
from ....base.rounding import DUAL_ERROR, FLOAT64, MAX_ROUNDS
from ....base.simd import (
    at_most,
    greatest,
    least,
    load,
    maximum,
    minimum,
    select,
    splat,
    store,
    trailing_zeros,
)
from ....measures import Array
from ...costs import CostScale
from .costs import DIAGONAL, LANES, RankedPoints, capped_cost, fill_gains
from .flows import AlternatingTree, Flows, augment, empty_tree, flows_of, pairs_of

_CHEAP_GAINS, _DEAR_GAINS = 2**16, 2**25
"""How many gains are kept: few at orders 1 and 2, where computing one beats fetching it from memory."""


class _Paths(NamedTuple):
    """The state of Dijkstra's search."""

    distance: Array
    """By point of z, the least reduced cost of a path to it so far."""
    open_potential: Array
    """Its potential, or infinity once its distance is final."""
    final: Array
    reach: Array
    """By point of x, its distance plus its potential."""
    tree: AlternatingTree
    gains: Array
    """Row r has the gains of the point `gains_of[r]` of x."""
    gains_of: Array


@jit(allocates=False)
def initialise(x: RankedPoints, z: RankedPoints, scale: CostScale) -> float:
    """Give every point its cost to the diagonal and a feasible potential, and no partner; give the bound.

    The potentials are the double c-transform of those of the problem on a line that knows only each δ.
    """
    for side in (x, z):
        for i in range(side.size):
            side.to_diagonal[i], side.unmatched[i] = capped_cost(side.delta[i], scale), side.mass[i]
    guess, gains, zero = z.guess, z.gains, splat(0.0)
    _guess_on_line(x, z, scale)
    for j in range(0, len(gains), LANES):
        store(z.potential, j, zero)
    for i in range(x.size):
        fill_gains(x, i, z, scale, gains)
        best = zero
        for j in range(0, len(gains), LANES):
            best = maximum(best, load(gains, j) - load(guess, j))
        x.potential[i] = greatest(best)
        potential = splat(x.potential[i])
        for j in range(0, len(gains), LANES):
            store(z.potential, j, maximum(load(z.potential, j), load(gains, j) - potential))
    bound, error = 0.0, DUAL_ERROR + 2 * (x.size + z.size) * FLOAT64
    for side in (x, z):
        for i in range(side.size):
            cost, potential = side.to_diagonal[i], side.potential[i]
            bound += side.mass[i] * (cost - potential - (cost + potential) * error)
    return bound


@jit(inline=True, allocates=False)
def _guess_on_line(x: RankedPoints, z: RankedPoints, scale: CostScale) -> None:
    """Guess the potentials of z that are optimal when the k-th most persistent points of both are matched."""
    potentials, i, left, shift = z.guess, 0, x.mass[0], 0.0
    for j in range(z.size):
        potentials[j] = z.to_diagonal[j] - shift
        left -= z.mass[j]
        while left < 0 and i < x.size:
            i += 1
            left += x.mass[i]
        for partner in (x.delta[i], x.delta[i + 1 if left == 0 and i < x.size else i]):
            shift += 0.5 * capped_cost(abs(partner - z.delta[j + 1]), scale)
            shift -= 0.5 * capped_cost(abs(partner - z.delta[j]), scale)
    for j in range(len(potentials)):
        potentials[j] = max(potentials[j] + shift, 0.0) if j < z.size else 0.0


@jit
def match(
    x: RankedPoints, z: RankedPoints, pairs: Array, scale: CostScale, budget: float
) -> tuple[Array, float]:
    """Match each point of `x` or bring its potential to 0, and take the rise of the bound off `budget`.

    Once it has been called for both sides, the pairs are optimal. It gives up when the budget is below 0.
    `pairs` are the moves so far, from z to x. Those returned go from x to z, as the next call wants them.
    """
    flows = flows_of(x, z, pairs)
    budget = _match_all(x, z, scale, budget, flows, _no_paths(x, z, scale))
    return pairs_of(flows), budget


@jit(allocates=False)
def _match_all(
    x: RankedPoints, z: RankedPoints, scale: CostScale, budget: float, flows: Flows, paths: _Paths
) -> float:
    search = 0
    for root in range(x.size):
        most = search + MAX_ROUNDS + (x.size + 1) * (z.size + 1)
        while x.unmatched[root] > 0 and x.potential[root] > 0 and budget >= 0:
            search += 1
            if search > most:
                raise RuntimeError("the matching of two diagrams did not end within its limit of paths")
            potential, mass = x.potential[root], x.unmatched[root]
            i, j = _find_path(x, z, root, search, scale, flows, paths)
            augment(x, z, i, j, flows, paths.tree)
            budget -= mass * (potential - x.potential[root])
    return budget


@jit(inline=True)
def _no_paths(x: RankedPoints, z: RankedPoints, scale: CostScale) -> _Paths:
    width = len(z.mass)
    kept = min(x.size, (_CHEAP_GAINS if scale.order == 1 or scale.order == 2 else _DEAR_GAINS) // width + 1)
    by_z = np.empty((3, width))
    paths = _Paths(
        distance=by_z[0],
        open_potential=by_z[1],
        final=by_z[2],
        reach=np.empty(x.size),
        tree=empty_tree(x, z),
        gains=np.empty((kept, width)),
        gains_of=np.empty(kept, np.int64),
    )
    for row in range(kept):
        paths.gains_of[row] = -1
    for j in range(width):
        paths.open_potential[j] = z.potential[j] if j < z.size else np.inf
    return paths


@jit(allocates=False)
def _find_path(
    x: RankedPoints, z: RankedPoints, root: int, search: int, scale: CostScale, flows: Flows, paths: _Paths
) -> tuple[int, int]:
    """Dijkstra's search from `root`, after which the potentials change so that the path found is tight.

    It gives the end of that path, as `augment` takes it.
    """
    tree = paths.tree
    for j in range(0, len(paths.distance), LANES):
        store(paths.distance, j, splat(np.inf))
    tree.queue[0], tree.seen[root], paths.reach[root] = root, search, 0.0
    scanned, queued, closed, shortest, end = 0, 1, 0, 0.0, (root, DIAGONAL)
    while closed <= z.size:
        while scanned < queued:
            i = tree.queue[scanned]
            row = i if i < len(paths.gains) else i % len(paths.gains)
            if paths.gains_of[row] != i:
                paths.gains_of[row] = i
                fill_gains(x, i, z, scale, paths.gains[row])
            _relax(paths, paths.gains[row], paths.reach[i], scanned)
            scanned += 1
        distance, j = _nearest(paths.distance)
        if not distance < shortest:
            break
        if z.unmatched[j] > 0:
            shortest, end = distance, (DIAGONAL, j)
            break
        paths.final[j], paths.distance[j], paths.open_potential[j] = distance, np.inf, np.inf
        tree.closed[closed] = j
        closed += 1
        for slot in range(flows.starts[j], flows.starts[j] + flows.used[j]):
            i = flows.partners[slot]
            if flows.masses[slot] > 0 and tree.seen[i] != search:
                tree.seen[i], tree.before[i], tree.slot[i], tree.queue[queued] = search, j, slot, i
                paths.reach[i] = distance + x.potential[i]
                queued += 1
                if paths.reach[i] < shortest:
                    shortest, end = paths.reach[i], (i, DIAGONAL)
    for i in tree.queue[:queued]:
        x.potential[i] = paths.reach[i] - shortest
    for j in tree.closed[:closed]:
        paths.open_potential[j] = z.potential[j] = z.potential[j] + max(shortest - paths.final[j], 0.0)
    return end


@jit(inline=True, allocates=False)
def _relax(paths: _Paths, gains: Array, reach: float, place: int) -> None:
    """Shorten the paths that are better through the point at this `place` in the queue."""
    start, label = splat(reach), splat(float(place))
    for j in range(0, len(gains), LANES):
        old, new = load(paths.distance, j), start - load(gains, j) + load(paths.open_potential, j)
        store(paths.distance, j, minimum(new, old))
        store(paths.tree.via, j, select(at_most(old, new), load(paths.tree.via, j), label))


@jit(inline=True, allocates=False)
def _nearest(distances: Array) -> tuple[float, int]:
    """The least of `distances`, and the first place that has it."""
    best = splat(np.inf)
    for j in range(0, len(distances), LANES):
        best = minimum(load(distances, j), best)
    distance, j = least(best), 0
    while j + LANES < len(distances) and not at_most(load(distances, j), splat(distance)):
        j += LANES
    return distance, j + trailing_zeros(at_most(load(distances, j), splat(distance)))
