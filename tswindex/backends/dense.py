"""Exact search that scans 64 bytes a row, refines the rows that may be near, and rechecks the few left."""

from collections.abc import Mapping

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..base.rows import Rows
from ..base.topk import Top
from ..measures import Array
from . import codes
from .blocks import stacked
from .codes import BLOCK, COARSE
from .searcher import Recheck, Searcher, Source
from .sketch import Fold, check_range, pieces, stored

_SMALL = 2**22
"""So many float64 values are always kept: in a small set, embedding the hits again is most of a query."""

_BATCH = 16
"""The queries that share a pass over memory."""


class DenseSearcher(Searcher):
    """Coarse and fine codes of each row's sketch, and the rows themselves if they are slow to compute."""

    @staticmethod
    def capacity(values: float) -> int:
        return 2**16

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        fold = Fold.fit(count, rows, points)
        width = len(fold.centre)
        keep = width and (count * width <= _SMALL or width <= 4 * points)
        padded = -(-count // BLOCK) * BLOCK
        sums, slacks = np.zeros((padded, COARSE)), np.zeros(padded)
        fine, fine_errors = np.empty((count, fold.size), np.uint16), np.empty(count)
        kept = []
        for span, piece in pieces(count, rows):
            sketches, slacks[span] = fold(piece)
            sums[span] = codes.coarsen(sketches)
            fine[span], fine_errors[span] = codes.fine_codes(sketches)
            if keep:
                kept.append(piece)
        lows, steps, grain = codes.coarse_ranges(sums[:count])
        coarse, excesses, errors = codes.coarse_codes(sums, slacks, lows, steps, grain)
        return fold.arrays() | {
            "lows": lows,
            "steps": steps,
            "grain": np.array([grain]),
            "coarse": codes.interleaved(coarse),
            "excesses": excesses,
            "errors": errors,
            "fine": fine,
            "fine_errors": fine_errors + slacks[:count],
            "rows": stacked(kept).dense() if keep else np.empty((0, 0)),
        }

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        blocks = -(-count // BLOCK)
        fine = stored(arrays, "fine", np.uint16, count, None)
        steps, grain = stored(arrays, "steps", np.int8, COARSE), stored(arrays, "grain", np.float64, 1)
        check_range("steps", steps, 1, 127)
        check_range("grain", grain, 2.0**-40, 2.0**120)
        self._fold = Fold(arrays, fine.shape[1])
        self._fine = fine, stored(arrays, "fine_errors", np.float64, count), self._fold.unit, grain.item()
        self._coarse = (
            stored(arrays, "coarse", np.uint8, blocks, BLOCK * COARSE),
            stored(arrays, "excesses", np.float32, blocks * BLOCK),
            stored(arrays, "errors", np.float32, blocks * BLOCK),
            stored(arrays, "lows", np.float64, COARSE),
            steps,
            grain.item(),
        )
        self._rows = stored(arrays, "rows", np.float64, None, None)
        if len(self._rows) not in (0, count):
            raise ValueError(f"{len(self._rows)} rows are kept, of {count}")

    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        sketches, slacks = self._fold(queries)
        if len(self._rows):
            kept = queries.dense(), self._rows
            _search_kept(self._coarse, self._fine, sketches, slacks, *kept, allowed, start, *top)
        elif len(slacks) <= _BATCH:
            self._search(sketches, slacks, allowed, top[0], recheck)
        else:
            for first in range(0, len(slacks), _BATCH):
                batch, own = slice(first, first + _BATCH), shifted(recheck, first, len(slacks))
                self._search(sketches[batch], slacks[batch], allowed, top[0][batch], own)

    def _search(
        self, sketches: Array, slacks: Array, allowed: Array, nearest: Array, recheck: Recheck
    ) -> None:
        """Recheck the most promising rows, which gives a limit; then all the others that are within it."""
        lower = codes.scan(self._coarse, sketches, slacks)
        for first_round in (True, False):
            *found, more = codes.refine(lower, self._fine, sketches, slacks, allowed, nearest, first_round)
            recheck(*found)
            if not more:
                return


def shifted(recheck: Recheck, first: int, queries: int) -> Recheck:
    """`recheck`, which takes so many `queries`, for a run of them from `first` on."""
    places = np.arange(-first, queries + 1 - first)
    return lambda offsets, items, bounds: recheck(offsets.take(places, mode="clip"), items, bounds)


@jit
def _search_kept(
    coarse: codes.Coarse,
    fine: codes.Fine,
    sketches: Array,
    slacks: Array,
    queries: Array,
    rows: Array,
    allowed: Array,
    start: int,
    distances: Array,
    positions: Array,
) -> None:
    """`DenseSearcher._search` in one call, with the exact distances taken from `rows`."""
    for query in range(len(queries)):
        sketch, slack, nearest = (
            sketches[query : query + 1],
            slacks[query : query + 1],
            distances[query : query + 1],
        )
        lower = codes.scan(coarse, sketch, slack)
        for turn in range(2):
            _, items, bounds, more = codes.refine(lower, fine, sketch, slack, allowed, nearest, turn == 0)
            _push_kept(queries[query], rows, items, bounds, start, distances[query], positions[query])
            if not more:
                break


@jit(allocates=False)
def _push_kept(
    query: Array, rows: Array, items: Array, bounds: Array, start: int, distances: Array, positions: Array
) -> None:
    for entry in range(len(items)):
        if bounds[entry] <= distances[0] * topk.SLACK:
            topk.push(distances, positions, dense_distance(query, rows[items[entry]]), start + items[entry])
