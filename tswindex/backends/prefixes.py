"""Candidates for all pairs of sparse rows within an ℓ1 radius r, by prefix filtering.

Put the columns in one order, the rarest first, with the two signs of a column apart. If c is the first column
that rows x and y share, all that either has before it counts in full:

    ‖x − y‖₁ ≥ before_x(c) + before_y(c) + |x_c − y_c| + |after_x(c) − after_y(c)|.

So a pair within r shares a column in both prefixes, where a row's prefix is the entries that have at most r
before them. Only prefixes are indexed, and their posting lists are short because their columns are rare.
(Bayardo, Ma and Srikant, Scaling Up All Pairs Similarity Search, 2007; the inequality is a weighted form
of the positional filter in Xiao, Wang, Lin and Yu, Efficient Similarity Joins for Near Duplicate Detection,
2008.)

Every row ends in a 0 in one last column, so two small rows that share nothing else still meet. Of each row
only a head is kept: the prefix, and enough after it to rule out most pairs that merely share a rare column.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.rounding import FLOAT32, SLACK
from ..base.rows import SparseRows
from ..base.sorting import sort
from ..measures import Array, join_offsets, offsets_of

_KEY = 2**32 - 1
"""The low bits of a rank are its key: 0 for the last column, or else 1 + 2 · column + (value < 0)."""

_LAST = 2**62
"""The rank of the last column. In the others, the high bits are the key's frequency."""

_HEAD_RADII, _HEAD_ENTRIES = 1.5, 4
"""A head has this many radii of mass, and so many entries after its prefix, unless its row ends first."""

_MARGIN = FLOAT32
"""Of the norms of two rows. It covers float64 sums of 2²⁶ terms, and the gaps within `SAME_MASS`."""

_VISITS_A_BLOCK = 2**19
"""A block of rows visits about this many postings, which bounds its candidates."""


class Heads(NamedTuple):
    """The first entries of some rows, by ascending rank."""

    offsets: Array
    ranks: Array
    values: Array
    """Their sizes."""
    prefixes: Array
    """How many entries of each head are its prefix."""
    norms: Array
    """Of the whole rows."""
    limits: Array
    """For each row, the radius with room for rounding."""

    @classmethod
    def of(cls, rows: SparseRows, frequencies: Array, radius: float) -> "Heads":
        """Any `frequencies` give the right pairs, if all rows are ranked by the same ones."""
        offsets, ranks, values, *others = _heads(rows.offsets, rows.columns, rows.values, frequencies, radius)
        return cls(offsets, ranks[: offsets[-1]].copy(), values[: offsets[-1]].copy(), *others)

    @classmethod
    def join(cls, parts: Sequence["Heads"]) -> "Heads":
        offsets, *others = zip(*parts, strict=True)
        return cls(join_offsets(offsets), *map(np.concatenate, others))


def key_frequencies(rows: SparseRows) -> Array:
    """How many of the rows have each key."""
    return np.bincount(1 + 2 * rows.columns.astype(np.int64) + (rows.values < 0), minlength=1)


class _Postings(NamedTuple):
    """The entries of all prefixes, by key and then by row."""

    starts: Array
    """Of each key's list."""
    rows: Array
    masses: Array
    """For each, its row's mass before it, its value, and the mass after it."""
    places: Array
    """Where each entry of the heads is among the postings, if it is in a prefix."""


