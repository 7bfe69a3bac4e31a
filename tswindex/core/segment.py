"""An immutable block of stored items, with its search structure."""

import copy
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from ..backends.choice import PLAIN, searcher_type
from ..backends.duplicates import Duplicates
from ..backends.searcher import Searcher, Source, check_range, stored
from ..base.lazy import lazy
from ..base.rows import Rows, SparseRows
from ..domains import Domain
from ..embedding.embedding import Embedding
from ..errors import StorageError, reading
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle
from .fields import Column
from .many_rows import all_rows
from .records import Id, Records, from_json, to_json

_DECODED = 2048
"""So many items have their metadata decoded at a time."""


@dataclass(eq=False)
class Segment:
    """Bundles, of which each part is read and checked when it is first needed."""

    count: int
    backend: str
    items: Bundle
    search: Bundle
    domain: Domain | None = None
    """What to check the points against, if they come from a file."""
    summary: dict[str, Any] = field(default_factory=dict)
    """What exact searches have derived from the measures, and kept for later ones."""
    postings: list[Any] | None = None
    packed_postings: Sequence[Bundle] = ()
    """What questions read, and its saved form. `postings.py` gives each when it is first needed."""
    columns: dict[str, Column] = field(default_factory=dict)
    """The fields of the metadata that filters have asked for."""
    plain_rows: Array | None = None
    """Without a search structure, each query needs the row of every item. So the first keeps dense ones."""

    @classmethod
    def build(cls, records: Records, embedding: Embedding, backend: str) -> "Segment":
        measures, count = records.measures, len(records)
        arrays = {
            "points": measures.points,
            "weights": measures.weights,
            "offsets": measures.offsets,
            "ids": np.frombuffer(to_json(records.ids), np.uint8),
        }
        arrays |= _metadata_arrays(records.metadata)
        if (groups := embedding.groups(measures)) is not None:
            arrays["groups"] = groups
        kept: dict[str, Array] = {}

        def embedded(start: int, stop: int) -> Rows:
            return embedding.rows(measures.span(start, stop))

        source: Source = embedded
        if embedding.has_slow_rows and backend != PLAIN:
            rows = all_rows(embedding, measures).sparse()
            kept = {"row_offsets": rows.offsets, "row_columns": rows.columns, "row_values": rows.values}
            source = rows.span
        search = searcher_type(backend).build(count, source, len(measures.weights) / count)
        return cls(count, backend, Bundle(arrays), Bundle(search | kept))

    @lazy
    def measures(self) -> Measures:
        with reading("the items of a segment"):
            points, weights, offsets = self.items["points"], self.items["weights"], self.items["offsets"]
            measures = Measures(points, weights, offsets)
            if self.domain:
                self._check_offsets(offsets, len(points))
                if (weights.dtype, weights.shape) != (np.float64, (len(points),)) or not (
                    weights.min(initial=1) > 0 and weights.max(initial=1) < np.inf
                ):
                    raise ValueError("each point needs a positive weight")
                self.domain.check(measures)
            return measures

    @property
    def points(self) -> int:
        """How many it holds, without reading them."""
        with reading("the items of a segment"):
            return self.items.shape("weights")[0]

    def points_in(self, items: Array) -> int:
        if not len(items):
            return 0
        with reading("the items of a segment"):
            offsets = self.items["offsets"]
            return int((offsets[items + 1] - offsets[items]).sum())

    @lazy
    def searcher(self) -> Searcher:
        with reading("the search structure of a segment"):
            return searcher_type(self.backend)(self.search, self.count)

    @lazy
    def rows(self) -> SparseRows | None:
        """Those of its items, if it stores them. A TSW search then reads none of the points."""
        if "row_offsets" not in self.search:
            return None
        with reading("the rows of a segment"):
            columns = stored(self.search, "row_columns", np.int32, None)
            values = stored(self.search, "row_values", np.float64, len(columns))
            self._check_offsets(offsets := self.search["row_offsets"], len(columns))
            check_range("row_columns", columns, 0, 2**30)
            return SparseRows(offsets, columns, values, int(columns.max(initial=0)) + 1)

    @lazy
    def numbers(self) -> int:
        """How many a re-rank of all its items would read."""
        return self.measures.points.size if self.rows is None else len(self.rows.values)

    @lazy
    def duplicates(self) -> Duplicates:
        return Duplicates(self.measures)

    @lazy
    def tsw_duplicates(self) -> Duplicates:
        return self.duplicates if self.rows is None else Duplicates(self.rows.as_measures())

    @lazy
    def groups(self) -> Array | None:
        with reading("the groups of a segment"):
            return self.items["groups"].reshape(self.count) if "groups" in self.items else None

    @lazy
    def ids(self) -> list[Id]:
        with reading("the ids of a segment"):
            ids = json.loads(self.items["ids"].tobytes())
            if not isinstance(ids, list) or len(ids) != self.count:
                raise ValueError(f"{self.count} ids are expected")
            return ids

    @lazy
    def by_id(self) -> dict[Id, int]:
        with reading("the ids of a segment"):
            return dict(zip(self.ids, range(self.count), strict=True))

    @lazy
    def _metadata(self) -> tuple[Any, Any] | None:
        if "metadata" not in self.items:
            return None
        with reading("the metadata of a segment"):
            texts, offsets = self.items["metadata"], self.items["metadata_offsets"]
            self._check_offsets(offsets, len(texts))
            return texts.data, offsets.data

    def encoded_metadata(self, items: list[int]) -> list[bytes]:
        if self._metadata is None:
            return [b""] * len(items)
        texts, offsets = self._metadata
        return [texts[offsets[item] : offsets[item + 1]].tobytes() for item in items]

    def metadata(self, items: list[int]) -> list[Any]:
        return [None] * len(items) if self._metadata is None else _decoded(self.encoded_metadata(items))

    def column(self, name: str) -> Column:
        if (column := self.columns.get(name)) is None:
            items = range(self.count)
            parts = (self.metadata(list(items[at : at + _DECODED])) for at in items[::_DECODED])
            column = self.columns[name] = Column(chain.from_iterable(parts), name)
        return column

    def with_metadata(self, items: list[int], texts: list[bytes]) -> "Segment":
        """A segment in which some `items` have other metadata. It shares all else with this one."""
        metadata = self.encoded_metadata(list(range(self.count)))
        for item, text in zip(items, texts, strict=True):
            metadata[item] = text
        arrays = {name: self.items[name] for name in self.items if not name.startswith("metadata")}
        changed = copy.copy(self)
        changed.items, changed.columns = Bundle(arrays | _metadata_arrays(metadata)), {}
        vars(changed).pop("_metadata")
        return changed

    def mentioning(self, text: bytes) -> Array:
        """The items whose encoded metadata holds `text`."""
        if self._metadata is None:
            return np.empty(0, np.int64)
        texts, offsets = self._metadata
        starts = [found.start() for found in re.finditer(re.escape(text), texts)]
        return np.unique(np.searchsorted(offsets, starts, "right") - 1)

    def _check_offsets(self, offsets: Array, total: int) -> None:
        if not (
            (offsets.dtype, offsets.shape) == (np.int64, (self.count + 1,))
            and (offsets[0], offsets[-1]) == (0, total)
            and (offsets[:-1] <= offsets[1:]).all()
        ):
            raise ValueError(f"the offsets do not divide {total} entries among {self.count} items")


