"""Forests of nested clusters, down which a point goes to the nearest child at each node."""

from collections.abc import Callable, Mapping

import numpy as np

from ..base.jit import jit
from ..base.lazy import lazy
from ..base.threads import parallel_map
from ..errors import StorageError
from ..measures import Array
from .clustering import Nodes, Rule, average_clusters, grow_tree
from .family import Forest, Placement, check_axes
from .tree import Tree

Routes = tuple[Array, Array, Array, Array, Array, Array]
"""The roots; where each node's children start in the list that follows; codes; keys; and a table."""

_SCALE, _KEY_SCALE, _REACH, _HEIGHT, _SLACK, _KEY_SQUARED = range(6)
"""The columns of that table, which has a row for each node."""

_BLOCK = 4096
"""The points that one thread places at a time."""


class ClusterForest(Forest):
    """A node's centre is its parent's plus `scales` · `codes`, and the roots' is `origin`.

    A point goes to the child with the nearest key (the centre, if there are no `keys`), unless its squared
    distance ρ² to that child's centre exceeds `reach`. Where it stops, its own edge is
    max(`height`, ρ − `slack`).

    If there is an array `lenient`, it goes on regardless, and hangs from the last node in reach. A few points
    of another kind are far from the clusters that hold them, until they get one of their own.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays
        self.tree = Tree(arrays["parent"], arrays["length"])
        self._roots = np.flatnonzero(self.tree.parent < 0)
        self.count = len(self._roots)

    def arrays(self) -> dict[str, Array]:
        return dict(self._arrays)

    @lazy
    def _routes(self) -> tuple[Array, Routes]:
        """The origin, and the arrays for `_descend`. They are only read when a point needs a place."""
        arrays, parent = self._arrays, self.tree.parent
        origin, codes = arrays["origin"], arrays["codes"]
        keys, key_scales = arrays.get("keys", codes), arrays.get("key_scales", arrays["scales"])
        reach = arrays["reach"]
        columns = [arrays["scales"], key_scales, reach, arrays["height"], arrays["slack"]]
        if not (
            origin.ndim == 1
            and all(array.shape == (len(parent), len(origin)) for array in (codes, keys))
            and all(array.shape == parent.shape for array in columns)
            and codes.dtype == keys.dtype == np.int8
            and self.count
            and all((np.abs(array) < 1e150).all() for array in (origin, *columns) if array is not reach)
        ):
            raise StorageError("the saved index is damaged: the arrays of its trees do not fit together")
        children = parent.argsort(kind="stable")
        starts = parent[children].searchsorted(np.arange(len(parent) + 1))
        lengths = np.einsum("ij,ij->i", keys, keys, dtype=np.int32) * key_scales**2
        table = np.column_stack([*columns, lengths]).astype(np.float64)
        return np.array(origin, np.float64), (self._roots, starts, children, codes, keys, table)

    def place(self, points: Array) -> Placement:
        origin, routes = self._routes
        check_axes(points, len(origin))
        attachments, leaves = np.empty((len(points), self.count), np.int32), np.zeros(len(points))

        def place_block(start: int) -> None:
            block = slice(start, start + _BLOCK)
            relative = np.subtract(points[block], origin, order="C")
            _descend(relative, routes, "lenient" in self._arrays, attachments[block], leaves[block])

        list(parallel_map(place_block, range(0, len(points), _BLOCK), 1 if len(points) <= _BLOCK else None))
        return Placement(attachments, leaves)

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        """Each centre becomes the mean of the points below it, and serves as the node's key."""
        check_axes(points, len(self._routes[0]))
        tree, numbers = self.tree.induced(nodes)
        arrays = {name: self._arrays[name][nodes] for name in ("reach", "height", "slack")}
        points, weights, origin = _centred(points, weights)
        codes, scales = np.zeros((len(nodes), len(origin)), np.int8), np.zeros(len(nodes))
        starts = np.append(np.flatnonzero(tree.parent < 0), len(nodes))
        attachments = numbers[placement.attachments.T] - starts[:-1, None]
        if not ((attachments >= 0) & (attachments < np.diff(starts)[:, None])).all():
            raise StorageError("the saved index is damaged: a point is not in each of its trees")

        def recentre(number: int) -> None:
            own = slice(starts[number], starts[number + 1])
            parent = (tree.parent[own] - own.start).clip(0, np.arange(own.stop - own.start))
            average_clusters(points, weights, attachments[number], parent, origin, codes[own], scales[own])

        list(parallel_map(recentre, range(self.count)))
        arrays |= {name: self._arrays[name] for name in {"lenient"} & self._arrays.keys()}
        arrays |= {"parent": tree.parent, "length": tree.length, "origin": origin}
        return ClusterForest(arrays | {"codes": codes, "scales": scales}), numbers


