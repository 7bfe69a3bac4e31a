"""Growing one tree by clustering points, then each cluster, and so on."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .geometry import squared_distance
from .kmeans import BallSample, choose_seeds, nearest_centre, relabel, write_centroids

MAX_FITTED = 1 << 16
"""A tree is fitted to a weighted sample of at most this many points."""

_DRAWS = 8191
"""How many uniform numbers the seeds of one tree share."""


class SplitRule(NamedTuple):
    """How to split a node."""

    depth: int
    """The most levels below the root."""
    clusters: int
    """The most children of a node."""
    cluster_size: int
    """A node has a cluster for each this many points, to the nearest whole number."""
    least_size: int
    """Smaller clusters do not become nodes."""
    sample_size: int
    """Clusters are fitted to this many of a node's points."""
    steps: int
    """Steps of Lloyd's algorithm (1982) after k-means++; or 0 for farthest-point clustering."""


class WeightedPoints(NamedTuple):
    """What trees are grown on. Every weight is positive."""

    points: Array
    weights: Array
    origin: Array
    """Their mean, which is the centre of every root."""


class ClusterNodes(NamedTuple):
    """One tree, level by level. Vectors are int8 codes times scales, relative to the parent's centre."""

    parent: Array
    codes: Array
    scales: Array
    """With `codes`, a node's centre: the centroid of its points."""
    keys: Array
    key_scales: Array
    """With `keys`, the point to which a node's members are nearer than to the key of any sibling."""
    variance: Array
    """The mean squared distance of a node's points to its centre."""
    purity: Array
    """The chance that two draws from a node's points are the same point."""


def grow_tree(data: WeightedPoints, rule: SplitRule, rng: np.random.Generator) -> ClusterNodes:
    """Split the root, then its children, and so on.

    A node's sample is its points of highest priority, which is weight / uniform draw. Each then has the mass
    max(weight, highest priority left out), so sums are unbiased (Duffield, Lund and Thorup, 2007).
    """
    priority = data.weights / (1 - rng.random(len(data.points)))
    members = np.argsort(-priority, kind="stable")[:MAX_FITTED]
    most, axes = 2 * len(members), len(data.origin)
    codes, keys = np.zeros((2, most, axes), np.int8)
    scales, key_scales, variance, purity = np.zeros((4, most))
    nodes = ClusterNodes(np.full(most, -1, np.int32), codes, scales, keys, key_scales, variance, purity)
    count = _split_nodes(data, priority, members, rule, 1 - rng.random(_DRAWS), nodes)
    return ClusterNodes(*(array[:count].copy() for array in nodes))


