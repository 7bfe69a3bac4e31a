"""Candidates for all pairs of sparse rows within an ℓ1 radius r, by prefix filtering.

Give each column a level, low if it is rare and its values are large, with the two signs of a column apart.
A row's prefix is its entries up to some level. Let that of x have mass P, and share S = Σ min(x_c, y_c) with
a row y whose prefix goes at least as high. Since ‖x − y‖₁ = ‖x‖ + ‖y‖ − 2 Σ min over all columns,

    ‖x − y‖₁ ≥ max(P − S, ‖y‖ − ‖x‖ + 2 (P − S)).

So if y is within r, then S ≥ P − min(r, (r + ‖x‖ − the least norm) / 2): the overlap that x needs. Prefixes
are long enough for that to be above 0. Only they are indexed, and their posting lists are short. This is the
prefix filter of Bayardo, Ma and Srikant, Scaling Up All Pairs Similarity Search (2007), with weights, and
with prefixes that are extended as in Wang, Li and Feng, Can We Beat the Prefix Filtering? (2012).

A row that is too small for that is whole, and ends in key 0. So two of those meet even if they share nothing.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.rounding import FLOAT32, SLACK
from ..base.rows import Csr, SparseRows
from ..measures import Array, join_offsets, offsets_of

_LEVELS, _LEVELS_AN_OCTAVE = 96, 3

_OF_RADIUS, _OF_LARGEST, _OF_NORM = 0.15, 1.3, 0.25
"""The needed overlap exceeds a share of the radius and any one entry, or else a share of the norm."""

_MARGIN = FLOAT32
"""Of the norms of two rows. It covers float64 sums of 2²⁶ terms, and the gaps within `SAME_MASS`."""

_USUAL_STEPS, _MOST_STEPS = 2**8, 2**15
"""Values are rounded up to whole steps. The median needed overlap has so many; more are cut off."""

_VISITS_A_BLOCK, _ROWS_A_BLOCK = 2**22, 2**15
"""A block of rows visits about this many postings, which bounds its candidates."""


class Prefixes(NamedTuple):
    offsets: Array
    keys: Array
    """1 + 2 · column + (value < 0)."""
    values: Array
    """Their sizes."""
    tops: Array
    """The level that each prefix goes up to."""
    needs: Array
    """The overlap that each needs."""
    norms: Array
    """Of the whole rows."""

    @classmethod
    def of(cls, rows: SparseRows, levels: Array, radius: float, least_norm: float) -> "Prefixes":
        """Any `levels` give the right pairs, if all rows share them and none is below `least_norm`."""
        offsets, keys, values, *others = _prefixes(rows.csr(), levels, radius, least_norm)
        return cls(offsets, keys[: offsets[-1]].copy(), values[: offsets[-1]].copy(), *others)

    @classmethod
    def join(cls, parts: Sequence["Prefixes"]) -> "Prefixes":
        offsets, *others = zip(*parts, strict=True)
        return cls(join_offsets(offsets), *map(np.concatenate, others))


def levels_for(sample: SparseRows) -> Array:
    """The level of each key, by the postings that it brings for each unit of mass; 0 if it is absent."""
    keys = 1 + 2 * sample.columns.astype(np.int64) + (sample.values < 0)
    counts, masses = np.bincount(keys), np.bincount(keys, abs(sample.values))
    levels, met = np.zeros(len(counts), np.uint8), np.flatnonzero(masses)
    if len(met):
        costs = 2 * np.log2(counts[met]) - np.log2(masses[met])
        levels[met] = (_LEVELS_AN_OCTAVE * (costs - np.quantile(costs, 0.01))).clip(0, _LEVELS - 1)
    return levels


class _Postings(NamedTuple):
    """The entries of all prefixes, by key and then by rank. Rows are ranked by the tops of their prefixes."""

    starts: Array
    """Of each key's list."""
    entries: Array
    """A rank and a value in steps, for each posting."""
    places: Array
    """Where each entry of the prefixes is among the postings."""
    rows: Array
    """The row of each rank."""
    needs: Array
    """In steps, for each row."""


