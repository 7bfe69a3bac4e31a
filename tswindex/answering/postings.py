"""For each edge of the trees, the documents that have words below it, and how many."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.threads import in_this_thread
from ..measures import Array, Measures, offsets_of
from .formula import MOST, SPELLING_EDGES, STEM_EDGE
from .smoothing import signatures
from .trees import WordTrees

BLOCK = 2**16
"""The most documents that share postings, so that a posting takes three bytes."""

_MEAN_COUNT = 64
"""Above that of any novel. Weights that would give more are not counts, and are scaled down to it."""

START, TOTAL, PEAK, SPACING = range(4)
"""The columns of `Postings.lists`."""


class Postings(NamedTuple):
    """Edges that have the same words below them, as a word and its stem often do, share a list."""

    keys: Array
    """The uint64 key of each edge, ascending."""
    numbers: Array
    """The uint32 number of its list."""
    lists: Array
    """A uint32 row for each list: where it starts, the sum and the greatest of its counts, and the least of
    length // count. A last row has the end of the last list.
    """
    items: Array
    """uint16, ascending within a list."""
    counts: Array
    """uint8."""
    lengths: Array
    """The float32 number of words in each document."""
    buckets: Array
    """For each b, where the keys start whose upper half is at least b · 2³² / (len(buckets) − 1)."""
    signatures: Array
    signature_offsets: Array
    """Those of `smoothing.signatures`."""


def build(measures: Measures, trees: WordTrees) -> list[Postings]:
    """The postings of each block of documents, whose points are rows of the vocabulary of `trees`."""
    return [_block(measures.span(start, start + BLOCK), trees) for start in range(0, len(measures), BLOCK)]


def _block(measures: Measures, trees: WordTrees) -> Postings:
    rows, points = _distinct(measures.points)
    factors = trees.space.factors(trees.vocabulary.words(rows))
    counts, lengths = word_counts(measures, points, factors)
    places, keys = in_this_thread(trees.above, rows)
    stems = keys[STEM_EDGE : SPELLING_EDGES * len(rows) : SPELLING_EDGES].astype(np.uint16)
    signed = in_this_thread(signatures, stems[points], counts, measures.offsets)
    order = keys.argsort()
    places, keys = places[order], keys[order]
    del order
    keys, numbers, offsets, paths = _lists(places, keys, len(rows))
    count = int(numbers.max()) + 1
    lists, items, merged = in_this_thread(
        _invert, points, counts, measures.offsets, lengths, offsets, paths, count
    )
    size = len(keys) // 4 + 1
    buckets = offsets_of(np.bincount(((keys >> 32) * size >> 32).astype(np.int64), minlength=size))
    return Postings(keys, numbers, lists, items, merged, lengths, buckets.astype(np.uint32), *signed)


def word_counts(measures: Measures, points: Array, factors: Array | None) -> tuple[Array, Array]:
    """The count of each entry, up to `MOST`, and the length of each document.

    The weights of a document sum to 1. Once its words' `factors[points]` are taken out, the least of them
    stands for a count of 1.
    """
    weights = measures.weights
    if factors is not None:
        weights = weights / np.where(factors > 0, factors.clip(1e-100, 1e100), 1.0)[points]
    return in_this_thread(_counts, weights, measures.offsets)


def _distinct(points: Array) -> tuple[Array, Array]:
    """The rows that `points` use, and the place of each point among them."""
    used = np.zeros(points.max(initial=0) + 1, bool)
    used[points] = True
    return used.nonzero()[0], (used.cumsum(dtype=np.int32) - 1)[points]


def _lists(places: Array, keys: Array, words: int) -> tuple[Array, Array, Array, Array]:
    """The distinct `keys`, which ascend; the list of each; and as a ragged array, the lists of each word.

    The word at `places[i]` is below `keys[i]`. A set of words is told from any other by the sum of a random
    64-bit number for each.
    """
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    sums = np.add.reduceat(np.random.default_rng(0).bit_generator.random_raw(words)[places], starts)
    _, firsts, numbers = np.unique(sums, return_index=True, return_inverse=True)
    sizes, numbers = np.diff(starts, append=len(keys)), numbers.astype(np.uint32)
    chosen = (firsts[numbers] == np.arange(len(starts))).repeat(sizes)
    places, paths = places[chosen], numbers.repeat(sizes)[chosen]
    return keys[starts], numbers, offsets_of(np.bincount(places, minlength=words)), paths[places.argsort()]


@jit
def _counts(weights: Array, offsets: Array) -> tuple[Array, Array]:
    counts, lengths = np.empty(len(weights), np.uint8), np.empty(len(offsets) - 1, np.float32)
    for item in range(len(lengths)):
        first, stop = offsets[item], offsets[item + 1]
        least, total, length = np.inf, 0.0, 0.0
        for entry in range(first, stop):
            least, total = min(least, weights[entry]), total + weights[entry]
        unit = max(least, total / (_MEAN_COUNT * (stop - first)))
        for entry in range(first, stop):
            count = max(
                np.floor(weights[entry] / unit + (0.5 + 1e-9)), 1.0
            )  # a half goes up, however rounded
            counts[entry], length = min(count, MOST), length + count
        lengths[item] = max(length, 1.0)
    return counts, lengths


@jit
def _invert(
    points: Array, counts: Array, offsets: Array, lengths: Array, starts: Array, paths: Array, count: int
) -> tuple[Array, Array, Array]:
    """The `lists`, `items` and `counts` of `count` lists. Word w is in `paths[starts[w]:starts[w + 1]]`.

    One pass sums each document's counts by list, and a second sorts those sums by list.
    """
    room = 0
    for point in points:
        room += starts[point + 1] - starts[point]
    numbers, sums = np.empty(room + 1, np.uint32), np.empty(room, np.uint8)
    ends, totals, sizes = (
        np.empty(len(lengths), np.int64),
        np.zeros(count, np.uint32),
        np.zeros(count, np.uint32),
    )
    size = 0
    for item in range(len(lengths)):
        first = size
        for entry in range(offsets[item], offsets[item + 1]):
            for number in paths[starts[points[entry]] : starts[points[entry] + 1]]:
                numbers[size] = number
                size += totals[number] == 0
                totals[number] += counts[entry]
        for place in range(first, size):
            number = numbers[place]
            sums[place], totals[number] = min(totals[number], MOST), 0
            sizes[number] += 1
        ends[item] = size

    lists, end = np.zeros((count + 1, 4), np.uint32), 0
    for number in range(count):
        end += sizes[number]
        lists[number, START], lists[number, SPACING] = end, 2**32 - 1
    lists[count, START] = end
    items, merged = np.empty(size, np.uint16), np.empty(size, np.uint8)
    for item in range(len(lengths) - 1, -1, -1):  # each list fills from its end, which becomes its start
        length = np.uint32(lengths[item])
        for place in range(ends[item - 1] if item else 0, ends[item]):
            number, own = numbers[place], sums[place]
            lists[number, START] -= 1
            items[lists[number, START]], merged[lists[number, START]] = item, own
            lists[number, TOTAL] += own
            lists[number, PEAK] = max(lists[number, PEAK], own)
            lists[number, SPACING] = min(lists[number, SPACING], length // own)
    return lists, items, merged


@jit(inline=True, allocates=False)
def find(postings: Postings, key: int) -> int:
    """The number of the list of an edge, or −1."""
    half = np.uint64(32)
    bucket = np.int64((key >> half) * np.uint64(len(postings.buckets) - 1) >> half)
    for edge in range(postings.buckets[bucket], postings.buckets[bucket + 1]):
        if postings.keys[edge] == key:
            return int(np.int64(postings.numbers[edge]))
    return -1