@jit
def _split_nodes(
    data: WeightedPoints, priority: Array, members: Array, rule: SplitRule, draws: Array, nodes: ClusterNodes
) -> int:
    """Fill and count `nodes`. A node has `members[starts[node]:stops[node]]`, by falling priority."""
    points, weights, origin = data
    most, axes = nodes.codes.shape
    starts, stops, levels = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    labels, sizes = np.empty(len(members), np.int64), np.empty(rule.clusters, np.int64)
    centre, masses = np.empty((1, axes)), np.empty(len(members))
    scaled = np.empty((min(len(members), rule.sample_size) + 1, axes), np.float32)  # one spare point
    keys = np.empty((rule.clusters, axes), np.float32)
    centroids = keys if rule.steps else np.empty((rule.clusters, axes), np.float32)
    starts[0], stops[0], levels[0], count = 0, len(members), 0, 1
    for node in range(most):
        if node == count:
            break
        own = members[starts[node] : stops[node]]
        size = min(len(own), rule.sample_size)

        # Weigh the node's sample, and scale it to the unit ball around the node's centre.
        left_out = priority[own[size]] if size < len(own) else 0.0
        _decode_centre(nodes, node, origin, centre[0])
        total = squares = spread = largest = 0.0
        for i in range(size):
            masses[i] = max(weights[own[i]], left_out)
            squared = squared_distance(points, own[i], centre, 0)
            total, spread, largest = total + masses[i], spread + masses[i] * squared, max(largest, squared)
            squares += masses[i] * weights[own[i]]
        nodes.variance[node], nodes.purity[node] = spread / total, squares / total**2
        k = min(rule.clusters, (size + rule.cluster_size // 2) // rule.cluster_size, most - count)
        if levels[node] == rule.depth or k < 2 or largest < 1e-300:
            continue
        radius = np.sqrt(largest)
        for i in range(size):
            _rescale(points, own[i], centre, radius, scaled, i)

        # Cluster the sample.
        sample = BallSample(size, scaled, masses, labels)
        k = choose_seeds(sample, k, rule.steps == 0, draws, node * rule.clusters, keys)
        if k < 2:
            continue
        for step in range(rule.steps):
            if step and not relabel(sample, k, keys):  # the seeds have given the first labels
                break
            write_centroids(sample, k, keys)

        # Label all the node's points. They follow the rounded keys, as they will when they are placed.
        for j in range(k):
            _quantise(keys[j], nodes.keys[count])
            sizes[j] = 0
        for i in range(len(own)):
            if i >= size:
                _rescale(points, own[i], centre, radius, scaled, size)
            labels[i] = nearest_centre(scaled, min(i, size), keys, k)
            sizes[labels[i]] += 1
        if rule.steps == 0:
            write_centroids(sample, k, centroids)

        # Make a child of each cluster that is large enough.
        start = starts[node]
        for j in range(k):
            if sizes[j] >= rule.least_size:
                nodes.parent[count], levels[count] = node, levels[node] + 1
                starts[count], stops[count] = start, start + sizes[j]
                nodes.scales[count] = radius * _quantise(centroids[j], nodes.codes[count])
                nodes.key_scales[count] = radius * _quantise(keys[j], nodes.keys[count])
                count += 1
            start += sizes[j]
        _group(own, labels, sizes[:k])
    return count


@jit
def write_means(data: WeightedPoints, attachments: Array, parent: Array, codes: Array, scales: Array) -> None:
    """Write the `codes` and `scales` of the means below the nodes of one tree, each after its `parent`."""
    points, weights, origin = data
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
        centre, above, largest = centres[node], centres[parent[node]], 1e-300
        for axis in range(len(origin)):
            centre[axis] = centre[axis] / masses[node] - above[axis] if masses[node] else 0.0
            largest = max(largest, abs(centre[axis]))
        for axis in range(len(origin)):
            offset[axis] = centre[axis] / largest
        scales[node] = largest * _quantise(offset, codes[node])
        for axis in range(len(origin)):
            centre[axis] = above[axis] + scales[node] * codes[node, axis]


@jit(inline=True)
def _decode_centre(nodes: ClusterNodes, node: int, origin: Array, centre: Array) -> None:
    for axis in range(len(origin)):
        centre[axis] = origin[axis]
    while node > 0:
        code, scale = nodes.codes[node], nodes.scales[node]
        for axis in range(len(origin)):
            centre[axis] += scale * code[axis]
        node = nodes.parent[node]


@jit(inline=True)
def _rescale(points: Array, point: int, centre: Array, radius: float, scaled: Array, i: int) -> None:
    """scaled[i] = (points[point] − centre) / radius."""
    for axis in range(points.shape[1]):
        scaled[np.uint64(i), axis] = (points[np.uint64(point), axis] - centre[0, axis]) * (1 / radius)


@jit
def _group(members: Array, labels: Array, sizes: Array) -> None:
    """Put `members` with one label side by side, in the sequence that they had. `sizes` counts each label."""
    free, before, start = np.empty(len(sizes), np.int64), np.empty(len(members), np.int64), 0
    for label in range(len(sizes)):
        free[label], start = start, start + sizes[label]
    for i in range(len(members)):
        before[i] = members[i]
    for i in range(len(members)):
        members[free[labels[i]]] = before[i]
        free[labels[i]] += 1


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
