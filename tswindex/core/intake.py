"""A user's batch, with its ids and metadata, taken in pieces so that it may be a stream."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..errors import ItemError
from ..spaces.space import Batch, Space, Support
from .records import Id, check_metadata, check_ordered, checked_ids, in_order, to_json

PIECE = 2048
"""How many items are checked at a time."""


class Piece(NamedTuple):
    """The items from position `start` of a batch."""

    start: int
    items: Any
    size: int
    ids: list[Id] | None = None
    metadata: list[bytes] | None = None

    def read(self, space: Space, support: Support, skip_empty: bool = False) -> Batch:
        try:
            return space.read(self.items, support, skip_empty)
        except ItemError as error:
            name = None if self.ids is None else self.ids[error.position]
            raise ItemError(self.start + error.position, error.reason, name) from None


def size_of(items: Any) -> int:
    return items.shape[0] if hasattr(items, "shape") else len(items)


def whole(space: Space, items: Any) -> Any:
    """`items` as a batch that can be read more than once."""
    batch = space.split(items)
    return list(batch) if isinstance(batch, Iterator) else batch


def pieces(space: Space, items: Any, size: int = PIECE) -> Iterator[Piece]:
    batch, start = space.split(items), 0
    while True:
        part = list(islice(batch, size)) if isinstance(batch, Iterator) else batch[start : start + size]
        if count := size_of(part):
            yield Piece(start, part, count)
        if count < size:
            return
        start += size


def labelled_pieces(space: Space, items: Any, ids: Any, metadata: Any) -> Iterator[Piece]:
    given = {"ids": ids, "metadata": metadata}
    streams = {name: iter(in_order(values, name)) for name, values in given.items() if values is not None}
    if streams:
        check_ordered(items, "items")
    total = 0
    for piece in pieces(space, items):
        taken = {name: list(islice(stream, piece.size)) for name, stream in streams.items()}
        for name, values in taken.items():
            if len(values) < piece.size:
                raise ValueError(f"there are more items than the {total + len(values)} entries of {name}")
        if "ids" in taken:
            piece = piece._replace(ids=checked_ids(taken["ids"]))
        if "metadata" in taken:
            piece = piece._replace(metadata=_encoded(taken["metadata"], piece))
        total += piece.size
        yield piece
    for name, stream in streams.items():
        if list(islice(stream, 1)):
            raise ValueError(f"{name} has more entries than the {total} items")


def _encoded(metadata: list[Any], piece: Piece) -> list[bytes]:
    texts: list[bytes] = []
    try:
        for value in metadata:
            check_metadata(value)
            texts.append(to_json(value))
    except (TypeError, ValueError) as error:
        name = None if piece.ids is None else piece.ids[len(texts)]
        raise ItemError(piece.start + len(texts), f"its metadata is not JSON: {error}", name) from None
    return texts
