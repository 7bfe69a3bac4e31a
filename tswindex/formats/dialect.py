"""What the first lines of delimited text show: its delimiter, its title and its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ..base.names import name_key
from .errors import FormatError, Unreadable, place
from .numbers import is_number
from .records import Layout
from .signatures import suffix

SPACES = " "
"""The delimiter that stands for any run of spaces and tabs."""

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS, _TITLE_ROWS = 50, 30
_COMMENT = re.compile(r"#.*")


class EmptyTable(Unreadable):
    """A file without even a header."""


@dataclass(frozen=True)
class Expected:
    """What the reader of a table knows about it beforehand."""

    names: Collection[str] = ()
    """A row with one of these is the header."""
    kind: str = "numbers"
    """Its cells are "text", "numbers", "counts", or "counts of taxa", for which each row has a name."""
    plain: bool = False
    """Is it plain text, with spaces between numbers and `#` before comments?"""


class Row(NamedTuple):
    """The cells up to the last that is not blank."""

    line: int
    cells: list[str]


class Dialect(NamedTuple):
    delimiter: str
    header: list[str] | None
    """With "" first, if the rows have names for which the header lacks a cell."""
    first_line: int
    """The line of the header or, without one, of the first row."""
    body_line: int
    """The first line after the header."""
    title: list[Row]
    body: list[Row]
    """The first rows of data."""
    evident: bool
    """Has the header an expected name, or words alone, with data straight below it?"""


def csv_rows(lines: Iterable[str], delimiter: str, quotes: bool | None, strict: bool = False) -> Any:
    """A `csv.reader` of the lines."""
    csv.field_size_limit(2**31 - 1)
    if delimiter == SPACES:
        lines = (_COMMENT.sub("", line).replace("\t", " ") for line in lines)
    quoting: Any = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)


def trimmed(cells: list[str]) -> list[str]:
    """The cells up to the last that is not blank."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def dialect_of(lines: Sequence[str], path: str, layout: Layout, expected: Expected) -> Dialect:
    """Read the first `lines` of a table. What the `layout` gives is not looked for; a doubt is an error."""
    keys = set() if layout.header is False else {name_key(name) for name in expected.names}
    keys = {key for key in keys if not is_number(key)}
    delimiter = layout.delimiter or _delimiter(lines, path, layout, expected, keys)
    rows = _sample(lines, delimiter, layout)
    if not rows:
        raise EmptyTable(place(path), "the table is empty")
    if expected.plain and not any(2 * sum(map(_is_numeric, row.cells)) >= len(row.cells) for row in rows):
        advice = "put spaces between numbers, or give their --delimiter"
        if len(rows) > 1 or not keys & set(map(name_key, rows[0].cells)):
            raise Unreadable(place(path, rows[0].line), f"not lines of numbers; {advice}")
    sample = _Sample(rows, keys, expected, lines)
    start = sample.start(layout)
    title, first, rest = rows[:start], rows[start], rows[start + 1 :]
    row_names = layout.header is not False and sample.lacks_a_cell(start)
    header = layout.header
    if header is None:
        header = row_names or sample.is_header(first, place(path, first.line))
    if not header:
        for row in title:
            if len(_filled(row)) > 1 or _is_numeric(row.cells[-1]):
                cause = f"{len(row.cells)} cells, but later lines have {len(first.cells)}"
                raise FormatError(place(path, row.line), f"{cause}; if this is a title, say --skip-rows")
        return Dialect(delimiter, None, first.line, first.line, title, rows[start:], False)
    names = [""] * row_names + first.cells
    body_line = first.line + 1 + sum(cell.count("\n") for cell in first.cells)
    return Dialect(delimiter, names, first.line, body_line, title, rest, sample.is_evident(start))


