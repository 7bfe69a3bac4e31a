"""Distance matrices, between any items or against the stored ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import topk
from .embedding.embedding import Embedding
from .measures import Array, Measures
from .search.pairs import in_blocks, l1_matrix
from .spaces.space import Support
from .state import State
from .transport.ground import Ground, Pool
from .transport.search import settle_seeds

MAX_DISTANCES = 2_500_000_000
"""The most entries in a matrix: 50,000 items squared, or 20 GB."""

_COSTS_A_BLOCK = 2_000_000
"""A block of exact solves weighs about this many pairs of points, so that Ctrl-C is heard."""


def distance_matrix(
    state: State, a: Any, b: Any, *, distance: str, order: float, threads: int | None
) -> Array:
    """The distances from the items `a`, or the stored ones if it is None, to `b`, or to themselves."""
    first, support = (state.measures(), state.support) if a is None else _read(state, a, state.support)
    second, support = (first, support) if b is None else _read(state, b, support)
    n, m = len(first), len(second)
    if n * m > MAX_DISTANCES:
        raise ValueError(
            f"a {n:,} × {m:,} matrix takes {n * m * 8e-9:,.0f} GB; the limit is {MAX_DISTANCES:,} distances."
            " Ask for some rows at a time, or use NeighborsTransformer or NystroemTransformer"
        )
    if n * m == 0:
        return np.empty((n, m))
    if distance == "wasserstein":
        return _wasserstein(state.space.ground(support), first, second, order, threads)
    if state.embedding is None:
        raise ValueError("TSW needs trees, and this index has none yet; insert items or call fit first")
    return _tree_sliced(state.embedding.covering(support.extra), first, second, threads)


def _read(state: State, items: Any, support: Support) -> tuple[Measures, Support]:
    items = state.space.split(items)
    batch = state.space.read(list(items) if isinstance(items, Iterator) else items, support)
    return batch.measures, batch.support


def _tree_sliced(embedding: Embedding, a: Measures, b: Measures, threads: int | None) -> Array:
    matrix = l1_matrix(embedding.rows(a), None if b is a else embedding.rows(b), threads)
    down, across = embedding.groups(a), embedding.groups(b)
    if down is not None or across is not None:
        for row, group in zip(matrix, np.zeros(len(a), np.int64) if down is None else down, strict=True):
            np.copyto(row, np.inf, where=group != (0 if across is None else across))
    return matrix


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
