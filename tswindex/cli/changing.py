"""The subcommands that write an index: build, add, remove and compact."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import tee
from typing import Any

from .. import storage
from ..formats.files import FormatError, place
from ..formats.records import Record
from ..index import Index
from .inputs import known_id, known_ids, noting, placing_faults, records_of, stored_form
from .output import snippet_of
from .settings import chosen_space, chosen_trees
from .terminal import advise_refit, counted, progress, say

_SKIPPED_SHOWN = 20


def build(options: Namespace) -> None:
    if storage.is_index(options.index) and not options.overwrite:
        raise ValueError(
            f"{options.index} is already an index; use 'tswindex add', or --overwrite to replace it"
        )
    storage.check_target(options.index, options.overwrite)
    space, trees = chosen_space(options), chosen_trees(options)
    index = Index(space, trees=trees, backend=options.backend, seed=options.seed, spill=options.index)
    if not insert_records(index, records_of(options.inputs, space.name, options)):
        raise ValueError(f"no items in {', '.join(map(place, options.inputs))}")
    index.save(options.index, overwrite=options.overwrite)
    say(f"Built {options.index} with {counted(len(index), 'item')}.")


def add(options: Namespace) -> None:
    with _changed(options.index) as index:
        before = len(index)
        count = insert_records(index, records_of(options.inputs, index.space.name, options), options.replace)
    new = len(index) - before
    replaced = f" and replaced {count - new:,}" if options.replace else ""
    say(f"Added {counted(new, 'item')}{replaced}; {options.index} has {len(index):,}.")
    advise_refit(index, options.index)


def remove(options: Namespace) -> None:
    if not options.ids and not options.ids_from:
        raise ValueError("name the ids to remove, or a file of them with --ids-from")
    with _changed(options.index) as index:
        ids = [known_id(text, index, options.index) for text in options.ids]
        ids += known_ids(options.ids_from, index, options.encoding) if options.ids_from else []
        index.delete(list(set(ids)))
    say(f"Removed {counted(len(set(ids)), 'item')}; {options.index} has {len(index):,}.")


def compact(options: Namespace) -> None:
    refit = options.refit or options.trees or options.slices
    with _changed(options.index) as index:
        index.compact()
        if refit:
            index.refit(chosen_trees(options, index.trees))
    done = "Compacted and refitted" if refit else "Compacted"
    say(f"{done} {options.index}; it has {counted(len(index), 'item')}.")


def insert_records(index: Index, records: Iterable[Record], replace: bool = False) -> int:
    """Stream records into an index, all or none. List the empty ones, and give the number of the others."""
    records = iter(progress(records, "Reading", "items"))
    first = next(records, None)
    if first is None:
        return 0
    named, before = first.id is not None, index.copy()
    places: list[str] = []
    copies = tee(
        noting(_named_alike(first, records), places), 2 + named
    )  # an unread copy would hold them all
    items, metadata = (record.item for record in copies[0]), map(_metadata, copies[1])
    ids = (stored_form(record.id, before) for record in copies[2] if record.id is not None) if named else None
    with placing_faults(places):
        inserted = index.insert(items, ids, metadata, replace=replace, on_empty="skip")
    for where, id in () if named else zip(places, inserted, strict=True):
        if id is not None and str(id) in before:  # a command line could not tell the two apart
            raise FormatError(where, f"needs an id, since a stored item has its number, {id}, for one")
    skipped = [where for where, id in zip(places, inserted, strict=True) if id is None]
    _list_skipped(skipped)
    return len(places) - len(skipped)


def _named_alike(first: Record, rest: Iterable[Record]) -> Iterator[Record]:
    yield first
    for record in rest:
        if (record.id is None) != (first.id is None):
            fault = f"has {'no' if record.id is None else 'an'} id, unlike {first.where}"
            raise FormatError(record.where, f"{fault}; give all items ids, or none")
        yield record


def _list_skipped(places: list[str]) -> None:
    shown = places[:_SKIPPED_SHOWN] if sys.stderr.isatty() else places
    for where in shown:
        say(f"Skipped {where}: nothing in it can be indexed.")
    if more := len(places) - len(shown):
        say(f"Skipped {more:,} more; all are listed when standard error is not a terminal.")


def _metadata(record: Record) -> dict[str, Any] | None:
    metadata = dict(record.metadata)
    if snippet := snippet_of(record.item):
        metadata.setdefault("snippet", snippet)
    if record.id is None:
        metadata.setdefault("source", record.where)
    return metadata or None


@contextmanager
def _changed(path: str) -> Iterator[Index]:
    """The index at a path, saved after the block. Other writers wait their turn."""
    with storage.locked(path):
        index = Index.load(path, spill=path)
        yield index
        index.save(path)
