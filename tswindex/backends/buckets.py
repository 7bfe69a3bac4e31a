"""Which columns to add together, and with which signs, so that little of a distance cancels."""

import numpy as np

from ..base.jit import jit
from ..base.rows import SparseRows
from ..measures import Array

GROUPS = 64
"""Buckets come in so many equal runs, and the sums of the runs are a good fold too."""

_WIDEST, _FEWEST = 1024, 32
"""With more columns or fewer rows than these, neighbouring columns are paired, without measuring."""


def for_dense(matrix: Array, size: int) -> tuple[Array, Array]:
    """The bucket and the sign of each column: pairs that differ alike between rows, then pairs of pairs."""
    width = matrix.shape[1]
    differences = np.zeros((size << max(-(-width // size) - 1, 0).bit_length(), len(matrix)), np.float32)
    gaps = matrix - np.roll(matrix, len(matrix) // 2 + 1, axis=0)
    differences[:width] = gaps.T / (np.abs(gaps).sum(axis=1) + 1e-300)  # an outlier counts as one row
    members, signs = np.arange(len(differences))[:, None], np.ones((len(differences), 1))
    while len(members) > GROUPS:
        if len(members) > _WIDEST or len(matrix) < _FEWEST:
            first, second = np.arange(len(members)).reshape(-1, 2).T
        else:
            products = differences @ differences.T
            first, second = _pairs(products, np.argsort(-products.diagonal(), kind="stable"))
        flips = np.where((differences[first] * differences[second]).sum(axis=1) < 0, -1, 1).astype(np.int8)
        differences = differences[first] + differences[second] * flips[:, None]
        members = np.hstack([members[first], members[second]])
        signs = np.hstack([signs[first], signs[second] * flips[:, None]])
    places = members.ravel().argsort()[:width]
    return places * size // members.size, signs.ravel()[places]


@jit
def _pairs(products: Array, order: Array) -> Array:
    """In this `order`, give each free column a the free b with the least ‖a‖ + ‖b‖ − ‖a ± b‖."""
    squares, norms, losses = np.empty(len(order)), np.empty(len(order)), np.empty(len(order))
    for a in range(len(order)):
        squares[a], norms[a] = products[a, a], np.sqrt(products[a, a])
    pairs, made = np.empty((2, len(order) // 2), np.int64), 0
    for place, a in enumerate(order):
        if norms[a] < np.inf:
            norms[a] = np.inf
            for b in range(len(order)):
                losses[b] = norms[b] - np.sqrt(squares[a] + squares[b] + 2 * abs(products[a, b]))
            best, least = a, np.inf
            for b in order[place:]:
                if losses[b] < least:
                    best, least = b, losses[b]
            pairs[0, made], pairs[1, made], norms[best] = a, best, np.inf
            made += 1
    return pairs


def for_sparse(runs: list[SparseRows], size: int) -> tuple[Array, Array]:
    """The heaviest columns get a bucket each, and the others share by chance. The last bucket stays empty."""
    columns = np.concatenate([run.columns for run in runs])
    masses = np.abs(np.concatenate([run.values for run in runs]))
    width = max(run.width for run in runs)
    heaviest = np.argsort(-np.bincount(columns, masses, width), kind="stable")
    own, shared = np.arange(0, size, 4), np.flatnonzero(np.arange(size - 1) % 4)
    buckets = np.empty(width, np.int64)
    buckets[heaviest] = np.append(own, np.resize(shared, width))[:width]
    return buckets, np.random.default_rng(0).choice([-1, 1], width)
