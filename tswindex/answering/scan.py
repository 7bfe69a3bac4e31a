"""The documents nearest to a question, by MaxScore one list at a time (Turtle and Flood, 1995).

A document's score is 1 − its distance: the sum of w · s over the lists that it is in. Lists are taken in
order of what they can add for each posting. Once all that remain could not lift a new document to the k-th
score, they are only consulted for the documents that still could reach it. So the pruning is exact.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.rounding import SLACK
from ..base.sorting import sort
from ..measures import Array
from .formula import saturation
from .postings import PEAK, SPACING, START, Postings, find

_SEARCH_COST = 12
"""A binary search of a list takes as long as reading this many of its postings."""

_BINS = 256

_MARGIN = SLACK - 1
"""Scores are at most 1, so this covers both the rounding of their sums and that by which distances tie."""

_LEAST_WEIGHT = 1e-300
"""A score of 0 marks a document as not yet met, so what a posting adds must not underflow."""

_UNMET = _LEAST_WEIGHT / 1000
"""The score of a candidate that no list has added to."""

_Span = tuple[np.int64, np.int64]
"""Where a list starts and stops."""


class WeightedEdges(NamedTuple):
    """A question, with the statistics of the whole collection worked in."""

    keys: Array
    weights: Array
    """Like `keys`, of shape (words, edges). They sum to 1."""
    mean_length: float


class _Terms(NamedTuple):
    """The lists of one block that a question reads, each with the sum of the weights of its edges."""

    numbers: Array
    weights: Array
    bounds: Array
    """The most that each can add to a score."""
    priorities: Array
    order: Array
    rest: Array
    """The sum of the bounds from each place in `order` on."""


class _Candidates(NamedTuple):
    scores: Array
    """For each document of the block."""
    items: Array
    """Those whose score is above 0 come first."""
    allowed: Array
    histogram: Array
    entries: Array
    """Room for those of a list."""


@jit
def nearest(
    blocks: Any, question: WeightedEdges, allowed: Array, few: Array, k: int, scores: Array, items: Array
) -> tuple[Array, Array]:
    """The positions and distances of at most `k` >= 1 `allowed` documents that meet the question at all.

    `few` has their positions if they are few, and is else empty. Those are the candidates from the start.
    `scores` has a 0 for each document of a block, and is left so. `items` has room for one more.
    """
    keys, weights, mean_length = question
    distances, positions = topk.empty(1, k, np.inf)
    room, scale = keys.size + 1, 1 / mean_length
    numbers, order = np.empty(room, np.int64), np.empty(room, np.int64)
    terms = _Terms(numbers, np.empty(room), np.empty(room), np.empty(room), order, np.empty(room))
    histogram, entries = np.empty(_BINS + 1, np.int32), np.empty(len(items), np.uint32)
    taken = 0
    for block in blocks:
        size = 0
        while taken < len(few) and few[taken] < block.start + len(block.alive):
            item = items[size] = few[taken] - block.start
            scores[item], size, taken = _UNMET, size + 1, taken + 1
        if len(few) and not size:
            continue
        candidates = _Candidates(
            scores, items, allowed[block.start : block.start + len(block.alive)], histogram, entries
        )
        count = _terms(block.postings, keys, weights, scale, terms)
        needed = max(1 - distances[0, 0] - _MARGIN, 2 * _UNMET)
        size = _score(block.postings, terms, count, scale, candidates, size, needed, k)
        for item in items[:size]:
            topk.push(distances[0], positions[0], max(1 - scores[item], 0.0), block.start + item)
            scores[item] = 0
    found = topk.finish(distances, positions)[0]
    return positions[0, :found], distances[0, :found]


@jit(allocates=False)
def _score(
    postings: Postings,
    terms: _Terms,
    count: int,
    scale: float,
    candidates: _Candidates,
    size: int,
    needed: float,
    k: int,
) -> int:
    """Score, and count, the candidates that may reach `needed` and be among the block's first k.

    If there are some already, `size` of them, no others are admitted.
    """
    admits, is_first = size == 0, needed < _LEAST_WEIGHT
    for place in range(count):
        term, rest = terms.order[place], terms.rest[place]
        number, reached = terms.numbers[term], terms.rest[0] - rest
        span = np.int64(postings.lists[number, START]), np.int64(postings.lists[number + 1, START])
        if size <= 2 * (span[1] - span[0]):  # so these passes over the candidates cost less than the list
            if is_first and size >= k and needed <= rest < reached:  # later blocks seldom raise it
                needed = _threshold(candidates, size, k, needed, reached)
            if rest < needed:
                size = _prune(candidates, size, needed - rest)
        if admits and rest >= needed:
            size = _add_to_all(postings, span, terms.weights[term], scale, candidates, size)
        elif size:
            _add_to_candidates(postings, span, terms.weights[term], scale, candidates, size)
    if size > 2 * k:
        needed = _threshold(candidates, size, k, needed, terms.rest[0])
    return _prune(candidates, size, needed)


@jit(allocates=False)
def _terms(postings: Postings, keys: Array, weights: Array, scale: float, terms: _Terms) -> int:
    """Fill and count `terms`. s rises with the count and falls with length / count, hence the bounds."""
    count = 0
    for word in range(keys.shape[0]):
        for edge in range(keys.shape[1]):
            number = find(postings, keys[word, edge]) if weights[word, edge] > _LEAST_WEIGHT else -1
            if number < 0:
                continue
            if count == 0 or terms.numbers[count - 1] != number:
                terms.numbers[count], terms.weights[count] = number, 0.0
                count += 1
            terms.weights[count - 1] += weights[word, edge]
    for term in range(count):
        row, following = postings.lists[terms.numbers[term]], postings.lists[terms.numbers[term] + 1]
        simd.prefetch(postings.items, row[START])
        simd.prefetch(postings.counts, row[START])
        peak = np.float64(max(row[PEAK], 1))
        terms.bounds[term] = terms.weights[term] * saturation(peak, peak * row[SPACING] * scale)
        terms.priorities[term], terms.order[term] = (following[START] - row[START]) / terms.bounds[term], term
    sort(terms.priorities[:count], terms.order[:count])
    terms.rest[count] = 0.0
    for place in range(count - 1, -1, -1):
        terms.rest[place] = terms.rest[place + 1] + terms.bounds[terms.order[place]]
    return count


@jit(allocates=False)
def _add_to_all(
    postings: Postings, span: _Span, weight: float, scale: float, candidates: _Candidates, size: int
) -> int:
    """Add a list to the scores, and count the candidates, which all its documents now are."""
    scores, items = candidates.scores, candidates.items
    for entry in range(np.uint64(span[0]), np.uint64(span[1])):
        item = postings.items[entry]
        items[np.uint64(size)] = item
        size += scores[item] == 0
        scores[item] += weight * saturation(postings.counts[entry], postings.lengths[item] * scale)
    return size


@jit(allocates=False)
def _add_to_candidates(
    postings: Postings, span: _Span, weight: float, scale: float, candidates: _Candidates, size: int
) -> None:
    """Neither way has a branch that depends on a posting, which would often be mispredicted."""
    scores, items, entries = candidates.scores, candidates.items, candidates.entries
    (first, stop), met = span, 0
    if size * _SEARCH_COST >= stop - first:
        for entry in range(np.uint64(first), np.uint64(stop)):
            entries[np.uint64(met)] = entry
            met += scores[postings.items[entry]] > 0
    else:
        _search(postings.items, span, items[:size], entries)
        for place in range(size):
            entry = entries[np.uint64(met)] = entries[place]
            met += postings.items[entry] == items[place]
    for entry in entries[:met]:
        item = postings.items[entry]
        scores[item] += weight * saturation(postings.counts[entry], postings.lengths[item] * scale)


@jit(inline=True, allocates=False)
def _search(ascending: Array, span: _Span, wanted: Array, entries: Array) -> None:
    """For each of `wanted`, the last entry that is no greater. All take each step together, so none waits."""
    for place in range(len(wanted)):
        entries[place] = span[0]
    left = span[1] - span[0]
    while left > 1:
        half = np.uint32(left >> 1)
        for place in range(len(wanted)):
            entries[place] += half * (ascending[entries[place] + half] <= wanted[place])
        left -= half


@jit(allocates=False)
def _prune(candidates: _Candidates, size: int, least: float) -> int:
    """Keep, and count, the allowed candidates whose score is at least `least`."""
    scores, items, allowed = candidates.scores, candidates.items, candidates.allowed
    kept = 0
    for item in items[:size]:
        keep = (scores[item] >= least) & allowed[item]
        scores[item] *= keep
        items[np.uint64(kept)] = item
        kept += keep
    return kept


@jit(allocates=False)
def _threshold(candidates: _Candidates, size: int, k: int, needed: float, highest: float) -> float:
    """A score that k candidates exceed, to within a bin of those up to `highest`; or else `needed`."""
    scores, items, allowed, histogram, _ = candidates
    for level in range(_BINS + 1):
        histogram[level] = 0
    scale = _BINS / highest
    for item in items[:size]:
        scaled = scores[item] * scale
        histogram[np.uint32(scaled if scaled < _BINS else _BINS)] += allowed[item]
    above = 0
    for level in range(_BINS, 0, -1):
        above += histogram[level]
        if above >= k:
            return max(needed, level / scale - _MARGIN)
    return needed