def grow_forest(
    points: Array,
    weights: Array,
    rng: np.random.Generator,
    slices: int,
    rule: Rule,
    measure: Callable[[Nodes], dict[str, Array]],
) -> tuple[Forest, Placement]:
    """Grow `slices` trees by `rule`. For each, `measure` gives the arrays that depend on the family."""
    points, weights, origin = _centred(points, weights)

    def grow_one(rng: np.random.Generator) -> dict[str, Array]:
        luck, draws = 1 - rng.random(len(points)), 1 - rng.random(8191)
        nodes = grow_tree(points, weights, luck, origin, rule, draws)
        return {"parent": nodes.parent, "codes": nodes.codes[0], "scales": nodes.scales[0], **measure(nodes)}

    trees, size = list(parallel_map(grow_one, rng.spawn(slices))), 0
    for tree in trees:
        tree["parent"][1:] += size
        size += len(tree["parent"])
    arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    forest = ClusterForest({**arrays, "origin": origin})
    return forest, forest.place(points)


def _centred(points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """`points` and positive `weights` as kernels take them, and their mean."""
    points = np.require(points, np.float32 if points.dtype == np.float32 else np.float64, "C")
    weights = np.maximum(weights / (weights.max() or 1), 1e-6, dtype=np.float64)
    return points, weights, np.einsum("i,ij->j", weights / weights.sum(), points)


@jit(reassociate=True)
def _product(vector: Array, codes: Array, node: int) -> np.float32:
    total = np.float32(0)
    for axis in range(len(vector)):
        total += vector[axis] * np.float32(codes[np.uint64(node), axis])
    return total


@jit(reassociate=True)
def _subtract(residual: Array, scale: float, codes: Array, node: int) -> float:
    """Take `scale` · `codes[node]` from `residual`, and give its squared length."""
    total = 0.0
    for axis in range(len(residual)):
        residual[axis] -= scale * codes[np.uint64(node), axis]
        total += residual[axis] ** 2
    return total


@jit
def _descend(points: Array, routes: Routes, lenient: bool, attachments: Array, leaves: Array) -> None:
    """Place `points`, which are relative to the origin."""
    (roots, starts, children, codes, keys, table), axes = routes, points.shape[1]
    residual, direction = np.empty(axes), np.empty(axes, np.float32)
    for tree in range(len(roots)):
        for point in range(len(points)):
            for axis in range(axes):
                residual[axis] = points[point, axis]
            home = node = roots[tree]
            home_gap = gap = _subtract(residual, 0.0, codes, node)
            while starts[node] < starts[node + 1]:
                length = np.sqrt(gap) + 1e-300
                for axis in range(axes):
                    direction[axis] = residual[axis] * (1 / length)
                best, nearest = np.inf, children[starts[node]]
                for at in range(starts[node], starts[node + 1]):
                    child = children[at]
                    product = length * table[child, _KEY_SCALE] * _product(direction, keys, child)
                    score = table[child, _KEY_SQUARED] - 2 * product
                    if score < best:
                        best, nearest = score, child
                gap, reach = (
                    _subtract(residual, table[nearest, _SCALE], codes, nearest),
                    table[nearest, _REACH],
                )
                if gap <= reach and (home == node or reach < np.inf):  # an edge of no length has no reach
                    home, home_gap = nearest, gap
                elif not lenient:
                    break
                node = nearest
            attachments[point, tree] = home
            leaves[point] += max(table[home, _HEIGHT], np.sqrt(home_gap) - table[home, _SLACK]) / len(roots)
