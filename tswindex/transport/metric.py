"""What exact search needs to know about one kind of measure."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..measures import Array, Measures


class Plan(NamedTuple):
    """An optimal plan: move i takes `masses[i]` over a ground distance of `lengths[i]`.

    It goes from point `sources[i]` of one measure to point `targets[i]` of the other; −1 is the diagonal.
    """

    sources: Array
    targets: Array
    masses: Array
    lengths: Array


@dataclass(frozen=True, slots=True)
class Pool:
    """A run of stored items, of which item i has position `start + i` in the index."""

    measures: Measures
    summary: Mapping[str, Array]
    """What `Metric.summarise` gave for `measures`."""
    allowed: Array
    """A bool for each item: may it be a hit?"""
    start: int


class Probe(ABC):
    """One query at one order. Lives for one search, in one thread. Bounds are on W_p, not its power."""

    @abstractmethod
    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        """The allowed items (int64) that cheap bounds cannot put beyond `limit`, and those (float64)."""

    @abstractmethod
    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        """Rule out or solve each of `items`, in the order given, and `topk.push` the solved ones into `top`.

        `bounds` are lower bounds already known, or zeros. Each item adds 1 to the entry of `counts` for the
        stage that settled it. Before any `scan`, the cost must not depend on the size of the index.
        """


class Metric(ABC):
    """A ground distance between points, with the solver and lower bounds that suit it."""

    stages: ClassVar[tuple[str, ...]]
    """The names of the ways to settle an item: first the bound of `scan`, last "solved"."""

    @abstractmethod
    def distance(self, a: Measures, b: Measures, order: float) -> float:
        """W_order between two batches of one item each."""

    @abstractmethod
    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        """An optimal plan between two batches of one item each."""

    @abstractmethod
    def probe(self, query: Measures, order: float) -> Probe:
        """Begin a search for a batch of one item."""

    def summarise(self, measures: Measures) -> dict[str, Array]:
        """Arrays that speed up `scan` at every order. They are computed on first use and kept in memory."""
        return {}
