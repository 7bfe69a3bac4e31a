"""What an index needs of its trees."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from ..base.rows import Rows
from ..measures import Array, Measures
from ..storage import Parts


class Embedding(ABC):
    """φ(μ) = (length_e · μ(below e) / n) over the edges e of n trees, so that TSW(μ, ν) = ‖φ(μ) − φ(ν)‖₁.

    It is immutable, and a measure's row does not depend on the batch that it comes in.
    """

    has_cells: ClassVar[bool] = False
    """Do nearby points share a cell of the trees? Then items can drift, and `coarseness` tells how far."""

    has_slow_rows = False
    """Are rows sparse, smaller than their measures and slow to compute? Then a segment stores them."""

    @abstractmethod
    def rows(self, measures: Measures) -> Rows:
        """φ of each measure."""

    @abstractmethod
    def parts(self) -> Parts:
        """What `factory.load` needs. Bundles that did not change are the same objects."""

    @abstractmethod
    def distances(self, rows: Rows, stored: Measures, queries: Array, items: Array) -> Array:
        """For each i, the distance from row `queries[i]` of `rows` to item `items[i]` of `stored`."""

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

        The trees cannot tell where in its cell a point is.
        """
        raise NotImplementedError("only an embedding that `has_cells` has a coarseness")

    def covering(self, extra: Array | None) -> "Embedding":
        """An embedding that also takes the `extra` vectors of a domain, each in a further column."""
        return self

    def kept(self) -> "Embedding":
        """The embedding for `OpenVocabulary.kept`."""
        return self

    def pruned(self, rows: Array) -> "Embedding":
        """The embedding for `OpenVocabulary.pruned`. No distance between measures on those `rows` changes."""
        return self
