"""What an index needs of its trees."""

from abc import ABC, abstractmethod

from ..measures import Array, Measures
from ..rows import Rows, SparseRows
from ..storage import Parts
from ..topk import Top


class Embedding(ABC):
    """φ(μ) = (length_e · μ(below e) / n) over the edges e of n trees, so that TSW(μ, ν) = ‖φ(μ) − φ(ν)‖₁.

    It is immutable, and a measure's row does not depend on the batch that it comes in.
    """

    @abstractmethod
    def rows(self, measures: Measures) -> Rows:
        """φ of each measure."""

    def public_rows(self, measures: Measures) -> SparseRows:
        """`rows` at a width that does not depend on `measures`. A column may repeat: its values add up."""
        return self.rows(measures).sparse()

    @abstractmethod
    def parts(self) -> Parts:
        """What `Space.load_embedding` needs. Bundles that did not change are the same objects."""

    @abstractmethod
    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        """Push into `top` the exact distances from the queries' `rows` to some `stored` items.

        `found` is the offsets, items and lower bounds that a `Recheck` takes. Item i is at `start + i`.
        """

    def groups(self, measures: Measures) -> Array | None:
        """An int64 for each measure, or None if all are 0. Different groups are infinitely far apart."""
        return None

    def covering(self, extra: Array | None) -> "Embedding":
        """An embedding that also takes the `Support.extra` rows of a vocabulary, each in a further column."""
        return self

    def kept(self) -> "Embedding":
        """The embedding for `Support.kept`."""
        return self

    def pruned(self, used: Array) -> "Embedding":
        """The embedding for `Support.pruned`. No distance between measures on the `used` rows changes."""
        return self
