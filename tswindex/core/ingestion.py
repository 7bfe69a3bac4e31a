"""A user's batch, with its ids and metadata, taken in chunks so that it may be a stream."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import Any, NamedTuple

import numpy as np

from ..base.checks import check_choice
from ..base.frames import own_ids
from ..base.names import Labelled
from ..domains import Domain
from ..errors import ItemError
from ..measures import Measure
from ..spaces.space import Batch, Space
from .records import Id, check_metadata, check_ordered, checked_ids, in_order, to_json

CHUNK, CHUNK_VOLUME = 2048, 2**21
"""So many items are checked at a time, or fewer once they have so many characters or numbers."""

_ARRAYS = (np.ndarray, Labelled)


class Chunk(NamedTuple):
    """The items from position `start` of a batch."""

    start: int
    items: Any
    size: int
    ids: list[Id] | None = None
    metadata: list[bytes] | None = None

    def read(self, space: Space, domain: Domain, skip_empty: bool = False) -> Batch:
        try:
            return space.read(self.items, domain, skip_empty)
        except ItemError as error:
            name = None if self.ids is None else self.ids[error.position]
            raise ItemError(self.start + error.position, error.reason, name) from None


def skips_empty(on_empty: Any) -> bool:
    check_choice("on_empty", on_empty, ("raise", "skip"))
    return on_empty == "skip"


def size_of(items: Any) -> int:
    return items.shape[0] if hasattr(items, "shape") else len(items)


def whole(space: Space, items: Any) -> Any:
    """`items` as a batch that can be read more than once."""
    batch = space.split(items)
    return list(batch) if isinstance(batch, Iterator) else batch


def chunks(space: Space, items: Any, size: int = CHUNK, metadata: Iterable[Any] = ()) -> Iterator[Chunk]:
    """At most `size` items at a time. Their `metadata` counts toward the volume of a chunk."""
    batch, start = space.split(items), 0
    if len(getattr(batch, "shape", ())) > 1:
        count = size_of(batch)
        size = max(1, min(size, CHUNK_VOLUME * count // (batch.size + 1)))
        parts: Iterable[Any] = (batch[first : first + size] for first in range(0, count, size))
    else:
        parts = _lists(batch, size, iter(metadata))
    for part in parts:
        yield Chunk(start, part, size_of(part))
        start += size_of(part)


def _lists(items: Iterable[Any], size: int, metadata: Iterator[Any]) -> Iterator[list[Any]]:
    part, volume = [], 0
    for item in items:
        part.append(item)
        volume += _volume(item)
        if (value := next(metadata, None)) is not None:
            volume += sum(map(_volume, value.values())) if type(value) is dict else _volume(value)
        if len(part) == size or volume >= CHUNK_VOLUME:
            yield part
            part, volume = [], 0
    if part:
        yield part


def _volume(value: Any) -> int:
    """About how many characters, numbers or tokens `value` has."""
    if type(value) is str:
        return len(value)
    if type(value) in _ARRAYS:
        return value.size
    if isinstance(value, str | dict):
        return len(value)
    if isinstance(value, list | tuple):
        return len(value) * (len(value[0]) if value and isinstance(value[0], list | tuple | str) else 1)
    if isinstance(value, Measure):
        return _volume(value.points)
    return size if type(size := getattr(value, "size", 1)) is int else 1


def labelled_chunks(space: Space, items: Any, ids: Any, metadata: Any) -> Iterator[Chunk]:
    given = {"ids": own_ids(items) if ids is None else ids, "metadata": metadata}
    streams = {name: iter(in_order(values, name)) for name, values in given.items() if values is not None}
    if streams:
        check_ordered(items, "items")
    total, ahead = 0, iter(())
    if "metadata" in streams and not hasattr(items, "shape"):
        streams["metadata"], ahead = tee(streams["metadata"])
    for chunk in chunks(space, items, metadata=ahead):
        taken = {name: list(islice(stream, chunk.size)) for name, stream in streams.items()}
        for name, values in taken.items():
            if len(values) < chunk.size:
                raise ValueError(f"there are more items than the {total + len(values)} entries of {name}")
        if "ids" in taken:
            chunk = chunk._replace(ids=checked_ids(taken["ids"]))
        if "metadata" in taken:
            chunk = chunk._replace(metadata=_encoded(taken["metadata"], chunk))
        total += chunk.size
        yield chunk
    for name, stream in streams.items():
        if list(islice(stream, 1)):
            raise ValueError(f"{name} has more entries than the {total} items")


def _encoded(metadata: list[Any], chunk: Chunk) -> list[bytes]:
    texts: list[bytes] = []
    try:
        for value in metadata:
            check_metadata(value)
            texts.append(to_json(value))
    except (TypeError, ValueError) as error:
        name = None if chunk.ids is None else chunk.ids[len(texts)]
        raise ItemError(chunk.start + len(texts), f"its metadata is not JSON: {error}", name) from None
    return texts
