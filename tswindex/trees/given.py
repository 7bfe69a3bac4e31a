"""A tree that the user brings, as parent arrays or in Newick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.checks import check_choice
from ..measures import Array
from .dendrogram import leaves_of
from .family import Forest, ForestFamily, Placement
from .tree import Tree


class GivenForest(Forest):
    """One tree, to which no further point can be attached."""

    count = 1

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.tree = Tree(arrays["parent"], arrays["length"])

    def arrays(self) -> dict[str, Array]:
        return {"parent": self.tree.parent, "length": self.tree.length}

    def place(self, points: Array) -> Placement:
        if len(points):
            raise ValueError(
                "a given tree cannot take new points; "
                "it needs a fixed support, as Histograms and Phylogeny have"
            )
        return Placement(np.empty((0, 1), np.int32), np.empty(0))

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        return self, np.arange(len(self.tree), dtype=np.int32)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GivenTree(ForestFamily):
    """Node i hangs from `parent[i]` by an edge of `length[i]`; the one root has parent −1, and no edge.

    Point i of the support is at `nodes[i]`, by default on the i-th leaf, and may be called `names[i]`.

    >>> GivenTree.from_newick("((A:1,B:2):3,C:4);").names
    ['A', 'B', 'C']
    """

    parent: Array
    length: Array
    nodes: Array
    names: list[str] | None

    name = "given"
    forest = GivenForest

    def __init__(
        self,
        parent: ArrayLike,
        length: ArrayLike,
        nodes: ArrayLike | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        tree = Tree(parent, length)
        if (roots := np.count_nonzero(tree.parent < 0)) != 1:
            raise ValueError(f"parent has {roots} entries of -1; a tree has one root")
        attachments = leaves_of(tree) if nodes is None else np.asarray(nodes)
        if attachments.ndim != 1 or attachments.dtype.kind not in "iu":
            found = f"{attachments.dtype} of shape {attachments.shape}"
            raise ValueError(f"nodes is {found}; it must be a list of whole numbers")
        for point in np.flatnonzero((attachments < 0) | (attachments >= len(tree)))[:1]:
            raise ValueError(
                f"nodes[{point}] is {attachments[point]}; the tree has nodes 0 to {len(tree) - 1}"
            )
        if names is not None and len(names) != len(attachments):
            raise ValueError(f"there are {len(names)} names for {len(attachments)} points")
        vars(self).update(
            parent=tree.parent,
            length=tree.length,
            nodes=attachments.astype(np.int32),
            names=None if names is None else [str(name) for name in names],
        )

    @classmethod
    def from_newick(cls, newick: Any, *, negative_lengths: str = "raise") -> "GivenTree":
        """Read Newick text, a `skbio.TreeNode`, or the path of a Newick file, gzipped or in a `.qza`.

        The points are the tips, from left to right. Names are kept as written, underscores too; a tip without
        one is "". Only the root needs no length. `negative_lengths="zero"` takes those as 0, where neighbour
        joining has written some.
        """
        from ..formats.newick import read_tree

        check_choice("negative_lengths", negative_lengths, ("raise", "zero"))
        parent, length, names = read_tree(newick, negative_lengths == "zero")
        return cls(parent, length, names=names)

    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        return self.grow(points, weights, rng)[0]

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        if len(points) != len(self.nodes):
            raise ValueError(
                f"the given tree has nodes for {len(self.nodes)} points, not {len(points)}; "
                "it needs a fixed support with a point for each, as Histograms and Phylogeny have"
            )
        return GivenForest(vars(self)), Placement(self.nodes[:, None].copy(), np.zeros(len(points)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GivenTree) and all(
            np.array_equal(value, vars(other)[field]) for field, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((len(self.parent), len(self.nodes)))

    def __repr__(self) -> str:
        return f"GivenTree({len(self.parent)} nodes, {len(self.nodes)} points)"
