"""An optimal plan between two items, as users read it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, SupportsIndex, overload

from .base.alignment import counted
from .display.pictures import Style, draw_plan
from .display.tables import Tabular

_SAME = 1e-12
"""Masses that differ by less than this share differ by rounding."""


class Move(NamedTuple):
    """`mass` goes from `source` to `target`, and adds `cost` = mass · distance^order to W^order.

    At order inf, `cost` is the distance, and W is the greatest cost.
    """

    source: Any
    target: Any
    mass: float
    cost: float


class GivenPoint(NamedTuple):
    """A point at its `position` in an item as it was given. Points of one label share its mass."""

    label: Any
    position: int
    weight: float


class Plan(list[Move], Tabular):
    """A list of moves, the costliest first. The diagonal is called None."""

    def __init__(
        self,
        moves: Iterable[Move],
        style: Style,
        given: tuple[Sequence[GivenPoint], Sequence[GivenPoint]],
        is_bottleneck: bool,
    ) -> None:
        super().__init__(moves)
        self._style, self._given, self._is_bottleneck = style, given, is_bottleneck
        self._whole = tuple(self)
        """The moves of the plan that this one is a slice of."""

    @overload
    def __getitem__(self, at: SupportsIndex) -> Move: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: SupportsIndex | slice) -> Move | Self:
        if not isinstance(at, slice):
            return super().__getitem__(at)
        part = type(self)(super().__getitem__(at), self._style, self._given, self._is_bottleneck)
        part._whole = self._whole
        return part

    def by_position(self) -> list[Move]:
        """The same moves between positions in the two items as they were given, such as rows of arrays.

        A move is divided where it takes from, or brings to, a point that was given more than once.
        """
        sources, targets = (
            _Holders(given, [(move[end], move.mass) for move in self._whole])
            for end, given in enumerate(self._given)
        )
        divided = {
            move: [
                Move(source, target, mass, move.cost * (1 if self._is_bottleneck else mass / move.mass))
                for source, share in sources.take(move.source, move.mass)
                for target, mass in targets.take(move.target, share)
            ]
            for move in self._whole
        }
        return [part for move in self for part in divided[move]]

    def plot(self, ax: Any = None) -> Any:
        """Draw the moves on matplotlib axes, and return the axes."""
        return draw_plan(ax, self, self._style)

    __repr__ = Tabular.__repr__

    def _title(self) -> str:
        costs = [0, *(move.cost for move in self)]
        return (
            f"{counted(len(self), 'move')}, of cost {max(costs) if self._is_bottleneck else sum(costs):.5g}"
        )

    def _columns(self, rows: slice) -> dict[str, Any]:
        return {name: [move[at] for move in self[rows]] for at, name in enumerate(Move._fields)}


class _Holders:
    """The positions of each label in one item, with the mass that each has yet to give or take."""

    def __init__(self, given: Iterable[GivenPoint], moved: Iterable[tuple[Any, float]]) -> None:
        masses: dict[Any, float] = defaultdict(float)
        for label, mass in moved:
            masses[label] += mass
        points = defaultdict(list)
        for point in given:
            if point.weight > 0 and point.label in masses:
                points[point.label].append(point)
        self._left: dict[Any, list[tuple[int | None, float]]] = {None: [(None, 0.0)]}
        for label, own in points.items():
            largest = max(point.weight for point in own)
            unit = masses[label] / sum(point.weight / largest for point in own)
            self._left[label] = [(point.position, point.weight / largest * unit) for point in reversed(own)]

    def take(self, label: Any, mass: float) -> Iterator[tuple[int | None, float]]:
        """Positions and their shares of `mass`, from the first that has any left. The last takes the rest."""
        left = self._left[label]
        while len(left) > 1 and left[-1][1] < mass * (1 - _SAME):
            yield left[-1]
            mass -= left.pop()[1]
        position, held = left[-1]
        left[-1] = position, held - mass
        if len(left) > 1 and held <= mass * (1 + _SAME):
            left.pop()
        yield position, mass
