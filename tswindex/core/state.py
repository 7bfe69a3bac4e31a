"""Everything that an index holds at one moment. A change makes a new state, so readers never wait."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..backends.choice import PLAIN
from ..base.lazy import lazy
from ..domains import Domain, extra_vectors
from ..embedding.embedding import Embedding
from ..measures import Array, Measures, offsets_of
from ..spaces.space import Space
from ..trees.family import Family
from ..trees.given import GivenTree
from .groups import group_sizes
from .records import Id, checked_ids
from .segment import LiveSegment, Segment

OUTGROWN = 10
"""Trees on a vocabulary call for a refit after this many new items for each that they were grown for."""


@dataclass(frozen=True, slots=True)
class Drift:
    """The CUSUM test of `drift.py`: an allowance and a running sum for each of two limits."""

    limits: list[float]
    allowances: list[float]
    sums: list[float]
    threshold: float

    def __post_init__(self) -> None:
        if (
            np.array([self.limits, self.allowances, self.sums], float).shape != (3, 2)
            or not self.threshold > 0
        ):
            raise ValueError(
                "the test for drift needs two limits, allowances and sums, and a threshold above 0"
            )

    @property
    def noticed(self) -> bool:
        """Once true, it stays so."""
        return max(self.sums) >= self.threshold


class Layout(NamedTuple):
    """The segments of a state, as searches take them."""

    segments: list[Segment]
    alive: list[Array]
    starts: list[int]
    """The position of each segment's first item. Positions count deleted items too."""
    size: int
    """How many items are alive."""

    def locate(self, positions: list[int]) -> list[tuple[Segment, int]]:
        """The segment of the item at each position, and its number there."""
        segments, starts = self.segments, self.starts
        return [(segments[n := bisect(starts, position) - 1], position - starts[n]) for position in positions]


@dataclass(frozen=True)
class State:
    space: Space
    domain: Domain
    trees: Family | None
    """The family that the user asked for."""
    backend: str
    seed: int
    family: Family | None = None
    """The family in use."""
    embedding: Embedding | None = None
    segments: tuple[LiveSegment, ...] = ()
    """The items, in the order of insertion. None is empty."""
    next_id: int = 0
    fitted: int = 0
    """How many items the trees were grown for."""
    added: int = 0
    """How many were inserted since."""
    frozen: bool = False
    """Were the trees grown for enough items that they need not follow the count?"""
    fixed: bool = False
    """Did the user call `fit`? Then only `refit` grows trees."""
    sampled: bool = False
    """Were the trees grown on the sample of `fit`, and not on items?"""
    drift: Drift | None = None
    checked: int = 0
    """How many of the `added` items the test for drift has passed over."""
    inserted: int = 0
    """How many items were ever inserted."""
    regrown: int = 0
    """How many were ever embedded again because of drift, or could have been and no longer may."""
    dropped: int = 0
    """The items that were deleted since all segments were last written, plus their points."""
    traces: bool = False
    """May the trees or the vocabulary still tell of a deleted item?"""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """What the command remembers of the files that it read, as JSON: see `origins.py`."""

    @lazy
    def derived(self) -> dict[str, Any]:
        """What searches have worked out from this state, and keep for later ones."""
        return {}

    @lazy
    def layout(self) -> Layout:
        segments = [live.segment for live in self.segments]
        starts = offsets_of([segment.count for segment in segments])[:-1].tolist()
        size = sum(live.size for live in self.segments)
        return Layout(segments, [live.alive for live in self.segments], starts, size)

    def __len__(self) -> int:
        return self.layout.size

    @property
    def known_family(self) -> Family | None:
        """The family in use or, before there are trees, the one that was asked for."""
        return self.family or self.trees

    @property
    def known_names(self) -> Sequence[str]:
        """The coordinates, bins or taxa that the header of a table may name."""
        return self.domain.names or getattr(self.space, "taxa", ())

    def measures(self) -> Measures:
        """All the items."""
        if not self.segments:
            return self.space.read([], self.domain).measures
        return Measures.join([live.measures() for live in self.segments])

    def ids(self) -> Iterator[Id]:
        return chain.from_iterable(live.ids() for live in self.segments)

    def positions(self, ids: set[Id]) -> dict[Id, int]:
        """The position of each of `ids` that is stored."""
        return {
            live.segment.ids[item]: start + item
            for live, start in zip(self.segments, self.layout.starts, strict=True)
            for item in live.find(ids).tolist()
        }

    def __contains__(self, name: object) -> bool:
        try:
            self._locate(name)
        except (KeyError, TypeError):
            return False
        return True

    def item(self, name: Id) -> Any:
        segment, item = self._locate(name)
        return self.space.item(segment.measures.take(np.array([item])), self.domain)

    def metadata(self, name: Id) -> Any:
        segment, item = self._locate(name)
        return segment.metadata([item])[0]

    def _locate(self, name: Any) -> tuple[Segment, int]:
        """The segment of the item with this id, and its number there."""
        key: Id = checked_ids([name])[0]
        for live in self.segments:
            item = live.segment.by_id.get(key)
            if item is not None and live.alive[item]:
                return live.segment, item
        raise KeyError(f"no item has the id {key!r}")

    def grown(self) -> Embedding:
        """The embedding, which must exist."""
        if self.embedding is None:
            raise ValueError("the index has no trees yet; insert items or call fit() first")
        return self.embedding

    def covering(self, domain: Domain) -> Embedding:
        """The embedding for items that were read into `domain`, which may have words that are not stored."""
        embedding = self.grown()
        return embedding if domain is self.domain else embedding.covering(extra_vectors(domain))

    def info(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "space": self.space.name,
            "items": len(self),
            "deleted": sum(live.segment.count - live.size for live in self.segments),
            "segments": len(self.segments),
            "backend": self.backend,
            "backends_in_use": sorted({live.segment.backend for live in self.segments} - {PLAIN}),
            "trees": self.known_family and repr(self.known_family),
            "seed": self.seed,
            "trees_frozen": self.fixed,
            "items_when_fitted": self.fitted,
            "items_added_since": self.added,
            "refit_advised": self._outgrown(),
        }
        if self.domain.names:
            facts["names"] = list(self.domain.names)
        if len(sizes := group_sizes(self.segments)) > 1:
            facts["groups_infinitely_far_apart"] = len(sizes)
        return facts

    def _outgrown(self) -> bool:
        if self.drift is not None:
            return self.drift.noticed
        learnt = self.frozen and not isinstance(self.family, GivenTree)
        return learnt and self.added > OUTGROWN * self.fitted
