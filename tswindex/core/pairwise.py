"""Distance matrices, between any items or against the stored ones."""

from typing import Any

import numpy as np

from .. import topk
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from ..rows import Rows
from ..search.blocks import in_blocks, stacked
from ..search.pairs import l1_matrix
from ..spaces.space import Batch, Support
from ..threads import off_main_thread, spread, thread_limit
from ..transport.ground import Ground, Pool
from ..transport.search import settle_seeds
from .intake import whole
from .state import State

MAX_DISTANCES = 2_500_000_000
"""The most entries in a matrix: 50,000 items squared, or 20 GB."""

_POINTS_A_BLOCK = 50_000
"""About this many points are embedded at a time."""

_COSTS_A_BLOCK = 2_000_000
"""A block of exact solves weighs about this many pairs of points, so that Ctrl-C is heard."""


def distance_matrix(state: State, a: Any, b: Any, order: float | None, threads: int | None) -> Array:
    """The distances from the items `a`, or the stored ones if it is None, to `b`, or to themselves.

    `order` is None for TSW.
    """
    a, b = (None if items is None else whole(state.space, items) for items in (a, b))
    with thread_limit(threads):
        return off_main_thread(_matrix, state, a, b, order, threads)


def _matrix(state: State, a: Any, b: Any, order: float | None, threads: int | None) -> Array:
    space = state.space
    first, second, support = _read(state, a, b, state.support)
    n, m = len(first), len(second)
    if n * m > MAX_DISTANCES:
        raise ValueError(
            f"a {n:,} × {m:,} matrix takes {n * m * 8e-9:,.0f} GB; the limit is {MAX_DISTANCES:,} distances."
            " Ask for some rows at a time, or use NeighborsTransformer or NystroemTransformer"
        )
    if n * m == 0:
        return np.empty((n, m))
    if order is None:
        return _tree_sliced(state.grown().covering(support.extra), first, second, threads)
    if a is None:  # exact search takes unseen words from queries only, so the stored items are its pool
        matrix = _wasserstein(space.ground(support), second, first, order, threads)
        return matrix if b is None else matrix.T
    if support.extra is not None:  # or else the items get a vocabulary of their own
        first, second, support = _read(state, a, b, space.support({}, {}))
        support = support.kept()
    return _wasserstein(space.ground(support), first, second, order, threads)


def _read(state: State, a: Any, b: Any, support: Support) -> tuple[Measures, Measures, Support]:
    first = Batch(state.measures(), support) if a is None else state.space.read(a, support)
    second = first if b is None else state.space.read(b, first.support)
    return first.measures, second.measures, second.support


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
    return stacked(list(spread(lambda at: embedding.rows(measures.span(at, at + step)), starts, threads)))


def _wasserstein(ground: Ground, a: Measures, b: Measures, order: float, threads: int | None) -> Array:
    pools = [Pool(b, ground.summarise(b), np.ones(len(b), bool), 0)]

    def fill(out: Array, row: int, _: int, left: int, right: int) -> None:
        """A search with room for every item, and no radius, solves them all without leaving compiled code."""
        (distances,), (positions,) = topk.empty(1, right - left, np.inf)
        probe, counts = ground.probe(a.span(row, row + 1), order), np.zeros(len(ground.stages), np.int64)
        settle_seeds(probe, pools, np.arange(left, right), (distances, positions), counts)
        found = positions != topk.NONE
        out[row, left:right] = np.inf
        out[row, positions[found]] = distances[found]

    costs = (len(a.weights) / len(a) + 1) * (len(b.weights) / len(b) + 1)
    return in_blocks(fill, (len(a), len(b)), (1, int(_COSTS_A_BLOCK / costs) + 1), b is a, threads)
