"""Runs a back end on a plain matrix, beside a brute-force answer."""

import numpy as np
from scipy.spatial.distance import cdist

from tswindex.base import topk
from tswindex.base.rows import DenseRows
from tswindex.core.tsw_search import among_kept_rows


def walks(rng, count, width=600):
    """Rows like a chain's: signed, and alike in neighbouring columns."""
    shapes = np.sin(np.arange(1, 9)[:, None] * np.linspace(0, 3, width) + np.arange(8)[:, None])
    return rng.normal(size=(count, 8)) @ shapes + 0.02 * rng.normal(size=(count, width))


def as_rows(matrix, sparse):
    rows = DenseRows(np.ascontiguousarray(matrix))
    return rows.sparse() if sparse else rows


def build(kind, matrix, sparse=False, points=1):
    return kind.build(len(matrix), lambda start, stop: as_rows(matrix[start:stop], sparse), points)


def distances(queries, matrix):
    width = max(queries.shape[1], matrix.shape[1])
    return cdist(
        *(np.pad(rows, ((0, 0), (0, width - rows.shape[1]))) for rows in (queries, matrix)), "cityblock"
    )


def search(
    kind,
    matrix,
    queries,
    k=10,
    *,
    allowed=None,
    radius=np.inf,
    effort=1,
    sparse=False,
    segments=1,
    arrays=None,
):
    """Each query's positions, and how many rows needed a distance. Bounds and distances are checked here."""
    allowed = np.ones(len(matrix), bool) if allowed is None else allowed
    true, top = distances(queries, matrix), topk.empty(len(queries), k, float(radius))
    thresholds, proposed, reranked = top[0][:, 0].copy(), set(), 0
    for segment in np.array_split(np.arange(len(matrix)), segments):
        searcher = kind(arrays or build(kind, matrix[segment], sparse), len(segment))
        if kept := getattr(searcher, "kept", None):
            among_kept_rows(*kept, as_rows(queries, sparse).dense(), allowed[segment], segment[0], *top)
            thresholds[:] = top[0][:, 0]
            continue
        for own in searcher.candidates(as_rows(queries, sparse), allowed[segment], k, thresholds, effort):
            for query, position, bound in zip(own.queries, segment[own.items], own.bounds, strict=True):
                assert (query, position) not in proposed
                assert bound <= true[query, position] * topk.SLACK
                proposed.add((query, position))
                if bound <= thresholds[query] * topk.SLACK:
                    topk.push(top[0][query], top[1][query], true[query, position], position)
                    thresholds[query], reranked = top[0][query, 0], reranked + 1
    found = [at[:count].tolist() for at, count in zip(top[1], topk.finish(*top), strict=True)]
    for query, positions in enumerate(found):
        assert allowed[positions].all()
        np.testing.assert_allclose(top[0][query, : len(positions)], true[query, positions], rtol=1e-10)
    return found, reranked


def brute_force(matrix, queries, k=10, *, allowed=None, radius=np.inf):
    allowed = np.ones(len(matrix), bool) if allowed is None else allowed
    found = []
    for row in distances(queries, matrix):
        order = np.argsort([topk.rounded(value) for value in row], kind="stable")
        found.append(order[allowed[order] & (row[order] <= radius)][:k].tolist())
    return found
