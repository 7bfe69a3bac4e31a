"""Persistence diagrams as GUDHI, Ripser, CubicalRipser, DIPHA, Perseus and Hera write them."""

import io
import os
import re
import struct
from collections.abc import Iterator

import numpy as np

from ..base import limits
from .columns import Columns
from .delimited import DelimitedTable
from .diagram_columns import CUBICAL_RIPSER_WIDTHS, is_dimension
from .dialect import EmptyTable, Expected
from .errors import FormatError, PathLike, check_size, place
from .files import Text, decoded_blocks, of_one_item, open_bytes
from .numbers import is_number
from .point_tables import diagram_rows
from .records import Layout, Record, Source
from .signatures import suffix
from .table import Table

NAMES = ("birth", "death")

_DIPHA_MAGIC = struct.pack("<q", 8067171840)
_DIPHA_HEADER = struct.Struct("<8xqq")
_DIPHA_DIAGRAM = 2
_DIPHA_PAIR = np.dtype([("dimension", "<i8"), ("birth", "<f8"), ("death", "<f8")])
_RIPSER_HEADING = re.compile(r"(?im)^[ \t]*persisten(?:ce|t homology|t cohomology) intervals in dim (\d+):")
_RIPSER_INTERVAL = re.compile(r"\s*\[([^,]+),([^,)]*)\)")
_RIPSER_REPRESENTATIVE = re.compile(r"\{[^{}]*\}")


def read_diagram(path: PathLike, *, perseus: bool | None = None, encoding: str | None = None) -> np.ndarray:
    """One diagram: rows of (birth, death), or of (birth, death, dimension) if the file gives dimensions.

    The content tells the format: DIPHA's binary, the output of Ripser or CubicalRipser, or lines of
    `[[field] dimension] birth death`, as GUDHI, Hera and Perseus write. A class that never dies has an
    infinite death. Perseus writes that as −1, which elsewhere is a value like any other, so a file that reads
    both ways needs `perseus`.
    """
    records = list(diagram_file(Source(os.fspath(path), Layout(perseus=perseus, encoding=encoding))))
    if len(records) != 1:
        raise FormatError(place(path), f"holds {len(records)} diagrams, not one")
    return records[0].item


def diagram_file(source: Source) -> Iterator[Record]:
    """The diagram of a file in one of the formats of `read_diagram`."""
    with open_bytes(source.path) as stream:
        content = stream.read(limits.MAX_CHARACTERS + 1)
    check_size(place(source.path), len(content), unit="bytes")
    if content.startswith(_DIPHA_MAGIC):
        return _one(source, _dipha(content, place(source.path)), "DIPHA")
    text = of_one_item(
        decoded_blocks(io.BytesIO(content), source.path, source.setting("encoding")), source.path
    )
    if _RIPSER_HEADING.search(text):
        return _one(source, _ripser(text, source.path), "Ripser")
    try:
        plain = suffix(source.path) not in (".csv", ".tsv")
        table = DelimitedTable(
            source, Expected([*NAMES, *(source.layout.columns or ())], plain=plain), [Text(1, text)]
        )
    except EmptyTable:
        return iter([source.whole(np.empty((0, 2)))])
    return diagram_table(table, plain)


def _one(source: Source, rows: np.ndarray, program: str) -> Iterator[Record]:
    if source.layout.columns:
        raise FormatError(place(source.path), f"--columns does not apply to {program}'s output")
    return iter([source.whole(rows)])


def diagram_table(table: Table, plain: bool = False) -> Iterator[Record]:
    """The diagrams of a table. In `plain` text without a header, the columns have GUDHI's order."""
    width, source = len(table.names), table.source
    orders = {2: [0, 1]} | {own: [1, 2, 0] for own in CUBICAL_RIPSER_WIDTHS}
    orders |= {3: [1, 2, 0], 4: [2, 3, 1]} if plain else {}
    assumed = not (table.has_header or Columns(table.names, table.where, source).chosen())
    if assumed and width not in orders:
        cause = f"{width} columns without names; say which are birth, death and dimension with --columns"
        raise FormatError(table.where, cause)
    records = diagram_rows(table, orders.get(width, ()))
    if not plain and not (source.layout.perseus or source.earlier.perseus):
        return records
    return (record._replace(item=_settled(record, source, assumed and width == 3)) for record in records)


