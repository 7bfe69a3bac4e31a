"""A forest on points that has forgotten deleted ones, and yet places every stored point as it did."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..measures import Array
from ..trees.family import Forest, Placement
from .hashing import fingerprints


class PinnedForest:
    """Points go down `forest`, except those whose fingerprints are among the sorted `keys` of `pins`.

    Those have the `attachments` and `leaves` that are listed with them.
    """

    def __init__(self, forest: Forest, pins: Mapping[str, Array] | None = None) -> None:
        self.forest, self.pins = forest, pins
        if pins is not None:
            keys, placement = pins["keys"], Placement(pins["homes"], pins["leaves"])
            if not ((keys.dtype, keys.ndim) == (np.uint64, 1) and placement.fits(forest, len(keys))):
                raise ValueError("the placement of the pinned points does not fit the trees")

    def place(self, points: Array) -> Placement:
        attachments, leaves = placement = self.forest.place(points)
        if self.pins is not None and len(self.pins["keys"]):
            keys, asked = self.pins["keys"], fingerprints(points)
            pins = keys.searchsorted(asked).clip(max=len(keys) - 1)
            found = keys[pins] == asked
            attachments[found] = self.pins["homes"][pins[found]]
            leaves[found] = self.pins["leaves"][pins[found]]
        return placement

    def restricted(self, stored: Callable[[], Iterable[Array]], most: int) -> "PinnedForest":
        """With only the nodes of the `stored` points, and centres from at `most` so many of those."""
        tree, placements = self.forest.tree, []
        occupied, sample = np.zeros(len(tree), bool), None
        for points in stored():
            placements.append(self.place(points))
            occupied[placements[-1].attachments] = True
            sample = points if sample is None else np.concatenate([sample, points])
            sample = sample[np.unique(fingerprints(sample), return_index=True)[1][:most]]
        assert sample is not None
        forest, numbers = self.forest.restricted(
            tree.above(occupied), sample, np.ones(len(sample)), self.place(sample)
        )
        moved = []
        for points, (attachments, leaves) in zip(stored(), placements, strict=True):
            new, attachments = forest.place(points), numbers[attachments]
            differs = (new.attachments != attachments).any(axis=1) | (new.leaves != leaves)
            moved.append((fingerprints(points)[differs], attachments[differs], leaves[differs]))
        keys, attachments, leaves = map(np.concatenate, zip(*moved, strict=True))
        keys, firsts = np.unique(keys, return_index=True)
        return PinnedForest(forest, {"keys": keys, "homes": attachments[firsts], "leaves": leaves[firsts]})