class PrefixIndex:
    def __init__(self, prefixes: Prefixes) -> None:
        self._prefixes, rows = prefixes, prefixes.tops.argsort(kind="stable")
        positive = prefixes.needs[prefixes.needs > 0]
        step = max(np.median(positive) / _USUAL_STEPS, 1e-300) if len(positive) else 1.0
        needs, values = (
            np.ceil(own.clip(step, step * _MOST_STEPS) / step).astype(np.int32)
            for own in (prefixes.needs, prefixes.values)
        )
        starts = offsets_of(np.bincount(prefixes.keys))
        entries, places = np.empty((len(values), 2), np.int32), np.empty(len(values), np.int64)
        self._postings = _Postings(starts, entries, places, rows, needs)
        self.visits: Array = _fill(prefixes, values, self._postings)
        """How many postings of later ranks the prefix of each rank meets."""

    def blocks(self, most: int) -> list[tuple[int, int]]:
        """Ranges of ranks that each take a short time, and have at `most` about so many."""
        least_visits = _VISITS_A_BLOCK // min(most, _ROWS_A_BLOCK) + 1
        shares = offsets_of(self.visits + least_visits)[:-1] // _VISITS_A_BLOCK
        return list(pairwise([0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(shares)]))

    def candidates(self, start: int, stop: int) -> tuple[Array, Array]:
        """The pairs that may be within the radius, of a row of these ranks and one of a later rank."""
        pairs = np.empty((2, self.visits[start:stop].sum()), np.int64)
        overlaps = np.zeros(len(self.visits), np.int32)
        count = _candidates(self._prefixes, self._postings, start, stop, overlaps, pairs)
        return pairs[0, :count].copy(), pairs[1, :count].copy()


@jit
def _prefixes(rows: Csr, levels: Array, radius: float, least_norm: float) -> tuple[Array, ...]:
    """The fields of `Prefixes`, of which `keys` and `values` have room to spare."""
    offsets, columns, values = rows
    count, room = len(offsets) - 1, len(values) + len(offsets)
    starts, keys, sizes = np.zeros(count + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    tops, needs, norms = np.empty(count, np.uint8), np.empty(count), np.empty(count)
    masses, largest, own_levels = np.zeros(_LEVELS), np.zeros(_LEVELS), np.empty(room, np.uint8)
    for row in range(count):
        start, length, norm = starts[row], offsets[row + 1] - offsets[row], 0.0
        for entry in range(length):
            value = values[offsets[row] + entry]
            key, size = 1 + 2 * np.int64(columns[offsets[row] + entry]) + (value < 0), abs(value)
            level = own_levels[entry] = levels[key] if key < len(levels) else 0
            keys[start + entry], sizes[start + entry] = key, size
            masses[level], largest[level], norm = masses[level] + size, max(largest[level], size), norm + size
        top, needs[row] = _top(masses, largest, norm, radius, least_norm)
        end = start
        for entry in range(length):
            level = own_levels[entry]
            keys[end], sizes[end], masses[level], largest[level] = (
                keys[start + entry],
                sizes[start + entry],
                0,
                0,
            )
            end += level <= top
        keys[end], sizes[end] = 0, 0.0
        starts[row + 1], tops[row], norms[row] = end + (top == _LEVELS), top, norm
    return starts, keys, sizes, tops, needs, norms


@jit(allocates=False)
def _top(masses: Array, largest: Array, norm: float, radius: float, least_norm: float) -> tuple[int, float]:
    """From a row's mass and largest value at each level: the top of its prefix, and the overlap it needs."""
    limit = radius * SLACK + _MARGIN * (2 * norm + radius)
    need, peak = -min(limit, (limit + max(norm - least_norm, 0.0)) / 2), 0.0
    for level in range(_LEVELS):
        need, peak = need + masses[level], max(peak, largest[level])
        if need > min(max(_OF_RADIUS * radius, _OF_LARGEST * peak), _OF_NORM * norm):
            return level, need
    return _LEVELS, need


@jit
def _fill(prefixes: Prefixes, steps: Array, postings: _Postings) -> Array:
    """Fill the lists from their ends, and give the visits of each rank."""
    offsets, keys = prefixes.offsets, prefixes.keys
    starts, entries, places, rows, _ = postings
    filled, visits = np.zeros(len(starts), np.int64), np.zeros(len(rows), np.int64)
    for rank in range(len(rows) - 1, -1, -1):
        for entry in range(offsets[rows[rank]], offsets[rows[rank] + 1]):
            key = keys[entry]
            place = places[entry] = starts[key + 1] - 1 - filled[key]
            entries[place, 0], entries[place, 1] = rank, steps[entry]
            visits[rank] += filled[key]
            filled[key] += 1
    return visits


@jit(allocates=False)
def _candidates(
    prefixes: Prefixes, postings: _Postings, start: int, stop: int, overlaps: Array, pairs: Array
) -> int:
    """Each row's `overlaps` count from a `base` that is past those of the last, so none is ever reset."""
    offsets, keys = prefixes.offsets, prefixes.keys
    starts, entries, places, rows, needs = postings
    count, base = 0, 0
    for row in rows[start:stop]:
        goal = base + needs[row]
        for entry in range(offsets[row], offsets[row + 1]):
            own = entries[places[entry], 1]
            for at in range(np.uint64(places[entry] + 1), np.uint64(starts[keys[entry] + 1])):
                other = np.uint32(entries[at, 0])
                before = max(overlaps[other], base)
                after = overlaps[other] = min(before + min(own, entries[at, 1]), goal)
                if after == goal and before < goal:
                    pairs[0, count], pairs[1, count] = row, rows[other]
                    count += 1
        base = goal
    return count
