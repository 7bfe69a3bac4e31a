"""CSV and TSV as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from .files import ENCODING, FormatError, PathLike, check_size, head_of, numbered_lines, place, suffix
from .numbers import is_number, parse_numbers

_DELIMITERS = "\t;,|"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**23
_TITLE_ROWS = 10
_LONGEST_CELL = 2**31 - 1
_TOTALS = {"total", "totals", "grand total"}
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+\s*")

Row = tuple[int, list[str]]


def name_key(name: str) -> str:
    """What two spellings of a column's name share: `# Doc_ID` and `doc id` are one column."""
    return re.sub(r"[\s_#-]+", "", name).casefold()


def find_name(names: Sequence[str], choices: Iterable[str], where: str) -> int | None:
    """The position in `names` of the first of `choices` that is there. An exact spelling wins."""
    for choice in choices:
        found = [i for i, name in enumerate(names) if name == choice]
        found = found or [i for i, name in enumerate(names) if name_key(name) == name_key(choice)]
        if len(found) > 1:
            raise FormatError(where, f"{len(found)} columns are named {choice!r}")
        if found:
            return found[0]
    return None


def require_name(names: Sequence[str], choices: Sequence[str], where: str, option: str) -> int:
    """`find_name`, with an error that lists the names and the `option` that chooses among them."""
    found = find_name(names, choices, where)
    if found is None:
        listed = ", ".join(repr(name[:30]) for name in names[:12]) + ", ..." * (len(names) > 12)
        raise FormatError(where, f"no {choices[0]!r} among {listed}; choose with {option}")
    return found


