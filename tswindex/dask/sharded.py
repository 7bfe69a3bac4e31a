"""The sharded index that users hold."""

import pickle
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..base.checks import check_choice
from ..core.erasure import concealed
from ..core.ingestion import size_of
from ..core.options import check_radius_count, checked_radii
from ..core.records import Id, checked_ids
from ..errors import reading, require
from ..formats.records import Layout
from ..hits import Hits
from ..index import Index
from ..storage.folder import PathLike
from .changes import deleted, inserted
from .cluster import Shards
from .partitions import as_batch, from_batch, from_files
from .saving import load, save
from .searching import Request, search
from .shard import Shard


class ShardedIndex:
    """Copies of a fitted, empty `index` on the workers of a Dask `client`, which answer as one index would.

    There are as many `shards` as workers, unless told otherwise. Every change is all or nothing.
    """

    def __init__(self, client: Any, index: Index, *, shards: int | None = None) -> None:
        _check_client(client)
        if not isinstance(index, Index) or len(index) or not index.info()["trees_frozen"]:
            raise ValueError(f"index is {index!r}; it must be an empty Index whose trees were fixed by fit()")
        if shards is not None and (not isinstance(shards, int | np.integer) or shards < 1):
            raise ValueError(f"shards is {shards!r}; it must be a whole number >= 1")
        makers = [partial(Shard.empty, pickle.dumps(index))] * (shards or len(client.nthreads()))
        self._open(Shards.made(client, makers), index.space.name, 0, index._state.next_id, {})

    def _open(self, shards: Shards, space: str, turn: int, next_id: int, seen: dict[str, str]) -> Self:
        self._shards, self._space, self._turn, self._next_id, self._seen = shards, space, turn, next_id, seen
        self._lock = threading.Lock()
        return self

    def __len__(self) -> int:
        return sum(self._shards.sizes)

    def __repr__(self) -> str:
        return f"<ShardedIndex of {len(self):,} items in {len(self._shards)} shards>"

    def __contains__(self, id: object) -> bool:
        return any(self._shards.ask(lambda shard: id in shard.index))

    def __iter__(self) -> Iterator[Id]:
        return iter(self.ids)

    def __getitem__(self, id: Id) -> Any:
        """The stored item, in a form that serves as a query."""
        return self._stored(Index.__getitem__, id)

    def metadata(self, id: Id) -> Any:
        return self._stored(Index.metadata, id)

    def _stored(self, get: Any, id: Id) -> Any:
        (name,) = checked_ids([id])
        for found in self._shards.ask(lambda shard: [get(shard.index, name)] if name in shard.index else []):
            if found:
                return found[0]
        raise KeyError(f"no item has the id {name!r}")

    @property
    def ids(self) -> list[Id]:
        """In the order of insertion. All are brought to the client."""
        owns = self._shards.ask(partial(Shard.ids_since, turn=0))
        return [name for _, name in sorted((turn, name) for own in owns for name, turn in own.items())]

    def info(self) -> dict[str, Any]:
        """The number of items, and `Index.info` of each shard."""
        shards = self._shards.ask(lambda shard: shard.index.info())
        return {"space": self._space, "items": sum(shard["items"] for shard in shards), "shards": shards}

    def insert(
        self,
        items: Any,
        ids: Any = None,
        metadata: Any = None,
        *,
        replace: bool = False,
        on_empty: str = "raise",
    ) -> int:
        """Add a Dask bag, array or series, a list of delayed batches or of futures, or a plain batch.

        `ids` and `metadata` are partitioned as `items` is. Default ids count on from the greatest so far,
        and a skipped item uses one up. Returns how many went in. The options are those of `Index.insert`.
        """
        partitions = from_batch(self._shards.client, len(self._shards), items, ids, metadata)
        return self._insert(partitions, replace, on_empty)

    def insert_files(
        self, paths: Iterable[PathLike], *, replace: bool = False, on_empty: str = "raise", **layout: Any
    ) -> int:
        """Add files or folders, which the workers read as `tswindex add` would with these options."""
        partitions = from_files(self._shards.client, paths, self._space, Layout(**layout))
        return self._insert(partitions, replace, on_empty)

    def _insert(self, partitions: Sequence[Any], replace: bool, on_empty: str) -> int:
        check_choice("on_empty", on_empty, ("raise", "skip"))
        with self._lock:
            self._shards, count, self._turn, self._next_id = inserted(
                self._shards, partitions, self._turn, self._next_id, replace, on_empty
            )
        return count

    def delete(self, ids: Iterable[Id]) -> None:
        """Remove items. An unknown id raises `KeyError`."""
        names = checked_ids(ids)
        with self._lock:
            found = self._shards.ask(partial(Shard.find, ids=names))
            for name in set(names).difference(*found):
                raise KeyError(f"no item has the id {name!r}")
            self._shards = deleted(self._shards, found)

    def compact(self) -> None:
        """`Index.compact` on every shard."""
        with self._lock:
            shards = self._shards
            self._shards = shards.changed([shards.start(i, Shard.compacted) for i in range(len(shards))])
            past_ids = self._shards.ask(lambda shard: shard.index._state.past_ids())
            self._next_id = concealed(self._next_id, max(self._turn, *past_ids))

    def query(self, item: Any, k: int | None = 10, **options: Any) -> Hits:
        """As `Index.query`."""
        return self.query_many([item], k, **options)[0]

    def query_radius(self, item: Any, radius: float, **options: Any) -> Hits:
        """As `Index.query_radius`."""
        return self.query(item, None, radius=float(checked_radii(radius)), **options)

    def query_many(
        self,
        items: Any,
        k: int | None = 10,
        *,
        distance: str = "tsw",
        order: float | None = None,
        candidates: int | None = None,
        only: Iterable[Id] | None = None,
        radius: float | Iterable[float] | None = None,
        effort: float | None = None,
        threads: int | None = None,
    ) -> list[Hits]:
        """As `Index.query_many`. Each shard uses `threads`, by default as many as its worker has."""
        items, radii = as_batch(items), None if radius is None else checked_radii(radius)
        check_radius_count(radii, size_of(items))
        only = None if only is None else checked_ids(only)
        options = dict(k=k, distance=distance, order=order, candidates=candidates, only=only, effort=effort)
        return search(self._shards, Request(items, options, radii, threads))

    def save(self, path: PathLike, *, overwrite: bool | None = None) -> None:
        """As `Index.save`, to a folder that the client and the workers share. All shards commit at once."""
        with self._lock:
            header = {"space": self._space, "turn": self._turn, "next_id": self._next_id}
            self._shards = save(self._shards, Path(path).resolve(), header, self._seen, overwrite)

    @classmethod
    def load(cls, client: Any, path: PathLike) -> Self:
        """Open a saved sharded index on any number of workers."""
        _check_client(client)
        seen: dict[str, str] = {}
        shards, header = load(client, Path(path).resolve(), seen)
        with reading("its counters"):
            return cls.__new__(cls)._open(
                shards, header["space"], int(header["turn"]), int(header["next_id"]), seen
            )


def _check_client(client: Any) -> None:
    if not isinstance(client, require("distributed", "dask").Client) or client.asynchronous:
        raise TypeError(f"client is {client!r}; it must be a distributed.Client that is not asynchronous")
