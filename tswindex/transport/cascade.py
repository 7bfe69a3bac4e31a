"""Exact search: prune by lower bounds, from cheap to tight, and solve what is left.

The threshold is the k-th least distance so far. An item is passed over only if a lower bound on its distance
is above that, so the result is that of solving every item. This is the "prefetch and prune" of Kusner, Sun,
Kolkin and Weinberger, From Word Embeddings to Document Distances (2015), with more bounds.
"""

from collections.abc import Sequence

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.rounding import SLACK
from ..base.threads import LONG, in_this_thread
from ..measures import Array
from .metric import PairBound, Query, Scan, SegmentView

SPARE_CANDIDATES = 10
"""The first threshold comes from k candidates and this many more, in whichever segments they are."""

_FIRST_CHUNK, _CHUNK_POINTS = 128, 20_000
"""Items are bounded in chunks, under one threshold each. These grow as it levels off, to so many points."""

_STRIDE = 8
"""A sample has one item in so many."""

_CALL = 512
"""A call of the solver takes about as long as solving so many costs, so smaller pairs go in batches."""


class Cascade:
    """One query's search. It fills the heap of `distances` and `positions`."""

    def __init__(self, query: Query, distances: Array, positions: Array) -> None:
        self._query, self._distances, self._positions = query, distances, positions
        bounds = query.metric.bounds(query)
        self._scans = [bound for bound in bounds if isinstance(bound, Scan)]
        self._pair_bounds = [bound for bound in bounds if isinstance(bound, PairBound)]
        self._chunk = _FIRST_CHUNK
        self.stages = dict.fromkeys([*(bound.name for bound in bounds), "stopped early", "solved"], 0)
        """How many items each bound has ruled out, and how many went to the solver."""

    def search_among(self, segments: Sequence[SegmentView], candidates: Array) -> None:
        """Search the items at the positions `candidates`, which come likeliest first."""
        head = len(self._distances) + SPARE_CANDIDATES
        for part in (candidates[:head], candidates[head:]) if len(candidates) > head else (candidates,):
            for segment in segments:
                items = _items_at(part, segment)
                self._search(segment, items, np.zeros(len(items)))

    def search_rest(self, segments: Sequence[SegmentView], skipped: Array) -> None:
        """Search every allowed item but those at the positions `skipped`."""
        for segment in segments:
            allowed = segment.allowed.copy()
            allowed[_items_at(skipped, segment)] = False
            if count := int(np.count_nonzero(allowed)):
                items, bounds = self._scan(segment._replace(allowed=allowed))
                for part in self._parts(bounds, count):
                    self._search(segment, items[part], bounds[part])

    def _parts(self, bounds: Array, allowed: int) -> Sequence[Array]:
        """The places of `bounds` in one or two parts, each least first.

        If the scans ruled out none of the `allowed` items, the nearest may come last, as for a far query.
        An even sample then goes first, to lower the threshold.
        """
        ascending = bounds.argsort()
        if len(bounds) <= _FIRST_CHUNK or len(bounds) < allowed or self._threshold() == np.inf:
            return (ascending,)
        return ascending[::_STRIDE], np.delete(ascending, np.s_[::_STRIDE])

    def _threshold(self) -> float:
        return self._distances[0] * SLACK

    def _scan(self, segment: SegmentView) -> tuple[Array, Array]:
        """The items that no scan rules out, and the greatest bound of each."""
        items, bounds = None, None
        for scan in self._scans:
            if scan.name not in segment.summaries:
                segment.summaries[scan.name] = scan.summarise(self._query.metric, segment.measures)
            if items is not None:
                segment.allowed[:] = False
                segment.allowed[items] = True
            left, found = scan.within(self._query, segment, self._threshold())
            self.stages[scan.name] += int(np.count_nonzero(segment.allowed)) - len(left)
            if items is not None and bounds is not None:
                found = np.maximum(found, bounds[items.searchsorted(left)])
            items, bounds = left, found
        assert items is not None and bounds is not None, "a metric has at least one scan"
        return items, bounds

    def _search(self, segment: SegmentView, items: Array, bounds: Array) -> None:
        """Prune or solve `items`, whose `bounds` ascend."""
        most = 1 + _CHUNK_POINTS * len(segment.measures) // (len(segment.measures.weights) + 1)
        start = 0
        while start < len(items) and bounds[start] <= self._threshold():
            if self._must_solve(len(items) - start):
                stop, pair_bounds = start + self._vacancies(), []
            else:
                within = int(bounds.searchsorted(self._threshold(), "right"))
                stop, pair_bounds = min(start + min(self._chunk, most), within), self._pair_bounds
                self._chunk *= 4 if stop - start == self._chunk else 1
            self._prune_or_solve(segment, items[start:stop], bounds[start:stop], pair_bounds)
            start = stop
        self.stages[self._scans[-1].name] += max(len(items) - start, 0)

    def _vacancies(self) -> int:
        return len(self._distances) - self.stages["solved"]

    def _must_solve(self, waiting: int) -> bool:
        """Whether there is no threshold yet, and bounds could not even choose which items to solve first."""
        return self._distances[0] == np.inf and (
            waiting <= self._vacancies() or all(bound.needs_threshold for bound in self._pair_bounds)
        )

    def _prune_or_solve(
        self, segment: SegmentView, items: Array, bounds: Array, pair_bounds: Sequence[PairBound]
    ) -> None:
        stage, threshold = self._scans[-1].name, self._threshold()
        for bound in pair_bounds:
            if len(items) and (0 < threshold < np.inf or not bound.needs_threshold):
                found = in_this_thread(bound.compute, self._query, segment, items, threshold)
                stage, before = bound.name, len(items)
                items, bounds = _ascending_within(items, bounds, found, threshold)
                self.stages[stage] += before - len(items)
        self.stages[stage] += len(items) - self._solve(segment, items, bounds)

    def _solve(self, segment: SegmentView, items: Array, bounds: Array) -> int:
        """Solve `items` for as long as their `bounds` are within the threshold, and count those.

        Batches grow with the solves so far, since each is less likely to lower the threshold.
        """
        query, stored, start = self._query, segment.measures, 0
        costs = 1 + len(query.measure.weights) * len(stored.weights) // len(stored)
        usual, most = 1 + max(len(self._distances) // 16, _CALL // costs), 1 + LONG // costs
        while start < len(items) and bounds[start] <= (threshold := self._threshold()):
            within = int(bounds.searchsorted(threshold, "right"))
            begun = self.stages["solved"] + self.stages["stopped early"] - len(self._distances)
            size = min(max(self._vacancies(), usual, begun // 4), most, within - start)
            batch = items[start : start + size]
            found = in_this_thread(query.metric.solve, query, stored, batch, threshold)
            solved = _push(self._distances, self._positions, found, batch, segment.start)
            self.stages["solved"] += solved
            self.stages["stopped early"] += len(batch) - solved
            start += len(batch)
        return start


def _items_at(positions: Array, segment: SegmentView) -> Array:
    """The items of `segment` among those at `positions`."""
    items = positions - segment.start
    return items[(items >= 0) & (items < len(segment.allowed))]


def _ascending_within(items: Array, bounds: Array, found: Array, threshold: float) -> tuple[Array, Array]:
    """The `items` whose greater bound is within `threshold`, and those bounds, least first."""
    bounds = np.fmax(bounds, found)
    near = (bounds <= threshold).nonzero()[0]
    near = near[bounds[near].argsort()]
    return items[near], bounds[near]


@jit(allocates=False)
def _push(distances: Array, positions: Array, found: Array, items: Array, start: int) -> int:
    """Push the distances `found` for `items` into a heap, and count the finite ones."""
    finite = 0
    for at in range(len(items)):
        topk.push(distances, positions, found[at], start + items[at])
        finite += found[at] < np.inf
    return finite
