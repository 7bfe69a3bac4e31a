"""Bringing the files of a selection into an index, and taking out what they no longer hold."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .. import storage
from ..base.limits import MAX_WORDS
from ..core.origins import Origin
from ..core.records import Id
from ..formats.errors import FormatError, Unreadable
from ..formats.items import read_file
from ..formats.records import Record
from ..hits import FILE_FIELD
from ..index import Index, state_of
from .fingerprints import digest_of, is_unchanged, status_of
from .inserting import Insertion
from .selection import File, Scope, Selection
from .terminal import list_skipped, say

LONG_FILE = 50_000
"""From so many characters, about 20 pages, `search` also ranks a file by its best passage."""


class Changes(NamedTuple):
    """Counts of items."""

    added: int
    replaced: int
    removed: int


@contextmanager
def changed(path: str) -> Iterator[Index]:
    """The index at a path, saved after the block if it changed. Other writers wait their turn."""
    with storage.locked(path):
        index = Index.load(path, spill=path)
        before = state_of(index)
        yield index
        if state_of(index) is not before:
            index.save(path)


def update(selection: Selection, mode: str = "add", allow_empty: bool = False) -> Changes:
    """Read the selected files into their index, and say what was understood and what was skipped.

    The `mode` "add" only adds. "replace" also removes what came from those files before, and from files that
    have left the selected folders. "sync" does so without reading files that are unchanged, and also removes
    those that are no longer selected. The index must not be saved if this raises.
    """
    catalogue, index = selection.catalogue, selection.catalogue.index
    files = _changed_files(selection) if mode == "sync" else selection.files
    if mode == "add":
        _check_new(selection)
    stale = set() if mode == "add" else _stale_ids(selection, files, mode == "sync")
    size = len(index)
    if stale:
        index.delete(list(stale))
    insertion = Insertion(index, replace=mode == "replace")
    unreadable: dict[str, str] = {}
    insertion.run(records_in(selection, files, unreadable))
    for scope in () if mode == "add" or allow_empty else selection.scopes:
        _check_not_emptied(selection, scope, [file for file in files if file.path not in unreadable])
    catalogue.store()
    list_skipped([*unreadable.values(), *insertion.skipped])
    if insertion.count:
        say("; ".join([f"Read {insertion.summary()}", *catalogue.notes.phrases()]) + ".")
    replaced = len(stale.intersection(insertion.ids)) + insertion.replaced
    added = insertion.count - replaced
    return Changes(added, replaced, size + added - len(index))


def records_in(selection: Selection, files: Iterable[File], unreadable: dict[str, str]) -> Iterator[Record]:
    """The items of `files`, with their origins. Those of other kinds in a folder are put in `unreadable`."""
    catalogue = selection.catalogue
    for file in files:
        try:
            status = status_of(file.path) if file.real_path else ""
            modified = file.real_path and os.stat(file.path).st_mtime_ns
            source = catalogue.source(file.path, file.layout)
            records = read_file(source, catalogue.index.space.name, file.folder is not None)
        except (Unreadable, PermissionError, FileNotFoundError) as error:
            if not file.found:
                raise
            unreadable[file.path] = (
                str(error) if isinstance(error, Unreadable) else f"{file.path}: {error.strerror}"
            )
            continue
        origin = None
        for record in records:
            if file.found and record.fills_file and _has_too_many_words(record.item, catalogue.index.space):
                unreadable[file.path] = f"{file.path}: it has more than {MAX_WORDS:,} distinct words"
                continue
            if file.real_path and (file.folder or record.fills_file or record.id is None):
                origin = origin or _origin(file, record, status, modified).encode()
                name = _id_of(selection, file) if record.fills_file else record.id
                record = Record(record.item, record.where, name, {**record.metadata, FILE_FIELD: origin})
            yield record


def _has_too_many_words(item: Any, space: Any) -> bool:
    """Whether the space would refuse a text, such as a dictionary, and with it the whole folder."""
    if not isinstance(item, str) or len(item) <= 2 * MAX_WORDS:
        return False
    return len(set(space.tokens(" ".join(set(item.split()))))) + len(space.stop_words) > MAX_WORDS


def _origin(file: File, first: Record, status: str, modified: object) -> Origin:
    part, path = "file" if first.fills_file else "row", str(file.real_path)
    if first.fills_file and isinstance(first.item, str) and len(first.item) >= LONG_FILE:
        part = "long"
    if not (file.folder or first.fills_file):
        return Origin("", part, "", "", path)
    digest = digest_of(file.path)
    if os.stat(file.path).st_mtime_ns != modified:  # these are not the bytes that were read
        status = digest = ""
    if file.folder:
        return Origin(file.folder.key, part, status, digest, str(file.folder.relative(path)))
    return Origin("", part, status, digest, path)


def _id_of(selection: Selection, file: File) -> Id:
    """A file keeps the id that it first had, by whatever path it comes again."""
    for origin, ids in selection.catalogue.files.get(str(file.real_path), {}).items():
        if origin.fills_file:
            return ids[0]
    if file.folder:
        return f"{file.folder.prefix}{file.folder.relative(str(file.real_path))}"
    return Path(file.path).as_posix()


def _changed_files(selection: Selection) -> list[File]:
    stored = selection.catalogue.files
    reread = {scope.folder.key for scope in selection.scopes if scope.reread}

    def is_current(file: File) -> bool:
        origins = stored.get(str(file.real_path))
        return bool(origins) and all(
            origin.folder not in reread and is_unchanged(file.path, origin) for origin in origins or ()
        )

    return [file for file in selection.files if not is_current(file)]


def _check_new(selection: Selection) -> None:
    for file in selection.files:
        for origin in selection.catalogue.files.get(str(file.real_path), ()) if file.folder else ():
            if origin.fills_file or is_unchanged(file.path, origin):
                advice = "--replace reads it again, and 'tswindex sync' reads only what is new or changed"
                raise FormatError(file.path, f"is already in the index; {advice}")


def _stale_ids(selection: Selection, read: list[File], syncing: bool) -> set[Id]:
    """The items of the files that are to be `read`, and of those that have left the selected folders."""
    to_read, selected = ({file.real_path for file in files} for files in (read, selection.files))
    stale: set[Id] = set()
    for path, origins in selection.catalogue.files.items():
        scopes = [] if path in selected else [scope for scope in selection.scopes if _holds(scope, path)]
        for origin, ids in origins.items():
            deselected = syncing and any(scope.folder.key == origin.folder for scope in scopes)
            if path in to_read or deselected or (scopes and not os.path.isfile(path)):
                stale.update(ids)
    return stale


def _holds(scope: Scope, path: str) -> bool:
    return path.startswith(os.path.join(scope.real_path, ""))


def _check_not_emptied(selection: Selection, scope: Scope, read: list[File]) -> None:
    """A folder that has lost all its files is more often a disk that is not mounted, or a wrong pattern."""
    index, stored = selection.catalogue.index, selection.catalogue.files
    before = {path for path in stored if _holds(scope, path)}
    if any(file.real_path in before for file in selection.files):
        return
    if any(_holds(scope, str(file.real_path)) for file in read):
        return
    if lost := sum(id not in index for path in before for ids in stored[path].values() for id in ids):
        fault = "has no files to read" if os.path.isdir(scope.path) else "does not exist"
        remedy = f"'tswindex sync --allow-empty' removes the {lost:,} that came from it"
        raise ValueError(f"{scope.path} {fault}, so no item was removed; {remedy}")
