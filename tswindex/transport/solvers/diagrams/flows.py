"""A partial matching between points with whole masses, and its augmentation along an alternating path."""

from typing import NamedTuple

import numpy as np

from ....base.jit import jit
from ....measures import Array
from .costs import DIAGONAL, MOVE, RankedPoints, plane_norm, set_move


class Flows(NamedTuple):
    """Point j of z has `used[j]` slots from `starts[j]` on, each a point of x and the mass matched to it."""

    starts: Array
    used: Array
    partners: Array
    masses: Array


class AlternatingTree(NamedTuple):
    """The paths that a search has found from its root, a point of x."""

    queue: Array
    """The points of x that have been reached, the root first."""
    seen: Array
    """By point of x, the last search to reach it."""
    before: Array
    """The point of z before it, and the `slot` that joins the two."""
    slot: Array
    closed: Array
    """The points of z that the search has passed through."""
    via: Array
    """By point of z, the place in `queue` of the point before it. It is a float, to share vector code."""


@jit(inline=True)
def flows_of(x: RankedPoints, z: RankedPoints, pairs: Array) -> Flows:
    """The flows of `pairs`, which are moves from z to x."""
    starts, used, slots = np.empty(z.size, np.int64), np.empty(z.size, np.int64), 0
    for j in range(z.size):
        starts[j], used[j] = slots, 0
        slots += int(min(z.mass[j], x.size))
    flows = Flows(starts, used, np.empty(slots, np.int64), np.empty(slots))
    for k in range(len(pairs)):
        _add_flow(flows, pairs[k]["target"], pairs[k]["source"], pairs[k]["mass"])
    return flows


@jit(inline=True)
def pairs_of(flows: Flows) -> Array:
    """The flows as moves from x to z, without their lengths."""
    starts, used, partners, masses = flows
    pairs, count = np.empty(len(masses), MOVE), 0
    for j in range(len(starts)):
        for slot in range(starts[j], starts[j] + used[j]):
            set_move(pairs, count, partners[slot], j, masses[slot], 0.0)
            count += masses[slot] > 0
    return pairs[:count]


@jit
def all_moves(x: RankedPoints, z: RankedPoints, pairs: Array, norm: float) -> Array:
    """The moves between rows of the diagrams: the `pairs`, which go from z to x, and the diagonal's."""
    moves, count = np.empty(len(pairs) + x.size + z.size, MOVE), len(pairs)
    for k in range(len(pairs)):
        i, j = pairs[k]["target"], pairs[k]["source"]
        set_move(moves, k, x.rows[i], z.rows[j], pairs[k]["mass"], length_between(x, i, z, j, norm))
    for i in range(x.size):
        set_move(moves, count, x.rows[i], DIAGONAL, x.unmatched[i], x.delta[i])
        count += x.unmatched[i] > 0
    for j in range(z.size):
        set_move(moves, count, DIAGONAL, z.rows[j], z.unmatched[j], z.delta[j])
        count += z.unmatched[j] > 0
    return moves[:count]


@jit(inline=True, allocates=False)
def length_between(x: RankedPoints, i: int, z: RankedPoints, j: int, norm: float) -> float:
    return plane_norm(x.birth[i] - z.birth[j], x.death[i] - z.death[j], norm)


@jit(inline=True)
def empty_tree(x: RankedPoints, z: RankedPoints) -> AlternatingTree:
    numbers = np.empty((5, max(x.size, z.size)), np.int64)
    tree = AlternatingTree(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], np.empty(len(z.mass)))
    for i in range(x.size):
        tree.seen[i] = -1
    return tree


@jit(allocates=False)
def augment(x: RankedPoints, z: RankedPoints, i: int, j: int, flows: Flows, tree: AlternatingTree) -> None:
    """Move as much mass as fits along the path from the root of `tree` to its end.

    That is (i, DIAGONAL), which leaves a point of x unmatched, or (DIAGONAL, j), an unmatched one of z.
    """
    root = tree.queue[0]
    if i == root:
        return
    last = i if j == DIAGONAL else tree.queue[int(tree.via[j])]
    mass, point = x.unmatched[root] if j == DIAGONAL else min(x.unmatched[root], z.unmatched[j]), last
    while point != root:  # each step goes back in the queue
        mass = min(mass, flows.masses[tree.slot[point]])
        point = tree.queue[int(tree.via[tree.before[point]])]
    x.unmatched[root] -= mass
    if j == DIAGONAL:
        x.unmatched[last] += mass
    else:
        z.unmatched[j] -= mass
        _add_flow(flows, last, j, mass)
    while last != root:
        j = tree.before[last]
        flows.masses[tree.slot[last]] -= mass
        last = tree.queue[int(tree.via[j])]
        _add_flow(flows, last, j, mass)


@jit(allocates=False)
def _add_flow(flows: Flows, i: int, j: int, mass: float) -> None:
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