def _is_default_header(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2, …, as pandas names columns that have no names."""
    return cells == [*map(str, range(len(cells)))]


def _sample(lines: Sequence[str], delimiter: str, layout: Layout) -> list[Row]:
    skipped, rows = layout.skip_rows or 0, []
    reader = csv_rows(islice(lines, skipped, None), delimiter, layout.quotes)
    line = skipped + 1
    for cells in reader:
        if cells := trimmed(cells):
            rows.append(Row(line, [cell.strip(" \t\xa0") for cell in cells]))
        if len(rows) == _SAMPLE_ROWS:
            break
        line = skipped + reader.line_num + 1
    return rows


def _delimiter(lines: Sequence[str], path: str, layout: Layout, expected: Expected, keys: set[str]) -> str:
    """The one that gives most rows the same number of cells, above one. On a tie, the rarest in prose."""
    if expected.plain:
        return SPACES
    usual, top = (
        "\t" if suffix(path) == ".tsv" else ",",
        "".join(lines[layout.skip_rows or 0 :][:_SAMPLE_ROWS]),
    )
    if declared := re.match(r"sep=(.)\n", top):  # Excel's
        return declared[1]
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in top]
    if candidates == [usual]:
        return usual
    if not candidates:
        return SPACES if re.match(r'"[^"\n]*" "', top) else usual  # as R writes by default
    samples = {delimiter: _sample(lines, delimiter, layout) for delimiter in candidates}
    evenness = {delimiter: _evenness(rows) for delimiter, rows in samples.items()}
    best = max(candidates, key=evenness.__getitem__)
    if evenness[best] < 1 and (evenness[best] < 0.5 or evenness[best] == evenness.get(usual)):
        return usual
    if expected.kind == "text":
        named = [row for row in samples[best][:_TITLE_ROWS] if keys & set(map(name_key, row.cells))]
        if named and all(len(row.cells) == 1 for row in named) and not top.startswith('"'):
            return usual  # one column, whose texts happen to hold that character
    return best


def _evenness(rows: list[Row]) -> float:
    """The share of the rows that have the commonest number of cells above one."""
    count = max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
    return count / len(rows) if count > 1 or 0 < len(rows) <= 2 * count else 0


def _is_numeric(cell: str) -> bool:
    return is_number(cell) or is_number(cell.replace(",", "."))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


class _Sample:
    """The first rows of a table, of which most have `width` cells."""

    def __init__(self, rows: list[Row], keys: set[str], expected: Expected, lines: Sequence[str]) -> None:
        self.rows, self.keys, self.kind, self.lines = rows, keys, expected.kind, lines
        self.plain = expected.plain
        self.width = max((count, width) for width, count in Counter(len(r.cells) for r in rows).items())[1]

    def start(self, layout: Layout) -> int:
        """The position of the header or, without one, of the first row of data. What is above is a title."""
        if layout.skip_rows is not None or (layout.header is False and self.kind == "text"):
            return 0
        named: list[int] = []
        wide: list[int] = []
        for position, row in enumerate(self.rows[:_TITLE_ROWS]):
            if self._is_named(row) and not (wide and self._is_data(row)):
                named.append(position)
            if self._is_wide(row) or self.lacks_a_cell(position):
                wide.append(position)
                if not self._may_be_title(row):
                    break
        return next(iter([position for position in named if position in wide] or named or wide), 0)

    def _may_be_title(self, row: Row) -> bool:
        """Whether a row that is as wide as the table may be a label and its value, or name groups."""
        if len(row.cells) <= 2:
            return not _is_numeric(row.cells[0])
        return not self._is_data(row) and len(set(_filled(row))) < len(row.cells) - (not row.cells[0])

    def lacks_a_cell(self, position: int) -> bool:
        """Whether a row is a header as R's `write.table` writes it, with no cell above the names of rows."""
        header, body = self.rows[position], self.rows[position + 1 :]
        if not body or max(len(row.cells) for row in body) != len(header.cells) + 1:
            return False
        labels = [row.cells[0] for row in body]
        if len(set(labels)) < len(labels) or self._is_named(body[0]) or not all(labels):
            return False
        quoted = all(self.lines[row.line - 1].startswith('"') for row in (header, *body))
        if self.kind == "text":
            return self._is_named(header) and (quoted or "\t" in self.lines[header.line - 1])
        if not self._is_data(body[0]) or header.cells[0].startswith("#"):
            return False
        if self.kind == "counts of taxa":
            return True
        numbered = labels == [str(number + 1) for number in range(len(labels))]
        wordy = not any(map(_is_numeric, labels))
        return quoted or (len(header.cells) > 1 and not self._is_data(header) and (numbered or wordy))

    def is_header(self, row: Row, where: str) -> bool:
        numeric = [*map(_is_numeric, row.cells)]
        if self.kind in ("text", "counts of taxa") or self._is_named(row):
            return True
        if not any(numeric) or not row.cells[0]:
            return True
        if all(numeric) and (self.plain or not _is_default_header(row.cells)):
            return False
        raise FormatError(where, "is this row a header? Say which with --header or --no-header")

    def is_evident(self, position: int) -> bool:
        header, below = self.rows[position], self.rows[position + 1 : position + 2]
        if self.kind == "text":
            return self._is_named(header)
        return (self._is_named(header) or not self._is_data(header)) and all(map(self._is_data, below))

    def _is_named(self, row: Row) -> bool:
        return not self.keys.isdisjoint(map(name_key, row.cells))

    def _is_data(self, row: Row) -> bool:
        """Whether a row has a number where a title would not: past its first cell, if it has more."""
        return any(map(_is_numeric, row.cells[1:] or row.cells)) and (
            len(row.cells) >= self.width or _is_numeric(row.cells[0])
        )

    def _is_wide(self, row: Row) -> bool:
        filled = _filled(row)
        return all(map(_is_numeric, filled)) or (
            len(row.cells) >= self.width and len(filled) >= min(2, self.width)
        )
