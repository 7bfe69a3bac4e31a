"""The distances that a request can name. Each knows how to find the nearest stored items."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..base.topk import Neighbours
from ..measures import Array
from ..spaces.space import Batch
from ..transport.cascade import SPARE_CANDIDATES
from . import pairwise
from .state import State
from .tsw_search import tsw_nearest
from .wasserstein_search import wasserstein_nearest

_SUMMARY = 8
"""The work for each stored number that an exact search must first summarise."""

_BOUNDS = 4096
"""The work for each point of an exact query, since items are bounded many at a time."""

_SCANNED = 1024
"""A scan weighs so many pairs of a query's point and a stored number in one unit of work."""

Found = tuple[Sequence[Neighbours], Sequence[dict[str, int]]]
"""For each query, its nearest items; and its `Hits.stages`, if the search has any."""


class Search(NamedTuple):
    """A request as it applies to one state, and to the queries from position `start` of a user's batch."""

    state: State
    queries: Batch
    start: int
    allowed: list[Array]
    """For each segment, whether each of its items may be a hit."""
    k: int
    """At most the number of allowed items."""
    radii: Array | None
    effort: float


class Distance(ABC):
    """A ranking of stored items for a query. It need not be symmetric. It is immutable, and pickles."""

    queries_a_task: ClassVar[int]
    """The most queries that a thread takes at a time."""

    candidates: int | None = None
    """If given, only so many of TSW's nearest may be hits."""

    @abstractmethod
    def nearest(self, search: Search) -> Found:
        """The `search.k` >= 1 nearest of each query."""

    def work(self, search: Search) -> int:
        """The longest compiled step of `nearest`, in the unit of `interruptibly`. Here, the re-rank."""
        work, count = len(search.queries.measures.weights), self.candidates or search.k
        for live in search.state.segments:
            work += live.segment.numbers * min(count, live.size) // live.size
        return work


class TreeSliced(Distance):
    """TSW(μ, ν) = ‖φ(μ) − φ(ν)‖₁ on the trees of the index."""

    queries_a_task = 64

    def nearest(self, search: Search) -> Found:
        return _tree_sliced(search, search.k, search.radii), ()

    def matrix(self, state: State, a: Any, b: Any) -> Array:
        return pairwise.tsw_matrix(state, a, b)


@dataclass(frozen=True)
class Wasserstein(Distance):
    """W_p(μ, ν) = (min over plans of Σ mass · distance^p)^(1/p), for p = `order`."""

    order: float
    candidates: int | None = None

    queries_a_task = 8

    def nearest(self, search: Search) -> Found:
        """TSW's nearest are solved first, which gives the threshold for the bounds on all other items."""
        count = sum(map(np.count_nonzero, search.allowed))
        if self.candidates:
            first = _tree_sliced(search, min(self.candidates, count))
            return self.solve(search, [own.positions for own in first], None)
        if search.k < count:
            first = _tree_sliced(search, search.k + SPARE_CANDIDATES, rough=True)
            positions = [own.positions for own in first]
        else:  # every item is a hit, so there is no threshold to find
            positions = [np.empty(0, np.int64)] * len(search.queries.measures)
        return self.solve(search, positions, positions)

    def solve(self, search: Search, first: Sequence[Array], skipped: Sequence[Array] | None) -> Found:
        """Search each query's `first` positions; then, unless `skipped` is None, all but those."""
        metric, queries = search.state.space.metric(search.queries.domain), search.queries.measures
        return wasserstein_nearest(
            metric,
            self.order,
            queries,
            search.state.layout.segments,
            search.allowed,
            search.k,
            search.radii,
            first,
            skipped,
        )

    def work(self, search: Search) -> int:
        """Solves do not count, since each is itself run `interruptibly`."""
        points = len(search.queries.measures.weights)
        work = super().work(search) + points * _BOUNDS
        for segment in () if self.candidates else search.state.layout.segments:
            stored = segment.measures.points.size
            work += stored * points // _SCANNED if segment.summary else stored * _SUMMARY
        return work

    def matrix(self, state: State, a: Any, b: Any) -> Array:
        return pairwise.exact_matrix(state, a, b, self.order)


def _tree_sliced(search: Search, k: int, radii: Array | None = None, rough: bool = False) -> list[Neighbours]:
    embedding, queries = search.state.covering(search.queries.domain), search.queries.measures
    return tsw_nearest(
        embedding, queries, search.state.layout.segments, search.allowed, k, radii, search.effort, rough
    )
