"""Changes to a state. They take effect only when the index adopts the result, so each is all or nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress
from os import PathLike
from typing import Any

import numpy as np

from .. import storage
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..search.backends import PLAIN, choose
from ..threads import spread
from .intake import Piece
from .records import Id, Records, repeated
from .segment import Run, Segment
from .state import State

FREEZE = 4096
"""Trees grown for fewer items than this are provisional: they are grown again when as many more have come."""

FIT_ITEMS, FIT_VALUES = 2**18, 2**25
"""Trees are grown on at most about this many items, and stored numbers."""

SEGMENT_VALUES = 2**26
"""The most stored numbers in a segment of several items."""

TAIL = 16
"""A segment of fewer items has no search structure."""

RATIO = 4
"""Small segments merge until each is this many times as large as the next."""

SPILLED = 2**20
"""A segment of fewer bytes stays in memory."""

Pack = tuple[Records, Embedding, str]


class Writer:
    """A working copy of a state."""

    def __init__(self, state: State, spill: str | PathLike[str] | None, threads: int | None = None) -> None:
        self.state, self._spill, self._threads = state, spill, threads

    def fit(self, pieces: Iterable[Piece]) -> None:
        if self.state.runs:
            raise ValueError(f"fit() needs an empty index, and this has {len(self.state)} items; use refit()")
        self._set(embedding=None)
        sample = [self._admit(piece, skip_empty=True)[0] for piece in pieces]
        if not (count := sum(map(len, sample))):
            raise ValueError("fit() needs at least one item")
        self._grow(sample, count, _values(sample))
        self._set(frozen=True)

    def insert(self, pieces: Iterable[Piece], replacing: bool, skip_empty: bool) -> list[Id | None]:
        ids: list[Id | None] = []
        replaced: set[Id] | None = set() if replacing else None
        incoming = self._records(pieces, self.state, skip_empty, ids, replaced)
        if not self.state.frozen:
            head = _head(incoming)
            incoming = chain((head.pop(0) for _ in range(len(head))), incoming)
            if head and self.state.added >= self.state.fitted:
                incoming = chain(self._regrow(head), incoming)
        built = self._segments(incoming)
        if replaced:
            replaced -= self._remove(replaced)
            # The rest were merged into the new segments.
            built = [_without_first(run, replaced) for run in built]
        self._set(runs=(*self.state.runs, *(run for run in built if run.size)))
        return ids

    def delete(self, ids: list[Id]) -> None:
        for name in set(ids) - self._remove(set(ids)):
            raise KeyError(f"no item has the id {name!r}")

    def refit(self) -> None:
        if self.state.runs:
            self._append(self._regrow([]))
        else:
            self._set(embedding=None, family=None, fitted=0, added=0, frozen=False)

    def compact(self) -> None:
        state = self.state
        support, used = state.support.pruned(run.measures() for run in state.runs)
        if used is not None:
            self._set(support=support, embedding=state.embedding and state.embedding.pruned(used), runs=())
            rows = used.cumsum(dtype=np.int32) - np.int32(1)
            self._append(_renumbered(run.records(), rows) for run in state.runs)
        elif len(state.runs) > 1 or any(run.size < run.segment.count for run in state.runs):
            self._set(runs=())
            self._append(run.records() for run in state.runs)

    def _set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def _admit(self, piece: Piece, skip_empty: bool) -> tuple[Measures, list[bool]]:
        """Read a piece and store its new words. Returns its measures, and which items have one."""
        state = self.state
        batch = piece.read(state.space, state.support, skip_empty)
        embedding = state.embedding and state.embedding.covering(batch.support.extra).kept()
        self._set(support=batch.support.kept(), embedding=embedding)
        filled = [True] * piece.size
        for position in batch.skipped:
            filled[position] = False
        return batch.measures, filled

    def _records(
        self,
        pieces: Iterable[Piece],
        before: State,
        skip_empty: bool,
        given: list[Id | None],
        replaced: set[Id] | None,
    ) -> Iterator[Records]:
        """The records of each piece. Each item's id, or None if it is skipped, is appended to `given`.

        An id that was in use `before` is added to `replaced`; with no such set it is an error.
        """
        seen: set[Id] = set()
        for piece in pieces:
            measures, filled = self._admit(piece, skip_empty)
            next_id = self.state.next_id
            if piece.ids is None:
                ids: list[Id] = list(range(next_id, next_id + len(measures)))
            else:
                ids = list(compress(piece.ids, filled))
                wanted = set(ids)
                taken = {run.segment.ids[item] for run in before.runs for item in run.find(wanted).tolist()}
                for position, name in compress(enumerate(piece.ids, piece.start), filled):
                    if name in seen:
                        raise repeated(position, name, twice=True)
                    if name in taken:
                        if replaced is None:
                            raise repeated(position, name, twice=False)
                        replaced.add(name)
                    seen.add(name)
            last = max([name for name in ids if isinstance(name, int)], default=-1)
            self._set(next_id=max(next_id, last + 1), added=self.state.added + len(ids))
            names = iter(ids)
            given.extend([next(names) if present else None for present in filled])
            if ids:
                yield Records(measures, ids, list(compress(piece.metadata or [b""] * piece.size, filled)))

    def _remove(self, ids: set[Id]) -> set[Id]:
        """Mark the items with these `ids` as deleted, and return the ids that were found."""
        removed, runs = [], []
        for run in self.state.runs:
            items = run.find(ids)
            removed += [run.segment.ids[item] for item in items.tolist()]
            if len(items) < run.size:
                runs.append(run.without(items))
        self._set(runs=tuple(runs))
        return set(removed)

    def _regrow(self, new: list[Records]) -> Iterator[Records]:
        """Grow trees for the stored and the `new` items. The stored ones leave the state, to be appended."""
        runs, count = self.state.runs, len(self.state) + sum(map(len, new))
        fresh = [records.measures for records in new]
        values = _values([run.segment.measures for run in runs]) + _values(fresh)
        self._grow(chain((run.measures() for run in runs), fresh), count, values)
        self._set(runs=())
        return (run.records() for run in runs)

    def _grow(self, parts: Iterable[Measures], count: int, values: int) -> None:
        state, rng = self.state, np.random.default_rng(self.state.seed)
        if (share := min(FIT_ITEMS / count, FIT_VALUES / max(values, 1))) < 1:
            parts = (
                part.take(np.sort(rng.permutation(len(part))[: int(share * len(part)) + 1])) for part in parts
            )
        sample = Measures.join(list(parts))
        family = state.trees or state.space.default_trees(sample, state.support)
        embedding = state.space.grow(family, sample, state.support, rng)
        frozen = state.frozen or count >= FREEZE or values >= FIT_VALUES
        self._set(family=family, embedding=embedding, fitted=count, added=0, frozen=frozen)

    def _append(self, incoming: Iterable[Records]) -> None:
        built = self._segments(incoming)
        self._set(runs=(*self.state.runs, *built))

    def _segments(self, incoming: Iterable[Records]) -> list[Run]:
        return list(spread(self._build, self._packs(incoming), self._threads))

    def _packs(self, incoming: Iterable[Records]) -> Iterator[Pack]:
        """Cut `incoming` into segments. The first takes in the small segments that precede it."""
        waiting: list[Records] = []
        backend, capacity, count, is_first = PLAIN, 0, 0, True
        for records in incoming:
            if not waiting:
                backend, capacity = self._plan(records.measures)
            waiting.append(records)
            count += len(records)
            if count >= capacity:
                rest = Records.join([*(self._absorb(count, capacity) if is_first else ()), *waiting])
                waiting, is_first = [], False
                for start in range(0, len(rest) - capacity + 1, capacity):
                    yield self._pack([rest.span(start, start + capacity)], backend)
                if count := len(rest) % capacity:
                    waiting = [rest.span(len(rest) - count, len(rest))]
                    backend, capacity = self._plan(waiting[0].measures)
        if waiting:
            waiting = [*(self._absorb(count, capacity) if is_first else ()), *waiting]
            yield self._pack(waiting, backend)

    def _plan(self, measures: Measures) -> tuple[str, int]:
        """The back end for items like these, and how many of them make a segment."""
        sample = measures if len(measures) <= TAIL else measures.take(np.arange(TAIL) * len(measures) // TAIL)
        backend, capacity = choose(self.state.backend, self.state.grown().rows(sample))
        return backend, max(1, min(capacity, SEGMENT_VALUES * len(measures) // (_values([measures]) + 1)))

    def _absorb(self, count: int, capacity: int) -> list[Records]:
        """Take from the state the last segments that should merge with `count` new items."""
        runs = list(self.state.runs)
        absorbed: list[Records] = []
        while runs and runs[-1].size < min(max(TAIL, RATIO * count), capacity // 2):
            if count < capacity < count + runs[-1].size:
                break
            count += runs[-1].size
            absorbed.insert(0, runs.pop().records())
        self._set(runs=tuple(runs))
        return absorbed

    def _pack(self, parts: list[Records], backend: str) -> Pack:
        records = Records.join(parts)
        return records, self.state.grown(), PLAIN if len(records) < TAIL else backend

    def _build(self, pack: Pack) -> Run:
        segment = Segment.build(*pack)
        if self._spill is not None and segment.items.nbytes + segment.search.nbytes >= SPILLED:
            segment.items = storage.spill(self._spill, segment.items)
            segment.search = storage.spill(self._spill, segment.search)
        return Run.of(segment)


def _values(parts: Iterable[Measures]) -> int:
    return sum(part.points.size + part.weights.size for part in parts)


def _head(incoming: Iterator[Records]) -> list[Records]:
    """As many of `incoming` as trees are grown on."""
    head, count, values = [], 0, 0
    for records in incoming:
        head.append(records)
        count, values = count + len(records), values + _values([records.measures])
        if count >= FIT_ITEMS or values >= FIT_VALUES:
            break
    return head


def _without_first(run: Run, ids: set[Id]) -> Run:
    """`run` without the first item that has each of `ids`. Those that are found leave the set."""
    items = []
    for item, name in enumerate(run.segment.ids if ids else ()):
        if name in ids:
            ids.remove(name)
            items.append(item)
    return run.without(items)


def _renumbered(records: Records, rows: Array) -> Records:
    return replace(records, measures=replace(records.measures, points=rows[records.measures.points]))
