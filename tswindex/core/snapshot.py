"""A state as a JSON header and bundles of arrays, and back. docs/storage.md gives the format."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain, islice
from typing import Any

import numpy as np

from .. import storage
from ..domains import OpenVocabulary
from ..embedding import factory
from ..errors import StorageError, reading
from ..registry import BACKENDS, FAMILIES, resolve
from ..spaces.registration import check_registered, space_named
from ..spaces.space import Space
from ..storage import Bundle, Parts
from ..storage.folder import PathLike
from ..trees.family import Family
from .segment import LiveSegment, Segment
from .state import Drift, State

_COUNTERS = ("seed", "next_id", "fitted", "added", "checked", "inserted", "regrown", "dropped")
_FLAGS = ("frozen", "fixed", "sampled", "traces")


def save(state: State, path: PathLike, seen: dict[str, str], overwrite: bool | None) -> None:
    check_registered(state.space)
    if isinstance(state.domain, OpenVocabulary):  # so that a process which loads it can answer at once
        from .postings import pack

        pack(state)
    storage.save(path, *serialise(state), seen=seen, overwrite=overwrite)


def pickled(state: State) -> tuple[dict[str, Any], Parts, type[Space]]:
    """The arguments of `deserialise`. Unlike a saved index, a pickle may name a class."""
    return *serialise(state), type(state.space)


def serialise(state: State) -> tuple[dict[str, Any], Parts]:
    settings, space_parts = state.space.save()
    family = state.known_family
    fields = vars(family) if family else {}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    postings = [segment.packed_postings for segment in state.layout.segments]
    header = {
        "space": state.space.name,
        "settings": settings,
        "traits": dict(state.domain.traits),
        "family": family and family.name,
        "fields": {name: value for name, value in fields.items() if name not in arrays},
        "chosen": state.trees is not None,
        "grown": state.embedding is not None,
        "drift": state.drift and asdict(state.drift),
        "reading": state.reading,
        "backend": state.backend,
        "segments": [
            {"count": segment.count, "backend": segment.backend, "postings": len(own)}
            for segment, own in zip(state.layout.segments, postings, strict=True)
        ],
    } | {name: getattr(state, name) for name in (*_COUNTERS, *_FLAGS)}
    parts = {
        "family": [Bundle(arrays)] if arrays else [],
        "items": [live.segment.items for live in state.segments],
        "search": [live.segment.search for live in state.segments],
        "postings": list(chain.from_iterable(postings)),
        "deleted": [
            Bundle({"items": np.flatnonzero(~live.alive).astype(np.int32)}) for live in state.segments
        ],
    }
    owners = {"space": space_parts, "support": state.domain.parts()}
    owners["trees"] = state.embedding.parts() if state.embedding else {}
    return header, parts | {
        f"{owner}.{name}": list(own[name]) for owner, own in owners.items() for name in own
    }


def deserialise(header: Mapping[str, Any], parts: Parts, kind: type[Space] | None = None) -> State:
    """`kind` is the class of the space, if that is known other than by the name in `header`."""

    def of(owner: str) -> Parts:
        return {name.partition(".")[2]: own for name, own in parts.items() if name.startswith(f"{owner}.")}

    if "shards" in header:
        raise StorageError("this index is sharded; open it with tswindex.dask.ShardedIndex.load")
    with reading("its settings or its trees"):
        header = header if "fixed" in header else _from_format_1(header)
        space = (kind or space_named(header["space"])).load(header["settings"], of("space"))
        domain, family = space.load_domain(header["traits"], of("support")), _family(header, parts)
        embedding = factory.load(family, domain, of("trees")) if family and header["grown"] else None
        if header["backend"] not in BACKENDS or (header["segments"] and embedding is None):
            raise ValueError("the back end or the trees are missing")
        segments, postings = [], iter(parts.get("postings", ()))
        for about, items, search, deleted in zip(
            header["segments"], parts["items"], parts["search"], parts["deleted"], strict=True
        ):
            if items.shape("offsets") != (about["count"] + 1,):
                raise ValueError(f"a segment does not have {about['count']} items")
            segment = Segment(int(about["count"]), about["backend"], items, search, domain)
            segment.packed_postings = list(islice(postings, about.get("postings", 0)))
            segments.append(LiveSegment.of(segment, deleted["items"]))
        scalars: dict[str, Any] = {name: int(header[name]) for name in _COUNTERS}
        scalars |= {name: bool(header[name]) for name in _FLAGS}
        if not 0 <= scalars["checked"] <= scalars["added"] <= scalars["inserted"]:
            raise ValueError("the counts of its items do not agree")
        return State(
            space=space,
            domain=domain,
            trees=family if header["chosen"] else None,
            backend=header["backend"],
            family=family if embedding else None,
            embedding=embedding,
            segments=tuple(segments),
            drift=None if header["drift"] is None else Drift(**header["drift"]),
            reading=dict(header.get("reading", {})),
            **scalars,
        )


def _from_format_1(header: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 does not say whether `fit` was called.

    The trees were grown on items if it holds more than came since, or if its default ids count them too.
    Without `fit`, they froze only at 4,096 items.
    """
    inserted, held = header["fitted"] + header["added"], sum(about["count"] for about in header["segments"])
    sampled = header["frozen"] and held <= header["added"] and header["next_id"] != inserted
    fixed = sampled or (header["frozen"] and header["fitted"] < 4096)
    counters = {"checked": 0, "inserted": inserted, "regrown": 0, "dropped": 0}
    return {**header, **counters, "fixed": fixed, "sampled": sampled, "traces": True, "drift": None}


def _family(header: Mapping[str, Any], parts: Parts) -> Family | None:
    arrays = {name: array for bundle in parts["family"] for name, array in bundle.items()}
    return header["family"] and resolve(FAMILIES[header["family"]])(**header["fields"], **arrays)
