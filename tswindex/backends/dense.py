"""Exact search that scans 64 bytes a row, and refines the bounds of the rows that may be near.

It takes two rounds. The distances of the most promising rows give a threshold, and then come all the others
that are within it.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from ..base.rounding import float32_error
from ..base.rows import Fields, Rows
from ..measures import Array
from . import codes
from .blocks import stacked
from .buckets import COARSE
from .codes import BLOCK, Codes
from .searcher import Candidates, Searcher, Source, check_range, stored
from .sketch import Sketcher, chunks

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
        rows = stored(arrays, "rows", np.float64, None, None)
        if len(rows) not in (0, count * self._sketcher.dense):
            raise ValueError(f"{len(rows)} rows are kept, of {count}")
        self.kept = (self._codes, self._sketcher.fields, rows) if len(rows) else None
        """Its codes, its buckets and its whole rows, if it has those. They are all that a search needs."""

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        sketches, errors = self._sketcher(queries)
        for first in range(0, len(errors), _BATCH):
            own = slice(first, first + _BATCH)
            batch, limits = (sketches[own], errors[own]), thresholds[own]
            lower = codes.coarse_bounds(self._codes, *batch)
            for most in (k, 0):
                asking, items, bounds, more = codes.refine(self._codes, lower, *batch, allowed, most, limits)
                yield Candidates(asking + first if first else asking, items, bounds)
                if not more:
                    break


def without_rows(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of a `DenseSearcher` as they would be if its rows were too many to keep."""
    return {**arrays, "rows": np.empty((0, 0))}
