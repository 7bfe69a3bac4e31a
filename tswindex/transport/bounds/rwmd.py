"""The relaxed Word Mover's Distance: each stored point moves to its cheapest point of the query.

That is the bound of Kusner, Sun, Kolkin and Weinberger (2015). Two things make it much tighter. A word keeps
in place no more than the query's weight of that word, and the rest must move (Atasu and Mittelholzer,
Linear-Complexity Data-Parallel Earth Mover's Distance Approximations, 2019). And point j of the query charges
p_j ≥ 0 for each unit that it takes, which spreads the moves as a real plan must. For any such potential,

    W_p^p ≥ Σ_i (stays_i · p_i + (a_i − stays_i) · min_{j ≠ i} (C_ij + p_j)) − Σ_j b_j p_j,

with stays_i = min(a_i, b_i) where staying is the cheaper. The minimum, a c-transform, is computed once for
each word, and most rare words never need it.
"""

from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_FORMULA, SURPLUS_ERROR
from ...measures import Array, Measures
from ..metric import Query, Scan, SegmentView
from ..quantised.codes import Codes, codes_for
from ..quantised.columns import KeptColumns
from ..quantised.products import LANES, TOP
from ..quantised.table import Levels, Table, costs_of

_ONE = 0xFFFF
"""A weight or a cost of 1, as uint16."""

_SPAN = 4096
"""So many stored points are summed before their items are looked at."""

_FIRST_CHUNK, _LARGEST_CHUNK = 1 << 14, 1 << 21
"""In points. Unless the common words are known, chunks start short, and each one's words help the next."""

_COMMON = 5
"""A scan under a loose threshold starts with the c-transform of the words that are in this many items."""

_SAMPLE, _WORTH_A_POTENTIAL = 1024, 1 << 25
"""The potential comes from a sample of so many points. It repays that where a scan weighs so many pairs."""

_EFFORTS, _WORTH_EFFORTS = (0.8, 1.1), 1 << 15
"""An item asks in turn for so many times the words that would just rule it out, and then for all of them.

That is where they have this many levels. Otherwise it asks for all at once.
"""

_EPSILON, _ITERATIONS = 0.02, 8


class _Shares(NamedTuple):
    weights: Array
    """As uint16, rounded down."""
    common: Array


def _summarise(metric: Any, measures: Measures) -> _Shares:
    weights = np.empty(len(measures.weights), np.uint16)
    np.multiply(measures.weights, _ONE, out=weights, casting="unsafe")
    return _Shares(
        weights, np.flatnonzero(np.bincount(metric.of_stored(measures).ids) >= _COMMON).astype(np.int32)
    )


def _within(query: Query, segment: SegmentView, threshold: float) -> tuple[Array, Array]:
    stored, shared = query.metric.numbered(segment)
    scanner = scanner_of(query, stored.vectors)
    if scanner is None:
        kept = _kept_columns(query, segment, threshold)
        table = Table(query, stored.vectors, shared, len(stored.vectors), kept)
        scanner = query.prepared[RWMD.name] = Scanner(query, table)
    shares = segment.summaries[RWMD.name]
    items = _Items(stored.ids, shares.weights, stored.offsets, segment.allowed)
    return scanner.scan(items, shares.common, threshold)


RWMD = Scan("RWMD", _summarise, _within)


