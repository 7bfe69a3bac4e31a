"""The answer to one query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .measures import Array


class Match(NamedTuple):
    """A `word` of a question `met` these words of a document, which `added` so much to 1 − its distance.

    They are the forms of the word or, if the document has none, the words that it came to next. A match
    whose word is None is what the document gained from better hits that resemble it.
    """

    word: str | None
    met: tuple[str, ...]
    added: float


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
    matches: list[list[Match]] | None = None
    """For each hit of a `search` that was asked to explain them, the greatest gain first."""

    def __len__(self) -> int:
        return len(self.ids)
