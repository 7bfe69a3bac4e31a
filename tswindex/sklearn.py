"""scikit-learn transformers over an index. `X` is a batch of items of the `space`.

`fit` grows the trees on the training items and keeps them in `index_`; `transform` changes nothing.
`trees` and `seed` are those of `Index`. `n_jobs` counts threads: None and −1 both mean all cores.
"""

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .base.checks import whole_number
from .base.threads import thread_limit
from .core.ingestion import size_of, whole
from .errors import require
from .index import Index
from .kernel import kernel_matrix, quantile_t
from .measures import Array, offsets_of
from .spaces.space import Space

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from joblib import effective_n_jobs
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["EmbeddingTransformer", "KernelTransformer", "NeighborsTransformer", "NystroemTransformer"]


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    space: Any

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        items = list(X) if isinstance(X, Iterator) else X  # a pandas output takes its index from these
        return self.fit(items).transform(items)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the arguments of the space, such as `space__dimensions`."""
        own = self.space.arguments() if deep and isinstance(self.space, Space) else {}
        return super().get_params(deep) | {f"space__{name}": value for name, value in own.items()}

    def set_params(self, **params: Any) -> Self:
        """A space is immutable, so one with other arguments takes its place."""
        nested = [name for name in params if name.startswith("space__")]
        changes = {name.removeprefix("space__"): params.pop(name) for name in nested}
        if changes:
            space = params.get("space", self.space)
            known = list(inspect.signature(type(space)).parameters) if isinstance(space, Space) else []
            for name in changes.keys() - known:
                raise ValueError(f"{space!r} has no argument {name!r}; it has {', '.join(known) or 'none'}")
            params["space"] = space.with_arguments(**changes)
        return super().set_params(**params)

    def _items(self, X: Any) -> Any:
        return whole(self.space, X)

    def _fit_index(self, X: Any, most: int | None = None, **options: Any) -> None:
        """Grow trees on all of `X`, and store it, or a random choice of at `most` so many items."""
        items = self._items(X)
        if not (count := size_of(items)):
            raise ValueError("X has no items; fit needs at least one")
        index = Index(self.space, trees=self.trees, seed=self.seed, **options)
        if most is not None and most < count:
            with thread_limit(self._threads()):
                index.fit(items)
            items = _safe_indexing(items, np.random.default_rng(self.seed).choice(count, most, replace=False))
        index.insert(items, threads=self._threads())
        self.index_, self._n_features_out = index, len(index)

    def _threads(self) -> int | None:
        jobs = getattr(self, "n_jobs", None)
        return None if jobs is None else effective_n_jobs(jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


class EmbeddingTransformer(_Transformer):
    """Items to sparse rows. The Manhattan distance between any two, training items or not, is their TSW."""

    def __init__(self, space: Any, *, trees: Any = None, seed: int = 0) -> None:
        self.space, self.trees, self.seed = space, trees, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_index(X)
        self._n_features_out = self.index_.columns
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self.index_.embed(self._items(X))
        rows.resize(rows.shape[0], self._n_features_out)
        return rows


class KernelTransformer(_Transformer):
    """Items to exp(−t · distance) from each training item, for `SVC(kernel="precomputed")`.

    Unless `t` is given, 1/t is that `quantile` of the training distances; `t_` is the one in use.
    With `space="precomputed"`, `X` holds the distances, so a search over t computes none again.
    The kernel is positive definite under TSW, but not always under `distance="wasserstein"`.
    """

    def __init__(
        self,
        space: Any,
        *,
        t: float | None = None,
        quantile: float = 0.5,
        distance: str = "tsw",
        order: float | None = None,
        trees: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.space, self.t, self.quantile, self.distance, self.order = space, t, quantile, distance, order
        self.trees, self.seed, self.n_jobs = trees, seed, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        if self.space == "precomputed":
            distances = validate_data(self, X, ensure_all_finite=False)
            if distances.shape[0] != distances.shape[1]:
                raise ValueError(f"X has shape {distances.shape}; the training distances must be square")
            self._n_features_out = len(distances)
        else:
            self._fit_index(X)
            distances = self._distances(None)
        self.t_ = quantile_t(distances, self.quantile) if self.t is None else self.t
        return kernel_matrix(distances, self.t_)

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        if self.space == "precomputed":
            return kernel_matrix(validate_data(self, X, ensure_all_finite=False, reset=False), self.t_)
        return kernel_matrix(np.ascontiguousarray(self._distances(self._items(X)).T), self.t_)

    def _distances(self, items: Any) -> Array:
        options: dict[str, Any] = {"distance": self.distance, "order": self.order, "threads": self._threads()}
        return self.index_.pairwise(None, items, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.space == "precomputed"
        return tags


class NystroemTransformer(_Transformer):
    """Items to `n_components` features whose dot products approximate the TSW kernel, for linear models.

    The features are K(x, L) · K(L, L)^(−1/2), for landmarks L drawn from the training items.
    `t` and `quantile` are those of `KernelTransformer`, over the distances among the landmarks.
    """

    def __init__(
        self,
        space: Any,
        *,
        n_components: int = 500,
        t: float | None = None,
        quantile: float = 0.5,
        trees: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.space, self.n_components, self.t, self.quantile = space, n_components, t, quantile
        self.trees, self.seed, self.n_jobs = trees, seed, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_index(X, whole_number("n_components", self.n_components))
        distances = self.index_.pairwise(threads=self._threads())
        self.t_ = quantile_t(distances, self.quantile) if self.t is None else self.t
        spectrum, vectors = np.linalg.eigh(kernel_matrix(distances, self.t_))
        kept = spectrum > 1e-10 * spectrum[-1]  # repeated landmarks add no direction
        self.normalization_ = (vectors[:, kept] / np.sqrt(spectrum[kept])) @ vectors[:, kept].T
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        distances = self.index_.pairwise(None, self._items(X), threads=self._threads())
        return kernel_matrix(distances, self.t_).T @ self.normalization_


class NeighborsTransformer(_Transformer):
    """Items to a sparse graph of their nearest training items, for estimators with `metric="precomputed"`.

    As from `KNeighborsTransformer`, a row is nearest first and a training item is its own neighbour. It has
    `n_neighbors` + 1 distances, zeros included, or `n_neighbors` ones if `mode="connectivity"`; fewer only
    where the rest are infinitely far. `distance`, `order` and `candidates` are those of `Index.query`.
    """

    def __init__(
        self,
        space: Any,
        *,
        n_neighbors: int = 5,
        mode: str = "distance",
        distance: str = "tsw",
        order: float | None = None,
        candidates: int | None = None,
        trees: Any = None,
        backend: str = "auto",
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.space, self.n_neighbors, self.mode = space, n_neighbors, mode
        self.distance, self.order, self.candidates = distance, order, candidates
        self.trees, self.backend, self.seed, self.n_jobs = trees, backend, seed, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self._row_size()
        self._fit_index(X, backend=self.backend)
        self.n_samples_fit_ = len(self.index_)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        k, stored = self._row_size(), self.n_samples_fit_
        if k > stored:
            raise ValueError(f"n_neighbors={self.n_neighbors} needs {k} training items; there are {stored}")
        options: dict[str, Any] = {
            "distance": self.distance,
            "order": self.order,
            "candidates": self.candidates,
        }
        rows = self.index_.query_many(self._items(X), k, threads=self._threads(), **options)
        columns = np.array([column for hits in rows for column in hits.ids], np.int64)
        distances = np.concatenate([np.empty(0), *(hits.distances for hits in rows)])
        values = distances if self.mode == "distance" else np.ones(len(columns))
        return csr_matrix((values, columns, offsets_of([len(hits) for hits in rows])), (len(rows), stored))

    def _row_size(self) -> int:
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode is {self.mode!r}; it must be 'distance' or 'connectivity'")
        return whole_number("n_neighbors", self.n_neighbors) + (self.mode == "distance")