def _is_loose(threshold: float, codes: Codes, allowed: Array) -> bool:
    """Whether a scan will need most of the words."""
    return bool(threshold > codes.radius / 2 and np.count_nonzero(allowed) > len(allowed) // 4)


def _kept_columns(query: Query, segment: SegmentView, threshold: float) -> KeptColumns | None:
    """The segment's, if they can spare the query a tile. A loose scan adds to them."""
    (stored, shared), size = query.metric.numbered(segment), len(query.metric.of_query(query).ids)
    if size <= LANES:
        return None
    codes, summaries = codes_for(stored.vectors, shared), segment.summaries
    if _is_loose(threshold, codes, segment.allowed):
        if "columns" not in summaries:
            summaries["columns"] = KeptColumns(
                stored.vectors, codes, np.bincount(stored.ids), len(segment.allowed)
            )
        summaries["columns"].grow(stored.vectors, codes, size // LANES)
    return summaries.get("columns")


def scanner_of(query: Query, vectors: Array) -> "Scanner | None":
    """The one that has scanned items on these `vectors` for the query, if it was the last to scan."""
    scanner = query.prepared.get(RWMD.name)
    return scanner if scanner and scanner.table.vectors is vectors else None


class _Items(NamedTuple):
    ids: Array
    weights: Array
    offsets: Array
    allowed: Array


class _Transform(NamedTuple):
    """What stored words pay, in units of 1 / `_ONE`."""

    words: Array
    """A uint32 for each. Its low half is the c-transform, or 0 until that is known. Its high half is 1 + j
    for point j of the query, so that a scan reads one number for each stored point.
    """
    staying: Array
    """By that high half, two uint16: how much of the word may stay, and what each unit that stays saves."""
    potential: Array


class _Survivors(NamedTuple):
    items: Array
    paid: Array
    starts: Array
    """Where each item's part of `unknown` starts, and where the last one ends."""
    unknown: Array
    """The stored points whose c-transform was not known, and so counted as 0."""


class Scanner:
    """A query's scan of items on one vocabulary, all of which its `table` has room for."""

    def __init__(self, query: Query, table: Table) -> None:
        own, size = query.metric.of_query(query), len(table.vectors)
        self.table, self._weights, self._order = table, own.weights, query.order
        self._shared = own.ids[: min(int(own.ids.searchsorted(size)), _ONE)]
        count = len(self._shared)
        words, staying = np.zeros(size, np.uint32), np.zeros((count + 1, 2), np.uint16)
        words[self._shared] = np.arange(1, count + 1) << 16
        staying[1:, 0] = np.minimum(own.weights[:count] * _ONE + 1, _ONE)
        self.potential = np.zeros(table.width, np.float32)
        self._transform, self._subtracted = _Transform(words, staying, self.potential), SURPLUS_ERROR

    def scan(self, stored: _Items, common: Array, threshold: float) -> tuple[Array, Array]:
        table, offsets, count = self.table, stored.offsets, len(stored.allowed)
        loose = _is_loose(threshold, table.codes, stored.allowed)
        if not table.filled:
            self._learn(self._shared)
            if loose and offsets[-1] * len(self._weights) > _WORTH_A_POTENTIAL:
                size = min(_SAMPLE, table.room // 4 + 1)
                self._fit_potential(stored.ids[:: len(stored.ids) // size + 1].copy())
        if loose:
            self._learn(common[self._transform.words.take(common) & _ONE == 0])
        cost = float(min(threshold / table.unit, 2.0)) ** self._order
        most, found, start = int(min(cost + self._subtracted, 2) * _ONE**2) + 1, [], 0
        while start < count:
            size = _LARGEST_CHUNK if loose else min(_FIRST_CHUNK + 3 * offsets[start], _LARGEST_CHUNK)
            stop = min(int(offsets.searchsorted(offsets[start] + size)), count)
            found.append(self._scan_chunk(stored, start, stop, most))
            start = stop
        items, paid = map(np.concatenate, zip(*found, strict=True))
        return items, table.unit * np.maximum(paid / _ONE**2 - self._subtracted, 0) ** (1 / self._order)

    def _scan_chunk(self, stored: _Items, start: int, stop: int, most: int) -> tuple[Array, Array]:
        """The items that pay at `most` so much: for the known words, for a few more, and then for all."""
        left = _Survivors(*_sum_known(self._transform, stored, start, stop, most))
        paid, is_long = left.paid.copy(), len(left.unknown) * self.table.width > _WORTH_EFFORTS
        for effort in (*_EFFORTS, np.inf, 0.0) if is_long else (np.inf, 0.0):
            words = _sum_learnt(self._transform.words, stored, left, most, effort, paid)
            if not len(words):
                break
            words.sort()  # the codes and kept columns are then read in their sequence
            self._learn(words)
        near = paid <= most
        return left.items[near], paid[near]

    def _learn(self, words: Array) -> None:
        for rows in self.table.add(words):
            _c_transform(self._transform, self.table.levels, rows.start, rows.stop)

    def _fit_potential(self, sample: Array) -> None:
        """By Sinkhorn's iterations, the potential under which a `sample` of points fills the query evenly."""
        self._learn(sample)
        table, size = self.table, len(self._weights)
        levels, costs = table.levels.levels[table.rows[: len(sample)], :size], table.levels.costs
        usual = costs[int(levels.min(axis=1).mean())]
        epsilon = _EPSILON * self._order * float(usual) + 1e-30
        gibbs = np.exp(np.clip((usual - costs) / epsilon, -20, 20)).take(levels)
        scaling = weights = self._weights.astype(np.float32) + np.float32(1e-9)
        for _ in range(_ITERATIONS):
            scaling = weights / ((1 / (gibbs @ scaling)) @ gibbs)
            scaling = np.maximum(scaling / scaling.max(), 1e-9)
        self.potential[:size] = -epsilon * np.log(scaling)
        self._subtracted += float(self._weights @ self.potential[:size]) * (1 + FLOAT32_FORMULA)
        _c_transform(self._transform, table.levels, 0, table.filled)


@jit(allocates=False)
def _c_transform(transform: _Transform, table: Levels, start: int, stop: int) -> None:
    """For the words of those rows of the table. A word's level with itself becomes TOP."""
    width, rounded_down = table.levels.shape[1], _ONE * (1 - FLOAT32_FORMULA)
    for row in range(start, stop):
        word = np.uint32(table.words[row])
        own = transform.words[word] >> 16
        if own:
            table.levels[row, own - 1] = TOP
        least = simd.splat(np.float32(1))
        for j in range(0, width, LANES):
            least = simd.minimum(least, costs_of(table, row, j) + simd.load(transform.potential, j))
        value = np.int64(simd.least(least) * rounded_down)
        transform.words[word] = own << 16 | value
        if own:
            transform.staying[own, 1] = max(value - np.int64(transform.potential[own - 1] * rounded_down), 0)


@jit
def _sum_known(transform: _Transform, stored: _Items, start: int, stop: int, most: int) -> tuple[Array, ...]:
    """The `_Survivors` among the allowed items from `start` to `stop`, which pay at `most` so much.

    The sums run on across items, so that no branch depends on an item's length. They wrap, but an item's
    part is below 2³².
    """
    (words, staying, _), (ids, weights, offsets, allowed) = transform, stored
    items, paid = np.empty(stop - start, np.int64), np.empty(stop - start, np.int64)
    starts = np.empty(stop - start + 1, np.int64)
    sums, unknown = np.empty(_SPAN + 1, np.uint32), np.empty(offsets[stop] - offsets[start], np.uint64)
    item, count, unknowns, before, total = start, 0, 0, np.uint32(0), 0
    for first in range(offsets[start], offsets[stop], _SPAN):
        end = min(first + _SPAN, offsets[stop])
        own_ids, own_weights, sums[0] = ids[first:end], weights[first:end], total
        for at in range(len(own_ids)):
            word, weight = words[np.uint32(own_ids[at])], np.int64(own_weights[at])
            own = np.uint64(word >> 16)
            total += weight * (word & _ONE) - min(weight, np.int64(staying[own, 0])) * staying[own, 1]
            sums[at + 1] = total
        while item < stop and offsets[np.uint64(item + 1)] <= end:
            after = sums[np.uint64(offsets[np.uint64(item + 1)] - first)]
            if np.uint32(after - before) <= most and allowed[item]:
                items[count], paid[count], starts[count] = item, np.uint32(after - before), unknowns
                for point in range(offsets[item], offsets[item + 1]):
                    unknown[np.uint64(unknowns)] = point
                    unknowns += words[np.uint32(ids[np.uint64(point)])] == 0
                count += 1
            item, before = item + 1, after
    starts[count] = unknowns
    return items[:count], paid[:count], starts[: count + 1], unknown[:unknowns]


@jit
def _sum_learnt(
    words: Array, stored: _Items, left: _Survivors, most: int, effort: float, paid: Array
) -> Array:
    """Bring up to date what the items have `paid`, for the words that were unknown. Gives some to learn next.

    An item that lacks a share of `most` asks for words with `effort` times that share of its weight. Its
    first words are the likeliest to serve other items too, since frequent words tend to have low ids.
    """
    ids, weights, wanted, count = stored.ids, stored.weights, np.empty(len(left.unknown), np.int32), 0
    for at in range(len(paid)):
        if paid[at] <= most:
            points, total = left.unknown[left.starts[at] : left.starts[at + 1]], left.paid[at]
            for point in points:
                total += np.int64(weights[point]) * words[np.uint32(ids[point])]
            paid[at], lacking = total, effort * (most + 1 - total) / most * _ONE
            for point in points:
                if not lacking > 0:
                    break
                is_unknown, wanted[count] = words[np.uint32(ids[point])] == 0, ids[point]
                count += is_unknown
                lacking -= is_unknown * weights[point]
    return wanted[:count]
