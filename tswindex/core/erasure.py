"""Deleting items, and dropping from a state what only they needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..domains import OpenVocabulary, VocabularyDomain
from ..measures import Array, Measures, offsets_of
from ..spaces.weighted import OpenVocabularySpace, tally
from .records import Id, Records
from .segment import LiveSegment
from .state import State

DELETED, FEW_POINTS = 1 / 4, 2**14
"""Segments are written again once deleted items had this share of their points, and more than a few."""


def marked(state: State, ids: set[Id], new: int = 0) -> State:
    """`state` with the first item that has each of `ids` deleted. The last `new` segments may have two."""
    segments, dropped, left = [], state.dropped, set(ids)
    for number, live in enumerate(state.segments):
        items = live.find(left) if number < len(state.segments) - new else _firsts(live, left)
        left.difference_update(map(live.segment.ids.__getitem__, items.tolist()))
        dropped += live.segment.points_in(items) + len(items)
        if len(items) < live.size:
            segments.append(live.without(items))
    for name in left:
        raise KeyError(f"no item has the id {name!r}")
    return replace(state, segments=tuple(segments), dropped=dropped, traces=state.traces or bool(ids))


def calls_for_rewrite(state: State) -> bool:
    held = sum(live.segment.points + live.segment.count for live in state.segments)
    return state.dropped > max(FEW_POINTS, DELETED * held)


def pruned(state: State, erasing: bool = False) -> tuple[State, Iterator[Records]]:
    """`state` without the words that no item uses; and its items, which leave it, to be appended again.

    If `erasing`, the space and any trees also forget the deleted items. No distance between others changes.
    """
    space, domain, embedding = state.space, state.domain, state.embedding
    records = (live.records() for live in state.segments)
    stored: _Stored | list[Measures] = _Stored(state.segments)
    if isinstance(domain, OpenVocabulary) and isinstance(space, OpenVocabularySpace):
        domain, rows = domain.pruned(stored)
        space = space if state.sampled else space.pruned(state.domain, domain, erasing)
        embedding = embedding and embedding.pruned(rows)
        records = (_renumbered(part, rows) for part in records)
        stored = [_pooled(state.segments, rows)] if erasing else []
    if erasing and embedding:
        embedding = embedding.restricted(
            stored, domain.table() if isinstance(domain, VocabularyDomain) else None
        )
    return replace(state, space=space, domain=domain, embedding=embedding, segments=(), dropped=0), records


def concealed(next_id: int, harmless: int) -> int:
    """The next default id: never lower than it was, and no clue to a deleted id.

    Up to `harmless` it follows from the stored ids or the count of inserts. Above, it becomes a power of ten.
    """
    return next_id if next_id <= harmless else 10 ** len(str(next_id - 1))


@dataclass(frozen=True)
class _Stored:
    """The live items, which can be read several times and are never all in memory."""

    segments: Sequence[LiveSegment]

    def __iter__(self) -> Iterator[Measures]:
        return (live.measures() for live in self.segments)


def _pooled(segments: Sequence[LiveSegment], rows: Array) -> Measures:
    """One measure with the total mass of each of the old `rows`, which is all that trees on words ask for."""
    masses = np.zeros(rows.max(initial=0) + 1)
    for measures in _Stored(segments):
        masses += np.bincount(measures.points, measures.weights, len(masses))
    return Measures(np.arange(len(rows), dtype=np.int32), masses[rows], offsets_of([len(rows)]))


def _renumbered(records: Records, rows: Array) -> Records:
    """`records` on the vocabulary that is left of the old `rows`."""
    numbers, old = np.zeros(rows.max() + 1, np.int32), records.measures
    numbers[rows] = np.arange(len(rows))
    return replace(records, measures=tally(numbers[old.points], old.weights, old.offsets)[0])


def _firsts(live: LiveSegment, ids: set[Id]) -> Array:
    """The first item of a new segment that has each of `ids`."""
    firsts: dict[Id, int] = {}
    for item, name in enumerate(live.segment.ids if ids else ()):
        if name in ids:
            firsts.setdefault(name, item)
    return np.array(list(firsts.values()), np.int64)
