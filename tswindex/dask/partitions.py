"""A batch of items as partitions, each made on a worker."""

import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from xxhash import xxh3_128

from ..base.frames import biom_samples, has_names, is_biom_table, is_frame, own_ids, python_values
from ..core.ingestion import size_of
from ..core.records import Id, check_ordered, checked_ids, id_after, in_order, many
from ..errors import require
from ..formats.errors import FormatError
from ..formats.items import read_records
from ..formats.records import Layout
from .sealing import sealed


class Outline(NamedTuple):
    """What the client needs to know of a partition."""

    size: int
    id_after: int | None
    """The lowest default id that is above all of its own, if it has any."""
    named: Any
    """A batch of the first item that names its coordinates or bins, if there is one."""
    skipped: Sequence[str]


@dataclass(frozen=True)
class Partition:
    items: Any
    ids: list[Id] | None
    metadata: list[Any] | None
    sources: Sequence[str]
    """Where each item was read, if from a file."""
    stamp: str
    """A hash of the content: a partition that is made again after a loss must be the same."""
    skipped: Sequence[str] = ()
    """A message for each file of a folder that is of another kind."""

    @classmethod
    def of(cls, items: Any, ids: Any, metadata: Any, sources: Sequence[str] = ()) -> "Partition":
        if ids is not None or metadata is not None:
            check_ordered(items, "items")
        items, ids = as_batch(items), own_ids(items) if ids is None else ids
        ids = None if ids is None else checked_ids(in_order(ids, "ids"))
        metadata = None if metadata is None else list(in_order(metadata, "metadata"))
        for name, values in ("ids", ids), ("metadata", metadata):
            if values is not None and len(values) != size_of(items):
                raise ValueError(
                    f"a partition has {size_of(items)} items but {len(values)} entries of {name}"
                )
        return cls(items, ids, metadata, sources, stamp_of(items, ids, metadata))

    @classmethod
    def read(cls, path: str, space: str, layout: Layout, names: Sequence[str]) -> "Partition":
        skipped: list[str] = []
        records = list(read_records([path], space, layout, skipped, names))
        ids = [record.id for record in records if record.id is not None]
        if 0 < len(ids) < len(records):
            where = next(record.where for record in records if record.id is None)
            raise FormatError(where, "has no id; give all items ids, or none")
        metadata = [dict(record.metadata) or None for record in records]
        partition = cls.of([r.item for r in records], ids or None, metadata, [r.where for r in records])
        return replace(partition, skipped=skipped)

    def outline(self) -> Outline:
        above = None if self.ids is None else id_after(self.ids)
        if is_frame(self.items):
            return Outline(size_of(self.items), above, self.items[:1], self.skipped)
        items = self.items if isinstance(self.items, list) else ()
        named = next(([item] for item in items if has_names(getattr(item, "points", item))), None)
        return Outline(size_of(self.items), above, named, self.skipped)


def stamp_of(*values: Any) -> str:
    hashed = xxh3_128()
    pickler = pickle.Pickler(SimpleNamespace(write=hashed.update), 4)
    pickler.fast = True  # no memo, so it does not matter which equal values are the same object
    pickler.dump(values)
    return hashed.hexdigest()


def as_batch(items: Any) -> Any:
    """`items` as something that slices and can be sent."""
    if hasattr(items, "tocsr"):
        return items.tocsr()
    if is_biom_table(items):
        return list(biom_samples(items))
    if is_frame(items):  # it stays one, as its columns may name what they count
        return items
    items = python_values(items)
    return items if getattr(items, "shape", ()) else list(many(items, "items"))


def from_batch(client: Any, count: int, items: Any, ids: Any, metadata: Any) -> list[Any]:
    """Futures of the partitions of Dask collections, or of `count` partitions of a batch that is here."""
    lazy = _lazy(items)
    columns = {"ids": ids, "metadata": metadata}
    for name, values in columns.items():
        if values is not None and len(_lazy(values)) != len(lazy):
            raise ValueError(f"items are in {len(lazy)} Dask partitions, but {name} in {len(_lazy(values))}")
    if lazy:
        make = require("dask", "dask").delayed(Partition.of, pure=False)
        labels = [[None] * len(lazy) if values is None else _lazy(values) for values in columns.values()]
        return client.compute([make(*parts) for parts in zip(lazy, *labels, strict=True)])
    whole = Partition.of(items, ids, metadata)
    bounds = sorted({size_of(whole.items) * i // count for i in range(count + 1)})
    return [
        client.submit(sealed(partial(Partition.of, *_sliced(whole, start, stop))), pure=False)
        for start, stop in pairwise(bounds)
    ]


def from_files(
    client: Any, paths: Iterable[Any], space: str, layout: Layout, names: Sequence[str]
) -> list[Any]:
    """A future of a partition for each file or folder."""
    read = sealed(partial(Partition.read, space=space, layout=layout, names=names))
    return client.map(read, [os.path.abspath(path) for path in many(paths, "paths")], pure=False)


def _sliced(whole: Partition, start: int, stop: int) -> Iterator[Any]:
    return (None if part is None else part[start:stop] for part in (whole.items, whole.ids, whole.metadata))


def _lazy(values: Any) -> list[Any]:
    """The partitions of a Dask collection, or a list of delayed batches or futures; else none."""
    if require("dask", "dask").is_dask_collection(values):
        if hasattr(values, "rechunk"):
            return values.rechunk(dict.fromkeys(range(1, values.ndim), -1)).to_delayed().ravel().tolist()
        if hasattr(values, "npartitions"):  # optimising would fuse those of each column in its own way
            return values.to_delayed(optimize_graph=False)
    kinds = require("dask.delayed", "dask").Delayed, require("distributed", "dask").Future
    if isinstance(values, kinds):
        return [values]
    return (
        list(values) if isinstance(values, list | tuple) and values and isinstance(values[0], kinds) else []
    )
