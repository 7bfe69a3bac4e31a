"""A search of all shards, whose merged answers are those of a single index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..hits import Hits
from ..intake import Piece, pieces
from ..measures import Array, offsets_of
from ..options import checked_options
from ..queries import SPARE_SEEDS
from ..records import Id
from ..threads import spread
from .cluster import Shards
from .shard import Shard, worker_threads

_MARGIN = 1 + 1e-9
"""A search rounds to its radius what is just beyond it. So the shared one lies past every true hit."""


@dataclass(frozen=True)
class Request:
    items: Any
    options: Mapping[str, Any]
    """k, distance, order, candidates, only and effort, as the user gave them."""
    radius: Array | None
    threads: int | None

    def run(self, shard: Shard, **changes: Any) -> "Answers":
        threads, options = worker_threads(self.threads), {**self.options, **changes}
        return Answers.of(
            shard, shard.index.query_many(self.items, radius=self.radius, threads=threads, **options)
        )

    def check(self, shard: Shard) -> None:
        """A first round replaces some options, but a fault in them must be named as the user made it."""
        checked_options(shard.index._state, **self.options)


@dataclass(frozen=True)
class Answers:
    """One shard's hits for all queries, laid end to end, which is far quicker to send."""

    queries: Array
    distances: Array
    turns: Array
    ids: list[Id]
    metadata: list[Any]
    dropped: list[Sequence[str]]
    stages: list[Mapping[str, int]]

    @classmethod
    def of(cls, shard: Shard, found: list[Hits]) -> "Answers":
        ids = [name for hits in found for name in hits.ids]
        return cls(
            np.arange(len(found)).repeat([len(hits) for hits in found]),
            np.concatenate([np.empty(0), *(hits.distances for hits in found)]),
            np.fromiter(map(shard.find(ids).__getitem__, ids), np.int64),
            ids,
            [value for hits in found for value in hits.metadata],
            [hits.dropped for hits in found],
            [hits.stages for hits in found],
        )


def search(shards: Shards, request: Request) -> list[Hits]:
    k, candidates = request.options["k"], request.options["candidates"]
    if len(shards) > 1 and candidates is not None:
        return _merged(_among_candidates(shards, request), k)
    if len(shards) > 1 and k is not None and request.options["distance"] == "wasserstein":
        request = replace(request, radius=_threshold(shards, request))
    return _merged(shards.ask(request.run), k)


def _threshold(shards: Shards, request: Request) -> Array:
    """For each query, a radius that holds its k nearest: the k-th true distance among TSW's nearest."""
    k = request.options["k"]
    answers = shards.ask(partial(_seeds, request, len(shards)))
    radius = np.inf if request.radius is None else request.radius
    distances = np.concatenate([own.distances for own in answers])
    found = [distances[best[-1]] * _MARGIN if len(best) == k else np.inf for best in _ranked(answers, k)]
    return np.minimum(found, radius)


def _seeds(request: Request, shard_count: int, shard: Shard) -> Answers:
    request.check(shard)
    share = -(-(request.options["k"] + SPARE_SEEDS) // shard_count)
    return request.run(shard, k=min(request.options["k"], share), candidates=share)


def _among_candidates(shards: Shards, request: Request) -> list[Answers]:
    """The candidates are TSW's nearest in the whole index, so they are found before any is solved."""
    answers = shards.ask(partial(_candidates, replace(request, radius=None)))
    ids = [name for own in answers for name in own.ids]
    chosen = [[ids[hit] for hit in best.tolist()] for best in _ranked(answers, request.options["candidates"])]
    return shards.ask(partial(_solved, request, chosen))


def _candidates(request: Request, shard: Shard) -> Answers:
    request.check(shard)
    return request.run(shard, k=request.options["candidates"], distance="tsw", order=None, candidates=None)


def _solved(request: Request, chosen: list[list[Id]], shard: Shard) -> Answers:
    radii = np.broadcast_to(np.inf if request.radius is None else request.radius, len(chosen))

    def solve(piece: Piece) -> Hits:
        options = {**request.options, "only": chosen[piece.start], "radius": radii[piece.start]}
        return shard.index.query_many(piece.items, threads=1, **options)[0]

    threads = worker_threads(request.threads)
    return Answers.of(shard, list(spread(solve, pieces(shard.index.space, request.items, 1), threads)))


def _ranked(answers: Sequence[Answers], k: int | None) -> list[Array]:
    """For each query, where its k nearest are among the joined `answers`."""
    queries, distances, turns = (
        np.concatenate([getattr(own, name) for own in answers]) for name in ("queries", "distances", "turns")
    )
    offsets = offsets_of(np.bincount(queries, minlength=len(answers[0].dropped))).tolist()
    order = np.lexsort((turns, distances, queries))
    return [order[start:stop][:k] for start, stop in pairwise(offsets)]


def _merged(answers: Sequence[Answers], k: int | None) -> list[Hits]:
    distances = np.concatenate([own.distances for own in answers])
    ids = list(chain.from_iterable(own.ids for own in answers))
    metadata = list(chain.from_iterable(own.metadata for own in answers))
    found = []
    for query, best in enumerate(_ranked(answers, k)):
        stages: dict[str, int] = {}
        for own in answers:
            for stage, count in own.stages[query].items():
                stages[stage] = stages.get(stage, 0) + count
        hits, dropped = best.tolist(), answers[0].dropped[query]
        found.append(
            Hits([ids[i] for i in hits], distances[best], [metadata[i] for i in hits], dropped, stages)
        )
    return found
