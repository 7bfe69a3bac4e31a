"""Search among clouds of high dimension, where projections prove little and a cost matrix is dear.

The points of a pool are taken as a vocabulary in which each word occurs once, so that the bounds from int8
codes serve clouds too.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...measures import Array, Measures
from ..metric import Pool, Probe
from ..metrics.vocabulary import VocabularyMetric


def summarise(measures: Measures) -> dict[str, Any]:
    """The pool as words, what `VocabularyMetric` derives from those, and a place for their codes."""
    words = _as_words(measures, 0)
    return {"words": words, "summary": VocabularyMetric(measures.points).summarise(words), "shared": {}}


def _as_words(measures: Measures, first: int) -> Measures:
    return replace(measures, points=np.arange(first, first + len(measures.weights), dtype=np.int32))


class CodedProbe(Probe):
    """Leaves a pool that has no summary, as when only some candidates are asked for, to the `plain` probe."""

    def __init__(self, query: Measures, order: float, plain: Probe) -> None:
        self._query, self._order, self._plain = query, order, plain
        self._latest: tuple[Measures, Probe] | None = None

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        probe, words = self._on_words(pool)
        return probe.scan(words, limit)

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        if not pool.summary:
            return self._plain.settle(pool, items, bounds, top, counts)
        (probe, words), own = self._on_words(pool), np.zeros(len(VocabularyMetric.stages), np.int64)
        probe.settle(words, items, bounds, top, own)
        counts += own[0], own[1:-2].sum(), *own[-2:]

    def _on_words(self, pool: Pool) -> tuple[Probe, Pool]:
        kept: Any = pool.summary
        if self._latest is None or self._latest[0] is not pool.measures:
            ground = VocabularyMetric(pool.measures.points, self._query.points, kept["shared"])
            query = _as_words(self._query, len(pool.measures.weights))
            self._latest = pool.measures, ground.probe(query, self._order)
        return self._latest[1], replace(pool, measures=kept["words"], summary=kept["summary"])
