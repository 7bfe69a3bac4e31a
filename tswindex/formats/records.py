"""What the readers of items take and give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .files import ENCODING, STANDARD_INPUT, place
from .tables import find_name, require_name


class Record(NamedTuple):
    """An item, the place that it was read from, and what came with it."""

    item: Any
    where: str
    id: int | str | None = None
    metadata: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Layout:
    """What the user says about the input. docs/command.md describes each setting as an option."""

    format: str | None = None
    encoding: str = ENCODING
    glob: str = "*"
    columns: Sequence[str] = ()
    id_column: str | None = None
    weight_column: str | None = None
    keep: Sequence[str] | None = None
    header: bool | None = None
    quotes: bool | None = None
    perseus: bool | None = None

    def chosen(self, names: Sequence[str], where: str) -> list[int]:
        """The positions of the columns that the user chose for the item."""
        return [require_name(names, [name], where, "--columns") for name in self.columns]

    def id_position(self, names: Sequence[str], where: str) -> int | None:
        if self.id_column:
            return require_name(names, [self.id_column], where, "--id-column")
        return find_name(names, ["id"], where)

    def weight_position(self, names: Sequence[str], where: str) -> int | None:
        if self.weight_column:
            return require_name(names, [self.weight_column], where, "--weight-column")
        return find_name(names, ["weight", "weights"], where)

    def kept(self, names: Sequence[str], used: Sequence[int | None], where: str) -> list[int]:
        """The positions of the columns that become metadata: by default, all that have no other use."""
        if self.keep is not None:
            return [i for name in self.keep if (i := find_name(names, [name], where)) is not None]
        taken = set(used)
        return [i for i, name in enumerate(names) if name and i not in taken]


def file_record(item: Any, path: str) -> Record:
    """The record of an item that fills a file, whose path is then its id."""
    if path == STANDARD_INPUT:
        return Record(item, place(path))
    return Record(item, path, Path(path).as_posix())
