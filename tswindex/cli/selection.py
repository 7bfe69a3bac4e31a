"""From the inputs on a command line to the files that are to go into an index."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..formats.errors import STANDARD_INPUT
from ..formats.folders import files_under
from ..formats.items import FOLDER_SETTINGS, check_settings, format_of, settings_of
from ..formats.records import Layout, as_option
from ..formats.signatures import suffix
from .catalogue import Catalogue, Folder

_NO_FOLDER_SETTINGS = dict.fromkeys(FOLDER_SETTINGS)


class File(NamedTuple):
    path: str
    """As the user would write it."""
    real_path: str | None
    """The same by any way to the file; None for a pipe."""
    folder: Folder | None
    layout: Layout
    found: bool
    """Was it found in a folder, and not named?"""


class Scope(NamedTuple):
    """A folder among the inputs."""

    path: str
    real_path: str
    folder: Folder
    """It, or the one that it is part of."""
    reread: bool
    """Are its files to be read otherwise than before?"""


class Selection:
    """The `files` of some inputs, each once, and the `scopes` that were searched for them.

    When `syncing`, a new folder's ids do not depend on the path to it, `.gitignore` holds by default, and
    patterns take the place of earlier ones, where `add` adds to them. A setting that applies to no file is an
    error, unless it is `used` elsewhere.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        inputs: Iterable[str],
        layout: Layout,
        syncing: bool = False,
        used: Iterable[str] = (),
    ) -> None:
        self.catalogue, self._layout, self._syncing = catalogue, layout, syncing
        self.scopes: list[Scope] = []
        self._repeated: set[str] = set()
        """Settings that a folder already had. They stay valid when it has no file left that they apply to."""
        is_folder = {path: syncing or os.path.isdir(path) for path in inputs}
        found = {path: list(self._in_folder(path)) for path in is_folder if is_folder[path]}
        files: dict[str, File] = {}
        for path in is_folder:
            for file in found[path] if is_folder[path] else [self._named(path)]:
                files.setdefault(file.real_path or file.path, file)
        self.files = list(files.values())
        self._check_and_remember(replace(layout, **dict.fromkeys([*used, *self._repeated])))

    def _check_and_remember(self, unchecked: Layout) -> None:
        space, given = self.catalogue.index.space.name, self._layout.given()
        kinds = {
            (suffix(file.path), file.layout.format, file.folder is not None): file for file in self.files
        }
        formats = [
            (file, format_of(file.path, space, file.layout.format, file.folder is not None))
            for file in kinds.values()
        ]
        check_settings(unchecked, space, (name for _, name in formats), bool(self.scopes))
        for file, name in formats:
            settings = {setting: given[setting] for setting in given.keys() & settings_of(space, name)}
            ending = None if file.path == STANDARD_INPUT else suffix(file.path)
            self.catalogue.remember(ending, Layout(**settings))

    def _named(self, path: str) -> File:
        """A file of a known folder is read as the others there were."""
        real_path = folder = None
        if path not in (STANDARD_INPUT, "/dev/stdin") and os.path.isfile(path):
            parent, name = os.path.split(path)
            real_path = os.path.join(os.path.realpath(parent), name)
            if not (folder := self.catalogue.folder_of(real_path)):
                real_path = os.path.realpath(path)
                folder = self.catalogue.folder_of(real_path)
        if folder:
            return File(path, real_path, folder, self._layout.over(folder.layout), False)
        layout = self._layout
        if not layout.format and (earlier := self.catalogue.earlier_format(path)):
            self.catalogue.notes.add("as before,", [as_option("format", earlier)])
            layout = replace(layout, format=earlier)
        return File(path, real_path, None, layout, False)

    def _in_folder(self, path: str) -> Iterator[File]:
        real_path, given = os.path.realpath(path), self._layout
        self.catalogue.follow_move(real_path)
        is_known = any(folder.path == real_path for folder in self.catalogue.folders.values())
        folder = self._folder_for(path, real_path)
        before, layout = folder.layout, given.over(folder.layout)
        self._note_earlier(before)
        if self._syncing and layout.gitignore is None:
            layout = replace(layout, gitignore=True)
        if real_path == folder.path:
            folder.layout = layout if self._syncing or not is_known else _with_patterns_of(before, layout)
        reread = replace(layout, **_NO_FOLDER_SETTINGS) != replace(before, **_NO_FOLDER_SETTINGS)
        self.scopes.append(Scope(path, real_path, folder, reread))
        start, shown = folder.relative(real_path) or "", _prefix(path)
        if not os.path.isdir(path) and (is_known or start):
            return  # it has gone, which is judged by what would be removed
        for relative in files_under(folder.path, layout, self.catalogue.notes, start):
            below = relative[len(start) + 1 :] if start else relative
            yield File(shown + below, folder.absolute(relative), folder, layout, True)

    def _note_earlier(self, before: Layout) -> None:
        for name, value in before.given().items():
            if getattr(self._layout, name) == value:
                self._repeated.add(name)
            elif getattr(self._layout, name) is None and name != "gitignore":
                self.catalogue.notes.add("as before,", [as_option(name, value)])

    def _folder_for(self, path: str, real_path: str) -> Folder:
        """A subfolder is part of a known folder, unless its files are chosen in a way of their own."""
        holder = self.catalogue.folder_of(real_path)
        if holder and (holder.path == real_path or self._layout.given().keys().isdisjoint(FOLDER_SETTINGS)):
            return holder
        if holder:
            prefix = f"{holder.prefix}{holder.relative(real_path)}/"
        else:
            prefix = self._unused_prefix(real_path) if self._syncing else _prefix(path)
        return self.catalogue.add_folder(real_path, prefix)

    def _unused_prefix(self, real_path: str) -> str:
        """The folder's name, with as many of its parents' as tell it from the other folders."""
        taken, parts = {folder.prefix for folder in self.catalogue.folders.values()}, Path(real_path).parts
        prefixes = ("/".join(parts[-count:]) + "/" for count in range(1, len(parts)))
        return next((prefix for prefix in prefixes if prefix not in taken), _prefix(real_path))


def _with_patterns_of(before: Layout, layout: Layout) -> Layout:
    """A `layout` that still chooses the files which were added `before`."""
    glob = list(dict.fromkeys([*before.glob, *(layout.glob or ())])) if before.glob else None
    exclude = list(dict.fromkeys([*(before.exclude or ()), *(layout.exclude or ())])) or None
    return replace(layout, glob=glob, exclude=exclude)


def _prefix(folder: str) -> str:
    """What the paths of a folder's files start with."""
    return Path(folder, "_").as_posix().removesuffix("_")
