"""Every pair of stored items within a radius, and the groups that those pairs connect.

Pairs come a block at a time, so groups need memory only for the items.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..backends.choice import is_exact
from ..backends.prefixes import Prefixes, PrefixIndex, levels_for
from ..base import topk
from ..base.jit import jit
from ..base.progress import tracked
from ..base.rounding import FLOAT32
from ..base.rows import DenseRows
from ..base.threads import in_this_thread, parallel_map
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..pairs import Pairs
from ..spaces.space import Batch
from ..trees.kruskal import find_root
from .distances import Search, TreeSliced
from .queries import scope
from .records import Id
from .request import Request
from .segmenting import Segmenter
from .state import State

MAX_PAIRS = 25_000_000
"""The most pairs in a result. Sorting them takes about 2 GB."""

_SAMPLED, _FEWEST_SAMPLED, _SAMPLED_POINTS = 1 / 16, 256, 2**19
"""The share of the items whose rows tell which columns are rare: at least so many, up to so many points."""

_VISITS_AN_ENTRY = 1 / 100
"""If a pair's prefixes meet more often than this for each entry of a row, a search for each is quicker."""

_NORM_SHORTFALL = 1 / 50
"""The least norm of all rows is expected within this share of the radius from that of the sample."""

_POINTS_A_BLOCK = 50_000
_VERIFIED = 2**16
"""So many candidates are verified in one call, so that an abandoned search stops soon."""

_FIRST_K, _GROWTH = 16, 16
_SHARED_LABEL = 3


class Edges(NamedTuple):
    """Pairs of positions, each with its lower one `first`."""

    first: Array
    second: Array
    distances: Array


