"""Exact ℓ1 search in sparse rows, by an inverted index. For values of one sign,

    ‖q − x‖₁ = ‖q‖₁ + ‖x‖₁ − 2 Σ min(q_c, x_c),

and only shared columns enter the sum. Values are rounded up to whole quantisation steps, which can only raise
it, so the result is a lower bound. It is short by at most two steps for each shared column.

A posting list holds the positive or the negative values of one column, as postings of 16 bits of row and 16
of value. A dense list has a byte for every row instead, in a unit of its `scale` steps, and postings only for
what exceeds 255 of those.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.rows import Fields, Rows
from ..measures import Array, offsets_of
from .inverted_scan import BLOCK, HUGE, MAX_BYTE, MAX_STEPS, InvertedIndex, float32_margin, scan
from .searcher import Candidates, Searcher, Source, check_range, stored

_DENSE = 1 / 12
"""The share of the rows above which a list is dense."""

_STEPS_A_VALUE, _BYTE_A_VALUE = 256, 64
"""How many steps the mean value of a typical row has, and the largest byte for the mean of a dense list."""


class InvertedSearcher(Searcher):
    """List i is for `keys[i]`: a column, plus `width` for its negative values. Dense lists come first."""

    has_tight_bounds = True

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        own = rows(0, count).sparse()
        sizes, totals, norms, largest = _statistics(own.offsets, own.columns, own.values, own.width)
        filled = norms > 0
        typical = np.median(norms[filled]) / np.diff(own.offsets)[filled].mean() if filled.any() else 1.0
        step = max(typical / _STEPS_A_VALUE, np.sort(largest)[count * 99 // 100] / MAX_STEPS, 1e-300)

        keys = np.flatnonzero(sizes != 0)
        is_dense = sizes[keys] > max(count, BLOCK) * _DENSE
        needed = totals[keys[is_dense]] / sizes[keys[is_dense]] / (step * _BYTE_A_VALUE)
        scales = (2 ** np.ceil(np.log2(needed.clip(1, 128)))).astype(np.uint8)
        keys = np.concatenate([keys[is_dense][scales.argsort(kind="stable")], keys[~is_dense]])
        numbers = sizes  # reused, since a vocabulary may be far wider than a small segment
        numbers[keys] = np.arange(len(keys))

        dense, maxima = np.zeros((len(scales), _padded(count)), np.uint8), np.zeros(len(keys), np.uint16)
        lists = _Lists(own.width, step, numbers, np.sort(scales), dense, maxima)
        lengths = np.zeros(len(keys), np.int64)
        _fill(own.offsets, own.columns, own.values, lists, lengths, np.empty(0, np.uint32))
        starts = offsets_of(lengths)
        postings = np.empty(starts[-1], np.uint32)
        _fill(own.offsets, own.columns, own.values, lists, starts[:-1].copy(), postings)
        padded_norms = np.full(_padded(count), np.inf, np.float32)
        padded_norms[:count] = np.minimum(norms, HUGE * step) / step
        return {
            "keys": keys.astype(np.int32),
            "starts": starts,
            "peaks": maxima,
            "postings": postings,
            "bytes": dense,
            "strides": lists.scales,
            "norms": padded_norms,
            "step": np.array([step]),
            "width": np.array([own.width]),
        }

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        keys, scales = stored(arrays, "keys", np.int32, None), stored(arrays, "strides", np.uint8, None)
        starts = stored(arrays, "starts", np.int64, len(keys) + 1)
        norms = stored(arrays, "norms", np.float32, _padded(count))
        step, width = stored(arrays, "step", np.float64, 1), stored(arrays, "width", np.int64, 1)
        check_range("step", step, 1e-300, 1e308)
        check_range("width", width, 0, 2**30)
        check_range("keys", keys, 0, 2 * width.item() - 1)
        check_range("strides", scales, 1, MAX_BYTE)
        if count > MAX_STEPS + 1 or len(scales) > len(keys) or starts[0] or (starts[:-1] > starts[1:]).any():
            raise ValueError(f"the array 'starts' does not divide postings for {count} rows among the lists")
        numbers = np.full(keys.max(initial=0) + 1, -1, np.int32)
        numbers[keys] = np.arange(len(keys))
        margin = float32_margin(scales)
        index = InvertedIndex(
            width=width.item(),
            step=step.item(),
            numbers=numbers,
            starts=starts,
            postings=stored(arrays, "postings", np.uint32, starts[-1]),
            maxima=stored(arrays, "peaks", np.uint16, len(keys)),
            dense=stored(arrays, "bytes", np.uint8, len(scales), len(norms)),
            scales=scales,
            margin=margin,
            norms=norms * np.float32(1 - margin),
        )
        self.fields: Fields = tuple(index)

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        own = queries.sparse()
        yield Candidates(*scan(self.fields, own.offsets, own.columns, own.values, allowed, k, thresholds))


def _padded(count: int) -> int:
    """An odd number of blocks, so that the bytes of different lists do not fight for one cache set."""
    return (-(-count // BLOCK) | 1) * BLOCK


@jit
def _statistics(offsets: Array, columns: Array, values: Array, width: int) -> tuple[Array, ...]:
    """How many rows have each key, and their sum; and each row's norm and largest value."""
    sizes, totals = np.zeros(2 * width, np.int32), np.zeros(2 * width)
    norms, largest = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    for row in range(len(norms)):
        norm = maximum = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            key, value = columns[entry] + width * (values[entry] < 0), abs(values[entry])
            sizes[key] += 1
            totals[key] += value
            norm, maximum = norm + value, max(maximum, value)
        norms[row], largest[row] = norm, maximum
    return sizes, totals, norms, largest


class _Lists(NamedTuple):
    """Those fields of an `InvertedIndex` that come before its postings."""

    width: int
    step: float
    numbers: Array
    scales: Array
    dense: Array
    maxima: Array


@jit
def _fill(offsets: Array, columns: Array, values: Array, lists: _Lists, ends: Array, postings: Array) -> None:
    """Write each list's bytes and maximum, and its `postings` from `ends` on; with none, only count those."""
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            own = lists.numbers[columns[entry] + lists.width * (values[entry] < 0)]
            steps = int(min(np.ceil(abs(values[entry]) * (1 / lists.step)), MAX_STEPS))
            lists.maxima[own] = max(lists.maxima[own], steps)
            if own < len(lists.scales):
                lists.dense[own, row] = min(np.ceil(steps / lists.scales[own]), MAX_BYTE)
                steps -= MAX_BYTE * int(np.int64(lists.scales[own]))
            if steps > 0:
                if len(postings):
                    postings[ends[own]] = steps << 16 | row
                ends[own] += 1
