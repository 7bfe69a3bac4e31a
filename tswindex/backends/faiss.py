"""FAISS's IVF and HNSW searches over sketches. The rows that they find are rechecked exactly.

Only plain arrays are stored. FAISS's objects are put together from them after every number that it indexes
with is checked, so its own file reader is never used.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from ..base.jit import jit
from ..base.rows import Rows
from ..base.threads import in_this_thread
from ..base.topk import Top
from ..measures import Array, offsets_of
from .flat import FlatSearcher, library, serially, sketched
from .searcher import Recheck, Source
from .sketch import HUGE, ROUNDING, Fold, check_range, stored

_LINKS = 16
"""HNSW's M: a row has so many links on each upper level, and twice as many on the lowest."""

_ADDED = 4096
"""Rows join a graph this many at a time, so that an abandoned build stops soon."""

_SCANNED = 32
"""A flat scan reads about so many sketches in the time that an approximate search takes for a candidate."""


class _Approximate(FlatSearcher):
    """Rechecks the candidates of a FAISS index. If too few are allowed it asks for more, and at last scans.

    FAISS gets each sketch once, since copies trap a walk on a graph. `copies[row]` is the next one, or 0.

    Much of a sparse row cancels in its sketch, which would bring long items near to every query. So what
    cancelled goes in the last bucket, where queries have 0. That ranks far better, but is no lower bound.
    """

    exact = False

    @classmethod
    def build(cls, count: int, rows: Source, points: float) -> dict[str, Array]:
        fold = Fold.fit(count, rows, points, 128)
        sketches, slacks = sketched(count, rows, fold)
        hashes = np.fromiter(map(xxh3_64_intdigest, sketches), np.uint64, count)
        if not fold.dense:
            lengths = np.array([np.abs(sketch).sum() for sketch in sketches])
            sketches[:, -1] = (slacks / ROUNDING - lengths).clip(0, HUGE)
        order, copies = hashes.argsort(kind="stable"), np.zeros(count, np.int64)
        copies[order[:-1]] = order[1:] * (np.diff(hashes[order]) == 0)
        return (
            fold.arrays()
            | {"sketches": sketches, "copies": copies}
            | cls._learn(_distinct(sketches, copies)[1])
        )

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        super().__init__(arrays, count)
        self._scale *= self._fold.dense
        self._copies = stored(arrays, "copies", np.int64, count)
        check_range("copies", self._copies, 0, count - 1)
        later = self._copies[self._copies > np.arange(count)]
        self._firsts, distinct = _distinct(self._sketches, self._copies)
        if not np.count_nonzero(self._copies) == len(later) == count - len(distinct):
            raise ValueError("the array 'copies' must lead from each row to a later one of its own")
        self._index = self._assemble(arrays, distinct)

    @staticmethod
    @abstractmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        """The arrays of an index of `sketches`."""

    @staticmethod
    @abstractmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        """The FAISS index of those arrays."""

    @staticmethod
    @abstractmethod
    def _parameters(reach: int, k: int) -> Any:
        """FAISS's settings for a search for `reach` candidates."""

    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        sketches, slacks = self._fold(queries)
        k, rows = top[0].shape[1], len(allowed)
        reach = max(k, math.ceil(min(effort * _usual(k) * (1 if self._fold.dense else 4), rows)))
        enough, waiting, asked = max(k, reach * 2 // 3), np.arange(len(slacks)), sketches
        while reach * _SCANNED < rows:
            gaps, found = serially(self._index.search, asked, reach, params=self._parameters(reach, k))
            offsets, items, bounds, waiting = _candidates(
                gaps, found, waiting, slacks, self._scale, self._firsts, self._copies, allowed, k, enough
            )
            recheck(offsets, items, bounds)
            if not len(waiting):
                return
            rows, asked = int(np.count_nonzero(allowed)), sketches[waiting]
            reach = max(3 * reach, 2 * enough * len(allowed) // max(rows, 1))
        self._scan(sketches, slacks, waiting, allowed, top[0], recheck)


def _usual(k: int) -> int:
    """The candidates for k hits at an effort of 1. The rough sketches of sparse rows need more."""
    return 3 * k + 10


def _distinct(sketches: Array, copies: Array) -> tuple[Array, Array]:
    """The rows that are not a copy of an earlier one, and their sketches."""
    first = np.ones(len(copies), bool)
    first[copies[copies > 0]] = False
    return np.flatnonzero(first), sketches if first.all() else sketches[first]


@jit
def _candidates(
    gaps: Array,
    found: Array,
    queries: Array,
    slacks: Array,
    scale: float,
    firsts: Array,
    copies: Array,
    allowed: Array,
    k: int,
    enough: int,
) -> tuple[Array, Array, Array, Array]:
    """A `Recheck`'s arguments for the `queries` that found `enough` allowed rows, and the other queries."""
    room = 2 * found.size + k * len(queries)
    offsets, items, bounds = np.zeros(len(slacks) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    waiting, short, kept = np.empty(len(queries), np.int64), 0, 0
    for place, query in enumerate(queries):
        before = kept
        for entry, sketch in enumerate(found[place]):
            if sketch < 0 or kept - before > 2 * found.shape[1]:
                break
            row, full = firsts[sketch], kept + k
            while kept < full:
                items[kept], bounds[kept] = row, (gaps[place, entry] - 2 * slacks[query]) * scale
                kept += allowed[row]
                row = copies[row]
                if not row:
                    break
        if kept - before < enough:
            waiting[short], short, kept = query, short + 1, before
        offsets[query + 1] = kept - before
    for query in range(len(slacks)):
        offsets[query + 1] += offsets[query]
    return offsets, items[:kept], bounds[:kept], waiting[:short]


class IvfSearcher(_Approximate):
    """2√n lists by k-means, of which a query scans those with the nearest centroids."""

    @staticmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        lists = min(len(sketches), 2 * math.isqrt(len(sketches)))
        means = library().Kmeans(
            sketches.shape[1], lists, niter=8, min_points_per_centroid=1, max_points_per_centroid=48
        )
        serially(means.train, sketches)
        return {"centroids": means.centroids, "lists": serially(means.assign, sketches)[1]}

    @staticmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        faiss, (count, size) = library(), sketches.shape
        centroids = stored(arrays, "centroids", np.float32, None, size)
        lists = stored(arrays, "lists", np.int64, count)
        check_range("centroids", centroids, -2 * HUGE, 2 * HUGE)
        check_range("lists", lists, 0, len(centroids) - 1)
        quantizer = faiss.IndexFlatL2(size)
        quantizer.add(centroids)
        index = faiss.IndexIVFFlat(quantizer, size, len(centroids), faiss.METRIC_L1)
        serially(index.add_core, count, faiss.swig_ptr(sketches), None, faiss.swig_ptr(lists))
        return index

    @staticmethod
    @lru_cache(64)
    def _parameters(reach: int, k: int) -> Any:
        return library().SearchParametersIVF(nprobe=math.ceil(18 * (reach / _usual(k)) ** 1.5))


class HnswSearcher(_Approximate):
    """A graph of near rows, in levels, that a query walks."""

    @staticmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        faiss = library()
        index = faiss.IndexHNSWFlat(sketches.shape[1], _LINKS, faiss.METRIC_L1)
        for start in range(0, len(sketches), _ADDED):
            in_this_thread(serially, index.add, sketches[start : start + _ADDED])
        return {
            "levels": faiss.vector_to_array(index.hnsw.levels),
            "links": faiss.vector_to_array(index.hnsw.neighbors),
            "entry": np.array([index.hnsw.entry_point]),
        }

    @staticmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        faiss, (count, size) = library(), sketches.shape
        index = faiss.IndexHNSWFlat(size, _LINKS, faiss.METRIC_L1)
        graph = index.hnsw
        firsts = faiss.vector_to_array(graph.cum_nneighbor_per_level)
        levels, entry = stored(arrays, "levels", np.int32, count), stored(arrays, "entry", np.int64, 1)
        check_range("levels", levels, 1, len(firsts) - 1)
        check_range("entry", entry, 0, count - 1)
        offsets = offsets_of(firsts[levels])
        links = stored(arrays, "links", np.int32, int(offsets[-1]))
        check_range("links", links, -1, count - 1)
        for level in range(1, levels.max()):
            linked = links[offsets[:-1][levels > level, None] + np.arange(*firsts[level : level + 2])]
            if (levels[linked[linked >= 0]] <= level).any():
                raise ValueError(f"the array 'links' leads on level {level} to a row that is not on it")
        faiss.copy_array_to_vector(levels, graph.levels)
        faiss.copy_array_to_vector(offsets.astype(np.uint64), graph.offsets)
        faiss.copy_array_to_vector(links, graph.neighbors)
        graph.entry_point, graph.max_level = int(entry[0]), int(levels[entry[0]]) - 1
        index.storage.add(sketches)
        index.ntotal = count
        return index

    @staticmethod
    @lru_cache(64)
    def _parameters(reach: int, k: int) -> Any:
        return library().SearchParametersHNSW(efSearch=reach)
