"""The answer to one query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .measures import Array


@dataclass(slots=True, eq=False)
class Hits:
    """Items nearest first, ties in the order of insertion."""

    ids: list[Any]
    distances: Array
    metadata: list[Any]
    dropped: Sequence[str] = ()
    """The words of the query that have no vector."""
    stages: Mapping[str, int] = field(default_factory=dict)
    """In a Wasserstein search, how many items each bound ruled out, and how many were solved."""

    def __len__(self) -> int:
        return len(self.ids)
