"""A state as a JSON header and bundles of arrays, and back. docs/storage.md gives the format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import StorageError, reading
from ..registry import BACKENDS, FAMILIES, SPACES, resolve
from ..storage import Bundle, Parts
from ..trees.family import Family
from .segment import Run, Segment
from .state import State

_COUNTERS = ("seed", "next_id", "fitted", "added")


def take_apart(state: State) -> tuple[dict[str, Any], Parts]:
    settings, space_parts = state.space.save()
    family = state.known_family
    fields = vars(family) if family else {}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    header = {
        "space": state.space.name,
        "settings": settings,
        "traits": dict(state.support.traits),
        "family": family and family.name,
        "fields": {name: value for name, value in fields.items() if name not in arrays},
        "chosen": state.trees is not None,
        "grown": state.embedding is not None,
        "frozen": state.frozen,
        "backend": state.backend,
        "segments": [{"count": run.segment.count, "backend": run.segment.backend} for run in state.runs],
    } | {name: getattr(state, name) for name in _COUNTERS}
    parts = {
        "family": [Bundle(arrays)] if arrays else [],
        "items": [run.segment.items for run in state.runs],
        "search": [run.segment.search for run in state.runs],
        "deleted": [Bundle({"items": np.flatnonzero(~run.alive).astype(np.int32)}) for run in state.runs],
    }
    owners = {"space": space_parts, "support": state.support.parts()}
    owners["trees"] = state.embedding.parts() if state.embedding else {}
    return header, parts | {
        f"{owner}.{name}": list(own[name]) for owner, own in owners.items() for name in own
    }


def put_together(header: Mapping[str, Any], parts: Parts) -> State:
    def of(owner: str) -> Parts:
        return {name.partition(".")[2]: own for name, own in parts.items() if name.startswith(f"{owner}.")}

    if "shards" in header:
        raise StorageError("this index is sharded; open it with tswindex.dask.ShardedIndex.load")
    with reading("its settings or its trees"):
        space = resolve(SPACES[header["space"]]).load(header["settings"], of("space"))
        support, family = space.support(header["traits"], of("support")), _family(header, parts)
        embedding = space.load_embedding(family, support, of("trees")) if header["grown"] else None
        if header["backend"] not in BACKENDS or (header["segments"] and embedding is None):
            raise ValueError("the back end or the trees are missing")
        runs = []
        for about, items, search, deleted in zip(
            header["segments"], parts["items"], parts["search"], parts["deleted"], strict=True
        ):
            if items.shape("offsets") != (about["count"] + 1,):
                raise ValueError(f"a segment does not have {about['count']} items")
            segment = Segment(int(about["count"]), about["backend"], items, search, (space, support))
            runs.append(Run.of(segment, deleted["items"]))
        return State(
            space=space,
            support=support,
            trees=family if header["chosen"] else None,
            backend=header["backend"],
            family=family if embedding else None,
            embedding=embedding,
            runs=tuple(runs),
            frozen=bool(header["frozen"]),
            **{name: int(header[name]) for name in _COUNTERS},
        )


def _family(header: Mapping[str, Any], parts: Parts) -> Family | None:
    arrays = {name: array for bundle in parts["family"] for name, array in bundle.items()}
    return header["family"] and resolve(FAMILIES[header["family"]])(**header["fields"], **arrays)
