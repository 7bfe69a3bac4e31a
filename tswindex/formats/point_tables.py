"""Clouds and diagrams in tables that have a point on each row."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..base.names import Labelled, labels_rows, name_key
from ..measures import Measure
from .columns import Columns
from .diagram_columns import DIMENSION_NAMES, with_infinities
from .errors import FormatError, Unreadable
from .grouping import Roles, grouped_records
from .records import Record
from .table import Block, Table

_AXES = ("x", "y", "z")
_COUNTERS = ("x", "row", "i", "n", "no", "num", "number", "point", "obs")
"""A first column of such a name, before x and y, numbers the rows. R calls one without a name X."""

_GROUPING = re.compile(
    r"(?i)label|class|category|group|cluster|sample|subject|cloud|name|file|.*[\W_]id|.*(?-i:[a-z]I[Dd])"
)
"""Names of columns whose numbers tell things apart, and measure nothing."""


def cloud_rows(table: Table, usual: Sequence[str] = ()) -> Iterator[Record]:
    """A column for each coordinate, by default the `usual` ones if there are any; and perhaps weights."""
    columns = Columns(table.names, table.where, table.source)
    ids, weights = columns.id(), columns.weight()
    chosen = columns.chosen() or [columns.require([name], "columns") for name in usual]
    axes = chosen or _coordinates(table, {ids, weights, *(columns.to_keep() or ())})
    if not axes:
        raise Unreadable(table.where, "no column of numbers")
    columns.note("coordinates" if table.has_header else "coordinates from columns", axes)
    columns.note("weights from", [weights])
    names = tuple(table.names[column] for column in axes)
    roles = _roles(table, axes if weights is None else [*axes, weights], bool(chosen))
    for record in grouped_records(table, roles):
        rows = record.item
        points = rows if weights is None else rows[:, :-1]
        points = Labelled(points, names) if table.has_header else points
        yield record._replace(item=points if weights is None else Measure(points, rows[:, -1]))


def _coordinates(table: Table, used: set[int | None]) -> list[int]:
    """The columns of numbers that neither count the rows nor tell things apart. x, y and z are sorted."""
    known = {*_AXES, *map(name_key, table.source.names)}
    axes = [
        column
        for column, name in enumerate(table.names)
        if column not in used
        and not _counts_rows(table, column)
        and (name_key(name) in known or not (_GROUPING.fullmatch(name) or table.is_text(column)))
    ]
    if {name_key(table.names[column]) for column in axes} <= set(_AXES):
        axes.sort(key=lambda column: name_key(table.names[column]))
    return axes


def _counts_rows(table: Table, column: int) -> bool:
    name = table.names[column]
    if name in table.source.names:
        return False
    beside_axes = column == 0 and {"x", "y"} <= {name_key(other) for other in table.names[1:]}
    return labels_rows(name) or (beside_axes and name_key(name) in _COUNTERS)


def diagram_rows(table: Table, unnamed: Sequence[int] = ()) -> Iterator[Record]:
    """The columns birth, death and perhaps dimension. Without a header, they are those at `unnamed`."""
    columns = Columns(table.names, table.where, table.source)
    chosen = columns.chosen() or list(() if table.has_header else unnamed)
    numbers = chosen or [columns.require([name], "columns", Unreadable) for name in ("birth", "death")]
    if not chosen and (dimension := columns.find(DIMENSION_NAMES)) is not None:
        numbers.append(dimension)
    if len(numbers) not in (2, 3):
        raise FormatError(table.where, "--columns must name birth, death and perhaps dimension")
    roles = "birth and death" if len(numbers) == 2 else "birth, death and dimension"
    columns.note(f"{roles} from columns", numbers)
    return grouped_records(table, _roles(table, numbers, bool(chosen)), partial(_checked_pairs, table))


def _checked_pairs(table: Table, block: Block) -> Block:
    for row in np.isnan(block.numbers).nonzero()[0][:1]:
        raise FormatError(table.place(block.rows[row]), "nan is not a birth, a death or a dimension")
    return block._replace(numbers=with_infinities(block.numbers))


def _roles(table: Table, numbers: Sequence[int], chosen: bool) -> Roles:
    columns = Columns(table.names, table.where, table.source)
    columns.check_keep()
    ids = columns.id()
    columns.note("ids from", [ids])
    others = [column for column in range(len(table.names)) if column not in (*numbers, ids)]
    row_labels = [column for column in others if _counts_rows(table, column)]
    kept = columns.metadata([*numbers, ids], row_labels if table.has_header else others)
    explained = {*row_labels, *(columns.to_keep() or ()), columns.find(["label"])}
    return Roles(
        numbers, ids, kept, [] if chosen else [column for column in others if column not in explained]
    )
