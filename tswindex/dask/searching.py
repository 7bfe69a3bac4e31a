"""A search of all shards, whose merged answers are those of a single index."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..base.threads import parallel_map
from ..core.ingestion import Chunk, chunks, size_of
from ..core.options import checked_options
from ..core.queries import EXACT_QUERIES
from ..core.queries import search as search_state
from ..core.records import Id
from ..core.wasserstein_search import SPARE_CANDIDATES
from ..hits import Hits
from ..measures import Array, offsets_of
from .cluster import Shards
from .sealing import sealed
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

    def run_in_pieces(
        self, shard: Shard, answer: Callable[[Chunk, Array], list[Hits]], size: int
    ) -> "Answers":
        """`answer` takes up to `size` queries and their radii."""
        radii = np.broadcast_to(np.inf if self.radius is None else self.radius, size_of(self.items))
        found = parallel_map(
            lambda piece: answer(piece, radii[piece.start : piece.start + piece.size]),
            chunks(shard.index.space, self.items, size),
            worker_threads(self.threads),
        )
        return Answers.of(shard, list(chain.from_iterable(found)))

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
        return _merged(_in_two_rounds(shards, request), k)
    return _merged(shards.ask(request.run), k)


def _in_two_rounds(shards: Shards, request: Request) -> list[Answers]:
    """The k-th true distance among TSW's nearest in all shards is the threshold for the other items."""
    k, seeds = request.options["k"], shards.ask(partial(_seeds, request, len(shards)))
    distances = np.concatenate([own.distances for own in seeds])
    limits = [distances[best[-1]] * _MARGIN if len(best) == k else np.inf for best in _ranked(seeds, k)]
    bounded = replace(
        request, radius=np.minimum(limits, np.inf if request.radius is None else request.radius)
    )
    rest = sealed(partial(_rest, bounded))
    return seeds + shards.ask([partial(rest, own.queries, own.turns) for own in seeds])


def _seeds(request: Request, shard_count: int, shard: Shard) -> Answers:
    request.check(shard)
    share = -(-(request.options["k"] + SPARE_CANDIDATES) // shard_count)
    return request.run(shard, k=min(request.options["k"], share), candidates=share)


def _rest(request: Request, queries: Array, turns: Array, shard: Shard) -> Answers:
    """Search all but the items at `turns`, which are solved for those `queries`."""
    state = shard.index._state
    options, positions = checked_options(state, **request.options), shard.positions(turns)
    settled = np.split(positions, queries.searchsorted(np.arange(1, size_of(request.items))))

    def answer(piece: Chunk, radii: Array) -> list[Hits]:
        own = settled[piece.start : piece.start + piece.size]
        return search_state(state, piece.read(state.space, state.domain), options, radii, own)

    return request.run_in_pieces(shard, answer, EXACT_QUERIES)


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
    def answer(piece: Chunk, radii: Array) -> list[Hits]:
        options = {**request.options, "only": chosen[piece.start]}
        return shard.index.query_many(piece.items, radius=radii, threads=1, **options)

    return request.run_in_pieces(shard, answer, 1)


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
