"""Forests of nested clusters, down which a point goes to the nearest child at each node."""

from collections.abc import Callable, Mapping

import numpy as np

from ..base.lazy import lazy
from ..base.rows import Fields
from ..base.threads import parallel_map
from ..errors import StorageError
from ..measures import Array
from .clustering import ClusterNodes, SplitRule, WeightedPoints, grow_tree, write_means
from .descent import Routes, descend, write_terms
from .family import Forest, Placement
from .geometry import check_axes
from .tree import Tree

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
        self.count = int(np.count_nonzero(self.tree.parent < 0))

    def arrays(self) -> dict[str, Array]:
        return dict(self._arrays)

    @lazy
    def _routes(self) -> Fields:
        """`Routes`. The arrays are only read when a point is to be placed."""
        arrays, parent = self._arrays, self.tree.parent
        origin, codes, scales = arrays["origin"], arrays["codes"], arrays["scales"]
        keys, key_scales = arrays.get("keys", codes), arrays.get("key_scales", scales)
        reach = arrays["reach"]
        numbers = [reach, arrays["height"], arrays["slack"], scales, key_scales]
        if not (
            origin.ndim == 1
            and all(array.shape == (len(parent), len(origin)) for array in (codes, keys))
            and all(array.shape == parent.shape for array in numbers)
            and codes.dtype == keys.dtype == np.int8
            and self.count
            and all((np.abs(array) < 1e150).all() for array in (origin, *numbers) if array is not reach)
        ):
            raise StorageError("the saved index is damaged: the arrays of its trees do not fit together")
        children = parent.argsort(kind="stable")
        starts = parent[children].searchsorted(np.arange(len(parent) + 1))
        lines = np.zeros((len(parent), len(numbers) + 2))
        lines[:, : len(numbers)] = np.transpose(numbers)
        write_terms(parent, codes, keys, lines)
        origin, lenient = np.array(origin, np.float64), "lenient" in arrays
        return tuple(Routes(origin, lenient, children, starts, codes, keys, "keys" not in arrays, lines))

    def place(self, points: Array) -> Placement:
        routes = self._routes
        check_axes(points, len(routes[0]))
        attachments, leaves = np.empty((len(points), self.count), np.int32), np.empty(len(points))

        def place_block(block: slice) -> None:
            descend(
                routes, np.ascontiguousarray(points[block], np.float64), attachments[block], leaves[block]
            )

        if len(points) <= _BLOCK:  # as for the new words of a query
            descend(routes, np.ascontiguousarray(points, np.float64), attachments, leaves)
        else:
            list(parallel_map(place_block, (slice(at, at + _BLOCK) for at in range(0, len(points), _BLOCK))))
        return Placement(attachments, leaves)

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        """Each centre becomes the mean of the points below it, and serves as the node's key."""
        check_axes(points, len(self._routes[0]))
        tree, numbers = self.tree.induced(nodes)
        arrays = {name: self._arrays[name][nodes] for name in ("reach", "height", "slack")}
        data = _weighted(points, weights)
        codes, scales = np.zeros((len(nodes), len(data.origin)), np.int8), np.zeros(len(nodes))
        starts = np.append(np.flatnonzero(tree.parent < 0), len(nodes))
        attachments = numbers[placement.attachments.T] - starts[:-1, None]
        if not ((attachments >= 0) & (attachments < np.diff(starts)[:, None])).all():
            raise StorageError("the saved index is damaged: a point is not in each of its trees")

        def recentre(number: int) -> None:
            own = slice(starts[number], starts[number + 1])
            parent = (tree.parent[own] - own.start).clip(0, np.arange(own.stop - own.start))
            write_means(data, attachments[number], parent, codes[own], scales[own])

        list(parallel_map(recentre, range(self.count)))
        arrays |= {name: self._arrays[name] for name in {"lenient"} & self._arrays.keys()}
        arrays |= {"parent": tree.parent, "length": tree.length, "origin": data.origin}
        return ClusterForest(arrays | {"codes": codes, "scales": scales}), numbers


def grow_forest(
    points: Array,
    weights: Array,
    rng: np.random.Generator,
    slices: int,
    rule: SplitRule,
    lengths: Callable[[ClusterNodes], dict[str, Array]],
) -> Forest:
    """Grow `slices` trees by `rule`. For each, `lengths` gives the arrays that depend on the family."""
    data = _weighted(points, weights)

    def grow_one(rng: np.random.Generator) -> dict[str, Array]:
        nodes = grow_tree(data, rule, rng)
        return {"parent": nodes.parent, "codes": nodes.codes, "scales": nodes.scales, **lengths(nodes)}

    trees, size = list(parallel_map(grow_one, rng.spawn(slices))), 0
    for tree in trees:
        tree["parent"][1:] += size
        size += len(tree["parent"])
    arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    return ClusterForest({**arrays, "origin": data.origin})


def _weighted(points: Array, weights: Array) -> WeightedPoints:
    points = np.require(points, np.float32 if points.dtype == np.float32 else np.float64, "C")
    weights = np.maximum(weights / (weights.max() or 1), 1e-6, dtype=np.float64)
    return WeightedPoints(points, weights, np.einsum("i,ij->j", weights / weights.sum(), points))
