"""Exact search that scans 64 bytes a row, and refines the bounds of the rows that may be near.

It takes two rounds. The distances of the most promising rows give a threshold, and then come all the others
that are within it.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..base.rounding import float32_error
from ..base.rows import Fields, Rows
from ..measures import Array
from . import codes
from .blocks import stacked
from .buckets import COARSE
from .codes import BLOCK, Codes
from .searcher import Candidates, Searcher, Source, check_range, stored
from .sketch import Sketcher, chunks, sketch_dense

_SMALL = 2**22
"""So many float64 values are always kept: in a small set, embedding the hits again is most of a query."""

_BATCH = 16
"""So many queries have their coarse bounds in memory at a time."""


class DenseSearcher(Searcher):
    """Coarse and fine codes of each row's sketch, and the rows themselves if they are slow to compute."""

    @staticmethod
    def capacity(values: float) -> int:
        return 2**16

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        rows = lru_cache(1)(rows)  # the sample of a small segment is all of it
        sketcher = Sketcher.fit(count, rows, points)
        width, padded = len(sketcher.arrays["centre"]), -(-count // BLOCK) * BLOCK
        keep = width and (count * width <= _SMALL or width <= 4 * points)
        sums, sketch_errors = np.zeros((padded, COARSE)), np.zeros(padded)
        fine, fine_errors = np.empty((count, sketcher.size), np.uint16), np.empty(count)
        kept = []
        for span, chunk in chunks(count, rows):
            sketches, sketch_errors[span] = sketcher(chunk)
            sums[span] = codes.coarse_sums(sketches)
            fine[span], fine_errors[span] = codes.fine_codes(sketches)
            if keep:
                kept.append(chunk)
        quantiser = codes.quantiser_for(sums[:count])
        coarse, excesses, errors = codes.coarse_codes(quantiser, sums, sketch_errors)
        return sketcher.arrays | {
            "lows": quantiser.lows,
            "steps": quantiser.steps,
            "grain": np.array([quantiser.base_step]),
            "coarse": codes.interleaved(coarse),
            "excesses": excesses,
            "errors": errors,
            "fine": fine,
            "fine_errors": fine_errors + sketch_errors[:count],
            "rows": stacked(kept).dense() if keep else np.empty((0, 0)),
        }

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        blocks, fine = -(-count // BLOCK), stored(arrays, "fine", np.uint16, count, None)
        steps, base_step = stored(arrays, "steps", np.int8, COARSE), stored(arrays, "grain", np.float64, 1)
        check_range("steps", steps, 1, np.iinfo(np.int8).max)
        check_range("grain", base_step, 1e-12, 1e36)
        self._sketcher = Sketcher(arrays, fine.shape[1])
        own = Codes(
            lows=stored(arrays, "lows", np.float64, COARSE),
            steps=steps,
            base_step=base_step.item(),
            coarse=stored(arrays, "coarse", np.uint8, blocks, BLOCK * COARSE),
            excesses=stored(arrays, "excesses", np.float32, blocks * BLOCK),
            errors=stored(arrays, "errors", np.float32, blocks * BLOCK),
            fine=fine,
            fine_errors=stored(arrays, "fine_errors", np.float64, count),
            fine_share=1 - float32_error(fine.shape[1] // 16 + 5),  # a lane's sum, and that of 16 lanes
            unit=self._sketcher.unit,
        )
        self._codes: Fields = tuple(own)
        self._rows = stored(arrays, "rows", np.float64, None, None)
        if len(self._rows) not in (0, count * self._sketcher.dense):
            raise ValueError(f"{len(self._rows)} rows are kept, of {count}")

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        if len(self._rows):
            yield Candidates(
                *_nearest(
                    self._codes, self._sketcher.fields, self._rows, queries.dense(), allowed, k, thresholds
                ),
                True,
            )
            return
        sketches, errors = self._sketcher(queries)
        for first in range(0, len(errors), _BATCH):
            own = slice(first, first + _BATCH)
            lower = codes.coarse_bounds(self._codes, sketches[own], errors[own])
            for most in (k, 0):
                asking, items, bounds, more = codes.refine(
                    self._codes, lower, sketches[own], errors[own], allowed, most, thresholds[own]
                )
                yield Candidates(asking + first if first else asking, items, bounds)
                if not more:
                    break


def without_rows(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of a `DenseSearcher` as they would be if its rows were too many to keep."""
    return {**arrays, "rows": np.empty((0, 0))}


@jit
def _nearest(
    stored: Fields, buckets: Fields, rows: Array, queries: Array, allowed: Array, k: int, thresholds: Array
) -> tuple[Array, Array, Array]:
    """Both rounds at once, with the kept `rows` as a last and exact bound: `Candidates` of the k least."""
    room, found = len(queries) * min(k, len(rows)), 0
    asking, items, distances = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    for query in range(len(queries)):
        sketch, error = sketch_dense(buckets, queries[query : query + 1])
        lower = codes.coarse_bounds(stored, sketch, error)
        heaps = topk.empty(1, min(k, len(rows)), thresholds[query])
        own, least, at = queries[query], heaps[0][0], heaps[1][0]
        for most in (k, 0):
            _, near, bounds, more = codes.refine(stored, lower, sketch, error, allowed, most, least)
            _push_distances(own, rows, near, bounds, least, at)
            if not more:
                break
        for entry, row in enumerate(at):
            if row != topk.NONE:
                asking[found], items[found], distances[found] = query, row, least[entry]
                found += 1
    return asking[:found], items[:found], distances[:found]


@jit(allocates=False)
def _push_distances(query: Array, rows: Array, items: Array, bounds: Array, least: Array, at: Array) -> None:
    for entry, row in enumerate(items):
        if bounds[entry] <= least[0] * topk.SLACK:
            topk.push(least, at, dense_distance(query, rows[row]), row)