class PrefixIndex:
    def __init__(self, heads: Heads) -> None:
        self._heads, keys = heads, int((heads.ranks & _KEY).max(initial=0)) + 1
        *postings, visits = _index(heads, keys)
        self._postings = _Postings(*postings)
        self.visits: Array = visits
        """How many postings of later rows each row's prefix meets."""

    def blocks(self, most: int) -> list[tuple[int, int]]:
        """Ranges of at `most` about so many rows, that each take a short time."""
        shares = offsets_of(self.visits + _VISITS_A_BLOCK // most)[:-1] // _VISITS_A_BLOCK
        return list(pairwise([0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(shares)]))

    def candidates(self, start: int, stop: int, positions: Array, labels: Array) -> tuple[Array, Array]:
        """Each pair of a row in that range and a later one, that may be within the radius.

        Two rows whose `positions` have equal `labels` are left out. Those may change meanwhile.
        """
        pairs = np.empty((2, self.visits[start:stop].sum()), np.int64)
        count = _candidates(self._heads, self._postings, (start, stop), positions, labels, pairs)
        return pairs[0, :count].copy(), pairs[1, :count].copy()


@jit
def _heads(
    offsets: Array, columns: Array, values: Array, frequencies: Array, radius: float
) -> tuple[Array, ...]:
    """The fields of `Heads`, of which `ranks` and `values` have room to spare."""
    count = len(offsets) - 1
    starts, prefixes = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    ranks, sizes = np.empty(len(values) + count, np.int64), np.empty(len(values) + count)
    norms, limits = np.empty(count), np.empty(count)
    for row in range(count):
        own, first, length, norm = ranks[starts[row] :], offsets[row], offsets[row + 1] - offsets[row], 0.0
        masses = sizes[starts[row] :]
        for entry in range(length):
            key = 1 + 2 * np.int64(columns[first + entry]) + (values[first + entry] < 0)
            own[entry] = (frequencies[key] << 32 if key < len(frequencies) else 0) + key
            masses[entry] = abs(values[first + entry])
            norm += masses[entry]
        limit = radius * SLACK + _MARGIN * (2 * norm + radius)
        sort(own[:length], masses[:length])
        own[length], masses[length] = _LAST, 0.0
        before, prefix, size = 0.0, 0, 0
        while size <= length and (before <= _HEAD_RADII * limit or size < prefix + _HEAD_ENTRIES):
            prefix += before <= limit
            before, size = before + masses[size], size + 1
        starts[row + 1], prefixes[row], norms[row], limits[row] = starts[row] + size, prefix, norm, limit
    return starts, ranks, sizes, prefixes, norms, limits


@jit
def _index(heads: Heads, keys: int) -> tuple[Array, ...]:
    """The fields of `_Postings`, and each row's visits. The lists are filled from their ends."""
    offsets, ranks, values, prefixes, norms, _ = heads
    starts = np.zeros(keys + 1, np.int64)
    for row, prefix in enumerate(prefixes):
        for entry in range(offsets[row], offsets[row] + prefix):
            starts[(ranks[entry] & _KEY) + 1] += 1
    for key in range(keys):
        starts[key + 1] += starts[key]
    rows, masses = np.empty(starts[keys], np.int64), np.empty((starts[keys], 3))
    places, visits = np.empty(len(ranks), np.int64), np.zeros(len(prefixes), np.int64)
    filled = np.zeros(keys, np.int64)
    for row in range(len(prefixes) - 1, -1, -1):
        before = 0.0
        for entry in range(offsets[row], offsets[row] + prefixes[row]):
            key, value = ranks[entry] & _KEY, values[entry]
            place = places[entry] = starts[key + 1] - 1 - filled[key]
            rows[place] = row
            masses[place, 0], masses[place, 1], masses[place, 2] = before, value, norms[row] - before - value
            visits[row] += filled[key]
            filled[key] += 1
            before += value
    return starts, rows, masses, places, visits


@jit(allocates=False)
def _candidates(
    heads: Heads, postings: _Postings, block: tuple[int, int], positions: Array, labels: Array, pairs: Array
) -> int:
    starts, rows, masses, places = postings
    count = 0
    for row in range(*block):
        limit, label = heads.limits[row], labels[positions[row]]
        for entry in range(heads.offsets[row], heads.offsets[row] + heads.prefixes[row]):
            rank, own = heads.ranks[entry], places[entry]
            before, value, after = masses[own, 0], masses[own, 1], masses[own, 2]
            for at in range(np.uint64(own + 1), np.uint64(starts[(rank & _KEY) + 1])):
                bound = before + masses[at, 0] + abs(value - masses[at, 1]) + abs(after - masses[at, 2])
                if bound <= limit and _is_close(heads, row, rows[at], rank):
                    pairs[0, count], pairs[1, count] = row, rows[at]
                    count += labels[positions[rows[at]]] != label
    return count


@jit(inline=True)
def _is_close(heads: Heads, row: int, other: int, shared: int) -> bool:
    """Whether `shared` is the first rank in both heads, and they are within the radius as far as both go."""
    offsets, ranks, values, _, _, limits = heads
    i, j, total = offsets[row], offsets[other], 0.0
    while i < offsets[row + 1] and j < offsets[other + 1]:
        ours, theirs = ranks[i] <= ranks[j], ranks[j] <= ranks[i]
        total += abs(values[i] * ours - values[j] * theirs)
        if total > limits[row] or (ours & theirs & (ranks[i] < shared)):
            return False
        i, j = i + ours, j + theirs
    return True
