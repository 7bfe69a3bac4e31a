"""Items in tables: a document or a histogram on each row, or a point on each row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from ..measures import Measure
from .files import FormatError, check_size, place
from .numbers import matrix
from .records import Layout, Record, file_record
from .tables import Row, Table, find_name, name_key, require_name

TEXT_COLUMNS = ("text", "body", "content", "document")


def document_rows(path: str, layout: Layout) -> Iterator[Record]:
    """A document a row: the chosen columns, joined."""
    table = Table(
        path, layout.columns or TEXT_COLUMNS, layout.header is not False, layout.encoding, layout.quotes
    )
    columns = layout.chosen(table.names, table.where)
    columns = columns or [require_name(table.names, TEXT_COLUMNS, table.where, "--columns")]
    record = _recorder(table, layout, layout.id_position(table.names, table.where), columns)
    for row in table:
        yield record("\n".join(row[1][column] for column in columns), row)


def histogram_rows(path: str, layout: Layout) -> Iterator[Record]:
    """A histogram a row, with a column for each bin. A first column without a name holds ids."""
    table = _numeric_table(path, layout)
    position = layout.id_position(table.names, table.where)
    if position is None and not table.names[0]:
        position = 0
    columns = _value_columns(table, layout, [position])
    record = _recorder(table, layout, position, columns)
    for row in table:
        yield record(np.array(table.numbers(row, columns)), row)


def cloud_rows(path: str, layout: Layout) -> Iterator[Record]:
    """A point a row, with a column for each coordinate and perhaps one of weights."""
    table = _numeric_table(path, layout, "weight", "x")
    position = layout.id_position(table.names, table.where)
    weights = layout.weight_position(table.names, table.where)
    columns = _value_columns(table, layout, [position, weights])
    if weights is None:
        return _groups(table, layout, position, columns)
    records = _groups(table, layout, position, [*columns, weights])
    return (record._replace(item=Measure(record.item[:, :-1], record.item[:, -1])) for record in records)


def diagram_rows(path: str, layout: Layout) -> Iterator[Record]:
    """A point a row, in the columns birth, death and perhaps dimension."""
    table = _numeric_table(path, layout, "birth", "death")
    names, where = table.names, table.where
    columns = layout.chosen(names, where) or ([0, 1] if names == ["1", "2"] else [])
    if not columns:
        columns = [require_name(names, [name], where, "--columns") for name in ("birth", "death")]
        dimension = find_name(names, ["dimension", "dim", "homology dimension", "degree"], where)
        columns += [] if dimension is None else [dimension]
    return _groups(table, layout, layout.id_position(names, where), columns)


def _numeric_table(path: str, layout: Layout, *usual: str) -> Table:
    expected = [name for name in (*layout.columns, layout.id_column or "id", *usual) if not name.isdigit()]
    return Table(path, expected, layout.header, layout.encoding, layout.quotes)


def _value_columns(table: Table, layout: Layout, used: Sequence[int | None]) -> list[int]:
    """The chosen columns, or else all named ones not `used`, kept or called `label`. x, y, z are sorted."""
    others = {"", "label", *map(name_key, layout.keep or ())}
    rest = [i for i, name in enumerate(table.names) if i not in used and name_key(name) not in others]
    if {name_key(table.names[i]) for i in rest} <= {"x", "y", "z"}:
        rest.sort(key=lambda i: name_key(table.names[i]))
    return layout.chosen(table.names, table.where) or rest


def _recorder(
    table: Table, layout: Layout, position: int | None, columns: Sequence[int]
) -> Callable[[Any, Row], Record]:
    """A function that gives an item the id, at `position`, and the metadata of a row."""
    for name in layout.keep or ():
        require_name(table.names, [name], table.where, "--keep")
    kept = layout.kept(table.names, [*columns, position], table.where)

    def record(item: Any, row: Row) -> Record:
        where, cells = place(table.path, row[0]), row[1]
        name = None if position is None else cells[position].strip()
        if name == "":
            raise FormatError(where, "the id is empty")
        return Record(item, where, name, {table.names[i]: cells[i].strip() for i in kept})

    return record


def _groups(table: Table, layout: Layout, position: int | None, columns: Sequence[int]) -> Iterator[Record]:
    """An item for each run of rows with one id; without ids, the table is one item."""

    def points(rows: Iterable[Row], where: str) -> Iterator[list[float]]:
        for count, row in enumerate(rows, 1):
            check_size(where, count * len(columns), count, "numbers")
            yield table.numbers(row, columns)

    if position is None:
        yield file_record(matrix(points(table, place(table.path)), len(columns)), str(table.path))
        return
    record, seen = _recorder(table, layout, position, columns), set()
    for name, rows in groupby(table, lambda row: row[1][position].strip()):
        first = next(rows)
        where = place(table.path, first[0])
        if name in seen:
            raise FormatError(where, f"the rows of {name!r} are apart; sort by id")
        seen.add(name)
        yield record(matrix(points(chain([first], rows), where), len(columns)), first)  # noqa: B031
