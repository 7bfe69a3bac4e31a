"""What the readers of items take and give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from .errors import STANDARD_INPUT, place


class Record(NamedTuple):
    """An item, the place that it was read from, and what came with it."""

    item: Any
    where: str
    id: int | str | None = None
    metadata: Mapping[str, Any] = {}
    fills_file: bool = False
    """Is it all that its file holds? Its id is then the file's path."""


@dataclass(frozen=True)
class Layout:
    """What the user says about the input, or None. docs/files.md describes each setting as an option."""

    format: str | None = None
    encoding: str | None = None
    glob: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    gitignore: bool | None = None
    columns: Sequence[str] | None = None
    id_column: str | None = None
    weight_column: str | None = None
    keep: Sequence[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    quotes: bool | None = None
    perseus: bool | None = None

    def __post_init__(self) -> None:
        for name in "glob", "exclude", "columns", "keep":
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])

    def given(self) -> dict[str, Any]:
        """The settings that are not None."""
        values = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def over(self, other: "Layout") -> "Layout":
        """These settings, and those of `other` where there are none."""
        return replace(other, **self.given())


def as_option(setting: str, value: Any = True) -> str:
    """A setting as it is written on the command line."""
    name = setting.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if setting in ("glob", "exclude"):
        return " ".join(f"--{name} {pattern!r}" for pattern in value)
    shown = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{name} {shown if shown.replace(',', '').replace('-', '').isalnum() else repr(shown)}"


class Notes:
    """What the readers understood, as phrases with the names that they apply to."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = {}

    def add(self, phrase: str, names: Iterable[str]) -> None:
        for name in names:
            self._names.setdefault(phrase, {})[name] = None

    def phrases(self, starts: tuple[str, ...] = ("",)) -> list[str]:
        """Those that start so, such as "coordinates x, y". Only what was left out is listed in full."""
        found = []
        for phrase, names in self._names.items():
            if not phrase.startswith(starts):
                continue
            shown = list(names)
            if len(shown) > 8 and not phrase.startswith("left out"):
                shown = [*shown[:3], "...", f"{shown[-1]} ({len(shown):,} in all)"]
            found.append(f"{phrase} {', '.join(shown)}")
        return found


@dataclass(frozen=True)
class Source:
    """A file, and all that bears on how it is read."""

    path: str
    layout: Layout = Layout()
    earlier: Layout = Layout()
    """How the index's earlier files were read. These settings apply where they fit this file."""
    names: Sequence[str] = ()
    """The coordinates, bins or taxa that the index knows."""
    bins: int | None = None
    """How many bins a histogram of the index has."""
    notes: Notes = field(default_factory=Notes)

    def setting(self, name: str) -> Any:
        """What the user says now or, failing that, said earlier."""
        value = getattr(self.layout, name)
        if value is None and (value := getattr(self.earlier, name)) is not None:
            self.notes.add("as before,", [as_option(name, value)])
        return value

    def whole(self, item: Any, metadata: Mapping[str, Any] | None = None) -> Record:
        """The record of an item that fills the file."""
        if self.path == STANDARD_INPUT:
            return Record(item, place(self.path), None, metadata or {})
        return Record(item, self.path, Path(self.path).as_posix(), metadata or {}, fills_file=True)
