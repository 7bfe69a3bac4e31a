"""Measure TSW's neighbours against the exact ones, through an index's own searches."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..backends.choice import is_exact
from ..base.checks import whole_number
from ..base.progress import tracked
from ..base.threads import off_main_thread
from ..core.distances import Wasserstein
from ..core.ingestion import chunks
from ..core.queries import query, query_many
from ..core.request import TSW, Request
from ..core.state import State
from ..core.writer import Writer
from ..measures import Array
from ..spaces.space import checked_order
from ..storage.folder import PathLike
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
    state: State,
    spill: PathLike | None,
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
    k, sample, order = whole_number("k", k), whole_number("sample", sample), checked_order(order)
    counts = [k * multiple for multiple in _MULTIPLES] if candidates is None else list(candidates)
    if not counts:
        raise ValueError("candidates is empty; it needs at least one count")
    counts = [whole_number("a count of candidates", count, k) for count in counts]
    size = len(state) - (queries is None)
    if size < 1:
        raise ValueError(f"the index has {len(state)} items, which leaves a query no neighbour to compare")
    families, k = _families(state.family, slices), min(k, size)
    study = _Study(k, order, sorted({min(count, size) for count in counts}), progress or _tracked)
    asked = _sampled(state, sample) if queries is None else _given(state, queries)
    truths = [_Truth(state, own, k, order) for own in study.progress(asked, "Exact neighbours")]
    truths = [truth for truth in truths if truth.size]
    if not truths:
        raise ValueError(f"none of the {len(asked)} queries is at a finite distance from an item")

    present, found = study.trial(state, truths)
    refits, helps = [], None
    for family in study.progress(families, "Other trees"):
        writer = Writer(state, spill)
        off_main_thread(writer.refit, family)
        trial, own = study.trial(writer.state, truths)
        refits.append(trial)
        if family == state.family:
            gains = own - found
            helps = bool(gains.mean() > max(0.01, 2 * gains.std() / math.sqrt(len(gains))))
    efforts = {} if is_exact(state.backend) else study.efforts(state, [truth.query for truth in truths])
    return Report(
        **vars(present), order=order, k=k, items=len(state), refits=refits, refit_helps=helps, efforts=efforts
    )


def _tracked(steps: Sequence[Any], description: str) -> Iterable[Any]:
    return tracked(steps, description, "steps", len(steps))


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

    def search(self, state: State, request: Request) -> dict[Any, float]:
        """The distance of each hit by id, nearest first."""
        hits = query(state, self.item, request._replace(k=request.k and request.k + (self.own is not None)))
        others = [hit for hit in zip(hits.ids, hits.distances.tolist(), strict=True) if hit[0] != self.own]
        return dict(others[: request.k])


def _sampled(state: State, count: int) -> list[_Query]:
    ids = list(state.ids())
    chosen = np.random.default_rng(0).choice(len(ids), min(count, len(ids)), replace=False)
    return [_Query(state.item(ids[at]), ids[at]) for at in chosen]


def _given(state: State, queries: Any) -> list[_Query]:
    items = [chunk.items[0] for chunk in chunks(state.space, queries, 1)]
    query_many(state, items, Request(TSW, 1, only=set()))  # a fault is named by its position in the batch
    return [_Query(item) for item in items]


class _Truth:
    """A query's exact neighbours, out to the farthest distance that has been asked about."""

    def __init__(self, state: State, query: _Query, k: int, order: float) -> None:
        self.state, self.query, self.exact = state, query, Wasserstein(order)
        self.known = query.search(state, Request(self.exact, k + 1))
        distances = list(self.known.values())
        self.size = min(k, len(distances))
        self.last = distances[self.size - 1] if distances else 0.0
        if len(distances) > k and distances[k] <= self.last * (1 + _TIED):
            self.known = self._within(self.last * (1 + _TIED))

    def _within(self, radius: float) -> dict[Any, float]:
        return self.query.search(self.state, Request(self.exact, None, radii=np.array(radius)))

    def rank(self, id: Any) -> int:
        """One more than the number of items that are nearer than this one."""
        if id not in self.known:
            radius = self.query.search(self.state, Request(self.exact, 1, only={id}))[id]
            self.known |= self._within(radius) | {id: radius}
        return 1 + sum(distance < self.known[id] * (1 - _TIED) for distance in self.known.values())

    def needs(self, ranking: Iterable[Any]) -> Array:
        """For each of the true k nearest, how much of `ranking` it takes to find it, or one tied with it."""
        distances = np.array([self.known.get(id, np.inf) for id in ranking])
        low, high = self.last * (1 - _TIED), self.last * (1 + _TIED)
        lacking = self.size - sum(distance < low for distance in self.known.values())
        tied = np.flatnonzero((distances >= low) & (distances <= high))[:lacking]
        ranks = np.concatenate([np.flatnonzero(distances < low), tied]) + 1.0
        return np.pad(ranks, (0, self.size - len(ranks)), constant_values=np.inf)


@dataclass(frozen=True)
class _Study:
    k: int
    order: float
    counts: list[int]
    progress: Progress

    def trial(self, state: State, truths: list[_Truth]) -> tuple[Trial, Array]:
        """Judge the trees of `state`. Also gives each query's recall with k candidates."""
        ranks, needs, queries = [], [], [truth.query for truth in truths]
        full_scan = Request(TSW, self.counts[-1], effort=None if is_exact(state.backend) else _FULL_EFFORT)
        for truth in self.progress(truths, "Ranks"):
            ranking = truth.query.search(state, full_scan)
            ranks.append(truth.rank(next(iter(ranking))))
            needs.append(truth.needs(ranking))
        every = np.concatenate(needs)
        recall = {count: float(np.mean(every <= count)) for count in self.counts}
        least = np.quantile(every, GOAL, method="inverted_cdf")
        enough = max(self.k, int(least)) if least < np.inf else None

        seconds = {"tsw": self._seconds(state, queries, Request(TSW, self.k))}
        if enough:
            seconds["candidates"] = self._seconds(
                state, queries, Request(Wasserstein(self.order, enough), self.k)
            )
        seconds["exact"] = self._seconds(state, queries, Request(Wasserstein(self.order), self.k))
        trial = Trial(repr(state.family), np.array(ranks), recall, enough, seconds)
        return trial, np.array([np.mean(own <= self.k) for own in needs])

    def efforts(self, state: State, queries: list[_Query]) -> dict[float, Effort]:
        """An item as near as TSW's k-th counts as found."""
        full_scan = Request(TSW, self.k, effort=_FULL_EFFORT)
        best = [own.search(state, full_scan) for own in self.progress(queries, "Full scans")]
        efforts = {}
        for effort in _EFFORTS:
            request, found = Request(TSW, self.k, effort=float(effort)), 0
            for own, true in zip(queries, best, strict=True):
                distances = np.array([*own.search(state, request).values()])
                found += int(np.sum(distances <= max(true.values()) * (1 + _TIED)))
            efforts[effort] = Effort(found / sum(map(len, best)), self._seconds(state, queries, request))
        return efforts

    def _seconds(self, state: State, queries: list[_Query], request: Request) -> float:
        query(state, queries[0].item, request)  # the first may compile, or read files
        start = time.perf_counter()
        for own in self.progress(queries, "Timing"):
            query(state, own.item, request)
        return (time.perf_counter() - start) / len(queries)
