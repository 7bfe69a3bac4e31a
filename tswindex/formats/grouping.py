"""Gathering the rows of a table of points into items, by their ids."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from .errors import FormatError, check_size, place
from .records import Record
from .rows import checked_id
from .table import Block, Table, without_totals

_FRACTION = re.compile(r"[-+−]?\d*[.,]0*[1-9]\d*([eE][-+]?\d+)?")


class Roles(NamedTuple):
    """What the columns of a table of points are for."""

    numbers: Sequence[int]
    id: int | None
    kept: Sequence[int]
    """Metadata, in an item whose rows agree on them."""
    doubtful: Sequence[int]
    """The user has not said what these are, so an item whose rows differ in one may be several."""


@dataclass(slots=True)
class _Run:
    """Consecutive rows with one id."""

    id: Any
    row: int
    parts: list[np.ndarray]
    values: dict[int, Any]
    """For each column of cells, the first value that is not blank."""
    rivals: dict[int, Any]
    """Another, in the columns that have one."""

    def note(self, column: int, values: Iterable[Any]) -> None:
        """Take account of further values in a column."""
        for value in values:
            if _is_blank(self.values[column]):
                self.values[column] = value
            elif not _is_blank(value) and value != self.values[column]:
                self.rivals.setdefault(column, value)
                break


def grouped_records(
    table: Table, roles: Roles, check: Callable[[Block], Block] | None = None
) -> Iterator[Record]:
    """An item for each run of rows with one id; without ids, the table is one item.

    `check` may refuse or mend each block.
    """
    cells = sorted({*roles.kept, *roles.doubtful, *([] if roles.id is None else [roles.id])})
    blocks = without_totals(table, roles.numbers, cells)
    runs = _whole_runs(table, map(check, blocks) if check else blocks, roles.id)
    kept, seen = [(table.names[column], column) for column in roles.kept], set()
    unnoted = {name for name, _ in kept}
    for run in runs:
        where = place(table.source.path) if roles.id is None else table.place(run.row)
        metadata = {name: run.values[column] for name, column in kept}
        for column, rival in run.rivals.items():
            name = table.names[column]
            if column in roles.doubtful:
                _check_one_item(name, [run.values[column], rival], where)
            if metadata.pop(name, None) is not None:
                table.source.notes.add("left out, as varying in an item,", [name])
        if unnoted and not unnoted.isdisjoint(metadata):
            table.source.notes.add("kept", metadata)
            unnoted -= metadata.keys()
        points = run.parts[0] if len(run.parts) == 1 else np.concatenate(run.parts)
        if run.id in seen:
            raise FormatError(where, f"the rows of {run.id!r} are apart; sort by id")
        seen.add(run.id)
        if roles.id is None:
            yield table.source.whole(points, metadata)
        else:
            yield Record(points, where, checked_id(run.id, where), metadata)
    if roles.id is None and not seen:
        yield table.source.whole(np.empty((0, len(roles.numbers))))


def _whole_runs(table: Table, blocks: Iterable[Block], ids: int | None) -> Iterator[_Run]:
    """The runs of all the blocks, with those joined that go on from one block to the next."""
    last = None
    for block in blocks:
        runs = _runs(block, ids)
        if last is not None and last.id == runs[0].id:
            last.parts += runs[0].parts
            for column, value in runs[0].values.items():
                last.note(column, [value, runs[0].rivals.get(column)])
            runs[0] = last
        elif last is not None:
            yield last
        rows = sum(map(len, runs[0].parts))
        check_size(table.place(runs[0].row), rows * block.numbers.shape[1], rows, "numbers")
        last = runs.pop()
        yield from runs
    if last is not None:
        yield last


def _runs(block: Block, ids: int | None) -> list[_Run]:
    """A block, cut where the id changes."""
    others = {column: cells for column, cells in block.cells.items() if column != ids}
    cuts = [] if ids is None else _changes(block.cells[ids]).tolist()
    starts, stops = [0, *cuts], [*cuts, len(block.rows)]
    names = [None] if ids is None else block.cells[ids][starts].tolist()
    runs = [
        _Run(name, block.rows[start], [block.numbers[start:stop]], {}, {})
        for name, start, stop in zip(names, starts, stops, strict=True)
    ]
    for column, cells in others.items():
        for run, first in zip(runs, cells[starts].tolist(), strict=True):
            run.values[column] = first
        within = np.setdiff1d(_changes(cells), cuts, assume_unique=True)
        for number in np.unique(np.searchsorted(cuts, within)).tolist():
            runs[number].note(column, _fractions_first(cells[starts[number] : stops[number]]))
    return runs


def _changes(cells: np.ndarray) -> np.ndarray:
    """The positions of the cells that differ from the one before."""
    return np.flatnonzero(cells[1:] != cells[:-1]) + 1


def _is_blank(value: Any) -> bool:
    return value is None or value == "" or value != value


def _fractions_first(cells: np.ndarray) -> Iterator[Any]:
    """One cell with a fraction, if the first rows have any, since it shows a measurement; then all."""
    return chain(islice(filter(_is_fraction, cells[:1000]), 1), cells)


def _is_fraction(value: Any) -> bool:
    return _FRACTION.fullmatch(str(value)) is not None


def _check_one_item(name: str, values: list[Any], where: str) -> None:
    """Words or whole numbers that differ among the rows of an item may tell items, or dimensions, apart."""
    if not any(map(_is_fraction, values)):
        raise FormatError(
            where,
            f"column {name!r} has both {values[0]!r:.30} and {values[1]!r:.30} in one item; if it tells "
            "items apart, name it with --id-column, or else say which columns hold the points with --columns",
        )
