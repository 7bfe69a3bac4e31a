"""Persistence diagrams."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from ...base.diagram_layout import (
    BIRTH,
    DEATH,
    DIMENSIONS,
    GIVEN_BIRTH,
    GIVEN_DEATH,
    KINDS,
    LAYER,
    LAYERS,
    PART_DIMENSIONS,
    PARTS,
)
from ...display.pictures import Style
from ...domains import LARGEST, Coordinates, Domain, check_columns, holds_within_items
from ...errors import ItemError
from ...measures import Array, Measures
from ...plans import GivenPoint
from ...storage import Parts
from ...transport.metrics.diagrams import DiagramMetric
from ...trees.chains import Chains
from ...trees.family import Family
from ..coordinates import end_to_end, fault
from ..space import Batch, Space, numbered
from .items import DIMENSION, EMPTY, EXTENDED_WIDTH, PART, as_table
from .pair import small_bottleneck
from .points import Rules, capped, lay_out
from .settings import checked_dimensions, checked_infinite, checked_min_persistence, checked_norm

_LARGE = 256
"""Diagrams with more distinct points in a dimension than this, on average, get bands of chains."""

_CAPS = {"match": np.inf, "drop": np.nan}


class _Plane(Coordinates):
    """Births and deaths, in so many `columns`.

    The traits are the homology `dimensions` met, `bare` if points named none, and `extended` for four parts.
    """

    signed, dimension = True, 2

    def __init__(self, traits: Mapping[str, Any], columns: int) -> None:
        self.traits, self._columns = traits, columns

    def check(self, measures: Measures) -> None:
        check_columns(measures, self._columns)
        points, weights = measures.points, measures.weights
        layers = points[:, LAYER]
        if not ((layers >= 0) & (layers < LAYERS) & (layers == np.floor(layers))).all():
            raise ValueError("a stored point of a diagram is in no layer")
        if not holds_within_items(layers[:-1] <= layers[1:], measures.offsets):
            raise ValueError("the stored points of a diagram are out of order")
        odd = points[~((np.abs(points[:, BIRTH]) <= LARGEST) & (np.abs(points[:, DEATH]) <= LARGEST))]
        if (
            np.isnan(odd).any()
            or (odd[:, LAYER] % KINDS == 0).any()
            or not (weights == np.floor(weights)).all()
        ):
            raise ValueError("a stored point of a diagram has an impossible position or count")


class Diagrams(Space):
    """Persistence diagrams. Each point has mass 1, and moves to a point of its dimension or to the diagonal.

    An item is an array of (birth, death) or (birth, death, dimension) rows, GUDHI's `persistence()` or
    `extended_persistence()`, Ripser's `dgms`, a dict of arrays by dimension, or a row of giotto-tda's output.
    `norm` (1, 2 or inf) is the distance between points. `dimensions` are the homology dimensions to keep; if
    it names one, bare (birth, death) rows have that one. A dict gives each a weight, which multiplies its
    distances. Points are left out unless |death − birth| is above `min_persistence`.

    `infinite="match"` matches infinite points to their own kind, as GUDHI and Hera do, so diagrams with
    different numbers of them are infinitely far apart. "drop" ignores them, and a number is where they die.

    >>> Diagrams(norm=np.inf).wasserstein([(0, 4), (5, 7)], [(1, 5)])
    2.0
    """

    name = "diagrams"
    style = Style("diagram")
    norm: float
    dimensions: tuple[int, ...] | dict[int, float] | None
    infinite: str | float
    min_persistence: float

    def __init__(
        self,
        norm: float = 2,
        dimensions: int | Iterable[int] | Mapping[int, float] | None = None,
        infinite: str | float = "match",
        min_persistence: float = 0,
    ) -> None:
        self.norm, self.dimensions = checked_norm(norm), checked_dimensions(dimensions)
        factors, self._columns = np.zeros(DIMENSIONS), LAYER + 1
        factors[list(self.dimensions or range(DIMENSIONS))] = 1
        if isinstance(self.dimensions, dict):
            factors[list(self.dimensions)], self._columns = list(self.dimensions.values()), GIVEN_DEATH + 1
        self.infinite = checked_infinite(infinite, factors.max())
        self.min_persistence = checked_min_persistence(min_persistence)
        cap = _CAPS[self.infinite] if isinstance(self.infinite, str) else self.infinite
        self._rules = Rules(factors, cap, self.min_persistence)
        self._extended_rules = self._rules._replace(factors=np.tile(factors[:PART_DIMENSIONS], PARTS))
        self._highest = max(self.dimensions or [0])
        self._metric: DiagramMetric = DiagramMetric(self.norm)

    def __repr__(self) -> str:
        settings = f"norm={self.norm:g}, dimensions={self.dimensions}, infinite={self.infinite!r}"
        if self.min_persistence:
            settings += f", min_persistence={self.min_persistence!r}"
        return f"Diagrams({settings})"

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        """Empty diagrams are items like any other, so none is skipped."""
        tables = [as_table(item, position, self._highest) for position, item in enumerate(items)]
        columns = {table.shape[1] for table in tables if len(table)}
        if extended := EXTENDED_WIDTH in columns or "extended" in domain.traits:
            tables, columns = _parts_as_dimensions(tables, domain), {3}
        if len(columns) > 1:
            domain = self.read([table if table.shape[1] == 3 else EMPTY for table in tables], domain).domain
        known = domain.traits.get("dimensions", [])
        bare = self._bare_dimension(tables, known) if 2 in columns else 0
        if 3 in columns and domain.traits.get("bare"):
            raise ItemError(
                _first_with(3, tables),
                "its points have homology dimensions, but the stored ones have none; "
                "say which one those are with Diagrams(dimensions=)",
            )
        width = 3 if 3 in columns else 2
        table, offsets = end_to_end(
            [table if table.shape[1] == width else _resized(table, width, bare) for table in tables]
            or [EMPTY]
        )
        offsets = offsets[: len(tables) + 1]
        points, weights = np.empty((len(table), self._columns)), np.empty(len(table))
        rules = self._extended_rules if extended else self._rules
        size, seen, row = lay_out(table, offsets, bare, tuple(rules), points, weights)
        if row >= 0:
            raise fault(offsets, row, lambda point: self._reason(point, table[row, : 2 if extended else 3]))
        if size < len(table):
            points, weights = points[:size].copy(), weights[:size].copy()
        if seen and not known and width == 2 and not self.dimensions:
            domain = _Plane({"dimensions": [0], "bare": True}, self._columns)
        elif new := seen & ~_bits(known):
            traits = {"dimensions": sorted(known + [d for d in range(DIMENSIONS) if new >> d & 1])}
            domain = _Plane(traits | ({"extended": True} if extended else {}), self._columns)
        return Batch(Measures(points, weights, offsets), domain)

    def _reason(self, point: int, row: Array) -> str:
        return (
            f"point {point} is {tuple(row.tolist())}; a birth or death must be ±inf or a number of size "
            f"at most {LARGEST:g}{', with its weight too' * isinstance(self.dimensions, dict)}"
            + (f", and a dimension a whole number from 0 to {DIMENSIONS - 1}" if len(row) == 3 else "")
        )

    def _bare_dimension(self, tables: list[Array], known: list[int]) -> int:
        choices = list(self.dimensions or known or [0])
        if len(choices) > 1:
            raise ItemError(
                _first_with(2, tables),
                f"its points have no homology dimension, and could be of any of {choices}; "
                "give rows of (birth, death, dimension), or keep one with Diagrams(dimensions=)",
            )
        return choices[0]

    def item(self, measure: Measures, domain: Domain) -> Any:
        """Rows of (birth, death), with the dimension unless the items came without; or four parts."""
        rows = self._rows(measure.points, domain).repeat(measure.weights.astype(np.int64), axis=0)
        if "extended" not in domain.traits:
            return rows
        parts = (rows[rows[:, PART] == part, :PART].tolist() for part in range(PARTS))
        return [[(int(dimension), (birth, death)) for birth, death, dimension in part] for part in parts]

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return [(*row[:2], *map(int, row[2:])) for row in self._rows(points, domain).tolist()]

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        """Ripser's arrays count as one, end to end. A point that the cap would turn over has no weight."""
        table = as_table(item, 0).astype(float)
        if len(table) and table.shape[1] == 2 and not domain.traits.get("bare"):
            table = _resized(table, 3, self._bare_dimension([table], domain.traits.get("dimensions", [])))
        labels, weights = [], []
        for birth, death, *rest in table.tolist():
            *ends, is_kept = capped(birth, death, self._rules.cap)
            labels.append((*ends, *rest))
            weights.append(is_kept)
        return numbered(labels, weights)

    def examples(self, count: int, size: int, domain: Domain, rng: np.random.Generator) -> list[Any]:
        """In turn: points near the diagonal, far from it, all born at 0, and with one that never dies."""
        diagrams, dimension = [], self._highest
        for number in range(count):
            births, lives = (
                rng.random(size) * (number % 4 != 2),
                self.min_persistence + rng.random(size) / 20 + 5 * (number % 4 == 1),
            )
            lives[0] = np.inf if number % 4 == 3 else lives[0]
            diagrams.append(np.column_stack([births, births + lives, np.full(size, dimension)]))
        return diagrams

    def _rows(self, points: Array, domain: Domain) -> Array:
        """The points as a table gives them."""
        ends = points[:, GIVEN_BIRTH:] if self._columns > GIVEN_BIRTH else points[:, :LAYER]
        if domain.traits.get("bare"):
            return ends
        dimensions = points[:, LAYER] // KINDS
        if "extended" in domain.traits:
            return np.column_stack([ends, dimensions % PART_DIMENSIONS, dimensions // PART_DIMENSIONS])
        return np.column_stack([ends, dimensions])

    def wasserstein(self, a: Any, b: Any, *, order: float = 1) -> float:
        if isinstance(order, float) and order == np.inf and len(self.dimensions or ()) <= 1:
            distance = small_bottleneck(a, b, self._highest, self._rules, self.norm)
            if distance is not None:
                return distance
        return super().wasserstein(a, b, order=order)

    def metric(self, domain: Domain) -> DiagramMetric:
        return self._metric

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        large = len(measures.weights) > _LARGE * len(measures) * len(domain.traits.get("dimensions", ()))
        return Chains(slices=4, nodes=128, fan=True, bands=6 * large)

    def widest(self, domain: Domain) -> Batch:
        """A homology dimension that the trees have not met gets further columns."""
        death = min(1 + 2 * self.min_persistence, LARGEST)
        if "extended" in domain.traits:
            return self.read(
                [[[(dimension, (0, death)) for dimension in range(PART_DIMENSIONS)]] * PARTS], domain
            )
        in_each_dimension = [(0, death, dimension) for dimension in range(DIMENSIONS)]
        return self.read([] if domain.traits.get("bare") else [in_each_dimension], domain)

    def save(self) -> tuple[dict[str, Any], Parts]:
        settings: dict[str, Any] = {
            "norm": "inf" if self.norm == np.inf else self.norm,
            "dimensions": self.dimensions and list(self.dimensions),
            "infinite": self.infinite,
        }
        if isinstance(self.dimensions, dict):
            settings["weights"] = list(self.dimensions.values())
        if self.min_persistence:
            settings["min_persistence"] = self.min_persistence
        return settings, {}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        norm, dimensions = np.inf if settings["norm"] == "inf" else settings["norm"], settings["dimensions"]
        if "weights" in settings:
            dimensions = dict(zip(dimensions, settings["weights"], strict=True))
        return cls(norm, dimensions, settings["infinite"], settings.get("min_persistence", 0))

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        if traits != {}:
            known = traits.get("dimensions") if isinstance(traits, Mapping) else None
            if not isinstance(known, list) or tuple(known) != checked_dimensions(known):
                raise ValueError(f"the traits of the diagrams are {traits!r}; they must list the dimensions")
        return _Plane(traits, self._columns)


def _parts_as_dimensions(tables: list[Array], domain: Domain) -> list[Array]:
    """Tables of extended persistence, in which each dimension of each part gets a number of its own."""
    if domain.traits and "extended" not in domain.traits:
        reason = "it has the four parts of extended persistence, but the diagrams before it are ordinary"
        raise ItemError(_first_with(EXTENDED_WIDTH, tables), reason)
    numbered_tables = []
    for position, table in enumerate(tables):
        if len(table) and table.shape[1] != EXTENDED_WIDTH:
            raise ItemError(position, "it is an ordinary diagram, among those of extended persistence")
        table = table.reshape(-1, EXTENDED_WIDTH).astype(np.float64)
        table[:, DIMENSION] += PART_DIMENSIONS * table[:, PART]
        numbered_tables.append(table[:, :PART])
    return numbered_tables


def _bits(dimensions: Iterable[int]) -> int:
    bits = 0
    for dimension in dimensions:
        bits |= 1 << dimension
    return bits


def _first_with(columns: int, tables: list[Array]) -> int:
    return next(position for position, table in enumerate(tables) if len(table) and table.shape[1] == columns)


def _resized(table: Array, width: int, dimension: int) -> Array:
    return np.column_stack([table, np.full(len(table), dimension)])[:, :width]
