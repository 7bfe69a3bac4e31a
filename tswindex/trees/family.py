"""What a family of trees provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..base.checks import whole_number
from ..measures import Array
from .tree import Tree


class Placement(NamedTuple):
    """Where N points are attached to n trees."""

    attachments: Array
    """(N, n) int32: the node of each tree that a point hangs from."""
    leaves: Array
    """(N,) float64: the mean over the trees of the length of a point's own edge; 0 if it is its node."""

    def fits(self, forest: "Forest", size: int) -> bool:
        """Whether these arrays, which may come from a file, place `size` points in `forest`."""
        return bool(
            (self.attachments.dtype, self.attachments.shape) == (np.int32, (size, forest.count))
            and (self.leaves.dtype, self.leaves.shape) == (np.float64, (size,))
            and self.attachments.view(np.uint32).max(initial=0) < len(forest.tree)
            and (np.isfinite(self.leaves) & (self.leaves >= 0)).all()
        )


class Forest(ABC):
    """Grown trees, with a rule that attaches any point to them."""

    tree: Tree
    """All the trees in one pair of arrays, with their true edge lengths."""
    count: int
    """How many trees there are."""

    @abstractmethod
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        """Take the `arrays` of another forest. They may come from a file: check what kernels index with."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Everything that defines this forest."""

    @abstractmethod
    def place(self, points: Array) -> Placement:
        """Place (N, d) `points`. One that the forest was not grown on gets a leaf of positive length."""

    @abstractmethod
    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple["Forest", Array]:
        """The forest of some `nodes` from `Tree.above`, and the new number of each old node.

        Its edges keep their lengths. It holds no position but those that follow from these placed `points`.
        """


@dataclass(frozen=True)
class Family(ABC):
    """The settings of a kind of tree. Fields are plain JSON values, since an index saves them."""

    name: ClassVar[str]

    def _check_count(self, setting: str, least: int = 1, most: int = 4096) -> None:
        """For `__post_init__`: a field must be a whole number, and becomes a plain int."""
        vars(self)[setting] = whole_number(setting, getattr(self, setting), least, most)


@dataclass(frozen=True)
class ForestFamily(Family):
    """A family whose trees put each point on one node."""

    forest: ClassVar[type[Forest]]

    @abstractmethod
    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        """Grow trees on (N, d) `points`, N >= 1, with `weights` >= 0."""

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        """The trees, and the placement of the points that they were grown on."""
        forest = self.grow_unplaced(points, weights, rng)
        return forest, forest.place(points)


def rounded_up(values: Any, bits: int = 5) -> Any:
    """To so many significant bits. Trees outlive the items that they were grown on, so hold no exact size."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.ceil(fractions * 2**bits), exponents - bits)
