"""The bottleneck distance W_∞ between finite points: the least level t at which no move need be longer.

At level t, a point with δ > t must be matched to one within t. If some matching covers those of x, and some
covers those of z, then one covers both (Mendelsohn and Dulmage, 1958). So each side has its own least level,
and the distance is the greater. A level is tried by augmenting paths, and the least is found by bisection
(compare Efrat, Itai and Katz, Geometry Helps in Bottleneck Matching and Related Problems, 2001).

Each try moves an end of the interval to the length of some move, so the result is one of those lengths.
Lengths are only compared, never added, so it is exact at any scale.
"""

from typing import NamedTuple

import numpy as np

from ....base.jit import jit
from ....base.rounding import FLOAT64, MAX_ROUNDS
from ....base.simd import absolute, at_most, fma, load, maximum, splat, trailing_zeros
from ....measures import Array
from .costs import DIAGONAL, LANES, MOVE, RankedPoints
from .flows import AlternatingTree, Flows, all_moves, augment, empty_tree, flows_of, length_between, pairs_of

_WIDER, _LEAST_REACH = 1 + 16 * FLOAT64, 1e-300
"""The vector code looks this much further, to cover its rounding. `length_between` has the last word."""

_NONE = -1


class _Cover(NamedTuple):
    """A matching that is to cover the persistent points of x."""

    x: RankedPoints
    z: RankedPoints
    norm: float
    flows: Flows
    tree: AlternatingTree
    free: Array
    """A bit for each point of z that has unmatched mass, `LANES` to a byte."""
    unreached: Array
    """Likewise, for each that the present search has not passed through."""
    looked: Array
    """By point of x, the last point of z up to which it has no free neighbour at this level."""


@jit
def bottleneck_distance(x: RankedPoints, z: RankedPoints, norm: float, low: float, threshold: float) -> float:
    """The greater of W_∞ and `low`, or some number above `threshold` if that is."""
    if x.delta[0] < z.delta[0]:
        x, z = z, x
    for _ in range(2):
        if low < x.delta[0] and low <= threshold:
            _unmatch(x, z)
            low = _least_level(_cover(x, z, norm, np.empty(0, MOVE)), low, threshold)
        x, z = z, x
    return low


@jit
def bottleneck_moves(x: RankedPoints, z: RankedPoints, norm: float) -> Array:
    """An optimal matching. Paths from z leave every matched point of x matched, so it covers both sides."""
    level, pairs = bottleneck_distance(x, z, norm, 0.0, np.inf), np.empty(0, MOVE)
    _unmatch(x, z)
    for _ in range(2):
        cover = _cover(x, z, norm, pairs)
        _try_level(cover, level)
        x, z, pairs = z, x, pairs_of(cover.flows)
    return all_moves(x, z, pairs, norm)


@jit(inline=True, allocates=False)
def _unmatch(x: RankedPoints, z: RankedPoints) -> None:
    for side in (x, z):
        for i in range(side.size):
            side.unmatched[i] = side.mass[i]


