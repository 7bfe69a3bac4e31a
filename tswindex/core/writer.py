"""Changes to a state. They take effect only when the index adopts the result, so each is all or nothing."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from ..base.progress import tracked
from ..base.threads import off_main_thread
from ..domains import OpenVocabulary, VocabularyDomain
from ..embedding import factory
from ..measures import Measures
from ..spaces.space import Coverage
from ..spaces.weighted import OpenVocabularySpace
from ..storage import Spool
from ..storage.folder import PathLike
from ..trees.family import Family
from . import drift, erasure
from .ingestion import Chunk, chunks
from .origins import without_unused_folders
from .records import Id, Records, drained, id_after, repeated
from .segmenting import Segmenter
from .state import State

FREEZE = 4096
"""Trees grown for fewer items than this are provisional: they are grown again when as many more have come."""

FIT_ITEMS, FIT_BYTES = 2**18, 2**27
"""Trees are grown on at most about this many items, and bytes of them; on a vocabulary, a quarter as many."""


class Writer:
    """A working copy of a state. `spill` is the folder for finished segments, if they are to leave memory."""

    def __init__(self, state: State, spill: PathLike | None) -> None:
        self.state, self.spill = state, spill
        self.coverage = Coverage()
        """Of all that it has read."""

    def fit(self, items: Any) -> None:
        if self.state.segments:
            raise ValueError(f"fit() needs an empty index, and this has {len(self.state)} items; use refit()")
        self._clear_trees()
        sample = [self._read(chunk, skip_empty=True)[0] for chunk in chunks(self.state.space, items)]
        if not (count := sum(map(len, sample))):
            raise ValueError("fit() needs at least one item")
        self._set(frozen=True, fixed=True)
        self._grow(sample, count, sum(part.nbytes for part in sample), sampled=True)
        self.state = erasure.pruned(drift.begun(self.state, sample))[0]

    def insert(self, labelled: Iterable[Chunk], replacing: bool, skip_empty: bool) -> list[Id | None]:
        if self.state.embedding and not (self.state.segments or self.state.fixed):
            self._clear_trees()
        ids: list[Id | None] = []
        replaced: set[Id] | None = set() if replacing else None
        incoming = self._records(labelled, self.state, skip_empty, ids, replaced)
        if not self.state.frozen:
            head = self._head(incoming)
            stored = self._regrow(head) if head and self.state.added >= self.state.fitted else ()
            incoming = chain(stored, drained(head), incoming)
        new_segments = self._append(incoming)
        if replaced:
            self.delete(replaced, new_segments)
        self.state = drift.updated(self.state)
        if drift.calls_for_trees(self.state):
            before = self.state
            off_main_thread(self.refit)
            self.state = drift.restarted(self.state, before)
        return ids

    def delete(self, ids: Iterable[Id], new_segments: int = 0) -> None:
        self.state = erasure.marked(self.state, set(ids), new_segments)
        if erasure.calls_for_rewrite(self.state):
            off_main_thread(self._rewrite)

    def refit(self, trees: Family | None = None) -> None:
        self._set(trees=trees or self.state.trees)
        if self.state.segments:
            count = len(self.state)
            self._append_stored(self._regrow([]), "Refitting", count)
        else:
            self._clear_trees()

    def compact(self) -> None:
        state = self.state
        if not state.segments and not state.sampled:
            self._clear_trees(erasing=True)
        elif state.traces or len(state.segments) > 1:
            self._rewrite(erasing=state.traces and not state.sampled)
        harmless = max(state.inserted, id_after(state.ids())) if state.traces else state.next_id
        self._set(next_id=erasure.concealed(state.next_id, harmless), traces=False)
        self._set(reading=without_unused_folders(self.state))

    def _set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def _read(
        self, chunk: Chunk, skip_empty: bool, spool: Spool | None = None
    ) -> tuple[Measures, list[bool]]:
        """Read a chunk and store its new words. Returns its measures, and which items have one."""
        batch = chunk.read(self.state.space, self.state.domain, skip_empty)
        domain, embedding = batch.domain, self.state.embedding
        if isinstance(domain, OpenVocabulary):
            domain, embedding = domain.kept(spool), embedding and self.state.covering(domain).kept()
        if domain is not self.state.domain:
            self._set(domain=domain, embedding=embedding)
        if batch.coverage:
            self.coverage = self.coverage.joined(batch.coverage)
        filled = [True] * chunk.size
        for position in batch.skipped:
            filled[position] = False
        return batch.measures, filled

    def _records(
        self,
        labelled: Iterable[Chunk],
        before: State,
        skip_empty: bool,
        given: list[Id | None],
        replaced: set[Id] | None,
    ) -> Iterator[Records]:
        """The records of each chunk. Each item's id, or None if it is skipped, is appended to `given`.

        An id that was in use `before` is added to `replaced`; with no such set it is an error.
        """
        seen: set[Id] = set()
        spool = None if self.spill is None else Spool(self.spill)
        for chunk in labelled:
            measures, filled = self._read(chunk, skip_empty, spool)
            next_id = self.state.next_id
            if chunk.ids is None:
                ids: list[Id] = list(range(next_id, next_id + len(measures)))
            else:
                ids = list(compress(chunk.ids, filled))
                taken = before.positions(set(ids))
                for position, name in compress(enumerate(chunk.ids, chunk.start), filled):
                    if name in seen:
                        raise repeated(position, name, twice=True)
                    if name in taken:
                        if replaced is None:
                            raise repeated(position, name, twice=False)
                        replaced.add(name)
                    seen.add(name)
            added, inserted = self.state.added + len(ids), self.state.inserted + len(ids)
            self._set(next_id=max(next_id, id_after(ids)), added=added, inserted=inserted)
            names = iter(ids)
            given.extend([next(names) if present else None for present in filled])
            if ids:
                yield Records(measures, ids, list(compress(chunk.metadata or [b""] * chunk.size, filled)))

    def _append(self, incoming: Iterable[Records]) -> int:
        """Store `incoming`, and say how many segments are new."""
        segmenter = Segmenter(self.state.segments, lambda: self.state.grown(), self.state.backend, self.spill)
        kept, new = segmenter.append(incoming)
        self._set(segments=(*kept, *new))
        if self.spill is not None and isinstance(self.state.domain, OpenVocabulary):
            from .postings import pack

            pack(self.state, self.spill)  # a later save would hold them all in memory
        return len(new)

    def _append_stored(self, stored: Iterable[Records], action: str, count: int) -> None:
        with closing(tracked(stored, action, "items", count, len)) as incoming:
            self._append(incoming)

    def _rewrite(self, erasing: bool = False) -> None:
        """Write all segments again, without deleted items and their words. Distances do not change."""
        count = len(self.state)
        self.state, stored = erasure.pruned(self.state, erasing)
        self._append_stored(stored, "Compacting", count)

    def _clear_trees(self, erasing: bool = False) -> None:
        """Forget the trees and the words of an empty index."""
        self._set(embedding=None, family=None, drift=None, fitted=0, added=0, checked=0)
        self._set(frozen=False, fixed=False, sampled=False)
        self.state = erasure.pruned(self.state, erasing)[0]

    @property
    def _fit_bytes(self) -> int:
        return FIT_BYTES // 4 if isinstance(self.state.domain, VocabularyDomain) else FIT_BYTES

    def _head(self, incoming: Iterator[Records]) -> list[Records]:
        """As many of `incoming` as trees are grown on."""
        head, count, size = [], 0, 0
        for records in incoming:
            head.append(records)
            count, size = count + len(records), size + records.nbytes
            if count >= FIT_ITEMS or size >= self._fit_bytes:
                break
        return head

    def _regrow(self, new: list[Records]) -> Iterator[Records]:
        """Grow trees for the stored and the `new` items. The stored ones leave the state, to be appended."""
        segments, count = self.state.segments, len(self.state) + sum(map(len, new))
        fresh = [records.measures for records in new]
        size = sum(live.segment.items.nbytes for live in segments) + sum(records.nbytes for records in new)
        self._grow(chain((live.measures() for live in segments), fresh), count, size)
        self._set(segments=())
        return (live.records() for live in segments)

    def _grow(self, parts: Iterable[Measures], count: int, size: int, sampled: bool = False) -> None:
        """Grow trees on `count` items of `size` bytes in all, or on a random share of them."""
        state, rng = self.state, np.random.default_rng(self.state.seed)
        if (share := min(FIT_ITEMS / count, self._fit_bytes / max(size, 1))) < 0.8:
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
