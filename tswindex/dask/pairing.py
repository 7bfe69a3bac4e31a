"""Pairs and groups among all shards: a task for each shard, and one for each two."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..base.threads import thread_limit
from ..core import pairs as local
from ..core.ingestion import labelled_chunks
from ..core.queries import selected
from ..core.records import Id
from ..core.request import Request
from ..core.state import State
from ..core.writer import Writer
from ..measures import Array
from ..pairs import Pairs
from .cluster import Shards, gather
from .shard import Shard, worker_threads


class _Links(NamedTuple):
    """Pairs of sequence numbers, and the id of each number that they name."""

    first: Array
    second: Array
    distances: Array
    ids: dict[int, Id]


_Find = Callable[[State, Request], tuple[list[Id], list[Id], Array]]


def pairs(shards: Shards, request: Request, threads: int | None) -> Pairs:
    ids, first, second, distances = _gathered(shards, partial(_links, _pairs, request, threads))
    local.check_count(len(first))
    return Pairs.of(ids, first, second, distances)


def groups(shards: Shards, request: Request, threads: int | None) -> list[list[Id]]:
    ids, first, second, _ = _gathered(shards, partial(_links, _spanning_pairs, request, threads))
    links = np.arange(len(ids))
    local.connect(links, first, second)
    return [[ids[member] for member in group] for group in local.components(links)]


def _gathered(shards: Shards, work: Any) -> tuple[list[Id], Array, Array, Array]:
    """The ids that occur, in the order of insertion; and the pairs, as places among those."""
    futures = [shards.start(shard, work) for shard in range(len(shards))]
    futures += [shards.start(i, work, shards.futures[j]) for i, j in combinations(range(len(shards)), 2)]
    found: list[_Links] = shards.blaming_losses(partial(gather, shards.client, futures))
    ids = {number: name for links in found for number, name in links.ids.items()}
    numbers = np.array(sorted(ids), np.int64)
    first, second, distances = (np.concatenate([links[field] for links in found]) for field in range(3))
    return (
        [ids[n] for n in numbers.tolist()],
        numbers.searchsorted(first),
        numbers.searchsorted(second),
        distances,
    )


def _pairs(state: State, request: Request) -> tuple[list[Id], list[Id], Array]:
    found = local.pairs(state, request)
    return found.a, found.b, found.distances


def _spanning_pairs(state: State, request: Request) -> tuple[list[Id], list[Id], Array]:
    """From the first of each group to the others. Their distances mean nothing."""
    found = local.groups(state, request)
    others = [name for group in found for name in group[1:]]
    return [group[0] for group in found for _ in group[1:]], others, np.zeros(len(others))


def _links(find: _Find, request: Request, threads: int | None, shard: Shard, *other: Shard) -> _Links:
    """What `find` gives within one shard, or for it and an `other`."""
    with thread_limit(worker_threads(threads)):
        a, b, distances = find(_joined(shard, other[0], request) if other else shard.state, request)
    named = {*a, *b}
    ours = shard.find(named)
    numbers = ours | (other[0].find(named) if other else {})
    first, second = np.sort([np.fromiter(map(numbers.__getitem__, end), np.int64) for end in (a, b)], axis=0)
    wanted = np.ones(len(a), bool)
    if other and find is _pairs:  # a pair within one shard comes from that shard's own task
        wanted = np.array([(x in ours) != (y in ours) for x, y in zip(a, b, strict=True)], bool)
    return _Links(first[wanted], second[wanted], distances[wanted], {n: name for name, n in numbers.items()})


def _joined(shard: Shard, other: Shard, request: Request) -> State:
    """A shard's state with the allowed items of another. Their trees are the same, but not their words."""
    state, writer = other.state, Writer(shard.state, shard.spill)
    ids = selected(state, request)
    labelled = labelled_chunks(state.space, map(state.item, ids), ids, map(state.metadata, ids))
    writer.insert(labelled, replacing=False, skip_empty=False)
    return writer.state
