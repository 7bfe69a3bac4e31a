"""The Euclidean distance between rows of a vocabulary of vectors: the words of texts, or histograms' bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...measures import Array, Measures
from ..bounds.cloud_dual import CLOUD_DUAL
from ..bounds.coarse_dual import COARSE_DUAL
from ..bounds.rwmd import RWMD
from ..bounds.sliced import SLICED
from ..bounds.table_dual import TABLE_DUAL
from ..costs import check_order
from ..metric import ONLY_ITEM, PairBound, Query, Scan, SegmentView
from ..quantised.columns import merge
from ..vectors import NO_IDS, VectorMeasures
from .euclidean import LARGE_QUERY, EuclideanMetric

_FEW_AXES = 8


class VocabularyMetric(EuclideanMetric):
    """A point is a row of `vectors`. Row `len(vectors) + i`, which no stored item has, is `extra[i]`.

    `shared` keeps the codes of the vectors. Give the same dict for as long as `vectors` only gains rows.
    """

    def __init__(
        self, vectors: Array, extra: Array | None = None, shared: dict[str, Any] | None = None
    ) -> None:
        self.vectors, self.extra = vectors, extra
        self.shared = {} if shared is None else shared

    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        check_order(query.order)
        axes = self.vectors.shape[1]
        if axes > _FEW_AXES:
            return RWMD, TABLE_DUAL
        if axes == 1:
            return (SLICED,)
        if len(query.measure.weights) >= LARGE_QUERY:
            return SLICED, CLOUD_DUAL, COARSE_DUAL
        return SLICED, RWMD, TABLE_DUAL

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        """Unlike a stored item, `b` may have `extra` rows."""
        return float(self._solve(Query(self, a, float(order)), b, self._gathered(b), ONLY_ITEM, np.inf)[0])

    def warm_up(self, measure: Measures) -> None:
        super().warm_up(measure)
        no_levels = np.empty((0, 0), np.uint8)
        merge(no_levels, NO_IDS, NO_IDS, no_levels)

    def coordinates(self, measures: Measures) -> Measures:
        points = self._gathered(measures).vectors.astype(np.float64, copy=False)
        return Measures(points, measures.weights, measures.offsets)

    def of_query(self, query: Query) -> VectorMeasures:
        if "vectors" not in query.prepared:
            query.prepared["vectors"] = self._gathered(query.measure)
        return query.prepared["vectors"]

    def of_stored(self, measures: Measures) -> VectorMeasures:
        return VectorMeasures(measures.points, measures.weights, measures.offsets, self.vectors, True)

    def numbered(self, segment: SegmentView) -> tuple[VectorMeasures, dict[str, Any]]:
        return self.of_stored(segment.measures), self.shared

    def _gathered(self, measures: Measures) -> VectorMeasures:
        """With a copy of the vector of each point. Only a batch of one item may have `extra` rows."""
        ids, known = measures.points, len(self.vectors)
        if self.extra is None or ids[-1] < known:
            vectors = self.vectors.take(ids, axis=0)
        else:
            split = ids.searchsorted(known)
            vectors = self.extra.take(ids[split:] - known, axis=0)
            if split:
                vectors = np.concatenate([self.vectors.take(ids[:split], axis=0), vectors])
        return VectorMeasures(ids, measures.weights, measures.offsets, vectors, False)
