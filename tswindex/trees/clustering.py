"""Growing one tree by clustering points, then each cluster, and so on."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array

MAX_FITTED = 1 << 16
"""A tree is fitted to a weighted sample of at most this many points."""

_SHRINKAGE = 4
"""k-means takes no more seeds once squared distances are this many times smaller than with one. So a level
spans one scale, and a tight cluster is not cut up among others that are far from it."""


class Rule(NamedTuple):
    """How to split a node."""

    depth: int
    """The most levels below the root."""
    clusters: int
    """The most children of a node."""
    share: int
    """A node has a cluster for each this many points, to the nearest whole number."""
    least: int
    """Smaller clusters do not become nodes."""
    sample: int
    """Clusters are fitted to this many of a node's points."""
    steps: int
    """Lloyd's steps after k-means++; or 0 for farthest-point clustering."""


class Nodes(NamedTuple):
    """One tree, level by level. Vectors are int8 `codes` times `scales`, relative to the parent's centre."""

    parent: Array
    codes: Array
    """(2, nodes, d): the centroid; and the key, the point to which a child's members are nearest."""
    scales: Array
    variance: Array
    """The mean squared distance of a node's points to its centre."""
    purity: Array
    """The chance that two draws from a node's points are the same point."""


def grow_tree(points: Array, weights: Array, luck: Array, origin: Array, rule: Rule, draws: Array) -> Nodes:
    """Split the root, at `origin`, recursively. `luck` (one a point) and `draws` are uniform in (0, 1].

    Samples are the points of highest weight / luck, which makes their sums unbiased (priority sampling).
    """
    priority = weights / luck
    members = np.argsort(-priority, kind="stable")[:MAX_FITTED]
    room, axes = 2 * len(members), points.shape[1]
    nodes = Nodes(
        np.full(room, -1, np.int32),
        np.zeros((2, room, axes), np.int8),
        np.zeros((2, room)),
        np.zeros(room),
        np.ones(room),
    )
    size = min(len(members), rule.sample)
    scratch = np.empty((size + 1, axes), np.float32), np.empty((2, rule.clusters, axes), np.float32)
    labels, spans = np.empty((2, len(members)), np.int64), np.zeros((room, 3), np.int64)
    count = _grow(points, weights, priority, members, origin, rule, draws, nodes, spans, labels, *scratch)
    return Nodes(*(array[:, :count].copy() if array.ndim > 1 else array[:count] for array in nodes))


@jit
def average_clusters(
    points: Array,
    weights: Array,
    attachments: Array,
    parent: Array,
    origin: Array,
    codes: Array,
    scales: Array,
) -> None:
    """Write the `codes` and `scales` of the means below the nodes of one tree, each after its `parent`."""
    centres, masses, offset = np.zeros(codes.shape), np.zeros(len(codes)), np.empty(len(origin), np.float32)
    for point in range(len(points)):
        masses[attachments[point]] += weights[point]
        for axis in range(len(origin)):
            centres[attachments[point], axis] += weights[point] * (points[point, axis] - origin[axis])
    for node in range(len(codes) - 1, 0, -1):
        masses[parent[node]] += masses[node]
        for axis in range(len(origin)):
            centres[parent[node], axis] += centres[node, axis]
    for axis in range(len(origin)):
        centres[0, axis] = 0
    for node in range(1, len(codes)):  # sums become rounded centres, from the top
        centre, above, unit = centres[node], centres[parent[node]], 1e-300
        for axis in range(len(origin)):
            centre[axis] = centre[axis] / masses[node] - above[axis] if masses[node] else 0.0
            unit = max(unit, abs(centre[axis]))
        for axis in range(len(origin)):
            offset[axis] = centre[axis] / unit
        scales[node] = unit * _quantise(offset, codes[node])
        for axis in range(len(origin)):
            centre[axis] = above[axis] + scales[node] * codes[node, axis]


