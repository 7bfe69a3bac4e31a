"""Exact transport and search where the ground distance is path length in one tree.

At order 1 that is TW, in closed form. Since W_p ≥ W₁, it also bounds every other order.
"""

import numpy as np

from .. import topk
from ..jit import inlined, kernel, summing
from ..measures import Array, Measures
from ..trees.tree import Tree, climb
from .costs import check_order, power
from .ground import Ground, Plan, Pool, Probe
from .solver import check_size, dual_bound, solve, solve_plan

_Arrays = tuple[Array, Array, Array]

_MOST_GROUPS = 1024

_LARGEST, _SMALLEST, _ROUNDING = 1e30, 1e-30, 2.0**-22
"""Sums are clipped, and their differences lowered, so that float32 never raises a bound."""


class PathGround(Ground):
    """Path length in `tree`, between points of which number i sits on `nodes[i]`, all distinct."""

    stages = ("tree distance", "two-step dual", "solved")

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
        if order == 1:
            return _tree_distance(self.tree, self.scratch(), a.points, a.weights, b.points, b.weights)
        cost, unit = _costs(self.lengths(a.points, b.points), order)
        return float(unit * solve(cost, a.weights, b.weights, np.inf) ** (1 / order))

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        lengths = self.lengths(a.points, b.points)
        sources, targets, masses = solve_plan(_costs(lengths, order)[0], a.weights, b.weights)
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


def _costs(lengths: Array, order: float) -> tuple[Array, float]:
    """(lengths / unit) ** order, and a unit that leaves float64 the most room for the small ones."""
    check_order(order)
    unit = float(lengths.max() or 1) * 2.0 ** -min(900 / order, 100)
    return (lengths / unit) ** order, unit


class _PathProbe(Probe):
    def __init__(self, ground: PathGround, query: Measures, order: float) -> None:
        self.ground, self.query, self.order, self.scratch = ground, query, order, ground.scratch()

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        own = self.ground.sums(self.query, pool.summary["groups"])[0]
        bounds = _lower_distances(own, pool.summary["sums"])
        items = np.flatnonzero(pool.allowed & (bounds <= limit))
        return items, bounds[items]

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        for item, bound in zip(items.tolist(), bounds.tolist(), strict=True):
            limit = top[0][0] * topk.SLACK
            stage, distance = (0, np.inf) if bound > limit else self._distance(pool.measures, item, limit)
            counts[stage] += 1
            topk.push(*top, distance, pool.start + item)

    def _distance(self, stored: Measures, item: int, limit: float) -> tuple[int, float]:
        """The stage that settles an item, and its distance, which may be infinity if it is beyond `limit`."""
        entries = slice(stored.offsets[item], stored.offsets[item + 1])
        a, b, points = self.query.weights, stored.weights[entries], stored.points[entries]
        if self.order == 1:
            return 2, _tree_distance(self.ground.tree, self.scratch, self.query.points, a, points, b)
        cost, unit = _costs(self.ground.lengths(self.query.points, points), self.order)
        most = power(limit / unit, self.order)
        if dual_bound(cost, a, b) > most:
            return 1, np.inf
        return 2, unit * solve(cost, a, b, most) ** (1 / self.order)


@kernel
def _spread(tree: _Arrays, scratch: _Arrays, points: Array, weights: Array, sign: float, size: int) -> int:
    """Add `sign` · `weights` to the nodes of `points` and their paths to the trail; return its new size."""
    (parent, _, nodes), (seen, trail, mass) = tree, scratch
    for entry in range(len(points)):
        size = climb(parent, nodes[points[entry]], seen, trail, size)
        mass[nodes[points[entry]]] += sign * weights[entry]
    return size


@inlined
def _lift(parent: Array, seen: Array, mass: Array, node: int) -> float:
    """Take the mass below `node`, the last of the trail, off it and add it to its parent; return it."""
    below = mass[node]
    seen[node], mass[node] = False, 0.0
    if parent[node] >= 0:
        mass[parent[node]] += below
    return below


@kernel
def _tree_distance(tree: _Arrays, scratch: _Arrays, x: Array, a: Array, y: Array, b: Array) -> float:
    """Σ_e length_e · |a(below e) − b(below e)|, over only the edges that either has mass below."""
    (parent, length, _), (seen, trail, mass) = tree, scratch
    size, total = _spread(tree, scratch, x, a, 1.0, 0), 0.0
    for place in range(_spread(tree, scratch, y, b, -1.0, size) - 1, -1, -1):
        total += length[trail[place]] * abs(_lift(parent, seen, mass, trail[place]))
    return total


@kernel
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


@summing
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


@kernel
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
