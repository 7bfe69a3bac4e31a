"""The sharded index that users hold."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import storage
from ..base.checks import whole_number
from ..core.erasure import concealed
from ..core.ingestion import skips_empty
from ..core.metadata import checked_changes
from ..core.records import Id, checked_ids, id_after
from ..core.request import Request, one_radius, parse_pairing, parse_request
from ..core.state import State
from ..errors import reading, require
from ..formats.records import Layout
from ..hits import Hits
from ..index import Index, working_copy
from ..pairs import Pairs
from ..storage.folder import PathLike
from . import pairing
from .changes import changed_metadata, deleted, inserted
from .cluster import Shards
from .filtering import checked
from .partitions import as_batch, from_batch, from_files
from .saving import load, save
from .sealing import sealed
from .searching import search
from .shard import Shard


class ShardedIndex:
    """Copies of a fitted, empty `index` on the workers of a Dask `client`, which answer as one index would.

    There are as many `shards` as workers, unless told otherwise. Every change is all or nothing.
    """

    def __init__(self, client: Any, index: Index, *, shards: int | None = None) -> None:
        _check_client(client)
        if not isinstance(index, Index) or len(index) or not index.info()["trees_frozen"]:
            raise ValueError(f"index is {index!r}; it must be an empty Index whose trees were fixed by fit()")
        count = len(client.nthreads()) if shards is None else whole_number("shards", shards)
        writer = working_copy(index)
        empty = Shard(writer.state, np.empty(0, np.int64), spill=writer.spill)
        makers = [sealed(lambda: empty)] * count
        self._open(Shards.made(client, makers), index.space.name, 0, writer.state.next_id, {})

    def _open(self, shards: Shards, space: str, offered: int, next_id: int, seen: dict[str, str]) -> Self:
        """`offered` counts the items that were ever given to `insert`: it is the next sequence number."""
        self._shards, self._space, self._offered, self._next_id, self._seen = (
            shards,
            space,
            offered,
            next_id,
            seen,
        )
        self._lock = threading.Lock()
        return self

    def __len__(self) -> int:
        return sum(self._shards.sizes)

    def __repr__(self) -> str:
        return f"<ShardedIndex of {len(self):,} items in {len(self._shards)} shards>"

    def __contains__(self, id: object) -> bool:
        return any(self._shards.ask(lambda shard: id in shard.state))

    def __iter__(self) -> Iterator[Id]:
        return iter(self.ids)

    def __getitem__(self, id: Id) -> Any:
        """The stored item, in a form that serves as a query."""
        return self._stored(State.item, id)

    def metadata(self, id: Id) -> Any:
        return self._stored(State.metadata, id)

    def _stored(self, get: Any, id: Id) -> Any:
        (name,) = checked_ids([id])
        for found in self._shards.ask(lambda shard: [get(shard.state, name)] if name in shard.state else []):
            if found:
                return found[0]
        raise KeyError(f"no item has the id {name!r}")

    @property
    def ids(self) -> list[Id]:
        """In the order of insertion. All are brought to the client."""
        owns = self._shards.ask(partial(Shard.ids_since, start=0))
        return [name for _, name in sorted((number, name) for own in owns for name, number in own.items())]

    def info(self) -> dict[str, Any]:
        """The number of items, and `Index.info` of each shard."""
        shards = self._shards.ask(lambda shard: shard.state.info())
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
        names = self._shards.ask(lambda shard: shard.state.known_names)[0]
        partitions = from_files(self._shards.client, paths, self._space, Layout(**layout), names)
        return self._insert(partitions, replace, on_empty)

    def _insert(self, partitions: Sequence[Any], replace: bool, on_empty: str) -> int:
        skip_empty = skips_empty(on_empty)
        with self._lock:
            self._shards, count, self._offered, self._next_id = inserted(
                self._shards, partitions, self._offered, self._next_id, replace, skip_empty
            )
        return count

    def delete(self, ids: Iterable[Id]) -> None:
        """Remove items. An unknown id raises `KeyError`."""
        names = checked_ids(ids)
        with self._lock:
            self._shards = deleted(self._shards, self._holding(names))

    def set_metadata(self, ids: Iterable[Id], metadata: Iterable[Any]) -> None:
        """As `Index.set_metadata`."""
        changes = checked_changes(ids, metadata)
        with self._lock:
            self._shards = changed_metadata(self._shards, self._holding(list(changes)), changes)

    def _holding(self, names: list[Id]) -> list[dict[Id, int]]:
        """Those of some ids that each shard has. All must be stored."""
        found = self._shards.ask(partial(Shard.find, ids=names))
        for name in set(names).difference(*found):
            raise KeyError(f"no item has the id {name!r}")
        return found

    def compact(self) -> None:
        """`Index.compact` on every shard."""
        with self._lock:
            shards = self._shards
            self._shards = shards.changed([shards.start(i, Shard.compacted) for i in range(len(shards))])
            after_stored = self._shards.ask(lambda shard: id_after(shard.state.ids()))
            self._next_id = concealed(self._next_id, max(self._offered, *after_stored))

    def query(self, item: Any, k: int | None = 10, **options: Any) -> Hits:
        """As `Index.query`."""
        return self.query_many([item], k, **options)[0]

    def query_radius(self, item: Any, radius: float, **options: Any) -> Hits:
        """As `Index.query_radius`."""
        return self.query(item, None, radius=one_radius(radius), **options)

    def query_many(
        self, items: Any, k: int | None = 10, *, threads: int | None = None, **options: Any
    ) -> list[Hits]:
        """As `Index.query_many`. Each shard uses `threads`, by default as many as its worker has."""
        return self._query(as_batch(items), parse_request(k, **options), threads)

    def _query(self, items: Any, request: Request, threads: int | None) -> list[Hits]:
        shards = self._shards
        return search(shards, items, checked(shards, request), threads)

    def neighbors(self, id: Id, k: int | None = 10, **options: Any) -> Hits:
        """As `Index.neighbors`."""
        request = parse_request(k, **options)._replace(without=checked_ids([id])[0])
        return self._query([self[id]], request, None)[0]

    def pairs(self, radius: float, **options: Any) -> Pairs:
        """As `Index.pairs`. Each two shards meet on one worker, which must have room for both."""
        return self._paired(pairing.pairs, radius, **options)

    def groups(self, radius: float, **options: Any) -> list[list[Id]]:
        """As `Index.groups`, in the way of `pairs`."""
        return self._paired(pairing.groups, radius, **options)

    def _paired(
        self,
        find: Any,
        radius: float,
        *,
        distance: str = "tsw",
        order: float | None = None,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> Any:
        shards = self._shards
        return find(shards, checked(shards, parse_pairing(radius, distance, order, only, where)), threads)

    def search(self, question: Any, k: int | None = 10, **options: Any) -> Hits:
        """As `Index.search`. Words are as rare as they are in all shards together."""
        return self.search_many([question], k, **options)[0]

    def search_many(
        self,
        questions: Any,
        k: int | None = 10,
        *,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        explain: bool = False,
        threads: int | None = None,
    ) -> list[Hits]:
        """As `Index.search_many`. Each shard uses `threads`, by default as many as its worker has."""
        from .answering import answered

        shards = self._shards
        request = checked(shards, parse_request(k, only=only, where=where))
        return answered(shards, list(as_batch(questions)), request, explain, threads)

    def warm_up(self) -> None:
        """`Index.warm_up` on each worker that holds a shard."""
        from ..core.warm_up import warm_up

        self._shards.ask(lambda shard: warm_up(shard.state))

    def has_newer_save(self, path: PathLike) -> bool:
        """As `Index.has_newer_save`."""
        return storage.has_newer_save(path, self._seen)

    def save(self, path: PathLike, *, overwrite: bool | None = None) -> None:
        """As `Index.save`, to a folder that the client and the workers share. All shards commit at once."""
        with self._lock:
            header = {"space": self._space, "turn": self._offered, "next_id": self._next_id}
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
