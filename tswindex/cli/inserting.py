"""Streaming records into an index."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, tee
from typing import Any

from ..base.alignment import counted
from ..base.progress import tracked
from ..core.origins import Origin
from ..core.records import Id
from ..formats.errors import FormatError
from ..formats.records import Record
from ..index import Index, state_of
from .inputs import placing_faults, stored_form
from .output import snippet_of

_OF_POINTS = ("clouds", "diagrams")
_NOUNS = {"phylogeny": "sample"}


class Insertion:
    """One pass of records into an `index`, and what came of them."""

    def __init__(self, index: Index, replace: bool = False) -> None:
        self._index, self._replace, self._before = index, replace, index.copy()
        self.ids: list[Id] = []
        """Those of the items that went in."""
        self.replaced = 0
        """How many of them took the id of a stored item."""
        self.skipped: list[str] = []
        """A message for each empty item."""
        self._points = 0

    @property
    def count(self) -> int:
        return len(self.ids)

    def summary(self) -> str:
        """Such as "2 clouds of 40 points in all"."""
        space = self._index.space.name
        items = counted(self.count, _NOUNS.get(space, space.removesuffix("s")))
        if space not in _OF_POINTS:
            return items
        return f"{items} of {counted(self._points, 'point')}" + " in all" * (self.count > 1)

    def run(self, records: Iterable[Record]) -> None:
        """Insert the records. Those without ids are numbered."""
        emptied: list[Id] = []
        stream = _named_alike(tracked(records, "Reading", "items"))
        if self._index.space.name == "documents":
            stream = self._filled(stream, emptied)
        named: list[Record] = []
        if (first := next(stream, None)) is not None and first.id is None:
            self._insert(_until_named(chain([first], stream), named), None, emptied)
        elif first is not None:
            named.append(first)
        if named:
            self._insert(chain(named, stream), count(state_of(self._index).next_id), emptied)
        stale = {stored_form(id, self._before) for id in emptied} if self._replace else set()
        if stale := {id for id in stale.difference(self.ids) if id in self._before}:
            self._index.delete(list(stale))

    def _filled(self, records: Iterable[Record], emptied: list[Id]) -> Iterator[Record]:
        """A blank text is skipped here, so that a sync which meets nothing else need not load a model."""
        for record in records:
            if type(record.item) is str and (not record.item or record.item.isspace()):
                self._skip(record.where, record.id, emptied)
            else:
                yield record

    def _skip(self, where: str, id: Id | None, emptied: list[Id]) -> None:
        self.skipped.append(f"{where}: nothing in it can be indexed")
        if id is not None:
            emptied.append(id)

    def _insert(self, records: Iterator[Record], numbers: Iterator[int] | None, emptied: list[Id]) -> None:
        """`numbers` are for the records without ids; with None, the index numbers them all."""
        places: list[str] = []
        given: list[Id | None] = []
        before, is_new = self._before, not len(self._before)
        space = self._index.space.name
        has_points, metadata = space in _OF_POINTS, _with_snippet if space == "documents" else _metadata

        def items(stream: Iterator[Record]) -> Iterator[Any]:
            for record in stream:
                places.append(record.where)
                given.append(record.id)
                if has_points:
                    self._points += _points_in(record.item)
                yield record.item

        def id_of(record: Record) -> Id:
            if record.id is None:
                return next(numbers)  # type: ignore[arg-type]
            return record.id if is_new else stored_form(record.id, before)

        copies = tee(records, 2 if numbers is None else 3)  # an unread copy would hold them all
        ids = None if numbers is None else map(id_of, copies[2])
        with placing_faults(places):
            inserted = self._index.insert(
                items(copies[0]), ids, map(metadata, copies[1]), replace=self._replace, on_empty="skip"
            )
        for position in (position for position, id in enumerate(inserted) if id is None):
            self._skip(places[position], given[position], emptied)
        self.ids += [id for id in inserted if id is not None]
        for where, name, id in () if is_new else zip(places, given, inserted, strict=True):
            if name is None and id is not None and str(id) in before:  # a command line could not tell which
                raise FormatError(where, f"needs an id, since a stored item has its number, {id}, for one")
            self.replaced += self._replace and id in before


def _named_alike(records: Iterable[Record]) -> Iterator[Record]:
    """The same records, unless some have ids and some have none. The files of a folder may differ in that."""
    previous = None
    for record in records:
        if (
            previous
            and (record.id is None) != (previous.id is None)
            and not _in_other_files(previous, record)
        ):
            fault = f"has {'no' if record.id is None else 'an'} id, unlike {previous.where}"
            raise FormatError(record.where, f"{fault}; give all items ids, or none")
        previous = record
        yield record


def _in_other_files(a: Record, b: Record) -> bool:
    """Whether two records come from two files, of which one at least is in a folder."""
    origins = Origin.of(a.metadata), Origin.of(b.metadata)
    return origins[0] != origins[1] and any(origin and origin.folder for origin in origins)


def _until_named(records: Iterator[Record], named: list[Record]) -> Iterator[Record]:
    """The records before the first that has an id, which is put in `named`."""
    for record in records:
        if record.id is not None:
            named.append(record)
            return
        yield record


def _points_in(item: Any) -> int:
    try:
        return len(getattr(item, "points", item))
    except TypeError:  # the space refuses it
        return 0


def _metadata(record: Record) -> Mapping[str, Any] | None:
    if record.id is None and "source" not in record.metadata:
        return {**record.metadata, "source": record.where}
    return record.metadata or None


def _with_snippet(record: Record) -> Mapping[str, Any] | None:
    metadata = dict(_metadata(record) or {})
    if snippet := snippet_of(record.item):
        metadata.setdefault("snippet", snippet)
    return metadata or None
