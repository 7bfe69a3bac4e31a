"""A table of any format, as its readers of items see it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..base.lazy import lazy
from .errors import FormatError, place
from .records import Source


class Block(NamedTuple):
    """Consecutive rows of a table."""

    rows: Sequence[int]
    """What `Table.place` takes to name each."""
    numbers: np.ndarray
    """A float64 matrix, with the columns that were asked for as numbers."""
    cells: Mapping[int, np.ndarray]
    """An array of objects for each column that was asked for as it is."""


class Table(ABC):
    """Named columns, and one pass over their rows. Without a header, the names are 1, 2, 3."""

    source: Source
    names: Sequence[str]
    where: str
    """The place of the header."""
    has_header = True
    row_noun = "row"

    @abstractmethod
    def blocks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
        """All the rows, with some columns as `numbers` and some as `cells`. No block is empty."""

    @abstractmethod
    def is_text(self, column: int) -> bool:
        """Whether a column holds words, as far as its type or its first rows tell."""

    def place(self, row: int) -> str:
        return f"{self._file_name}, {self.row_noun} {row}"

    @lazy
    def _file_name(self) -> str:
        return place(self.source.path)


class ArrayTable(Table):
    """A table of numbers that is in memory."""

    def __init__(self, source: Source, columns: Mapping[str, np.ndarray]) -> None:
        self.source, self.names, self.where = source, list(columns), place(source.path)
        self._columns = list(columns.values())

    def blocks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
        if count := len(self._columns[0]):
            matrix = np.column_stack([self._columns[column] for column in numbers]).astype(np.float64)
            objects = {column: self._columns[column].astype(object) for column in cells}
            yield Block(range(1, count + 1), matrix, objects)

    def is_text(self, column: int) -> bool:
        return False


_TOTALS = {"total", "totals", "total:", "grand total", "subtotal"}


def without_totals(table: Table, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
    """The blocks of a table of numbers, unless a row is headed as a total of the others."""
    for block in table.blocks(numbers, cells):
        for cell in set(block.cells.get(0, ())):
            if isinstance(cell, str) and cell.casefold() in _TOTALS:
                where = table.place(block.rows[block.cells[0].tolist().index(cell)])
                raise FormatError(where, f"{cell!r} looks like a row of totals; delete it or rename it")
        yield block
