"""Exact transport and search for measures on a vocabulary of vectors.

    vectors → codes → products → table → scan (every item) → duals (a few) → solver (about k)

Extra memory, for V words in d dimensions. Kept between searches: d + 16 bytes for each word that a search
has needed, and 2 bytes for each word of each item. For one query: a table of at most 128 MB, 12 V bytes,
about 8 MB of lists, and 16 bytes for each cost of the largest pair that reaches the duals.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...base import topk
from ...base.threads import LONG, interruptibly
from ...measures import Array, Measures, offsets_of
from .. import projections
from ..costs import check_order, cost_matrix
from ..metric import Metric, Plan, Pool, Probe
from ..pair import euclidean, euclidean_plan
from ..solver import check_size, solve_rounded
from ..words import settling
from ..words.codes import Codes, codes_for
from ..words.products import TOP, Query, arrange
from ..words.scan import Scanner, summarise
from ..words.settling import Asked, Known, Stored
from ..words.table import Table

_PROJECTED = 8
"""Up to this dimension, as for most histograms, a scan starts with the bound that point clouds use."""

_FEW = 1000
"""Items with this few costs in all are solved sooner than a table is made for them."""


class VocabularyMetric(Metric):
    """Euclidean distance between rows of `vectors`. Row `len(vectors) + i`, never stored, is `extra[i]`.

    `shared` keeps what searches build. Give the same dict for as long as `vectors` only gains rows.
    """

    stages = settling.STAGES

    def __init__(
        self, vectors: Array, extra: Array | None = None, shared: dict[str, Any] | None = None
    ) -> None:
        self.vectors, self.extra = vectors, extra
        self.shared = {} if shared is None else shared

    def points(self, rows: Array) -> Array:
        """The vectors of `rows`. Those of `extra` come last."""
        known = len(self.vectors)
        if self.extra is None or rows[-1] < known:
            return self.vectors.take(rows, axis=0)
        split = rows.searchsorted(known)
        new = self.extra.take(rows[split:] - known, axis=0)
        return np.concatenate([self.vectors.take(rows[:split], axis=0), new]) if split else new

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        check_order(order)
        check_size(len(a.weights), len(b.weights))
        rows = np.arange(len(b.points), dtype=np.int32)
        asked = a.points, a.weights, self.points(a.points), float(order)
        x, left, y, right = settling.problem(asked, b.points, b.weights, self.points(b.points), rows)
        cost, unit = cost_matrix(x, y, float(order))
        value, _, sure = solve_rounded(cost, left, right, np.inf)
        if settling.is_final(cost, value, unit, float(order), sure):
            return unit * value ** (1 / order)
        return euclidean(*self.sides(a, b), float(order), np.inf)[0]

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        return euclidean_plan(*self.sides(a, b), float(order))

    def sides(self, a: Measures, b: Measures) -> tuple[Array, Array, Array, Array]:
        """The coordinates and weights of each."""
        return self.as_clouds(a).points, a.weights, self.as_clouds(b).points, b.weights

    def probe(self, query: Measures, order: float) -> Probe:
        check_order(order)
        return _WordProbe(self, query, float(order))

    def summarise(self, measures: Measures) -> dict[str, Array]:
        few = self.vectors.shape[1] <= _PROJECTED
        return summarise(measures) | (projections.summarise(self.as_clouds(measures)) if few else {})

    def as_clouds(self, measures: Measures) -> Measures:
        """`measures` with float64 coordinates in place of rows."""
        return replace(measures, points=self.points(measures.points).astype(np.float64, copy=False))


@lru_cache(maxsize=16)
def _costs(order: float) -> Array:
    """The cost of each entry of a table, or 0 where float32 would not hold it to full precision."""
    costs = (np.arange(TOP + 1) / TOP) ** order
    return np.where(costs > 1e-30, costs, 0).astype(np.float32)


class _WordProbe(Probe):
    def __init__(self, ground: VocabularyMetric, query: Measures, order: float) -> None:
        self.ground, self.words, self.weights, self.order = ground, query.points, query.weights, order
        self.query, self.points, self.costs = query, ground.points(query.points), _costs(order)
        self.coded: tuple[Query, Codes] | None = None
        self.scanner: Scanner | None = None

    def _table(self, size: int) -> Table:
        if self.coded is None:
            codes = codes_for(self.ground.vectors, self.ground.shared)
            self.coded = arrange(self.points, self.weights, codes), codes
        return Table(*self.coded, self.ground.vectors, size)

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        if self.scanner is None:
            table = self._table(len(self.ground.vectors))
            self.scanner = Scanner(table, self.words, self.weights, self.costs, self.order)
        if "means" not in pool.summary:
            return self.scanner.scan(pool, limit)
        near, projected = projections.scan(self.ground.as_clouds(self.query), pool, self.order, limit)
        allowed = np.zeros_like(pool.allowed)
        allowed[near] = True
        items, bounds = self.scanner.scan(replace(pool, allowed=allowed), limit)
        return items, np.maximum(bounds, projected[near.searchsorted(items)])

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        asked, stored = self._arrays(pool)
        known, unit = self.tighten(pool, items, bounds, top[0][0] * topk.SLACK, len(top[0]))
        turns, costs = known.bounds.argsort(), len(self.words) * len(known.guesses)
        step = LONG * len(turns) // (costs + 1) + 1
        while len(turns):
            arguments = asked, stored, known, unit, turns[:step], pool.start, top, counts
            done = interruptibly(costs, settling.settle, *arguments)
            turns = turns[done:]
            if done < step and len(turns):
                self._solve(pool, items[turns[0]], top, counts)
                turns = turns[1:]

    def _solve(self, pool: Pool, item: int, top: tuple[Array, Array], counts: Array) -> None:
        """Settle an item that compiled code could not."""
        sides = self.ground.sides(self.query, pool.measures.span(item, item + 1))
        distance = euclidean(*sides, self.order, top[0][0] * topk.SLACK)[0]
        counts[settling.SOLVED if distance < np.inf else settling.STOPPED] += 1
        topk.push(*top, distance, pool.start + item)

    def tighten(self, pool: Pool, items: Array, bounds: Array, limit: float, k: int) -> tuple[Known, float]:
        """Better `bounds` for `items`, of which `k` are wanted; and the unit of distance of the guesses."""
        measures, scanner = pool.measures, self.scanner
        sizes = measures.offsets[items + 1] - measures.offsets[items]
        places = offsets_of(sizes)
        total = int(places[-1])
        known = Known(
            items, bounds.copy(), np.zeros(len(items), np.int64), places, np.zeros(total, np.float32)
        )
        if not scanner and (len(self.words) * total <= _FEW or (limit == np.inf and len(items) <= k)):
            return known, 1.0
        table = scanner.table if scanner else self._table(total)
        prices = scanner.tariff.prices if scanner else np.zeros(table.width, np.float32)
        work = settling.scratch(min(int(sizes.max()), table.room), table.width)
        for run, _ in table.cover(measures.points, measures.offsets, items):
            settling.tighten(
                *self._arrays(pool), known, run.start, run.stop, limit,
                table.entries, table.rows, table.words, self.costs, prices, table.unit, work,
            )  # fmt: skip
        return known, table.unit

    def _arrays(self, pool: Pool) -> tuple[Asked, Stored]:
        measures = pool.measures
        stored = measures.points, measures.weights, measures.offsets, self.ground.vectors
        return (self.words, self.weights, self.points, self.order), stored
