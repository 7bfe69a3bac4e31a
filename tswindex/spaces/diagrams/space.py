"""Persistence diagrams."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from ...base.checks import as_float
from ...base.diagram_layout import BIRTH, DEATH, DIMENSIONS, KINDS, LAYER, LAYERS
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
from .items import EMPTY, as_table, lay_out

_LARGE = 256
"""Diagrams with more distinct points in a dimension than this, on average, get bands of chains."""


class _Plane(Coordinates):
    """Births and deaths. The traits are the homology `dimensions` met, and `bare` if points named none."""

    signed, dimension = True, 2

    def __init__(self, traits: Mapping[str, Any]) -> None:
        self.traits = traits

    def check(self, measures: Measures) -> None:
        check_columns(measures, LAYER + 1)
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

    An item is an array of (birth, death) or (birth, death, dimension) rows, GUDHI's `persistence()`, Ripser's
    `dgms` or a row of giotto-tda's output. `norm` (1, 2 or inf) is the distance between points, and
    `dimensions` are the homology dimensions to keep; if it names one, bare (birth, death) rows have that one.

    `infinite="match"` matches infinite points to their own kind, as GUDHI and Hera do, so diagrams with
    different numbers of them are infinitely far apart. "drop" ignores them, and a number replaces inf.

    >>> Diagrams(norm=np.inf).wasserstein([(0, 4), (5, 7)], [(1, 5)])
    2.0
    """

    name = "diagrams"
    style = Style("diagram")
    norm: float
    dimensions: tuple[int, ...] | None
    infinite: str | float

    def __init__(
        self, norm: float = 2, dimensions: int | Iterable[int] | None = None, infinite: str | float = "match"
    ) -> None:
        if not isinstance(norm, Real) or isinstance(norm, bool) or norm not in (1, 2, np.inf):
            raise ValueError(f"norm is {norm!r}; it must be 1, 2 or inf")
        self.norm, self.dimensions = float(norm), _checked_dimensions(dimensions)
        if isinstance(infinite, str) and infinite in ("match", "drop"):
            self._cap: float = np.inf if infinite == "match" else np.nan
        elif (
            isinstance(infinite, Real)
            and not isinstance(infinite, bool)
            and abs(as_float(infinite)) <= LARGEST
        ):
            self._cap = infinite = float(infinite)
        else:
            raise ValueError(
                f"infinite is {infinite!r}; it must be 'match', 'drop' or a finite number to cap at"
            )
        self.infinite = infinite
        self._wanted: int = _bits(self.dimensions or range(DIMENSIONS))
        self._metric: DiagramMetric = DiagramMetric(self.norm)

    def __repr__(self) -> str:
        return f"Diagrams(norm={self.norm:g}, dimensions={self.dimensions}, infinite={self.infinite!r})"

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        """Empty diagrams are items like any other, so none is skipped."""
        tables = [as_table(item, position) for position, item in enumerate(items)]
        columns = {table.shape[1] for table in tables if len(table)}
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
        points, weights = np.empty((len(table), LAYER + 1)), np.empty(len(table))
        size, seen, row = lay_out(table, offsets, bare, self._wanted, self._cap, points, weights)
        if row >= 0:
            raise fault(offsets, row, lambda point: _reason(point, table[row]))
        if size < len(table):
            points, weights = points[:size].copy(), weights[:size].copy()
        if seen and not known and width == 2 and not self.dimensions:
            domain = _Plane({"dimensions": [0], "bare": True})
        elif new := seen & ~_bits(known):
            domain = _Plane({"dimensions": sorted(known + [d for d in range(DIMENSIONS) if new >> d & 1])})
        return Batch(Measures(points, weights, offsets), domain)

    def _bare_dimension(self, tables: list[Array], known: list[int]) -> int:
        choices = self.dimensions or known or [0]
        if len(choices) > 1:
            raise ItemError(
                _first_with(2, tables),
                f"its points have no homology dimension, and could be of any of {list(choices)}; "
                "give rows of (birth, death, dimension), or keep one with Diagrams(dimensions=)",
            )
        return choices[0]

    def item(self, measure: Measures, domain: Domain) -> Array:
        """Rows of (birth, death), with the dimension too unless the items came without."""
        return self._rows(measure.points, domain).repeat(measure.weights.astype(np.int64), axis=0)

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return [(*row[:2], *map(int, row[2:])) for row in self._rows(points, domain).tolist()]

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        """Ripser's arrays count as one, end to end. A point that the cap would turn over has no weight."""
        table = as_table(item, 0).astype(float)
        ends = np.nan_to_num(table[:, :2], posinf=self._cap, neginf=-self._cap)
        is_kept = (ends[:, BIRTH] < ends[:, DEATH]) == (table[:, BIRTH] < table[:, DEATH])
        if len(table) and table.shape[1] == 2 and not domain.traits.get("bare"):
            table = _resized(table, 3, self._bare_dimension([table], domain.traits.get("dimensions", [])))
        return numbered(map(tuple, np.column_stack([ends, table[:, 2:]]).tolist()), is_kept.tolist())

    def examples(self, count: int, size: int, domain: Domain, rng: np.random.Generator) -> list[Any]:
        """In turn: points near the diagonal, far from it, all born at 0, and with one that never dies."""
        diagrams, dimension = [], (self.dimensions or [0])[0]
        for number in range(count):
            births, lives = (
                rng.random(size) * (number % 4 != 2),
                rng.random(size) / 20 + 5 * (number % 4 == 1),
            )
            lives[0] = np.inf if number % 4 == 3 else lives[0]
            diagrams.append(np.column_stack([births, births + lives, np.full(size, dimension)]))
        return diagrams

    def _rows(self, points: Array, domain: Domain) -> Array:
        if domain.traits.get("bare"):
            return points[:, :LAYER]
        return np.column_stack([points[:, :LAYER], points[:, LAYER] // KINDS])

    def metric(self, domain: Domain) -> DiagramMetric:
        return self._metric

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        large = len(measures.weights) > _LARGE * len(measures) * len(domain.traits.get("dimensions", ()))
        return Chains(slices=4, nodes=128, fan=True, bands=6 * large)

    def widest(self, domain: Domain) -> Batch:
        """A homology dimension that the trees have not met gets further columns."""
        in_each_dimension = [(0, 1, dimension) for dimension in range(DIMENSIONS)]
        return self.read([] if domain.traits.get("bare") else [in_each_dimension], domain)

    def save(self) -> tuple[dict[str, Any], Parts]:
        norm = "inf" if self.norm == np.inf else self.norm
        return {
            "norm": norm,
            "dimensions": self.dimensions and list(self.dimensions),
            "infinite": self.infinite,
        }, {}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        norm = np.inf if settings["norm"] == "inf" else settings["norm"]
        return cls(norm, settings["dimensions"], settings["infinite"])

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        if traits != {}:
            known = traits.get("dimensions") if isinstance(traits, Mapping) else None
            if not isinstance(known, list) or tuple(known) != _checked_dimensions(known):
                raise ValueError(f"the traits of the diagrams are {traits!r}; they must list the dimensions")
        return _Plane(traits)


def _checked_dimensions(dimensions: Any) -> tuple[int, ...] | None:
    if dimensions is None:
        return None
    chosen = list(dimensions) if np.iterable(dimensions) else [dimensions]
    if not chosen or not all(isinstance(d, Integral) and 0 <= int(d) < DIMENSIONS for d in chosen):
        raise ValueError(
            f"dimensions is {dimensions!r}; give one or more whole numbers from 0 to {DIMENSIONS - 1}"
        )
    return tuple(sorted(set(map(int, chosen))))


def _bits(dimensions: Iterable[int]) -> int:
    bits = 0
    for dimension in dimensions:
        bits |= 1 << dimension
    return bits


def _first_with(columns: int, tables: list[Array]) -> int:
    return next(position for position, table in enumerate(tables) if len(table) and table.shape[1] == columns)


def _resized(table: Array, width: int, dimension: int) -> Array:
    return np.column_stack([table, np.full(len(table), dimension)])[:, :width]


def _reason(point: int, row: Array) -> str:
    return (
        f"point {point} is {tuple(row.tolist())}; a birth or death must be ±inf or a number of size at most "
        f"{LARGEST:g}"
        + (f", and a dimension a whole number from 0 to {DIMENSIONS - 1}" if len(row) == 3 else "")
    )
