"""FAISS's exact scan over sketches, and the way to call FAISS."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from ..base import topk
from ..base.rows import Rows
from ..base.topk import Top
from ..measures import Array
from .dense import shifted
from .searcher import Recheck, Searcher, Source
from .sketch import HUGE, Fold, check_range, pieces, stored


@cache
def library() -> Any:
    import faiss

    return faiss


def serially(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call FAISS without OpenMP's threads, on which a forked child hangs. The setting is per thread."""
    faiss = library()
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return function(*args, **options)
    finally:
        faiss.omp_set_num_threads(threads)


def sketched(count: int, rows: Source, fold: Fold) -> tuple[Array, Array]:
    """The sketches and slacks of all the rows."""
    sketches, slacks = np.empty((count, fold.size), np.float32), np.empty(count)
    for span, piece in pieces(count, rows):
        sketches[span], slacks[span] = fold(piece)
    return sketches, slacks


class FlatSearcher(Searcher):
    """Exact: FAISS finds the distance to every sketch, and the rows left in doubt are rechecked."""

    @staticmethod
    def capacity(values: float) -> int:
        return 2**20

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        fold = Fold.fit(count, rows, points)
        return fold.arrays() | {"sketches": sketched(count, rows, fold)[0]}

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        self._sketches = stored(arrays, "sketches", np.float32, count, None)
        check_range("sketches", self._sketches, -HUGE, HUGE)
        self._fold = Fold(arrays, self._sketches.shape[1])
        # A row's slack is at most the query's and 2⁻²³ of their distance; a float32 sum loses 2⁻²⁴ a term.
        self._scale = self._fold.unit * (1 - self._fold.size * 2.0**-23)

    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        self._scan(*self._fold(queries), np.arange(len(queries)), allowed, top[0], recheck)

    def _scan(
        self, sketches: Array, slacks: Array, queries: Array, allowed: Array, nearest: Array, recheck: Recheck
    ) -> None:
        """For some `queries`, recheck the most promising rows, then all within the limit that they give."""
        faiss, rows = library(), np.flatnonzero(allowed)
        few, most = 4 * len(rows) < len(allowed), min(2 * nearest.shape[1], len(rows))
        scanned = self._sketches[rows] if few else self._sketches
        for query in queries.tolist() if most else ():
            gaps = serially(faiss.pairwise_distances, sketches[query, None], scanned, faiss.METRIC_L1)[0]
            bounds = ((gaps if few else gaps[rows]) - 2 * slacks[query, None]) * self._scale
            chosen = bounds.argpartition(most - 1)[:most]
            for _ in range(2):
                chosen = chosen[bounds[chosen].argsort()]
                shifted(recheck, query, len(slacks))(np.array([0, len(chosen)]), rows[chosen], bounds[chosen])
                bounds[chosen] = np.nan
                chosen = np.flatnonzero(bounds <= nearest[query, 0] * topk.SLACK)