@jit
def _grow(
    points: Array, weights: Array, priority: Array, members: Array, origin: Array, rule: Rule, draws: Array,
    nodes: Nodes, spans: Array, labels: Array, local: Array, centres: Array,
) -> int:  # fmt: skip
    """Fill and count `nodes`. A row of `spans` is a node's start and stop in `members`, and its level."""
    centre, mass, gaps = np.empty(len(origin)), np.empty(len(local)), np.empty(len(local))
    totals, sizes = np.empty(rule.clusters), np.empty(rule.clusters, np.int64)
    keys, centroids = centres[0], centres[0 if rule.steps else 1]
    spans[0, 1], node, count = len(members), -1, 1
    while node + 1 < count:
        node += 1
        start, stop, level = spans[node, 0], spans[node, 1], spans[node, 2]
        size = min(stop - start, rule.sample)
        floor = priority[members[start + size]] if start + size < stop else 0.0
        _locate(nodes, node, origin, centre)
        total = squares = spread = largest = 0.0
        for i in range(size):
            mass[i] = max(weights[members[start + i]], floor)
            gap = _squared_gap(points, members[start + i], centre)
            total, spread, largest = total + mass[i], spread + mass[i] * gap, max(largest, gap)
            squares += mass[i] * weights[members[start + i]]
        nodes.variance[node], nodes.purity[node] = spread / total, squares / total**2
        k = min(rule.clusters, (size + rule.share // 2) // rule.share, len(spans) - count)
        if level == rule.depth or k < 2 or largest < 1e-300:
            continue
        unit = np.sqrt(largest)
        for i in range(size):
            _localise(points, members[start + i], centre, unit, local, i)
        k = _seed(local, size, mass, k, rule.steps == 0, draws, node, keys, labels[0], gaps)
        if k < 2:
            continue
        for step in range(rule.steps):
            for i in range(size if step else 0):
                labels[0, i] = _nearest(local, i, keys, k)
            _average(local, size, mass, labels[0], k, keys, totals)
        for j in range(k):  # members follow the rounded keys, as they will when they are placed
            _quantise(keys[j], nodes.codes[1, count])
            sizes[j] = 0
        for i in range(stop - start):
            if i >= size:
                _localise(points, members[start + i], centre, unit, local, size)
            labels[0, i] = _nearest(local, min(i, size), keys, k)
            sizes[labels[0, i]] += 1
        if rule.steps == 0:
            _average(local, size, mass, labels[0], k, centroids, totals)
        at = start
        for j in range(k):
            if sizes[j] >= rule.least:
                nodes.parent[count] = node
                spans[count, 0], spans[count, 1], spans[count, 2] = at, at + sizes[j], level + 1
                nodes.scales[0, count] = unit * _quantise(centroids[j], nodes.codes[0, count])
                nodes.scales[1, count] = unit * _quantise(keys[j], nodes.codes[1, count])
                count += 1
            sizes[j], at = at, at + sizes[j]
        for i in range(stop - start):
            labels[1, i] = members[start + i]
        for i in range(stop - start):
            members[sizes[labels[0, i]]] = labels[1, i]
            sizes[labels[0, i]] += 1
    return count


@jit(inline=True)
def _locate(nodes: Nodes, node: int, origin: Array, centre: Array) -> None:
    for axis in range(len(origin)):
        centre[axis] = origin[axis]
    while node > 0:
        code, scale = nodes.codes[0, node], nodes.scales[0, node]
        for axis in range(len(origin)):
            centre[axis] += scale * code[axis]
        node = nodes.parent[node]


@jit(reassociate=True)
def _squared_gap(points: Array, point: int, centre: Array) -> float:
    total = 0.0
    for axis in range(len(centre)):
        total += (points[np.uint64(point), axis] - centre[axis]) ** 2
    return total


@jit(inline=True)
def _localise(points: Array, point: int, centre: Array, unit: float, local: Array, row: int) -> None:
    for axis in range(len(centre)):
        local[np.uint64(row), axis] = (points[np.uint64(point), axis] - centre[axis]) * (1 / unit)


@jit(reassociate=True)
def _squared(local: Array, i: int, centres: Array, j: int) -> np.float32:
    total = np.float32(0)
    for axis in range(local.shape[1]):
        gap = local[np.uint64(i), axis] - centres[np.uint64(j), axis]
        total += gap * gap
    return total


@jit(reassociate=True)
def _nearest(local: Array, i: int, centres: Array, k: int) -> int:
    """The first of the `k` centres nearest to a point. Four sums at a time keep the processor busy."""
    best, found, point = np.float32(np.inf), 0, np.uint64(i)
    for j in range(0, k, 4):
        a = b = c = d = np.float32(0)
        ja, jb, jc, jd = (
            np.uint64(j),
            np.uint64(min(j + 1, k - 1)),
            np.uint64(min(j + 2, k - 1)),
            np.uint64(min(j + 3, k - 1)),
        )
        for axis in range(local.shape[1]):
            x = local[point, axis]
            a += (x - centres[ja, axis]) ** 2
            b += (x - centres[jb, axis]) ** 2
            c += (x - centres[jc, axis]) ** 2
            d += (x - centres[jd, axis]) ** 2
        for lane, gap in enumerate((a, b, c, d)):
            if gap < best:
                best, found = gap, j + lane
    return found


@jit
def _seed(
    local: Array, size: int, mass: Array, k: int, farthest: bool, draws: Array, node: int,
    seeds: Array, labels: Array, gaps: Array,
) -> int:  # fmt: skip
    """Choose up to `k` distinct `seeds`, count them, and label each point with the nearest.

    After a random one, each is the `farthest` from those before, or is drawn by mass · squared distance.
    """
    enough = 0.0
    for i in range(size):
        gaps[i] = 4.0
    for j in range(k):
        total, chosen = 0.0, 0
        for i in range(size):
            total += mass[i] * gaps[i]
            chosen = i if gaps[i] > gaps[chosen] else chosen
        if total <= enough:
            return j
        if j == 1 and not farthest:
            enough = total / _SHRINKAGE
        total *= draws[(node * len(seeds) + j) % len(draws)]
        for i in range(0 if farthest and j else size):
            total -= mass[i] * gaps[i]
            if total <= 0:
                chosen = i
                break
        for axis in range(local.shape[1]):
            seeds[j, axis] = local[chosen, axis]
        for i in range(size):
            gap = _squared(local, i, seeds, j)
            if j == 0 or gap < gaps[i]:
                gaps[i], labels[i] = gap, j
    return k


@jit
def _average(
    local: Array, size: int, mass: Array, labels: Array, k: int, centres: Array, totals: Array
) -> None:
    for j in range(k):
        totals[j] = 0
        for axis in range(local.shape[1]):
            centres[j, axis] = 0
    for i in range(size):
        totals[labels[i]] += mass[i]
    for i in range(size):
        label, share = np.uint64(labels[i]), np.float32(mass[i] / totals[labels[i]])
        for axis in range(local.shape[1]):
            centres[label, axis] += share * local[i, axis]


@jit
def _quantise(vector: Array, code: Array) -> float:
    """Round `vector` to a scale times the `code`, and give the scale."""
    largest = 1e-30
    for value in vector:
        largest = max(largest, abs(value))
    for axis in range(len(vector)):
        code[axis] = np.rint(vector[axis] * (127 / largest))
        vector[axis] = code[axis] * (largest / 127)
    return largest / 127
