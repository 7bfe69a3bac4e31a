"""Queries from the command line and from files, which are read as the index's own files were."""

import json
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..formats.errors import FormatError, Unreadable, place
from ..formats.folders import files_under
from ..formats.items import check_settings, format_of, read_file
from ..formats.records import Layout, Record
from .catalogue import Catalogue
from .inputs import layout_of
from .output import snippet_of
from .terminal import say


def typed_queries(texts: Iterable[str], space: str) -> Iterator[Record]:
    """Queries from the command line: texts, or for other spaces items as JSON."""
    for text in texts:
        where = f"query {snippet_of(text)!r}"
        try:
            yield Record(text if space == "documents" else json.loads(text), where, text)
        except json.JSONDecodeError:
            raise FormatError(where, "not an item as JSON; for a file use --file, for an id --id") from None


class QueryFiles:
    """The queries of `--file`, each of which fills its file, and of `--queries`."""

    def __init__(self, catalogue: Catalogue, options: Namespace) -> None:
        self._catalogue, self._space = catalogue, catalogue.index.space.name
        self._layout = layout = layout_of(options)
        self._single = [(path, self._layout_for(path, single=True)) for path in getattr(options, "file", ())]
        self._several: list[tuple[str, bool]] = []
        inputs = options.queries or ()
        for path in inputs:
            if os.path.isdir(path):
                found = files_under(path, layout, catalogue.notes)
                self._several += [(Path(path, name).as_posix(), True) for name in found]
            else:
                self._several.append((path, False))
        formats = [format_of(path, self._space, own.format, False) for path, own in self._single]
        formats += [
            format_of(path, self._space, self._layout_for(path).format, found)
            for path, found in self._several
        ]
        used = replace(layout, encoding=None) if getattr(options, "only", None) else layout
        check_settings(used, self._space, formats, any(map(os.path.isdir, inputs)))

    def _layout_for(self, path: str, single: bool = False) -> Layout:
        """A file of questions has one on each line, however the documents were read."""
        if self._layout.format:
            return self._layout
        if self._space != "documents":
            return replace(self._layout, format=self._catalogue.earlier_format(path))
        return replace(self._layout, format="file") if single else self._layout

    def __iter__(self) -> Iterator[Record]:
        for path, layout in self._single:
            found = list(islice(read_file(self._catalogue.source(path, layout), self._space), 2))
            if len(found) != 1:
                raise FormatError(place(path), "several items; use --queries" if found else "no item")
            yield found[0]
        for path, in_folder in self._several:
            try:
                records = read_file(
                    self._catalogue.source(path, self._layout_for(path)), self._space, in_folder
                )
            except Unreadable as error:
                if not in_folder:
                    raise
                say(f"Skipped {error}.")
            else:
                yield from records
        if phrases := self._catalogue.notes.phrases(("left out", "as before")):
            say(f"In the queries, {'; '.join(phrases)}.")
