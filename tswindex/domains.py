"""Where the points of an index's measures lie: at coordinates, or on the rows of a vocabulary."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from .base.checks import whole_number
from .base.names import Names
from .measures import Array, Measures
from .storage import Parts, Spool

LARGEST = 1e100
"""The greatest size of a finite coordinate, so that sums of squares stay in range."""


class Domain(ABC):
    """What an index has learnt about points from its items. It is immutable: reading items gives another."""

    traits: Mapping[str, Any] = {}
    """Plain JSON values, such as the dimension."""

    names: Names | None = None
    """Of the coordinates or the bins, once an item has given them."""

    def parts(self) -> Parts:
        """What `Space.load_domain` needs beside the traits."""
        return {}

    @abstractmethod
    def check(self, measures: Measures) -> None:
        """Raise `ValueError` unless kernels can safely take stored `measures`, whose offsets are sound."""


class Coordinates(Domain):
    """Points are float64 coordinates in `dimension` axes. That is 0 until the first item fixes it."""

    signed: ClassVar[bool] = False
    """Are they points of diagrams, which each count against their projection on the diagonal?"""

    def __init__(self, dimension: int | None = None, names: Sequence[str] | None = None) -> None:
        self.dimension = 0 if dimension is None else whole_number("the dimension", dimension)
        self.names = _checked_names(names, self.dimension)
        traits = {"dimension": self.dimension, "names": self.names}
        self.traits = {name: value for name, value in traits.items() if value}

    def check(self, measures: Measures) -> None:
        check_columns(measures, self.dimension)
        sound = -LARGEST <= measures.points.min(initial=0) <= measures.points.max(initial=0) <= LARGEST
        if not sound or not np.diff(measures.offsets).all():
            raise ValueError("a stored cloud is empty or has a point that is not finite")


class VocabularyDomain(Domain):
    """Points are int32 rows of a table of `size` vectors, in ascending order within an item."""

    size: int

    @abstractmethod
    def table(self) -> Array:
        """The vectors, which trees are grown on. The first call may read them from a file."""

    def check(self, measures: Measures) -> None:
        rows = measures.points
        if not (
            (rows.dtype, rows.ndim) == (np.int32, 1)
            and rows.min(initial=0) >= 0
            and rows.max(initial=-1) < self.size
            and holds_within_items(rows[:-1] < rows[1:], measures.offsets)
        ):
            raise ValueError(f"the points of an item are not ascending rows of a vocabulary of {self.size:,}")


class ClosedVocabulary(VocabularyDomain):
    """Rows that the space fixes, such as the bins of histograms."""

    def __init__(self, vectors: Array, names: Sequence[str] | None = None) -> None:
        self._vectors, self.size = vectors, len(vectors)
        self.names = _checked_names(names, self.size)
        self.traits = {"names": self.names} if self.names else {}

    def table(self) -> Array:
        return self._vectors


class OpenVocabulary(VocabularyDomain):
    """Words, which an index gains from its items and loses when the last item that used them is erased."""

    extra: Array | None = None
    """The vectors of words that were read but are not stored. Their rows follow the stored ones."""

    @abstractmethod
    def kept(self, spool: Spool | None = None) -> "OpenVocabulary":
        """This vocabulary with its `extra` rows stored. Only the one writer of an index calls it."""

    @abstractmethod
    def pruned(self, stored: Iterable[Measures]) -> "tuple[OpenVocabulary, Array]":
        """This vocabulary with only the words of the `stored` items, and the old row of each.

        Their order depends on those items alone.
        """


def _checked_names(names: Sequence[str] | None, count: int) -> Names | None:
    if names is not None and (len(names) != count or not all(isinstance(name, str) for name in names)):
        raise ValueError(f"the names are {names!r:.80}; they must be {count} strings")
    return None if names is None else tuple(names)


def extra_vectors(domain: Domain) -> Array | None:
    """`OpenVocabulary.extra`; no other domain has any."""
    return domain.extra if isinstance(domain, OpenVocabulary) else None


def check_columns(measures: Measures, columns: int) -> None:
    """Check that stored `measures` have float64 points with so many `columns`."""
    points = measures.points
    if points.dtype != np.float64 or points.shape != (len(measures.weights), columns):
        raise ValueError(
            f"the stored points are {points.dtype} of shape {points.shape}, not {columns} floats each"
        )


def holds_within_items(pairs: Array, offsets: Array) -> bool:
    """Whether `pairs`, a bool for each point and the next, is true wherever both are of one item."""
    holds = np.ones(offsets[-1] + 1, bool)
    holds[1:-1] = pairs
    holds[offsets] = True
    return bool(holds.all())
