"""Pairs and groups of stored items, as a table, JSON Lines or CSV."""

from collections.abc import Sequence
from typing import Any

from ..core.records import Id
from ..hits import shown_metadata
from ..index import Index
from ..pairs import Pairs
from .output import described, field_cells, in_columns, strict_json, table_cells, table_width, write_row

_ALIGNED = 10_000
"""So many rows of a table are aligned at a time."""


class Listing:
    def __init__(self, index: Index, output: str, show: Sequence[str]) -> None:
        self._index, self._output, self._show = index, output, show

    def write_groups(self, groups: list[list[Id]]) -> None:
        members = [(number, id) for number, group in enumerate(groups, 1) for id in group]
        if self._output == "jsonl":
            for number, group in enumerate(groups, 1):
                print(strict_json({"group": number, "ids": group, "metadata": [*map(self._metadata, group)]}))
        elif self._output == "csv":
            write_row(["group", "id", *self._show])
            for number, id in members:
                write_row([number, id, *self._fields(id)])
        else:
            self._write_table("group", [(str(number), id) for number, id in members])

    def write_pairs(self, pairs: Pairs, measure: str) -> None:
        if self._output == "jsonl":
            for pair in pairs:
                print(strict_json(pair._asdict()))
        elif self._output == "csv":
            write_row(["a", "b", "distance", *(f"{end}.{field}" for end in "ab" for field in self._show)])
            for pair in pairs:
                write_row([*pair, *self._fields(pair.a), *self._fields(pair.b)])
        else:  # a line for each item of a pair, so that their snippets can be compared
            self._write_table(measure, [row for a, b, far in pairs for row in ((f"{far:.5g}", a), ("", b))])

    def _write_table(self, heading: str, rows: list[tuple[str, Id]]) -> None:
        width = table_width()
        for start in range(0, len(rows), _ALIGNED):
            part = [(first, id, self._metadata(id)) for first, id in rows[start : start + _ALIGNED]]
            cells = [[first, str(id), *table_cells(metadata, self._show)] for first, id, metadata in part]
            head, *lines = in_columns([[heading, "id", *self._show], *cells], right=[0])
            print(head.rstrip())
            for line, (_, _, metadata) in zip(lines, part, strict=True):
                print(described(line, metadata, width, self._show))

    def _metadata(self, id: Id) -> Any:
        return shown_metadata(self._index.metadata(id))

    def _fields(self, id: Id) -> list[Any]:
        return field_cells(self._metadata(id), self._show) if self._show else []
