"""Arrow's columns as numpy's, and its CSV parser, which is used for large tables where it is installed."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from .files import Text
from .table import Block

_LARGE = 2**19
"""For fewer characters, importing pyarrow takes longer than it saves."""


class CsvShape(NamedTuple):
    delimiter: str
    quotes: bool
    width: int


@cache
def _installed() -> bool:
    return find_spec("pyarrow") is not None


def csv_block(block: Text, shape: CsvShape, numbers: Sequence[int], cells: Sequence[int]) -> Block | None:
    """The rows of a block, or None unless each line is one whole row with numbers where they should be."""
    if len(block.text) < _LARGE or not _installed() or not shape.delimiter.isascii():
        return None
    if not set(numbers).isdisjoint(cells):
        return None
    import pyarrow as pa
    from pyarrow import csv

    content = block.text.encode()
    text = pa.dictionary(pa.int32(), pa.string())
    types = {str(column): pa.float64() for column in numbers} | {str(column): text for column in cells}
    names, quote = [*map(str, range(shape.width))], '"' if shape.quotes else False
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(
                block_size=max(len(content) // 4, 2 * content.find(b"\n"), 2**16), column_names=names
            ),
            csv.ParseOptions(delimiter=shape.delimiter, quote_char=quote, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    if shape.quotes and len(table) != content.count(b"\n"):
        return None
    matrix = as_matrix([table[str(column)].combine_chunks() for column in numbers], len(table))
    objects = {column: _decoded(table[str(column)].combine_chunks(), strip=True) for column in cells}
    return Block(range(block.line, block.line + len(table)), matrix, objects)


def as_matrix(columns: Sequence[Any], rows: int) -> np.ndarray:
    """Arrays of numbers, with none missing, as the columns of a float64 matrix."""
    matrix = np.empty((len(columns), rows))
    for target, column in zip(matrix, columns, strict=True):
        target[:] = as_floats(column)
    return np.ascontiguousarray(matrix.T)


def as_floats(column: Any) -> np.ndarray:
    """An array of numbers with none missing. Its own `to_numpy` would import pandas, which is slow."""
    return np.from_dlpack(column if column.type == "float64" else column.cast("float64", safe=False))


def as_objects(column: Any) -> np.ndarray:
    """An array as Python's values. Texts that repeat are one object."""
    import pyarrow as pa

    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type) and not column.null_count:
        return _decoded(column)
    return np.fromiter(column.to_pylist(), object, len(column))


def _decoded(column: Any, strip: bool = False) -> np.ndarray:
    values = column.dictionary.to_pylist()
    distinct = np.fromiter(map(str.strip, values) if strip else values, object, len(values))
    return distinct[np.from_dlpack(column.indices).astype(np.intp)]


def is_list(kind: Any) -> bool:
    import pyarrow as pa

    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_numeric(kind: Any) -> bool:
    import pyarrow as pa

    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def as_items(column: Any) -> list[Any]:
    """A column of items: lists of numbers become arrays, as do lists of equally long lists; maps, dicts."""
    if is_list(column.type) and not column.null_count:
        inner = column.flatten()
        values = _regular_array(inner)
        if values is not None and len(column):
            return np.split(values, np.from_dlpack(column.value_lengths()).cumsum()[:-1])
    items = column.to_pylist(maps_as_pydicts="strict")
    return [_without_nulls(item) if isinstance(item, dict) else item for item in items]


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """A column of structs has the fields of all its rows."""
    return {name: value for name, value in fields.items() if value is not None}


def _regular_array(column: Any) -> np.ndarray | None:
    if column.null_count or not len(column):
        return None
    if is_numeric(column.type):
        return as_floats(column)
    if is_list(column.type):
        lengths, values = np.from_dlpack(column.value_lengths()), _regular_array(column.flatten())
        if values is not None and lengths.min() == lengths.max():
            return values.reshape(len(column), lengths[0], *values.shape[1:])
    return None