class Table:
    """The `names` of a table's columns, and one pass over its rows, each with its line number.

    The delimiter is the one that splits the first lines most evenly. The table starts at the first row that
    has one of the `expected` names or, failing that, is as wide as most; what is above it is a title. Without
    a header, columns are named 1, 2, 3. Empty rows and repeats of the header are passed over. With `quotes`
    False, a quotation mark is a character like any other.
    """

    def __init__(
        self,
        path: PathLike,
        expected: Iterable[str] = (),
        header: bool | None = None,
        encoding: str = ENCODING,
        quotes: bool | None = None,
    ) -> None:
        csv.field_size_limit(_LONGEST_CELL)
        self.path, self._quotes, self._characters = path, quotes, 0
        lines = (line for _, line in numbered_lines(path, encoding))
        sample = head_of(islice(lines, _SAMPLE_LINES), _SAMPLE_CHARACTERS)
        self._delimiter = _delimiter(sample, "\t" if suffix(path) == ".tsv" else ",", quotes)
        rows = self._filled_rows(chain(sample, lines))
        top: list[Row] = []
        for row in islice(rows, _SAMPLE_LINES // 4):
            top.append(row)
            if self._characters > _SAMPLE_CHARACTERS and len(top) > 2:
                break
        if not top:
            raise FormatError(place(path), "the table is empty")
        self._decimal_commas = any(_DECIMAL_COMMA.fullmatch(cell) for _, cells in top for cell in cells)
        keys = {name_key(name) for name in expected}
        start = _start([cells for _, cells in top], set() if header is False else keys)
        line, first = top[start]
        self.where = place(path, line)
        if header is None:
            header = self._is_header(first, keys)
        width = _extent(first) if header else max(_extent(cells) for _, cells in top[start:])
        self.names = (
            [cell.strip() for cell in first[:width]] if header else [str(i + 1) for i in range(width)]
        )
        self._header = first if header else None
        self._rows = chain(top[start:], rows)

    def __iter__(self) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in self._rows:
            if _extent(cells) > width:
                cause = (
                    f"{_extent(cells)} cells, but {width} columns; is a {self._delimiter!r} not in quotes?"
                )
                raise FormatError(place(self.path, line), cause)
            if cells != self._header:
                yield line, cells[:width] + [""] * (width - len(cells))

    def numbers(self, row: Row, columns: Sequence[int]) -> list[float]:
        """The values of a row in the chosen columns."""
        line, cells = row
        where, fields = place(self.path, line), [cells[column] for column in columns]
        if cells[0].strip().casefold() in _TOTALS:
            raise FormatError(where, f"{cells[0]!r} looks like a row of totals; delete it or rename it")
        if self._delimiter == ";":
            if self._decimal_commas and (pointed := [field for field in fields if "." in field]):
                raise FormatError(where, f"{pointed[0]!r} among decimal commas; write it without the point")
            fields = [self._with_point(field) for field in fields]
        return parse_numbers(fields, where, [self.names[column] for column in columns])

    def _with_point(self, cell: str) -> str:
        """Spreadsheets put semicolons between cells where the comma is the decimal mark."""
        return cell.replace(",", ".") if self._delimiter == ";" and "." not in cell else cell

    def _filled_rows(self, lines: Iterable[str]) -> Iterator[Row]:
        def counted() -> Iterator[str]:
            for number, text in enumerate(lines, 1):
                self._characters += len(text)
                if number > line:  # in quotes
                    check_size(place(self.path, line), self._characters - before, number - line)
                yield text

        reader = _reader(counted(), self._delimiter, self._quotes, strict=True)
        line, before = 1, 0
        try:
            for cells in reader:
                if reader.line_num > line and self._quotes is None and _spans_rows(cells, self._delimiter):
                    cause = "do these quotation marks join rows into one cell? Say --quotes or --no-quotes"
                    raise FormatError(place(self.path, line), cause)
                if _extent(cells):
                    yield line, cells
                line, before = reader.line_num + 1, self._characters
        except csv.Error as error:
            cause = f"a cell that opens with a quotation mark must end with one ({error})"
            cause += "; if they are plain text, say --no-quotes"
            raise FormatError(place(self.path, line), cause) from None

    def _is_header(self, cells: list[str], keys: set[str]) -> bool:
        cells = [cell.strip() for cell in cells[: _extent(cells)]]
        numeric = [is_number(self._with_point(cell)) for cell in cells]
        if not any(numeric) or not cells[0] or keys & set(map(name_key, cells)):
            return True
        if all(numeric) and cells != [str(i) for i in range(len(cells))]:  # pandas numbers its columns so
            return False
        raise FormatError(self.where, "is this row a header? Say which with --header or --no-header")


def _reader(lines: Iterable[str], delimiter: str, quotes: bool | None, strict: bool) -> Any:
    quoting: Any = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)


def _spans_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line of a row could be a row itself. Much TSV is written without quoting."""
    tabs = {line.count("\t") for line in "\t".join(cells).split("\n")}
    return delimiter == "\t" and len(tabs) == 1 and min(tabs) >= max(1, len(cells) - 1)


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """How often the commonest width occurs, and that width; the larger on a tie."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 0))


def _delimiter(sample: list[str], default: str, quotes: bool | None) -> str:
    def evenness(delimiter: str) -> float:
        widths = [len(cells) for cells in _reader(sample, delimiter, quotes, strict=False) if _extent(cells)]
        count, _ = _commonest(width for width in widths if width > 1)
        return count / len(widths) if count > 1 or len(widths) == count == 1 else 0

    best = max(_DELIMITERS, key=evenness)
    return best if evenness(best) > max(0.5, evenness(default)) or evenness(best) == 1 else default


def _start(rows: list[list[str]], keys: set[str]) -> int:
    """The position of the header or, without one, of the first row of data."""
    filled = [[cell for cell in cells if cell.strip()] for cells in rows]
    _, width = _commonest(map(_extent, rows))
    named = [i for i, cells in enumerate(filled[:_TITLE_ROWS]) if keys & set(map(name_key, cells))]
    wide = [
        i
        for i, cells in enumerate(filled)
        if all(map(is_number, cells)) or (_extent(rows[i]) >= width and len(cells) >= min(2, width))
    ]
    return next(iter([i for i in named if i in wide] or named or wide), 0)
