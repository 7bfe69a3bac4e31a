"""The folders and files that an index was made from, and how they were read."""

import codecs
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from xxhash import xxh32

from ..base.lazy import lazy
from ..core.origins import Origin, stored_origins
from ..core.records import Id
from ..errors import reading
from ..formats.errors import STANDARD_INPUT
from ..formats.files import open_bytes
from ..formats.items import FOLDER_SETTINGS
from ..formats.records import Layout, Notes, Source
from ..formats.signatures import suffix
from ..index import Index, set_reading, state_of
from .fingerprints import is_unchanged

_NAMING_COLUMNS = ("columns", "id_column", "weight_column", "keep")
_UTF8_SAMPLE = 2**20


@dataclass
class Folder:
    key: str
    path: str
    """Absolute, and without links."""
    prefix: str
    """What the ids of its files start with."""
    layout: Layout

    def relative(self, path: str) -> str | None:
        """The way from this folder to a real path, if that is inside it."""
        inside = os.path.join(self.path, "")
        if path == self.path or path.startswith(inside):
            return path[len(inside) :].replace(os.sep, "/")
        return None

    def absolute(self, relative: str) -> str:
        return os.path.join(self.path, relative.replace("/", os.sep))


class Catalogue:
    """What the `index` that is saved at `location` remembers. Changes reach it through `store`."""

    def __init__(self, index: Index, location: str) -> None:
        self.index, self._location, self.notes = index, os.path.realpath(location), Notes()
        self._state = state = state_of(index)
        stored = state.reading
        with reading("what it remembers of its files"):
            self.settings: dict[str, Any] | None = stored.get("settings")
            """The options that the index was made with, if the command made it."""
            self._columns = Layout(**stored.get("columns", {}))
            self._endings = {ending: Layout(**own) for ending, own in stored.get("endings", {}).items()}
            self.folders = {key: self._folder(key, own) for key, own in stored.get("folders", {}).items()}
        self._names = state.known_names
        self._bins = len(getattr(index.space, "points", ())) or None

    def _folder(self, key: str, stored: dict[str, Any]) -> Folder:
        """A folder that is gone may have moved with the index."""
        path, moved = stored["path"], os.path.realpath(os.path.join(self._location, stored["from_index"]))
        path = moved if not os.path.isdir(path) and os.path.isdir(moved) else path
        return Folder(key, path, stored["prefix"], Layout(**stored["layout"]))

    def store(self) -> None:
        """Put into the index what it should remember."""
        folders = {
            key: {
                "path": folder.path,
                "from_index": _way(self._location, folder.path),
                "prefix": folder.prefix,
                "layout": folder.layout.given(),
            }
            for key, folder in self.folders.items()
        }
        endings = {ending: layout.given() for ending, layout in self._endings.items()}
        columns = self._columns.given()
        set_reading(
            self.index,
            {"settings": self.settings, "columns": columns, "endings": endings, "folders": folders},
        )

    @lazy
    def files(self) -> dict[str, dict[Origin, list[Id]]]:
        """The items that came from each real path, when this catalogue was made. Folders move no more now."""
        by_origin: dict[Origin, list[Id]] = {}
        for id, origin in stored_origins(self._state):
            by_origin.setdefault(origin, []).append(id)
        files: dict[str, dict[Origin, list[Id]]] = {}
        for origin, ids in by_origin.items():
            if path := self.path_of(origin):
                files.setdefault(path, {})[origin] = ids
        return files

    def path_of(self, origin: Origin) -> str | None:
        """None for metadata that was copied from another index."""
        if not origin.folder:
            return origin.path
        return self.folders[origin.folder].absolute(origin.path) if origin.folder in self.folders else None

    def folder_of(self, path: str) -> Folder | None:
        """The innermost folder that a real path is in."""
        holders = [folder for folder in self.folders.values() if folder.relative(path) is not None]
        return max(holders, key=lambda folder: len(folder.path), default=None)

    def follow_move(self, path: str) -> None:
        """Take a new real path for a folder that has gone, if most of its files are there, unchanged."""
        for folder in () if self.folder_of(path) else self.folders.values():
            if not os.path.isdir(folder.path):
                moved = replace(folder, path=path)
                origins = {origin for _, origin in stored_origins(self._state) if origin.folder == folder.key}
                if 2 * sum(is_unchanged(moved.absolute(origin.path), origin) for origin in origins) > len(
                    origins
                ):
                    folder.path = path
                    return

    def add_folder(self, path: str, prefix: str) -> Folder:
        key = xxh32(os.fsencode(path)).hexdigest()
        while key in self.folders:
            key = xxh32(key.encode()).hexdigest()
        self.folders[key] = Folder(key, path, prefix, Layout())
        return self.folders[key]

    def remember(self, ending: str | None, layout: Layout) -> None:
        """Names of columns will apply to any later file; the rest, to files with this `ending`."""
        settings = {name: value for name, value in layout.given().items() if name not in FOLDER_SETTINGS}
        if self.index.space.name == "phylogeny":
            settings.pop("columns", None)  # they choose samples
        named = {
            name: settings.pop(name)
            for name in _NAMING_COLUMNS
            if name in settings and not "".join(settings[name]).isdecimal()
        }
        self._columns = Layout(**named).over(self._columns)
        if ending is not None and (settings or named):
            earlier = replace(self._endings.get(ending, Layout()), **dict.fromkeys(named))
            self._endings[ending] = Layout(**settings).over(earlier)

    def earlier_format(self, path: str) -> str | None:
        return None if path == STANDARD_INPUT else self._endings.get(suffix(path), Layout()).format

    def source(self, path: str, layout: Layout) -> Source:
        """A file, to be read as the `layout` says and otherwise as earlier ones were."""
        earlier = self._columns
        if path != STANDARD_INPUT and suffix(path) in self._endings:
            earlier = self._endings[suffix(path)].over(earlier)
        if (layout.encoding or earlier.encoding) and _is_unicode(path, or_ascii=not layout.encoding):
            layout, earlier = replace(layout, encoding=None), replace(earlier, encoding=None)
        return Source(path, layout, earlier, self._names, self._bins, self.notes)


def _way(start: str, end: str) -> str:
    with suppress(ValueError):  # on another drive
        return os.path.relpath(end, start)
    return end


def _is_unicode(path: str, or_ascii: bool) -> bool:
    """Whether a file is plainly in UTF-8 or UTF-16, so that the encoding of other files would garble it."""
    if path == STANDARD_INPUT or not os.path.isfile(path):
        return False
    with open_bytes(path) as stream:
        head = stream.read(_UTF8_SAMPLE)
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(head, len(head) < _UTF8_SAMPLE)
    except UnicodeDecodeError:
        return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and head[2:4] != b"\0\0"
    return "\0" not in text and (not text.isascii() or (or_ascii and len(head) < _UTF8_SAMPLE))
