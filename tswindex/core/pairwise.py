"""Distance matrices, from the items `a`, or the stored ones if it is None, to `b`, or to themselves."""

from typing import Any, cast

import numpy as np

from ..backends.blocks import stacked
from ..backends.matrix import l1_matrix
from ..base.rows import Rows
from ..domains import Domain, OpenVocabulary, extra_vectors
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..spaces.space import Batch
from .many_rows import all_rows
from .segment import LiveSegment
from .state import State
from .wasserstein_search import wasserstein_matrix

MAX_DISTANCES = 2_500_000_000
"""The most entries in a matrix: 50,000 items squared, or 20 GB."""


def tsw_matrix(state: State, a: Any, b: Any) -> Array:
    first, second, domain = _read(state, a, b, state.domain)
    if not len(first) * len(second):
        return np.empty((len(first), len(second)))
    embedding = state.covering(domain)
    if a is None and embedding.has_slow_rows:
        rows = stacked([_stored_rows(embedding, live) for live in state.segments])
    else:
        rows = all_rows(embedding, first)
    matrix = l1_matrix(rows, None if b is None else all_rows(embedding, second), None)
    down, across = embedding.groups(first), embedding.groups(second)
    if down is not None or across is not None:
        for row, group in zip(matrix, np.zeros(len(first), np.int64) if down is None else down, strict=True):
            np.copyto(row, np.inf, where=group != (0 if across is None else across))
    return matrix


def exact_matrix(state: State, a: Any, b: Any, order: float) -> Array:
    """Exact search takes words that are not stored only from its queries, never from the other side."""
    space = state.space
    first, second, domain = _read(state, a, b, state.domain)
    if not len(first) * len(second):
        return np.empty((len(first), len(second)))
    if a is None:  # so `b` are the queries
        matrix = wasserstein_matrix(space.metric(domain), order, second, first)
        return matrix if b is None else matrix.T
    if extra_vectors(domain) is not None:  # so the items get a vocabulary of their own
        first, second, domain = _read(state, a, b, space.empty_domain())
        domain = cast(OpenVocabulary, domain).kept()
    return wasserstein_matrix(space.metric(domain), order, first, second)


def _read(state: State, a: Any, b: Any, domain: Domain) -> tuple[Measures, Measures, Domain]:
    first = Batch(state.measures(), domain) if a is None else state.space.read(a, domain)
    second = first if b is None else state.space.read(b, first.domain)
    n, m = len(first.measures), len(second.measures)
    if n * m > MAX_DISTANCES:
        raise ValueError(
            f"a {n:,} × {m:,} matrix takes {n * m * 8e-9:,.0f} GB; the limit is {MAX_DISTANCES:,} distances."
            " Ask for some rows at a time, or use NeighborsTransformer or NystroemTransformer"
        )
    return first.measures, second.measures, second.domain


def _stored_rows(embedding: Embedding, live: LiveSegment) -> Rows:
    kept = live.segment.rows
    return all_rows(embedding, live.measures()) if kept is None else kept.take(live.alive.nonzero()[0])
