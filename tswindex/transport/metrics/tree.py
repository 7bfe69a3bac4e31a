"""Exact transport and search where the ground distance is path length in one tree.

At order 1 that is TW, in closed form. Since W_p ≥ W₁, it also bounds every other order.
"""

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.simd import aligned, load, store
from ...measures import Array, Measures, offsets_of
from ...trees.tree import Tree, climb
from ..costs import check_order
from ..metric import Metric, Plan, Pool, Probe
from ..pair import transport
from ..screened import ScreenedProbe
from ..sinkhorn import FAR, LANES, LINES, dual
from ..solver import ROUNDING, Moves, check_size

_Arrays = tuple[Array, Array, Array]

_MOST_GROUPS, _MOST_TABLED = 1024, 1 << 23

_LARGEST, _SMALLEST, _ROUNDING = 1e30, 1e-30, 2.0**-22
"""Sums are clipped, and their differences lowered, so that float32 never raises a bound."""

_CANCELLED = 2.0**-8
"""A distance below this share of the longest edge may show the rounding in the masses below that."""


class TreeMetric(Metric):
    """Path length in `tree`, between points of which number i sits on `nodes[i]`, all distinct."""

    stages = ("tree distance", "Sinkhorn dual", "stopped early", "solved")

    def __init__(self, tree: Tree, nodes: Array) -> None:
        self.tree = tree.parent, tree.length, np.ascontiguousarray(nodes, np.int32)

    def scratch(self) -> _Arrays:
        """A flag, a place in a trail and a mass for each node. Kernels leave the flags and masses at zero."""
        size = len(self.tree[0])
        return np.zeros(size, np.bool_), np.empty(size, np.int32), np.zeros(size)

    def lengths(self, a: Array, b: Array) -> Array:
        """The matrix of path lengths from points `a` to points `b`."""
        check_size(len(a), len(b))
        return _path_lengths(self.tree, self.scratch(), a, b)

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        return self.within(self.scratch(), a, b.points, b.weights, order, np.inf)

    def within(self, scratch: _Arrays, a: Measures, y: Array, b: Array, order: float, limit: float) -> float:
        """W_order from `a` to points `y` of weights `b`. It may be given as infinite if above `limit`."""
        if order != 1:
            return _transport(self.lengths(a.points, y), a.weights, b, order, limit)[0]
        distance, longest = _tree_distance(self.tree, scratch, a.points, a.weights, y, b)
        if distance >= longest * _CANCELLED:
            return distance
        rounding = ROUNDING + abs(a.weights.sum() - b.sum())
        return _short_tree_distance(self.tree, scratch, a.points, a.weights, y, b, rounding)

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        lengths = self.lengths(a.points, b.points)
        sources, targets, masses = _transport(lengths, a.weights, b.weights, order, np.inf)[1]
        return Plan(sources, targets, masses, lengths[sources, targets])

    def probe(self, query: Measures, order: float) -> Probe:
        check_order(order)
        return _PathProbe(self, query, order)

    def summarise(self, measures: Measures) -> dict[str, Array]:
        """Each item's Σ length · mass over groups of edges. The ℓ1 distance between such rows is at most TW.

        A group is a run of nodes, which tend to be related; the edges that carry most are alone in theirs.
        """
        size, count = len(self.tree[0]), len(measures.weights)
        pooled = Measures(measures.points, measures.weights / len(measures), np.array([0, count]))
        shares = np.sqrt(self.sums(pooled, np.arange(size))[0], dtype=np.float64).cumsum()
        width = min(_MOST_GROUPS, 4 * count // len(measures))
        groups = np.unique((shares * (width / (shares[-1] or 1))).astype(int), return_inverse=True)[1]
        return {"groups": groups, "sums": self.sums(measures, groups)}

    def sums(self, measures: Measures, groups: Array) -> Array:
        """A float32 row for each item: its Σ length · mass over each of the ascending `groups` of nodes."""
        sums = np.empty((len(measures), groups[-1] + 1), np.float32)
        _sum_groups(
            self.tree, self.scratch(), measures.points, measures.weights, measures.offsets, groups, sums
        )
        return sums


def _transport(lengths: Array, a: Array, b: Array, order: float, limit: float) -> tuple[float, Moves]:
    """`transport`, in a unit that leaves float64 the most room for small costs."""
    check_order(order)
    unit = max(float(lengths.max()), 1e-250) * 2.0 ** -min(900 / order, 100)
    return transport((lengths / unit) ** order, unit, lambda i, j: lengths[i, j], a, b, float(order), limit)


class _PathProbe(ScreenedProbe):
    def __init__(self, ground: TreeMetric, query: Measures, order: float) -> None:
        self.ground, self.query, self.order, self.scratch = ground, query, order, ground.scratch()

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        own = self.ground.sums(self.query, pool.summary["groups"])[0]
        bounds = _lower_distances(own, pool.summary["sums"])
        items = np.flatnonzero(pool.allowed & (bounds <= limit))
        return items, bounds[items]

    def screen(self, pool: Pool, items: Array, bounds: Array, limit: float) -> None:
        """Dual bounds, from one table of the costs between the query and all the points of `items`."""
        if self.order == 1:
            return
        stored, query = pool.measures.take(items), self.query
        present = np.bincount(stored.points) > 0
        points, width = np.flatnonzero(present).astype(np.int32), -(-len(query.points) // LANES) * LANES
        if len(points) * width <= _MOST_TABLED:
            lengths = self.ground.lengths(query.points, points)
            unit, table = float(lengths.max() or 1), np.ones((len(points), width), np.float32)
            costs = (lengths / unit) ** self.order
            table[:, : len(costs)] = np.where(costs > _SMALLEST, costs * (1 - _ROUNDING), 0).T
            rows, cap = offsets_of(present)[stored.points], min(limit / unit, 2.0) ** self.order
            work = aligned((2 * int(np.diff(stored.offsets).max()) + LINES + 2) * width, np.float32)
            found = _duals(table, query.weights, rows, stored.weights, stored.offsets, self.order, cap, work)
            np.maximum(bounds, unit * found ** (1 / self.order), out=bounds)

    def distance(self, points: Array, weights: Array, limit: float) -> float:
        return self.ground.within(self.scratch, self.query, points, weights, self.order, limit)


@jit
def _duals(
    table: Array, a: Array, rows: Array, weights: Array, offsets: Array, order: float, cap: float, work: Array
) -> Array:
    """A lower bound on the cost of each item, whose points have these `rows` of the `table` of costs."""
    width, bounds, v = table.shape[1], np.empty(len(offsets) - 1), np.empty(len(table), np.float32)
    for item in range(len(bounds)):
        start, size = offsets[item], offsets[item + 1] - offsets[item]
        u, cost, spare = work[:width], work[width : (size + 1) * width], work[(size + 1) * width :]
        for j in range(size):
            for at in range(0, width, LANES):
                store(cost, j * width + at, load(table, rows[start + j] * width + at))
        for i in range(width):
            u[i] = 0 if i < len(a) else -FAR
        bounds[item] = dual(cost, order, a, weights[start : start + size], cap, size > 1, u, v, spare)[0]
    return bounds


@jit
def _spread(tree: _Arrays, scratch: _Arrays, points: Array, weights: Array, sign: float, size: int) -> int:
    """Add `sign` · `weights` to the nodes of `points` and their paths to the trail; return its new size."""
    (parent, _, nodes), (seen, trail, mass) = tree, scratch
    for entry in range(len(points)):
        size = climb(parent, nodes[points[entry]], seen, trail, size)
        mass[nodes[points[entry]]] += sign * weights[entry]
    return size


@jit(inline=True)
def _lift(parent: Array, seen: Array, mass: Array, node: int) -> float:
    """Take the mass below `node`, the last of the trail, off it and add it to its parent; return it."""
    below = mass[node]
    seen[node], mass[node] = False, 0.0
    if parent[node] >= 0:
        mass[parent[node]] += below
    return below


@jit
def _tree_distance(
    tree: _Arrays, scratch: _Arrays, x: Array, a: Array, y: Array, b: Array
) -> tuple[float, float]:
    """Σ_e length_e · |a(below e) − b(below e)| over the edges that either has mass below, and the longest."""
    (parent, length, _), (seen, trail, mass) = tree, scratch
    size, total, longest = _spread(tree, scratch, x, a, 1.0, 0), 0.0, 0.0
    for place in range(_spread(tree, scratch, y, b, -1.0, size) - 1, -1, -1):
        edge = length[trail[place]]
        total, longest = total + edge * abs(_lift(parent, seen, mass, trail[place])), max(longest, edge)
    return total, longest


@jit
def _short_tree_distance(
    tree: _Arrays, scratch: _Arrays, x: Array, a: Array, y: Array, b: Array, rounding: float
) -> float:
    """That sum, with each difference taken on the lighter side of its edge, in twice the precision.

    A difference within a share `rounding` of the mass on that side is none. The side is the one above for
    the edges from the root to the first node that has over half of all the mass below it.
    """
    (parent, length, nodes), (seen, trail, mass) = tree, scratch
    size = _spread(tree, scratch, y, b, 0.0, _spread(tree, scratch, x, a, 0.0, 0))
    sums = np.zeros((size + 1, 3))  # by place in the trail; the last row is for the side above
    for place in range(size):
        mass[trail[place]] = place
    for entry in range(len(x) + len(y)):
        point, weight = (x[entry], a[entry]) if entry < len(x) else (y[entry - len(x)], -b[entry - len(x)])
        _add(sums[int(mass[nodes[point]])], weight, 0.0, abs(weight))
    total, heavy = 0.0, -2
    for place in range(size - 1, -1, -1):
        node, own = trail[place], sums[place]
        if node == heavy or (heavy == -2 and own[2] > 1):
            heavy = parent[node]
        elif parent[node] >= 0:
            total, seen[node] = total + length[node] * _flow(own, rounding), False
            _add(sums[int(mass[parent[node]])], own[0], own[1], own[2])
    for place in range(size):
        node, own = trail[place], sums[place]
        if seen[node]:
            total += length[node] * _flow(sums[size], rounding)
            _add(sums[size], own[0], own[1], own[2])
        seen[node], mass[node] = False, 0.0
    return total


@jit(inline=True)
def _add(sums: Array, surplus: float, rest: float, mass: float) -> None:
    """`sums` are a surplus, what rounding took from it, and the mass that it is the surplus of."""
    sums[0], lost = two_sum(sums[0], surplus)
    sums[1] += lost + rest
    sums[2] += mass


@jit(inline=True)
def _flow(sums: Array, rounding: float) -> float:
    flow = abs(sums[0] + sums[1])
    return flow if flow > sums[2] * rounding else 0.0


@jit
def _sum_groups(
    tree: _Arrays, scratch: _Arrays, points: Array, weights: Array, offsets: Array, groups: Array, sums: Array
) -> None:
    (parent, length, _), (seen, trail, mass) = tree, scratch
    row = np.zeros(sums.shape[1])
    for item in range(len(sums)):
        start, stop = offsets[item], offsets[item + 1]
        size = _spread(tree, scratch, points[start:stop], weights[start:stop], 1.0, 0)
        for place in range(size - 1, -1, -1):
            node = trail[place]
            row[groups[node]] += length[node] * _lift(parent, seen, mass, node)
        for group in range(len(row)):
            sums[item, group], row[group] = min(row[group], _LARGEST), 0.0


@jit(reassociate=True)
def _lower_distances(own: Array, sums: Array) -> Array:
    """Just under the ℓ1 distance from `own` to each row of `sums`."""
    bounds = np.empty(len(sums))
    for item in range(len(sums)):
        gaps = size = np.float32(0)
        for group in range(len(own)):
            gaps, size = gaps + abs(own[group] - sums[item, group]), size + own[group] + sums[item, group]
        bounds[item] = max(
            float(gaps) * (1 - _ROUNDING * len(own)) - float(size) * _ROUNDING - _SMALLEST, 0.0
        )
    return bounds


@jit
def _path_lengths(tree: _Arrays, scratch: _Arrays, a: Array, b: Array) -> Array:
    """Sums of edges only, since a difference of depths would lose the digits of short paths.

    Each point of `a` marks its way to the root, and distances flow down from there over the paths of `b`.
    """
    (parent, length, nodes), (seen, trail, far) = tree, scratch
    lengths, size = np.empty((len(a), len(b))), 0
    for point in b:
        size = climb(parent, nodes[point], seen, trail, size)
    for node in trail[:size]:
        seen[node] = False
    for row in range(len(a)):
        node, climbed = nodes[a[row]], 0.0
        while node >= 0:
            seen[node], far[node] = True, climbed
            node, climbed = parent[node], climbed + length[node]
        for node in trail[:size]:
            if not seen[node]:
                far[node] = far[parent[node]] + length[node]
        for column in range(len(b)):
            lengths[row, column] = far[nodes[b[column]]]
        node = nodes[a[row]]
        while node >= 0:
            seen[node], far[node] = False, 0.0
            node = parent[node]
    for node in trail[:size]:
        far[node] = 0.0
    return lengths
