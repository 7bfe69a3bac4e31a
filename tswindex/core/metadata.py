"""Changing the metadata of stored items. Nothing is embedded again, and no item changes its place."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ..errors import ItemError
from ..hits import FILE_FIELD
from .records import Id, check_metadata, checked_ids, in_order, repeated, to_json
from .state import State


def checked_changes(ids: Any, metadata: Any) -> dict[Id, Any]:
    """The new metadata by id."""
    names, values = checked_ids(in_order(ids, "ids")), list(in_order(metadata, "metadata"))
    if len(names) != len(values):
        raise ValueError(f"there are {len(values)} entries of metadata for {len(names)} ids")
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise repeated(names.index(name), name, twice=True)
    for position, (name, value) in enumerate(zip(names, values, strict=True)):
        try:
            check_metadata(value)
            to_json(value)
        except (TypeError, ValueError) as error:
            raise ItemError(position, f"its metadata is not JSON: {error}", name) from None
    return dict(zip(names, values, strict=True))


def with_metadata(state: State, changes: dict[Id, Any]) -> State:
    """An unknown id raises `KeyError`."""
    segments, left = [], set(changes)
    for live in state.segments:
        segment, items = live.segment, sorted(live.find(left).tolist())
        names = [segment.ids[item] for item in items]
        left.difference_update(names)
        texts = [
            to_json(_with_origin(changes[name], old))
            for name, old in zip(names, segment.metadata(items), strict=True)
        ]
        segments.append(replace(live, segment=segment.with_metadata(items, texts)) if items else live)
    for name in left:
        raise KeyError(f"no item has the id {name!r}")
    return replace(state, segments=tuple(segments))


def _with_origin(new: Any, old: Any) -> Any:
    """An item that the command read from a file stays tied to it, so that a sync still finds it."""
    if not (isinstance(old, dict) and FILE_FIELD in old):
        return new
    if not (new is None or isinstance(new, dict)):
        raise TypeError(f"the metadata of an item that came from a file must be a dict, not {new!r:.80}")
    return {**(new or {}), FILE_FIELD: old[FILE_FIELD]}
