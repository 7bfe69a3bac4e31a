"""Results as short tables, in a terminal and in a notebook, and as data frames. Users' text stays text."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..base.alignment import aligned, inert, shortened
from ..errors import require

_ROWS, _COLUMNS, _CELL = 10, 8, 40
"""The most that a table shows: rows, columns, and the width of a cell in a terminal."""


class Tabular(ABC):
    __slots__ = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _columns(self, rows: slice) -> dict[str, Sequence[Any]]:
        """Some rows of each column, by its name."""

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each."""
        return require("pandas", "pandas").DataFrame(self._columns(slice(None)))

    def __repr__(self) -> str:
        lines = aligned(self._cells(_CELL)) if len(self) else []
        return "\n".join([self._title(), *map(str.rstrip, lines), *self._rest()])

    def _repr_html_(self) -> str:
        """The classes keep Jupyter from reading dollar signs as mathematics."""
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self._cells(4 * _CELL) if len(self) else [])
            for tag in ["td" if number else "th"]
        ]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        caption = html.escape(", ".join([self._title(), *self._rest()]))
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table><p>{caption}</p></div>'

    def _cells(self, width: int) -> list[list[str]]:
        """The names of the columns, and then the first rows."""
        columns = list(self._columns(slice(_ROWS)).items())
        cells = [[_cell(value, width) for value in (name, *values)] for name, values in columns[:_COLUMNS]]
        if len(columns) > _COLUMNS:
            cells.append(["..."] * len(cells[0]))
        return [list(row) for row in zip(*cells, strict=True)]

    def _rest(self) -> list[str]:
        return [f"{len(self) - _ROWS:,} more not shown"] if len(self) > _ROWS else []


def as_text(value: Any) -> str:
    """A short form on one line. What a terminal would act on is spelled out."""
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, tuple):
        return f"({', '.join(map(as_text, value[:4]))}{', ...' * (len(value) > 4)})"
    return inert(str(value)[:1000])


def _cell(value: Any, width: int) -> str:
    return shortened(as_text(value), width)
