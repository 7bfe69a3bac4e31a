"""Measure TSW's neighbours against the exact ones, through an index's own searches."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..backends.choice import is_exact
from ..core.ingestion import chunks
from ..core.options import check_count
from ..index import Index
from ..measures import Array
from ..spaces.space import checked_order
from .report import GOAL, Effort, Report, Trial

Progress = Callable[[Sequence[Any], str], Iterable[Any]]

_MULTIPLES = 1, 3, 10, 30, 100
"""The default numbers of candidates, as multiples of k."""

_EFFORTS = 0.5, 1, 2, 4, 8

_FULL_EFFORT = 1e12
"""At this effort an approximate back end scans every item."""

_TIED = 1e-9
"""Distances that differ by this share or less are ties."""


def compare(
    index: Index,
    queries: Any = None,
    *,
    k: int = 10,
    order: float = 1,
    sample: int = 100,
    candidates: Iterable[int] | None = None,
    slices: Iterable[int] | None = None,
    progress: Progress | None = None,
) -> Report:
    """How well TSW ranks the true neighbours of `queries` under the Wasserstein distance of `order`.

    Without `queries`, `sample` stored items are drawn, and each is left out of its own results. A query that
    is infinitely far from every item is not counted. Recall is given for each count of `candidates`.
    For each count of `slices` a copy of the index is refitted with that many trees, which takes as long as
    building it: by default a quarter of its own count, that count, and twice that. `slices=[]` tries none.
    `progress(steps, description)` wraps each long loop, as `tqdm` does. The index does not change.
    """
    check_count("k", k, 1)
    check_count("sample", sample, 1)
    counts = [k * multiple for multiple in _MULTIPLES] if candidates is None else list(candidates)
    if not counts:
        raise ValueError("candidates is empty; it needs at least one count")
    for count in counts:
        check_count("a count of candidates", count, k)
    index, order = index.copy(), checked_order(order)
    size = len(index) - (queries is None)
    if size < 1:
        raise ValueError(f"the index has {len(index)} items, which leaves a query no neighbour to compare")
    families, k = _families(index.trees, slices), min(int(k), size)
    study = _Study(k, order, sorted({min(int(count), size) for count in counts}), progress or _quietly)
    asked = _sampled(index, sample) if queries is None else _given(index, queries)
    truths = [_Truth(index, query, k, order) for query in study.progress(asked, "Exact neighbours")]
    truths = [truth for truth in truths if truth.size]
    if not truths:
        raise ValueError(f"none of the {len(asked)} queries is at a finite distance from an item")

    present, found = study.trial(index, truths)
    refits, helps = [], None
    for family in study.progress(families, "Other trees"):
        other = index.copy()
        other.refit(family)
        trial, own = study.trial(other, truths)
        refits.append(trial)
        if family == index.trees:
            gains = own - found
            helps = bool(gains.mean() > max(0.01, 2 * gains.std() / math.sqrt(len(gains))))
    efforts = {} if is_exact(index.backend) else study.efforts(index, [truth.query for truth in truths])
    return Report(
        **vars(present), order=order, k=k, items=len(index), refits=refits, refit_helps=helps, efforts=efforts
    )


def _quietly(steps: Sequence[Any], description: str) -> Sequence[Any]:
    return steps


def _families(family: Any, slices: Iterable[int] | None) -> list[Any]:
    if not hasattr(family, "slices"):
        if slices is not None and list(slices):
            raise ValueError(f"slices does not apply to {family!r}, which is one tree")
        return [family] if slices is None else []
    if slices is None:
        slices = sorted({max(1, family.slices // 4), family.slices, min(2 * family.slices, 4096)})
    return [replace(family, slices=count) for count in slices]


class _Query(NamedTuple):
    item: Any
    own: int | str | None = None
    """Its id, if it is a stored item."""

    def search(self, index: Index, k: int | None, **options: Any) -> dict[Any, float]:
        """The distance of each hit by id, nearest first."""
        hits = index.query(self.item, k and k + (self.own is not None), **options)
        others = [hit for hit in zip(hits.ids, hits.distances.tolist(), strict=True) if hit[0] != self.own]
        return dict(others[:k])


def _sampled(index: Index, count: int) -> list[_Query]:
    ids = index.ids
    chosen = np.random.default_rng(0).choice(len(ids), min(count, len(ids)), replace=False)
    return [_Query(index[ids[at]], ids[at]) for at in chosen]


def _given(index: Index, queries: Any) -> list[_Query]:
    items = [piece.items[0] for piece in chunks(index.space, queries, 1)]
    index.query_many(items, 1, only=[])  # a fault is named by its place in the batch
    return [_Query(item) for item in items]


class _Truth:
    """A query's exact neighbours, out to the farthest distance that has been asked about."""

    def __init__(self, index: Index, query: _Query, k: int, order: float) -> None:
        self.index, self.query, self.order = index, query, order
        self.known = self._exact(k + 1)
        distances = list(self.known.values())
        self.size = min(k, len(distances))
        self.last = distances[self.size - 1] if distances else 0.0
        if len(distances) > k and distances[k] <= self.last * (1 + _TIED):
            self.known = self._exact(None, radius=self.last * (1 + _TIED))

    def _exact(self, k: int | None, **options: Any) -> dict[Any, float]:
        return self.query.search(self.index, k, distance="wasserstein", order=self.order, **options)

    def rank(self, id: Any) -> int:
        """One more than the number of items that are nearer than this one."""
        if id not in self.known:
            radius = self._exact(1, only=[id])[id]
            self.known |= self._exact(None, radius=radius) | {id: radius}
        return 1 + sum(distance < self.known[id] * (1 - _TIED) for distance in self.known.values())

    def needs(self, ranking: Iterable[Any]) -> Array:
        """For each of the true k nearest, how much of `ranking` it takes to find it, or one tied with it."""
        distances = np.array([self.known.get(id, np.inf) for id in ranking])
        low, high = self.last * (1 - _TIED), self.last * (1 + _TIED)
        open_places = self.size - sum(distance < low for distance in self.known.values())
        tied = np.flatnonzero((distances >= low) & (distances <= high))[:open_places]
        places = np.concatenate([np.flatnonzero(distances < low), tied]) + 1.0
        return np.pad(places, (0, self.size - len(places)), constant_values=np.inf)


