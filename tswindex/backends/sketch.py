"""Rows of any width folded to narrow sketches, whose ℓ1 distances are lower bounds.

Each column is added to one of a few buckets, or subtracted from it, and |Σ ±(a − b)| ≤ Σ |a − b|.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..base.jit import jit
from ..base.rows import DenseRows, Rows
from ..measures import Array
from .blocks import stacked
from .buckets import GROUPS, for_dense, for_sparse
from .searcher import Source

HUGE = 2.0**50
"""Sketches are clamped to this, so that no float32 sum of their squares overflows."""

_NARROW = 2048
"""Sparse rows up to this width, or an eighth full, are folded as dense ones."""

_SPARSE = 1024
"""The buckets for wider ones. With a quarter as many, FAISS finds about two thirds of the neighbours."""

ROUNDING = 2.0**-23

_PIECE = 256
_SAMPLE_RUNS, _SAMPLE_RUN = 16, 16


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


class Fold:
    """Gives each row a float32 sketch, and a slack of `ROUNDING` · ‖row − centre‖₁ / `unit`, so that

    ‖a − b‖₁ ≥ `unit` · (‖sketch a − sketch b‖₁ − slack a − slack b).
    """

    def __init__(self, arrays: Mapping[str, Array], size: int) -> None:
        if size % GROUPS or not size:
            raise ValueError(f"sketches have {size} buckets, not a multiple of {GROUPS}")
        self.size = size
        self.buckets = stored(arrays, "buckets", np.uint16, None)
        self.signs = stored(arrays, "signs", np.int8, len(self.buckets))
        self.centre = stored(arrays, "centre", np.float64, None)
        self.dense = len(self.centre) == len(self.buckets)
        self.unit = float(stored(arrays, "unit", np.float64, 1)[0])
        check_range("buckets", self.buckets, 0, size - 1)
        check_range("signs", self.signs, -1, 1)
        if len(self.centre) not in (0, len(self.buckets)) or not np.isfinite(self.centre).all():
            raise ValueError("the array 'centre' must be empty, or have a finite number for each column")
        if not 0 < self.unit < np.inf:
            raise ValueError(f"the unit of the sketches is {self.unit}")

    @classmethod
    def fit(cls, count: int, rows: Source, points: float, least: int = 256) -> "Fold":
        """A fold that suits a sample of the rows.

        It has the `least` buckets, or more for items of many `points`, which are slow to recheck.
        """
        stride = max(_SAMPLE_RUN, -(-count // _SAMPLE_RUNS))
        runs = [rows(start, min(start + _SAMPLE_RUN, count)) for start in range(0, count, stride)]
        width = max(run.width for run in runs)
        dense = isinstance(runs[0], DenseRows) or width <= max(
            _NARROW, 8 * len(runs[0].values) / len(runs[0])
        )
        size = least * (2 if points >= 32 else 1) if dense else _SPARSE
        size = min(size, max(1 << (width - 1).bit_length(), GROUPS))
        if dense:
            matrix = stacked(runs).dense()
            buckets, signs = for_dense(matrix, size)
            centre = np.sort(matrix, axis=0)[len(matrix) // 2].copy()
            lengths = np.abs(matrix - centre).sum(axis=1)
        else:
            buckets, signs = for_sparse([run.sparse() for run in runs], size)
            centre, lengths = (
                np.empty(0),
                np.array([np.abs(run.sparse().values).sum() / len(run) for run in runs]),
            )
        unit = np.array([_typical(lengths)])
        return cls(
            {
                "buckets": buckets.astype(np.uint16),
                "signs": signs.astype(np.int8),
                "centre": centre,
                "unit": unit,
            },
            size,
        )

    def arrays(self) -> dict[str, Array]:
        return {
            "buckets": self.buckets,
            "signs": self.signs,
            "centre": self.centre,
            "unit": np.array([self.unit]),
        }

    def __call__(self, rows: Rows) -> tuple[Array, Array]:
        """The float32 sketches and their slacks. Columns beyond those that were fitted are left out."""
        sketches, slacks = np.empty((len(rows), self.size), np.float32), np.empty(len(rows))
        if self.dense:
            _fold_dense(rows.dense(), self.buckets, self.signs, self.centre, self.unit, sketches, slacks)
        else:
            rows = rows.sparse()
            _fold_sparse(
                rows.offsets, rows.columns, rows.values, self.buckets, self.signs, self.unit, sketches, slacks
            )
        return sketches, slacks


def _typical(totals: Array) -> float:
    """The median of the positive `totals`, kept where its inverse is finite."""
    positive = np.sort(totals[totals > 0])
    return min(max(positive[(len(positive) - 1) // 2], 1e-290), 1e290) if len(positive) else 1.0


@jit
def _fold_dense(
    matrix: Array, buckets: Array, signs: Array, centre: Array, unit: float, sketches: Array, slacks: Array
) -> None:
    sums = np.zeros(sketches.shape[1])
    for row in range(len(matrix)):
        length = 0.0
        for column in range(len(buckets)):
            value = (matrix[row, column] if column < matrix.shape[1] else 0.0) - centre[column]
            sums[buckets[column]] += value * signs[column]
            length += abs(value) + abs(centre[column]) * 2.0**-25  # for the gaps that `manhattan` leaves out
        slacks[row] = _drain(sums, length, unit, sketches[row])


@jit
def _fold_sparse(
    offsets: Array,
    columns: Array,
    values: Array,
    buckets: Array,
    signs: Array,
    unit: float,
    sketches: Array,
    slacks: Array,
) -> None:
    sums = np.zeros(sketches.shape[1])
    for row in range(len(offsets) - 1):
        length = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            if columns[entry] < len(buckets):
                sums[buckets[columns[entry]]] += values[entry] * signs[columns[entry]]
                length += abs(values[entry])
        slacks[row] = _drain(sums, length, unit, sketches[row])


@jit(inline=True)
def _drain(sums: Array, length: float, unit: float, sketch: Array) -> float:
    """Move `sums`, whose terms have this ℓ1 `length`, to `sketch`. Return a bound on all their rounding."""
    scale = 1 / unit
    for bucket in range(len(sums)):
        sketch[bucket], sums[bucket] = min(max(sums[bucket] * scale, -HUGE), HUGE), 0.0
    return length * scale * ROUNDING + 1 / HUGE
