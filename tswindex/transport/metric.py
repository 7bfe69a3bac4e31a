"""What exact search needs of a ground metric: a solver, and a list of lower bounds.

    W_p(μ, ν) = (min over plans P of Σ P_ij · d(x_i, y_j)^p)^(1/p),     where p is the order

(Peyré and Cuturi, Computational Optimal Transport, 2019, section 2.4). Bounds are on W_p, not on its power.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..measures import Array, Measures

ONLY_ITEM = np.zeros(1, np.int64)


class Plan(NamedTuple):
    """An optimal plan: move i takes `masses[i]` over a ground distance of `lengths[i]`.

    It goes from point `sources[i]` of one measure to point `targets[i]` of the other; −1 is the diagonal.
    """

    sources: Array
    targets: Array
    masses: Array
    lengths: Array


@dataclass(slots=True)
class Query:
    """A batch of one `measure`, for one search in one thread."""

    metric: Any
    measure: Measures
    order: float
    prepared: dict[str, Any] = field(default_factory=dict)
    """What its bounds and its solver have derived from it, to use again."""


class SegmentView(NamedTuple):
    """The items of a segment, of which item i has position `start + i` in the index."""

    measures: Measures
    summaries: dict[str, Any]
    """What each scan has derived from the items, by its name. The segment keeps these between searches."""
    allowed: Array
    """A bool for each item: may it be a hit?"""
    start: int


class Scan(NamedTuple):
    """A lower bound that is cheap enough for every item of a segment."""

    name: str
    summarise: Callable[[Any, Measures], Any]
    """From the metric and the items, what `within` finds in the segment's summaries. It serves all orders."""
    within: Callable[[Query, SegmentView, float], tuple[Array, Array]]
    """The allowed items, ascending, whose bounds are within a threshold; and those bounds."""


class PairBound(NamedTuple):
    """A lower bound for the items that the scans leave. Its time does not depend on their segment's size."""

    name: str
    compute: Callable[[Query, SegmentView, Array, float], Array]
    """A bound for each of some items. It may stop improving one that has passed the threshold."""
    needs_threshold: bool = True
    """Does it work only under a threshold that is finite and above 0?"""


class Metric(ABC):
    """A ground distance between points."""

    @abstractmethod
    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        """The lower bounds that suit a query, from cheap to tight."""

    @abstractmethod
    def solve(self, query: Query, stored: Measures, items: Array, threshold: float) -> Array:
        """The distance to each of `items`. One that is above `threshold` may be given as infinite."""

    @abstractmethod
    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        """An optimal plan between two batches of one item each."""

    def work(self, a: Measures, b: Measures) -> int:
        """How long `distance` may stay in compiled code, in the unit of `interruptibly`."""
        return len(a.weights) * len(b.weights)

    def warm_up(self, measure: Measures) -> None:  # noqa: B027
        """Run the kernels that only rare pairs or many queries need, for items like this batch of one."""

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        """W_order between two batches of one item each."""
        return float(self.solve(Query(self, a, float(order)), b, ONLY_ITEM, np.inf)[0])
