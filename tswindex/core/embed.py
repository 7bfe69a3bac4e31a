"""Items as rows of a scipy matrix."""

from typing import Any

from scipy.sparse import csr_array, vstack

from ..base.progress import tracked
from ..base.rows import SparseRows
from ..base.threads import parallel_map
from ..spaces.space import Batch
from ..spaces.weighted import OpenVocabularySpace
from .groups import has_group
from .ingestion import Chunk, chunks, size_of
from .state import State


def embedded(state: State, items: Any) -> csr_array:
    embedding = state.grown()
    groups: set[int] = set()

    def embed(chunk: Chunk) -> csr_array:
        batch = chunk.read(state.space, state.domain)
        own = embedding.groups(batch.measures)
        groups.update([0][: chunk.size] if own is None else own.tolist())
        rows = _rows(state, batch)
        offsets = rows.offsets.astype(rows.columns.dtype) if rows.offsets[-1] < 2**31 else rows.offsets
        block = csr_array((rows.values, rows.columns, offsets), shape=(len(rows), rows.width))
        block.sum_duplicates()
        return block

    found = parallel_map(embed, chunks(state.space, items))
    blocks = list(tracked(found, "Embedding", "items", size_of(items), size_of)) or [embed(Chunk(0, [], 0))]
    if len(groups) > 1 or (state.segments and not all(has_group(state.segments, group) for group in groups)):
        raise ValueError(
            "these diagrams differ from each other, or from all the stored ones, in their counts of infinite "
            "points, so no rows can give their distance; drop or cap those points with Diagrams(infinite=...)"
        )
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize(block.shape[0], width)
    return vstack(blocks, format="csr")


def most_columns(state: State) -> int:
    """The greatest width that `embedded` can give."""
    return _rows(state, state.space.widest(state.domain)).width


def _rows(state: State, batch: Batch) -> SparseRows:
    """A word that is not stored has the same column in every call, whatever other words come with it."""
    rows = state.covering(batch.domain).rows(batch.measures).sparse()
    if isinstance(state.space, OpenVocabularySpace):
        columns, count = state.space.extra_columns(batch.domain)
        known = rows.width - len(columns)
        unseen = rows.columns >= known
        rows.columns[unseen] = known + columns[rows.columns[unseen] - known]
        rows.width = known + count
    return rows
