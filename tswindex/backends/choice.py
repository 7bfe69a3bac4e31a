"""The back ends by name."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..base.rows import DenseRows, Rows
from ..measures import Array
from ..registry import SEARCHERS, resolve
from .searcher import Candidates, Searcher, Source

PLAIN = "plain"
"""What a handful of rows gets under any back end."""

_DENSE = 1 / 4
"""The share of non-zero values above which "auto" scans whole rows."""


class PlainSearcher(Searcher):
    """No structure: every allowed row is a candidate."""

    @staticmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        return {}

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        pass

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        asking, items = np.divmod(
            allowed[None].repeat(len(queries), axis=0).ravel().nonzero()[0], len(allowed)
        )
        yield Candidates(asking, items, np.zeros(len(items)))


def searcher_type(name: str) -> type[Searcher]:
    return PlainSearcher if name == PLAIN else resolve(SEARCHERS[name])


def choose(backend: str, sample: Rows) -> tuple[str, int]:
    """The back end for rows like `sample`, and how many of them one structure takes."""
    values = sample.width if isinstance(sample, DenseRows) else len(sample.values) / len(sample)
    if backend == "auto":
        backend = "dense" if values > _DENSE * sample.width else "inverted"
    return backend, searcher_type(backend).capacity(values)


def is_exact(backend: str) -> bool:
    return backend == "auto" or searcher_type(backend).exact
