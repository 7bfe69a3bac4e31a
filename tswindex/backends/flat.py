"""FAISS's exact scan over sketches, and the way to call FAISS."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from ..base.rounding import SLACK, float32_error
from ..base.rows import Rows
from ..measures import Array
from .searcher import Candidates, Searcher, Source, check_range, stored
from .sketch import HUGE, Sketcher, chunks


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


def sketched(count: int, rows: Source, sketcher: Sketcher) -> tuple[Array, Array]:
    """The sketches of all the rows, and their errors."""
    sketches, errors = np.empty((count, sketcher.size), np.float32), np.empty(count)
    for span, chunk in chunks(count, rows):
        sketches[span], errors[span] = sketcher(chunk)
    return sketches, errors


class FlatSearcher(Searcher):
    """Exact: FAISS finds the distance to every sketch, and the rows left in doubt are candidates.

    A row's error is at most the query's plus `SKETCH_ERROR` of their distance, so for sketches of n buckets

        ‖q − x‖₁ ≥ unit · (1 − γ(n + 3)) · (FAISS's float32 distance − 2 · error q).
    """

    @staticmethod
    def capacity(values: float) -> int:
        return 2**20

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        sketcher = Sketcher.fit(count, rows, points)
        return sketcher.arrays | {"sketches": sketched(count, rows, sketcher)[0]}

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        self._sketches = stored(arrays, "sketches", np.float32, count, None)
        check_range("sketches", self._sketches, -HUGE, HUGE)
        self._sketcher = Sketcher(arrays, self._sketches.shape[1])
        self._scale = self._sketcher.unit * (1 - float32_error(self._sketcher.size + 3))

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        return self._scan(*self._sketcher(queries), np.arange(len(queries)), allowed, k, thresholds)

    def _bounds(self, gaps: Array, errors: Array) -> Array:
        """From FAISS's distances, with a line for each query, and the errors of the queries' sketches."""
        return (gaps - 2 * errors[:, None]) * self._scale

    def _scan(
        self, sketches: Array, errors: Array, queries: Array, allowed: Array, k: int, thresholds: Array
    ) -> Iterator[Candidates]:
        """For some `queries`, the most promising rows, then all within the threshold that those give."""
        faiss, rows = library(), np.flatnonzero(allowed)
        few, first_round = 4 * len(rows) < len(allowed), min(2 * k, len(rows))
        scanned = self._sketches[rows] if few else self._sketches
        for query in queries.tolist() if len(rows) else ():
            gaps = serially(faiss.pairwise_distances, sketches[query, None], scanned, faiss.METRIC_L1)
            bounds = self._bounds(gaps if few else gaps.take(rows, axis=1), errors[query, None])[0]
            chosen = bounds.argpartition(first_round - 1)[:first_round]
            for _ in range(2):
                chosen = chosen[bounds[chosen].argsort()]
                yield Candidates(np.full(len(chosen), query), rows[chosen], bounds[chosen])
                within = bounds <= thresholds[query] * SLACK
                within[chosen] = False
                chosen = np.flatnonzero(within)
