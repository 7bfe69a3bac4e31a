"""Parquet files, read by pyarrow a batch of rows at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..base.names import name_key
from ..errors import require
from . import arrow
from .errors import FormatError, place
from .files import open_seekable, parsed_as
from .records import Source
from .table import Block, Table

_BATCH_BYTES, _BATCH_ROWS = 2**22, 2**16


class ParquetTable(Table):
    def __init__(self, source: Source, file: Any) -> None:
        self.source, self.where, self._file = source, place(source.path), file
        self._types = file.schema_arrow.types
        # pandas stores an index that has no name under this one.
        self.names = ["" if name_key(name) == "indexlevel0" else name for name in file.schema_arrow.names]

    def is_text(self, column: int) -> bool:
        return not arrow.is_numeric(self._types[column])

    def is_nested(self, column: int) -> bool:
        return self._types[column].num_fields > 0

    def binary_columns(self) -> list[int]:
        """Those that hold bytes, such as pictures, which JSON cannot."""
        return [
            column
            for column, kind in enumerate(self._types)
            if re.search(r"\b\w*binary\w*\b(?!:)", str(kind))
        ]

    def blocks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
        for column in filter(self.is_text, numbers):
            cause = f"column {self.names[column]!r} holds {self._types[column]}, not numbers"
            raise FormatError(self.where, f"{cause}; choose other columns with --columns")
        for rows, columns in self._batches():
            for column in numbers:
                if columns[column].null_count:
                    where = self.place(rows[columns[column].to_pylist().index(None)])
                    raise FormatError(where, f"the number in column {self.names[column]!r} is missing")
            matrix = arrow.as_matrix([columns[column] for column in numbers], len(rows))
            yield Block(rows, matrix, {column: arrow.as_objects(columns[column]) for column in cells})

    def rows(self, item_columns: Sequence[int | None]) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """The number and the values of each row. Lists of numbers in the `item_columns` are arrays."""
        for rows, columns in self._batches():
            values = [
                arrow.as_items(column) if position in item_columns else column.to_pylist()
                for position, column in enumerate(columns)
            ]
            yield from zip(rows, zip(*values, strict=True), strict=True)

    def _batches(self) -> Iterator[tuple[range, list[Any]]]:
        about, first = self._file.metadata, 1
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        count = max(1, min(_BATCH_ROWS, _BATCH_BYTES * about.num_rows // (size + 1)))
        with parsed_as("Parquet", self.source.path):
            for batch in self._file.iter_batches(count):
                if len(batch):
                    yield range(first, first + len(batch)), batch.columns
                first += len(batch)


@contextmanager
def open_parquet(source: Source) -> Iterator[ParquetTable]:
    parquet = require("pyarrow.parquet", "parquet")
    with open_seekable(source.path) as stream:
        with parsed_as("Parquet", source.path):
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        yield ParquetTable(source, file)
