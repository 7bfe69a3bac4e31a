"""Exact transport and search for measures on a vocabulary of vectors."""

from functools import lru_cache
from typing import Any

import numpy as np

from .. import simd, topk
from ..measures import Array, Measures, offsets_of
from . import word_search
from .codes import codes_for
from .costs import cost_matrix
from .ground import Ground, Plan, Pool, Probe
from .products import TOP, arrange
from .solver import check_size, solve, solve_plan
from .table import Table
from .word_bounds import STRETCH, WHOLE, relax, sift
from .word_duals import LINES

_COMMON = 3
"""A scan starts with the rows of the words that are in this many items. They rule out most other words."""

_FIRST_ITEMS, _MOST_ITEMS = 1024, 1 << 18
"""A scan takes items in growing runs, so that the rows made for one help to rule out the next."""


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
        rows = np.arange(len(b.points), dtype=np.int32)
        x, left, y, right = word_search.problem(
            self.points(a.points),
            a.points,
            a.weights,
            self.points(b.points),
            b.points,
            rows,
            b.weights,
            float(order),
        )
        cost, unit = cost_matrix(x, y, float(order))
        return unit * solve(cost, left, right, np.inf) ** (1 / order)

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        check_size(len(a.weights), len(b.weights))
        x, y = (self.points(side.points).astype(np.float64) for side in (a, b))
        sources, targets, masses = solve_plan(cost_matrix(x, y, float(order))[0], a.weights, b.weights)
        return Plan(sources, targets, masses, np.linalg.norm(x[sources] - y[targets], axis=1))

    def probe(self, query: Measures, order: float) -> Probe:
        return _WordProbe(self, query, float(order))

    def summarise(self, measures: Measures) -> dict[str, Array]:
        shares = np.empty(len(measures.weights), np.uint16)
        np.multiply(measures.weights, WHOLE, out=shares, casting="unsafe")
        common = np.flatnonzero(np.bincount(measures.points) >= _COMMON).astype(np.int32)
        return {"shares": shares, "common": common}


@lru_cache(maxsize=16)
def _costs(order: float) -> tuple[Array, Array]:
    """The cost of each entry of a table: in float32, or 0 where that would lose precision; and in uint16."""
    costs = (np.arange(TOP + 1) / TOP) ** order
    return np.where(costs > 1e-30, costs, 0).astype(np.float32), (costs * WHOLE).astype(np.uint16)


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
        self.costs, self.whole_costs = _costs(order)
        self.table: Table | None = None
        if len(self.vectors):  # or else nothing is stored
            self.codes = codes_for(self.vectors, ground.shared)
            self.query = arrange(self.points, self.weights, self.codes)
            self.unit = TOP / self.query.gain * self.codes.radius

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        if self.table is None:
            self.table = Table(self.query, self.codes, self.vectors, len(self.vectors), remember=True)
        table, total = self.table, len(pool.allowed)
        if limit > self.codes.radius / 2 and np.count_nonzero(pool.allowed) > total // 4:
            table.learn(pool.summary["common"])
        cap = float(min(limit / self.unit, 2.0)) ** self.order
        words, weights, offsets = _arrays(pool.measures)
        sums, nearest, kept = np.empty(STRETCH + 1, np.uint32), np.empty(simd.BYTES, np.uint8), []
        start = 0
        while start < total:
            stop = min(start + min(_FIRST_ITEMS + 3 * start, _MOST_ITEMS), total)
            items = np.empty(stop - start, np.int64)
            items = items[: sift(
                words, pool.summary["shares"], offsets, pool.allowed, start, stop,
                table.least, self.whole_costs, cap, sums, items,
            )]  # fmt: skip
            bounds = np.zeros(len(items))
            for run in table.cover(words, offsets, items):
                relax(
                    table.entries, table.rows, table.least, self.costs, self.weights,
                    words, weights, offsets, items[run], cap, nearest, bounds[run],
                )  # fmt: skip
            close = bounds <= cap
            kept.append((items[close], bounds[close]))
            start = stop
        items, bounds = map(np.concatenate, zip(*kept, strict=True))
        return items, self.unit * bounds ** (1 / self.order)

    def tighten(self, pool: Pool, items: Array, bounds: Array, limit: float) -> tuple[Array, ...]:
        """Better `bounds` for `items`, the stage that gave each, and the places of guesses at their duals."""
        stored = _arrays(pool.measures)
        sizes = stored[2][items + 1] - stored[2][items]
        places = offsets_of(sizes)
        table = self.table or Table(self.query, self.codes, self.vectors, int(places[-1]), remember=False)
        longest = int(sizes.max())
        work = simd.aligned((2 * min(longest, table.room) + LINES) * table.entries.shape[1], np.float32)
        moving = np.empty(len(self.words) + longest)
        bounds, stages, guesses = (
            bounds.copy(),
            np.zeros(len(items), np.int64),
            np.zeros(places[-1], np.float32),
        )
        for run in table.cover(stored[0], stored[2], items):
            word_search.tighten(
                table.entries, table.rows, self.costs, self.order, self.unit, self.words, self.weights, stored,
                items[run], limit, work, moving, bounds[run], stages[run], places[run], guesses,
            )  # fmt: skip
        return bounds, stages, places, guesses

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        bounds, stages, places, guesses = self.tighten(pool, items, bounds, top[0][0] * topk.SLACK)
        refused = word_search.settle(
            self.points, self.words, self.weights, self.vectors, self.order, _arrays(pool.measures),
            pool.start, items, bounds, stages, places, guesses, self.unit, bounds.argsort(), top, counts,
        )  # fmt: skip
        check_size(len(self.words), refused)
