"""What an index needs of its trees."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from ..base.rows import Rows
from ..base.topk import Top
from ..measures import Array, Measures
from ..storage import Parts


class Embedding(ABC):
    """φ(μ) = (length_e · μ(below e) / n) over the edges e of n trees, so that TSW(μ, ν) = ‖φ(μ) − φ(ν)‖₁.

    It is immutable, and a measure's row does not depend on the batch that it comes in.
    """

    has_cells: ClassVar[bool] = True
    """Do nearby points share a place in the trees? Then items can drift away from them."""

    @abstractmethod
    def rows(self, measures: Measures) -> Rows:
        """φ of each measure."""

    @abstractmethod
    def parts(self) -> Parts:
        """What `Space.load_embedding` needs. Bundles that did not change are the same objects."""

    @abstractmethod
    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        """Push into `top` the exact distances from the queries' `rows` to some `stored` items.

        `found` is the offsets, items and lower bounds that a `Recheck` takes. Item i is at `start + i`.
        """

    @abstractmethod
    def restricted(self, stored: Iterable[Measures], vectors: Array | None) -> "Embedding":
        """An embedding with the same distances among the `stored` items, that holds no trace of any other.

        Only the lengths of edges remain of those. `vectors` are the rows of the vocabulary, if there is one.
        """

    def groups(self, measures: Measures) -> Array | None:
        """An int64 for each measure, or None if all are 0. Different groups are infinitely far apart."""
        return None

    def coarseness(self, measures: Measures) -> Array:
        """For each measure, the mean size of the cells that hold its points, over its own radius.

        The trees cannot tell where in its cell a point is. It is 0 unless it `has_cells`.
        """
        return np.zeros(len(measures))

    def covering(self, extra: Array | None) -> "Embedding":
        """An embedding that also takes the `Support.extra` rows of a vocabulary, each in a further column."""
        return self

    def kept(self) -> "Embedding":
        """The embedding for `Support.kept`."""
        return self

    def pruned(self, rows: Array) -> "Embedding":
        """The embedding for `Support.pruned`. No distance between measures on those `rows` changes."""
        return self
