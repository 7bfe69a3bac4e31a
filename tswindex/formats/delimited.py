"""CSV, TSV and lines of numbers, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import itemgetter

import numpy as np

from ..base.names import name_key
from . import arrow
from .dialect import SPACES, Dialect, Expected, csv_rows, dialect_of, trimmed
from .errors import FormatError, check_size, place
from .files import Text, text_blocks, whole_lines
from .numbers import BadCell, NumberReader, is_number
from .records import Layout, Source
from .table import Block, Table

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**23
_SHAPE = ("delimiter", "skip_rows", "header")
_NOT_A_WORD = re.compile(r"|n/?a|nan|null|none|#.*|[-+−]?inf(inity)?|\W*\d.*|\W+", re.IGNORECASE | re.DOTALL)


class DelimitedTable(Table):
    """A table in the text of a file, or in `blocks` of it. Empty rows are passed over."""

    row_noun = "line"

    def __init__(self, source: Source, expected: Expected, blocks: Iterable[Text] | None = None) -> None:
        self.source, self._quotes = source, source.setting("quotes")
        blocks = text_blocks(source.path, source.setting("encoding")) if blocks is None else blocks
        self._blocks = whole_lines(blocks, source.path)
        count = _SAMPLE_LINES + (source.layout.skip_rows or source.earlier.skip_rows or 0)
        head = _head(self._blocks, count)
        sample = [line + "\n" for line in head.split("\n", count)[:-1]]
        self._dialect = dialect = self._dialect_of(sample, expected)
        body = head[sum(map(len, sample[: dialect.body_line - 1])) :]
        self._blocks = chain([Text(dialect.body_line, body)], self._blocks)

        self.where, self.has_header = place(source.path, dialect.first_line), dialect.header is not None
        if dialect.header is not None:
            self.names = [name.strip() for name in dialect.header]
        else:
            rows = dialect.body if expected.kind == "text" else dialect.body[:1]
            self.names = [str(column + 1) for column in range(max(len(row.cells) for row in rows))]
        self._header = [name for name in self.names if name]
        if len(self._header) < 2 or all(map(is_number, self._header)):
            self._header = []  # a row like it may well be data
        counts = expected.kind.startswith("counts")
        self._numbers = NumberReader(source.setting("decimal"), dialect.delimiter == ";", counts)
        titles = (" ".join(filter(None, row.cells)) for row in dialect.title)
        source.notes.add("left out the title", (repr(title[:40]) for title in titles))

    def _dialect_of(self, lines: list[str], expected: Expected) -> Dialect:
        """The shape of earlier files holds for this one, unless this one's own header is plain to see."""
        source = self.source
        layout = replace(source.layout, quotes=self._quotes)
        earlier = [name for name in _SHAPE if getattr(layout, name) is None]
        earlier = [name for name in earlier if getattr(source.earlier, name) is not None]
        if earlier:
            with suppress(FormatError):
                own = dialect_of(lines, source.path, layout, expected)
                if own.evident or (source.earlier.header and self._lacks_header(own)):
                    return own
        layout = layout.over(Layout(**{name: source.setting(name) for name in earlier}))
        return dialect_of(lines, source.path, layout, expected)

    def _lacks_header(self, dialect: Dialect) -> bool:
        """Whether a table starts with numbers that are not the names which the index knows."""
        if dialect.header is not None or self.source.earlier.skip_rows:
            return False
        return set(map(name_key, self.source.names)) != set(map(name_key, dialect.body[0].cells))

    def is_text(self, column: int) -> bool:
        cells = [row.cells[column] for row in self._dialect.body if column < len(row.cells)]
        cells = [cell for cell in cells if cell != self.names[column]]
        return not any(map(is_number, cells)) and not all(map(_NOT_A_WORD.fullmatch, cells))

    def blocks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
        unfinished = Text(0, "")
        for block in self._blocks:
            if unfinished.text:
                check_size(self.place(unfinished.line), len(unfinished.text), block.line - unfinished.line)
                block = Text(unfinished.line, unfinished.text + block.text)
            elif numbers and (regular := self._regular_block(block, numbers, cells)):
                yield regular
                continue
            lines, rows, unfinished = self._rows(block)
            if rows:
                yield Block(lines, self._matrix(lines, rows, numbers), {at: _cells(rows, at) for at in cells})
        if unfinished.text:
            raise self._bad_quotes(unfinished.line, "the file ends first")

    def _regular_block(self, block: Text, numbers: Sequence[int], cells: Sequence[int]) -> Block | None:
        """A large block, parsed several times faster, if each line is a whole row with nothing amiss."""
        delimiter, text = self._dialect.delimiter, block.text
        if not self._numbers.is_plain(text) or (delimiter == SPACES and ("#" in text or "\t" in text)):
            return None
        if self._header and is_number(self.names[numbers[0]]) and delimiter.join(self._header) in text:
            return None  # a repeat of the header would pass for a row
        quotes = self._quotes is not False and '"' in text
        if quotes and (' "' in text or text.count('"') % 2):
            return None
        return arrow.csv_block(block, arrow.CsvShape(delimiter, quotes, len(self.names)), numbers, cells)

    def _rows(self, block: Text) -> tuple[list[int], list[list[str]], Text]:
        """The line and the cells of each row of a block, and the start of a row that goes on in the next."""
        texts = io.StringIO(block.text).readlines()
        reader = csv_rows(texts, self._dialect.delimiter, self._quotes, strict=True)
        lines, rows, done = [], [], 0
        width, last_name = len(self.names), self._header[-1] if self._header else None
        try:
            for cells in reader:
                line, spans, done = block.line + done, reader.line_num - done, reader.line_num
                if spans > 1:
                    self._check_joined(cells, line)
                if len(cells) != width or not cells[-1].strip() or cells[-1].strip() == last_name:
                    cells = self._irregular(cells, line)
                if cells:
                    lines.append(line)
                    rows.append(cells)
        except csv.Error as error:
            if "unexpected end of data" not in str(error):
                raise self._bad_quotes(block.line + done, str(error)) from None
        return lines, rows, Text(block.line + done, "".join(texts[done:]))

    def _irregular(self, cells: list[str], line: int) -> list[str]:
        """The cells of a row that is short or long; none of one that is empty or repeats the header."""
        cells, width = trimmed(cells), len(self.names)
        if not cells:
            return []
        if [cell.strip() for cell in cells if cell.strip()] == self._header:
            self.source.notes.add("left out", ["repeats of the header"])
            return []
        if self._dialect.delimiter == SPACES and len(cells) != width:
            cause = f"{len(cells)} numbers, but earlier lines have {width}"
            raise FormatError(self.place(line), cause + self._skip_advice(line))
        if len(cells) > width:
            cause = (
                f"{len(cells)} cells, but {width} columns; is a {self._dialect.delimiter!r} not in quotes?"
            )
            raise FormatError(self.place(line), f"{cause} --delimiter and --skip-rows say how to read it")
        return cells + [""] * (width - len(cells))

    def _matrix(self, lines: list[int], rows: list[list[str]], columns: Sequence[int]) -> np.ndarray:
        if not columns:
            return np.empty((len(rows), 0))
        picked = map(itemgetter(*columns), rows)
        cells = list(chain.from_iterable(picked) if len(columns) > 1 else picked)
        try:
            return self._numbers.read(cells).reshape(len(rows), len(columns))
        except BadCell as error:
            row, column = divmod(error.position, len(columns))
            cause = f"{cells[error.position][:40]!r} in column {self.names[columns[column]]!r} {error.reason}"
            if self._dialect.delimiter == SPACES and "," in cells[error.position]:
                cause += "; if it separates the numbers, say --delimiter ,"
            elif ";" not in error.reason:
                cause += "; mend it, or choose other columns with --columns" + self._skip_advice(lines[row])
            raise FormatError(self.place(lines[row]), cause) from None

    def _skip_advice(self, line: int) -> str:
        near_top = line <= self._dialect.body_line + 1
        return "; --skip-rows leaves out lines above the table" if near_top else ""

    def _check_joined(self, cells: list[str], line: int) -> None:
        """Much TSV is written without quoting, so ask if each line of a row could be a row itself."""
        if self._quotes is None and self._dialect.delimiter == "\t":
            tabs = {text.count("\t") for text in "\t".join(cells).split("\n")}
            if len(tabs) == 1 and min(tabs) >= max(1, len(cells) - 1):
                cause = "do these quotation marks join rows into one cell? Say --quotes or --no-quotes"
                raise FormatError(self.place(line), cause)

    def _bad_quotes(self, line: int, detail: str) -> FormatError:
        cause = f"a cell that opens with a quotation mark must end with one ({detail})"
        return FormatError(self.place(line), f"{cause}; if they are plain text, say --no-quotes")


def _head(blocks: Iterator[Text], lines: int) -> str:
    """The first blocks, until they have so many `lines` or are too long to be a sample."""
    head = ""
    for block in blocks:
        head += block.text
        if head.count("\n") >= lines or len(head) >= _SAMPLE_CHARACTERS:
            break
    return head


def _cells(rows: list[list[str]], column: int) -> np.ndarray:
    return np.fromiter(map(str.strip, map(itemgetter(column), rows)), object, len(rows))
