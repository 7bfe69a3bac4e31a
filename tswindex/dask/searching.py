"""A search of all shards, whose merged answers are those of a single index."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..base.threads import thread_limit
from ..core.distances import Found, Search, Wasserstein
from ..core.queries import query_many
from ..core.records import Id
from ..core.request import TSW, Request
from ..core.wasserstein_search import SPARE_CANDIDATES
from ..hits import Hits
from ..measures import Array, offsets_of
from .cluster import Shards
from .sealing import Work, sealed
from .shard import Shard, worker_threads

_MARGIN = 1 + 1e-9
"""A search rounds to its radius what is just beyond it. So the shared one lies past every true hit."""


@dataclass(frozen=True)
class Answers:
    """Hits for all queries, laid end to end, which is far quicker to send."""

    queries: Array
    distances: Array
    sequence: Array
    ids: list[Id]
    metadata: list[Any]
    dropped: list[Sequence[str]]
    stages: list[Mapping[str, int]]


def search(shards: Shards, items: Any, request: Request, threads: int | None) -> list[Hits]:
    answer, distance = sealed(partial(_answers, items, threads)), request.distance
    if len(shards) > 1 and isinstance(distance, Wasserstein):
        if distance.candidates:
            return _merged(_among_candidates(shards, answer, request, distance), request.k)
        if request.k:
            return _merged(_in_two_rounds(shards, answer, request, distance, request.k), request.k)
    return _merged(shards.ask(partial(answer, request)), request.k)


def _answers(items: Any, threads: int | None, request: Request, shard: Shard) -> Answers:
    with thread_limit(worker_threads(threads)):
        found = query_many(shard.state, items, request)
    ids = [name for hits in found for name in hits.ids]
    return Answers(
        np.arange(len(found)).repeat([len(hits) for hits in found]),
        np.concatenate([np.empty(0), *(hits.distances for hits in found)]),
        np.fromiter(map(shard.find(ids).__getitem__, ids), np.int64),
        ids,
        [value for hits in found for value in hits.metadata],
        [hits.dropped for hits in found],
        [hits.stages for hits in found],
    )


def _in_two_rounds(
    shards: Shards, answer: Work, request: Request, exact: Wasserstein, k: int
) -> list[Answers]:
    """The k-th true distance among TSW's nearest in all shards is the threshold for the other items."""
    share = -(-(k + SPARE_CANDIDATES) // len(shards))
    first = shards.ask(
        partial(answer, request._replace(distance=Wasserstein(exact.order, share), k=min(k, share)))
    )
    distances = np.concatenate([own.distances for own in first])
    limits = [distances[best[-1]] * _MARGIN if len(best) == k else np.inf for best in _ranked(first, k)]
    bounded = request._replace(radii=np.minimum(limits, np.inf if request.radii is None else request.radii))
    rest = sealed(partial(_second_round, answer, bounded, exact))
    return first + shards.ask([partial(rest, own.queries, own.sequence) for own in first])


def _among_candidates(shards: Shards, answer: Work, request: Request, exact: Wasserstein) -> list[Answers]:
    """The candidates are TSW's nearest in the whole index, so they are found before any is solved."""
    first = shards.ask(partial(answer, request._replace(distance=TSW, k=exact.candidates, radii=None)))
    offsets = offsets_of([len(own.ids) for own in first])
    chosen = np.zeros(offsets[-1], bool)
    for best in _ranked(first, exact.candidates):
        chosen[best] = True
    solve, masks = sealed(partial(_second_round, answer, request, exact)), np.split(chosen, offsets[1:-1])
    return shards.ask(
        [
            partial(solve, own.queries[mask], own.sequence[mask])
            for own, mask in zip(first, masks, strict=True)
        ]
    )


@dataclass(frozen=True, kw_only=True)
class _SecondRound(Wasserstein):
    """The first round found the items at `positions` for those `queries`, which ascend.

    With `candidates`, they are the only ones to solve. Without, they are solved, and all others are left.
    """

    queries: Array
    positions: Array

    def nearest(self, search: Search) -> Found:
        count = len(search.queries.measures)
        offsets = self.queries.searchsorted(search.start + np.arange(count + 1))
        found = [self.positions[start:stop] for start, stop in pairwise(offsets)]
        if self.candidates:
            return self.solve(search, found, None)
        return self.solve(search, [self.positions[:0]] * count, found)


def _second_round(
    answer: Work, request: Request, exact: Wasserstein, queries: Array, sequence: Array, shard: Shard
) -> Answers:
    distance = _SecondRound(
        exact.order, exact.candidates, queries=queries, positions=shard.positions(sequence)
    )
    return answer(request._replace(distance=distance), shard)


def _ranked(answers: Sequence[Answers], k: int | None) -> list[Array]:
    """For each query, where its k nearest are among the joined `answers`."""
    queries, distances, sequence = (
        np.concatenate([getattr(own, name) for own in answers])
        for name in ("queries", "distances", "sequence")
    )
    offsets = offsets_of(np.bincount(queries, minlength=len(answers[0].dropped))).tolist()
    ranking = np.lexsort((sequence, distances, queries))
    return [ranking[start:stop][:k] for start, stop in pairwise(offsets)]


def _merged(answers: Sequence[Answers], k: int | None) -> list[Hits]:
    distances = np.concatenate([own.distances for own in answers])
    ids = list(chain.from_iterable(own.ids for own in answers))
    metadata = list(chain.from_iterable(own.metadata for own in answers))
    found = []
    for query, best in enumerate(_ranked(answers, k)):
        stages: Counter[str] = Counter()
        for own in answers:
            stages.update(own.stages[query])
        hits, dropped = best.tolist(), answers[0].dropped[query]
        found.append(
            Hits([ids[i] for i in hits], distances[best], [metadata[i] for i in hits], dropped, dict(stages))
        )
    return found
