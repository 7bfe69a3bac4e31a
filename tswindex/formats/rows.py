"""Items that each fill a row of a table, or a JSON object."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from ..base.names import Labelled, labels_rows, name_key
from ..measures import Measure
from .columns import Columns
from .errors import FormatError, Unreadable
from .records import Record, Source
from .table import Block, Table, without_totals


class Fields(NamedTuple):
    """Where a space's item is looked for among named values."""

    names: Sequence[str]
    """The first of these that is there holds it."""
    noun: str
    weighted: bool = False


TEXT_COLUMNS = ("text", "body", "content", "document")
TEXT = Fields((*TEXT_COLUMNS, "tokens"), "text")
FIELDS = {
    "documents": TEXT,
    "histograms": Fields(("weights", "counts", "histogram"), "weights"),
    "clouds": Fields(("points",), "points", weighted=True),
    "diagrams": Fields(("points", "diagram"), "points"),
    "phylogeny": Fields(("counts",), "counts"),
}


class RowReader:
    """Makes records of rows that have the same `names`. The `unwanted` columns are no metadata."""

    def __init__(
        self, names: Sequence[str], where: str, source: Source, fields: Fields, unwanted: Sequence[int] = ()
    ) -> None:
        columns = Columns(names, where, source)
        self.item = columns.chosen(Unreadable) or [columns.require(fields.names, "columns", Unreadable)]
        self.weights = columns.weight() if fields.weighted else None
        self._id, self._is_text = columns.id(), fields.noun == "text"
        columns.note(f"{fields.noun} from column", self.item)
        columns.note("weights from", [self.weights])
        columns.note("ids from", [self._id])
        kept = columns.metadata([*self.item, self.weights, self._id], unwanted)
        columns.note("kept", kept)
        self._kept = [(names[column], column) for column in kept]

    def record(self, values: Sequence[Any], where: str) -> Record:
        item = values[self.item[0]]
        if len(self.item) > 1 or (self._is_text and type(item) is not str):
            item = self._joined([values[column] for column in self.item], where)
        elif type(item) is list:
            item = _as_array(item)
        if self.weights is not None and values[self.weights] is not None:
            item = Measure(item, values[self.weights])
        name = None if self._id is None else checked_id(values[self._id], where)
        return Record(item, where, name, {field: values[column] for field, column in self._kept})

    def _joined(self, parts: list[Any], where: str) -> Any:
        parts = [part for part in parts if part is not None and part == part]  # a missing text is empty
        if len(self.item) == 1 and parts:
            return checked_document(parts[0], where)
        if not all(isinstance(part, str) for part in parts):
            raise FormatError(where, "several fields can be joined only if all are strings")
        return "\n".join(parts)


def _as_array(values: list[Any]) -> Any:
    """A list of numbers, or of equally long lists of them, as an array, sooner than `np.array` gives it."""
    try:
        if type(values[0]) is not list:
            return np.frombuffer(array("d", values))
        (width,) = set(map(len, values))
        return np.frombuffer(array("d", [*chain.from_iterable(values)])).reshape(len(values), width)
    except (IndexError, ValueError, TypeError, OverflowError):  # the space says what is wrong, if anything
        return values


def checked_id(value: Any, where: str) -> int | str:
    if value == "":
        raise FormatError(where, "the id is empty")
    if type(value) not in (int, str):
        shown = json.dumps(value, default=str)[:40]
        raise FormatError(where, f"the id is {shown}; ids are integers or strings")
    return value


def checked_document(value: Any, where: str) -> Any:
    """A value that the space of documents takes: a text, a list of tokens, or weights by word."""
    if isinstance(value, str) or (isinstance(value, list) and all(type(token) is str for token in value)):
        return value
    if isinstance(value, dict) and all(type(weight) in (int, float) for weight in value.values()):
        return value
    raise Unreadable(where, f"{value!r:.40} is not a text, a list of tokens or a mapping to weights")


def document_rows(table: Table) -> Iterator[Record]:
    """A document a row: the chosen columns, joined."""
    reader = RowReader(table.names, table.where, table.source, Fields(TEXT_COLUMNS, "text"))
    Columns(table.names, table.where, table.source).check_keep()
    for block in table.blocks((), range(len(table.names))):
        for row, *values in zip(block.rows, *block.cells.values(), strict=True):
            yield reader.record(values, table.place(row))


def histogram_rows(table: Table) -> Iterator[Record]:
    """A histogram a row, with a column for each bin. Without ids, a column without a name holds them."""
    columns = Columns(table.names, table.where, table.source)
    columns.check_keep()
    ids = columns.id()
    if ids is None and "" in (table.names[0], table.names[-1]):
        ids = table.names.index("")
    numbers = columns.chosen() or _numeric_columns(table, {ids, *(columns.to_keep() or ())})
    if not numbers:
        raise Unreadable(table.where, "no column of numbers")
    columns.note("bins" if table.has_header else "bins from columns", numbers)
    columns.note("ids from", [ids])
    kept = columns.metadata([*numbers, ids])
    columns.note("kept", kept)
    names = tuple(table.names[column] for column in numbers)
    for block in without_totals(table, numbers, kept if ids is None else [*kept, ids]):
        items: Iterable[Any] = (
            map(Labelled, block.numbers, repeat(names)) if table.has_header else block.numbers
        )
        places = [*map(table.place, block.rows)]
        own_ids = repeat(None) if ids is None else map(checked_id, block.cells[ids], places)
        yield from map(Record, items, places, own_ids, metadata_rows(table, block, kept))


def metadata_rows(table: Table, block: Block, kept: Sequence[int]) -> Iterator[dict[str, Any]]:
    """The cells of the `kept` columns by name, for each row of a block."""
    if not kept:
        return repeat({})
    names = [table.names[column] for column in kept]
    rows = zip(*(block.cells[column] for column in kept), strict=True)
    return (dict(zip(names, row, strict=True)) for row in rows)


def _numeric_columns(table: Table, used: set[int | None]) -> list[int]:
    known = set(table.source.names)
    return [
        column
        for column, name in enumerate(table.names)
        if column not in used
        and name
        and (name in known or not (name_key(name) == "label" or _names_rows(table, column)))
    ]


def _names_rows(table: Table, column: int) -> bool:
    """Whether a column holds words, or is among the first two and has a name such as `index`."""
    return (column < 2 and labels_rows(table.names[column])) or table.is_text(column)
