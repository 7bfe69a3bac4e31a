"""Distance matrices, between any items or against the stored ones."""

from typing import Any, cast

import numpy as np

from ..backends.blocks import stacked
from ..backends.matrix import l1_matrix
from ..base.rows import Rows
from ..base.threads import off_main_thread, parallel_map, thread_limit
from ..domains import Domain, OpenVocabulary, extra_vectors
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..spaces.space import Batch
from .ingestion import whole
from .state import State
from .wasserstein_search import wasserstein_matrix

MAX_DISTANCES = 2_500_000_000
"""The most entries in a matrix: 50,000 items squared, or 20 GB."""

_POINTS_A_BLOCK = 50_000
"""About this many points are embedded at a time."""


def distance_matrix(state: State, a: Any, b: Any, order: float | None, threads: int | None) -> Array:
    """The distances from the items `a`, or the stored ones if it is None, to `b`, or to themselves.

    `order` is None for TSW.
    """
    a, b = (None if items is None else whole(state.space, items) for items in (a, b))
    with thread_limit(threads):
        return off_main_thread(_matrix, state, a, b, order, threads)


def _matrix(state: State, a: Any, b: Any, order: float | None, threads: int | None) -> Array:
    space = state.space
    first, second, domain = _read(state, a, b, state.domain)
    n, m = len(first), len(second)
    if n * m > MAX_DISTANCES:
        raise ValueError(
            f"a {n:,} × {m:,} matrix takes {n * m * 8e-9:,.0f} GB; the limit is {MAX_DISTANCES:,} distances."
            " Ask for some rows at a time, or use NeighborsTransformer or NystroemTransformer"
        )
    if n * m == 0:
        return np.empty((n, m))
    if order is None:
        return _tree_sliced(state.covering(domain), first, second, threads)
    if a is None:  # exact search takes unseen words from queries only, so the stored items are its pool
        matrix = wasserstein_matrix(space.metric(domain), order, second, first)
        return matrix if b is None else matrix.T
    if extra_vectors(domain) is not None:  # or else the items get a vocabulary of their own
        first, second, domain = _read(state, a, b, space.empty_domain())
        domain = cast(OpenVocabulary, domain).kept()
    return wasserstein_matrix(space.metric(domain), order, first, second)


def _read(state: State, a: Any, b: Any, domain: Domain) -> tuple[Measures, Measures, Domain]:
    first = Batch(state.measures(), domain) if a is None else state.space.read(a, domain)
    second = first if b is None else state.space.read(b, first.domain)
    return first.measures, second.measures, second.domain


def _tree_sliced(embedding: Embedding, a: Measures, b: Measures, threads: int | None) -> Array:
    matrix = l1_matrix(
        _rows(embedding, a, threads), None if b is a else _rows(embedding, b, threads), threads
    )
    down, across = embedding.groups(a), embedding.groups(b)
    if down is not None or across is not None:
        for row, group in zip(matrix, np.zeros(len(a), np.int64) if down is None else down, strict=True):
            np.copyto(row, np.inf, where=group != (0 if across is None else across))
    return matrix


def _rows(embedding: Embedding, measures: Measures, threads: int | None) -> Rows:
    step = _POINTS_A_BLOCK * len(measures) // (len(measures.weights) + 1) + 1
    starts = range(0, len(measures), step)
    return stacked(
        list(parallel_map(lambda at: embedding.rows(measures.span(at, at + step)), starts, threads))
    )
