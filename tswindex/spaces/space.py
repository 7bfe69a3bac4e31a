"""What an index needs to know about one kind of item."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..base.threads import in_this_thread, interruptibly
from ..embedding.embedding import Embedding
from ..errors import ItemError
from ..measures import Array, Measures, as_float
from ..storage import Parts, Spool
from ..transport.metric import Metric
from ..trees.family import Family


class Support:
    """What an index has learnt about points from its items. It is immutable: reading items gives another."""

    extra: Array | None = None
    """The vectors of words that were read but are not stored. Their rows follow the stored ones."""

    def __init__(self, traits: Mapping[str, Any]) -> None:
        self.traits = traits
        """Plain JSON values, such as the dimension."""

    def parts(self) -> Parts:
        """What `Space.support` needs beside the traits."""
        return {}

    def kept(self, spool: Spool | None = None) -> "Support":
        """This support with its `extra` rows stored. Only the one writer of an index calls it."""
        return self

    def pruned(self, stored: Iterable[Measures]) -> "tuple[Support, Array | None]":
        """This support with only the words of the `stored` items, and the old row of each, or None.

        Their order depends on those items alone.
        """
        return self, None


@dataclass(slots=True)
class Batch:
    """Checked items."""

    measures: Measures
    support: Support
    """What the points of `measures` refer to."""
    skipped: Sequence[int] = ()
    """The positions of the empty items, which `measures` leaves out."""
    dropped: Sequence[Sequence[str]] | None = None
    """For each measure, the words that had no vector."""


class Move(NamedTuple):
    """`mass` goes from `source` to `target`, and adds `cost` = mass · distance^order to W^order."""

    source: Any
    target: Any
    mass: float
    cost: float


class Space(ABC):
    """A kind of item. It is immutable, so one space serves many indexes."""

    name: ClassVar[str]

    @abstractmethod
    def read(self, items: Any, support: Support, skip_empty: bool = False) -> Batch:
        """Check a batch of items, or raise `ItemError`. `support` may itself come from a `read`."""

    def split(self, items: Any) -> Any:
        """A batch as something that has `shape` or `len`, and slices; or else as an iterator."""
        check_batch(items)
        return items if isinstance(items, list | tuple | np.ndarray) else iter(items)

    @abstractmethod
    def item(self, measure: Measures, support: Support) -> Any:
        """A batch of one measure as an item that `read` takes."""

    @abstractmethod
    def labels(self, points: Array, support: Support) -> list[Any]:
        """What users call each of the `points` of a measure."""

    @abstractmethod
    def metric(self, support: Support) -> Metric:
        """The ground distance. It is asked for at each search, so it must be cheap to make."""

    @abstractmethod
    def default_trees(self, measures: Measures, support: Support) -> Family:
        """The best family for items like these."""

    @abstractmethod
    def grow(
        self, family: Family, measures: Measures, support: Support, rng: np.random.Generator
    ) -> Embedding:
        """Grow trees on one or more `measures`. They cover all of `support`, which has no `extra`."""

    @abstractmethod
    def save(self) -> tuple[dict[str, Any], Parts]:
        """The settings as plain JSON values, and the arrays. Bundles are the same objects at each call."""

    @classmethod
    @abstractmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        """The space that gave these. Like the next three methods, it raises `ValueError` for unsound ones."""

    def support(self, traits: Mapping[str, Any], parts: Parts) -> Support:
        """The support that gave these; that of an empty index if both are empty."""
        return Support(traits)

    @abstractmethod
    def load_embedding(self, family: Family, support: Support, parts: Parts) -> Embedding:
        """The embedding that gave these `parts`."""

    @abstractmethod
    def check(self, measures: Measures, support: Support) -> None:
        """Check that kernels can safely take the points of stored `measures`, whose offsets are sound."""

    def vectors(self, support: Support) -> Array | None:
        """The stored rows of the vocabulary, if points are such rows."""
        return None

    def pruned(self, before: Support, after: Support, erasing: bool) -> "Space":
        """This space once `Support.pruned` has dropped words. If `erasing`, it forgets all that ever were."""
        return self

    def anonymised(self, sample: Measures, support: Support, rng: np.random.Generator) -> Batch:
        """What to grow trees on for a `sample` that is not stored, and so can never be deleted."""
        return Batch(sample, support)

    def columns(self, embedding: Embedding, support: Support) -> int:
        """The most columns that `Index.embed` can give."""
        return embedding.rows(self.read([], support).measures).width

    def extra_columns(self, support: Support) -> tuple[Array, int]:
        """A column for each of the `extra` words, the same in every call; and how many there can be."""
        return np.empty(0, np.int32), 0

    def wasserstein(self, a: Any, b: Any, *, order: float = 1) -> float:
        """The exact distance W_p(a, b) = (min over plans of Σ mass · distance^p)^(1/p), for p = `order`."""
        first, second, support = self._pair(a, b)
        costs = len(first.weights) * len(second.weights)
        return float(interruptibly(costs, self.metric(support).distance, first, second, checked_order(order)))

    def explain(self, a: Any, b: Any, *, order: float = 1) -> list[Move]:
        """An optimal plan from `a` to `b`, the costliest move first. The diagonal is called None."""
        first, second, support = self._pair(a, b)
        pairs = len(first.weights) * len(second.weights)
        plan = interruptibly(pairs, self.metric(support).plan, first, second, checked_order(order))
        sources, targets = ([*self.labels(side.points, support), None] for side in (first, second))
        costs = plan.masses * plan.lengths**order
        return [
            Move(sources[plan.sources[i]], targets[plan.targets[i]], float(plan.masses[i]), float(costs[i]))
            for i in np.argsort(-costs, kind="stable")
        ]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _pair(self, a: Any, b: Any) -> tuple[Measures, Measures, Support]:
        try:
            batch = in_this_thread(self.read, [a, b], self.support({}, {}))
        except ItemError as error:
            raise ItemError(error.position, error.reason, "ab"[error.position]) from None
        return batch.measures.span(0, 1), batch.measures.span(1, 2), batch.support


def check_batch(items: Any) -> None:
    """Refuse what would iterate over letters, keys or the names of columns, or not at all."""
    if hasattr(items, "columns"):
        raise TypeError(
            "a batch of items is expected, not a data frame; give the column that holds the items, "
            "or put the frame in a list if it is one item"
        )
    if isinstance(items, str | bytes | Mapping) or not np.iterable(items):
        raise TypeError(f"a batch of items is expected, not one {type(items).__name__}; put it in a list")


def checked_order(order: Any) -> float:
    if not isinstance(order, Real) or isinstance(order, bool) or not 1 <= as_float(order) < np.inf:
        raise ValueError(f"order is {order!r}; it must be a finite number >= 1")
    return float(order)
