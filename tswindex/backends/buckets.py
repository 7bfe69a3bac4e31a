"""Which columns to add together, and with which signs, so that little of a distance cancels."""

import numpy as np

from ..base.jit import jit
from ..base.rows import SparseRows
from ..measures import Array

COARSE = 64
"""Buckets come in so many equal spans, whose sums are a good sketch too."""

_WIDEST, _FEWEST = 1024, 200
"""With more columns or fewer rows than these, neighbouring columns are paired, without measuring."""


def for_dense(matrix: Array, size: int) -> tuple[Array, Array]:
    """The bucket and the sign of each column: pairs that differ alike between rows, then pairs of pairs."""
    width = matrix.shape[1]
    differences = np.zeros((size << max(-(-width // size) - 1, 0).bit_length(), len(matrix)), np.float32)
    gaps = matrix - np.roll(matrix, len(matrix) // 2 + 1, axis=0)
    slots = np.arange(width) * len(differences) // max(width, 1)  # evenly among columns of zeros
    differences[slots] = gaps.T / (np.abs(gaps).sum(axis=1) + 1e-300)  # an outlier counts as one row
    members, signs = np.arange(len(differences))[:, None], np.ones((len(differences), 1))
    while len(members) > COARSE:
        if len(members) > _WIDEST or len(matrix) < _FEWEST:
            first, second = np.arange(len(members)).reshape(-1, 2).T
        else:
            products = differences @ differences.T
            first, second = _pairs(products, np.argsort(-products.diagonal(), kind="stable"))
        flips = np.where((differences[first] * differences[second]).sum(axis=1) < 0, -1, 1).astype(np.int8)
        differences = differences[first] + differences[second] * flips[:, None]
        members = np.hstack([members[first], members[second]])
        signs = np.hstack([signs[first], signs[second] * flips[:, None]])
    ranks = members.ravel().argsort()[slots]
    return ranks * size // members.size, signs.ravel()[ranks]


@jit
def _pairs(products: Array, ranking: Array) -> Array:
    """Give each free column a, as `ranking` lists them, the free b with the least ‖a‖ + ‖b‖ − ‖a ± b‖."""
    count = len(ranking)
    squares, norms, losses = np.empty(count), np.empty(count), np.empty(count)
    for a in range(count):
        squares[a], norms[a] = products[a, a], np.sqrt(products[a, a])
    pairs, made = np.empty((2, count // 2), np.int64), 0
    for rank, a in enumerate(ranking):
        if norms[a] < np.inf:  # which marks a column as taken
            norms[a] = np.inf
            for b in range(count):
                losses[b] = norms[b] - np.sqrt(squares[a] + squares[b] + 2 * abs(products[a, b]))
            best, least = a, np.inf
            for b in ranking[rank:]:
                if losses[b] < least:
                    best, least = b, losses[b]
            pairs[0, made], pairs[1, made], norms[best] = a, best, np.inf
            made += 1
    return pairs


def for_sparse(rows: SparseRows, size: int) -> tuple[Array, Array]:
    """The heaviest columns get a bucket each, and the others share by chance. The last bucket stays empty."""
    heaviest = np.argsort(-np.bincount(rows.columns, np.abs(rows.values), rows.width), kind="stable")
    own, shared = np.arange(0, size, 4), np.flatnonzero(np.arange(size - 1) % 4)
    buckets = np.empty(rows.width, np.int64)
    buckets[heaviest] = np.append(own, np.resize(shared, rows.width))[: rows.width]
    return buckets, np.random.default_rng(0).choice([-1, 1], rows.width)
