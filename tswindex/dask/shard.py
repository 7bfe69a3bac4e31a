"""What a worker holds: the state of an ordinary index, and where its items come in the whole."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from .. import storage
from ..base.lazy import lazy
from ..base.threads import thread_limit
from ..core import snapshot
from ..core.ingestion import labelled_chunks, size_of, whole
from ..core.metadata import with_metadata
from ..core.records import Id, repeated
from ..core.state import State
from ..core.writer import Writer
from ..errors import ItemError, StorageError, reading, require
from ..measures import Array
from ..spaces.space import Coverage
from ..storage.folder import PathLike
from .partitions import Partition, stamp_of

_SEQUENCE = "turns"
"""The name of the folder, the part and the array that hold a saved shard's sequence numbers."""


@dataclass(frozen=True)
class Shard:
    """It never changes, as Dask requires of a result: each change gives another."""

    state: State
    sequence: Array
    """Each live item's sequence number: how many were offered to the whole index before it."""
    stamp: str = ""
    """Tells this content from any other that the same tasks might give when they are run again."""
    spill: PathLike | None = None
    folder: Path | None = None
    """Where it was loaded from."""
    coverage: Mapping[int, Coverage] = field(default_factory=dict)
    """Of what the last batch to come here brought, by that batch's first sequence number."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"state": snapshot.pickled(self.state)}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, state=snapshot.deserialise(*fields["state"]))

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a shard to another worker."""
        segments = self.state.layout.segments
        return self.sequence.nbytes + sum(
            segment.items.nbytes + segment.search.nbytes for segment in segments
        )

    @lazy
    def _positions(self) -> Array:
        """Of the live items."""
        return np.flatnonzero(np.concatenate([[], *self.state.layout.alive]))

    def positions(self, sequence: Array) -> Array:
        """Where the items with these sequence numbers are in the segments, laid end to end."""
        return self._positions[self.sequence.searchsorted(sequence)]

    def numbers(self, positions: Array) -> Array:
        """The sequence numbers of the live items at `positions`."""
        return self.sequence[self._positions.searchsorted(positions)]

    def find(self, ids: Iterable[Id]) -> dict[Id, int]:
        """The sequence number of each of `ids` that is here."""
        found = self.state.positions(set(ids))
        numbers = self.numbers(np.fromiter(found.values(), np.int64))
        return dict(zip(found, numbers.tolist(), strict=True))

    def ids_since(self, start: int) -> dict[Id, int]:
        """The sequence number of each item that has one of `start` or more."""
        numbers = self.sequence[self.sequence.searchsorted(start) :].tolist()
        backwards = chain.from_iterable(reversed([*live.ids()]) for live in reversed(self.state.segments))
        return dict(zip(islice(backwards, len(numbers)), reversed(numbers), strict=True))

    def inserted(
        self,
        partition: Partition,
        *,
        batch: int,
        start: int,
        first_id: int,
        replacing: bool,
        skip_empty: bool,
    ) -> "Shard":
        """With a `partition` whose sequence numbers begin at `start`, and those of its batch at `batch`."""
        ids = partition.ids or [*range(first_id, first_id + size_of(partition.items))]
        writer, taken = Writer(self.state, self.spill), self.find(partition.ids or ())
        try:
            for name in [name for name in taken if taken[name] >= batch]:
                raise repeated(ids.index(name), name, twice=True)
            with thread_limit(worker_threads()):
                labelled = labelled_chunks(self.state.space, partition.items, ids, partition.metadata)
                given = writer.insert(labelled, replacing, skip_empty)
        except ItemError as error:
            source = f"{partition.sources[error.position]}: " if partition.sources else ""
            named = error.name if partition.ids else None
            raise ItemError(start - batch + error.position, source + error.reason, named) from None
        kept = self._without(taken[name] for name in given if name in taken)
        sequence = np.concatenate([kept, start + np.flatnonzero([name is not None for name in given])])
        stamp = stamp_of(self.stamp, partition.stamp)
        coverage = {batch: self.coverage.get(batch, Coverage()).joined(writer.coverage)}
        return replace(self, state=writer.state, sequence=sequence, stamp=stamp, coverage=coverage)

    def with_names(self, items: Any) -> "Shard":
        """Knowing the names of the coordinates or bins of `items`, so that all shards order them alike."""
        state = self.state
        with suppress(ValueError):  # the insert will name the item
            domain = state.space.read(whole(state.space, items), state.domain, True).domain
            if domain.names != state.domain.names:
                return replace(self, state=replace(state, domain=domain))
        return self

    def clashes(self, *others: dict[Id, int], batch: int, replacing: bool) -> list[Id]:
        """The ids of the items that those which a batch has put in `others` replace."""
        replaced = []
        for theirs in others:
            for name, number in self.find(theirs).items():
                if number >= batch or not replacing:
                    raise repeated(max(number, theirs[name]) - batch, name, twice=number >= batch)
                replaced.append(name)
        return replaced

    def deleted(self, ids: list[Id]) -> "Shard":
        writer = Writer(self.state, self.spill)
        writer.delete(ids)
        return replace(self, state=writer.state, sequence=self._without(self.find(ids).values()))

    def with_metadata(self, changes: dict[Id, Any]) -> "Shard":
        return replace(self, state=with_metadata(self.state, changes))

    def compacted(self) -> "Shard":
        writer = Writer(self.state, self.spill)
        writer.compact()
        return replace(self, state=writer.state)

    def save(self, folder: Path) -> None:
        """Write to a new `folder`. Files that an earlier save beside it has are linked, not written again."""
        if self.folder and self.folder.parent == folder.parent:
            folder.mkdir(exist_ok=True)
            for file in self.folder.glob("*.arrays"):
                with suppress(OSError):  # some file systems have no links
                    os.link(file, folder / file.name)
        seen: dict[str, str] = {}
        snapshot.save(self.state, folder, seen, overwrite=True)
        header = {"stamp": self.stamp, "revision": seen[str(folder.resolve())]}
        parts = {_SEQUENCE: [storage.Bundle({_SEQUENCE: self.sequence})]}
        storage.save(folder / _SEQUENCE, header, parts, seen={}, overwrite=True)

    @classmethod
    def load(cls, folder: Path) -> "Shard":
        seen: dict[str, str] = {}
        state = snapshot.deserialise(*storage.load(folder, seen))
        header, parts = storage.load(folder / _SEQUENCE, {})
        with reading("the order of a shard's items"):
            if header["revision"] != seen[str(folder.resolve())]:
                raise StorageError(f"{folder} was changed apart from the sharded index that it belongs to")
            return cls(
                state, parts[_SEQUENCE][0][_SEQUENCE].reshape(len(state)), header["stamp"], folder=folder
            )

    def _without(self, numbers: Iterable[int]) -> Array:
        return np.delete(self.sequence, self.sequence.searchsorted(np.fromiter(numbers, np.int64)))


def worker_threads(threads: int | None = None) -> int:
    """`threads`, or for None as many as this worker has."""
    return require("distributed", "dask").get_worker().state.nthreads if threads is None else threads
