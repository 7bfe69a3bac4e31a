"""Exact transport and search for measures on a vocabulary of vectors."""

from functools import lru_cache
from typing import Any

import numpy as np

from .. import topk
from ..measures import Array, Measures
from . import word_search
from .codes import codes_for
from .costs import cost_matrix
from .ground import Ground, Plan, Pool, Probe
from .solver import check_size, solve_plan
from .table import TOP, Table, arrange, empty_table

_WORK_A_CALL = 1 << 36
"""A compiled scan returns after at most about this many products, so that Ctrl-C is heard."""


class WordGround(Ground):
    """Euclidean distance between rows of `vectors`. Row `len(vectors) + i`, never stored, is `extra[i]`.

    `shared` keeps what searches build. Give the same dict for as long as `vectors` only gains rows.
    """

    stages = word_search.STAGES

    def __init__(
        self, vectors: Array, extra: Array | None = None, shared: dict[str, Any] | None = None
    ) -> None:
        self.vectors, self.extra = vectors, extra
        self.shared = {} if shared is None else shared

    def points(self, rows: Array) -> Array:
        """The vectors of `rows`, which ascend."""
        known = len(self.vectors)
        if self.extra is None or rows[-1] < known:
            return self.vectors.take(rows, axis=0)
        split = rows.searchsorted(known)
        new = self.extra.take(rows[split:] - known, axis=0)
        return np.concatenate([self.vectors.take(rows[:split], axis=0), new]) if split else new

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        check_size(len(a.weights), len(b.weights))
        rows = np.union1d(a.points, b.points)
        ours, theirs = (rows.searchsorted(side.points).astype(np.int32) for side in (a, b))
        vectors = self.points(rows)
        return word_search.distance(
            vectors[ours], ours, a.weights, vectors, theirs, b.weights, float(order), np.inf
        )

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        check_size(len(a.weights), len(b.weights))
        x, y = (self.points(side.points).astype(np.float64) for side in (a, b))
        sources, targets, masses = solve_plan(cost_matrix(x, y, float(order))[0], a.weights, b.weights)
        return Plan(sources, targets, masses, np.linalg.norm(x[sources] - y[targets], axis=1))

    def probe(self, query: Measures, order: float) -> Probe:
        return _WordProbe(self, query, float(order))


@lru_cache(maxsize=16)
def _costs(order: float) -> Array:
    """The cost of each entry of a table, or 0 where float32 would not hold it to full precision."""
    costs = (np.arange(TOP + 1) / TOP) ** order
    return np.where(costs > 1e-30, costs, 0).astype(np.float32)


def _arrays(measures: Measures) -> word_search.Items:
    return measures.points, measures.weights, measures.offsets


class _WordProbe(Probe):
    def __init__(self, ground: WordGround, query: Measures, order: float) -> None:
        self.vectors, self.words, self.weights, self.order = (
            ground.vectors,
            query.points,
            query.weights,
            order,
        )
        self.points = ground.points(query.points)
        self.table: Table | None = None
        if len(self.vectors):  # or else nothing is stored
            self.codes = codes_for(self.vectors, ground.shared)
            self.query = arrange(self.points, self.weights, self.codes.centre, self.codes.radius)

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        if self.table is None:
            self.table = empty_table(self.query, _costs(self.order), len(self.vectors), remember=True)
        words, weights, offsets = _arrays(pool.measures)
        step = 1 + _WORK_A_CALL * len(pool.allowed) // (len(words) * self.points.size)
        items, bounds, kept = np.empty(len(pool.allowed), np.int64), np.empty(len(pool.allowed)), 0
        for start in range(0, len(pool.allowed), step):
            found = word_search.scan(
                self.table, self.query, self.codes, self.vectors, self.order,
                (words, weights, offsets[start : start + step + 1]), pool.allowed[start : start + step],
                limit, items[kept:], bounds[kept:],
            )  # fmt: skip
            items[kept : kept + found] += start
            kept += found
        return items[:kept], bounds[:kept]

    def tighten(self, pool: Pool, items: Array, bounds: Array, limit: float) -> tuple[Array, Array]:
        """Better `bounds` for those of `items` that are within `limit`, and the stage that gave each."""
        table, offsets = self.table, pool.measures.offsets
        if table is None:
            longest = int((offsets[items + 1] - offsets[items]).max(initial=0))
            table = empty_table(self.query, _costs(self.order), longest, remember=False)
        return word_search.tighten(
            table, self.query, self.codes, self.vectors, self.words, self.weights, self.order,
            _arrays(pool.measures), items, bounds, limit,
        )  # fmt: skip

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        bounds, stages = self.tighten(pool, items, bounds, top[0][0] * topk.SLACK)
        refused = word_search.settle(
            self.points, self.words, self.weights, self.vectors, self.order, _arrays(pool.measures),
            pool.start, items, bounds, stages, bounds.argsort(), top, counts,
        )  # fmt: skip
        check_size(len(self.words), refused)
