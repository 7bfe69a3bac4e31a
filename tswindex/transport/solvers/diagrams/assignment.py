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
from .costs import DIAGONAL, LANES, MOVE, RankedPoints, capped_cost, fill_gains, set_move

_CHEAP_GAINS, _DEAR_GAINS = 2**16, 2**25
"""How many gains are kept: few at orders 1 and 2, where computing one beats fetching it from memory."""


class _Flows(NamedTuple):
    """Point j of z has `used[j]` slots from `starts[j]` on, each a point of x and the mass matched to it."""

    starts: Array
    used: Array
    partners: Array
    masses: Array


class _Paths(NamedTuple):
    """The state of Dijkstra's search."""

    distance: Array
    """By point of z, the least reduced cost of a path to it so far."""
    via: Array
    """The place in `queue` of the point before it on that path."""
    open_potential: Array
    """Its potential, or infinity once its distance is final."""
    final: Array
    closed: Array
    """The points of z whose distances are final."""
    reach: Array
    """By point of x, its distance plus its potential."""
    seen: Array
    """The last search to reach it."""
    before: Array
    """The point of z before it, and the `slot` that joins the two."""
    slot: Array
    queue: Array
    """The points of x that have been reached."""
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
    flows = _no_flows(x, z)
    for k in range(len(pairs)):
        _add_flow(flows, pairs[k]["target"], pairs[k]["source"], pairs[k]["mass"])
    budget = _match_all(x, z, scale, budget, flows, _no_paths(x, z, scale))
    starts, used, partners, masses = flows
    pairs, count = np.empty(len(masses), MOVE), 0
    for j in range(z.size):
        for slot in range(starts[j], starts[j] + used[j]):
            set_move(pairs, count, partners[slot], j, masses[slot], 0.0)
            count += masses[slot] > 0
    return pairs[:count], budget


@jit(allocates=False)
def _match_all(
    x: RankedPoints, z: RankedPoints, scale: CostScale, budget: float, flows: _Flows, paths: _Paths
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
            _augment(x, z, root, i, j, flows, paths)
            budget -= mass * (potential - x.potential[root])
    return budget


@jit(inline=True)
def _no_flows(x: RankedPoints, z: RankedPoints) -> _Flows:
    starts, used, slots = np.empty(z.size, np.int64), np.empty(z.size, np.int64), 0
    for j in range(z.size):
        starts[j], used[j] = slots, 0
        slots += int(min(z.mass[j], x.size))
    return _Flows(starts, used, np.empty(slots, np.int64), np.empty(slots))


@jit(inline=True)
def _no_paths(x: RankedPoints, z: RankedPoints, scale: CostScale) -> _Paths:
    width = len(z.mass)
    kept = min(x.size, (_CHEAP_GAINS if scale.order == 1 or scale.order == 2 else _DEAR_GAINS) // width + 1)
    by_z, numbers = np.empty((4, width)), np.empty((6, max(x.size, z.size)), np.int64)
    paths = _Paths(
        distance=by_z[0],
        via=by_z[1],
        open_potential=by_z[2],
        final=by_z[3],
        closed=numbers[0],
        reach=np.empty(x.size),
        seen=numbers[1],
        before=numbers[2],
        slot=numbers[3],
        queue=numbers[4],
        gains=np.empty((kept, width)),
        gains_of=numbers[5],
    )
    for i in range(x.size):
        paths.seen[i] = paths.gains_of[i] = -1
    for j in range(width):
        paths.open_potential[j] = z.potential[j] if j < z.size else np.inf
    return paths


@jit(allocates=False)
def _find_path(
    x: RankedPoints, z: RankedPoints, root: int, search: int, scale: CostScale, flows: _Flows, paths: _Paths
) -> tuple[int, int]:
    """Dijkstra's search from `root`, after which the potentials change so that the path found is tight.

    It ends at (i, DIAGONAL), leaving a point of x unmatched, or at (DIAGONAL, j), an unmatched one of z.
    """
    for j in range(0, len(paths.distance), LANES):
        store(paths.distance, j, splat(np.inf))
    paths.queue[0], paths.seen[root], paths.reach[root] = root, search, 0.0
    scanned, queued, closed, shortest, end = 0, 1, 0, 0.0, (root, DIAGONAL)
    while closed <= z.size:
        while scanned < queued:
            i = paths.queue[scanned]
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
        paths.closed[closed] = j
        closed += 1
        for slot in range(flows.starts[j], flows.starts[j] + flows.used[j]):
            i = flows.partners[slot]
            if flows.masses[slot] > 0 and paths.seen[i] != search:
                paths.seen[i], paths.before[i], paths.slot[i], paths.queue[queued] = search, j, slot, i
                paths.reach[i] = distance + x.potential[i]
                queued += 1
                if paths.reach[i] < shortest:
                    shortest, end = paths.reach[i], (i, DIAGONAL)
    for i in paths.queue[:queued]:
        x.potential[i] = paths.reach[i] - shortest
    for j in paths.closed[:closed]:
        paths.open_potential[j] = z.potential[j] = z.potential[j] + max(shortest - paths.final[j], 0.0)
    return end


@jit(inline=True, allocates=False)
def _relax(paths: _Paths, gains: Array, reach: float, place: int) -> None:
    """Shorten the paths that are better through the point at this `place` in the queue."""
    start, label = splat(reach), splat(float(place))
    for j in range(0, len(gains), LANES):
        old, new = load(paths.distance, j), start - load(gains, j) + load(paths.open_potential, j)
        store(paths.distance, j, minimum(new, old))
        store(paths.via, j, select(at_most(old, new), load(paths.via, j), label))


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


@jit(allocates=False)
def _augment(
    x: RankedPoints, z: RankedPoints, root: int, i: int, j: int, flows: _Flows, paths: _Paths
) -> None:
    """Move as much mass as fits along the path from `root` to the end (i, j) that `_find_path` gave."""
    if i == root:
        return
    last = i if j == DIAGONAL else paths.queue[int(paths.via[j])]
    mass, point = x.unmatched[root] if j == DIAGONAL else min(x.unmatched[root], z.unmatched[j]), last
    while point != root:  # each step goes back in the queue
        mass = min(mass, flows.masses[paths.slot[point]])
        point = paths.queue[int(paths.via[paths.before[point]])]
    x.unmatched[root] -= mass
    if j == DIAGONAL:
        x.unmatched[last] += mass
    else:
        z.unmatched[j] -= mass
        _add_flow(flows, last, j, mass)
    while last != root:
        j = paths.before[last]
        flows.masses[paths.slot[last]] -= mass
        last = paths.queue[int(paths.via[j])]
        _add_flow(flows, last, j, mass)


@jit(allocates=False)
def _add_flow(flows: _Flows, i: int, j: int, mass: float) -> None:
    """Add to the pair (i, j), in its own slot, or else an emptied one, or else the next."""
    free = end = flows.starts[j] + flows.used[j]
    for slot in range(flows.starts[j], end):
        if flows.partners[slot] == i:
            flows.masses[slot] += mass
            return
        if flows.masses[slot] == 0:
            free = slot
    flows.partners[free], flows.masses[free] = i, mass
    flows.used[j] += free == end
