"""Rows of any width folded to narrow sketches, whose ℓ1 distances are lower bounds.

Each column is added to one of a few buckets, and |Σ (a − b)| ≤ Σ |a − b|. Neighbouring columns of a dense row
are neighbouring edges of a chain and mostly differ in the same direction, so they share a bucket at little
loss. Those of a sparse row are siblings, which would cancel, so they are dealt out like cards.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..jit import inlined, kernel
from ..measures import Array
from ..rows import DenseRows, Rows, SparseRows

Source = Callable[[int, int], Rows]
"""Computes a range of the rows."""

HUGE = 2.0**50
"""Sketches are clamped to this, so that no float32 sum of their squares overflows."""

GROUPS = 64
"""The number of buckets is a multiple of this."""

_PIECE = 256
_SAMPLE_RUNS, _SAMPLE_RUN = 8, 16


def stored(arrays: Mapping[str, Array], name: str, dtype: Any, *shape: int | None) -> Array:
    """An array that must have this type and shape; None stands for any length."""
    if name not in arrays:
        raise ValueError(f"the array {name!r} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits or not array.flags.c_contiguous:
        raise ValueError(f"the array {name!r} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
    return array


def check_range(name: str, array: Array, low: float, high: float) -> None:
    if array.size and not low <= array.min() <= array.max() <= high:
        raise ValueError(f"the array {name!r} spans {array.min()} to {array.max()}, not {low} to {high}")


def pieces(count: int, rows: Source) -> Iterator[tuple[slice, Rows]]:
    """All the rows, few enough at a time to stay in the cache."""
    for start in range(0, count, _PIECE):
        stop = min(start + _PIECE, count)
        yield slice(start, stop), rows(start, stop)


def stacked(runs: list[Rows]) -> Array:
    """One matrix of `runs`, the narrower ones padded with zeros."""
    matrix, start = np.zeros((sum(map(len, runs)), max(run.width for run in runs))), 0
    for run in runs:
        matrix[start : start + len(run), : run.width] = run.dense()
        start += len(run)
    return matrix


class Fold:
    """Gives each row a float32 sketch, and a slack of 2⁻²³ ‖row − centre‖₁ / `unit` for rounding, so that

    ‖a − b‖₁ ≥ `unit` · (‖sketch a − sketch b‖₁ − slack a − slack b).
    """

    def __init__(self, arrays: Mapping[str, Array], size: int) -> None:
        if size % GROUPS or not size:
            raise ValueError(f"sketches have {size} buckets, not a multiple of {GROUPS}")
        self.size = size
        self.buckets = stored(arrays, "buckets", np.uint16, None)
        self.centre = stored(arrays, "centre", np.float64, None)
        self.unit = float(stored(arrays, "unit", np.float64, 1)[0])
        check_range("buckets", self.buckets, 0, size - 1)
        if len(self.centre) not in (0, len(self.buckets)) or not np.isfinite(self.centre).all():
            raise ValueError("the array 'centre' must be empty, or have a finite number for each column")
        if not 0 < self.unit < np.inf:
            raise ValueError(f"the unit of the sketches is {self.unit}")

    @classmethod
    def fit(cls, count: int, rows: Source, points: float, least: int = 256) -> "Fold":
        """A fold whose buckets vary about equally over a sample of the rows.

        Items of many `points` are slow to recheck, so they get up to four times the `least` buckets.
        """
        stride = max(_SAMPLE_RUN, -(-count // _SAMPLE_RUNS))
        runs = [rows(start, min(start + _SAMPLE_RUN, count)) for start in range(0, count, stride)]
        dense, width = isinstance(runs[0], DenseRows), max(run.width for run in runs)
        size = least * (4 if points >= 256 or not dense else 2 if points >= 32 else 1)
        size = min(size, max(-(-width // GROUPS), 1) * GROUPS)
        if dense:
            buckets, centre, unit = _fit_dense(stacked(runs), size)
        else:
            buckets, centre, unit = _fit_sparse([run.sparse() for run in runs], width, size)
        return cls({"buckets": buckets.astype(np.uint16), "centre": centre, "unit": np.array([unit])}, size)

    def arrays(self) -> dict[str, Array]:
        return {"buckets": self.buckets, "centre": self.centre, "unit": np.array([self.unit])}

    def __call__(self, rows: Rows) -> tuple[Array, Array]:
        """The float32 sketches and their slacks. Columns beyond those that were fitted are left out."""
        sketches, slacks = np.empty((len(rows), self.size), np.float32), np.empty(len(rows))
        if len(self.centre):
            _fold_dense(rows.dense(), self.buckets, self.centre, self.unit, sketches, slacks)
        else:
            rows = rows.sparse()
            _fold_sparse(rows.offsets, rows.columns, rows.values, self.buckets, self.unit, sketches, slacks)
        return sketches, slacks


def _typical(totals: Array) -> float:
    """The median of the positive `totals`, kept where its inverse is finite."""
    positive = np.sort(totals[totals > 0])
    return min(max(positive[(len(positive) - 1) // 2], 1e-290), 1e290) if len(positive) else 1.0


def _fit_dense(matrix: Array, size: int) -> tuple[Array, Array, float]:
    centre = np.sort(matrix, axis=0)[len(matrix) // 2].copy()
    gaps = np.abs(matrix - centre)
    totals = gaps.sum(axis=1)
    unit = _typical(totals)
    shares = (gaps / np.maximum(totals, unit)[:, None]).sum(axis=0) + 1e-9  # an outlier counts as one row
    for _ in range(4):  # a column can use one bucket only
        shares = np.minimum(shares, shares.sum() / size)
    if len(shares) <= size:
        return np.arange(len(shares)) * size // max(len(shares), 1), centre, unit
    return np.minimum((shares.cumsum() - shares / 2) * (size / shares.sum()), size - 1), centre, unit


def _fit_sparse(runs: list[SparseRows], width: int, size: int) -> tuple[Array, Array, float]:
    columns = np.concatenate([run.columns for run in runs])
    masses = np.abs(np.concatenate([run.values for run in runs]))
    sizes = np.concatenate([np.diff(run.offsets) for run in runs])
    heaviest = np.argsort(-np.bincount(columns, masses, width), kind="stable")
    buckets, alone = np.empty(len(heaviest), np.int64), size // 4
    buckets[heaviest[:alone]] = np.arange(min(alone, len(heaviest))) * 4
    buckets[heaviest[alone:]] = np.resize(np.arange(size)[np.arange(size) % 4 > 0], len(heaviest[alone:]))
    return buckets, np.empty(0), _typical(np.bincount(np.arange(len(sizes)).repeat(sizes), masses))


@kernel
def _fold_dense(
    matrix: Array, buckets: Array, centre: Array, unit: float, sketches: Array, slacks: Array
) -> None:
    sums = np.zeros(sketches.shape[1])
    for row in range(len(matrix)):
        length = 0.0
        for column in range(len(buckets)):
            value = (matrix[row, column] if column < matrix.shape[1] else 0.0) - centre[column]
            sums[buckets[column]] += value
            length += abs(value)
        slacks[row] = _drain(sums, length, unit, sketches[row])


@kernel
def _fold_sparse(
    offsets: Array, columns: Array, values: Array, buckets: Array, unit: float, sketches: Array, slacks: Array
) -> None:
    sums = np.zeros(sketches.shape[1])
    for row in range(len(offsets) - 1):
        length = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            if columns[entry] < len(buckets):
                sums[buckets[columns[entry]]] += values[entry]
                length += abs(values[entry])
        slacks[row] = _drain(sums, length, unit, sketches[row])


@inlined
def _drain(sums: Array, length: float, unit: float, sketch: Array) -> float:
    """Move `sums`, whose terms have this ℓ1 `length`, to `sketch`. Return a bound on all their rounding."""
    scale = 1 / unit
    for bucket in range(len(sums)):
        sketch[bucket], sums[bucket] = min(max(sums[bucket] * scale, -HUGE), HUGE), 0.0
    return length * scale * 2.0**-23 + 1 / HUGE