def _settled(record: Record, source: Source, assumed_order: bool) -> np.ndarray:
    """The rows of a diagram, once what they leave in doubt is settled."""
    if assumed_order:
        _check_gudhi_order(record.item, record.where)
    return _with_perseus_deaths(record.item, source) if record.item.shape[1] == 2 else record.item


def _check_gudhi_order(rows: np.ndarray, where: str) -> None:
    """giotto-tda's birth, death, dimension may read as GUDHI's order, with points below the diagonal."""
    second, third, first = rows.T
    advice = "say --columns 2,3,1 for dimension birth death, or --columns 1,2,3 for birth death dimension"
    for value in first[~is_dimension(first)][:1]:
        raise FormatError(where, f"{value} is not a dimension; {advice}")
    if (third < second).any() and is_dimension(third).all() and (first <= second).all():
        raise FormatError(where, f"these three columns can be read in two ways; {advice}")


def _with_perseus_deaths(rows: np.ndarray, source: Source) -> np.ndarray:
    never = rows[:, 1] == -1
    perseus = source.setting("perseus") if never.any() else False
    if perseus is None and (rows == rows.round()).all() and (rows[:, 0] >= 0).all():
        raise FormatError(
            place(source.path),
            f"the death of -1 in point {never.argmax() + 1:,} means 'never' only if Perseus wrote the file; "
            "say which with --perseus or --no-perseus (in Python, perseus=)",
        )
    return np.column_stack([rows[:, 0], np.where(never, np.inf, rows[:, 1])]) if perseus else rows


def _dipha(content: bytes, where: str) -> np.ndarray:
    if len(content) < _DIPHA_HEADER.size:
        raise FormatError(where, "a DIPHA file that is cut short")
    kind, count = _DIPHA_HEADER.unpack_from(content)
    if kind != _DIPHA_DIAGRAM:
        raise FormatError(where, f"a DIPHA file of type {kind}, not a persistence diagram")
    if len(content) != _DIPHA_HEADER.size + count * _DIPHA_PAIR.itemsize:
        raise FormatError(where, f"announces {count:,} DIPHA pairs, but has {len(content):,} bytes")
    pairs = np.frombuffer(content, _DIPHA_PAIR, offset=_DIPHA_HEADER.size)
    essential = pairs["dimension"] < 0  # dimension d is then stored as −d − 1
    deaths = np.where(essential, np.inf, pairs["death"])
    dimensions = np.where(essential, -pairs["dimension"] - 1, pairs["dimension"])
    return np.column_stack([pairs["birth"], deaths, dimensions])


def _ripser(text: str, path: PathLike) -> np.ndarray:
    """Intervals under headings. A cycle or cocycle in braces may follow each, on any number of lines."""
    text = _RIPSER_REPRESENTATIVE.sub(lambda found: "\n" * found[0].count("\n"), text)
    rows, dimension = [], None
    for number, line in enumerate(text.split("\n"), 1):
        interval = _RIPSER_INTERVAL.match(line)
        if heading := _RIPSER_HEADING.match(line):
            dimension = int(heading[1])
        elif dimension is None:
            if interval:
                raise FormatError(place(path, number), "an interval before 'persistence intervals in dim N:'")
        elif line.strip():
            ends = [interval[1], interval[2].strip() or "inf"] if interval else [""]
            if not all(map(is_number, ends)):
                raise FormatError(place(path, number), f"expected [birth,death), found {line.strip()[:40]!r}")
            rows.append([*(float(end.replace("−", "-")) for end in ends), dimension])
    return np.array(rows).reshape(-1, 3)
