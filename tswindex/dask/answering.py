"""Questions to all shards, in two rounds, so that the hits are those of a single index.

The first sums the statistics of the whole. In the second each shard ranks by those, and sends its nearest
with their signatures. They are merged, and smoothed together.
"""

from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..answering import explanation
from ..answering.ranking import Question, Statistics, ranked
from ..answering.smoothing import HASHES, HITS, smooth_hits
from ..base.threads import in_this_thread, thread_limit
from ..core.answers import Answerer, for_each
from ..core.queries import describe
from ..core.records import Id
from ..core.request import Request
from ..errors import ItemError
from ..hits import Hits, Match
from ..measures import Array, offsets_of
from .cluster import Shards
from .shard import Shard, worker_threads

_QUESTIONS = 1024
"""So many are asked at a time, since a shard's answer to one takes up to 8 kB."""


class _Candidate(NamedTuple):
    distance: float
    sequence: int
    id: Id
    metadata: Any
    signature: bytes
    """Empty for one that is too far down to take part in smoothing."""
    matches: list[Match]


def answered(
    shards: Shards, items: list[Any], request: Request, explain: bool, threads: int | None
) -> list[Hits]:
    found: list[Hits] = []
    for start in range(0, max(len(items), 1), _QUESTIONS):
        part = items[start : start + _QUESTIONS]
        try:
            frequencies, sizes, lengths = zip(*shards.ask(partial(_count, part, threads)), strict=True)
        except ItemError as error:
            raise ItemError(start + error.position, error.reason) from None
        size = sum(sizes)
        whole = [
            Statistics(np.sum(own, axis=0), size, sum(lengths) / max(size, 1))
            for own in zip(*frequencies, strict=True)
        ]
        answers = shards.ask(partial(_answer, part, whole, request, explain, threads))
        found += [in_this_thread(_merged, own, request.k, explain) for own in zip(*answers, strict=True)]
    return found


def _count(items: Any, threads: int | None, shard: Shard) -> tuple[list[Array], int, float]:
    with thread_limit(worker_threads(threads)):
        collection = Answerer.of(shard.state).collection
        frequencies = for_each(shard.state, items, lambda _, question: collection.frequencies(question.keys))
    return frequencies, collection.size, collection.length


def _answer(
    items: Any, whole: list[Statistics], request: Request, explain: bool, threads: int | None, shard: Shard
) -> list[tuple[list[_Candidate], list[str]]]:
    """For each question, the shard's nearest before smoothing, and the words without a vector."""
    answerer = Answerer.of(shard.state)
    allowed, k = answerer.allowed(shard.state, request._replace(k=request.k and max(request.k, HITS)))

    def answer(number: int, question: Question) -> tuple[list[_Candidate], list[str]]:
        found, distances = ranked(answerer.collection, question, allowed, k, whole[number], smooth=False)
        positions, count = found.tolist(), len(found)
        signatures = answerer.collection.signatures(found[:HITS]) + [b""] * (count - HITS)
        matches = answerer.matches(question, whole[number], positions) if explain else [[]] * count
        ids, metadata = describe(answerer.layout, positions)
        columns = distances.tolist(), shard.numbers(found).tolist(), ids, metadata, signatures, matches
        return list(map(_Candidate, *columns)), question.dropped

    with thread_limit(worker_threads(threads)):
        return for_each(shard.state, items, answer)


def _merged(answers: list[tuple[list[_Candidate], list[str]]], k: int | None, explain: bool) -> Hits:
    """No two have the same sequence number, so candidates sort by that and their distance alone."""
    nearest = sorted(chain.from_iterable(own for own, _ in answers))
    distances = np.array([candidate.distance for candidate in nearest], np.float64)
    sequence = np.array([candidate.sequence for candidate in nearest], np.int64)
    signatures = [candidate.signature for candidate in nearest[:HITS]]
    entries = np.frombuffer(bytearray().join(signatures), np.uint32)
    offsets = offsets_of(list(map(len, signatures))) // entries.itemsize
    smooth_hits(distances, sequence, entries, offsets, np.zeros(HASHES, np.uint16))
    by_sequence = {candidate.sequence: candidate for candidate in nearest}
    best = [by_sequence[number] for number in sequence[:k].tolist()]
    hits = Hits([own.id for own in best], distances[:k], [own.metadata for own in best], answers[0][1])
    if explain:
        hits.matches = explanation.completed([own.matches for own in best], hits.distances)
    return hits