_NO_EDGES = Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def pairs(state: State, request: Request) -> Pairs:
    state = _searchable(state, request)
    allowed = scope(state, request)[0]
    copies = np.bincount(_copies(state, allowed).first)
    check_count(int((copies * (copies + 1) // 2).sum()))
    blocks, count = [], 0
    with closing(_edges(state, request, allowed, np.arange(sum(map(len, allowed))))) as found:
        for edges in found:
            blocks.append(edges)
            check_count(count := count + len(edges.first))
    return Pairs.of(_ids(state), *_joined(blocks))


def groups(state: State, request: Request) -> list[list[Id]]:
    """Of many identical items in a segment only the first is searched."""
    state = _searchable(state, request)
    allowed = scope(state, request)[0]
    links = np.arange(sum(map(len, allowed)))
    connect(links, *_copies(state, allowed)[:2])
    firsts = [own.duplicates.first(mask, 1) for own, mask in zip(state.layout.segments, allowed, strict=True)]
    for edges in _edges(state, request, firsts, links):
        connect(links, edges.first, edges.second)
    ids = _ids(state)
    return [[ids[position] for position in group] for group in components(links)]


def check_count(count: int) -> None:
    if count > MAX_PAIRS:
        raise ValueError(
            f"more than {MAX_PAIRS:,} pairs are within the radius; give a smaller one, or ask only for groups"
        )


@jit(allocates=False)
def connect(links: Array, first: Array, second: Array) -> None:
    """Join pairs in a union-find forest, in which each root is the least member of its set."""
    for pair in range(len(first)):
        a, b = find_root(links, first[pair]), find_root(links, second[pair])
        links[max(a, b)] = min(a, b)


def components(links: Array) -> list[list[int]]:
    """The sets of two or more in such a forest, each ascending: the largest first, and then the earliest."""
    while (links != (above := links[links])).any():
        links = above
    sizes = np.bincount(links)[links]
    members = np.flatnonzero(sizes > 1)
    members = members[np.lexsort((links[members], -sizes[members]))]
    starts = np.flatnonzero(links[members] == members).tolist()
    listed = members.tolist()
    return [listed[start:stop] for start, stop in zip(starts, [*starts[1:], len(listed)], strict=False)]


def _searchable(state: State, request: Request) -> State:
    """`state`, or its items on an exact back end if its own could miss a pair."""
    if is_exact(state.backend) or not isinstance(request.distance, TreeSliced):
        return state
    _, segments = Segmenter((), state.grown, "auto", None).append(live.records() for live in state.segments)
    return replace(state, segments=tuple(segments), backend="auto")


def _joined(blocks: list[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(_NO_EDGES, *blocks, strict=True)))


def _ids(state: State) -> list[Id]:
    """The id at each position."""
    return [name for segment in state.layout.segments for name in segment.ids]


def _copies(state: State, allowed: list[Array]) -> Edges:
    """From the first of each large set of identical items in a segment, to each of the others."""
    blocks = []
    for segment, start, mask in zip(state.layout.segments, state.layout.starts, allowed, strict=True):
        originals, copies = segment.duplicates.copies(mask)
        blocks.append(Edges(start + originals, start + copies, np.zeros(len(copies))))
    return _joined(blocks)


def _edges(
    state: State, request: Request, allowed: list[Array], labels: Array
) -> Generator[Edges, None, None]:
    """The pairs of `allowed` items. Those whose positions have equal `labels` may be left out."""
    positions = np.flatnonzero(np.concatenate([np.empty(0, bool), *allowed]))
    if len(positions) < 2:
        return
    assert request.radii is not None
    radius, blocks = float(request.radii), None
    if isinstance(request.distance, TreeSliced):
        blocks = _by_prefixes(state, positions, radius, labels)
    if blocks is None:
        size = request.distance.queries_a_task
        own = (positions[start : start + size] for start in range(0, len(positions), size))
        blocks = parallel_map(partial(_by_search, state, request, allowed, labels), own)
    for _, edges in tracked(blocks, "Pairing", "items", len(positions), lambda block: block[0]):
        yield edges


def _measures_at(state: State, positions: Array) -> Measures:
    """The items at some ascending `positions`, of which there is at least one."""
    parts, cuts = [], positions.searchsorted(state.layout.starts[1:])
    for segment, start, own in zip(
        state.layout.segments, state.layout.starts, np.split(positions, cuts), strict=True
    ):
        if len(own):
            parts.append(
                segment.measures if len(own) == segment.count else segment.measures.take(own - start)
            )
    return Measures.join(parts)


def _by_search(
    state: State, request: Request, allowed: list[Array], labels: Array, positions: Array
) -> tuple[int, Edges]:
    """Search for some items among the later ones. Several with one label pass over all that have it."""
    later, own = np.concatenate(allowed), labels[positions]
    later[: positions[0] + 1] = False
    values, counts = np.unique(own, return_counts=True)
    shared = values[counts >= _SHARED_LABEL]
    blocks = [
        _searched(state, request, later & (labels != label), positions[own == label]) for label in shared
    ]
    blocks.append(_searched(state, request, later, positions[~np.isin(own, shared)]))
    return len(positions), _joined(blocks)


def _searched(state: State, request: Request, among: Array, positions: Array) -> Edges:
    """`among` has a bool for each position. An item whose hits fill its heap is searched for again."""
    later = np.split(among, state.layout.starts[1:])
    count = int(np.count_nonzero(among))
    blocks, waiting, k = [], positions if count else positions[:0], min(_FIRST_K, count)
    while len(waiting):
        queries, full = Batch(_measures_at(state, waiting), state.domain), []
        found, _ = in_this_thread(
            request.distance.nearest, Search(state, queries, 0, later, k, request.radii, 1.0)
        )
        for position, (others, distances) in zip(waiting.tolist(), found, strict=True):
            if len(others) == k < count:
                full.append(position)
            elif (after := others > position).any():
                blocks.append(Edges(np.full(after.sum(), position), others[after], distances[after]))
        waiting, k = np.array(full, np.int64), min(k * _GROWTH, count)
    return _joined(blocks)


def _by_prefixes(
    state: State, positions: Array, radius: float, labels: Array
) -> Iterator[tuple[int, Edges]] | None:
    """How many items each block is for, and its pairs; or None if prefixes do not pay."""
    embedding, segments = state.grown(), state.layout.segments
    points = 1 + sum(segment.points for segment in segments) // sum(segment.count for segment in segments)
    wanted = min(max(_FEWEST_SAMPLED, int(_SAMPLED * len(positions))), 2 + _SAMPLED_POINTS // points)
    sampled = np.random.default_rng(0).choice(positions, min(wanted, len(positions)), replace=False)
    if isinstance(embedding.rows(_measures_at(state, sampled[:1])), DenseRows):
        return None
    sample = embedding.rows(_measures_at(state, np.sort(sampled))).sparse()
    levels, most_visits = levels_for(sample), _VISITS_AN_ENTRY * (1 + len(sample.values) / len(sample))
    least_norm = (
        Prefixes.of(sample, levels, radius, 0.0).norms.min() * (1 - FLOAT32) - _NORM_SHORTFALL * radius
    )
    if _visits_a_pair(PrefixIndex(Prefixes.of(sample, levels, radius, least_norm))) > most_visits:
        return None

    measures, step = _measures_at(state, positions), _POINTS_A_BLOCK // points + 1

    def prefixes(least_norm: float) -> Prefixes:
        parts = parallel_map(
            lambda at: Prefixes.of(
                embedding.rows(measures.span(at, at + step)).sparse(), levels, radius, least_norm
            ),
            range(0, len(measures), step),
        )
        return Prefixes.join(
            list(tracked(parts, "Embedding", "items", len(measures), lambda own: len(own.tops)))
        )

    found = prefixes(least_norm)
    index = PrefixIndex(found if found.norms.min() >= least_norm else prefixes(found.norms.min()))
    verify = partial(_verified, embedding, measures, embedding.groups(measures), radius)

    def edges(block: tuple[int, int]) -> tuple[int, Edges]:
        first, second = index.candidates(*block)
        apart = labels[positions[first]] != labels[positions[second]]
        first, second, distances = verify(first[apart], second[apart])
        low, high = np.minimum(first, second), np.maximum(first, second)
        return block[1] - block[0], Edges(positions[low], positions[high], distances)

    return parallel_map(edges, index.blocks(step))


def _visits_a_pair(index: PrefixIndex) -> float:
    return index.visits.sum() / math.comb(len(index.visits), 2)


def _verified(
    embedding: Embedding, measures: Measures, groups: Array | None, radius: float, first: Array, second: Array
) -> Edges:
    """Those of some pairs of `measures` that are within the radius."""
    if groups is not None:
        finite = groups[first] == groups[second]
        first, second = first[finite], second[finite]
    if not len(first):
        return _NO_EDGES
    items, queries = np.unique(first, return_inverse=True)
    rows, distances = embedding.rows(measures.take(items)), np.empty(len(first))
    for start in range(0, len(first), _VERIFIED):
        part = slice(start, start + _VERIFIED)
        distances[part] = in_this_thread(embedding.distances, rows, measures, queries[part], second[part])
    near = _within(distances, radius)
    return Edges(first[near], second[near], distances[near])


@jit
def _within(distances: Array, radius: float) -> Array:
    """Round `distances` in place as a query would, and say which are within the radius."""
    near = np.empty(len(distances), np.bool_)
    for pair in range(len(distances)):
        distance = topk.rounded(distances[pair])
        near[pair], distances[pair] = distance <= radius * topk.SLACK, min(distance, radius)
    return near