def metadata_at(located: list[tuple[Segment, int]]) -> list[Any]:
    """That of items in several segments, decoded in one go."""
    if all(segment._metadata is None for segment, _ in located):
        return [None] * len(located)
    return _decoded([segment.encoded_metadata([item])[0] for segment, item in located])


def _decoded(texts: list[bytes]) -> list[Any]:
    try:
        return from_json(texts)
    except ValueError as error:
        raise StorageError(f"the saved index is damaged, in the metadata of a segment: {error}") from error


def _metadata_arrays(texts: list[bytes]) -> dict[str, Array]:
    if not any(texts):
        return {}
    return {
        "metadata": np.frombuffer(b"".join(texts), np.uint8),
        "metadata_offsets": offsets_of([*map(len, texts)]),
    }


@dataclass(frozen=True, slots=True)
class LiveSegment:
    """A segment, and which of its items are not deleted."""

    segment: Segment
    alive: Array
    size: int
    """How many are alive."""

    @classmethod
    def of(cls, segment: Segment, deleted: Any = ()) -> "LiveSegment":
        return cls(segment, np.ones(segment.count, np.bool_), segment.count).without(deleted)

    def without(self, items: Any) -> "LiveSegment":
        if not len(items):
            return self
        alive = self.alive.copy()
        alive[items] = False
        return LiveSegment(self.segment, alive, int(np.count_nonzero(alive)))

    def find(self, ids: set[Id]) -> Array:
        """The live items that have one of `ids`."""
        by_id = self.segment.by_id
        found = np.array([by_id[name] for name in by_id.keys() & ids], np.int64)
        return found[self.alive[found]]

    def mask(self, ids: set[Id]) -> Array:
        """Whether each item is alive and has one of `ids`."""
        mask = np.zeros_like(self.alive)
        mask[self.find(ids)] = True
        return mask

    def ids(self) -> Iterable[Id]:
        ids = self.segment.ids
        return ids if self.size == len(ids) else map(ids.__getitem__, self.alive.nonzero()[0].tolist())

    def measures(self) -> Measures:
        measures = self.segment.measures
        return measures if self.size == len(measures) else measures.take(self.alive.nonzero()[0])

    def records(self) -> Records:
        metadata = self.segment.encoded_metadata(self.alive.nonzero()[0].tolist())
        return Records(self.measures(), list(self.ids()), metadata)
