"""What a worker holds: an ordinary index, and where its items come in the order of the whole."""

import os
import pickle
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from .. import storage
from ..base.lazy import lazy
from ..core.ingestion import size_of
from ..core.records import Id, repeated
from ..errors import ItemError, StorageError, reading, require
from ..index import Index
from ..measures import Array
from .partitions import Partition, stamp_of

_TURNS = "turns"


@dataclass(frozen=True)
class Shard:
    """It never changes, as Dask requires of a result: each change gives another."""

    index: Index
    turns: Array
    """For each item, in order, how many were offered to the whole index before it."""
    stamp: str
    """Tells this content from any other that the same tasks might give when they are run again."""
    folder: Path | None = None
    """Where it was loaded from."""

    @classmethod
    def empty(cls, pickled_index: bytes) -> "Shard":
        return cls(pickle.loads(pickled_index), np.empty(0, np.int64), "")

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a shard to another worker."""
        segments = [run.segment for run in self.index._state.segments]
        return self.turns.nbytes + sum(segment.items.nbytes + segment.search.nbytes for segment in segments)

    @lazy
    def _turns_by_run(self) -> list[Array]:
        found, start = [], 0
        for run in self.index._state.segments:
            found.append(np.zeros(len(run.alive), np.int64))
            found[-1][run.alive] = self.turns[start : start + run.size]
            start += run.size
        return found

    @lazy
    def _positions(self) -> Array:
        return np.flatnonzero(np.concatenate([[], *(run.alive for run in self.index._state.segments)]))

    def positions(self, turns: Array) -> Array:
        """Where the items at `turns` are in the segments, laid end to end."""
        return self._positions[self.turns.searchsorted(turns)]

    def find(self, ids: Iterable[Id]) -> dict[Id, int]:
        """The turn of each of `ids` that is here."""
        wanted, found = set(ids), dict[Id, int]()
        for run, turns in zip(self.index._state.segments, self._turns_by_run, strict=True):
            items = run.find(wanted)
            found.update(
                zip(map(run.segment.ids.__getitem__, items.tolist()), turns[items].tolist(), strict=True)
            )
        return found

    def ids_since(self, turn: int) -> dict[Id, int]:
        """The turn of each item that came at or after `turn`."""
        turns = self.turns[self.turns.searchsorted(turn) :].tolist()
        backwards = chain.from_iterable(
            reversed([*run.ids()]) for run in reversed(self.index._state.segments)
        )
        return dict(zip(islice(backwards, len(turns)), reversed(turns), strict=True))

    def inserted(
        self, partition: Partition, *, batch: int, turn: int, first_id: int, **options: Any
    ) -> "Shard":
        """With a `partition` that starts at `turn`, of a batch that starts at the turn `batch`."""
        ids = partition.ids or [*range(first_id, first_id + size_of(partition.items))]
        index, taken = self.index.copy(), self.find(partition.ids or ())
        try:
            for name in [name for name in taken if taken[name] >= batch]:
                raise repeated(ids.index(name), name, twice=True)
            given = index.insert(
                partition.items, ids, partition.metadata, threads=worker_threads(), **options
            )
        except ItemError as error:
            place = f"{partition.places[error.position]}: " if partition.places else ""
            named = error.name if partition.ids else None
            raise ItemError(turn - batch + error.position, place + error.reason, named) from None
        kept = self._without(taken[name] for name in given if name in taken)
        turns = np.concatenate([kept, turn + np.flatnonzero([name is not None for name in given])])
        return Shard(index, turns, stamp_of(self.stamp, partition.stamp), self.folder)

    def clashes(self, *others: dict[Id, int], batch: int, replacing: bool) -> list[Id]:
        """The ids of the items that those which a batch has put in `others` replace."""
        replaced = []
        for theirs in others:
            for name, turn in self.find(theirs).items():
                if turn >= batch or not replacing:
                    raise repeated(max(turn, theirs[name]) - batch, name, twice=turn >= batch)
                replaced.append(name)
        return replaced

    def deleted(self, ids: list[Id]) -> "Shard":
        index = self.index.copy()
        index.delete(ids)
        return replace(self, index=index, turns=self._without(self.find(ids).values()))

    def compacted(self) -> "Shard":
        index = self.index.copy()
        index.compact()
        return replace(self, index=index)

    def save(self, folder: Path) -> None:
        """Write to a new `folder`. Files that an earlier save beside it has are linked, not written again."""
        if self.folder and self.folder.parent == folder.parent:
            folder.mkdir(exist_ok=True)
            for file in self.folder.glob("*.arrays"):
                with suppress(OSError):  # some file systems have no links
                    os.link(file, folder / file.name)
        index = self.index.copy()
        index.save(folder, overwrite=True)
        header = {"stamp": self.stamp, "revision": index._seen[str(folder.resolve())]}
        parts = {_TURNS: [storage.Bundle({_TURNS: self.turns})]}
        storage.save(folder / _TURNS, header, parts, seen={}, overwrite=True)

    @classmethod
    def load(cls, folder: Path) -> "Shard":
        index, (header, parts) = Index.load(folder), storage.load(folder / _TURNS, {})
        with reading("the order of a shard's items"):
            if header["revision"] != index._seen[str(folder.resolve())]:
                raise StorageError(f"{folder} was changed apart from the sharded index that it belongs to")
            return cls(index, parts[_TURNS][0][_TURNS].reshape(len(index)), header["stamp"], folder)

    def _without(self, turns: Iterable[int]) -> Array:
        return np.delete(self.turns, self.turns.searchsorted(np.fromiter(turns, np.int64)))


def worker_threads(threads: int | None = None) -> int:
    """`threads`, or for None as many as this worker has."""
    return require("distributed", "dask").get_worker().state.nthreads if threads is None else threads
