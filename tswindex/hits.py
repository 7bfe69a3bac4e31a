"""The answer to one query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, overload

from .base.alignment import counted
from .display.tables import Tabular
from .measures import Array

FILE_FIELD = "tswindex:file"
"""The key under which the command notes, in an item's metadata, the file that it came from."""


class Hit(NamedTuple):
    id: Any
    distance: float
    metadata: Any


class Match(NamedTuple):
    """A `word` of a question `met` these words of a document, which `added` so much to 1 − its distance.

    They are the forms of the word or, if the document has none, the words that it came to next. A match
    whose word is None is what the document gained from better hits that resemble it.
    """

    word: str | None
    met: tuple[str, ...]
    added: float


@dataclass(slots=True, eq=False, repr=False)
class Hits(Tabular):
    """Items nearest first, ties in the order of insertion. It iterates, indexes and slices as `Hit`s."""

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

    def __iter__(self) -> Iterator[Hit]:
        return map(Hit, self.ids, self.distances.tolist(), self.metadata)

    def __contains__(self, hit: object) -> bool:
        """Whether it has this hit, or one with this id."""
        return hit in (iter(self) if isinstance(hit, tuple) else self.ids)

    @overload
    def __getitem__(self, at: int) -> Hit: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Hit | Self:
        if not isinstance(at, slice):
            return Hit(self.ids[at], float(self.distances[at]), self.metadata[at])
        matches = self.matches and self.matches[at]
        return replace(
            self, ids=self.ids[at], distances=self.distances[at], metadata=self.metadata[at], matches=matches
        )

    def _title(self) -> str:
        return counted(len(self), "hit")

    def _columns(self, rows: slice) -> dict[str, Any]:
        """A column for each key of the metadata; one called "metadata" for any that is not a dict."""
        columns = {"id": self.ids[rows], "distance": self.distances[rows]}
        fields = [
            own if isinstance(own, dict) else {} if own is None else {"metadata": own}
            for own in map(shown_metadata, self.metadata[rows])
        ]
        for key in dict.fromkeys(key for own in fields for key in own):
            name = key
            while name in columns:
                name = f"metadata.{name}"
            columns[name] = [own.get(key) for own in fields]
        return columns


def shown_metadata(metadata: Any) -> Any:
    """An item's metadata, without the command's own record of its file."""
    if isinstance(metadata, dict) and FILE_FIELD in metadata:
        return {name: value for name, value in metadata.items() if name != FILE_FIELD} or None
    return metadata