@dataclass(frozen=True)
class _Study:
    k: int
    order: float
    counts: list[int]
    progress: Progress

    def trial(self, index: Index, truths: list[_Truth]) -> tuple[Trial, Array]:
        """Judge the trees of `index`. Also gives each query's recall with k candidates."""
        ranks, needs, queries = [], [], [truth.query for truth in truths]
        full = {} if is_exact(index.backend) else {"effort": _FULL_EFFORT}
        for truth in self.progress(truths, "Ranks"):
            ranking = truth.query.search(index, self.counts[-1], **full)
            ranks.append(truth.rank(next(iter(ranking))))
            needs.append(truth.needs(ranking))
        every = np.concatenate(needs)
        recall = {count: float(np.mean(every <= count)) for count in self.counts}
        least = np.quantile(every, GOAL, method="inverted_cdf")
        enough = max(self.k, int(least)) if least < np.inf else None

        exact = {"distance": "wasserstein", "order": self.order}
        seconds = {"tsw": self._seconds(index, queries)}
        if enough:
            seconds["candidates"] = self._seconds(index, queries, candidates=enough, **exact)
        seconds["exact"] = self._seconds(index, queries, **exact)
        trial = Trial(repr(index.trees), np.array(ranks), recall, enough, seconds)
        return trial, np.array([np.mean(own <= self.k) for own in needs])

    def efforts(self, index: Index, queries: list[_Query]) -> dict[float, Effort]:
        """An item as near as TSW's k-th counts as found."""
        best = [
            query.search(index, self.k, effort=_FULL_EFFORT) for query in self.progress(queries, "Full scans")
        ]
        efforts = {}
        for effort in _EFFORTS:
            found = 0
            for query, true in zip(queries, best, strict=True):
                distances = np.array([*query.search(index, self.k, effort=effort).values()])
                found += int(np.sum(distances <= max(true.values()) * (1 + _TIED)))
            efforts[effort] = Effort(
                found / sum(map(len, best)), self._seconds(index, queries, effort=effort)
            )
        return efforts

    def _seconds(self, index: Index, queries: list[_Query], **options: Any) -> float:
        index.query(queries[0].item, self.k, **options)  # the first may compile, or read files
        start = time.perf_counter()
        for query in self.progress(queries, "Timing"):
            index.query(query.item, self.k, **options)
        return (time.perf_counter() - start) / len(queries)
