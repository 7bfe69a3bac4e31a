"""What an index remembers about the files that the command read into it.

An item from a file has its `Origin` in its own metadata, so the two are replaced and erased together. The
rest is JSON in `State.reading`, whose entry for a folder is erased with the last item from there.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..hits import FILE_FIELD
from .records import Id
from .state import State


class Origin(NamedTuple):
    """The file that an item was read from."""

    folder: str
    """A key of `State.reading["folders"]`, or "" if `path` is absolute."""
    part: str
    """The item is one "row" of the file, or the whole "file", or a whole "long" one of text."""
    status: str
    """A hash of the file's size and times, or "" if they would not show a change."""
    digest: str
    """A hash of its bytes, or ""."""
    path: str

    @property
    def fills_file(self) -> bool:
        return self.part != "row"

    def encode(self) -> str:
        return ":".join(self)

    @classmethod
    def of(cls, metadata: Any) -> "Origin | None":
        """The origin in an item's metadata, if it has one."""
        text = metadata.get(FILE_FIELD) if isinstance(metadata, dict) else None
        fields = text.split(":", 4) if isinstance(text, str) else []
        return cls(*fields) if len(fields) == 5 else None


def stored_origins(state: State, part: str | None = None) -> Iterator[tuple[Id, Origin]]:
    """The items that came from files, or those that are this `part` of one."""
    sign = (f":{part}:" if part else f'"{FILE_FIELD}":').encode()
    for live in state.segments:
        segment = live.segment
        items = [item for item in segment.mentioning(sign).tolist() if live.alive[item]]
        for item, metadata in zip(items, segment.metadata(items), strict=True):
            if (origin := Origin.of(metadata)) and part in (None, origin.part):
                yield segment.ids[item], origin


def without_unused_folders(state: State) -> Mapping[str, Any]:
    """`state.reading`, without the folders that no item came from."""
    folders = state.reading.get("folders")
    if not folders:
        return state.reading
    used = {origin.folder for _, origin in stored_origins(state)}
    return {**state.reading, "folders": {key: folder for key, folder in folders.items() if key in used}}
