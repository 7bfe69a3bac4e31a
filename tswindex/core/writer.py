"""Changes to a state. They take effect only when the index adopts the result, so each is all or nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress
from os import PathLike
from typing import Any

import numpy as np

from .. import storage
from ..backends.choice import PLAIN, choose
from ..base.threads import interruptibly, off_main_thread, parallel_map
from ..domains import OpenVocabulary, VocabularyDomain
from ..embedding import factory
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..spaces.weighted import OpenVocabularySpace
from . import erasure, monitor
from .ingestion import Chunk
from .records import Id, Records, repeated
from .segment import LiveSegment, Segment
from .state import State
from .work import build_work

FREEZE = 4096
"""Trees grown for fewer items than this are provisional: they are grown again when as many more have come."""

FIT_ITEMS, FIT_BYTES = 2**18, 2**27
"""Trees are grown on at most about this many items, and bytes of them; on a vocabulary, a quarter as many."""

SEGMENT_BYTES = 2**27
"""About the most that the points and metadata of a segment of several items take."""

TAIL = 16
"""A segment of fewer items has no search structure."""

RATIO = 4
"""Small segments merge until each is this many times as large as the next."""

DELETED, FEW_POINTS = 1 / 4, 2**14
"""Segments are written again once deleted items had this share of their points, and more than a few."""

SPILLED = 2**20
"""A segment of fewer bytes stays in memory."""

Pack = tuple[Records, Embedding, str]


class Writer:
    """A working copy of a state."""

    def __init__(self, state: State, spill: str | PathLike[str] | None, threads: int | None = None) -> None:
        self.state, self._spill, self._threads = state, spill, threads
        self._fit_bytes = FIT_BYTES // 4 if isinstance(state.domain, VocabularyDomain) else FIT_BYTES

    def fit(self, pieces: Iterable[Chunk]) -> None:
        if self.state.segments:
            raise ValueError(f"fit() needs an empty index, and this has {len(self.state)} items; use refit()")
        self._clear_trees()
        sample = [self._admit(piece, skip_empty=True)[0] for piece in pieces]
        if not (count := sum(map(len, sample))):
            raise ValueError("fit() needs at least one item")
        self._set(frozen=True, fixed=True)
        self._grow(sample, count, sum(part.nbytes for part in sample), sampled=True)
        self._set(drift=monitor.begun(self.state, sample))
        self.state = erasure.pruned(self.state)[0]

    def insert(self, pieces: Iterable[Chunk], replacing: bool, skip_empty: bool) -> list[Id | None]:
        if self.state.embedding and not (self.state.segments or self.state.fixed):
            self._clear_trees()
        ids: list[Id | None] = []
        replaced: set[Id] | None = set() if replacing else None
        incoming = self._records(pieces, self.state, skip_empty, ids, replaced)
        if not self.state.frozen:
            head = _head(incoming, self._fit_bytes)
            incoming = chain((head.pop(0) for _ in range(len(head))), incoming)
            if head and self.state.added >= self.state.fitted:
                incoming = chain(self._regrow(head), incoming)
        built = self._segments(incoming)
        self._set(segments=(*self.state.segments, *built))
        if replaced:
            self._remove(replaced, len(built))
        self.state = monitor.updated(self.state)
        if monitor.calls_for_trees(self.state):
            before = self.state
            off_main_thread(self.refit)
            self.state = monitor.restarted(self.state, before)
        return ids

    def delete(self, ids: list[Id]) -> None:
        self._remove(set(ids))

    def refit(self) -> None:
        if self.state.segments:
            self._append(self._regrow([]))
        else:
            self._clear_trees()

    def compact(self) -> None:
        state = self.state
        if not state.segments and not state.sampled:
            self._clear_trees(erasing=True)
        elif state.traces or len(state.segments) > 1:
            self._rewrite(erasing=state.traces and not state.sampled)
        harmless = max(state.inserted, state.past_ids()) if state.traces else state.next_id
        self._set(next_id=erasure.concealed(state.next_id, harmless), traces=False)

    def _clear_trees(self, erasing: bool = False) -> None:
        """Forget the trees and the words of an empty index."""
        self._set(embedding=None, family=None, drift=None, fitted=0, added=0, checked=0)
        self._set(frozen=False, fixed=False, sampled=False)
        self.state = erasure.pruned(self.state, erasing)[0]

    def _rewrite(self, erasing: bool = False) -> None:
        """Write all segments again, without deleted items and their words. Distances do not change."""
        self.state, stored = erasure.pruned(self.state, erasing)
        if erasing:
            domain = self.state.domain
            vectors = domain.table() if isinstance(domain, VocabularyDomain) else None
            self._set(embedding=self.state.grown().restricted(stored, vectors))
        self._append(stored.records())

    def _set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def _admit(
        self, piece: Chunk, skip_empty: bool, spool: storage.Spool | None = None
    ) -> tuple[Measures, list[bool]]:
        """Read a piece and store its new words. Returns its measures, and which items have one."""
        state = self.state
        batch = piece.read(state.space, state.domain, skip_empty)
        domain, embedding = batch.domain, state.embedding
        if isinstance(domain, OpenVocabulary):
            domain, embedding = domain.kept(spool), embedding and state.covering(domain).kept()
        self._set(domain=domain, embedding=embedding)
        filled = [True] * piece.size
        for position in batch.skipped:
            filled[position] = False
        return batch.measures, filled

    def _records(
        self,
        pieces: Iterable[Chunk],
        before: State,
        skip_empty: bool,
        given: list[Id | None],
        replaced: set[Id] | None,
    ) -> Iterator[Records]:
        """The records of each piece. Each item's id, or None if it is skipped, is appended to `given`.

        An id that was in use `before` is added to `replaced`; with no such set it is an error.
        """
        seen: set[Id] = set()
        spool = None if self._spill is None else storage.Spool(self._spill)
        for piece in pieces:
            measures, filled = self._admit(piece, skip_empty, spool)
            next_id = self.state.next_id
            if piece.ids is None:
                ids: list[Id] = list(range(next_id, next_id + len(measures)))
            else:
                ids = list(compress(piece.ids, filled))
                wanted = set(ids)
                taken = {
                    run.segment.ids[item] for run in before.segments for item in run.find(wanted).tolist()
                }
                for position, name in compress(enumerate(piece.ids, piece.start), filled):
                    if name in seen:
                        raise repeated(position, name, twice=True)
                    if name in taken:
                        if replaced is None:
                            raise repeated(position, name, twice=False)
                        replaced.add(name)
                    seen.add(name)
            last = max([name for name in ids if isinstance(name, int)], default=-1)
            added, inserted = self.state.added + len(ids), self.state.inserted + len(ids)
            self._set(next_id=max(next_id, last + 1), added=added, inserted=inserted)
            names = iter(ids)
            given.extend([next(names) if present else None for present in filled])
            if ids:
                yield Records(measures, ids, list(compress(piece.metadata or [b""] * piece.size, filled)))

    def _remove(self, ids: set[Id], new: int = 0) -> None:
        """Mark the first item with each of `ids` as deleted. The last `new` segments may have two."""
        runs, dropped, left = [], self.state.dropped, set(ids)
        for place, run in enumerate(self.state.segments, new - len(self.state.segments)):
            items = run.find(left) if place < 0 else _firsts(run, left)
            left.difference_update(map(run.segment.ids.__getitem__, items.tolist()))
            dropped += run.segment.points_in(items) + len(items)
            if len(items) < run.size:
                runs.append(run.without(items))
        for name in left:
            raise KeyError(f"no item has the id {name!r}")
        self._set(segments=tuple(runs), dropped=dropped, traces=self.state.traces or bool(ids))
        if dropped > max(FEW_POINTS, DELETED * sum(run.segment.points + run.segment.count for run in runs)):
            off_main_thread(self._rewrite)

    def _regrow(self, new: list[Records]) -> Iterator[Records]:
        """Grow trees for the stored and the `new` items. The stored ones leave the state, to be appended."""
        runs, count = self.state.segments, len(self.state) + sum(map(len, new))
        fresh = [records.measures for records in new]
        size = sum(run.segment.items.nbytes for run in runs) + sum(records.nbytes for records in new)
        self._grow(chain((run.measures() for run in runs), fresh), count, size)
        self._set(segments=())
        return (run.records() for run in runs)

    def _grow(self, parts: Iterable[Measures], count: int, size: int, sampled: bool = False) -> None:
        state, rng = self.state, np.random.default_rng(self.state.seed)
        if (share := min(FIT_ITEMS / count, self._fit_bytes / max(size, 1))) < 1:
            parts = (
                part.take(np.sort(rng.permutation(len(part))[: int(share * len(part)) + 1])) for part in parts
            )
        sample, domain = Measures.join(list(parts)), state.domain
        family = state.trees or state.space.default_trees(sample, domain)
        if sampled and isinstance(state.space, OpenVocabularySpace):
            batch = state.space.anonymised(sample, domain, rng.spawn(1)[0])
            sample, domain = batch.measures, batch.domain
        embedding = off_main_thread(factory.grow, family, domain, sample, rng)
        frozen = state.frozen or count >= FREEZE or size >= self._fit_bytes
        self._set(family=family, embedding=embedding, domain=domain, frozen=frozen, sampled=sampled)
        self._set(fitted=count, added=0, checked=0, drift=None)

    def _append(self, incoming: Iterable[Records]) -> None:
        built = self._segments(incoming)
        self._set(segments=(*self.state.segments, *built))

    def _segments(self, incoming: Iterable[Records]) -> list[LiveSegment]:
        return list(parallel_map(self._build, self._packs(incoming), self._threads))

    def _packs(self, incoming: Iterable[Records]) -> Iterator[Pack]:
        """Cut `incoming` into segments. The first takes in the small segments that precede it."""
        waiting: list[Records] = []
        backend, capacity, count, load, is_first = PLAIN, 0, 0, 0.0, True
        for records in incoming:
            own_backend, own_capacity = self._plan(records)
            if waiting and load + min(len(records), capacity - count) / own_capacity > 1.5:
                yield self._pack(waiting, backend)  # these items are larger than the first were
                waiting, is_first = [], False
            if not waiting:
                backend, capacity, count, load = own_backend, own_capacity, 0, 0.0
            waiting.append(records)
            count, load = count + len(records), load + len(records) / own_capacity
            if count >= capacity:
                rest = Records.join([*(self._absorb(count, capacity) if is_first else ()), *waiting])
                waiting, is_first = [], False
                for start in range(0, len(rest) - capacity + 1, capacity):
                    yield self._pack([rest.span(start, start + capacity)], backend)
                if count := len(rest) % capacity:
                    waiting = [rest.span(len(rest) - count, len(rest))]
                    backend, capacity = self._plan(waiting[0])
                    load = count / capacity
        if waiting:
            waiting = [*(self._absorb(count, capacity) if is_first else ()), *waiting]
            yield self._pack(waiting, backend)

    def _plan(self, records: Records) -> tuple[str, int]:
        """The back end for items like these, and how many of them make a segment."""
        measures = records.measures
        sample = measures if len(measures) <= TAIL else measures.take(np.arange(TAIL) * len(measures) // TAIL)
        backend, capacity = choose(self.state.backend, self.state.grown().rows(sample))
        return backend, max(1, min(capacity, SEGMENT_BYTES * len(records) // (records.nbytes + 1)))

    def _absorb(self, count: int, capacity: int) -> list[Records]:
        """Take from the state the last segments that should merge with `count` new items."""
        runs, room = list(self.state.segments), SEGMENT_BYTES // 2
        absorbed: list[Records] = []
        while runs and runs[-1].size < min(max(TAIL, RATIO * count), capacity // 2):
            room -= runs[-1].segment.items.nbytes * runs[-1].size // runs[-1].segment.count
            if room < 0 or count < capacity < count + runs[-1].size:
                break
            count += runs[-1].size
            absorbed.insert(0, runs.pop().records())
        self._set(segments=tuple(runs))
        return absorbed

    def _pack(self, parts: list[Records], backend: str) -> Pack:
        records = Records.join(parts)
        return records, self.state.grown(), PLAIN if len(records) < TAIL else backend

    def _build(self, pack: Pack) -> LiveSegment:
        segment = interruptibly(build_work(pack[0].measures), Segment.build, *pack)
        if self._spill is not None and segment.items.nbytes + segment.search.nbytes >= SPILLED:
            segment.items = storage.spill(self._spill, segment.items)
            segment.search = storage.spill(self._spill, segment.search)
        return LiveSegment.of(segment)


def _head(incoming: Iterator[Records], most: int) -> list[Records]:
    """As many of `incoming` as trees are grown on."""
    head, count, size = [], 0, 0
    for records in incoming:
        head.append(records)
        count, size = count + len(records), size + records.nbytes
        if count >= FIT_ITEMS or size >= most:
            break
    return head


def _firsts(run: LiveSegment, ids: set[Id]) -> Array:
    """The first item of `run` that has each of `ids`."""
    firsts: dict[Id, int] = {}
    for item, name in enumerate(run.segment.ids if ids else ()):
        if name in ids:
            firsts.setdefault(name, item)
    return np.array(list(firsts.values()), np.int64)