@jit
def _cover(x: RankedPoints, z: RankedPoints, norm: float, pairs: Array) -> _Cover:
    bits = np.empty((2, len(z.mass) // LANES), np.uint8)
    looked = np.empty(x.size, np.int64)
    return _Cover(x, z, norm, flows_of(x, z, pairs), empty_tree(x, z), bits[0], bits[1], looked)


@jit(allocates=False)
def _least_level(cover: _Cover, low: float, threshold: float) -> float:
    """The least level from `low` on at which x can be covered, or some number above `threshold` if it is.

    The lower end is often the answer, so every fourth try is there.
    """
    high = cover.x.delta[0]
    for attempt in range(2 * MAX_ROUNDS):
        if low >= high or low > threshold:
            return low
        middle = low + (high - low) / 2
        level = threshold if high > threshold else middle if attempt % 4 and middle < high else low
        reached = _try_level(cover, level)
        if reached:
            low = _next_level(cover, reached, high)
        else:
            high = _longest_move(cover)
    raise RuntimeError("the bottleneck distance was not found within its limit of levels")


@jit(allocates=False)
def _try_level(cover: _Cover, level: float) -> int:
    """Cover the points of x with δ > `level` and give 0; or give the size of a tree that has no path."""
    x, z, flows, tree = cover.x, cover.z, cover.flows, cover.tree
    for block in range(len(cover.free)):
        cover.free[block] = cover.unreached[block] = 0
    for i in range(x.size):
        cover.looked[i] = _NONE
    for j in range(z.size):
        for slot in range(flows.starts[j], flows.starts[j] + flows.used[j]):
            i, mass = flows.partners[slot], flows.masses[slot]
            if mass > 0 and length_between(x, i, z, j, cover.norm) > level:
                x.unmatched[i] += mass
                z.unmatched[j] += mass
                flows.masses[slot] = 0
        _set_bit(cover.free, j, z.unmatched[j] > 0)
        _set_bit(cover.unreached, j, True)
    for root in range(x.size):
        if x.delta[root] <= level:
            break
        while x.unmatched[root] > 0:  # each path moves a mass of at least 1
            i, j, queued, closed = _find_path(cover, root, level)
            for point in tree.queue[:queued]:
                tree.seen[point] = _NONE
            if i == j:
                return queued
            augment(x, z, i, j, flows, tree)
            if j != DIAGONAL:
                _set_bit(cover.free, j, z.unmatched[j] > 0)
            for point in tree.closed[:closed]:
                _set_bit(cover.unreached, point, True)
    return 0


@jit(inline=True, allocates=False)
def _find_path(cover: _Cover, root: int, level: float) -> tuple[int, int, int, int]:
    """A breadth-first search for an unmatched point of z, or for a point of x that may go to the diagonal.

    It gives the end of the path as `augment` takes it, or the diagonal twice if there is none; and then how
    many points of x and of z are in the tree.
    """
    flows, tree = cover.flows, cover.tree
    tree.queue[0], tree.seen[root] = root, root
    scanned, queued, closed = 0, 1, 0
    end = _free_neighbour(cover, root, level)
    while end == _NONE and scanned < queued:
        j = _next_within(cover, tree.queue[scanned], level, cover.unreached, _NONE)
        while j != _NONE:
            _set_bit(cover.unreached, j, False)
            tree.via[j], tree.closed[closed] = scanned, j
            closed += 1
            for slot in range(flows.starts[j], flows.starts[j] + flows.used[j]):
                i = flows.partners[slot]
                if flows.masses[slot] > 0 and tree.seen[i] != root:
                    tree.seen[i], tree.before[i], tree.slot[i], tree.queue[queued] = root, j, slot, i
                    queued += 1
                    if cover.x.delta[i] <= level:
                        return i, DIAGONAL, queued, closed
                    end = _free_neighbour(cover, i, level)
                    if end != _NONE:
                        tree.via[end] = queued - 1
                        return DIAGONAL, end, queued, closed
            j = _next_within(cover, tree.queue[scanned], level, cover.unreached, j)
        scanned += 1
    if end == _NONE:
        return DIAGONAL, DIAGONAL, queued, closed
    tree.via[end] = 0
    return DIAGONAL, end, queued, closed


@jit(inline=True, allocates=False)
def _free_neighbour(cover: _Cover, i: int, level: float) -> int:
    """At one level no point of z becomes free, so each look goes on from the last."""
    if cover.looked[i] == cover.z.size:
        return _NONE
    j = _next_within(cover, i, level, cover.free, cover.looked[i])
    cover.looked[i] = cover.z.size if j == _NONE else j - 1
    return j


@jit(allocates=False)
def _next_level(cover: _Cover, reached: int, high: float) -> float:
    """A lower bound from a tree that has no path. Its points of x outweigh all their neighbours (Hall, 1935),
    and do so until one of them may go to the diagonal or has a further neighbour.
    """
    level = high
    for i in cover.tree.queue[:reached]:
        level = min(level, cover.x.delta[i])
    for i in cover.tree.queue[:reached]:
        j = _next_within(cover, i, level, cover.unreached, _NONE)
        while j != _NONE:
            level = length_between(cover.x, i, cover.z, j, cover.norm)
            j = _next_within(cover, i, level, cover.unreached, j)
    return level


@jit(allocates=False)
def _longest_move(cover: _Cover) -> float:
    """Of a point of x: to its partner, or to the diagonal if that is nearer or it has none."""
    x, z, flows, longest = cover.x, cover.z, cover.flows, 0.0
    for i in range(x.size):
        if x.unmatched[i] > 0:
            longest = x.delta[i]
            break
    for j in range(z.size):
        for slot in range(flows.starts[j], flows.starts[j] + flows.used[j]):
            i = flows.partners[slot]
            if flows.masses[slot] > 0 and x.delta[i] > longest:
                longest = max(longest, min(length_between(x, i, z, j, cover.norm), x.delta[i]))
    return longest


@jit(inline=True, allocates=False)
def _next_within(cover: _Cover, i: int, level: float, among: Array, after: int) -> int:
    """The first point of z `after` this one that has its bit in `among`, and is within `level` of point i.

    Since |δ_x − δ_z| ≤ d(x, z), only a window of the ranked points need be looked at.
    """
    x, z, norm = cover.x, cover.z, cover.norm
    reach = max(level, _LEAST_REACH) * _WIDER
    highest, lowest = (x.delta[i] + reach) * _WIDER, x.delta[i] / _WIDER - reach
    block = _first_block(z.delta, highest) if after == _NONE else after // LANES
    birth, death, factor = splat(x.birth[i]), splat(x.death[i]), splat(1 / reach)
    while block < len(among) and z.delta[block * LANES] >= lowest:
        bits, start = np.uint64(among[block]), block * LANES
        if bits:
            across = absolute(load(z.birth, start) - birth) * factor
            up = absolute(load(z.death, start) - death) * factor
            size = (
                fma(across, across, up * up)
                if norm == 2
                else across + up
                if norm == 1
                else maximum(across, up)
            )
            bits &= at_most(size, splat(1.0))
            while bits:
                j = start + trailing_zeros(bits)
                if j > after and length_between(x, i, z, j, norm) <= level:
                    return j
                bits &= bits - np.uint64(1)
        block += 1
    return _NONE


@jit(inline=True, allocates=False)
def _first_block(deltas: Array, highest: float) -> int:
    """The first block of `LANES` falling `deltas` that ends at or below `highest`. The last one ends in 0."""
    low, high = 0, len(deltas) // LANES - 1
    while low < high:
        middle = (low + high) // 2
        if deltas[middle * LANES + LANES - 1] > highest:
            low = middle + 1
        else:
            high = middle
    return low


@jit(inline=True, allocates=False)
def _set_bit(bits: Array, j: int, value: bool) -> None:
    bit = 1 << j % LANES
    bits[j // LANES] = bits[j // LANES] | bit if value else bits[j // LANES] & ~bit
