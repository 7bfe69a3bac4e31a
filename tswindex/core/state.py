"""Everything that an index holds at one moment. A change makes a new state, so readers never wait."""

from dataclasses import dataclass
from typing import Any

from ..backends.choice import PLAIN
from ..domains import Domain, extra_vectors
from ..embedding.embedding import Embedding
from ..measures import Measures
from ..spaces.space import Space
from ..trees.family import Family
from ..trees.given import GivenTree
from .drift import Drift
from .records import Id, checked_ids
from .segment import LiveSegment, Segment

OUTGROWN = 10
"""Trees on a vocabulary call for a refit after this many new items for each that they were grown for."""


@dataclass(frozen=True, slots=True)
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
    """The items, in the order of insertion. No run is empty."""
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

    def __len__(self) -> int:
        return sum(run.size for run in self.segments)

    @property
    def known_family(self) -> Family | None:
        """The family in use or, before there are trees, the one that was asked for."""
        return self.family or self.trees

    def measures(self) -> Measures:
        """All the items."""
        if not self.segments:
            return self.space.read([], self.domain).measures
        return Measures.join([run.measures() for run in self.segments])

    def locate(self, name: Any) -> tuple[Segment, int]:
        """The segment and the place of the item with this id."""
        key: Id = checked_ids([name])[0]
        for run in self.segments:
            item = run.segment.places.get(key)
            if item is not None and run.alive[item]:
                return run.segment, item
        raise KeyError(f"no item has the id {key!r}")

    def past_ids(self) -> int:
        """The least number above every stored id that is one."""
        return 1 + max(
            (name for run in self.segments for name in run.ids() if isinstance(name, int)), default=-1
        )

    def grown(self) -> Embedding:
        """The embedding, which must exist."""
        if self.embedding is None:
            raise ValueError("the index has no trees yet; insert items or call fit() first")
        return self.embedding

    def covering(self, domain: Domain) -> Embedding:
        """The embedding for items that were read into `domain`, which may have words that are not stored."""
        return self.grown().covering(extra_vectors(domain))

    def info(self) -> dict[str, Any]:
        return {
            "space": self.space.name,
            "items": len(self),
            "deleted": sum(run.segment.count - run.size for run in self.segments),
            "segments": len(self.segments),
            "backend": self.backend,
            "backends_in_use": sorted({run.segment.backend for run in self.segments} - {PLAIN}),
            "trees": self.known_family and repr(self.known_family),
            "seed": self.seed,
            "trees_frozen": self.fixed,
            "items_when_fitted": self.fitted,
            "items_added_since": self.added,
            "refit_advised": self._outgrown(),
        }

    def _outgrown(self) -> bool:
        if self.drift is not None:
            return self.drift.noticed
        learnt = self.frozen and not isinstance(self.family, GivenTree)
        return learnt and self.added > OUTGROWN * self.fitted
