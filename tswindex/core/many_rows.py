"""The rows of many measures, made a block at a time on all threads."""

from ..backends.blocks import stacked
from ..base.rows import Rows
from ..base.threads import parallel_map
from ..embedding.embedding import Embedding
from ..measures import Measures

_POINTS_A_BLOCK, _NUMBERS_A_BLOCK = 50_000, 2**20
"""About this many points are embedded at a time, or fewer with this many coordinates."""


def all_rows(embedding: Embedding, measures: Measures) -> Rows:
    blocks = max(len(measures.weights) / _POINTS_A_BLOCK, measures.points.size / _NUMBERS_A_BLOCK, 1)
    step = int(len(measures) / blocks) + 1
    starts = range(0, len(measures), step)
    return stacked(list(parallel_map(lambda at: embedding.rows(measures.span(at, at + step)), starts)))
